"""The way of one hook call: decode, gate and record, mods, mask, encode."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from modgate_adapter.daemon.live import LiveSession
from modgate_adapter.hosts import Reply, read_hook, refusal
from modgate_adapter.hosts.base import BLOCKING, Answer, Hook, Host
from modgate_adapter.hosts.folders import SessionFolders
from modgate_adapter.mods.hook_host import HookHost
from modgate_adapter.mods.hooked import HookedSession, withholding
from modgate_adapter.mods.sessions import CHAIN_SECONDS, END_SECONDS, Sessions
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.mods.values import printable


class Hooks:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions, self._judge, self._live = sessions, sessions.judge, sessions.live
        self._hooked: dict[LiveSession, HookedSession] = {}
        self._folders = SessionFolders()

    async def reply(self, host_name: str, event_name: str, environment: Sequence[str], payload: bytes) -> Reply:
        """`environment` is the agent's, as `NAME=value`. It is for mods alone: no decision reads it."""
        try:
            host, hook = read_hook(host_name, event_name, payload, environment)
        except InputError as error:
            return await self._refuse(host_name, event_name, payload, str(error))
        hook = self._folders.placed(host, hook)
        answer = await self._answer(host, hook, f"{host_name} {event_name}", environment)
        return 0, json.dumps(host.encode(hook, answer)).encode() + b"\n", b""

    async def end_abandoned(self) -> None:
        for session in self._live.abandoned():
            await self._end(session, "other")

    async def _answer(self, host: Host, hook: Hook, entry: str, environment: Sequence[str]) -> Answer:
        deadline = asyncio.get_running_loop().time() + CHAIN_SECONDS
        session = self._live.touch(hook.event)
        answer = Answer()
        if hook.moment in BLOCKING:
            host_asks = "ask" in host.abilities and hook.moment == "before_tool"
            answer = self._judge.answer(hook.event, await self._judge.rule(hook.event, host_asks))
        if answer.effect != "deny" and (mods := self._mods_of(session, host, hook, environment)):
            try:
                async with asyncio.timeout_at(deadline):
                    answer = await mods.answer(host, hook, entry, answer)
            except Exception as error:
                answer = self._without_mods(hook, answer, error)
            answer = mods.with_messages(answer)
            answer.context = await self._judge.masked(answer.context)
            if answer.effect == "deny":
                answer.reason = await self._judge.masked(printable(answer.reason))
        if hook.moment == "after_tool":
            masked = await self._judge.masked(hook.result if answer.result is None else answer.result)
            answer.result = None if masked == hook.result else masked
        elif hook.moment == "session_end":
            await self._end(session, hook.text or "other")
        return answer

    def _mods_of(
        self, session: LiveSession, host: Host, hook: Hook, environment: Sequence[str]
    ) -> HookedSession | None:
        engine = self._sessions.engine()
        if engine and session not in self._hooked and hook.moment != "session_end":
            env = {name: value for name, _, value in (pair.partition("=") for pair in environment) if name}
            claude_folder = Path(env.get("CLAUDE_CONFIG_DIR") or self._judge.guard.home.user / ".claude")
            agent = HookHost(host, claude_folder, session.cwd)
            interactive = not env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
            flow = self._sessions.begin(engine, session, agent, env, interactive)
            self._hooked[session] = HookedSession(self._sessions, flow, agent)
        return self._hooked.get(session)

    def _without_mods(self, hook: Hook, gate: Answer, error: Exception) -> Answer:
        failure = self._sessions.failure(error)
        if failure.blocks and hook.moment in BLOCKING:
            return replace(gate, effect="deny", reason=failure.message)
        answer = withholding(hook, failure.message) if failure.blocks and hook.moment == "after_tool" else gate
        return replace(answer, notices=[*gate.notices, failure.message])

    async def _end(self, session: LiveSession, reason: str) -> None:
        if mods := self._hooked.pop(session, None):
            await asyncio.wait([asyncio.create_task(mods.settle())], timeout=END_SECONDS)
        await self._sessions.end(session, reason)

    async def _refuse(self, host_name: str, event_name: str, payload: bytes, cause: str) -> Reply:
        reply = refusal(host_name, event_name, payload, cause)
        if reply[0] == 0:
            return reply
        event = Event(cwd="", host=host_name[:64])
        ruling = await asyncio.to_thread(self._judge.guard.refuse, event, cause)
        self._live.decided(event, ruling)
        if ruling.delivered == "pass":
            return 0, b"{}\n", b""
        return refusal(host_name, event_name, payload, f"{cause} (decision {ruling.id})" if ruling.id else cause)
