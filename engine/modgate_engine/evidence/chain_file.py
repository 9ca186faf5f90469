"""One chain in one SQLite file. The envelope is the record; the other columns only find it.

Format 1 holds envelopes as text. Format 2 adds the table `packing`, and holds them packed, or as text until they are.
"""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modgate_engine.decisions import Effect
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.packing import Packer, new_dictionary
from modgate_engine.evidence.records import OUTCOME, Record
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE, Head, payload_digest
from modgate_signing.errors import KeyFileError, VerificationError
from modgate_signing.keys import key_id, parse_public_key

FORMAT_VERSION = 2
PAGE = 500
COMPACTED_AT_ONCE = 50

_SCHEMA = """
CREATE TABLE about (public_key TEXT NOT NULL, predecessor TEXT NOT NULL);
CREATE TABLE records (
    sequence INTEGER PRIMARY KEY, time TEXT NOT NULL, host TEXT NOT NULL, session TEXT NOT NULL,
    tool TEXT NOT NULL, effect TEXT NOT NULL, digest TEXT NOT NULL, envelope TEXT NOT NULL
);
CREATE INDEX by_time ON records (time);
CREATE INDEX by_host ON records (host);
CREATE INDEX by_session ON records (session);
CREATE INDEX by_tool ON records (tool);
CREATE INDEX by_effect ON records (effect);
CREATE TABLE findings (rule TEXT NOT NULL, sequence INTEGER NOT NULL, PRIMARY KEY (rule, sequence)) WITHOUT ROWID;
"""
_NOT_DAMAGE = {
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PERM, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PROTOCOL),
}


class LedgerError(ModgateError):
    """The ledger cannot be read or written."""


class DamagedChain(LedgerError):
    """The file itself is at fault, so trying again will not help."""


@dataclass(frozen=True, kw_only=True)
class Filter:
    host: str | None = None
    session: str | None = None
    tool: str | None = None
    effect: Effect | None = None
    rule: str | None = None
    since: str | None = None
    """A time in the records' own form."""
    until: str | None = None


class ChainFile:
    """For one thread at a time. Any number of processes may open the same file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.chain = _chain_of(path)
        with self._errors():
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw",
                uri=True,
                timeout=5,
                isolation_level=None,
                check_same_thread=False,
            )
            try:
                self._read_header()
            except BaseException:
                self._db.close()
                raise

    def _read_header(self) -> None:
        self._inode = os.stat(self.path).st_ino
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise LedgerError(f"{self.path} has format {version}, from a newer modgate. Upgrade modgate.")
        # A commit outlives any process at once, and a power cut once it has been checkpointed.
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the drive's cache.
        self._db.execute("PRAGMA wal_autocheckpoint = 4000")  # Rare, so that `Ledger.flush` does it off a call's way.
        self._db.execute("PRAGMA journal_size_limit = 16777216")
        public_key, predecessor = self._db.execute("SELECT public_key, predecessor FROM about").fetchone()
        self.public_key: str = public_key
        self.predecessor: dict[str, str] | None = json.loads(predecessor)
        self._packer = self._read_packer() if version > 1 else None
        self._is_compact = False

    def _read_packer(self) -> Packer:
        return Packer(*self._db.execute("SELECT dictionary, device FROM packing").fetchone())

    @classmethod
    def create(cls, path: Path, public_key: str, predecessor: dict[str, str] | None) -> "ChainFile":
        """The file appears whole or not at all."""
        draft = path.with_suffix(".new")
        try:
            draft.touch(mode=0o600)
            with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.executescript(f"PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {_SCHEMA}")
                db.execute("INSERT INTO about VALUES (?, ?)", (public_key, json.dumps(predecessor)))
                _begin_packing(db, _chain_of(path), public_key)
                db.execute("COMMIT")
                db.execute("PRAGMA journal_mode = WAL")
            draft.rename(path)
        except (OSError, sqlite3.Error) as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise LedgerError(_unusable(path, error)) from None
        return cls(path)

    def is_in_place(self) -> bool:
        """False once the file has been removed or replaced, when writes to it would be lost."""
        try:
            return os.stat(self.path).st_ino == self._inode
        except FileNotFoundError:
            return False

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._errors():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                self._db.rollback()

    def insert(self, record: Record, payload: bytes, signature: bytes) -> None:
        names = [_storable(name) for name in (record.host, record.session, record.tool)]
        if self._packer:
            stored = self._packer.pack_signed(payload, record.device, signature)
        else:
            stored = dsse.assemble(payload, PAYLOAD_TYPE, record.device, signature)
        kind = OUTCOME if record.action and record.action["name"] == OUTCOME else record.decision.effect
        row = (record.sequence, record.time, *names, kind, payload_digest(payload), stored)
        self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        for term in _terms(record):
            self._db.execute("INSERT INTO findings VALUES (?, ?)", (_storable(term), record.sequence))

    def compact_some(self) -> bool:
        """Pack a few envelopes that are still text, in one transaction. Returns whether more may be left.

        Only the daemon calls this, so a released daemon, which reads format 1 alone, has already ended.
        """
        if self._is_compact:
            return False
        with self.writing():
            if self._db.execute("PRAGMA user_version").fetchone()[0] == 1:
                _begin_packing(self._db, self.chain, self.public_key)
            packer = self._packer or self._read_packer()
            query = "SELECT * FROM records WHERE sequence <= (SELECT text_through FROM packing) ORDER BY sequence DESC"
            rows = self._db.execute(f"{query} LIMIT {COMPACTED_AT_ONCE}").fetchall()[::-1]
            if rows:
                # Rows that are put back in order fill their pages, and rows that shrink in place do not.
                self._db.execute("DELETE FROM records WHERE sequence BETWEEN ? AND ?", (rows[0][0], rows[-1][0]))
                packed = [(*row[:-1], packer.pack(self._text(row[-1]))) for row in rows]
                self._db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", packed)
                self._db.execute("UPDATE packing SET text_through = ?", (rows[0][0] - 1,))
        self._packer, self._is_compact = packer, not rows
        self.release_space()
        return bool(rows)

    def remove_through(self, sequence: int) -> None:
        self._db.execute("DELETE FROM records WHERE sequence <= ?", (sequence,))
        self._db.execute("DELETE FROM findings WHERE sequence <= ?", (sequence,))

    def head(self) -> Head:
        rows = self._rows("SELECT sequence, digest FROM records ORDER BY sequence DESC LIMIT 1")
        return Head(self.chain, *(rows[0] if rows else (0, None)))

    def last_before(self, time: str, at_most: int) -> Head | None:
        """The end of the opening run of records older than `time`. A clock that jumped back cannot lengthen it."""
        rows = self._rows(
            "SELECT sequence, digest FROM records WHERE sequence <= :most AND sequence < coalesce("
            "(SELECT sequence FROM records NOT INDEXED WHERE time >= :time ORDER BY sequence LIMIT 1), :most + 1"
            ") ORDER BY sequence DESC LIMIT 1",
            {"time": time, "most": at_most},
        )
        return Head(self.chain, *rows[0]) if rows else None

    def count(self) -> int:
        first = self._rows("SELECT min(sequence) FROM records")[0][0]
        return self.head().sequence - first + 1 if first else 0

    def envelopes(self, after: int = 0) -> Iterator[str]:
        """Oldest first, a page at a time, so that a slow reader holds no transaction open."""
        query = "SELECT sequence, envelope FROM records WHERE sequence > ? ORDER BY sequence LIMIT ?"
        while rows := self._rows(query, (after, PAGE)):
            after = rows[-1][0]
            yield from (self._text(envelope) for _, envelope in rows)

    def envelope(self, sequence: int) -> str | None:
        rows = self._rows("SELECT envelope FROM records WHERE sequence = ?", (sequence,))
        return self._text(rows[0][0]) if rows else None

    def newest(self, wanted: Filter | None = None) -> Iterator[Record]:
        """Matching records, newest first, unverified. Outcomes are left out: `sequels` finds a call's."""
        values = {name: _storable(value) for name, value in vars(wanted or Filter()).items() if value is not None}
        tests = [f"{name} = :{name}" for name in values.keys() - {"since", "until"}]
        floor, before = 0, 2**62
        if "since" in values:
            tests.append("+time >= :since")
            earliest = self._rows("SELECT min(sequence) FROM records INDEXED BY by_time WHERE time >= :since", values)
            floor = earliest[0][0] or 2**62
        if "until" in values:
            tests.append("+time < :until")
        source = "findings CROSS JOIN records USING (sequence)" if "rule" in values else "records"
        where = " AND ".join([f"sequence >= :floor AND sequence < :before AND +effect != '{OUTCOME}'", *tests])
        query = f"SELECT sequence, envelope FROM {source} WHERE {where} ORDER BY sequence DESC LIMIT 50"
        while rows := self._rows(query, {**values, "floor": floor, "before": before}):
            before = rows[-1][0]
            yield from (self.read(sequence, self._text(envelope)) for sequence, envelope in rows)

    def sequels(self, record: Record) -> list[Record]:
        """The later records about this decision, such as its approval and its outcome, oldest first."""
        return self._having(f"decision {record.id}", 100)[::-1]

    def last_use(self, exception: str) -> Record | None:
        """The latest call that the exception of this id let through."""
        return next(iter(self._having(f"exception {exception}", 1)), None)

    def approvals(self, repeats: str) -> int:
        """How often a person has approved the call that `repeats` stands for."""
        return int(self._rows("SELECT count(*) FROM findings WHERE rule = ?", (f"repeats {repeats}",))[0][0])

    def sessions(self, limit: int, starting: str = "") -> list[str]:
        """The ids of the agents' sessions, the one with the latest record first."""
        where = "session != '' AND session >= :start AND session < :start || char(0x10FFFF)"
        query = f"SELECT session FROM records WHERE {where} GROUP BY session ORDER BY max(sequence) DESC LIMIT :limit"
        return [session for (session,) in self._rows(query, {"start": _storable(starting), "limit": limit})]

    def _having(self, term: str, limit: int) -> list[Record]:
        source = "findings CROSS JOIN records USING (sequence)"
        query = f"SELECT sequence, envelope FROM {source} WHERE rule = ? ORDER BY sequence DESC LIMIT ?"
        return [self.read(sequence, self._text(stored)) for sequence, stored in self._rows(query, (term, limit))]

    def read(self, sequence: int, envelope: str) -> Record:
        try:
            return Record.from_unverified(envelope)
        except VerificationError as error:
            raise LedgerError(f"record {sequence} cannot be read: {error}. Run `modgate evidence verify`.") from None

    def checkpoint(self) -> None:
        """Flush commits to the disk."""
        self._rows("PRAGMA wal_checkpoint(PASSIVE)")

    def release_space(self) -> None:
        with self._errors():
            self._db.executescript("PRAGMA incremental_vacuum")  # `execute` would stop after the first page.

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> "ChainFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _text(self, stored: object) -> str:
        if not isinstance(stored, bytes):
            return str(stored)
        if not self._packer:  # The daemon has begun to compact since this reader opened the file.
            with self._errors():
                self._packer = self._read_packer()
        return self._packer.unpack(stored)

    def _rows(self, query: str, values: Any = ()) -> list[Any]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LedgerError(_unusable(self.path, error)) from None
        except (sqlite3.Error, TypeError, ValueError, KeyFileError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                raise LedgerError(_unusable(self.path, error)) from None
            raise DamagedChain(
                f"The ledger {self.path} is damaged ({error}). It is kept as it is; the next call starts a new chain."
            ) from None


def _terms(record: Record) -> set[str]:
    """What the table `findings` finds a record by: each rule that was raised, and its links to other records."""
    decision, action = record.decision, record.action or {}
    raised = [finding for layer in decision.layers for finding in layer.findings]
    return {
        *(finding.id for finding in (*raised, *decision.findings)),
        *(f"exception {exception.decision}" for exception in decision.exceptions),
        *(f"{link} {action[link]}" for link in ("decision", "repeats") if link in action),
    }


def _chain_of(path: Path) -> str:
    return path.stem.partition("-")[2]


def _begin_packing(db: sqlite3.Connection, chain: str, public_key: str) -> None:
    device = key_id(parse_public_key(public_key))
    db.execute("CREATE TABLE packing (dictionary BLOB NOT NULL, device TEXT NOT NULL, text_through INTEGER NOT NULL)")
    last = "SELECT coalesce(max(sequence), 0) FROM records"
    db.execute(f"INSERT INTO packing VALUES (?, ?, ({last}))", (new_dictionary(chain, device), device))
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _unusable(path: Path, error: Exception) -> str:
    return f"Cannot use the ledger {path}: {error}. Check that its disk has room and that its folder is writable."


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
