"""What the model and the user read about a ruling."""

from modgate_adapter.guard import Ruling
from modgate_engine.decisions import Finding

MAX_FINDINGS_SHOWN = 5


def stop_message(ruling: Ruling) -> str:
    """Why a call was denied or needs approval, the safer way, and how a person gets past a wrong stop."""
    decision = ruling.decision
    verb = "asks before" if ruling.delivered == "ask" else "stopped"
    named = f" (decision {ruling.id})" if ruling.id else ""
    stops = [finding for finding in decision.findings if finding.effect != "warn"]
    lines = [f"modgate {verb} this call{named}.", *map(describe, stops[:MAX_FINDINGS_SHOWN])]
    if len(stops) > MAX_FINDINGS_SHOWN:
        lines.append(f"And {len(stops) - MAX_FINDINGS_SHOWN} more findings.")
    if ruling.id and decision.facts is not None:
        lead = "If the stop is wrong" if decision.effect == "deny" else "If the call is meant"
        lines.append(f"{lead}, the user can run `modgate allow {ruling.id}` in their own terminal.")
    return "\n".join(lines)


def warnings(ruling: Ruling) -> list[str]:
    """What is worth showing even when the call goes ahead."""
    warned = [describe(finding) for finding in ruling.decision.findings if finding.effect == "warn"]
    return [f"modgate: {text}" for text in (*warned[:MAX_FINDINGS_SHOWN], *ruling.problems)]


def describe(finding: Finding) -> str:
    return f"[{finding.id}] {finding.reason} {finding.advice}".rstrip()
