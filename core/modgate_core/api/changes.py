"""Waking long polls. Each replica watches the database for all of its own, so replicas need not know of each other."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Sequence

from fastapi.concurrency import run_in_threadpool

from modgate_core.core import Core
from modgate_engine.errors import ModgateError

LOOK_EVERY_SECONDS = 0.25
FLUSH_EVERY_SECONDS = 1.0

log = logging.getLogger(__name__)


class Changes:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._touched: dict[str, int] = {}
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)
        self.closed = False
        self.tick = 0
        """Note this before reading what may change, and pass it to `wait`: then no change is missed."""
        self.polls = 0

    async def wait(self, topics: Sequence[str], since: int, seconds: float) -> None:
        """Return when one of these groups or devices has changed since the tick `since`, or after `seconds`."""
        if any(self._touched.get(topic, 0) > since for topic in topics):
            return
        event = asyncio.Event()
        for topic in topics:
            self._waiting[topic].add(event)
        self.polls += 1
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
        finally:
            self.polls -= 1
            for topic in topics:
                self._waiting[topic].discard(event)

    def close(self) -> None:
        """Let every poll go, so that the server can stop."""
        self.closed = True
        self._wake(list(self._waiting))

    async def watch(self) -> None:
        loop, nudged = asyncio.get_running_loop(), asyncio.Event()
        self._core.audit.on_change = lambda: loop.call_soon_threadsafe(nudged.set)
        flushing, seen, last_error = asyncio.create_task(self._flush_reports()), -1, ""
        try:
            while True:
                nudged.clear()
                try:
                    seen, touched = await run_in_threadpool(self._core.fleet.changes_since, seen)
                    self._wake(touched)
                    last_error = ""
                except ModgateError as error:
                    if str(error) != last_error:
                        log.warning("%s", error)
                    last_error = str(error)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(LOOK_EVERY_SECONDS):
                        await nudged.wait()
        finally:
            flushing.cancel()
            self._core.audit.on_change = lambda: None

    async def _flush_reports(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_EVERY_SECONDS)
            with contextlib.suppress(ModgateError):  # `watch` logs it, and each device reports again within a minute.
                await run_in_threadpool(self._core.fleet.flush_reports)

    def _wake(self, topics: Sequence[str]) -> None:
        self.tick += 1
        for topic in topics:
            self._touched[topic] = self.tick
            for event in self._waiting.get(topic, ()):
                event.set()
