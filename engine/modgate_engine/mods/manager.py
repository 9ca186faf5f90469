"""The mods of a whole daemon. Use it from one event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from modgate_engine.decisions import Decision
from modgate_engine.events import Event
from modgate_engine.mods.catalog import Catalog, ModFolder, Vet
from modgate_engine.mods.host import Host
from modgate_engine.mods.session import ModSession
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.store import Store

__all__ = ["Decide", "ModFolder", "Mods"]

Decide = Callable[[Event], Awaitable[Decision]]
"""Decides and records one effect of a mod. Only `pass` lets it happen, so ask the person before you return."""

_WATCH_SECONDS = 0.5


class Mods:
    """`state` is a folder for what mods store and run from, which the policy must keep them out of.

    `extra` mods, such as a bundle's, come before those of the settings.
    """

    def __init__(
        self,
        settings: ModSettings,
        state: Path,
        decide: Decide,
        extra: Sequence[ModFolder] = (),
        vet: Vet | None = None,
    ) -> None:
        self.settings, self.extra, self.decide = settings, tuple(extra), decide
        self.sessions: dict[str, ModSession] = {}
        self.store = Store(state / "store.sqlite3")
        self.catalog = Catalog(state / "running", vet=vet)
        self._watcher: asyncio.Task[None] | None = None

    @property
    def is_empty(self) -> bool:
        return not self.extra and not self.settings.plugin_dirs

    def configure(self, settings: ModSettings, extra: Sequence[ModFolder] = ()) -> None:
        """Live sessions follow by their next event."""
        self.settings, self.extra = settings, tuple(extra)
        for session in self.sessions.values():
            session.configure()

    def session(
        self,
        id: str,
        host: Host,
        *,
        cwd: str,
        env: Mapping[str, str],
        settings: ModSettings | None = None,
        interactive: bool = False,
    ) -> ModSession:
        """The session of this id, made if need be. Nothing is loaded until it starts. `settings` go over ours."""
        if id not in self.sessions:
            self.sessions[id] = ModSession(self, id, host, cwd, env, settings, interactive)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        return self.sessions[id]

    async def close(self) -> None:
        if self._watcher is not None:
            self._watcher.cancel()
        await asyncio.gather(*(session.end("unload") for session in list(self.sessions.values())))
        await self.catalog.close()

    async def _watch(self) -> None:
        """Reload an edited mod between events too, so that its timers end and its pane is redrawn."""
        while self.sessions:
            await asyncio.sleep(_WATCH_SECONDS)
            for session in self.sessions.values():
                if session.roster.has_loaded and not session.roster.is_current(session.folders):
                    session.spawn(session.start())
