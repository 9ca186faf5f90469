"""The sessions of agents that only have hooks: starting their mods, giving them a deadline, and ending them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from modgate_adapter.hosts.base import BLOCKING, Answer, Hook, Host
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.modhost.sessions import CHAIN_SECONDS, END_SECONDS, Sessions
from modgate_adapter.modhost.via_hooks.beside import Beside
from modgate_adapter.modhost.via_hooks.hook_host import HookHost
from modgate_adapter.modhost.via_hooks.hooked import HookedSession, withholding
from modgate_adapter.modhost.via_hooks.steering import Steering
from modgate_adapter.sessions.live import LiveSession
from modgate_engine.mods.values import printable


@dataclass(frozen=True)
class Visit:
    """One hook call in its session."""

    session: LiveSession
    host: Host
    hook: Hook
    entry: str
    """The settings entry that fired. An agent that reads another agent's settings fires two for one event."""
    environment: Sequence[str]
    deadline: float


class HookedSessions:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._hooked: dict[LiveSession, HookedSession] = {}
        self._side_folders: set[str] = set()

    def arrive(self, host: Host, hook: Hook, entry: str, environment: Sequence[str]) -> Visit:
        """Mark the session as live. The mods' deadline counts from here, so that it includes the gate's time."""
        deadline = asyncio.get_running_loop().time() + CHAIN_SECONDS
        return Visit(self._sessions.live.touch(hook.event), host, hook, entry, environment, deadline)

    async def answer(self, visit: Visit, gate: Answer) -> Answer:
        """What the session's mods make of the gate's answer. Without mods it is that answer."""
        answer, masking = gate, self._sessions.guard.masking
        if visit.hook.event.cwd in self._side_folders:
            if visit.hook.moment == "before_tool":
                answer = replace(gate, effect="deny", reason="A model that answers a mod has no tools.")
        elif mods := self._mods_of(visit):
            try:
                async with asyncio.timeout_at(visit.deadline):
                    answer = await mods.answer(visit.host, visit.hook, visit.entry, gate)
            except Exception as error:
                answer = self._without_mods(visit.hook, gate, error)
            answer = mods.with_messages(answer)
            answer.context = await masking.masked(answer.context)
            if answer.effect == "deny":
                answer.reason = await masking.masked(printable(answer.reason))
        if visit.hook.moment == "session_end":
            await self._end(visit.session, visit.hook.text or "other")
        return answer

    async def end_abandoned(self) -> None:
        for session in self._sessions.live.abandoned():
            await self._end(session, "other")

    def _mods_of(self, visit: Visit) -> HookedSession | None:
        engine, session = self._sessions.engine(), visit.session
        if engine and session not in self._hooked and visit.hook.moment != "session_end":
            from modgate_adapter.modstore.moving import warning

            env = {name: value for name, _, value in (pair.partition("=") for pair in visit.environment) if name}
            gives = for_mods(visit.host.name)
            place = env, self._sessions.guard.home.user, Path(session.cwd)
            beside = Beside(gives, env, place[1], session.cwd, self._side_folders)
            figures = partial(gives.status_figures, self._sessions.guard.home.state, visit.hook.event.session)
            steering = Steering(gives.remote(env, place[1], visit.hook.event.session)) if gives.remote else None
            agent = HookHost(visit.host, gives.settings_files(*place), beside, figures, steering)
            agent.runs_itself = {mod.name: warning(visit.host, mod) for mod in gives.own_mods(*place)}
            flow = self._sessions.begin(engine, session, agent, env, gives.is_interactive(env))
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
