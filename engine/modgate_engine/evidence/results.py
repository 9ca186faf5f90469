"""What became of a recorded call, and of each rule that it raised. No I/O.

A record holds the effect that was decided and the effect that was delivered. A reader asks what happened to the call,
so every count and label for people comes from here.
"""

from typing import Literal

from modgate_engine.evidence.records import OUTCOME, Record

Result = Literal["deny", "ask", "let-through", "warn", "excepted", "pass", "action", "outcome"]
"""`let-through` is a call that the policy stopped and that went ahead all the same, as it does under `pause`.

The last two are no calls: `action` is a person's act, and `outcome` is the agent's word on whether a call ran.
"""
Fate = Literal["deny", "ask", "let-through", "warn", "excepted", "shadow"]


def result_of(record: Record) -> Result:
    decision = record.decision
    if not record.is_call:
        return "outcome" if record.action and record.action.get("name") == OUTCOME else "action"
    if record.delivered != "pass":
        return record.delivered
    if decision.effect != "pass":
        return "let-through"
    return "excepted" if decision.exceptions else "warn" if decision.findings else "pass"


def fates_of(record: Record) -> dict[str, Fate]:
    """Each rule that was raised and not switched off, those in force first."""
    fates: dict[str, Fate] = {}
    for finding in record.decision.findings:
        was_let_through = finding.effect != "warn" and record.delivered == "pass"
        fates.setdefault(finding.id, "let-through" if was_let_through else finding.effect)
    for layer in record.decision.layers:
        for finding in layer.findings:
            if (mode := layer.modes.get(finding.id)) != "off":
                fates.setdefault(finding.id, "shadow" if mode == "shadow" else "excepted")
    return fates
