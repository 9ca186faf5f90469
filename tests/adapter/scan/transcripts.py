"""Writes transcripts in the shape that the real agents give them. No command in them is ever run."""

import json
from pathlib import Path

TIME = "2031-03-04T05:06:07.000Z"


def claude_rows(cwd, calls, session="s1", branch="feature/refunds"):
    """Each call is a shell command, or a tool's name with its input and, if wanted, its result."""
    common = {"cwd": str(cwd), "sessionId": session, "gitBranch": branch, "timestamp": TIME, "isSidechain": False}
    yield common | {"type": "user", "message": {"role": "user", "content": "Do the task."}}
    for number, call in enumerate(calls):
        tool, given, result, *_ = (("Bash", {"command": call}) if isinstance(call, str) else call) + ("ok",)
        use = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": given}
        answer = {"type": "tool_result", "tool_use_id": use["id"], "content": result}
        yield common | {"type": "assistant", "message": {"role": "assistant", "content": [use]}}
        yield common | {"type": "user", "message": {"content": [answer]}, "toolUseResult": {"stdout": result}}


def codex_rows(cwd, payloads):
    yield {"timestamp": TIME, "type": "session_meta", "payload": {"cwd": str(cwd), "git": {"branch": "main"}}}
    yield from ({"timestamp": TIME, "type": "response_item", "payload": payload} for payload in payloads)


def function_call(name, **arguments):
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments), "call_id": "call_0"}


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    return path


def write_claude(cwd, calls, session="s1", home=None):
    return write((home or Path.home()) / f".claude/projects/shop/{session}.jsonl", claude_rows(cwd, calls, session))


def write_codex(cwd, payloads):
    return write(Path.home() / ".codex/sessions/2031/03/04/rollout-1.jsonl", codex_rows(cwd, payloads))


def snapshot(folder):
    return {path: path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.rglob("*")}
