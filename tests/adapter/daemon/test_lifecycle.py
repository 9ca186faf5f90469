import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import modgate_adapter.hook
from modgate_adapter.transport.command import fastest_client, python_client
from modgate_adapter.transport.protocol import rank
from tests.core.servers import eventually
from tests.engine.facts.reading import write_files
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
    assert extra <= {"_socket", "modgate_adapter", "modgate_adapter.transport", "modgate_adapter.transport.client"}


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
    assert {path.stat().st_mode & 0o077 for path in [state / "run", *state.glob("run/slots")]} == {0}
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
    messages = upgraded / "guard/messages.py"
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


def test_a_daemon_that_hangs_is_replaced_and_its_waiting_calls_are_answered(project, state):
    decide("ls", project)
    pid = daemon_pid()
    os.killpg(pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        clients = [fastest_client(), python_client()]
        answers = list(pool.map(lambda client: decide("cat .env", project, client)[1], clients))
    assert ["secrets.read" in reason for reason in answers] == [True, True]
    assert daemon_pid() not in (pid, None)
    assert "its watchdog has killed it" in (state / "daemon.log").read_text()


def test_a_silent_daemon_without_a_watchdog_is_left_behind(project, state, home):
    (state / "run").mkdir(mode=0o700)
    with (
        open(state / "run/lock", "w") as lock,
        socket.socket(socket.AF_UNIX) as silent,
        contextlib.chdir(state / "run"),
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        silent.bind("daemon.sock")
        silent.listen()
        assert "secrets.read" in decide("cat .env", project)[1]


def test_two_installs_share_the_daemon_of_the_later_one(project, tmp_path):
    installed, later = Path(modgate_adapter.__file__).parent, tmp_path / "modgate_adapter"
    shutil.copytree(installed, later)
    ours = [fastest_client(), python_client()]
    theirs = [[word.replace(str(installed), str(later)) for word in client] for client in ours]
    decide("ls", project, theirs[0])
    first = daemon_pid()
    for client in (*ours, *theirs) * 2:
        assert "secrets.read" in decide("cat .env", project, client)[1]
    assert daemon_pid() == first
    shutil.rmtree(later)
    assert "secrets.read" in decide("cat .env", project)[1]
    assert daemon_pid() != first


def test_an_install_that_root_owns_outranks_a_later_one_and_the_first_release_ranks_last():
    assert rank(b"7.1.2.100") > rank(b"7.0.3.100") > rank(b"7.0.2.200") > rank(b"7.0.2.100") > rank(b"7.900")


def test_a_call_ends_when_its_client_is_killed(project, state, home, client):
    hold = """export const register = (on) => on('tool.call', async ($, e, next) => {
      await $.fs.write('began', '')
      await new Promise((resolve) => next.signal.addEventListener('abort', resolve))
      await $.fs.write('aborted', '')
    })"""
    files = {".claude-plugin/plugin.json": '{"name": "hold"}', "hooks/hooks.json": '{"modules": ["./register.js"]}'}
    write_files(home / "hold", files | {"hooks/register.js": hold})
    modgate("mods", "add", home / "hold")
    with subprocess.Popen(
        [*client, "codex", "PreToolUse", state, home], stdin=subprocess.PIPE, process_group=0
    ) as hook:
        hook.stdin.write(json.dumps(tool_call(project, command="ls")).encode())
        hook.stdin.close()
        eventually((project / "began").exists)
        os.killpg(hook.pid, signal.SIGKILL)
    eventually((project / "aborted").exists)
