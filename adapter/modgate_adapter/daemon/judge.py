"""The gate as the daemon calls it: decide and record, tell the screens, and ask a person where the host cannot."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from modgate_adapter import messages
from modgate_adapter.daemon.live import Live
from modgate_adapter.guard import Guard, Ruling
from modgate_adapter.hosts.base import CALL_SECONDS, Answer
from modgate_engine.decisions import Decision, Finding
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.records import Record
from modgate_engine.redaction import mask_secrets

APPROVAL_SECONDS = CALL_SECONDS - 50

Asker = Callable[[Event, str], Awaitable[bool | None]]
"""Puts a question about a call to the user inside the agent. None means that nobody is there."""


class Judge:
    def __init__(self, guard: Guard, live: Live) -> None:
        self.guard, self.live = guard, live
        self._told: deque[tuple[str, str]] = deque(maxlen=256)

    async def rule(self, event: Event, host_asks: bool = False, asker: Asker | None = None) -> Ruling:
        """Delivers `ask` only if `host_asks`. Otherwise a person's recorded answer settles it, or it is denied."""
        can_ask = host_asks or asker is not None or self.live.can_approve
        ruling = await asyncio.to_thread(self.guard.decide, event, can_ask)
        self.live.decided(event, ruling)
        return ruling if host_asks else await self._settle(event, ruling, asker)

    async def approves(self, event: Event, question: Finding, asker: Asker | None) -> bool:
        """Put to a person a question that no rule raised."""
        decision = (await asyncio.to_thread(self.guard.check, event)).decision
        ruling = Ruling(replace(decision, effect="ask", findings=(question,)), "ask")
        return (await self._settle(event, ruling, asker)).delivered == "pass"

    async def _settle(self, event: Event, ruling: Ruling, asker: Asker | None) -> Ruling:
        """Turn an `ask` into `pass` or `deny`, and record who said so."""
        if ruling.delivered != "ask":
            return ruling
        approved, place = None, event.host
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(APPROVAL_SECONDS):
                approved = await asker(event, messages.stop_message(ruling)) if asker else None
                if approved is None:
                    approved, place = await self.live.approve(event, ruling), "modgate ui"
        if approved is None:
            await self.record(event, "unanswered", decision=ruling.id)
            return replace(ruling, delivered="deny")
        recorded = await self.record(event, "approve" if approved else "refuse", decision=ruling.id, via=place)
        return replace(ruling, delivered="pass" if approved and recorded else "deny")

    async def record(self, event: Event, name: str, **details: str) -> bool:
        """Sign what became of a call after its decision. Returns whether that worked."""
        record = Record(host=event.host, session=event.session, call_id=event.call_id, action={"name": name, **details})
        try:
            await asyncio.to_thread(self.guard.recorder.append, record)
        except ModgateError:
            return False
        return True

    def answer(self, event: Event, ruling: Ruling) -> Answer:
        answer = Answer(effect=ruling.delivered, notices=messages.warnings(ruling))
        if ruling.delivered != "pass":
            answer.reason = messages.stop_message(ruling)
        if ruling.untrusted and (event.session, ruling.untrusted) not in self._told:
            self._told.append((event.session, ruling.untrusted))
            answer.notices.append(f"modgate: {ruling.untrusted}")
        return answer

    async def effect(self, event: Event, asker: Asker | None) -> Decision:
        """Decide what a mod does through `$`. The effect is `pass` or `deny`."""
        ruling = await self.rule(event, asker=asker)
        return replace(ruling.decision, effect=ruling.delivered)

    async def masked(self, value: Any) -> Any:
        """What a tool or a mod gives the model, without the secrets in it."""
        if not value or not self.guard.config.get().secrets.mask_output:
            return value
        return await asyncio.to_thread(_masked, value)


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return mask_secrets(value) if isinstance(value, str) else value
