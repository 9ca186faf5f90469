"""Bundles that travel inside a long poll's answer, which spares each device a request when a publish wakes them all."""

import asyncio
import base64

from fastapi.concurrency import run_in_threadpool

from modgate_core.services.fleet import Member
from modgate_core.services.policies import Policies

MAX_BYTES = 256 * 2**10
"""A device fetches a larger one by itself, and is given more time for that than a poll has."""
MAX_KEPT = 64


class Enclosures:
    def __init__(self, policies: Policies) -> None:
        self._policies = policies
        self._by_digest: dict[str, str] = {}
        self._reading = asyncio.Lock()

    async def get(self, member: Member) -> str:
        """The bundle of the device's group in base64, or nothing if it is too large. It is read once for all."""
        if member.bundle not in self._by_digest:
            async with self._reading:
                if member.bundle not in self._by_digest:
                    archive = await run_in_threadpool(self._policies.archive, member.group, member.serial[1])
                    if len(self._by_digest) >= MAX_KEPT:
                        del self._by_digest[next(iter(self._by_digest))]
                    fits = len(archive) <= MAX_BYTES
                    self._by_digest[member.bundle] = base64.b64encode(archive).decode() if fits else ""
        return self._by_digest[member.bundle]
