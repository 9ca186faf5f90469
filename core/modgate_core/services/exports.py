"""Evidence to take away, a line at a time and in flat memory."""

import csv
import hashlib
import io
from collections.abc import Iterator, Sequence
from datetime import datetime

import sqlalchemy as sa

from modgate_core.errors import Conflict
from modgate_core.services.audit import Actor, Audit, now
from modgate_core.services.decisions import Decisions, Query, keys_of_run
from modgate_core.services.decisions import Row as Found
from modgate_core.services.keys import Keys
from modgate_core.store.columns import well_formed
from modgate_core.store.database import Database, Row
from modgate_core.store.tables import decisions, devices, envelopes, packs, runs, split_key
from modgate_engine.evidence.ledger import timestamp
from modgate_engine.evidence.statements import ExportEnd, KeptPack, Receipt
from modgate_signing.chain import Link, parse_link
from modgate_signing.dsse import unverified_payload

PAGE = 200
CSV_COLUMNS = (
    *("id", "time", "device_name", "device", "host", "session", "tool"),
    *("effect", "delivered", "rules", "summary", "flag", "person", "user", "repository"),
    *("result", "shadow_rules", "group_name", "revision", "forked", "unchecked"),
)
MAX_CELL = 32_000
"""Characters. A spreadsheet's cell holds 32,767."""


class Exports:
    """Both methods record the export at once, and return pieces of text to stream."""

    def __init__(self, database: Database, audit: Audit, keys: Keys, found: Decisions) -> None:
        self._database = database
        self._audit = audit
        self._keys = keys
        self._decisions = found

    def jsonl(
        self, actor: Actor, *, device: str = "", since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[str]:
        """Unbroken stretches of chains, which `modgate evidence verify FILE --key ROOT.pem` checks offline."""
        bounds = [f"{name} {timestamp(moment)}" for name, moment in (("since", since), ("until", until)) if moment]
        scope = ", ".join([f"device {device}" if device else "every device", *bounds])
        self._record(actor, "jsonl", scope)
        return self._jsonl(device, since, until, scope)

    def csv(self, actor: Actor, query: Query) -> Iterator[str]:
        """The rows of a search, for a spreadsheet. It proves nothing."""
        self._record(actor, "csv", ", ".join(f"{name} {value}" for name, value in vars(query).items() if value))
        return self._csv(query)

    def _record(self, actor: Actor, kind: str, scope: str) -> None:
        with self._audit.change(actor, "viewer") as change:
            change.record("evidence.export", kind, scope[:2000])

    def _csv(self, query: Query) -> Iterator[str]:
        buffer = io.StringIO()
        writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
        writer.writerow(CSV_COLUMNS)
        for row in self._decisions.every(query):
            cells = vars(row) | {"time": timestamp(row.time), "rules": " ".join(row.rules)}
            cells |= {"summary": self._summary(row), "shadow_rules": " ".join(_in_shadow(row))}
            cells |= {"revision": str(row.revision or ""), "forked": "yes" if row.forked else ""}
            writer.writerow([_inert(cells[name] or "") for name in CSV_COLUMNS])
            if buffer.tell() > 2**16:
                yield buffer.getvalue()
                buffer.seek(0)
                buffer.truncate()
        yield buffer.getvalue()

    def _summary(self, row: Found) -> str:
        whole = self._decisions.whole_summary(row)
        if whole is not None and len(whole) <= MAX_CELL:
            return well_formed(whole)
        return well_formed((whole or row.summary)[:MAX_CELL]) + " [cut: the signed export holds the rest]"

    def _jsonl(self, device: str, since: datetime | None, until: datetime | None, scope: str) -> Iterator[str]:
        yield self._keys.trust.signed_keyring + "\n"
        chosen = sa.select(runs, devices.c.name, devices.c.public_key, devices.c.person).join(devices)
        chosen = chosen.order_by(runs.c.device, runs.c.id)
        receipts, sent = hashlib.sha256(), set[str]()
        for run in self._database.rows(chosen.where(runs.c.device == device) if device else chosen):
            if ends := self._ends(run, since, until):
                first, last = ends
                receipt = Receipt(
                    device=run.device,
                    name=run.name,
                    public_key=run.public_key,
                    start=first.follows,
                    head=last.head,
                    time=timestamp(now()),
                    flaw=run.flaw,
                    person=run.person or "",
                )
                signed = self._keys.sign(receipt)
                receipts.update(signed.encode())
                yield signed + "\n"
                yield from self._records(run.id, first.follows.sequence, last.head.sequence, sent)
        yield self._keys.sign(ExportEnd(receipts=receipts.hexdigest(), scope=scope, time=timestamp(now()))) + "\n"

    def _ends(self, run: Row, since: datetime | None, until: datetime | None) -> tuple[Link, Link] | None:
        """The run's first and last record in the period. All between them go too, whatever their clocks said."""
        within = sa.select(decisions.c.key).where(keys_of_run(decisions.c.key, run.id, run.pruned, run.sequence))
        if since:
            within = within.where(decisions.c.time >= since)
        if until:
            within = within.where(decisions.c.time < until)
        links = []
        for order in (decisions.c.key.asc(), decisions.c.key.desc()):
            key = within.order_by(order).limit(1).scalar_subquery()
            if not (row := self._database.row(sa.select(envelopes.c.envelope).where(envelopes.c.key == key))):
                return None
            links.append(parse_link(unverified_payload(row.envelope)))
        return links[0], links[1]

    def _records(self, run: int, after: int, through: int, sent: set[str]) -> Iterator[str]:
        while after < through:
            page = envelopes.select().where(keys_of_run(envelopes.c.key, run, after, through))
            rows = self._database.rows(page.order_by(envelopes.c.key).limit(PAGE))
            if not rows or split_key(rows[0].key)[1] != after + 1:
                raise Conflict("Retention removed records while they were being exported. Export again.")
            named = {digest for row in rows for digest in row.packs.split()} - sent
            sent |= named
            yield from self._packs(sorted(named))
            yield "".join(f"{row.envelope}\n" for row in rows)
            after = split_key(rows[-1].key)[1]

    def _packs(self, digests: Sequence[str]) -> Iterator[str]:
        for digest in digests:
            if row := self._database.row(sa.select(packs.c.content).filter_by(digest=digest)):
                yield self._keys.sign(KeptPack(pack=row.content)) + "\n"


def _in_shadow(row: Found) -> list[str]:
    return [rule for rule, fate in row.fates.items() if fate == "shadow"]


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts as a formula does. An apostrophe in front keeps it text."""
    return f"'{cell}" if cell.startswith(("\t", "\r", "\n")) or cell.lstrip()[:1] in tuple("=+-@＝＋－＠") else cell
