"""One `$` call: it is raised as an event, so that other mods hear it, and what they let through is served."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from modgate_engine.events import Event, ModCall
from modgate_engine.mods import arguments, shapes, support
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.links import Emit, Link, Origin
from modgate_engine.mods.values import UNDEFINED, plain

if TYPE_CHECKING:
    from modgate_engine.mods.mod import Mod
    from modgate_engine.mods.session import ModSession

_VOID = ("store.set", "store.delete", "clock.sleep")
_WOULD_WAIT_ON = {"prompt.submit": ("command.run", "tool.call"), "command.run": ("command.run",)}


@dataclass(frozen=True)
class Call:
    session: "ModSession"
    mod: "Mod"
    member: str
    origin: Origin
    inside: str = ""
    """The event of the hook that is making the call."""
    emit: Emit | None = None

    async def gate(self, tool: str, input: dict[str, Any]) -> None:
        """Have an effect decided and recorded. Raises Refusal unless it passes."""
        session = self.session
        event = Event(
            tool,
            plain(input),
            cwd=session.cwd,
            kind="mod",
            host=session.host.name,
            session=session.id,
            stage="effect",
            mod=ModCall(self.mod.name, self.member),
        )
        # One at a time, so that a busy mod never builds a queue in front of an agent's call.
        async with self.mod.turn_at_gate:
            decision = await session.decide(event)
        if decision.effect != "pass":
            stops = [finding for finding in decision.findings if finding.effect != "warn"]
            reasons = " ".join(f"{finding.reason} ({finding.id})" for finding in stops) or "The gate stopped it."
            raise Refusal(reasons if decision.effect == "deny" else f"{reasons} Nobody could be asked to approve it.")

    async def ask_host(self, member: str, e: dict[str, Any], effect: tuple[str, dict[str, Any]] | None = None) -> Any:
        """Have the host serve a member, once the gate has passed its `effect`: a tool and an input.

        Raises Rejection, with the host's name, if the host lacks the ability.
        """
        host = self.session.host
        if f"$.{member}" not in host.abilities:
            # A mod that catches this would seem to work, even a guard that then lets every call by.
            gap = f"{self.mod.name} called $.{member}, which {host.name} cannot serve, so it may not do its job."
            self.session.report(self.mod.name, f"$.{member}", gap)
            raise Rejection(f"{self.mod.name}: $.{self.member}: {host.name} cannot serve $.{member}")
        if effect is not None:
            await self.gate(*effect)
        with self.session.waiting_on_host.running():
            return await host.serve(f"$.{member}", plain(e), self.mod.name)


async def make(call: Call, args: list[Any]) -> Any:
    """What the mod's call resolves. Raises Rejection."""
    session, member = call.session, call.member
    if member == "dispose":
        return session.registry.dispose(call.mod.name, *map(str, args))
    if f"$.{member}" not in support.TABLE and member not in session.roster.provided:
        raise Rejection(f"no implementation for {member[:100]}", "TypeError")
    try:
        _check_timing(call)
        event, e = arguments.event_of(member, args, call.mod.name, session.cwd)
        if event == "state.set":
            e["previous"] = session.state.read(e)[0]
    except Rejection as error:
        raise Rejection(f"{call.mod.name}: $.{member}: {error}") from None

    async def bottom(e: Any, emit: Emit | None) -> Any:
        try:
            return await session.serve(Call(session, call.mod, member, call.origin, call.inside, emit), event, e)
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


def _check_timing(call: Call) -> None:
    if call.inside in _WOULD_WAIT_ON.get(call.member, ()):
        raise Rejection(f"called from a {call.inside} hook, it would wait on the turn that this hook is holding")
    if call.member == "state.set" and call.inside == "ui.render":
        raise Rejection("denied: it was made while ui.render runs, and drawing is pure. Write from a handler instead")


def _audience(call: Call, e: Any) -> list[Link]:
    links = call.session.links
    if call.session.settings.call_reach == "earlier" and call.mod in links:
        # A later mod still serves the tool or command that it registered.
        owner = call.session.registry.owner_of(call.member, e)
        position = links.index(call.mod)
        links = [link for at, link in enumerate(links) if at <= position or link.name == owner]
    if call.mod.tier == "prepend":
        return [link for link in links if link.tier != "user"]
    return links


def _answer_to(call: Call, question: str, result: dict[str, Any]) -> Any:
    record = result.get("result")
    answers = record.get("answers") if isinstance(record, dict) and not result.get("isError") else None
    if (answer := answers.get(question, UNDEFINED) if isinstance(answers, dict) else UNDEFINED) is UNDEFINED:
        why = result.get("deny") or result.get("text") or "it was dismissed"
        raise Rejection(f"{call.mod.name}: $.ui.ask: no answer ({why})")
    return ", ".join(map(str, answer)) if isinstance(answer, list) else answer
