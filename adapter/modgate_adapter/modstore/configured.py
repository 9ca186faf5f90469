"""The mods that `config.toml` names: listing, adding and removing them."""

import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from modgate_adapter.modstore.powers import powers_of
from modgate_adapter.modstore.store import ModStore, Powers
from modgate_adapter.state.config import editing_config, read_config
from modgate_adapter.state.held_bundle import read_in_force
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import Manifest, read_mod
from modgate_engine.mods.loading.validate import validate
from modgate_engine.mods.settings import Hold, ModSettings


@dataclasses.dataclass(frozen=True)
class ConfiguredMod:
    name: str
    path: str
    source: str = "config"
    """Or `bundle`, or `required` for one of the bundle's that calls cannot go without."""
    version: str = ""
    description: str = ""
    problem: str = ""
    """Why it cannot load, as far as that shows without running it."""
    origin: str = ""
    """Where it was fetched from, if it was."""
    powers: Powers = dataclasses.field(default_factory=dict)
    is_held: bool = False
    notice: str = ""
    """What it wants beyond what it could do when it was added."""


def describe(
    folder: Path, settings: ModSettings, source: str, store: ModStore, admit: Callable[[Path], str]
) -> ConfiguredMod:
    """`admit` raises ModError for a folder that must not load, and otherwise returns a notice or nothing."""
    try:
        manifest = read_mod(folder)
    except ModError as error:
        return ConfiguredMod(folder.name, str(folder), source, problem=str(error))
    origin, notice, report = "", "", validate(folder)
    try:
        notice = admit(folder)
        origin = str(store.pin(folder).origin) if store.holds(folder) else ""
        manifest.options(settings.options.get(manifest.name, {}))
        problem = next(iter(report.errors), "")
    except ModError as error:
        problem = str(error)
    about = (manifest.name, str(folder), source, manifest.version, manifest.description)
    return ConfiguredMod(*about, problem, origin, powers_of(folder, report), manifest.name in settings.hold, notice)


def folder_named(home: Home, name: str) -> Path:
    """The folder of a mod that is added, or that the bundle in force brings. Raises InputError."""
    fleet = read_in_force(home)
    folders = [*(folder for folder, _ in (fleet.mods if fleet else ())), *read_config(home.config).mods.plugin_dirs]
    by_name = {name_of(folder): folder for folder in reversed(folders)}
    if name not in by_name:
        raise InputError(f"There is no mod {name!r}. Those added are: {', '.join(sorted(by_name)) or 'none'}.")
    return by_name[name]


def set_hold(home: Home, name: str, powers: Powers | None) -> None:
    """Hold a mod to these powers, or with None release it."""
    with editing_config(home.config) as document:
        holds = document.setdefault("mods", tomlkit.table()).setdefault("hold", tomlkit.table(is_super_table=True))
        holds.pop(name, None)
        if powers is not None:
            holds[name] = {kind: powers[kind] for kind in Hold.model_fields}


def add_mod(home: Home, folder: Path, options: Mapping[str, str]) -> tuple[Manifest, bool]:
    """Put a mod last in the chain, or only set its options if it is there. Also gives whether it is new."""
    manifest = read_mod(folder.expanduser())
    values = {key: _option_value(manifest, key, text) for key, text in options.items()}
    with editing_config(home.config) as document:
        settings = read_config(home.config).mods
        is_new = not any(_is_same(known, manifest.root) for known in settings.plugin_dirs)
        for known in settings.plugin_dirs if is_new else ():
            if name_of(known) == manifest.name and known.is_dir():
                raise InputError(f"{manifest.name} is already added from {known}. Run `modgate mods remove` first.")
        table = document.setdefault("mods", tomlkit.table())
        if is_new:
            table.setdefault(_folders_key(table), tomlkit.array().multiline(True))
            table[_folders_key(table)].append(str(manifest.root))
        if values:
            manifest.options(settings.options.get(manifest.name, {}) | values)
            table.setdefault("options", {}).setdefault(manifest.name, {}).update(values)
    return manifest, is_new


def set_options(home: Home, name: str, values: Mapping[str, Any]) -> None:
    with editing_config(home.config) as document:
        document.setdefault("mods", tomlkit.table()).setdefault("options", {}).setdefault(name, {}).update(values)


def remove_mod(home: Home, name_or_folder: str) -> ConfiguredMod:
    """Its options stay, for the day it is added again."""
    with editing_config(home.config) as document:
        folders = read_config(home.config).mods.plugin_dirs
        names = [name_of(folder) for folder in folders]
        found = [at for at, name in enumerate(names) if name == name_or_folder]
        found = found or [at for at, folder in enumerate(folders) if _is_same(folder, Path(name_or_folder))]
        if not found:
            known = f"Those added are: {', '.join(names)}." if names else "None is added."
            raise InputError(f"There is no mod {name_or_folder!r} in {home.config}. {known}")
        table: Any = document["mods"]
        for at in reversed(found):
            del table[_folders_key(table)][at]
    return ConfiguredMod(names[found[0]], str(folders[found[0]]))


def move_mod(home: Home, old: Path, new: Path) -> None:
    """Load a mod from another folder, at the same place in the chain."""
    with editing_config(home.config) as document:
        table: Any = document.get("mods")
        for at, folder in enumerate(read_config(home.config).mods.plugin_dirs):
            if _is_same(folder, old):
                table[_folders_key(table)][at] = str(new)


def name_of(folder: Path) -> str:
    try:
        return read_mod(folder).name
    except ModError:
        return folder.name


def _is_same(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _folders_key(table: Mapping[str, Any]) -> str:
    return "pluginDirs" if "pluginDirs" in table else "plugin_dirs"


def _option_value(manifest: Manifest, key: str, text: str) -> Any:
    """Text stays text. Any other value is written as JSON."""
    if (field := manifest.fields.get(key)) is None:
        raise InputError(f"{manifest.name} has no option {key!r}. It has: {', '.join(manifest.fields) or 'none'}.")
    value: Any = [text] if field.multiple else text
    is_list = field.multiple and text.startswith("[")
    if is_list or field.type in ("number", "boolean"):
        try:
            value = json.loads(text if is_list or not field.multiple else f"[{text}]")
        except ValueError:
            raise InputError(f"The option {key} of {manifest.name} must be a {field.type}.") from None
    if field.options is not None and any(one not in field.options for one in (value if field.multiple else [value])):
        raise InputError(f"The option {key} of {manifest.name} is one of: {', '.join(map(str, field.options))}.")
    return value
