"""Deciding uploaded records again, in the background, and removing those past retention."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from modgate_core.services.approvals import Approvals
from modgate_core.services.audit import now
from modgate_core.services.decisions import keys_of_run
from modgate_core.services.devices import raise_alert
from modgate_core.services.exceptions import Exceptions
from modgate_core.services.policies import Policies
from modgate_core.services.replayers import Replayers
from modgate_core.services.restores import may_be_forgotten
from modgate_core.store.database import Database, Row
from modgate_core.store.tables import RECORD_TABLES, decisions, devices, envelopes, record_key, runs, split_key
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.verification import NotChecked
from modgate_engine.gate.gate import mode_in
from modgate_engine.gate.scopes import within
from modgate_engine.rego.pack import Pack
from modgate_signing.errors import VerificationError

BATCH = 1000
MAX_RUNS = 200
LEASE = timedelta(minutes=2)
"""How long the other replicas leave a run alone. They take it over if the one that holds it has died."""
PRUNE_BATCH = 2000


class NotIssued(VerificationError):
    """The record names a policy or an exception that core does not know as its own."""


@dataclass(frozen=True)
class _Fault:
    run: Row
    record: Record
    error: VerificationError


class Review:
    def __init__(self, database: Database, policies: Policies, exceptions: Exceptions, approvals: Approvals) -> None:
        self._approvals = approvals
        self._database = database
        self._policies = policies
        self._exceptions = exceptions
        self._replayers = Replayers(policies.pack)
        self._published = functools.lru_cache(maxsize=16)(self._published_pack)
        self._lock = threading.Lock()

    def backlog(self) -> int:
        return int(self._database.rows(sa.select(sa.func.sum(runs.c.sequence - runs.c.replayed)))[0][0] or 0)

    def replay_some(self) -> int:
        """Give some runs a turn. Returns how many records were decided again: 0 when none waits."""
        with self._lock:
            if not (held := self._hold_runs()):
                return 0
            reached, faults = {run.id: run.replayed for run in held}, list[_Fault]()
            try:
                waiting = self._next_records(held)
                errors = self._replayers.check([record for _, record in waiting])
                for (run, record), error in zip(waiting, errors, strict=False):
                    if fault := self._fault(run, record, error):
                        faults.append(_Fault(run, record, fault))
                    reached[run.id] = record.sequence
            finally:
                self._store(reached, faults)
            return sum(reached[run.id] - run.replayed for run in held)

    def prune(self, received_before: datetime) -> int:
        """Remove each run's oldest records, once reviewed. What is left is unbroken, so an export of it verifies."""
        removed = 0
        for run in self._database.rows(runs.select().where(runs.c.pruned < runs.c.replayed)):
            after = run.pruned
            while (through := self._last_expired(run.id, after, run.replayed, received_before)) > after:
                with self._database.write() as connection:
                    for table in RECORD_TABLES:
                        connection.execute(table.delete().where(keys_of_run(table.c.key, run.id, after, through)))
                    connection.execute(
                        runs.update().where(runs.c.id == run.id, runs.c.pruned < through).values(pruned=through)
                    )
                removed, after = removed + through - after, through
        return removed

    def close(self) -> None:
        with self._lock:
            self._replayers.close()

    def _last_expired(self, run: int, after: int, at_most: int, before: datetime) -> int:
        oldest = sa.select(envelopes.c.key, envelopes.c.received).where(
            keys_of_run(envelopes.c.key, run, after, at_most)
        )
        for key, received in self._database.rows(oldest.order_by(envelopes.c.key).limit(PRUNE_BATCH)):
            if received >= before:
                break
            after = split_key(key)[1]
        return after

    def _hold_runs(self) -> Sequence[Row]:
        """At random, so that no device can keep the others waiting."""
        moment = now()
        is_free = runs.c.held_until.is_(None) | ~runs.c.held_until.between(moment, moment + 2 * LEASE)
        waiting = sa.select(runs, devices.c.history, devices.c.forgotten).join(devices)
        waiting = waiting.where(runs.c.replayed < runs.c.sequence, is_free).order_by(sa.func.random())
        if not self._database.row(waiting.limit(1)):
            return []
        with self._database.write() as connection:
            free = connection.execute(waiting.limit(MAX_RUNS).with_for_update(of=runs, skip_locked=True))
            held, records = list[Row](), 0
            for run in free.all():
                if records < BATCH:
                    held.append(run)
                    records += run.sequence - run.replayed
            hold = runs.update().where(runs.c.id.in_([run.id for run in held]))
            connection.execute(hold.values(held_until=moment + LEASE))
        return held

    def _next_records(self, held: Sequence[Row]) -> list[tuple[Row, Record]]:
        """Each run's first record, then each run's second, and so on: a turn that ends early has served them all."""
        by_id = {run.id: run for run in held}
        ranges = [
            keys_of_run(envelopes.c.key, run.id, run.replayed, min(run.sequence, run.replayed + BATCH)) for run in held
        ]
        found = self._database.rows(sa.select(envelopes.c.key, envelopes.c.envelope).where(sa.or_(*ranges)))
        waiting = [(by_id[split_key(key)[0]], Record.from_unverified(envelope)) for key, envelope in found]
        return sorted(waiting, key=lambda pair: pair[1].sequence - pair[0].replayed)

    def _fault(self, run: Row, record: Record, replayed: VerificationError | None) -> VerificationError | None:
        """A record that could not be decided again can still show that its device disobeyed."""
        was_enrolled = record.sequence > (run.history or {}).get(run.chain, 0)
        if (replayed and not isinstance(replayed, NotChecked)) or record.action or not was_enrolled:
            return replayed
        try:
            self._check_obeyed(record)
        except NotIssued as error:
            if may_be_forgotten(run.forgotten, record.time):
                return NotChecked("it names a policy or an exception that core may have lost when it was restored")
            return error
        except VerificationError as error:
            return error
        except (TypeError, ValueError, AttributeError):
            return VerificationError("its facts or its policy are malformed")
        return replayed

    def _store(self, reached: dict[int, int], faults: Sequence[_Fault]) -> None:
        with self._database.write() as connection:
            for fault in faults:
                key, cause = record_key(fault.run.id, fault.record.sequence), str(fault.error)
                is_unchecked = isinstance(fault.error, NotChecked)
                marked = {"unchecked" if is_unchecked else "flag": cause[:500]}
                connection.execute(decisions.update().filter_by(key=key).values(marked))
                raise_alert(
                    self._database,
                    connection,
                    device=fault.run.device,
                    kind="unchecked" if is_unchecked else "disagreement",
                    about=f"{fault.record.time[:10]} {cause[:100]}",
                    detail=f"Record {fault.record.id}{' was not checked' * is_unchecked}: {cause}.",
                    decision=key,
                    recurs=True,
                )
            done = runs.update().where(runs.c.id == sa.bindparam("run"), runs.c.replayed <= sa.bindparam("reached"))
            progress = [{"run": run, "reached": sequence} for run, sequence in sorted(reached.items())]
            connection.execute(done.values(replayed=sa.bindparam("reached"), held_until=None), progress)

    def _published_pack(self, digest: str) -> Pack:
        if self._policies.has_published(digest) and (pack := self._policies.pack(digest)):
            return pack
        raise NotIssued("its base policy is not one that this core published")

    def _check_obeyed(self, record: Record) -> None:
        """An enrolled device decides by a published policy, in its modes, with no exception but core's."""
        decision = record.decision
        if record.override or (record.delivered == "pass" and decision.effect != "pass"):
            raise VerificationError("it was let through although the policy stopped it")
        if decision.effect == "deny" and record.delivered != "deny":
            raise VerificationError("it was left to the user although the policy denied it")
        if decision.facts is None:
            return
        pack = self._published(decision.layers[0].digest if decision.layers else "")
        base = decision.layers[0]
        for finding in base.findings:
            if base.modes.get(finding.id, "enforce") != mode_in(pack, finding.id):
                raise VerificationError(f"it ran {finding.id} in another mode than the published one")
        if decision.exceptions:
            requests = self._exceptions.requests(device=record.device, limit=10_000)
            granted = {replace(request.exception(), rules=()): request for request in requests if request.expires}
            for used in decision.exceptions:
                # A record names only the rules that the exception lifted in that call.
                request = granted.get(replace(used, rules=()))
                fits = (
                    within(used.scope, decision) is not None if used.scope else used.fingerprint == decision.fingerprint
                )
                if not request or not fits or not ({*used.rules} <= {*request.rules} or "*" in request.rules):
                    raise NotIssued("it used an exception that core did not grant for it")
                if datetime.fromisoformat(record.time).timestamp() > used.expires + 60:
                    raise VerificationError("it used an exception that had expired")
                if request.kind == "approval" and not self._approvals.spend(request, record):
                    raise VerificationError("it used an approval that another call had used")
