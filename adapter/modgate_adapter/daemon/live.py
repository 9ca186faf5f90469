"""The agent sessions that are live now, and the screens that watch them."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from modgate_adapter.guard import Ruling
from modgate_engine.events import Event

if TYPE_CHECKING:
    from modgate_engine.mods.session import ModSession

MAX_SESSIONS = 64
IDLE_SECONDS = 12 * 3600


@dataclass(eq=False)
class LiveSession:
    id: str
    host: str
    cwd: str
    started: float = field(default_factory=time.time)
    last_seen: float = field(default_factory=time.time)
    mods: "ModSession | None" = None
    """None until the session has mods."""
    is_connected: bool = False
    """A plugin holds it open, so it needs no call to stay alive."""
    is_agent: bool = True
    """False for the session from which `modgate mcp` lists tools. There is nothing in it for a person to see."""


class Watcher:
    """A screen. Put it in `Live.watchers` and override what it wants. Only `approve` may wait."""

    can_approve = False

    def sessions_changed(self) -> None:
        """A session began or ended, or got its mods."""

    def decided(self, event: Event, ruling: Ruling) -> None:
        """The event is not redacted: show `ruling.decision.input`."""

    async def approve(self, event: Event, ruling: Ruling) -> bool | None:
        """Ask the person about a call that its host cannot ask about. None if they did not answer.

        Cancelled when another screen answers first, or the time is up.
        """
        return None


class Live:
    def __init__(self) -> None:
        self.sessions: dict[str, LiveSession] = {}
        self.watchers: set[Watcher] = set()

    def touch(self, event: Event) -> LiveSession:
        """The session of a hook's event, which begins with its first one. It is never one that a plugin holds."""
        name = event.session or f"{event.host}:{event.cwd}"
        while (session := self.sessions.get(name)) and session.is_connected:
            name += ":hooks"
        if session is None:
            self.add(session := LiveSession(name, event.host, event.cwd))
        session.last_seen = time.time()
        return session

    def add(self, session: LiveSession) -> None:
        self.sessions[session.id] = session
        self.changed()

    def remove(self, session: LiveSession) -> None:
        if self.sessions.get(session.id) is session:
            del self.sessions[session.id]
            self.changed()

    def abandoned(self) -> list[LiveSession]:
        """Those to end, because an agent that is killed says nothing."""
        unheld = sorted((one for one in self.sessions.values() if not one.is_connected), key=lambda one: -one.last_seen)
        cutoff = time.time() - IDLE_SECONDS
        return [session for rank, session in enumerate(unheld) if rank >= MAX_SESSIONS or session.last_seen < cutoff]

    def changed(self) -> None:
        for watcher in tuple(self.watchers):
            watcher.sessions_changed()

    def decided(self, event: Event, ruling: Ruling) -> None:
        for watcher in tuple(self.watchers):
            watcher.decided(event, ruling)

    @property
    def can_approve(self) -> bool:
        return any(watcher.can_approve for watcher in self.watchers)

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
