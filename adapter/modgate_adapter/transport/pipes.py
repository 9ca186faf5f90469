"""The daemon's end of the named pipes that `hook.sh` uses, since a shell has no way to open a socket.

A client takes slot N by creating `N.claim`, and writes seven NUL-ended fields to `N.in`: its process id, its own
path, the host, the event, its entry's STATE, the payload, and its environment as `export -p` prints it.

`N.out` gives back three lines. The first holds that process id, the exit status and the length of the third. The
second is standard error. The third is standard output, which ends with a tab if it is long. Anything less makes the
client ask again over the socket. A slot serves one call and is then made anew, so no reply can reach a later caller.
"""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path

from modgate_adapter.state.places import places_by_uid
from modgate_adapter.transport.client import BY_UID, MAX_PAYLOAD_BYTES, Reply, build
from modgate_adapter.transport.exports import Exports
from modgate_adapter.transport.protocol import MAX_FIELD_BYTES, Request

SLOTS = 32
CLAIM_SECONDS = 30
LONG_REPLY_BYTES = 2000
_FIELDS = 7

Handler = Callable[[Request], Awaitable[Reply | None]]


class Pipes:
    def __init__(self, state: Path, handle: Handler) -> None:
        self._state, self._handle = state, handle
        self._folder = state / "run" / "slots"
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

    def free_abandoned(self) -> None:
        """Free the slots of clients that died before they had written a whole request."""
        with contextlib.suppress(OSError):
            for claim in self._folder.glob("[0-9]*.claim"):
                if int(claim.stem) in self._waiting and abs(time.time() - claim.stat().st_mtime) > CLAIM_SECONDS:
                    self._discard(int(claim.stem))

    @cached_property
    def _serves_managed_entries(self) -> bool:
        try:
            return os.path.samefile(places_by_uid()[0], self._state)
        except (KeyError, OSError):
            return False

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
        slot.fields += part.count(0)
        if slot.fields > _FIELDS or len(slot.received) > MAX_PAYLOAD_BYTES + MAX_FIELD_BYTES:
            self._discard(number)
        elif slot.fields == _FIELDS:
            asyncio.get_running_loop().remove_reader(slot.requests)
            call = asyncio.create_task(self._answer(number, self._waiting.pop(number)))
            self.calls.add(call)
            call.add_done_callback(self.calls.discard)

    async def _answer(self, number: int, slot: "_Slot") -> None:
        try:
            caller, script, host, event, state, payload, exported, _ = bytes(slot.received).split(b"\0")
            if len(payload) > MAX_PAYLOAD_BYTES or (state == BY_UID.encode() and not self._serves_managed_entries):
                return  # The Python client refuses the first, and finds the right daemon for the second.
            client_build = build(f"{os.path.dirname(os.fsdecode(script))}/transport/client.py")
            fields = [os.fsdecode(host), os.fsdecode(event)]
            request = Request("hook", client_build, fields, payload, Exports(exported), slot.is_waiting)
            if reply := await self._handle(request):
                await slot.send(_encoded(caller, reply))
        except (OSError, ValueError):
            pass  # The client has gone, or is not one of ours.
        finally:
            slot.close()
            self._renew(number)


class _Slot:
    def __init__(self, path: str) -> None:
        self.path = path
        self.received = bytearray()
        self.fields = 0
        for name in (f"{path}.in", f"{path}.out"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name)
            os.mkfifo(name, 0o600)
        # Opened both ways, it never reaches its end, which Linux and macOS would report differently.
        self.requests = os.open(f"{path}.in", os.O_RDWR | os.O_NONBLOCK)
        # A write end opens only while there is a reader.
        reader = os.open(f"{path}.out", os.O_RDONLY | os.O_NONBLOCK)
        self.replies = os.open(f"{path}.out", os.O_WRONLY | os.O_NONBLOCK)
        os.close(reader)

    def is_waiting(self) -> bool:
        """The client's `read` passes over spaces in front of the reply."""
        try:
            os.write(self.replies, b" ")
        except OSError:
            return False
        return True

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self.replies, rest) :]
            except BlockingIOError:
                await asyncio.sleep(0.001)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self.requests)
        os.close(self.requests)
        os.close(self.replies)


def _encoded(caller: bytes, reply: Reply) -> bytes:
    status, out, err = reply[0], _one_line(reply[1]), _one_line(reply[2])
    mark = b"\t" if len(out) >= LONG_REPLY_BYTES else b""  # JSON holds no raw tab, and may end with one.
    return b"%b %d %d\n%b\n%b%b\n" % (caller, status, len(out), err, out, mark)


def _one_line(data: bytes) -> bytes:
    return data.strip().replace(b"\n", b" ")
