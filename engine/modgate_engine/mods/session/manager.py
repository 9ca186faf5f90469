"""The mods of a whole daemon. Use it from one event loop."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from modgate_engine.mods.api.scope import Decide
from modgate_engine.mods.api.store import STORE_FILE, Store
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.sandbox.catalog import Catalog, ModFolder, Vet
from modgate_engine.mods.session.session import ModSession, Shared
from modgate_engine.mods.settings import ModSettings

_WATCH_SECONDS = 0.5


class Mods(Shared):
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
        super().__init__(settings, tuple(extra), decide, Store(state / STORE_FILE), Catalog(state / "running", vet=vet))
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
                roster = session.roster
                if roster.has_loaded and not roster.is_current(session.folders) and not roster.is_changing_options:
                    session.spawn(session.start())
