"""One layer of the gate: a compiled pack with its patterns."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import re2

from modgate_engine.decisions import Finding, FindingEffect, strictest_first
from modgate_engine.errors import EvaluationError
from modgate_engine.facts import Facts
from modgate_engine.rego.controlled import Controlled
from modgate_engine.rego.evaluator import Evaluator
from modgate_engine.rego.index import index_rules
from modgate_engine.rego.pack import CONTROLS_FILE, DECISION_FILE, RAISED_FILE, Pack
from modgate_engine.rego.screen import ABSENT, Screen
from modgate_engine.rego.thinning import is_default, thinned

_ENTRYPOINT = "modgate/raised"
REMEMBERED_CALLS = 64
_LONGEST_REMEMBERED = 20_000


class Layer:
    """Takes the pack as it is: check a new one first."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        self._controlled = Controlled(pack) if pack.controls else None
        own = self._controlled or pack
        self._index = index_rules(own.modules)
        indexed = {name for names in self._index.entrypoints.values() for name in names}
        self._evaluator = Evaluator(self._index.modules, own.data, [_ENTRYPOINT, *sorted(indexed)])
        self._has_rules = not pack.controls or bool(pack.modules.keys() - {CONTROLS_FILE, DECISION_FILE, RAISED_FILE})
        self._is_default = is_default(pack)
        self._screens: list[Screen] = []
        self._remembered: dict[str, list[Any]] = {}
        self._patterns: dict[str, list[tuple[str, Any]]] = {}
        for name, pattern in pack.data.get("patterns", {}).items():
            self._patterns.setdefault(pattern["on"], []).append((name, re2.compile(pattern["regex"].encode())))

    def screen_builders(self) -> list[Callable[[], None]]:
        """Call these in order, so that ordinary calls are evaluated faster. They take as long as loading the pack."""
        return [partial(self._add_screen, absent) for absent in ABSENT if self._is_default]

    def _add_screen(self, absent: tuple[str, ...]) -> None:
        self._screens.append(Screen(self.pack, absent))

    def matches(self, texts: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
        """The names of this layer's patterns that match one of the texts of their kind."""
        names = set()
        for kind, patterns in self._patterns.items():
            for text in texts.get(kind, ()):
                encoded = text.encode(errors="replace")
                names.update([name for name, regex in patterns if regex.search(encoded)])
        return tuple(sorted(names))

    def found_on_disk(self, found: Facts) -> tuple[str, ...]:
        """Further matches: the paths that this layer's controls list, and that the call reaches unnamed."""
        return tuple(self._controlled.matches(found.trace)) if self._controlled and found.trace else ()

    def raised(self, document: Mapping[str, Any], matches: Sequence[str]) -> tuple[Finding, ...]:
        """The raw findings. Raises EvaluationError."""
        document = {**document, "matches": list(matches)}
        results = self._controlled.raised(document) if self._controlled else []
        if self._has_rules:
            document = thinned(document) if self._is_default else document
            results += self._evaluated(self._index.narrowed(document))
        effects: tuple[FindingEffect, ...] = ("deny", "ask", "warn")
        return strictest_first(
            {_finding(effect, value) for sets in results for effect in effects for value in sets.get(effect, ())}
        )

    def _evaluated(self, document: Mapping[str, Any]) -> list[Any]:
        """An agent runs the same few commands again and again. Their facts are made afresh, and then often the same."""
        key = repr(document)
        results = self._remembered.pop(key, None)
        if results is None:
            screen = next((screen for screen in self._screens if screen.serves(document)), None)
            entrypoints = [_ENTRYPOINT, *self._index.entrypoints_for(document)]
            results = [] if screen and screen.clears(document) else self._evaluator.evaluate_all(entrypoints, document)
        if self._index.is_pure and len(key) <= _LONGEST_REMEMBERED:
            self._remembered[key] = results
            if len(self._remembered) > REMEMBERED_CALLS:
                del self._remembered[next(iter(self._remembered))]
        return results


def _finding(effect: FindingEffect, value: Any) -> Finding:
    fields = value if isinstance(value, dict) else {}
    rule, reason, advice = fields.get("id"), fields.get("reason"), fields.get("advice", "")
    mark = fields.get("mark", "")
    if not (isinstance(rule, str) and isinstance(reason, str) and isinstance(advice, str)):
        raise EvaluationError(f'a rule added a value to `{effect}` that is not {{"id": "...", "reason": "..."}}')
    return Finding(rule, effect, reason, advice, mark if isinstance(mark, str) else "")
