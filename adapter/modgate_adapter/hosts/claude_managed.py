"""The settings that an organisation gives Claude Code, and what in them switches our hook off."""

import plistlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.parsers.expat import ExpatError

from modgate_adapter.hosts.wiring import Site, setting

Source = Mapping[str, tuple[object, Path]]
"""Each setting's value, and the file that has the last word on it."""


def managed_file(site: Site) -> Path:
    return site.system_folder("etc/claude-code", "ClaudeCode") / "managed-settings.json"


def managed_obstacles(site: Site, folder: Path) -> Iterator[str]:
    """`folder` is Claude Code's own, where it keeps a copy of the settings that its server sends."""
    sources = _sources(site, folder)
    for source in sources:
        if path := _file_that_sets(source, "disableAllHooks"):
            yield f"{path} switches hooks off. Have its `disableAllHooks` removed."
        for key in ("allowManagedHooksOnly", "strictPluginOnlyCustomization") if site.scope != "managed" else ():
            if path := _file_that_sets(source, key):
                yield f"{path} sets `{key}`. Have modgate installed with `--scope managed`."
    leading = next(filter(None, sources[:-1]), None)
    if site.scope != "managed" or not leading or "modgate_adapter" in str(leading.get("hooks")):
        return
    if leading.get("managedSourcesBehavior", ("",))[0] != "merge":
        path = next(iter(leading.values()))[1]
        yield (
            f"Claude Code takes its managed settings from {path}, and so ignores {managed_file(site)}. "
            'Have `"managedSourcesBehavior": "merge"` added to those settings, or copy modgate\'s hooks into them.'
        )


def _sources(site: Site, folder: Path) -> list[Source]:
    """In Claude Code's order of precedence: its server, device management on macOS, then the files."""
    profiles = site.root / "Library/Managed Preferences"
    plists = [place / "com.anthropic.claudecode.plist" for place in (profiles, profiles / site.home.name)]
    drop_ins = sorted(managed_file(site).with_suffix(".d").glob("[!.]*.json"))
    return [_merged([folder / "remote-settings.json"]), _merged(plists), _merged([managed_file(site), *drop_ins])]


def _merged(paths: list[Path]) -> Source:
    return {key: (value, path) for path in paths for key, value in _read(path).items() if key != "$schema"}


def _read(path: Path) -> Mapping[str, object]:
    try:
        settings = plistlib.loads(path.read_bytes()) if path.suffix == ".plist" else setting(path)
    except (OSError, ValueError, ExpatError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _file_that_sets(source: Source, key: str) -> Path | None:
    """`strictPluginOnlyCustomization` may also list what it locks."""
    value, path = source.get(key, (False, None))
    return path if ("hooks" in value if isinstance(value, list) else value) else None
