"""Waiting for an approver on core, for a call that met a rule in the mode `approve`. No other call uses the network."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.state.faults import log_fault
from modgate_engine.decisions import RuleException
from modgate_engine.events import Event

SAME_CALL_SECONDS = 30
"""For this long a grant also covers its own call when that comes through another hook entry, or from a mod."""


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["approve", "refuse", "unanswered"]
    """The name of the action that is recorded."""
    note: str = ""
    """Why the call does not run, for the agent and its user."""
    grant: RuleException | None = None


CHANGED = "The call or the policy changed while it waited, so the grant does not fit. Try the call again."
NO_ANSWER = Verdict(
    "unanswered", "No approver answered in time. The request stays open: try the same call again later."
)

AskCore = Callable[[str, Callable[[], bool]], Verdict]
"""Blocks until core answers for the decision with that id, or until the function says that nobody waits any more."""


hook_entry = ContextVar("hook_entry", default="")
"""The entry in the agent's settings that the present call came through."""


@dataclass(eq=False)
class _Wait:
    call: tuple[str, str]
    fingerprint: str
    entries: set[str] = field(default_factory=set)
    callers: int = 0
    """How many hook calls still wait. Once none does, we stop asking core, which keeps a grant for the next try."""
    verdict: Future[Verdict] = field(default_factory=Future)
    answered_at: float = 0


class Approving:
    """Tracks the calls that wait for an approver. Any thread may call `delivered`; the rest needs the event loop."""

    def __init__(self, enrolment: Path) -> None:
        self._enrolment = enrolment
        self.ask_core: AskCore | None = None
        """Only the daemon sets this, so no other process ever waits for an approver."""
        self._recent: deque[_Wait] = deque(maxlen=64)

    def may_wait(self, event: Event) -> bool:
        """A mod's effects never wait, because a mod's hook has a short time limit."""
        return self.ask_core is not None and event.mod is None and event.stage != "effect"

    def delivered(self, ruling: Ruling, may_wait: bool) -> Ruling:
        """For a call that needs approval: `ask` if it is going to wait, and otherwise `deny` with the cause."""
        if not self._enrolment.exists():
            return replace(
                ruling, delivered="deny", unapproved="It needs an approver, and this machine is not enrolled."
            )
        if not may_wait:
            return replace(ruling, delivered="deny", unapproved="It needs an approver, and cannot wait for one here.")
        return replace(ruling, delivered="ask")

    def held_for(self, event: Event) -> list[RuleException]:
        """The grants that this same call has just been given through another hook entry, or before a mod rewrote it.

        Each hook entry may use a grant only once, so a call that the agent repeats must wait again.
        """
        if not self.may_wait(event) or (event.stage == "rewrite" and not event.call_id):
            return []  # Without an id, a mod could turn the next call into the approved one.
        grants, entry = [], _entry(event)
        for wait in self._recent:
            is_fresh = wait.verdict.done() and time.monotonic() < wait.answered_at + SAME_CALL_SECONDS
            is_same = wait.call == (event.session, event.call_id)
            if is_fresh and is_same and entry not in wait.entries and (grant := wait.verdict.result().grant):
                wait.entries.add(entry)
                grants.append(grant)
        return grants

    async def wait(self, event: Event, ruling: Ruling, seconds: float) -> Verdict:
        wait = self._twin(event, ruling) or _Wait((event.session, event.call_id), ruling.decision.fingerprint)
        wait.entries.add(_entry(event))
        wait.callers += 1
        if wait not in self._recent:
            self._recent.append(wait)
            # The wait gets its own thread, because other calls need the event loop's few threads to be decided.
            threading.Thread(target=self._ask, args=(wait, ruling.id), name="approval", daemon=True).start()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await asyncio.shield(asyncio.wrap_future(wait.verdict))
            return NO_ANSWER
        finally:
            wait.callers -= 1

    def _twin(self, event: Event, ruling: Ruling) -> _Wait | None:
        """An agent may run two of our hooks at once for one call. They share one wait, and so one grant."""
        for wait in self._recent:
            is_same = (wait.call, wait.fingerprint) == ((event.session, event.call_id), ruling.decision.fingerprint)
            if is_same and wait.callers and (event.call_id or _entry(event) not in wait.entries):
                return wait
        return None

    def _ask(self, wait: _Wait, decision: str) -> None:
        assert self.ask_core
        try:
            verdict = self.ask_core(decision, lambda: wait.callers > 0)
        except Exception as error:
            log_fault(error)
            verdict = Verdict("unanswered", f"Asking an approver failed with {type(error).__name__}.")
        wait.answered_at = time.monotonic()
        wait.verdict.set_result(verdict)


def _entry(event: Event) -> str:
    return f"{hook_entry.get()} {event.stage}"
