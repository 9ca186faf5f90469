"""What `$` can reach of an agent whose plugin speaks the session protocol."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from modgate_adapter.hosts import HOSTS
from modgate_adapter.hosts.base import Answer
from modgate_adapter.hosts.tools import Tool, Tools, result_of
from modgate_adapter.mods import results
from modgate_adapter.mods.abilities import PLUGIN_EVENTS
from modgate_adapter.mods.flow import NOT_ARGUMENTS, ToolCall
from modgate_adapter.mods.hook_host import note_line
from modgate_adapter.mods.requests import Open, Ran
from modgate_adapter.mods.rpc import Peer, PeerError
from modgate_adapter.mods.sessions import CHAIN_SECONDS
from modgate_engine.events import Event
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.host import Host, Note

if TYPE_CHECKING:
    from modgate_engine.mods.session import ModSession


class PluginHost(Host):
    def __init__(self, peer: Peer, opened: Open) -> None:
        self.name, self.abilities = opened.host, PLUGIN_EVENTS | opened.abilities
        self.tells_of_subagents = opened.host == "dsh"
        self.mods: ModSession | None = None
        self._peer, self._opened = peer, opened
        named = Tools({native: Tool(name) for name, native in opened.tool_names.items()})
        self.tools = HOSTS[opened.host].tools if opened.host in HOSTS else named

    def event(self, native: str, arguments: Mapping[str, Any], cwd: str, call_id: str) -> Event:
        """A call for the gate. `toolAliases` has no say, or a setting could make a shell pass for another tool."""
        call = Event(cwd=cwd, host=self.name, session=self._opened.session, call_id=call_id)
        return self.tools.read(call, native, arguments)

    def name_for_mods(self, native: str) -> str:
        """Where the gate takes several tools for one of Claude Code's, only the first has that name for mods."""
        neutral = self.tools.listed.get(native, Tool(native)).neutral
        aliased = (name for name, known in self._aliases().items() if known == native)
        return next(aliased, neutral if self.tools.native_name(neutral) == native else native)

    def registry(self) -> dict[str, Any]:
        tools, commands = (self.mods.tools, self.mods.commands) if self.mods else ({}, {})
        return {
            "tools": [{**tool, "name": name} for name, tool in tools.items()],
            "commands": [{**command, "name": name} for name, command in commands.items()],
        }

    async def ask(self, method: str, **params: Any) -> Any:
        try:
            return await self._peer.request(method, {"session": self._opened.session, **params})
        except PeerError as error:
            raise Rejection(f"{self.name}: {error}") from None

    async def run_tool(self, event: Event, method: str, **params: Any) -> dict[str, Any]:
        try:
            ran = Ran.model_validate(await self.ask(method, **params))
        except ValidationError:
            raise Rejection(f"{self.name} did not answer {method} with {{text, result?, isError?}}") from None
        if ran.is_error:
            return results.failure(ran.text)
        return {"result": result_of(event, ran.text) if ran.result is None else ran.result, "text": ran.text}

    async def serve(self, member: str, e: dict[str, Any], mod: str) -> Any:
        if member == "$.tool.call":
            native = self._aliases().get(e["tool"]) or self.tools.native_name(e["tool"])
            arguments = {key: value for key, value in e.items() if key not in NOT_ARGUMENTS}
            call = {"tool": native, "input": self.tools.native_input(native, arguments), "callId": e["tool_use_id"]}
            return await self.run_tool(Event(e["tool"], arguments, cwd=""), "serve", member=member, e=call, mod=mod)
        answer = await self.ask("serve", member=member, e=e, mod=mod)
        if member == "$.ui.ask" and answer is None:
            if not (self.mods and self.mods.screen.surfaces):
                raise Rejection(f"{self.name} has nobody to ask, and no surface is attached")
            return await self.mods.screen.surfaces[-1].ask(mod, e["questions"])
        if member == "$.tool.list":
            return [{**tool, "name": self.name_for_mods(tool["name"])} for tool in answer]
        if member == "$.session.messages":
            for use in (use for message in answer for use in message["toolUses"]):
                use["tool"] = self.name_for_mods(use["tool"])
        return answer

    async def approves(self, event: Event, question: str) -> bool | None:
        try:
            approved = await self.ask("approve", tool=event.tool, callId=event.call_id, question=question)
        except Rejection:
            return None
        return approved if isinstance(approved, bool) else None

    def note(self, note: Note) -> None:
        self.tell(note.kind, note_line(note))

    def tell(self, kind: str, line: str) -> None:
        self._peer.notify("note", {"session": self._opened.session, "kind": kind, "text": line})

    def registry_changed(self) -> None:
        self._peer.notify("registry", {"session": self._opened.session, **self.registry()})

    def _aliases(self) -> Mapping[str, str]:
        return self.mods.settings.tool_aliases if self.mods else {}


@dataclass(kw_only=True, eq=False)
class PluginCall(ToolCall):
    agent: PluginHost
    native: str
    is_served_by_mod: bool = False
    deadline: asyncio.Timeout | None = None
    last_run: dict[str, Any] | None = None
    has_started: bool = False

    def rewritten(self, arguments: Mapping[str, Any]) -> Event:
        return self.agent.tools.read(self.event, self.native, self.agent.tools.native_input(self.native, arguments))

    async def run(self, arguments: Mapping[str, Any] | None, verdict: Answer) -> dict[str, Any]:
        if self.is_served_by_mod:
            return results.failure(f"No mod answered the call to {self.tool}.")
        rewrite = {} if arguments is None else {"input": self.agent.tools.native_input(self.native, arguments)}
        self.has_started = True
        self._move_deadline(None)  # A tool takes as long as it takes.
        try:
            self.last_run = await self.agent.run_tool(self.event, "tool.run", callId=self.event.call_id, **rewrite)
        finally:
            self._move_deadline(asyncio.get_running_loop().time() + CHAIN_SECONDS)
        return self.last_run

    def _move_deadline(self, when: float | None) -> None:
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(when)
