"""The daemon's one mods engine, made when the first mod is configured, and each session's flow through it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from modgate_adapter.guard.asking import Asker
from modgate_adapter.guard.guard import Guard
from modgate_adapter.hosts.base import CALL_SECONDS
from modgate_adapter.modhost import holding
from modgate_adapter.modhost.flow import Flow
from modgate_adapter.sessions.live import Live, LiveSession
from modgate_adapter.state.faults import log_fault
from modgate_engine.bundles.source import allowed_mods
from modgate_engine.decisions import Decision, Finding
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.errors import Refusal, RequiredModError
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.types import Value
from modgate_engine.redaction import redact_text

if TYPE_CHECKING:
    from modgate_engine.mods.session.manager import Mods

CHAIN_SECONDS = CALL_SECONDS - 10
"""From the start of a call. What is left of its deadline is for delivering the gate's answer."""
END_SECONDS = 5
MAX_ANNOUNCED = 256


@dataclass(frozen=True)
class ChainFailure:
    """The mods gave no answer. The gate's stands, unless one of them is required."""

    message: str
    blocks: bool


@dataclass(frozen=True, eq=False)
class Announced:
    """An agent's hook has seen a call to a mod's tool, which is about to come in through `modgate mcp`."""

    flow: Flow
    tool: str
    event: Event
    agent_id: str
    was_asked: bool


class Sessions:
    def __init__(self, guard: Guard) -> None:
        self.guard, self.live = guard, Live()
        self.flows: dict[str, Flow] = {}
        self.announced: deque[Announced] = deque(maxlen=MAX_ANNOUNCED)
        self._engine: Mods | None = None
        self._ending: set[asyncio.Task[None]] = set()
        self._settings: ModSettings | None = None
        self._bundled: Sequence[tuple[Path, bool]] = ()
        """The folders of the bundle's mods, and whether each is required."""

    def engine(self, own: ModSettings | None = None) -> "Mods | None":
        """The engine, following the settings as they are now. None while it has nothing to load for a session."""
        guard = self.guard
        settings, fleet = guard.config.get().mods, guard.fleet.get()
        bundled = fleet.mods if fleet else ()
        has_mods = bool(settings.plugin_dirs or bundled or (own and own.plugin_dirs))
        if (has_mods or self._engine) and (settings is not self._settings or bundled != self._bundled):
            from modgate_engine.mods.sandbox.catalog import ModFolder
            from modgate_engine.mods.session.manager import Mods

            if self._engine is None:
                self._engine = Mods(settings, guard.home.state / "mods", self._decide, vet=self._admit)
                self._engine.foresee, self._engine.save_option = self._foresee, self._save_option
            self._engine.configure(settings, [ModFolder(folder, required, "prepend") for folder, required in bundled])
            self._settings, self._bundled = settings, bundled
        if self._engine:
            self._engine.catalog.terms = fleet and allowed_mods(fleet.pack)
        return self._engine if has_mods else None

    def begin(
        self,
        engine: "Mods",
        session: LiveSession,
        host: Host,
        env: Mapping[str, str],
        interactive: bool,
        own: ModSettings | None = None,
        asker: Asker | None = None,
    ) -> Flow:
        session.mods = engine.session(session.id, host, cwd=session.cwd, env=env, settings=own, interactive=interactive)
        flow = self.flows[session.id] = Flow(session.mods, self.guard, asker)
        self.live.changed()
        return flow

    async def end(self, session: LiveSession, reason: str) -> None:
        if self.live.sessions.get(session.id) is not session:
            return
        flow = self.flows.pop(session.id, None)
        self.live.remove(session)
        if flow:
            self.forget_announced(flow)
            ending = asyncio.create_task(flow.mods.end(reason))
            self._ending.add(ending)
            ending.add_done_callback(self._ending.discard)
            await asyncio.wait([ending])

    def claim(self, tool: str, arguments: Mapping[str, Value]) -> Announced | None:
        found = next((one for one in self.announced if (one.tool, one.event.input) == (tool, arguments)), None)
        if found:
            self.announced.remove(found)
        return found

    def forget_announced(self, flow: Flow) -> None:
        self.announced = deque((one for one in self.announced if one.flow is not flow), MAX_ANNOUNCED)

    def failure(self, error: Exception) -> ChainFailure:
        if isinstance(error, RequiredModError):
            return ChainFailure(f"modgate: {redact_text(str(error))}", blocks=True)
        if isinstance(error, TimeoutError):
            cause = f"they gave no answer within {CHAIN_SECONDS} s"
        elif isinstance(error, ModgateError):
            cause = redact_text(str(error)).rstrip(".")
        else:
            log_fault(error)
            cause = f"{type(error).__name__}; see {self.guard.home.state}/daemon.log"
        if any(required for _, required in self._bundled):
            return ChainFailure(f"modgate: the mods failed, and one of them is required: {cause}.", blocks=True)
        return ChainFailure(f"modgate: the mods were skipped: {cause}.", blocks=False)

    async def close(self) -> None:
        """Sessions that are already ending get to finish, since closing the engine stops their mods."""
        if self._engine:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(END_SECONDS):
                    await asyncio.gather(*self._ending)
                    await self._engine.close()

    def _admit(self, folder: Path) -> str:
        from modgate_adapter.modstore.admission import admit

        return admit(self.guard.home, self.guard.fleet.get(), folder)

    async def _save_option(self, mod: str, name: str, value: Value) -> None:
        from modgate_adapter.modstore.configured import set_options

        try:
            await asyncio.to_thread(set_options, self.guard.home, mod, {name: value})
        except ModgateError as error:
            raise Refusal(str(error)) from None
        self.engine()

    async def _foresee(self, event: Event) -> Decision:
        ruling = await asyncio.to_thread(self.guard.check, event)
        return replace(ruling.decision, effect=ruling.delivered)

    def _refuse_held(self, event: Event, name: str, excess: str) -> Decision:
        """No rule takes part, so the record has the redacted call but no facts."""
        reason = f"{name} is held to what it declared, so it may not {redact_text(excess)}."
        finding = Finding(holding.MOD_HELD, "deny", reason, f"`modgate mods hold {name}` takes what it declares now.")
        decision = Decision("deny", (finding,), input=self.guard.check(event).decision.input)
        self.guard.recorder.append(Record.of(event, decision, "deny", FACTS_VERSION))
        return decision

    async def _decide(self, event: Event) -> Decision:
        """Decide what a mod does through `$`. The effect is `pass` or `deny`."""
        name = event.mod.name if event.mod else ""
        is_bundled = any(folder.name == name for folder, _ in self._bundled)  # A user cannot tie a bundle's mod down.
        hold = None if is_bundled else self.guard.config.get().mods.hold.get(name)
        if hold and (excess := holding.excess(hold, event)):
            return await asyncio.to_thread(self._refuse_held, event, name, excess)
        flow = self.flows.get(event.session)
        ruling = await self.guard.rule(event, asker=flow.asker if flow else None)
        return replace(ruling.decision, effect=ruling.delivered)
