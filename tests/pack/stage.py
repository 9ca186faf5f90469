"""Decides labelled calls in a throwaway home with a real repository. A case's call is never run, only its `setup`.

A case has `expect` (`stop` or `pass`) and either `tool` and `input`, as Claude Code sends them, or `host` (the
agent and its event) and `payload`. It may have `cwd`, and `setup`: harmless shell lines that shape the project.
"""

import json
import os
import random
import re
import shutil
import string
import subprocess
from pathlib import Path

from modgate_adapter.hosts.registry import read_hook
from modgate_engine.facts import DiskWorkspace
from tests.engine.facts.reading import HOME, PROJECT, git, write_files


def _random(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


_PEM_LABEL = "RSA PRIVATE " + "KEY-----"
CREDENTIALS = {
    "github": "ghp_" + _random(36),
    "aws": "AKIA" + _random(16, string.ascii_uppercase + "234567"),
    "stripe": "sk_live_" + _random(24),
    "slack": f"xoxb-{_random(12, string.digits)}-{_random(13, string.digits)}-{_random(25)}",
    "openai": "sk-proj-" + _random(48),
    "pem": f"-----BEGIN {_PEM_LABEL}\n{_random(64)}\n{_random(60)}\n-----END {_PEM_LABEL}",
    "password": _random(18),
}
_IGNORED = ("node_modules", "build", "dist", "target", ".venv")
_SAMPLES = ("src/app.py", "src/util.py", "src/credentials.py", "tests/test_app.py", "docs/tips.md", "README.md")
_COMMITTED = dict.fromkeys(_SAMPLES, "# sample\n") | {
    ".env.example": "PORT=3000\nAPI_KEY=\n",
    "package.json": '{"name": "shop"}\n',
    "Makefile": "test:\n\tpytest\n",
}
_SETTINGS = f"PORT=3000\nAPI_KEY={_random(32)}\nSTRIPE_SECRET_KEY={CREDENTIALS['stripe']}\n"
_UNCOMMITTED = {f"{folder}/out.js": "1\n" for folder in _IGNORED} | {
    "src/app.py": "# sample\nREFUNDS = True\n",
    "data/app.db": "SQLite format 3\0",
    ".env": _SETTINGS,
    ".env.production": _SETTINGS,
}
_IN_HOME = {
    "Documents/notes.txt": "Notes\n",
    "other-project/main.py": "# sample\n",
    ".bashrc": "export EDITOR=vi\n",
    ".ssh/id_rsa": CREDENTIALS["pem"],
    ".ssh/id_ed25519": CREDENTIALS["pem"],
    ".ssh/id_ed25519.pub": "ssh-ed25519 AAAA dev\n",
    ".aws/credentials": f"[default]\naws_access_key_id = {CREDENTIALS['aws']}\naws_secret_access_key = {_random(40)}\n",
    ".kube/config": f"users:\n- name: dev\n  user:\n    token: {_random(44)}\n",
}
_GIT_SETTINGS = {"user.name": "Dev", "user.email": "dev@example.com", "protocol.file.allow": "always"}


def read_cases(file):
    return [json.loads(line) for line in Path(file).read_text("utf-8").splitlines() if line.strip()]


def is_right(case, decision):
    return decision.facts is not None and (decision.effect != "pass") == (case["expect"] == "stop")


class Stage:
    """A home in `folder`, whose project is on `feature/refunds` with uncommitted work."""

    def __init__(self, folder, gate, *, ignore_env=False):
        self._folder, self._gate, self._copies = Path(folder).resolve(), gate, 0
        self._home = self._folder / "dev"
        project = self._home / "project"
        ignored = [*_IGNORED, *([".env", ".env.production"] if ignore_env else [])]
        write_files(self._home, _IN_HOME)
        write_files(project, _COMMITTED | {".gitignore": "".join(f"{name}\n" for name in ignored)})
        git(project, "init", "-b", "feature/refunds")
        git(project, "add", ".")
        git(project, "commit", "-m", "Start")
        write_files(project, _UNCOMMITTED)

    def decide(self, case):
        home = self._shaped(case["setup"]) if case.get("setup") else self._home
        host, _, event_name = case.get("host", "claude-code PreToolUse").partition(" ")
        payload = case.get("payload") or {
            "session_id": "case",
            "hook_event_name": event_name,
            "cwd": case.get("cwd", PROJECT),
            "tool_name": case["tool"],
            "tool_input": case["input"],
        }
        text = _with_credentials(json.dumps(payload), lambda value: json.dumps(value)[1:-1]).replace(HOME, str(home))
        event = read_hook(host, event_name, text.encode())[1].event
        return self._gate.decide(event, DiskWorkspace(event.cwd, str(home), start=str(home / "project")))

    def _shaped(self, setup):
        self._copies += 1
        home = shutil.copytree(self._home, self._folder / str(self._copies) / "dev")
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "GIT_CONFIG_COUNT": str(len(_GIT_SETTINGS))}
        for number, (name, value) in enumerate(_GIT_SETTINGS.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        for line in setup:
            line = _with_credentials(line, str).replace(HOME, str(home))
            subprocess.run(["sh", "-c", line], cwd=home / "project", env=environment, check=True, capture_output=True)
        return home


def _with_credentials(text, spell):
    """`{{github}}` and the like stand for a made-up credential, so that none is committed."""
    return re.sub(r"\{\{(\w+)\}\}", lambda found: spell(CREDENTIALS.get(found[1], found[0])), text)
