"""What core and a device say when one of them has lost something: a ledger, a database, an answer, or time."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from modgate_adapter.guard.messages import stop_message
from modgate_adapter.state.answers import read_answers
from modgate_adapter.sync import membership
from modgate_adapter.sync.client import Refused
from modgate_adapter.sync.ledger import has_news
from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine import Event
from modgate_engine.decisions import Decision
from modgate_engine.gate.contained import ContainedGate
from modgate_signing.chain import Head
from modgate_signing.keys import public_pem
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import serving
from tests.core.simulated import Simulated, small_source
from tests.core.test_sync import replay_all
from tests.product import modgate, modgate_json


@pytest.fixture
def laptop(core, url, machines):
    core.policies.publish(CONSOLE, "default", small_source())
    return machines.new().enrol(core, url)


@pytest.fixture
def device(core):
    core.policies.publish(CONSOLE, "default", small_source())
    return Simulated(core)


def kinds(core):
    replay_all(core)
    return [alert.kind for alert in core.devices.alerts()]


def request_for(laptop, command):
    record = laptop.guard.recorder.ledger.find(laptop.decide(command).id)
    return membership.ask_for_exception(laptop.home, record, 3600, "").id


@pytest.mark.parametrize(("loss", "said"), [("removed", "is gone"), ("older copy", "now ends at record 2")])
def test_a_ledger_that_lost_records_raises_one_alert_at_the_next_sync(core, laptop, tmp_path, loss, said):
    ledger, key = laptop.guard.recorder.ledger, public_pem(laptop.guard.recorder.key.public_key())
    laptop.decide("ls")
    ledger.close()
    shutil.copytree(ledger.folder, tmp_path / "earlier")
    laptop.decide("kubectl delete namespace production")
    laptop.sync()
    assert kinds(core) == [] and not has_news(laptop.home, key)

    ledger.close()
    shutil.rmtree(ledger.folder)
    if loss == "older copy":
        shutil.copytree(tmp_path / "earlier", ledger.folder)
    assert has_news(laptop.home, key), "the daemon would not sync until the next call"
    laptop.sync()
    (alert,) = core.devices.alerts()
    assert alert.kind == "lost" and said in alert.detail and not has_news(laptop.home, key)
    core.devices.dismiss_alert(CONSOLE, alert.id)
    laptop.sync()
    assert kinds(core) == []


def test_a_fault_that_recurs_after_its_alert_was_dismissed_raises_a_new_one(core, device):
    def misbehave():
        device.send(["not an envelope", *device.sign([replace(device.decide(["kubectl a"])[0], delivered="pass")])])
        return sorted(kinds(core))

    for _ in range(3):
        assert misbehave() == misbehave() == ["disagreement", "invalid"]
        for alert in core.devices.alerts():
            core.devices.dismiss_alert(CONSOLE, alert.id)


@pytest.mark.parametrize("lost", ["policy", "grant"])
def test_after_a_restore_what_core_forgot_is_not_checked_and_no_disagreement(
    tmp_path, database, machines, request, lost
):
    laptop = machines.new()
    with Core(tmp_path / "core", database) as core, serving(core) as url:
        core.policies.publish(CONSOLE, "default", small_source("kubectl"))
        laptop.enrol(core, url).sync()
        liar = Simulated(core, "liar")
    port = int(url.rpartition(":")[2])
    shutil.copytree(tmp_path / "core", tmp_path / "backup")
    backup = database and request.getfixturevalue("new_postgres_database")(copy_of=database)

    with Core(tmp_path / "core", database) as core, serving(core, port=port):
        if lost == "policy":
            core.policies.publish(CONSOLE, "default", small_source("helm"))
        else:
            core.exceptions.grant(CONSOLE, request_for(laptop, "kubectl get pods"))
        laptop.sync()
        assert laptop.effect("kubectl get pods") == "pass"

    with Core(tmp_path / "backup", backup) as core, serving(core, port=port):
        laptop.sync()
        assert kinds(core) == ["unchecked"] and "when it was restored" in core.devices.alerts()[0].detail
        row = core.decisions.search(Query(text="kubectl")).rows[0]
        assert (row.flag, core.decisions.get(row.key).replay) == (None, "unchecked")

        # A device that shows no proof of the loss gets no benefit of the doubt.
        liar.core = core
        (honest,) = liar.decide(["ls"])
        own_policy = replace(honest.decision, layers=(replace(honest.decision.layers[0], digest="0" * 64),))
        liar.send(liar.sign([replace(honest, decision=own_policy)]))
        assert kinds(core) == ["disagreement", "unchecked"]


def test_a_replay_that_times_out_is_not_checked(core, device, monkeypatch):
    too_slow = Decision.failure("The gate gave no decision: the evaluator took more than 10 s.")
    with monkeypatch.context() as slowed:
        slowed.setattr(ContainedGate, "decide_facts", lambda *_: too_slow)
        device.upload(["kubectl get pods"])
        assert kinds(core) == ["unchecked"] and "was not checked" in core.devices.alerts()[0].detail
    device.upload(["kubectl get pods"])
    replay_all(core)
    assert [core.decisions.get(row.key).replay for row in core.decisions.every(Query())] == ["agrees", "unchecked"]
    assert core.decisions.search(Query(flagged=True)).rows == []


def test_revoking_a_device_ends_its_grants_on_core_and_on_the_device(core, laptop):
    core.exceptions.grant(CONSOLE, request_for(laptop, "kubectl get pods"))
    request_for(laptop, "kubectl get nodes")
    laptop.sync()
    assert laptop.effect("kubectl get pods") == "pass"
    core.devices.revoke(CONSOLE, laptop.id)
    assert [request.state for request in core.exceptions.requests()] == ["refused", "revoked"]
    with pytest.raises(Refused, match="revoked"):
        laptop.sync()
    assert laptop.effect("kubectl get pods") == "deny"


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_refusals_note_reaches_status_and_the_next_stop(core, laptop):
    def stop(command):
        event = Event("Bash", {"command": command}, cwd=str(laptop.project))
        return stop_message(laptop.guard.decide(event, can_ask=True))

    core.exceptions.refuse(CONSOLE, request_for(laptop, "kubectl get pods"), note="Use the staging cluster.\x1b[2J")
    core.exceptions.refuse(CONSOLE, request_for(laptop, "kubectl get nodes"), note="Ask the platform team.")
    laptop.sync()
    assert "Use the staging cluster.\\x1b[2J" in stop("kubectl get pods")
    assert "Ask the platform team." in stop("kubectl get secrets")
    assert "Ask the platform team." in laptop.run("status").stdout
    assert len(laptop.json("status")["core"]["refusals"]) == 2

    request_for(laptop, "kubectl get pods")
    laptop.sync()
    assert [refused.note for refused in read_answers(laptop.home).refusals] == ["Ask the platform team."]


def test_answers_of_the_first_format_still_open(machines):
    home = machines.new().home
    refused = {"decision": "1a2b3c4d-7", "rules": ["acme.x"], "fingerprint": "f", "answered_by": "ops", "note": "No."}
    (home.state / "fleet").mkdir()
    (home.state / "fleet/answers.json").write_text(json.dumps({"version": 1, "refusals": [refused], "grants": []}))
    assert str(read_answers(home).refusals[0]) == "ops refused the request for decision 1a2b3c4d-7 (acme.x): No."


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_verifying_an_export_names_its_gaps_and_the_calls_that_were_let_through(core, device, tmp_path):
    paused = replace(device.decide(["kubectl get pods"])[0], delivered="pass", override="pause")
    envelopes = device.sign([paused, paused, paused, paused])
    device.send([*envelopes[:1], *envelopes[2:]])
    device.head = Head("ab" * 16, 0, None)
    device.upload(["ls"])
    (tmp_path / "export.jsonl").write_text("".join(core.exports.jsonl(CONSOLE)))
    verify = ["evidence", "verify", tmp_path / "export.jsonl", "--key", core.keys.trust.root]
    summary = modgate(*verify).stdout
    assert summary.count("a gap at or before") == 2 and "3 calls were let through" in summary
    assert modgate_json(*verify)["let_through"] == 3


def test_verifying_a_devices_own_chain_names_the_same(machines):
    laptop = machines.new()
    laptop.home.config.write_text("[policy]\nobserve = true\n")
    laptop.decide("ls")
    shutil.rmtree(laptop.home.ledger)
    assert laptop.effect("cat ~/.aws/credentials") == "pass"
    summary = laptop.run("evidence", "verify").stdout
    assert "There is a gap before" in summary and "1 call was let through" in summary


def test_a_record_keeps_the_group_and_revision_that_decided_it(core, device):
    core.policies.create_group(CONSOLE, "ops")
    device.upload(["echo before"], datetime.now(UTC) - timedelta(milliseconds=1))
    offline = device.decide(["echo offline"])
    core.policies.publish(CONSOLE, "ops", small_source("helm"))
    core.devices.move(CONSOLE, device.id, "ops")
    device.send(device.sign(offline))
    device.upload(["echo after"], datetime.now(UTC) + timedelta(seconds=1))

    placed = {row.summary: (row.group_name, row.revision) for row in core.decisions.every(Query())}
    in_ops = ("ops", core.policies.group("ops").revision)
    assert placed == {"echo before": ("default", 2), "echo offline": ("default", 2), "echo after": in_ops}
    assert [row.summary for row in core.decisions.every(Query(group="ops"))] == ["echo after"]
