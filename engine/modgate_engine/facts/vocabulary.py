"""The words by which calls are read, as a pack lists them in `tables/words`: by section, class and group."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from modgate_engine.facts.names import words_of
from modgate_policy import PACK_DIR

VERBS = (
    *("destroy", "remove", "tidy", "fill", "stop", "lock", "grant", "move", "release", "withdraw", "upload"),
    *("pay", "send", "broadcast", "create", "change", "run", "read"),
)
KINDS = (
    *("tooling", "trifle", "item", "document", "data", "database", "infrastructure", "service", "people", "access"),
    *("money", "billing", "campaign", "package", "safeguard"),
)
TARGETS = ("production", "shared", "emulator", "test", "development", "remote")
"""Where a call names several, the first of these holds."""
MARKS = ("forced", "overwriting", "everything", "many", "public", "admin", "zero", "secret", "rehearsal")
CLASSES = {
    "verbs": ("either", *VERBS),
    "objects": KINDS,
    "targets": TARGETS,
    "marks": MARKS,
    "flags": ("prose", "place", "setting", "file", "verbal", "acts", "state", "enabled"),
    "programs": ("plain", "runner", "deployer", "manager", "editor", "library"),
}

Words = tuple[str, ...]
_LONGEST_ENTRY = 5


class Lexicon:
    """One section's entries, each of one or more words, with their classes."""

    def __init__(self, classes: Mapping[str, Mapping[str, str]]) -> None:
        self._entries: dict[Words, tuple[str, ...]] = {}
        for name, entry in _listed(classes):
            if words := words_of(entry):
                self._entries[words] = (*self._entries.get(words, ()), name)
        self._firsts = {words[0] for words in self._entries}
        self._starts = {words[0] for words in self._entries if len(words) > 1}

    def of(self, words: Words) -> str:
        """The class of exactly these words, or empty."""
        return self._entries.get(words, ("",))[-1]

    def at(self, words: Sequence[str], start: int) -> tuple[str, int]:
        """The class and length of the longest entry that begins at `start`."""
        if words[start] not in self._starts:
            return self.of((words[start],)), 1
        for length in range(_LONGEST_ENTRY, 0, -1):
            if start + length <= len(words) and (name := self.of(tuple(words[start : start + length]))):
                return name, length
        return "", 1

    def within(self, words: Words) -> set[str]:
        """The classes of all entries among the words."""
        found: set[str] = set()
        start = len(words) if self._firsts.isdisjoint(words) else 0
        while start < len(words):
            length = self.at(words, start)[1]
            found.update(self._entries.get(words[start : start + length], ()))
            start += length
        return found


class Vocabulary:
    def __init__(self, table: Mapping[str, Any]) -> None:
        self.verbs, self.objects, self.targets, self.marks, self.flags = (
            Lexicon(table.get(section, {})) for section in ("verbs", "objects", "targets", "marks", "flags")
        )
        named = list(_listed(table.get("programs", {})))
        self.programs = {entry: name for name, entry in named if name != "library"}
        self.libraries = {entry for name, entry in named if name == "library"}

    def role_of(self, flag: str) -> str:
        """What a flag's value is. The end of a longer name says so too, as in `--commit-message`."""
        words = words_of(flag)
        endings = (words, words[-2:], words[-1:]) if words and len(words[-1]) > 1 else (words,)
        return next(filter(None, map(self.flags.of, endings)), "")

    @staticmethod
    @cache
    def default() -> "Vocabulary":
        return Vocabulary(json.loads((PACK_DIR / "tables/words/data.json").read_text("utf-8")))

    @staticmethod
    def of(data: Mapping[str, Any]) -> "Vocabulary":
        """That of a pack's data; the default pack's if it has none."""
        table = words_table(data)
        return Vocabulary.default() if table is None else Vocabulary(table)


def words_table(data: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """A table of this name with none of the sections is its author's own, and means nothing here."""
    tables = data.get("tables")
    table = tables.get("words") if isinstance(tables, dict) else None
    return table if isinstance(table, dict) and not CLASSES.keys().isdisjoint(table) else None


def _listed(classes: Mapping[str, Mapping[str, str]]) -> Iterator[tuple[str, str]]:
    return ((name, entry) for name, groups in classes.items() for text in groups.values() for entry in text.split())
