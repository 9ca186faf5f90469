"""Where `$.store` keeps its values: one SQLite file for all mods and sessions."""

import asyncio
import json
import os
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import (
    Value,
)
from modgate_engine.mods.values import UNDEFINED

STORE_FILE = "store.sqlite3"
FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**20

_TABLES = (
    "CREATE TABLE entries (mod TEXT, key TEXT, value TEXT, bytes INTEGER, version INTEGER, PRIMARY KEY (mod, key))",
    # Versions come from one counter, so that a key which was deleted and set again cannot repeat one.
    "CREATE TABLE counter AS SELECT 0 AS version",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        # One thread keeps writes in the order of their calls, awaited or not.
        self._thread = ThreadPoolExecutor(1, "mod-store")

    async def get(self, mod: str, key: str) -> tuple[Value, int]:
        """The value and its version, which is 0 for a key that is not set."""
        return await asyncio.wrap_future(self._thread.submit(self._get, mod, key))

    async def keys(self, mod: str) -> list[str]:
        return await asyncio.wrap_future(self._thread.submit(self._keys, mod))

    async def put(self, mod: str, key: str, value: Value, if_version: int | None) -> tuple[bool, int]:
        """Set the key, or delete it if the value is undefined. Returns whether that was done, and its version now."""
        return await asyncio.wrap_future(self._thread.submit(self._put, mod, key, value, if_version))

    def _get(self, mod: str, key: str) -> tuple[Value, int]:
        with self._transaction() as database:
            row = database.execute(
                "SELECT value, version FROM entries WHERE mod = ? AND key = ?", (mod, key)
            ).fetchone()
        return (json.loads(row[0]), row[1]) if row else (UNDEFINED, 0)

    def _keys(self, mod: str) -> list[str]:
        with self._transaction() as database:
            return [key for (key,) in database.execute("SELECT key FROM entries WHERE mod = ? ORDER BY rowid", (mod,))]

    def _put(self, mod: str, key: str, value: Value, if_version: int | None) -> tuple[bool, int]:
        with self._transaction() as database:
            where = "FROM entries WHERE mod = ? AND key = ?"
            (version,) = database.execute(f"SELECT coalesce(max(version), 0) {where}", (mod, key)).fetchone()
            if if_version is not None and if_version != version:
                return False, version
            if value is UNDEFINED:
                database.execute(f"DELETE {where}", (mod, key))
                return True, 0
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            size = len(key.encode()) + len(text.encode())
            others = "SELECT total(bytes) FROM entries WHERE mod = ? AND key != ?"
            if size + database.execute(others, (mod, key)).fetchone()[0] > MAX_BYTES:
                raise Refusal("the mod's store would be larger than 4 MiB")
            database.execute("UPDATE counter SET version = version + 1")
            (version,) = database.execute("SELECT version FROM counter").fetchone()
            database.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?) ON CONFLICT (mod, key) DO UPDATE"
                " SET value = excluded.value, bytes = excluded.bytes, version = excluded.version",
                (mod, key, text, size, version),
            )
            return True, version

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        try:
            with closing(sqlite3.connect(self._path, timeout=10, isolation_level=None)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                (found,) = database.execute("PRAGMA user_version").fetchone()
                if found > FORMAT_VERSION:
                    raise Refusal(f"{self._path} was written by a newer modgate. Upgrade this one")
                for statement in _TABLES if found == 0 else ():
                    database.execute(statement)
                yield database
        except sqlite3.Error as error:
            raise Refusal(f"cannot use {self._path}: {error}") from None
