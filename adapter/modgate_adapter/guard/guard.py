"""The guard has the gate decide a call, copies files for undo, records the decision, and asks a person if need be."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import modgate_adapter
import modgate_engine
import modgate_policy
import modgate_signing
from modgate_adapter.guard import messages
from modgate_adapter.guard.aftermath import Aftermath, Kept
from modgate_adapter.guard.approving import CHANGED, Approving
from modgate_adapter.guard.asking import Asker, Screens, ask_person
from modgate_adapter.guard.gate_cache import GateCache
from modgate_adapter.guard.in_force import InForce
from modgate_adapter.guard.layers import PROJECT_LAYER
from modgate_adapter.guard.masking import Masking
from modgate_adapter.guard.outcomes import Outcome, Outcomes
from modgate_adapter.guard.pins import unlapsed
from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.hosts.base import Answer
from modgate_adapter.state.answers import read_answers
from modgate_adapter.state.enrolment import enrolment_file
from modgate_adapter.state.faults import log_fault
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_engine.decisions import Decision, Finding, RuleException
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.facts import FACTS_VERSION, DiskWorkspace
from modgate_engine.gate.excepting import excepting
from modgate_engine.gate.scopes import repeats
from modgate_engine.rego.pack import Pack

_PROGRAM = tuple(
    os.path.dirname(os.path.realpath(str(module_file)))
    for module_file in (
        modgate_adapter.__file__,
        modgate_engine.__file__,
        modgate_policy.__file__,
        modgate_signing.__file__,
    )
)


class Guard(InForce):
    """Decides this machine's calls. A call that cannot be decided is denied, so no method raises because of one.

    The daemon's event loop calls the async methods. The others are safe for any number of threads.
    """

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.recorder = Recorder(home)
        self.gates = GateCache()
        self.screens = Screens()
        self.approving = Approving(enrolment_file(home))
        self.aftermath = Aftermath(home, self.config)
        self.masking = Masking(self.config, str(home.user))
        self._outcomes = Outcomes()
        self._guarded = (os.path.realpath(home.state), *_PROGRAM)
        self._told: deque[tuple[str, str]] = deque(maxlen=256)

    async def answer(self, event: Event, host_asks: bool = False, asker: Asker | None = None) -> Answer:
        """Decide and record a call, and turn the ruling into the messages that the agent gets."""
        ruling = await self.rule(event, host_asks, asker)
        answer = Answer(effect=ruling.delivered, notices=messages.warnings(ruling), decision=ruling.id)
        if ruling.delivered != "pass":
            answer.reason = messages.stop_message(ruling)
        if ruling.untrusted and (event.session, ruling.untrusted) not in self._told:
            self._told.append((event.session, ruling.untrusted))
            answer.notices.append(f"modgate: {ruling.untrusted}")
        return answer

    async def rule(self, event: Event, host_asks: bool = False, asker: Asker | None = None) -> Ruling:
        """Decide and record a call, and wait for an approver if it needs one.

        With `host_asks`, an `ask` is left for the agent to put to its user. Otherwise the guard asks a person,
        through `asker` or `modgate ui`, and the ruling becomes `pass` or `deny`.
        """
        await self.aftermath.call_began(event)
        can_ask = host_asks or asker is not None or self.screens.can_approve
        grants, may_wait = self.approving.held_for(event), self.approving.may_wait(event)
        ruling = await asyncio.to_thread(self.decide, event, can_ask, grants, may_wait)
        self.screens.decided(event, ruling)
        if ruling.delivered == "ask" and ruling.decision.needs_approval:
            ruling = await self._await_approver(event, ruling, can_ask)
        if not host_asks:
            ruling = await self._settle(event, ruling, asker)
        self._outcomes.expect(event, ruling)
        return ruling

    async def finished(self, event: Event, outcome: Outcome, milliseconds: int | None = None) -> None:
        """Record how a call ended. `milliseconds` is how long it ran, if the host says."""
        if outcome != "refused":
            await self.aftermath.call_ended(event, milliseconds)
        await self._append(self._outcomes.finished(event, outcome))

    async def turn_ended(self, event: Event) -> None:
        await self.aftermath.turn_ended(event)
        await self._append(self._outcomes.turn_ended(event))

    def decide(
        self, event: Event, can_ask: bool, grants: Sequence[RuleException] = (), may_wait: bool = False
    ) -> Ruling:
        """Decide a call, copy the files that it would destroy, and commit the record.

        `can_ask` says whether a person can be asked; if not, an `ask` is delivered as a `deny`. `grants` are the
        exceptions that approvers have granted for this call. `may_wait` says whether it may wait for an approver.
        """
        arrived = time.time_ns()
        ruling, packs = self._ask_gate(event, can_ask, grants)
        try:
            kept = self.aftermath.keep(event, ruling)
        except ModgateError as error:
            ruling, packs = self._ask_gate(event, can_ask, grants, copying_failed=True)
            ruling, kept = replace(ruling, problems=(*ruling.problems, f"No copy is kept for undo. {error}")), Kept()
        if ruling.delivered != "pass" and ruling.decision.needs_approval:
            ruling = self.approving.delivered(ruling, may_wait)
        elif ruling.delivered == "ask":
            ruling = replace(ruling, approvals=self.recorder.ledger.approvals(repeats(ruling.decision)))
        return self._record(event, ruling, packs, kept, arrived)

    def check(self, event: Event) -> Ruling:
        """Decide without recording."""
        return self._ask_gate(event, can_ask=True)[0]

    async def approves(self, event: Event, question: Finding, asker: Asker | None) -> bool:
        """Put a question to a person although no rule raised it."""
        decision = (await asyncio.to_thread(self.check, event)).decision
        ruling = Ruling(replace(decision, effect="ask", findings=(question,)), "ask")
        return (await self._settle(event, ruling, asker)).delivered == "pass"

    async def record_action(self, event: Event, name: str, **details: str) -> bool:
        """Sign what became of a call after its decision. Returns whether that worked."""
        record = Record(host=event.host, session=event.session, call_id=event.call_id, action={"name": name, **details})
        return await self._append([record])

    def refuse(self, event: Event, reason: str) -> Ruling:
        """Record the denial of a call that never reached the gate."""
        return self._record(event, self._deliver(Decision.failure(reason), can_ask=False), [], Kept(), 0)

    def close(self) -> None:
        self.gates.close()
        self.aftermath.keeper.close()
        self.recorder.ledger.close()

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask_gate(
        self, event: Event, can_ask: bool, grants: Sequence[RuleException] = (), *, copying_failed: bool = False
    ) -> tuple[Ruling, list[Pack]]:
        try:
            project, untrusted = self.layers.for_call(event)
            policy, problems = self.policy(project)
            workspace = DiskWorkspace(event.cwd, str(self.home.user), self._guarded, event.project)
            workspace.memory = self.aftermath.sessions.memory(event)
            workspace.keeping = self.aftermath.keeping(has_failed=copying_failed)
            gate = self.gates.get(policy)
            decision = gate.decide(event, workspace)
            if decision.effect != "pass":
                exceptions = [*unlapsed(self.exceptions(), decision), *grants]
                decision = excepting(decision, exceptions, time.time(), gate.decide_facts)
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
        if decision.effect != "pass" and (refused := read_answers(self.home).refusal_for(decision)):
            ruling = replace(ruling, refusal=str(refused))
        return ruling, policy.packs

    def _deliver(self, decision: Decision, can_ask: bool) -> Ruling:
        if decision.effect == "pass":
            return Ruling(decision, "pass")
        try:
            override = self.override()
        except ModgateError:
            override = None
        guards_itself = decision.facts is None or decision.guards_modgate
        if override == "observe" or (override == "pause" and not guards_itself):
            return Ruling(decision, "pass", override=override)
        return Ruling(decision, decision.effect if can_ask else "deny")

    def _record(self, event: Event, ruling: Ruling, packs: list[Pack], kept: Kept, arrived_ns: int) -> Ruling:
        record = Record.of(event, ruling.decision, ruling.delivered, FACTS_VERSION, ruling.override)
        try:
            self.aftermath.sessions.decided(event, ruling.decision, ruling.delivered, arrived_ns)
            record = self.recorder.append(replace(record, kept=kept.files), packs)
        except ModgateError as error:
            failure = Decision.failure(f"The decision cannot be recorded: {error}", "Ask the user to put this right.")
            return Ruling(failure, "deny")
        if kept.entry:
            self.aftermath.keeper.name(kept.entry, record.id)
        return replace(ruling, id=record.id, copies=len(kept.files))

    async def _append(self, records: list[Record]) -> bool:
        try:
            for record in records:
                await asyncio.to_thread(self.recorder.append, record)
        except ModgateError:
            return False
        return True

    async def _await_approver(self, event: Event, ruling: Ruling, can_ask: bool) -> Ruling:
        """Wait for an approver on core. After a grant, decide again, since the disk or the policy may have changed."""
        verdict = await self.approving.wait(event, ruling, self.config.get().approval.wait_seconds)
        await self.record_action(event, verdict.outcome, decision=ruling.id, via="core")
        if not verdict.grant:
            return replace(ruling, delivered="deny", unapproved=verdict.note)
        again = await asyncio.to_thread(self.decide, event, can_ask, [verdict.grant])
        self.screens.decided(event, again)
        return replace(again, unapproved=CHANGED) if again.unapproved else again

    async def _settle(self, event: Event, ruling: Ruling, asker: Asker | None) -> Ruling:
        """Turn an `ask` into `pass` or `deny`, and record who said so."""
        if ruling.delivered != "ask":
            return ruling
        consent = await ask_person(event, ruling, asker, self.screens)
        if consent is None:
            await self.record_action(event, "unanswered", decision=ruling.id)
            return replace(ruling, delivered="deny")
        action = "approve" if consent.approved else "refuse"
        recorded = await self.record_action(event, action, decision=ruling.id, via=consent.place)
        return replace(ruling, delivered="pass" if consent.approved and recorded else "deny")
