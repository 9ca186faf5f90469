"""A bundle's mods on disk. A mod's folder is named by its content, so one that did not change is not reloaded."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from modgate_adapter.home import Home
from modgate_adapter.sync.state import Held, HeldMod, archive_file, fleet_folder
from modgate_engine.bundles import Mod
from modgate_engine.files import write_atomically


def unpack_mods(home: Home, mods: Mapping[str, Mod]) -> list[HeldMod]:
    """Write whatever file is missing or differs."""
    held = []
    for name, mod in sorted(mods.items()):
        digest = hashlib.sha256(mod.model_dump_json(include={"files"}).encode()).hexdigest()
        held.append(HeldMod(folder=f"mods/{digest[:24]}/{name}", required=mod.required))
        for relative, file in mod.files.items():
            path = fleet_folder(home) / held[-1].folder / relative
            if not _holds(path, file.content):
                write_atomically(path, file.content, 0o700 if file.executable else 0o600)
    return held


def remove_all_but(home: Home, kept: Iterable[Held]) -> None:
    folder = fleet_folder(home)
    wanted = set()
    for bundle in kept:
        wanted |= {archive_file(home, bundle.digest), *((folder / mod.folder).parent for mod in bundle.mods)}
    for path in set(folder.glob("bundles/*")) - wanted:
        path.unlink(missing_ok=True)
    for path in set(folder.glob("mods/*")) - wanted:
        shutil.rmtree(path, ignore_errors=True)


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False
