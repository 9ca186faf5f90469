"""Whether the guard is on: what a device finds and reports, and what core makes of it."""

import json
import threading
from datetime import timedelta

import pytest

from modgate_adapter.install.survey import survey
from modgate_core import server
from modgate_core.services.audit import CONSOLE, now
from modgate_core.store.tables import devices, envelopes
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import api, eventually
from tests.engine.facts.reading import write_files


@pytest.fixture(autouse=True)
def no_agent_on_the_path(monkeypatch, home):
    monkeypatch.setenv("PATH", f"{home}/bin")


@pytest.fixture
def laptop(core, url, machines):
    machine = machines.new().enrol(core, url)
    machine.run("install", "claude-code")
    return machine


@pytest.fixture
def admin(core, url):
    with api(url, core.access.create_token(CONSOLE, "admin")[1]) as client:
        yield client


def reported(core, machine):
    survey(machine.home)
    machine.sync()
    return core.devices.get(machine.id)


def alerts(core):
    return [(alert.kind, alert.detail) for alert in core.devices.alerts()]


def last_heard(core, machine, **ago):
    with core.database.write() as connection:
        connection.execute(devices.update().filter_by(id=machine.id).values(last_contact=now() - timedelta(**ago)))


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_running_daemon_reports_a_removed_hook_by_itself(core, laptop, admin):
    laptop.hook("ls")
    eventually(lambda: admin.get("/v1/devices").json()[0]["guarded"])
    (laptop.home.user / ".claude/settings.json").write_text("{}")
    [alert] = eventually(lambda: admin.get("/v1/alerts").json())
    assert alert["kind"] == "unguarded" and "no longer has modgate's PreToolUse entry" in alert["detail"]
    [device] = admin.get("/v1/devices").json()
    assert device["guarded"] is False
    assert [(agent["name"], agent["hooked"]) for agent in device["agents"]] == [("claude-code", False)]


def test_each_way_past_the_guard_is_reported_with_one_alert(core, laptop):
    folder = laptop.home.user / ".claude"
    written = (folder / "settings.json").read_text()
    narrowed = json.loads(written)
    narrowed["hooks"]["PreToolUse"][0]["matcher"] = "Read"
    write_files(laptop.project, {".git/HEAD": ""})
    laptop.decide("ls")
    for path, text, cause in [
        (folder / "settings.json", json.dumps(narrowed), "has been edited"),
        (folder / "settings.json", written.replace('"command": "', '"command": "echo {}; exit; '), "has been edited"),
        (folder / "settings.json", written.replace(str(laptop.home.state), "/elsewhere"), "uses the state in"),
        (folder / "settings.json", json.dumps(json.loads(written) | {"disableAllHooks": True}), "switches hooks off"),
        (folder / "remote-settings.json", '{"allowManagedHooksOnly": true}', "allowManagedHooksOnly"),
        (laptop.project / ".claude/settings.json", '{"disableAllHooks": true}', "switches hooks off"),
    ]:
        assert (reported(core, laptop).guarded, alerts(core)) == (True, [])
        write_files(path.parent, {path.name: text})
        assert reported(core, laptop).guarded is reported(core, laptop).guarded is False
        [alert] = core.devices.alerts()
        assert cause in alert.detail
        core.devices.dismiss_alert(CONSOLE, alert.id)
        path.unlink()
        (folder / "settings.json").write_text(written)


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_an_agent_still_counts_after_uninstall_has_removed_its_folder(core, laptop):
    assert reported(core, laptop).guarded
    laptop.run("uninstall")
    assert not (laptop.home.user / ".claude").exists()
    assert reported(core, laptop).guarded is False


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_new_agent_is_reported_with_its_version_and_its_trust(core, laptop, home, monkeypatch):
    reported(core, laptop)
    write_files(home / "node_modules/@openai/codex", {"package.json": '{"version": "0.177.3"}', "bin/codex": ""})
    (home / "node_modules/@openai/codex/bin/codex").chmod(0o755)
    (home / "bin").symlink_to(home / "node_modules/@openai/codex/bin")
    codex = reported(core, laptop).agents[1]
    assert (codex.name, codex.version, codex.hooked) == ("codex", "0.177.3", False)
    assert alerts(core) == [("unguarded", "codex would run a call past modgate. It has no hook of modgate's.")]
    monkeypatch.setenv("PATH", "/nowhere")  # As for the daemon.
    assert reported(core, laptop).agents[1] == codex
    laptop.run("install", "codex")
    device = reported(core, laptop)
    assert (device.guarded, device.agents[1].hooked, device.agents[1].trusted) == (False, True, False)


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_an_agent_that_is_hooked_in_one_project_only_is_not_guarded(core, url, machines):
    machine = machines.new().enrol(core, url)
    machine.run("install", "cursor", "--scope=project", cwd=machine.project)
    [cursor] = reported(core, machine).agents
    assert (cursor.hooked, cursor.scope, str(machine.project) in cursor.gap) == (False, "project", True)


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_the_first_report_raises_no_alert(core, url, machines):
    machine = machines.new().enrol(core, url)
    assert core.devices.get(machine.id).guarded is None
    (machine.home.user / ".cursor").mkdir()
    assert (reported(core, machine).guarded, alerts(core)) == (False, [])


def test_silence_raises_one_alert_which_closes_when_the_device_is_back(core, url, machines, admin):
    machine = machines.new().enrol(core, url)
    last_heard(core, machine, hours=3)
    core.presence.sweep()
    assert alerts(core) == []
    assert admin.post("/v1/settings", json={"silent_hours": 2}).json() == {"keep_days": None, "silent_hours": 2}
    core.presence.sweep()
    core.presence.sweep()
    assert [kind for kind, _ in alerts(core)] == ["silent"] and core.devices.get(machine.id).silent
    assert 'modgate_guards{group="default",state="silent"} 1' in admin.get("/metrics").text
    machine.sync()
    core.presence.sweep()
    assert alerts(core) == [] and not core.devices.get(machine.id).silent


def test_a_retired_device_leaves_the_counts_until_it_reports_again(core, url, machines, admin):
    machine = machines.new().enrol(core, url)
    last_heard(core, machine, days=3)
    core.presence.sweep()
    assert admin.post(f"/v1/devices/{machine.id}/retire").json()["retired"]
    core.presence.sweep()
    assert (alerts(core), core.devices.get(machine.id).guard_state) == ([], "")
    machine.sync()
    assert core.devices.get(machine.id).state == "current"
    assert [entry.action for entry in core.audit.entries()[:2]] == ["device.return", "device.retire"]


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_only_an_admin_changes_the_settings_and_only_to_what_makes_sense(core, url, admin):
    for wrong in ({"keep_days": 0}, {"keep_days": True}, {"silent_hours": None}, {"keep": 3}):
        assert admin.post("/v1/settings", json=wrong).status_code == 400
    with api(url, core.access.create_token(CONSOLE, "viewer")[1]) as viewer:
        assert viewer.post("/v1/settings", json={"keep_days": 1}).status_code == 403
    admin.post("/v1/settings", json={"keep_days": 90})
    assert admin.post("/v1/settings", json={"silent_hours": 48}).json() == {"keep_days": 90, "silent_hours": 48}
    assert [(entry.subject, entry.detail) for entry in core.audit.entries()[:2]] == [
        ("silent_hours", "48"),
        ("keep_days", "90"),
    ]


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_the_server_applies_an_admins_retention_and_the_rest_still_verifies(
    core, url, machines, admin, monkeypatch, tmp_path
):
    machine = machines.new().enrol(core, url)
    machine.decide("echo old")
    machine.sync()
    with core.database.write() as connection:
        connection.execute(envelopes.update().values(received=now() - timedelta(days=10)))
    machine.decide("echo new")
    machine.sync()
    while core.review.replay_some():
        pass
    admin.post("/v1/settings", json={"keep_days": 7})
    monkeypatch.setattr(server, "SWEEP_EVERY_SECONDS", 0)
    stopping = threading.Event()
    thread = threading.Thread(target=server._review, args=(core, None, True, stopping))
    thread.start()
    try:
        eventually(lambda: "echo old" not in admin.get("/v1/decisions").text)
    finally:
        stopping.set()
        thread.join()
    assert "echo new" in admin.get("/v1/decisions").text
    write_files(tmp_path, {"export.jsonl": admin.get("/v1/export.jsonl").text, "root.pem": admin.get("/v1/root").text})
    machine.run("evidence", "verify", tmp_path / "export.jsonl", "--key", tmp_path / "root.pem", "--replay")
