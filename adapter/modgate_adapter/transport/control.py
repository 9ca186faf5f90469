"""Asking a running daemon for something, from the command line. Only `start_daemon` starts one."""

import contextlib
import fcntl
import json
import time
from typing import Any, TypedDict

from modgate_adapter.state.home import Home
from modgate_adapter.transport.client import connect, encode, exchange, frame
from modgate_adapter.transport.launch import exchange_starting_daemon
from modgate_engine.errors import ModgateError

STOP_SECONDS = 20


class Checked(TypedDict):
    effect: str
    findings: list[dict[str, str]]
    notes: list[str]


def check_in_daemon(home: Home, command: str, cwd: str) -> Checked | None:
    """None unless a daemon of this release runs, and would decide exactly as this process would."""
    request = frame(b"check", [encode(str(home.user)), encode(cwd)], encode(command))
    try:
        with contextlib.chdir("/"):
            status, out, _ = exchange(connect(str(home.state)), request)
    except OSError:
        return None
    report: Checked | None = None if status else json.loads(out)
    return report


def daemon_status(home: Home) -> dict[str, Any] | None:
    """The daemon's `pid`, whether it is of this install (`current`), and its `python`. None if none runs."""
    return _ask(home, b"status")


def start_daemon(home: Home) -> None:
    """Have it run before the first call. If it cannot start, that call will say why."""
    with contextlib.suppress(OSError), contextlib.chdir("/"):
        exchange_starting_daemon(str(home.state), str(home.user), frame(b"status", []))


def stop_daemon(home: Home) -> bool:
    """Let the daemon finish its calls, and wait for it to end. Returns whether one was running."""
    answer = _ask(home, b"stop")
    give_up = time.monotonic() + STOP_SECONDS
    while answer and _is_running(home) and time.monotonic() < give_up:
        time.sleep(0.02)
    return answer is not None


def _ask(home: Home, verb: bytes) -> dict[str, Any] | None:
    try:
        with contextlib.chdir("/"):
            answer: dict[str, Any] = json.loads(exchange(connect(str(home.state)), frame(verb, []))[1])
    except (FileNotFoundError, NotADirectoryError, ConnectionError):
        return None
    except TimeoutError:
        raise ModgateError(
            f"The daemon does not answer. The next call replaces it. Its process id is in {home.state}/run/pid."
        ) from None
    except OSError as error:
        raise ModgateError(f"Cannot reach the daemon: {error}.") from None
    return answer


def _is_running(home: Home) -> bool:
    """A daemon holds a lock on its pid file until its process ends."""
    try:
        with open(home.state / "run" / "pid") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
