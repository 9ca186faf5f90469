"""JSON-RPC 2.0, one message a line, with requests in both directions."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from pydantic import ValidationError

from modgate_adapter.state.faults import log_fault
from modgate_engine.errors import InputError, ModgateError

MAX_MESSAGE_BYTES = 32 * 2**20
MAX_OPEN_REQUESTS = 1024

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
FAILED = -32000

Method = Callable[[dict[str, Any]], Awaitable[Any]]


class PeerError(ModgateError):
    """The other side answered with an error, or has gone."""


class Peer:
    """Each request is served in a task of its own, so a method may wait for the other side."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, methods: Mapping[str, Method]
    ) -> None:
        self._reader, self._writer, self._methods = reader, writer, methods
        self._ids = itertools.count(1)
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        self.has_gone = False

    async def run(self) -> None:
        """Serve until the other side hangs up."""
        try:
            with contextlib.suppress(ConnectionError):
                async for line in self._lines():
                    self._take(line)
        finally:
            self.has_gone = True
            for answer in self._asked.values():
                if not answer.done():
                    answer.set_exception(PeerError("the connection was closed"))
            for task in self._serving:
                task.cancel()

    async def request(self, method: str, params: Mapping[str, Any]) -> Any:
        if self.has_gone:
            raise PeerError("the connection was closed")
        number = next(self._ids)
        answer = self._asked[number] = asyncio.Future()
        try:
            self._send({"id": number, "method": method, "params": params})
            return await answer
        finally:
            del self._asked[number]

    def notify(self, method: str, params: Mapping[str, Any]) -> None:
        """Dropped if the other side has stopped reading."""
        if self._writer.transport.get_write_buffer_size() < MAX_MESSAGE_BYTES:
            self._send({"method": method, "params": params})

    async def _lines(self) -> AsyncIterator[bytes]:
        unfinished = bytearray()
        while part := await self._reader.read(2**16):
            *ends, rest = part.split(b"\n")
            for end in ends:
                line, unfinished = bytes(unfinished + end), bytearray()
                if line.strip():
                    yield line
            unfinished += rest
            if len(unfinished) > MAX_MESSAGE_BYTES:
                self._fail(None, INVALID_REQUEST, f"a message is larger than {MAX_MESSAGE_BYTES >> 20} MiB")
                return

    def _take(self, line: bytes) -> None:
        try:
            message = json.loads(line.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return self._fail(None, PARSE_ERROR, "a line is not JSON, or is nested too deeply")
        match message:
            case {"method": str()} if len(self._serving) >= MAX_OPEN_REQUESTS:
                self._fail(message.get("id"), FAILED, f"more than {MAX_OPEN_REQUESTS} requests are open")
            case {"method": str()}:
                task = asyncio.create_task(self._serve(message))
                self._serving.add(task)
                task.add_done_callback(self._serving.discard)
            case {"id": int(number)}:
                self._settle(self._asked.get(number), message)
            case {"error": _}:
                pass  # Answering an error with an error would never end.
            case _:
                self._fail(None, INVALID_REQUEST, "a message is an object with a `method`, or the `id` of a request")
        return None

    def _settle(self, answer: asyncio.Future[Any] | None, message: dict[str, Any]) -> None:
        if answer is None or answer.done():
            return
        if (error := message.get("error")) is None:
            answer.set_result(message.get("result"))
        else:
            answer.set_exception(PeerError(str(error.get("message") if isinstance(error, dict) else error)))

    async def _serve(self, message: dict[str, Any]) -> None:
        number, name, params = message.get("id"), message["method"], message.get("params", {})
        if name not in self._methods:
            code, text = NO_SUCH_METHOD, f"there is no method {name[:80]!r}; there are {', '.join(self._methods)}"
        else:
            try:
                if not isinstance(params, dict):
                    raise InputError("`params` must be an object")
                result = await self._methods[name](params)
                return None if number is None else self._send({"id": number, "result": result})
            except Exception as error:
                code, text = _described(error)
        return None if number is None else self._fail(number, code, text)

    def _fail(self, number: Any, code: int, text: str) -> None:
        self._send({"id": number, "error": {"code": code, "message": text}})

    def _send(self, message: dict[str, Any]) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def _described(error: Exception) -> tuple[int, str]:
    if isinstance(error, ValidationError):
        faults = (f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors())
        return INVALID_PARAMS, "; ".join(faults)
    if isinstance(error, ModgateError):
        return INVALID_PARAMS if isinstance(error, InputError) else FAILED, str(error)
    log_fault(error)
    return INTERNAL_ERROR, f"modgate failed with {type(error).__name__}; see its daemon.log"
