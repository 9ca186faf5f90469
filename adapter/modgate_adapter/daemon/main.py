"""The daemon's process, as `transport.launch` starts it."""

import asyncio
import contextlib
import fcntl
import functools
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from modgate_adapter.daemon.server import Server
from modgate_adapter.guard.approving import Verdict
from modgate_adapter.guard.guard import Guard
from modgate_adapter.state.home import Home

MAX_THREADS = 64
SWITCH_SECONDS = 0.0002
YOUNG_OBJECTS = 20_000
"""The collector runs after this many new objects. At Python's 700, it goes over a large call's facts many times."""


def main() -> None:
    state, listener, lock = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    os.set_inheritable(listener, False)
    os.set_inheritable(lock, False)
    logging.basicConfig(format="%(asctime)s %(message)s")
    with contextlib.suppress(OSError):  # On a full disk the daemon must still start, to say so.
        _hold_pid_file()
    with Guard(Home(Path(state), Path.home())) as guard:
        guard.approving.ask_core = functools.partial(_ask_core, guard.home)
        asyncio.run(_serve(guard, socket.socket(fileno=listener), lock))


def _ask_core(home: Home, decision: str, is_wanted: Callable[[], bool]) -> Verdict:
    # Only here, so that a daemon which is not enrolled loads no HTTP client.
    from modgate_adapter.sync.approvals import ask_approver

    return ask_approver(home, decision, is_wanted)


def _hold_pid_file() -> None:
    """Locked until this process ends. A new file each time, since the daemon before may still hold the old one."""
    descriptor = os.open("pid.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    os.write(descriptor, b"%d\n" % os.getpid())
    os.replace("pid.new", "pid")


async def _serve(guard: Guard, listener: socket.socket, lock: int) -> None:
    server = Server(guard, listener, lambda: os.close(lock))
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, server.stop)
    # A call waits this long, many times over, for a thread that is busy with a large tree or payload.
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(YOUNG_OBJECTS)
    gc.freeze()  # What is imported lives for ever; scanning it would pause a call.
    await server.run()
