"""`$.session.send`: a message for a subagent of this session, or for another session on this machine."""

import asyncio

from modgate_engine.mods.api.arguments import SESSION_ADDRESS
from modgate_engine.mods.api.call import Call, message
from modgate_engine.mods.api.members import member
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import ModEvent, Object, Result
from modgate_engine.redaction import mask_secrets


@member("session.send")
async def send(call: Call, to: str, text: str) -> object:
    await call.gate(*_addressed(to, text))
    host, subagents = call.session.host, call.session.conversation.subagents
    try:
        if to.startswith(SESSION_ADDRESS):
            await _to_session(call, to.removeprefix(SESSION_ADDRESS), text)
        elif "$.session.send" not in host.abilities:
            raise Rejection(f"{host.name} takes no message for a subagent.")
        else:
            own_id = next((id for id in subagents.rows if subagents.id_for_mods(id) == to), to)
            await call.ask_host(call.member, {"to": own_id, "text": await asyncio.to_thread(mask_secrets, text)})
    except Rejection as error:
        return {"isDelivered": False, "reason": str(error)}
    return {"isDelivered": True}


def _addressed(to: str, text: str) -> tuple[str, Object]:
    tool, input = message(text)
    return tool, input | {"to": to}


async def _to_session(call: Call, id: str, text: str) -> None:
    other = call.session.other_session(id)
    if other is None or "$.prompt.submit" not in other.host.abilities:
        raise Rejection(f"No other session {id[:100]} is running that takes a message.")
    # The other session may be in another project, with rules of its own.
    await other.gate(call.mod, call.member, *_addressed(SESSION_ADDRESS + id, text))

    async def queued(e: ModEvent, _: object) -> Result:
        sender = f'Message from the "{call.mod.name}" mod in the session {call.session.id}, and not from the user:'
        masked = await asyncio.to_thread(mask_secrets, e["text"])
        await other.host.serve("$.prompt.submit", {"text": f"{sender}\n{masked}"}, call.mod.name)
        return {"text": e["text"]}

    arrival = {"origin": {"kind": "peer", "plugin": call.mod.name}, "text": text}
    await other.dispatch("session.receive", queued).run(arrival)
