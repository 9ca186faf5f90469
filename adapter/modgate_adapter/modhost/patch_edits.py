"""A patch in the `apply_patch` format as the calls of `Edit` and `Write` that mods expect, and back again."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

from modgate_engine.mods.types import Object, Value

MAX_EDITS = 100
"""Each edit is a chain that stays open until the patch has run. Past this many, a file's hunks count as one edit."""

_HEADER = re.compile(r"\s*\*\*\* (Add File|Update File|Delete File|Move to):(.+)", re.DOTALL)
_TEXTS = {"Write": ("content",), "Edit": ("old_string", "new_string")}


@dataclass(frozen=True)
class PatchEdit:
    tool: str
    file: str
    """As the patch spells it."""
    header: int
    body: range
    """The numbers of its lines in the patch. A deleted file and the new name of a moved one have none."""
    old: str
    new: str

    def arguments(self, cwd: str, patch: str) -> Object:
        """An `Edit` also carries the whole patch as `content`, which a mod may rewrite."""
        path = {"file_path": os.path.join(cwd, self.file)}
        if self.tool == "Write":
            return path | {"content": self.new}
        return path | {"old_string": self.old, "new_string": self.new, "replace_all": False, "content": patch}

    def rewritten(self, cwd: str, patch: str, e: Mapping[str, Value]) -> str:
        """The patch, with what a mod changed in this edit's arguments."""
        own = self.arguments(cwd, patch)
        changed = {key: e[key] for key in own if isinstance(e.get(key), str) and e[key] != own[key]}
        if self.tool == "Edit" and "content" in changed:
            return str(changed["content"])
        lines, now = patch.split("\n"), own | changed
        if changed.keys() & set(_TEXTS[self.tool]) and (self.body or self.tool == "Write"):
            old, new = ("", now["content"]) if self.tool == "Write" else (now["old_string"], now["new_string"])
            lines[self.body.start : self.body.stop] = [*_signed("-", old), *_signed("+", new)]
        if "file_path" in changed and "\n" not in changed["file_path"]:
            lines[self.header] = f"{lines[self.header].partition(':')[0]}: {changed['file_path']}"
        return "\n".join(lines)


def edits_of(patch: str) -> list[PatchEdit]:
    """One edit for each hunk and each added, deleted or renamed file, in the patch's order."""
    lines = patch.split("\n")
    edits = _edits(lines, by_hunk=True)
    return edits if len(edits) <= MAX_EDITS else _edits(lines, by_hunk=False)


def _edits(lines: list[str], by_hunk: bool) -> list[PatchEdit]:
    headers = {at: found for at, line in enumerate(lines) if (found := _HEADER.match(line))}
    ends = dict(pairwise([*headers, len(lines)]))
    edits = []
    for at, header in headers.items():
        verb, file = header[1], header[2].strip()
        is_moved = at + 1 in headers and headers[at + 1][1] == "Move to"
        start = at + 1 + is_moved
        hunks = [] if verb == "Move to" else _hunks(lines, range(start, ends[start - 1]))
        if hunks and (not by_hunk or verb == "Add File"):
            hunks = [range(hunks[0].start, hunks[-1].stop)]
        for body in hunks or [range(start, start)]:
            old, new = (_side(lines[body.start : body.stop], sign) for sign in "-+")
            is_new_file = verb == "Add File"
            edits.append(PatchEdit("Write" if is_new_file else "Edit", file, at, body, old, new + "\n" * is_new_file))
    return edits


def _hunks(lines: list[str], section: range) -> list[range]:
    """The runs of changed and context lines, between the markers `@@` and `***`."""
    runs = groupby(section, lambda at: not lines[at].startswith(("@@", "***")))
    found = [list(numbers) for is_text, numbers in runs if is_text]
    return [range(run[0], run[-1] + 1) for run in found if any(lines[at].strip() for at in run)]


def _side(hunk: list[str], sign: str) -> str:
    return "\n".join(line[1:] for line in hunk if line[:1] in (sign, " ", ""))


def _signed(sign: str, text: str) -> list[str]:
    return [sign + line for line in text.removesuffix("\n").split("\n")] if text else []
