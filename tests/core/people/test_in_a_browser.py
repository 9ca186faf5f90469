"""A company's first day: Chromium, a real provider, `core serve` and `enroll` as commands, and a real daemon."""

import json
import re

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.people.company import SOURCE
from tests.core.portal.browser import chromium
from tests.core.servers import CoreProcess, eventually


def test_sign_in_be_refused_enrol_publish_with_a_second_person_and_approve(program, provider, machines, tmp_path):
    def sign_in(subject, page):
        browser.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
        browser.driver.get(page)
        browser.press("Continue with single sign-on")
        assert browser.driver.current_url.startswith(provider.url)
        browser.press(subject)

    with Core(tmp_path / "core") as core:
        core.policies.publish(
            CONSOLE, "default", SOURCE.model_copy(update={"files": {"touch.rego": SOURCE.files["touch.rego"]}})
        )
    with (
        CoreProcess(tmp_path / "core", None, *provider.options(), "--second-person=publish") as process,
        chromium(program("chromium"), program("chromedriver")) as browser,
    ):
        # The provider's page names a style sheet on the internet.
        browser.driver.execute_cdp_cmd("Network.enable", {})
        browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["https://*"]})
        portal, laptop = f"{process.url}/portal", machines.new()

        sign_in("guest", process.url)
        assert "none of your groups has a role here" in browser.find("[role=alert]").text

        with laptop.started("enroll", process.url, "--name=laptop") as enrolling:
            page = re.search(r"http\S+", enrolling.stderr.readline())[0]
            sign_in("developer", page)
            assert browser.find("dd .mono").text in enrolling.stderr.readline()
            browser.press("Enrol it as mine")
            assert "under the name developer@example.com" in enrolling.stdout.read()
        assert laptop.json("status", status=None)["core"]["person"] == "developer@example.com"

        sign_in("admin-1", f"{portal}/policy/default")
        browser.find("[name='mode:acme.release'] [value=approve]").click()
        browser.press("Save and review")
        browser.find("[name=message]").send_keys("Releases need approval")
        browser.press("Stage for a second admin")
        assert "waits for a second admin" in browser.text and browser.find("#publish").text != "Publish"
        assert laptop.hook("touch released") == "deny"
        sign_in("admin-2", f"{portal}/policy/default/review")
        browser.press("Publish")
        eventually(lambda: laptop.held.revision == 3)

        with laptop.started_hook("touch released") as hook:
            sign_in("lead-1", f"{portal}/exceptions")
            eventually(lambda: browser.driver.refresh() or browser.all("article"))
            assert "developer@example.com\nproved" in browser.find("article").text and hook.poll() is None
            browser.press("Approve once")
            assert "permissionDecision" not in json.loads(hook.stdout.read()).get("hookSpecificOutput", {})

        browser.press("Audit trail")
        done = [
            tuple(cell.text for cell in row.find_elements("css selector", "td")[1:3]) for row in browser.all("tbody tr")
        ]
        assert {
            ("guest@example.com", "sign-in.failed"),
            ("developer@example.com", "device.enroll"),
            ("admin-1@example.com", "draft.stage"),
            ("admin-2@example.com", "policy.publish"),
            ("lead-1@example.com", "approval.grant"),
        } <= set(done)
        assert browser.complaints() == []
