"""What a request for an exception would cover, read from the device's signed records."""

import json
from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from modgate_core.errors import CoreError
from modgate_engine.decisions import OWN_RULES, ExceptionScope, RuleException
from modgate_engine.evidence.records import Record
from modgate_engine.gate.scopes import scope_of_call

_SCOPE = TypeAdapter(ExceptionScope)


@dataclass(frozen=True)
class Wish:
    rules: tuple[str, ...]
    summary: str
    """What the approver reads."""
    fingerprint: str = ""
    scope: ExceptionScope | None = None

    def __post_init__(self) -> None:
        if own := [rule for rule in self.rules if rule.startswith(OWN_RULES)]:
            raise CoreError(f"{own[0]} protects modgate itself, so no exception covers it.")

    @classmethod
    def of_stop(cls, record: Record, always_as: ExceptionScope | None = None) -> "Wish":
        """For the call that a record stopped. With `always_as`, for every repeat of it in its project.

        Digests tell an approver nothing, so core works that scope out itself, and takes only the device's pins.
        """
        decision = record.decision
        if not decision.stopped_by or decision.facts is None:
            raise CoreError(f"No rule stopped the decision {record.id}, so there is nothing to allow.")
        if not always_as:
            return cls(decision.stopped_by, _whole_call(record), decision.fingerprint)
        scope = replace(scope_of_call(decision, record.summary), pins=always_as.pins)
        return cls(decision.stopped_by, record.summary, scope=scope)

    @classmethod
    def of_request(cls, record: Record) -> "Wish":
        action = record.action or {}
        try:
            scope = replace(_SCOPE.validate_python(action.get("scope")), deeds=(), call="", summary="")
        except ValidationError:
            raise CoreError(f"The record {record.id} names no scope that this core can read. Upgrade core.") from None
        return cls(tuple(str(action.get("rules")).split(",")), str(scope), scope=scope)

    def is_same(self, other: RuleException) -> bool:
        return (self.rules, self.fingerprint, self.scope) == (other.rules, other.fingerprint, other.scope)


def _whole_call(record: Record) -> str:
    """A record's summary is only one argument, which for any tool but the shell is too little to grant a call by."""
    if record.tool == "Bash":
        return record.summary
    return f"{record.tool or record.kind} {json.dumps(record.decision.input, ensure_ascii=False)}"
