"""Using modgate as a person and an agent do: through its command and its hook."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from modgate_adapter.transport.command import fastest_client


def modgate(*arguments, stdin="", cwd=None, status=0):
    """Run the command. `status=None` accepts any exit status."""
    done = subprocess.run(
        [sys.executable, "-m", "modgate_adapter", *map(str, arguments)],
        input=stdin,
        cwd=cwd or Path.home(),
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def modgate_json(*arguments, **options):
    return json.loads(modgate(*arguments, "--json", **options).stdout)


def send(payload, host="claude-code", event="", client=None):
    """Run the hook client as an installed entry does, on bytes or on JSON."""
    places = [os.environ["MODGATE_HOME"], os.environ["HOME"]]
    return subprocess.run(
        [*(client or fastest_client()), host, event, *places],
        input=payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
        capture_output=True,
        timeout=180,
    )


def tool_call(cwd, tool="Bash", **tool_input):
    return {
        "session_id": "session-1",
        "cwd": str(cwd),
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": tool_input,
        "tool_use_id": f"toolu_{uuid.uuid4().hex}",
    }


def verdict(done):
    """The effect and the reason that Claude Code takes from a hook's run."""
    if done.returncode:
        assert done.returncode == 2, done.stderr
        return "deny", done.stderr.decode()
    reply = json.loads(done.stdout).get("hookSpecificOutput", {})
    return reply.get("permissionDecision", "pass"), reply.get("permissionDecisionReason", "")


def decide(command, cwd, client=None, session="session-1"):
    return verdict(send(tool_call(cwd, command=command) | {"session_id": session}, client=client))
