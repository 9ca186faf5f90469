"""What differs between two sets of files, line by line."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

CONTEXT_LINES = 3
MAX_COMPARED_LINES = 5000
"""difflib's time grows with the square of the lines. A longer stretch of change is shown as replaced whole."""


@dataclass(frozen=True)
class Line:
    sign: Literal["+", "-", " "]
    old_number: int | None
    new_number: int | None
    text: str


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: Literal["added", "removed", "changed"]
    hunks: list[list[Line]]

    def count(self, sign: str) -> int:
        return sum(line.sign == sign for hunk in self.hunks for line in hunk)


def compare(old: Mapping[str, str], new: Mapping[str, str]) -> list[FileDiff]:
    return [
        FileDiff(
            path,
            "added" if path not in old else "removed" if path not in new else "changed",
            list(_hunks(_lines(old.get(path, "")), _lines(new.get(path, "")))),
        )
        for path in sorted({*old, *new})
        if old.get(path) != new.get(path)
    ]


def _lines(text: str) -> list[str]:
    # Not splitlines(), which also breaks where neither Rego nor the editor does.
    return text.removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str]) -> Iterator[list[Line]]:
    skipped = max(shared_start(old, new) - CONTEXT_LINES, 0)
    old, new = old[skipped:], new[skipped:]
    if (same_end := shared_start(old[::-1], new[::-1]) - CONTEXT_LINES) > 0:
        old, new = old[:-same_end], new[:-same_end]
    is_long = max(len(old), len(new)) > MAX_COMPARED_LINES
    matcher = difflib.SequenceMatcher(None, old, new if not is_long else [])
    groups = [[("replace", 0, len(old), 0, len(new))]] if is_long else matcher.get_grouped_opcodes(CONTEXT_LINES)
    first = skipped + 1
    for group in groups:
        hunk = []
        for tag, old_start, old_end, new_start, new_end in group:
            olds, news = range(old_start, old_end), range(new_start, new_end)
            if tag == "equal":
                hunk += [Line(" ", first + was, first + now, old[was]) for was, now in zip(olds, news, strict=True)]
            else:
                hunk += [Line("-", first + was, None, old[was]) for was in olds]
                hunk += [Line("+", None, first + now, new[now]) for now in news]
        yield hunk


def shared_start(old: list[str], new: list[str]) -> int:
    differing = (place for place, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differing, min(len(old), len(new)))
