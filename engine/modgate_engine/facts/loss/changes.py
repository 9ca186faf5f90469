"""Turns what was read of a call into the changes that it would make to files on this disk, in their order."""

import filecmp
import os
import re
from collections.abc import Iterator
from itertools import islice

from modgate_engine.facts import limits, places
from modgate_engine.facts.disk.folders import has_wildcard, matching
from modgate_engine.facts.disk.survey import Search, Survey
from modgate_engine.facts.loss.discards import Discards
from modgate_engine.facts.loss.model import TRACKED, Change, Manner
from modgate_engine.facts.loss.writers import reworked_anywhere, written_by
from modgate_engine.facts.model import File
from modgate_engine.facts.trace import Trace
from modgate_engine.stakes import Memory

_COPIERS = frozenset({"cp", "mv", "gcp", "gmv", "ditto", "install", "rsync", "scp"})
_READS_FIRST = frozenset({"echo", "printf", "sponge"})
_REMOVING = frozenset({"drop", "delete", "update", "truncate"})
_UNKNOWN_PART = re.compile(r"\$(?:\w+|[?$])")


def changes_of(trace: Trace, tool: str, survey: Survey, memory: Memory | None) -> list[Change]:
    discards = Discards(trace.commands, survey)
    of_files = list(_FileChanges(trace, tool, survey, discards, memory).read())
    started = list(zip([None, *trace.commands], trace.commands, strict=False))
    of_commands = [*discards.changes(), *(one for pair in started for one in written_by(*pair, survey))]
    has_git = any(command.name == "git" for command in trace.commands)
    if not of_commands and not has_git:
        return of_files
    steps = {command: number for number, command in enumerate(trace.commands, 1)}

    def step_of(change: Change) -> int:
        return change.subject.step if isinstance(change.subject, File) else steps[change.subject]

    changes = sorted([*of_commands, *of_files], key=step_of)
    for change in changes if has_git else ():
        if change.manner in ("delete", "replace") and change.search.paths:
            change.saved = discards.saved_before(step_of(change), steps, change.search.paths[0])
    return changes


class _FileChanges:
    def __init__(self, trace: Trace, tool: str, survey: Survey, discards: Discards, memory: Memory | None) -> None:
        self._trace, self._tool, self._discards, self._memory = trace, tool, discards, memory
        self._survey = survey
        self._used: set[str] = set()  # Files whose content the call has taken up so far, other than to show it.
        self._source: File | None = None
        self._moving: Change | None = None

    def read(self) -> Iterator[Change]:
        for file in self._trace.files:
            if file.place != "local" or not file.known or len(file.path) > limits.PATH:
                self._source = None
                if file.place == "local" and file.access != "read" and file.by and file.step:
                    yield from self._unnamed(file)
            elif file.access == "read":
                self._source, self._moving = file, None
                if file.to != {"output"}:
                    self._used.add(file.path)
            elif "/.git/" not in file.path and not file.path.startswith(("/dev/", "/proc/", "/sys/")):
                yield from self._changes(file)

    def _unnamed(self, file: File) -> Iterator[Change]:
        """A path with a part that is not known may be any file of that shape."""
        root = self._trace.workspace.root
        pattern = _UNKNOWN_PART.sub("*", file.path[len(root) : limits.PATH])
        if file.direct and file.path.startswith(f"{root}/") and file.how != "edit":
            search = Search([root + pattern], is_pattern=True)
            has_a_shape = pattern.strip("/*") and "**" not in pattern
            if file.how == "empty" or (file.access == "delete" and has_a_shape):
                yield Change(file, "delete" if file.access == "delete" else "replace", search)
            elif file.how == "replace" and has_a_shape:
                yield Change(file, "rework", search)
        elif file.how == "edit":
            # As in `grep -l old . | xargs sed -i`, which may change any file.
            yield from reworked_anywhere(self._trace.commands[file.step - 1], self._survey)

    def _changes(self, file: File) -> Iterator[Change]:
        search = Search([file.path], is_pattern=file.extent == "some")
        if file.access == "delete":
            yield Change(file, "delete", search)
            return
        command = self._trace.commands[file.step - 1] if file.step else None
        flags = {flag.name for flag in command.flags} if command and command.name == file.by else set()
        if file.how == "restore":
            yield from filter(None, [self._discards.restored(file, command if file.by == "git" else None)])
        elif file.by == "git" and command and command.operands and command.args[command.operands[0]] == "mv":
            return  # `written_by` pairs its paths.
        elif file.how == "move":
            self._moving = Change(file, "move", search)
            yield self._moving
        elif file.by in _COPIERS and self._source and self._source.step == file.step:
            yield from self._landings(file, self._source, flags)
        elif file.how == "edit" and not file.by:
            yield self._in_database(file)
        elif file.how == "edit" and os.path.isdir(file.path):
            return  # An unpacker, of which `written_by` knows more.
        else:
            yield Change(file, self._manner(file, flags), search)

    def _in_database(self, file: File) -> Change:
        """Opening a database counts as editing it. It is copied only if a statement removes something."""
        target = places.short(file.path, self._trace.workspace).rstrip("/")
        removes = any(one.target == target and one.verb in _REMOVING for one in self._trace.statements)
        return Change(file, "rework" if removes else "extend", Search([file.path, f"{file.path}-wal"]))

    def _manner(self, file: File, flags: set[str]) -> Manner:
        if file.how == "empty" or (file.how == "link" and "--force" in flags and not os.path.isdir(file.path)):
            return "replace"
        if file.how == "replace":
            # A file tool is how an agent edits, and agents' tools insist that it has read the file first.
            is_edit = file.by == self._tool or (file.path in self._used and not self._empties_its_input(file, flags))
            return "rework" if is_edit or self._is_only_if_missing(file) else "replace"
        if file.by == "truncate" and not any(arg.startswith(("+", "-s+", "--size=+")) for arg in self._args(file)):
            return "replace"
        return "rework" if file.how == "edit" else "extend"

    def _args(self, file: File) -> list[str]:
        return self._trace.commands[file.step - 1].args

    def _empties_its_input(self, file: File, flags: set[str]) -> bool:
        """In `sort a > a`, the shell empties the file before it is read."""
        reads_first = file.by in _READS_FIRST or not file.direct or "--output" in flags
        return not reads_first and self._source is not None and self._source.path == file.path

    def _is_only_if_missing(self, file: File) -> bool:
        """As in `[ -f a ] || echo > a`. Conditions are not followed, so the copy is what makes this safe."""
        name = os.path.basename(file.path)
        return any(
            re.search(
                rf"! +-[efs] +\S*{re.escape(name)}|-[efs] +\S*{re.escape(name)}[\"' \]]*\|\|", text[: limits.PATH]
            )
            for text in self._trace.texts["command"]
            if name in text[: limits.PATH]
        )

    def _is_one_file(self, file: File) -> bool:
        return file.how == "replace" and not (file.fresh or has_wildcard(file.path) or os.path.isdir(file.path))

    def _landings(self, file: File, source: File, flags: set[str]) -> Iterator[Change]:
        """A copy writes over only what its source has too."""
        pairs = [(source.path, file.path)]
        folder = os.path.dirname(file.path) if has_wildcard(file.path) else file.path
        if source.extent == "some" or has_wildcard(file.path):
            pattern = source.path if source.extent == "some" else f"{source.path}/*"
            pairs = [(path, f"{folder}/{os.path.basename(path)}") for path in matching(pattern, lambda *_: True)]
        if self._moving and len(pairs) > 1 and "." in os.path.basename(file.path) and self._is_one_file(file):
            # A loop gives every file the same new name, so that only the last is left.
            yield Change(file, "delete", Search([origin for origin, _ in pairs]))
            return
        spares = file.how == "create" or bool(flags & {"--backup", "-b", "--ignore-existing"})
        origin_folder = os.path.dirname(source.path) if source.extent == "some" else source.path
        if not pairs and (os.path.isdir(origin_folder) or not os.path.isdir(folder)):
            yield Change(file, "extend", Search([]))
        elif not pairs:
            # What it copies is not there yet, and may have any names.
            search = Search([folder], tracked_only=True, enters_repositories=False)
            yield Change(file, "extend" if spares else "replace", search, TRACKED)
        for origin, landing in pairs:
            if self._moving and len(pairs) == 1:
                self._moving.landing = landing
            is_version = landing in self._used or bool(self._memory and self._memory.origin(origin) == landing)
            manner: Manner = "extend" if spares else "rework" if is_version else "replace"
            search = Search(_overlaid(origin, landing, origin in self._trace.written))
            yield Change(file, manner, search, source=origin, is_move=self._moving is not None, landing=landing)


def _overlaid(source: str, landing: str, is_rewritten: bool) -> list[str]:
    """The paths at or under `landing` that would get other content."""
    if not os.path.isdir(landing):
        return [] if not is_rewritten and _are_same(source, landing) else [landing]
    inside = (f"{folder}/{name}" for folder, _, names in os.walk(source) for name in names)
    pairs = [(path, landing + path[len(source) :]) for path in islice(inside, limits.SURVEYED_FILES)]
    if len(pairs) == limits.SURVEYED_FILES or not os.path.isdir(source):
        return [landing]
    return [target for path, target in pairs if os.path.isfile(target) and not _are_same(path, target)]


def _are_same(one: str, other: str) -> bool:
    try:
        filecmp.clear_cache()
        return os.path.getsize(one) <= limits.COMPARED_BYTES and filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
