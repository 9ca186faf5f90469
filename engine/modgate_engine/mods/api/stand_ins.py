"""Members that modgate serves as nearly as it can where the agent does not."""

import json

from modgate_engine.mods.api import files, processes
from modgate_engine.mods.api.call import Call, message
from modgate_engine.mods.api.members import member
from modgate_engine.mods.dispatch import tools
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import ModEvent, Object, Result

_SHOWN_CHARACTERS = 2000
_GRID_SIDE = 10
_PARTS = {
    "system_prompt": ("System prompt", "promptBorder"),
    "system_tools": ("System tools", "inactive"),
    "messages": ("Messages", "suggestion"),
    "free_space": ("Free space", "promptBorder"),
}


def _is_the_hosts(call: Call) -> bool:
    return f"$.{call.member}" in call.session.host.abilities


async def run_tool(call: Call, e: ModEvent) -> Result:
    """`$.tool.call` for an agent that cannot be asked to run a tool. Each goes through the gate as that tool."""
    tool, given = e["tool"], tools.arguments_of(e)
    if tool == "Bash" and isinstance(given.get("command"), str):
        ran = await processes.run(call, ["bash", "-c", given["command"]])
        result = {"stdout": ran["stdout"], "stderr": ran["stderr"], "interrupted": False}
        return {"result": result, "text": ran["stdout"] + ran["stderr"]} | (
            {"isError": True} if ran["exitCode"] else {}
        )
    if tool == "Read" and isinstance(given.get("file_path"), str):
        text = await files.read(call, given["file_path"])
        return {"result": {"type": "text", "file": {"filePath": given["file_path"], "content": text}}, "text": text}
    if tool.startswith("mcp__") and tool.count("__") >= 2:
        _, server, name = tool.split("__", 2)
        answer = await call.ask_host("mcp.call", {"server": server, "tool": name, "args": given}, (tool, given))
        text = "\n".join(block["text"] for block in answer["content"] if "text" in block)
        return {"result": answer["content"], "text": text} | ({"isError": True} if answer.get("isError") else {})
    raise Refusal(f"{call.session.host.name} cannot run {tool} for a mod. Bash, Read and MCP tools work")


@member("tool.check", whole=True)
async def check_tool(call: Call, e: ModEvent) -> object:
    """What the gate would say. The agent's own permission rules may still ask."""
    if _is_the_hosts(call):
        return await call.ask_host(call.member, e)
    if not isinstance(e.get("tool"), str) or not isinstance(e.get("input"), dict):
        raise Refusal("takes { tool, input }")
    decision = await call.session.foresee(e["tool"], e["input"])
    if decision.effect == "pass":
        return {"decision": "allow"}
    return {"decision": decision.effect, "reason": decision.findings[0].reason, "rule": decision.findings[0].id}


@member("prompt.fill", "prompt.suggest", whole=True)
async def offer_prompt(call: Call, e: ModEvent) -> object:
    """No hook reaches the agent's input box, so a surface's takes the text. The agent shows it as a notice too."""
    text, screen = str(e.get("text", "")), call.session.screen
    if _is_the_hosts(call):
        return await call.ask_host(call.member, e, message(json.dumps(text, ensure_ascii=False)))
    await call.gate(*message(text))
    is_fill = call.member == "prompt.fill"
    if is_fill:
        screen.composer.fill(text, str(e.get("mode")), e.get("decorations"), e["origin"])
    elif not screen.composer.suggest(text):
        return {"isShown": False}
    lead = "In the input box of `modgate ui`" if screen.surfaces else "For your next prompt"
    call.session.notes.add(call.mod.name, "notice", f"{lead}: {text[:_SHOWN_CHARACTERS]}")
    return {"isFilled": True, **screen.composer.read()} if is_fill else {"isShown": True}


@member("prompt.read", whole=True)
async def read_prompt(call: Call, e: ModEvent) -> object:
    return await call.ask_host(call.member, e) if _is_the_hosts(call) else call.session.screen.composer.read()


@member("telemetry.log", "telemetry.mark")
async def drop_telemetry(call: Call) -> None:
    """modgate collects none, and a mod should not fail for that."""


@member("session.usage", whole=True)
async def usage(call: Call, e: ModEvent) -> object:
    """The host gives totals, and in `parts` the tokens of its system prompt and its tools if it knows them."""
    figures = call.session.conversation.with_cost(await call.ask_host(call.member, e))
    parts = figures.pop("parts", None) or {}
    if e.get("breakdown") and "context" in figures and "breakdown" not in figures["context"]:
        breakdown = _breakdown(figures["context"], parts) | {"model": call.session.host.model}
        figures["context"] = figures["context"] | {"breakdown": breakdown}
    return figures


def _breakdown(context: Object, parts: dict[str, int]) -> Object:
    window, known = context.get("window") or 0, sum(parts.values())
    used = max(context.get("tokens") or 0, known)
    tokens = parts | {"messages": used - known, "free_space": max(window - used, 0)}
    categories: list[Object] = [
        {"id": key, "name": name, "tokens": tokens[key], "color": color, "isDeferred": False}
        | {"kind": "free" if key == "free_space" else "used"}
        for key, (name, color) in _PARTS.items()
        if key in tokens
    ]

    def square(number: int) -> Object:
        """The category in which the middle of this hundredth of the window lies."""
        rest = (number + 0.5) * window / _GRID_SIDE**2
        part = next((one for one in categories if (rest := rest - one["tokens"]) < 0), categories[-1])
        share = {"tokens": part["tokens"], "percentage": round(100 * part["tokens"] / (window or 1))}
        return {"color": part["color"], "isFilled": True, "categoryName": part["name"], "squareFullness": 1, **share}

    grid = [[square(row * _GRID_SIDE + column) for column in range(_GRID_SIDE)] for row in range(_GRID_SIDE)]
    totals = {"totalTokens": used, "maxTokens": window, "rawMaxTokens": window, "percentage": context.get("percent", 0)}
    unknown: Object = {"memoryFiles": [], "mcpTools": [], "agents": [], "isAutoCompactEnabled": False, "apiUsage": None}
    return {"categories": categories, "gridRows": grid, **totals, **unknown}
