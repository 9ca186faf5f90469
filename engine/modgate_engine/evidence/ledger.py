"""The folder of a device's chains, and of the policies that their records name.

Records go to the newest chain. If that chain is damaged, gone or signed by another key, the ledger leaves it as it is
and starts a new chain, whose first record names the old one.
"""

import fcntl
import os
import re
import secrets
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from modgate_engine.evidence.chain_file import ChainFile, DamagedChain, LedgerError
from modgate_engine.evidence.records import CHAIN_PREFIX, Record
from modgate_engine.evidence.verification import prune_action
from modgate_engine.files import write_atomically
from modgate_engine.rego.pack import Pack
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE
from modgate_signing.keys import PrivateKey, key_id, public_pem

_RECORD_ID = re.compile(rf"([0-9a-f]{{{CHAIN_PREFIX}}})-([0-9]{{1,18}})")


def timestamp(moment: datetime) -> str:
    """A time in the records' form, which sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Ledger:
    """Threads and processes may all append at once. Reading needs no key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._writer: ChainFile | None = None
        self._unflushed: ChainFile | None = None
        self._device = ""

    def append(self, record: Record, key: PrivateKey, packs: Iterable[Pack] = ()) -> Record:
        """Store `packs`, then sign and commit the record. Returns it with its chain and sequence number filled in.

        Raises LedgerError.
        """
        with self._lock:
            for pack in packs:
                self.keep(pack)
            try:
                return self._append_to(self._writable(key), record, key)
            except DamagedChain:
                return self._append_to(self._writable(key, damaged=self._writer), record, key)

    def prune(self, older_than: datetime, key: PrivateKey, at_most: int = 2**62) -> int:
        """Remove the current chain's oldest records, none past sequence `at_most`, and sign where it now starts."""
        with self._lock:
            chain = self._writable(key)
            with chain.writing():
                last = chain.last_before(timestamp(older_than), at_most)
                if last is None:
                    return 0
                self._sign_into(chain, Record(action=prune_action(last)), key)
                before = chain.count()
                chain.remove_through(last.sequence)
                removed = before - chain.count()
            chain.release_space()
            return removed

    def compact(self, seconds: float) -> None:
        """Spend about `seconds` compressing records that are stored uncompressed. Appends go on meanwhile."""
        stop = time.monotonic() + seconds
        while time.monotonic() < stop:
            with self._lock:
                if not (self._writer and self._writer.compact_some()):
                    return
            time.sleep(0.001)  # The lock is not fair, and a call may be waiting for it.

    def flush(self) -> None:
        """Make what was appended safe from a power cut. Appends go on meanwhile."""
        writer, self._unflushed = self._unflushed, None
        if writer:
            with ChainFile(writer.path) as chain:
                chain.checkpoint()

    def paths(self) -> list[Path]:
        """The chains' files, oldest first. Open one with `ChainFile`."""
        return sorted(self.folder.glob("[0-9]*-*.db"))

    def open(self, chain: str = "") -> ChainFile:
        """A reader of the newest chain whose id starts with `chain`."""
        for path in reversed(self.paths()):
            if path.stem.partition("-")[2].startswith(chain):
                return ChainFile(path)
        raise LedgerError(f"There is no chain {chain} in {self.folder}." if chain else "Nothing is recorded yet.")

    def find(self, record_id: str) -> Record:
        missing = LedgerError(f"There is no decision {record_id!r} here. `modgate log` lists their ids.")
        parts = _RECORD_ID.fullmatch(record_id.strip().rstrip(".").lower())
        if not parts or not any(f"-{parts[1]}" in path.stem for path in self.paths()):
            raise missing
        with self.open(parts[1]) as chain:
            if (envelope := chain.envelope(int(parts[2]))) is None:
                raise missing
            return chain.read(int(parts[2]), envelope)

    def approvals(self, repeats: str) -> int:
        """How often a person has approved the call with the digest `repeats`, or 0 if the chain cannot be read."""
        try:
            with self.open() as chain:
                return chain.approvals(repeats)
        except LedgerError:
            return 0

    def keep(self, pack: Pack) -> None:
        path = f"{self.folder}/policies/{pack.digest}.json"
        if not os.path.exists(path):
            write_atomically(Path(path), pack.to_json())

    def pack(self, digest: str) -> Pack | None:
        path = self.folder / "policies" / f"{digest}.json"
        if not re.fullmatch("[0-9a-f]{64}", digest) or not path.exists():
            return None
        return Pack.from_json(path.read_text(encoding="utf-8", errors="replace"))

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._writer.close()
            self._writer = None

    def _append_to(self, chain: ChainFile, record: Record, key: PrivateKey) -> Record:
        with chain.writing():
            record = self._sign_into(chain, record, key)
        self._unflushed = chain
        return record

    def _sign_into(self, chain: ChainFile, record: Record, key: PrivateKey) -> Record:
        head = chain.head()
        record = replace(
            record,
            chain=head.chain,
            sequence=head.sequence + 1,
            previous=head.digest,
            predecessor=None if head.sequence else chain.predecessor,
            time=timestamp(datetime.now(UTC)),
            device=self._device,
        )
        payload = record.payload()
        chain.insert(record, payload, key.sign(dsse.pae(PAYLOAD_TYPE, payload)))
        return record

    def _writable(self, key: PrivateKey, damaged: ChainFile | None = None) -> ChainFile:
        device = key_id(key.public_key())
        last = self._writer
        if last and not damaged and device == self._device and last.is_in_place():
            return last
        if last:
            last.close()
        self._writer = None
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.folder / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._writer = self._newest_or_new(public_pem(key.public_key()), last, damaged)
        except OSError as error:
            raise LedgerError(f"Cannot write to {self.folder}: {error.strerror}. Make it writable.") from None
        self._device = device
        return self._writer

    def _newest_or_new(self, public_key: str, last: ChainFile | None, damaged: ChainFile | None) -> ChainFile:
        paths = self.paths()
        if last and not last.path.exists():
            paths, reason = sorted([*paths, last.path]), "removed"
        elif damaged and paths[-1:] == [damaged.path]:
            reason = "damaged"
        elif paths:
            try:
                newest = ChainFile(paths[-1])
            except DamagedChain:
                reason = "damaged"
            else:
                if newest.public_key == public_key:
                    return newest
                newest.close()
                reason = "new key"
        number, predecessor = 1, None
        if paths:
            last_number, _, chain = paths[-1].stem.partition("-")
            number, predecessor = int(last_number) + 1, {"chain": chain, "reason": reason}
        return ChainFile.create(self.folder / f"{number:04}-{secrets.token_hex(16)}.db", public_key, predecessor)
