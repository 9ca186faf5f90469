"""Whether each device is there and its guard is on: noting what it reports, and noticing when it stops."""

from datetime import timedelta

import sqlalchemy as sa

from modgate_core.protocol import GuardState
from modgate_core.services.audit import CORE, Audit, Change, now
from modgate_core.services.devices import IS_COUNTED, LAST_HEARD, raise_alert, retire
from modgate_core.services.preferences import Preferences
from modgate_core.store.database import Database
from modgate_core.store.tables import alerts, devices

SHORT_LIFE = timedelta(minutes=15)
"""A short-lived device that has been silent for this long has ended."""


class Presence:
    def __init__(self, database: Database, audit: Audit, preferences: Preferences) -> None:
        self._database = database
        self._audit = audit
        self._preferences = preferences

    def note_guard(self, device: str, state: GuardState) -> None:
        """Store a report that differs from the last, with an alert for each agent that has become unguarded.

        A device's first report raises none, since a person enrols a machine before they install its hooks.
        """
        with self._database.write() as connection:
            stored = sa.select(devices.c.guard).filter_by(id=device).with_for_update()
            before = connection.execute(stored).scalar_one()
            values = {"guard": state.model_dump(), "guard_digest": state.digest}
            connection.execute(devices.update().filter_by(id=device).values(values))
            known = GuardState.model_validate(before).gaps if before else state.gaps
            for agent, gap in state.gaps.items():
                if agent not in known:
                    detail = f"{agent} would run a call past modgate. {gap}"
                    raise_alert(
                        self._database,
                        connection,
                        device=device,
                        kind="unguarded",
                        about=agent,
                        detail=detail,
                        recurs=True,
                    )

    def note_return(self, device: str) -> None:
        """A retired device that reports again counts again, so that retiring one cannot hide it."""
        with self._audit.change(CORE) as change:
            back = devices.update().filter_by(id=device).where(devices.c.retired.is_not(None))
            back = back.values(retired=None, last_contact=now()).returning(devices.c.name)
            if name := change.connection.execute(back).scalar():
                change.record("device.return", device, name)

    def note_seat(self, change: Change, device: str, seat: str) -> None:
        """A machine enrols each of its users once. If one enrols again, their enrolment had been removed."""
        same_seat = sa.select(devices.c.id).where(devices.c.seat == seat, devices.c.left.is_(None))
        earlier = change.connection.execute(same_seat).scalars().all()
        change.connection.execute(devices.update().filter_by(seat=seat).values(seat=None))
        change.connection.execute(devices.update().filter_by(id=device).values(seat=seat))
        for other in set(earlier) - {device}:
            retire(change, other, "Its user's enrolment came back with a new key.")
        if earlier:
            lost = "" if device in earlier else " Its key was removed too, with any records that it had not sent."
            detail = f"This user's enrolment was removed, and the machine's managed install put it back.{lost}"
            raise_alert(
                self._database, change.connection, device=device, kind="removed", about="", detail=detail, recurs=True
            )

    def note_leaving(self, change: Change, device: str) -> None:
        """`unenroll` refuses on a machine that enrols every user, so an admin should know why such a device left."""
        if change.connection.execute(sa.select(devices.c.seat).filter_by(id=device)).scalar():
            detail = "This device has unenrolled, although a managed install had enrolled it."
            raise_alert(
                self._database,
                change.connection,
                device=device,
                kind="removed",
                about="left",
                detail=detail,
                recurs=True,
            )

    def sweep(self) -> None:
        """Retire the short-lived devices that have ended, and raise an alert for each other one that is silent."""
        ended = sa.select(devices.c.id).where(IS_COUNTED, devices.c.short_lived, now() - SHORT_LIFE > LAST_HEARD)
        if self._database.row(ended.limit(1)):
            with self._audit.change(CORE) as change:
                for device in change.connection.execute(ended).scalars().all():
                    retire(change, device, "It was short-lived, and has ended.")
        self._alert_on_silence(self._preferences.get().silent_hours)

    def _alert_on_silence(self, hours: int) -> None:
        of_silence = (alerts.c.device == devices.c.id) & (alerts.c.kind == "silent")
        is_told = sa.exists().where(of_silence, alerts.c.time >= LAST_HEARD)
        is_back = sa.exists().where(of_silence, alerts.c.time < LAST_HEARD).correlate(alerts)
        silent = sa.select(devices.c.id, LAST_HEARD).where(IS_COUNTED, now() - timedelta(hours=hours) > LAST_HEARD)
        with self._database.write() as connection:
            is_open = (alerts.c.kind == "silent") & alerts.c.dismissed.is_(None)
            connection.execute(alerts.update().where(is_open, is_back).values(dismissed=now()))
            for device, heard in connection.execute(silent.where(~is_told)).all():
                detail = f"It has not reported since {heard:%Y-%m-%d %H:%M} UTC. It may be off, or running unguarded."
                raise_alert(self._database, connection, device=device, kind="silent", about=str(heard), detail=detail)
