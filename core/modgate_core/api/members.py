"""Looking devices up together. A publish wakes the whole fleet, and a query for each would take most of its time."""

import asyncio

from fastapi.concurrency import run_in_threadpool

from modgate_core.services.fleet import Fleet, Member, in_good_standing
from modgate_core.store.database import Row

MAX_BATCH = 500


class Members:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._wanted: list[str] = []
        self._next: asyncio.Task[dict[str, Row]] | None = None
        self._reading = asyncio.Lock()

    async def get(self, device: str) -> Member:
        """Only a query that has not begun is joined, so the answer is never older than the question."""
        if self._next is None or len(self._wanted) >= MAX_BATCH:
            self._wanted = []
            self._next = asyncio.create_task(self._read(self._wanted))
        self._wanted.append(device)
        return in_good_standing((await asyncio.shield(self._next)).get(device))

    async def _read(self, devices: list[str]) -> dict[str, Row]:
        async with self._reading:
            if devices is self._wanted:
                self._next = None
            return await run_in_threadpool(self._fleet.standing, devices)
