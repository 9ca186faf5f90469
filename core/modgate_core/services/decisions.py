"""Finding records and counting them, at a cost that does not grow with how many there are."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import date, datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import CoreError, NotFound
from modgate_core.services.audit import now
from modgate_core.store.database import Database
from modgate_core.store.tables import (
    MAX_SEQUENCE,
    decision_rules,
    decisions,
    devices,
    envelopes,
    from_milliseconds,
    milliseconds,
    record_key,
    runs,
    split_key,
    tallies,
)
from modgate_engine.records import CHAIN_PREFIX, Record

FIRST_WINDOW, MAX_WINDOW = 500, 32_000
"""How many index entries one query looks through when a filter has no index of its own. It grows with each query."""
SEARCH_SECONDS = 1.0

Outcome = Literal["pass", "warn", "ask", "deny", "action"]
"""The effect decided, where `warn` is a pass with a warning and `action` is a person's act such as `enroll`."""
Place = tuple[datetime, int]


@dataclass(frozen=True, kw_only=True)
class Query:
    """Empty fields match everything."""

    text: str = ""
    """Part of the summary in any letter case, or a whole decision id."""
    effect: str = ""
    """An `Outcome`."""
    rule: str = ""
    """Raised in any mode, shadow included."""
    device: str = ""
    group: str = ""
    host: str = ""
    tool: str = ""
    session: str = ""
    flagged: bool = False
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Row:
    key: int
    """Unique, which `id` is only within one device."""
    id: str
    time: datetime
    """The record's own, but never later than its arrival."""
    device: str
    host: str
    session: str
    tool: str
    effect: Outcome
    delivered: str
    rules: list[str]
    summary: str
    flag: str | None
    """What core found wrong with it."""
    device_name: str


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    cursor: str | None
    """For the next page; None on the last."""
    searched_to: datetime | None = None
    """Set if the search stopped at this time with the page not full. `cursor` goes on from there."""


@dataclass(frozen=True)
class Detail:
    row: Row
    record: Record
    envelope: str
    digest: str
    """Of its payload; the next record holds it."""
    received: datetime
    replay: Literal["pending", "agrees", "flagged"]
    receipt: str
    """Core's signature over the head of this record's chain, as an envelope."""
    receipt_sequence: int


@dataclass(frozen=True)
class Overview:
    """Counts by `Outcome`, in UTC days. They outlast retention, and leave out actions."""

    days: dict[date, Counter[str]]
    """Oldest first, with no day missing."""
    total: Counter[str]
    hosts: dict[str, Counter[str]]
    rules: dict[str, Counter[str]]
    """Most often raised first, by what became of the finding: deny, ask, warn, shadow or excepted."""


_ROWS = sa.select(*(decisions.c[field.name] for field in fields(Row)[:-1]), devices.c.name)
_NAMED = devices.c.id == decisions.c.device
_RECORD_ID = re.compile(rf"([0-9a-f]{{{CHAIN_PREFIX}}})-([0-9]{{1,10}})")


class Decisions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def search(self, query: Query, *, cursor: str | None = None, limit: int = 50) -> Page:
        """Newest first."""
        if _RECORD_ID.fullmatch(query.text.strip().lower()) and (found := self.by_id(query.text)):
            return Page(found, None)
        before, rows = _parse_cursor(cursor) if cursor else None, list[Row]()
        give_up, size = time.monotonic() + SEARCH_SECONDS, FIRST_WINDOW
        while True:
            found, before = self._window(query, before, size, limit + 1 - len(rows))
            rows, size = rows + found, min(size * 4, MAX_WINDOW)
            if len(rows) > limit:
                return Page(rows[:limit], _cursor((rows[limit - 1].time, rows[limit - 1].key)))
            if before is None:
                return Page(rows, None)
            if time.monotonic() > give_up:
                return Page(rows, _cursor(before), searched_to=before[0])

    def every(self, query: Query) -> Iterator[Row]:
        """All that match, newest first, in flat memory."""
        page = self.search(query, limit=1000)
        yield from page.rows
        while page.cursor:
            page = self.search(query, cursor=page.cursor, limit=1000)
            yield from page.rows

    def records(self, query: Query) -> Iterator[Record]:
        """The same as whole records, for replay against a draft. Take as many as there is time for."""
        cursor = None
        while True:
            page = self.search(query, cursor=cursor, limit=200)
            held = sa.select(envelopes.c.key, envelopes.c.envelope)
            held = held.where(envelopes.c.key.in_([row.key for row in page.rows]))
            by_key = {row.key: row.envelope for row in self._database.rows(held)}
            yield from (Record.from_unverified(by_key[row.key]) for row in page.rows if row.key in by_key)
            if not (cursor := page.cursor):
                return

    def by_id(self, record_id: str) -> list[Row]:
        """The records with the id that `modgate log` shows: as a rule one, but a forked chain has two."""
        if not (parts := _RECORD_ID.fullmatch(record_id.strip().lower())):
            return []
        found = self._database.rows(sa.select(runs.c.id).filter_by(prefix=parts[1]))
        keys = [record_key(run.id, int(parts[2])) for run in found]
        query = _ROWS.join(devices, _NAMED).where(decisions.c.key.in_(keys)).order_by(decisions.c.key.desc())
        return [Row(*row) for row in self._database.rows(query)]

    def get(self, key: int) -> Detail:
        run_id, sequence = split_key(key)
        found = self._database.row(_ROWS.join(devices, _NAMED).where(decisions.c.key == key))
        held = self._database.row(envelopes.select().filter_by(key=key))
        if not found or not held:
            raise NotFound("There is no such decision. Retention may have removed it.")
        row, run = Row(*found), self._database.rows(runs.select().filter_by(id=run_id))[0]
        return Detail(
            row=row,
            record=Record.from_unverified(held.envelope),
            envelope=held.envelope,
            digest=held.digest,
            received=held.received,
            replay="flagged" if row.flag else "agrees" if sequence <= run.replayed else "pending",
            receipt=run.receipt,
            receipt_sequence=run.sequence,
        )

    def overview(self, days: int = 14) -> Overview:
        first = now().date() - timedelta(days=min(max(days, 1), 366) - 1)
        by_day = {first + timedelta(offset): Counter[str]() for offset in range((now().date() - first).days + 1)}
        by_name: dict[str, dict[str, Counter[str]]] = {"host": defaultdict(Counter), "rule": defaultdict(Counter)}
        for tally in self._database.rows(tallies.select().where(tallies.c.day >= first.toordinal())):
            by_name[tally.dimension][tally.name][tally.effect] += tally.total
            if tally.dimension == "host" and (day := date.fromordinal(tally.day)) in by_day:
                by_day[day][tally.effect] += tally.total
        hosts, rules = (dict(sorted(by_name[name].items(), key=lambda item: -item[1].total())) for name in by_name)
        return Overview(by_day, sum(by_day.values(), Counter()), hosts, rules)

    def _window(self, query: Query, before: Place | None, size: int, limit: int) -> tuple[list[Row], Place | None]:
        """Walk one index back from `before`. Returns the matches, and where the walk stopped if not at the end."""
        index, leading, others = _plan(query)
        place = sa.tuple_(index.c.time, index.c.key)
        if query.since:
            leading.append(index.c.time >= query.since)
        if query.until:
            before = min(before or (query.until, 0), (query.until, 0))
        if before:
            leading.append(place < _bound(before))
        walk = sa.select(index.c.time, index.c.key).where(*leading).order_by(index.c.time.desc(), index.c.key.desc())
        # A subquery with a limit is one that neither database will plan in any other way.
        walked = walk.limit(size if others else limit).subquery()
        matches = _ROWS.select_from(walked).join(decisions, decisions.c.key == walked.c.key).join(devices, _NAMED)
        matches = matches.where(*others).order_by(walked.c.time.desc(), walked.c.key.desc()).limit(limit)
        rows = [Row(*row) for row in self._database.rows(matches)]
        last = others and len(rows) < limit and self._database.row(walk.offset(size - 1).limit(1))
        return rows, (last.time, last.key) if last else None


def _plan(query: Query) -> tuple[sa.Table, list[sa.ColumnElement[bool]], list[sa.ColumnElement[bool]]]:
    """The table whose index to walk, the test that the index serves, and the other tests. Rarest first."""
    tests: dict[str, sa.ColumnElement[bool]] = {}
    for name in ("session", "flagged", "rule", "device", "effect", "tool", "host"):
        if name == "flagged" and query.flagged:
            tests[name] = decisions.c.flag.is_not(None)
        elif name == "rule" and query.rule:
            tests[name] = sa.exists().where(
                decision_rules.c.key == decisions.c.key, decision_rules.c.rule == query.rule
            )
        elif value := getattr(query, name):
            tests[name] = decisions.c[name] == value
    index, leading = decisions, []
    if first := next(iter(tests), None):
        leading = [tests.pop(first)]
    if first == "rule":
        index, leading = decision_rules, [decision_rules.c.rule == query.rule]
    if query.group:
        tests["group"] = devices.c.group_name == query.group
    if query.text.strip():
        tests["text"] = decisions.c.summary.icontains(query.text.strip()[:1000], autoescape=True)
    return index, leading, list(tests.values())


def _bound(place: Place) -> sa.Tuple:
    return sa.tuple_(sa.literal(milliseconds(place[0]), sa.BigInteger), sa.literal(place[1], sa.BigInteger))


def _cursor(place: Place) -> str:
    return f"{milliseconds(place[0])}_{place[1]}"


def _parse_cursor(cursor: str) -> Place:
    if parts := re.fullmatch(r"([0-9]{1,14})_([0-9]{1,18})", cursor):
        return from_milliseconds(int(parts[1])), int(parts[2])
    raise CoreError("That is not a cursor from this search. Start from the first page.")


def keys_of_run(column: sa.Column[int], run: int, after: int, through: int = MAX_SEQUENCE) -> sa.ColumnElement[bool]:
    return (column > record_key(run, after)) & (column <= record_key(run, through))
