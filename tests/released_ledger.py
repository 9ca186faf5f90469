"""A ledger as the first release wrote it, of any length."""

import contextlib
import sqlite3

from modgate_engine.evidence.chain_file import ChainFile


def as_released(path):
    """Put a chain's file back into format 1, with its envelopes as text. Nothing else may have it open."""
    with ChainFile(path) as chain:
        first = chain.head().sequence - chain.count() + 1
        rows = [(envelope, sequence) for sequence, envelope in enumerate(chain.envelopes(), first)]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.executemany("UPDATE records SET envelope = ? WHERE sequence = ?", rows)
        db.execute("DROP TABLE IF EXISTS packing")
        db.execute("PRAGMA user_version = 1")
