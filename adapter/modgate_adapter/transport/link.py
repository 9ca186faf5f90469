"""The session protocol from the other side, for modgate's own commands."""

import asyncio
import contextlib
import os
import socket
import uuid
from collections.abc import AsyncIterator, Mapping
from typing import Any

from modgate_adapter.state.home import Home
from modgate_adapter.transport.rpc import Method, Peer
from modgate_adapter.transport.stream import open_stream
from modgate_engine.errors import ModgateError

VERSION = 1
"""The version of the session protocol."""


@contextlib.asynccontextmanager
async def connected(home: Home, methods: Mapping[str, Method], verb: bytes = b"session") -> AsyncIterator[Peer]:
    """Starts the daemon if none runs."""
    try:
        with contextlib.chdir("/"):
            connection = open_stream(str(home.state), str(home.user), verb)
    except OSError as error:
        raise ModgateError(f"Cannot reach modgate: {str(error) or 'its daemon is silent'}.") from None
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=connection.detach()))
    peer = Peer(reader, writer, methods)
    reading = asyncio.create_task(peer.run())
    try:
        yield peer
    finally:
        reading.cancel()
        writer.close()


def opening(host: str, **fields: Any) -> dict[str, Any]:
    """The parameters of `session.open` for a session of this process."""
    names = {"version": VERSION, "host": host, "session": f"{host}-{uuid.uuid4()}"}
    return {**names, "cwd": os.getcwd(), "env": dict(os.environ), **fields}
