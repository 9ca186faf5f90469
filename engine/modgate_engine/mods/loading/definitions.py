"""The commands and types of subagent that a mod defines in Markdown files."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from modgate_engine import markdown
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import read_text
from modgate_engine.mods.types import Object

MAX_FILES = 200


@dataclass(frozen=True)
class Definition:
    name: str
    """That of its file."""
    fields: Object | None
    """None if its YAML cannot be read."""
    text: str


def definitions(root: Path, folder: str) -> list[Definition]:
    """Those in a mod's `commands` or `agents`. A file that is too large, or lies outside the mod, is none."""
    found = []
    for path in sorted((root / folder).glob("*.md"))[:MAX_FILES]:
        with contextlib.suppress(ModError):
            found.append(Definition(path.stem, *markdown.split(read_text(root, f"{folder}/{path.name}"))))
    return found
