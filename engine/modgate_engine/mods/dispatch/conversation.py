"""What a session has seen of the agent's conversation: its turns, its latest exchange and its subagents."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from modgate_engine.mods.settings import Price
from modgate_engine.mods.types import (
    ModEvent,
    Subagent,
)

MAX_SUBAGENTS = 1024
MAX_CALLS = 8

_STATUS_BY_REASON = {"answer": "completed", "aborted": "killed"}


class Subagents:
    def __init__(self) -> None:
        self.rows: dict[str, Subagent] = {}
        """By id, oldest first."""
        self._promised: deque[tuple[str, str]] = deque(maxlen=MAX_SUBAGENTS)
        """Each id, with the model that mods chose for that subagent."""
        self.chosen_models: dict[str, str] = {}
        """By the id of each running subagent for which mods chose one."""
        self.types_of_mods: dict[str, str] = {}
        """By the id of each subagent whose type a mod has defined."""
        self._ids_for_mods: dict[str, str] = {}

    def promise(self, call_id: str, model: str = "") -> str:
        """An id for the next subagent to start. `agent.spawn` must answer before the agent has chosen its own."""
        id = f"agent-{call_id}"
        self._promised = deque([*(one for one in self._promised if one[0] != id), (id, model)], MAX_SUBAGENTS)
        return id

    def forget_promises(self) -> None:
        self._promised.clear()

    def id_for_mods(self, id: str) -> str:
        return self._ids_for_mods.get(id, id)

    def started(self, id: str, type: str) -> None:
        if self._promised and id not in self.rows:
            self._ids_for_mods[id], model = self._promised.popleft()
            self.chosen_models.update({id: model} if model else {})
        self.rows[id] = {"id": id, "type": type or "general-purpose", "status": "running"}
        if len(self.rows) > MAX_SUBAGENTS:
            self._ids_for_mods.pop(self.rows.pop(next(iter(self.rows)))["id"], None)

    def is_of_type(self, id: str, type: str) -> None:
        """The first task decides, so that no later message frees a subagent of its type's limits."""
        self.types_of_mods.setdefault(id, type)
        if len(self.types_of_mods) > MAX_SUBAGENTS:
            del self.types_of_mods[next(iter(self.types_of_mods))]

    def ended(self, id: str, reason: str) -> None:
        self.chosen_models.pop(id, None)
        if row := self.rows.get(id):
            row["status"] = _STATUS_BY_REASON.get(reason, "failed")

    def uses(self, id: str, model: str, effort: str) -> bool:
        """Note what a subagent's requests carry. Returns whether that is news."""
        row = self.rows.get(id)
        if row is None or (row.get("model") == model and effort in ("", row.get("effort"))):
            return False
        row["model"] = model
        if effort:
            row["effort"] = effort
        return True


@dataclass
class Conversation:
    turns: int = 0
    is_working: bool = False
    last_prompt: ModEvent = field(default_factory=dict)
    calls: dict[str, ModEvent] = field(default_factory=dict)
    """The latest few of this turn, by id, as the props of their rows."""
    last_command: ModEvent = field(default_factory=dict)
    placed: list[tuple[str, str]] = field(default_factory=list)
    """The mod and the id of the latest rows from `$.ui.place`."""
    cost: float | None = None
    """In dollars, of the turns whose model has a price in the settings."""
    last_turn: ModEvent = field(default_factory=dict)
    """The `turn.complete` event of the main agent's latest turn."""
    subagents: Subagents = field(default_factory=Subagents)

    def note_call(self, call: ModEvent) -> None:
        self.calls[call["tool_use_id"]] = call
        if len(self.calls) > MAX_CALLS:
            del self.calls[next(iter(self.calls))]

    def count(self, usage: ModEvent | None, prices: Mapping[str, Price]) -> None:
        if usage and (price := prices.get(str(usage.get("model"))) or prices.get("*")):
            self.cost = (self.cost or 0) + price.of(usage)

    def with_cost(self, usage: ModEvent) -> ModEvent:
        """The answer of `$.session.usage`. A cost that the agent reports itself stands."""
        return dict(usage) if self.cost is None else {"cost": {"usd": self.cost}, **usage}
