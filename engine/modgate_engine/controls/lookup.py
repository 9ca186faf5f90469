"""Picks the part of the controls that bears on one call.

regopy searches a list from end to end, at about a millisecond for each thousand entries. So the gate gives the rules
only the checks that could raise a finding, and of each list only the entries that match one of the call's targets. The
rules decide as they would with all of it, which is how stock OPA runs them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from modgate_engine.controls.commands import CommandPattern
from modgate_engine.controls.lists import LISTS, Check, Entry, Facts
from modgate_engine.controls.wildcards import found


class Index:
    """Finds the entries that match a name, in a time that does not grow with the list."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._by_start: dict[str, list[int]] = defaultdict(list)
        self._by_end: dict[str, list[int]] = defaultdict(list)
        self._exact: dict[str, list[int]] = defaultdict(list)
        for number, entry in enumerate(entries):
            # A path's pattern is not spelled as the facts are, so each is tried.
            start, star, rest = ("*" if "base" in entry else entry["pattern"].lower()).partition("*")
            end = rest.rpartition("*")[2]
            table, key = (self._by_end, end) if len(end) > len(start) else (self._by_start, start)
            (table if star else self._exact)[key].append(number)
        self._start_lengths = {len(start) for start in self._by_start}
        self._end_lengths = {len(end) for end in self._by_end}

    def matching(self, name: str) -> list[int]:
        """The places of the entries that match, in order."""
        key = name.lower()
        candidates = {
            *self._exact.get(key, ()),
            *(number for length in self._start_lengths for number in self._by_start.get(key[:length], ())),
            *(number for length in self._end_lengths for number in self._by_end.get(key[-length:], ())),
        }
        return sorted(number for number in candidates if found(self.entries[number]["regex"], name))

    def lists(self, name: str) -> bool:
        """As in .gitignore, the last entry that matches decides."""
        matching = self.matching(name)
        return bool(matching) and not self.entries[matching[-1]].get("negated")


class Lookup:
    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = [
            (check, Index(check["repositories"]), Index([] if check["list"] == "rule" else check["entries"]))
            for check in checks
        ]

    def needed(self, facts: Facts) -> Iterator[Check]:
        is_cut_off = any(gap["kind"] == "limit" for gap in facts["unresolved"])
        for check, repositories, index in self.checks:
            entries = self._bearing(check, index, facts, is_cut_off)
            if entries is None:
                continue
            here = [repositories.entries[n] for remote in facts["remotes"] for n in repositories.matching(remote)]
            if here or not repositories.entries:
                yield check | {"entries": entries, "repositories": here}

    @staticmethod
    def _bearing(check: Check, index: Index, facts: Facts, is_cut_off: bool) -> list[Entry] | None:
        """The entries that the rules need. None if the check can raise no finding."""
        if check["list"] == "rule":
            fits = any(map(CommandPattern(check["entries"]).matches, facts["commands"]))
            return check["entries"] if fits or is_cut_off else None
        targets = LISTS[check["list"]].targets(facts)
        if is_cut_off or any(
            not known or name == "*" or index.lists(name) != check["allows"] for name, known in targets
        ):
            return [index.entries[n] for n in sorted({n for name, _ in targets for n in index.matching(name)})]
        return None
