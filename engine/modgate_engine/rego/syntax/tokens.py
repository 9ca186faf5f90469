"""Rego source as tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class RegoSyntaxError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Token(NamedTuple):
    kind: str
    """`name`, `number`, `string`, `symbol` or `end`."""
    text: str
    line: int
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


_STRING = r'"(?:[^"\\\n]|\\.)*+"|`[^`]*+`'
_HOLE = rf'\{{((?:[^{{}}"`]|{_STRING}|\{{[^{{}}]*+\}})*+)\}}'
_TOKEN = re.compile(
    rf"""
      (?P<space>(?:[ \t\r\n]|\#[^\n]*+)++)
    | (?P<name>[A-Za-z_][A-Za-z0-9_]*+)
    | (?P<number>(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)
    | (?P<string>{_STRING})
    | (?P<symbol>:=|[=!<>]=|[-+*/%&|<>=.,;:()\[\]{{}}](?<!&(?=&))(?<!\|(?=\|)))
    | (?P<template>\$"(?:[^"\\{{\n]|\\.|{_HOLE})*+"|\$`(?:[^`{{]|\\\{{|{_HOLE})*+`)
    """,
    re.VERBOSE,
)
_HOLES = re.compile(rf"\\.|{_HOLE}")
_ADVICE = {
    "'": "write strings in double quotes",
    '"': "close the string on its line",
    "`": "close the raw string",
    "!": "write `not`",
    "&": 'put each condition on a line of its own for "and"',
    "|": 'write the rule twice for "or"',
}


def tokenise(source: str) -> list[Token]:
    """A template string becomes `$[`, the expressions in it with commas after them, and `]`."""
    tokens = list(_tokens(source, 0, len(source), 1))
    return [*tokens, Token("end", "", source.rstrip().count("\n") + 1, len(source))]


def _tokens(source: str, position: int, end: int, line: int) -> Iterator[Token]:
    while position < end:
        match = _TOKEN.match(source, position, end)
        if not match:
            character = source[position]
            raise RegoSyntaxError(line, f"unexpected {character!r}; {_ADVICE.get(character, 'remove it')}")
        if match.lastgroup == "template":
            yield Token("symbol", "$[", line, position)
            for hole in _HOLES.finditer(source, position, match.end()):
                if hole[1]:
                    yield from _tokens(source, hole.start(1), hole.end(1), line)
                    yield Token("symbol", ",", line, hole.end(1))
            yield Token("symbol", "]", line + match[0].count("\n"), match.end() - 1)
        elif match.lastgroup != "space":
            yield Token(str(match.lastgroup), match[0], line, position)
        line += match[0].count("\n")
        position = match.end()
