import csv
import io
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from modgate_core.protocol import AgentState, GuardState
from modgate_core.services import devices
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine import Record
from modgate_engine.decisions import Decision
from tests.core.portal.client import Client
from tests.core.simulated import Simulated, rule, small_source
from tests.product import modgate

MARKUP = "<img src=x onerror=alert(1)>"


def calls(page):
    return page.texts("td.fill a")


def newest(core):
    return core.decisions.search(Query()).rows[0]


def test_the_overview_counts_what_arrived(admin, device):
    device.upload(["kubectl a"], datetime.now(UTC) - timedelta(days=20))
    device.upload(["kubectl b", "kubectl c", "ls"])
    assert admin.get("/").texts(".figure strong") == ["3", "2", "0", "0"]
    month = admin.get("/").follow("30 days")
    assert month.texts(".figure strong") == ["4", "3", "0", "0"]
    assert [bar["height"] for bar in month.html.select(".chart rect.deny")] == ["25.0%", "50.0%"]
    day = month.html.select_one(".chart rect.deny").parent["href"]
    assert calls(admin.get(day)) == ["kubectl a"]


def test_search_keeps_its_filters_from_page_to_page(core, admin, device):
    device.upload([f"{program} {number}" for number in range(60) for program in ("kubectl", "ls")])
    Simulated(core, "other").upload(["kubectl 100%"], host="codex")
    first = admin.get("/portal/decisions", effect="deny", device=device.id)
    assert calls(first) + calls(first.follow("Older")) == [f"kubectl {number}" for number in reversed(range(60))]
    for query in ({"text": "0%"}, {"host": "codex"}, {"text": newest(core).id}):
        assert calls(admin.get("/portal/decisions", **query)) == ["kubectl 100%"]
    assert "No decision matches" in admin.get("/portal/decisions", text="nothing").text


def test_a_decision_shows_its_facts_rule_and_proof(core, admin, device):
    (envelope,) = device.sign(device.decide(["sudo kubectl get pods"]))
    device.send([envelope])
    core.review.replay_some()
    core.policies.publish(CONSOLE, "default", small_source("helm"))
    page = admin.get("/portal/decisions").follow("sudo kubectl get pods")
    for expected in ("kubectl get pods", 'c.name == "kubectl"', "default, revision 2", device.head.digest, "agrees"):
        assert expected in page.text
    assert page.follow("Download the envelope").response.text == envelope + "\n"


def test_records_of_every_shape_can_be_read(core, admin, device):
    (usual,) = device.decide(["ls"])
    odd_facts = {"commands": [1, {"args": 5}], "paths": 7, "urls": {"a": None}, "branch": [[]], "kind": "\ud800"}
    records = [
        Record(action={"name": "pause", "seconds": 60}),
        Record(decision=Decision.failure("The gate crashed."), delivered="deny"),
        replace(usual, decision=replace(usual.decision, facts=odd_facts, input={"command": "\ud800\0"}), stage=[]),
    ]
    assert device.send(device.sign(records)).accepted == 3
    listed = admin.get("/portal/decisions").html.select("td.fill a")
    assert [admin.get(link["href"]).status for link in listed] == [200] * 3


def test_what_a_device_says_stays_text_on_every_page(core, admin):
    device = Simulated(core, MARKUP)
    device.upload([f"kubectl '{MARKUP}' \u202e\x1b[2K"], host=MARKUP, session=MARKUP)
    device.report(problem=MARKUP, release=MARKUP)
    device.ask(newest(core).id, reason=MARKUP)
    core.policies.save_draft(
        CONSOLE, "default", small_source("helm", **{"x.rego": f"package x\n# {MARKUP}"}), based_on=2
    )
    for path in (
        *("", "decisions", f"decisions/{newest(core).key}", "devices", f"devices/{device.id}", "alerts", "audit"),
        *("exceptions", "exceptions/all", "exports", "policy/default/review"),
    ):
        page = admin.get(f"/portal/{path}")
        assert MARKUP in page.text and not page.html.select("[onerror]"), path
        assert "\u202e" not in page.text and "\x1b" not in page.text, path
    assert r"\u202e\x1b[2K" in admin.get("/portal/exceptions").text


def test_gaps_forks_disagreements_and_refused_bundles_are_shown(core, admin, device):
    start = device.head
    device.upload(["ls"])
    device.send(device.sign(device.decide(["pwd", "date"]))[1:])
    device.head = start
    device.send(device.sign([replace(device.decide(["kubectl get pods"])[0], delivered="pass")]))
    device.report(revision=1, bundle="", problem="The bundle is for another group.")
    while core.review.replay_some():
        pass
    page = admin.get("/portal/alerts")
    assert sorted(page.texts("td .badge")) == ["disagreement", "fork", "gap"]
    assert "The bundle is for another group." in page.text
    assert "let through although the policy stopped it" in page.follow("See the record").text
    assert sorted(page.press("Dismiss").texts("td .badge")) == ["fork", "gap"]
    assert "kubectl get pods" in calls(page.follow("Flagged records"))


def test_a_device_is_moved_and_revoked(core, admin, device):
    groups = admin.get("/portal/groups").press("Create group", name="Not A Name")
    assert groups.status == 400 and groups.html.select_one("[name=name]")["value"] == "Not A Name"
    groups.press("Create group", name="contractors")
    page = admin.get("/portal/devices").follow("laptop").press("Move", group="contractors")
    assert device.member.group == "contractors"
    assert page.press("Revoke").texts("h1") == ["laptop revoked"] and core.devices.get(device.id).revoked


def test_devices_that_need_attention_come_first(core, admin, monkeypatch):
    Simulated(core, "a-fine").report()
    Simulated(core, "b-behind")
    Simulated(core, "c-troubled").report(problem="The disk is full.")
    page = admin.get("/portal/devices")
    assert calls(page) == ["c-troubled", "b-behind", "a-fine"]
    assert calls(page.follow("Behind 1")) == ["b-behind"]
    assert calls(admin.get("/portal/devices", text="FINE")) == ["a-fine"]
    assert calls(admin.get("/portal/devices", state="silent")) == []
    monkeypatch.setattr(devices, "now", lambda: datetime.now(UTC) + timedelta(days=2))
    assert len(calls(admin.get("/portal/devices").follow("Silent 3"))) == 3


def test_requests_are_answered_once_and_rules_are_ranked_by_grants(core, admin, device):
    core.policies.publish(CONSOLE, "default", small_source(**{"ssh.rego": rule("ssh", "acme.ssh")}))
    for command in ("kubectl a", "kubectl b", "ssh c"):
        device.upload([command])
        device.ask(newest(core).id, reason="It is an outage.")
    page = admin.get("/portal/exceptions")
    after = page.press("Grant", seconds=900).press("Refuse", note="Use the pipeline.")
    granted, refused, waiting = core.exceptions.requests()
    assert (granted.state, refused.note, waiting.state) == ("granted", "Use the pipeline.", "pending")
    assert granted.expires - datetime.now(UTC) < timedelta(seconds=900)
    assert after.texts("#ranking td:first-child") == ["acme.ssh", "acme.prod-cluster"]
    late = page.press("Refuse", note="Too risky.")
    assert late.status == 409 and late.written == "Too risky."
    assert len(core.fleet.orders(device.member, "nonce").exceptions) == 1
    after.follow("In force").press("Revoke")
    assert core.fleet.orders(device.member, "nonce").exceptions == []


def test_an_export_verifies_as_the_page_says_and_a_formula_stays_text(core, device, tmp_path):
    device.upload(["=SUM(A1:A9)", "kubectl get pods"])
    viewer = Client(core, "viewer")
    page = viewer.get("/portal/exports")
    (tmp_path / "evidence.jsonl").write_text(page.press("Signed evidence (JSON Lines)").response.text)
    (tmp_path / "root.pem").write_text(page.follow("Download root.pem").response.text)
    modgate(*page.texts(".copyable pre")[0].split()[1:], cwd=tmp_path)
    sheet = viewer.get("/portal/decisions", text="sum").press("Export as CSV").response.text
    assert [row["summary"] for row in csv.DictReader(io.StringIO(sheet))] == ["'=SUM(A1:A9)"]


def test_an_admin_sees_an_unguarded_device_retires_it_and_sets_the_retention(core, admin, device):
    device.report(guard=GuardState(agents=[AgentState(name="codex", faults=["<b>Gone</b>"])]))
    page = admin.get("/portal/devices").follow("Unguarded 1").follow("laptop")
    assert "<b>Gone</b>" in page.text
    page.press("Retire")
    assert calls(admin.get("/portal/devices")) == []
    settings = admin.get("/portal/devices").follow("Settings")
    assert settings.press("Save", keep_days="0").status == 400
    settings.press("Save", keep_days="90")
    assert core.preferences.get().keep_days == 90
