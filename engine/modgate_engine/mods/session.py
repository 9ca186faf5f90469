"""The mods of one agent session: their realms, their state, and the events that the host raises."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from modgate_engine.errors import ModgateError
from modgate_engine.mods import api, arguments, settings_hooks, shapes, tools
from modgate_engine.mods.budget import Stopwatch
from modgate_engine.mods.calls import Call
from modgate_engine.mods.catalog import ModFolder
from modgate_engine.mods.chain import Bottom, Dispatch, Failure
from modgate_engine.mods.derived import Derived
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.host import Host, Note, NoteKind
from modgate_engine.mods.links import Emit, Link, Origin
from modgate_engine.mods.registry import Registry
from modgate_engine.mods.roster import Roster
from modgate_engine.mods.screen import Screen
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.state import Address, State
from modgate_engine.mods.subagents import Subagents
from modgate_engine.mods.values import plain, printable
from modgate_engine.redaction import mask_secrets, redact_text

if TYPE_CHECKING:
    from modgate_engine.mods.manager import Mods

END_SECONDS = 1.5
MAX_NOTE_CHARACTERS = 10_000
MAX_NOTES_A_SECOND = 100

_MAX_PROBLEMS = 200
_MAX_RESTARTS_WITH_START = 3
"""After this many, a fresh realm no longer hears `session.start`, which may be what keeps killing it."""

_FOLLOWED = ("prompt.submit", "turn.start", "turn.complete", "session.compact", "classic.PostCompact")
_ENGINE = Origin()
_Result = TypeVar("_Result")
Event = dict[str, Any]


class ModSession:
    """Made by `Mods.session`. What goes in and comes out is plain JSON, in the shapes of Claude Code's API."""

    def __init__(
        self,
        mods: "Mods",
        id: str,
        host: Host,
        cwd: str,
        env: Mapping[str, str],
        own_settings: ModSettings | None,
        interactive: bool,
    ) -> None:
        self.id, self.host, self.cwd, self.root = id, host, cwd, cwd
        self.first_env = dict(env)
        self.env = dict(env)
        """As mods have changed it."""
        self.decide, self.store = mods.decide, mods.store
        self.screen = Screen(self)
        self.state = State(self.state_written)
        self.registry = Registry(lambda: self.host.registry_changed())
        self.roster = Roster(self, mods.catalog)
        self.problems: list[Note] = []
        self.subagents = Subagents()
        self.turns = 0
        self.is_working = False
        self.last_prompt: Event = {}
        self.last_turn: Event = {}
        self.derived = Derived(self)
        self.waiting_on_host = Stopwatch()
        self._mods, self._own_settings, self._is_interactive = mods, own_settings, interactive
        self._tasks: set[asyncio.Task[Any]] = set()
        self._loading: asyncio.Task[None] | None = None
        self._starting: asyncio.Task[Any] | None = None
        self._start_deadline = 0.0
        self._reported: set[tuple[str, str]] = set()
        self._notes: tuple[int, Counter[str]] = (0, Counter())
        self._has_ended = False
        self.configure()

    def configure(self) -> None:
        shared = self._mods.settings
        self.settings = shared if self._own_settings is None else shared.overlaid(self._own_settings)
        self.folders = (*self._mods.extra, *map(ModFolder, self.settings.plugin_dirs))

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
    def tools(self) -> dict[str, Event]:
        return self.registry.tools

    @property
    def commands(self) -> dict[str, Event]:
        return self.registry.commands

    def hears(self, event: str) -> bool:
        """Whether raising this event could do anything, as of the last `start`."""
        return (
            (event in _FOLLOWED and bool(self.roster.mods))
            or any(folder.required for folder in self.roster.failures)
            or any(link.hooks_for(event) for link in self.links)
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
        e: Event,
        bottom: Callable[..., Awaitable[Any]] | None = None,
        *,
        emit: Emit | None = None,
        answered_by: list[str] | None = None,
    ) -> Event:
        """Run an event through the mods. `bottom(e)` is the agent's own behaviour; without it, nothing happens there.

        `bottom` runs once for each `next` that reaches it. For `turn.step`, pass `emit` to get the chunks that leave
        the chain; `bottom` then takes `(e, emit)`. `answered_by` gets the names of the mods that changed the result,
        outermost first. Raises Rejection, RequiredModError and whatever `bottom` raises.
        """
        await self.start()
        self.roster.check_required()
        if "agentId" not in e:
            await self._follow(name, e)

        async def beneath(passed: Event, emit_beneath: Emit | None) -> Any:
            if name == "prompt.submit" and "agentId" not in e:
                passed = await self.derived.with_context(passed)
            if bottom is None:
                result = shapes.EVENTS[name].neutral(passed)
            else:
                result = await (bottom(plain(passed), emit_beneath) if emit else bottom(plain(passed)))
            if self._has_settings_hooks(name):
                return await settings_hooks.run(self, name.removeprefix("classic."), passed, result)
            return result

        dispatch = self.dispatch(name, beneath)
        result: Event = plain(await dispatch.run(e, emit))
        if answered_by is not None:
            answered_by += [link.name for link in dispatch.answered_by]
        return result

    async def call_tool(self, name: str, input: Event, tool_use_id: str = "") -> Event:
        """Have a mod serve the tool that it registered."""

        async def unserved(*_: object) -> Any:
            raise Rejection(f"No mod answered the tool {name}.")

        async def run(e: Event) -> Any:
            return await self.dispatch("tool.run", unserved).run(e)

        e = {**tools.arguments_of(input), "tool": name, "tool_use_id": tool_use_id or arguments.new_tool_use_id()}
        return await self.raise_event("tool.call", e, run)

    async def run_command(self, name: str, args: str = "") -> Event:
        """Run a mod's command for the person."""

        async def unserved(e: Event) -> Any:
            if entry is None:
                raise Rejection(f"No mod has a command named {name}. There are: {', '.join(self.commands) or 'none'}.")
            return {}

        await self.start()
        entry = self.registry.command_named(name)
        columns = self.screen.surfaces[-1].columns if self.screen.surfaces else 80
        e = {"command": entry["name"] if entry else name, "args": args, "origin": {"kind": "composer"}}
        return await self.raise_event(
            "command.run", e | {"presentation": {"isFullscreen": False, "columns": columns}}, unserved
        )

    async def end(self, reason: str = "other") -> None:
        """Raise `session.end`, then stop the mods' realms, timers and processes."""
        if self._has_ended:
            return
        self._has_ended = True
        if self._mods.sessions.get(self.id) is self:
            del self._mods.sessions[self.id]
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
        for task in list(self._tasks):
            task.cancel()

    def dispatch(
        self, event: str, bottom: Bottom, origin: Origin = _ENGINE, links: Sequence[Link] | None = None
    ) -> Dispatch:
        return Dispatch(event, self.links if links is None else links, bottom, origin, self.settings, self.skipped)

    async def serve(self, call: Call, event: str, e: Any) -> Any:
        """The bottom of a `$` call."""
        return await api.serve(call, event, e)

    def spawn(self, work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
        """Run something in the background until the session ends. It reports its own failures."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def note(self, mod: str, kind: NoteKind, text: str, timeout_ms: int = 4000) -> None:
        if (second := int(time.monotonic())) != self._notes[0]:
            self._notes = (second, Counter())
        self._notes[1][mod] += 1
        if self._notes[1][mod] > MAX_NOTES_A_SECOND and kind != "problem":
            return self.report(
                mod, "notes", f"{mod} logs over {MAX_NOTES_A_SECOND} lines a second. The rest are dropped."
            )
        hide = redact_text if kind == "problem" else mask_secrets
        note = Note(mod, kind, hide(printable(text[:MAX_NOTE_CHARACTERS])), timeout_ms)
        if kind == "problem":
            self.problems = [*self.problems[-_MAX_PROBLEMS:], note]
        self.host.note(note)
        for surface in self.screen.surfaces if kind != "status" else ():
            surface.note(note)
        return None

    def report(self, mod: str, kind: str, text: str) -> None:
        """Name a problem, once for each kind until the mod is reloaded."""
        if (mod, kind) not in self._reported:
            self._reported.add((mod, kind))
            self.note(mod, "problem", text)

    def skipped(self, failure: Failure) -> None:
        self.report(failure.link.name, f"{failure.event} {failure.kind}", f"{failure}, so it was skipped.")

    def state_written(self, address: Address) -> None:
        self.screen.state_written(address)

    def forget(self, mod: str, is_replaced: bool) -> None:
        self.registry.forget(mod)
        self.screen.forget(mod, is_replaced)
        self._reported = {entry for entry in self._reported if entry[0] != mod}

    async def _follow(self, name: str, e: Event) -> None:
        """Keep track of the main agent's conversation."""
        if name == "turn.start":
            self.turns, self.is_working = self.turns + 1, True
            self.screen.arrange()
        elif name == "turn.complete":
            await self.derived.replay(e)
            self.last_turn, self.is_working = e, False
            self.screen.arrange()
        elif name in ("session.compact", "classic.PostCompact"):
            self.derived.forget_context()

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, ModgateError):
            self.note("modgate", "problem", f"The mod engine failed with {type(error).__name__}.")

    def _has_settings_hooks(self, event: str) -> bool:
        name = event.removeprefix("classic.")
        return name != event and any(name in mod.plan.manifest.settings_hooks for mod in self.roster.mods)

    async def _load(self) -> None:
        try:
            await self.roster.update(self.folders)
        finally:
            self._loading = None

    def _greet(self) -> None:
        mods = [mod for mod in self.roster.mods if not mod.has_started and mod.restarts <= _MAX_RESTARTS_WITH_START]
        if not mods:
            return
        for mod in mods:
            mod.has_started = True
        self._starting = self.spawn(self._raise_start(mods))
        self._start_deadline = time.monotonic() + self.settings.hook_timeout_ms / 1000

    async def _raise_start(self, mods: Sequence[Link]) -> None:
        async def started(e: Event, _: object) -> Event:
            return {"cwd": self.cwd}

        surface = self.screen.surfaces[-1].kind if self.screen.surfaces else None
        e = {"cwd": self.cwd, "surface": surface, "isInteractive": self._is_interactive}
        self.screen.arrange()
        await self.dispatch("session.start", started, links=mods).run(e)
        self.screen.arrange()
        self.screen.invalidate()
