"""The way of a tool call beneath the `tool.call` hooks, whether the agent, a mod or a test made the call."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from modgate_engine.mods.types import ModEvent, Object, Result, Value
from modgate_engine.mods.values import defined

if TYPE_CHECKING:
    from modgate_engine.mods.dispatch.dispatcher import Dispatcher
    from modgate_engine.mods.dispatch.links import Link, Origin

ENVELOPE = ("tool", "tool_use_id", "agentId")
"""The keys of a call's event that are not arguments of the tool."""

Step = Callable[[ModEvent], Awaitable[Result]]


def arguments_of(e: Mapping[str, Value]) -> Object:
    return {key: value for key, value in e.items() if key not in ENVELOPE}


def objection(result: Mapping[str, Value]) -> str | None:
    """Why a `classic.*` result blocks or ends the turn, if it does."""
    if "block" in result:
        return str(result["block"]) or "A mod blocked this."
    return str(result.get("stopReason") or "A mod ended the turn.") if result.get("preventContinuation") else None


@dataclass
class Stopped(Exception):
    """The tool does not run. `by` is the mod that said so in its hook on `event`, if a mod did."""

    reason: str
    event: str = ""
    by: "Link | None" = None


class Passage(ABC):
    """One try at running a tool. Each step may object to the call, and none can lift the gate's objection."""

    def __init__(self, e: ModEvent) -> None:
        self.e = e
        """The call, as the steps so far have rewritten it."""
        self.envelope = {key: e[key] for key in ENVELOPE if key in e}
        self.before: Result = {}
        """What the hooks on `classic.PreToolUse` answered."""

    async def run(self) -> Result:
        try:
            await self._pre_tool_use()
            await self.permit()
        except Stopped as stop:
            return self.refusal(stop)
        return await self.finish(await self._run_once())

    async def permit(self) -> None:
        """Have the gate, then the hooks on `tool.check`, then the user say whether the call runs. Raises Stopped."""
        gate_asks = await self.decide()
        question = gate_asks or self.before.get("ask")

        async def as_the_hooks_said(_: ModEvent) -> Result:
            hook = {"hook": "PreToolUse"} if "ask" in self.before or self.before.get("allow") else {}
            return ({"decision": "allow"} if question is None else {"decision": "ask", "reason": question}) | hook

        verdict, by = await self.send("tool.check", {**self.envelope, "input": self.arguments}, as_the_hooks_said)
        if verdict["decision"] == "deny":
            raise Stopped(verdict.get("reason") or "", "tool.check", by)
        if verdict["decision"] == "ask" and gate_asks is None:
            await self.ask(verdict.get("reason") or "", by)

    @property
    def arguments(self) -> Mapping[str, Value]:
        return arguments_of(self.e)

    @abstractmethod
    async def send(self, event: str, e: ModEvent, bottom: Step) -> tuple[Result, "Link | None"]:
        """Raise an event. Returns its result, and the outermost mod that changed it."""

    async def decide(self) -> str | None:
        """Have the gate decide the call as it is now. Returns the gate's question, if it asks. Raises Stopped."""
        return None

    @abstractmethod
    async def ask(self, question: str, by: "Link | None") -> None:
        """Put a mod's question about the call to the user. Raises Stopped unless the call may go on."""

    @abstractmethod
    async def execute(self) -> Result:
        """Run the tool."""

    @abstractmethod
    def refusal(self, stop: Stopped) -> Result:
        """What `next` resolves when the tool does not run."""

    async def finish(self, result: Result) -> Result:
        """Do what follows the tool."""
        return result

    async def _pre_tool_use(self) -> None:
        rewrites = [self.e]

        async def take_rewrite(passed: ModEvent) -> Result:
            rewrites.append(passed)
            return {}

        self.before, by = await self.send("classic.PreToolUse", self.e, take_rewrite)
        if (reason := self.before.get("deny", objection(self.before))) is not None:
            raise Stopped(reason, "classic.PreToolUse", by)
        self.e = self.before.get("updatedInput", rewrites[-1]) | self.envelope

    async def _run_once(self) -> Result:
        has_run = False

        async def run_tool(_: ModEvent) -> Result:
            nonlocal has_run
            if has_run:
                return {"deny": "a tool.run hook may call next only once"}
            has_run = True
            return await self.execute()

        return (await self.send("tool.run", self.e, run_tool))[0]


class UnattendedPassage(Passage):
    """A call that a mod or a test made. Nobody can be asked about it, and its errors are worded as Claude Code's.

    Without `may_ask`, a question does not stop the call.
    """

    def __init__(
        self, session: "Dispatcher", e: ModEvent, origin: "Origin", tool: Step, *, may_ask: bool = True
    ) -> None:
        super().__init__(e)
        self._session, self._origin, self._tool, self._may_ask = session, origin, tool, may_ask

    async def send(self, event: str, e: ModEvent, bottom: Step) -> tuple[Result, "Link | None"]:
        if event == "classic.PreToolUse":
            e = {key: value for key, value in e.items() if key != "agentId"}
        dispatch = self._session.dispatch(event, lambda passed, _: bottom(passed), self._origin)
        result = await dispatch.run(e)
        return result if event == "tool.run" else defined(result), next(iter(dispatch.answered_by), None)

    async def ask(self, question: str, by: "Link | None") -> None:
        if self._may_ask:
            raise Stopped(f"Permission to use {self.e['tool']} has been denied.")

    async def execute(self) -> Result:
        return await self._tool(self.e)

    def refusal(self, stop: Stopped) -> Result:
        text = stop.reason
        if stop.event == "tool.check" and stop.by and not (text and stop.by.tier == "builtin"):
            text = f"Permission to use {self.e['tool']} denied by plugin {stop.by.name}" + (f": {text}" if text else "")
        return {"ref": 1, "result": f"Error: {text}", "text": text, "isError": True}
