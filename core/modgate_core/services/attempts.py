"""Limiting failed sign-ins across replicas, and recording each in the audit log."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta

import sqlalchemy as sa

from modgate_core.errors import CoreError, Forbidden, RateLimited
from modgate_core.services.audit import Actor, Audit, now
from modgate_core.store.database import Database
from modgate_core.store.tables import failed_sign_ins

WINDOW = timedelta(minutes=5)

_UNKNOWN = Actor("unknown", "viewer")


class Refusal(Forbidden):
    """Somebody proved who they are, but may not sign in."""

    def __init__(self, who: Actor, message: str) -> None:
        super().__init__(message)
        self.who = who


class Attempts:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    @contextlib.contextmanager
    def counted(self, way: str, source: str, limit: int) -> Iterator[None]:
        """Count a CoreError as a failure from `source`. Raises RateLimited once it has had `limit` of them.

        An attempt counts as failed until it succeeds, so that many at once gain nothing.
        """
        attempt, earlier = self._begin(f"{way} {source}", limit)
        try:
            yield
        except CoreError as error:
            who = error.who if isinstance(error, Refusal) else _UNKNOWN
            with self._audit.change(who, who.role) as change:
                change.record("sign-in.failed", way, f"from {source}: {error}")
                if earlier + 1 == limit:
                    change.record("sign-in.limited", way, f"from {source}: further tries are refused, and not listed")
            raise
        with self._database.write() as connection:
            connection.execute(failed_sign_ins.delete().filter_by(id=attempt))

    def _begin(self, source: str, limit: int) -> tuple[int, int]:
        """The id of the new attempt, and how many failures came before it."""
        with self._database.write() as connection:
            recent = failed_sign_ins.c.time.between(now() - WINDOW, now() + WINDOW)
            connection.execute(failed_sign_ins.delete().where(~recent))
            count = sa.select(sa.func.count()).where(failed_sign_ins.c.address == source)
            if (earlier := connection.execute(count).scalar_one()) >= limit:
                raise RateLimited(f"Too many failed sign-ins. Try again in {WINDOW.seconds // 60} minutes.")
            attempt = failed_sign_ins.insert().values(address=source, time=now()).returning(failed_sign_ins.c.id)
            return connection.execute(attempt).scalar_one(), earlier
