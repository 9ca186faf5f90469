"""What is in force on this machine: its settings, layers, exceptions and pause. It decides nothing."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from modgate_adapter.guard.exceptions import Exceptions, exceptions_file
from modgate_adapter.guard.layers import Layers
from modgate_adapter.state.config import read_config
from modgate_adapter.state.enrolment import enrolment_file
from modgate_adapter.state.held_bundle import read_in_force
from modgate_adapter.state.home import Home
from modgate_adapter.state.rollout import is_managed
from modgate_adapter.state.stored import Watched
from modgate_engine.decisions import Mode, RuleException
from modgate_engine.evidence.records import Override
from modgate_engine.rego.pack import Pack


@dataclass(frozen=True)
class Policy:
    """All that a gate is made from."""

    base: Pack
    user: Pack | None = None
    project: Pack | None = None
    profile: str | None = None
    modes: Mapping[str, Mode] = field(default_factory=dict)

    @property
    def packs(self) -> list[Pack]:
        return [pack for pack in (self.base, self.user, self.project) if pack]


class InForce:
    """Reads the settings, layers and exceptions again whenever their files change. Any thread may use it."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.config = Watched(home.config, read_config)
        self.fleet = Watched(enrolment_file(home), lambda _: read_in_force(home))
        """None unless the machine is enrolled. Then core owns the base layer, its modes and every exception."""
        self.layers = Layers(home)
        self._exceptions = Watched(exceptions_file(home), Exceptions.read)

    def policy(self, project: str | None = None) -> tuple[Policy, tuple[str, ...]]:
        """The layers in force, and a message for each that fell back on its last good version. Raises ModgateError."""
        settings, fleet = self.config.get().policy, self.fleet.get()
        user, of_project = self.layers.user(), self.layers.project(project)
        if fleet:
            policy = Policy(fleet.pack, user.pack, of_project.pack)
        elif is_managed(self.home):
            # The machine is not enrolled yet, or its enrolment was removed. The user's profile and modes do not count.
            policy = Policy(Pack.default(), user.pack, of_project.pack)
        else:
            policy = Policy(Pack.default(), user.pack, of_project.pack, settings.profile, settings.modes)
        return policy, tuple(layer.problem for layer in (fleet, user, of_project) if layer and layer.problem)

    def exceptions(self) -> list[RuleException]:
        if fleet := self.fleet.get():
            return fleet.enrolment.exceptions
        return [] if is_managed(self.home) else self._exceptions.get().granted

    def override(self) -> Override | None:
        if self.fleet.get() or is_managed(self.home):
            return None
        if self.config.get().policy.observe:
            return "observe"
        return "pause" if self._exceptions.get().is_paused(time.time()) else None
