"""Looks on the disk for a listed path that a call reaches without naming it: in a folder, by a wildcard or by a link.

What is found goes into the layer's `matches`, as the answers of its patterns do, so the record holds it and the rules
still decide. A workspace without a disk is taken to have each folder that a list names.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from modgate_engine.controls.lists import gives_content
from modgate_engine.controls.lookup import Index, Lookup
from modgate_engine.controls.wildcards import found, literal
from modgate_engine.facts import DiskWorkspace, StaticWorkspace
from modgate_engine.facts.credentials.selection import Selection, selection_of
from modgate_engine.facts.model import Command, Extent, File
from modgate_engine.facts.places import short, within
from modgate_engine.facts.plain import plain
from modgate_engine.facts.programs.table import find_program
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction import redact_text

MOST_LOOKED_AT = 5000
"""Files and folders for one list in one call, nearest first."""

_MOST_NAMED = 200
_NOT_SEARCHED = frozenset({".git", "node_modules", ".venv", "__pycache__"})
_WRITING_FLAGS = frozenset({"--write", "-w", "--fix", "-i", "--in-place", "--inplace"})
_READ_IN_CODE = re.compile(
    r"(?i)(?:(?:read|load|open|parse|connect|csv)\w{0,30}\(|from )\s*['\"]([^'\"\n]{1,500})['\"]"
)
_VARIABLE = re.compile(r"\$(?:\w+|\?)")
_WILDCARD = re.compile(r"/\*\*(?=/)|\*+|\?|\[[^\]/]+\]|.", re.DOTALL)


def paths_beneath(lookup: Lookup, trace: Trace) -> list[str]:
    """One path for each list and program, as `LIST|reaches|PROGRAM|PATH`, or with `may` if part of it is not known."""
    seen: list[str] = []
    for check, _, index in lookup.checks:
        if not check["list"].startswith("paths."):
            continue
        files = _read(trace) if check["list"] == "paths.private" else _changed(trace)
        distinct = {(file.path, file.extent, file.how, file.by): file for file in files if file.place == "local"}
        here = [file for file in distinct.values() if file.path.startswith("/")]
        search, by_program = _Search(index, trace) if here else None, dict[str, str]()
        for file in sorted(here, key=lambda file: not file.known):
            if search and file.by not in by_program and (name := search.first_listed(file)):
                parts = (check["list"], "reaches" if file.known else "may", "" if "|" in file.by else file.by, name)
                by_program[file.by] = "|".join(plain(redact_text(part)) for part in parts)
        seen += by_program.values()
    return seen


def _changed(trace: Trace) -> Iterator[File]:
    yield from (file for file in trace.files if file.access != "read")
    for command in trace.commands:
        if any(flag.name in _WRITING_FLAGS for flag in command.flags):
            yield from _given_to(command, trace, "tree")


def _read(trace: Trace) -> Iterator[File]:
    for file in trace.files:
        if gives_content({"access": file.access, "how": file.how, "to": file.to, "by": file.by}):
            # `git add .` and its like show nothing of what they take from a folder.
            yield file if file.to - {"commit"} or file.how == "move" else replace(file, extent="one")
    for command in trace.commands:
        yield from _given_to(command, trace, "one")
    yield from trace.targets.searched
    # The facts know the standard library's ways to read a file, but not those of pandas and its like.
    texts = (*trace.texts.get("code", ()), *trace.texts.get("query", ()))
    names = (match[1] for code in texts for match in _READ_IN_CODE.finditer(code))
    runners = {(command.folder, command.name) for command in trace.commands if find_program(command.name).language}
    for name in islice(names, _MOST_NAMED):
        yield from (_file(os.path.join(folder, name), by, "one", trace) for folder, by in sorted(runners)[:4])


def _given_to(command: Command, trace: Trace, extent: Extent) -> Iterator[File]:
    """The files that an unknown program or a database's client is given, which are not among the facts' paths."""
    program = find_program(command.name.lower())
    if command.place != "local" or (program.key and "datafile" not in program.operands):
        return
    for word in command.args[:_MOST_NAMED]:
        name = word.partition("=")[2] if word.startswith("-") else word
        if name and not re.search(r"[\0\n$]", name):
            file = _file(os.path.join(command.folder, name), command.name, "some" if "*" in name else extent, trace)
            if trace.workspace.exists(file.path) or ("/" in name and " " not in name):
                yield file


def _file(path: str, by: str, extent: Extent, trace: Trace) -> File:
    real = trace.workspace.resolve(path.replace("\0", "")) if path.startswith("/") else path
    return File(real, "read", "", extent, by, "local", known=True, direct=False)


class _Search:
    def __init__(self, index: Index, trace: Trace) -> None:
        self._index, self._trace, self._workspace, self._left = index, trace, trace.workspace, MOST_LOOKED_AT
        self._in_facts = set(trace.files)
        starts = {".": trace.workspace.root, "~": trace.workspace.home, "/": "/"}
        bases = dict.fromkeys(entry["base"] for entry in index.entries if not entry["negated"])
        self._bases = {base: trace.workspace.resolve(starts[base[0]] + base[1:]) for base in bases}

    def first_listed(self, file: File) -> str:
        name = self._listed(file.path) if file.known else ""
        if name == short(file.path, self._workspace) and file in self._in_facts:
            return ""  # The rules see this one for themselves.
        if not name and (file.extent != "one" or file.how == "move" or not file.known):
            selection = cache(lambda: self._selection(file))
            name = next((name for path in self._under(file) if (name := self._listed(path)) and selection()(path)), "")
        return name

    def _listed(self, path: str) -> str:
        """The path in its short form, or as a folder of the list that holds it would spell it, if that is listed."""
        holding = ((base, real) for base, real in self._bases.items() if within(path, real) and base != "/")
        spelled = (f"{base}{path[len(real) :]}/".lower() for base, real in holding)
        return next(filter(self._index.lists, dict.fromkeys([short(path, self._workspace), *spelled])), "")

    def _selection(self, file: File) -> Callable[[str], bool]:
        """Whether the program takes a file, going by its flags and by what git ignores."""
        flags = (flag for command in self._trace.commands if command.name == file.by for flag in command.flags)
        types = tuple(f"*.{flag.value[:2]}*" for flag in flags if flag.name == "--type" and flag.value)
        selection = replace(selection_of(file, self._trace) or Selection(file.path, included=types), pattern="")
        if file.by == "git":
            selection = replace(selection, ignored=False)

        def is_taken(path: str) -> bool:
            self._left -= 0 if selection.ignored else 50  # Reading git's lists takes as long as fifty files do.
            return selection.takes(path, self._trace)

        return is_taken

    def _under(self, file: File) -> Iterator[str]:
        pattern = file.path if file.known else _VARIABLE.sub("*", file.path)
        top, fits = _pattern(pattern) if file.extent == "some" or not file.known else (file.path, lambda _: True)
        overlapping = (real for real in self._bases.values() if within(real, top) or within(top, real))
        # The deepest first: a list's own folder is quicker to search than the whole project.
        for start in sorted({max(real, top, key=len) for real in overlapping}, key=lambda start: (-len(start), start)):
            if self._workspace.exists(start) is not False:
                yield from filter(fits, self._files(start))

    def _files(self, start: str) -> Iterator[str]:
        workspace = self._workspace
        if not isinstance(workspace, DiskWorkspace) or not workspace.is_folder(start):
            yield start
            described = workspace.files if isinstance(workspace, StaticWorkspace) else ()
            yield from (path for path in described if within(path, start))
            return
        waiting = deque([start])
        while waiting and self._left > 0:
            try:
                with os.scandir(waiting.popleft()) as listing:
                    entries = sorted(islice(listing, self._left), key=lambda entry: entry.name)
            except (OSError, ValueError):
                continue
            for entry in entries:
                self._left -= 1
                if not entry.is_dir(follow_symlinks=False):
                    yield from [entry.path] if self._left >= 0 else ()
                elif entry.name not in _NOT_SEARCHED:
                    waiting.append(entry.path)


def _pattern(pattern: str) -> tuple[str, Callable[[str], bool]]:
    """The folder that a shell's pattern starts in, and a test for the paths at or under its matches."""
    pieces = {"/**": "(/.*)?", "?": "[^/]"}
    regex = "".join(
        pieces.get(piece) or ("[^/]*" if piece[0] == "*" else literal(piece) if len(piece) == 1 else "[^/]")
        for piece in _WILDCARD.findall(re.sub(r"\{[^{}/]*\}|\\", "*", pattern[:1000]))
    )
    return os.path.dirname(re.split(r"[*?\[]", pattern)[0]), lambda path: found(f"^{regex}(/|$)", path)
