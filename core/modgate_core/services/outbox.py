"""Queueing messages for destinations. A message commits with the event that it tells of, so none is lost or made up."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from modgate_core.delivery.messages import EventType, MessageType
from modgate_core.services.audit import now
from modgate_core.store.database import Database
from modgate_core.store.destination_tables import destinations, outbox


@dataclass(frozen=True)
class News:
    type: MessageType
    time: datetime
    subject: object
    """The dataclass that the API gives for it. It becomes the message's `data`."""


class Outbox:
    """The outbox as one transaction sees it."""

    def __init__(self, database: Database, connection: sa.Connection) -> None:
        self._database = database
        self._connection = connection
        listed = sa.select(destinations.c.id, destinations.c.events, destinations.c.created)
        self._destinations = connection.execute(listed).all()

    def wants(self, event: EventType) -> bool:
        return any(event in destination.events for destination in self._destinations)

    def announce(self, *news: News) -> None:
        """Queue each for the destinations that asked for its type before it happened."""
        for destination in self._destinations:
            wanted = [one for one in news if one.type in destination.events and one.time >= destination.created]
            self.queue(destination.id, wanted)

    def queue(self, destination: str, news: Iterable[News]) -> None:
        queued = now()
        rows: Sequence[dict[str, object]] = [
            {
                "destination": destination,
                "id": f"msg_{secrets.token_hex(16)}",
                "type": one.type,
                "time": one.time,
                "data": to_jsonable_python(one.subject),
                "queued": queued,
                "attempts": 0,
                "due": queued,
            }
            for one in news
        ]
        self._database.insert_many(self._connection, outbox, rows)
