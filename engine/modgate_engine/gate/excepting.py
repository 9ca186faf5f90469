"""Applying exceptions to a decision. One with a scope lifts a rule only if all that raised the rule is in scope."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from modgate_engine.decisions import Decision, RuleException
from modgate_engine.gate.scopes import Place, entries, within

DecideFacts = Callable[[Mapping[str, Any], Mapping[str, Sequence[str]]], Decision]


def excepting(decision: Decision, exceptions: Iterable[RuleException], now: float, decide: DecideFacts) -> Decision:
    """The decision without the findings that `exceptions` cover. `decide` is the gate that made it."""
    live = [exception for exception in exceptions if now < exception.expires]
    decision = decision.excepting(live, now)
    if not (facts := decision.facts):
        return decision
    covered = {
        exception: places
        for exception in live
        if exception.scope and any(map(exception.names, decision.stopped_by))
        if (places := within(exception.scope, decision)) is not None
    }
    everything = frozenset(place for place, _ in entries(facts))
    matches = {layer.name: layer.matches for layer in decision.layers}

    @cache
    def raised_without(left_out: frozenset[Place]) -> Collection[str] | None:
        again = decide(_without(facts, left_out), matches)
        return None if again.facts is None else {finding.id for layer in again.layers for finding in layer.findings}

    def is_covered(rule: str) -> bool:
        fitting = [places for exception, places in covered.items() if exception.names(rule)]
        inside = frozenset[Place]().union(*fitting)
        if not fitting or inside == everything:
            return bool(fitting)
        by_the_rest = raised_without(inside)
        if by_the_rest is None or rule in by_the_rest:
            return False
        # A rule that needs one entry from inside and one from outside, as for `curl | sh`, is raised by neither half.
        lists = {name for name, _ in inside}
        return rule in (raised_without(frozenset(place for place in everything - inside if place[0] in lists)) or ())

    lifted = list(filter(is_covered, decision.stopped_by))
    return decision.lifting(replace(exception, rules=tuple(filter(exception.names, lifted))) for exception in covered)


def _without(facts: Mapping[str, Any], left_out: frozenset[Place]) -> dict[str, Any]:
    lists = {name for name, _ in left_out}
    return {
        name: [entry for at, entry in enumerate(value) if (name, at) not in left_out] if name in lists else value
        for name, value in facts.items()
    }
