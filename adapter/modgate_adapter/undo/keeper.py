"""The daemon's side of undo: keeps copies before a call, and afterwards notes what the call left in their place."""

import contextlib
import threading
from collections import defaultdict
from dataclasses import replace

from modgate_adapter.state.config import UndoSettings
from modgate_adapter.state.home import Home
from modgate_adapter.undo.losses import left_by, look
from modgate_adapter.undo.store import Copy, Entry, Store, UndoError
from modgate_engine.stakes import Stakes

_MOST_UNENDED = 64


class Keeper:
    """Safe for any number of threads. Only `keep` raises, since nothing else decides whether a copy exists."""

    def __init__(self, home: Home) -> None:
        self._store = Store(home.state)
        self._lock = threading.Lock()
        self._unended: defaultdict[str, dict[int, Entry]] | None = None
        self._is_unflushed = False

    def keep(self, entry: Entry, stakes: Stakes, settings: UndoSettings) -> tuple[Entry, list[Copy]]:
        """Raises UndoError."""
        paths = {path: (is_deleted, stakes.checksums.get(path, "")) for path, is_deleted in stakes.copies.items()}
        entry, copies = self._store.keep(entry, paths, stakes.held)
        self._is_unflushed = True
        with self._lock:
            waiting = self._waiting()[entry.session]
            waiting[entry.number] = entry
            if len(waiting) > _MOST_UNENDED:
                del waiting[min(waiting)]
        with contextlib.suppress(UndoError):
            self.trim(settings)
        return entry, copies

    def name(self, entry: Entry, record_id: str) -> None:
        """An entry that has missed its record's id is listed under a number of its own."""
        with contextlib.suppress(UndoError):
            self._store.name(entry, record_id)

    def awaits(self, session: str, ended_call: str) -> bool:
        """Whether `look_back` has anything to do. It reads no disk, but for the first time."""
        with self._lock:
            waiting = self._waiting().get(session, {})
            return any(entry.call == ended_call if ended_call else entry.stage == "open" for entry in waiting.values())

    def look_back(self, session: str, ended_call: str = "") -> None:
        """Note what the session's calls have left. A later change to one of those files is then somebody else's."""
        with self._lock:
            waiting = self._waiting().get(session, {})
            ended = [waiting.pop(entry.number) for entry in list(waiting.values()) if entry.call == ended_call]
            # Calls may run side by side, so the end of one says nothing of the others.
            silent = [] if ended_call else [entry for entry in waiting.values() if entry.stage == "open"]
            waiting |= {entry.number: replace(entry, stage="seen") for entry in silent}
        with contextlib.suppress(UndoError):
            for entry in ended:
                now = {copy.path: (copy.before.digest, look(copy.path).digest) for copy in self._store.copies(entry)}
                afters = {path: None if after == before else after for path, (before, after) in now.items()}
                self._store.note_outcome(entry, "ended", afters)
            for entry in silent:
                afters = {copy.path: left_by(entry, copy) for copy in self._store.copies(entry)}
                self._store.note_outcome(entry, "seen", afters)

    def trim(self, settings: UndoSettings) -> None:
        """Raises UndoError."""
        self._store.trim(settings.keep_days, settings.most_bytes)

    def flush(self) -> None:
        """Raises UndoError."""
        if self._is_unflushed:
            self._is_unflushed = False
            self._store.flush()

    def close(self) -> None:
        self._store.close()

    def _waiting(self) -> defaultdict[str, dict[int, Entry]]:
        """The entries of calls that have not ended, by session. Those of an earlier daemon are in the store."""
        if self._unended is None:
            self._unended = defaultdict(dict)
            with contextlib.suppress(UndoError):
                for entry in self._store.entries(unended=True):
                    if len(self._unended[entry.session]) < _MOST_UNENDED:
                        self._unended[entry.session][entry.number] = entry
        return self._unended
