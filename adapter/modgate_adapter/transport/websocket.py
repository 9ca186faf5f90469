"""JSON messages over a WebSocket on a Unix socket, as a client."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

MAX_MESSAGE_CHARACTERS = 32 * 2**20


class WebSocket:
    """Every failure is an OSError."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self._events = self._incoming()

    async def greet(self) -> None:
        self._write(events.Request(host="localhost", target="/"))
        if not isinstance(await anext(self._events, None), events.AcceptConnection):
            raise ConnectionRefusedError("the server refused the connection")

    def send(self, message: Any) -> None:
        self._write(events.TextMessage(json.dumps(message)))

    async def receive(self) -> Any:
        text = ""
        async for event in self._events:
            if isinstance(event, events.Ping):
                self._write(event.response())
            elif isinstance(event, events.CloseConnection) or len(text) > MAX_MESSAGE_CHARACTERS:
                break
            elif isinstance(event, events.TextMessage):
                text += event.data
                if event.message_finished:
                    try:
                        return json.loads(text)
                    except ValueError:
                        break
        raise ConnectionResetError("the server closed the connection, or sent something other than JSON")

    def _write(self, event: events.Event) -> None:
        try:
            self._writer.write(self._protocol.send(event))
        except ProtocolError as error:
            raise ConnectionResetError(str(error)) from None

    async def _incoming(self) -> AsyncIterator[events.Event]:
        with contextlib.suppress(ProtocolError):
            while data := await self._reader.read(2**16):
                self._protocol.receive_data(data)
                for event in self._protocol.events():
                    yield event


@contextlib.asynccontextmanager
async def connected(path: Path) -> AsyncIterator[WebSocket]:
    # A socket's path must be short, so a server with a long one leaves a link to it.
    reader, writer = await asyncio.open_unix_connection(os.path.realpath(path))
    try:
        socket = WebSocket(reader, writer)
        await socket.greet()
        yield socket
    finally:
        writer.close()
