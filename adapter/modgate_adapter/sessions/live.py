"""The agent sessions that are live now."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from modgate_engine.events import Event

if TYPE_CHECKING:
    from modgate_engine.mods.session.session import ModSession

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


class Live:
    def __init__(self) -> None:
        self.sessions: dict[str, LiveSession] = {}
        self.listeners: set[Callable[[], None]] = set()
        """Each is called when a session begins, ends or gets its mods."""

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
        for listener in tuple(self.listeners):
            listener()
