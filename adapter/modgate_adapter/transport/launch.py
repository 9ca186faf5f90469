"""Starting the daemon.

Whoever takes the lock binds the socket and hands both to the new daemon. Other clients can then connect at once
and wait in the socket's queue, and a daemon that dies while starting resets them all.
"""

import _socket
import contextlib
import fcntl
import os
import socket
import subprocess
import sys
import time

from modgate_adapter.transport.client import SILENCE_SECONDS, SOCKET_NAME, connect, enter_run_folder, exchange

ATTEMPTS = 4
MAX_LOG_BYTES = 2**20

_PACKAGES = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
# The daemon must be the client's own copy, and -I leaves out the folder where `pip install --user` puts it.
_START = (
    "import gc, sys; sys.path.insert(0, sys.argv.pop(1)); gc.disable(); "
    "from modgate_engine.gate.contained import start_ahead; start_ahead(); "
    "from modgate_adapter.daemon.main import main; gc.freeze(); gc.enable(); main()"
)
_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/run/current-system/sw/bin"


def exchange_starting_daemon(state: str, home: str, request: bytes) -> tuple[int, bytes, bytes]:
    for _ in range(ATTEMPTS):
        try:
            return exchange(connect_starting_daemon(state, home), request)
        except ConnectionError:
            continue
    raise ConnectionError(f"its daemon stopped {ATTEMPTS} times without an answer{last_words(state)}")


def abandon_daemon(state: str) -> None:
    """Make way for a new daemon, after one that its watchdog did not end has been silent for too long.

    If the old one ever wakes, it finds that the socket is no longer its own, and stops.
    """
    with contextlib.suppress(FileNotFoundError):
        # A younger socket is that of a daemon which another client has just started.
        if time.time() - os.stat(f"{state}/run/{SOCKET_NAME}").st_mtime >= SILENCE_SECONDS:
            os.unlink(f"{state}/run/{SOCKET_NAME}")
            os.unlink(f"{state}/run/lock")


def connect_starting_daemon(state: str, home: str) -> _socket.socket:
    give_up = time.monotonic() + SILENCE_SECONDS
    while time.monotonic() < give_up:
        try:
            return connect(state)
        except (FileNotFoundError, ConnectionError, BlockingIOError):
            if connection := _start(state, home):
                return connection
            time.sleep(0.01)
    raise TimeoutError


def _start(state: str, home: str) -> _socket.socket | None:
    """Start a daemon and connect to it, unless another process holds the lock."""
    os.makedirs(state, mode=0o700, exist_ok=True)
    os.makedirs(f"{state}/run", mode=0o700, exist_ok=True)
    enter_run_folder(state)
    with open(f"{state}/run/lock", "wb") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        if os.path.lexists(SOCKET_NAME):
            os.unlink(SOCKET_NAME)
        listener.bind(SOCKET_NAME)
        os.chmod(SOCKET_NAME, 0o600)
        listener.listen(1024)
        log_path = f"{state}/daemon.log"
        if os.path.exists(log_path) and os.path.getsize(log_path) > MAX_LOG_BYTES:
            os.replace(log_path, log_path + ".1")
        descriptors = [listener.fileno(), lock.fileno()]
        with open(log_path, "ab") as log:
            subprocess.Popen(
                [sys.executable, "-I", "-c", _START, _PACKAGES, state, *map(str, descriptors)],
                # The agent's environment stays out: it holds keys, and the agent can set it.
                env={"HOME": home, "PATH": _PATH, "LANG": "C.UTF-8"},
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                umask=0o022,
            )
        return connect(state)


def last_words(state: str) -> str:
    with open(f"{state}/daemon.log", encoding="utf-8", errors="replace") as log:
        lines = log.read().strip().splitlines()
    return f"; {state}/daemon.log ends with: {lines[-1][:300]}" if lines else ""
