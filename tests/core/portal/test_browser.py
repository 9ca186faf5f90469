import pytest
from selenium.webdriver import ActionChains, Keys

from modgate_core.services.decisions import Query
from tests.core.simulated import Simulated, rule


def type_keys(browser, *keys):
    ActionChains(browser.driver).send_keys(*keys).perform()


def tab_to(browser, label):
    for _ in range(80):
        type_keys(browser, Keys.TAB)
        if browser.focused.accessible_name == label:
            return
    pytest.fail(f"Tab never reaches {label!r}")


def test_an_admin_edits_publishes_rolls_back_and_finds_a_decision(core, device, browser):
    def effect():
        return device.decide(["helm list"])[0].decision.effect

    browser.press("Policy")
    browser.press("Editor")
    browser.find("#text").clear()
    browser.find("#text").send_keys(rule("helm").replace("c.name", "c.nmae"))
    browser.press("Save and check")
    assert browser.find(".gutter .bad").text == "5" and len(browser.all(".gutter div")) == 7
    browser.control("acme.rego:5").click()
    type_keys(browser, *[Keys.DELETE] * len("\tc.nmae"), "\tc.name")
    with browser.next_page():
        browser.find("[name=command]").send_keys("helm list\n")
    assert "The agent would be stopped." in browser.text and effect() == "pass"

    browser.press("Save and review")
    browser.find("[name=message]").send_keys("No helm")
    browser.press("Publish")
    assert "Published revision 3." in browser.text and effect() == "deny"
    assert core.policies.source("default").files == {"acme.rego": rule("helm")}
    command = """helm install '<script>document.title = "run"</script><img src=x onerror=alert(1)>'"""
    device.upload([command, "ls"])

    browser.press("Roll back to revision 2")
    browser.press("Roll back to revision 2")
    assert "revision 4 is a copy of revision 2" in browser.text and effect() == "pass"

    browser.press("Decisions")
    with browser.next_page():
        type_keys(browser, "/", "<script>", Keys.ENTER)
    assert [found.text for found in browser.all("td.fill a")] == [command]
    browser.press("helm install")
    assert browser.find("#call").text == command and not browser.all("main script, main img")
    assert "default, revision 3" in browser.text


def test_a_rule_is_written_by_keyboard_alone(core, browser):
    for label in ("Policy", "Editor"):
        tab_to(browser, label)
        with browser.next_page():
            type_keys(browser, Keys.ENTER)
    tab_to(browser, "acme.rego")
    tab_to(browser, "Command")  # Through the editor, which must not keep the focus.
    tab_to(browser, "New file…")
    with browser.next_page():
        type_keys(browser, Keys.ENTER, "more.rego", Keys.ENTER)
    tab_to(browser, "more.rego")
    type_keys(browser, rule("ssh", "acme.ssh"), Keys.ESCAPE, Keys.TAB)
    assert browser.focused.accessible_name == "Command"
    tab_to(browser, "more.rego")
    with browser.next_page():
        ActionChains(browser.driver).key_down(Keys.CONTROL).send_keys("s").key_up(Keys.CONTROL).perform()
    assert core.policies.draft("default").source.files["more.rego"] == rule("ssh", "acme.ssh")


def test_pages_fit_a_narrow_window_and_name_their_controls(core, url, browser):
    device = Simulated(core, "x" * 100)
    device.upload(["kubectl " + "y" * 1500])
    device.report(problem="z" * 300)
    row = core.decisions.search(Query()).rows[0]
    device.ask(row.id, reason="w" * 300)
    browser.emulate(375)
    for path in (
        *("", "decisions", f"decisions/{row.key}", "devices", f"devices/{device.id}", "groups", "alerts", "exceptions"),
        *("exports", "tokens", "audit", "policy/default", "policy/default/editor", "policy/default/history/2"),
        *("policy/_organisation/controls", f"policy/default/controls/from/{row.key}"),
    ):
        browser.driver.get(f"{url}/portal/{path}")
        assert browser.driver.execute_script("return document.documentElement.scrollWidth") <= 375, path
        controls = browser.all("main :is(input:not([type=hidden]), select, textarea, button)")
        assert all(control.accessible_name for control in controls if control.is_displayed()), path


def test_the_theme_follows_the_system_until_it_is_switched(browser):
    def background():
        return browser.find("body").value_of_css_property("background-color")

    light = background()
    browser.emulate(1280, scheme="dark")
    assert background() != light
    browser.control("Light or dark").click()
    browser.press("Decisions")
    assert background() == light
