"""What the model and the user read about a ruling."""

import os
import socket

from modgate_adapter.guard.ruling import Ruling
from modgate_engine.decisions import Finding

MAX_FINDINGS_SHOWN = 5
APPROVALS_BEFORE_SUGGESTING = 3


def stop_message(ruling: Ruling) -> str:
    """Why a call was denied or needs approval, the safer way, and how a person gets past a wrong stop."""
    decision = ruling.decision
    verb = "asks before" if ruling.delivered == "ask" else "stopped"
    named = f" (decision {ruling.id})" if ruling.id else ""
    stops = [finding for finding in decision.findings if finding.effect != "warn"]
    lines = [f"modgate {verb} this call{named}.", *map(describe, stops[:MAX_FINDINGS_SHOWN])]
    if len(stops) > MAX_FINDINGS_SHOWN:
        lines.append(f"And {len(stops) - MAX_FINDINGS_SHOWN} more findings.")
    if decision.facts and not os.path.isdir(decision.facts["project"]):
        lines.append(
            f"modgate judged this by the disk of {socket.gethostname()}, which does not have the agent's folder. "
            "If the agent works in a container, modgate belongs in that container."
        )
    if ruling.refusal:
        lines.append(ruling.refusal)
    if ruling.copies and ruling.delivered == "ask":
        lines.append(
            f"A copy of {ruling.copies} file{'s' * (ruling.copies > 1)} is kept for `modgate undo {ruling.id}`."
        )
    return "\n".join([*lines, *_ways_past(ruling)])


def _ways_past(ruling: Ruling) -> list[str]:
    decision = ruling.decision
    if ruling.unapproved:
        return [ruling.unapproved]
    if not ruling.id or decision.facts is None or decision.guards_modgate:
        return []
    lead = "If the stop is wrong" if decision.effect == "deny" else "If the call is meant"
    once = f"{lead}, the user can run `modgate allow {ruling.id}` in their own terminal"
    if decision.facts["kind"] == "prompt":
        return [f"{once}."]
    always = f"`modgate allow {ruling.id} --always`"
    if ruling.approvals >= APPROVALS_BEFORE_SUGGESTING:
        return [f"{once}.", f"You have approved this {ruling.approvals} times. To be asked no more here, run {always}."]
    return [f"{once}, or {always} to pass it in this project from now on."]


def warnings(ruling: Ruling) -> list[str]:
    """What is worth showing even when the call goes ahead."""
    warned = [describe(finding) for finding in ruling.decision.findings if finding.effect == "warn"]
    return [f"modgate: {text}" for text in (*warned[:MAX_FINDINGS_SHOWN], *ruling.problems)]


def describe(finding: Finding) -> str:
    return f"[{finding.id}] {finding.reason} {finding.advice}".rstrip()
