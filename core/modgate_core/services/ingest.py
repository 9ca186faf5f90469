"""Taking a device's records: each is verified, placed in its chain once, and the head is countersigned.

A gap or a fork is flagged and starts a new run, and a bad envelope is flagged and passed over. None of them stops the
evidence that follows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from modgate_core.errors import Conflict, CoreError, TooLarge
from modgate_core.protocol import MAX_BATCH_RECORDS, History, Shortfall, Uploaded
from modgate_core.services.announcing import announce_decisions
from modgate_core.services.approvals import open_approvals
from modgate_core.services.audit import now
from modgate_core.services.devices import AlertKind, raise_alert
from modgate_core.services.fleet import Member
from modgate_core.services.indexing import Indexed, index
from modgate_core.services.keys import Keys
from modgate_core.services.usage import count_targets
from modgate_core.store import tables
from modgate_core.store.database import Database
from modgate_core.store.placements import Placements
from modgate_core.store.tables import devices, envelopes, packs, record_key, runs, tallies
from modgate_engine.evidence.ledger import timestamp
from modgate_engine.evidence.records import CHAIN_PREFIX
from modgate_engine.evidence.statements import Receipt
from modgate_engine.rego.pack import Pack
from modgate_signing.chain import Head, Link
from modgate_signing.errors import VerificationError
from modgate_signing.keys import public_pem

MAX_RUNS = 1000
MAX_PACK_BYTES = 512 * 2**20
"""Of the packs that one device has uploaded."""


@dataclass
class _Run:
    id: int
    flaw: str
    start: Head
    head: Head
    pruned: int = 0
    receipt: str = ""
    added: dict[int, str | None] = field(default_factory=dict)
    """The digests of this batch's records, by sequence."""


class Ingest:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def heads(self, member: Member, history: History) -> list[Head]:
        """Where each of the device's runs ends, oldest run first. The first call also fixes its history."""
        unset = (devices.c.id == member.id) & devices.c.history.is_(None)
        if self._database.row(sa.select(devices.c.id).where(unset)):
            with self._database.write() as connection:
                connection.execute(devices.update().where(unset).values(history=history.chains))
        query = sa.select(runs.c.chain, runs.c.sequence, runs.c.digest).filter_by(device=member.id)
        return [Head(*row) for row in self._database.rows(query.order_by(runs.c.id))]

    def note_shortfall(self, member: Member, shortfall: Shortfall) -> None:
        """A device says that its ledger ends before its newest run does. Any later record would show that anyway."""
        run = self._database.row(runs.select().filter_by(device=member.id).order_by(runs.c.id.desc()).limit(1))
        if not run or run.chain != shortfall.chain or shortfall.length >= run.sequence:
            return
        name = f"{run.prefix}-{run.sequence}"
        fate = f"now ends at record {shortfall.length}" if shortfall.length else "is gone or cannot be read"
        detail = f"Core holds records up to {name}, but the ledger on the device {fate}. Later records may be lost."
        with self._database.write() as connection:
            raise_alert(
                self._database,
                connection,
                device=member.id,
                kind="lost",
                about=str(run.id),
                detail=detail,
                decision=record_key(run.id, run.sequence),
            )

    def missing_packs(self, digests: Sequence[str]) -> list[str]:
        held = self._database.rows(sa.select(packs.c.digest).where(packs.c.digest.in_(digests)))
        return sorted({*digests} - {row.digest for row in held})

    def keep_pack(self, member: Member, body: bytes) -> None:
        """A user's or a project's layer. It is compiled only in a contained gate, to decide records again."""
        try:
            pack = Pack.from_json(body.decode())
            content = pack.to_json()
        except (UnicodeError, RecursionError):
            raise CoreError("The pack is damaged.") from None
        used = sa.select(sa.func.coalesce(sa.func.sum(sa.func.length(packs.c.content)), 0)).filter_by(device=member.id)
        with self._database.write() as connection:
            if connection.execute(used).scalar_one() + len(content) > MAX_PACK_BYTES:
                raise TooLarge(f"This device has uploaded more than {MAX_PACK_BYTES >> 20} MiB of policies.")
            kept = {"digest": pack.digest, "device": member.id, "content": content}
            connection.execute(self._database.upsert(packs).on_conflict_do_nothing(), kept)

    def take(self, member: Member, body: bytes) -> Uploaded:
        """Take envelopes as JSON Lines, oldest first. Taking the same ones again changes nothing."""
        if body.count(b"\n") > MAX_BATCH_RECORDS:
            raise TooLarge(f"Send at most {MAX_BATCH_RECORDS} records at a time.")
        received, good, faults = now(), [], []
        for line in filter(bytes.strip, body.split(b"\n")):
            try:
                good.append(index(line.decode(errors="replace").strip(), member.key, received))
            except VerificationError as error:
                faults.append(str(error))
        with self._database.write() as connection:
            # One upload at a time for each device, on any replica. A review can still raise an alert about it.
            connection.execute(sa.select(devices.c.id).filter_by(id=member.id).with_for_update(key_share=True))
            batch = _Batch(self._database, connection, member)
            last = [batch.place(record) for record in good][-1:]
            for fault in set(faults):
                about = f"{received.astimezone(UTC):%Y-%m-%d} {fault[:100]}"
                batch.alert("invalid", about, f"A record was refused: {fault}.")
            batch.store(received)
            announce_decisions(self._database, connection, member.id, batch.placed)
            open_approvals(self._database, connection, member.id, batch.placed)
            for run in reversed(batch.runs):  # Lowest id first, as a review locks them.
                if run.added:
                    run.receipt = self._keys.sign(_receipt(member, run, received))
                    head = {"sequence": run.head.sequence, "digest": run.head.digest, "receipt": run.receipt}
                    connection.execute(runs.update().filter_by(id=run.id).values(head))
        accepted, receipt = len(batch.placed), last[0].receipt if last else None
        return Uploaded(accepted=accepted, repeated=len(good) - accepted, refused=len(faults), receipt=receipt)


class _Batch:
    def __init__(self, database: Database, connection: sa.Connection, member: Member) -> None:
        self._database = database
        self._connection = connection
        self._member = member
        self.placed: list[tuple[int, Indexed]] = []
        self.runs = [
            _Run(
                row.id,
                row.flaw,
                Head(row.chain, row.start_sequence, row.start_digest),
                Head(row.chain, row.sequence, row.digest),
                row.pruned,
                row.receipt,
            )
            for row in connection.execute(runs.select().filter_by(device=member.id).order_by(runs.c.id.desc()))
        ]

    def place(self, record: Indexed) -> _Run:
        link = record.link
        of_chain = [run for run in self.runs if run.head.chain == link.head.chain]
        if holder := next((run for run in of_chain if self._holds(run, link.head)), None):
            return holder
        run = next((run for run in of_chain if run.head == link.follows), None) or self._start_run(link, of_chain)
        run.head = link.head
        run.added[link.head.sequence] = link.head.digest
        self.placed.append((record_key(run.id, link.head.sequence), record))
        return run

    def alert(self, kind: AlertKind, about: str, detail: str, decision: int | None = None) -> None:
        raise_alert(
            self._database,
            self._connection,
            device=self._member.id,
            kind=kind,
            about=about,
            detail=detail,
            decision=decision,
            recurs=True,
        )

    def store(self, received: datetime) -> None:
        device, person = self._member.id, self._member.person
        self._attribute()
        counts = Counter((record.day, *tally) for _, record in self.placed for tally in record.tallies)
        rows: dict[sa.Table, list[dict[str, Any]]] = {
            envelopes: [{"key": key, "received": received, **record.held} for key, record in self.placed],
            tables.decisions: [
                {"key": key, "device": device, "person": person, **record.row} for key, record in self.placed
            ],
            tables.decision_rules: [
                {"key": key, "rule": rule, "time": record.row["time"], "shadow": fate == "shadow"}
                for key, record in self.placed
                for rule, fate in record.row["fates"].items()
            ],
            tables.decision_texts: [{"key": key, "text": record.text} for key, record in self.placed],
        }
        for table, values in rows.items():
            self._database.insert_many(self._connection, table, values)
        count_targets(self._database, self._connection, [record for _, record in self.placed])
        if counts:
            insert = self._database.upsert(tallies)
            total = {"total": tallies.c.total + insert.excluded.total}
            # In one order, or two uploads could each wait for a row that the other holds.
            added = [dict(zip(tallies.c.keys(), (*key, count), strict=True)) for key, count in sorted(counts.items())]
            self._connection.execute(
                insert.on_conflict_do_update(index_elements=tallies.primary_key, set_=total), added
            )

    def _attribute(self) -> None:
        """Give each new record its group and revision. No revision bound a record from before enrolment."""
        device = self._member.id
        placements = Placements(self._connection, device, {record.base for _, record in self.placed})
        history = self._connection.execute(sa.select(devices.c.history).filter_by(id=device)).scalar_one() or {}
        for _, record in self.placed:
            head = record.link.head
            found = placements.of(record.base if head.sequence > history.get(head.chain, 0) else "", record.row["time"])
            record.row.update(group_name=found.group, revision=found.revision)

    def _holds(self, run: _Run, place: Head) -> bool:
        if not run.start.sequence < place.sequence <= run.head.sequence:
            return False
        if place.sequence == run.head.sequence:
            return place == run.head
        if place.sequence <= run.pruned:
            return True  # Nothing is left to compare it with. If it differs, so does the first record that is kept.
        held = sa.select(envelopes.c.digest).filter_by(key=record_key(run.id, place.sequence))
        return place.digest == (run.added.get(place.sequence) or self._connection.execute(held).scalar())

    def _start_run(self, link: Link, of_chain: Sequence[_Run]) -> _Run:
        if len(self.runs) >= MAX_RUNS:
            raise Conflict(f"This device's evidence has broken off {MAX_RUNS} times. Enrol it again with a new key.")
        start = link.follows
        overlaps = any(run.start.sequence <= start.sequence <= run.head.sequence for run in of_chain)
        replaces_a_chain = any(run.head.chain != start.chain for run in self.runs)
        flaw: AlertKind | None = "fork" if overlaps else "gap" if start.sequence or replaces_a_chain else None
        values = {"device": self._member.id, "chain": start.chain, "prefix": start.chain[:CHAIN_PREFIX]}
        values |= {"flaw": flaw or "", "receipt": ""}
        places = dict.fromkeys(("start_sequence", "pruned", "replayed", "sequence"), start.sequence)
        insert = runs.insert().values(**values, **places, start_digest=start.digest, digest=start.digest)
        run = _Run(self._connection.execute(insert.returning(runs.c.id)).scalar_one(), flaw or "", start, start)
        self.runs.insert(0, run)
        key, name = record_key(run.id, link.head.sequence), f"{start.chain[:CHAIN_PREFIX]}-{link.head.sequence}"
        if flaw == "fork":
            detail = f"Record {name} does not follow what core has countersigned: the ledger was rewritten or copied."
            self.alert(flaw, str(run.id), detail, key)
        elif start.sequence:
            held = max((old.head.sequence for old in of_chain if old.head.sequence < start.sequence), default=0)
            self.alert(
                "gap", str(run.id), f"Records {held + 1} to {start.sequence}, before {name}, never arrived.", key
            )
        elif flaw:
            detail = f"A new chain starts at {name}: the ledger before it was damaged or removed, and may be cut short."
            self.alert("gap", str(run.id), detail, key)
        return run


def _receipt(member: Member, run: _Run, time: datetime) -> Receipt:
    return Receipt(
        device=member.id,
        name=member.name,
        public_key=public_pem(member.key),
        start=run.start,
        head=run.head,
        time=timestamp(time),
        flaw=run.flaw,
        person=member.person or "",
    )
