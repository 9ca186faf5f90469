"""What `$` can reach of an agent whose plugin speaks the session protocol."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from modgate_adapter.hosts import results
from modgate_adapter.hosts.base import Answer
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.tools import Tool, Tools, result_of
from modgate_adapter.modhost.agent_call import ToolCall
from modgate_adapter.modhost.models import own_model
from modgate_adapter.modhost.sessions import CHAIN_SECONDS
from modgate_adapter.modhost.via_hooks.hook_host import note_line
from modgate_adapter.modhost.via_plugin.requests import Open, Ran
from modgate_adapter.modstore.abilities import PLUGIN_EVENTS
from modgate_adapter.transport.rpc import Peer, PeerError
from modgate_engine.events import Event
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.dispatch.tools import arguments_of
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.spec.support import server_key
from modgate_engine.mods.types import ModEvent, Object, Result, Value

if TYPE_CHECKING:
    from modgate_engine.mods.session.session import ModSession


class PluginHost(Host):
    def __init__(self, peer: Peer, opened: Open) -> None:
        self.name, self.abilities = opened.host, PLUGIN_EVENTS | opened.abilities
        self.tells_of_subagents = "$.agent.list" in for_mods(opened.host).plugin_gives
        self.offers_tools_only = opened.tools_only
        if "$.command.run" in self.abilities:
            self.own_commands = for_mods(opened.host).own_commands
        self.mods: ModSession | None = None
        self._peer, self._opened = peer, opened
        named = Tools({native: Tool(name) for name, native in opened.tool_names.items()})
        self.tools = HOSTS[opened.host].tools if opened.host in HOSTS else named

    def event(self, native: str, arguments: Mapping[str, Value], cwd: str, call_id: str) -> Event:
        """A call for the gate. `toolAliases` has no say, or a setting could make a shell pass for another tool."""
        project = self._opened.project or self._opened.cwd
        call = Event(cwd=cwd, host=self.name, session=self._opened.session, call_id=call_id, project=project)
        return self.tools.read(call, native, arguments)

    def name_for_mods(self, native: str) -> str:
        """Where the gate takes several tools for one of Claude Code's, only the first has that name for mods."""
        neutral = self.tools.listed.get(native, Tool(native)).neutral
        aliased = (name for name, known in self._aliases().items() if known == native)
        return next(aliased, neutral if self.tools.native_name(neutral) == native else native)

    def registry(self) -> Object:
        tools, commands = (self.mods.tools, self.mods.commands) if self.mods else ({}, {})
        return {
            "tools": [{**tool, "name": name} for name, tool in tools.items()],
            "commands": [{**command, "name": name} for name, command in commands.items()],
        }

    async def ask(self, method: str, **params: Value) -> Value:
        try:
            return await self._peer.request(method, {"session": self._opened.session, **params})
        except PeerError as error:
            raise Rejection(f"{self.name}: {error}") from None

    async def run_tool(self, event: Event, method: str, **params: Value) -> Result:
        try:
            ran = Ran.model_validate(await self.ask(method, **params))
        except ValidationError:
            raise Rejection(f"{self.name} did not answer {method} with {{text, result?, isError?}}") from None
        if ran.is_error:
            return results.failure(ran.text)
        return {"result": result_of(event, ran.text) if ran.result is None else ran.result, "text": ran.text}

    async def serve(self, member: str, e: ModEvent, mod: str) -> Value:
        if member == "$.tool.call":
            native = self._aliases().get(e["tool"]) or self.tools.native_name(e["tool"])
            arguments = arguments_of(e)
            call = {"tool": native, "input": self.tools.native_input(native, arguments), "callId": e["tool_use_id"]}
            return await self.run_tool(Event(e["tool"], arguments, cwd=""), "serve", member=member, e=call, mod=mod)
        if member == "$.agent.spawn" and self.mods and isinstance(e.get("model"), str):
            e = {**e, "model": await own_model(self.mods, e["model"])}
        if member == "$.command.run" and self.mods and e.get("command") == "model":
            e = {**e, "args": await own_model(self.mods, str(e["args"]).strip()) or ""}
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

    async def send_prompt(self, text: str) -> bool:
        if "send" in self.abilities:
            await self.ask("serve", member="send", e={"text": text}, mod="")
        return "send" in self.abilities

    def server_named(self, name: str) -> str:
        """The agents that modgate knows reach a server by the names of its tools."""
        return server_key(name) if self.name in HOSTS else name

    async def offered_models(self) -> list[str]:
        return list(await self.ask("serve", member="models", e={}, mod="")) if "models" in self.abilities else []

    async def check_write(self, path: str) -> None:
        roots = (await self._sandbox())["writable"] if "sandbox" in self.abilities else None
        target = Path(os.path.realpath(path))
        if roots is not None and not any(target.is_relative_to(os.path.realpath(root)) for root in roots):
            where = f"may write only under {', '.join(roots)}" if roots else "is read-only"
            raise Refusal(f"this {self.name} session {where}")

    async def confined(self, argv: list[str]) -> list[str]:
        return list((await self._sandbox(argv=argv))["argv"]) if "sandbox" in self.abilities else argv

    async def _sandbox(self, **e: Value) -> Value:
        return await self.ask("serve", member="sandbox", e=e, mod="")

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
    deadline: asyncio.Timeout | None = None
    last_run: Result | None = None
    has_started: bool = False
    is_restored: bool = False
    """Whether `input` has secrets where the agent's own call has placeholders."""

    def rewritten(self, arguments: Mapping[str, Value]) -> Event:
        return self.agent.tools.read(self.event, self.native, self.agent.tools.native_input(self.native, arguments))

    async def run(self, arguments: Mapping[str, Value] | None, verdict: Answer) -> Result:
        if self.is_served_by_mod:
            return results.failure(f"No mod answered the call to {self.tool}.")
        if arguments is None and self.is_restored:
            arguments = self.input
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
