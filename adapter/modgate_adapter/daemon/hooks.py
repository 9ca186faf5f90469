"""The way of one hook call: decode, decide and record, encode."""

import asyncio
import json
from collections import deque
from collections.abc import Sequence
from typing import Any

from modgate_adapter import messages
from modgate_adapter.guard import Guard, Ruling
from modgate_adapter.hosts import Reply, find_host, refusal
from modgate_adapter.hosts.base import BLOCKING, Answer, Hook, Host, parse_payload
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.redaction import mask_secrets


class Hooks:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._told: deque[tuple[str, str]] = deque(maxlen=256)

    async def reply(self, host_name: str, event_name: str, environment: Sequence[str], payload: bytes) -> Reply:
        """`environment` is the agent's, as `NAME=value`. It is for mods alone: no decision reads it."""
        try:
            host = find_host(host_name)
            hook = host.decode(parse_payload(payload), event_name)
        except InputError as error:
            return await self._refuse(host_name, event_name, payload, str(error))
        answer = await self.answer(host, hook)
        return 0, json.dumps(host.encode(hook, answer)).encode() + b"\n", b""

    async def answer(self, host: Host, hook: Hook) -> Answer:
        if hook.moment in BLOCKING:
            can_ask = "ask" in host.abilities and hook.moment == "before_tool"
            return self._answer_for(await asyncio.to_thread(self._guard.decide, hook.event, can_ask), hook.event)
        if hook.moment == "after_tool" and self._guard.config.get().secrets.mask_output:
            masked = await asyncio.to_thread(_masked, hook.result)
            return Answer(result=None if masked == hook.result else masked)
        return Answer()

    def _answer_for(self, ruling: Ruling, event: Event) -> Answer:
        answer = Answer(effect=ruling.delivered, notices=messages.warnings(ruling))
        if ruling.delivered != "pass":
            answer.reason = messages.stop_message(ruling)
        if ruling.untrusted and (event.session, ruling.untrusted) not in self._told:
            self._told.append((event.session, ruling.untrusted))
            answer.notices.append(f"modgate: {ruling.untrusted}")
        return answer

    async def _refuse(self, host_name: str, event_name: str, payload: bytes, cause: str) -> Reply:
        reply = refusal(host_name, event_name, payload, cause)
        if reply[0] == 0:
            return reply
        ruling = await asyncio.to_thread(self._guard.refuse, Event(cwd="", host=host_name[:64]), cause)
        if ruling.delivered == "pass":
            return 0, b"{}\n", b""
        return refusal(host_name, event_name, payload, f"{cause} (decision {ruling.id})" if ruling.id else cause)


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return mask_secrets(value) if isinstance(value, str) else value
