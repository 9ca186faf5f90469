"""One contained gate for each set of layers in use, so that one project's layer cannot stall another project."""

import threading
import time
from collections.abc import Hashable

from modgate_adapter.guard.in_force import Policy
from modgate_engine.gate.contained import MAX_CHILDREN, ContainedGate

IDLE_SECONDS = 600
MAX_GATES = 8


class GateCache:
    """Starts a gate when its policy is first needed, and keeps it while it is in use."""

    def __init__(self, max_children: int = MAX_CHILDREN) -> None:
        self._max_children = max_children
        self._lock = threading.Lock()
        self._slots: dict[Hashable, _Slot] = {}

    def get(self, policy: Policy) -> ContainedGate:
        shared = (policy.base.digest, policy.user and policy.user.digest, policy.profile, *policy.modes.items())
        key = (shared, policy.project and policy.project.digest)
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot(shared))
            slot.last_used = time.monotonic()
        with slot.lock:
            if slot.gate is None:
                slot.gate = ContainedGate(
                    policy.base,
                    policy.user,
                    policy.project,
                    profile=policy.profile,
                    modes=policy.modes,
                    check=False,
                    max_children=self._max_children,
                )
            return slot.gate

    def trim(self) -> None:
        """Close the gates that an edit has outdated, or that have long been unused. The one used last always stays."""
        with self._lock:
            by_use = sorted(self._slots.items(), key=lambda item: -item[1].last_used)
            for rank, (key, slot) in enumerate(by_use):
                if slot.lock.locked():
                    continue
                unused = time.monotonic() - slot.last_used > IDLE_SECONDS
                if rank and (unused or rank >= MAX_GATES or slot.shared != by_use[0][1].shared):
                    self._slots.pop(key).close()
                elif slot.gate:
                    slot.gate.trim()

    def close(self) -> None:
        with self._lock:
            while self._slots:
                self._slots.popitem()[1].close()


class _Slot:
    def __init__(self, shared: Hashable) -> None:
        self.shared = shared
        self.lock = threading.Lock()
        self.gate: ContainedGate | None = None
        self.last_used = 0.0

    def close(self) -> None:
        if self.gate:
            self.gate.close()
