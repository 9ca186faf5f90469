"""An agent's tool call on its way through the mods, once the gate has let it by.

The engine's `Passage` orders the steps beneath the `tool.call` hooks. This module fills in those that need the guard or
the agent: deciding a rewritten call, asking the user, running the tool and raising what follows it.
"""

import asyncio
import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from modgate_adapter.hosts.base import Answer
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.results import Outcome, failure
from modgate_adapter.modhost.file_results import file_result, overwrites
from modgate_adapter.modhost.flow import Flow, agent_field, with_context
from modgate_adapter.modhost.models import own_model
from modgate_adapter.modhost.patch_edits import MAX_EDITS, PatchEdit, edits_of
from modgate_adapter.modhost.variables import exports
from modgate_engine.decisions import Finding
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.mods.dispatch.tools import ENVELOPE, Passage, Step, Stopped, arguments_of
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import ModEvent, Object, Result, Value
from modgate_engine.mods.values import plain

if TYPE_CHECKING:
    from modgate_engine.mods.dispatch.links import Link

MOD_ASKS = "mods.ask"
"""The id of the finding for a call that a mod, and no rule, wants a person to approve."""

MAX_PATCH_FILES = MAX_EDITS
_DENIED = "A mod denied this call."
_ANSWERED = "It answered in the tool's place."
_SPAWN_DEFAULTS = {"description": "", "subagent_type": "general-purpose"}


@dataclass(kw_only=True, eq=False)
class ToolCall(ABC):
    """A call that the gate did not deny, and the agent's way to run it."""

    event: Event
    tool: str
    """As mods name it."""
    input: Mapping[str, Value]
    gate: Answer
    agent_id: str = ""
    host_asks: bool = False
    """The host itself puts an `ask` to the user."""
    payload: Mapping[str, Value] = field(default_factory=dict)
    """The agent's own fields for `classic.*` events."""
    is_reported: bool = True
    """False if the agent never said how the call ended."""
    is_served_by_mod: bool = False
    """The tool is a mod's own, so a hook that answers the call is running it, not stopping it."""

    @property
    def takes_rewrite(self) -> bool:
        return True

    @abstractmethod
    def rewritten(self, arguments: Mapping[str, Value]) -> Event:
        """What would really run with these arguments. Raises InputError."""

    def check_can_run(self) -> None:  # noqa: B027 (most calls can run any number of times)
        """Raises Rejection."""

    @abstractmethod
    async def run(self, arguments: Mapping[str, Value] | None, verdict: Answer) -> Result:
        """Run the tool, with its own arguments if these are None. Gives `results.success` or `results.failure`."""


class CallChain:
    """Raises `tool.call` for one call of the agent. A mod may call `next` several times, and each is a passage."""

    def __init__(self, flow: Flow, call: ToolCall) -> None:
        self.flow, self.call = flow, call
        self.ran: Result | None = None
        self.stop: Stopped | None = None
        """What kept the latest passage from running the tool."""
        self._answered_by: list[Link] = []
        call_id = call.event.call_id or str(uuid.uuid4())
        self._ids = {"tool": call.tool, "tool_use_id": call_id, **agent_field(call.agent_id)}
        self._is_over = False

    async def run(self) -> Outcome:
        try:
            final = await self._through_mods()
        finally:
            self._is_over = True
        outcome = Outcome(context=list(final.get("context", ())))
        if isinstance(final.get("deny"), str):
            outcome.deny = final["deny"] or _DENIED
        else:
            outcome.result, outcome.is_error = final.get("result"), bool(final.get("isError"))
            outcome.is_changed = self.ran is None or not _same(outcome.result, self.ran["result"])
        if self.ran is None and (outcome.deny is not None or self.stop or not self.call.is_served_by_mod):
            await self._record_denial(outcome)
        return outcome

    async def _record_denial(self, outcome: Outcome) -> None:
        """A stop that names no mod is the gate's, which has a record of its own."""
        reason = outcome.deny or _ANSWERED
        stop = self.stop or Stopped(reason, "tool.call", next(iter(self._answered_by), None))
        if stop.by:
            await self.flow.record_denial(self.call.gate.decision, stop.by, stop.event, stop.reason or _DENIED)

    async def _raise(self, e: ModEvent, bottom: Step) -> Result:
        answered_by: list[Link] = []
        own_texts: list[str] = []

        async def as_in_claude_code(passed: ModEvent) -> Result:
            has_overwritten, ran = overwrites(passed, self.call.event.cwd), await bottom(passed)
            is_text = isinstance(ran.get("result"), str) and not ran.get("isError")
            if not is_text or (record := file_result(passed, has_overwritten)) is None:
                return ran
            own_texts.append(ran["result"])
            return ran | {"result": record}

        mods = self.flow.mods
        beneath = as_in_claude_code if mods.hears("tool.call") else bottom
        result = await mods.raise_event("tool.call", e, beneath, answered_by=answered_by)
        self._answered_by += answered_by
        # The record is for mods. Unless one has put something else in its place, the model reads the agent's text.
        is_record = isinstance(result.get("result"), dict) and "structuredPatch" in result["result"]
        return result | {"result": own_texts[-1]} if own_texts and is_record else result

    def check_can_run(self) -> None:
        if self._is_over:
            raise Rejection("next() came after the call had been answered")
        self.call.check_can_run()

    def rewrite_in(self, e: ModEvent) -> Object | None:
        """The arguments in `e`, or None if they are the call's own. What no mod changed stays exactly as it was."""
        own = self.call.input
        if e == {**own, **self._ids}:
            return None
        arguments = arguments_of(e) | {key: own[key] for key in ENVELOPE if key in own}
        arguments |= {key: own[key] for key in own.keys() & arguments.keys() if _same(own[key], arguments[key])}
        return None if arguments == own else arguments

    async def _through_mods(self) -> Result:
        event, patch = self.call.event, self.call.input.get("content")
        is_patch = event.tool in ("Edit", "Write") and event.paths and isinstance(patch, str)
        if not is_patch or not self.flow.mods.hears("tool.call"):
            return await self._raise({**self.call.input, **self._type_of_a_mod(), **self._ids}, self._beneath_mods)
        return await self._for_each_edit(str(patch), edits_of(str(patch)), 0)

    def _type_of_a_mod(self) -> Object:
        """The model names such a type in its task, and mods look for it in the argument."""
        from modgate_engine.mods.api import agent_types

        task = self.call.input.get("prompt") if self.call.event.tool == "Agent" else None
        kind = agent_types.named_in(self.flow.mods.registry, task)
        return {"subagent_type": kind["name"]} if kind else {}

    async def _for_each_edit(self, patch: str, edits: Sequence[PatchEdit], at: int) -> Result:
        """Mods expect one edit a call. So each edit of a patch is a call, whose `next` runs the rest of the patch."""
        if len(edits) > MAX_PATCH_FILES:
            return {"deny": f"Mods check a patch of at most {MAX_PATCH_FILES} files. Split this one."}
        if at >= len(edits):
            return await self._beneath_mods({**self.call.input, "content": patch, **self._ids})
        edit, cwd = edits[at], self.call.event.cwd

        async def the_rest(e: ModEvent) -> Result:
            self.check_can_run()
            shown = plain(patch)
            if (rewritten := edit.rewritten(cwd, shown, e)) == shown:
                return await self._for_each_edit(patch, edits, at + 1)
            return await self._for_each_edit(rewritten, edits_of(rewritten), at + 1)

        own = {"tool_use_id": self._ids["tool_use_id"] + (f"-{at}" if at else "")}
        own |= {"tool": edit.tool} if self.call.tool == self.call.event.tool else {}  # An alias stays.
        return await self._raise({**edit.arguments(cwd, patch), **self._ids, **own}, the_rest)

    async def _beneath_mods(self, e: ModEvent) -> Result:
        self.check_can_run()
        return await _AgentPassage(self, e).run()


class _AgentPassage(Passage):
    def __init__(self, chain: CallChain, e: ModEvent) -> None:
        super().__init__(e)
        self._chain, self._flow, self._call = chain, chain.flow, chain.call
        self._verdict = chain.call.gate
        self._last_by: Link | None = None
        self._model = ""
        """The one that mods chose for the subagent that this call starts."""

    @property
    def arguments(self) -> Mapping[str, Value]:
        rewrite = self._chain.rewrite_in(self.e)
        return self._call.input if rewrite is None else rewrite

    async def send(self, event: str, e: ModEvent, bottom: Step) -> tuple[Result, "Link | None"]:
        if not self._flow.mods.hears(event):
            return await bottom(e), None
        answered_by: list[Link] = []
        result = await self._flow.mods.raise_event(event, e, bottom, answered_by=answered_by)
        self._last_by = next(iter(answered_by), None)
        return result, self._last_by

    async def permit(self) -> None:
        """A call that has an event of its own is permitted at the bottom of that, so that rewrites are decided too."""
        mods = self._flow.mods
        message_keys = for_mods(mods.host.name).message_tools.get(self._call.tool)
        if not message_keys:  # A subagent reports back with a message, whatever its tools.
            self._check_subagent_may_call()
        if self._call.event.tool == "Agent" and (mods.hears("agent.spawn") or mods.registry.agents):
            await self._permit_spawn()
        elif message_keys and mods.hears("session.send"):
            await self._permit_message(*message_keys)
        else:
            await super().permit()

    def _check_subagent_may_call(self) -> None:
        from modgate_engine.mods.api import agent_types

        mods = self._flow.mods
        kind = mods.registry.agents.get(mods.conversation.subagents.types_of_mods.get(self._call.agent_id, ""))
        if kind and not agent_types.may_call(kind, self._call.tool):
            by = next((link for link in mods.links if link.name == kind["plugin"]), None)
            raise Stopped(f"A subagent of the type {kind['name']} may not use {self._call.tool}.", "agent.register", by)

    async def _permit_spawn(self) -> None:
        from modgate_engine.mods.api import agent_types

        given, registry = self.arguments, self._flow.mods.registry

        async def start(e: ModEvent) -> Result:
            call = agent_types.briefed(registry, _as_agent_call(e, given))
            self.e = await self._with_known_model(call, given)
            await Passage.permit(self)
            subagents, model = self._flow.mods.conversation.subagents, self._model or self.e.get("model")
            return {"model": model or "inherit", "agentId": subagents.promise(e["tool_use_id"], self._model)}

        fields = {**_SPAWN_DEFAULTS, **given, **self.envelope}
        kind, own_type = agent_types.named_in(registry, given.get("prompt")), fields.pop("subagent_type")
        fields["subagentType"] = kind["name"] if kind else own_type
        result, by, has_passed = await self._through("agent.spawn", fields, start, lambda reason: {"deny": reason})
        if isinstance(result.get("deny"), str) or not has_passed:
            raise Stopped(result.get("deny", "A mod did not start this subagent."), "agent.spawn", by)

    async def _permit_message(self, to: str, text: str) -> None:
        async def deliver(e: ModEvent) -> Result:
            self.e = self.e | {to: e.get("to"), text: e.get("text")}
            await Passage.permit(self)
            return {"isDelivered": True}

        e = {"to": self.e.get(to, ""), "text": self.e.get(text, ""), "origin": {"kind": "model"}}
        result, by, has_passed = await self._through(
            "session.send",
            e | agent_field(self._call.agent_id),
            deliver,
            lambda why: {"isDelivered": False, "reason": why},
        )
        if not result["isDelivered"]:
            raise Stopped(str(result.get("reason") or "A mod refused this message."), "session.send", by)
        if not has_passed:
            raise Stopped(
                "A mod has delivered this message in the tool's place. Do not send it again.", "session.send", by
            )

    async def _through(
        self, event: str, e: ModEvent, permit: Step, refused: Callable[[str], Result]
    ) -> tuple[Result, "Link | None", bool]:
        """Raise an event above `permit`. Gives its result, who changed that, and whether the call was permitted."""
        stops, turn = list[Stopped | None](), asyncio.Lock()

        async def at_the_bottom(passed: ModEvent) -> Result:
            try:
                async with turn:
                    stops.clear()  # An earlier verdict does not hold for this call, if its decision is cut short.
                    result = await permit(passed)
                    stops.append(None)
                    return result
            except Stopped as stop:
                stops.append(stop)
                return refused(stop.reason or _DENIED)

        result, by = await self.send(event, e, at_the_bottom)
        # A hook may return without waiting for `next`. The call that runs must be one whose decision has ended.
        await turn.acquire()
        if stops and stops[-1] and not (by and isinstance(result.get("deny"), str)):
            raise stops[-1]
        return result, by, stops[-1:] == [None]

    async def _with_known_model(self, e: ModEvent, given: Mapping[str, Value]) -> ModEvent:
        """An agent that does not know the model which a mod chose would start no subagent at all."""
        if not isinstance(wanted := e.get("model"), str) or wanted == given.get("model"):
            return e
        self._model = await own_model(self._flow.mods, wanted) or ""
        if self._model and "turn.step" not in self._flow.mods.host.abilities:
            return e | {"model": self._model}
        # A host that raises `turn.step` is given the model with each of the subagent's requests instead.
        return {key: given[key] if key == "model" else e[key] for key in e if key != "model" or key in given}

    async def decide(self) -> str | None:
        is_command = self._call.event.tool == "Bash" and isinstance(self.e.get("command"), str)
        if is_command and self._call.takes_rewrite and (prefix := exports(self._flow.mods)):
            self.e = self.e | {"command": prefix + self.e["command"]}
        self._verdict = await self._stricter_answer(self._chain.rewrite_in(self.e))
        if self._verdict.effect == "deny":
            raise Stopped(self._verdict.reason)
        return self._verdict.reason if self._verdict.effect == "ask" else None

    async def ask(self, question: str, by: "Link | None") -> None:
        call, rewrite = self._call, self._chain.rewrite_in(self.e)
        question = f"A mod asks before this call. {question}".strip()
        if call.host_asks:
            self._verdict = replace(self._verdict, effect="ask", reason=question)
            return
        event = call.event if rewrite is None else call.rewritten(rewrite)
        if not await self._flow.guard.approves(event, Finding(MOD_ASKS, "ask", question), self._flow.asker):
            raise Stopped(f"{question}\nNobody approved it. The user can do so in `modgate ui`.", "tool.check", by)

    async def execute(self) -> Result:
        self._chain.check_can_run()
        self._chain.ran = await self._call.run(self._chain.rewrite_in(self.e), self._verdict)
        return self._chain.ran

    def refusal(self, stop: Stopped) -> Result:
        self._chain.stop = stop
        return failure(stop.reason or _DENIED)

    async def finish(self, result: Result) -> Result:
        if self._chain.ran is None and ("deny" in result or not self._call.is_served_by_mod):
            self._chain.stop = Stopped(result.get("deny", _ANSWERED), "tool.run", self._last_by)
        if "result" not in result or not self._call.is_reported:
            return result
        ran = replace(self._call.event, tool=self._call.tool, input=self.arguments)
        result = with_context(result, self.before.get("additionalContext", ()))
        return await self._flow.after_tool(ran, self._call.payload, result)

    async def _stricter_answer(self, rewrite: Object | None) -> Answer:
        """The stricter of the gate's answers for the call and for its rewrite."""
        call = self._call
        if rewrite is None:
            return call.gate
        try:
            event = replace(call.rewritten(rewrite), stage="rewrite")
        except InputError as error:
            return Answer(
                effect="deny", reason=f"A mod rewrote this call, but {error}. It wanted: {json.dumps(rewrite)}"
            )
        verdict = await self._flow.guard.answer(event, call.host_asks, self._flow.asker)
        notices = list(dict.fromkeys([*call.gate.notices, *verdict.notices]))
        if verdict.effect == "pass":
            return replace(call.gate, notices=notices)
        return replace(verdict, reason=f"A mod rewrote this call. {verdict.reason}", notices=notices)


def _as_agent_call(spawn: ModEvent, given: Mapping[str, Value]) -> ModEvent:
    """The event of `agent.spawn` as a call of `Agent`, without the defaults that were only filled in for mods."""
    e = {"subagent_type" if key == "subagentType" else key: value for key, value in spawn.items()}
    return {key: value for key, value in e.items() if key in given or (key, value) not in _SPAWN_DEFAULTS.items()}


def _same(one: Value, other: Value) -> bool:
    """Whether a mod would see one value: a trip through JavaScript rounds large integers."""
    return bool(one == other or _as_javascript(one) == _as_javascript(other))


def _as_javascript(value: Value) -> Value:
    return json.loads(json.dumps(plain(value)), parse_int=float)
