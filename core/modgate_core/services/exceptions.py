"""Exceptions for a fleet: a device asks, an admin answers, and the device gets a signed grant that holds offline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from modgate_core.errors import Conflict, CoreError, Forbidden, NotFound, RateLimited
from modgate_core.protocol import MAX_EXCEPTION_SECONDS, ExceptionAsk, ExceptionState
from modgate_core.services.audit import Actor, Audit, Change, now
from modgate_core.services.decisions import Decisions
from modgate_core.services.outbox import News, Outbox
from modgate_core.services.wishes import Wish
from modgate_core.settings import Settings
from modgate_core.store.database import Database, Row
from modgate_core.store.describing import MAX_SUMMARY
from modgate_core.store.tables import devices, exceptions
from modgate_engine.decisions import ExceptionScope, RuleException
from modgate_engine.evidence.records import REQUEST, Record

MAX_PENDING = 50
MAX_REFUSALS = 10
REFUSALS_TOLD_FOR = timedelta(days=14)
APPROVAL_SECONDS = 600
"""How long a granted approval can be taken."""
APPROVAL_STAYS_OPEN = timedelta(days=1)

Kind = Literal["exception", "approval"]
"""An exception holds for a period, offline too. An approval lets one waiting call through, once."""


@dataclass(frozen=True)
class Request:
    """On one device and for the rules named, it covers one call in one folder, or else all within `scope`."""

    id: int
    device: str
    decision: str
    decision_key: int
    summary: str
    rules: list[str]
    fingerprint: str
    reason: str
    seconds: int
    """How long it was asked for."""
    requested: datetime
    state: ExceptionState
    answered_by: str
    note: str
    expires: datetime | None
    kind: Kind
    cwd: str
    person: str | None
    """Whose device it is. None means that nobody has been verified."""
    person_id: str | None
    first_granted_by: str | None
    """Where grants need a second person, the first of the two."""
    first_granted_id: str | None
    scope: dict[str, Any] | None
    device_name: str

    @property
    def subject(self) -> str:
        """As the audit log names it."""
        return f"{', '.join(self.rules)} on {self.device_name}" + (f" for {self.person}" if self.person else "")

    def exception(self) -> RuleException:
        expires = self.expires.timestamp() if self.expires else 0
        scope = ExceptionScope.from_json(self.scope) if self.scope else None
        return RuleException(self.decision, tuple(self.rules), self.fingerprint, expires, self.answered_by, scope)


@dataclass(frozen=True)
class RuleRank:
    rule: str
    granted: int
    asked: int
    devices: int
    """How many asked."""
    used: int
    """Calls that an exception let past it."""
    stops: int


_REQUESTS = sa.select(*(exceptions.c[field.name] for field in fields(Request)[:-1]), devices.c.name).join(devices)


class Exceptions:
    def __init__(self, database: Database, audit: Audit, decisions: Decisions, settings: Settings) -> None:
        self._needs_two = "grant" in settings.second_person
        self._database = database
        self._audit = audit
        self._decisions = decisions

    def ask(self, device: str, ask: ExceptionAsk, kind: Kind = "exception") -> Request:
        """For a device. Asking again for the same call gives the request that is still open or in force."""
        key, record = self._uploaded(device, ask.decision)
        wish = None
        if record.action and record.action["name"] == REQUEST and kind == "exception":
            wish = Wish.of_request(record)
            if stop := record.action.get("decision"):
                key, record = self._uploaded(device, str(stop))
                wish = Wish.of_stop(record, always_as=wish.scope)
        with self._database.write() as connection:
            return open_request(self._database, connection, device, key, record, ask, kind, wish)

    def requests(
        self,
        *,
        state: ExceptionState | None = None,
        device: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[Request]:
        """Newest first. For the next page, pass the last id as `before`."""
        query = _REQUESTS.order_by(exceptions.c.id.desc()).limit(limit)
        if state:
            query = query.where(_is(state))
        if device:
            query = query.where(exceptions.c.device == device)
        if before is not None:
            query = query.where(exceptions.c.id < before)
        return [_request(Request(*row)) for row in self._database.rows(query)]

    def in_force(self, device: str) -> list[Request]:
        """What the device may keep and use offline, which leaves out approvals."""
        return [one for one in self.requests(state="granted", device=device, limit=1000) if one.kind == "exception"]

    def ever_granted(self, device: str) -> list[RuleException]:
        return [request.exception() for request in self.requests(device=device, limit=10_000) if request.expires]

    def refusals(self, device: str) -> list[Request]:
        """The recent ones that the device is told of, newest first. Asking again for a call takes its refusal away."""
        latest = {request.fingerprint: request for request in reversed(self.requests(device=device))}
        since = now() - REFUSALS_TOLD_FOR
        refused = [one for one in latest.values() if one.state == "refused" and one.requested >= since]
        return sorted(refused, key=lambda request: -request.id)[:MAX_REFUSALS]

    def get(self, request: int) -> Request:
        if row := self._database.row(_REQUESTS.where(exceptions.c.id == request)):
            return _request(Request(*row))
        raise NotFound(f"There is no request {request}.")

    def grant(self, actor: Actor, request: int, *, seconds: int | None = None, note: str = "") -> Request:
        """From now, for `seconds` or else for as long as was asked. An approval always lasts APPROVAL_SECONDS.

        Where grants need a second person, the first one's leaves it pending, and the shorter of their periods holds.
        """
        actor.require("approver")
        found = self.get(request)
        seconds = found.seconds if seconds is None or found.kind == "approval" else seconds
        if not 0 < seconds <= MAX_EXCEPTION_SECONDS:
            raise CoreError(f"An exception must expire within {MAX_EXCEPTION_SECONDS // 86400} days.")
        if bar := self.bar(actor, found):
            raise Forbidden(bar)
        if self._needs_two and not found.first_granted_by:
            return self._grant_first(actor, found, seconds, note[:2000])
        if found.first_granted_by:
            seconds, note = min(seconds, found.seconds), note or found.note
        expires = now() + timedelta(seconds=seconds)
        return self._answer(actor, request, "grant", "pending", state="granted", note=note[:2000], expires=expires)

    def bar(self, actor: Actor, request: Request) -> str:
        """Why this approver may not grant the request. Empty if they may."""
        # The device may have gained or changed its person since it asked.
        is_theirs = sa.select(devices.c.id).filter_by(id=request.device, person_id=actor.id)
        if actor.id == request.person_id or self._database.row(is_theirs):
            return "Nobody grants their own request. Another approver must."
        if self._needs_two and actor.id == request.first_granted_id:
            return "You have agreed to this. A second person must grant it too."
        return ""

    def refuse(self, actor: Actor, request: int, *, note: str = "") -> Request:
        return self._answer(actor, request, "refuse", "pending", state="refused", note=note[:2000])

    def revoke(self, actor: Actor, request: int) -> Request:
        """A device that is offline keeps the exception until it expires."""
        return self._answer(actor, request, "revoke", "granted", state="revoked")

    def ranking(self, days: int = 30) -> list[RuleRank]:
        """Rules by how often they were excepted. One near the top stops ordinary work."""
        recent = exceptions.c.requested >= now() - timedelta(days=min(max(days, 1), 366))
        recent &= exceptions.c.kind == "exception"
        asked, granted, askers = Counter[str](), Counter[str](), dict[str, set[str]]()
        for row in self._database.rows(exceptions.select().where(recent)):
            for rule in row.rules:
                asked[rule] += 1
                granted[rule] += row.expires is not None
                askers.setdefault(rule, set()).add(row.device)
        raised = self._decisions.overview(days).results.rules
        ranks = []
        for rule in asked:
            fell = raised.get(rule, Counter())
            stops = fell["deny"] + fell["ask"]
            ranks.append(RuleRank(rule, granted[rule], asked[rule], len(askers[rule]), fell["excepted"], stops))
        return sorted(ranks, key=lambda rank: (-rank.granted, -rank.asked, rank.rule))

    def _uploaded(self, device: str, record_id: str) -> tuple[int, Record]:
        rows = [row for row in self._decisions.by_id(record_id) if row.device == device]
        if not rows:
            raise NotFound(f"Core does not hold the decision {record_id!r}.")
        return rows[0].key, self._decisions.get(rows[0].key).record

    def _grant_first(self, actor: Actor, found: Request, seconds: int, note: str) -> Request:
        first = exceptions.update().where(_is("pending")).filter_by(id=found.id, first_granted_by=None)
        first = first.values(first_granted_by=str(actor), first_granted_id=actor.id, seconds=seconds, note=note)
        with self._audit.change(actor, "approver") as change:
            if not change.connection.execute(first).rowcount:
                raise Conflict(f"Somebody else has just answered request {found.id}. Look at it again.")
            change.record(f"{found.kind}.first-grant", str(found.id), found.subject)
        return self.get(found.id)

    def _answer(self, actor: Actor, request: int, verb: str, was: ExceptionState, **values: object) -> Request:
        found = self.get(request)
        if was == "pending":
            values["answered_by"] = str(actor)
        with self._audit.change(actor, "approver") as change:
            update = exceptions.update().where(exceptions.c.id == request, _is(was)).values(**values)
            if not change.connection.execute(update).rowcount:
                raise Conflict(f"Request {request} is no longer {was}.")
            change.wake_device(found.device)
            until = f", until {values['expires']:%Y-%m-%d %H:%M} UTC" if "expires" in values else ""
            change.record(f"{found.kind}.{verb}", str(request), f"{found.subject}{until}")
        return self.get(request)


def open_request(
    database: Database,
    connection: sa.Connection,
    device: str,
    key: int,
    record: Record,
    ask: ExceptionAsk,
    kind: Kind,
    wish: Wish | None = None,
) -> Request:
    """Store a request for the record with that key and tell the destinations, unless one like it is open or granted."""
    wish = wish or Wish.of_stop(record)
    if kind == "approval" and not record.decision.needs_approval:
        raise CoreError(f"The decision {record.id} does not wait for an approver.")
    owner = sa.select(devices.c.person, devices.c.person_id).filter_by(id=device).with_for_update()
    request = connection.execute(owner).one()._asdict()
    of_device = _REQUESTS.where(exceptions.c.device == device, _is("pending") | _is("granted"))
    found: Sequence[Row] = connection.execute(of_device).all()
    live = [Request(*row) for row in found]
    if same := [old for old in live if old.kind == kind and wish.is_same(old.exception())]:
        return same[0]
    if sum(old.state == "pending" for old in live) >= MAX_PENDING:
        raise RateLimited(f"This device already has {MAX_PENDING} requests waiting for an answer.")
    request |= {"device": device, "decision": record.id, "decision_key": key, "summary": wish.summary[:MAX_SUMMARY]}
    request |= {"rules": wish.rules, "fingerprint": wish.fingerprint, "reason": ask.reason, "seconds": ask.seconds}
    request |= {"kind": kind, "cwd": record.cwd[:MAX_SUMMARY], "requested": now(), "state": "pending"}
    request |= {"answered_by": "", "note": "", "scope": wish.scope and asdict(wish.scope)}
    made = connection.execute(exceptions.insert().returning(exceptions.c.id), request).scalar_one()
    stored: Row = connection.execute(_REQUESTS.where(exceptions.c.id == made)).one()
    asked = Request(*stored)
    Outbox(database, connection).announce(News("request", asked.requested, asked))
    return asked


def end_requests(change: Change, device: str, why: str) -> None:
    """For a device that is no longer in the fleet: its grants end, and its waiting requests are refused."""
    of_device = exceptions.update().filter_by(device=device)
    change.connection.execute(of_device.where(_is("granted")).values(state="revoked", note=why))
    refusal = {"state": "refused", "answered_by": str(change.actor), "note": why}
    change.connection.execute(of_device.where(_is("pending")).values(refusal))


def _is(state: ExceptionState) -> sa.ColumnElement[bool]:
    """The state `expired` is not stored. It is a grant past its end, or an approval that nobody answered in a day."""
    stored = exceptions.c.state
    has_ended = (stored == "granted") & (exceptions.c.expires <= now())
    is_stale = (exceptions.c.kind == "approval") & (exceptions.c.requested <= now() - APPROVAL_STAYS_OPEN)
    expired = has_ended | (stored == "pending") & is_stale
    return expired if state == "expired" else (stored == state) & ~expired


def _request(stored: Request) -> Request:
    has_ended = stored.state == "granted" and stored.expires and stored.expires <= now()
    is_stale = stored.kind == "approval" and stored.requested <= now() - APPROVAL_STAYS_OPEN
    return replace(stored, state="expired") if has_ended or (stored.state == "pending" and is_stale) else stored
