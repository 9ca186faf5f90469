"""Claude Code's rate limits reach mods through its status line, and a user's own status line stays theirs."""

import json
import subprocess
import sys

import pytest

from modgate_adapter.hosts import claude_status
from tests.product import modgate, modgate_json

METER = """on('tool.call', async $ => {
    const {rateLimits, context} = await $.session.usage()
    return {deny: JSON.stringify([rateLimits, context.window])}
})"""
FIGURES = {
    "context_window": {"context_window_size": 200000},
    "rate_limits": {"five_hour": {"used_percentage": 23.4, "resets_at": 1800000000}, "seven_day": None},
}
LIMITS = [{"kind": "five_hour", "percentUsed": 23.4, "resetsAt": "2027-01-15T08:00:00+00:00"}]


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


def test_a_free_status_line_is_taken_while_a_mod_needs_it(write_mod, claude, settings):
    settings.write_text(before := '{\n  "model": "opus"\n}\n')
    modgate("install", "claude-code")
    assert "statusLine" not in settings.read_text()
    assert modgate_json("mods", "add", write_mod("meter", METER))["verdicts"]["claude-code"]["outcome"] == "works"
    assert json.loads(claude.before("ls")["permissionDecisionReason"]) == [[], 0]

    command = json.loads(settings.read_text())["statusLine"]["command"]
    payload = json.dumps({"session_id": claude.fields["session_id"], **FIGURES})
    assert subprocess.check_output(["sh", "-c", command], input=payload, text=True) == "5h 23%\n"
    assert json.loads(claude.before("ls")["permissionDecisionReason"]) == [LIMITS, 200000]
    modgate("mods", "remove", "meter")
    assert "statusLine" not in settings.read_text()
    modgate("mods", "add", write_mod("meter", METER))
    modgate("uninstall", "claude-code")
    assert settings.read_text() == before


def test_a_users_own_status_line_is_never_changed(write_mod, settings):
    settings.write_text('{"statusLine": {"type": "command", "command": "mine.sh"}}')
    folder = write_mod("meter", METER)
    assert "Put `modgate mods status-line |` in front" in modgate("mods", "add", folder).stdout
    modgate("install", "claude-code")
    assert json.loads(settings.read_text())["statusLine"]["command"] == "mine.sh"

    settings.write_text(settings.read_text().replace("mine.sh", "modgate mods status-line | mine.sh"))
    assert modgate_json("mods", "validate", folder)["verdicts"]["claude-code"]["outcome"] == "works"
    modgate("uninstall", "claude-code")
    assert json.loads(settings.read_text())["statusLine"]["command"] == "modgate mods status-line | mine.sh"


@pytest.mark.parametrize("given", [json.dumps({"session_id": "../s", **FIGURES}).encode(), b"\xff[", b"[]"])
def test_any_input_is_passed_on_unchanged(given, state):
    command = [sys.executable, "-m", "modgate_adapter", "mods", "status-line"]
    assert subprocess.check_output(command, input=given) == given
    assert claude_status.kept_figures(state, "../s").get("rateLimits") == (LIMITS if b"session" in given else None)


def test_figures_of_version_1_are_read(state):
    (state / "mods/status").mkdir(parents=True)
    stored = '{"version": 1, "rateLimits": [], "window": 5}'
    (state / "mods/status/043a718774c572bd8a25adbeb1bfcd5c.json").write_text(stored)
    assert claude_status.kept_figures(state, "s")["window"] == 5
