"""What is at a path now, in a form that can be compared with a copy."""

import hashlib
import os
import stat
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Kind = Literal["file", "link", "folder", "missing", "other"]

CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Content:
    kind: Kind
    digest: str
    """Equal for equal content. Empty for `missing`."""
    size: int = 0
    mode: int = 0
    checksum: str = ""
    """As in `modgate_engine.stakes.checksum`."""


MISSING = Content("missing", "")


def content_at(path: str) -> Content:
    """Raises OSError if it is there and cannot be read."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return MISSING
    if stat.S_ISDIR(mode):
        return Content("folder", "folder", mode=stat.S_IMODE(mode))
    if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
        return Content("other", "other")
    kind: Kind = "link" if stat.S_ISLNK(mode) else "file"
    digest, size, crc = hashlib.sha256(kind.encode()), 0, 0
    for chunk in chunks_at(path, kind):
        digest.update(chunk)
        size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    return Content(kind, digest.hexdigest(), size, stat.S_IMODE(mode), f"{size}:{crc:x}")


def chunks_at(path: str, kind: Kind) -> Iterator[bytes]:
    if kind == "link":
        yield os.readlink(os.fsencode(path))
        return
    # Whatever has taken the file's place meanwhile must neither be followed nor waited for.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
        # A log that is being written would otherwise never end.
        remaining = os.fstat(file.fileno()).st_size
        while remaining > 0 and (chunk := file.read(min(remaining, CHUNK_BYTES))):
            remaining -= len(chunk)
            yield chunk
