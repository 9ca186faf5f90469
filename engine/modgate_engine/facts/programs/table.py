"""Loads the program tables, and reads a command line by them.

A row's key lists programs or subcommands, such as `["docker exec, docker container exec"]`. Its fields:

- `options`: the flags. Spellings are joined by `|`, and the last is the one that rules see. `=role` marks a flag
  that takes a value (a bare `=` for plain text), and `?role` one whose value can only be attached. `==role` takes
  a name and then the value.
- `operands`: the role of each operand in turn. `*` marks the one that repeats.
- `when`: other `operands` for when certain flags are all present. The first that fits holds.
- `stdin`: the role of standard input. By default it may come out again.
- `quiet`: flags that keep content out of the output.
- `like`: another program whose rows, subcommands included, hold for this one.
- `long`: true if long flags have one dash. `tree`: true if folders are taken whole without a flag.
- `language`, `place`: what its code is written in, and where its command runs.
- `handler`: code for what a row cannot say; see `handlers.py`.

`roles.py` lists the roles.
"""

import re
import tomllib
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from modgate_engine.facts.model import Flag, Place, Value

_OPTION = re.compile(r"([^=?]+)(?:(==|[=?])(\w*))?")
_VERSIONED = re.compile(r"(python|pypy|pip|ruby|perl|php|lua|node)[\d.]+$|(mkfs|newfs)[._]\w+$")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# After an operand with one of these roles, the remaining words belong to what it starts.
_TAKES_REST = frozenset({"command", "script", "module", "line", "code", "task"})
_MOST_DOUBTS = 3


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    role: str | None
    attached_only: bool
    named: bool = False


@dataclass(frozen=True, slots=True)
class Program:
    key: str = ""
    options: dict[str, Option] = field(default_factory=dict)
    operands: tuple[str, ...] = ()
    when: dict[frozenset[str], tuple[str, ...]] = field(default_factory=dict)
    stdin: str = "show"
    quiet: frozenset[str] = frozenset()
    long: bool = False
    tree: bool = False
    language: str = ""
    place: Place = "local"
    handler: str = ""
    has_subcommands: bool = False


@dataclass(slots=True)
class Line:
    """A command line, read. `rest` holds what follows a wrapper's own arguments."""

    program: Program
    flags: list[Flag] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    positions: list[int] = field(default_factory=list)  # of subcommands and operands
    operands: list[Value] = field(default_factory=list)
    roles: list[tuple[str, Value]] = field(default_factory=list)
    assignments: list[Value] = field(default_factory=list)
    rest: list[Value] = field(default_factory=list)
    rest_role: str = ""
    doubts: list[int] = field(default_factory=list)  # positions of flags with no row, which may own the next word

    def values(self, *roles: str) -> list[Value]:
        return [value for role, value in self.roles if role in roles]

    def value_of(self, name: str) -> str | None:
        return next((flag.value for flag in reversed(self.flags) if flag.name == name), None)

    def shape(self) -> tuple[str, ...]:
        for flags, shape in self.program.when.items():
            if flags <= self.names:
                return shape
        return self.program.operands


UNDESCRIBED = Program(operands=("maybe*",))


@cache
def programs() -> dict[str, Program]:
    rows: dict[str, dict[str, Any]] = {}
    for table in files(__package__).iterdir():
        if table.name.endswith(".toml"):
            for keys, row in tomllib.loads(table.read_text("utf-8")).items():
                for key in keys.split(", "):
                    if rows.setdefault(key, row) is not row:
                        raise ValueError(f"{table.name}: `{key}` is described twice")
    described: dict[str, Program] = {}
    parents = {key.rpartition(" ")[0] for key in rows}
    for key in sorted(rows, key=lambda key: ("like" in rows[key], key)):
        _describe(key, rows, parents, described)
    return described


def _describe(key: str, rows: dict[str, dict[str, Any]], parents: set[str], described: dict[str, Program]) -> Program:
    if key in described:
        return described[key]
    row = dict(rows.get(key, {}))
    if like := row.get("like"):
        return described.setdefault(key, _describe(like, rows, parents, described))
    parent = _describe(key.rpartition(" ")[0], rows, parents, described) if " " in key else Program()
    options = dict(parent.options)
    for spelled in row.pop("options", "").split():
        parts = _OPTION.fullmatch(spelled)
        assert parts is not None
        spellings = parts[1].split("|")
        role = (parts[3] or "text") if parts[2] else None
        options |= dict.fromkeys(spellings, Option(spellings[-1], role, parts[2] == "?", parts[2] == "=="))
    described[key] = Program(
        key=key,
        options=options,
        operands=tuple(row.pop("operands", "").split()),
        when={frozenset(flags.split()): tuple(shape.split()) for flags, shape in row.pop("when", {}).items()},
        quiet=frozenset(row.pop("quiet", "").split()),
        long=row.pop("long", parent.long),
        has_subcommands=key in parents,
        **row,
    )
    return described[key]


def find_program(name: str) -> Program:
    if name not in programs() and (versioned := _VERSIONED.match(name)):
        name = versioned[1] or versioned[2]
    return programs().get(name, UNDESCRIBED)


def read_line(program: Program, args: list[Value], takes: Set[int] = frozenset()) -> Line:
    """The flags at the positions `takes` are read as having a value."""
    line = Line(program)
    position, flags_ended = 0, False
    while position < len(args) and not line.rest_role:
        word = args[position]
        if word.text == "--" and not flags_ended:
            flags_ended = True
            line.names.add("--")
        elif word.text.startswith("-") and len(word.text) > 1 and not flags_ended:
            if position in takes:
                position = _take(line, Option(word.text, "text", False), None, args, position)
            else:
                if _is_in_doubt(line, args, position):
                    line.doubts.append(position)
                position = _read_flag(line, args, position)
        elif (
            not line.operands and line.program.key and (subcommand := programs().get(f"{line.program.key} {word.text}"))
        ):
            line.program = subcommand
            line.positions.append(position)
        else:
            shape = line.shape()
            role = shape[len(line.operands)] if len(line.operands) < len(shape) else ""
            if role == "script" and line.names & {"-c", "-e", "-E", "--eval", "--print"} and line.values("code"):
                role = ""  # inline code takes the script's place
            if role == "command" and _ASSIGNMENT.match(word.text):
                line.assignments.append(word)
            elif role == "command" and word.text == "-":  # `env -`
                pass
            elif role in _TAKES_REST:
                line.rest_role, line.rest = role, args[position:]
            else:
                line.operands.append(word)
                line.positions.append(position)
        position += 1
    line.roles += zip(_spread(line.shape(), len(line.operands)), line.operands, strict=False)
    return line


def _is_in_doubt(line: Line, args: list[Value], position: int) -> bool:
    """Only where a value would hide something: before the subcommand or the query, or after a copy's target."""
    program, flag = line.program, args[position].text
    following = args[position + 1].text if position + 1 < len(args) else "-"
    if "=" in flag or following.startswith("-") or flag in program.options or len(line.doubts) >= _MOST_DOUBTS:
        return False
    if program.handler == "copy":
        return len(line.operands) >= 2
    if line.operands or f"{program.key} {following}" in programs() or position + 2 >= len(args):
        return False
    if program is UNDESCRIBED or program.language == "redis":
        return True
    leads_with_a_verb = program.has_subcommands or not (" " in program.key or program.handler)
    return leads_with_a_verb and not program.operands and bool(program.options)


def _spread(shape: tuple[str, ...], count: int) -> list[str]:
    for index, role in enumerate(shape):
        if role.endswith("*"):
            return [*shape[:index], *[role[:-1]] * (count - len(shape) + 1), *shape[index + 1 :]]
    return list(shape)


def _read_flag(line: Line, args: list[Value], position: int) -> int:
    """Read one flag or one cluster of them, and give the position of the last argument used."""
    word, options = args[position], line.program.options
    name, equals, attached = word.text.partition("=")
    whole = name in options and (len(name) > 2 or not equals)  # `-d=` gives `-d` the value `=`
    if name.startswith("--") or whole or line.program.long or line.program is UNDESCRIBED:
        option = options.get(name) or _abbreviated(name, line.program) or Option(name, "text" if equals else None, True)
        return _take(line, option, attached if equals else None, args, position)
    for index, letter in enumerate(word.text[1 : 1 + 64], 2):
        option = options.get(f"-{letter}") or Option(f"-{letter}", None, False)
        if option.role:
            return _take(line, option, word.text[index:] or None, args, position)
        _take(line, option, None, args, position)
    return position


def _abbreviated(name: str, program: Program) -> Option | None:
    """GNU programs and git take any unambiguous start of a long flag. Only switches are read so."""
    if program.long:
        return program.options.get(name[1:] if name.startswith("--") else f"-{name}")
    fitting = {option for spelling, option in program.options.items() if spelling.startswith(name) and not option.role}
    return fitting.pop() if len(fitting) == 1 and name.startswith("--") else None


def _take(line: Line, option: Option, attached: str | None, args: list[Value], position: int) -> int:
    value = None if attached is None else args[position].with_text(attached)
    if option.role in ("command", "module", "line"):
        line.rest_role, line.rest = option.role, [*([value] if value else []), *args[position + 1 :]]
        value = None
    elif value is None and option.role and not option.attached_only and position + 1 < len(args):
        position = min(position + 1 + option.named, len(args) - 1)
        value = args[position]
    line.flags.append(Flag(option.name, value.text if value else None, position))
    if option.name != "--":  # as in `-f-` or `--=x`, which do not end the flags
        line.names.add(option.name)
    if value and option.role:
        line.roles.append((option.role, value))
    return position
