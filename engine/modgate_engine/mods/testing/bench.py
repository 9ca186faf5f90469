"""A session with a test in place of the host. The chain is the production one; only its bottom differs."""

import asyncio
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from modgate_engine.decisions import Decision
from modgate_engine.events import Event
from modgate_engine.mods.api import arguments, serving
from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.store import Store
from modgate_engine.mods.dispatch import tools
from modgate_engine.mods.dispatch.chain import Failure
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.dispatch.links import Emit, Hook, Link, Run
from modgate_engine.mods.dispatch.mod import Mod, Request
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import RefusedTree, Rejection
from modgate_engine.mods.sandbox.catalog import Catalog, ModFolder
from modgate_engine.mods.screen import drawing
from modgate_engine.mods.screen.drawing import Site
from modgate_engine.mods.session.session import ModSession, Shared
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec import shapes, trees
from modgate_engine.mods.spec.steering import Change
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import (
    Address,
    ModEvent,
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, defined

_SERVED = ("state.get", "state.set", "ui.render")
_MAX_SETTLING_ROUNDS = 2000
_LOOP_TURNS = 12
"""Enough turns of the event loop for a message's work to reach its next message."""


async def _refuse(event: Event) -> Decision:
    return Decision.failure("A test has no effects.")


class _Tester(Host):
    name = "the test"

    def __init__(self) -> None:
        self.notes: list[Note] = []

    def note(self, note: Note) -> None:
        self.notes.append(note)


class _ToolChecks(Link):
    """A `tool.call` stub stands for the tool itself, so the events that check a call come before it."""

    is_mod = False

    def __init__(self, session: ModSession) -> None:
        super().__init__("engine", "builtin")
        self._session = session
        self.set_hooks([Hook(0, "tool.call", None)])

    async def invoke(self, run: Run) -> Value:
        async def beneath(e: ModEvent) -> Value:
            return await run.next(run, e, None, None)

        # Claude Code's kit checks permission only where something hooks `tool.check`.
        may_ask = self._session.hears("tool.check")
        with run.budget.paused():
            return await tools.UnattendedPassage(self._session, run.e, run.origin, beneath, may_ask=may_ask).run()


class Bench(ModSession):
    """`stubs` is the test's own link, beneath every mod. A call that it does not answer rejects."""

    stubs: Link
    is_strict = True

    def __init__(
        self, catalog: Catalog, root: Path, folders: Sequence[ModFolder], options: Mapping[str, Object]
    ) -> None:
        settings = ModSettings(call_reach="all", options=dict(options))
        shared = Shared(settings, tuple(folders), _refuse, Store(root / "never-opened"), catalog)
        self._tester = _Tester()
        super().__init__(shared, str(uuid.uuid4()), self._tester, str(root), {}, None, False)
        self.faults: list[str] = []
        """What fails the test, whatever its own expectations say."""
        self.sites: list[Site] = []
        self._refused_trees: list[Failure] = []
        self._checks = _ToolChecks(self)
        self._mounts = 0
        self._loaded: asyncio.Task[None] | None = None

    @property
    def printed(self) -> list[Note]:
        return self._tester.notes

    @property
    def links(self) -> list[Link]:
        return [*self.roster.mods, self._checks, self.stubs]

    async def start(self) -> None:
        """Load the mods, on the test's first call. `session.start` is the test's to raise."""
        self._loaded = self._loaded or self.spawn(self.roster.update(self.folders, [self.stubs]))
        await asyncio.shield(self._loaded)
        for why in self.roster.failures.values():
            raise Rejection(str(why))

    async def raise_as_host(self, event: str, e: ModEvent, emit: Emit | None = None) -> Value:
        await self.start()
        if event in drawing.ELEMENTS_OF:
            return await self.act(None, event, e)
        if event == "ui.render":
            return await self._drawn_anew(Site(e))
        if event not in shapes.EVENTS:
            raise Rejection(f"$.{event} is not a function: a test's $ raises the host's events", "TypeError")
        if event == "tool.call":
            e = {**e, "tool_use_id": e.get("tool_use_id") or arguments.new_tool_use_id()}
        elif event.startswith("classic.") and event != "classic.PreToolUse":
            base = {"session_id": self.id, "transcript_path": "", "cwd": self.cwd}
            e = {**base, **e, "hook_event_name": event.removeprefix("classic.")}

        async def bottom(passed: Value, _: object) -> Value:
            return self._bottom(event, passed)

        result = await self.dispatch(event, bottom).run(e, emit)
        await self.settle()
        return result

    async def answer(self, request: Request) -> Value:
        return await serving.make(self, request, self._serve)

    async def _serve(self, call: Call, event: str, e: Value) -> Value:
        if event in _SERVED or event in self.provided:
            return await serving.serve(call, event, e)
        if event == "ui.invalidate":
            for site in self.sites if e.get("event") == "ui.render" else ():
                site.is_stale = True
            return {"value": None}
        return self._bottom(event, e)

    def _bottom(self, event: str, e: Value) -> Value:
        if event != "session.append":
            raise Rejection(f"no implementation for {event}")
        return shapes.EVENTS[event].neutral(e)

    async def vet(self, link: Link, change: Change) -> None:
        """A test has no model to steer, and no policy."""

    def skipped(self, failure: Failure) -> None:
        self.notes.add(failure.link.name, "problem", f"{failure}, so it was skipped.")
        if isinstance(failure.error, RefusedTree):
            self._refused_trees.append(failure)
        elif failure.event == "ui.render" or (
            failure.link is self.stubs and (failure.kind == "shape" or failure.error.name == "AssertionError")
        ):
            self.faults.append(str(failure))

    def state_written(self, address: Address) -> None:
        for site in self.sites:
            site.is_stale |= address in site.reads

    async def settle(self) -> None:
        """Return once nothing more happens without a clock moving."""
        if self._loaded is not None:
            await asyncio.wait([self._loaded])
        quiet_rounds = 0
        for _ in range(_MAX_SETTLING_ROUNDS):
            realms = [link.realm for link in self.links if isinstance(link, Mod) and not link.realm.why_lost]
            before = sum(realm.traffic for realm in realms)
            busy = await asyncio.gather(*(realm.request("ping") for realm in realms), return_exceptions=True)
            for _ in range(_LOOP_TURNS):
                await asyncio.sleep(0)
            is_quiet = True not in busy and before == sum(realm.traffic for realm in realms)
            if (quiet_rounds := quiet_rounds + 1 if is_quiet else 0) == 2:
                return

    async def mount(self, target: Object) -> Site:
        await self.start()
        self._mounts += 1
        e = {
            "requestId": f"mount-{self._mounts}",
            **{key: value for key, value in target.items() if key != "plugin" and value is not UNDEFINED},
        }
        site = Site(e)
        await self._drawn_anew(site)
        return site

    async def drawn(self, site: Site) -> Tree:
        if site not in self.sites:
            raise Rejection("this drawing was unmounted")
        await self.settle()
        return await self._draw(site) if site.is_stale or site.tree is None else site.tree

    async def redraw(self, site: Site, props: Object | None) -> None:
        site.e, site.is_stale = site.e | ({"props": props} if isinstance(props, dict) else {}), True
        await self.drawn(site)

    async def act(self, site: Site | None, event: str, target: Object) -> Value:
        """Press, type into or pick from the element of this key: in `site`, or else in the latest site that has one."""
        target = defined(target)
        for candidate in [site] if site else reversed(self.sites):
            if any(target.get(key, candidate.e.get(key)) != candidate.e.get(key) for key in ("requestId", "surface")):
                continue
            for element in trees.walk(await self.drawn(candidate)):
                is_named = "press" in element and element["props"].get("key") == target.get("key")
                if (
                    is_named
                    and element["type"] in drawing.ELEMENTS_OF[event]
                    and target.get("plugin") in (None, element["press"]["plugin"])
                ):
                    return await self._act_on(candidate, element, event, target)
        raise Rejection(f'no {drawing.ELEMENTS_OF[event][0]} keyed "{target.get("key")}" is drawn')

    async def _act_on(self, site: Site, element: Tree, event: str, target: Object) -> Value:
        fields: Object = {key: target[key] for key in ("link", "value") if key in target}
        if event == "ui.input":
            fields = {"kind": target.get("kind", "submit"), "value": target.get("text")}
        if event == "ui.select" and all(
            option["value"] != fields.get("value") for option in element["props"]["options"]
        ):
            return UNDEFINED
        result = await drawing.act(self, site, element, event, fields)
        if site in self.sites:
            await self.drawn(site)
        return result

    async def _drawn_anew(self, site: Site) -> Tree:
        tree = await self._draw(site)
        self.sites.append(site)
        await self.settle()
        return tree

    async def _draw(self, site: Site) -> Tree:
        tree = await drawing.draw(self, site)
        refused, self._refused_trees = self._refused_trees, []
        if refused:
            raise Rejection(f"{refused[0].link.name} drew nothing: {refused[0]}, so it was skipped")
        return tree
