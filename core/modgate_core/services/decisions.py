"""Finding records and counting them, at a cost that does not grow with how many there are."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import CoreError, NotFound
from modgate_core.services.audit import now
from modgate_core.store.columns import from_milliseconds, milliseconds
from modgate_core.store.database import Database, Select
from modgate_core.store.tables import (
    MAX_SEQUENCE,
    decision_rules,
    decision_texts,
    decisions,
    devices,
    envelopes,
    record_key,
    runs,
    split_key,
    tallies,
)
from modgate_engine.evidence.records import CHAIN_PREFIX, Record
from modgate_engine.evidence.results import Fate, Result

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
    """Part of the call's input or of a path that it reaches, in any letter case; or a whole decision id."""
    effect: str = ""
    """An `Outcome`."""
    result: str = ""
    """A `Result`. Records of outcomes are found only by asking for them here."""
    calls: bool = False
    """Only calls, and no person's acts."""
    shadow: bool = False
    """Only calls that a rule in shadow was raised on. With `rule`, that rule."""
    rule: str = ""
    """Raised in any mode, shadow included."""
    device: str = ""
    group: str = ""
    """The group that the device was in when it decided."""
    host: str = ""
    tool: str = ""
    session: str = ""
    """A session's records come in the order of their chain, whatever the device's clock said."""
    person: str = ""
    user: str = ""
    repository: str = ""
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
    result: Result
    """What became of the call."""
    rules: list[str]
    fates: dict[str, Fate]
    """What became of each of those rules."""
    shadow: bool
    summary: str
    is_cut: bool
    """Whether `summary` is only the start of the call."""
    group_name: str
    revision: int | None
    """None if its base policy is none that this core served to the device, as before enrolment."""
    forked: bool
    """Whether it lies past a place at which its chain divides in two."""
    unchecked: str | None
    """Why core could not check it."""
    flag: str | None
    """What core found wrong with it."""
    person: str | None
    """Proved: who had enrolled the device by signing in, when the record arrived."""
    user: str | None
    """Claimed by the device: the operating system's account."""
    repository: str | None
    """Claimed by the device: the project's remote."""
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
    replay: Literal["pending", "agrees", "flagged", "unchecked"]
    receipt: str
    """Core's signature over the head of this record's chain, as an envelope."""
    receipt_sequence: int
    twins: list[Row]
    """If it is forked, the other branch's record at its place, or that branch's last one if it ends sooner."""


@dataclass(frozen=True)
class Overview:
    """Counts by `Outcome`, in UTC days. They outlast retention, and leave out actions."""

    days: dict[date, Counter[str]]
    """Oldest first, with no day missing."""
    total: Counter[str]
    hosts: dict[str, Counter[str]]
    rules: dict[str, Counter[str]]
    """Most often raised first, by what became of the finding: deny, ask, warn, shadow or excepted."""
    results: "Results"


@dataclass(frozen=True)
class Results:
    """The same counts by `Result` and by `Fate`, so that a call which was let through is not counted as stopped."""

    days: dict[date, Counter[str]]
    total: Counter[str]
    hosts: dict[str, Counter[str]]
    rules: dict[str, Counter[str]]
    shadow: int
    """Calls that a rule in shadow was raised on."""


_FORKED = sa.exists().where(
    runs.c.device == decisions.c.device,
    runs.c.flaw == "fork",
    runs.c.prefix == sa.func.substr(decisions.c.id, 1, CHAIN_PREFIX),
    runs.c.start_sequence < decisions.c.key.bitwise_and(sa.literal(MAX_SEQUENCE, sa.BigInteger)),
)
_DERIVED = {"forked": _FORKED, "device_name": devices.c.name}
_ROWS = sa.select(*({**decisions.c, **_DERIVED}[field.name] for field in fields(Row)))
_NAMED = devices.c.id == decisions.c.device
_INDEXED = (
    *("session", "flagged", "rule", "shadow", "device", "person", "repository"),
    *("result", "effect", "tool", "group", "host"),
)
"""The filters that have an index, rarest first."""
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

    def whole_summary(self, row: Row) -> str | None:
        """None if the row's own is cut and retention has just removed the record."""
        if not row.is_cut:
            return row.summary
        held = self._database.row(sa.select(envelopes.c.envelope).filter_by(key=row.key))
        return Record.from_unverified(held.envelope).summary if held else None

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
        checked: Literal["agrees", "pending"] = "agrees" if sequence <= run.replayed else "pending"
        return Detail(
            row=row,
            record=Record.from_unverified(held.envelope),
            envelope=held.envelope,
            digest=held.digest,
            received=held.received,
            replay="flagged" if row.flag else "unchecked" if row.unchecked else checked,
            receipt=run.receipt,
            receipt_sequence=run.sequence,
            twins=self._twins(row, run.chain) if row.forked else [],
        )

    def sequels(self, row: Row) -> list[Detail]:
        """The later records of its session that say what became of this call, such as an answer or an outcome."""
        run, _ = split_key(row.key)
        later = sa.select(decisions.c.key).filter_by(session=row.session).order_by(decisions.c.key)
        later = later.where(decisions.c.key.between(row.key + 1, record_key(run, MAX_SEQUENCE))).limit(FIRST_WINDOW)
        naming = sa.select(decision_texts.c.key).where(decision_texts.c.key.in_(later)).order_by(decision_texts.c.key)
        naming = naming.where(self._database.holds(decision_texts.c.text + "\n", f"\n{row.id}\n")).limit(10)
        found = [self.get(key) for (key,) in self._database.rows(naming)]
        return [one for one in found if (one.record.action or {}).get("decision") == row.id]

    def overview(self, days: int = 14) -> Overview:
        first = now().date() - timedelta(days=min(max(days, 1), 366) - 1)
        period = [first + timedelta(offset) for offset in range((now().date() - first).days + 1)]
        by_day: dict[str, dict[date, Counter[str]]] = defaultdict(lambda: {day: Counter() for day in period})
        by_name: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        within = tallies.c.day.between(first.toordinal(), period[-1].toordinal())
        for tally in self._database.rows(tallies.select().where(within)):
            by_name[tally.dimension][tally.name][tally.effect] += tally.total
            by_day[tally.dimension][date.fromordinal(tally.day)][tally.effect] += tally.total

        def total(dimension: str) -> Counter[str]:
            return sum(by_day[dimension].values(), Counter())

        def ranked(dimension: str) -> dict[str, Counter[str]]:
            return dict(sorted(by_name[dimension].items(), key=lambda item: (-item[1].total(), item[0])))

        results = Results(by_day["result"], total("result"), ranked("result"), ranked("fate"), total("shadow").total())
        return Overview(by_day["host"], total("host"), ranked("host"), ranked("rule"), results)

    def _twins(self, row: Row, chain: str) -> list[Row]:
        run_id, sequence = split_key(row.key)
        others = sa.select(runs.c.id, runs.c.start_sequence, runs.c.sequence).filter_by(device=row.device, chain=chain)
        keys = [
            record_key(other.id, min(max(sequence, other.start_sequence + 1), other.sequence))
            for other in self._database.rows(others.where(runs.c.id != run_id))
        ]
        with self._database.read() as connection:
            branches = [twin for twin in rows_at(connection, keys) if twin.forked]
        return [twin for twin in branches if twin.id == row.id] or branches

    def _window(self, query: Query, before: Place | None, size: int, limit: int) -> tuple[list[Row], Place | None]:
        """Walk one index back from `before`. Returns the matches, and where the walk stopped if not at the end."""
        index, leading, others = _plan(query)
        order = [index.c.key] if query.session else [index.c.time, index.c.key]
        period = others if query.session else leading
        if query.since:
            period.append(index.c.time >= query.since)
        if query.until and query.session:
            period.append(index.c.time < query.until)
        elif query.until:
            before = min(before or (query.until, 0), (query.until, 0))
        if before:
            leading.append(index.c.key < before[1] if query.session else sa.tuple_(*order) < _bound(before))
        if query.text.strip():
            found = self._database.holds(decision_texts.c.text, query.text.strip().casefold())
            others.append(sa.select(found).where(decision_texts.c.key == decisions.c.key).scalar_subquery())
        walk = sa.select(index.c.time, index.c.key).where(*leading).order_by(*(column.desc() for column in order))
        # A subquery with a limit is one that neither database will plan in any other way.
        walked = walk.limit(size if others else limit).subquery()
        matches = _ROWS.select_from(walked).join(decisions, decisions.c.key == walked.c.key).join(devices, _NAMED)
        matches = matches.where(*others).order_by(*(walked.c[column.name].desc() for column in order)).limit(limit)
        rows = [Row(*row) for row in self._database.rows(matches)]
        last = others and len(rows) < limit and self._database.row(walk.offset(size - 1).limit(1))
        return rows, (last.time, last.key) if last else None


def rows_at(connection: sa.Connection, keys: Sequence[int]) -> list[Row]:
    """The rows with these keys, in the order of their chains, as this transaction sees them."""
    query: Select = _ROWS.join(devices, _NAMED).where(decisions.c.key.in_(keys)).order_by(decisions.c.key)
    return [Row(*row) for row in connection.execute(query)]


def _plan(query: Query) -> tuple[sa.Table, list[sa.ColumnElement[bool]], list[sa.ColumnElement[bool]]]:
    """The table whose index to walk, the test that the index serves, and the other tests. Rarest first."""
    tests: dict[str, sa.ColumnElement[bool]] = {}
    of_rule = [decision_rules.c.rule == query.rule, *([decision_rules.c.shadow] if query.shadow else [])]
    for name in _INDEXED:
        if not (value := getattr(query, name)):
            continue
        if name == "flagged":
            tests[name] = decisions.c.flag.is_not(None)
        elif name == "rule":
            tests[name] = sa.exists().where(decision_rules.c.key == decisions.c.key, *of_rule)
        else:
            tests[name] = decisions.c["group_name" if name == "group" else name] == value
    index, leading = decisions, []
    if first := next(iter(tests), None):
        leading = [tests.pop(first)]
    if first == "rule":
        index, leading = decision_rules, of_rule
    if query.calls:
        tests["calls"] = decisions.c.effect != "action"
    elif not query.result:
        tests["no outcomes"] = decisions.c.result != "outcome"
    if query.user:
        tests["user"] = decisions.c.user == query.user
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
