"""Records whether each call that was not denied ran, failed or was refused, as far as its host reports that."""

import hashlib
import json
from collections import OrderedDict, deque
from dataclasses import dataclass
from typing import Literal

from modgate_adapter.guard.ruling import Ruling
from modgate_engine.events import Event
from modgate_engine.evidence.records import OUTCOME, Record
from modgate_engine.gate.scopes import repeats

MAX_WAITING = 4096
"""Past this many calls without a result, the oldest is forgotten and keeps no outcome."""

Outcome = Literal["ran", "failed", "refused"]


@dataclass
class _Waiting:
    decision: str
    repeats: str
    """The digest by which approvals of this call are counted. Set if a person was asked: a result means yes."""
    host_asks: bool
    is_given_up: bool = False


class Outcomes:
    """Pairs each result with its call's decision, and makes an outcome record. Use it only on the event loop."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[tuple[str, str, str], deque[_Waiting]] = OrderedDict()

    def expect(self, event: Event, ruling: Ruling) -> None:
        if (event.kind, event.stage) != ("tool", "call") or ruling.delivered == "deny":
            return
        was_asked = ruling.decision.effect == "ask" and not ruling.override
        waiting = _Waiting(ruling.id, repeats(ruling.decision) if was_asked else "", ruling.delivered == "ask")
        calls = self._waiting.setdefault(_key(event), deque(maxlen=64))
        while calls and calls[0].is_given_up:
            calls.popleft()
        calls.append(waiting)
        if len(self._waiting) > MAX_WAITING:
            self._waiting.popitem(last=False)

    def finished(self, event: Event, outcome: Outcome) -> list[Record]:
        key = _key(event)
        if not (calls := self._waiting.get(key)):
            return []
        waiting = calls.popleft()
        if not calls:
            del self._waiting[key]
        approved = {"repeats": waiting.repeats} if waiting.repeats and outcome != "refused" else {}
        return [_record(event, waiting, outcome, **approved)]

    def turn_ended(self, event: Event) -> list[Record]:
        """Record as refused each call that the host asked about and that has no result. No host reports a "no".

        The call stays on the list, because a subagent's call may still run. Its later outcome then replaces this one.
        """
        records = []
        for (host, session, _), calls in self._waiting.items():
            if (host, session) == (event.host, event.session):
                records += [_record(event, one, "refused") for one in calls if one.host_asks and not one.is_given_up]
                for one in calls:
                    one.is_given_up = True
        return records


def _record(event: Event, waiting: _Waiting, outcome: Outcome, **details: str) -> Record:
    action = {"name": OUTCOME, "decision": waiting.decision, "outcome": outcome, **details}
    return Record(host=event.host, session=event.session, action=action)


def _key(event: Event) -> tuple[str, str, str]:
    """Where the host gives no call id, calls that are alike are paired in order."""
    call = event.call_id or hashlib.sha256(json.dumps([event.tool, event.input], sort_keys=True).encode()).hexdigest()
    return event.host, event.session, call
