"""Enrolment by sign-in. A device shows a code, a person confirms it in the portal, and the device becomes theirs.

The device chooses a secret, signs its digest as it would a token's, and asks with it until somebody has answered. So
a code enrols only the key that asked for it, and only once.
"""

import re
import secrets
from dataclasses import dataclass, fields
from datetime import datetime, timedelta

import sqlalchemy as sa

from modgate_core.errors import Conflict, Forbidden, NotFound, RateLimited
from modgate_core.protocol import CodeState, Enrolment, EnrolmentCode
from modgate_core.services.access import check_name, secret_digest
from modgate_core.services.attempts import Attempts
from modgate_core.services.audit import Actor, Audit, now
from modgate_core.services.fleet import Fleet, proved_key
from modgate_core.store.database import Database
from modgate_core.store.people_tables import enrolment_codes, people
from modgate_core.store.tables import devices
from modgate_signing.keys import key_id

LIFETIME = timedelta(minutes=10)
MAX_OPEN, MAX_OPEN_FROM_ONE_ADDRESS = 10_000, 200
MAX_WRONG_CODES = 10
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
"""No vowels and no digits, so that a code spells no word and no two of its characters look alike."""


@dataclass(frozen=True)
class Asking:
    """A device that waits for somebody to confirm its code."""

    code: str
    device: str
    name: str
    address: str
    expires: datetime


_ASKING = sa.select(*(enrolment_codes.c[field.name] for field in fields(Asking)))


class EnrolmentCodes:
    def __init__(self, database: Database, audit: Audit, attempts: Attempts, fleet: Fleet) -> None:
        self._database = database
        self._audit = audit
        self._attempts = attempts
        self._fleet = fleet

    def ask(self, secret: str, enrolment: Enrolment, address: str) -> EnrolmentCode:
        """For a device. The first call makes its code, and the first after a person has confirmed that enrols it."""
        device = key_id(proved_key(secret, enrolment))
        mine = (enrolment_codes.c.hash == secret_digest(secret)) & (enrolment_codes.c.device == device)
        if not (row := self._database.row(enrolment_codes.select().where(mine, enrolment_codes.c.expires > now()))):
            code = self._new_code(secret, device, check_name(enrolment.name), address)
            return EnrolmentCode(code=code, state="waiting", seconds=LIFETIME.seconds)
        answer = EnrolmentCode(code=row.code, state=row.state, seconds=int((row.expires - now()).total_seconds()))
        if row.state == "confirmed":
            with self._database.write() as connection:
                if not connection.execute(enrolment_codes.delete().where(mine)).rowcount:
                    raise Conflict("That code has been used. Run `modgate enroll` again.")
            actor = self._enroller(row.person, device)
            answer.welcome = self._fleet.enrol(actor, secret, enrolment.model_copy(update={"name": row.name}))
        return answer

    def find(self, actor: Actor, typed: str) -> Asking:
        """Letter case, spaces and dashes in the code do not matter."""
        if not actor.person:
            raise Forbidden("A token is not a person. Sign in through the provider to enrol a machine as yours.")
        letters = re.sub("[^A-Z]", "", typed[:100].upper())
        with self._attempts.counted("code", str(actor), MAX_WRONG_CODES):
            if row := self._database.row(_ASKING.where(_is_open(f"{letters[:4]}-{letters[4:]}"))):
                return Asking(*row)
            raise NotFound("No machine is waiting with that code. Check it, or run `modgate enroll` again.")

    def answer(self, actor: Actor, typed: str, state: CodeState) -> Asking:
        asking = self.find(actor, typed)
        with self._audit.change(actor, actor.role) as change:
            answer = enrolment_codes.update().where(_is_open(asking.code)).values(state=state, person=actor.person)
            if not change.connection.execute(answer).rowcount:
                raise Conflict("Somebody has just answered that code.")
            change.record(f"enrolment.{state}", asking.code, f"{asking.name}, from {asking.address}")
        return asking

    def _new_code(self, secret: str, device: str, name: str, address: str) -> str:
        code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(2))
        row = vars(Asking(code, device, name, address, now() + LIFETIME))
        count = sa.select(sa.func.count(), sa.func.count().filter(enrolment_codes.c.address == address))
        with self._database.write() as connection:
            connection.execute(enrolment_codes.delete().where(enrolment_codes.c.expires <= now()))
            in_all, from_there = connection.execute(count).one()
            if in_all >= MAX_OPEN or from_there >= MAX_OPEN_FROM_ONE_ADDRESS:
                raise RateLimited("Too many machines are waiting to enrol. Try again in ten minutes.")
            insert = self._database.upsert(enrolment_codes).values(**row, hash=secret_digest(secret), state="waiting")
            if not connection.execute(insert.on_conflict_do_nothing().returning(enrolment_codes.c.code)).first():
                raise Conflict("Another machine holds that code or that secret. Run `modgate enroll` again.")
        return code

    def _enroller(self, person: str, device: str) -> Actor:
        """A device that core knows stays in its group, or signing in would be a way out of a strict policy."""
        found = self._database.row(people.select().where(people.c.id == person, people.c.role.is_not(None)))
        if not found:
            raise Forbidden("The person who confirmed the code no longer has a role on core.")
        known = self._database.row(sa.select(devices.c.group_name).filter_by(id=device))
        return Actor(found.name, "enroll", group=known.group_name if known else None, person=person)


def _is_open(code: str) -> sa.ColumnElement[bool]:
    return (
        (enrolment_codes.c.code == code) & (enrolment_codes.c.state == "waiting") & (enrolment_codes.c.expires > now())
    )
