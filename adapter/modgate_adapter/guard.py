"""The gate as this machine runs it: its layers, its exceptions and its ledger."""

import os
import time
from dataclasses import dataclass, replace

import modgate_engine
import modgate_policy
import modgate_signing
from modgate_adapter.config import read_config
from modgate_adapter.daemon.faults import log_fault
from modgate_adapter.exceptions import Exceptions, exceptions_file
from modgate_adapter.gates import Gates, Policy
from modgate_adapter.home import Home
from modgate_adapter.layers import PROJECT_LAYER, Layers
from modgate_adapter.recorder import Recorder
from modgate_adapter.stored import Watched
from modgate_adapter.sync.state import enrolment_file, read_in_force
from modgate_engine.decisions import Decision, Effect, RuleException
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.facts import FACTS_VERSION, DiskWorkspace
from modgate_engine.records import Override, Record
from modgate_engine.rego.pack import Pack

OWN_RULES = ("modgate.", "hooks.")
"""The families that guard modgate and its hooks. A pause leaves them on, or an agent could make the pause last."""

_PROGRAM = tuple(
    os.path.dirname(os.path.realpath(str(module_file)))
    for module_file in (__file__, modgate_engine.__file__, modgate_policy.__file__, modgate_signing.__file__)
)


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    delivered: Effect
    """What the agent is told: `deny` for an `ask` where nobody can be asked, `pass` under an override."""
    id: str = ""
    """The record's id. Empty if nothing was recorded."""
    override: Override | None = None
    problems: tuple[str, ...] = ()
    """Layers whose last good version holds."""
    untrusted: str = ""
    """A note on a project's layer that does not run."""


class Guard:
    """Safe for any number of threads. No method raises for a call: what cannot be decided is denied."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.config = Watched(home.config, read_config)
        self.recorder = Recorder(home)
        self.gates = Gates()
        self.fleet = Watched(enrolment_file(home), lambda _: read_in_force(home))
        """None unless the machine is enrolled. Then core owns the base layer, its modes and every exception."""
        self._layers = Layers(home)
        self._exceptions = Watched(exceptions_file(home), Exceptions.read)
        self._guarded = (os.path.realpath(home.state), *_PROGRAM)

    def check(self, event: Event) -> Ruling:
        """Decide without recording."""
        return self._rule(event, can_ask=True)[0]

    def decide(self, event: Event, can_ask: bool) -> Ruling:
        """Decide, and commit the signed record before returning."""
        return self._record(event, *self._rule(event, can_ask))

    def refuse(self, event: Event, reason: str) -> Ruling:
        """Record the denial of a call that never reached the gate."""
        return self._record(event, self._deliver(Decision.failure(reason), can_ask=False), [])

    def policy(self, project: str | None = None) -> tuple[Policy, tuple[str, ...]]:
        """The layers in force, and the problems of those whose last good version holds. Raises ModgateError."""
        settings, fleet = self.config.get().policy, self.fleet.get()
        user, of_project = self._layers.user(), self._layers.project(project)
        if fleet:
            policy = Policy(fleet.pack, user.pack, of_project.pack)
        else:
            policy = Policy(Pack.default(), user.pack, of_project.pack, settings.profile, settings.modes)
        return policy, tuple(layer.problem for layer in (fleet, user, of_project) if layer and layer.problem)

    def exceptions(self) -> list[RuleException]:
        fleet = self.fleet.get()
        return fleet.enrolment.exceptions if fleet else self._exceptions.get().granted

    def override(self) -> Override | None:
        if self.fleet.get():
            return None
        if self.config.get().policy.observe:
            return "observe"
        return "pause" if self._exceptions.get().is_paused(time.time()) else None

    def close(self) -> None:
        self.gates.close()
        self.recorder.ledger.close()

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rule(self, event: Event, can_ask: bool) -> tuple[Ruling, list[Pack]]:
        try:
            project, untrusted = self._layers.find_project(event.cwd)
            policy, problems = self.policy(project)
            workspace = DiskWorkspace(event.cwd, str(self.home.user), self._guarded)
            decision = self.gates.get(policy).decide(event, workspace)
            if decision.effect != "pass":
                decision = decision.excepting(self.exceptions(), time.time())
        except ModgateError as error:
            return self._deliver(Decision.failure(str(error), "Ask the user to put this right."), can_ask), []
        except Exception as error:
            log_fault(error)
            failure = Decision.failure(f"The gate failed with {type(error).__name__}.", "Ask the user to report this.")
            return self._deliver(failure, can_ask), []
        ruling = replace(self._deliver(decision, can_ask), problems=problems)
        if untrusted:
            note = f"{untrusted}/{PROJECT_LAYER} does not run until you read it and run `modgate policy trust` there."
            ruling = replace(ruling, untrusted=note)
        return ruling, policy.packs

    def _deliver(self, decision: Decision, can_ask: bool) -> Ruling:
        if decision.effect == "pass":
            return Ruling(decision, "pass")
        try:
            override = self.override()
        except ModgateError:
            override = None
        guards_itself = decision.facts is None or any(found.id.startswith(OWN_RULES) for found in decision.findings)
        if override == "observe" or (override == "pause" and not guards_itself):
            return Ruling(decision, "pass", override=override)
        return Ruling(decision, decision.effect if can_ask else "deny")

    def _record(self, event: Event, ruling: Ruling, packs: list[Pack]) -> Ruling:
        record = Record.of(event, ruling.decision, ruling.delivered, FACTS_VERSION, ruling.override)
        try:
            return replace(ruling, id=self.recorder.append(record, packs).id)
        except ModgateError as error:
            failure = Decision.failure(f"The decision cannot be recorded: {error}", "Ask the user to put this right.")
            return Ruling(failure, "deny")
