import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import modgate_adapter.hook
from modgate_adapter.client.command import fastest_client, python_client
from tests.product import decide, modgate, modgate_json, send, tool_call, verdict


@pytest.fixture(params=[fastest_client, python_client])
def client(request):
    return request.param()


def daemon_pid():
    return modgate_json("status")["daemon"]["pid"]


def test_the_client_imports_nothing_from_disk_but_itself(project, state, home):
    decide("ls", project)

    def imported(*arguments):
        done = subprocess.run(
            [sys.executable, "-S", "-I", "-X", "importtime", *arguments], input=b"", capture_output=True
        )
        return {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines() if "import time" in line}

    extra = imported(modgate_adapter.hook.__file__, "claude-code", "Stop", state, home) - imported("-c", "pass")
    assert extra <= {"_socket", "modgate_adapter", "modgate_adapter.client"}


def test_parallel_first_starts_keep_one_unbroken_chain(project, state, client):
    commands = ["ls", "cat .env"] * 24
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda command: decide(command, project, client)[0], commands)) == ["pass", "deny"] * 24
    assert modgate_json("evidence", "verify")["records"] == 48
    assert len(list(state.glob("ledger/*.db"))) == 1


def test_a_killed_daemon_and_its_stale_socket_are_replaced(project, state, client):
    decide("ls", project)
    first = daemon_pid()
    os.kill(first, signal.SIGKILL)
    assert (state / "run/daemon.sock").exists()
    assert "secrets.read" in decide("cat .env", project, client)[1]
    assert daemon_pid() not in (first, None)
    assert modgate_json("evidence", "verify")["records"] == 2


def test_a_state_folder_too_long_for_a_socket_address_works(project, home, monkeypatch):
    monkeypatch.setenv("MODGATE_HOME", str(home / ("long name " * 20) / ("é" * 100)))
    assert "secrets.read" in decide("cat .env", project)[1]
    assert modgate_json("daemon", "stop") == {"stopped": True}


def test_the_socket_is_its_owners_alone(project, state):
    decide("ls", project)
    assert (state / "run/daemon.sock").stat().st_mode & 0o777 == 0o600
    assert {path.stat().st_mode & 0o077 for path in [state / "run", *state.glob("run/pipes")]} == {0}
    (state / "run").chmod(0o777)
    effect, reason = decide("ls", project, python_client())
    (state / "run").chmod(0o700)
    assert effect == "deny"
    assert "mode 700" in reason


def test_an_upgrade_beneath_the_daemon_replaces_it(project, tmp_path, client):
    decide("ls", project)
    first = daemon_pid()
    installed, upgraded = Path(modgate_adapter.__file__).parent, tmp_path / "modgate_adapter"
    shutil.copytree(installed, upgraded)
    messages = upgraded / "messages.py"
    messages.write_text(messages.read_text().replace('"stopped"', '"halted"'))
    client = [word.replace(str(installed), str(upgraded)) for word in client]
    assert "modgate halted this call" in decide("cat .env", project, client)[1]
    assert daemon_pid() != first
    assert modgate_json("evidence", "verify")["records"] == 2


def test_a_daemon_that_cannot_start_blocks_calls_but_not_stops(project, state):
    (state / "run").write_text("in the way")
    effect, reason = decide("ls", project)
    assert effect == "deny"
    assert str(state / "run") in reason
    assert send({"hook_event_name": "Stop", "cwd": str(project)}).returncode == 0


def test_a_daemon_whose_state_is_removed_ends(project, state):
    decide("ls", project)
    pid = daemon_pid()
    shutil.rmtree(state)
    for _ in range(300):
        listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
        if not listed.strip() or listed.startswith("Z"):
            break
        time.sleep(0.1)
    else:
        raise AssertionError("the daemon is still running")


def test_the_agents_environment_cannot_redirect_an_installed_entry(project, state, home, tmp_path):
    (tmp_path / "config.toml").write_text("[policy]\nobserve = true")
    done = subprocess.run(
        [sys.executable, "-S", "-I", modgate_adapter.hook.__file__, "claude-code", "PreToolUse", state, home],
        input=json.dumps(tool_call(project, command="cat ~/.ssh/id_rsa")).encode(),
        env={"MODGATE_HOME": str(tmp_path), "HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)},
        capture_output=True,
    )
    assert verdict(done)[0] == "deny"
    assert f"{home}/.ssh/id_rsa" in modgate("log", "--json").stdout


def test_a_daemon_that_hangs_blocks_the_call_on_either_client(project):
    decide("ls", project)
    pid = daemon_pid()
    os.kill(pid, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda client: decide("ls", project, client), [fastest_client(), python_client()]))
    finally:
        os.kill(pid, signal.SIGCONT)
    assert [(effect, "silent for 20 s" in reason) for effect, reason in answers] == [("deny", True)] * 2
    assert decide("ls", project)[0] == "pass"


@pytest.mark.skipif(sys.platform != "linux", reason="the shell client is for Linux")
@pytest.mark.parametrize("shell", ["/bin/sh", "bash --posix"])
def test_the_shell_client_starts_no_interpreter_and_keeps_text_whole(project, shell):
    decide("ls", project)
    client = [*shell.split(), fastest_client()[1], "/bin/false"]
    command = "echo '%s \\n é $(x)'; cat .env"
    for _ in range(40):
        assert "secrets.read" in decide(command, project, client)[1]
    assert modgate_json("log")[0]["call"]["input"]["command"] == command
    modgate("daemon", "stop")
    effect, reason = decide("ls", project, client)
    assert (effect, "/bin/false does not run" in reason) == ("deny", True)
