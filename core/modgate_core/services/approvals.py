"""Approvals: requests from calls that are waiting now. An approver answers them as they answer any other request.

A grant is good once because core hands it out once. It is never among the orders that a device keeps.
"""

import contextlib
from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from modgate_core.errors import CoreError, NotFound
from modgate_core.protocol import ApprovalAsk, ApprovalTake, ExceptionAsk
from modgate_core.services.audit import now
from modgate_core.services.exceptions import APPROVAL_SECONDS, Exceptions, Request, open_request
from modgate_core.services.indexing import Indexed
from modgate_core.services.keys import Keys
from modgate_core.store.database import Database
from modgate_core.store.tables import exceptions
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.statements import Approval

STILL_WANTED = timedelta(hours=1)
"""A call that was denied offline gets a request when its record arrives, if that is within this time."""


class Approvals:
    def __init__(self, database: Database, keys: Keys, requests: Exceptions) -> None:
        self._database = database
        self._keys = keys
        self._requests = requests

    def ask(self, device: str, ask: ApprovalAsk) -> Request:
        """The request that answers for this call. A new one is opened if the last has been used or has expired."""
        # The upload of the decision has opened one, and it may have been refused already.
        opened = sa.select(sa.func.max(exceptions.c.id)).filter_by(
            device=device, decision=ask.decision, kind="approval"
        )
        request = ask.request or self._database.rows(opened)[0][0]
        if request and (known := self._own(device, request)).state not in ("used", "expired"):
            return known
        return self._requests.ask(device, _for(ask.decision), "approval")

    def take(self, device: str, take: ApprovalTake) -> str | None:
        """The signed grant, for the first decision that asks. That one may ask again if it lost the answer."""
        request = self._own(device, take.request)
        is_free = (exceptions.c.state == "granted") | (exceptions.c.taken_by == take.decision)
        use = exceptions.update().where(exceptions.c.id == request.id, exceptions.c.expires > now(), is_free)
        with self._database.write() as connection:
            if not connection.execute(use.values(state="used", taken_by=take.decision)).rowcount:
                return None
        granted = self._requests.get(request.id).exception()
        return self._keys.sign(Approval(device=device, exception=granted, nonce=take.nonce))

    def spend(self, request: Request, record: Record) -> bool:
        """For the review of evidence: whether this record's call is the only one so far that has used the approval."""
        call = f"{record.session} {record.call_id}"
        is_unspent = sa.func.coalesce(exceptions.c.spent_on, call) == call
        with self._database.write() as connection:
            spent = exceptions.update().where(exceptions.c.id == request.id, is_unspent).values(spent_on=call)
            return bool(connection.execute(spent).rowcount)

    def _own(self, device: str, request: int) -> Request:
        found = self._requests.get(request)
        if (found.device, found.kind) != (device, "approval"):
            raise NotFound(f"There is no request {request}.")
        return found


def open_approvals(
    database: Database, connection: sa.Connection, device: str, placed: Sequence[tuple[int, Indexed]]
) -> None:
    """Open a request for each call among these new records that waits, or that waited while core was out of reach."""
    for key, indexed in placed:
        if indexed.row["delivered"] == "ask" and indexed.row["time"] > now() - STILL_WANTED:
            record = Record.from_statement(indexed.link.statement)
            if record.decision.needs_approval:
                with contextlib.suppress(CoreError):  # It must not hold up the evidence. A waiting call is told why.
                    open_request(database, connection, device, key, record, _for(record.id), "approval")


def _for(decision: str) -> ExceptionAsk:
    return ExceptionAsk(decision=decision, seconds=APPROVAL_SECONDS)
