"""The daemon's side of one connection in the session protocol, which may hold many sessions."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from modgate_adapter.modhost.sessions import Sessions
from modgate_adapter.modhost.via_plugin import requests
from modgate_adapter.modhost.via_plugin.plugged import PluggedSession, Reply, run_command
from modgate_adapter.modhost.via_plugin.plugin_host import PluginHost
from modgate_adapter.sessions.live import LiveSession
from modgate_adapter.transport.rpc import Method, Peer
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import read_mod
from modgate_engine.mods.types import Object

MAX_SESSIONS = 256

Params = TypeVar("Params", bound=requests.InSession)


class Connection:
    def __init__(self, sessions: Sessions, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._sessions, self._live = sessions, sessions.live
        self._open: dict[str, PluggedSession] = {}
        methods = {
            "session.open": self._open_session,
            "gate": self._in_session(requests.Call, PluggedSession.gate),
            "tool.call": self._in_session(requests.Call, PluggedSession.tool_call),
            "prompt.submit": self._in_session(requests.Text, PluggedSession.prompt_submit),
            "turn.start": self._in_session(requests.Text, PluggedSession.turn_start),
            "turn.step": self._in_session(requests.Step, PluggedSession.turn_step),
            "prompt.compose": self._in_session(requests.Compose, PluggedSession.prompt_compose),
            "prompt.attachment": self._in_session(requests.Attachment, PluggedSession.attachment),
            "session.compact": self._in_session(requests.Compact, PluggedSession.compact),
            "turn.stop": self._in_session(requests.TurnStop, PluggedSession.turn_stop),
            "turn.complete": self._in_session(requests.TurnComplete, PluggedSession.turn_complete),
            "command.run": self._run_command,
            "raise": self._in_session(requests.Raise, PluggedSession.raise_event),
            "registry": self._in_session(requests.InSession, PluggedSession.registry),
            "session.end": self._end_session,
            "sessions": self._list_sessions,
        }
        self._peer = Peer(reader, writer, methods)

    async def run(self) -> None:
        await self._peer.run()
        await asyncio.gather(*(session.end("other") for session in self._open.values()))

    async def _open_session(self, params: Object) -> Reply:
        opened = requests.Open.model_validate(params)
        if opened.session in self._live.sessions:
            raise InputError(f"the session {opened.session} is already open")
        if len(self._open) >= MAX_SESSIONS:
            raise InputError(f"a connection holds at most {MAX_SESSIONS} sessions; end some")
        for folder in opened.settings.plugin_dirs if opened.settings else ():
            _require_mod(folder)
        live = LiveSession(opened.session, opened.host, opened.cwd, is_connected=True, is_agent=not opened.tools_only)
        session = self._open[live.id] = PluggedSession(self._sessions, live, PluginHost(self._peer, opened), opened)
        self._live.add(live)
        return await session.open()

    async def _end_session(self, params: Object) -> Reply:
        sent = requests.End.model_validate(params)
        session = self._find(sent.session)
        del self._open[sent.session]
        await session.end(sent.reason)
        return {}

    async def _run_command(self, params: Object) -> Reply:
        """Any live session will do, so that a terminal can reach the mods of an agent."""
        sent = requests.Command.model_validate(params)
        if sent.session in self._open:
            return await self._find(sent.session).command_run(sent)
        if sent.session not in self._live.sessions:
            raise ModgateError(f"No session {sent.session} is live.")
        if flow := self._sessions.flows.get(sent.session):
            self._sessions.engine()
            await flow.mods.start()
        return await run_command(flow, sent.command, sent.args)

    async def _list_sessions(self, params: Object) -> list[Reply]:
        newest_first = sorted(self._live.sessions.values(), key=lambda one: -one.last_seen)
        return [
            {"session": one.id, "host": one.host, "cwd": one.cwd, "mods": list(one.mods.names) if one.mods else []}
            for one in newest_first
            if one.is_agent
        ]

    def _in_session(self, shape: type[Params], method: Callable[[PluggedSession, Params], Awaitable[Reply]]) -> Method:
        async def serve(params: Object) -> Reply:
            sent = shape.model_validate(params)
            return await method(self._find(sent.session), sent)

        return serve

    def _find(self, name: str) -> PluggedSession:
        if name not in self._open:
            raise InputError(f"the session {name} is not open on this connection; send `session.open` first")
        self._open[name].live.last_seen = time.time()
        return self._open[name]


def _require_mod(folder: str) -> None:
    """A plugin's own configuration that names no mod is a mistake in the deployment, as it is under the bridge."""
    try:
        read_mod(folder)
    except ModError as error:
        raise InputError(f"an entry of `pluginDirs` is no mod. {error} Correct or remove the entry") from None
