"""A disk that is full or read-only, and state files that are damaged."""

import json
import random
import shlex
import subprocess
import sys

import pytest

from modgate_adapter.transport.command import fastest_client
from tests.product import decide, modgate, modgate_json, tool_call


@pytest.fixture
def on_a_small_disk(program, state, home, project):
    """Run a shell script with the state folder on a 16 MB disk that only the script sees."""
    isolated = [program("unshare"), "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs user and mount namespaces")
    hook = shlex.join([*fastest_client(), "claude-code", "PreToolUse", str(state), str(home)])
    prelude = f"""
        mount -t tmpfs -o size=16m,mode=700 tmpfs "$MODGATE_HOME"
        call() {{ printf %s "$CALL" | {hook} 2>&1; }}
        modgate() {{ {shlex.quote(sys.executable)} -m modgate_adapter "$@"; }}
    """

    def run(script, command="ls"):
        script = f"CALL={shlex.quote(json.dumps(tool_call(project, command=command)))}; {script}"
        done = subprocess.run([*isolated, "sh", "-c", prelude + script], capture_output=True, text=True, timeout=180)
        return done.stdout.splitlines()

    return run


def test_a_full_disk_blocks_says_why_and_loses_nothing(on_a_small_disk):
    first, *while_full, recovered, report = on_a_small_disk("""
        call
        cat /dev/zero > "$MODGATE_HOME/filler" 2>/dev/null
        for _ in 1 2 3 4 5 6; do call; done
        rm "$MODGATE_HOME/filler"
        call
        modgate evidence verify --json
    """)
    assert (first, recovered) == ("{}", "{}")
    # After each of the daemon's flushes, a record fits into space that the ledger's log already has.
    blocked = [reply for reply in while_full if reply != "{}"]
    assert blocked
    assert all('"deny"' in reply and "disk has room" in reply for reply in blocked)
    assert json.loads(report)["records"] == 2 + while_full.count("{}")


def test_a_loss_asks_when_its_copy_does_not_fit_and_is_blocked_when_nothing_does(on_a_small_disk, project):
    (project / "scratch.bin").write_bytes(random.Random(1).randbytes(20 * 2**20))
    no_room_for_it, *while_full = on_a_small_disk(
        """
        call
        cat /dev/zero > "$MODGATE_HOME/filler" 2>/dev/null
        for _ in 1 2 3 4 5 6; do call; done
        """,
        command="rm scratch.bin",
    )
    assert ('"ask"' in no_room_for_it, "could not be copied" in no_room_for_it) == (True, True)
    assert any('"deny"' in reply and "disk has room" in reply for reply in while_full)
    assert "{}" not in while_full


def test_a_read_only_home_blocks_says_why_and_loses_nothing(on_a_small_disk):
    first, blocked, recovered, report = on_a_small_disk("""
        call
        modgate daemon stop > /dev/null
        mount -o remount,bind,ro "$MODGATE_HOME"
        call
        mount -o remount,bind,rw "$MODGATE_HOME"
        call
        modgate evidence verify --json
    """)
    assert (first, recovered) == ("{}", "{}")
    assert "blocked" in blocked
    assert "Read-only file system" in blocked
    assert json.loads(report)["records"] == 2


def test_a_damaged_ledger_is_set_aside_and_calls_go_on(project, state):
    decide("ls", project)
    modgate("daemon", "stop")
    (damaged,) = state.glob("ledger/*.db")
    content = damaged.read_bytes()[:4096] + b"\xff" * 40_000
    damaged.write_bytes(content)
    assert "damaged" in modgate("evidence", "verify", status=1).stdout
    assert decide("ls", project)[0] == "pass"
    assert damaged.read_bytes() == content
    assert "set aside: damaged" in modgate("status").stdout
    assert "other chains" in modgate("evidence", "verify").stderr


def test_a_damaged_key_blocks_until_it_is_restored_or_replaced(project, state):
    decide("ls", project)
    key, public_key = state / "device.key", modgate("key", "show").stdout
    good = key.read_bytes()
    key.write_bytes(good[:40])
    effect, reason = decide("ls", project)
    assert (effect, "move it aside" in reason) == ("deny", True)
    key.write_bytes(good)
    assert decide("ls", project)[0] == "pass"
    old = modgate_json("evidence", "verify")["head"]
    key.unlink()
    assert decide("ls", project)[0] == "pass"
    assert modgate_json("log")[0]["predecessor"] == {"chain": old["chain"], "reason": "new key"}
    assert modgate_json("evidence", "verify", "--chain", old["chain"], f"--key={public_key}")["head"] == old


def test_a_damaged_list_of_exceptions_loosens_nothing(project, state):
    (state / "exceptions.json").write_text('{"paused_until": 9e99, ')
    effect, reason = decide("cat .env", project)
    assert (effect, "exceptions.json is damaged" in reason) == ("deny", True)
    assert decide("ls", project)[0] == "pass"
