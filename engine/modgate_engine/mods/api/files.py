"""`$.fs`. Each call is decided first, and then runs in a thread."""

import asyncio
import base64 as encoding
import errno
import os
import shutil
import stat
import threading
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt

from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import MAX_BYTES, member
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import (
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED

MAX_ENTRIES = 100_000

_versioned_writes = threading.Lock()


async def _allowed(call: Call, tool: str, path: str, **more: str) -> str:
    path = os.path.normpath(os.path.join(call.session.cwd, path))
    # These paths mean the process that opens them, which is the one that holds every session's secrets.
    if Path(os.path.realpath(path)).is_relative_to(f"/proc/{os.getpid()}"):
        raise Refusal("modgate's own process is out of reach")
    if tool in ("Write", "Delete"):
        await call.session.host.check_write(path)
    await call.gate(tool, {"path" if tool == "LS" else "file_path": path, **more})
    return path


def _open_regular(path: str, flags: int) -> int:
    """A pipe or a device could hold a thread for ever."""
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666)
    if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "not a regular file")
    return descriptor


def _read(path: str, offset: int = 0, length: int | None = None) -> bytes:
    with open(path, "rb", opener=_open_regular) as file:
        file.seek(offset)
        data = file.read(MAX_BYTES + 1 if length is None else min(length, MAX_BYTES + 1))
    if len(data) > MAX_BYTES:
        raise Refusal("the file is larger than 4 MiB. Read it in parts, with offset and length")
    return data


def _write(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb", opener=_open_regular) as file:
        file.write(data)


def _version(path: str) -> int:
    """Changes with the file, and fits a JavaScript number. 0 means that there is no file."""
    if not os.path.exists(path):
        return 0
    status = os.stat(path)
    return hash((status.st_ino, status.st_size, status.st_mtime_ns)) % 2**52 + 1


def _change(path: str, data: bytes | None, if_version: int | None) -> Value:
    with _versioned_writes:
        is_current = if_version is None or if_version == _version(path)
        if is_current and data is not None:
            _write(path, data)
        elif is_current:
            (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
        flag = "isDeleted" if data is None else "isSet"
        return UNDEFINED if if_version is None else {flag: is_current, "version": _version(path)}


def _describe(path: str) -> Object:
    status = os.stat(path, follow_symlinks=os.path.exists(path))
    kind = "file" if stat.S_ISREG(status.st_mode) else "dir" if stat.S_ISDIR(status.st_mode) else "other"
    return {"kind": kind, "size": status.st_size, "mtimeMs": status.st_mtime_ns / 1e6, "isLink": os.path.islink(path)}


def _list(path: str) -> list[Object]:
    if len(names := os.listdir(path)) > MAX_ENTRIES:
        raise Refusal(f"the folder holds more than {MAX_ENTRIES:,} entries")
    present = [name for name in sorted(names) if os.path.lexists(os.path.join(path, name))]
    return [{"name": name, **_describe(os.path.join(path, name))} for name in present]


@member("fs.read")
async def read(
    call: Call,
    path: str,
    as_: Literal["text", "bytes"] = "text",
    offset: NonNegativeInt = 0,
    length: NonNegativeInt | None = None,
) -> object:
    data = await asyncio.to_thread(_read, await _allowed(call, "Read", path), offset, length)
    return data.decode(errors="replace") if as_ == "text" else {"base64": encoding.b64encode(data).decode()}


@member("fs.write")
async def write(call: Call, path: str, text: str, base64: str | None = None, if_version: int | None = None) -> object:
    data = text.encode() if base64 is None else encoding.b64decode(base64)
    if len(data) > MAX_BYTES:
        raise Refusal("the text is larger than 4 MiB")
    path = await _allowed(call, "Write", path, content=data.decode(errors="replace"))
    return await asyncio.to_thread(_change, path, data, if_version)


@member("fs.remove")
async def remove(call: Call, path: str, if_version: int | None = None) -> object:
    return await asyncio.to_thread(_change, await _allowed(call, "Delete", path), None, if_version)


@member("fs.copy")
async def copy(call: Call, from_: str, to: str) -> None:
    source = await _allowed(call, "Read", from_)
    data = await asyncio.to_thread(_read, source)
    target = await _allowed(call, "Write", to, content=data.decode(errors="replace"))
    await asyncio.to_thread(_write, target, data)
    await asyncio.to_thread(shutil.copymode, source, target)


@member("fs.rename")
async def rename(call: Call, from_: str, to: str) -> None:
    source = await _allowed(call, "Read", from_)
    if os.path.isdir(source):
        # It would carry every file beneath it past the rules about their paths.
        raise Refusal("it moves files, not folders. Run mv with $.process.run")
    data = await asyncio.to_thread(_read, source)
    await _allowed(call, "Delete", source)
    target = await _allowed(call, "Write", to, content=data.decode(errors="replace"))
    await asyncio.to_thread(os.makedirs, os.path.dirname(target), exist_ok=True)
    await asyncio.to_thread(os.replace, source, target)


@member("fs.list")
async def list_folder(call: Call, path: str) -> object:
    return await asyncio.to_thread(_list, await _allowed(call, "LS", path))


@member("fs.exists")
async def exists(call: Call, path: str) -> bool:
    return await asyncio.to_thread(os.path.exists, await _allowed(call, "LS", path))


@member("fs.stat")
async def describe(call: Call, path: str, resolve: bool = False) -> object:
    path = await _allowed(call, "LS", path)
    found = await asyncio.to_thread(_describe, path)
    return found | {"version": _version(path)} | ({"realPath": os.path.realpath(path)} if resolve else {})


@member("fs.ancestors")
async def ancestors(call: Call, names: list[str], of: str = ".", below: str | None = None) -> object:
    """The files of these names in a folder and in those above it, outermost first."""
    start = Path(os.path.normpath(os.path.join(call.session.cwd, of)))
    found = []
    for folder in reversed([start, *start.parents]):
        if below is not None and Path(call.session.cwd, below) not in folder.parents:
            continue
        for name in names[:64]:
            if os.path.isfile(path := str(folder / name)):
                content = await read(call, path)
                parts = [{"path": path, "content": content}]
                found.append({"dir": str(folder), "name": name, "content": content, "parts": parts})
    return found
