"""Faults of regopy that are too common to refuse, mended in the text that it compiles.

- `sprintf` keeps the quotes around a string that `concat`, `lower`, `replace` and some others have made, so that
  `sprintf("ran %s", [concat(" ", c.args)])` is no valid text. `trim_prefix` gives the same string in the sound form.
- A variable that a comprehension uses in its result but not in its conditions, as in `f(p) := [p | some x in xs]`, is
  undefined there, or has the value of the call before. So the result is computed in a last condition instead.
- `[a, b] := pair` often leaves its variables undefined. So each part is assigned by itself.
- So does `name = value` for a new name. It becomes `name := value`.
- A condition that starts its line with `(` is read as a call of the last word before it. So it follows a `true; `.
- `a == b` inside another term, as in `[x, a == b]`, is undefined where it should be false. It becomes a call.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Set

from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tokens import RegoSyntaxError, tokenise
from modgate_engine.rego.syntax.tree import Module, Node, Rule

_MAY_NEED_REWRITING = re.compile(r"(?m)\||[\]}]\s*(?::=|in\b)|[^:=!<>]=[^=]|^\s*\(|[\[({,][^\n]*==|==[^\n]*,$")
_RULE_NAME = re.compile(r"(?m)^(?:default\s+)?(\w+)")
_HOLDS_VALUES = ("array", "set", "object", "call", "in", "index", "comprehension")
_MODULE = """\
package modgate.repairs

format(text, values) := sprintf(text, [sound(value) | some value in values])

sound(value) := trim_prefix(value, "") if {
	is_string(value)
} else := value

same(left, right) := left == right
"""


def repaired(modules: Mapping[str, str]) -> Mapping[str, str]:
    """Modules that mean the same to OPA as these do. Lines keep their numbers."""
    rules = {word for source in modules.values() for word in _RULE_NAME.findall(source)}
    modules = {name: _rewritten(name, source, rules) for name, source in modules.items()}
    changed = {name: _redirect(source) for name, source in modules.items() if "sprintf(" in source}
    modules |= changed
    is_needed = any("data.modgate.repairs." in source for source in modules.values())
    return {**modules, "modgate/repairs.rego": _MODULE} if is_needed else modules


def _rewritten(name: str, source: str, rules: Set[str]) -> str:
    """A node that holds another which was rewritten no longer has its text, and is found again in the next round."""
    fresh = (f"modgate_part_{number}" for number in itertools.count())
    before = ""
    while source != before and _MAY_NEED_REWRITING.search(source):
        before = source
        try:
            module = parse(name, source)
        except RegoSyntaxError:
            break  # regopy will name the line
        starts = [0, *(found.end() for found in re.finditer("\n", source)), len(source)]
        rewrites = [rewrite for rule in module.rules for rewrite in _rewrites(rule, module, fresh)]
        rewrites += [each for rule in module.rules for each in _assignments(rule, {*rules, *module.imports})]
        for node, text in sorted(rewrites, key=lambda rewrite: (-rewrite[0].line, len(rewrite[0].text))):
            at = source.find(node.text, starts[node.line - 1])
            if at >= 0 and "\n" not in source[starts[node.line - 1] : at]:
                source = source[:at] + text + source[at + len(node.text) :]
    return source


def _rewrites(rule: Rule, module: Module, fresh: Iterator[str]) -> Iterator[tuple[Node, str]]:
    for node in rule.walk():
        if node.kind == "comprehension" and _has_unbound_result(node, rule, module):
            yield node, _with_late_result(node, fresh)
        elif node.kind in _HOLDS_VALUES or (node.kind == "operator" and node.value not in (":=", "=")):
            for part in node.parts:
                if (part.kind, part.value) == ("operator", "=="):
                    yield part, f"data.modgate.repairs.same({part.parts[0].text}, {part.parts[1].text})"
        elif node.kind == "body" and node.value != "bare":
            for place, statement in enumerate(node.parts):
                if text := _taken_apart(statement, fresh):
                    yield statement, text
                elif place and node.parts[place - 1].text != "true" and statement.text.startswith("("):
                    yield statement, f"true; {statement.text}"


def _assignments(rule: Rule, taken: Set[str]) -> Iterator[tuple[Node, str]]:
    """Each `=` at the top of a body whose left side is a name that has not been used before it."""
    for body in (branch.body for branch in rule.branches if branch.body):
        used = {"input", "data", "_", *taken, *_variables(*rule.parameters or ())}
        for statement in body.parts:
            if (statement.kind, statement.value) == ("operator", "="):
                name, value = statement.parts
                if name.kind == "var" and name.value not in used | _variables(value):
                    yield statement, statement.text.replace("=", ":=", 1)
            used |= _variables(statement)


def _has_unbound_result(comprehension: Node, rule: Rule, module: Module) -> bool:
    *results, body = comprehension.parts
    unused = _variables(*results) - _variables(body) - {"input", "data", "_", *module.imports}
    inside = set(comprehension.walk()) if unused else set()
    return bool(unused) and any(
        node.value in unused for node in rule.walk() if node.kind == "var" and node not in inside
    )


def _variables(*nodes: Node) -> set[str]:
    return {inner.value for node in nodes for inner in node.walk() if inner.kind == "var"}


def _with_late_result(comprehension: Node, fresh: Iterator[str]) -> str:
    *results, body = comprehension.parts
    text, last = comprehension.text, body.parts[-1].text
    start = 1
    for result in results:
        start = text.index(result.text, start) + len(result.text)
    end = text.rindex(last) + len(last)
    names = {next(fresh): result.text for result in results}
    assignments = "".join(f"; {name} := {result}" for name, result in names.items())
    return f"{text[0]}{': '.join(names)}{text[start:end]}{assignments}{text[end:]}"


def _taken_apart(statement: Node, fresh: Iterator[str]) -> str:
    """Empty unless the statement gives a value to a pattern."""
    if len(statement.parts) != 2 or statement.parts[0].kind not in ("array", "object"):
        return ""
    (pattern, value), whole = statement.parts, next(fresh)
    if statement.kind == "some-in":
        return "; ".join([f"some {whole} in {value.text}", *_parts(pattern, whole, ":=")])
    if statement.kind == "operator" and (statement.value == ":=" or (statement.value == "=" and value.kind != "array")):
        return "; ".join([f"{whole} := {value.text}", *_parts(pattern, whole, statement.value)])
    return ""


def _parts(pattern: Node, value: str, operator: str) -> Iterator[str]:
    if pattern.kind in ("array", "object"):
        keys = [key.text for key in pattern.parts[::2]] if pattern.kind == "object" else range(len(pattern.parts))
        yield from (f"is_{pattern.kind}({value})", f"count({value}) == {len(keys)}")
        for key, part in zip(keys, pattern.parts[1::2] if pattern.kind == "object" else pattern.parts, strict=True):
            yield from _parts(part, f"{value}[{key}]", operator)
    elif pattern.text != "_":
        yield f"{pattern.text} {operator if pattern.kind == 'var' else '=='} {value}"


def _redirect(source: str) -> str:
    try:
        tokens = tokenise(source)
    except RegoSyntaxError:
        return source  # regopy will name the line
    pieces, position = [], 0
    for before, token in itertools.pairwise(tokens):
        if token.text == "sprintf" and before.text != "." and source.startswith("(", token.end):
            pieces += [source[position : token.start], "data.modgate.repairs.format"]
            position = token.end
    return "".join([*pieces, source[position:]])
