"""When a file was created. On Linux, Python's `stat` does not say."""

import ctypes
import os
import struct
import sys
from functools import cache
from typing import Any

_CURRENT_FOLDER, _NO_FOLLOW, _BIRTH_TIME = -100, 0x100, 0x800
_STATX = struct.Struct("=I76xqI164x")


def born(path: str, status: os.stat_result) -> int | None:
    """In nanoseconds since the epoch. None on a file system that does not record it."""
    if sys.platform != "linux":
        return int(status.st_birthtime * 1e9)
    answer = ctypes.create_string_buffer(_STATX.size)
    if not (statx := _statx()) or statx(_CURRENT_FOLDER, os.fsencode(path), _NO_FOLLOW, _BIRTH_TIME, answer):
        return None
    fields, seconds, nanoseconds = _STATX.unpack(answer.raw)
    return int(seconds * 10**9 + nanoseconds) if fields & _BIRTH_TIME else None


@cache
def _statx() -> Any:
    return getattr(ctypes.CDLL(None), "statx", None)
