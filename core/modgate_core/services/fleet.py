"""Core as a device sees it: joining, proving who it is, and being told what to enforce."""

import hashlib
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from modgate_core import protocol
from modgate_core.errors import Conflict, CoreError, Forbidden, Unauthenticated
from modgate_core.protocol import DEFAULT_GROUP, Enrolment, Orders, Rejoin, Report, Welcome
from modgate_core.services.access import check_name, secret_digest
from modgate_core.services.audit import CORE, Actor, Audit, Change, now
from modgate_core.services.exceptions import Exceptions, end_requests
from modgate_core.services.keys import Keys
from modgate_core.services.policies import IS_CURRENT, Policies
from modgate_core.services.presence import Presence
from modgate_core.services.restores import Restores
from modgate_core.store.database import Database, Row
from modgate_core.store.placements import place
from modgate_core.store.tables import devices, exceptions, groups, organisation, revisions
from modgate_engine.evidence.statements import Assignment, Grant, Refusal
from modgate_signing.errors import KeyFileError, VerificationError
from modgate_signing.keyring import verify_statement
from modgate_signing.keys import PublicKey, key_id, parse_public_key, public_pem


class UnknownDevice(Unauthenticated):
    code = "unknown-device"


class Revoked(Forbidden):
    code = "revoked"


class WrongClock(Unauthenticated):
    code = "clock"


@dataclass(frozen=True)
class Member:
    """A device in good standing, with the bundle that its group serves."""

    id: str
    name: str
    key: PublicKey
    group: str
    serial: tuple[int, int]
    bundle: str
    has_answers: bool
    """Whether it may have a grant or a refusal to be told of."""
    person: str | None = None
    person_id: str | None = None
    guard_digest: str | None = None
    is_retired: bool = False


_IS_ANSWERED = (exceptions.c.state == "granted") | (exceptions.c.state == "refused")
_MEMBER = (
    sa.select(
        *(
            devices.c[name]
            for name in ("id", "name", "public_key", "group_name", "revoked", "left", "person", "person_id")
        ),
        *(devices.c[name] for name in ("guard_digest", "retired")),
        *(revisions.c[name] for name in ("epoch", "number", "digest")),
        sa.exists().where(exceptions.c.device == devices.c.id, _IS_ANSWERED).label("has_answers"),
    )
    .select_from(devices.join(groups).join(revisions, IS_CURRENT))
    .where(devices.c.id.in_(sa.bindparam("devices", expanding=True)))
)


class Fleet:
    def __init__(
        self, database: Database, audit: Audit, keys: Keys, policies: Policies, granted: Exceptions, presence: Presence
    ) -> None:
        self._database = database
        self._audit = audit
        self._keys = keys
        self._policies = policies
        self._exceptions = granted
        self._presence = presence
        self.restores = Restores(database, keys, granted)
        self._reports: dict[str, dict[str, Any]] = {}
        self._flushing = threading.Lock()

    def enrol(self, actor: Actor, token: str, enrolment: Enrolment) -> Welcome:
        actor.require("enroll")
        key, group = proved_key(token, enrolment), actor.group or DEFAULT_GROUP
        if not self._policies.group(group).revision:
            raise Conflict(f"The group {group!r} has no policy yet. Ask an admin to publish one.")
        with self._audit.change(actor, "enroll") as change:
            group = _group_of_seat(change, enrolment.seat) or group
            self._admit(change, key, check_name(enrolment.name), group, enrolment.short_lived)
            if enrolment.seat and not enrolment.short_lived:
                self._presence.note_seat(change, key_id(key), enrolment.seat)
            _bind(change, key, actor.name, actor.person)
            change.record("device.enroll", key_id(key), f"{enrolment.name}, in {group}")
        return Welcome(root=self._keys.trust.root)

    def rejoin(self, rejoin: Rejoin, header: str, path: str, body: bytes) -> None:
        """Take back a device that enrolled after the backup from which core was restored."""
        key = _public_key(rejoin.public_key)
        self.check_signature(key, header, "POST", path, body)
        assignment = self._assignment(rejoin.assignment, key_id(key))
        if not assignment:
            raise Unauthenticated("Core does not know this device. Enrol it again.")
        served = [group.name for group in self._policies.groups() if group.revision]
        group = assignment.group if assignment.group in served else DEFAULT_GROUP
        with self._audit.change(CORE) as change:
            if not change.connection.execute(devices.select().filter_by(id=assignment.device)).first():
                self._admit(change, key, assignment.name, group)
                _bind(change, key, assignment.person, assignment.person_id)
                change.record("device.rejoin", assignment.device, f"{assignment.name}, in {group}")

    def leave(self, member: Member) -> None:
        with self._audit.change(CORE) as change:
            change.connection.execute(devices.update().filter_by(id=member.id).values(left=now()))
            self._presence.note_leaving(change, member.id)
            change.wake_device(member.id)
            change.record("device.leave", member.id, member.name)
            end_requests(change, member.id, "The device unenrolled.")

    def member(self, device: str) -> Member:
        return in_good_standing(self.standing([device]).get(device))

    def standing(self, ids: Sequence[str]) -> dict[str, Row]:
        """What `in_good_standing` needs to know of each device that core knows."""
        with self._database.read() as connection:
            return {row.id: row for row in connection.execute(_MEMBER, {"devices": ids})}

    def check_signature(self, key: PublicKey, header: str, method: str, path: str, body: bytes) -> None:
        _, moment, signature = _credentials(header)
        if not protocol.is_signed(key, signature, self._keys.organisation, moment, method, path, body):
            raise Unauthenticated("The request is not signed by this device's key for this core.")
        if abs(moment - time.time()) > protocol.MAX_CLOCK_SKEW_SECONDS:
            raise WrongClock("The request is too old, or the device's clock is far from core's.")

    def is_routine(self, member: Member, report: Report) -> bool:
        """Whether `report` would touch no database for this one, as it does not for most long polls."""
        is_guard_as_known = not report.guard or report.guard.digest == member.guard_digest
        return bool(report.wait) and report.bundle == member.bundle and is_guard_as_known and not member.is_retired

    def report(self, member: Member, report: Report) -> Member:
        """Note the device's state. If it holds a bundle that it cannot leave for its group's, issue a higher one."""
        state = report.model_dump(include={"release", "epoch", "revision", "bundle", "problem", "facts_version"})
        if member.is_retired:
            self._presence.note_return(member.id)
        if report.guard and report.guard.digest != member.guard_digest:
            self._presence.note_guard(member.id, report.guard)
        self._reports[member.id] = {"device": member.id, "last_contact": now(), **state}
        if not report.wait:
            self.flush_reports()
        if report.bundle == member.bundle:
            return member
        self.restores.examine(member.id, report.assignment)
        if (report.epoch, report.revision) < member.serial:
            return member
        # The report alone is not believed, or one device could use up the epochs.
        held = self._assignment(report.assignment, member.id)
        if not held or held.bundle == member.bundle or (held.epoch, held.revision) < member.serial:
            return member
        if self._policies.can_sign or self._policies.group(member.group).epoch <= held.epoch:
            with self._audit.change(CORE) as change:
                why = "A device holds a later bundle, as it would after a restore"
                self._policies.raise_above(change, member.group, (held.epoch, held.revision), why)
        return self.member(member.id)

    def flush_reports(self) -> None:
        """Long polls leave their reports here, so that a thousand of them cost one commit."""
        with self._flushing:
            if reports := [self._reports.pop(device) for device in sorted(self._reports.copy())]:
                with self._database.write() as connection:
                    connection.execute(devices.update().where(devices.c.id == sa.bindparam("device")), reports)

    def orders(self, member: Member, nonce: str) -> Orders:
        granted = self._exceptions.in_force(member.id) if member.has_answers else []
        trust, (epoch, revision) = self._keys.trust, member.serial
        assignment = Assignment(
            device=member.id,
            name=member.name,
            group=member.group,
            epoch=epoch,
            revision=revision,
            bundle=member.bundle,
            nonce=nonce,
            person=member.person or "",
            person_id=member.person_id or "",
        )
        grants = [self._keys.sign(Grant(device=member.id, exception=request.exception())) for request in granted]
        refused = self._exceptions.refusals(member.id) if member.has_answers else []
        refusals = [self._keys.sign(Refusal.model_validate(request, from_attributes=True)) for request in refused]
        tag = hashlib.sha256("\n".join([member.bundle, trust.signed_keyring, *grants, *refusals]).encode()).hexdigest()
        signed = self._keys.sign(assignment)
        return Orders(tag=tag, keyring=trust.signed_keyring, assignment=signed, exceptions=grants, refusals=refusals)

    def changes_since(self, seen: int) -> tuple[int, list[str]]:
        """The count of admin actions on any replica, and the groups and devices that those after `seen` touched."""
        with self._database.read() as connection:
            count = connection.execute(sa.select(organisation.c.changes)).scalar_one()
            if count == seen:
                return count, []
            self._keys.reload(connection)
            touched = sa.union_all(
                sa.select(groups.c.name).where(groups.c.changed > seen),
                sa.select(devices.c.id).where(devices.c.changed > seen),
            )
            return count, list(connection.execute(touched).scalars())

    def _admit(self, change: Change, key: PublicKey, name: str, group: str, short_lived: bool = False) -> None:
        old = change.connection.execute(devices.select().filter_by(id=key_id(key))).first()
        if old and old.revoked:
            raise Forbidden("An admin has revoked this device's key, so it cannot enrol again.")
        values = {"name": name, "group_name": group, "enrolled": now(), "left": None, "history": None}
        values |= {"release": "", "epoch": 0, "revision": 0, "bundle": "", "problem": "", "changed": change.number}
        # A lasting device cannot become short-lived, or that would be a way to go silent without an alert.
        values |= {"retired": None, "short_lived": short_lived and (not old or bool(old.short_lived))}
        insert = self._database.upsert(devices).values(id=key_id(key), public_key=public_pem(key), **values)
        change.connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
        place(change.connection, key_id(key), group, now())

    def _assignment(self, envelope: str, device: str) -> Assignment | None:
        try:
            assignment = Assignment.verify(envelope, self._keys.trust.keyring)
        except VerificationError:
            return None
        return assignment if assignment.device == device else None


def in_good_standing(row: Row | None) -> Member:
    if not row:
        raise UnknownDevice("Core does not know this device. Enrol it again.")
    if row.revoked:
        raise Revoked("An admin has revoked this device.")
    if row.left:
        raise Forbidden("This device has unenrolled.")
    key, serial = parse_public_key(row.public_key), (row.epoch, row.number)
    more = row.person, row.person_id, row.guard_digest, bool(row.retired)
    return Member(row.id, row.name, key, row.group_name, serial, row.digest, row.has_answers, *more)


def proved_key(secret: str, enrolment: Enrolment) -> PublicKey:
    """The device's key, if it has signed the digest of the secret with which it enrols."""
    key = _public_key(enrolment.public_key)
    try:
        if verify_statement("enrolment", enrolment.proof, [key]).get("token") != secret_digest(secret):
            raise VerificationError("it is for another token")
    except VerificationError as error:
        raise CoreError(f"The proof of the device's key is bad: {error}.") from None
    return key


def _group_of_seat(change: Change, seat: str) -> str | None:
    """A user who comes back stays in their group, or removing an enrolment would be a way out of a strict policy."""
    query = sa.select(devices.c.group_name).filter_by(seat=seat)
    return change.connection.execute(query).scalar() if seat else None


def _bind(change: Change, key: PublicKey, name: str, person: str) -> None:
    """Enrolling again with a token keeps the person, or that would be a way to shed one's name."""
    if person:
        change.connection.execute(devices.update().filter_by(id=key_id(key)).values(person=name, person_id=person))


def claimed_device(header: str) -> str:
    return _credentials(header)[0]


def _credentials(header: str) -> tuple[str, int, str]:
    # The id shares a query with other devices' ids, so it must be one that no database refuses.
    if not (found := re.fullmatch(r"Device (\w{1,128})\.(\d{1,15})\.([^.]*)", header, re.ASCII)):
        raise Unauthenticated("This needs the signature of an enrolled device.")
    return found[1], int(found[2]), found[3]


def _public_key(pem: str) -> PublicKey:
    try:
        return parse_public_key(pem)
    except (KeyFileError, UnicodeError) as error:
        raise CoreError(f"The device's key is bad: {error}.") from None
