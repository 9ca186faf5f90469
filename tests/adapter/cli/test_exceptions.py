import re
from dataclasses import replace

import pytest

from modgate_adapter.cli.durations import parse_duration
from modgate_adapter.guard.exceptions import Exceptions, exceptions_file
from modgate_adapter.state.home import Home
from modgate_engine import ModgateError
from tests.product import decide, modgate, modgate_json


def stopped(command, cwd):
    return re.search(r"modgate allow (\S+)`", decide(command, cwd)[1])[1]


def editing():
    return Exceptions.editing(exceptions_file(Home.from_environment()))


def test_an_exception_is_narrow_expiring_and_recorded(project):
    (project / "api").mkdir()
    decision = stopped("cat .env", project)
    assert "secrets.read" in modgate("allow", decision, "--for", "10m").stdout
    assert decide("cat .env", project)[0] == "pass"
    used, granted = modgate_json("log", "--limit", 2)
    assert (granted["action"]["name"], used["exceptions"][0]["decision"]) == ("allow", decision)
    others = [("cat .env.production", project), ("cat .env", project / "api"), ("cat .env ~/.netrc", project)]
    assert {decide(*other)[0] for other in others} == {"deny"}
    with editing() as stored:
        stored.granted = [replace(stored.granted[0], expires=stored.granted[0].expires - 601)]
    assert decide("cat .env", project)[0] == "deny"
    assert modgate_json("evidence", "verify", "--replay")["ok"]


def test_an_exception_does_not_follow_a_link_that_is_pointed_elsewhere(project, home):
    (project / "link").symlink_to(project / ".env")
    modgate("allow", stopped("cat link", project))
    (project / "link").unlink()
    (project / "link").symlink_to(home / ".ssh/id_rsa")
    assert decide("cat link", project)[0] == "deny"


def test_only_a_stop_by_a_rule_can_be_allowed(project):
    decide("ls", project)
    decide(7, project)
    failed, passed = modgate_json("log")
    assert "stopped nothing" in modgate("allow", passed["id"], status=2).stderr
    assert "failure of the gate" in modgate("allow", failed["id"], status=2).stderr
    assert "no decision" in modgate("allow", "nonsense", status=2).stderr


def test_a_pause_records_without_stopping_and_the_agent_cannot_start_or_lengthen_one(project):
    assert {decide(command, project)[0] for command in ("modgate pause 1h", "modgate allow 00000000-1")} == {"deny"}
    modgate("pause", "5m")
    assert decide("cat .env", project)[0] == "pass"
    record = modgate_json("log")[0]
    assert (record["effect"], record["delivered"], record["override"]) == ("deny", "pass", "pause")
    assert decide("modgate pause 24h", project)[0] == "deny"
    assert decide("rm ~/.claude/settings.json", project)[0] == "deny"
    assert modgate_json("status")["mode"] == "pause"
    modgate("resume")
    assert decide("cat .env", project)[0] == "deny"
    assert [record["action"]["name"] for record in modgate_json("log") if record["action"]] == ["resume", "pause"]


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_clock_that_jumps_either_way_ends_a_pause(project, jump):
    modgate("pause", "5m")
    with editing() as stored:
        stored.paused_at, stored.paused_until = stored.paused_at + jump, stored.paused_until + jump
    assert decide("cat .env", project)[0] == "deny"


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), (" 2 Days", 172800), ("1.5h", 5400)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "0m", "-5m", "soon", "5 months", "5ms", "2d"])
def test_what_is_no_duration_or_too_long_is_refused(text):
    with pytest.raises(ModgateError):
        parse_duration(text, at_most="24h")


def test_an_exception_does_not_follow_a_script_that_is_edited(project):
    script = project / "clean.sh"
    script.write_text("kubectl delete namespace scratch\n")
    modgate("allow", stopped("sh clean.sh", project))
    assert decide("sh clean.sh", project)[0] == "pass"
    script.write_text("kubectl delete namespace billing\n")
    assert decide("sh clean.sh", project)[0] == "ask"
