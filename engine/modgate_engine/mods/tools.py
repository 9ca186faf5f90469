"""The way of a tool call beneath the `tool.call` hooks, where it is the engine that runs the tool."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from modgate_engine.mods.links import Origin
from modgate_engine.mods.values import defined

if TYPE_CHECKING:
    from modgate_engine.mods.session import ModSession

ENVELOPE = ("tool", "tool_use_id", "agentId")

Event = dict[str, Any]


def arguments_of(e: Event) -> Event:
    return {key: value for key, value in e.items() if key not in ENVELOPE}


def _error(text: str) -> Event:
    return {"ref": 1, "result": f"Error: {text}", "text": text, "isError": True}


async def check_and_run(
    session: "ModSession", e: Event, origin: Origin, run: Callable[[Event], Awaitable[Any]], *, may_ask: bool = True
) -> Any:
    """Raise `classic.PreToolUse`, `tool.check` and `tool.run`, with `run` at the bottom of the last.

    Nobody is there to answer an `ask`, so it stops the call. Without `may_ask`, `classic.PreToolUse` cannot ask.
    """
    envelope = {key: e[key] for key in ENVELOPE if key in e}

    async def note_rewrite(passed: Event, _: object) -> Event:
        nonlocal e
        e = passed | envelope
        return {}

    flat = {key: value for key, value in e.items() if key != "agentId"}
    before = defined(await session.dispatch("classic.PreToolUse", note_rewrite, origin).run(flat))
    if (reason := before.get("deny", before.get("block"))) is not None:
        return _error(reason)
    if "updatedInput" in before:
        e = before["updatedInput"] | envelope

    async def as_the_hooks_said(*_: object) -> Event:
        if "ask" in before and may_ask:
            return {"decision": "ask", "reason": before["ask"], "hook": "PreToolUse"}
        return {"decision": "allow"} | ({"hook": "PreToolUse"} if before.get("allow") else {})

    checking = session.dispatch("tool.check", as_the_hooks_said, origin)
    verdict = defined(await checking.run({**envelope, "input": arguments_of(e)}))
    if verdict["decision"] == "ask":
        return _error(f"Permission to use {e['tool']} has been denied.")
    if verdict["decision"] == "deny":
        by, reason = checking.answered_by[0], verdict.get("reason")
        if reason and by.tier == "builtin":
            return _error(reason)
        return _error(f"Permission to use {e['tool']} denied by plugin {by.name}" + (f": {reason}" if reason else ""))

    has_run = False

    async def run_once(passed: Event, _: object) -> Any:
        nonlocal has_run
        if has_run:
            return {"deny": "a tool.run hook may call next only once"}
        has_run = True
        return await run(passed)

    return await session.dispatch("tool.run", run_once, origin).run(e)
