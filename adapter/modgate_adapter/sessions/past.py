"""What a session's journal adds up to."""

import math
import os
from bisect import bisect_left, insort
from dataclasses import dataclass

from modgate_adapter.sessions.journal import Line, lines
from modgate_engine.errors import InputError
from modgate_engine.stakes import above

LONGEST_UNENDED_NS = 600 * 10**9
"""For how long another session's call may be running, if nothing says that it has ended."""
_MOST_SESSIONS = 64
_MOST_UNENDED = 256


@dataclass(slots=True)
class Span:
    """The time in which one call ran, and what it may have written."""

    start: int
    end: int
    project: str
    names: frozenset[str]
    writes_unseen: bool

    def names_any(self, *paths: str) -> bool:
        return any(not self.names.isdisjoint(above(path)) for path in paths)


class Past:
    def __init__(self) -> None:
        self.calls = self.stops = self.deletes = self.stashes = 0
        self.marks: set[str] = set()
        self.since: dict[str, float] = {}
        """A file holds somebody else's work unless it was last changed after this time."""
        self.made: dict[str, int] = {}
        """When each file was last named by a call and found free of others' work, oldest first."""
        self.authored: set[str] = set()
        self.checksums: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self.moves: dict[str, str] = {}
        self.moved_by: dict[str, int] = {}
        """When each of those moves is known to have been over."""
        self.carried: set[str] = set()
        self.endangered: dict[str, str] = {}
        """Others' work that a stopped call would have lost, with that call's identity."""
        self.protected: dict[str, str] = {}
        """The same for paths that a rule protects, whatever git holds of them."""
        self.checked: dict[str, int] = {}
        """The change time at which a file was last found to be the session's."""
        self._spans: list[Span] = []  # By their ends.
        self._longest = 0
        self._unended: dict[str, Line] = {}
        self._turn_ends: list[int] = []

    def ended_around(self, moment: int) -> list[Span]:
        """The calls that are known to have been running at a moment."""
        first = bisect_left(self._spans, moment, key=lambda span: span.end)
        last = bisect_left(self._spans, moment + self._longest + 1, key=lambda span: span.end)
        return [span for span in self._spans[first:last] if span.start <= moment]

    def maybe_around(self, moment: int) -> list[Span]:
        """Those, and the calls that were let through and of whose end nothing is known."""
        latest_turn = bisect_left(self._turn_ends, moment)
        earliest = max(moment - LONGEST_UNENDED_NS, self._turn_ends[latest_turn - 1] if latest_turn else 0)
        unended = [line for line in self._unended.values() if earliest <= line["at"] <= moment]
        return [*self.ended_around(moment), *(_span(line, moment) for line in unended if line["effect"] == "pass")]

    def add(self, line: Line) -> None:
        if "effect" in line:
            self._decided(line)
        elif "call" not in line:
            insort(self._turn_ends, line["at"])
        elif call := self._unended.pop(line["call"], None):
            span = _span(call, line["at"])
            span.start = max(span.start, line.get("not_before", 0))
            if span.names or span.writes_unseen:
                insort(self._spans, span, key=lambda span: span.end)
                self._longest = max(self._longest, span.end - span.start)
            self.moved_by |= dict.fromkeys(call.get("moves", ()), span.end)
            if call["effect"] != "pass":
                self._went_ahead(call)

    def _decided(self, line: Line) -> None:
        # A call that has waited for an approver is decided a second time.
        if "waits" not in self._unended.get(line.get("call", ""), ()):
            self.calls += line.get("counts", 0)
            self.stops += line.get("stopped", 0)
        self.marks.update(line.get("marks", ()))
        if line["effect"] != "pass":
            self.endangered |= dict.fromkeys(line.get("endangered", ()), line["identity"])
            self.protected |= dict.fromkeys(line.get("protected", ()), line["identity"])
        if line["effect"] == "deny":
            self._unended.pop(line.get("call", ""), None)
            return
        if "call" in line:
            earlier = self._unended.pop(line["call"], None)
            if earlier and line.get("is_rewrite") and earlier["effect"] == "pass":
                self.deletes -= earlier.get("deletes", 0)
            self._unended[line["call"]] = line
            if len(self._unended) > _MOST_UNENDED:
                del self._unended[next(iter(self._unended))]
        self._note_files(line)
        if line["effect"] == "pass":
            self._went_ahead(line)

    def _note_files(self, line: Line) -> None:
        """What is right to assume whether or not the call then runs."""
        for since, name in ((0, "fresh"), (line["at"], "replaced")):
            for path in line.get(name, ()):
                self.since[path] = since
                self.made.pop(path, None)
                self.made[path] = line["at"]
        self.carried.difference_update(line.get("fresh", ()))
        self.carried.update(line.get("carried", ()))
        for path in (*line.get("foreign", ()), *line.get("carried", ())):
            self.since[path] = math.inf
            self.made.pop(path, None)
        self.authored.update(line.get("authored", ()))
        for path in line.get("names", ()):
            self.checksums.pop(path, None)
        self.checksums |= line.get("checksums", {})
        self.moves |= line.get("moves", {})
        self.origins |= {path: origin for path, origin in line.get("origins", {}).items() if origin}

    def _went_ahead(self, line: Line) -> None:
        self.deletes += line.get("deletes", 0)
        self.stashes = max(0, self.stashes + line.get("stashes", 0))
        self.origins |= line.get("origins", {})
        for path in line.get("endangered", ()):
            self.endangered.pop(path, None)
        for path in line.get("protected", ()):
            self.protected.pop(path, None)


_known: dict[str, tuple[Past, int, int]] = {}


def read_past(path: str) -> Past:
    """Reads only what has been added since the last time. Not for two threads at once. Raises InputError."""
    past, inode, read_up_to = _known.pop(path, (Past(), 0, 0))
    try:
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if status.st_ino != inode or status.st_size < read_up_to:
                past, read_up_to = Past(), 0
            content = os.pread(file.fileno(), status.st_size - read_up_to, read_up_to)
    except (FileNotFoundError, NotADirectoryError):
        return Past()
    except OSError as error:
        raise InputError(f"Cannot read the session's memory in {path}: {error.strerror}.") from None
    whole = content[: content.rfind(b"\n") + 1]
    for line in lines(whole):
        past.add(line)
    _known[path] = past, status.st_ino, read_up_to + len(whole)
    if len(_known) > _MOST_SESSIONS:
        del _known[next(iter(_known))]
    return past


def _span(line: Line, end: int) -> Span:
    return Span(line["at"], end, line.get("project", "/"), frozenset(line.get("names", ())), "writes_unseen" in line)
