"""The socket server: one request a connection, dispatched by verb."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from collections.abc import Callable

from modgate_adapter.client import SOCKET_NAME, build
from modgate_adapter.client.stream import ACCEPTED
from modgate_adapter.daemon.faults import log_fault
from modgate_adapter.daemon.hooks import Hooks
from modgate_adapter.daemon.judge import Judge
from modgate_adapter.daemon.live import Live
from modgate_adapter.daemon.pipes import Pipes
from modgate_adapter.daemon.protocol import HEARTBEAT, Request, encode_reply, read_request
from modgate_adapter.daemon.upkeep import Upkeep
from modgate_adapter.guard import Guard
from modgate_adapter.hosts import Reply, refusal
from modgate_adapter.hosts.base import CALL_SECONDS
from modgate_adapter.mods.sessions import Sessions
from modgate_engine.errors import InputError, ModgateError

TICK_SECONDS = 1
REQUEST_SECONDS = 30
DRAIN_SECONDS = 15


class Server:
    """Its working directory is the socket's folder."""

    def __init__(self, guard: Guard, listener: socket.socket, release_lock: Callable[[], None]) -> None:
        self._guard, self._listener, self._release_lock = guard, listener, release_lock
        self._live = Live()
        self._sessions = Sessions(Judge(guard, self._live))
        self._hooks = Hooks(self._sessions)
        self._pipes = Pipes(guard.home.state / "run" / "pipes", self._piped_hook)
        self._build = build()
        self._socket_inode = os.stat(SOCKET_NAME).st_ino
        self._stopping = asyncio.Event()
        self._calls: set[asyncio.StreamWriter] = set()

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        server = await asyncio.start_unix_server(self._serve, sock=self._listener, backlog=1024)
        if sys.platform == "linux":
            self._pipes.open()
        background = [asyncio.create_task(job) for job in (self._watch(), self._keep_up(), self._sweep())]
        await self._stopping.wait()
        # A new daemon may start at once: the ledger takes two writers while this one finishes its calls.
        server.close()
        self._pipes.close()
        self._release_lock()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self._calls or self._pipes.calls:
                    await asyncio.sleep(0.01)
        for task in background:
            task.cancel()
        await self._sessions.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            try:
                async with asyncio.timeout(REQUEST_SECONDS):
                    request = await read_request(reader)
                reply = await self._dispatch(request, reader, writer)
            except InputError as error:
                reply = 2, b"", f"modgate: {error}\n".encode()
            self._calls.discard(writer)
            if reply:
                writer.write(encode_reply(reply))
                await writer.drain()
        except (EOFError, ConnectionError, TimeoutError):
            pass  # The client has gone, and with it anyone to tell.
        finally:
            self._calls.discard(writer)
            writer.close()

    async def _dispatch(
        self, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Reply | None:
        """No reply makes the client start a daemon of its own release, and ask that one."""
        if request.verb in ("status", "stop"):
            if request.verb == "stop":
                self.stop()
            return 0, json.dumps({"pid": os.getpid(), "current": request.build == self._build}).encode(), b""
        if request.verb == "hook" and len(request.fields) < 2:  # Its build may be cut short, which is no upgrade.
            raise InputError("the request names no host and event")
        is_outside_plugin = request.verb == "session" and not request.build
        if request.build != self._build and not is_outside_plugin:
            self.stop()
            await asyncio.sleep(0)  # Lets `run` close the listener first, or the client would come straight back.
            return None
        if request.verb == "hook":
            self._calls.add(writer)
            return await self._hook(request)
        if request.verb == "session":
            from modgate_adapter.mods.protocol import Connection

            writer.write(ACCEPTED)
            await Connection(self._sessions, reader, writer).run()
            return None
        if request.verb == "ui":
            from modgate_adapter.ui.service import ScreenConnection

            writer.write(ACCEPTED)
            await ScreenConnection(self._sessions, reader, writer).run()
            return None
        raise InputError(f"the daemon does not know the request `{request.verb}`")

    async def _piped_hook(self, request: Request) -> Reply | None:
        return await self._hook(request) if request.build == self._build else None

    async def _hook(self, request: Request) -> Reply:
        host, event, *sent = request.fields
        environment = sent if request.environment is None else request.environment
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await self._hooks.reply(host, event, environment, request.body)
        except TimeoutError:
            cause = f"no decision came within {CALL_SECONDS} s"
        except ModgateError as error:
            cause = str(error).rstrip(".")
        except Exception as error:
            log_fault(error)
            cause = f"the daemon failed with {type(error).__name__}; see {self._guard.home.state}/daemon.log"
        return refusal(host, event, request.body, cause)

    async def _watch(self) -> None:
        """Tell waiting clients that we are alive, and stop once nobody can reach us."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for writer in self._calls:
                if not writer.is_closing():
                    writer.write(HEARTBEAT)
            self._pipes.tick()
            if not self._is_reachable():
                self.stop()

    async def _keep_up(self) -> None:
        upkeep = Upkeep(self._guard)
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await asyncio.to_thread(upkeep.run)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self._hooks.end_abandoned()

    def _is_reachable(self) -> bool:
        try:
            return os.stat(self._guard.home.state / "run" / SOCKET_NAME).st_ino == self._socket_inode
        except OSError:
            return False
