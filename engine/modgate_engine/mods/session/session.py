"""The mods of one agent session: their realms, their state, and the events that the host raises."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from modgate_engine.decisions import Decision
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.mods.api import agent_types, arguments, serving
from modgate_engine.mods.api.registry import Entry
from modgate_engine.mods.api.scope import Decide, Scope
from modgate_engine.mods.api.store import Store
from modgate_engine.mods.dispatch import tools
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.dispatch.links import Emit, Link
from modgate_engine.mods.dispatch.mod import Mod, Request
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.sandbox.catalog import Catalog, ModFolder
from modgate_engine.mods.session import settings_hooks
from modgate_engine.mods.session.defined import Defined
from modgate_engine.mods.session.derived import Derived
from modgate_engine.mods.session.roster import Roster
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec import shapes
from modgate_engine.mods.types import (
    ModEvent,
    Object,
    Result,
    Value,
)
from modgate_engine.mods.values import plain

END_SECONDS = 1.5
_MAX_RESTARTS_WITH_START = 3
"""After this many, a fresh realm no longer hears `session.start`, which may be what keeps killing it."""

_FOLLOWED = ("prompt.submit", "turn.start", "turn.complete", "session.compact", "classic.PostCompact")


@dataclass
class Shared:
    """What the sessions of one daemon have in common."""

    settings: ModSettings
    extra: tuple[ModFolder, ...]
    decide: Decide
    store: Store
    catalog: Catalog
    sessions: dict[str, "ModSession"] = field(default_factory=dict)
    foresee: Decide | None = None
    """Decides a call without recording it or asking anyone."""
    save_option: Callable[[str, str, Value], Awaitable[None]] | None = None
    """Writes one option of a mod into the settings, and brings them into force."""


class ModSession(Scope):
    """Starts and ends one session's mods, and raises the agent's events. `Mods.session` makes it.

    What goes in and comes out is plain JSON, in the shapes of Claude Code's API.
    """

    def __init__(
        self,
        shared: Shared,
        id: str,
        host: Host,
        cwd: str,
        env: Mapping[str, str],
        own_settings: ModSettings | None,
        interactive: bool,
    ) -> None:
        super().__init__(id, host, cwd, env, shared.settings, shared.decide, shared.store)
        self.roster = Roster(self, shared.catalog)
        self.derived, self._defined = Derived(self), Defined(self)
        self._shared, self._own_settings, self._is_interactive = shared, own_settings, interactive
        self._loading: asyncio.Task[None] | None = None
        self._starting: asyncio.Task[None] | None = None
        self._start_deadline = 0.0
        self._has_ended = False
        self.configure()

    def configure(self) -> None:
        shared = self._shared.settings
        self.settings = shared if self._own_settings is None else shared.overlaid(self._own_settings)
        self.folders = (*self._shared.extra, *map(ModFolder, self.settings.plugin_dirs))

    @property
    def is_empty(self) -> bool:
        return not self.folders and not self.roster.mods

    @property
    def links(self) -> list[Link]:
        return list(self.roster.mods)

    @property
    def names(self) -> list[str]:
        return [mod.name for mod in self.roster.mods]

    @property
    def tools(self) -> dict[str, Entry]:
        return self.registry.tools

    @property
    def commands(self) -> dict[str, Entry]:
        return self.registry.commands

    def hears(self, event: str) -> bool:
        """Whether raising this event could do anything, as of the last `start`."""
        return (
            (event in _FOLLOWED and bool(self.roster.mods))
            or any(folder.required for folder in self.roster.failures)
            or super().hears(event)
            or (event == "tool.call" and self._draws_calls)
            or self._has_settings_hooks(event)
        )

    async def start(self) -> None:
        """Load what is not loaded or was edited, and raise `session.start` for each mod that has not heard it."""
        if self._has_ended:
            return
        if self._loading is None and not self.roster.is_current(self.folders):
            self._loading = self.spawn(self._load())
        if self._loading is not None:
            await asyncio.wait([self._loading])
        self._greet()
        # A host that is serving a `session.start` hook's call may raise events to do so. Those must not wait on it.
        if self._starting is not None and not self._starting.done() and not self.waiting_on_host.depth:
            await asyncio.wait([self._starting], timeout=max(0, self._start_deadline - time.monotonic()))

    async def raise_event(
        self,
        name: str,
        e: ModEvent,
        bottom: Callable[..., Awaitable[Value]] | None = None,
        *,
        emit: Emit | None = None,
        answered_by: list[Link] | None = None,
    ) -> Result:
        """Run an event through the mods. `bottom(e)` is the agent's own behaviour; without it, nothing happens there.

        `bottom` runs once for each `next` that reaches it. For `turn.step`, pass `emit` to get the chunks that leave
        the chain; `bottom` then takes `(e, emit)`. `answered_by` gets the mods that changed the result,
        outermost first. Raises Rejection, RequiredModError and whatever `bottom` raises.
        """
        await self.start()
        self.roster.check_required()
        if name == "turn.complete":
            self.conversation.count(e.get("usage"), self.settings.prices)
        if "agentId" not in e:
            await self._follow(name, e)
        else:
            if name == "turn.start":
                self.note_task(e["agentId"], e.get("text"))
            e = {**e, "agentId": self.conversation.subagents.id_for_mods(e["agentId"])}

        async def beneath(passed: ModEvent, emit_beneath: Emit | None) -> Value:
            if name == "prompt.submit" and "agentId" not in e:
                passed = await self.derived.with_context(passed)
            if bottom is None:
                result = shapes.EVENTS[name].neutral(passed)
            else:
                result = await (bottom(plain(passed), emit_beneath) if emit else bottom(plain(passed)))
            if self._has_settings_hooks(name):
                return await settings_hooks.run(
                    self, self.roster.mods, name.removeprefix("classic."), passed, result, dispatch.answered_by
                )
            return result

        dispatch = self.dispatch(name, beneath)
        result: Result = plain(await dispatch.run(e, emit))
        if answered_by is not None:
            answered_by += dispatch.answered_by
        if name == "tool.call" and "agentId" not in e:
            self._show_call(e, result)
        elif name == "turn.complete":
            self.screen.invalidate()  # The sites were drawn as the turn ended, before the hooks had heard of it.
        return result

    def note_task(self, agent_id: str, task: Value) -> None:
        """A subagent's task tells whether it is of a type that a mod has defined."""
        if kind := agent_types.named_in(self.registry, task):
            self.conversation.subagents.is_of_type(agent_id, kind["name"])

    async def call_tool(self, name: str, input: Object, tool_use_id: str = "") -> Result:
        """Have a mod serve the tool that it registered."""

        async def unserved(*_: object) -> Value:
            raise Rejection(f"No mod answered the tool {name}.")

        async def run(e: ModEvent) -> Value:
            return await self.dispatch("tool.run", unserved).run(e)

        e = {**tools.arguments_of(input), "tool": name, "tool_use_id": tool_use_id or arguments.new_tool_use_id()}
        return await self.raise_event("tool.call", e, run)

    async def run_command(self, name: str, args: str = "") -> Result:
        """Run a mod's command for the person. The model reads its output too, where the host takes a row."""

        async def unserved(e: ModEvent) -> Value:
            if entry is None:
                raise Rejection(f"No mod has a command named {name}. There are: {', '.join(self.commands) or 'none'}.")
            return await self._defined.run(entry, str(e.get("args") or ""))

        await self.start()
        entry = self.registry.command_named(name)
        columns = self.screen.surfaces[-1].columns if self.screen.surfaces else 80
        e = {"command": entry["name"] if entry else name, "args": args, "origin": {"kind": "composer"}}
        presented = e | {"presentation": {"isFullscreen": False, "columns": columns}}
        result = await self.raise_event("command.run", presented, unserved)
        output = {"text": result.get("text") or "", "isErrored": bool(result.get("exitCode"))}
        self.conversation.last_command = {"command": e["command"], "args": args, "uuid": str(uuid.uuid4()), **output}
        self.screen.arrange()
        if entry and "$.session.append" in self.host.abilities:
            await self.derived.record_command(entry["name"], entry["plugin"], result)
        return result

    async def is_calling(self, name: str, member: str) -> bool:
        mod = next((mod for mod in self.roster.mods if mod.name == name), None)
        return mod is not None and await mod.is_calling(member)

    async def end(self, reason: str = "other") -> None:
        """Raise `session.end`, then stop the mods' realms, timers and processes."""
        if self._has_ended:
            return
        self._has_ended = True
        if self._shared.sessions.get(self.id) is self:
            del self._shared.sessions[self.id]
        try:
            with contextlib.suppress(TimeoutError, ModgateError):
                async with asyncio.timeout(END_SECONDS):
                    await self.raise_event(
                        "session.end", {"reason": reason, "sessionId": self.id, "resume": {"id": self.id}}
                    )
        finally:
            self.release()

    def release(self) -> None:
        self._has_ended = True
        self.roster.clear()
        self.screen.arrange()
        self.cancel_tasks()

    async def foresee(self, tool: str, input: Object) -> Decision:
        if self._shared.foresee is None:
            raise Refusal(f"{self.host.name} cannot say what would become of a call")
        return await self._shared.foresee(Event(tool, input, cwd=self.cwd, host=self.host.name, session=self.id))

    async def save_option(self, mod: str, name: str, value: Value) -> None:
        if self._shared.save_option is None:
            raise Refusal("there are no settings to keep it in")
        await self._shared.save_option(mod, name, value)

    def is_option_fixed(self, mod: str, name: str) -> bool:
        return self._own_settings is not None and name in self._own_settings.options.get(mod, {})

    def other_session(self, id: str) -> "ModSession | None":
        return None if id == self.id else self._shared.sessions.get(id)

    async def answer(self, request: Request) -> Value:
        return await serving.make(self, request, serving.serve)

    async def _follow(self, name: str, e: ModEvent) -> None:
        """Keep track of the main agent's conversation."""
        if name == "turn.start":
            self.conversation.turns += 1
            self.conversation.is_working = True
            self.conversation.last_command = {}
            self.conversation.calls.clear()
            self.screen.arrange()
            await self.derived.announce_state("busy")
        elif name == "turn.complete":
            await self.derived.replay(e)
            self.conversation.last_turn, self.conversation.is_working = e, False
            self.screen.arrange()
            await self.derived.announce_state("idle")
        elif name in ("session.compact", "classic.PostCompact"):
            self.derived.forget_context()
        elif name == "tool.call":
            self._show_call(e, None)

    def _show_call(self, e: ModEvent, result: Result | None) -> None:
        """Keep the latest call as the props of its row, if a mod draws such rows."""
        if self._draws_calls:
            call = {"tool_use_id": e.get("tool_use_id", ""), "tool": e["tool"], "input": tools.arguments_of(e)}
            is_errored = bool(result and (result.get("isError") or "deny" in result))
            output = {"output": result.get("result", result.get("deny"))} if result else {}
            fate = {"isRunning": result is None, "isInterrupted": False, "isErrored": is_errored}
            self.conversation.note_call(call | fate | output)
            self.screen.arrange()

    @property
    def _draws_calls(self) -> bool:
        hooks = (hook for mod in self.roster.mods for hook in mod.hooks_for("ui.render"))
        return bool(self.screen.surfaces) and any(
            "Tool" in str((hook.matcher or {}).get("component")) for hook in hooks
        )

    def _has_settings_hooks(self, event: str) -> bool:
        name = event.removeprefix("classic.")
        return name != event and any(name in mod.plan.manifest.settings_hooks for mod in self.roster.mods)

    async def _load(self) -> None:
        try:
            await self.roster.update(self.folders)
            if any(mod.plan.sandbox.sources.mention(r"\.mcp\s*\.call\b") for mod in self.roster.mods):
                await self.host.prepare_servers()
        finally:
            self._loading = None

    def _greet(self) -> None:
        mods = [mod for mod in self.roster.mods if not mod.has_started and mod.restarts <= _MAX_RESTARTS_WITH_START]
        if not mods:
            return
        for mod in mods:
            mod.has_started = True
        if self.host.offers_tools_only:  # The agent's own session starts every mod, and none should act twice.
            mods = [mod for mod in mods if _has_to_do_with_tools(mod)]
        self._starting = self.spawn(self._raise_start(mods))
        self._start_deadline = time.monotonic() + self.settings.hook_timeout_ms / 1000

    async def _raise_start(self, mods: Sequence[Mod]) -> None:
        async def started(e: ModEvent, _: object) -> ModEvent:
            return {"cwd": self.cwd}

        surface = self.screen.surfaces[-1].kind if self.screen.surfaces else None
        e = {"cwd": self.cwd, "surface": surface, "isInteractive": self._is_interactive}
        for mod in () if self.host.offers_tools_only else mods:
            await self._defined.register(mod)
        self.screen.arrange()
        await self.dispatch("session.start", started, links=mods).run(e)
        self.screen.arrange()
        self.screen.invalidate()


def _has_to_do_with_tools(mod: Mod) -> bool:
    """Whether it may register or serve a tool, or guard another mod's."""
    hears_calls = any(map(mod.hooks_for, ("tool.call", "tool.check", "tool.run", "classic.PreToolUse")))
    return mod.required or hears_calls or mod.plan.sandbox.sources.mention(r"\btool\W+register\b")
