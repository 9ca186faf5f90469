"""DeepSeek Harness. Its plugin speaks the session protocol, and takes only `TOOLS` from here.

The codec serves `modgate hook dsh`, for a plugin that passes on an extension point's arguments as `subject` and
`result`, and returns the reply as its decision.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.base import ABILITIES, Answer, Hook, Host, Moment
from modgate_adapter.hosts.meanings import as_tool, bookkeeping, editor, showing_lines
from modgate_adapter.hosts.payloads import Payload, name_field, required, text_of
from modgate_adapter.hosts.tools import Tool, Tools, result_of, result_text
from modgate_adapter.hosts.wiring import PACKAGE, File, Item, OwnFile, Setup, SharedFile, Site
from modgate_engine.events import Event, Meaning

NAME = "dsh"
MOMENTS: dict[str, Moment] = {
    "agent/pre-step": "prompt",
    "tools/pre-execute": "before_tool",
    "tools/execute": "before_tool",
    "tools/post-execute": "after_tool",
}


def _plugin_code(event: Event) -> Meaning:
    """The model can write a plugin, whose parts then run inside the harness."""
    code = event.input.get("code")
    return Meaning("Code", {"code": text_of(list(code.values()) if isinstance(code, dict) else code)})


TOOLS = Tools(
    {
        "bash": Tool("Bash", {"workdir": "workdir", "timeoutMs": "timeout"}),
        "read": Tool("Read"),
        "read_image": Tool("Read"),
        "write": Tool("Write"),
        "edit": Tool("Edit"),
        "glob": Tool("Glob"),
        "grep": Tool("Grep", {"include": "glob"}),
        "web_fetch": Tool("WebFetch"),
        "web_search": Tool("WebSearch"),
        "subagent": Tool("Agent"),
        "todo_write": Tool("TodoWrite"),
        "ask_user_question": Tool("AskUserQuestion"),
        "exit_plan_mode": Tool("ExitPlanMode"),
        "skill": Tool("Skill", {"name": "skill"}),
    },
    meanings={
        "grep": showing_lines,
        "pwsh": as_tool("PowerShell"),
        "run_code": as_tool("Code"),
        "cordis_define": _plugin_code,
        "terminal_send": as_tool("Terminal", command="text"),
        "str_replace_editor": editor,
        **dict.fromkeys(
            ("workflow", "subagent_fork", "spawn_teammate", "send_message", "followup_task", "schedule_create"),
            as_tool("SendMessage"),
        ),
        **bookkeeping("terminal_open terminal_close terminal_signal terminal_read terminal_list working_directory lsp"),
        **bookkeeping("job_kill job_list job_output interrupt_agent schedule_delete create_goal update_goal"),
        **bookkeeping("cordis_stop cordis_undefine team_task_create team_task_update session_search"),
    },
)
PLUGIN = PACKAGE / "mods/dsh/plugin.mjs"


def decode(payload: Payload, event_name: str) -> Hook:
    subject = required(payload, "subject", dict)
    told = "tools/post-execute" if "result" in payload else "tools/pre-execute"
    name = event_name or ("agent/pre-step" if "messages" in subject else told)
    header = required(required(required(subject, "agent", dict), "session", dict), "header", dict)
    event = Event(host=NAME, session=name_field(header, "id", ""), cwd=name_field(header, "cwd"))
    hook = Hook(moment=MOMENTS[name], name=name, payload=payload, event=event)
    if hook.moment == "prompt":
        messages = [message for message in required(subject, "messages", list) if isinstance(message, dict)]
        prompt = "\n".join(text_of(message.get("content")) for message in messages)
        return replace(hook, event=replace(event, kind="prompt", input={"prompt": prompt}))
    tool_name = name_field(subject, "name")
    event = replace(event, call_id=name_field(subject, "callId", ""))
    hook = replace(hook, tool_name=tool_name, event=TOOLS.read(event, tool_name, required(subject, "arguments", dict)))
    if hook.moment == "before_tool":
        return hook
    result = required(payload, "result", dict)
    text, failed = text_of(result.get("content")), bool(result.get("isError"))
    return replace(hook, result=text if failed else result_of(hook.event, text), failed=failed)


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    """`{}` stands for calling `next()`."""
    reply: dict[str, Any] = {}
    if answer.effect != "pass":
        kinds = {"prompt": "reject", "before_tool": answer.effect, "after_tool": "block"}
        reply = {"kind": kinds[hook.moment], "reason": answer.reason}
    elif answer.result is not None:
        reply = {"kind": "accept", "content": [{"type": "text", "text": result_text(answer.result)}]}
    if answer.input is not None and answer.effect != "deny":
        reply["arguments"] = TOOLS.native_input(hook.tool_name, answer.input)
    return reply


def _folder(site: Site) -> Path:
    return site.folder("DSH_HOME", ".dsh")


def files(site: Site) -> list[File]:
    loader, patches = _folder(site) / "modgate.mjs", _folder(site) / "cordis.patch.yml"
    row = {"id": "modgate", "name": str(loader), "config": {}}
    return [
        OwnFile(loader, site.script(NAME, "dsh_loader.mjs", patches, plugin=PLUGIN.as_uri())),
        SharedFile(patches, (Item((), {"insert": [row]}),)),
    ]


def obstacles(site: Site) -> Iterator[str]:
    import yaml  # Not at the top, where the hook client would need it.

    for path in (_folder(site) / "cordis.patch.yml", *_folder(site).glob("profiles/*/cordis.patch.yml")):
        try:
            patches = yaml.load(path.read_bytes(), yaml.BaseLoader)
        except (OSError, yaml.YAMLError, RecursionError):
            continue
        rows = [row for patch in _mappings(patches) for row in (patch, *_mappings(patch.get("insert")))]
        ours = [row for row in rows if row.get("id") == "modgate" or str(row.get("name")).endswith("/modgate.mjs")]
        if any(row.get("disabled", "false") != "false" for row in ours):
            yield f"{path} switches modgate's plugin off. Remove `disabled` from its row."


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def canary(session: str, cwd: str, command: str) -> tuple[str, Payload]:
    agent = {"session": {"header": {"id": session, "cwd": cwd}}}
    return "tools/pre-execute", {"subject": {"name": "bash", "arguments": {"command": command}, "agent": agent}}


HOST = Host(
    name=NAME,
    title="DeepSeek Harness",
    tried="0.2.1rc2",
    moments=MOMENTS,
    abilities=frozenset(ABILITIES),
    tools=TOOLS,
    decode=decode,
    encode=encode,
    folder_chosen_at="start",
    setup=Setup(
        programs=("dsh",),
        folder=_folder,
        variables=("DSH_HOME",),
        scopes=("user",),
        files=files,
        canary=canary,
        obstacles=obstacles,
        unchecked="The canary does not load the plugin, and `--patch` can remove it. A real call shows that it runs.",
    ),
    gaps=(
        "If `modgate.mjs` is removed or damaged, the harness warns and runs unguarded.",
        "It has no project or managed settings, and `--patch` can remove the plugin.",
        "It logs a prompt before plugins see it, and sends that log to the provider. A rewrite changes only what the "
        "model reads.",
    ),
)
