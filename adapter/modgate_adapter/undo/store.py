"""The undo store: one SQLite file that holds copies by content, compressed, and the losses that they belong to."""

import contextlib
import hashlib
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import zstandard

from modgate_adapter.undo.contents import Content, Kind, chunks_at, content_at
from modgate_engine.errors import ModgateError
from modgate_engine.redaction import redact_text

FORMAT_VERSION = 1
_BUSY_SECONDS = 30
_SPARE_BYTES = 2 * 2**20
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS losses (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, time REAL, session TEXT, call TEXT, project BLOB, summary TEXT,
    origin TEXT, stage TEXT, undoes TEXT
);
CREATE INDEX IF NOT EXISTS losses_by_call ON losses (session, call);
CREATE TABLE IF NOT EXISTS copies (
    loss INTEGER, path BLOB, kind TEXT, digest TEXT, size INTEGER, mode INTEGER, is_deleted INTEGER, expected TEXT,
    after TEXT, is_restored INTEGER, PRIMARY KEY (loss, path)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS copies_by_digest ON copies (digest);
CREATE TABLE IF NOT EXISTS held (loss INTEGER PRIMARY KEY, paths BLOB);
CREATE TABLE IF NOT EXISTS chunks (digest TEXT, number INTEGER, data BLOB, PRIMARY KEY (digest, number));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class UndoError(ModgateError):
    """The store, or a file that is to be copied, cannot be used."""


@dataclass(frozen=True, slots=True)
class Copy:
    path: str
    before: Content
    is_deleted: bool = False
    """Whether the call deletes the file, rather than writing over it."""
    expected: str = ""
    """The checksum of what the call writes there, if it spells that out."""
    after: str | None = None
    """The digest of what the call left there. None until a change has been seen."""
    is_restored: bool = False


@dataclass(frozen=True, kw_only=True)
class Entry:
    """The copies that were made for one call, or for one undo."""

    number: int = 0
    id: str = ""
    """That of its record in the ledger."""
    time: float = 0
    session: str = ""
    call: str = ""
    project: str
    summary: str
    origin: str
    """`pass` or `ask` for a call, as it was answered, or `undo`."""
    stage: str = "open"
    """`open`; `seen` once the session has gone on without a word about the call; `ended` once it is over."""
    undoes: str = ""
    """For an undo: the numbers of the entries that it put back."""


class Store:
    """Threads and processes may all use it at once. Its methods raise UndoError."""

    def __init__(self, state: Path) -> None:
        self.path = state / "undo" / "copies.db"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def keep(self, entry: Entry, paths: Mapping[str, tuple[bool, str]], held: list[str]) -> tuple[Entry, list[Copy]]:
        """Copy all of these paths or none. Each comes with its `is_deleted` and `expected`."""
        with self._writing() as database:
            self._require_room(paths)
            values = (time.time(), entry.session, entry.call, os.fsencode(entry.project), entry.summary)
            number = database.execute(
                "INSERT INTO losses VALUES (NULL, '', ?, ?, ?, ?, ?, ?, ?, ?)",
                (*values, entry.origin, entry.stage, entry.undoes),
            ).lastrowid
            compressor = zstandard.ZstdCompressor(level=1)
            copies = [Copy(path, _stored(database, compressor, path), *rest) for path, rest in paths.items()]
            database.executemany(
                "INSERT INTO copies VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, 0)",
                [(number, *_row(copy)) for copy in copies],
            )
            if held:
                names = compressor.compress(os.fsencode("\0".join(held)))
                database.execute("INSERT INTO held VALUES (?, ?)", (number, names))
        return replace(entry, number=number or 0), copies

    def name(self, entry: Entry, record_id: str) -> None:
        with self._writing() as database:
            database.execute("UPDATE losses SET id = ? WHERE number = ?", (record_id, entry.number))

    def note_outcome(self, entry: Entry, stage: str, afters: Mapping[str, str | None]) -> None:
        with self._writing() as database:
            database.execute("UPDATE losses SET stage = ? WHERE number = ?", (stage, entry.number))
            database.executemany(
                "UPDATE copies SET after = ? WHERE loss = ? AND path = ?",
                [(after, entry.number, os.fsencode(path)) for path, after in afters.items()],
            )

    def note_restored(self, restored: Iterable[tuple[int, str]], *, is_restored: bool = True) -> None:
        """Each is an entry's number and a path."""
        with self._writing() as database:
            database.executemany(
                "UPDATE copies SET is_restored = ? WHERE loss = ? AND path = ?",
                [(is_restored, number, os.fsencode(path)) for number, path in restored],
            )

    def entries(self, *, session: str | None = None, unended: bool = False) -> list[Entry]:
        """Newest first."""
        terms = ["1", *(["session = :session"] * (session is not None)), *(["stage != 'ended'"] * unended)]
        rows = self._read(f"SELECT * FROM losses WHERE {' AND '.join(terms)} ORDER BY number DESC", session=session)
        return [
            replace(Entry(**row), project=os.fsdecode(row["project"]), id=row["id"] or f"copy-{row['number']}")
            for row in rows
        ]

    def copies(self, entry: Entry) -> list[Copy]:
        """A folder comes before what it holds."""
        return [
            Copy(
                os.fsdecode(path), Content(kind, digest, size, mode), bool(is_deleted), expected, after, bool(restored)
            )
            for _, path, kind, digest, size, mode, is_deleted, expected, after, restored in self._read(
                "SELECT * FROM copies WHERE loss = :number ORDER BY path", number=entry.number
            )
        ]

    def held(self, entry: Entry) -> list[str]:
        rows = self._read("SELECT paths FROM held WHERE loss = :number", number=entry.number)
        return os.fsdecode(zstandard.decompress(rows[0][0])).split("\0") if rows else []

    def chunks(self, content: Content) -> Iterator[bytes]:
        """Raises UndoError after the last one unless they make up what was copied."""
        digest = hashlib.sha256(content.kind.encode())
        query, number = "SELECT data FROM chunks WHERE digest = :digest AND number = :number", 0
        with contextlib.suppress(zstandard.ZstdError):
            while rows := self._read(query, digest=content.digest, number=number):
                digest.update(chunk := zstandard.decompress(rows[0][0]))
                number += 1
                yield chunk
        if digest.hexdigest() != content.digest:
            raise UndoError("its copy is damaged or has just expired")

    def trim(self, keep_days: float, most_bytes: int) -> None:
        """Drop the oldest entries until the rest are young and small enough. The newest may fill the store alone."""
        if not self.exists():
            return
        with self._writing() as database:
            oldest = "SELECT number, time FROM losses ORDER BY number LIMIT 2"
            while rows := database.execute(oldest).fetchall():
                is_too_large = len(rows) > 1 and _used_bytes(database) > most_bytes
                if not is_too_large and rows[0]["time"] >= time.time() - keep_days * 86400:
                    break
                _drop(database, rows[0]["number"])

    def flush(self) -> None:
        """Make what was kept safe from a power cut."""
        self._read("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_room(self, paths: Iterable[str]) -> None:
        """Copies that filled the disk would leave none for the ledger. SQLite holds each twice for a time."""
        needed = 2 * sum(os.lstat(path).st_size for path in paths if os.path.lexists(path)) + _SPARE_BYTES
        if shutil.disk_usage(self.path).free < needed:
            raise UndoError(f"The disk of {self.path} has too little room. Free {needed // 2**20 + 1} MB on it.")

    def _read(self, query: str, **values: object) -> list[Any]:
        if not self.exists():
            return []
        with self._using() as database:
            return database.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._using() as database:
            database.execute("BEGIN IMMEDIATE")
            with database:
                yield database

    @contextlib.contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if not self._connection or not self.exists() or os.stat(self.path).st_ino != self._inode:
                    self.close()
                    self._connection, self._inode = self._connect(), os.stat(self.path).st_ino
                yield self._connection
            except OSError as error:
                raise UndoError(f"Cannot use {error.filename or self.path}: {error.strerror}.") from None
            except sqlite3.Error as error:
                advice = "Make room on its disk, or move it aside if it is damaged."
                raise UndoError(f"Cannot use {self.path}: {error}. {advice}") from None

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        if not self.exists():  # Closing a descriptor of the file would drop the locks of other connections.
            self.path.touch(mode=0o600)
        database = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            database.row_factory = sqlite3.Row
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UndoError(f"{self.path} is from a newer modgate. Upgrade, or move it aside.")
            if not version:
                database.executescript(_SCHEMA)
            database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1000000")
        except BaseException:
            database.close()
            raise
        return database


def for_the_record(copies: list[Copy]) -> tuple[dict[str, object], ...]:
    files = [copy for copy in copies if copy.before.kind in ("file", "link")]
    return tuple({"path": redact_text(copy.path), "size": copy.before.size} for copy in files)


def _row(copy: Copy) -> tuple[object, ...]:
    before = copy.before
    return os.fsencode(copy.path), before.kind, before.digest, before.size, before.mode, copy.is_deleted, copy.expected


def _stored(database: sqlite3.Connection, compressor: zstandard.ZstdCompressor, path: str) -> Content:
    content = content_at(path)
    is_there = database.execute("SELECT 1 FROM chunks WHERE digest = ?", (content.digest,)).fetchone()
    if content.kind not in ("file", "link") or is_there:
        return content
    kind: Kind = content.kind
    digest, size = hashlib.sha256(kind.encode()), 0
    for number, chunk in enumerate(chunks_at(path, kind)):
        chunk = chunk[: content.size - size]
        digest.update(chunk)
        size += len(chunk)
        database.execute("INSERT INTO chunks VALUES (?, ?, ?)", (content.digest, number, compressor.compress(chunk)))
    if digest.hexdigest() != content.digest:
        raise UndoError(f"{path} changed while it was being copied.")
    return content


def _used_bytes(database: sqlite3.Connection) -> int:
    pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    query = f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}"
    return int(database.execute(query).fetchone()[0])


def _drop(database: sqlite3.Connection, number: int) -> None:
    digests = database.execute("SELECT DISTINCT digest FROM copies WHERE loss = ?", (number,)).fetchall()
    for statement in ("copies WHERE loss", "held WHERE loss", "losses WHERE number"):
        database.execute(f"DELETE FROM {statement} = ?", (number,))
    unused = "DELETE FROM chunks WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM copies WHERE digest = ?1)"
    database.executemany(unused, map(tuple, digests))
