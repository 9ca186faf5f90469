"""The hook entries that the release wrote keep guarding after `pip install --upgrade`, with no new `install`."""

import json
import os
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.core.servers import eventually
from tests.upgrade.released import HOSTS, REPOSITORY, Installation, User

PAYLOADS = REPOSITORY / "tests/adapter/hosts/payloads"
BEFORE_A_SHELL_CALL = {
    "claude-code": (".claude/settings.json", "PreToolUse", "PreToolUse.Bash.json"),
    "codex": (".codex/hooks.json", "PreToolUse", "PreToolUse.Bash.json"),
    "gemini-cli": (".gemini/settings.json", "BeforeTool", "BeforeTool.run_shell_command.json"),
    "copilot": (".copilot/hooks/modgate.json", "preToolUse", "preToolUse.bash.json"),
    "cursor": (".cursor/hooks.json", "preToolUse", None),
    "opencode": (".config/opencode/plugins/modgate.js", "tool.execute.before", "tool.execute.before.bash.json"),
}
MANAGED = {
    "claude-code": "etc/claude-code/managed-settings.json",
    "codex": "etc/codex/requirements.toml",
    "gemini-cli": "etc/gemini-cli/settings.json",
    "copilot": "etc/github-copilot/policy.d/modgate.json",
    "cursor": "etc/cursor/hooks.json",
    "opencode": "etc/opencode/modgate.js",
}


def plugin_constant(path):
    return json.loads(re.search(r"^const modgate = (.*)$", path.read_text(), re.MULTILINE)[1])


def entry(path, event):
    if path.suffix == ".js":
        plugin = plugin_constant(path)
        return shlex.join([*plugin["client"], event, plugin["state"], plugin["home"]])
    [group] = (tomllib if path.suffix == ".toml" else json).loads(path.read_text())["hooks"][event]
    [handler] = group.get("hooks", [group])
    return handler.get("command") or handler["bash"]


def call(user, host, command, line=None):
    """What the host would read from its entry, or from `line`, before it runs a shell command."""
    file, event, recorded = BEFORE_A_SHELL_CALL[host]
    text = (PAYLOADS / host / recorded).read_text() if recorded else '{"tool_name":"Shell","tool_input":{"command":""}}'
    payload = json.loads(text, object_hook=lambda part: part | {"command": command} if "command" in part else part)
    done = subprocess.run(
        line or entry(user.home / file, event),
        shell=True,
        input=json.dumps(payload | {"cwd": str(user.project)}),
        capture_output=True,
        text=True,
        env=user.env,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_guards(user, host, line=None):
    stopped = call(user, host, "my-tool", line)
    assert '"deny"' in stopped and "mine.tool" in stopped
    assert "deny" not in call(user, host, "ls", line)


@pytest.fixture
def upgraded(made):
    return User(made / "home", Installation(made / "venv", REPOSITORY).python)


def test_every_hosts_entry_still_guards(made, upgraded):
    for host, (_, event, _) in BEFORE_A_SHELL_CALL.items():
        assert_guards(upgraded, host)
        # A managed entry would find the real home by uid, so this home is named in its place.
        managed = entry(made / "root" / MANAGED[host], event)
        assert f" {event} - -" in managed
        assert_guards(upgraded, host, managed.replace(" - -", f" {upgraded.state} {upgraded.home}"))


def test_the_harness_plugin_and_the_mcp_server_are_where_the_entries_name_them(upgraded):
    plugin = Path(plugin_constant(upgraded.home / ".dsh/modgate.mjs")["plugin"].removeprefix("file://"))
    assert plugin.is_file() and (plugin.parents[2] / "relay.py").is_file()
    server = json.loads((upgraded.home / ".claude.json").read_text())["mcpServers"]["modgate"]
    assert subprocess.run([server["command"], *server["args"], "--help"], capture_output=True).returncode == 0


def test_doctor_finds_no_fault_in_them_and_only_install_replaces_them(upgraded):
    settings = upgraded.home / ".claude/settings.json"
    released = settings.read_text()
    # Codex is left out because this user has never trusted its hooks.
    assert upgraded.json("doctor", *(host for host in HOSTS if host != "codex"))["ok"]
    upgraded.run("mods", "list")
    assert settings.read_text() == released
    before = [entry(upgraded.home / file, event) for file, event, _ in BEFORE_A_SHELL_CALL.values()]
    upgraded.run("mods", "remove", "counter")
    assert settings.read_text() != released
    assert [entry(upgraded.home / file, event) for file, event, _ in BEFORE_A_SHELL_CALL.values()] == before
    assert "must trust modgate's hooks again" in upgraded.run("install", *HOSTS).stdout
    assert entry(settings, "PreToolUse") not in before
    assert "hooks again" not in upgraded.run("install", "codex").stdout
    for host in BEFORE_A_SHELL_CALL:
        assert_guards(upgraded, host)


def test_uninstall_undoes_the_released_install(upgraded):
    upgraded.run("uninstall")
    assert (upgraded.home / ".claude/settings.json").read_text() == '{\n  "model": "opus"\n}\n'
    assert sorted(os.listdir(upgraded.home)) == [".claude", "counter", "project", "state"]


def test_the_released_daemon_gives_way_to_the_upgrade(made, released_source):
    installation = Installation(made / "venv", released_source)
    user = User(made / "home", installation.python)
    assert_guards(user, "claude-code")
    old = (user.state / "run/pid").read_text().strip()
    installation.install(REPOSITORY)
    assert_guards(user, "claude-code")
    assert user.json("status")["daemon"]["pid"] not in (int(old), None)
    eventually(lambda: has_ended(old))
    user.run("evidence", "verify", "--replay")


def test_a_released_install_elsewhere_is_served_by_the_newer_daemon(user, released_python):
    released = User(user.home, released_python)
    assert "mine.tool" in released.hook("my-tool")[1]
    assert "mine.tool" in user.hook("my-tool")[1]
    pid = (user.state / "run/pid").read_text()
    assert "mine.tool" in released.hook("my-tool")[1]
    assert (user.state / "run/pid").read_text() == pid


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except FileNotFoundError:
        return True
