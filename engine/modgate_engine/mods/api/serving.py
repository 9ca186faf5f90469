"""The way of a `$` call: it is raised as an event, so that other mods hear it, and what they let through is served."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from modgate_engine.mods.api import (
    agent,
    agent_types,
    arguments,
    audio,
    basics,
    config,
    files,
    http,
    messages,
    model,
    processes,
    stand_ins,
    ui,
)
from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import MEMBERS
from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.dispatch.links import Emit, Link
from modgate_engine.mods.dispatch.mod import Request
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.spec import shapes, support
from modgate_engine.mods.types import (
    Result,
    Value,
)
from modgate_engine.mods.values import UNDEFINED

SERVERS = (agent, agent_types, audio, basics, config, files, http, messages, model, processes, stand_ins, ui)
"""Importing each of these modules declares the members that it serves."""

_HOST_MAY_SERVE = tuple(f"session.{verb}" for verb in ("id", "cwd", "root", "turns", "version", "repo", "machine"))
"""The engine answers these only where the agent does not."""
_VOID = ("store.set", "store.delete", "clock.sleep")
_WOULD_WAIT_ON = {
    "prompt.submit": ("command.run", "tool.call"),
    "command.run": ("command.run",),
    "session.compact": ("prompt.submit", "turn.start", "tool.call"),
}

Serve = Callable[[Call, str, Value], Awaitable[Value]]


async def make(session: Scope, request: Request, serve: Serve) -> Value:
    """What the mod's call resolves. Raises Rejection."""
    member, args = request.member, request.args
    call = Call(session, request.mod, member, request.origin, request.inside, request.emit)
    if member == "dispose":
        return session.registry.dispose(call.mod.name, *map(str, args))
    if f"$.{member}" not in support.TABLE and member not in session.provided:
        raise Rejection(f"no implementation for {member[:100]}", "TypeError")
    if withholder := session.withheld.get(member.split(".")[0]):
        raise Rejection(f"$.{member}: removed by plugin `{withholder.name}`")
    try:
        _check_timing(call)
        event, e = arguments.event_of(member, args, call.mod.name, session.cwd)
        if event == "state.set":
            e["previous"] = session.state.read(e)[0]
        elif event == "config.set":
            e |= config.before_change(session, e.get("key"))
    except Rejection as error:
        raise Rejection(f"{call.mod.name}: $.{member}: {error}") from None

    async def bottom(e: Value, emit: Emit | None) -> Value:
        try:
            return await serve(replace(call, emit=emit), event, e)
        except Refusal as refusal:
            raise Rejection(f"{call.mod.name}: $.{member}: {refusal}") from None

    emit = call.emit if event in shapes.STREAMS else None
    result = await session.dispatch(event, bottom, call.origin, _audience(call, e)).run(e, emit)
    if member == "ui.ask":
        return _answer_to(call, e["questions"][0]["question"], result)
    if member == "prompt.fill":
        return {"text": "", "cursor": 0, **result}
    if event in shapes.EVENTS:
        return result
    if isinstance(result.get("deny"), str):
        raise Rejection(f"{call.mod.name}: $.{member}: {result['deny']}")
    is_void = event in _VOID and "ifVersion" not in e
    return UNDEFINED if is_void else result["value"]


async def serve(call: Call, event: str, e: Value) -> Value:
    """The bottom of the chain: the result of the event that `call` raised, once every hook has let it through."""
    if provider := call.session.provided.get(event):
        await provider.ready()
        return {"value": await provider.realm.request("provide", member=event, e=e)}
    if support.TABLE[f"$.{event}"].by == "excluded":
        raise Rejection(f"no implementation for {event}")
    knows_better = event in _HOST_MAY_SERVE and f"$.{event}" in call.session.host.abilities
    value = await (MEMBERS[event](call, e) if event in MEMBERS and not knows_better else call.ask_host(event, e))
    if event not in shapes.EVENTS:
        return {"value": value}
    return value if isinstance(value, dict) else shapes.EVENTS[event].neutral(e)


def _check_timing(call: Call) -> None:
    if call.inside in _WOULD_WAIT_ON.get(call.member, ()):
        raise Rejection(f"called from a {call.inside} hook, it would wait on the turn that this hook is holding")
    if call.member == "state.set" and call.inside == "ui.render":
        raise Rejection("denied: it was made while ui.render runs, and drawing is pure. Write from a handler instead")


def _audience(call: Call, e: Value) -> list[Link]:
    links = call.session.links
    if call.session.settings.call_reach == "earlier" and call.mod in links:
        # A later mod still serves the tool or command that it registered.
        owner = call.session.registry.owner_of(call.member, e)
        position = links.index(call.mod)
        links = [link for at, link in enumerate(links) if at <= position or link.name == owner]
    if call.mod.tier == "prepend":
        return [link for link in links if link.tier != "user"]
    return links


def _answer_to(call: Call, question: str, result: Result) -> Value:
    record = result.get("result")
    answers = record.get("answers") if isinstance(record, dict) and not result.get("isError") else None
    if (answer := answers.get(question, UNDEFINED) if isinstance(answers, dict) else UNDEFINED) is UNDEFINED:
        why = result.get("deny") or result.get("text") or "it was dismissed"
        raise Rejection(f"{call.mod.name}: $.ui.ask: no answer ({why})")
    return ", ".join(map(str, answer)) if isinstance(answer, list) else answer
