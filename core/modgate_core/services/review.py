"""Deciding uploaded records again, in the background, and removing those past retention."""

import threading
import time
from datetime import datetime

import sqlalchemy as sa

from modgate_core.services.decisions import keys_of_run
from modgate_core.services.devices import raise_alert
from modgate_core.services.exceptions import Exceptions
from modgate_core.services.policies import Policies
from modgate_core.store.database import Database, Row
from modgate_core.store.tables import decision_rules, decisions, devices, envelopes, record_key, runs, split_key
from modgate_engine.errors import EvaluationError, PolicyError
from modgate_engine.evidence import Replayer
from modgate_engine.gate import mode_in
from modgate_engine.records import Record
from modgate_engine.rego.pack import Pack
from modgate_signing.errors import VerificationError

BATCH = 200
TURN_SECONDS = 1.0
"""After this long on one run, the others get their turn."""
PRUNE_BATCH = 2000


class Review:
    def __init__(self, database: Database, policies: Policies, exceptions: Exceptions) -> None:
        self._database = database
        self._policies = policies
        self._exceptions = exceptions
        self._replayer = Replayer(policies.pack)
        self._lock = threading.Lock()

    def backlog(self) -> int:
        return int(self._database.rows(sa.select(sa.func.sum(runs.c.sequence - runs.c.replayed)))[0][0] or 0)

    def replay_some(self) -> int:
        """Give one run a turn. Returns how many records were decided again: 0 when none waits."""
        waiting = sa.select(runs, devices.c.history).join(devices).where(runs.c.replayed < runs.c.sequence)
        with self._lock:
            # At random, so that replicas seldom do the same work and no device can keep the others waiting.
            run = self._database.row(waiting.order_by(sa.func.random()).limit(1))
            return self._replay(run) if run else 0

    def prune(self, received_before: datetime) -> int:
        """Remove each run's oldest records, once reviewed. What is left is unbroken, so an export of it verifies."""
        removed = 0
        for run in self._database.rows(runs.select().where(runs.c.pruned < runs.c.replayed)):
            after = run.pruned
            while (through := self._last_expired(run.id, after, run.replayed, received_before)) > after:
                with self._database.write() as connection:
                    for table in (decision_rules, decisions, envelopes):
                        connection.execute(table.delete().where(keys_of_run(table.c.key, run.id, after, through)))
                    connection.execute(
                        runs.update().where(runs.c.id == run.id, runs.c.pruned < through).values(pruned=through)
                    )
                removed, after = removed + through - after, through
        return removed

    def close(self) -> None:
        with self._lock:
            self._replayer.close()

    def _last_expired(self, run: int, after: int, at_most: int, before: datetime) -> int:
        oldest = sa.select(envelopes.c.key, envelopes.c.received).where(
            keys_of_run(envelopes.c.key, run, after, at_most)
        )
        for key, received in self._database.rows(oldest.order_by(envelopes.c.key).limit(PRUNE_BATCH)):
            if received >= before:
                break
            after = split_key(key)[1]
        return after

    def _replay(self, run: Row) -> int:
        query = sa.select(envelopes.c.envelope).where(keys_of_run(envelopes.c.key, run.id, run.replayed))
        enrolled_after = (run.history or {}).get(run.chain, 0)
        reached, faults, published = run.replayed, list[tuple[Record, str]](), dict[str, Pack | None]()
        give_way = time.monotonic() + TURN_SECONDS
        for (envelope,) in self._database.rows(query.order_by(envelopes.c.key).limit(BATCH)):
            record = Record.from_unverified(envelope)
            try:
                self._replayer.check(record)
                if record.sequence > enrolled_after and not record.action:
                    self._check_obeyed(record, published)
            except (VerificationError, PolicyError, EvaluationError) as error:
                faults.append((record, str(error)))
            except (TypeError, ValueError, AttributeError, RecursionError):
                faults.append((record, "its facts or its policy are malformed"))
            reached = record.sequence
            if time.monotonic() > give_way:
                break
        self._store(run, reached, faults)
        return int(reached - run.replayed)

    def _store(self, run: Row, reached: int, faults: list[tuple[Record, str]]) -> None:
        with self._database.write() as connection:
            connection.execute(
                runs.update().where(runs.c.id == run.id, runs.c.replayed < reached).values(replayed=reached)
            )
            for record, fault in faults:
                key = record_key(run.id, record.sequence)
                connection.execute(decisions.update().filter_by(key=key).values(flag=fault[:500]))
                raise_alert(
                    self._database,
                    connection,
                    device=run.device,
                    kind="disagreement",
                    about=f"{record.time[:10]} {fault[:100]}",
                    detail=f"Record {record.id}: {fault}.",
                    decision=key,
                )

    def _check_obeyed(self, record: Record, published: dict[str, Pack | None]) -> None:
        """An enrolled device decides by a published policy, in its modes, with no exception but core's."""
        decision = record.decision
        if record.override or (record.delivered == "pass" and decision.effect != "pass"):
            raise VerificationError("it was let through although the policy stopped it")
        if decision.effect == "deny" and record.delivered != "deny":
            raise VerificationError("it was left to the user although the policy denied it")
        if decision.facts is None:
            return
        digest = decision.layers[0].digest if decision.layers else ""
        if digest not in published:
            published[digest] = self._policies.pack(digest) if self._policies.revisions_of_pack(digest) else None
        if not (pack := published[digest]):
            raise VerificationError("its base policy is not one that this core published")
        base = decision.layers[0]
        for finding in base.findings:
            if base.modes.get(finding.id, "enforce") != mode_in(pack, finding.id):
                raise VerificationError(f"it ran {finding.id} in another mode than the published one")
        if decision.exceptions:
            requests = self._exceptions.requests(device=record.device, limit=10_000)
            granted = {request.exception() for request in requests if request.expires}
            for used in decision.exceptions:
                if used not in granted or used.fingerprint != decision.fingerprint:
                    raise VerificationError("it used an exception that core did not grant for it")
                if datetime.fromisoformat(record.time).timestamp() > used.expires + 60:
                    raise VerificationError("it used an exception that had expired")
