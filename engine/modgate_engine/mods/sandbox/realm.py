"""The engine's end of one Worker: requests both ways, and a watch on spinning and flooding.

Whatever a realm sends is the mod's word. A message that makes no sense ends the mod's process.
"""

import asyncio
import re
from collections.abc import Callable, Coroutine
from typing import Protocol

from modgate_engine.errors import ModgateError
from modgate_engine.mods import values
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.sandbox.process import Sandbox
from modgate_engine.mods.types import (
    Value,
)

MAX_CALLS_IN_FLIGHT = 4096
MAX_UNANSWERED = 2000
"""Messages that the mod does not wait for, such as log lines, between two answered pings. Each 16 KiB is one more."""

_PING_SECONDS = 1.0
_PROBE_SECONDS = 0.5
_PRIVATE_COPY = re.compile(r"(?:file://)?/[^\n(]{0,300}?/modgate-mod-[^/]+/mod/")

Message = dict[str, Value]
"""One line to or from a realm. Its `op` says what it is."""


class RealmLost(Rejection):
    """The mod's process is gone. The message completes "the mod …"."""


class Thrown(Rejection):
    """An error thrown in a realm. `place` is its innermost frame in the mod's own files."""

    def __init__(self, error: Message) -> None:
        super().__init__(_PRIVATE_COPY.sub("", str(error["message"])[:10_000]), str(error["name"]))
        frame = re.search(_PRIVATE_COPY.pattern + r"([^\s)]+)", str(error.get("stack"))[:4000])
        self.place = frame[1] if frame else ""


class Listener(Protocol):
    def hear(self, message: Message) -> None:
        """Take a message that wants no reply."""

    def answer(self, message: Message) -> Coroutine[object, None, Value]:
        """Take a request. What the coroutine returns or raises is the reply."""

    def lost(self, why: str) -> None: ...


class Realm:
    def __init__(self, sandbox: Sandbox, listener: Listener, patience_seconds: float) -> None:
        self.traffic = 0
        """Counts messages other than pings, so that a caller can tell when nothing is happening."""
        self.why_lost = ""
        self._sandbox = sandbox
        self._listener = listener
        self.patience = patience_seconds
        self._send: Callable[[str], None] = lambda text: None
        self._close: Callable[[], None] | None = None
        self._last_id = 0
        self._waiting: dict[int, asyncio.Future[Value]] = {}
        self._serving: dict[Value, asyncio.Task[None]] = {}
        self._chores: set[asyncio.Task[None]] = set()
        self._probe: asyncio.Task[None] | None = None
        self._unanswered = 0

    async def open(self) -> None:
        self._send, self._close = await self._sandbox.open(self)
        if self.why_lost:
            self._close()
        else:
            self.spawn(self._watch())

    def close(self) -> None:
        """End this Worker. One that is spinning takes the process with it."""
        if self.why_lost:
            return
        self._end("was unloaded")
        if self._close is not None:
            self._chores.add(asyncio.create_task(self._leave(self._close)))

    def notify(self, op: str, **fields: Value) -> None:
        self.traffic += op != "ping"
        self._send(values.encode({"op": op, **fields}))

    async def request(self, op: str, **fields: Value) -> Value:
        """Raises Thrown if the realm's code threw, and RealmLost if it will never answer."""
        if self.why_lost:
            raise RealmLost(self.why_lost)
        value = await self._exchange(op, fields)
        if op != "ping":
            self.traffic += 1
            self._sandbox.note_work(self)
        return value

    def rest(self) -> None:
        """Have the Worker hand back the memory that its garbage takes."""
        self._send(values.encode({"op": "rest"}))

    def spawn(self, work: Coroutine[object, None, None]) -> asyncio.Task[None]:
        """Run something that ends when the realm does."""
        task = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        return task

    def abandon_requests(self) -> None:
        """Reject whatever the realm is still waiting for."""
        for task in list(self._serving.values()):
            task.cancel()

    def suspect(self) -> None:
        """A hook overran. If it is spinning, not waiting, the process has to go."""
        if not self.why_lost and (self._probe is None or self._probe.done()):
            self._probe = self.spawn(self._ping(_PROBE_SECONDS))

    async def is_alive(self) -> bool:
        if self._probe is not None and not self._probe.done():
            await asyncio.wait([self._probe])
        return not self.why_lost

    def receive(self, line: bytes) -> None:
        try:
            self._route(values.decode(line.decode()), len(line))
        except ValueError as error:
            self._sandbox.kill(f"sent a message that cannot be read ({error})")
        except (LookupError, TypeError):
            self._sandbox.kill("sent a malformed message")

    def lost(self, why: str) -> None:
        is_news = not self.why_lost
        self._end(why)
        if is_news:
            self._listener.lost(why)

    def _end(self, why: str) -> None:
        self.why_lost = self.why_lost or why
        for waiter in self._waiting.values():
            if not waiter.done():
                waiter.set_exception(RealmLost(why))
        for task in list(self._chores):
            task.cancel()

    async def _leave(self, close: Callable[[], None]) -> None:
        await self._ping(self.patience + _PROBE_SECONDS)
        close()

    async def _exchange(self, op: str, fields: Message) -> Value:
        self._last_id = number = self._last_id + 1
        self._waiting[number] = waiter = asyncio.get_running_loop().create_future()
        try:
            self.notify(op, id=number, **fields)
            value = await waiter
            if op == "ping":
                self._unanswered = 0
            return value
        finally:
            del self._waiting[number]

    def _route(self, message: Message, size: int) -> None:
        op = message["op"]
        if op == "reply":
            waiter = self._waiting.get(message["to"])
            if waiter is None or waiter.done():
                self._count_unanswered(size)
            elif "error" in message:
                waiter.set_exception(Thrown(message["error"]))
            else:
                waiter.set_result(message.get("value", values.UNDEFINED))
            return
        self.traffic += 1
        if self.why_lost:
            return
        if op == "crash":
            is_memory = "memory" in str(message["message"]).lower()
            self._sandbox.kill("ran out of memory" if is_memory else f"crashed ({str(message['message'])[:200]})")
        elif op == "cancel":
            if task := self._serving.get(message["target"]):
                task.cancel()
        elif "id" not in message:
            if self._count_unanswered(size):
                self._listener.hear(message)
        elif len(self._chores) > MAX_CALLS_IN_FLIGHT:
            self._sandbox.kill(f"had more than {MAX_CALLS_IN_FLIGHT} calls under way at once")
        else:
            self._serving[message["id"]] = task = self.spawn(self._serve(message))
            task.add_done_callback(lambda _: self._serving.pop(message["id"], None))

    def _count_unanswered(self, size: int) -> bool:
        self._unanswered += 1 + size // 2**14
        if self._unanswered > MAX_UNANSWERED:
            self._sandbox.kill("flooded its output")
        return not self.why_lost

    async def _serve(self, message: Message) -> None:
        reply: Message = {"error": {"name": "AbortError", "message": "the event was abandoned"}}
        try:
            reply = {"value": await self._listener.answer(message)}
        except ModgateError as error:
            reply = {"error": {"name": getattr(error, "name", "HooksError"), "message": str(error)}}
        except Exception as error:
            # Its text is not for a mod's eyes. If it came from the bottom of a chain, that chain raises it too.
            reply = {"error": {"name": "HooksError", "message": f"the engine failed with {type(error).__name__}"}}
        finally:
            self.notify("reply", to=message["id"], **reply)

    async def _watch(self) -> None:
        """Catch a spin that no hook's budget covers, as in a timer."""
        while not self.why_lost:
            await asyncio.sleep(_PING_SECONDS)
            await self._ping(self.patience + _PROBE_SECONDS)

    async def _ping(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._exchange("ping", {})
        except TimeoutError:
            self._sandbox.kill("kept spinning")
        except Rejection:
            return
