"""Putting an `ask` to a person when the agent cannot do so itself: through its plugin, or on a screen."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from modgate_adapter.guard import messages
from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.hosts.base import CALL_SECONDS
from modgate_engine.events import Event

APPROVAL_SECONDS = CALL_SECONDS - 50

Asker = Callable[[Event, str], Awaitable[bool | None]]
"""Puts a question about a call to the user inside the agent. None means that nobody is there."""


@dataclass(frozen=True)
class Consent:
    """A person's answer, and where they gave it."""

    approved: bool
    place: str


class Watcher:
    """The base class of a screen. Override its methods and add it to `Screens.watchers`. Only `approve` may wait."""

    can_approve = False

    def decided(self, event: Event, ruling: Ruling) -> None:
        """Called after each decision. `event` is not redacted, so show `ruling.decision.input` instead."""

    async def approve(self, event: Event, ruling: Ruling) -> bool | None:
        """Ask the person about a call, and return None if they did not answer.

        It is cancelled when another screen answers first, or when the time is up.
        """
        return None


class Screens:
    """The `modgate ui` screens that are open now."""

    def __init__(self) -> None:
        self.watchers: set[Watcher] = set()

    @property
    def can_approve(self) -> bool:
        return any(watcher.can_approve for watcher in self.watchers)

    def decided(self, event: Event, ruling: Ruling) -> None:
        for watcher in tuple(self.watchers):
            watcher.decided(event, ruling)

    async def approve(self, event: Event, ruling: Ruling) -> bool | None:
        """The first answer that a person gives on any screen."""
        asked = [asyncio.create_task(one.approve(event, ruling)) for one in self.watchers if one.can_approve]
        try:
            for reply in asyncio.as_completed(asked):
                if (approved := await reply) is not None:
                    return approved
            return None
        finally:
            for task in asked:
                task.cancel()


async def ask_person(event: Event, ruling: Ruling, asker: Asker | None, screens: Screens) -> Consent | None:
    """Ask inside the agent first, and then on the screens. Returns None if nobody answers in time."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(APPROVAL_SECONDS):
            if asker and (approved := await asker(event, messages.stop_message(ruling))) is not None:
                return Consent(approved, event.host)
            if (approved := await screens.approve(event, ruling)) is not None:
                return Consent(approved, "modgate ui")
    return None
