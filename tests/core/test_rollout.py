"""Enrolling every user of a machine, and devices that do not last."""

import json
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from modgate_adapter.install import rollout
from modgate_adapter.state import rollout as rollout_state
from modgate_adapter.state.enrolment import fleet_folder, read_enrolment
from modgate_adapter.state.guard_report import GuardReport
from modgate_adapter.sync import membership
from modgate_adapter.sync.client import Refused, core_address
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine.errors import InputError
from tests.agents.driver import agent  # noqa: F401
from tests.agents.test_guarding import skip_unless_root_owned
from tests.core.machines import SQLITE_ONLY
from tests.core.test_presence import alerts, last_heard
from tests.product import send


@pytest.fixture
def managed(core, url, machines, tmp_path, monkeypatch):
    """A user of a machine that enrols every user. Its /etc and its list of users are this test's."""
    machine = machines.new()
    monkeypatch.setattr(rollout_state, "MACHINE_FILE", tmp_path / "etc/modgate/enrolment.json")
    monkeypatch.setattr(rollout_state, "places_by_uid", lambda: (str(machine.home.state), str(machine.home.user)))
    token = core.access.create_token(CONSOLE, "enroll", lifetime=timedelta(days=400))[1]
    rollout.write_machine(rollout.check_machine(core_address(url), token, "desk", None, False)[0])
    return machine


def test_a_removed_enrolment_comes_back_with_an_alert(core, managed):
    assert core.devices.all() == []
    assert rollout.keep_enrolled(managed.home) and not rollout.keep_enrolled(managed.home)
    [device] = core.devices.all()
    assert device.name.endswith("@desk") and alerts(core) == []
    with pytest.raises(InputError, match="Only an administrator"):
        membership.unenrol(managed.home)

    shutil.rmtree(fleet_folder(managed.home))
    assert rollout.keep_enrolled(managed.home)
    [alert] = core.devices.alerts()
    assert (alert.kind, alert.device) == ("removed", device.id)

    managed.guard.close()
    shutil.rmtree(managed.home.state)
    assert rollout.keep_enrolled(managed.home)
    assert "Its key was removed too" in core.devices.alerts()[0].detail
    assert sorted(one.state for one in core.devices.all()) == ["behind", "retired"]


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_user_cannot_loosen_the_guard_while_not_enrolled(managed):
    managed.home.config.write_text('[policy]\nobserve = true\nmodes = {"secrets.*" = "off"}\n')
    assert managed.effect("cat ~/.ssh/id_rsa") == "deny"


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_an_enrolment_that_was_pointed_elsewhere_is_put_right(managed, url):
    rollout.keep_enrolled(managed.home)
    path = fleet_folder(managed.home) / "enrolment.json"
    path.write_text(path.read_text().replace(url, f"{url}/nowhere"))
    rollout.keep_enrolled(managed.home)
    assert read_enrolment(managed.home).core.url == url


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_no_token_but_an_enrolment_token_is_left_for_the_users(core, url):
    with pytest.raises(Refused, match="role enroll"):
        rollout.check_machine(core_address(url), core.access.create_token(CONSOLE, "admin")[1], "", None, False)


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_short_lived_device_uploads_before_its_turn_ends_and_retires_by_itself(core, url, machines, monkeypatch):
    job = machines.new("job")
    job.run("enroll", url, "--token", core.access.create_token(CONSOLE, "enroll")[1], "--short-lived")
    monkeypatch.setenv("MODGATE_HOME", str(job.home.state))
    job.hook("echo last words")
    assert send({"cwd": str(job.project)}, event="Stop").returncode == 0
    assert [row.summary for row in core.decisions.search(Query(tool="Bash")).rows] == ["echo last words"]
    job.run("daemon", "stop")
    core.fleet.flush_reports()
    last_heard(core, job, days=2)
    core.presence.sweep()
    assert (core.devices.get(job.id).state, alerts(core)) == ("retired", [])


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_lasting_device_cannot_become_short_lived(core, url, machines):
    laptop = machines.new().enrol(core, url)
    token = core.access.create_token(CONSOLE, "enroll")[1]
    membership.enrol(laptop.home, core_address(url), token, "laptop", short_lived=True)
    assert not core.devices.get(laptop.id).short_lived


def test_the_first_versions_of_the_stored_files_are_read():
    fixtures = Path(__file__).with_name("fixtures")
    assert rollout_state.MachineEnrolment.read(fixtures / "machine-enrolment-1.json").name == "desk"
    assert GuardReport.read(fixtures / "guard-1.json").state.gaps == {"codex": "Its hook is not trusted."}


ROLL_OUT = """
import json, os, subprocess, sys
from pathlib import Path
from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from tests.core.servers import eventually, serving

def modgate(*arguments):
    return subprocess.run([sys.executable, "-m", "modgate_adapter", *arguments], capture_output=True, text=True)

del os.environ["MODGATE_HOME"]
with Core(Path.home() / "core") as core, serving(core) as url:
    done = modgate("enroll", url, "--scope=managed", "--token", core.access.create_token(CONSOLE, "enroll")[1])
    assert done.returncode == 0, done.stderr
    subprocess.run(sys.argv[1:], capture_output=True, check=True)
    [row] = eventually(lambda: core.decisions.search(Query(tool="Bash")).rows)
    eventually(lambda: core.devices.all()[0].agents)
    [device] = core.devices.all()
    while core.review.replay_some():
        pass
    report = {"rules": row.rules, "agent": device.agents[0].model_dump(), "alerts": len(core.devices.alerts())}
    refused = modgate("unenroll")
    ended = [modgate("unenroll", "--scope=managed").returncode, modgate("unenroll").returncode]
    modgate("daemon", "stop")
print(json.dumps(report | {"refused": refused.stderr, "ended": ended}))
"""


def test_one_command_hooks_and_enrols_a_machine_under_the_real_claude_code(agent, request):  # noqa: F811
    """Core, the command and the agent all run inside the driver's namespaces, over an /etc of their own."""
    skip_unless_root_owned()
    claude = agent("claude-code")
    command = [sys.executable, "-c", ROLL_OUT, claude.executable, *claude.recipe.arguments, "Do the task."]
    env = {"PYTHONPATH": str(request.config.rootpath)}
    run = claude.run([claude.shell("cat ~/.ssh/id_rsa")], as_administrator=["true"], command=command, env=env)
    assert run.status == 0, run
    report = json.loads(run.stdout)
    assert "secrets.read" in report["rules"] and report["alerts"] == 0
    assert [report["agent"][key] for key in ("name", "hooked", "scope")] == ["claude-code", True, "managed"]
    assert "Only an administrator" in report["refused"] and report["ended"] == [0, 0]
