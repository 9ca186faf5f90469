"""The daemon's one mods engine, made when the first mod is configured, and each session's flow through it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modgate_adapter.daemon.faults import log_fault
from modgate_adapter.daemon.judge import Asker, Judge
from modgate_adapter.daemon.live import LiveSession
from modgate_adapter.hosts.base import CALL_SECONDS
from modgate_adapter.mods.flow import Flow
from modgate_engine.decisions import Decision
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.mods.errors import RequiredModError
from modgate_engine.mods.host import Host
from modgate_engine.mods.settings import ModSettings
from modgate_engine.redaction import redact_text

if TYPE_CHECKING:
    from modgate_engine.mods.manager import Mods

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
    def __init__(self, judge: Judge) -> None:
        self.judge, self.live = judge, judge.live
        self.flows: dict[str, Flow] = {}
        self.announced: deque[Announced] = deque(maxlen=MAX_ANNOUNCED)
        self._engine: Mods | None = None
        self._ending: set[asyncio.Task[None]] = set()
        self._settings: ModSettings | None = None
        self._bundled: Sequence[tuple[Path, bool]] = ()
        """The folders of the bundle's mods, and whether each is required."""

    def engine(self, own: ModSettings | None = None) -> "Mods | None":
        """The engine, following the settings as they are now. None while it has nothing to load for a session."""
        guard = self.judge.guard
        settings, fleet = guard.config.get().mods, guard.fleet.get()
        bundled = fleet.mods if fleet else ()
        has_mods = bool(settings.plugin_dirs or bundled or (own and own.plugin_dirs))
        if (has_mods or self._engine) and (settings is not self._settings or bundled != self._bundled):
            from modgate_adapter.mods.fetching.store import ModStore
            from modgate_engine.mods.manager import ModFolder, Mods

            if self._engine is None:
                self._engine = Mods(settings, guard.home.state / "mods", self._decide, vet=ModStore(guard.home).vet)
            self._engine.configure(settings, [ModFolder(folder, required) for folder, required in bundled])
            self._settings, self._bundled = settings, bundled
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
        flow = self.flows[session.id] = Flow(session.mods, self.judge, asker)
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

    def claim(self, tool: str, arguments: Mapping[str, Any]) -> Announced | None:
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
            cause = f"{type(error).__name__}; see {self.judge.guard.home.state}/daemon.log"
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

    async def _decide(self, event: Event) -> Decision:
        flow = self.flows.get(event.session)
        return await self.judge.effect(event, flow.asker if flow else None)
