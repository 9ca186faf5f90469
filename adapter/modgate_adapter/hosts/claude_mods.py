"""Finds the mods that Claude Code loads itself and that can overrule a hook."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from modgate_adapter.hosts.wiring import Site, setting

# `tool.check` decides after the hooks, and `classic.PreToolUse` stands above them. A glob hears either.
_OVERRULING = re.compile(
    r"""["'`](?:tool\.check|classic\.PreToolUse|(?:tool|classic)\.\*)["'`]|\bon\(\s*["'`]\*["'`]"""
)
_SOURCE = re.compile(r"(?<!\.test)(?<!\.d)\.[cm]?[jt]sx?$")


def overruling_mods(folder: Path, site: Site, settings: list[Path]) -> list[Path]:
    """`folder` is Claude Code's own. Of its `settings` files, a later one wins."""
    enabled: dict[str, bool] = {}
    extra = [site.env.get("CLAUDE_CODE_PLUGIN_DIRS", "")]
    for path in settings:
        listed = setting(path, "enabledPlugins")
        enabled |= {name: bool(on) for name, on in listed.items()} if isinstance(listed, dict) else {}
        extra.append(str(setting(path, "env", "CLAUDE_CODE_PLUGIN_DIRS") or ""))
    roots = [Path(path).expanduser() for paths in extra for path in paths.split(os.pathsep) if path]
    roots += [*folder.glob("skills/*"), *site.project.glob(".claude/skills/*"), *_installed(folder, enabled)]
    return [root for root in dict.fromkeys(roots) if setting(root / "hooks/hooks.json", "modules") and _overrules(root)]


def _installed(folder: Path, enabled: dict[str, bool]) -> Iterator[Path]:
    index = setting(folder / "plugins/installed_plugins.json", "plugins")
    index = index if isinstance(index, dict) else {}
    for name in index | enabled:
        if not enabled.get(name, True):
            continue
        copies = index.get(name) if isinstance(index.get(name), list) else [index.get(name)]
        paths = [copy.get("installPath") for copy in copies or () if isinstance(copy, dict)]
        plugin, _, marketplace = name.partition("@")
        cache = folder / "plugins/cache" / marketplace / plugin
        yield from [Path(path) for path in paths if isinstance(path, str)] or [cache, *cache.glob("*")]


def _overrules(root: Path) -> bool:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
        for path in (Path(parent, name) for name in names if _SOURCE.search(name)):
            if path.is_file() and _OVERRULING.search(path.read_text(encoding="utf-8", errors="replace")):
                return True
    return False
