"""Destinations as an admin sees them. Once made, a destination's address and secret never leave core again."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal, get_args

import sqlalchemy as sa

from modgate_core.delivery.messages import EventType, Kind, Target
from modgate_core.delivery.senders import open_sender
from modgate_core.errors import Conflict, CoreError, NotFound
from modgate_core.services.access import check_name
from modgate_core.services.audit import Actor, Audit, Change, now
from modgate_core.services.outbox import News, Outbox
from modgate_core.store.database import Database
from modgate_core.store.destination_tables import destinations, outbox

MAX_DESTINATIONS = 50
MAX_ADDRESS = 4000
MAX_HEADERS = 20

State = Literal["working", "failing", "stopped"]


@dataclass(frozen=True)
class Destination:
    id: str
    name: str
    kind: Kind
    events: list[EventType]
    created: datetime
    created_by: str
    delivered: int
    dropped: int
    """Messages that grew too old in the outbox, or that a collector took and threw away."""
    last_delivery: datetime | None
    problem: str
    """Why the last try failed. It is cleared once no message that failed is left."""
    waiting: int
    state: State
    """`stopped` means that the receiver has said that it is gone, and nothing is sent until an admin retries."""


_STATE = sa.case(
    (destinations.c.next_try.is_(None), "stopped"), (destinations.c.problem != "", "failing"), else_="working"
)
_DESTINATIONS = sa.select(
    *(destinations.c[field.name] for field in fields(Destination)[:-2]),
    sa.select(sa.func.count()).where(outbox.c.destination == destinations.c.id).scalar_subquery(),
    _STATE,
).order_by(destinations.c.created)


class Destinations:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    def create(
        self,
        actor: Actor,
        kind: Kind,
        url: str,
        events: Sequence[EventType],
        *,
        name: str = "",
        headers: Mapping[str, str] | None = None,
        portal: str = "",
        destination_id: str = "",
    ) -> tuple[Destination, str]:
        """The destination and, for a webhook, its secret. `portal` is the address for links in chat messages."""
        actor.require("admin")
        secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}" if kind == "webhook" else ""
        target = Target(kind, url.strip(), dict(headers or {}), secret, portal)
        _check(target, events)
        made = destination_id or secrets.token_hex(6)
        name, events = check_name(name.strip() or kind), list(dict.fromkeys(events))
        with self._audit.change(actor) as change:
            if change.connection.execute(destinations.select().filter_by(id=made)).first():
                raise Conflict(f"This form has already made the destination {name}. No second one was made.")
            count = change.connection.execute(sa.select(sa.func.count()).select_from(destinations)).scalar_one()
            if count >= MAX_DESTINATIONS:
                raise Conflict(f"Core has {MAX_DESTINATIONS} destinations, which is the most. Remove one first.")
            row = {**vars(target), "id": made, "name": name, "events": events, "created_by": str(actor)}
            row |= dict.fromkeys(("created", "next_try", "held_until"), now())
            row |= {"delivered": 0, "dropped": 0, "failures": 0, "problem": "", "held_by": ""}
            change.connection.execute(destinations.insert(), row)
            change.record("destination.create", made, f"{name}: {kind}, for {', '.join(events)}")
        return self.get(made), secret

    def all(self) -> list[Destination]:
        return [Destination(*row) for row in self._database.rows(_DESTINATIONS)]

    def get(self, destination: str) -> Destination:
        if row := self._database.row(_DESTINATIONS.where(destinations.c.id == destination)):
            return Destination(*row)
        raise _not_found(destination)

    def failing(self) -> list[str]:
        """The names of those that are failing or stopped."""
        return [row.name for row in self._database.rows(sa.select(destinations.c.name).where(_STATE != "working"))]

    def remove(self, actor: Actor, destination: str) -> None:
        """Messages that still wait for it are removed too."""
        with self._audit.change(actor) as change:
            name = _name(change, destination)
            change.connection.execute(destinations.delete().filter_by(id=destination))
            unsent = change.connection.execute(outbox.delete().filter_by(destination=destination)).rowcount
            change.record("destination.remove", destination, f"{name}, with {unsent} unsent")

    def test(self, actor: Actor, destination: str) -> None:
        """Queue a message of the type `test`."""
        with self._audit.change(actor) as change:
            change.record("destination.test", destination, _name(change, destination))
            news = News("test", now(), {"destination": destination})
            Outbox(self._database, change.connection).queue(destination, [news])

    def retry(self, actor: Actor, destination: str) -> None:
        """Try all that waits now, even if the receiver refused it or said that it was gone."""
        with self._audit.change(actor) as change:
            change.record("destination.retry", destination, _name(change, destination))
            change.connection.execute(destinations.update().filter_by(id=destination).values(next_try=now()))
            failed = outbox.update().where(outbox.c.destination == destination, outbox.c.attempts > 0)
            change.connection.execute(failed.values(due=now()))


def _check(target: Target, events: Sequence[str]) -> None:
    if target.kind not in get_args(Kind):
        raise CoreError(f"A destination's kind is one of {', '.join(get_args(Kind))}.")
    if not events or not set(events) <= set(get_args(EventType)):
        raise CoreError(f"Choose one or more events from {', '.join(get_args(EventType))}.")
    if len(target.url) > MAX_ADDRESS or not target.url.isprintable():
        raise CoreError(f"An address is one line of at most {MAX_ADDRESS:,} characters.")
    if len(target.headers) > MAX_HEADERS:
        raise CoreError(f"A destination has at most {MAX_HEADERS} headers.")
    open_sender(target).close()


def _name(change: Change, destination: str) -> str:
    if name := change.connection.execute(sa.select(destinations.c.name).filter_by(id=destination)).scalar():
        return str(name)
    raise _not_found(destination)


def _not_found(destination: str) -> NotFound:
    return NotFound(f"There is no destination {destination[:80]!r}.")
