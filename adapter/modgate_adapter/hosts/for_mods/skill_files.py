"""Skills on disk: each is a folder with a `SKILL.md`, which opens with YAML."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MAX_SKILLS = 1000
MAX_BYTES = 2**20

_FRONTMATTER = re.compile(r"---\r?\n(.*?)\r?\n---(?:\r?\n|$)", re.DOTALL)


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
    import yaml

    text, fields = path.read_text("utf-8-sig", "replace"), {}
    if head := _FRONTMATTER.match(text):
        text = text[head.end() :]
        with contextlib.suppress(yaml.YAMLError, AttributeError, ValueError, RecursionError):
            # Nested values are left out, because a few aliases can make them endless.
            entries = yaml.safe_load(head[1]).items()
            fields = {str(key): value for key, value in entries if isinstance(value, str | bool | int)}
    return Skill(str(fields.get("name") or path.parent.name), text.strip(), source, path, fields)
