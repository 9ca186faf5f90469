"""GitHub Copilot CLI's command hooks.

It has two dialects. An entry under a name such as `preToolUse` gets camel-case fields and no event name. One under
Claude Code's name for the event gets Claude Code's fields and tool names, but still Copilot's argument names.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from modgate_adapter.hosts import classic
from modgate_adapter.hosts.base import HOST_TIMEOUT_SECONDS, Answer, Hook, Host, Moment
from modgate_adapter.hosts.meanings import as_tool, bookkeeping, editor
from modgate_adapter.hosts.payloads import Payload, arguments_field, name_field, text_of
from modgate_adapter.hosts.tools import Tool, Tools, result_of, result_text
from modgate_adapter.hosts.wiring import MCP_SERVER, File, OwnFile, Setup, SharedFile, Site, mcp_items, setting
from modgate_engine.errors import InputError

NAME = "copilot"
OWN_MOMENTS: dict[str, Moment] = {
    "sessionStart": "session_start",
    "userPromptSubmitted": "prompt",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "postToolUseFailure": "after_tool",
    "agentStop": "stop",
    "sessionEnd": "session_end",
}
MOMENTS: dict[str, Moment] = {**OWN_MOMENTS, **classic.MOMENTS, "PostToolUseFailure": "after_tool"}
TEXT_TOOLS = "bash|read_bash|view|grep|rg|web_fetch|.*-.*"

_FIELDS = {
    "sessionId": "session_id",
    "toolName": "tool_name",
    "toolArgs": "tool_input",
    "toolResult": "tool_result",
    "transcriptPath": "transcript_path",
}
# A field that no later event in this list has.
_TELLING_FIELDS = (
    ("toolResult", "postToolUse"),
    ("toolArgs error", "postToolUseFailure"),
    ("toolName", "preToolUse"),
    ("toolArgs", "preToolUse"),
    ("prompt", "userPromptSubmitted"),
    ("stopReason", "agentStop"),
    ("source", "sessionStart"),
    ("reason", "sessionEnd"),
)


def _mcp_name(name: str) -> str:
    """An MCP tool is `SERVER-TOOL`, and either part may hold hyphens. Copilot's own tools have none."""
    server, _, tool = name.rpartition("-")
    if "_" not in tool or name.startswith(f"{MCP_SERVER}-"):
        server, _, tool = name.partition("-")
    return f"mcp__{server}__{tool}" if server and tool and not name.startswith("mcp__") else name


_OWN_TOOLS = {
    "bash": Tool("Bash"),
    "view": Tool("Read", {"path": "file_path"}),
    "create": Tool("Write", {"path": "file_path", "file_text": "content"}),
    "edit": Tool("Edit", {"path": "file_path", "old_str": "old_string", "new_str": "new_string"}),
    "grep": Tool("Grep", reads="paths"),
    "glob": Tool("Glob", reads="paths"),
    "web_fetch": Tool("WebFetch"),
    "web_search": Tool("WebSearch"),
    "task": Tool("Agent", {"agent_type": "subagent_type"}),
    "skill": Tool("Skill"),
}
TOOLS = Tools(
    {
        **_OWN_TOOLS,
        **{tool.neutral: tool for tool in _OWN_TOOLS.values()},
        "Task": _OWN_TOOLS["task"],
        "rg": _OWN_TOOLS["grep"],
        "apply_patch": Tool("Edit", patch="input"),
    },
    _mcp_name,
    {
        "powershell": as_tool("PowerShell"),
        **dict.fromkeys(("write_bash", "write_powershell"), as_tool("Terminal", command="input")),
        "str_replace_editor": editor,
        # Its `sql` tools reach only a scratch database of the session's own, and the index of past sessions.
        **bookkeeping("sql session_store_sql stop_bash stop_powershell read_bash list_bash report_intent update_todo"),
        **bookkeeping("read_agent list_agents ask_user task_complete exit_plan_mode"),
        "write_agent": as_tool("SendMessage"),
    },
)


def sent(payload: Payload) -> bool:
    """Whether a payload that reached Claude Code's entry is Copilot's."""
    only_claude = ("tool_use_id", "prompt_id", "permission_mode")
    return "sessionId" in payload or ("timestamp" in payload and not any(key in payload for key in only_claude))


def decode(payload: Payload, event_name: str) -> Hook:
    name = event_name or _event_name(payload)
    fields = {_FIELDS.get(key, key): value for key, value in payload.items()}
    if MOMENTS.get(name) in classic.TOOL_MOMENTS:
        own = "hook_event_name" not in payload
        tool = name_field(payload, "toolName" if own else "tool_name")
        arguments = arguments_field(payload, "toolArgs" if own else "tool_input")
        # The second dialect calls `apply_patch` Edit.
        is_patch = tool in ("Edit", "Write") and list(arguments) == ["input"]
        fields |= {"tool_name": "apply_patch" if is_patch else tool, "tool_input": arguments}
    hook = replace(classic.decode(NAME, MOMENTS, TOOLS, fields, name), payload=payload)
    if name.endswith("Failure"):
        return replace(hook, result=text_of(payload.get("error")), failed=True)
    if isinstance(result := fields.get("tool_result"), dict):
        text = text_of(result.get("textResultForLlm", result.get("text_result_for_llm")))
        return replace(hook, result=result_of(hook.event, text))
    return hook


def _event_name(payload: Payload) -> str:
    if name := name_field(payload, "hook_event_name", "") or name_field(payload, "hookName", ""):
        return name
    for keys, name in _TELLING_FIELDS:
        if all(key in payload for key in keys.split()):
            return name
    raise InputError("the payload has no `toolName`, and does not show which other event it is")


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    reply, specific = classic.verdict(hook, answer)
    reply |= specific
    if answer.input is not None and answer.effect != "deny":
        if hook.moment == "prompt":
            reply["modifiedPrompt"] = answer.input["prompt"]
        elif hook.moment == "before_tool":
            reply["modifiedArgs"] = specific["updatedInput"] = TOOLS.native_input(hook.tool_name, answer.input)
    if hook.moment == "after_tool" and answer.result is not None and not hook.failed:
        reply["modifiedResult"] = {"resultType": "success", "textResultForLlm": result_text(answer.result)}
    if answer.context and hook.moment in classic.CONTEXT_MOMENTS:
        reply["additionalContext"] = "\n\n".join(answer.context)
    if specific and "hook_event_name" in hook.payload:
        reply["hookSpecificOutput"] = {"hookEventName": hook.name, **specific}
    return reply


def _folder(site: Site) -> Path:
    return site.folder("COPILOT_HOME", ".copilot")


def refusal(message: str) -> dict[str, Any]:
    return {"permissionDecision": "deny", "permissionDecisionReason": message}


def files(site: Site) -> list[File]:
    folder = _folder(site) if site.scope == "user" else site.project / ".github"
    is_managed = site.scope == "managed"
    path = (site.system_folder("etc/github-copilot/policy.d") if is_managed else folder / "hooks") / "modgate.json"
    hooks = {
        event: [{"type": "command", **matcher, "bash": command, "timeoutSec": HOST_TIMEOUT_SECONDS}]
        for event, command, matcher in classic.hooked(site, NAME, path, OWN_MOMENTS, TEXT_TOOLS, refusal)
    }
    text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
    if is_managed:
        return [OwnFile(path, text)]
    servers = folder / ("mcp-config.json" if site.scope == "user" else "mcp.json")
    return [OwnFile(path, text), SharedFile(servers, mcp_items(site, type="local", tools=["*"]), comments=True)]


def canary(session: str, cwd: str, command: str) -> tuple[str, Payload]:
    return "preToolUse", {"sessionId": session, "cwd": cwd, "toolName": "bash", "toolArgs": {"command": command}}


def obstacles(site: Site) -> Iterator[str]:
    if site.scope == "managed":
        return
    paths = [_folder(site) / "settings.json", _folder(site) / "config.json"]
    for folder in (site.project / ".github/copilot", site.project / ".claude"):
        paths += [folder / "settings.json", folder / "settings.local.json"]
    for path in paths:
        if setting(path, "disableAllHooks"):
            yield f"{path} switches hooks off. Remove its `disableAllHooks`."


HOST = Host(
    name=NAME,
    title="Copilot CLI",
    tried="1.0.102",
    moments=MOMENTS,
    abilities=frozenset(
        {"deny", "ask", "rewrite input", "rewrite result", "rewrite prompt", "block prompt", "context", "continue"}
    ),
    tools=TOOLS,
    decode=decode,
    encode=encode,
    shows_rewrites=True,
    refusal=refusal,
    folder_chosen_at="prompt",
    setup=Setup(
        programs=("copilot",),
        folder=_folder,
        variables=("COPILOT_HOME",),
        files=files,
        canary=canary,
        obstacles=obstacles,
        unchecked="A project's own hooks run only once you trust its folder.",
    ),
    gaps=(
        "The tool runs if the hook times out. modgate answers before that, unless its process is frozen.",
        "Below managed scope, `disableAllHooks` in a trusted project's settings switches the hook off.",
        "A failed tool's output cannot be rewritten, so secrets in it are not masked.",
        "An MCP tool arrives as `SERVER-TOOL`. The name is split at its last hyphen if an underscore follows that, "
        "else at its first.",
    ),
)
