"""What a scan has found. Its size depends on how many files, rules and targets there are, never on how many calls."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

MOST_EXAMPLES = 3
MOST_TARGETS = 50_000
MOST_VALUES = 1000
"""Of one kind of credential in one file."""


class Stop(NamedTuple):
    """A call that a rule has objected to. All its text is redacted."""

    tool: str
    summary: str
    rules: tuple[str, ...]
    effect: str
    host: str
    time: str
    cwd: str
    file: str


@dataclass
class Tally:
    files: Counter[str] = field(default_factory=Counter)
    """By host, as `calls` is."""
    calls: Counter[str] = field(default_factory=Counter)
    stopped: int = 0
    undecided: int = 0
    """Calls whose arguments do not fit their tool, or that the gate failed on."""
    damaged: Counter[str] = field(default_factory=Counter)
    """Lines, by file."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why, by file."""
    hits: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Calls, by rule and by what it does: deny, ask, warn or shadow."""
    examples: defaultdict[str, list[str]] = field(default_factory=partial(defaultdict, list))
    credentials: defaultdict[tuple[str, str], set[bytes]] = field(default_factory=partial(defaultdict, set))
    """Digests of the values, by kind and file. They serve only to count each value once, and are never shown."""
    in_use: defaultdict[str, Counter[str]] = field(default_factory=partial(defaultdict, Counter))
    """Calls, by the list of `controls.toml` and by the entry that they need."""
    in_passed_calls: set[tuple[str, str]] = field(default_factory=set)
    """Those entries that a call needs which was not stopped."""
    unresolved: Counter[str] = field(default_factory=Counter)
    """Calls whose target is not known, by list."""

    def add(self, other: "Tally") -> None:
        self.files += other.files
        self.calls += other.calls
        self.stopped += other.stopped
        self.undecided += other.undecided
        self.damaged.update(other.damaged)
        self.unreadable |= other.unreadable
        self.hits += other.hits
        self.unresolved += other.unresolved
        for rule, examples in other.examples.items():
            for example in examples:
                self.show(rule, example)
        for place, digests in other.credentials.items():
            if len(self.credentials[place]) < MOST_VALUES:
                self.credentials[place] |= digests
        for key, counts in other.in_use.items():
            known = self.in_use[key]
            known.update({name: count for name, count in counts.items() if name in known or len(known) < MOST_TARGETS})
        self.in_passed_calls |= {(key, name) for key, name in other.in_passed_calls if name in self.in_use[key]}

    def show(self, rule: str, example: str) -> None:
        if len(self.examples[rule]) < MOST_EXAMPLES and example not in self.examples[rule]:
            self.examples[rule].append(example)
