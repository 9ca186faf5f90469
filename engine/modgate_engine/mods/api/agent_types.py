"""Types of subagent that mods define. No agent takes a new type in mid-session, so a task's first line names one."""

import re

from modgate_engine.mods.api import arguments
from modgate_engine.mods.api.call import Call, message
from modgate_engine.mods.api.members import member
from modgate_engine.mods.api.registry import Entry, Registry, agent_name
from modgate_engine.mods.types import ModEvent, Value

_FIRST_LINE = re.compile(r"\s*Agent type: (\S+)[ \t]*(?:\n|$)")


@member("agent.register")
async def register(
    call: Call,
    name: str,
    description: str,
    prompt: str,
    tools: list[str] | None = None,
    disallowed_tools: list[str] | None = None,
    model: str | None = None,
) -> object:
    arguments.check_name(name)
    await call.gate(*message(name, description, prompt))
    registry, full_name = call.session.registry, agent_name(call.mod.name, name)
    entry = {"name": full_name, "description": description, "prompt": prompt, "model": model, "plugin": call.mod.name}
    registry.add(registry.agents, full_name, entry | {"tools": tools, "disallowedTools": disallowed_tools or []})
    return {"agent": full_name}


def listing(kind: Entry) -> str:
    """How the model learns of a type."""
    return (
        f"There is a further type of subagent, {kind['name']}: {kind['description']}\n"
        f'To use it, start a subagent of the default type, with "Agent type: {kind["name"]}" as its task\'s first line.'
    )


def named_in(registry: Registry, task: Value) -> Entry | None:
    first = _FIRST_LINE.match(task) if isinstance(task, str) else None
    return registry.agents.get(first[1]) if first else None


def briefed(registry: Registry, call: ModEvent) -> ModEvent:
    """A call of `Agent` for a mod's type, as a call for the default type with the mod's instructions and model."""
    if (kind := registry.agents.get(str(call.get("subagent_type")))) is None:
        return call
    task = str(call.get("prompt", ""))
    task = _FIRST_LINE.sub("", task, count=1) if named_in(registry, task) else task
    rest = {key: value for key, value in call.items() if key != "subagent_type"}
    model = {"model": kind["model"]} if kind["model"] not in (None, "inherit") else {}
    return model | rest | {"prompt": f"Agent type: {kind['name']}\n\n{kind['prompt']}\n\nYour task:\n{task}"}


def may_call(kind: Entry, tool: str) -> bool:
    def lists(names: list[str]) -> bool:
        return any(name in ("*", tool) or tool.startswith(f"{name.removesuffix('__*')}__") for name in names)

    return (kind["tools"] is None or lists(kind["tools"])) and not lists(kind["disallowedTools"])
