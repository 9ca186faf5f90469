"""People who sign in through the provider. A person is an issuer and a subject; their name is only a label."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

import sqlalchemy as sa

from modgate_core.errors import NotFound
from modgate_core.services.access import open_session
from modgate_core.services.attempts import Attempts, Refusal
from modgate_core.services.audit import Actor, Audit, Role, now
from modgate_core.settings import Settings
from modgate_core.store.database import Database
from modgate_core.store.people_tables import people
from modgate_core.store.tables import devices, sessions
from modgate_engine.text import one_line

MAX_FAILED_SIGN_INS = 100
"""Higher than for tokens, because there is nothing to guess here and a whole office may share one address."""


@dataclass(frozen=True)
class Identity:
    """What the provider has vouched for."""

    issuer: str
    subject: str
    name: str
    groups: Sequence[str]


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    issuer: str
    subject: str
    role: Role | None
    """As of their last sign-in. `enroll` is a developer, who may only enrol their own machines."""
    last_sign_in: datetime
    devices: int


_ENROLLED = (devices.c.person_id == people.c.id) & devices.c.revoked.is_(None) & devices.c.left.is_(None)
_PEOPLE = sa.select(
    *(people.c[field.name] for field in fields(Person)[:-1]),
    sa.select(sa.func.count()).where(_ENROLLED).scalar_subquery(),
)


class People:
    def __init__(self, database: Database, audit: Audit, attempts: Attempts, settings: Settings) -> None:
        self._database = database
        self._audit = audit
        self._attempts = attempts
        self._provider = settings.provider

    def sign_in(self, identify: Callable[[], Identity], address: str) -> str:
        """The session cookie of whoever `identify` finds. Raises what it raises, Refusal and RateLimited."""
        with self._attempts.counted("provider", address, MAX_FAILED_SIGN_INS):
            identity = identify()
            person, name = _id_of(identity), one_line(identity.name.strip(), 200)
            if not (role := self._provider and self._provider.role_of(identity.groups)):
                self._take_role_away(person)
                lack = "none of your groups has a role here" if identity.groups else "it names no group of yours"
                advice = "Ask an admin to put you in a group that has a role."
                who = Actor(name, "viewer", person=person)
                raise Refusal(who, f"The provider knows you as {name}, but {lack}. {advice}")
        if self._database.row(sa.select(people.c.id).where(people.c.name == name, people.c.id != person)):
            name = f"{name} #{person[:8]}"  # Records and filters go by name, so nobody may take another's.
        actor, latest = Actor(name, role, person=person), {"name": name, "role": role, "last_sign_in": now()}
        insert = self._database.upsert(people).values(id=person, issuer=identity.issuer, subject=identity.subject)
        with self._audit.change(actor, role) as change:
            change.connection.execute(insert.values(latest).on_conflict_do_update(index_elements=["id"], set_=latest))
            change.connection.execute(devices.update().filter_by(person_id=person).values(person=name))
            return open_session(change, address)

    def all(self) -> list[Person]:
        return [Person(*row) for row in self._database.rows(_PEOPLE.order_by(people.c.name, people.c.id))]

    def sign_out(self, actor: Actor, person: str) -> None:
        """End all of a person's sessions, so that the provider is asked about them again."""
        with self._audit.change(actor) as change:
            if not (name := change.connection.execute(sa.select(people.c.name).filter_by(id=person)).scalar()):
                raise NotFound(f"There is no person {person[:80]!r}.")
            change.connection.execute(sessions.delete().filter_by(person=person))
            change.record("person.sign-out", person, name)

    def _take_role_away(self, person: str) -> None:
        with self._database.write() as connection:
            connection.execute(people.update().filter_by(id=person).values(role=None))
            connection.execute(sessions.delete().filter_by(person=person))


def _id_of(identity: Identity) -> str:
    """It is the same after core is restored from a backup that had not met the person yet."""
    return hashlib.sha256(json.dumps([identity.issuer, identity.subject]).encode()).hexdigest()[:32]
