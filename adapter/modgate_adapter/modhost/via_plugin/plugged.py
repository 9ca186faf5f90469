"""One session that an agent's plugin drives. Each public method is a method of the session protocol."""

import asyncio
import contextlib
import json
import uuid
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import replace

from modgate_adapter.hosts.base import Answer
from modgate_adapter.hosts.results import Outcome, text_of
from modgate_adapter.modhost.agent_call import CallChain
from modgate_adapter.modhost.flow import Flow, Prompt, agent_field
from modgate_adapter.modhost.sessions import CHAIN_SECONDS, ChainFailure, Sessions
from modgate_adapter.modhost.via_plugin import requests
from modgate_adapter.modhost.via_plugin.composing import compose
from modgate_adapter.modhost.via_plugin.plugin_host import PluginCall, PluginHost
from modgate_adapter.modhost.via_plugin.steps import raise_step
from modgate_adapter.modstore.abilities import PLUGIN_EVENTS
from modgate_adapter.sessions.live import LiveSession
from modgate_adapter.transport.link import VERSION
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.events import Event
from modgate_engine.mods.types import ModEvent, Object, Result
from modgate_engine.mods.values import plain

MAX_GATED = 256
_COMPOSING = ("prompt.compose", "prompt.section", "tool.describe", "tool.offer")
_ATTACHING = ("prompt.attachment", "skill.prompt")

Reply = Object


class PluggedSession:
    def __init__(self, sessions: Sessions, live: LiveSession, agent: PluginHost, opened: requests.Open) -> None:
        self.live = live
        self._sessions, self._guard, self._agent, self._opened = sessions, sessions.guard, agent, opened
        self._settings = opened.settings.as_mod_settings() if opened.settings else None
        self._asker = agent.approves if opened.can_approve else None
        self._gated: OrderedDict[str, tuple[str, str]] = OrderedDict()
        """The calls that `gate` passed, each with its record's id, so that `tool.call` need not decide them again."""

    async def open(self) -> Reply:
        context = []
        async with self._failing_open():
            if (flow := await self._flow()) and not self._opened.tools_only:
                result = await flow.classic("SessionStart", {}, source=self._opened.source)
                context = await self._guard.masking.masked(result.get("additionalContext", []))
        return {"version": VERSION, **self._agent.registry(), "context": context}

    async def registry(self, _: requests.InSession) -> Reply:
        async with self._failing_open():
            await self._flow()
        return self._agent.registry()

    async def gate(self, call: requests.Call) -> Reply:
        event, _ = await self._event(call)
        verdict = await self._decide(event)
        if verdict.effect != "pass":
            return {"deny": verdict.reason}
        if call.call_id:
            self._gated[call.call_id] = self._spelled(call), verdict.decision
            if len(self._gated) > MAX_GATED:
                self._gated.popitem(last=False)
        return {}

    async def tool_call(self, call: requests.Call) -> Reply:
        event, is_restored = await self._event(call)
        announced = self._sessions.claim(call.tool, call.input) if self._opened.tools_only else None
        if announced:
            event = replace(announced.event, tool=call.tool)
        spelled, decision = self._gated.pop(call.call_id, ("", ""))
        if spelled != self._spelled(call):
            verdict = await self._decide(event, was_asked=bool(announced and announced.was_asked))
            if verdict.effect == "deny":
                return {"deny": verdict.reason}
            decision = verdict.decision
        running = PluginCall(
            event=event if event.call_id else replace(event, call_id=str(uuid.uuid4())),
            tool=self._agent.name_for_mods(call.tool),
            input=event.input,
            gate=Answer(decision=decision),
            agent_id=announced.agent_id if announced else call.agent_id,
            agent=self._agent,
            native=call.tool,
            is_restored=is_restored,
        )
        outcome = await self._outcome(running, call, announced.flow if announced else None)
        if outcome.deny is None:
            await self._guard.finished(event, "failed" if outcome.is_error else "ran")
        return await self._reply(outcome, event.cwd)

    async def prompt_submit(self, sent: requests.Text) -> Reply:
        cwd = sent.cwd or self.live.cwd
        event = Event(input={"prompt": sent.text}, kind="prompt", host=self._agent.name, session=self.live.id, cwd=cwd)
        if (verdict := await self._decide(event)).effect != "pass":
            return {"drop": verdict.reason}
        prompt = Prompt(sent.text)
        async with self._failing_open() as failures:
            # Mods hear a subagent's task as `agent.spawn` and `turn.start`.
            if not sent.agent_id and (flow := await self._flow(sent)):
                prompt = await flow.prompt(event, {}, verdict.decision)
        if failures and failures[0].blocks:
            return {"drop": failures[0].message}
        if prompt.drop is not None:
            return {"drop": prompt.drop}
        return {"text": prompt.text, "context": await self._guard.masking.masked(list(prompt.context))}

    async def turn_start(self, sent: requests.Text) -> Reply:
        async with self._failing_open():
            if flow := await self._flow(sent):
                await flow.start_turn(sent.text, sent.agent_id)
                if sent.agent_id:
                    await self._about_subagent(flow, "SubagentStart", sent)
                has_own_model = sent.agent_id in flow.mods.conversation.subagents.chosen_models
                wanted = {
                    "steps": "turn.step" in self._agent.abilities and (has_own_model or flow.mods.hears("turn.step")),
                    "compose": "prompt.compose" in self._agent.abilities and any(map(flow.mods.hears, _COMPOSING)),
                    "attachments": any(one in self._agent.abilities and flow.mods.hears(one) for one in _ATTACHING),
                }
                return {name: True for name, is_wanted in wanted.items() if is_wanted}
        return {}

    async def prompt_compose(self, sent: requests.Compose) -> Reply:
        async with self._failing_open():
            if flow := await self._flow(sent):
                return await compose(flow, self._agent, sent)
        return {}

    async def attachment(self, sent: requests.Attachment) -> Reply:
        async with self._failing_open():
            if flow := await self._flow(sent):
                text = await flow.skills.rewritten(sent.text)
                e = {"type": sent.type, "text": text, "origin": {"kind": "engine"}, **agent_field(sent.agent_id)}
                text = (await flow.mods.raise_event("prompt.attachment", e))["text"]
                if text != plain(sent.text):
                    return {"text": await self._guard.masking.masked(text)}
        return {}

    async def compact(self, sent: requests.Compact) -> Reply:
        reply = {"instructions": sent.instructions}

        async def agreed(e: ModEvent) -> Result:
            reply["instructions"] = str(e.get("instructions") or "")
            return {"messages": sent.messages}

        async with self._failing_open():
            if flow := await self._flow(sent):
                kind = "auto" if sent.trigger == "auto" else "manual"
                before = await flow.classic("PreCompact", {}, trigger=kind, custom_instructions=sent.instructions)
                if "block" in before:
                    return {"skip": before["block"]}
                e = {"trigger": sent.trigger, "messages": sent.messages}
                result = await flow.mods.raise_event("session.compact", e | reply if sent.instructions else e, agreed)
                if "skip" in result:
                    return {"skip": result["skip"]}
        return {"instructions": await self._guard.masking.masked(reply["instructions"])}

    async def turn_step(self, sent: requests.Step) -> Reply:
        """A model's reply takes as long as it takes, so only the hooks' own budgets limit this."""
        try:
            if flow := await self._flow(sent):
                await raise_step(flow, self._agent, sent)
        except ModgateError as error:
            self._agent.tell("problem", self._sessions.failure(error).message)
        return {}

    async def turn_stop(self, sent: requests.TurnStop) -> Reply:
        async with self._failing_open():
            if flow := await self._flow(sent):
                fields = {"last_assistant_message": sent.text, "stop_hook_active": sent.has_continued}
                result = await flow.classic("Stop", fields)
                if result.get("block") and not result.get("preventContinuation"):
                    return {"continue": await self._guard.masking.masked(result["block"])}
        return {}

    async def turn_complete(self, sent: requests.TurnComplete) -> Reply:
        async with self._failing_open():
            flow = await self._flow(sent)
            if flow and sent.agent_id:
                await self._about_subagent(flow, "SubagentStop", sent, last_assistant_message=sent.text)
            if flow and (line := await flow.complete_turn(sent.text, sent.reason, sent.usage, sent.agent_id)):
                return {"text": line}
        return {}

    async def command_run(self, sent: requests.Command) -> Reply:
        flow = await self._flow(sent)
        reply = await run_command(flow, sent.command, sent.args)
        if flow and "$.session.append" in flow.mods.host.abilities:
            reply.pop("context", None)  # The plugin has been given it as a row.
        return reply

    async def raise_event(self, sent: requests.Raise) -> Reply:
        has_method = sent.event in PLUGIN_EVENTS and sent.event != "classic.SessionStart"
        if has_method or sent.event not in self._agent.abilities:
            raise InputError(f"`raise` takes an event listed in `abilities` that has no method; not {sent.event}")
        flow = await self._flow(sent)
        if flow is None:
            return {"result": None}
        if not sent.event.startswith("classic."):
            return {"result": await flow.mods.raise_event(sent.event, sent.e)}
        e = dict(sent.e)
        if sent.event == "classic.PermissionRequest":
            e["tool_name"] = self._agent.name_for_mods(str(e.get("tool_name", "")))
            await flow.await_permission(e["tool_name"])
        return {"result": await self._guard.masking.masked(await flow.classic(sent.event.removeprefix("classic."), e))}

    async def end(self, reason: str) -> None:
        if (flow := self._sessions.flows.get(self.live.id)) and not self._opened.tools_only:
            async with self._failing_open():
                await flow.classic("SessionEnd", {}, reason=reason)
        await self._sessions.end(self.live, reason)

    async def _about_subagent(self, flow: Flow, hook: str, sent: requests.Text, **fields: str) -> None:
        if f"classic.{hook}" in self._agent.abilities:
            await flow.classic(hook, fields, agent_id=sent.agent_id, agent_type="general-purpose")

    async def _outcome(self, call: PluginCall, sent: requests.Call, flow: Flow | None) -> Outcome:
        async with self._failing_open(call) as failures:
            if flow := flow or await self._flow(sent):
                call.is_served_by_mod = sent.tool in flow.mods.tools
                return await CallChain(flow, call).run()
        if failures and (failures[0].blocks or (call.has_started and call.last_run is None)):
            return Outcome(deny=failures[0].message)
        ran = call.last_run or await call.run(None, Answer())
        return Outcome(result=ran["result"], is_error=bool(ran.get("isError")))

    async def _reply(self, outcome: Outcome, cwd: str) -> Reply:
        if outcome.deny is not None:
            return {"deny": await self._guard.masking.masked(outcome.deny)}
        result = await self._guard.masking.masked(outcome.result, cwd)
        reply: Reply = {"context": await self._guard.masking.masked(outcome.context)}
        if outcome.is_changed or result != outcome.result:
            reply |= {"result": result, "text": text_of(result), "isError": outcome.is_error}
        return reply

    async def _flow(self, sent: requests.FromAgent | None = None) -> Flow | None:
        """With its mods loaded. None while the session has none."""
        engine, flow = self._sessions.engine(self._settings), self._sessions.flows.get(self.live.id)
        if engine and flow is None:
            env, interactive = self._opened.env, self._opened.interactive
            flow = self._sessions.begin(engine, self.live, self._agent, env, interactive, self._settings, self._asker)
            self._agent.mods = flow.mods
        if flow:
            if sent and sent.cwd and not sent.agent_id:
                flow.mods.cwd = self.live.cwd = sent.cwd
            await flow.mods.start()
        return flow

    @contextlib.asynccontextmanager
    async def _failing_open(self, call: PluginCall | None = None) -> AsyncIterator[list[ChainFailure]]:
        """Give the mods their deadline. If they fail, tell the user, and put the failure in the list."""
        failures: list[ChainFailure] = []
        try:
            async with asyncio.timeout(CHAIN_SECONDS) as deadline:
                if call:
                    call.deadline = deadline
                yield failures
        except Exception as error:
            failures.append(self._sessions.failure(error))
            self._agent.tell("problem", failures[0].message)
        finally:
            if call:
                call.deadline = None

    async def _decide(self, event: Event, was_asked: bool = False) -> Answer:
        verdict = await self._guard.answer(event, was_asked, self._asker)
        for notice in verdict.notices:
            self._agent.tell("warning", notice)
        return verdict

    async def _event(self, call: requests.Call) -> tuple[Event, bool]:
        """The call as it will run, and whether masked secrets have been put back into it."""
        event = self._agent.event(call.tool, call.input, call.cwd or self.live.cwd, call.call_id)
        restored = await self._guard.masking.restored(event)
        return (replace(event, input=restored), True) if restored else (event, False)

    def _spelled(self, call: requests.Call) -> str:
        return json.dumps([call.tool, call.input, call.cwd])


async def run_command(flow: Flow | None, name: str, args: str) -> Reply:
    if flow is None:
        raise ModgateError(f"No mod has a command named {name}, since none is added. See `modgate mods add --help`.")
    return await flow.mods.run_command(name, args)
