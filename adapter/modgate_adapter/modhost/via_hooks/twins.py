"""Two hook entries can fire for one event, as when an agent also reads Claude Code's settings. Mods run once."""

import asyncio
import hashlib
import json
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from modgate_adapter.hosts.base import Answer, Hook
from modgate_engine.mods.types import Value

OTHER_ENTRY_SECONDS = 30
SAME_ENTRY_SECONDS = 2
KEPT = 64


@dataclass(eq=False)
class Firing:
    place: tuple[str, ...]
    stamp: object
    inputs: set[bytes]
    entries: set[str]
    answer: asyncio.Future[Answer] = field(default_factory=asyncio.Future)
    answered_at: float = float("inf")

    def finish(self, answer: Answer) -> None:
        if answer.input is not None:  # A host that runs its entries in turn shows the second what the first rewrote.
            self.inputs.add(_digest(answer.input))
        self.answered_at = time.monotonic()
        self.answer.set_result(answer)


class Twins:
    """Hooks that say the same are twins if they come through different entries, or share a call id or a timestamp.

    The same words through the same entry are otherwise a new event, since a model may repeat itself.
    """

    def __init__(self) -> None:
        self._recent: deque[Firing] = deque(maxlen=KEPT)

    def find(self, hook: Hook, entry: str) -> tuple[Firing, bool]:
        """The hook's event, and whether this is its first hook, which must `finish` it."""
        event, payload = hook.event, hook.payload
        place = (hook.name if hook.moment == "other" else hook.moment, hook.agent_id, event.call_id, event.tool)
        stamp = event.call_id or payload.get("timestamp") or (hook.moment == "prompt" and payload.get("prompt_id"))
        digest, now = _digest(event.input), time.monotonic()
        for earlier in self._recent:
            if earlier.place != place or digest not in earlier.inputs:
                continue
            age = now - earlier.answered_at
            if entry in earlier.entries:
                is_twin = bool(stamp) and stamp == earlier.stamp and age < SAME_ENTRY_SECONDS
            else:
                is_twin = age < OTHER_ENTRY_SECONDS
            if is_twin:
                earlier.entries.add(entry)
                return earlier, False
        self._recent.append(Firing(place, stamp, {digest}, {entry}))
        return self._recent[-1], True


def _digest(arguments: Mapping[str, Value]) -> bytes:
    return hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).digest()
