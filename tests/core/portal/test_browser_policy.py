"""In a real browser: no admin's work is lost, and a refusal says what happened."""

import json

import pytest

from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine.bundles import Source
from tests.core.simulated import rule, small_source


def draft_files(core):
    return core.policies.draft("default").source.files


def open_editor(browser):
    browser.press("Policy")
    browser.press("Editor")


def try_command(browser, command):
    browser.fill("[name=command]", command)
    browser.press("Try")


def test_after_a_conflict_no_other_button_overwrites_the_other_admins_edit(core, browser):
    open_editor(browser)
    theirs = small_source("helm", **{"notes/data.json": "{}"})
    core.policies.save_draft(CONSOLE, "default", theirs, based_on=2)
    browser.fill("#text", rule("oc"))
    browser.press("Save and check")
    assert "Someone else has changed the same part" in browser.text
    browser.press("notes/data.json")
    try_command(browser, "oc get pods")
    assert draft_files(core) == theirs.files and browser.find("#text").get_property("value") == rule("oc")
    assert "The agent would be stopped." in browser.text


def test_a_rollback_holds_when_the_draft_is_brought_up_to_date(core, browser):
    def with_modes(**modes):
        return small_source(**{"data.json": json.dumps({"modes": modes})})

    core.policies.publish(CONSOLE, "default", with_modes(**{"acme.prod-cluster": "off"}))
    draft = with_modes(**{"acme.prod-cluster": "off", "acme.*": "ask"})
    core.policies.save_draft(CONSOLE, "default", draft, based_on=3)
    browser.press("Policy")
    browser.press("History")
    browser.press("Roll back to revision 2")
    browser.press("Roll back to revision 2")
    browser.press("Review and publish")
    browser.press("Bring the draft up to date")
    assert json.loads(draft_files(core)["data.json"]) == {"modes": {"acme.*": "ask"}}


def test_a_mistake_in_data_is_marked_at_its_line_in_the_open_file(core, browser):
    core.policies.save_draft(CONSOLE, "default", Source(files={"data.json": "{}"}), based_on=2)
    open_editor(browser)
    browser.fill("#text", '{\n"modes": {\n"git.*": "of"}}')
    browser.press("Save and check")
    assert browser.texts("#faults a") == ["data.json:3"] and browser.texts(".gutter .bad") == ["3"]


def test_try_decides_while_a_test_fails(core, browser):
    failing = small_source(**{"acme_test.toml": '[[case]]\ncommand = "ls"\nexpect = "deny"\n'})
    core.policies.save_draft(CONSOLE, "default", failing, based_on=2)
    open_editor(browser)
    try_command(browser, "kubectl get pods")
    assert "acme_test.toml" in browser.find("#faults").text and "The agent would be stopped." in browser.text


def test_a_new_rule_cannot_take_a_built_in_id(core, browser):
    open_editor(browser)
    browser.control("New rule…").click()
    browser.fill("[name=rule]", "secrets.read")
    browser.press("Create rule")
    assert "is the id of a built-in rule" in browser.text and core.policies.draft("default") is None


@pytest.mark.parametrize("scripts", [True, False])
def test_reloading_the_page_that_shows_a_new_token_makes_no_second_one(core, browser, scripts):
    with browser.scripts(scripts):
        browser.press("Tokens")
        browser.fill("[name=name]", "auditor")
        browser.press("Create token")
        assert "Copy the token" in browser.text
        browser.driver.refresh()
        assert "Copy the token" not in browser.text and ("has already made the token" in browser.text) != scripts
    assert [token.name for token in core.access.tokens()].count("auditor") == 1


def test_a_conflict_says_what_happened_keeps_the_note_and_leads_back(core, device, browser):
    device.upload(["kubectl get pods"])
    request = device.ask(core.decisions.search(Query()).rows[0].id)
    browser.press("Exceptions")
    core.exceptions.grant(CONSOLE, request.id)
    browser.fill("[name=note]", "Use the staging cluster.")
    browser.press("Refuse")
    assert browser.find("h1").text == "Nothing was changed" and "no longer pending" in browser.text
    assert browser.find("textarea").get_property("value") == "Use the staging cluster."
    assert browser.control("Go back").get_dom_attribute("href") == "/portal/exceptions"


@pytest.mark.parametrize(
    ("path", "cause", "back"),
    [
        ("/portal/decisions/1", "Retention may have removed it", "Decisions"),
        ("/portal/policy/nowhere/editor", "There is no group 'nowhere'", "Policy for default"),
        ("/elsewhere", "There is no page at /elsewhere", None),
    ],
)
def test_a_missing_page_says_what_is_missing_and_leads_back(url, browser, path, cause, back):
    browser.driver.get(url + path)
    assert browser.find("h1").text == "That page does not exist" and cause in browser.text
    browser.press("Go back" if back else "Go to the overview")
    assert browser.find("h1").text == (back or "Overview")
