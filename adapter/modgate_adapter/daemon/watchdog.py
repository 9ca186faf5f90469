"""A small process that kills the daemon when it hangs, so that the next call starts a new one.

Waiting clients depend on it: the kill closes their pipes, and they ask again. It runs as a script, with the daemon's
heartbeat on standard input, and ends when the daemon does.
"""

import os
import select
import signal
import sys

HUNG_SECONDS = 15
"""Less than the Python client waits, so that its call is answered by the next daemon and not refused."""


def watch(daemon: int) -> None:
    # Counting short waits, rather than reading a clock, keeps a suspended machine from looking like a hang.
    silent = 0
    while silent < HUNG_SECONDS:
        if not select.select([0], [], [], 1)[0]:
            silent += 1
        elif os.read(0, 4096):
            silent = 0
        else:
            return
    if os.getppid() == daemon:
        os.killpg(daemon, signal.SIGKILL)  # Its evaluators may be stuck with it.
        print(f"The daemon was silent for {HUNG_SECONDS} s, so its watchdog has killed it.")


if __name__ == "__main__":
    watch(int(sys.argv[1]))
