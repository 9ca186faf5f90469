"""Mod folders as they are on disk now. Sessions share what is read here, and with it one process for each mod."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakSet

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading import sources
from modgate_engine.mods.loading.manifest import HOOKS_FILE, Manifest, read_mod
from modgate_engine.mods.sandbox.process import Sandbox
from modgate_engine.mods.types import (
    Tier,
)

Vet = Callable[[Path], str | None]
"""Raises ModError for a folder that must not load as it is now, and may return a notice for the person.

It may block, and runs each time a session loads.
"""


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
    is_barred: bool = False
    """The folder was read, but must not load. No earlier version stands in for it."""
    notice: str = ""
    """What the person is told before this version runs."""

    @property
    def is_current(self) -> bool:
        return sources.stamp(self.path, self.watched) == self.stamp


class Catalog:
    def __init__(self, copies: Path | None = None, *, keeps_warm: bool = False, vet: Vet | None = None) -> None:
        self._copies, self._keeps_warm, self._vet = copies, keeps_warm, vet
        self._readings: dict[Path, Reading] = {}
        self._sandboxes: WeakSet[Sandbox] = WeakSet()
        self._lock = asyncio.Lock()
        self.terms: object = None
        """What `vet` goes by, besides the folder. When this changes, live sessions have their mods vetted again."""

    async def read(self, path: Path) -> Reading:
        async with self._lock:
            known = self._readings.get(path)
            if known is None or not known.is_current:
                self._readings[path] = known = await asyncio.to_thread(self._read, path, known)
                if not isinstance(known.mod, ModError):
                    self._sandboxes.add(known.mod[1])
        try:
            notice = await asyncio.to_thread(self._vet, path) if self._vet else None
        except ModError as error:
            return replace(known, mod=error, is_barred=True)
        return replace(known, notice=notice) if notice else known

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
                seen.update(set(manifest.hooks_files) - {HOOKS_FILE})
                graph = sources.read_sources(manifest.root, manifest.module, seen=seen)
                mod = manifest, Sandbox(graph, self._copies, keeps_warm=self._keeps_warm)
            except ModError as error:
                mod = error
            if seen <= watched:
                return Reading(path, watched, stamp, mod)
            watched |= seen
