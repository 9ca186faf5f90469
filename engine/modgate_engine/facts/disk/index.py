"""git's index, read directly. Having git load a large one costs several times as much as the rest of a decision."""

import hashlib
import os
import re
import stat
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from modgate_engine.facts.disk.git import Unreadable

_HEADER = struct.Struct(">4sII")
# Change and modification time in seconds and nanoseconds, device, inode, mode, user, group and size.
_STATUS = struct.Struct(">10I")
_NAME_LENGTH, _STAGE, _EXTENDED = 0x0FFF, 0x3000, 0x4000
_EXTENSION = struct.Struct(">4sI")
_WHOLE_TREE = re.compile(rb"\0\d+ \d+\n")
"""Starts the extension `TREE`, unless the index has changed since git last made a tree of it."""
_PAGE = 32
"""Entries that one search passes over."""
_LARGEST_HASHED = 256 * 2**20
_LARGEST_TEXT = 8 * 2**20
_LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"


class Index:
    """Versions 2 to 4 of the format. Names are relative to the repository's root."""

    def __init__(self, content: bytes, written_ns: int, algorithm: str) -> None:
        self._content, self._written_ns, self._algorithm = content, written_ns, algorithm
        self._flags_at = _STATUS.size + hashlib.new(algorithm).digest_size
        try:
            signature, self._version, self.count = _HEADER.unpack_from(content) if content else (b"DIRC", 2, 0)
        except struct.error:
            raise Unreadable from None
        if signature != b"DIRC" or self._version not in (2, 3, 4):
            raise Unreadable

    def entry(self, name: str) -> int | None:
        """Where a tracked file's entry starts."""
        spelled = os.fsencode(name)
        return self._search(spelled + b"\0") if self._version == 2 else self._table.get(spelled)

    def has_under(self, folder: str) -> bool:
        prefix = os.fsencode(f"{folder}/")
        if self._version == 2:
            return self._search(prefix) is not None
        position = bisect_left(self._names, prefix)
        return position < len(self._names) and self._names[position].startswith(prefix)

    def tree(self) -> str:
        """The id of the tree that a commit of this index would have. Empty if git has not noted it."""
        content, digest_size = self._content, self._flags_at - _STATUS.size
        start = self._pages[0][-1] if self._version == 2 else len(content)
        while start + _EXTENSION.size < len(content) - digest_size:
            signature, size = _EXTENSION.unpack_from(content, start)
            start += _EXTENSION.size
            if signature == b"TREE" and (whole := _WHOLE_TREE.match(content, start)):
                return content[whole.end() : whole.end() + digest_size].hex()
            start += size
        return ""

    def matches(self, entry: int, path: str, status: os.stat_result) -> bool:
        """Whether the file on disk is the one that the entry holds."""
        changed, changed_ns, written, written_ns, _, inode, _, _, _, size = _STATUS.unpack_from(self._content, entry)
        if self._flags(entry) & _STAGE or size not in (0, status.st_size & 0xFFFFFFFF):
            return False
        seen = (changed * 10**9 + changed_ns, written * 10**9 + written_ns, inode, size)
        now = (status.st_ctime_ns, status.st_mtime_ns, status.st_ino & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)
        # A file that was written in the same tick as the index may have changed without a trace.
        if seen == now and status.st_mtime_ns < self._written_ns:
            return True
        wanted = self._content[entry + _STATUS.size : entry + self._flags_at]
        try:
            return any(self._object_id(form) == wanted for form in _stored_forms(path, status))
        except OSError:
            return False

    def _object_id(self, content: bytes) -> bytes:
        return hashlib.new(self._algorithm, b"blob %d\0" % len(content) + content).digest()

    def _flags(self, entry: int) -> int:
        start = entry + self._flags_at
        return self._content[start] << 8 | self._content[start + 1]

    def _search(self, start: bytes) -> int | None:
        """The first entry whose name starts so. Entries lie on multiples of eight, and give their name's length."""
        content, (edges, first_names) = self._content, self._pages
        page = bisect_left(first_names, start)
        position, end = edges[max(page - 1, 0)], edges[min(page + 1, len(first_names))]
        while (position := content.find(start, position + 1, end)) >= 0:
            entry = position - self._flags_at - 2
            if entry >= _HEADER.size and (entry - _HEADER.size) % 8 == 0:
                length = content.find(b"\0", position) - position
                if self._flags(entry) & _NAME_LENGTH == min(length, _NAME_LENGTH):
                    return entry
        return None

    @cached_property
    def _pages(self) -> tuple[list[int], list[bytes]]:
        """For version 2: where each page starts and the last one ends, and each page's first name with its NUL.

        An entry is padded to a multiple of eight, so it ends at the first such place in its name that holds a NUL.
        """
        content, name_at, edges = self._content, self._flags_at + 2, [_HEADER.size]
        entry = rb"(?s:.{%d}(?:[^\0].{7})*+\0)" % (name_at // 8 * 8 + 7)
        pages, rest = divmod(self.count, _PAGE)
        for entries, times in ((_PAGE, pages), (rest, min(rest, 1))):
            passes_over = re.compile(b"%b{%d}+" % (entry, entries)).match
            for _ in range(times):
                if not (page := passes_over(content, edges[-1])):
                    raise Unreadable
                edges.append(page.end())
        return edges, [content[edge + name_at : content.index(0, edge + name_at) + 1] for edge in edges[:-1]]

    @cached_property
    def _table(self) -> dict[bytes, int]:
        content, table, entry, name = self._content, {}, _HEADER.size, b""
        flags_at, is_compressed, extended = self._flags_at, self._version == 4, _EXTENDED >> 8
        try:
            for _ in range(self.count):
                start = entry + flags_at + (4 if content[entry + flags_at] & extended else 2)
                if is_compressed:
                    # A number says how much of the previous name's end to drop.
                    dropped = content[start] & 0x7F
                    while content[start] & 0x80:
                        start += 1
                        dropped = (dropped + 1) << 7 | content[start] & 0x7F
                    end = content.index(0, start + 1)
                    name = name[: len(name) - dropped] + content[start + 1 : end]
                    table[name], entry = entry, end + 1
                else:
                    end = content.index(0, start)
                    table[content[start:end]] = entry
                    entry += (end - entry + 8) & ~7
        except (IndexError, ValueError):
            raise Unreadable from None
        return table

    @cached_property
    def _names(self) -> list[bytes]:
        return sorted(self._table)


def _stored_forms(path: str, status: os.stat_result) -> Iterator[bytes]:
    """What git may have stored for this content: itself, its text with plain line ends, or Git LFS's pointer to it."""
    if stat.S_ISLNK(status.st_mode):
        yield os.fsencode(os.readlink(path))
    elif status.st_size <= _LARGEST_HASHED:
        with open(path, "rb") as file:
            content = file.read()
        yield content
        if len(content) <= _LARGEST_TEXT and b"\r\n" in content:
            yield content.replace(b"\r\n", b"\n")
        yield _LFS_POINTER.format(hashlib.sha256(content).hexdigest(), len(content)).encode()
