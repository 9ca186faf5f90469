"""The record of a mod that stops a call after the gate has let it by."""

from dataclasses import replace

from modgate_engine.decisions import Decision, Finding
from modgate_engine.events import ModCall
from modgate_engine.evidence.records import MOD_DENY, Record
from modgate_engine.redaction import redact_text

MOD_DENIES = "mods.deny"
"""The id of the finding for a call that a mod, and no rule, stopped."""
MAX_REASON = 1000


def denial_of(decided: Record, by: ModCall, reason: str) -> Record:
    """The record of a mod stopping the call of `decided`. It has no facts, because no rule took part."""
    reason = redact_text(reason)[:MAX_REASON]
    finding = Finding(MOD_DENIES, "deny", f"Stopped by the {by.name} mod: {reason}")
    return replace(
        decided,
        mod=by,
        decision=Decision("deny", (finding,), input=decided.decision.input),
        delivered="deny",
        override=None,
        action={"name": MOD_DENY, "mod": by.name, "reason": reason, "decision": decided.id},
    )
