"""Gemini CLI's command hooks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modgate_adapter.hosts import classic
from modgate_adapter.hosts.base import ABILITIES, BLOCKING, HOST_TIMEOUT_SECONDS, Answer, Hook, Host, Moment
from modgate_adapter.hosts.gemini_paths import with_real_path
from modgate_adapter.hosts.meanings import bookkeeping
from modgate_adapter.hosts.payloads import Payload, name_field, text_of
from modgate_adapter.hosts.tools import Tool, Tools, result_of, result_text
from modgate_adapter.hosts.wiring import File, Item, Setup, SharedFile, Site, mcp_items, setting

NAME = "gemini-cli"
MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "BeforeAgent": "prompt",
    "BeforeTool": "before_tool",
    "AfterTool": "after_tool",
    "AfterAgent": "stop",
    "SessionEnd": "session_end",
}
TEXT_TOOLS = "run_shell_command|read_background_output|read_file|read_many_files|grep_search|web_fetch|mcp_.*"
# The first release's commands end with this. Gemini CLI runs the tool after status 1, or after a silent status 2.
OR_BLOCK = " || { echo 'Ask the user to run `modgate doctor`.' >&2; exit 2; }"


def _mcp_name(name: str) -> str:
    prefix, *parts = name.split("_", 2)
    return "__".join(["mcp", *parts]) if prefix == "mcp" and len(parts) == 2 and all(parts) else name


TOOLS = Tools(
    {
        "run_shell_command": Tool("Bash", {"dir_path": "workdir", "is_background": "run_in_background"}),
        "read_file": Tool("Read"),
        "read_many_files": Tool("Read", reads="include"),
        "write_file": Tool("Write"),
        "replace": Tool("Edit", {"allow_multiple": "replace_all"}),
        "glob": Tool("Glob", {"dir_path": "path"}),
        "grep_search": Tool("Grep", {"dir_path": "path", "include_pattern": "glob"}),
        "search_file_content": Tool("Grep", {"dir_path": "path", "include": "glob"}),
        "list_directory": Tool("LS", {"dir_path": "path"}),
        "web_fetch": Tool("WebFetch"),
        "google_web_search": Tool("WebSearch"),
        "invoke_agent": Tool("Agent", {"agent_name": "subagent_type"}),
        "write_todos": Tool("TodoWrite"),
        "activate_skill": Tool("Skill", {"name": "skill"}),
    },
    _mcp_name,
    {
        **dict.fromkeys(
            ("read_file", "write_file", "replace", "glob", "grep_search", "list_directory"), with_real_path
        ),
        "search_file_content": with_real_path,
        **bookkeeping("update_topic complete_task ask_user enter_plan_mode exit_plan_mode read_background_output"),
        **bookkeeping("tracker_create_task tracker_update_task tracker_add_dependency"),
    },
)


def decode(payload: Payload, event_name: str) -> Hook:
    hook = classic.decode(NAME, MOMENTS, TOOLS, payload, event_name)
    if hook.tool_name.startswith("mcp_") and isinstance(server := payload.get("mcp_context"), dict):
        # The name alone does not show where a server's name with an underscore ends.
        tool = f"mcp__{name_field(server, 'server_name')}__{name_field(server, 'tool_name')}"
        hook = replace(hook, event=replace(hook.event, tool=tool))
    if isinstance(response := payload.get("tool_response"), dict):
        text, failed = text_of(response.get("llmContent")), bool(response.get("error"))
        hook = replace(hook, result=text if failed else result_of(hook.event, text), failed=failed)
    return replace(hook, text=text_of(payload.get("prompt_response")) or hook.text)


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    top, specific = classic.halt(answer), {}
    if answer.effect != "pass":
        # Never `ask`: a headless run hangs on it, and the payload does not show whether anyone is there.
        top |= {"decision": "deny", "reason": answer.reason}
    elif hook.moment == "before_tool" and answer.input is not None:
        specific["tool_input"] = TOOLS.native_input(hook.tool_name, answer.input)
    elif hook.moment == "after_tool" and answer.result is not None:
        # A deny's reason takes the result's place, and Gemini CLI then drops the context.
        text = "\n\n".join([result_text(answer.result) or "(no output)", *answer.context])
        top |= {"decision": "deny", "reason": text}
        answer = replace(answer, context=[])
    return classic.reply(hook, answer, top, specific)


def _folder(site: Site) -> Path:
    return site.folder("GEMINI_CLI_HOME", "") / ".gemini"


def _settings(site: Site) -> dict[str, Path]:
    """The one that wins first."""
    return {
        "managed": site.system_folder("etc/gemini-cli", "GeminiCli") / "settings.json",
        "project": site.project / ".gemini/settings.json",
        "user": _folder(site) / "settings.json",
    }


def files(site: Site) -> list[File]:
    items, path = [], _settings(site)[site.scope]
    for event, command, matcher in classic.hooked(site, NAME, path, MOMENTS, TEXT_TOOLS):
        if site.first_release and MOMENTS[event] in BLOCKING:
            command += OR_BLOCK
        handler = {"name": "modgate", "type": "command", "command": command, "timeout": HOST_TIMEOUT_SECONDS * 1000}
        items.append(Item(("hooks", event), {**matcher, "hooks": [handler]}))
    # The system's settings win, so this keeps a project from switching hooks off.
    needs = (Item(("hooksConfig",), True, "enabled"),) if site.scope == "managed" else ()
    return [SharedFile(path, (*items, *mcp_items(site)), comments=True, bom=False, needs=needs)]


def obstacles(site: Site) -> Iterator[str]:
    paths = _settings(site).values()
    for path in paths:
        if (enabled := setting(path, "hooksConfig", "enabled")) is not None:
            if not enabled:
                yield f"{path} switches hooks off. Remove `enabled` from its `hooksConfig`."
            break
    for path in paths:
        if "modgate" in str(setting(path, "hooksConfig", "disabled")):
            yield f"{path} switches modgate's hook off. Remove it from `hooksConfig.disabled`."


HOST = Host(
    name=NAME,
    title="Gemini CLI",
    tried="0.72.0",
    moments=MOMENTS,
    abilities=frozenset(ABILITIES) - {"ask", "rewrite prompt"},
    tools=TOOLS,
    decode=decode,
    encode=encode,
    merges_rewrites=True,
    setup=Setup(
        programs=("gemini",),
        folder=_folder,
        variables=("GEMINI_CLI_HOME",),
        files=files,
        canary=partial(classic.canary, "BeforeTool", "run_shell_command"),
        obstacles=obstacles,
        unchecked="Hooks may not run in a folder that you have not trusted.",
    ),
    gaps=(
        "The tool runs if the hook times out. modgate answers before that, unless its process is frozen.",
        "Below managed scope, `hooksConfig.enabled` in a trusted project's settings switches hooks off.",
        "At any scope, `hooksConfig.disabled` in the user's or a trusted project's settings can switch off our hook.",
        "A rewritten or masked result reaches the model as an error.",
    ),
)
