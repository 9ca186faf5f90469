"""What a shell may hold once the branches of a condition have come together again."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tree_sitter import Node

from modgate_engine.facts import limits
from modgate_engine.facts.model import Either, Value, joined, unknown
from modgate_engine.facts.shell.words import text_of
from modgate_engine.facts.trace import Scope

ASSIGNMENTS = ("variable_assignment", "variable_assignments", "declaration_command")
_FILE_TEST = re.compile(
    r"""(?:test|\[\[?) +(?P<negated>! +)?-[ef] +["']?(?P<path>[\w./-]+)["']?(?: +\]\]?)?"""
    r"""(?P<echoed> *&& *echo [\w .,!"'-]*)?"""
)


class Branches:
    """Each branch starts from the same state. `join` leaves the scope with all their outcomes."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._assigned: dict[str, list[list[Value] | Either]] = {}
        self._folders: list[str] = []
        self._functions: dict[str, list[Any]] = {}
        self._arguments: list[list[Value] | None] = []

    @contextmanager
    def branch(self, *, leaves: bool) -> Iterator[None]:
        """One that `leaves` the script has no bearing on what follows."""
        scope = self._scope
        start = scope.variables, scope.functions, scope.arguments, scope.cwd
        scope.variables, scope.functions = scope.variables.new_child(), scope.functions.new_child()
        yield
        if not leaves:
            self._folders.append(scope.cwd)
            for name, held in scope.variables.maps[0].items():
                self._assigned.setdefault(name, []).append(held)
            for name, function in scope.functions.maps[0].items():
                self._functions.setdefault(name, []).append(function)
            if scope.arguments is not start[2]:
                self._arguments.append(scope.arguments)
        scope.variables, scope.functions, scope.arguments, scope.cwd = start

    def join(self, *, exhaustive: bool) -> None:
        scope = self._scope
        for name, outcomes in self._assigned.items():
            may_stay = not exhaustive or len(outcomes) < len(self._folders)
            scope.variables[name] = either(name, outcomes, scope.variables.get(name) if may_stay else None)
        for name, functions in self._functions.items():
            scope.functions[name] = scope.trace.choose(functions[::-1])
        scope.arguments = scope.trace.choose(self._arguments[::-1] or [scope.arguments])
        folders = [*reversed(self._folders), *(() if exhaustive else (scope.cwd,))] or [scope.cwd]
        folders = list(dict.fromkeys(folders))
        if len(folders) > limits.READINGS:
            folders[limits.READINGS - 1 :] = ["$PWD"]
        scope.cwd = scope.trace.choose(folders)


def either(
    name: str, outcomes: list[list[Value] | Either], before: list[Value] | Either | None
) -> list[Value] | Either:
    """A variable that has one of these values, or still the one from before."""
    options = [option for held in reversed(outcomes) for option in _options(held)]
    # An empty value that a branch fills in is a placeholder, which scripts test for before they use it.
    earlier = [option for option in _options(before) if any(value.text for value in option)]
    # A list that a branch adds a word to still holds all that it did.
    newest = joined(options[0], " ").text
    options += [option for option in earlier if not newest.startswith(f"{joined(option, ' ').text} ")]
    distinct = list({tuple((value.text, value.sources) for value in option): option for option in options}.values())
    if len(distinct) > limits.READINGS:
        rest = [value for option in distinct[limits.READINGS - 1 :] for value in option]
        distinct[limits.READINGS - 1 :] = [[unknown(joined(rest).sources, f"${name}")]]
    return Either(tuple(distinct)) if len(distinct) > 1 else distinct[0]


def absent_file(condition: Node, *, holds: bool) -> str:
    """The file that cannot exist if the condition holds, or if it fails. `[ -f .env ] || cp …` overwrites nothing."""
    test = _FILE_TEST.fullmatch(text_of(condition)) if condition.end_byte - condition.start_byte < 300 else None
    return test["path"] if test and bool(test["negated"]) == holds and not (holds and test["echoed"]) else ""


@contextmanager
def without_file(name: str, scope: Scope) -> Iterator[None]:
    before = scope.absent
    scope.absent += (scope.locate(Value(name)),) if name else ()
    yield
    scope.absent = before


def assigned_by(node: Node) -> list[str]:
    if node.type == "variable_assignment":
        return [text_of(node.children[0]).partition("[")[0]]
    holds_some = node.type in ASSIGNMENTS or node.type == "compound_statement"
    return [name for child in node.named_children for name in assigned_by(child)] if holds_some else []


def exits(statements: Sequence[Node]) -> bool:
    last = next((node for node in reversed(statements) if node.type != "comment"), None)
    return last is not None and last.type == "command" and text_of(last.children[0]) == "exit"


def _options(held: list[Value] | Either | None) -> tuple[list[Value], ...]:
    if held is None:
        return ()
    return held.options if isinstance(held, Either) else (held,)
