"""In a real browser: no page says something untrue about the evidence."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine import Event, Record
from modgate_engine.decisions import Decision
from modgate_engine.gate.contained import ContainedGate
from tests.core.simulated import WORKSPACE, small_source
from tests.core.test_sync import replay_all


def calls(browser):
    return browser.texts("td.fill a")


def search(browser, text):
    browser.press("Decisions")
    with browser.next_page():
        browser.find("[role=search] [name=text]").send_keys(text + "\n")
    return calls(browser)


def test_a_call_let_through_before_enrolment_is_shown_and_counted_as_that(core, url, browser, machines):
    laptop = machines.new()
    laptop.home.config.write_text("[policy]\nobserve = true\n")
    assert laptop.decide("cat ~/.aws/credentials").decision.effect == "deny"
    laptop.enrol(core, url).sync()
    browser.press("Overview")
    figures = dict(zip(browser.texts(".figure .dot"), browser.texts(".figure strong"), strict=True))
    assert (figures["Denied"], figures["Let through"]) == ("0", "1") and "Nothing was denied" in browser.text
    browser.press("Let through")
    assert browser.texts("tbody .badge") == ["let through"]
    browser.press("cat ~/.aws")
    assert "This call was not stopped" in browser.text and "only observing" in browser.text


def test_a_shadow_hit_is_marked_and_can_be_filtered(core, device, browser):
    core.policies.publish(CONSOLE, "default", small_source(**{"data.json": '{"modes": {"acme.*": "shadow"}}'}))
    device.upload(["kubectl get pods", "ls"])
    browser.press("Decisions")
    assert browser.texts("tbody .badge") == ["pass", "pass", "shadow"]
    browser.find("[role=search] [name=shadow]").click()
    browser.press("Search")
    assert calls(browser) == ["kubectl get pods"]
    browser.press("Policy")
    browser.press("1 in shadow")
    assert calls(browser) == ["kubectl get pods"]


def test_search_finds_all_of_a_call_and_the_spreadsheet_marks_what_it_cuts(core, device, browser):
    long, longer = f"echo {'x' * 2000} ÉTÉ-needle", f"echo {'y ' * 20_000}"
    device.upload([long, longer])
    lookup = Event("mcp__crm__find", {"query": "invoices", "where": {"account": [4711]}}, cwd=WORKSPACE.root)
    both = (("first.py", "write"), ("src/second.py", "delete"))
    patch = Event("Edit", {"file_path": "first.py", "content": "A patch."}, cwd=WORKSPACE.root, paths=both)
    device.send(device.sign(device.decide_events([lookup, patch])))
    for text, start in (("été-NEEDLE", "echo xxx"), ("4711", "mcp__crm__find"), ("src/second.py", "Edit first.py")):
        assert [call[: len(start)] for call in search(browser, text)] == [start]
    rows = csv.DictReader(io.StringIO("".join(core.exports.csv(CONSOLE, Query(tool="Bash")))))
    cut, whole = (row["summary"] for row in rows)
    assert whole == long and cut.endswith("[cut: the signed export holds the rest]")


def test_a_forked_record_is_marked_and_links_to_its_twin(device, browser):
    device.upload(["echo shared"])
    shared = device.head
    device.upload(["kubectl delete namespace production"])
    device.head = shared
    device.upload(["echo innocent", "echo more"])
    browser.press("Decisions")
    assert len(browser.all("tbody .badge.bad")) == 3
    browser.press("echo more")
    browser.press("See the other branch")
    assert browser.find("#call").text == "kubectl delete namespace production"
    browser.press("See its twin")
    assert browser.find("#call").text == "echo innocent" and "has forked" in browser.text
    search(browser, "shared")
    browser.press("echo shared")
    assert not browser.all("#fork")


def test_moving_a_device_leaves_its_past_decisions_in_their_group(core, device, browser):
    core.policies.create_group(CONSOLE, "ops")
    device.upload(["kubectl get pods"], datetime.now(UTC) - timedelta(milliseconds=1))
    browser.press("Devices")
    browser.press("laptop")
    browser.control("Move…").click()
    browser.find("[name=group]").send_keys("ops")
    with browser.next_page():
        browser.find("#move-confirm").click()
    browser.press("kubectl get pods")
    assert "default, revision 2" in browser.text and "the device is now in ops" in browser.text
    assert core.decisions.search(Query(group="ops")).rows == []


def test_alerts_come_again_after_a_dismissal_and_a_time_out_is_only_not_checked(core, device, browser, monkeypatch):
    monkeypatch.setattr(ContainedGate, "decide_facts", lambda *_: Decision.failure("It took more than 10 s."))
    for _ in range(2):
        device.upload(["kubectl get pods"])
        replay_all(core)
        browser.press("Alerts")
        assert browser.texts("tbody .badge") == ["not checked"]
        browser.press("Dismiss")
        assert "No open alerts" in browser.text
    browser.press("Decisions")
    browser.press("kubectl get pods")
    assert "Core has not checked this record" in browser.text and "flagged" not in browser.text


def test_a_session_is_in_chain_order_when_the_clock_is_set_back(device, browser):
    for command, hours_ago in (("echo first", 1), ("echo second", 5), ("echo third", 4)):
        device.upload([command], datetime.now(UTC) - timedelta(hours=hours_ago))
    browser.press("Decisions")
    browser.press("echo first")
    browser.press("Whole session")
    assert calls(browser) == ["echo third", "echo second", "echo first"]
    assert ["clock set back" in row for row in browser.texts("tbody tr")] == [False, True, False]


def test_an_outcome_is_no_decision_and_shows_on_its_calls_page(core, device, browser):
    device.upload(["npm test"])
    (call,) = core.decisions.search(Query()).rows
    outcome = Record(session=call.session, action={"name": "outcome", "decision": call.id, "outcome": "failed"})
    device.send(device.sign([outcome, replace(outcome, action=outcome.action | {"decision": call.id + "0"})]))
    browser.press("Decisions")
    assert calls(browser) == ["npm test"] and core.decisions.overview().total.total() == 1
    browser.press("npm test")
    assert [text.partition(":")[0] for text in browser.texts(".sequel")] == ["The call then ran, and failed"]


def test_a_revoked_devices_grant_is_no_longer_in_force(core, device, browser):
    device.upload(["kubectl get pods"])
    core.exceptions.grant(CONSOLE, device.ask(core.decisions.search(Query()).rows[0].id).id)
    browser.press("Devices")
    browser.press("laptop")
    browser.control("Revoke…").click()
    with browser.next_page():
        browser.find("#revoke-confirm").click()
    browser.press("Exceptions")
    browser.press("In force")
    assert "No exception is in force" in browser.text
    browser.press("All requests")
    assert "revoked" in browser.texts("tbody .badge") and "The device was revoked." in browser.text


def test_a_failed_sign_in_is_in_the_audit_trail_without_what_was_typed(core, url, browser):
    browser.press("Sign out")
    browser.sign_in(url, "a-wrong-guess")
    browser.sign_in(url, core.access.create_token(CONSOLE, "viewer")[1])
    browser.press("Audit trail")
    assert "sign-in.failed" in browser.text and "a-wrong-guess" not in browser.text


def test_every_link_from_the_overview_to_decisions_keeps_the_period(device, browser):
    device.upload(["kubectl old"], datetime.now(UTC) - timedelta(days=10))
    device.upload(["kubectl new"])
    browser.press("Overview")
    browser.press("7 days")
    links = {link.get_dom_attribute("href") for link in browser.all("main a[href*='/decisions?']")}
    assert len(links) > 12 and all("since=" in link for link in links)
    for label in ("acme.prod-cluster", "All denials", "claude-code"):
        browser.press(label)
        assert calls(browser) == ["kubectl new"]
        browser.driver.back()
