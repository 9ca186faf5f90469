"""One session's chain of mods, and the background work that they cause."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from typing import TypeVar

from modgate_engine.errors import ModgateError
from modgate_engine.mods.dispatch.chain import Bottom, Dispatch, Failure
from modgate_engine.mods.dispatch.conversation import Conversation
from modgate_engine.mods.dispatch.links import Link, Origin
from modgate_engine.mods.dispatch.notes import Note, Notes
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec.steering import Change
from modgate_engine.mods.types import (
    ModEvent,
    Result,
)

_ENGINE = Origin()
_Outcome = TypeVar("_Outcome")


class Dispatcher(ABC):
    """All that a screen or a loaded mod needs of its session."""

    def __init__(self, settings: ModSettings) -> None:
        self.settings = settings
        self.notes = Notes(self.deliver)
        self.conversation = Conversation()
        self._tasks: set[asyncio.Task[object]] = set()

    @property
    @abstractmethod
    def links(self) -> list[Link]:
        """The chain, outermost first."""

    @abstractmethod
    def deliver(self, note: Note) -> None:
        """Show a note to the user."""

    @abstractmethod
    async def raise_event(self, name: str, e: ModEvent) -> Result:
        """Run an event through the mods, once they have started."""

    @abstractmethod
    async def vet(self, link: Link, change: Change) -> None:
        """Have the gate decide what a hook changed for the model. Raises Refusal unless it passes."""

    def hears(self, event: str) -> bool:
        """Whether raising this event could do anything."""
        return any(link.hooks_for(event) for link in self.links)

    def dispatch(
        self, event: str, bottom: Bottom, origin: Origin = _ENGINE, links: Sequence[Link] | None = None
    ) -> Dispatch:
        chain = self.links if links is None else links
        return Dispatch(event, chain, bottom, origin, self.settings, self.skipped, self.vet)

    def skipped(self, failure: Failure) -> None:
        self.notes.report(failure.link.name, f"{failure.event} {failure.kind}", f"{failure}, so it was skipped.")

    def spawn(self, work: Coroutine[object, None, _Outcome]) -> asyncio.Task[_Outcome]:
        """Run something in the background until the session ends. It reports its own failures."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel_tasks(self) -> None:
        for task in list(self._tasks):
            task.cancel()

    def _finished(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, ModgateError):
            self.notes.add("modgate", "problem", f"The mod engine failed with {type(error).__name__}.")
