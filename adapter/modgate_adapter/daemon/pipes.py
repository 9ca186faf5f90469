"""The daemon's end of the named pipes that `hook.sh` uses, on Linux. A shell has no way to open a socket.

A client takes slot N by creating `N.claim`, and writes five NUL-ended fields to `N.in`: its process id, its own
path, the host, the event and the payload. `N.out` gives back three lines: that id with the exit status, standard
error, and standard output. Anything less makes the client ask again over the socket. A slot serves one call and
is then made anew, so that no reply can reach a later caller.
"""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from modgate_adapter.client import build
from modgate_adapter.daemon.protocol import Request
from modgate_adapter.hosts import Reply

SLOTS = 32
MAX_REQUEST_BYTES = 2**19
CLAIM_SECONDS = 30
_FIELDS = 5

Handler = Callable[[Request], Awaitable[Reply | None]]


class Pipes:
    def __init__(self, folder: Path, handle: Handler) -> None:
        self._folder, self._handle = folder, handle
        self._waiting: dict[int, _Slot] = {}
        self._open = False
        self.calls: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        """Where pipes cannot be made, clients use the socket."""
        shutil.rmtree(self._folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700)
            self._open = True
            for number in range(SLOTS):
                self._renew(number)

    def close(self) -> None:
        """Take no more calls. Those under way are still answered."""
        self._open = False
        while self._waiting:
            self._waiting.popitem()[1].close()

    def tick(self) -> None:
        """Tell waiting clients that we are alive, and free the slots of those that died before they wrote."""
        with contextlib.suppress(OSError):
            if self.calls:
                (self._folder / "alive").touch()
            for claim in self._folder.glob("[0-9]*.claim"):
                if int(claim.stem) in self._waiting and abs(time.time() - claim.stat().st_mtime) > CLAIM_SECONDS:
                    self._discard(int(claim.stem))

    def _renew(self, number: int) -> None:
        if not self._open:
            return
        with contextlib.suppress(OSError):
            slot = self._waiting[number] = _Slot(f"{self._folder}/{number}")
            asyncio.get_running_loop().add_reader(slot.requests, self._read, number)
            os.unlink(f"{slot.path}.claim")

    def _discard(self, number: int) -> None:
        self._waiting.pop(number).close()
        self._renew(number)

    def _read(self, number: int) -> None:
        slot = self._waiting[number]
        try:
            part = os.read(slot.requests, 65536)
        except BlockingIOError:
            return
        slot.received += part
        ended = slot.received.count(0)
        if not part or ended > _FIELDS or len(slot.received) > MAX_REQUEST_BYTES:
            self._discard(number)
        elif ended == _FIELDS:
            asyncio.get_running_loop().remove_reader(slot.requests)
            call = asyncio.create_task(self._answer(number, self._waiting.pop(number)))
            self.calls.add(call)
            call.add_done_callback(self.calls.discard)

    async def _answer(self, number: int, slot: "_Slot") -> None:
        try:
            caller, script, host, event, payload, _ = slot.received.split(b"\0")
            client_build = build(f"{os.path.dirname(os.fsdecode(script))}/client/__init__.py")
            fields = [os.fsdecode(host), os.fsdecode(event)]
            request = Request("hook", client_build, fields, payload, _Environment(int(caller), slot.replies))
            if reply := await self._handle(request):
                status, out, err = reply
                await slot.send(b"%b %d\n%b\n%b\n" % (caller, status, _one_line(err), _one_line(out)))
        except (OSError, ValueError):
            pass  # The client has gone, or is not one of ours.
        finally:
            slot.close()
            self._renew(number)


class _Slot:
    def __init__(self, path: str) -> None:
        self.path = path
        self.received = b""
        for name in (f"{path}.in", f"{path}.out"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name)
            os.mkfifo(name, 0o600)
        self.requests = os.open(f"{path}.in", os.O_RDONLY | os.O_NONBLOCK)
        # A write end opens only while there is a reader.
        reader = os.open(f"{path}.out", os.O_RDONLY | os.O_NONBLOCK)
        self.replies = os.open(f"{path}.out", os.O_WRONLY | os.O_NONBLOCK)
        os.close(reader)

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self.replies, rest) :]
            except BlockingIOError:
                await asyncio.sleep(0.005)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self.requests)
        os.close(self.requests)
        os.close(self.replies)


class _Environment(Sequence[str]):
    """The caller's environment, read only if a mod's session needs it. A shell has no cheap way to send it."""

    def __init__(self, pid: int, replies: int) -> None:
        self._pid, self._replies = pid, os.fstat(replies)

    @cached_property
    def _entries(self) -> list[str]:
        with contextlib.suppress(OSError):
            # From another PID namespace the id names some other process, which does not hold our pipe.
            if os.path.samestat(os.stat(f"/proc/{self._pid}/fd/4"), self._replies):
                return os.fsdecode(Path(f"/proc/{self._pid}/environ").read_bytes()).split("\0")[:-1]
        return []

    def __getitem__(self, index: Any) -> Any:
        return self._entries[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _one_line(data: bytes) -> bytes:
    return data.strip().replace(b"\n", b" ")
