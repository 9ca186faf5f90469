"""Keeps fast typing whole and in order."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App

_PATIENCE_SECONDS = 1


class Keyboard:
    """Textual sends each key to the widget that has the focus when the key arrives, but runs bindings only once the
    key has bubbled up. So a burst overtakes the key that moves the focus or submits. Here each key waits its turn.
    """

    def __init__(self, app: App[str], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._waiting: deque[events.Event] | None = None

    async def take(self, key: events.Event) -> None:
        if self._waiting is None:
            self._waiting = deque()
            await self._deliver(key)
            self._app.run_worker(self._deliver_the_rest(self._waiting))
        else:
            self._waiting.append(key)

    async def _deliver_the_rest(self, waiting: deque[events.Event]) -> None:
        try:
            await self._settle()
            while waiting:
                await self._deliver(waiting.popleft())
                await self._settle()
        finally:
            self._waiting = None

    async def _settle(self) -> None:
        """Follow the key up to the app, and then any message that its binding has posted."""
        for node in (self._app.focused or self._app.screen).ancestors_with_self * 2:
            reached = asyncio.Event()
            if node.call_later(reached.set):
                with contextlib.suppress(TimeoutError):  # The key may have removed this widget.
                    await asyncio.wait_for(reached.wait(), _PATIENCE_SECONDS)
