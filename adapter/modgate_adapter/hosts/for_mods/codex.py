"""What Codex gives mods."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.for_mods.base import Catalogue, ForMods, McpServer, Variables, counted_tokens, mcp_servers_in
from modgate_adapter.hosts.for_mods.codex_server import CodexServer
from modgate_adapter.hosts.results import text_of
from modgate_adapter.hosts.transcripts import Row, Transcript
from modgate_adapter.hosts.wiring import setting

_WINDOW_NAMES = {5 * 60: "five_hour", 7 * 24 * 60: "seven_day"}
"""The names that mods know for the windows of a rate limit, by their length in minutes."""


def _read_row(transcript: Transcript, row: Row) -> None:
    match row["type"], row["payload"]:
        case "turn_context", {"model": str(model)} as context:
            transcript.model, transcript.effort = model, str(context.get("effort") or "")
        case "event_msg", {"type": "token_count"} as count:
            if count.get("info"):
                _count(transcript, count["info"])
            if limits := count.get("rate_limits"):
                slots = [slot for slot in ("primary", "secondary") if limits.get(slot)]
                transcript.rate_limits = [_limit(slot, limits[slot]) for slot in slots]
        case "event_msg", {"type": "item_completed", "item": {"type": "UserMessage", "content": parts}}:
            transcript.say("user", "".join(part.get("text", "") for part in parts))
        case "event_msg", {"type": "item_completed", "item": {"type": "CommandExecution", "status": "failed"} as item}:
            transcript.failed_commands.append(item["id"])
        case "response_item", {"type": "message", "role": "assistant", "content": parts}:
            transcript.say("assistant", "".join(part.get("text", "") for part in parts))
        case "response_item", {"type": "function_call", "call_id": use_id, "name": tool, "arguments": text}:
            arguments = json.loads(text)
            if tool == "exec_command":
                tool, arguments = "Bash", {"command": arguments["cmd"]}
            transcript.use_tool(transcript.say("assistant", ""), use_id, tool, arguments)
        case "response_item", {"type": "custom_tool_call", "call_id": use_id, "name": tool, "input": text}:
            transcript.use_tool(transcript.say("assistant", ""), use_id, tool, {"content": text})
        case "response_item", {"call_id": use_id, "output": output}:
            transcript.report(
                transcript.say("user", ""), use_id, text_of(output), None, use_id in transcript.failed_commands
            )


def _count(transcript: Transcript, info: Row) -> None:
    latest = info["last_token_usage"]
    tokens = counted_tokens(latest["input_tokens"], latest.get("cached_input_tokens", 0), latest["output_tokens"])
    # The row is repeated when only the limits change, so the running total names the request.
    transcript.count(str(info["total_token_usage"]["total_tokens"]), tokens)
    transcript.window = info.get("model_context_window") or 0


def _limit(slot: str, window: Row) -> Row:
    """Mods find a window by Claude Code's name for its length. Codex may put the week in either slot."""
    limit = {"kind": _WINDOW_NAMES.get(window.get("window_minutes", 0), slot), "percentUsed": window["used_percent"]}
    if resets := window.get("resets_at"):
        limit["resetsAt"] = datetime.fromtimestamp(resets, UTC).isoformat()
    return limit


def _folder(env: Variables, home: Path) -> Path:
    return Path(env.get("CODEX_HOME") or home / ".codex")


def _mcp_servers(env: Variables, home: Path) -> Mapping[str, McpServer]:
    servers = setting(_folder(env, home) / "config.toml", "mcp_servers")
    return mcp_servers_in(servers, "http_headers")


def _skill_folders(env: Variables, home: Path, cwd: Path) -> list[tuple[Path, str]]:
    upwards = [cwd, *cwd.parents]
    top = next((at for at, folder in enumerate(upwards) if (folder / ".git").exists()), 0)
    shared = [folder / name / "skills" for folder in upwards[: top + 1] for name in (".agents", ".codex")]
    own = _folder(env, home) / "skills"
    return [
        *((folder, "projectSettings") for folder in shared),
        *((folder, "userSettings") for folder in (home / ".agents/skills", own)),
        (own / ".system", "built-in"),
    ]


def _model_command(env: Variables, home: Path, model: str) -> list[str]:
    """Mods name Anthropic's models, so the one that the user has configured answers instead."""
    off = [f"features.{name}" for name in ("shell_tool", "view_image", "multi_agent", "apps", "plugins")]
    off += [f"mcp_servers.{name}.enabled" for name in _mcp_servers(env, home)]
    settings = [f"--config={setting}" for setting in (*(f"{key}=false" for key in off), 'web_search="disabled"')]
    return ["codex", "exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", *settings, "-"]


def _listed_models(output: str) -> list[str]:
    listed = [model for model in json.loads(output)["models"] if model["visibility"] == "list"]
    return [model["slug"] for model in sorted(listed, key=lambda model: model["priority"])]


def _as_todos(given: Mapping[str, Any]) -> tuple[str, Row]:
    todos = [{"content": one["step"], "activeForm": one["step"], "status": one["status"]} for one in given["plan"]]
    return "TodoWrite", {"todos": todos}


def _as_questions(given: Mapping[str, Any]) -> tuple[str, Row]:
    return "AskUserQuestion", {"questions": [{"multiSelect": False, **one} for one in given["questions"]]}


FOR_MODS = ForMods(
    read_row=_read_row,
    has_rate_limits=True,
    # A patch that adds a file is a `Write`. Codex reads text through its shell, and only images with a tool.
    tool_names=frozenset({"Bash", "Edit", "Write", "Agent", "TodoWrite", "AskUserQuestion"}),
    shown_as={"update_plan": _as_todos, "request_user_input": _as_questions},
    model_families={"haiku": "luna", "sonnet": "sol", "opus": "astra"},
    catalogue=Catalogue(("codex", "debug", "models"), _listed_models),
    remote=lambda env, home, session: CodexServer(_folder(env, home), session),
    own_commands=frozenset({"compact", "effort", "model", "rename"}),
    skill_folders=_skill_folders,
    hides_exit_status=True,
    mcp_servers=_mcp_servers,
    model_command=_model_command,
)
