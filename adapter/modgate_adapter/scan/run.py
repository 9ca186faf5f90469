"""A whole scan: finds the transcripts, and shares their pieces out among the cores."""

import multiprocessing
import os
import signal
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

from modgate_adapter.guard.hindsight import Hindsight
from modgate_adapter.hosts.past.archives import ARCHIVES
from modgate_adapter.hosts.wiring import Site
from modgate_adapter.scan.pieces import PIECE_BYTES, Piece, pieces_of
from modgate_adapter.scan.reader import cause_of, read_piece
from modgate_adapter.scan.tally import Stop, Tally
from modgate_adapter.state.home import Home
from modgate_engine.errors import EvaluationError

_AHEAD = 8
"""How many pieces may wait for each core, read or unread."""

Read = tuple[Tally, list[Stop]]


def scan(
    guard: Hindsight,
    hosts: Collection[str],
    on_stop: Callable[[Stop], object],
    on_progress: Callable[[int, int, Tally], object],
) -> Tally:
    """Stops are passed on as they are found, in the order of the files. Progress is bytes read and bytes in all."""
    tally = Tally()
    pieces = list(_pieces(guard.home, hosts, tally))
    done, total = 0, sum(piece.size for piece in pieces)
    on_progress(done, total, tally)
    # Starting a process costs about as much as reading a piece.
    processes = min(_cores(), len(pieces), 1 + total // PIECE_BYTES)
    results = (
        _in_processes(guard.home, pieces, processes) if processes > 1 else (read_piece(guard, one) for one in pieces)
    )
    for piece, (found, stops) in zip(pieces, results, strict=True):
        tally.add(found)
        for stop in stops:
            on_stop(stop)
        done += piece.size
        on_progress(done, total, tally)
    return tally


def _pieces(home: Home, hosts: Collection[str], tally: Tally) -> Iterator[Piece]:
    site = Site(scope="user", home=home.user, state=home.state, project=home.user, env=os.environ)
    for host in hosts:
        for path in ARCHIVES[host].transcripts(site):
            tally.files[host] += 1
            try:
                yield from pieces_of(ARCHIVES[host], path)
            except (OSError, sqlite3.Error) as error:
                tally.unreadable[str(path)] = cause_of(error)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_processes(home: Home, pieces: list[Piece], processes: int) -> Iterator[Read]:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _end_with_parent)
    waiting: deque[Future[Read]] = deque()
    try:
        for piece in pieces:
            waiting.append(pool.submit(_read, home, piece))
            if len(waiting) > processes * _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool:
        raise EvaluationError("A process of the scan was killed, perhaps for lack of memory. Run it again.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _read(home: Home, piece: Piece) -> Read:
    return read_piece(_guard_of(home), piece)


@cache
def _guard_of(home: Home) -> Hindsight:
    """One for each process. Its evaluator ends when the process does."""
    return Hindsight(home)
