"""Today's code opens the home, the bundle and the exports that the release made."""

import json
import socket

import pytest

from modgate_engine import Event, Gate
from modgate_engine.bundles import Bundle
from modgate_signing.keys import parse_public_key
from tests.upgrade.released import ELSEWHERE, HOSTS, User


def test_the_ledger_exports_as_it_was_signed_and_goes_on_in_the_same_chain(made, user):
    released = (made / "evidence.jsonl").read_text()
    assert user.run("evidence", "export").stdout == released
    assert user.hook("ls")[0] == "pass"
    exported = user.run("evidence", "export").stdout
    assert exported.startswith(released) and exported.count("\n") == released.count("\n") + 1
    user.run("evidence", "verify", "--replay", "--key", made / "device.pub")


def test_old_records_are_listed_explained_and_replayed_against_a_new_rule(made, user):
    stopped = next(row for row in user.json("log") if "my-tool" in json.dumps(row))
    assert "mine.tool" in user.run("explain", stopped["id"]).stdout
    rules = made / "team/rules.rego"
    rules.write_text(rules.read_text().replace("team-tool", "my-trial"))
    replayed = user.json("policy", "replay", made / "team", status=None)
    assert replayed["cannot_tell"] == 0
    assert "team.tool" in json.dumps(replayed["changes"])


def test_settings_layers_trust_exceptions_and_a_mods_store_hold(user):
    assert "mine.tool" in user.hook("my-tool")[1]
    assert user.hook("my-trial")[0] == "pass"
    assert "project.tool" in user.hook("project-tool")[1]
    assert user.hook("terraform destroy", ELSEWHERE)[0] == "pass"
    assert user.hook("terraform destroy", f"{ELSEWHERE}-other")[0] == "ask"
    assert "counted 2" in user.hook("count")[1]
    status = user.json("status")
    assert (status["mode"], len(status["exceptions"]), set(status["hosts"])) == ("enforce", 1, set(HOSTS))


def test_an_enrolled_home_keeps_its_bundle_its_mod_and_its_grant_without_core(made):
    member = User(made / "member-sqlite")
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        member.find_core_at(f"http://127.0.0.1:{closed_port.getsockname()[1]}")
        assert "team.tool" in member.hook("team-tool")[1]
        assert "counted 1" in member.hook("count")[1]
        assert member.hook("terraform destroy", ELSEWHERE)[0] == "pass"
        member.run("evidence", "verify", "--replay")
        member.run("daemon", "stop")


@pytest.mark.parametrize(
    ("export", "key"),
    [
        ("evidence.jsonl", "device.pub"),
        ("export-sqlite.jsonl", "root-sqlite.pub"),
        ("export-postgres.jsonl", "root-postgres.pub"),
    ],
)
def test_an_export_verifies_and_replays(made, user, export, key):
    user.run("evidence", "verify", made / export, "--key", made / key, "--replay")


def test_the_bundle_verifies_and_decides(made):
    bundle = Bundle.verify((made / "bundle.tar.gz").read_bytes(), [parse_public_key((made / "device.pub").read_text())])
    gate = Gate(bundle.content.pack)
    calls = {"ls": "pass", "team-tool": "deny", "terraform destroy": "ask", "cat ~/.ssh/id_rsa": "deny"}
    assert {call: gate.decide(Event("Bash", {"command": call}, cwd=ELSEWHERE)).effect for call in calls} == calls
    assert list(bundle.content.mods) == ["counter"]
