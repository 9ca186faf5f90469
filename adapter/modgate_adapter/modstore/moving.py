"""Mods that an agent loads by itself, and what they bring along when they move to modgate."""

import asyncio
import os
from pathlib import Path

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.for_mods.base import OwnMod
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.modstore.configured import set_options
from modgate_adapter.state.config import read_config
from modgate_adapter.state.home import Home
from modgate_engine.facts import project_root
from modgate_engine.mods.api.store import STORE_FILE, Store
from modgate_engine.mods.loading.manifest import misfit, read_mod


def outside_mods(home: Home) -> list[tuple[Host, OwnMod]]:
    """Those that apply in this folder."""
    project = Path(project_root(os.getcwd(), str(home.user)))
    return [
        (host, mod) for host in HOSTS.values() for mod in for_mods(host.name).own_mods(os.environ, home.user, project)
    ]


def warning(host: Host, mod: OwnMod) -> str:
    return (
        f"{host.title} loads {mod.name} by itself, from {mod.root}, so it runs outside modgate's sandbox and gate. "
        f"`modgate mods adopt {mod.name}` moves it here."
    )


def carry_options(home: Home, host: Host, mod: OwnMod) -> list[str]:
    """Copy the options that the mod has in the agent, except those that are set here. Returns what to say."""
    known = read_config(home.config).mods.options.get(mod.name, {})
    unset = {key: field for key, field in read_mod(mod.root).fields.items() if key not in known}
    problems = {key: misfit(unset[key], value) for key, value in mod.options.items() if key in unset}
    lines = [f"Its option {key} was not copied, because it {why}." for key, why in problems.items() if why]
    if values := {key: mod.options[key] for key, why in problems.items() if not why}:
        set_options(home, mod.name, values)
        lines.append(f"Copied its options from {host.title}: {', '.join(values)}.")
    return lines + [
        f"{host.title} keeps the option {key} in its secure storage, which modgate does not read. "
        f"Set it under [mods.options.{mod.name}] in {home.config}."
        for key, field in unset.items()
        if field.sensitive and key not in values
    ]


def carry_store(home: Home, name: str) -> list[str]:
    """Copy what an agent has stored for a mod, unless the mod has stored something here. Returns what to say."""

    async def carry() -> list[str]:
        store = Store(home.state / "mods" / STORE_FILE)
        for host in HOSTS.values():
            values = for_mods(host.name).stored_values(os.environ, home.user, name)
            if values and not await store.keys(name):
                for key, value in values.items():
                    await store.put(name, key, value, None)
                return [f"Copied what {host.title} had stored for {name}."]
        return []

    return asyncio.run(carry())
