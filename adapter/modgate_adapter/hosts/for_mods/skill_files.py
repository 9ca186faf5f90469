"""Skills on disk: each is a folder with a `SKILL.md`, which opens with YAML."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modgate_engine import markdown

MAX_SKILLS = 1000
MAX_BYTES = 2**20


@dataclass(frozen=True)
class Skill:
    name: str
    text: str
    source: str
    """Whose it is, in Claude Code's words, such as `projectSettings`."""
    path: Path | None = None
    frontmatter: dict[str, Any] = field(default_factory=dict)


def skills_in(folders: Iterable[tuple[Path, str]]) -> list[Skill]:
    """Each folder comes with the source of its skills. Of two skills with one name, the first counts."""
    files = [(path, source) for folder, source in folders for path in sorted(folder.glob("*/SKILL.md"))]
    found: dict[str, Skill] = {}
    for path, source in files[:MAX_SKILLS]:
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_BYTES:
                skill = _read(path, source)
                found.setdefault(skill.name, skill)
    return list(found.values())


def _read(path: Path, source: str) -> Skill:
    fields, text = markdown.split(path.read_text("utf-8-sig", "replace"))
    fields = fields or {}
    return Skill(str(fields.get("name") or path.parent.name), text, source, path, fields)
