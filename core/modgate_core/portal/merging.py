"""Joining two people's changes to the same files. No I/O.

JSON is joined key by key, and any other text line by line. Where both changed the same thing, the caller's own
change is taken, and the place is named as a clash.
"""

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from modgate_core.portal.diffs import MAX_COMPARED_LINES, shared_start

_ABSENT = object()


@dataclass(frozen=True)
class Clash:
    path: str
    place: str
    """A key such as `modes.git.*`, or the lines. It is empty if one side deleted or replaced the whole file."""


class _Edit(NamedTuple):
    """The base's lines from `start` up to `end` became `lines`."""

    start: int
    end: int
    is_ours: bool
    lines: list[str]


def merge(
    base: Mapping[str, str], ours: Mapping[str, str], theirs: Mapping[str, str]
) -> tuple[dict[str, str], list[Clash]]:
    """The files with both sides' changes to `base`, and the places where ours displaced theirs."""
    files, clashes = {}, list[Clash]()
    for path in sorted({*base, *ours, *theirs}):
        text, places = _merge_file(path, base.get(path), ours.get(path), theirs.get(path))
        clashes += [Clash(path, place) for place in places]
        if text is not None:
            files[path] = text
    return files, clashes


def _merge_file(path: str, base: str | None, ours: str | None, theirs: str | None) -> tuple[str | None, list[str]]:
    if ours in (base, theirs):
        return theirs, []
    if theirs == base:
        return ours, []
    if path.lower().endswith(".json"):
        try:
            values = [json.loads((text or "{}").removeprefix("\ufeff")) for text in (base, ours, theirs)]
            places: list[str] = []
            return json.dumps(_merge_values(values, "", places), indent=2, ensure_ascii=False) + "\n", places
        except (ValueError, RecursionError):
            pass  # A draft need not be valid, and its lines can still be joined.
    if ours is None or theirs is None:
        return ours, [""]
    return _merge_lines(*(_lines(text) for text in (base or "", ours, theirs)))


def _merge_values(sides: list[object], place: str, clashes: list[str]) -> object:
    base, ours, theirs = sides
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    objects = [side for side in ({} if one is _ABSENT else one for one in sides) if isinstance(side, dict)]
    if len(objects) < len(sides):
        clashes.append(place)
        return ours
    merged = {
        key: _merge_values([one.get(key, _ABSENT) for one in objects], f"{place}.{key}".removeprefix("."), clashes)
        for key in objects[2] | objects[1]
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _merge_lines(base: list[str], ours: list[str], theirs: list[str]) -> tuple[str, list[str]]:
    our_edits = _edits(base, ours, is_ours=True)
    kept, clashes = list(our_edits), []
    for edit in _edits(base, theirs, is_ours=False):
        rivals = [own for own in our_edits if _overlap(own, edit)]
        if not rivals:
            kept.append(edit)
        elif rivals != [edit._replace(is_ours=True)]:
            clashes.append(f"line {edit.start + 1}")
    lines, reached = list[str](), 0
    for edit in sorted(kept):
        lines += base[reached : edit.start] + edit.lines
        reached = edit.end
    return "".join(f"{line}\n" for line in lines + base[reached:]), clashes


def _overlap(one: _Edit, other: _Edit) -> bool:
    """Two different insertions at one place do not overlap, so that rules which both sides add are all kept."""
    return (one.start < other.end and other.start < one.end) or one._replace(is_ours=other.is_ours) == other


def _edits(base: list[str], changed: list[str], is_ours: bool) -> list[_Edit]:
    start = shared_start(base, changed)
    end = shared_start(base[start:][::-1], changed[start:][::-1])
    old, new = base[start : len(base) - end], changed[start : len(changed) - end]
    if max(len(old), len(new)) > MAX_COMPARED_LINES:
        return [_Edit(start, start + len(old), is_ours, new)]
    return [
        _Edit(start + old_start, start + old_end, is_ours, new[new_start:new_end])
        for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
