"""Claude Code's `marketplace.json`. The file is Claude Code's, so unknown keys pass."""

import posixpath
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from modgate_adapter.modstore.fetching.origins import MARKETPLACE_FILE, Origin, git_url
from modgate_engine.errors import InputError
from modgate_engine.mods.loading.manifest import read_text

MAX_NAMES_SHOWN = 40


class _Entry(BaseModel):
    name: str
    source: Any = None


class _Metadata(BaseModel):
    plugin_root: str = Field("", alias="pluginRoot")


class _Marketplace(BaseModel):
    plugins: list[_Entry]
    metadata: _Metadata = _Metadata()


def find_entry(root: Path, origin: Origin) -> tuple[str, str | Origin]:
    """The entry's name, and its folder in the marketplace or its own repository. An only entry needs no name."""
    if not (root / MARKETPLACE_FILE).is_file():
        raise InputError(f"{origin.place} is no marketplace: it has no {MARKETPLACE_FILE}.")
    try:
        marketplace = _Marketplace.model_validate_json(read_text(root, MARKETPLACE_FILE))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"])
        raise InputError(f"{MARKETPLACE_FILE} of {origin.place}: {place}{first['msg']}.") from None
    found = [entry for entry in marketplace.plugins if origin.entry in ("", entry.name)]
    if len(found) == 1:
        return found[0].name, _source(found[0], marketplace.metadata.plugin_root, origin)
    if origin.entry and found:
        raise InputError(f"{origin.place} lists {origin.entry} more than once. Add it by its own URL.")
    names = [entry.name for entry in marketplace.plugins]
    listed = ", ".join(names[:MAX_NAMES_SHOWN]) + ", and more" * (len(names) > MAX_NAMES_SHOWN)
    lead = f"has no entry {origin.entry}" if origin.entry else f"is a marketplace: write NAME@{origin.place}"
    raise InputError(f"{origin.place} {lead}. It lists: {listed or 'nothing'}.")


def _source(entry: _Entry, plugin_root: str, marketplace: Origin) -> str | Origin:
    match entry.source:
        case str(folder):
            return folder if folder.startswith(".") else posixpath.join(plugin_root, folder)
        case {"source": "github", "repo": str(address)} | {"source": "url" | "git-subdir", "url": str(address)}:
            ref, path = entry.source.get("sha") or entry.source.get("ref"), entry.source.get("path")
            origin = Origin(place=git_url(address), ref=str(ref or ""), path=str(path or ""))
            if origin.is_local and not marketplace.is_local:
                raise InputError(f"The entry {entry.name} of a remote marketplace points into this machine.")
            return origin
        case {"source": str(kind)} if kind not in ("github", "url", "git-subdir"):
            raise InputError(
                f"The source of {entry.name} is `{kind}`, and modgate fetches only from git. "
                "Get its files yourself, and add their folder."
            )
    raise InputError(f"The entry {entry.name} of {marketplace.place} has no complete `source`.")
