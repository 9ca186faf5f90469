"""The inside of a contained gate's child process."""

import contextlib
import gc
import resource
import signal
from multiprocessing.connection import Connection
from typing import Any

from modgate_engine.errors import EvaluationError, ModgateError
from modgate_engine.gate import Gate
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack

MAX_MEMORY_BYTES = 4 * 2**30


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
    with contextlib.suppress(ValueError):  # The limit is lower already, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    connection, service = Connection(descriptor), _Service()
    with contextlib.suppress(EOFError, OSError):
        while True:
            method, arguments, seconds = connection.recv()
            # The alarm ends a hang even when the parent that would kill us has itself been killed.
            signal.alarm(int(seconds) + 2)
            answer = _answer(service, method, arguments)
            signal.alarm(0)
            connection.send(answer)


def _answer(service: _Service, method: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return getattr(service, method)(*arguments)
    except ModgateError as error:
        return error
    except Exception as error:
        # The error's own text may quote the call.
        return EvaluationError(f"the evaluator failed with {type(error).__name__}")
