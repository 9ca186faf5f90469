"""What a plugin defines in Markdown files that open with YAML: commands, types of subagent and skills."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import read_text
from modgate_engine.mods.types import Object

MAX_FILES = 200

_FRONTMATTER = re.compile(r"---\r?\n(.*?)\r?\n---(?:\r?\n|$)", re.DOTALL)
_LOOSE_FIELD = re.compile(r"^([\w-]+): *(.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    text: str
    fields: Object

    def words(self, key: str) -> list[str] | None:
        """A list, which may also be written as one text with commas."""
        value = self.fields.get(key)
        parts = value.split(",") if isinstance(value, str) else value
        return [part.strip() for part in parts if part.strip()] if isinstance(parts, list) else None


def parsed(name: str, text: str) -> Definition:
    """`name` stands unless the text gives another."""
    head = _FRONTMATTER.match(text)
    fields = _fields(head[1]) if head else {}
    return Definition(str(fields.get("name") or name), text[head.end() if head else 0 :].strip(), fields)


def definitions(root: Path, folder: str) -> list[Definition]:
    """Those in a mod's `commands` or `agents`. A file that is too large, or lies outside the mod, is none."""
    found = []
    for path in sorted((root / folder).glob("*.md"))[:MAX_FILES]:
        with contextlib.suppress(ModError):
            found.append(parsed(path.stem, read_text(root, f"{folder}/{path.name}")))
    return found


def _fields(head: str) -> Object:
    import yaml

    try:
        entries = yaml.safe_load(head).items()
    except (yaml.YAMLError, AttributeError, ValueError, RecursionError):
        # Authors often leave a colon in a description unquoted. Dropping `tools` for that would lift its limit.
        return dict(_LOOSE_FIELD.findall(head))
    return {str(key): value for key, value in entries if _is_flat(value)}


def _is_flat(value: object) -> bool:
    """Nested values are left out, because a few aliases can make them endless."""
    is_list = isinstance(value, list) and all(isinstance(part, str) for part in value)
    return is_list or isinstance(value, str | bool | int)
