"""A gate that runs in child processes, so that a crash or a hang in regopy blocks one call and no more."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from modgate_engine.decisions import Decision, Mode
from modgate_engine.errors import EvaluationError, ModgateError, PolicyError
from modgate_engine.events import Event
from modgate_engine.rego.pack import Pack

if TYPE_CHECKING:
    from modgate_engine.facts import Workspace

DECIDE_SECONDS = 10.0
COMPILE_SECONDS = 30.0
MAX_CHILDREN = 8
SLOW_SECONDS = 0.05
"""A call that waits longer than this starts one more child, up to one for each processor core."""
STUCK_SECONDS = 0.5
"""When no child has come free for this long, slow calls hold them all, and one more starts whatever the cores."""
SPARE_SECONDS = 30.0

_CORES = os.cpu_count() or 1
_START = (
    "import gc, sys; sys.path[:] = sys.argv[2:]; gc.disable(); "
    "from modgate_engine.rego.allocator import use_regopys_allocator; use_regopys_allocator(); "
    "from modgate_engine.gate.child import serve; gc.freeze(); gc.enable(); serve(int(sys.argv[1]))"
)

_started_ahead: "list[_Child]" = []


def start_ahead() -> None:
    """Start the first gate's child now. It loads the default pack while this process is still loading its own code."""
    with contextlib.suppress(EvaluationError):  # The gate will try again, and report the cause.
        child = _Child()
        child.send("prepare", (), COMPILE_SECONDS)
        _started_ahead.append(child)


def _new_child() -> "_Child":
    with contextlib.suppress(IndexError):
        child = _started_ahead.pop()
        with contextlib.suppress(ModgateError):
            child.answer(COMPILE_SECONDS)
            if child.is_alive():
                return child
        child.kill()
    return _Child()


def compile_apart(pack: Pack) -> None:
    """Check and compile a pack in a throwaway process. Raises PolicyError, even if regopy crashes or hangs."""
    try:
        try:
            _check_in_child(pack)
        except _ChildDied:
            # Try again: the child may have been killed from outside, and a refused pack stays refused until edited.
            _check_in_child(pack)
    except _CannotStart:
        raise
    except EvaluationError as error:
        raise PolicyError(f"the pack cannot be compiled: {error}") from None


def _check_in_child(pack: Pack) -> None:
    child = _Child()
    try:
        child.call("check", (pack,), COMPILE_SECONDS)
    finally:
        child.kill()


class ContainedGate:
    """A `Gate` in child processes, for any number of threads. Close it, or use it in a `with` block.

    A call that crashes its child, or takes more than `deadline` seconds, is denied. `check=False` is for packs that
    were checked before, or that a record names and that must be taken as they were. A caller with one thread needs
    only `max_children=1`.

    Raises PolicyError if a pack does not load.
    """

    _load_seconds = COMPILE_SECONDS
    _builds_screens = True

    def __init__(
        self,
        base: Pack | None = None,
        user: Pack | None = None,
        project: Pack | None = None,
        *,
        profile: str | None = None,
        modes: Mapping[str, Mode] | None = None,
        deadline: float = DECIDE_SECONDS,
        check: bool = True,
        max_children: int = MAX_CHILDREN,
    ) -> None:
        for pack in (base, user, project):
            if pack and check:
                compile_apart(pack)
        self._settings = (base or Pack.default(), user, project, profile, modes)
        self._deadline, self._max_children = deadline, max_children
        self._changed = threading.Condition()
        self._idle = [self._start_child()]
        self._children = 1
        self._last_freed = time.monotonic()
        self._starting = False
        self._closed = False

    def decide(self, event: Event, workspace: "Workspace | None" = None) -> Decision:
        return self._decide("decide", event, workspace)

    def decide_facts(self, document: Mapping[str, Any], matches: Mapping[str, Sequence[str]] | None = None) -> Decision:
        return self._decide("decide_facts", document, matches)

    def trim(self) -> None:
        """End the children that have been idle since a burst of calls, but always keep one ready."""
        with self._changed:
            for retired in [child for child in self._idle if not child.is_alive()]:
                self._idle.remove(retired)
                self._release(retired)
            if not self._children and not self._closed:
                self._add_child(1)
            while len(self._idle) > 1 and time.monotonic() - self._idle[0].last_used > SPARE_SECONDS:
                self._idle.pop(0).kill()
                self._children -= 1

    def close(self) -> None:
        """End the children. Calls under way finish first."""
        with self._changed:
            self._closed = True
            while self._idle:
                self._idle.pop().kill()
                self._children -= 1

    def __enter__(self) -> "ContainedGate":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decide(self, method: str, *arguments: object) -> Decision:
        try:
            try:
                return self._call(method, arguments)
            except _ChildDied:
                # Deciding has no side effect, and the child may have been dead before this call came.
                return self._call(method, arguments)
        except EvaluationError as error:
            return Decision.failure(
                f"The gate gave no decision: {error}.",
                "Try again with a smaller call. If it happens on every call, ask the user to run `modgate doctor`.",
            )

    def _call(self, method: str, arguments: tuple[object, ...]) -> Decision:
        child = self._take_child()
        try:
            child.send(method, arguments, self._deadline)
            if not child.has_answer(STUCK_SECONDS):
                with self._changed:
                    self._add_child(self._max_children)
            decision: Decision = child.answer(self._deadline)
            return decision
        finally:
            self._release(child)

    def _take_child(self) -> "_Child":
        arrived = time.monotonic()
        with self._changed:
            while True:
                while self._idle:
                    child = self._idle.pop()
                    if child.is_alive():
                        return child
                    self._release(child)
                if time.monotonic() > arrived + self._deadline:
                    raise EvaluationError(f"no evaluator came free within {self._deadline:g} s")
                if not self._children or not self._changed.wait(SLOW_SECONDS):
                    is_stuck = time.monotonic() > max(arrived, self._last_freed) + STUCK_SECONDS
                    self._add_child(self._max_children if is_stuck else min(self._max_children, _CORES))

    def _release(self, child: "_Child") -> None:
        with self._changed:
            if child.is_alive() and not self._closed:
                child.last_used = self._last_freed = time.monotonic()
                self._idle.append(child)
            else:
                child.kill()
                self._children -= 1
            self._changed.notify()

    def _add_child(self, most: int) -> None:
        """Start a child in the background, so that the caller can still take whichever child is free first."""
        if not self._idle and not self._starting and self._children < most:
            self._starting = True
            self._children += 1
            threading.Thread(target=self._start_spare, daemon=True).start()

    def _start_spare(self) -> None:
        try:
            child = self._start_child()
        except (EvaluationError, PolicyError):
            child = None
            time.sleep(SLOW_SECONDS)
        with self._changed:
            self._starting = False
            if child and self._closed:
                self._release(child)
            elif child:
                self._last_freed = time.monotonic()
                self._idle.insert(0, child)  # Calls take the last one, which has warmed up.
            else:
                self._children -= 1
            self._changed.notify()

    def _start_child(self) -> "_Child":
        child = _new_child()
        try:
            child.call("load", (self._builds_screens, *self._settings), self._load_seconds)
        except BaseException:
            child.kill()
            raise
        return child


class _CannotStart(EvaluationError):
    """The system could not start a child process. This says nothing about the pack."""


class _ChildDied(EvaluationError):
    def __init__(self) -> None:
        super().__init__("the evaluator crashed")


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                # A policy's print() and regopy's diagnostics can hold the input, so they go nowhere.
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-c", _START, str(theirs.fileno()), *filter(os.path.isabs, sys.path)],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                )
            except OSError as error:
                raise _CannotStart(f"the evaluator cannot start: {error.strerror}") from None
            self._connection = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self._connection.fileno(), select.POLLIN)
        self.last_used = time.monotonic()

    def call(self, method: str, arguments: tuple[object, ...], seconds: float) -> Any:
        self.send(method, arguments, seconds)
        return self.answer(seconds)

    def send(self, method: str, arguments: tuple[object, ...], seconds: float) -> None:
        try:
            self._connection.send((method, arguments, seconds))
        except RecursionError:
            raise EvaluationError("its input is nested too deeply") from None
        except OSError:
            self.kill()
            raise _ChildDied from None

    def has_answer(self, seconds: float) -> bool:
        return bool(self._poll.poll(seconds * 1000))

    def answer(self, seconds: float) -> Any:
        if not self.has_answer(seconds):
            self.kill()
            raise EvaluationError(f"the evaluator took more than {seconds:g} s")
        try:
            answer = self._connection.recv()
        except (EOFError, OSError):
            self.kill()
            raise _ChildDied from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
