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
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from modgate_engine.errors import EvaluationError, ModgateError
from modgate_engine.events import Event
from modgate_engine.facts import StaticWorkspace, facts
from modgate_engine.gate.gate import Gate
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack

MAX_GROWTH_BYTES = 2 * 2**30
RETIRE_GROWTH_BYTES = 64 * 2**20
"""A child that one large call has grown by this much ends, which gives the memory back."""
PAUSE_SECONDS = 0.15
"""After this long without a call, the agent is probably waiting for its model or its tool, and the child warms up."""
CALLS_BEFORE_WARMING = 100
"""A child that has answered this many calls without a pause takes one step of warming up after each further call."""

_FIRST_OF_THEIR_KIND = (
    "psql -c 'delete from notes where id = 1'",
    "kubectl delete pod web",
    "python -c 'print(1)'; node -e 'console.log(1)'",
    "curl -u user:password https://example.com > out.txt; npm install left-pad",
)
"""Reading each of these loads a parser or a table that later calls may need. Nothing runs them."""

_prepared: dict[str, Layer] = {}


class _CheckedGate(Gate):
    """Its packs have passed `compile_apart`, or are named by a record and must be taken as they were."""

    def _load(self, pack: Pack) -> Layer:
        return _prepared.pop(pack.digest, None) or Layer(pack)

    def screen_builders(self) -> list[Callable[[], None]]:
        return [build for layer in self._layers.values() for build in layer.screen_builders()]


class _Service:
    def __init__(self) -> None:
        self._screen_builders: list[Callable[[], None]] = []
        self._readings: list[Callable[[], None]] = [partial(_read, command) for command in _FIRST_OF_THEIR_KIND]

    def check(self, pack: Pack) -> None:
        Gate(pack)

    def prepare(self) -> None:
        """Do what most first calls need, before the policy is known. Reading a command loads the readers' tables."""
        _prepared[Pack.default().digest] = Layer(Pack.default())
        _read("git status")

    def load(
        self, builds_screens: bool, base: Pack, user: Pack | None, project: Pack | None, profile: str | None, modes: Any
    ) -> None:
        gate = _CheckedGate(base, user, project, profile=profile, modes=modes)
        self.decide, self.decide_facts = gate.decide, gate.decide_facts
        self._screen_builders = gate.screen_builders() if builds_screens else []
        _prepared.clear()
        gc.freeze()

    def is_warm(self, method: str) -> bool:
        return not self._steps_left(method)

    def warm_up(self, method: str, is_called: Callable[[], bool]) -> int:
        """Take one step, and more until a call is waiting. Returns how many bytes the process has grown by."""
        before = _peak_bytes()
        while steps := self._steps_left(method):
            steps.pop(0)()
            gc.collect()
            gc.freeze()
            if is_called():
                break
        return _peak_bytes() - before

    def _steps_left(self, method: str) -> list[Callable[[], None]]:
        """A child that is given finished facts needs no parsers."""
        return self._screen_builders or (self._readings if method == "decide" else [])


def _read(command: str) -> None:
    files = {"/home/.kube/config": "current-context: local"}
    facts(Event("Bash", {"command": command}, cwd="/project"), StaticWorkspace("/home", "/project", files=files))


def serve(descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold unredacted calls.
    threading.Thread(target=_watch_memory, args=(_peak_bytes() + MAX_GROWTH_BYTES,), daemon=True).start()
    connection, service = Connection(descriptor), _Service()
    retire_at, answered = math.inf, 0
    with contextlib.suppress(EOFError, OSError):
        while _peak_bytes() < retire_at:
            method, arguments, seconds = connection.recv()
            # The alarm ends a hang even when the parent that would kill us has itself been killed.
            signal.alarm(int(seconds) + 2)
            gc.disable()  # The collector would take a tenth of a large call's time, so it runs after the reply.
            answer = _answer(service, method, arguments)
            signal.alarm(0)
            connection.send(answer)
            del answer, arguments
            gc.enable()
            answered += 1
            retire_at = min(retire_at, _peak_bytes() + RETIRE_GROWTH_BYTES)
            if method not in ("decide", "decide_facts") or service.is_warm(method):
                continue
            if answered >= CALLS_BEFORE_WARMING or not connection.poll(PAUSE_SECONDS):
                retire_at += service.warm_up(method, is_called=connection.poll)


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
