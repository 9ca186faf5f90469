"""Cursor's command hooks, built from its documentation and not run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from modgate_adapter.hosts import classic
from modgate_adapter.hosts.base import BLOCKING, HOST_TIMEOUT_SECONDS, Answer, Hook, Host, Moment
from modgate_adapter.hosts.meanings import as_tool, showing_lines
from modgate_adapter.hosts.payloads import Payload, arguments_field, name_field, required, text_of
from modgate_adapter.hosts.tools import Tool, Tools, in_workdir, result_of, result_text
from modgate_adapter.hosts.wiring import File, Item, Setup, SharedFile, Site, mcp_items

NAME = "cursor"
INSTALLED: dict[str, Moment] = {
    "sessionStart": "session_start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "postToolUseFailure": "after_tool",
    "stop": "stop",
    "sessionEnd": "session_end",
}
MOMENTS: dict[str, Moment] = {
    **INSTALLED,
    **classic.MOMENTS,
    # `preToolUse` covers these three, but a person may hook them.
    **dict.fromkeys(("beforeShellExecution", "beforeReadFile", "beforeMCPExecution"), "before_tool"),
}
# Only an MCP tool's result can be rewritten.
TEXT_TOOLS = "MCP:.*"

# The file tools' arguments are not documented. Without `path`, they are taken to have the neutral names.
_PATH = {"path": "file_path"}
TOOLS = Tools(
    {
        "Shell": Tool("Bash", {"cwd": "workdir", "working_directory": "workdir"}),
        "Read": Tool("Read", _PATH),
        "Write": Tool("Write", {**_PATH, "contents": "content"}),
        "StrReplace": Tool("Edit", _PATH),
        "Delete": Tool("Delete", _PATH),
        "Grep": Tool("Grep", {"file_path": "path"}),
        "Task": Tool("Agent"),
        "ApplyPatch": Tool("Edit", patch="input"),
    },
    meanings={
        "Grep": lambda event: None if event.input.get("output_mode") else showing_lines(event),
        "EditNotebook": as_tool("Edit", file_path="target_notebook"),
        "WriteShellStdin": as_tool("Terminal", command="chars"),
    },
)


def sent(payload: Payload) -> bool:
    """Whether a payload that reached Claude Code's entry is Cursor's."""
    return "cursor_version" in payload or "workspace_roots" in payload


def decode(payload: Payload, event_name: str) -> Hook:
    name = event_name or name_field(payload, "hook_event_name")
    session = name_field(payload, "conversation_id", "") or name_field(payload, "session_id", "")
    folder, workdir = _folders(payload)
    fields = {**payload, "session_id": session, "cwd": folder}
    if name == "beforeShellExecution":
        fields |= {"tool_name": "Shell", "tool_input": {"command": required(payload, "command", str)}}
    elif name == "beforeReadFile":
        fields |= {"tool_name": "Read", "tool_input": {"file_path": required(payload, "file_path", str)}}
    elif MOMENTS.get(name) in classic.TOOL_MOMENTS:
        tool = name_field(payload, "tool_name")
        if name == "beforeMCPExecution" or tool.startswith("MCP:"):
            tool = f"mcp__{name_field(payload, 'mcp_server_name', '') or 'unknown'}__{tool.removeprefix('MCP:')}"
        fields |= {"tool_name": tool, "tool_input": arguments_field(payload, "tool_input")}
    hook = replace(classic.decode(NAME, MOMENTS, TOOLS, fields, name), payload=payload)
    if hook.event.tool == "Bash" and "workdir" not in hook.event.input and workdir != folder:
        hook = replace(hook, event=in_workdir(hook.event, workdir))
    if name == "postToolUseFailure":
        return replace(hook, result=text_of(payload.get("error_message")), failed=True)
    if hook.moment == "after_tool":
        return replace(hook, result=result_of(hook.event, result_text(payload.get("tool_output", ""))))
    return hook


def _folders(payload: Payload) -> tuple[str, str]:
    """The workspace's folder, and the one in which a command runs. A window can be open on no folder, or on several."""
    listed = required(payload, "workspace_roots", list) if payload.get("workspace_roots") else []
    roots = [name_field({"workspace_roots": root}, "workspace_roots") for root in listed]
    workdir = Path(roots[0] if roots else "/", name_field(payload, "cwd", ""))
    holding = [root for root in roots if workdir.is_relative_to(root)]
    return (holding or roots or [str(workdir)])[0], str(workdir)


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    """No objection is `allow`, because under `failClosed` Cursor blocks a call whose reply has no `permission`.

    We hook `preToolUse`, which comes before Cursor's own checks of a command, and not the events that belong to those.
    """
    stopped = answer.effect != "pass"
    if hook.moment == "before_tool" and stopped:
        return refusal(answer.reason)
    if hook.moment == "before_tool" and answer.input is not None:
        return {"permission": "allow", "updated_input": TOOLS.native_input(hook.tool_name, answer.input)}
    if hook.moment == "before_tool":
        return {"permission": "allow"}
    if hook.moment == "prompt":
        return {"continue": False, "user_message": answer.reason} if stopped else {"continue": True}
    if hook.moment == "stop":
        return {"followup_message": answer.reason} if stopped else {}
    reply = {}
    if answer.result is not None and hook.event.tool.startswith("mcp__"):
        reply["updated_mcp_tool_output"] = answer.result
    if answer.context and hook.moment in ("session_start", "after_tool"):
        reply["additional_context"] = "\n\n".join(answer.context)
    return reply


def refusal(message: str) -> dict[str, Any]:
    return {"permission": "deny", "user_message": message, "agent_message": message}


def _folder(site: Site) -> Path:
    return site.home / ".cursor"


def files(site: Site) -> list[File]:
    folders = {"user": _folder(site), "project": site.project / ".cursor"}
    folder, items = folders.get(site.scope) or site.system_folder("etc/cursor", "Cursor"), []
    for event, command, matcher in classic.hooked(site, NAME, folder / "hooks.json", INSTALLED, TEXT_TOOLS, refusal):
        handler = {"command": command, **matcher, "timeout": HOST_TIMEOUT_SECONDS}
        items.append(Item(("hooks", event), handler | ({"failClosed": True} if INSTALLED[event] in BLOCKING else {})))
    return [
        SharedFile(folder / "hooks.json", tuple(items), comments=True, needs=(Item((), 1, "version"),)),
        SharedFile(folder / "mcp.json", mcp_items(site), comments=True),
    ]


def canary(session: str, cwd: str, command: str) -> tuple[str, Payload]:
    event, payload = classic.canary("preToolUse", "Shell", session, cwd, command)
    return event, {**payload, "conversation_id": session, "workspace_roots": [cwd]}


HOST = Host(
    name=NAME,
    title="Cursor",
    tried="",
    moments=MOMENTS,
    abilities=frozenset({"deny", "rewrite input", "block prompt", "context", "continue"}),
    tools=TOOLS,
    decode=decode,
    encode=encode,
    refusal=refusal,
    prompt_takes_context=False,
    setup=Setup(
        programs=("cursor", "cursor-agent"),
        folder=_folder,
        files=files,
        canary=canary,
        unchecked="modgate's support for Cursor is built from its documentation, and has not been run.",
    ),
    gaps=(
        "Cursor has no reply for no objection, so modgate sends `allow` from `preToolUse`. That Cursor then still "
        "shows its own approval prompt has not been tried.",
        "Only an MCP tool's result can be rewritten or masked.",
        "A prompt can only be sent or dropped. A mod's rewrite of it, or context for it, does not reach the model.",
        "An MCP call may come without its server's name. Rules then see the server `unknown`.",
    ),
)
