"""The screen's end of its connection to the daemon."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import daemon_status
from modgate_adapter.transport.link import connected, opening
from modgate_adapter.transport.rpc import Peer, PeerError
from modgate_adapter.transport.updates import VERSION, Update
from modgate_engine.errors import ModgateError

RETRY_SECONDS = 0.25
OWN_HOST = "ui"


class Link:
    def __init__(self, home: Home, cwd: str) -> None:
        self._home, self._cwd = home, cwd
        self._peer: Peer | None = None
        self._held = contextlib.AsyncExitStack()

    async def updates(self) -> AsyncGenerator[Update | None, None]:
        """For ever, with None each time that the daemon goes. Raises PeerError if it refuses this screen.

        It waits for the next daemon and starts none, or `modgate daemon stop` could never stop one.
        """
        while True:
            if peer := await self._connect():
                try:
                    while True:
                        yield await peer.request("next", {"version": VERSION})
                except PeerError:
                    if not peer.has_gone:
                        raise
                finally:
                    self._peer = None
                    await self._held.aclose()
                yield None
            await asyncio.sleep(RETRY_SECONDS)

    async def request(self, method: str, **params: Any) -> Any:
        if self._peer is None:
            raise PeerError("The daemon is not running. An agent's next call starts it.")
        return await self._peer.request(method, params)

    async def open_session(self) -> str:
        """A session for running commands while no agent has one. It ends with this connection."""
        fields = opening(OWN_HOST, interactive=True, cwd=self._cwd)
        peer = await self._held.enter_async_context(connected(self._home, {}))
        await peer.request("session.open", fields)
        return str(fields["session"])

    async def _connect(self) -> Peer | None:
        with contextlib.suppress(ModgateError):
            if await asyncio.to_thread(daemon_status, self._home):
                self._peer = await self._held.enter_async_context(connected(self._home, {}, b"ui"))
        return self._peer
