"""Mod folders as they are on disk now. Sessions share what is read here, and with it one process for each mod."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakSet

from modgate_engine.mods import sources
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.links import Tier
from modgate_engine.mods.manifest import Manifest, read_mod
from modgate_engine.mods.sandbox import Sandbox

Vet = Callable[[Path], None]
"""Raises ModError for a folder that must not load as it is now. It may block, and runs each time a session loads."""


@dataclass(frozen=True)
class ModFolder:
    """A mod to load. If it is `required`, its failure fails the event instead of being skipped."""

    path: Path
    required: bool = False
    tier: Tier = "user"


@dataclass(eq=False)
class Reading:
    """One version of a folder: a manifest and a sandbox, or why there is none."""

    path: Path
    watched: set[str]
    stamp: sources.Stamp
    mod: tuple[Manifest, Sandbox] | ModError

    @property
    def is_current(self) -> bool:
        return sources.stamp(self.path, self.watched) == self.stamp


class Catalog:
    def __init__(self, copies: Path | None = None, *, keeps_warm: bool = False, vet: Vet | None = None) -> None:
        self._copies, self._keeps_warm, self._vet = copies, keeps_warm, vet
        self._readings: dict[Path, Reading] = {}
        self._sandboxes: WeakSet[Sandbox] = WeakSet()
        self._lock = asyncio.Lock()

    async def read(self, path: Path) -> Reading:
        async with self._lock:
            known = self._readings.get(path)
            if known is None or not known.is_current:
                self._readings[path] = known = await asyncio.to_thread(self._read, path, known)
                if not isinstance(known.mod, ModError):
                    self._sandboxes.add(known.mod[1])
        try:
            if self._vet:
                await asyncio.to_thread(self._vet, path)
        except ModError as error:
            return replace(known, mod=error)
        return known

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for sandbox in list(self._sandboxes)))

    def _read(self, path: Path, earlier: Reading | None) -> Reading:
        # What was watched stays watched: a module that is missing while an editor saves it will be back.
        watched = set(earlier.watched) if earlier else set()
        while True:
            # Stamp first, so that an edit made while we read is noticed. A new file in the graph takes another round.
            stamp, seen = sources.stamp(path, watched), set[str]()
            mod: tuple[Manifest, Sandbox] | ModError
            try:
                manifest = read_mod(path)
                graph = sources.read_sources(manifest.root, manifest.module, seen=seen)
                mod = manifest, Sandbox(graph, self._copies, keeps_warm=self._keeps_warm)
            except ModError as error:
                mod = error
            if seen <= watched:
                return Reading(path, watched, stamp, mod)
            watched |= seen
