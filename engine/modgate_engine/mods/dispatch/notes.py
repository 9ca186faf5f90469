"""The lines that one session's mods log, and the problems that modgate reports about them."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from modgate_engine.mods.values import printable
from modgate_engine.redaction import mask_secrets, redact_text, start_of

MAX_NOTE_CHARACTERS = 10_000
MAX_NOTES_A_SECOND = 100
_MAX_PROBLEMS = 200

NoteKind = Literal["log", "debug", "toast", "status", "notice", "problem"]


@dataclass(frozen=True)
class Note:
    """One line from or about a mod. `problem` is modgate's own report, such as a skipped hook.

    The text holds no control character but newline and tab.
    """

    mod: str
    kind: NoteKind
    text: str
    timeout_ms: int = 4000


class Notes:
    """Cleans each note, limits how many a mod may send, and hands the rest to `deliver`."""

    def __init__(self, deliver: Callable[[Note], None]) -> None:
        self.problems: list[Note] = []
        self._deliver = deliver
        self._reported: set[tuple[str, str]] = set()
        self._second = 0
        self._in_this_second: Counter[str] = Counter()

    def add(self, mod: str, kind: NoteKind, text: str, timeout_ms: int = 4000) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._in_this_second = second, Counter()
        self._in_this_second[mod] += 1
        if self._in_this_second[mod] > MAX_NOTES_A_SECOND and kind != "problem":
            self.report(mod, "notes", f"{mod} logs over {MAX_NOTES_A_SECOND} lines a second. The rest are dropped.")
            return
        hide = redact_text if kind == "problem" else mask_secrets
        note = Note(mod, kind, start_of(text, MAX_NOTE_CHARACTERS, lambda start: hide(printable(start))), timeout_ms)
        if kind == "problem":
            self.problems = [*self.problems[-_MAX_PROBLEMS:], note]
        self._deliver(note)

    def report(self, mod: str, kind: str, text: str) -> None:
        """Name a problem, once for each kind until the mod is reloaded."""
        if (mod, kind) not in self._reported:
            self._reported.add((mod, kind))
            self.add(mod, "problem", text)

    def forget(self, mod: str) -> None:
        self._reported = {entry for entry in self._reported if entry[0] != mod}
