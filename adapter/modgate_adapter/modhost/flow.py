"""Raises one session's prompts, turns and settings hooks for the mods, in the order of the API, whatever the agent."""

import asyncio
import logging
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from modgate_adapter.guard.asking import Asker
from modgate_adapter.guard.guard import Guard
from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.results import success
from modgate_adapter.modhost.skills import Skills
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event, ModCall
from modgate_engine.evidence.overruling import denial_of
from modgate_engine.evidence.records import Record
from modgate_engine.mods.dispatch.tools import objection
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import ModEvent, Object, Result, Value
from modgate_engine.mods.values import plain, printable
from modgate_engine.redaction import mask_secrets

if TYPE_CHECKING:
    from modgate_engine.mods.dispatch.links import Link
    from modgate_engine.mods.session.session import ModSession

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prompt:
    """What enters the conversation. With `drop` set, nothing does."""

    text: str = ""
    context: tuple[str, ...] = ()
    is_rewritten: bool = False
    drop: str | None = None


class Flow:
    def __init__(self, mods: "ModSession", guard: Guard, asker: Asker | None = None) -> None:
        self.mods, self.guard, self.asker = mods, guard, asker
        self.transcript = ""
        self.skills = Skills(mods, guard.home.user)
        self._turns: dict[str, tuple[str, float]] = {}
        self._measured: Mapping[str, Value] = {}

    async def record_denial(self, decision: str, by: "Link", event: str, reason: str) -> None:
        """Sign that a mod's hook on `event` stopped the call which the gate's record `decision` let by."""

        def sign() -> Record:
            recorder = self.guard.recorder
            return recorder.append(denial_of(recorder.ledger.find(decision), ModCall(by.name, event), reason))

        try:
            denial = await asyncio.to_thread(sign)
        except ModgateError as error:  # The call stays stopped, which is the safe side.
            log.warning("%s stopped the call %s, and that could not be recorded: %s", by.name, decision, error)
            return
        call = Event(denial.tool, cwd=denial.cwd, kind=denial.kind, host=denial.host, session=denial.session)
        self.guard.screens.decided(call, Ruling(denial.decision, "deny", denial.id))

    async def classic(
        self, name: str, payload: Mapping[str, Value], answered_by: "list[Link] | None" = None, /, **fields: Value
    ) -> Result:
        """Raise a settings hook's event. `fields` are those of Claude Code's payload that the agent's may lack."""
        if not self.mods.hears(f"classic.{name}"):
            return {}
        base = {"session_id": self.mods.id, "transcript_path": self.transcript, "cwd": self.mods.cwd}
        e = {**base, **payload, **fields, "hook_event_name": name}
        result = await self.mods.raise_event(f"classic.{name}", e, answered_by=answered_by)
        if result.get("preventContinuation") and "$.turn.abort" in self.mods.host.abilities:
            await self.mods.host.serve("$.turn.abort", {"reason": result.get("stopReason")}, "")
        if name in ("SessionStart", "UserPromptSubmit") and isinstance(title := result.get("sessionTitle"), str):
            self.mods.spawn(self._rename(title))
        return result

    async def _rename(self, title: str) -> None:
        try:
            if "rename" not in self.mods.host.own_commands:
                raise Rejection(f"{self.mods.host.name} takes no title")
            await self.mods.host.serve("$.command.run", {"command": "rename", "args": mask_secrets(title)}, "")
        except Rejection as error:
            self.mods.notes.report("modgate", "sessionTitle", f"A mod could not name this session: {error}")

    async def after_tool(self, ran: Event, payload: Mapping[str, Value], result: Result) -> Result:
        """Raise the `classic.*` event that follows a tool, and give its result as the mods left it."""
        fields = {"tool_name": ran.tool, "tool_input": ran.input, "tool_use_id": ran.call_id}
        match result.get("result") if ran.tool in ("Agent", "Task") else None:
            case {"agentId": str(launched), "resolvedModel": str(model)}:
                await self.subagent_uses(launched, model, "")
        if result.get("isError"):
            after = await self.classic("PostToolUseFailure", payload, **fields, error=result.get("text", ""))
        else:
            result = await self._with_skills(ran, result)
            after = await self.classic("PostToolUse", payload, **fields, tool_response=result["result"])
            if "updatedToolOutput" in after:
                result = result | success(after["updatedToolOutput"])
        feedback = [reason] if (reason := objection(after)) else []
        await self.mods.derived.announce_state("busy" if self.is_in_turn() else "idle")
        whose = {key: payload[key] for key in ("agent_id", "agent_type") if key in payload}
        batch = await self.classic("PostToolBatch", whose, tool_calls=[{**fields, "tool_response": result["result"]}])
        added = [*after.get("additionalContext", ()), *feedback, *batch.get("additionalContext", ())]
        return with_context(result, added)

    async def _with_skills(self, ran: Event, result: Result) -> Result:
        if ran.tool == "Skill" and isinstance(own := result["result"], str):
            text = await self.skills.rewritten(own)
            return result if text == own else result | success(text)
        return with_context(result, await self.skills.read_by(ran))

    async def await_permission(self, tool: str) -> None:
        """Hear that the agent is about to ask the person. Only Claude Code has a notice of its own for that."""
        await self.mods.derived.announce_state("waiting")
        if "classic.Notification" not in self.mods.host.abilities:
            message = f"{self.mods.host.name} needs your permission to use {tool}"
            await self.classic("Notification", {}, notification_type="permission_prompt", message=message)

    async def prompt(
        self, event: Event, payload: Mapping[str, Value], decision: str, *, can_rewrite: bool = True
    ) -> Prompt:
        """Raise a prompt of the main agent. `decision` is the id of the gate's record of it."""
        entered: list[Prompt] = []
        answered_by: list[Link] = []
        classic_by: list[Link] = []

        async def enter(e: ModEvent) -> Result:
            # A hook that guards what leaves must see the text that the agent will really send.
            sent = e["text"] if can_rewrite else event.input["prompt"]
            classic = await self.classic("UserPromptSubmit", payload, classic_by, prompt=sent)
            if (reason := objection(classic)) is not None:
                return {"drop": reason}
            classic_by.clear()
            is_rewritten = e["text"] not in (event.input["prompt"], plain(event.input["prompt"]))
            if is_rewritten and (reason := await self.objection_to_rewrite(event, e["text"])):
                return {"drop": reason}
            context = [*e.get("context", ()), *classic.get("additionalContext", ())]
            context += await self.skills.mentioned_in(sent)
            entered.append(Prompt(e["text"], tuple(context), is_rewritten))
            return {"text": e["text"], "context": context, "origin": e["origin"]}

        origin = {"kind": "task-notification" if is_task_notice(event) else "composer"}
        fields = {"text": event.input["prompt"], "wait": False, "origin": origin}
        result = await self.mods.raise_event("prompt.submit", fields, enter, answered_by=answered_by)
        if entered:
            return entered[-1]
        reason = printable(result.get("drop") or "") or "A mod dropped this prompt."
        if dropped_by := classic_by or answered_by:
            hook = "classic.UserPromptSubmit" if classic_by else "prompt.submit"
            await self.record_denial(decision, dropped_by[0], hook, reason)
        return Prompt(drop=reason)

    async def objection_to_rewrite(self, prompt: Event, text: str) -> str | None:
        """Decide a text that a mod puts in a prompt's place."""
        rewrite = replace(prompt, input={"prompt": text}, stage="rewrite")
        verdict = await self.guard.answer(rewrite, asker=self.asker)
        return None if verdict.effect == "pass" else f"A mod rewrote the prompt. {verdict.reason}"

    def is_in_turn(self, agent_id: str = "") -> bool:
        return agent_id in self._turns

    def turn_id(self, agent_id: str) -> str:
        return self._turns[agent_id][0] if agent_id in self._turns else ""

    async def start_turn(self, text: str, agent_id: str = "", agent_type: str = "") -> None:
        if agent_id:
            self.mods.conversation.subagents.started(agent_id, agent_type)
        else:
            # Not at the end of the last turn: a subagent in the background may start only after that.
            self.mods.conversation.subagents.forget_promises()
        turn_id = str(uuid.uuid4())
        self._turns[agent_id] = turn_id, time.monotonic()
        await self.mods.raise_event("turn.start", {"text": text, "turnId": turn_id, **agent_field(agent_id)})

    async def subagent_uses(self, agent_id: str, model: str, effort: str) -> None:
        """Hear what a subagent's requests carry. Mods get a `turn.step` when that is news."""
        if self.is_in_turn(agent_id) and self.mods.conversation.subagents.uses(agent_id, model, effort):
            step = {"turnId": self._turns[agent_id][0], "model": model}
            step["agentId"] = self.mods.conversation.subagents.id_for_mods(agent_id)
            await self.mods.derived.subagent_step(step | ({"effort": effort} if effort else {}))

    async def complete_turn(self, answer: str, reason: str, usage: Value = None, agent_id: str = "") -> str:
        """Gives the line that a mod wants shown under the answer, or nothing."""
        turn_id, started = self._turns.pop(agent_id, (str(uuid.uuid4()), time.monotonic()))
        self.mods.conversation.subagents.ended(agent_id, reason)
        fields = {"answer": answer, "turnId": turn_id, "reason": reason, "isAborted": reason == "aborted"}
        fields |= {"durationMs": round((time.monotonic() - started) * 1000), **agent_field(agent_id)}
        shown = answer if agent_id else await self._displayed(answer, turn_id)
        result = await self.mods.raise_event("turn.complete", fields | ({"usage": usage} if usage else {}))
        if not agent_id:
            self.skills.end_turn()
            await self._measure()
        lines = [text for text in (shown, result["text"]) if text and text not in (answer, plain(answer))]
        return mask_secrets(printable("\n".join(lines)))

    async def _displayed(self, answer: str, turn_id: str) -> str:
        """What mods would show in the answer's place. The agent has shown it already, so it comes in one piece."""
        whole = {"turn_id": turn_id, "message_id": turn_id, "index": 0, "final": True, "delta": answer}
        shown = (await self.classic("MessageDisplay", whole)).get("displayContent") if answer else None
        return shown if isinstance(shown, str) else answer

    async def _measure(self) -> None:
        if self.mods.hears("session.measure") and "$.session.usage" in self.mods.host.abilities:
            usage = self.mods.conversation.with_cost(await self.mods.host.serve("$.session.usage", {}, ""))
            figures: Object = {key: usage[key] for key in ("context", "rateLimits", "cost") if key in usage}
            changed = [key for key, value in figures.items() if value and value != self._measured.get(key)]
            self._measured = figures
            await self.mods.raise_event("session.measure", {**figures, "changed": changed})


def is_task_notice(prompt: Event) -> bool:
    return for_mods(prompt.host).is_task_notice(str(prompt.input["prompt"]))


def with_context(result: Result, lines: Sequence[str]) -> Result:
    return result | {"context": [*result.get("context", ()), *lines]} if lines else result


def agent_field(agent_id: str) -> Object:
    return {"agentId": agent_id} if agent_id else {}
