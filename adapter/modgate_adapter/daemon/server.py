"""The daemon's server. Each connection carries one request, whose verb says what the client wants."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from modgate_adapter.daemon.call import Calls
from modgate_adapter.daemon.heartbeat import Heartbeat
from modgate_adapter.daemon.upkeep import Upkeep
from modgate_adapter.guard.checking import checked
from modgate_adapter.guard.guard import Guard
from modgate_adapter.hosts.base import CALL_SECONDS, Moment
from modgate_adapter.hosts.registry import moment_of, refusal
from modgate_adapter.modhost.sessions import Sessions
from modgate_adapter.modhost.via_hooks.hooked_sessions import HookedSessions
from modgate_adapter.state.faults import log_fault
from modgate_adapter.transport.client import SOCKET_NAME, Reply, build
from modgate_adapter.transport.pipes import Pipes
from modgate_adapter.transport.protocol import HEARTBEAT, Request, encode_reply, rank, read_request
from modgate_adapter.transport.stream import ACCEPTED
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.events import Event

TICK_SECONDS = 1
REQUEST_SECONDS = 30
DRAIN_SECONDS = 15
HAND_OVER_SECONDS = 8


class Server:
    """Serves the socket and the pipes. The process's working directory must be the socket's folder."""

    def __init__(self, guard: Guard, listener: socket.socket, release_lock: Callable[[], None]) -> None:
        self._guard, self._listener, self._release_lock = guard, listener, release_lock
        self._sessions = Sessions(guard)
        self._hooked = HookedSessions(self._sessions)
        self._hook_calls = Calls(guard, self._hooked)
        self._pipes = Pipes(guard.home.state, self._piped_hook)
        self._build = build()
        self._heartbeat = Heartbeat()
        self._upkeep = Upkeep(guard)
        self._socket_inode = os.stat(SOCKET_NAME).st_ino
        self._stopping = asyncio.Event()
        self._calls: dict[asyncio.Timeout, Request] = {}
        """The hook calls under way, by their deadlines."""

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        server = await asyncio.start_unix_server(self._serve, sock=self._listener, backlog=1024)
        self._heartbeat.beat()
        self._pipes.open()
        background = [asyncio.create_task(job) for job in (self._watch(), self._keep_up(), self._sweep())]
        await self._stopping.wait()
        # A new daemon may start while this one finishes its calls, because the ledger allows several writers.
        server.close()
        self._pipes.close()
        self._release_lock()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self._calls or self._pipes.calls:
                    await asyncio.sleep(0.01)
        await asyncio.to_thread(self._upkeep.hand_over, HAND_OVER_SECONDS)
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
            if reply:
                writer.write(encode_reply(reply))
                await writer.drain()
        except (EOFError, ConnectionError, TimeoutError):
            pass  # The client has gone, and with it anyone to tell.
        finally:
            writer.close()

    async def _dispatch(
        self, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Reply | None:
        """Serve one request. A hook client that gets no reply starts a daemon of its own release, and asks that one."""
        if request.verb in ("status", "stop"):
            if request.verb == "stop":
                self.stop()
            status = {"pid": os.getpid(), "current": request.build == self._build, "python": sys.executable}
            return 0, json.dumps(status).encode(), b""
        if request.verb == "check":
            return await self._check(request)
        if request.verb == "hook" and len(request.fields) < 2:
            raise InputError("the request names no host and event")
        if self._gives_way_to(request.build):
            self.stop()
            await asyncio.sleep(0)  # Lets `run` close the listener first, or the client would come straight back.
            return None
        if request.verb == "hook":
            return await self._hook(replace(request, is_waiting=partial(_is_waiting, writer)))
        if request.verb == "session":
            from modgate_adapter.modhost.via_plugin.protocol import Connection

            writer.write(ACCEPTED)
            await Connection(self._sessions, reader, writer).run()
            return None
        if request.verb == "ui":
            from modgate_adapter.daemon.screen import ScreenConnection

            writer.write(ACCEPTED)
            await ScreenConnection(self._sessions, reader, writer).run()
            return None
        raise InputError(f"the daemon does not know the request `{request.verb}`")

    async def _check(self, request: Request) -> Reply | None:
        """Decide a command for `modgate check`. If this returns None, `modgate check` decides in its own process."""
        if request.build != self._build or request.fields[:-1] != [str(self._guard.home.user)]:
            return None
        self._guard.config.get()
        event = Event("Bash", {"command": os.fsdecode(request.body)}, cwd=request.fields[-1])
        return 0, json.dumps(checked(await asyncio.to_thread(self._guard.check, event))).encode(), b""

    async def _piped_hook(self, request: Request) -> Reply | None:
        return None if self._gives_way_to(request.build) else await self._hook(request)

    def _gives_way_to(self, client: bytes) -> bool:
        """Whether this daemon should stop, so that the client's install of modgate can start its own.

        It should if that install outranks ours, or if ours was replaced or removed. `client` is empty for a plugin
        that is not modgate's own, and the daemon never gives way to that.
        """
        if client in (self._build, b""):
            return False
        try:
            return build() != self._build or rank(client) > rank(self._build)
        except OSError:
            return True

    async def _hook(self, request: Request) -> Reply:
        host, event, *sent = request.fields
        environment = sent if request.environment is None else request.environment
        deadline = asyncio.timeout(CALL_SECONDS)
        try:
            async with deadline:
                self._calls[deadline] = request
                reply = await self._hook_calls.reply(host, event, environment, request.body)
                await self._meet_core(moment_of(host, event))
                return reply
        except TimeoutError:
            cause = f"no decision came within {CALL_SECONDS} s"
        except ModgateError as error:
            cause = str(error).rstrip(".")
        except Exception as error:
            log_fault(error)
            cause = f"the daemon failed with {type(error).__name__}; see {self._guard.home.state}/daemon.log"
        finally:
            del self._calls[deadline]
        return refusal(host, event, request.body, cause)

    async def _meet_core(self, moment: Moment) -> None:
        """Wait for core where a hook may: to enrol as a session starts, and to upload as a turn or a session ends.

        Only a managed machine waits to enrol, and only a short-lived one waits to upload. No decision waits here.
        """
        if moment == "session_start":
            await asyncio.to_thread(self._upkeep.begin_session)
        elif moment in ("stop", "session_end"):
            await asyncio.to_thread(self._upkeep.hand_over, HAND_OVER_SECONDS)

    async def _watch(self) -> None:
        """Tell the watchdog and waiting clients that we are alive, and stop once nobody can reach us."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._heartbeat.beat()
            self._end_abandoned_calls()
            self._pipes.free_abandoned()
            if not self._is_reachable():
                self.stop()

    def _end_abandoned_calls(self) -> None:
        """Cancel each call whose client has gone, as happens when the user interrupts the agent.

        The end of a session is never cancelled, because some agents wait only a moment for that hook.
        """
        for deadline, request in self._calls.items():
            if not (request.is_waiting() or deadline.expired() or moment_of(*request.fields[:2]) == "session_end"):
                deadline.reschedule(0)

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await asyncio.to_thread(self._upkeep.run)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self._hooked.end_abandoned()

    def _is_reachable(self) -> bool:
        try:
            return os.stat(self._guard.home.state / "run" / SOCKET_NAME).st_ino == self._socket_inode
        except OSError:
            return False


def _is_waiting(writer: asyncio.StreamWriter) -> bool:
    if not writer.is_closing():
        writer.write(HEARTBEAT)
    return not writer.is_closing()
