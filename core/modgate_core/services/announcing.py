"""Choosing which of a device's new records the destinations hear of."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from modgate_core.delivery.messages import EventType
from modgate_core.protocol import MAX_CLOCK_SKEW_SECONDS
from modgate_core.services.decisions import rows_at
from modgate_core.services.indexing import Indexed
from modgate_core.services.outbox import News, Outbox
from modgate_core.store.database import Database, Row
from modgate_core.store.tables import devices

_EVENTS: dict[str, EventType] = {
    "deny": "decision.deny",
    "ask": "decision.ask",
    "warn": "decision.pass",
    "pass": "decision.pass",
}


def announce_decisions(
    database: Database, connection: sa.Connection, device: str, placed: Sequence[tuple[int, Indexed]]
) -> None:
    """`placed` holds the records that this transaction has just stored, with their keys."""
    outbox = Outbox(database, connection)
    effects = {effect for effect, event in _EVENTS.items() if outbox.wants(event)}
    if not (wanted := [(key, record) for key, record in placed if record.row["effect"] in effects]):
        return
    enrolment = connection.execute(sa.select(devices.c.enrolled, devices.c.history).filter_by(id=device)).one()
    rows = rows_at(connection, [key for key, record in wanted if _is_since(enrolment, record)])
    outbox.announce(*(News(_EVENTS[row.effect], row.time, row) for row in rows))


def _is_since(enrolment: Row, record: Indexed) -> bool:
    """The length of a chain at enrolment is exact. Where core has it, the device's clock may be a little slow."""
    if enrolment.history is None:
        return bool(record.row["time"] >= enrolment.enrolled)
    head, earliest = record.link.head, enrolment.enrolled - timedelta(seconds=MAX_CLOCK_SKEW_SECONDS)
    return bool(head.sequence > enrolment.history.get(head.chain, 0) and record.row["time"] >= earliest)
