"""A throwaway developer's machine with modgate installed for Claude Code, and ways to time calls on it."""

import contextlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
BARE = [sys.executable, "-S", "-I", "-c", "pass"]


class Machine:
    def __init__(self, home, python=sys.executable):
        self.python = python
        self.home, self.state, self.project = home, home / "state", home / "project"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "MODGATE_HOME": str(self.state), "LANG": "C.UTF-8"}
        (self.project / "src").mkdir(parents=True)
        (self.project / ".gitignore").write_text("node_modules\nbuild\ndist\n.env\n")
        for number in range(200):
            (self.project / f"src/module{number}.py").write_text("value = 1\n")
        git = ["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        for step in (["init", "-qb", "feature/refunds"], ["add", "."], ["commit", "-qm", "Start"]):
            self.run([*git, *step])
        for name in ("src/app.py", "src/module0.py", "build/out.js", "dist/out.js", "node_modules/a/index.js"):
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text("value = 2\n")
        self.modgate("install", "claude-code")

    def run(self, argv, stdin=b""):
        return subprocess.run(argv, input=stdin, env=self.env, cwd=self.project, capture_output=True)

    def modgate(self, *arguments):
        done = self.run([self.python, "-m", "modgate_adapter", *map(str, arguments)])
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def entry(self, event="PreToolUse"):
        """The installed command, run as Claude Code runs it: through a shell."""
        settings = json.loads((self.home / ".claude/settings.json").read_text())
        return through_shell(settings["hooks"][event][0]["hooks"][0]["command"])

    def payload(self, command, session="bench"):
        return {
            "session_id": session,
            "transcript_path": str(self.home / "transcript.jsonl"),
            "cwd": str(self.project),
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": command.replace("/home/dev", str(self.home))},
            "tool_use_id": f"toolu_{uuid.uuid4().hex}",
        }

    def timed(self, argv, payload):
        """Milliseconds for the whole process, and its output. A hook that fails ends the benchmark."""
        stdin = json.dumps(payload).encode()
        start = time.perf_counter()
        done = self.run(argv, stdin)
        elapsed = (time.perf_counter() - start) * 1000
        assert done.returncode == 0 and b"gate.failure" not in done.stdout, done.stdout + done.stderr
        return elapsed, done.stdout

    def daemon_megabytes(self):
        """The resident memory of the daemon and its children."""
        pid = (self.state / "run/pid").read_text().strip()
        rows = [line.split() for line in self.run(["ps", "-A", "-o", "pid=,ppid=,rss="]).stdout.decode().splitlines()]
        return sum(int(rss) for *ids, rss in rows if pid in ids) / 1024


@contextlib.contextmanager
def machine(python=sys.executable):
    with tempfile.TemporaryDirectory() as folder:
        made = Machine(Path(folder).resolve(), python)
        try:
            yield made
        finally:
            made.modgate("daemon", "stop")


def through_shell(command):
    return ["/bin/sh", "-c", command if isinstance(command, str) else shlex.join(map(str, command))]


def after(payload):
    output = "".join(f"src/module{number}.py:{number}: value = {uuid.uuid4().int % 1000}\n" for number in range(60))
    response = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    return payload | {"hook_event_name": "PostToolUse", "tool_response": response}


def case_commands(expect):
    """The shell commands of the guard cases. They are data: nothing here runs one."""
    (cases,) = REPOSITORY.glob("tests/**/guard-cases.jsonl")
    rows = map(json.loads, cases.read_text().splitlines())
    commands = [row["input"]["command"] for row in rows if row["tool"] == "Bash" and row["expect"] == expect]
    # Otherwise the daemon would copy this machine's own databases for undo.
    return [command.replace("/var/lib", "/var/absent") for command in commands]


def varied(commands, number):
    """No two calls are the same text, so no cache could flatter a guard."""
    return f"{commands[number % len(commands)]}\n# {uuid.uuid4().hex}"


def p99(times):
    return statistics.quantiles(times, n=100, method="inclusive")[98]
