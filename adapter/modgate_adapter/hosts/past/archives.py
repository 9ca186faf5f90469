"""Each agent's transcripts. Cursor is missing, because it could not be run to see what it writes."""

import contextlib
import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from modgate_adapter.hosts import claude_code, codex, copilot, dsh, gemini_cli, opencode
from modgate_adapter.hosts.past.base import Archive, Call, Row, Session

_CODEX_SHELLS = ("exec_command", "shell", "shell_command", "container.exec")
_OPENCODES_OWN = ("plan_enter", "plan_exit")
_MOST_REMEMBERED = 256


def _claude_code(row: Row, session: Session) -> Iterator[Call]:
    if isinstance(cwd := row.get("cwd"), str):
        session.folder, session.cwd, session.branch = session.folder or cwd, cwd, str(row.get("gitBranch") or "")
    match row:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            for block in blocks:
                if block["type"] == "tool_use":
                    yield Call(block["name"], block["input"], row.get("timestamp"))


def _codex(row: Row, session: Session) -> Iterator[Call]:
    time = row.get("timestamp")
    payload: Row = row.get("payload") or {}
    match row.get("type"), payload:
        case "session_meta" | "turn_context", {"cwd": str(cwd)}:
            session.folder = cwd
            session.branch = str((payload.get("git") or {}).get("branch") or session.branch)
        case "response_item", {"type": "function_call", "name": name, "arguments": text}:
            if namespace := str(payload.get("namespace") or "").rstrip("_"):
                name = f"{namespace}__{name.lstrip('_')}" if namespace.startswith("mcp__") else name
            yield _codex_call(name, text, time)
        case "response_item", {"type": "custom_tool_call", "name": name, "input": text}:
            yield Call(name, {"command" if name == "apply_patch" else "input": text}, time)
        case "response_item", {"type": "local_shell_call", "action": action}:
            yield _codex_call("shell", json.dumps(action), time)


def _codex_call(name: str, text: str, time: object) -> Call:
    """Codex tells its hook `Bash` and a command line, whichever of its shell tools the model has called."""
    try:
        arguments = json.loads(text)
        if name == "apply_patch":
            return Call(name, {"command": arguments["input"]}, time)
        if name in _CODEX_SHELLS:
            command = arguments.get("cmd") or arguments["command"]
            line = shlex.join(command) if isinstance(command, list) else command
            return Call("Bash", {"command": line}, time, arguments.get("workdir") or "")
    except (ValueError, KeyError):  # The model's own mistake, which is no damage to the line.
        arguments = None
    return Call(name, arguments, time)


def _gemini_cli(row: Row, session: Session) -> Iterator[Call]:
    """A reply is written again, whole, each time that one of its calls moves on. An old transcript is one object."""
    for message in row.get("messages") or [row]:
        for call in message.get("toolCalls") or ():
            if call["id"] not in session.latest_calls:
                session.latest_calls = [*session.latest_calls[-_MOST_REMEMBERED:], call["id"]]
                yield Call(call["name"], call["args"], call.get("timestamp"))


def _gemini_session(transcript: Path) -> Session:
    project = next(folder.parent for folder in transcript.parents if folder.name == "chats")
    with contextlib.suppress(OSError):
        return Session((project / ".project_root").read_text("utf-8-sig", "replace").strip())
    return Session()


def _copilot(row: Row, session: Session) -> Iterator[Call]:
    data: Row = row.get("data") or {}
    match row.get("type"), data:
        case "session.start" | "session.resume", {"context": {"cwd": str(cwd)}}:
            session.folder, session.branch = cwd, str(data["context"].get("branch") or "")
        case "session.context_changed", {"cwd": str(cwd)}:
            session.cwd, session.branch = cwd, str(data.get("branch") or "")
        case "assistant.message", {"toolRequests": list(calls)}:
            yield from (Call(call["name"], call.get("arguments", {}), row.get("timestamp")) for call in calls)


def _dsh(row: Row, session: Session) -> Iterator[Call]:
    match row:
        case {"type": "session", "cwd": str(cwd)}:
            session.folder = cwd
        case {"type": "tool/call", "data": call}:
            yield Call(call["name"], call["arguments"], row.get("time"))


def _opencode(row: Row, session: Session) -> Iterator[Call]:
    session.folder = row["folder"] or ""
    match json.loads(row["part"]):
        case {"type": "tool", "tool": str(name), "state": {"input": arguments}}:
            # An MCP tool is `SERVER_TOOL`, and the transcript does not say where the server's name ends.
            if "_" in name and name not in (*opencode.TOOLS.listed, *_OPENCODES_OWN):
                name = f"mcp__{name.replace('_', '__', 1)}"
            yield Call(name, arguments, row["time"])


ARCHIVES = {
    archive.host.name: archive
    for archive in (
        Archive(host=claude_code.HOST, patterns=("projects/**/*.jsonl",), calls_in=_claude_code),
        Archive(
            host=codex.HOST,
            patterns=tuple(
                f"{kept}/**/*.jsonl{end}" for kept in ("sessions", "archived_sessions") for end in ("", ".zst")
            ),
            calls_in=_codex,
        ),
        Archive(
            host=gemini_cli.HOST,
            patterns=("tmp/*/chats/**/*.jsonl", "tmp/*/chats/*.json"),
            calls_in=_gemini_cli,
            session_of=_gemini_session,
            is_divisible=False,
        ),
        Archive(
            host=copilot.HOST, patterns=("session-state/*/events.jsonl", "session-state/*.jsonl"), calls_in=_copilot
        ),
        Archive(host=dsh.HOST, patterns=("sessions/**/*.jsonl", "sessions/**/*.jsonl.zstd"), calls_in=_dsh),
        Archive(
            host=opencode.HOST,
            folder=lambda site: site.folder("XDG_DATA_HOME", ".local/share") / "opencode",
            patterns=("opencode*.db",),
            calls_in=_opencode,
            table="part",
            query="""
                SELECT json_object('folder', directory, 'time', part.time_created, 'part', data)
                FROM part LEFT JOIN session ON session.id = session_id WHERE part.rowid >= ? AND part.rowid < ?
            """,
        ),
    )
}
