"""The bottom of each `$` call: what happens once every hook has let it through."""

from typing import Any

from modgate_engine.mods import shapes, support
from modgate_engine.mods.api import agent, basics, files, http, model, processes, ui  # noqa: F401
from modgate_engine.mods.api.members import MEMBERS
from modgate_engine.mods.calls import Call
from modgate_engine.mods.errors import Rejection


async def serve(call: Call, event: str, e: Any) -> Any:
    """The result of the event that `call` raised."""
    if provider := call.session.roster.provided.get(event):
        await provider.ready()
        return {"value": await provider.realm.request("provide", member=event, e=e)}
    if support.TABLE[f"$.{event}"].by == "excluded":
        raise Rejection(f"no implementation for {event}")
    knows_better = event.startswith("session.") and f"$.{event}" in call.session.host.abilities
    value = await (MEMBERS[event](call, e) if event in MEMBERS and not knows_better else call.ask_host(event, e))
    if event not in shapes.EVENTS:
        return {"value": value}
    return value if isinstance(value, dict) else shapes.EVENTS[event].neutral(e)
