"""The system prompt and the tools of an agent with a plugin, as mods leave them for a turn."""

from modgate_adapter.modhost.flow import Flow
from modgate_adapter.modhost.via_plugin.plugin_host import PluginHost
from modgate_adapter.modhost.via_plugin.requests import Compose, Named
from modgate_engine.mods.types import ModEvent, Object, Result


async def compose(flow: Flow, agent: PluginHost, sent: Compose) -> Object:
    """Has `sections` and `tools` only if they differ from those that were sent."""
    tools = [described for tool in sent.tools if (described := await _described(flow, agent, tool))]
    reply: Object = {}
    if tools != sent.tools:
        reply["tools"] = [tool.model_dump() for tool in tools]
    if (sections := await _sections(flow, agent, sent, tools)) != sent.sections:
        texts = await flow.guard.masking.masked([section.text for section in sections])
        reply["sections"] = [{"name": one.name, "text": text} for one, text in zip(sections, texts, strict=True)]
    return reply


async def _described(flow: Flow, agent: PluginHost, tool: Named) -> Named | None:
    mods, name = flow.mods, agent.name_for_mods(tool.name)
    if mods.hears("tool.offer") and not (await mods.raise_event("tool.offer", {"tool": name}))["isOffered"]:
        return None
    if not mods.hears("tool.describe") or tool.name in mods.tools:  # A mod's own was described as it registered.
        return tool
    described = await mods.raise_event("tool.describe", {"tool": name, "description": tool.text})
    return Named(name=tool.name, text=described["description"])


async def _sections(flow: Flow, agent: PluginHost, sent: Compose, tools: list[Named]) -> list[Named]:
    async def own_sections(_: ModEvent) -> Result:
        sections = []
        for section in sent.sections:
            e = {"name": section.name, "text": section.text}
            left = await flow.mods.raise_event("prompt.section", e) if flow.mods.hears("prompt.section") else e
            if left["text"] is not None:
                sections.append({"id": section.name, "text": left["text"], "scope": "shared"})
        return {"sections": sections}

    e = flow.mods.derived.composing() | {"model": sent.model, "promptModel": sent.model}
    e["tools"] = [agent.name_for_mods(tool.name) for tool in tools]
    parts = (await flow.mods.raise_event("prompt.compose", e, own_sections))["sections"]
    return [
        Named(name=str(part.get("id")), text=part["text"])
        for part in parts
        if isinstance(part, dict) and isinstance(part.get("text"), str)
    ]
