"""Writes down what each session does, for `SessionMemory` to read. Its methods raise ModgateError."""

import os
import time

from modgate_adapter.sessions.journal import Line, append, call_key, forget_old, identity, journal_path
from modgate_adapter.sessions.memory import SessionMemory
from modgate_adapter.state.home import Home
from modgate_engine.decisions import Decision, Effect
from modgate_engine.events import Event

_SLACK_NS = 2 * 10**9
"""Between the end of a tool and our hearing of it, on a busy machine."""


class Remembering:
    def __init__(self, home: Home) -> None:
        self._folder = os.path.join(home.state, "sessions")

    def memory(self, event: Event) -> SessionMemory | None:
        return SessionMemory(journal_path(self._folder, event), identity(event)) if event.session else None

    def decided(self, event: Event, decision: Decision, delivered: Effect, arrived_ns: int) -> None:
        if not event.session:
            return
        line: Line = {"at": arrived_ns, "effect": delivered, "marks": decision.marks}
        if delivered != "pass":
            line["identity"] = identity(event)
        if decision.stakes:
            line |= vars(decision.stakes) | {"protected": _protected(decision)}
            for not_remembered in ("copies", "held", "destroyed"):
                del line[not_remembered]
        if event.kind == "tool":
            line |= {"call": call_key(event), "counts": event.stage == "call", "is_rewrite": event.stage == "rewrite"}
            line |= {"stopped": delivered != "pass", "waits": delivered == "ask" and decision.needs_approval}
        append(journal_path(self._folder, event), line)

    def call_ended(self, event: Event, milliseconds: float | None) -> None:
        """`milliseconds` is how long the tool ran, which leaves out any wait for the user's consent."""
        now = time.time_ns()
        not_before = 0 if milliseconds is None else now - int(milliseconds * 10**6) - _SLACK_NS
        if event.session:
            append(journal_path(self._folder, event), {"at": now, "call": call_key(event), "not_before": not_before})

    def turn_ended(self, event: Event) -> None:
        if event.session:
            append(journal_path(self._folder, event), {"at": time.time_ns()})

    def forget_old(self) -> None:
        forget_old(self._folder)


def _protected(decision: Decision) -> list[str]:
    """The paths that a stop was about, if it was not about uncommitted work."""
    stakes, facts = decision.stakes, decision.facts
    if not stakes or not facts or stakes.endangered:
        return []
    reasons = " ".join(found.reason for layer in decision.layers for found in layer.findings if found.effect != "warn")
    does_nothing_else = len(facts["commands"]) <= 1 and all(path["access"] == "delete" for path in facts["paths"])
    return [path for path in stakes.destroyed if reasons and (does_nothing_else or path in reasons)]
