"""Drives a real agent CLI with the scripted model, in the test's throwaway home.

    claude = agent("claude-code").install()
    run = claude.run([claude.shell("echo hi"), claude.shell("cat .env")])
    assert "secrets.read" in run.saw[1]

Where the system allows it, a run has its own network, with loopback alone, and its own processes. A daemon that
starts within a run ends with it. One that the test started before is reached through its socket, and lives on.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.agents.recipes import CODEX_SETTINGS, RECIPES
from tests.product import modgate

REPOSITORY = Path(__file__).parents[2]
SYSTEM_PATH = "/usr/sbin:/sbin"


@dataclass(frozen=True)
class Run:
    status: int | None
    """None if the agent ran out of time."""
    stdout: str
    stderr: str
    results: list
    """Each call's result, as the model got it."""
    requests: list[dict]
    """Every request's body."""

    @property
    def saw(self):
        """Each call's result as text."""
        return ["\n".join(_texts(result)) for result in self.results]

    @property
    def sent(self):
        """All the text that reached the model."""
        return "\n".join(_texts(self.requests))

    def __repr__(self):
        return f"Run(status={self.status}, saw={self.saw}, stdout={self.stdout[-1500:]}, stderr={self.stderr[-3000:]})"


class Agent:
    def __init__(self, host, executable, home, project):
        self.host, self.executable, self.home, self.project = host, executable, home, project
        self.recipe = RECIPES[host]
        self.shell, self.write, self.read = self.recipe.shell, self.recipe.write, self.recipe.read
        (home / ".tmp").mkdir(exist_ok=True)
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        for name, content in self.recipe.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(json.dumps(content, indent=2))

    def install(self, *options):
        modgate("install", self.host, *options, cwd=self.project)
        return self

    def trust_hooks(self):
        """Do what a person does in Codex's /hooks, with the digests that Codex itself gives. Others need nothing."""
        if self.host == "codex":
            hooks = json.loads(self.run([], command=self.codex_user("hooks")).stdout)
            with open(self.home / ".codex/config.toml", "a") as config:
                for hook in hooks:
                    config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
        return self

    def with_settings_saved(self, *arguments):
        """Run Codex with the scripted model in its `config.toml`, so that a Codex which modgate starts finds it too."""
        lines = "\n".join(setting.removeprefix("--config=") for setting in CODEX_SETTINGS)
        save = 'f=~/.codex/config.toml; old=$(cat "$f"); printf "%s\\n%s\\n" "$0" "$old" >"$f"; exec "$@"'
        return ["sh", "-c", save, lines, self.executable, *arguments]

    def codex_user(self, job):
        return [sys.executable, str(Path(__file__).with_name("codex_user.py")), job, self.executable, *CODEX_SETTINGS]

    def run(self, script, prompt="Do the task.", *, options=(), command=None, env=None, stdin="", as_administrator=()):
        """Run the script's calls, each `{"name", "input"}`, in order.

        `options` go before the prompt, and `command` replaces the whole command line. `as_administrator` is a command
        to run first, over an /etc that only this run sees.
        """
        if as_administrator and not isolation():
            pytest.skip("needs user, mount and network namespaces")
        *leading, last = self.recipe.arguments
        recipe_env = {name: value.replace("{home}", str(self.home)) for name, value in self.recipe.env.items()}
        job = {
            "argv": command or [self.executable, *leading, *options, last, prompt],
            "env": {**os.environ, "TMPDIR": str(self.home / ".tmp"), **recipe_env, **(env or {})},
            "cwd": str(self.project),
            "script": script,
            "stdin": stdin,
            "seconds": 240,
            "isolated": bool(isolation()),
            "as_administrator": as_administrator,
        }
        done = subprocess.run(
            [*isolation(), sys.executable, "-m", "tests.agents.inside"],
            input=json.dumps(job),
            cwd=REPOSITORY,
            env=_with_system_path(),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return Run(**json.loads(done.stdout))


@pytest.fixture
def agent(program, home, project):
    """Gives the real agent of a host's name, ready to run in `project`, without modgate."""
    return lambda host: Agent(host, program(RECIPES[host].program), home, project)


@functools.cache
def isolation():
    """The command that makes the namespaces, or nothing where they cannot be made."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    command = ["unshare", *user, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare"):
        return []
    trial = subprocess.run([*command, "ip", "link", "set", "lo", "up"], env=_with_system_path(), capture_output=True)
    return [] if trial.returncode else command


def _with_system_path():
    return {**os.environ, "PATH": f"{os.environ['PATH']}:{SYSTEM_PATH}"}


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key != "type"])
