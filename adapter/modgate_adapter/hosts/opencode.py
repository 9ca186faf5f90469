"""OpenCode. Our plugin passes on each hook's two arguments as `input` and `output`, and applies the reply."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.base import ABILITIES, Answer, Hook, Host, Moment
from modgate_adapter.hosts.meanings import bookkeeping, showing_lines
from modgate_adapter.hosts.payloads import Payload, name_field, required, text_of
from modgate_adapter.hosts.tools import Tool, Tools, result_of, result_text
from modgate_adapter.hosts.wiring import File, Item, OwnFile, Setup, SharedFile, Site
from modgate_engine.events import Event

NAME = "opencode"
MOMENTS: dict[str, Moment] = {
    "session.created": "session_start",
    "chat.message": "prompt",
    "tool.execute.before": "before_tool",
    "tool.execute.after": "after_tool",
    "session.idle": "stop",
    "session.deleted": "session_end",
}
_PATH = {"filePath": "file_path"}
TOOLS = Tools(
    {
        "bash": Tool("Bash", {"workdir": "workdir"}),
        "read": Tool("Read", _PATH),
        "write": Tool("Write", _PATH),
        "edit": Tool(
            "Edit", {**_PATH, "oldString": "old_string", "newString": "new_string", "replaceAll": "replace_all"}
        ),
        "multiedit": Tool("MultiEdit", _PATH),
        "apply_patch": Tool("Edit", patch="patchText"),
        "patch": Tool("Edit", patch="patchText"),
        "glob": Tool("Glob"),
        "grep": Tool("Grep", {"include": "glob"}),
        "list": Tool("LS"),
        "webfetch": Tool("WebFetch"),
        "websearch": Tool("WebSearch"),
        "task": Tool("Agent"),
        "todowrite": Tool("TodoWrite"),
        "skill": Tool("Skill", {"name": "skill"}),
    },
    meanings={"grep": showing_lines, **bookkeeping("question todoread lsp plan_enter plan_exit")},
)
TEXT_TOOLS = "bash|read|grep|webfetch|.*_.*"


def decode(payload: Payload, event_name: str) -> Hook:
    given, output = required(payload, "input", dict), required(payload, "output", dict)
    told = "tool.execute.after" if "args" in given and "args" not in output else "tool.execute.before"
    name = event_name or ("chat.message" if "parts" in output else told)
    event = Event(host=NAME, session=name_field(given, "sessionID", ""), cwd=name_field(payload, "cwd"))
    hook = Hook(moment=MOMENTS[name], name=name, payload=payload, event=event, text=text_of(output))
    hook = replace(hook, agent_id=name_field(payload, "agent", ""))
    if hook.moment == "prompt":
        parts = [part for part in required(output, "parts", list) if isinstance(part, dict)]
        prompt = text_of([part for part in parts if not part.get("synthetic")])
        return replace(hook, event=replace(event, kind="prompt", input={"prompt": prompt}))
    if hook.moment not in ("before_tool", "after_tool"):
        return hook
    tool_name = name_field(given, "tool")
    event = replace(event, call_id=name_field(given, "callID", ""))
    if (server := name_field(payload, "server", "")) and tool_name not in TOOLS.listed:
        event = replace(event, tool=f"mcp__{server}__{tool_name[len(server) + 1 :]}")
    event = TOOLS.read(event, tool_name, required(output if hook.moment == "before_tool" else given, "args", dict))
    hook = replace(hook, event=event, tool_name=tool_name)
    if hook.moment == "before_tool":
        return hook
    return replace(hook, result=result_of(event, text_of(output.get("output", output.get("content")))))


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    if answer.effect != "pass":
        reply |= {"decision": "deny", "reason": answer.reason}
    elif answer.input is not None and hook.moment == "prompt":
        reply["text"] = answer.input["prompt"]
    elif answer.input is not None:
        reply["args"] = TOOLS.native_input(hook.tool_name, answer.input)
    elif answer.result is not None:
        reply["text"] = result_text(answer.result)
    return reply | {key: lines for key, lines in (("context", answer.context), ("notices", answer.notices)) if lines}


def _folder(site: Site) -> Path:
    return site.folder("XDG_CONFIG_HOME", ".config") / "opencode"


def files(site: Site) -> list[File]:
    after = ".*" if site.mods or not site.first_release else TEXT_TOOLS if site.masks else ""
    script = partial(site.script, NAME, "opencode.js", after=f"^({after})$", server=site.mcp_server)
    if site.scope != "managed":
        path = (_folder(site) if site.scope == "user" else site.project / ".opencode") / "plugins/modgate.js"
        return [OwnFile(path, script(path))]
    folder = site.system_folder("etc/opencode", "opencode")
    path, settings = folder / "modgate.js", folder / "opencode.json"
    return [OwnFile(path, script(settings)), SharedFile(settings, (Item(("plugin",), path.as_uri()),), comments=True)]


def canary(session: str, cwd: str, command: str) -> tuple[str, Payload]:
    given = {"tool": "bash", "sessionID": session}
    return "tool.execute.before", {"input": given, "output": {"args": {"command": command}}, "cwd": cwd}


def obstacles(site: Site) -> Iterator[str]:
    if site.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
        yield "OPENCODE_PURE is set, so OpenCode loads no plugin. Unset it."


HOST = Host(
    name=NAME,
    title="OpenCode",
    tried="1.19.5",
    moments=MOMENTS,
    abilities=frozenset(ABILITIES) - {"ask", "continue", "halt"},
    tools=TOOLS,
    decode=decode,
    encode=encode,
    setup=Setup(
        programs=("opencode",),
        folder=_folder,
        variables=("XDG_CONFIG_HOME",),
        files=files,
        canary=canary,
        obstacles=obstacles,
        unchecked="The canary does not load the plugin, and `--pure` skips it. A real call shows that it runs.",
    ),
    gaps=(
        "If `modgate.js` is removed or damaged, OpenCode runs unguarded without a word. `--pure` skips it too.",
        "A plugin that loads after ours can change a call that we have passed.",
        "A failed tool fires no after hook, so secrets in its error are not masked.",
    ),
)
