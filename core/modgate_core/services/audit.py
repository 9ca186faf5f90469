"""Who may act, and the record of what admins did. An action and its entry commit together or not at all."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import Forbidden
from modgate_core.store import tables
from modgate_core.store.database import Database

Role = Literal["admin", "approver", "viewer", "enroll"]

_INCLUDED: dict[Role, tuple[Role, ...]] = {"admin": ("approver", "viewer"), "approver": ("viewer",)}


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    token: str = ""
    """The id of the token, not its secret."""
    group: str | None = None
    """Where an enrolment token puts a device."""
    person: str = ""
    """The id of the person, if they signed in through the provider."""
    owner: str = ""
    """For a token, the `id` of whoever made it, unless it was made at the console."""

    @property
    def id(self) -> str:
        """Equal for two actors that may be the same human. A token counts as its maker, who has seen its secret."""
        return self.person or self.owner or self.token

    def has(self, role: Role) -> bool:
        """An admin may do all that an approver may, and an approver all that a viewer may."""
        return role == self.role or role in _INCLUDED.get(self.role, ())

    def require(self, role: Role) -> None:
        if self.has(role):
            return
        if self.person:
            raise Forbidden(f"This needs the role {role}, which none of your groups has. Ask an admin.")
        raise Forbidden(f"This needs a token with the role {role}, and this one has {self.role}.")

    def __str__(self) -> str:
        return f"{self.name} ({key})" if (key := self.token or self.person) else self.name


CONSOLE = Actor("console", "admin")
"""Whoever can run `modgate core` on the data folder."""
CORE = Actor("core", "admin")


@dataclass(frozen=True)
class Entry:
    id: int
    time: datetime
    actor: str
    action: str
    subject: str
    detail: str


@dataclass(frozen=True)
class Change:
    """An admin action under way. No other runs at the same time, on any replica."""

    connection: sa.Connection
    actor: Actor
    number: int

    def record(self, action: str, subject: str, detail: str = "") -> None:
        entry = {"time": now(), "actor": str(self.actor), "action": action, "subject": subject, "detail": detail}
        self.connection.execute(tables.audit.insert(), entry)

    def wake_device(self, device: str) -> None:
        self.connection.execute(tables.devices.update().filter_by(id=device).values(changed=self.number))


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.on_change: Callable[[], object] = lambda: None

    @contextlib.contextmanager
    def change(self, actor: Actor, role: Role = "admin") -> Iterator[Change]:
        actor.require(role)
        changes = tables.organisation.c.changes
        with self._database.write() as connection:
            counted = connection.execute(tables.organisation.update().values(changes=changes + 1).returning(changes))
            yield Change(connection, actor, counted.scalar_one())
        self.on_change()

    def entries(self, *, before: int | None = None, limit: int = 100) -> list[Entry]:
        """Newest first. For the next page, pass the last entry's id as `before`."""
        query = tables.audit.select().order_by(tables.audit.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(tables.audit.c.id < before)
        return [Entry(*row) for row in self._database.rows(query)]
