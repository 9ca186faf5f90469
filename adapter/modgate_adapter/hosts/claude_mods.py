"""Finds the mods that Claude Code loads by itself, and the values that it stores for them."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from modgate_adapter.hosts.wiring import Site, setting

FOLDERS_VARIABLE = "CLAUDE_CODE_PLUGIN_DIRS"

# `tool.check` decides after the hooks, and `classic.PreToolUse` stands above them. A glob hears either.
_OVERRULING = re.compile(
    r"""["'`](?:tool\.check|classic\.PreToolUse|(?:tool|classic)\.\*)["'`]|\bon\(\s*["'`]\*["'`]"""
)
_SOURCE = re.compile(r"(?<!\.test)(?<!\.d)\.[cm]?[jt]sx?$")


class Plugin(NamedTuple):
    root: Path
    id: str
    """`NAME@MARKETPLACE`, as in `enabledPlugins`. Empty for a folder that the variable names."""
    is_certain: bool = True
    """False for one that is installed, although no settings file here says whether it is on."""


def loaded_mods(folder: Path, project: Path, env: Mapping[str, str], settings: list[Path]) -> list[Plugin]:
    """`folder` is Claude Code's own. Of its `settings` files, a later one wins."""
    enabled: dict[str, bool] = {}
    extra = [env.get(FOLDERS_VARIABLE, "")]
    for path in settings:
        listed = setting(path, "enabledPlugins")
        enabled |= {name: bool(on) for name, on in listed.items()} if isinstance(listed, dict) else {}
        extra.append(str(setting(path, "env", FOLDERS_VARIABLE) or ""))
    found = [Plugin(Path(path).expanduser(), "") for paths in extra for path in paths.split(os.pathsep) if path]
    for root in (*folder.glob("skills/*"), *project.glob(".claude/skills/*")):
        found.append(Plugin(root, f"{setting(root / '.claude-plugin/plugin.json', 'name') or root.name}@skills-dir"))
    found += _installed(folder, enabled)
    are_mods = (one for one in found if enabled.get(one.id, True) and setting(one.root / "hooks/hooks.json", "modules"))
    return list({one.root: one for one in are_mods}.values())


def overruling_mods(folder: Path, site: Site, settings: list[Path]) -> list[Path]:
    return [one.root for one in loaded_mods(folder, site.project, site.env, settings) if _overrules(one.root)]


def stored_values(folder: Path, name: str) -> dict[str, Any]:
    """The mod's `$.store`. Claude Code keeps one for each place that it came from, and this is the latest."""

    def is_its(path: Path) -> bool:
        marketplace, _, digest = path.stem.removeprefix(f"{name}_").rpartition("-")
        return digest == hashlib.sha256(f"{name}@{marketplace}".encode()).hexdigest()[:12]

    files = sorted(filter(is_its, folder.glob("plugins/store/*.json")), key=os.path.getmtime)
    values = setting(files[-1]) if files else None
    return values if isinstance(values, dict) else {}


def _installed(folder: Path, enabled: dict[str, bool]) -> Iterator[Plugin]:
    index = setting(folder / "plugins/installed_plugins.json", "plugins")
    index = index if isinstance(index, dict) else {}
    for name in index | enabled:
        copies = index.get(name) if isinstance(index.get(name), list) else [index.get(name)]
        paths = [copy.get("installPath") for copy in copies or () if isinstance(copy, dict)]
        plugin, _, marketplace = name.partition("@")
        cache = folder / "plugins/cache" / marketplace / plugin
        roots = [Path(path) for path in paths if isinstance(path, str)] or [cache, *cache.glob("*")]
        yield from (Plugin(root, name, name in enabled) for root in roots)


def _overrules(root: Path) -> bool:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
        for path in (Path(parent, name) for name in names if _SOURCE.search(name)):
            if path.is_file() and _OVERRULING.search(path.read_text(encoding="utf-8", errors="replace")):
                return True
    return False
