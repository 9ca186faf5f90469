"""The fleet as an admin sees it."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import Conflict, NotFound
from modgate_core.protocol import AgentState, GuardState
from modgate_core.services.audit import Actor, Audit, Change, now
from modgate_core.services.exceptions import end_requests
from modgate_core.services.outbox import News, Outbox
from modgate_core.services.policies import IS_CURRENT, Policies
from modgate_core.services.preferences import Preferences
from modgate_core.store.database import Database, Row
from modgate_core.store.placements import place
from modgate_core.store.tables import alerts, devices, groups, revisions
from modgate_engine.facts import FACTS_VERSION

AlertKind = Literal["gap", "fork", "invalid", "disagreement", "lost", "unchecked", "unguarded", "silent", "removed"]


@dataclass(frozen=True)
class Device:
    id: str
    """The SHA-256 of its public key."""
    public_key: str
    name: str
    group_name: str
    enrolled: datetime
    revoked: datetime | None
    left: datetime | None
    last_contact: datetime | None
    """A device that is running reports at least once a minute."""
    release: str
    epoch: int
    revision: int
    """Of the bundle that it says it enforces; 0 for none."""
    problem: str
    """In its own words: why it refused a bundle, or what else is wrong."""
    person: str | None
    """Who enrolled it by signing in. None if it enrolled with a token."""
    up_to_date: bool
    retired: datetime | None = None
    short_lived: bool = False
    needs_upgrade: bool = False
    """It cannot take its group's bundle, and its modgate is older than core's."""
    guarded: bool | None = None
    """False if an agent that it found would run a call past modgate. None until it has reported on its agents."""
    silent: bool = False
    user: str = ""
    """The operating system's user, as the device names them."""
    agents: tuple[AgentState, ...] = ()

    @property
    def is_counted(self) -> bool:
        return not (self.revoked or self.left or self.retired)

    @property
    def state(self) -> Literal["revoked", "left", "retired", "problem", "behind", "current"]:
        if not self.is_counted:
            return "revoked" if self.revoked else "left" if self.left else "retired"
        return "problem" if self.problem else "current" if self.up_to_date else "behind"

    @property
    def guard_state(self) -> Literal["guarded", "unguarded", "silent", "unreported", ""]:
        """Empty for a device that no longer counts. A silent one's last report is old news."""
        if self.silent or not self.is_counted:
            return "silent" if self.silent else ""
        return "unreported" if self.guarded is None else "guarded" if self.guarded else "unguarded"


@dataclass(frozen=True)
class Alert:
    """Something wrong with a device or its evidence."""

    id: int
    time: datetime
    device: str
    kind: AlertKind
    detail: str
    decision: int | None
    """The key of the record concerned, if core took it."""
    device_name: str


IS_COUNTED = devices.c.revoked.is_(None) & devices.c.left.is_(None) & devices.c.retired.is_(None)
LAST_HEARD = sa.func.coalesce(devices.c.last_contact, devices.c.enrolled)

_STORED = [field.name for field in fields(Device) if field.name in devices.c]
_DEVICES = sa.select(
    *(devices.c[name] for name in (*_STORED, "facts_version", "guard")),
    sa.func.coalesce(devices.c.bundle == revisions.c.digest, sa.false()).label("up_to_date"),
).select_from(devices.join(groups).outerjoin(revisions, IS_CURRENT))
_ALERTS = sa.select(*(alerts.c[field.name] for field in fields(Alert)[:-1]), devices.c.name).join(devices)


class Devices:
    def __init__(self, database: Database, audit: Audit, policies: Policies, preferences: Preferences) -> None:
        self._database = database
        self._audit = audit
        self._policies = policies
        self._preferences = preferences

    def all(self, *, group: str | None = None) -> list[Device]:
        query = _DEVICES.where(devices.c.group_name == group) if group else _DEVICES
        return self._read(query.order_by(devices.c.name, devices.c.id))

    def get(self, device: str) -> Device:
        if found := self._read(_DEVICES.where(devices.c.id == device)):
            return found[0]
        raise NotFound(f"There is no device {device[:80]!r}.")

    def revoke(self, actor: Actor, device: str) -> None:
        """Core refuses its key from now on. The device keeps enforcing its bundle, and its grants end."""
        name = self.get(device).name
        with self._audit.change(actor) as change:
            revoke = devices.update().filter_by(id=device, revoked=None).values(revoked=now(), changed=change.number)
            if change.connection.execute(revoke).rowcount:
                change.record("device.revoke", device, name)
                end_requests(change, device, "The device was revoked.")

    def retire(self, actor: Actor, device: str) -> None:
        """Take a device that is no longer used out of the counts. Its evidence stays."""
        self.get(device)
        with self._audit.change(actor) as change:
            retire(change, device, "An admin retired it.")

    def move(self, actor: Actor, device: str, group: str) -> None:
        name = self.get(device).name
        if not self._policies.group(group).revision:
            raise Conflict(f"The group {group!r} has no policy yet. Publish one first.")
        with self._audit.change(actor) as change:
            old = change.connection.execute(sa.select(groups).join(devices).where(devices.c.id == device)).one()
            if old.name != group:
                change.connection.execute(devices.update().filter_by(id=device).values(group_name=group))
                place(change.connection, device, group, now())
                change.wake_device(device)
                change.record("device.move", device, f"{name}: from {old.name} to {group}")
                self._policies.raise_above(change, group, _current_serial(change, old.name), "A device moved here")

    def alerts(self, *, device: str | None = None, before: int | None = None, limit: int = 100) -> list[Alert]:
        """Those not dismissed, newest first."""
        query = _ALERTS.where(alerts.c.dismissed.is_(None))
        if device:
            query = query.where(alerts.c.device == device)
        if before is not None:
            query = query.where(alerts.c.id < before)
        return [Alert(*row) for row in self._database.rows(query.order_by(alerts.c.id.desc()).limit(limit))]

    def alert_count(self) -> int:
        return int(self._database.rows(sa.select(sa.func.count()).where(alerts.c.dismissed.is_(None)))[0][0])

    def dismiss_alert(self, actor: Actor, alert: int) -> None:
        """The record keeps its flag."""
        with self._audit.change(actor) as change:
            dismiss = alerts.update().filter_by(id=alert, dismissed=None).values(dismissed=now())
            if not (row := change.connection.execute(dismiss.returning(alerts.c.device, alerts.c.detail)).first()):
                raise NotFound(f"There is no open alert {alert}.")
            change.record("alert.dismiss", row.device, row.detail)

    def _read(self, query: sa.Executable) -> list[Device]:
        silent_before = now() - timedelta(hours=self._preferences.get().silent_hours)
        return [_device(row, silent_before) for row in self._database.rows(query)]


def _device(row: Row, silent_before: datetime) -> Device:
    guard = GuardState.model_validate(row.guard or {})
    is_counted = not (row.revoked or row.left or row.retired)
    return Device(
        **{name: getattr(row, name) for name in _STORED if name != "short_lived"},
        short_lived=bool(row.short_lived),
        up_to_date=row.up_to_date,
        needs_upgrade=bool(row.problem) and not row.up_to_date and (row.facts_version or 1) < FACTS_VERSION,
        guarded=not guard.gaps if row.guard else None,
        silent=is_counted and (row.last_contact or row.enrolled) < silent_before,
        user=guard.user,
        agents=tuple(guard.agents),
    )


def retire(change: Change, device: str, why: str) -> None:
    """Its requests end, and so does the alert about its silence. Alerts about what it did stay open."""
    retiring = devices.update().where(devices.c.id == device, IS_COUNTED).values(retired=now())
    if name := change.connection.execute(retiring.returning(devices.c.name)).scalar():
        change.record("device.retire", device, f"{name}: {why}")
        end_requests(change, device, "The device was retired.")
        of_presence = alerts.update().filter_by(device=device, kind="silent", dismissed=None)
        change.connection.execute(of_presence.values(dismissed=now()))


def raise_alert(
    database: Database,
    connection: sa.Connection,
    *,
    device: str,
    kind: AlertKind,
    about: str,
    detail: str,
    decision: int | None = None,
    recurs: bool = False,
) -> None:
    """Once for each `about`, so that one fault does not bury the others. The destinations are told too.

    With `recurs`, each call reports a new occurrence, so an alert that has been dismissed does not keep it quiet.
    """
    if recurs:
        same = alerts.update().filter_by(device=device, kind=kind, about=about).where(alerts.c.dismissed.is_not(None))
        connection.execute(same.values(about=sa.cast(alerts.c.id, sa.Text) + " dismissed"))
    alert = {
        "time": now(),
        "device": device,
        "kind": kind,
        "about": about,
        "detail": detail[:500],
        "decision": decision,
    }
    insert = database.upsert(alerts).on_conflict_do_nothing().returning(alerts.c.id)
    if made := connection.execute(insert, alert).scalar():
        stored: Row = connection.execute(_ALERTS.where(alerts.c.id == made)).one()
        raised = Alert(*stored)
        Outbox(database, connection).announce(News("alert", raised.time, raised))


def _current_serial(change: Change, group: str) -> tuple[int, int]:
    query = sa.select(revisions.c.epoch, revisions.c.number).join(groups, IS_CURRENT).where(groups.c.name == group)
    epoch, number = change.connection.execute(query).one()
    return epoch, number
