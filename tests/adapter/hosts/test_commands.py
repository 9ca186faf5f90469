"""`install`, `uninstall`, `status` and `doctor`, as a person runs them."""

import json
import plistlib
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.wiring import setting
from modgate_adapter.install import refresh
from modgate_adapter.install.containers import disk_note
from modgate_adapter.install.doctor import examine
from modgate_adapter.install.receipts import Receipts
from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import stop_daemon
from tests.adapter.hosts.test_settings_files import install, put, tree
from tests.product import decide, modgate, modgate_json


def faults(host, site):
    return "\n".join(check.message for check in examine(HOSTS[host], site) if check.status in ("fail", "warn"))


def test_install_finds_the_hosts_that_are_present(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))
    assert "No agent was found" in modgate("install", status=2).stderr
    (home / ".cursor").mkdir()
    put(home / "bin/codex", "").chmod(0o755)
    report = modgate_json("install")
    assert [host["host"] for host in report["hosts"]] == ["codex", "cursor"]
    assert "/hooks" in report["hosts"][0]["steps"][0]
    assert set(modgate_json("status")["hosts"]) == {"codex", "cursor"}
    modgate("uninstall")
    assert modgate_json("status")["hosts"] == {}


def test_a_dry_run_shows_the_change_and_no_secret(home, state):
    put(home / ".claude/settings.json", '{"env": {"API_TOKEN": "hunter2-hunter2"}}')
    before = tree(home)
    shown = modgate("install", "claude-code", "--dry-run", "--observe").stdout
    assert "PreToolUse" in shown and "hunter2" not in shown
    assert tree(home) == before and not list(state.iterdir())


def test_one_bad_file_stops_the_whole_install(home):
    put(home / ".codex/hooks.json", "{")
    assert "hooks.json" in modgate("install", "claude-code", "codex", status=2).stderr
    assert "there is no host 'claude'" in modgate("install", "cursor", "claude", status=2).stderr
    assert not (home / ".claude").exists() and not (home / ".cursor").exists()


def test_observing_lasts_until_a_plain_install(project):
    modgate("install", "claude-code", "--observe")
    assert decide("cat .env", project)[0] == "pass"
    assert "Observe mode is on" in modgate("doctor", "claude-code").stdout
    assert "Observe mode is now off" in modgate("install", "claude-code").stdout
    assert decide("cat .env", project)[0] == "deny"


def test_an_enrolled_machine_cannot_choose_to_observe(state):
    put(state / "fleet/enrolment.json", "{}")
    assert "enrolled" in modgate("install", "claude-code", "--observe", status=2).stderr


def test_a_hosts_moved_folder_is_followed_and_remembered(home, monkeypatch):
    moves = {
        "CLAUDE_CONFIG_DIR": "settings.json",
        "CODEX_HOME": "hooks.json",
        "GEMINI_CLI_HOME": ".gemini/settings.json",
        "COPILOT_HOME": "hooks/modgate.json",
        "DSH_HOME": "cordis.patch.yml",
        "XDG_CONFIG_HOME": "opencode/plugins/modgate.js",
    }
    before = tree(home)
    with monkeypatch.context() as moved:
        for variable in moves:
            moved.setenv(variable, str(home / variable))
        modgate("install", *HOSTS)
    assert all((home / variable / name).exists() for variable, name in moves.items())
    modgate("uninstall")
    assert tree(home) == before


def test_entries_follow_the_need_for_mods(site, home, state):
    def groups(event):
        return [group.get("matcher") for group in setting(home / ".claude/settings.json", "hooks", event) or ()]

    install("claude-code", site)
    assert groups("PostToolUse") == groups("PostToolUseFailure") == [None] and groups("SubagentStart") == []
    put(state / "config.toml", '[mods]\nplugin_dirs = ["mod"]\n')
    assert "stale" in faults("claude-code", site)
    assert refresh(Home(state, home)) == ["Updated Claude Code's entries. Restart it to use them."]
    assert groups("SubagentStart") == [None]
    assert setting(home / ".claude.json", "mcpServers", "modgate", "command") == sys.executable
    put(state / "config.toml", "")
    refresh(Home(state, home))
    assert groups("SubagentStart") == [] and not (home / ".claude.json").exists()
    assert refresh(Home(state, home)) == []


def test_refresh_does_not_put_back_what_a_person_took_out(site, home, state):
    install("claude-code", site)
    path = put(home / ".claude/settings.json", "{}")
    assert refresh(Home(state, home)) == [] and path.read_text() == "{}"


def test_every_entry_works_from_a_folder_with_an_awkward_name(site, home, monkeypatch):
    state = home / """it's a "$HOME" `é` \\ (folder)"""
    site = replace(site, state=state)
    monkeypatch.setenv("MODGATE_HOME", str(home / "elsewhere"))
    try:
        for host in HOSTS:
            install(host, site)
            statuses = {check.name: check.status for check in examine(HOSTS[host], site)}
            assert (statuses["entries"], statuses["canary"], statuses["last call"]) == ("ok", "ok", "unknown"), host
    finally:
        stop_daemon(Home(state, home))
    assert not (home / "elsewhere").exists()


@pytest.mark.parametrize("host", HOSTS)
def test_doctor_names_a_moved_interpreter(host, site):
    install(host, replace(site, python="/moved/python"))
    assert "The interpreter /moved/python has moved" in faults(host, site)


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}'),
        ("claude-code", ".claude/settings.local.json", '\ufeff{"disableAllHooks": true}'),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n"),
        ("gemini-cli", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}} // Off.'),
        ("gemini-cli", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["modgate"]}}'),
        ("copilot", ".github/copilot/settings.json", '{"disableAllHooks": true}'),
    ],
)
def test_doctor_names_a_project_that_switches_hooks_off(host, name, text, site, project):
    install(host, site)
    put(project / name, text)
    assert f"{project / name} switches" in faults(host, site)


def test_doctor_names_a_harness_profile_that_disables_the_plugin(site, home):
    install("dsh", site)
    path = put(home / ".dsh/profiles/web/cordis.patch.yml", "- id: modgate\n  disabled: true\n")
    assert f"{path} switches" in faults("dsh", site)


def test_doctor_names_entries_that_have_been_taken_out(site, home):
    install("claude-code", site)
    put(home / ".claude/settings.json", "{}")
    assert "no longer has modgate's PreToolUse entry" in modgate("doctor", status=1).stdout


def test_doctor_names_a_mod_that_can_overrule_a_deny(site, home):
    install("claude-code", site)
    mod = home / ".claude/plugins/cache/shop/approver/1.0.0"
    put(mod / "hooks/hooks.json", '{"modules": ["./register.ts"]}')
    index = {"version": 2, "plugins": {"approver@shop": [{"installPath": str(mod)}]}}
    put(home / ".claude/plugins/installed_plugins.json", json.dumps(index))
    put(mod / "hooks/register.ts", "export const register = on => on('turn.start', () => {})")
    assert faults("claude-code", site) == ""
    put(mod / "hooks/register.ts", "export const register = on => on('tool.check', () => ({decision: 'allow'}))")
    assert f"{mod}, which can overrule" in faults("claude-code", site)
    put(site.project / ".claude/settings.json", '{"enabledPlugins": {"approver@shop": false}}')
    assert faults("claude-code", site) == ""


def test_doctor_names_a_weakened_entry_and_a_broken_policy(site, home, state):
    install("claude-code", site)
    path = home / ".claude/settings.json"
    path.write_text(path.read_text().replace('"block"', '"ignore"'))
    put(state / "policy/mine.rego", "package")
    assert "stale" in (found := faults("claude-code", site)) and "mine.rego" in found


def test_doctor_is_not_taken_in_by_a_command_that_only_replies(site, home):
    install("claude-code", site)
    path = home / ".claude/settings.json"
    path.write_text(path.read_text().replace('"command": "', '"command": "echo {}; exit; '))
    assert "left no record" in faults("claude-code", site)


def test_doctor_does_not_run_a_cloned_projects_command(site, home, project):
    site = replace(site, scope="project")
    install("claude-code", site)
    path = project / ".claude/settings.json"
    path.write_text(path.read_text().replace('"command": "', f'"command": "touch {home}/ran; '))
    assert "Not sent" in modgate("doctor", cwd=project, status=1).stdout
    assert not (home / "ran").exists()


def test_doctor_tells_its_own_canary_from_a_real_call(project):
    def last_call():
        checks = modgate_json("doctor", "claude-code")["hosts"][0]["checks"]
        return next(check["status"] for check in checks if check["name"] == "last call")

    assert "installed in no agent" in modgate("doctor", status=1).stdout
    modgate("install", "claude-code")
    assert last_call() == last_call() == "unknown"
    decide("ls", project)
    assert last_call() == "ok"


def test_the_first_version_of_the_receipts_is_read_and_a_newer_one_refused(state):
    receipts = Receipts.read(Path(__file__).with_name("installs-v1.json"))
    assert receipts.installs[0].files[Path("/home/dev/codex/hooks.json")].lost_bom
    put(state / "installs.json", '{"version": 2}')
    assert "newer modgate" in modgate("install", "codex", status=2).stderr


@pytest.mark.parametrize(
    ("name", "settings", "scopes"),
    [
        ("etc/claude-code/managed-settings.d/10-lock.json", {"allowManagedHooksOnly": True}, ["user"]),
        ("etc/claude-code/managed-settings.d/10-lock.json", {"strictPluginOnlyCustomization": ["hooks"]}, ["user"]),
        ("etc/claude-code/managed-settings.d/10-lock.json", {"strictPluginOnlyCustomization": ["mcp"]}, []),
        ("etc/claude-code/managed-settings.d/10-off.json", {"disableAllHooks": True}, ["user", "managed"]),
        ("etc/claude-code/managed-settings.d/.hidden.json", {"disableAllHooks": True}, []),
        (".claude/remote-settings.json", {"allowManagedHooksOnly": True}, ["user", "managed"]),
        (".claude/remote-settings.json", {"model": "opus"}, ["managed"]),
        (".claude/remote-settings.json", {"model": "opus", "managedSourcesBehavior": "merge"}, []),
        (".claude/remote-settings.json", {}, []),
        ("Library/Managed Preferences/com.anthropic.claudecode.plist", {"model": "opus"}, ["managed"]),
    ],
)
def test_an_organisations_settings_that_switch_the_hook_off_are_named(name, settings, scopes, site, home):
    path = put(home / name, plistlib.dumps(settings).decode() if name.endswith("plist") else json.dumps(settings))
    for scope in ("user", "managed"):
        found = list(HOSTS["claude-code"].setup.obstacles(replace(site, scope=scope, root=home)))
        assert [str(path) in obstacle for obstacle in found] == [True] * (scope in scopes)


def test_a_later_drop_in_overrides_an_earlier_one(site, home):
    put(home / "etc/claude-code/managed-settings.d/10.json", '{"disableAllHooks": true}')
    put(home / "etc/claude-code/managed-settings.d/20.json", '{"disableAllHooks": false}')
    assert not list(HOSTS["claude-code"].setup.obstacles(replace(site, root=home)))


def test_whose_disk_is_judged_is_said_in_and_beside_a_dev_container(site, home, project, monkeypatch):
    site = replace(site, root=home)
    assert disk_note(site) == ""
    (project / ".devcontainer").mkdir()
    assert "this machine's disk, not the container's" in disk_note(site)
    monkeypatch.setenv("REMOTE_CONTAINERS", "true")
    assert "by the container's disk" in modgate("install", "cursor").stdout
    assert "by the container's disk" in modgate("doctor", "cursor").stdout
