"""The data that the gate itself reads: patterns, word lists, modes and profiles."""

import json
from collections.abc import Iterator, Mapping, Set
from pathlib import PurePosixPath
from typing import Any, get_args

from modgate_engine.decisions import Mode
from modgate_engine.facts import TEXT_KINDS
from modgate_engine.facts.vocabulary import CLASSES, words_table
from modgate_engine.rego.checks.comparisons import ESCAPED
from modgate_engine.rego.checks.problems import Problem, suggestion
from modgate_engine.rego.checks.regexes import compile_re2
from modgate_engine.rego.pack import Pack
from modgate_engine.rego.syntax.tree import Path

Fault = tuple[Path, str]
"""The keys that lead to a value, and what is wrong with it."""

SETTINGS = ("patterns", "modes", "profiles", "profile")


def problems(pack: Pack, ids: Set[str] | None) -> Iterator[Problem]:
    """`ids` are those of the pack's findings, if all are known."""
    for keys, message in _faults(pack.data, ids):
        yield Problem(*_locate(pack, keys), message)


def _faults(data: Any, ids: Set[str] | None) -> Iterator[Fault]:
    try:
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        yield (), "the data holds NaN, infinity or half a surrogate pair; remove it"
        return
    for key in ("patterns", "modes", "profiles"):
        if not isinstance(data.get(key, {}), dict):
            yield (key,), f'`{key}` must be an object; write `{{"NAME": ...}}`'
            return
    for name, pattern in data.get("patterns", {}).items():
        if message := _bad_pattern(name, pattern):
            yield ("patterns", name), f"the pattern `{name}` {message}"
    yield from _bad_words(words_table(data) or {})
    yield from _bad_modes(("modes",), data.get("modes", {}), ids)
    profiles = data.get("profiles", {})
    for name, modes in profiles.items():
        if isinstance(modes, dict):
            yield from _bad_modes(("profiles", name), modes, ids)
        else:
            yield ("profiles", name), f'the profile `{name}` must be an object; write `{{"RULE": "MODE"}}`'
    chosen = data.get("profile", "default")
    if chosen not in ["default", *profiles]:
        yield ("profile",), f"the pack has no profile `{chosen}`; {suggestion(str(chosen), {'default', *profiles})}"


def _bad_pattern(name: str, pattern: Any) -> str | None:
    if not isinstance(pattern, dict) or not all(isinstance(pattern.get(key), str) for key in ("on", "regex")):
        return 'is malformed; write `{"on": "command", "regex": "..."}`'
    if unknown := sorted(set(pattern) - {"on", "regex", "description"}):
        return f"has the unknown key `{unknown[0]}`; keep to `on`, `regex` and `description`"
    if ESCAPED.search(name):
        return "has a quote, backslash or control character in its name; rename it"
    if pattern["on"] not in TEXT_KINDS:
        return f"is on `{pattern['on']}`, which is no kind of text; {suggestion(pattern['on'], TEXT_KINDS)}"
    if "\b" in pattern["regex"]:
        return "holds a backspace, which is what `\\b` means in JSON; write `\\\\b`"
    try:
        compile_re2(pattern["regex"])
    except ValueError as error:
        return f"is not RE2: {error}; correct it (there is no look-ahead, and no back-reference)"
    return None


def _bad_words(table: Mapping[str, Any]) -> Iterator[Fault]:
    for section, classes in table.items():
        keys = ("tables", "words", section)
        if section not in CLASSES:
            yield keys, f"the word lists have no section `{section}`; {suggestion(section, CLASSES)}"
        elif not isinstance(classes, dict):
            yield keys, f'`{section}` must be an object; write `{{"CLASS": {{"GROUP": "word other-word"}}}}`'
        else:
            for name, groups in classes.items():
                if name not in CLASSES[section]:
                    yield (*keys, name), f"`{section}` has no class `{name}`; {suggestion(name, CLASSES[section])}"
                elif not isinstance(groups, dict) or not all(isinstance(text, str) for text in groups.values()):
                    yield (*keys, name), f'`{name}` must hold named groups; write `{{"GROUP": "word other-word"}}`'


def _bad_modes(keys: Path, modes: dict[str, Any], ids: Set[str] | None) -> Iterator[Fault]:
    known = {*(ids or ()), *(f"{rule.partition('.')[0]}.*" for rule in ids or ())}
    for rule, mode in modes.items():
        if mode not in get_args(Mode):
            yield (*keys, rule), f"`{mode}` is no mode; {suggestion(str(mode), get_args(Mode))}"
        elif ids is not None and rule not in known:
            advice = "a pack's modes reach its own rules only, so set the default pack's in config.toml"
            yield (*keys, rule), f"the pack has no rule `{rule}`; {suggestion(rule, known, advice)}"


def _locate(pack: Pack, keys: Path) -> tuple[str, int]:
    """The data file and the line that hold most of these keys, in order."""
    best = (-1, "data.json", 1)
    for name, text in pack.files.items():
        file = PurePosixPath(name)
        folders = file.parent.parts
        if file.name.lower() != "data.json" or folders != keys[: len(folders)]:
            continue
        position, depth = 0, len(folders)
        for key in keys[depth:]:
            found = text.find(json.dumps(key, ensure_ascii=False), position)
            if found < 0:
                break
            position, depth = found, depth + 1
        best = max(best, (depth, name, text.count("\n", 0, position) + 1))
    return best[1:]
