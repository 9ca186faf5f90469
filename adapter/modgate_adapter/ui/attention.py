"""Tells a person who is looking at the agent that something waits for them on this screen."""

import asyncio
import contextlib
import os

from textual.app import App

MESSAGE = "modgate ui is waiting for your answer"
_SHOWN_MS = "4000"


def call(app: App[str]) -> None:
    """The message is fixed, because a mod's own words must not reach the terminal's or tmux's commands."""
    app.bell()
    if app.is_headless or app._driver is None:
        return
    app._driver.write(f"\x1b]9;{MESSAGE}\a")  # Many terminals make a desktop notification of this.
    if os.environ.get("TMUX"):
        app.run_worker(_tell_tmux())


async def _tell_tmux() -> None:
    quiet = asyncio.subprocess.DEVNULL
    with contextlib.suppress(OSError):
        command = ("tmux", "display-message", "-d", _SHOWN_MS, MESSAGE)
        await (await asyncio.create_subprocess_exec(*command, stdin=quiet, stdout=quiet, stderr=quiet)).wait()
