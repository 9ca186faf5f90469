"""What `modgate check` reports about a call, whether its own process or the daemon decides it."""

from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.transport.control import Checked


def checked(ruling: Ruling) -> Checked:
    lifted = f"This machine is in {ruling.override} mode, so an agent would not be stopped." if ruling.override else ""
    waits = "An agent would wait for an approver on core." if ruling.decision.needs_approval and not lifted else ""
    return {
        "effect": ruling.decision.effect,
        "findings": [
            {"id": finding.id, "effect": finding.effect, "reason": f"{finding.reason} {finding.advice}".rstrip()}
            for finding in ruling.decision.findings
        ],
        "notes": [note for note in (*ruling.problems, ruling.untrusted, lifted, waits) if note],
    }
