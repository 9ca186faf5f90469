"""Deciding many records again at once, with an evaluator for each processor core."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from queue import Empty, SimpleQueue

from modgate_engine.errors import EvaluationError, PolicyError
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.verification import Memory, NotChecked, Replayer
from modgate_engine.rego.pack import Pack
from modgate_signing.errors import VerificationError

TURN_SECONDS = 1.0
MAX_EVALUATORS = 16
"""Each is a process for each policy in use. Past this many, reading the records is the slower part."""


class Replayers:
    """For one caller at a time. The threads only wait: the evaluators are child processes, started on first need."""

    def __init__(self, find_pack: Callable[[str], Pack | None]) -> None:
        memory = Memory(find_pack)
        self._replayers = [Replayer(find_pack, memory) for _ in range(min(os.cpu_count() or 1, MAX_EVALUATORS))]
        self._threads = ThreadPoolExecutor(len(self._replayers), thread_name_prefix="replay")

    def check(self, records: Sequence[Record]) -> list[VerificationError | None]:
        """What is wrong with each record, for as many from the start as can be decided in TURN_SECONDS."""
        waiting, errors = SimpleQueue[int](), dict[int, VerificationError | None]()
        for place in range(len(records)):
            waiting.put(place)
        give_way = time.monotonic() + TURN_SECONDS

        def work(replayer: Replayer) -> None:
            while not errors or time.monotonic() < give_way:
                try:
                    place = waiting.get_nowait()
                except Empty:
                    return
                errors[place] = _error(replayer, records[place])

        for worker in wait([self._threads.submit(work, replayer) for replayer in self._replayers]).done:
            worker.result()
        return [errors[place] for place in range(len(errors))]

    def close(self) -> None:
        self._threads.shutdown()
        for replayer in self._replayers:
            replayer.close()


def _error(replayer: Replayer, record: Record) -> VerificationError | None:
    try:
        replayer.check(record)
    except VerificationError as error:
        return error
    except (PolicyError, EvaluationError) as error:
        return NotChecked(f"it cannot be decided again: {error}")
    except (TypeError, ValueError, AttributeError, RecursionError):
        return VerificationError("its facts or its policy are malformed")
    return None
