"""Reads and writes the text of `controls.toml`. No I/O."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from functools import lru_cache
from typing import Any

import tomlkit
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from tomlkit.items import AoT, Array

from modgate_engine.controls import FILE_NAME
from modgate_engine.controls.model import SECTIONS, Controls
from modgate_engine.errors import PolicyError

__all__ = ["FILE_NAME", "blank_controls", "line_of", "read_controls", "write_controls"]

Keys = tuple[str | int, ...]

_MOST_REPORTED = 20
_WIDTH = 100
_TOKEN = re.compile(r'''"""[\s\S]*?"{3,5}|\'\'\'[\s\S]*?'{3,5}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*|[\w-]+|\S|\n''')
_SHADOW = 'to try a control without stopping calls, put `{"modes": {"controls.*": "shadow"}}` in data.json beside it'


def read_controls(text: str, name: str = FILE_NAME) -> Controls:
    """Raises PolicyError with one line for each mistake: `file:line: what is wrong; what to write instead`."""
    text = text.removeprefix("\ufeff")
    try:
        return Controls.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise PolicyError(f"{name}:{line[1] if line else len(text.splitlines())}: is not TOML: {error}") from None
    except RecursionError:
        raise PolicyError(f"{name}:1: is nested too deeply") from None
    except ValidationError as error:
        faults = sorted((line_of(text, fault["loc"]), _describe(fault)) for fault in error.errors()[:_MOST_REPORTED])
        raise PolicyError("\n".join(f"{name}:{line}: {message}" for line, message in faults)) from None


def write_controls(controls: Controls, over: str = "") -> str:
    """The text of a file. What `over`, the file's earlier text, already says stays as it is, comments included."""
    before = read_controls(over)
    document = tomlkit.parse(over.removeprefix("\ufeff"))
    if controls.rule != before.rule:
        _write_rules(document, controls, before)
    for name in SECTIONS:
        section = getattr(controls, name)
        if name == "rule" or section == getattr(before, name):
            continue
        if section is None:
            del document[name]
        else:
            _update(document.setdefault(name, tomlkit.table()), section.model_dump(exclude_defaults=True))
    return document.as_string()


def blank_controls() -> str:
    """A file to start from, in which each section is a comment with its examples."""
    lines = ["# Take the `#` from what you need. Each section also takes `effect` (deny, ask or warn) and `reason`."]
    for name, section in SECTIONS.items():
        lines += ["", f"## {section.__doc__}", "# [[rule]]" if name == "rule" else f"# [{name}]"]
        for key in section.list_names() or ["id", "command"]:
            field = section.model_fields[key]
            lines += [f"## {field.description}", f"# {key} = {tomlkit.item((field.examples or [])[0]).as_string()}"]
    return "\n".join(lines) + "\n"


def _write_rules(document: tomlkit.TOMLDocument, controls: Controls, before: Controls) -> None:
    written = document.get("rule")
    tables = dict(zip(map(repr, before.rule), written, strict=True)) if isinstance(written, AoT) else {}
    rules = tomlkit.aot()
    for rule in controls.rule:
        if (table := tables.pop(repr(rule), None)) is None:
            table = tomlkit.table()
            _update(table, {"id": rule.id, "command": rule.command} | rule.model_dump(exclude_defaults=True))
        rules.append(table)
    if rules:
        document["rule"] = rules
    else:
        del document["rule"]


def _update(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key in [key for key in table if key not in values]:
        del table[key]
    for key, value in values.items():
        held = table.get(key)
        if held == value:
            continue
        if isinstance(held, Array) and "#" in held.as_string():
            _update_commented(held, value)
        else:
            table[key] = _array(value) if isinstance(value, list) else value


def _update_commented(array: Array, wanted: list[str]) -> None:
    """Entry by entry, so that the others keep their comments."""
    kept = 0
    while kept < len(array):
        if wanted[kept : kept + 1] == [array[kept]]:
            kept += 1
        else:
            del array[kept]
    array.extend(wanted[kept:])


def _array(entries: list[str]) -> Array:
    # Parsed from text, since tomlkit takes the square of the time to append entries one by one.
    quoted = [tomlkit.string(entry).as_string() for entry in entries]
    line = f"[{', '.join(quoted)}]"
    return tomlkit.array(line if len(line) <= _WIDTH else "[\n" + "".join(f"  {entry},\n" for entry in quoted) + "]")


def _describe(fault: ErrorDetails) -> str:
    keys = [key for key in fault["loc"] if isinstance(key, str)]
    key, kind = keys[-1], fault["type"]
    if kind == "extra_forbidden":
        return _unknown_key(key, keys[0] if len(keys) > 1 else "")
    if kind == "value_error":
        return fault["msg"].removeprefix("Value error, ")
    if kind == "missing":
        return f"this [[rule]] has no `{key}`; add one"
    if key == "version":
        return "`version` must be 1 in this release; a higher one needs a newer modgate"
    if key == "effect":
        advice = _SHADOW if fault["input"] == "shadow" else "write `deny`, `ask` or `warn`"
        return f"`{fault['input']}` is no effect; {advice}"
    if keys == ["rule"] and kind != "too_long":
        return "each rule starts with the line `[[rule]]`, in double brackets"
    if len(keys) == 1 and kind != "too_long":
        return f"`{key}` is one section; start it with the line `[{key}]`"
    if kind == "list_type":
        return f'`{key}` must be a list; write `{key} = ["…"]`'
    return f"`{key}` takes only text, in quotes" if kind == "string_type" else f"`{key}`: {fault['msg']}"


def _unknown_key(key: str, section: str) -> str:
    known = list((SECTIONS[section] if section else Controls).model_fields)
    unknown = f"unknown key `{key}` in [{section}]" if section else f"unknown section or key `{key}`"
    if key.lower() in ("mode", "modes", "shadow"):
        return f"{unknown}; {_SHADOW}"
    owners = [f"[{name}]" for name, kind in SECTIONS.items() if key in kind.model_fields]
    if owners:
        return f"{unknown}; it belongs under {' or '.join(owners)}" + (section and f", and this takes {_listed(known)}")
    if nearest := difflib.get_close_matches(key.lower(), known, 1, 0.5):
        return f"{unknown}; did you mean `{nearest[0]}`?"
    return f"{unknown}; choose from {_listed(known)}"


def _listed(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)


def line_of(text: str, keys: Keys) -> int:
    """The line of the value under these keys, or else of the nearest table around it. The text must be TOML."""
    lines = _lines(text)
    return next((lines[keys[:end]] for end in range(len(keys), 0, -1) if keys[:end] in lines), 1)


@lru_cache(maxsize=2)
def _lines(text: str) -> dict[Keys, int]:
    return dict(reversed(list(_places(text))))


def _places(text: str) -> Iterator[tuple[Keys, int]]:
    """Each table, key and entry of a list, with its line. Neither TOML library keeps positions."""
    table: Keys = ()
    names: list[str] = []
    counts: dict[Keys, int] = {}
    line, depth, brackets, entry, in_value = 1, 0, 0, 0, False
    for token in _TOKEN.findall(f"{text}\n"):
        if token == "\n" and not depth:
            if brackets:
                table = tuple(names)
                counts[table] = counts.get(table, -1) + 1
                yield from ((table[: end + 1], line) for end in range(len(table)))
                table += (counts[table],) * (brackets > 1)
                yield table, line
            names, brackets, entry, in_value = [], 0, 0, False
        elif token.startswith("#") or token == "\n":
            pass
        elif in_value:
            if depth == 1 and token not in (",", "]"):
                yield (*table, *names, entry), line
            entry += depth == 1 and token == ","
            depth += (token in ("[", "{")) - (token in ("]", "}"))
        elif token == "=":
            in_value = True
            yield from (((*table, *names[: end + 1]), line) for end in range(len(names)))
        elif token == "[":
            brackets += 1
        elif token not in (".", "]"):
            names.append(token.strip("\"'"))
        line += token.count("\n")
