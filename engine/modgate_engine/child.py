"""The inside of a contained gate's child process."""

import contextlib
import gc
import math
import os
import resource
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from modgate_engine.errors import EvaluationError, ModgateError
from modgate_engine.gate import Gate
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack

MAX_GROWTH_BYTES = 2 * 2**30
RETIRE_GROWTH_BYTES = 64 * 2**20
"""A child that one large call has grown by this much ends, which gives the memory back."""


class _CheckedGate(Gate):
    """Its packs have passed `compile_apart`, or are named by a record and must be taken as they were."""

    def _load(self, pack: Pack) -> Layer:
        return Layer(pack)


class _Service:
    def check(self, pack: Pack) -> None:
        Gate(pack)

    def load(self, base: Pack, user: Pack | None, project: Pack | None, profile: str | None, modes: Any) -> None:
        gate = _CheckedGate(base, user, project, profile=profile, modes=modes)
        self.decide, self.decide_facts = gate.decide, gate.decide_facts
        gc.freeze()


def serve(descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold unredacted calls.
    threading.Thread(target=_watch_memory, args=(_peak_bytes() + MAX_GROWTH_BYTES,), daemon=True).start()
    connection, service = Connection(descriptor), _Service()
    retire_at = math.inf
    with contextlib.suppress(EOFError, OSError):
        while _peak_bytes() < retire_at:
            method, arguments, seconds = connection.recv()
            # The alarm ends a hang even when the parent that would kill us has itself been killed.
            signal.alarm(int(seconds) + 2)
            answer = _answer(service, method, arguments)
            signal.alarm(0)
            connection.send(answer)
            retire_at = min(retire_at, _peak_bytes() + RETIRE_GROWTH_BYTES)


def _watch_memory(limit: int) -> None:
    """In place of a resource limit, under which regopy's allocator cannot reserve its address space."""
    while _peak_bytes() < limit:
        time.sleep(0.5)
    os._exit(1)


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _answer(service: _Service, method: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return getattr(service, method)(*arguments)
    except ModgateError as error:
        return error
    except Exception as error:
        # The error's own text may quote the call.
        return EvaluationError(f"the evaluator failed with {type(error).__name__}")
