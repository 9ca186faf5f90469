"""Noticing that core has forgotten what it once gave a device, as it has after a restore from a backup.

A device proves this with core's own signature. Its records may then name a policy or an exception that core no longer
knows, which is a reason to call them not checked, and no sign that the device disobeyed.
"""

import contextlib
import itertools
from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from modgate_core.protocol import MAX_CLOCK_SKEW_SECONDS
from modgate_core.services.audit import now
from modgate_core.services.exceptions import Exceptions
from modgate_core.services.keys import Keys
from modgate_core.store.database import Database
from modgate_core.store.tables import devices, revisions
from modgate_engine.evidence.ledger import timestamp
from modgate_engine.evidence.statements import Approval, Assignment, Grant
from modgate_signing.errors import VerificationError


class Restores:
    def __init__(self, database: Database, keys: Keys, exceptions: Exceptions) -> None:
        self._database = database
        self._keys = keys
        self._exceptions = exceptions

    def examine(self, device: str, assignment: str, grants: Sequence[str] = ()) -> None:
        """Take the signed statements that a device holds. Those that do not verify prove nothing."""
        if self._lost_bundle(device, assignment) or self._lost_grant(device, grants):
            with self._database.write() as connection:
                connection.execute(devices.update().filter_by(id=device).values(forgotten=now()))

    def _lost_bundle(self, device: str, envelope: str) -> bool:
        try:
            held = Assignment.verify(envelope, self._keys.trust.keyring)
        except VerificationError:
            return False
        known = sa.select(revisions.c.number).filter_by(group_name=held.group, number=held.revision, digest=held.bundle)
        return held.device == device and not self._database.row(known)

    def _lost_grant(self, device: str, envelopes: Sequence[str]) -> bool:
        """A lost grant counts until the device has once been seen after its expiry."""
        if not envelopes:
            return False
        known = self._exceptions.ever_granted(device)
        noticed = self._database.rows(sa.select(devices.c.forgotten).filter_by(id=device))[0].forgotten
        kinds: tuple[type[Grant | Approval], ...] = (Grant, Approval)
        for envelope, kind in itertools.product(envelopes, kinds):
            with contextlib.suppress(VerificationError):
                grant = kind.verify(envelope, self._keys.trust.keyring)
                is_news = not noticed or grant.exception.expires > noticed.timestamp()
                if grant.device == device and grant.exception not in known and is_news:
                    return True
        return False


def may_be_forgotten(forgotten: datetime | None, decided: str) -> bool:
    """Whether a call was decided while the device still held something that core had lost."""
    return forgotten is not None and decided <= timestamp(forgotten + timedelta(seconds=MAX_CLOCK_SKEW_SECONDS))
