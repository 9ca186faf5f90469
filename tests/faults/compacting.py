"""Compaction in a process of its own, so that a kill can be aimed at it. The daemon runs the same code."""

import contextlib
import multiprocessing
import signal
import sqlite3
import time

from modgate_engine.evidence.chain_file import ChainFile

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__])


def _compact_again_and_again(path, records, begun):
    """Once all is compacted, the same records are taken out and packed anew, so that a kill always meets the work."""
    begun.send(True)
    for _ in range(1000):
        with ChainFile(path) as chain:
            while chain.compact_some():
                pass
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as db, db:
            db.execute("UPDATE packing SET text_through = ?", (records,))


def kill_compaction(path, records, seconds):
    ours, theirs = _FORKS.Pipe()
    process = _FORKS.Process(target=_compact_again_and_again, args=(path, records, theirs))
    process.start()
    theirs.close()
    with ours:
        ours.recv()
    time.sleep(seconds)
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL
