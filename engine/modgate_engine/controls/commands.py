"""Command patterns, such as `alembic upgrade --tag=prod`: a program, its first operands, and flags in any order.

A pattern is read by the same program tables as a call, and becomes a few expressions. `controls.rego` applies them to
a command of the facts exactly as `CommandPattern.matches` does here.
"""

import re
import shlex
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from modgate_engine.controls.wildcards import check_text, expression, found, literal
from modgate_engine.errors import InputError
from modgate_engine.facts.model import Flag, Value
from modgate_engine.facts.programs.table import Line, Program, find_program, programs, read_line

MOST_WORDS = 32
"""How many of a command's operands are looked at. `controls.rego` has the same number."""

_WORD = "[^ ]*"
_MAYBE_VALUES = "( [?][^ ]*)*"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPERATORS = frozenset({"|", "||", "&&", "&", ";", ">", ">>", "<"})
_SHELLS = "^((ba|z|da|k)?sh|source|[.])$"


class Form(TypedDict):
    """One way to read a pattern. A command fits if each expression is found in the text that it is for."""

    program: str
    operands: str
    settings: list[str]


@dataclass(frozen=True)
class CommandPattern:
    forms: list[Form]

    @classmethod
    def parse(cls, text: str) -> "CommandPattern":
        """Raises InputError, whose message says how to write the pattern instead."""
        try:
            return cls(list({repr(form): form for form in _forms(_split(text))}.values()))
        except ValueError as error:
            raise InputError(f"the command pattern `{text[:100]}` {error}") from None

    def matches(self, command: Mapping[str, Any]) -> bool:
        """Whether one entry of the facts' `commands` fits."""
        return any(
            found(form["program"], command["name"])
            and found(form["operands"], _operands_of(command))
            and all(found(setting, _settings_of(command)) for setting in form["settings"])
            for form in self.forms
        )


def _operands_of(command: Mapping[str, Any]) -> str:
    """Each word that is no flag, after ` =`. It is after ` ?` instead if it may be the value of an unknown flag."""
    args, flags = command["args"], _line(command["flags"])
    words = []
    for before, word in zip(["", *args], args, strict=False):
        if word.startswith("-"):
            continue
        if not before.startswith("-") or "=" in before or before == "--":
            words.append(f" ={_joined(word)}")
        elif word in command["operands"] or f"={_joined(word)} " not in flags:
            words.append(f" ?{_joined(word)}")
    return "".join(words[:MOST_WORDS]) + " "


def _settings_of(command: Mapping[str, Any]) -> str:
    """Flags, arguments, variables and wrappers in one line, in which a mark before each word tells its kind."""
    kinds = {"": "flags", "=": "args", "%": "env", "@": "via"}
    return "".join(_line(command[field], mark) for mark, field in kinds.items())


def _line(words: list[str], mark: str = "") -> str:
    return "".join(f" {mark}{_joined(word)}" for word in words) + " "


def _joined(word: str) -> str:
    return word.replace(" ", "~")


def _split(text: str) -> list[str]:
    try:
        # A pattern that was pasted from a web page may have no-break spaces.
        words = shlex.split(re.sub(r"\s", " ", unicodedata.normalize("NFC", text)))
    except ValueError:
        raise ValueError("has a quote that is not closed") from None
    if _OPERATORS.intersection(words):
        raise ValueError("holds a pipe, a list or a redirection; name one command")
    check_text(" ".join(words))
    return [_joined(word) for word in words]


def _forms(words: list[str], settings: tuple[str, ...] = ()) -> Iterator[Form]:
    while words and _ASSIGNMENT.match(words[0]):
        settings, words = (*settings, f" %{expression(words[0], _WORD)} "), words[1:]
    if not words or words[0].startswith("-"):
        raise ValueError("names no program; start it with one, as in `terraform apply`")
    name = words[0].rpartition("/")[2]
    line = read_line(find_program(name.lower()), [Value(word) for word in words[1:]])
    rest = [word.text for word in line.rest]
    if rest and line.rest_role in ("command", "module", "line"):
        # The facts give a wrapper and what it wraps as two commands.
        assigned = [word.text for word in line.assignments]
        yield from _forms([*assigned, *rest], (*settings, f" @{_names(name)} "))
        return
    for operands, flags in _readings(line, words[1:]):
        needed = [*settings, *(regex for flag in flags for regex in _flag(flag, line.program))]
        yield Form(program=f"^{_names(name)}$", operands=_operands(operands), settings=needed)
        if name.endswith(".sh"):
            yield Form(program=_SHELLS, operands=_operands([f"./{name}", *operands]), settings=needed)


def _names(name: str) -> str:
    """The program under each of its names, in any letter case, and with a version as in `python3.12`."""
    program = find_program(name.lower())
    if not program.key or "*" in name:
        return expression(name, _WORD, any_case=True)
    same = sorted(key for key, other in programs().items() if other is program)
    return f"({'|'.join(literal(key, any_case=True) for key in same)})[0-9.]*"


def _readings(line: Line, args: list[str]) -> Iterator[tuple[list[str], list[Flag]]]:
    """The pattern's operands and flags. In `--tag prod`, an unknown flag may or may not take the word after it."""
    start = len(args) - len(line.rest)
    rest = range(start, len(args))
    places = [*line.positions, *(place for place in rest if not args[place].startswith("-"))]
    flags = list(line.flags)
    for place in rest:
        name, equals, value = args[place].partition("=")
        if name.startswith("-") and name != "--":
            flags.append(Flag(name, value if equals else None, place))
    yield [args[place] for place in places], flags
    known = {option.name for option in line.program.options.values()}
    taking = [flag for flag in flags if flag.value is None and flag.name not in known and flag.position + 1 in places]
    values = {flag.position + 1 for flag in taking}
    yield (
        [args[place] for place in places if place not in values],
        [replace(flag, value=args[flag.position + 1]) if flag in taking else flag for flag in flags],
    )


def _operands(operands: list[str]) -> str:
    return "^" + "".join(f"{_MAYBE_VALUES} [=?]{_operand(word)}" for word in operands) + " "


def _operand(word: str) -> str:
    """A script is the same script from any folder."""
    if re.fullmatch(r"[\w./-]+\.(sh|py|js|ts|rb|php)", word):
        return f"([^ ]*/)?{literal(word.removeprefix('./'))}"
    return expression(word, _WORD)


def _flag(flag: Flag, program: Program) -> list[str]:
    name = expression(flag.name, _WORD)
    if flag.value is not None:
        value = expression(flag.value, _WORD)
        return [f" =?{name}={value} | ={name} ={value} "]
    if not program.key and re.fullmatch("-[a-zA-Z]{1,3}", flag.name):
        # No table says how this program reads `-rf`, so a short run of letters is taken for a cluster.
        return [f" -({x}[a-zA-Z]{{0,2}}|[a-zA-Z]{x}[a-zA-Z]?|[a-zA-Z]{{2}}{x}) " for x in flag.name[1:]]
    if any(option.name == flag.name for option in program.options.values()):
        return [f" {name} "]
    return [f" =?{name}[ =]"]
