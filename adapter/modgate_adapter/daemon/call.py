"""The way of one hook call, from the agent's payload to our reply. Start reading here."""

import asyncio
import json
from collections.abc import Sequence

from modgate_adapter.guard.approving import hook_entry
from modgate_adapter.guard.guard import Guard
from modgate_adapter.hosts.base import BLOCKING, Answer
from modgate_adapter.hosts.registry import read_hook, refusal
from modgate_adapter.modhost.via_hooks.hooked_sessions import HookedSessions
from modgate_adapter.sessions.projects import SessionProjects
from modgate_adapter.transport.client import Reply
from modgate_engine.errors import InputError
from modgate_engine.events import Event


class Calls:
    def __init__(self, guard: Guard, mods: HookedSessions) -> None:
        self._guard, self._mods = guard, mods
        self._projects = SessionProjects(guard.recorder.ledger)

    async def reply(self, host_name: str, event_name: str, environment: Sequence[str], payload: bytes) -> Reply:
        """Answer one hook call.

        `environment` holds the agent's variables, each as `NAME=value`. Mods read them, and the facts use them to
        tell which cluster, account or registry a command would reach.
        """
        # The host's codec turns the payload into a neutral event.
        try:
            host, hook = read_hook(host_name, event_name, payload, environment)
        except InputError as error:
            return await self._refuse(host_name, event_name, payload, str(error))
        sent = self._projects.placed(host, hook)
        # If the agent writes back a file whose secrets were masked, the real values replace the placeholders here,
        # so that the gate judges what will really be written.
        hook = await self._guard.masking.restored_hook(host, sent)
        hook_entry.set(entry := f"{host_name} {event_name}")
        visit = self._mods.arrive(host, hook, entry, environment)

        # If this hook shows how an earlier call ended, the guard records that outcome.
        if hook.moment == "after_tool":
            await self._guard.finished(hook.event, "failed" if hook.failed else "ran", hook.milliseconds)
        elif hook.moment in ("stop", "session_end", "prompt"):
            await self._guard.turn_ended(hook.event)

        # The gate decides a tool call or a prompt, and the ledger signs the decision.
        answer = Answer()
        if hook.moment in BLOCKING:
            host_asks = "ask" in host.abilities and hook.moment == "before_tool"
            answer = await self._guard.answer(hook.event, host_asks)

        # The mods run unless the gate denied. Each of their effects and rewrites goes through the guard again.
        if answer.effect != "deny":
            answer = await self._mods.answer(visit, answer)
        if hook is not sent and answer.input is None:
            answer.input = hook.event.input

        # Secrets in the tool's result are masked before the model reads it.
        if hook.moment == "after_tool":
            await self._guard.masking.mask_answer(hook, answer)

        # The host's codec turns the answer into the agent's own form.
        return 0, json.dumps(host.encode(hook, answer)).encode() + b"\n", b""

    async def _refuse(self, host_name: str, event_name: str, payload: bytes, cause: str) -> Reply:
        """Answer a payload that cannot be read. If that blocks a call, the block is recorded."""
        reply = refusal(host_name, event_name, payload, cause)
        if reply[0] == 0:
            return reply
        event = Event(cwd="", host=host_name[:64])
        ruling = await asyncio.to_thread(self._guard.refuse, event, cause)
        self._guard.screens.decided(event, ruling)
        if ruling.delivered == "pass":
            return 0, b"{}\n", b""
        return refusal(host_name, event_name, payload, f"{cause} (decision {ruling.id})" if ruling.id else cause)
