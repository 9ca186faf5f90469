"""One session that an agent's plugin drives. Each public method is a method of the session protocol."""

import asyncio
import contextlib
import json
import uuid
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from modgate_adapter.daemon.live import LiveSession
from modgate_adapter.hosts.base import Answer
from modgate_adapter.mods import requests
from modgate_adapter.mods.abilities import PLUGIN_EVENTS
from modgate_adapter.mods.flow import Flow, Prompt
from modgate_adapter.mods.plugin_host import PluginCall, PluginHost
from modgate_adapter.mods.results import Outcome, text_of
from modgate_adapter.mods.sessions import CHAIN_SECONDS, ChainFailure, Sessions
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.events import Event

MAX_GATED = 256

Reply = dict[str, Any]


class PluggedSession:
    def __init__(self, sessions: Sessions, live: LiveSession, agent: PluginHost, opened: requests.Open) -> None:
        self.live = live
        self._sessions, self._judge, self._agent, self._opened = sessions, sessions.judge, agent, opened
        self._settings = opened.settings.as_mod_settings() if opened.settings else None
        self._asker = agent.approves if opened.can_approve else None
        self._gated: OrderedDict[str, str] = OrderedDict()
        """The calls that `gate` passed, so that `tool.call` need not decide them again."""

    async def open(self) -> Reply:
        context = []
        async with self._failing_open():
            if (flow := await self._flow()) and not self._opened.tools_only:
                result = await flow.classic("SessionStart", {}, source=self._opened.source)
                context = result.get("additionalContext", [])
        return {"version": requests.VERSION, **self._agent.registry(), "context": context}

    async def registry(self, _: requests.InSession) -> Reply:
        async with self._failing_open():
            await self._flow()
        return self._agent.registry()

    async def gate(self, call: requests.Call) -> Reply:
        verdict = await self._decide(self._event(call))
        if verdict.effect != "pass":
            return {"deny": verdict.reason}
        if call.call_id:
            self._gated[call.call_id] = self._spelled(call)
            if len(self._gated) > MAX_GATED:
                self._gated.popitem(last=False)
        return {}

    async def tool_call(self, call: requests.Call) -> Reply:
        event = self._event(call)
        announced = self._sessions.claim(call.tool, call.input) if self._opened.tools_only else None
        if announced:
            event = replace(announced.event, tool=call.tool)
        if self._gated.pop(call.call_id, None) != self._spelled(call):
            verdict = await self._decide(event, was_asked=bool(announced and announced.was_asked))
            if verdict.effect == "deny":
                return {"deny": verdict.reason}
        running = PluginCall(
            event=event if event.call_id else replace(event, call_id=str(uuid.uuid4())),
            tool=self._agent.name_for_mods(call.tool),
            input=event.input,
            gate=Answer(),
            agent_id=announced.agent_id if announced else call.agent_id,
            agent=self._agent,
            native=call.tool,
        )
        return await self._reply(await self._outcome(running, call, announced.flow if announced else None))

    async def prompt_submit(self, sent: requests.Text) -> Reply:
        cwd = sent.cwd or self.live.cwd
        event = Event(input={"prompt": sent.text}, kind="prompt", host=self._agent.name, session=self.live.id, cwd=cwd)
        if (verdict := await self._decide(event)).effect != "pass":
            return {"drop": verdict.reason}
        prompt = Prompt(sent.text)
        async with self._failing_open() as failures:
            if flow := await self._flow(sent):
                prompt = await flow.prompt(event, sent.agent_id, {})
        if failures and failures[0].blocks:
            return {"drop": failures[0].message}
        if prompt.drop is not None:
            return {"drop": prompt.drop}
        return {"text": prompt.text, "context": await self._judge.masked(list(prompt.context))}

    async def turn_start(self, sent: requests.Text) -> Reply:
        async with self._failing_open():
            if flow := await self._flow(sent):
                await flow.start_turn(sent.text, sent.agent_id)
        return {}

    async def turn_stop(self, sent: requests.TurnStop) -> Reply:
        async with self._failing_open():
            if flow := await self._flow(sent):
                fields = {"last_assistant_message": sent.text, "stop_hook_active": sent.has_continued}
                result = await flow.classic("Stop", fields)
                if result.get("block") and not result.get("preventContinuation"):
                    return {"continue": await self._judge.masked(result["block"])}
        return {}

    async def turn_complete(self, sent: requests.TurnComplete) -> Reply:
        async with self._failing_open():
            flow = await self._flow(sent)
            if flow and (line := await flow.complete_turn(sent.text, sent.reason, sent.usage, sent.agent_id)):
                return {"text": line}
        return {}

    async def command_run(self, sent: requests.Command) -> Reply:
        return await run_command(await self._flow(sent), sent.command, sent.args)

    async def raise_event(self, sent: requests.Raise) -> Reply:
        if sent.event in PLUGIN_EVENTS or sent.event not in self._agent.abilities:
            raise InputError(f"`raise` takes an event listed in `abilities` that has no method; not {sent.event}")
        flow = await self._flow(sent)
        return {"result": await flow.mods.raise_event(sent.event, sent.e) if flow else None}

    async def end(self, reason: str) -> None:
        if (flow := self._sessions.flows.get(self.live.id)) and not self._opened.tools_only:
            async with self._failing_open():
                await flow.classic("SessionEnd", {}, reason=reason)
        await self._sessions.end(self.live, reason)

    async def _outcome(self, call: PluginCall, sent: requests.Call, flow: Flow | None) -> Outcome:
        async with self._failing_open(call) as failures:
            if flow := flow or await self._flow(sent):
                call.is_served_by_mod = sent.tool in flow.mods.tools
                return await flow.tool_call(call)
        if failures and (failures[0].blocks or (call.has_started and call.last_run is None)):
            return Outcome(deny=failures[0].message)
        ran = call.last_run or await call.run(None, Answer())
        return Outcome(result=ran["result"], is_error=bool(ran.get("isError")))

    async def _reply(self, outcome: Outcome) -> Reply:
        if outcome.deny is not None:
            return {"deny": await self._judge.masked(outcome.deny)}
        result = await self._judge.masked(outcome.result)
        reply = {"context": await self._judge.masked(outcome.context)}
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
        verdict = self._judge.answer(event, await self._judge.rule(event, was_asked, self._asker))
        for notice in verdict.notices:
            self._agent.tell("warning", notice)
        return verdict

    def _event(self, call: requests.Call) -> Event:
        return self._agent.event(call.tool, call.input, call.cwd or self.live.cwd, call.call_id)

    def _spelled(self, call: requests.Call) -> str:
        return json.dumps([call.tool, call.input, call.cwd])


async def run_command(flow: Flow | None, name: str, args: str) -> Reply:
    if flow is None:
        raise ModgateError(f"No mod has a command named {name}, since none is added. See `modgate mods add --help`.")
    return await flow.mods.run_command(name, args)
