"""The daemon's side of its watchdog."""

import contextlib
import os
import subprocess
import sys

from modgate_adapter.daemon import watchdog


class Heartbeat:
    def __init__(self) -> None:
        self._watchdog: subprocess.Popen[bytes] | None = None

    def beat(self) -> None:
        """Call this from the event loop each second. A watchdog that has died, or could not start, is started again."""
        with contextlib.suppress(OSError):
            if self._watchdog is None or self._watchdog.poll() is not None:
                command = [sys.executable, "-S", "-I", watchdog.__file__, str(os.getpid())]
                # In a session of its own, a signal that stops the daemon's whole group does not reach it.
                self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
            assert self._watchdog.stdin
            os.set_blocking(self._watchdog.stdin.fileno(), False)
            self._watchdog.stdin.write(b".")
