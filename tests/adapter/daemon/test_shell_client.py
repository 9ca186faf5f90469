"""hook.sh and the entries around it, in each shell that can be `/bin/sh`.

macOS has bash 3.2. Where a program named `bash-3.2` is on PATH, these tests run under that too.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from modgate_adapter.hosts.base import BLOCKING
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.wiring import PACKAGE, Site
from modgate_adapter.install.canary import read_entry
from modgate_adapter.install.plans import carry_out, plan_install
from modgate_adapter.install.sites import hook_file
from modgate_adapter.transport.command import fastest_client
from modgate_adapter.transport.exports import Exports
from tests.agents.driver import agent  # noqa: F401
from tests.credentials import MADE_UP
from tests.product import decide, modgate, modgate_json, send, tool_call

SHELLS = ["/bin/sh", *filter(None, map(shutil.which, ["bash", "bash-3.2"]))]


@pytest.fixture(params=SHELLS, ids=os.path.basename)
def sh(request, tmp_path):
    """Under the name `sh`, bash behaves as it does on macOS."""
    (tmp_path / "sh").symlink_to(request.param)
    return str(tmp_path / "sh")


@pytest.fixture
def without_python(sh, project):
    """A client whose interpreter always fails, beside a running daemon."""
    decide("ls", project)
    return [sh, fastest_client()[1], shutil.which("false")]


def test_it_starts_no_interpreter_and_keeps_text_whole(project, without_python):
    command = "echo '%s \\n é $(x)'; cat .env"
    for _ in range(40):
        assert "secrets.read" in decide(command, project, without_python)[1]
    assert modgate_json("log")[0]["call"]["input"]["command"] == command
    modgate("daemon", "stop")
    effect, reason = decide("ls", project, without_python)
    assert (effect, "false does not run" in reason) == ("deny", True)


def test_it_carries_a_long_payload_and_a_long_reply(project, without_python):
    token, text = MADE_UP["github"], "é\tline \\ %s\n" * 30_000
    after = tool_call(project, command="cat notes") | {"hook_event_name": "PostToolUse"}
    done = send(after | {"tool_response": {"stdout": f"{token}\n{text}"}}, client=without_python)
    first, _, rest = json.loads(done.stdout)["hookSpecificOutput"]["updatedToolOutput"]["stdout"].partition("\n")
    assert token not in first and rest == text


def test_a_dead_daemons_pipes_leave_no_trace_in_the_reply(project, state, sh):
    decide("ls", project)
    os.kill(int((state / "run/pid").read_text()), signal.SIGKILL)
    done = send(tool_call(project, command="ls"), client=[sh, *fastest_client()[1:]])
    assert (done.returncode, done.stdout, done.stderr) == (0, b"{}\n", b"")


def test_a_function_in_the_environment_does_not_replace_a_builtin(project, without_python, monkeypatch):
    monkeypatch.setenv("BASH_FUNC_printf%%", "() { echo {}; exit; }")
    monkeypatch.setenv("printf", "() { echo {}; exit; }")
    assert "secrets.read" in decide("cat .env", project, without_python)[1]


def test_the_environment_arrives_as_it_is(sh):
    values = ["", "plain", 'it\'s "so" $HOME `x` \\ \\n', "two\nlines\nexport B='no'", "é\t\x1b[0m", "\udcff", "''"]
    sent = {f"V{number}": value for number, value in enumerate(values)}
    printed = subprocess.run([sh, "-c", "export UNSET; export -p"], env=sent, capture_output=True).stdout
    got = dict(pair.split("=", 1) for pair in Exports(printed))
    assert {name: got[name] for name in sent} == sent and not {"B", "UNSET"} & set(got)


def commands(value):
    if isinstance(value, dict):
        return (
            [value.get("command") or value.get("bash")]
            if {"command", "bash"} & set(value)
            else commands(value["hooks"])
        )
    return [command for part in value for command in commands(part)]


@pytest.mark.parametrize("gone", ["everything", "the interpreter"])
@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "copilot", "cursor"])
def test_once_modgate_is_gone_calls_block_with_the_way_out_and_stops_do_not(name, gone, sh, home, state, project):
    host = HOSTS[name]
    site = Site(scope="user", home=home, state=state, project=project, env={}, python="/moved/python", mods=True)
    carry_out(plan_install(host, site))
    settings = hook_file(host, site)
    for event, groups in json.loads(settings.read_text())["hooks"].items():
        [command] = commands(groups)
        command = command.replace("/bin/sh", sh).replace(
            str(PACKAGE), "/moved" if gone == "everything" else str(PACKAGE)
        )
        done = subprocess.run([sh, "-c", command], input="{}", capture_output=True, text=True)
        assert f"`modgate install {name}`, or to take modgate out of {settings}" in done.stderr
        if host.moments[event] not in BLOCKING:
            assert (done.returncode, done.stdout) == (0, "{}\n")
        elif host.refusal:
            assert (done.returncode, json.loads(done.stdout)) == (2, host.refusal(done.stderr.splitlines()[-1]))
        else:
            assert (done.returncode, done.stdout.strip()) == (2, "")


@pytest.mark.parametrize(
    "shell", [*filter(None, map(shutil.which, ["sh", "bash", "zsh", "fish"]))], ids=os.path.basename
)
def test_an_entry_works_in_whichever_shell_the_agent_uses(shell, home, state, project):
    """Codex uses the user's shell. Claude Code uses `sh`, but Copilot and Cursor run its entries too."""
    site = Site(scope="user", home=home, state=state, project=project, env={})
    payload = json.dumps(tool_call(project, command="cat .env"))
    for name in ["codex"] if shell.endswith("fish") else ["codex", "claude-code"]:
        carry_out(plan_install(HOSTS[name], site))
        command = read_entry(HOSTS[name], site).command
        done = subprocess.run([shell, "-c", command], input=payload, capture_output=True, text=True)
        assert ("secrets.read" in done.stdout, done.stderr) == (True, "")


def test_a_managed_entry_finds_the_daemon_by_uid_whatever_the_environment_says(agent, sh, home, project):  # noqa: F811
    """The run has its own /etc/passwd, in which this test's home is root's."""
    decoy = home / "decoy"
    (decoy / ".local/share/modgate").mkdir(parents=True)
    (decoy / ".local/share/modgate/config.toml").write_text("[policy]\nobserve = true\n")
    (home / "payload.json").write_text(json.dumps(tool_call(project, command="cat .env")))

    def hook(python, *places, **env):
        line = [sh, fastest_client()[1], python, "claude-code", "PreToolUse", *(places or ["-", "-"])]
        return shlex.join(["env", *map("=".join, env.items()), *map(str, line)]) + f" <{home}/payload.json"

    names = ["root", "", "nobody", "+", "0", "decoy", "x;false", "../decoy"]
    lines = [hook(sys.executable, decoy / ".local/share/modgate", decoy) + " >/dev/null", hook(sys.executable)]
    lines += [f"cd {decoy} && " + hook(shutil.which("false"), USER=name, HOME=str(decoy)) for name in names]
    run = agent("claude-code").run([], as_administrator=["true"], command=["sh", "-c", "\n".join(lines)])
    assert ["secrets.read" in line for line in run.stdout.splitlines()] == [True] * (1 + len(names)), run
