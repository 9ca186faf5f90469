"""`turn.step` for one request of an agent with a plugin. Mods choose its model and effort, and watch its reply."""

from modgate_adapter.modhost.flow import Flow, agent_field
from modgate_adapter.modhost.models import own_model
from modgate_adapter.modhost.via_plugin.plugin_host import PluginHost
from modgate_adapter.modhost.via_plugin.requests import Step
from modgate_engine.mods.dispatch.links import Emit
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import ModEvent, Result, Value


async def raise_step(flow: Flow, agent: PluginHost, sent: Step) -> None:
    place = {"turnId": flow.turn_id(sent.agent_id), "index": sent.index}
    own = flow.mods.conversation.subagents.chosen_models.get(sent.agent_id, sent.model)
    said, shown, has_run = list[str](), list[str](), False

    async def request(e: ModEvent, emit: Emit) -> Result:
        nonlocal has_run
        if has_run:
            raise Rejection(f"next() was called again, but {agent.name} makes each request once")
        has_run = True
        model = own if e["model"] == own else await own_model(flow.mods, str(e["model"])) or own
        flow.mods.conversation.subagents.uses(sent.agent_id, model, e.get("effort") or "")
        await agent.ask("step.run", stepId=sent.step_id, model=model, effort=e.get("effort") or "")
        while True:
            batch = await agent.ask("step.read", stepId=sent.step_id)
            for chunk in batch["chunks"]:
                said.extend(_text(chunk))
                await emit(chunk)
            if ending := batch.get("ending"):
                await emit({"kind": "stop", "stopReason": ending["stopReason"], "usage": ending["usage"]})
                return {**place, "answer": "".join(said), **ending}

    async def take(chunk: Value) -> None:
        shown.extend(_text(chunk))

    e = {**place, "model": own, "messageCount": sent.message_count, **agent_field(sent.agent_id)}
    await flow.mods.raise_event("turn.step", e | ({"effort": sent.effort} if sent.effort else {}), request, emit=take)
    flow.mods.derived.compare_reply("".join(said), "".join(shown))


def _text(chunk: Value) -> list[str]:
    return [str(chunk.get("text"))] if isinstance(chunk, dict) and chunk.get("kind") == "text" else []
