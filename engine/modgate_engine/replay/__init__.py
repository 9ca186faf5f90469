"""Which past decisions a changed pack would alter. Nothing is run, recorded or read from the disk."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from modgate_engine.controls.lists import LISTS
from modgate_engine.decisions import Effect, LayerResult, Mode, settle
from modgate_engine.evidence.records import Record
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.gate.contained import ContainedGate, compile_apart
from modgate_engine.rego.pack import Pack
from modgate_engine.replay.patterns import PastMatches

__all__ = ["Change", "LayerName", "Replay", "Unknown", "replay"]

LayerName = Literal["base", "user", "project"]


@dataclass(frozen=True)
class Change:
    """A record whose effect or findings would differ. A finding is its id and `deny`, `ask`, `warn` or `shadow`."""

    record: Record
    before: Effect
    after: Effect
    added: tuple[tuple[str, str], ...]
    removed: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Unknown:
    """A record of which replay cannot tell."""

    record: Record
    reason: str


@dataclass
class Replay:
    """The counts cover every record; the two lists hold the first of each kind."""

    changes: list[Change] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    changed: int = 0
    unchanged: int = 0
    cannot_tell: int = 0
    effects: Counter[tuple[Effect, Effect]] = field(default_factory=Counter)
    """How many of the changes go from one effect to another."""
    added: Counter[tuple[str, str]] = field(default_factory=Counter)
    removed: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return self.changed + self.unchanged + self.cannot_tell


class _Outcome(NamedTuple):
    effect: Effect
    findings: frozenset[tuple[str, str]]


def replay(
    records: Iterable[Record],
    pack: Pack,
    layer: LayerName = "base",
    *,
    find_pack: Callable[[str], Pack | None] = lambda digest: None,
    profile: str | None = None,
    modes: Mapping[str, Mode] | None = None,
    keep: int = 200,
    into: Replay | None = None,
) -> Replay:
    """Decide each record again with `pack` as that layer. Its other layers and its exceptions stay as recorded.

    `find_pack` gives a past pack by digest; with it, a pattern that has not changed needs no text. `profile` and
    `modes` are as for a `Gate`. `keep` bounds each list. Records of no decided call are passed over.
    With `into`, the results are added to that report. Raises PolicyError if the pack does not load.
    """
    compile_apart(pack)
    past = PastMatches(pack, cache(find_pack))
    needed = {LISTS[check["list"]].fact for check in pack.controls if check["list"] in LISTS}
    report = into or Replay()
    with ContainedGate(pack, profile=profile, modes=modes, check=False) as gate:
        for record in records:
            if record.decision.facts is not None:
                _count(report, _replay_one(record, gate, layer, past) or _unseen(record, needed), keep)
    return report


def _replay_one(record: Record, gate: ContainedGate, layer: LayerName, past: PastMatches) -> Change | Unknown | None:
    if not 1 <= record.facts_version <= FACTS_VERSION:
        return Unknown(record, f"its facts have version {record.facts_version}, and rules now see {FACTS_VERSION}")
    matched, unsure = past.of(record)
    after = _decide(record, gate, layer, matched)
    # Missing text matters only if a match in it would alter the outcome.
    for names in dict.fromkeys([*((name,) for name in unsure), tuple(unsure)]):
        if names and _decide(record, gate, layer, [*matched, *names]) != after:
            return Unknown(record, f"the pattern {' with '.join(names)} needs text that was redacted or not kept")
    before = _outcome(record, record.decision.layers)
    if after == before:
        return None
    added, removed = sorted(after.findings - before.findings), sorted(before.findings - after.findings)
    return Change(record, before.effect, after.effect, tuple(added), tuple(removed))


def _unseen(record: Record, needed: set[str]) -> Unknown | None:
    """A control finds nothing in a record from before its facts existed, whatever the call reached."""
    facts = record.decision.facts or {}
    if (missing := sorted(needed - facts.keys())) and (facts.get("commands") or facts.get("urls")):
        return Unknown(record, f"it was recorded before the facts had {' or '.join(missing)}")
    return None


def _decide(record: Record, gate: ContainedGate, layer: LayerName, matches: list[str]) -> _Outcome:
    decision = gate.decide_facts(record.decision.facts or {}, {"base": matches})
    if not decision.layers:
        return _Outcome("deny", frozenset((finding.id, "deny") for finding in decision.findings))
    others = [result for result in record.decision.layers if result.name != layer]
    return _outcome(record, (*others, replace(decision.layers[0], name=layer)))


def _outcome(record: Record, layers: tuple[LayerResult, ...]) -> _Outcome:
    effect, in_force = settle(layers, record.decision.exceptions)
    shadowed = {(rule, "shadow") for result in layers for rule, mode in result.modes.items() if mode == "shadow"}
    return _Outcome(effect, frozenset({(finding.id, str(finding.effect)) for finding in in_force} | shadowed))


def _count(report: Replay, result: Change | Unknown | None, keep: int) -> None:
    if isinstance(result, Change):
        report.changed += 1
        report.changes += [result] if len(report.changes) < keep else []
        report.added.update(result.added)
        report.removed.update(result.removed)
        if result.before != result.after:
            report.effects[result.before, result.after] += 1
    elif isinstance(result, Unknown):
        report.cannot_tell += 1
        report.unknown += [result] if len(report.unknown) < keep else []
    else:
        report.unchanged += 1
