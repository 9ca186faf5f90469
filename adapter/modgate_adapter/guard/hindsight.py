"""Judges calls from old transcripts by today's policy and exceptions, for `modgate scan`."""

import time
from functools import lru_cache

from modgate_adapter.guard.gate_cache import GateCache
from modgate_adapter.guard.guard import Guard
from modgate_adapter.guard.in_force import Policy
from modgate_adapter.guard.layers import Layers
from modgate_adapter.guard.pins import unlapsed
from modgate_adapter.state.home import Home
from modgate_engine.decisions import Decision
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.facts import Workspace
from modgate_engine.gate.excepting import excepting


class Hindsight(Guard):
    """It writes nothing, and reads each project's policy once. A pause or observe mode does not change its answers."""

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.layers = Layers(home, read_only=True)
        self.gates = GateCache(max_children=1)
        self._policy_in = lru_cache(maxsize=1024)(self._find_policy)

    def __enter__(self) -> "Hindsight":
        return self

    @property
    def guarded(self) -> tuple[str, ...]:
        return self._guarded

    def judge(self, event: Event, workspace: Workspace) -> Decision:
        try:
            gate = self.gates.get(self._policy_in(event.cwd))
            decision = gate.decide(event, workspace)
            if decision.effect == "pass":
                return decision
            return excepting(decision, unlapsed(self.exceptions(), decision), time.time(), gate.decide_facts)
        except (ModgateError, ValueError) as error:
            return Decision.failure(str(error))

    def _find_policy(self, cwd: str) -> Policy:
        self.gates.trim()
        return self.policy(self.layers.find_project(cwd)[0])[0]
