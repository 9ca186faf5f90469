"""What the guard keeps of a call besides its record: copies for undo, and the session's memory."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.sessions.journal import call_key
from modgate_adapter.sessions.remembering import Remembering
from modgate_adapter.state.config import Config
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import Watched
from modgate_adapter.undo.keeper import Keeper
from modgate_adapter.undo.store import Entry, for_the_record
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.stakes import MOST_COPIED_BYTES, Keeping

TRIM_EVERY_SECONDS = 3600
_LONGEST_SUMMARY = 500


@dataclass(frozen=True)
class Kept:
    entry: Entry | None = None
    files: tuple[dict[str, object], ...] = ()
    """The `path` and `size` of each copied file, as the decision's record lists them."""


class Aftermath:
    def __init__(self, home: Home, config: Watched[Config]) -> None:
        self._config = config
        self.sessions = Remembering(home)
        self.keeper = Keeper(home)
        self._next_trim = 0.0

    def keeping(self, *, has_failed: bool = False) -> Keeping:
        settings = self._config.get().undo
        obstacle = "failed" if has_failed else "" if settings.keep else "off"
        return Keeping(min(settings.most_bytes, MOST_COPIED_BYTES), obstacle)

    def keep(self, event: Event, ruling: Ruling) -> Kept:
        """Copy the files that the call would destroy, unless the call is denied. Raises ModgateError."""
        stakes = ruling.decision.stakes
        is_waiting = ruling.delivered != "pass" and ruling.decision.needs_approval  # It is decided again after a grant.
        if not stakes or not stakes.copies or ruling.delivered == "deny" or is_waiting:
            return Kept()
        summary = Record(decision=ruling.decision).summary[:_LONGEST_SUMMARY]
        entry = Entry(
            session=event.session,
            call=call_key(event) if event.kind == "tool" else "of a mod",
            project=stakes.project,
            summary=summary if event.tool == "Bash" else f"{event.tool} {summary}",
            origin=ruling.delivered,
        )
        entry, copies = self.keeper.keep(entry, stakes, self._config.get().undo)
        return Kept(entry, for_the_record(copies))

    async def call_began(self, event: Event) -> None:
        """Note how the session's earlier calls left their files, because some hosts never report that a call ended."""
        if event.kind != "mod" and event.stage == "call" and self.keeper.awaits(event.session, ""):
            await asyncio.to_thread(self.keeper.look_back, event.session)

    async def call_ended(self, event: Event, milliseconds: int | None) -> None:
        """Note that a call has ended. If that fails, its files may not count as the session's own, which is safe."""
        with contextlib.suppress(ModgateError):
            self.sessions.call_ended(event, milliseconds)
        if self.keeper.awaits(event.session, key := call_key(event)):
            await asyncio.to_thread(self.keeper.look_back, event.session, key)

    async def turn_ended(self, event: Event) -> None:
        with contextlib.suppress(ModgateError):
            self.sessions.turn_ended(event)
        await self.call_began(event)

    def upkeep(self) -> None:
        """Flush the undo store, and once an hour remove old sessions and copies. Raises ModgateError."""
        self.keeper.flush()
        if time.monotonic() >= self._next_trim:
            self._next_trim = time.monotonic() + TRIM_EVERY_SECONDS
            self.sessions.forget_old()
            self.keeper.trim(self._config.get().undo)
