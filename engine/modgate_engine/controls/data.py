"""Turns a pack's `controls.toml` files into the data that `controls.rego` reads."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from modgate_engine.controls import DATA_VERSION, entries
from modgate_engine.controls.commands import CommandPattern
from modgate_engine.controls.file import read_controls
from modgate_engine.controls.lists import LISTS, ONLY_MEASURE, Check, Entry
from modgate_engine.controls.model import Rule, Section

_READERS: dict[str, Callable[[str], list[Entry]]] = {
    "mcp.allow": entries.tools,
    "network.allow": entries.hosts,
    "git.push_to": entries.repositories,
    "git.protected": entries.branches,
    "packages.deny": entries.packages,
    "packages.registries": entries.hosts,
    "paths.read_only": entries.paths,
    "paths.private": entries.paths,
    "production.kube_contexts": entries.names,
    "production.cloud_profiles": entries.names,
    "production.hosts": entries.hosts,
}


def controls_data(files: Mapping[str, str]) -> dict[str, Any]:
    """`data.controls` for these texts by name. They add up: a call must satisfy each. Raises PolicyError."""
    checks = [check for name, text in files.items() for check in _file_checks(name, text)]
    return {"version": DATA_VERSION, "checks": checks, "only_measure": list(ONLY_MEASURE)}


@lru_cache(maxsize=4)
def _file_checks(file: str, text: str) -> list[Check]:
    sections = read_controls(text, file).sections()
    return [check for name, section in sections for check in _checks(file, name, section)]


def _checks(file: str, name: str, section: Section) -> Iterator[Check]:
    repositories = [entry for written in section.repositories or () for entry in entries.repositories(written)]
    common = Check(
        id=f"controls.{name}",
        file=file,
        list=name,
        effect=section.effect,
        reason=section.reason,
        says="The team's controls stop `%s`.",
        allows=False,
        repositories=repositories,
        entries=[],
    )
    if isinstance(section, Rule):
        yield common | {"id": section.id, "entries": CommandPattern.parse(section.command).forms}
    for key in section.list_names():
        written, kind = getattr(section, key), LISTS[f"{name}.{key}"]
        # An empty list of what is stopped is no list, and so asks about no unknown target either.
        if written or (kind.allows and written is not None):
            listed = [entry for each in written for entry in _READERS[f"{name}.{key}"](each)]
            yield common | {"list": f"{name}.{key}", "says": kind.says, "allows": kind.allows, "entries": listed}
