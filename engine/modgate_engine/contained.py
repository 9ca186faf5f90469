"""A gate held in supervised children, so that a crash or a hang in regopy costs one call and no more."""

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
from modgate_engine.errors import EvaluationError, PolicyError
from modgate_engine.events import Event
from modgate_engine.rego.pack import Pack

if TYPE_CHECKING:
    from modgate_engine.facts import Workspace

DECIDE_SECONDS = 10.0
COMPILE_SECONDS = 30.0
MAX_CHILDREN = 8
SLOW_SECONDS = 0.05
"""A call that takes or waits longer than this starts one more child, for the calls behind it."""
SPARE_SECONDS = 30.0

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from modgate_engine.rego.allocator import share_regopys_allocator; share_regopys_allocator(); "
    "from modgate_engine.child import serve; serve(int(sys.argv[1]))"
)


def compile_apart(pack: Pack) -> None:
    """Check and compile a pack in a throwaway process. Raises PolicyError, even if regopy crashes or hangs."""
    try:
        try:
            _check_in_child(pack)
        except _ChildDied:
            # A refusal holds until the pack is edited, so a child that was killed from outside must not cause one.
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
    """`Gate`'s two methods, for any number of threads. Pass each pack through `compile_apart` first."""

    def __init__(
        self,
        base: Pack,
        user: Pack | None = None,
        project: Pack | None = None,
        *,
        profile: str | None = None,
        modes: Mapping[str, Mode] | None = None,
        deadline: float = DECIDE_SECONDS,
    ) -> None:
        self._settings = (base, user, project, profile, modes)
        self._deadline = deadline
        self._changed = threading.Condition()
        self._idle = [self._start_child()]
        self._children = 1
        self._starting = False
        self._closed = False

    def decide(self, event: Event, workspace: "Workspace | None" = None) -> Decision:
        return self._decide("decide", event, workspace)

    def decide_facts(self, document: Mapping[str, Any], matches: Mapping[str, Sequence[str]] | None = None) -> Decision:
        return self._decide("decide_facts", document, matches)

    def trim(self) -> None:
        """End the children, all but one, that a past burst of calls left idle."""
        with self._changed:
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
            if not child.has_answer(SLOW_SECONDS):
                with self._changed:
                    self._add_child()
            decision: Decision = child.answer(self._deadline)
            return decision
        finally:
            self._release(child)

    def _take_child(self) -> "_Child":
        give_up = time.monotonic() + self._deadline
        with self._changed:
            while True:
                while self._idle:
                    child = self._idle.pop()
                    if child.is_alive():
                        return child
                    self._release(child)
                if time.monotonic() > give_up:
                    raise EvaluationError(f"no evaluator came free within {self._deadline:g} s")
                if not self._children or not self._changed.wait(SLOW_SECONDS):
                    self._add_child()

    def _release(self, child: "_Child") -> None:
        with self._changed:
            if child.is_alive() and not self._closed:
                child.last_used = time.monotonic()
                self._idle.append(child)
            else:
                child.kill()
                self._children -= 1
            self._changed.notify()

    def _add_child(self) -> None:
        """Start one in the background, so that the caller can still take whichever child is free first."""
        if not self._idle and not self._starting and self._children < MAX_CHILDREN:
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
            if child:
                self._idle.append(child)
            else:
                self._children -= 1
            self._changed.notify()

    def _start_child(self) -> "_Child":
        child = _Child()
        try:
            child.call("load", self._settings, COMPILE_SECONDS)
        except BaseException:
            child.kill()
            raise
        return child


class _CannotStart(EvaluationError):
    """The machine's fault, and no pack's."""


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
