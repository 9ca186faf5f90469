"""When an agent writes back a file that it read masked, this puts the file's secrets in place of the placeholders."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from modgate_engine.events import Event
from modgate_engine.facts import DiskWorkspace
from modgate_engine.facts.credentials.disk import known_values
from modgate_engine.redaction.masking import PLACEHOLDER
from modgate_engine.redaction.restoring import MaskedFile

WRITING_TOOLS = ("Write", "Edit", "MultiEdit")

_PATCHED_FILE = re.compile(r"(?m)^(\*\*\* (?:Add|Update|Delete) File:.*\n)")

Files = Callable[[str], MaskedFile]


def writes_a_placeholder(event: Event) -> bool:
    return event.tool in WRITING_TOOLS and PLACEHOLDER.search(repr(event.input)) is not None


def restored_input(event: Event, home: str) -> dict[str, Any] | None:
    """The call's input with its placeholders restored, or None if there is none to restore."""
    given, path = dict(event.input), event.input.get("file_path")
    if not isinstance(path, str) or not writes_a_placeholder(event):
        return None
    workspace = DiskWorkspace(event.cwd, home)
    known = known_values(workspace)

    def file(name: str) -> MaskedFile:
        return MaskedFile(workspace.read(os.path.join(event.cwd, name)) or "", known)

    if isinstance(content := given.get("content"), str):
        lines = content.split("\n")
        given["content"] = _patch(content, file) if event.paths else "\n".join(file(path).restored(lines))
    elif isinstance(edits := given.get("edits"), list):
        edited = file(path)
        given["edits"] = [_edit(edit, edited) if isinstance(edit, Mapping) else edit for edit in edits]
    else:
        given = _edit(given, file(path))
    return None if given == event.input else given


def _edit(edit: Mapping[str, Any], file: MaskedFile) -> dict[str, Any]:
    match edit:
        case {"old_string": str(old), "new_string": str(new)}:
            old, new = file.restored_edit(old, new)
            return {**edit, "old_string": old, "new_string": new}
    return dict(edit)


def _patch(patch: str, file: Files) -> str:
    """Restore the placeholders in an `apply_patch` patch. Each file has a header, then lines led by +, - or a space."""
    opening, *parts = _PATCHED_FILE.split(patch)
    for header, body in zip(parts[::2], parts[1::2], strict=True):
        patched = file(header.partition(":")[2].strip())
        opening += header + (body if "\n*** Move to:" in f"\n{body}" else _hunks(body, patched, "Add" in header[:8]))
    return opening


def _hunks(body: str, file: MaskedFile, replaces_all: bool) -> str:
    lines = body.split("\n")
    sides = [[number for number, line in enumerate(lines) if line.startswith((" ", mark))] for mark in "-+"]
    old, new = ([lines[number][1:] for number in side] for side in sides)
    restored = (old, file.restored(new)) if replaces_all else file.restored_change(old, new)
    for numbers, texts in zip(sides, restored, strict=True):
        for number, text in zip(numbers, texts, strict=True):
            mark = lines[number][0]
            lines[number] = mark + text.replace("\n", f"\n{mark}")
    return "\n".join(lines)
