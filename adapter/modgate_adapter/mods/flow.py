"""One session's events in Claude Code's order, whatever the agent.

A tool call reaches this module once the gate has let it by. Beneath the mods' `tool.call` hooks run
`classic.PreToolUse`, `agent.spawn` for a subagent, the gate again if the input changed, `tool.check`, the tool, and
`classic.PostToolUse`. Each may add an objection, and none can lift one.
"""

import json
import os
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from modgate_adapter.daemon.judge import Asker, Judge
from modgate_adapter.hosts.base import Answer
from modgate_adapter.mods.results import Outcome, failure, success
from modgate_engine.decisions import Finding
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.values import plain, printable
from modgate_engine.redaction import mask_secrets

if TYPE_CHECKING:
    from modgate_engine.mods.session import ModSession

CALL_EVENTS = (
    *("tool.call", "tool.check", "tool.run", "agent.spawn"),
    *("classic.PreToolUse", "classic.PostToolUse", "classic.PostToolUseFailure"),
)
MOD_ASKS = "mods.ask"
"""The id of the finding for a call that a mod, and no rule, wants a person to approve."""

MAX_PATCH_FILES = 100
NOT_ARGUMENTS = ("tool", "tool_use_id", "agentId")

_SPAWN_DEFAULTS = {"description": "", "subagent_type": "general-purpose"}


@dataclass(kw_only=True, eq=False)
class ToolCall(ABC):
    """A call that the gate did not deny, and the agent's way to run it."""

    event: Event
    tool: str
    """As mods name it."""
    input: Mapping[str, Any]
    gate: Answer
    agent_id: str = ""
    host_asks: bool = False
    """The host itself puts an `ask` to the user."""
    payload: Mapping[str, Any] = field(default_factory=dict)
    """The agent's own fields for `classic.*` events."""
    is_reported: bool = True
    """False if the agent never said how the call ended."""

    @abstractmethod
    def rewritten(self, arguments: Mapping[str, Any]) -> Event:
        """What would really run with these arguments. Raises InputError."""

    def check_can_run(self) -> None:  # noqa: B027 (most calls can run any number of times)
        """Raises Rejection."""

    @abstractmethod
    async def run(self, arguments: Mapping[str, Any] | None, verdict: Answer) -> dict[str, Any]:
        """Run the tool, with its own arguments if these are None. Gives `results.success` or `results.failure`."""


@dataclass(frozen=True)
class Prompt:
    """What enters the conversation. With `drop` set, nothing does."""

    text: str = ""
    context: tuple[str, ...] = ()
    is_rewritten: bool = False
    drop: str | None = None


class Flow:
    def __init__(self, mods: "ModSession", judge: Judge, asker: Asker | None = None) -> None:
        self.mods, self.judge, self.asker = mods, judge, asker
        self.transcript = ""
        self._turns: dict[str, tuple[str, float]] = {}
        self._measured: Mapping[str, Any] = {}

    async def classic(self, name: str, payload: Mapping[str, Any], **fields: Any) -> dict[str, Any]:
        """Raise a settings hook's event. `fields` are those of Claude Code's payload that the agent's may lack."""
        if not self.mods.hears(f"classic.{name}"):
            return {}
        base = {"session_id": self.mods.id, "transcript_path": self.transcript, "cwd": self.mods.cwd}
        result = await self.mods.raise_event(f"classic.{name}", {**base, **payload, **fields, "hook_event_name": name})
        if result.get("preventContinuation") and "$.turn.abort" in self.mods.host.abilities:
            await self.mods.host.serve("$.turn.abort", {"reason": result.get("stopReason")}, "")
        return result

    async def tool_call(self, call: ToolCall) -> Outcome:
        return await _Passage(self, call).run()

    async def after_tool(self, ran: Event, payload: Mapping[str, Any], result: dict[str, Any]) -> dict[str, Any]:
        """Raise the `classic.*` event that follows a tool, and give its result as the mods left it."""
        fields = {"tool_name": ran.tool, "tool_input": ran.input, "tool_use_id": ran.call_id}
        match result.get("result") if ran.tool in ("Agent", "Task") else None:
            case {"agentId": str(launched), "resolvedModel": str(model)}:
                await self.subagent_uses(launched, model, "")
        if result.get("isError"):
            after = await self.classic("PostToolUseFailure", payload, **fields, error=result.get("text", ""))
        else:
            after = await self.classic("PostToolUse", payload, **fields, tool_response=result["result"])
            if "updatedToolOutput" in after:
                result = result | success(after["updatedToolOutput"])
        feedback = [reason] if (reason := _objection(after)) else []
        return _with_context(result, [*after.get("additionalContext", ()), *feedback])

    async def prompt(self, event: Event, agent_id: str, payload: Mapping[str, Any]) -> Prompt:
        entered: list[Prompt] = []

        async def enter(e: dict[str, Any]) -> dict[str, Any]:
            classic = await self.classic("UserPromptSubmit", payload, prompt=e["text"])
            if (reason := _objection(classic)) is not None:
                return {"drop": reason}
            is_rewritten = e["text"] not in (event.input["prompt"], plain(event.input["prompt"]))
            if is_rewritten and (reason := await self.objection_to_rewrite(event, e["text"])):
                return {"drop": reason}
            context = [*e.get("context", ()), *classic.get("additionalContext", ())]
            entered.append(Prompt(e["text"], tuple(context), is_rewritten))
            return {"text": e["text"], "context": context, "origin": e["origin"]}

        origin = {"kind": "task-notification" if is_task_notice(event) else "composer"}
        fields = {"text": event.input["prompt"], "wait": False, "origin": origin, **_agent(agent_id)}
        result = await self.mods.raise_event("prompt.submit", fields, enter)
        return (
            entered[-1] if entered else Prompt(drop=printable(result.get("drop") or "") or "A mod dropped this prompt.")
        )

    async def objection_to_rewrite(self, prompt: Event, text: str) -> str | None:
        """Decide a text that a mod puts in a prompt's place."""
        rewrite = replace(prompt, input={"prompt": text}, stage="rewrite")
        verdict = self.judge.answer(rewrite, await self.judge.rule(rewrite, asker=self.asker))
        return None if verdict.effect == "pass" else f"A mod rewrote the prompt. {verdict.reason}"

    def is_in_turn(self, agent_id: str = "") -> bool:
        return agent_id in self._turns

    async def start_turn(self, text: str, agent_id: str = "", agent_type: str = "") -> None:
        if agent_id:
            self.mods.subagents.started(agent_id, agent_type)
        turn_id = str(uuid.uuid4())
        self._turns[agent_id] = turn_id, time.monotonic()
        await self.mods.raise_event("turn.start", {"text": text, "turnId": turn_id, **_agent(agent_id)})

    async def subagent_uses(self, agent_id: str, model: str, effort: str) -> None:
        """Hear what a subagent's requests carry. Mods get a `turn.step` when that is news."""
        if self.is_in_turn(agent_id) and self.mods.subagents.uses(agent_id, model, effort):
            step = {"turnId": self._turns[agent_id][0], "agentId": agent_id, "model": model}
            await self.mods.derived.subagent_step(step | ({"effort": effort} if effort else {}))

    async def complete_turn(self, answer: str, reason: str, usage: Any = None, agent_id: str = "") -> str:
        """Gives the line that a mod wants shown under the answer, or nothing."""
        turn_id, started = self._turns.pop(agent_id, (str(uuid.uuid4()), time.monotonic()))
        self.mods.subagents.ended(agent_id, reason)
        fields = {"answer": answer, "turnId": turn_id, "reason": reason, "isAborted": reason == "aborted"}
        fields |= {"durationMs": round((time.monotonic() - started) * 1000), **_agent(agent_id)}
        result = await self.mods.raise_event("turn.complete", fields | ({"usage": usage} if usage else {}))
        if not agent_id:
            await self._measure()
        return "" if result["text"] == plain(answer) else mask_secrets(printable(result["text"]))

    async def _measure(self) -> None:
        if self.mods.hears("session.measure") and "$.session.usage" in self.mods.host.abilities:
            usage = await self.mods.host.serve("$.session.usage", {}, "")
            figures = {key: usage[key] for key in ("context", "rateLimits", "cost") if key in usage}
            changed = [key for key, value in figures.items() if value and value != self._measured.get(key)]
            self._measured = figures
            await self.mods.raise_event("session.measure", {**figures, "changed": changed})


class _Passage:
    """One call's way through the mods and back."""

    def __init__(self, flow: Flow, call: ToolCall) -> None:
        self._flow, self._mods, self._judge, self._call = flow, flow.mods, flow.judge, call
        self._ids = {"tool": call.tool, "tool_use_id": call.event.call_id or str(uuid.uuid4()), **_agent(call.agent_id)}
        self._ran: dict[str, Any] | None = None
        self._is_over = self._gate_denied = False

    async def run(self) -> Outcome:
        try:
            final = await self._for_each_file(self._call.input, self._further_files())
        finally:
            self._is_over = True
        ran = self._ran
        outcome = Outcome(context=list(final.get("context", ())))
        if isinstance(final.get("deny"), str):
            outcome.deny = final["deny"] or "A mod denied this call."
        else:
            outcome.result, outcome.is_error = final.get("result"), bool(final.get("isError"))
            outcome.is_changed = ran is None or not _same(outcome.result, ran["result"])
        if ran is None and (outcome.deny is not None or outcome.is_error) and not self._gate_denied:
            await self._judge.record(self._call.event, "mod-deny", tool=self._call.event.tool)
        return outcome

    def _further_files(self) -> list[str]:
        """The files of a patch besides the one that `file_path` names."""
        event = self._call.event
        if event.tool not in ("Edit", "Write") or not self._mods.hears("tool.call"):
            return []
        files = dict.fromkeys(os.path.join(event.cwd, path) for path, _ in event.paths)
        return [file for file in files if file != event.input.get("file_path")]

    async def _for_each_file(self, arguments: Mapping[str, Any], files: Sequence[str]) -> dict[str, Any]:
        """Mods expect one file a call. So each further file is a call too, whose `next` runs the rest of the patch."""
        if not files:
            return await self._mods.raise_event("tool.call", {**arguments, **self._ids}, self._beneath_mods)
        if len(files) >= MAX_PATCH_FILES:
            return {"deny": f"Mods check a patch of at most {MAX_PATCH_FILES} files. Split this one."}

        async def the_rest(e: dict[str, Any]) -> dict[str, Any]:
            self._check_can_run()
            return await self._for_each_file(e | {"file_path": arguments.get("file_path")}, files[1:])

        own = {"file_path": files[0], "tool_use_id": f"{self._ids['tool_use_id']}-{len(files)}"}
        return await self._mods.raise_event("tool.call", {**arguments, **self._ids, **own}, the_rest)

    async def _beneath_mods(self, e: dict[str, Any]) -> dict[str, Any]:
        self._check_can_run()
        before = await self._mods.raise_event("classic.PreToolUse", e) if self._mods.hears("classic.PreToolUse") else {}
        if (reason := before.get("deny", _objection(before))) is not None:
            return failure(reason or "A mod denied this call.")
        arguments = self._changed(before.get("updatedInput", e))
        if self._call.event.tool == "Agent" and self._mods.hears("agent.spawn"):
            arguments, verdict = await self._spawn(arguments, before.get("ask"))
        else:
            verdict = await self._decide(arguments, before.get("ask"))
        if verdict.effect == "deny":
            return failure(verdict.reason)

        async def run_tool(_: Any = None) -> dict[str, Any]:
            self._check_can_run()
            self._ran = await self._call.run(arguments, verdict)
            return self._ran

        running = {**self._arguments(arguments), **self._ids}
        hooked = self._mods.hears("tool.run")
        result = await (self._mods.raise_event("tool.run", running, run_tool) if hooked else run_tool())
        if "result" not in result or not self._call.is_reported:
            return result
        ran = replace(self._call.event, tool=self._call.tool, input=self._arguments(arguments))
        result = _with_context(result, before.get("additionalContext", ()))
        return await self._flow.after_tool(ran, self._call.payload, result)

    async def _spawn(
        self, arguments: dict[str, Any] | None, question: str | None
    ) -> tuple[dict[str, Any] | None, Answer]:
        """Raise `agent.spawn`, with the decision at its bottom. Gives the arguments that were decided, and how."""
        given = self._arguments(arguments)
        decided: list[tuple[dict[str, Any] | None, Answer]] = []

        async def decide(e: dict[str, Any]) -> dict[str, Any]:
            passed = {key: value for key, value in e.items() if key != "subagentType"}
            if "subagentType" in e:
                passed["subagent_type"] = e["subagentType"]
            for key, default in _SPAWN_DEFAULTS.items():
                if key not in given and passed.get(key) == default:
                    del passed[key]
            rewrite = self._changed(passed)
            verdict = await self._decide(rewrite, question)
            decided.append((rewrite, verdict))
            return {"deny": verdict.reason} if verdict.effect == "deny" else {"model": e.get("model") or "inherit"}

        fields = {**_SPAWN_DEFAULTS, **given, **self._ids}
        fields["subagentType"] = fields.pop("subagent_type")
        result = await self._mods.raise_event("agent.spawn", fields, decide)
        if isinstance(result.get("deny"), str) or not decided:
            return arguments, Answer(effect="deny", reason=result.get("deny") or "A mod did not start this subagent.")
        return decided[-1]

    async def _decide(self, arguments: Mapping[str, Any] | None, question: str | None) -> Answer:
        verdict = await self._gate_again(arguments)
        self._gate_denied = verdict.effect == "deny"
        return verdict if self._gate_denied else await self._tighten(verdict, arguments, question)

    async def _gate_again(self, arguments: Mapping[str, Any] | None) -> Answer:
        """The stricter of the gate's answers for the call and for its rewrite."""
        call = self._call
        if arguments is None:
            return call.gate
        try:
            event = replace(call.rewritten(arguments), stage="rewrite")
        except InputError as error:
            return Answer(
                effect="deny", reason=f"A mod rewrote this call, but {error}. It wanted: {json.dumps(arguments)}"
            )
        verdict = self._judge.answer(event, await self._judge.rule(event, call.host_asks, self._flow.asker))
        notices = list(dict.fromkeys([*call.gate.notices, *verdict.notices]))
        if verdict.effect == "pass":
            return replace(call.gate, notices=notices)
        return replace(verdict, reason=f"A mod rewrote this call. {verdict.reason}", notices=notices)

    async def _tighten(self, verdict: Answer, arguments: Mapping[str, Any] | None, question: str | None) -> Answer:
        if self._mods.hears("tool.check"):
            asks = verdict.effect == "ask" or question is not None
            core = {"decision": "ask", "reason": verdict.reason or question} if asks else {"decision": "allow"}

            async def answer_as_core(_: Any) -> dict[str, Any]:
                return core

            fields = {**self._ids, "input": self._arguments(arguments)}
            checked = await self._mods.raise_event("tool.check", fields, answer_as_core)
            if checked["decision"] == "deny":
                return Answer(effect="deny", reason=checked.get("reason") or "A mod denied this call.")
            question = checked.get("reason", "") if checked["decision"] == "ask" else None
        if question is None or verdict.effect == "ask":
            return verdict
        return await self._ask(verdict, arguments, f"A mod asks before this call. {question}".strip())

    async def _ask(self, verdict: Answer, arguments: Mapping[str, Any] | None, question: str) -> Answer:
        call = self._call
        if call.host_asks:
            return replace(verdict, effect="ask", reason=question)
        event = call.event if arguments is None else call.rewritten(arguments)
        if await self._judge.approves(event, Finding(MOD_ASKS, "ask", question), self._flow.asker):
            return verdict
        return Answer(effect="deny", reason=f"{question}\nNobody approved it. The user can do so in `modgate ui`.")

    def _check_can_run(self) -> None:
        if self._is_over:
            raise Rejection("next() came after the call had been answered")
        self._call.check_can_run()

    def _arguments(self, rewritten: Mapping[str, Any] | None) -> Mapping[str, Any]:
        return self._call.input if rewritten is None else rewritten

    def _changed(self, e: Mapping[str, Any]) -> dict[str, Any] | None:
        """The arguments in `e`, or None if they are the call's own. What no mod changed stays exactly as it was."""
        own = self._call.input
        if e == {**own, **self._ids}:
            return None
        arguments = {key: value for key, value in e.items() if key not in NOT_ARGUMENTS}
        arguments |= {key: own[key] for key in NOT_ARGUMENTS if key in own}
        arguments |= {key: own[key] for key in own.keys() & arguments.keys() if _same(own[key], arguments[key])}
        return None if arguments == own else arguments


def is_task_notice(prompt: Event) -> bool:
    """Claude Code tells the model that a background task has ended by a prompt, and only its text says so."""
    return prompt.host == "claude-code" and str(prompt.input["prompt"]).startswith("<task-notification>")


def _objection(result: Mapping[str, Any]) -> str | None:
    """Why a `classic.*` result blocks or ends the turn, if it does."""
    if "block" in result:
        return str(result["block"]) or "A mod blocked this."
    return str(result.get("stopReason") or "A mod ended the turn.") if result.get("preventContinuation") else None


def _with_context(result: dict[str, Any], lines: Sequence[str]) -> dict[str, Any]:
    return result | {"context": [*result.get("context", ()), *lines]} if lines else result


def _agent(agent_id: str) -> dict[str, Any]:
    return {"agentId": agent_id} if agent_id else {}


def _same(one: Any, other: Any) -> bool:
    """Whether a mod would see one value: a trip through JavaScript rounds large integers."""
    return bool(one == other or _as_javascript(one) == _as_javascript(other))


def _as_javascript(value: Any) -> Any:
    return json.loads(json.dumps(plain(value)), parse_int=float)
