"""Runs detectors over a text, in time linear in its length.

RE2 does all searching. Python's own expressions only read on from a place that RE2 found, and never backtrack far.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import re2

# A terminal's colour code, as it is printed or as JSON escapes it.
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB])\[[0-9;]{0,32}[mK]")


class Span(NamedTuple):
    start: int
    end: int
    kind: str


Place = tuple[int, int]
Reader = Callable[[str, Iterator[Any]], Iterable[Place]]


class Detector(NamedTuple):
    """An RE2 pattern, and the function that turns its matches into the places of secrets."""

    kind: str
    pattern: str
    read: Reader


class Scanner:
    """Runs the detectors that one pass over the text shows to be worth running."""

    def __init__(self, *detectors: Detector) -> None:
        self._detectors = detectors

    @cached_property
    def _all_patterns(self) -> Any:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.max_mem = 32 << 20
        patterns = re2.Set.SearchSet(options)
        for detector in self._detectors:
            patterns.Add(detector.pattern.encode())
        patterns.Compile()
        return patterns

    def may_match(self, text: str) -> bool:
        return bool(self._all_patterns.Match(_one_byte_each(_COLOUR.sub("", text) if "[" in text else text)))

    def find(self, text: str) -> Iterable[Span]:
        return through_colours(self._find, text)

    def _find(self, text: str) -> Iterable[Span]:
        data = _one_byte_each(text)
        matching = self._all_patterns.Match(data)
        return self._read(text, data, matching) if matching else ()

    def _read(self, text: str, data: bytes, matching: list[int]) -> Iterator[Span]:
        for index in sorted(matching):
            kind, pattern, read = self._detectors[index]
            for start, end in read(text, re2.compile(pattern.encode()).finditer(data)):
                yield Span(start, end, kind)


def _one_byte_each(text: str) -> bytes:
    """Offsets into the result are offsets into the text. What is not ASCII, lone surrogates too, becomes `?`."""
    return text.encode("ascii", "replace")


def through_colours(find: Callable[[str], Iterable[Span]], text: str) -> Iterable[Span]:
    """Search the text as a terminal shows it, since `grep --color` puts codes in the middle of what it finds."""
    if not _COLOUR.search(text):
        return find(text)
    places, removed = [0], [0]
    for code in _COLOUR.finditer(text):
        places.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))

    def in_text(place: int) -> int:
        return place + removed[bisect_right(places, place) - 1]

    return [Span(in_text(start), in_text(end - 1) + 1, kind) for start, end, kind in find(_COLOUR.sub("", text))]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sort spans and join those that overlap. Among equals, the first found names the kind."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not joined or span.start > joined[-1].end:
            joined.append(span)
        elif span.end > joined[-1].end:
            joined[-1] = joined[-1]._replace(end=span.end)
    return joined


def replaced(text: str, spans: Iterable[Span], marker: str) -> str:
    """The text with `marker` in place of each span. The marker may name the span's `{kind}`."""
    if not spans:
        return text
    pieces = []
    position = 0
    for span in merged(spans):
        pieces += [text[position : span.start], marker.format(kind=span.kind)]
        position = span.end
    return "".join([*pieces, text[position:]]) if pieces else text
