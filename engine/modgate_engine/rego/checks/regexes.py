"""Regular expressions in rules must mean the same to RE2, which OPA uses, and to regopy's backtracking `std::regex`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import re2

from modgate_engine.rego.checks.comparisons import PLAIN_FACTS, USE_A_PATTERN

_PIECE = re.compile(
    r"""
    (?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)
    | (?P<open>\((?:\?[^:)>]*[:)>])?) | (?P<close>\)) | (?P<bar>\|)
    | (?P<atom>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]])*\]|\\.|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_A_PATTERN = "or use a pattern in data.json"
_ESCAPES = {
    "A": "write `^`",
    "z": "write `$`",
    "p": f"list the letters, {_A_PATTERN}",
    "P": f"list the letters, {_A_PATTERN}",
    "Q": "put `\\` before each special character",
    "C": "write `.`",
    "x": "write the character itself",
}
_ANCHORS = ("^", "$", r"\b", r"\B")


@dataclass
class _Item:
    """An atom, or a group with its alternatives; and how often it repeats."""

    source: str = ""
    alternatives: list[list["_Item"]] = field(default_factory=list)
    optional: bool = False
    unbounded: bool = False

    def walk(self) -> Iterator["_Item"]:
        yield self
        for sequence in self.alternatives:
            for item in sequence:
                yield from item.walk()

    def characters(self) -> set[str]:
        atoms = [compile_re2(item.source) for item in self.walk() if item.source and item.source not in _ANCHORS]
        return {chr(code) for code in range(32, 127) if any(atom.fullmatch(chr(code)) for atom in atoms)}


def compile_re2(pattern: str) -> Any:
    """Raises ValueError with RE2's reason."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


@lru_cache(maxsize=4096)
def fault(pattern: str, splits: bool = False) -> str | None:
    """What is wrong with an expression, and how to write it instead."""
    try:
        compiled = compile_re2(pattern)
    except ValueError as error:
        return f"RE2 finds {error}; correct it (there is no look-ahead, and no back-reference)"
    if splits and compiled.fullmatch(""):
        return "the empty string matches, which hangs `regex.split`; write `+` for `*`"
    pieces = list(_PIECE.finditer(pattern))
    for index, piece in enumerate(pieces):
        if message := _piece_fault(piece, pieces[index - 1][0] if index else ""):
            return message
    whole = _parse(pieces)
    if any(map(_backtracks, whole.walk())):
        return f"a repeat inside a repeat can hang regopy; repeat one character class, {_A_PATTERN}"
    needs_escaped = [
        any(
            item.source in ('"', '\\"', "\\\\", "\\n", "\\t", "\\r", "\n", "\t") and not item.optional for item in items
        )
        for items in whole.alternatives
    ]
    return f"no fact can match: {PLAIN_FACTS}; {USE_A_PATTERN}" if all(needs_escaped) else None


def _piece_fault(piece: re.Match[str], before: str) -> str | None:
    text = piece[0]
    if piece["open"] and text not in ("(", "(?:"):
        if "<" in text:
            return "regopy has no named groups; write `(...)`"
        return f"regopy has no flags such as `{text}`; match `lower(text)` to ignore case, {_A_PATTERN}"
    if piece["repeat"] and (before in _ANCHORS or (len(before) == 1 and not before.isascii())):
        return f"regopy cannot repeat `{before}`; put it in a group"
    if text == "{":
        return "regopy takes `{` for a count; write `\\{`, or `{0,N}`"
    for letter in re.findall(r"\\(.)", text):
        if letter in _ESCAPES:
            return f"regopy has no `\\{letter}`; {_ESCAPES[letter]}"
    if len(text) > 1 and text.startswith("["):
        if text.startswith(("[]", "[^]")):
            return "regopy ends a class at its first `]`; write `\\]`"
        if re.search(r"(?:\\[wdsWDS]|:\])-[^]]", text.replace("\\\\", "")):
            return "regopy reads `-` after a class as a range; put the `-` last, as in `[\\w.-]`"
        if not text.isascii():
            return f"regopy matches bytes, not letters; write `(é|è)` for `[éè]`, {_A_PATTERN}"
    return None


def _parse(pieces: list[re.Match[str]]) -> _Item:
    groups = [_Item(alternatives=[[]])]
    for piece in pieces:
        sequence = groups[-1].alternatives[-1]
        if piece["open"]:
            groups.append(_Item(alternatives=[[]]))
            sequence.append(groups[-1])
        elif piece["close"]:
            groups.pop()
        elif piece["bar"]:
            groups[-1].alternatives.append([])
        elif piece["repeat"]:
            sequence[-1].optional = piece[0].startswith(("*", "?", "{0"))
            sequence[-1].unbounded = piece[0][0] in "*+" or ",}" in piece[0]
        else:
            sequence.append(_Item(piece[0], optional=piece[0] in _ANCHORS))
    return groups[0]


def _backtracks(group: _Item) -> bool:
    """Whether a repeated group can split one text in many ways. `(\\w+\\.)*` cannot: each dot ends a round."""
    if not group.unbounded:
        return False
    for sequence in group.alternatives:
        for item in sequence:
            ends_round = (other for other in sequence if other is not item and not other.optional)
            repeats = item.unbounded or any(len(inner) == 1 and inner[0].unbounded for inner in item.alternatives)
            if repeats and all(other.characters() & item.characters() for other in ends_round):
                return True
    return False
