"""The bundle that an enrolled machine holds: its rules, and its mods as files.

A mod's folder is named by its content, so a mod that did not change is not loaded again.
"""

import contextlib
import hashlib
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from modgate_adapter.state.enrolment import (
    Enrolment,
    Held,
    HeldMod,
    archive_file,
    fleet_folder,
    read_archive,
    read_enrolment,
)
from modgate_adapter.state.home import Home
from modgate_engine.bundles import Bundle, Mod
from modgate_engine.errors import PolicyError
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.files import write_atomically
from modgate_engine.rego.pack import Pack


@dataclass(frozen=True)
class InForce:
    enrolment: Enrolment
    pack: Pack
    mods: tuple[tuple[Path, bool], ...]
    """Each mod's folder, and whether it is required."""
    problem: str = ""


def read_in_force(home: Home) -> InForce | None:
    """None on a machine that is not enrolled. Raises ModgateError, and never falls back to a local policy."""
    enrolment = read_enrolment(home)
    if not enrolment or not (held := enrolment.bundle):
        return None
    mods = tuple((fleet_folder(home) / mod.folder, mod.required) for mod in held.mods)
    if archive := read_archive(home, held):
        content = Bundle.from_trusted(archive).content
        unpack_mods(home, content.mods)
        return InForce(enrolment, content.pack, mods)
    damaged = f"The bundle {archive_file(home, held.digest)} is damaged or gone. `modgate sync` fetches it again."
    with contextlib.suppress(PolicyError, OSError):
        if (kept := Ledger(home.ledger).pack(held.pack)) and kept.digest == held.pack:
            return InForce(enrolment, kept, mods, f"{damaged} Until then the ledger's copy of its rules holds.")
    raise PolicyError(damaged)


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
