import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import modgate_adapter.hook
from tests.product import decide, modgate, modgate_json, send, tool_call, verdict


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


def test_parallel_first_starts_keep_one_unbroken_chain(project, state):
    commands = ["ls", "cat .env"] * 24
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda command: decide(command, project)[0], commands)) == ["pass", "deny"] * 24
    assert modgate_json("evidence", "verify")["records"] == 48
    assert len(list(state.glob("ledger/*.db"))) == 1


def test_a_killed_daemon_and_its_stale_socket_are_replaced(project, state):
    decide("ls", project)
    first = daemon_pid()
    os.kill(first, signal.SIGKILL)
    assert (state / "run/daemon.sock").exists()
    assert decide("cat .env", project)[0] == "deny"
    assert daemon_pid() not in (first, None)
    assert modgate_json("evidence", "verify")["records"] == 2


def test_a_state_folder_too_long_for_a_socket_address_works(project, home, monkeypatch):
    monkeypatch.setenv("MODGATE_HOME", str(home / ("long name " * 20) / ("é" * 100)))
    assert "secrets.read" in decide("cat .env", project)[1]
    assert modgate_json("daemon", "stop") == {"stopped": True}


def test_the_socket_is_its_owners_alone(project, state):
    decide("ls", project)
    assert (state / "run/daemon.sock").stat().st_mode & 0o777 == 0o600
    (state / "run").chmod(0o777)
    effect, reason = decide("ls", project)
    (state / "run").chmod(0o700)
    assert effect == "deny"
    assert "mode 700" in reason


def test_an_upgrade_beneath_the_daemon_replaces_it(project, tmp_path, monkeypatch):
    decide("ls", project)
    first = daemon_pid()
    upgraded = tmp_path / "modgate_adapter"
    shutil.copytree(Path(modgate_adapter.__file__).parent, upgraded)
    messages = upgraded / "messages.py"
    messages.write_text(messages.read_text().replace('"stopped"', '"halted"'))
    monkeypatch.setattr(modgate_adapter.hook, "__file__", str(upgraded / "hook.py"))
    assert "modgate halted this call" in decide("cat .env", project)[1]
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
