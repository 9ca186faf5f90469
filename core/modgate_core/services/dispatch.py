"""The outbox as one replica works through it: which destination is its to serve, and what became of each try.

A message is removed only after its receiver has taken it. A replica holds a destination by a short lease, so when the
replica dies another goes on from the same message.
"""

import random
import secrets
from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import datetime, timedelta

import sqlalchemy as sa

from modgate_core.delivery.messages import Gone, Message, Rejected, Target, Undelivered
from modgate_core.services.audit import now
from modgate_core.store.database import Database
from modgate_core.store.destination_tables import destinations, outbox

LEASE = timedelta(seconds=8)
KEPT = timedelta(days=14)
FIRST_RETRY_SECONDS, SHORT_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5, 30, 600
"""How long a message waits after a failed try. The wait doubles with each one, but past the short wait it is at most
a tenth of the message's age, so that a receiver which was down for minutes is not left waiting for as long again."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 15
"""How long the whole destination rests after one, so that a dead receiver is not tried once for every message."""


class Dispatch:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._replica = secrets.token_hex(8)

    def ready(self) -> list[str]:
        """The destinations that have a message due, and that no other replica holds."""
        has_due = sa.exists().where(outbox.c.destination == destinations.c.id, outbox.c.due <= now())
        query = sa.select(destinations.c.id).where(self._is_free(), destinations.c.next_try <= now(), has_due)
        return [row.id for row in self._database.rows(query)]

    def hold(self, destination: str) -> Target | None:
        """None if another replica was quicker, or the destination has been removed."""
        take = destinations.update().where(destinations.c.id == destination, self._is_free())
        take = take.values(held_by=self._replica, held_until=now() + LEASE)
        with self._database.write() as connection:
            row = connection.execute(take.returning(*(destinations.c[field.name] for field in fields(Target)))).first()
        return Target(*row) if row else None

    def keep_holding(self, held: Collection[str]) -> None:
        mine = destinations.update().where(destinations.c.id.in_(held), destinations.c.held_by == self._replica)
        with self._database.write() as connection:
            connection.execute(mine.values(held_until=now() + LEASE))

    def due(self, destination: str, limit: int) -> list[Message]:
        """Those that have been due longest first. One that fails goes to the back, so it holds up no other."""
        query = sa.select(*(outbox.c[field.name] for field in fields(Message)))
        query = query.where(outbox.c.destination == destination, outbox.c.due <= now())
        query = query.order_by(outbox.c.due, outbox.c.number).limit(limit)
        return [Message(*row) for row in self._database.rows(query)]

    def delivered(self, destination: str, messages: Sequence[Message], dropped: int) -> None:
        has_failed = sa.exists().where(outbox.c.destination == destination, outbox.c.attempts > 0)
        state = {
            "delivered": destinations.c.delivered + len(messages) - dropped,
            "dropped": destinations.c.dropped + dropped,
            "last_delivery": now(),
            "failures": 0,
        }
        this = destinations.update().filter_by(id=destination)
        with self._database.write() as connection:
            connection.execute(this.values(state))
            connection.execute(outbox.delete().where(_is_among(messages)))
            connection.execute(this.where(destinations.c.problem != "", ~has_failed).values(problem=""))

    def failed(self, destination: str, messages: Sequence[Message], failure: Undelivered) -> None:
        attempts = min(message.attempts for message in messages)
        age = (now() - max(message.queued for message in messages)).total_seconds()
        longest = min(max(age / 10, SHORT_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
        due = None if isinstance(failure, Rejected) else _after(attempts, FIRST_RETRY_SECONDS, longest)
        counted = destinations.update().filter_by(id=destination).values(failures=destinations.c.failures + 1)
        with self._database.write() as connection:
            failures = connection.execute(counted.returning(destinations.c.failures)).scalar() or 1
            rested = _after(failures - 1, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            next_try = max(rested, now() + timedelta(seconds=failure.retry_after))
            state = {"problem": str(failure), "next_try": None if isinstance(failure, Gone) else next_try}
            connection.execute(destinations.update().filter_by(id=destination).values(state))
            tried = outbox.update().where(_is_among(messages))
            connection.execute(tried.values(attempts=outbox.c.attempts + 1, due=due))

    def drop_expired(self) -> None:
        """Give up on messages older than KEPT, and count them, so that a dead destination cannot fill the disk."""
        is_expired = outbox.c.queued < now() - KEPT
        for (destination,) in self._database.rows(sa.select(outbox.c.destination).where(is_expired).distinct()):
            this = destinations.update().filter_by(id=destination)
            with self._database.write() as connection:
                # Like every other writer, this locks the destination before its messages.
                connection.execute(sa.select(destinations.c.id).filter_by(id=destination).with_for_update())
                count = connection.execute(
                    outbox.delete().filter_by(destination=destination).where(is_expired)
                ).rowcount
                connection.execute(this.values(dropped=destinations.c.dropped + count))

    def _is_free(self) -> sa.ColumnElement[bool]:
        return (destinations.c.held_by == self._replica) | (destinations.c.held_until <= now())


def _is_among(messages: Sequence[Message]) -> sa.ColumnElement[bool]:
    # SQLite gives a removed row's number to a new one, so the number alone could name another message.
    numbers, ids = [message.number for message in messages], [message.id for message in messages]
    return outbox.c.number.in_(numbers) & outbox.c.id.in_(ids)


def _after(earlier_failures: int, first: float, longest: float) -> datetime:
    """Partly at random, so that what failed together is not all tried again together."""
    seconds = min(first * 2 ** min(earlier_failures, 20), longest)
    return now() + timedelta(seconds=seconds * random.uniform(0.7, 1))
