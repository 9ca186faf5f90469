"""The clock that limits a hook's own time."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Stopwatch:
    """Counts the time in which at least one `with running()` block is open."""

    def __init__(self) -> None:
        self.depth = 0
        self._before = 0.0
        self._since = 0.0

    @property
    def seconds(self) -> float:
        return self._before + (time.monotonic() - self._since if self.depth else 0)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._before, self._since = self.seconds, time.monotonic()
        self.depth += 1
        try:
            yield
        finally:
            self._before, self._since = self.seconds, time.monotonic()
            self.depth -= 1


class Budget:
    """`async with budget.enforced()` raises TimeoutError after `ms`, not counting the time spent `paused()`."""

    def __init__(self, ms: int) -> None:
        self.ms = ms
        self._waits = Stopwatch()
        self._deadline = 0.0
        self._timeout: asyncio.Timeout | None = None

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        self._deadline = asyncio.get_running_loop().time() + self.ms / 1000
        try:
            async with asyncio.timeout_at(self._deadline) as self._timeout:
                yield
        finally:
            self._timeout = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        try:
            with self._waits.running():
                self._reschedule()
                yield
        finally:
            self._reschedule()

    def _reschedule(self) -> None:
        if self._timeout is not None and not self._timeout.expired():
            self._timeout.reschedule(None if self._waits.depth else self._deadline + self._waits.seconds)
