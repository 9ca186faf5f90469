"""Tool calls whose `next` is suspended between an agent's before hook and its after hook."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from modgate_adapter.hosts.base import Answer, Hook, Host
from modgate_adapter.hosts.results import Outcome, failure
from modgate_adapter.modhost.agent_call import ToolCall
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import Result, Value

MAX_WAITING = 256
NO_RESULT = "The agent reported no result for this call. The user may have refused it."


@dataclass(kw_only=True, eq=False)
class SuspendedCall(ToolCall):
    host: Host
    hook: Hook
    is_translated: bool = False
    """Mods see the arguments of Claude Code's like of the tool, which the agent could not take back."""
    released: asyncio.Future[Answer] = field(default_factory=asyncio.Future)
    """The before hook's answer, once the mods let the tool run."""
    reported: asyncio.Future[Result] = field(default_factory=asyncio.Future)
    """What the after hook brought."""
    outcome: asyncio.Task[Outcome] = field(init=False)

    @property
    def takes_rewrite(self) -> bool:
        return "rewrite input" in self.host.abilities and not self.is_translated

    def rewritten(self, arguments: Mapping[str, Value]) -> Event:
        if not self.takes_rewrite:
            raise InputError(f"{self.host.title} takes no rewrite{' of this tool' * self.is_translated}")
        return self.host.rewritten(self.hook, arguments)

    def check_can_run(self) -> None:
        if self.released.done():
            raise Rejection(f"next() was called again, but {self.host.name} runs a tool once, between two hooks")

    async def run(self, arguments: Mapping[str, Value] | None, verdict: Answer) -> Result:
        if arguments is not None:
            self.event, verdict = self.rewritten(arguments), replace(verdict, input=arguments)
        self.released.set_result(verdict)
        return await asyncio.shield(self.reported)

    def abandon(self) -> None:
        self.is_reported = False
        self.reported.set_result(failure(NO_RESULT))

    def is_for(self, event: Event) -> bool:
        """Whether a hook names this call, as the model made it or as it was rewritten."""
        if event.call_id and self.event.call_id:
            return event.call_id == self.event.call_id
        return event.tool == self.event.tool and event.input in (self.event.input, self.hook.event.input)


class Waiting:
    """One session's suspended calls, oldest first."""

    def __init__(self) -> None:
        self._calls: list[SuspendedCall] = []

    def add(self, call: SuspendedCall) -> None:
        self._calls.append(call)
        if len(self._calls) > MAX_WAITING:
            self._calls.pop(0).abandon()

    def take(self, event: Event) -> SuspendedCall | None:
        """The call that an after hook reports on. A host without ids may have added to the input on the way."""
        found = next((call for call in self._calls if call.is_for(event)), None)
        if found is None and not event.call_id:
            same_tool = [call for call in self._calls if call.event.tool == event.tool]
            found = same_tool[0] if len(same_tool) == 1 else None
        if found:
            self._calls.remove(found)
        return found

    async def settle(self, agent_id: str | None = None) -> None:
        """Finish the chains that one agent's turn, or the whole session, left without an after hook."""
        left = [call for call in self._calls if agent_id in (None, call.agent_id)]
        self._calls = [call for call in self._calls if call not in left]
        for call in left:
            call.abandon()
        await asyncio.gather(*(call.outcome for call in left), return_exceptions=True)
