"""What mods do to an agent between its hooks, where the agent has a server that lets a second client steer it."""

import asyncio
import contextlib
from collections import deque
from typing import TypeVar

from modgate_adapter.hosts.for_mods.base import Remote
from modgate_engine.mods.errors import Refusal

MAX_REMEMBERED = 16

_Reply = TypeVar("_Reply")


class Steering:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.is_compacting = False
        self._submitted: deque[str] = deque(maxlen=MAX_REMEMBERED)
        self._wants_idle = asyncio.Event()
        self._between_turns = asyncio.Lock()

    async def is_reachable(self) -> bool:
        with contextlib.suppress(Refusal):
            await self.remote.is_idle()
            return True
        return False

    async def submit(self, text: str) -> None:
        async with self._between_turns:
            await self._await_idle()
            self._submitted.append(text)
            try:
                await self.remote.submit(text)
            except Refusal:
                self.claim(text)  # Or the same words would later pass the mods by, if the person typed them.
                raise

    def claim(self, prompt: str) -> bool:
        """Whether a prompt that has just entered is one that a mod submitted."""
        is_ours = prompt in self._submitted
        if is_ours:
            self._submitted.remove(prompt)
        return is_ours

    async def compact(self, instructions: str) -> bool:
        if self.is_compacting:
            raise Refusal("a compaction is already under way")
        self.is_compacting = True
        try:
            async with self._between_turns:
                await self._await_idle()
                return await self.remote.compact(instructions)
        finally:
            self.is_compacting = False

    async def unless_in_the_way(self, work: "asyncio.Task[_Reply]", otherwise: _Reply) -> _Reply:
        """An agent is busy while its hook runs. If a mod waits for it to be idle, the hook ends and `work` goes on."""
        wanted = asyncio.create_task(self._wants_idle.wait())
        try:
            await asyncio.wait([work, wanted], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            work.cancel()
            raise
        finally:
            wanted.cancel()
        return work.result() if work.done() else otherwise

    async def _await_idle(self) -> None:
        if await self.remote.is_idle():
            return
        self._wants_idle.set()
        try:
            await self.remote.await_idle()
        finally:
            self._wants_idle.clear()
