"""macOS's `F_FULLFSYNC` is stood in for, so that these run on Linux too."""

import errno
import fcntl
import os

import pytest
import sqlalchemy as sa

from modgate_core.store.database import Database
from modgate_engine.evidence.chain_file import ChainFile
from modgate_engine.files import write_atomically
from modgate_signing.keys import load_or_create_key, public_pem

F_FULLFSYNC = 51


@pytest.fixture
def flushes(monkeypatch):
    made = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: made.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: made.append("fsync"))
    return made


def test_keys_and_stored_files_are_flushed_past_the_drives_cache(tmp_path, flushes):
    load_or_create_key(tmp_path / "key.pem")
    write_atomically(tmp_path / "file", "text")
    assert flushes == [F_FULLFSYNC, F_FULLFSYNC]


def test_a_file_system_without_a_full_flush_gets_a_plain_one(tmp_path, flushes, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(fcntl, "fcntl", unsupported)
    write_atomically(tmp_path / "file", "text")
    assert flushes == ["fsync"]


def test_the_ledger_and_cores_database_ask_sqlite_for_the_same(tmp_path):
    public_key = public_pem(load_or_create_key(tmp_path / "key.pem").public_key())
    with ChainFile.create(tmp_path / "0001-abc.db", public_key, None) as chain:
        assert chain._db.execute("PRAGMA fullfsync").fetchone() == (1,)
    database = Database(tmp_path)
    assert database.row(sa.text("PRAGMA fullfsync")) == (1,)
    database.close()
