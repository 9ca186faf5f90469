"""Calls of built-in functions on which regopy gives a wrong answer, fails or hangs."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from modgate_engine.rego.checks import comparisons, regexes, shapes
from modgate_engine.rego.checks.builtins import SIGNATURES
from modgate_engine.rego.checks.problems import quoted
from modgate_engine.rego.checks.scope import Scope
from modgate_engine.rego.checks.shapes import Shapes
from modgate_engine.rego.syntax.tree import Node


class Call(NamedTuple):
    name: str
    node: Node
    arguments: tuple[Shapes, ...]
    scope: Scope
    shape_of: Callable[[Node], Shapes]


# How many of their first arguments these read character by character.
_READ_CHARACTERS = dict.fromkeys(
    ("count", "substring", "upper", "trim_space", "strings.reverse", "base64.encode", "hex.encode", "urlquery.encode"),
    1,
)
_READ_CHARACTERS |= dict.fromkeys(("crypto.md5", "crypto.sha1", "crypto.sha256"), 1)
_READ_CHARACTERS |= dict.fromkeys(
    ("contains", "startswith", "endswith", "indexof", "indexof_n", "replace", "split", "strings.count"), 2
)
_NEVER_EMPTY = ("input.cwd", "input.project", "input.paths[_].path")
_VERB = re.compile(r"%([-+# 0-9.\[\]*]*)(.?)")


def hazards(call: Call) -> Iterator[str]:
    yield from _escaped_text(call)
    yield from _mixed_arguments(call)
    if check := _BY_NAME.get(call.name):
        yield from check(call)


def _escaped_text(call: Call) -> Iterator[str]:
    for argument in call.arguments[: _READ_CHARACTERS.get(call.name, 0)]:
        texts = shapes.strings(argument)
        if texts and all(map(comparisons.ESCAPED.search, texts)):
            fault = f"`{call.name}` goes wrong on {texts[0][:40]!r}, which regopy holds escaped"
            yield f"{fault}, and {comparisons.PLAIN_FACTS}; {comparisons.USE_A_PATTERN}"


def _mixed_arguments(call: Call) -> Iterator[str]:
    """A loop over all of an MCP call's arguments meets numbers too, and a built-in's error blocks the call."""
    for letter, part in zip(SIGNATURES[call.name].parameters, call.node.parts, strict=False):
        loops = [held for held in call.scope.held if held.kind == "some-in" and held.parts[-2].text == part.text]
        if letter == "s" and loops and not call.scope.mentions(f"is_string({part.text})"):
            found = call.shape_of(part)
            keyed = len(loops[0].parts) == 3 and len(call.scope.held) > call.scope.held.index(loops[0]) + 1
            if shapes.are_facts(found) and len(shapes.types(found)) > 1 and not keyed:
                yield f"`{call.name}` fails on a number or a boolean; write `is_string({part.text})` above"


def _ordering(call: Call) -> Iterator[str]:
    if "number" in shapes.types(shapes.members(call.arguments[0])):
        yield f"regopy's `{call.name}` orders numbers as text, so 9 comes after 10; compare them with `<` and `every`"


def _concat(call: Call) -> Iterator[str]:
    if shapes.types(call.arguments[1]) == {"set"}:
        yield f"regopy joins a set in no fixed order; write `sort({quoted(call.node.parts[1].text)[1:-1]})`"


def _union(call: Call) -> Iterator[str]:
    sides = call.arguments if call.name == "object.union" else [(item,) for item in shapes.members(call.arguments[0])]
    seen: set[str] = set()
    for side in sides:
        nested = {key for shape in side for key, value in shape.fields.items() if shapes.types(value) == {"object"}}
        for key in sorted(nested & seen):
            yield f"regopy's `{call.name}` replaces the object under `{key}`, where OPA merges it; merge that one apart"
        seen |= nested


def _get(call: Call) -> Iterator[str]:
    found, key = call.arguments[0], call.node.parts[1]
    for step in key.parts if key.kind == "array" else (key,):
        if not (shapes.are_facts(found) and isinstance(step.value, str) and step.kind == "scalar"):
            return
        if message := comparisons.missing_field(found, step.value):
            yield message
            return
        found = shapes.union(*(comparisons.field(shape, step.value) for shape in found))


def _replace(call: Call) -> Iterator[str]:
    old, text = call.arguments[1], call.node.parts[1].text
    may_be_empty = any(shape.is_fact and shape.origin not in _NEVER_EMPTY for shape in old)
    if ("" in shapes.strings(old) or may_be_empty) and not call.scope.mentions(text + " != "):
        yield f'regopy hangs when `replace` looks for an empty string; write `{text} != ""` above, or use `trim_prefix`'


def _replace_n(call: Call) -> Iterator[str]:
    if any("" in shape.fields for shape in call.arguments[0]):
        yield "regopy hangs when `strings.replace_n` looks for an empty string; remove that key"


def _sprintf(call: Call) -> Iterator[str]:
    values = call.node.parts[1]
    for text in shapes.strings(call.arguments[0]):
        verbs = [verb for verb in _VERB.finditer(text) if verb[2] != "%"]
        for verb in verbs:
            if verb[2] not in tuple("svdfxXobeg") or (verb[1] and verb[2] in "sv") or {"[", "*"} & set(verb[1]):
                yield f"regopy's `sprintf` gets `{verb[0]}` wrong; write `%s` or `%v`, with any quotes around it"
        if values.kind != "array" or call.node.parts[0].kind != "scalar":
            continue
        if len(verbs) != len(values.parts):
            yield f"the format takes {len(verbs)} values and is given {len(values.parts)}; make them agree"
        for verb, value in zip(verbs, values.parts, strict=False):
            found = call.shape_of(value)
            wanted = {"s": "string", "d": "number", "f": "number"}.get(verb[2])
            if wanted and shapes.never(found, [wanted]):
                yield f"`{verb[0]}` cannot show {quoted(value.text)}, which is {shapes.describe(found)}; write `%v`"


def _regex(call: Call) -> Iterator[str]:
    patterns = call.arguments[1 if call.name == "regex.replace" else 0]
    if any(shape.is_fact for shape in patterns):
        yield f"`{call.name}` would take a fact as its expression; check the order of its arguments"
    for pattern in shapes.strings(patterns):
        if fault := regexes.fault(pattern, splits=call.name == "regex.split"):
            yield f"in the expression {quoted(pattern)}, {fault}"
    if call.name == "regex.replace" and any("${" in text for text in shapes.strings(call.arguments[2])):
        yield "regopy does not expand `${1}`; write `$1`"


def _glob(call: Call) -> Iterator[str]:
    for pattern in shapes.strings(call.arguments[0]):
        before, found, after = pattern.partition("/**/")
        if found and not {"*", "?"} & set(before + after):
            yield (
                f"regopy's {quoted(pattern)} misses {quoted(f'{before}/{after}')}, which OPA matches; "
                "write `startswith` and `endswith`, or `regex.match`"
            )
        plain = re.sub(r"\\.", "", pattern)
        if plain.count("[") > plain.count("]") or plain.count("{") > plain.count("}"):
            yield f"the glob {quoted(pattern)} has an open bracket; close it"


def _unrepeatable(call: Call) -> Iterator[str]:
    yield f"`{call.name}` differs from run to run, so no record could be replayed; decide from `input` and `data` alone"


_BY_NAME: dict[str, Callable[[Call], Iterator[str]]] = {
    **dict.fromkeys(("sort", "max", "min"), _ordering),
    **dict.fromkeys(("object.union", "object.union_n"), _union),
    **dict.fromkeys(("regex.match", "regex.split", "regex.replace", "regex.find_n"), _regex),
    **dict.fromkeys(("time.now_ns", "rand.intn", "uuid.rfc4122", "opa.runtime"), _unrepeatable),
    "regex.find_all_string_submatch_n": _regex,
    "concat": _concat,
    "glob.match": _glob,
    "object.get": _get,
    "replace": _replace,
    "sprintf": _sprintf,
    "strings.replace_n": _replace_n,
}
