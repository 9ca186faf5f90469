"""Claude Code's result for `Write` and `Edit`, for agents that only give a line of text."""

import difflib
import os

from modgate_engine.mods.types import ModEvent, Object
from modgate_engine.redaction import mask_secrets

MAX_COMPARED_LINES = 2000


def overwrites(e: ModEvent, cwd: str) -> bool:
    """Ask before the call runs."""
    path = e.get("file_path")
    return e.get("tool") == "Write" and isinstance(path, str) and os.path.lexists(os.path.join(cwd, path))


def file_result(e: ModEvent, has_overwritten: bool) -> Object | None:
    """The file is not read, since the gate has not let the mod see it."""
    match e:
        case {"tool": "Write", "file_path": str(path), "content": str(content)}:
            kind = "update" if has_overwritten else "create"
            return {"type": kind, "filePath": path, "content": content, "structuredPatch": [], "originalFile": None}
        case {"tool": "Edit", "file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            # A key that has been split into lines is no longer recognised.
            hunk = _hunk(mask_secrets(old).splitlines(), mask_secrets(new).splitlines())
            return {"filePath": path, "oldString": old, "newString": new, "structuredPatch": [hunk]}
    return None


def _hunk(old: list[str], new: list[str]) -> Object:
    """Its lines are counted from the start of the replaced text."""
    changes = [("replace", 0, len(old), 0, len(new))]
    is_short = len(old) + len(new) <= MAX_COMPARED_LINES
    lines = []
    for kind, *ends in difflib.SequenceMatcher(None, old, new).get_opcodes() if is_short else changes:
        before, after = old[ends[0] : ends[1]], new[ends[2] : ends[3]]
        lines += [f"{' ' if kind == 'equal' else '-'}{line}" for line in before]
        lines += [f"+{line}" for line in after if kind != "equal"]
    return {"oldStart": 1, "oldLines": len(old), "newStart": 1, "newLines": len(new), "lines": lines}
