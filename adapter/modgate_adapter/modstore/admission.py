"""Whether a mod's folder may load on this machine now."""

from pathlib import Path

from modgate_adapter.modstore import powers
from modgate_adapter.modstore.configured import name_of
from modgate_adapter.modstore.fetching import content
from modgate_adapter.modstore.store import ModStore
from modgate_adapter.state.held_bundle import InForce
from modgate_adapter.state.home import Home
from modgate_engine.bundles.source import allowed_mods
from modgate_engine.errors import InputError
from modgate_engine.mods.errors import ModError


def admit(home: Home, fleet: InForce | None, folder: Path) -> str:
    """Raises ModError if the mod must not load. Returns what the person should hear before it runs, if anything."""
    ModStore(home).vet(folder)
    if fleet and folder not in (bundled for bundled, _ in fleet.mods):
        _check_listed(folder, allowed_mods(fleet.pack))
    return powers.news(home, folder)


def _check_listed(folder: Path, allowed: list[str] | None) -> None:
    name = name_of(folder)
    if allowed is None or name in allowed:
        return
    try:
        entry = f"{name}@{content.digest(folder)}"
    except (InputError, OSError):
        entry = name
    if not any("@" in one and entry.startswith(one) for one in allowed):
        raise ModError(f"Your organisation's policy does not allow it. An admin can add {entry} to `allowed_mods`.")
