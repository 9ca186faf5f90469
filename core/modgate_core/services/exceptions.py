"""Exceptions for a fleet: a device asks, an admin answers, and the device gets a signed grant that holds offline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from modgate_core.errors import Conflict, CoreError, NotFound, RateLimited
from modgate_core.protocol import MAX_EXCEPTION_SECONDS, ExceptionAsk, ExceptionState
from modgate_core.services.audit import Actor, Audit, now
from modgate_core.services.decisions import Decisions
from modgate_core.store.database import Database, Row
from modgate_core.store.tables import devices, exceptions
from modgate_engine.decisions import RuleException

MAX_PENDING = 50


@dataclass(frozen=True)
class Request:
    """It covers one call, in one folder, on one device, and only the rules that stopped it."""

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
    device_name: str

    def exception(self) -> RuleException:
        expires = self.expires.timestamp() if self.expires else 0
        return RuleException(self.decision, tuple(self.rules), self.fingerprint, expires, self.answered_by)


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
    def __init__(self, database: Database, audit: Audit, decisions: Decisions) -> None:
        self._database = database
        self._audit = audit
        self._decisions = decisions

    def ask(self, device: str, ask: ExceptionAsk) -> Request:
        """For a device. Asking again for the same call gives the request that is still open or in force."""
        rows = [row for row in self._decisions.by_id(ask.decision) if row.device == device]
        if not rows:
            raise NotFound(f"Core does not hold the decision {ask.decision!r}.")
        decision = self._decisions.get(rows[0].key).record.decision
        rules = sorted({finding.id for finding in decision.findings if finding.effect != "warn"})
        if not rules or decision.facts is None:
            raise CoreError(f"No rule stopped the decision {ask.decision}, so there is nothing to allow.")
        request = {"device": device, "decision": rows[0].id, "decision_key": rows[0].key, "summary": rows[0].summary}
        request |= {"rules": rules, "fingerprint": decision.fingerprint, "reason": ask.reason, "seconds": ask.seconds}
        request |= {"requested": now(), "state": "pending", "answered_by": "", "note": ""}
        with self._database.write() as connection:
            connection.execute(sa.select(devices.c.id).filter_by(id=device).with_for_update())
            of_device = _REQUESTS.where(exceptions.c.device == device, _is("pending") | _is("granted"))
            found: Sequence[Row] = connection.execute(of_device).all()
            live = [Request(*row) for row in found]
            if same := [old for old in live if (old.fingerprint, old.rules) == (decision.fingerprint, rules)]:
                return same[0]
            if sum(old.state == "pending" for old in live) >= MAX_PENDING:
                raise RateLimited(f"This device already has {MAX_PENDING} requests waiting for an admin.")
            made = connection.execute(exceptions.insert().returning(exceptions.c.id), request).scalar_one()
        return self.get(made)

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

    def get(self, request: int) -> Request:
        if row := self._database.row(_REQUESTS.where(exceptions.c.id == request)):
            return _request(Request(*row))
        raise NotFound(f"There is no request {request}.")

    def grant(self, actor: Actor, request: int, *, seconds: int | None = None, note: str = "") -> Request:
        """From now, for `seconds` or else for as long as was asked."""
        seconds = self.get(request).seconds if seconds is None else seconds
        if not 0 < seconds <= MAX_EXCEPTION_SECONDS:
            raise CoreError(f"An exception must expire within {MAX_EXCEPTION_SECONDS // 86400} days.")
        expires = now() + timedelta(seconds=seconds)
        return self._answer(actor, request, "grant", "pending", state="granted", note=note[:2000], expires=expires)

    def refuse(self, actor: Actor, request: int, *, note: str = "") -> Request:
        return self._answer(actor, request, "refuse", "pending", state="refused", note=note[:2000])

    def revoke(self, actor: Actor, request: int) -> Request:
        """A device that is offline keeps the exception until it expires."""
        return self._answer(actor, request, "revoke", "granted", state="revoked")

    def ranking(self, days: int = 30) -> list[RuleRank]:
        """Rules by how often they were excepted. One near the top stops ordinary work."""
        recent = exceptions.c.requested >= now() - timedelta(days=min(max(days, 1), 366))
        asked, granted, askers = Counter[str](), Counter[str](), dict[str, set[str]]()
        for row in self._database.rows(exceptions.select().where(recent)):
            for rule in row.rules:
                asked[rule] += 1
                granted[rule] += row.expires is not None
                askers.setdefault(rule, set()).add(row.device)
        raised = self._decisions.overview(days).rules
        ranks = []
        for rule in asked:
            fell = raised.get(rule, Counter())
            stops = fell["deny"] + fell["ask"]
            ranks.append(RuleRank(rule, granted[rule], asked[rule], len(askers[rule]), fell["excepted"], stops))
        return sorted(ranks, key=lambda rank: (-rank.granted, -rank.asked, rank.rule))

    def _answer(self, actor: Actor, request: int, verb: str, was: ExceptionState, **values: object) -> Request:
        found = self.get(request)
        if was == "pending":
            values["answered_by"] = str(actor)
        with self._audit.change(actor) as change:
            update = exceptions.update().where(exceptions.c.id == request, _is(was)).values(**values)
            if not change.connection.execute(update).rowcount:
                raise Conflict(f"Request {request} is no longer {was}.")
            change.wake_device(found.device)
            until = f", until {values['expires']:%Y-%m-%d %H:%M} UTC" if "expires" in values else ""
            change.record(f"exception.{verb}", str(request), f"{', '.join(found.rules)} on {found.device_name}{until}")
        return self.get(request)


def _is(state: ExceptionState) -> sa.ColumnElement[bool]:
    if state in ("granted", "expired"):
        live = exceptions.c.expires > now()
        return (exceptions.c.state == "granted") & (live if state == "granted" else ~live)
    return exceptions.c.state == state


def _request(stored: Request) -> Request:
    expired = stored.state == "granted" and stored.expires and stored.expires <= now()
    return replace(stored, state="expired") if expired else stored
