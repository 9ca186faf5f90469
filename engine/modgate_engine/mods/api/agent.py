"""The members that reach into the agent: its session, tools, commands and prompts."""

import asyncio
import json
import os
import re
import shutil
from typing import cast

from modgate_engine.mods.api import agent_types, arguments, stand_ins
from modgate_engine.mods.api.call import Call, message
from modgate_engine.mods.api.members import Fields, member
from modgate_engine.mods.api.processes import RunInit, collect
from modgate_engine.mods.api.registry import tool_name
from modgate_engine.mods.dispatch import tools
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.spec import shapes
from modgate_engine.mods.types import (
    AskedQuestion,
    ModEvent,
    Object,
    Result,
    Value,
)
from modgate_engine.mods.values import plain
from modgate_engine.redaction import mask_secrets

API_VERSION = "2.1.358"
"""The release of Claude Code whose mods API is served."""

_ACCOUNT_IN_URL = re.compile(r"(?<=://)[^/]*@")


class Choice(Fields):
    label: str
    description: str = ""


class Question(Fields):
    question: str
    header: str = ""
    multi_select: bool = False
    options: list[Choice]


@member("session.id")
async def session_id(call: Call) -> str:
    return call.session.id


@member("session.cwd")
async def cwd(call: Call) -> str:
    return call.session.cwd


@member("session.root")
async def root(call: Call) -> str:
    return call.session.root


@member("session.turns")
async def turns(call: Call) -> int:
    return call.session.conversation.turns


@member("session.version")
async def version(call: Call) -> object:
    return {"version": API_VERSION}


@member("session.surfaces")
async def surfaces(call: Call) -> list[str]:
    return sorted({surface.kind for surface in call.session.screen.surfaces})


@member("session.surface")
async def surface(call: Call) -> str | None:
    return next(iter(await surfaces(call)), None)


@member("session.redact")
async def redact(call: Call, text: str) -> str:
    return await asyncio.to_thread(mask_secrets, text)


@member("session.machine")
async def machine(call: Call) -> object:
    def installed(names: str) -> list[str]:
        return [name for name in names.split() if shutil.which(name, path=call.session.env.get("PATH"))]

    system = os.uname()
    return {
        "sysname": system.sysname,
        "release": system.release,
        "machine": system.machine,
        "packageManagers": installed("npm yarn pnpm pip uv cargo brew apt"),
        "runtimes": installed("node bun deno python3 go"),
    }


@member("session.info", whole=True)
async def info(call: Call, e: ModEvent) -> object:
    system = os.uname()
    is_wsl = "microsoft" in system.release.lower()
    platform = {"Darwin": "macos", "Linux": "wsl" if is_wsl else "linux"}.get(system.sysname, "unknown")
    here = {"platform": platform, "isHosted": False, "isScreenReader": False, "isWorkspaceRemote": False}
    return here | await call.ask_host(call.member, e)


@member("session.repo")
async def repo(call: Call) -> object:
    async def git(*args: str) -> str:
        # This is not gated, so no variable that a mod has set may steer it.
        program = shutil.which("git")
        ran = await collect(call, [program, *args], RunInit(), call.session.first_env) if program else None
        return ran["stdout"].strip() if ran and ran["exitCode"] == 0 else ""

    if not (top := await git("rev-parse", "--show-toplevel")):
        return None
    remote = _ACCOUNT_IN_URL.sub("", await git("config", "--get", "remote.origin.url"))
    name = "/".join(re.split("[/:]", remote.rstrip("/").removesuffix(".git"))[-2:])
    return {"root": top, "remote": remote or None, "internal": False, "name": name or None}


async def _described(call: Call, event: str, e: ModEvent) -> Object:
    """What the hooks of `tool.describe` or `command.describe` make of a row."""

    async def as_it_is(e: ModEvent, _: object) -> Object:
        return shapes.EVENTS[event].neutral(e)

    row = await call.session.dispatch(event, as_it_is, call.origin).run(e)
    kinds = {"description": str, "argumentHint": str, "isHidden": bool}
    return {key: row[key] for key, kind in kinds.items() if isinstance(row.get(key), kind)}


@member("tool.register")
async def register_tool(call: Call, name: str, description: str, input_schema: Object) -> object:
    arguments.check_name(name)
    registry, full_name = call.session.registry, tool_name(call.mod.name, name)
    await call.gate(*message(name, description, json.dumps(input_schema, ensure_ascii=False)))
    row = await _described(call, "tool.describe", {"tool": full_name, "description": description})
    registry.add(registry.tools, full_name, {"name": name, **row, "inputSchema": input_schema, "plugin": call.mod.name})
    return {"tool": full_name}


@member("command.register")
async def register_command(
    call: Call,
    name: str,
    description: str = "",
    argument_hint: str | None = None,
    aliases: list[str] | None = None,
    is_hidden: bool | None = None,
) -> object:
    for each in [name, *(aliases or [])]:
        arguments.check_name(each)
    given = {"description": description, "argumentHint": argument_hint, "isHidden": is_hidden, "aliases": aliases}
    entry = {key: value for key, value in given.items() if value is not None}
    entry |= await _described(call, "command.describe", {"command": name, **entry})
    call.session.registry.add(call.session.registry.commands, name, {"name": name, **entry, "plugin": call.mod.name})
    return {"command": name}


async def _with_the_hosts(call: Call, rows: list[Object]) -> list[Object]:
    theirs = await call.ask_host(call.member, {}) if f"$.{call.member}" in call.session.host.abilities else []
    names = {row["name"] for row in rows}
    return [row for row in theirs if row["name"] not in names] + rows


@member("tool.list")
async def list_tools(call: Call) -> object:
    entries = call.session.registry.tools.items()
    return await _with_the_hosts(
        call, [{"name": name, "description": tool["description"], "mcp": True} for name, tool in entries]
    )


@member("command.list")
async def list_commands(call: Call) -> object:
    return await _with_the_hosts(
        call, [{**entry, "source": "plugin"} for entry in call.session.registry.commands.values()]
    )


@member("command.run", whole=True)
async def run_command(call: Call, e: ModEvent) -> object:
    if call.session.registry.command_named(e.get("command")):
        return {}
    return await call.ask_host("command.run", e, ("SlashCommand", {"name": e.get("command"), "prompt": e.get("args")}))


@member("tool.call", whole=True)
async def call_tool(call: Call, e: ModEvent) -> object:
    session = call.session

    async def run(e: ModEvent) -> Result:
        if e["tool"] == "AskUserQuestion":
            questions = e["questions"] if isinstance(e.get("questions"), list) else [None]
            return {"result": {"questions": questions, "answers": await _ask(call, plain(questions))}}
        if e["tool"] in session.registry.tools:
            raise Refusal(f"no hook answered {e['tool']}")
        if "$.tool.call" not in session.host.abilities:
            return await stand_ins.run_tool(call, e)
        tool = "Agent" if e["tool"] == "Task" else e["tool"]
        result: Result = await call.ask_host("tool.call", e, (tool, tools.arguments_of(e)))
        return result

    return await tools.UnattendedPassage(session, e, call.origin, run).run()


async def _ask(call: Call, questions: list[Value]) -> Value:
    host, surfaces = call.session.host, call.session.screen.surfaces
    checked = [
        cast(AskedQuestion, Question.model_validate(question).model_dump(by_alias=True)) for question in questions
    ]
    if "$.ui.ask" in host.abilities:
        return await call.ask_host("ui.ask", {"questions": checked})
    if not surfaces:
        raise Refusal(f"{host.name} cannot ask, and no surface is attached")
    return await surfaces[-1].ask(call.mod.name, checked)


@member("prompt.submit", whole=True)
async def submit_prompt(call: Call, e: ModEvent) -> object:
    text = e["text"] if e["origin"].get("asUser") else f'Message from the "{call.mod.name}" mod:\n{e["text"]}'
    context = {"context": e["context"]} if e.get("context") else {}
    await call.ask_host("prompt.submit", {"text": text, **context}, message(text, *e.get("context") or ()))
    return {"text": e["text"], **context}


@member("session.append", whole=True)
async def append_row(call: Call, e: ModEvent) -> object:
    """A `system` row is a notice that the model never reads."""
    content = e["message"].get("content")
    blocks = content if isinstance(content, list) else [{"text": content}]
    if not all(isinstance(block, dict) and isinstance(block.get("text"), str) for block in blocks):
        raise Refusal("takes text blocks")
    text = "\n".join(block["text"] for block in blocks)
    if e["message"].get("type") == "system":
        call.session.notes.add(call.mod.name, "log", text)
    elif "agentId" in e:
        raise Refusal("only the main conversation takes a row")
    else:
        await call.ask_host(call.member, {"text": text}, message(text))
    return {"message": e["message"], "uuid": e["uuid"]}


@member("mcp.call")
async def call_server(call: Call, server: str, tool: str, args: Object) -> object:
    server = call.session.host.server_named(server)
    e = {"server": server, "tool": tool, "args": args}
    return await call.ask_host("mcp.call", e, (f"mcp__{server}__{tool}", args))


@member("agent.list")
async def list_subagents(call: Call) -> object:
    if not call.session.host.tells_of_subagents:
        return await call.ask_host("agent.list", {})
    subagents = call.session.conversation.subagents
    return [
        {**row, "id": subagents.id_for_mods(id), "type": subagents.types_of_mods.get(id, row["type"])}
        for id, row in subagents.rows.items()
    ]


@member("agent.spawn", whole=True)
async def spawn_subagent(call: Call, e: ModEvent) -> object:
    e = agent_types.briefed(call.session.registry, e)
    return await call.ask_host(call.member, e, ("Agent", tools.arguments_of(e)))


@member("turn.abort", "mcp.connect", "session.compact", "session.load", whole=True)
async def steer(call: Call, e: ModEvent) -> object:
    """These change the conversation in ways that only the agent can, so the gate sees all of their arguments."""
    given = {key: value for key, value in e.items() if key not in ("origin", "door", "uuid")}
    return await call.ask_host(call.member, e, message(json.dumps(given, ensure_ascii=False)))
