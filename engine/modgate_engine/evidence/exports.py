"""Verifying an export from core with nothing but the root's public key.

Every line is a DSSE envelope. First comes the list of keys, which the root signs. Each receipt, signed by a listed
key, gives a device's key and both ends of a stretch of its chain, and that stretch follows. The last line signs the
receipts as a whole. So no record can be changed, added, moved or removed, and no device left out, unnoticed.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from modgate_engine.errors import PolicyError
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.results import result_of
from modgate_engine.evidence.statements import ExportEnd, KeptPack, Receipt
from modgate_engine.evidence.verification import BadRecord, Replayer
from modgate_engine.rego.pack import Pack
from modgate_signing.chain import Head, check_follows, verify_link
from modgate_signing.errors import KeyFileError, VerificationError
from modgate_signing.keyring import Keyring, payload_type
from modgate_signing.keys import PublicKey, parse_public_key


@dataclass
class Verified:
    records: int = 0
    devices: set[str] = field(default_factory=set)
    flaws: list[str] = field(default_factory=list)
    """Gaps and forks that core met when the records came."""
    let_through: int = 0
    """Calls that the policy stopped and that went ahead all the same."""
    scope: str = ""
    time: str = ""


def is_export(first_line: str) -> bool:
    return _claimed_type(first_line) == payload_type("keyring")


def verify_export(lines: Iterable[str], root: PublicKey, *, replay: bool = False) -> Verified:
    """Raises BadRecord, whose position counts lines that are not blank, or VerificationError if the end is missing."""
    with contextlib.closing(_Reader(root, replay)) as reader:
        for position, line in enumerate(filter(str.strip, lines), 1):
            try:
                reader.read(line.strip())
            except (VerificationError, KeyFileError, PolicyError) as error:
                raise BadRecord(position, line, str(error)) from None
    if not reader.ended:
        raise VerificationError("the export is cut short: core's closing signature is missing")
    return reader.verified


class _Reader:
    def __init__(self, root: PublicKey, replay: bool) -> None:
        self.verified = Verified()
        self.ended = False
        self._root = root
        self._keyring: Keyring | None = None
        self._receipts = hashlib.sha256()
        self._stretch: tuple[PublicKey, Head, Head] | None = None
        """The device's key, the place reached and the place to reach."""
        self._packs: dict[str, Pack] = {}
        self._replayer = Replayer(self._packs.get) if replay else None

    def read(self, line: str) -> None:
        if self._keyring is None:
            self._keyring = Keyring.verify(line, self._root)
        elif self.ended:
            raise VerificationError("it comes after the end of the export")
        elif (kind := _claimed_type(line)) == payload_type(KeptPack.KIND):
            kept = KeptPack.verify(line, self._keyring)
            if self._replayer:
                pack = Pack.from_json(kept.pack)
                self._packs[pack.digest] = pack
        elif kind in (payload_type(Receipt.KIND), payload_type(ExportEnd.KIND)) and self._stretch:
            _, reached, head = self._stretch
            raise VerificationError(f"records {reached.sequence + 1} to {head.sequence} before it were removed")
        elif kind == payload_type(Receipt.KIND):
            self._begin(Receipt.verify(line, self._keyring))
            self._receipts.update(line.encode())
        elif kind == payload_type(ExportEnd.KIND):
            self._end(ExportEnd.verify(line, self._keyring))
        else:
            self._record(line)

    def close(self) -> None:
        if self._replayer:
            self._replayer.close()

    def _begin(self, receipt: Receipt) -> None:
        self._stretch = parse_public_key(receipt.public_key), receipt.start, receipt.head
        self.verified.devices.add(receipt.device)
        if receipt.flaw:
            first = f"{receipt.start.chain[:8]}-{receipt.start.sequence + 1}"
            self.verified.flaws.append(f"{receipt.name}: a {receipt.flaw} at or before {first}")

    def _record(self, line: str) -> None:
        if not self._stretch:
            raise VerificationError("no receipt covers it")
        key, reached, head = self._stretch
        link = verify_link(line, key)
        check_follows(link, reached)
        if link.head.sequence == head.sequence and link.head != head:
            raise VerificationError("it is not the record that core countersigned")
        record = Record.from_statement(link.statement)
        if self._replayer:
            self._replayer.check(record)
        self._stretch = None if link.head == head else (key, link.head, head)
        self.verified.records += 1
        self.verified.let_through += result_of(record) == "let-through"

    def _end(self, end: ExportEnd) -> None:
        if end.receipts != self._receipts.hexdigest():
            raise VerificationError("a receipt was removed or added, together with its records")
        self.verified.scope, self.verified.time, self.ended = end.scope, end.time, True


def _claimed_type(line: str) -> object:
    try:
        return json.loads(line)["payloadType"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
