"""Reading the environment that a shell prints for `export -p`. It is the only way to send one without a process."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import overload

# dash quotes a value with '…', and bash with "…", or with $'…' if it holds a control character.
_PART = rb"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\$'((?:[^'\\]|\\.)*+)'"""
_EXPORT = re.compile(rb"^(?:export|declare -\w+) (\w+)=((?:%b)*+)$" % _PART, re.MULTILINE | re.DOTALL)


class Exports(Sequence[str]):
    """Each variable as `NAME=value`. The text is parsed on first use."""

    def __init__(self, printed: bytes) -> None:
        self._printed = printed

    @cached_property
    def _entries(self) -> list[str]:
        return _parsed(self._printed)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        return self._entries[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


@lru_cache(maxsize=16)  # An agent sends the same environment with each call.
def _parsed(printed: bytes) -> list[str]:
    return [os.fsdecode(found[1] + b"=" + _unquoted(found[2])) for found in _EXPORT.finditer(printed)]


def _unquoted(value: bytes) -> bytes:
    return b"".join(
        single + re.sub(rb'\\([$`"\\])', rb"\1", double) + re.sub(rb"\\(?:[0-7]{3}|.)", _unescaped, escaped)
        for single, double, escaped in re.findall(_PART, value, re.DOTALL)
    )


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return b"\x1b" if escape[0] == rb"\E" else codecs.decode(escape[0], "unicode_escape").encode("latin-1")
