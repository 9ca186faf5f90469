"""The fleet as an admin sees it."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import Conflict, NotFound
from modgate_core.services.audit import Actor, Audit, Change, now
from modgate_core.services.policies import IS_CURRENT, Policies
from modgate_core.store.database import Database
from modgate_core.store.tables import alerts, devices, groups, revisions

AlertKind = Literal["gap", "fork", "invalid", "disagreement"]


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
    up_to_date: bool

    @property
    def state(self) -> Literal["revoked", "left", "problem", "behind", "current"]:
        if self.revoked or self.left:
            return "revoked" if self.revoked else "left"
        return "problem" if self.problem else "current" if self.up_to_date else "behind"


@dataclass(frozen=True)
class Alert:
    """Something wrong with a device's evidence."""

    id: int
    time: datetime
    device: str
    kind: AlertKind
    detail: str
    decision: int | None
    """The key of the record concerned, if core took it."""
    device_name: str


_DEVICES = sa.select(
    *(devices.c[field.name] for field in fields(Device)[:-1]),
    sa.func.coalesce(devices.c.bundle == revisions.c.digest, sa.false()),
).select_from(devices.join(groups).outerjoin(revisions, IS_CURRENT))


class Devices:
    def __init__(self, database: Database, audit: Audit, policies: Policies) -> None:
        self._database = database
        self._audit = audit
        self._policies = policies

    def all(self, *, group: str | None = None) -> list[Device]:
        query = _DEVICES.where(devices.c.group_name == group) if group else _DEVICES
        return [Device(*row) for row in self._database.rows(query.order_by(devices.c.name, devices.c.id))]

    def get(self, device: str) -> Device:
        if row := self._database.row(_DEVICES.where(devices.c.id == device)):
            return Device(*row)
        raise NotFound(f"There is no device {device[:80]!r}.")

    def revoke(self, actor: Actor, device: str) -> None:
        """Core refuses its key from now on. The device goes on enforcing the bundle that it has."""
        name = self.get(device).name
        with self._audit.change(actor) as change:
            revoke = devices.update().filter_by(id=device, revoked=None).values(revoked=now(), changed=change.number)
            if change.connection.execute(revoke).rowcount:
                change.record("device.revoke", device, name)

    def move(self, actor: Actor, device: str, group: str) -> None:
        name = self.get(device).name
        if not self._policies.group(group).revision:
            raise Conflict(f"The group {group!r} has no policy yet. Publish one first.")
        with self._audit.change(actor) as change:
            old = change.connection.execute(sa.select(groups).join(devices).where(devices.c.id == device)).one()
            if old.name != group:
                change.connection.execute(devices.update().filter_by(id=device).values(group_name=group))
                change.wake_device(device)
                change.record("device.move", device, f"{name}: from {old.name} to {group}")
                self._policies.raise_above(change, group, _current_serial(change, old.name), "A device moved here")

    def alerts(self, *, device: str | None = None, before: int | None = None, limit: int = 100) -> list[Alert]:
        """Those not dismissed, newest first."""
        columns = (alerts.c[field.name] for field in fields(Alert)[:-1])
        query = sa.select(*columns, devices.c.name).join(devices).where(alerts.c.dismissed.is_(None))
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


def raise_alert(
    database: Database,
    connection: sa.Connection,
    *,
    device: str,
    kind: AlertKind,
    about: str,
    detail: str,
    decision: int | None = None,
) -> None:
    """Once for each `about`, so that one fault does not bury the others."""
    alert = {
        "time": now(),
        "device": device,
        "kind": kind,
        "about": about,
        "detail": detail[:500],
        "decision": decision,
    }
    connection.execute(database.upsert(alerts).on_conflict_do_nothing(), alert)


def _current_serial(change: Change, group: str) -> tuple[int, int]:
    query = sa.select(revisions.c.epoch, revisions.c.number).join(groups, IS_CURRENT).where(groups.c.name == group)
    epoch, number = change.connection.execute(query).one()
    return epoch, number
