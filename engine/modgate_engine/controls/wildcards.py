"""Turns patterns with `*` into expressions that OPA, regopy and RE2 read alike.

regopy holds strings escaped and has no `(?i)`, so an expression here holds no backslash and no flag.
"""

import re
from functools import lru_cache
from typing import Any

import re2

MOST_WILDCARDS = 8
"""regopy's matcher backtracks, and each wildcard multiplies its work."""

_AWKWARD = re.compile('["\\\\\x00-\x1f\x7f\u2028\u2029\ud800-\udfff]')
_SPECIAL = frozenset(".$|()[{}*+?")


def check_text(text: str) -> None:
    """Raises ValueError for a pattern that no fact could match."""
    if not text:
        raise ValueError("is empty; remove it")
    if len(text) > 500:
        raise ValueError("is longer than 500 characters")
    if _AWKWARD.search(text):
        raise ValueError("holds a double quote, a backslash or a control character; write `*` in its place")
    if len(re.findall(r"\*+", text)) > MOST_WILDCARDS:
        raise ValueError(f"has more than {MOST_WILDCARDS} wildcards; split it")


def literal(text: str, *, any_case: bool = False) -> str:
    """An expression that matches this text."""
    return "".join(_character(character, any_case) for character in text)


def expression(pattern: str, star: str = ".*", *, any_case: bool = False) -> str:
    """An expression, not yet anchored, in which each `*` of the pattern has become `star`."""
    return star.join(literal(part, any_case=any_case) for part in re.split(r"\*+", pattern))


def found(regex: str, text: str) -> bool:
    """What Rego's `regex.match` gives."""
    return _compiled(regex).search(text.encode(errors="replace")) is not None


@lru_cache(maxsize=4096)
def _compiled(regex: str) -> Any:
    return re2.compile(regex.encode())


def _character(character: str, any_case: bool) -> str:
    if character in _SPECIAL:
        return f"[{character}]"
    if character == "^":
        return "[`^]"  # Only a backslash could name it alone, so a backtick fits too.
    if any_case and character.isascii() and character.isalpha():
        return f"[{character.lower()}{character.upper()}]"
    return character
