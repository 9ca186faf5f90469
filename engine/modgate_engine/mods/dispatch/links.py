"""What a chain is made of, and what it hands to a hook."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from modgate_engine.mods.dispatch.budget import Budget, Stopwatch
from modgate_engine.mods.spec import matchers
from modgate_engine.mods.types import (
    Address,
    Object,
    Tier,
    TraceEntry,
    Value,
)

Emit = Callable[[Value], Awaitable[None]]
"""Hands one chunk of a streaming event upward, and returns once it was taken."""


@dataclass(eq=False)
class Hook:
    index: int
    pattern: str
    matcher: Object | None
    has_handler: bool = False


@dataclass(frozen=True)
class Origin:
    """Who raised an event."""

    plugin: str = "engine"
    tier: str = "core"
    causes: frozenset["Hook | Link"] = frozenset()
    """The hooks, or whole mods, whose calls led here. They do not hear the event, so there are no loops."""
    reads: set[Address] | None = None
    """While a site is being drawn, the state that it has read."""


class Signal:
    """Says that nobody is waiting for a hook any more."""

    def __init__(self) -> None:
        self.is_aborted = False
        self.listeners: set[Callable[[], None]] = set()

    def abort(self) -> None:
        if not self.is_aborted:
            self.is_aborted = True
            for listener in list(self.listeners):
                listener()


@dataclass(eq=False)
class Run:
    """One running hook, or its `.catch` handler if there is a `failure`."""

    hook: Hook
    event: str
    e: Value
    origin: Origin
    budget: Budget
    next: Callable[["Run", Value, str | None, Emit | None], Awaitable[Value]]
    emit: Emit | None
    failure: Object | None = None
    signal: Signal = field(default_factory=Signal)
    calls: Stopwatch = field(default_factory=Stopwatch)
    trace: list[TraceEntry] = field(default_factory=list)


class Link(ABC):
    """One mod's place in a session's chain."""

    is_mod = True

    def __init__(self, name: str, tier: Tier, required: bool = False) -> None:
        self.name = name
        self.tier = tier
        self.required = required
        self.hooks: list[Hook] = []
        self._by_event: dict[str, list[Hook]] = {}

    def hooks_for(self, event: str) -> list[Hook]:
        if (found := self._by_event.get(event)) is None:
            found = [hook for hook in self.hooks if matchers.selects(hook.pattern, event)]
            if len(self._by_event) < 1000:  # A mod can make up names.
                self._by_event[event] = found
        return found

    def set_hooks(self, hooks: list[Hook]) -> None:
        self.hooks, self._by_event = hooks, {}

    async def ready(self) -> None:  # noqa: B027
        """Return once hooks can run. This wait is outside their budget."""

    async def test(self, pairs: Sequence[tuple[int, Value]]) -> Sequence[bool]:
        """Whether each numbered expression matches its value. Only a realm has any."""
        raise NotImplementedError

    @abstractmethod
    async def invoke(self, run: Run) -> Value:
        """Run the hook. Raises Rejection if it throws."""

    def overran(self) -> None:  # noqa: B027
        """Hear that a hook used up its budget."""
