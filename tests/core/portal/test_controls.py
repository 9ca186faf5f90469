"""The controls as forms, and the organisation's policy in the portal."""

import json
from dataclasses import replace

import pytest

from modgate_core.protocol import ORGANISATION
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine import Event
from modgate_engine.controls.file import read_controls
from tests.adapter.scan.transcripts import write_claude
from tests.core.portal.client import Client
from tests.core.simulated import WORKSPACE, rule, small_source
from tests.product import modgate

CONTROLS = "/portal/policy/default/controls"
FETCHES = ["curl https://api.github.com/zen", "wget https://paste.example/raw", "curl https://api.github.com/user"]


def drafted(core, group="default"):
    files = core.policies.draft(group).source.files
    return read_controls(files.get("controls.toml", "")), json.loads(files.get("data.json", "{}")).get("modes", {})


@pytest.mark.parametrize("start", ["the fleet's usage", "a scan"])
def test_take_the_suggestion_remove_a_host_shadow_it_read_the_hits_and_enforce(core, device, browser, project, start):
    def publish(message):
        browser.fill("[name=message]", message)
        browser.press("Publish")

    device.upload(FETCHES)
    browser.press("Policy")
    browser.press("Controls")
    if start == "a scan":
        write_claude(project, FETCHES)
        browser.find("#paste summary").click()
        browser.fill("#paste textarea", modgate("scan", "--suggest").stdout)
        browser.press("Put it in the draft")
    else:
        browser.find("#network summary").click()
    assert browser.texts("#network .picks label") == ["api.github.com\n2", "paste.example\n1"]
    browser.find("[name='pick:allow:paste.example']").click()
    browser.press("Save and review controls.network")
    assert browser.texts("#replay td.fill") == ["wget https://paste.example/raw"]
    publish("Watch the network")

    assert [record.delivered for record in device.decide(FETCHES)] == ["pass"] * 3
    device.upload(FETCHES)
    browser.press("Controls")
    browser.press("1 hit in 14 days")
    assert browser.texts("td.fill a") == ["wget https://paste.example/raw"] and "shadow" in browser.texts(".badge")

    browser.press("Policy")
    browser.press("Controls")
    browser.find("#network [name=mode]").send_keys("enforce")
    browser.press("Save and review controls.network")
    assert "2 calls from pass to deny" in browser.text
    publish("Enforce it")
    assert [record.delivered for record in device.decide(FETCHES)] == ["pass", "deny", "pass"]


def test_a_decision_becomes_a_rule_in_a_browser(core, device, browser):
    device.upload(["cd api && sudo alembic upgrade head --tag=prod", "alembic upgrade head", "alembic history"])
    browser.press("Decisions")
    browser.press("cd api")
    browser.press("Make a rule from this")
    assert browser.find("[name=command]").get_property("value") == "alembic upgrade --tag=prod"
    browser.press("Save and review")
    assert browser.texts("#replay td.fill") == ["cd api && sudo alembic upgrade head --tag=prod"]
    assert drafted(core)[1] == {"team.alembic-upgrade": "shadow"}


@pytest.mark.parametrize(
    ("tool", "given", "button"),
    [
        ("Read", {"file_path": "/home/dev/project/exports/a.csv"}, "Add exports/a.csv to paths.private"),
        ("Write", {"file_path": "/home/dev/notes.md", "content": "x"}, "Add ~/notes.md to paths.read_only"),
        ("Bash", {"command": "npm install left-pad"}, "Add npm:left-pad to packages.deny"),
        ("mcp__crm__delete", {"id": 1}, "Open mcp.allow without crm.delete"),
        ("WebFetch", {"url": "https://paste.example/a"}, "Open network.allow without paste.example"),
    ],
)
def test_what_a_call_reaches_becomes_a_control_that_catches_it(core, admin, device, tool, given, button):
    device.upload(FETCHES[:1])
    device.send(device.sign(device.decide_events([Event(tool, given, cwd=WORKSPACE.root)])))
    page = admin.get(f"/portal/decisions/{core.decisions.search(Query()).rows[0].key}").follow("Make a rule from this")
    if button.startswith("Open"):
        review = page.follow(button).press(f"Save and review controls.{button.split()[1].partition('.')[0]}")
    else:
        review = page.press(button)
    assert review.texts("#changed") == ["1"]


def test_the_review_cannot_tell_what_a_control_would_make_of_a_first_release_record(admin, device):
    (record,) = device.decide(["ssh build.example"])
    facts = {name: value for name, value in record.decision.facts.items() if name != "endpoints"}
    device.send(device.sign([replace(record, facts_version=1, decision=replace(record.decision, facts=facts))]))
    review = admin.get(CONTROLS).press("Save and review controls.network", allow="github.com")
    assert review.texts("#cannot-tell, #unchanged") == ["1", "0"]


def test_a_pasted_file_fills_the_forms_and_keeps_its_comments(core, admin, device):
    device.upload(FETCHES)
    refused = admin.get(CONTROLS).press("Put it in the draft", text="[network]\nalow = []")
    assert "controls.toml:2" in refused.text and refused.texts("#paste textarea") == ["[network] alow = []"]
    text = '# From the scan.\n[network]\nallow = ["paste.example", "*.github.com"]\n\n[git]\nprotected = ["main"]\n'
    page = refused.press("Put it in the draft", text=text)
    assert page.texts("#network .picks label") == ["api.github.com 2, fits a pattern", "paste.example 1"]
    page.press("Save and review controls.network", **{"pick:allow:paste.example": ""})
    controls, modes = drafted(core)
    assert (controls.network.allow, controls.git.push_to) == (["*.github.com"], None)
    assert modes == {"controls.network": "shadow", "controls.git": "shadow"}
    assert core.policies.draft("default").source.files["controls.toml"].startswith("# From the scan.")

    for name in ("network", "git"):
        review = admin.get(CONTROLS).press(f"Remove controls.{name}")
    assert drafted(core) == (read_controls(""), {}) and not review.texts("#faults")


def test_a_mistake_or_another_admins_change_loses_nothing(core, admin):
    save = "Save and review controls.paths"
    refused = admin.get(CONTROLS).press("Save and review controls.network", allow="ok.example\nno good", reason="Ask.")
    assert refused.status == 400 and "no good" in refused.texts("[role=alert]")[0]
    assert refused.texts("#network [name=allow]") == ["ok.example no good"] and core.policies.draft("default") is None

    mine = admin.get(CONTROLS)
    Client(core, "admin").get(CONTROLS).press(save, private="theirs/")
    mine.press("Save and review controls.git", protected="main")
    refused = mine.press(save, private="mine/")
    assert refused.status == 409 and drafted(core)[0].paths.private == ["theirs/"]
    refused.press(save)
    assert (drafted(core)[0].paths.private, drafted(core)[0].git.protected) == (["mine/"], ["main"])


def test_a_rule_is_added_renamed_and_removed_with_its_mode(core, admin):
    new = "Save and review the new rule"
    assert "built-in rule" in admin.get(CONTROLS).press(new, id="secrets.read", command="helm").text
    admin.get(CONTROLS).press(new, id="acme.one", command="helm uninstall")
    admin.get(CONTROLS).press(new, id="acme.two", command="nc", mode="enforce")
    admin.get(CONTROLS).press("Save and review acme.one", id="acme.helm", effect="ask")
    controls, modes = drafted(core)
    assert [(one.id, one.effect) for one in controls.rule] == [("acme.helm", "ask"), ("acme.two", "deny")]
    assert modes == {"acme.helm": "shadow"}
    admin.get(CONTROLS).press("Remove acme.helm")
    assert ([one.id for one in drafted(core)[0].rule], drafted(core)[1]) == (["acme.two"], {})


def test_the_organisations_draft_is_replayed_in_each_group_and_then_holds_there(core, admin, device):
    files = {"helm.rego": rule("helm", "acme.helm"), "data.json": '{"modes": {"acme.helm": "off"}}'}
    core.policies.publish(CONSOLE, "default", small_source(**files))
    device.upload(["helm list", "kubectl get pods", "ls"])
    rules = admin.get("/portal/policy").follow("Organisation")
    rules.press("Save and review", default="left out")
    review = rules.follow("Controls").press(
        "Save and review the new rule", id="acme.helm", command="helm", mode="enforce"
    )
    assert review.texts("#replay td.fill") == ["helm list"] and "acme.helm: enforce" in review.texts(".overruled")[0]
    review.press("Publish", message="No helm anywhere")
    assert not core.policies.revision(ORGANISATION).include_default

    of_group = admin.get("/portal/policy/default")
    assert "revision 1 lies under it" in of_group.text and "weaker mode does not hold" in of_group.text
    tried = of_group.follow("Editor").press("Try", command="helm list")
    assert tried.texts("#verdict .badge") == ["deny"]
    assert "can only tighten" in of_group.press("Save and review", **{"mode:acme.helm": "warn"}).texts("#faults")[0]
