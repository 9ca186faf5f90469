"""Answers the facts' questions about a session. It runs in the evaluator, and reads the journal only when asked.

A file is the session's own if it was last changed while one of the session's calls ran, and that call either named
it and found nobody else's work in it, or ran a program that may write anything and the file was born in such a call.
"""

import os
import stat
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from modgate_adapter.sessions.birth import born
from modgate_adapter.sessions.past import LONGEST_UNENDED_NS, Past, read_past
from modgate_engine.stakes import above, checksum, translated

_PROMPTLY_NS, _AT_ONCE_NS = 2 * 10**9, 20 * 10**6
_MOST_WATCHED = 128
"""How many of the files that the session made last are checked before a program that may write anything."""


class SessionMemory:
    """The engine's `Memory` for one call. `identity` is that call's."""

    def __init__(self, journal: str, identity: str) -> None:
        self._journal, self._identity = journal, identity
        self._other_pasts: dict[str, Past] = {}

    def summary(self) -> dict[str, object]:
        past = self._past
        return {"calls": past.calls, "stops": past.stops, "deletes": past.deletes, "marks": sorted(past.marks)}

    def owns(self, path: str, status: os.stat_result, *, in_git: bool) -> bool:
        past, changed = self._past, status.st_ctime_ns
        old_path = translated(path, past.moves)
        if changed < past.since.get(path, 0):
            return False
        spans = past.ended_around(changed)
        if old_path and any(changed <= past.moved_by.get(folder, 0) for folder in above(path)):
            is_own = True  # Had it held somebody else's work when it was moved, it would be among the carried files.
        elif any(span.names_any(path, old_path) for span in spans):
            # Otherwise a program has put somebody's older file in this place.
            is_own = in_git or bool(old_path) or self._ran_at(status.st_mtime_ns) or self._saw_birth(path, status)
        elif any(span.writes_unseen for span in spans):
            is_own = path in past.made or (not in_git and self._saw_birth(path, status))
        elif path in past.checksums:
            is_own = _has_checksum(path, status, past.checksums[path])
        else:
            is_own = not in_git and self._was_written_at_once(path, status)
        return is_own and not self._is_contested(path, changed)

    def wrote(self, path: str) -> bool:
        if path in self._past.authored or translated(path, self._past.moves) in self._past.authored:
            return True
        try:
            return self._saw_birth(path, os.stat(path))
        except (OSError, ValueError):
            return False

    def origin(self, path: str) -> str:
        return translated(path, self._past.origins)

    def carried(self) -> Iterable[str]:
        return self._past.carried

    def refused(self, unheld: list[str], held: list[str]) -> bool:
        past = self._past
        if not (past.endangered or past.protected):
            return False
        stopped = [past.endangered.get(path) for path in unheld]
        if past.protected:
            stopped += [past.protected.get(folder) for path in (*unheld, *held) for folder in above(path)]
        return any(identity not in (None, self._identity) for identity in stopped)

    def taken_over(self) -> list[str]:
        past, taken = self._past, []
        for path, named in islice(reversed(past.made.items()), _MOST_WATCHED):
            try:
                status = os.lstat(path)
            except OSError:
                continue
            is_as_found = status.st_ctime_ns < named and not past.since[path]
            if is_as_found or status.st_ctime_ns == past.checked.get(path):
                continue
            if stat.S_ISDIR(status.st_mode) or self.owns(path, status, in_git=True):
                past.checked[path] = status.st_ctime_ns
            else:
                taken.append(path)
        return taken

    def has_stashed(self) -> bool:
        return self._past.stashes > 0

    @cached_property
    def _past(self) -> Past:
        return read_past(self._journal)

    def _ran_at(self, moment: int) -> bool:
        return bool(self._past.ended_around(moment))

    def _saw_birth(self, path: str, status: os.stat_result) -> bool:
        """A file that was unpacked or copied may be older than its birth."""
        birth = born(path, status)
        if birth is None or not any(
            span.writes_unseen or span.names_any(path) for span in self._past.ended_around(birth)
        ):
            return False
        return status.st_mtime_ns < birth or self._ran_at(status.st_mtime_ns)

    def _was_written_at_once(self, path: str, status: os.stat_result) -> bool:
        """Whether a file appeared just after a call named it, and has not been touched since."""
        birth, named = born(path, status), self._past.made.get(path)
        if birth is None or named is None or path not in self._past.authored:
            return False
        return 0 <= birth - named <= _PROMPTLY_NS and status.st_ctime_ns - birth <= _AT_ONCE_NS

    def _is_contested(self, path: str, moment: int) -> bool:
        """Whether a call of another session may have written it at that moment."""
        others = [journal for journal, written in self._other_journals if written >= moment - LONGEST_UNENDED_NS]
        return any(
            span.names_any(path) or (span.writes_unseen and span.project in above(path))
            for journal in others
            for span in self._other_past(journal).maybe_around(moment)
        )

    @cached_property
    def _other_journals(self) -> list[tuple[str, int]]:
        with os.scandir(os.path.dirname(self._journal)) as journals:
            return [(found.path, found.stat().st_mtime_ns) for found in journals if found.path != self._journal]

    def _other_past(self, journal: str) -> Past:
        if journal not in self._other_pasts:
            self._other_pasts[journal] = read_past(journal)
        return self._other_pasts[journal]


def _has_checksum(path: str, status: os.stat_result, wanted: str) -> bool:
    if not wanted.startswith(f"{status.st_size}:") or not stat.S_ISREG(status.st_mode):
        return False
    try:
        with open(path, "rb") as file:
            return checksum(file.read()) == wanted
    except OSError:
        return False
