"""One layer of the gate: a compiled pack with its patterns."""

from collections.abc import Mapping, Sequence
from typing import Any

import re2

from modgate_engine.decisions import Finding, FindingEffect, strictest_first
from modgate_engine.errors import EvaluationError
from modgate_engine.rego.evaluator import Evaluator
from modgate_engine.rego.index import index_rules
from modgate_engine.rego.pack import Pack

_ENTRYPOINT = "modgate/raised"


class Layer:
    """Takes the pack as it is: check a new one first."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        self._index = index_rules(pack.modules)
        indexed = {name for names in self._index.entrypoints.values() for name in names}
        self._evaluator = Evaluator(self._index.modules, pack.data, [_ENTRYPOINT, *sorted(indexed)])
        self._patterns: dict[str, list[tuple[str, Any]]] = {}
        for name, pattern in pack.data.get("patterns", {}).items():
            self._patterns.setdefault(pattern["on"], []).append((name, re2.compile(pattern["regex"].encode())))

    def matches(self, texts: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
        """The names of this layer's patterns that match one of the texts of their kind."""
        names = set()
        for kind, patterns in self._patterns.items():
            for text in texts.get(kind, ()):
                encoded = text.encode(errors="replace")
                names.update([name for name, regex in patterns if regex.search(encoded)])
        return tuple(sorted(names))

    def raised(self, document: Mapping[str, Any], matches: Sequence[str]) -> tuple[Finding, ...]:
        """The raw findings. Raises EvaluationError."""
        document = {**document, "matches": list(matches)}
        results = self._evaluator.evaluate_all([_ENTRYPOINT, *self._index.entrypoints_for(document)], document)
        effects: tuple[FindingEffect, ...] = ("deny", "ask", "warn")
        return strictest_first(
            {_finding(effect, value) for sets in results for effect in effects for value in sets.get(effect, ())}
        )


def _finding(effect: FindingEffect, value: Any) -> Finding:
    fields = value if isinstance(value, dict) else {}
    rule, reason, advice = fields.get("id"), fields.get("reason"), fields.get("advice", "")
    if not (isinstance(rule, str) and isinstance(reason, str) and isinstance(advice, str)):
        raise EvaluationError(f'a rule added a value to `{effect}` that is not {{"id": "...", "reason": "..."}}')
    return Finding(rule, effect, reason, advice)
