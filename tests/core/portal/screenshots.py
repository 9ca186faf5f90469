"""Draw the pictures in docs/portal.md: `python -m tests.core.portal.screenshots`. Needs Pillow and Chromium."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from tests.core.portal.browser import chromium
from tests.core.portal.fleet import SECURITY, populate
from tests.core.servers import serving

IMAGES = Path(__file__).parents[3] / "docs" / "images"
WIDTH = 1280


def save(browser, name, scheme="light", at_most=1200):
    browser.emulate(WIDTH, 600, scheme)
    height = browser.driver.execute_script("return document.documentElement.scrollHeight")
    browser.emulate(WIDTH, min(height, at_most), scheme)
    image = Image.open(io.BytesIO(browser.driver.get_screenshot_as_png())).convert("RGB")
    small = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    small.save(IMAGES / f"portal-{name}.png", optimize=True)


def draw(core, url, browser):
    browser.sign_in(url, core.access.create_token(CONSOLE, "admin", name=SECURITY.name)[1])
    save(browser, "overview", at_most=895)
    key = core.decisions.search(Query(rule="acme.prod-cluster")).rows[0].key
    for name, path, scheme, height in (
        ("decisions", "decisions?result=deny", "dark", 700),
        ("decision", f"decisions/{key}", "light", 1200),
        ("devices", "devices", "dark", 760),
        ("exceptions", "exceptions", "light", 1200),
        ("rules", "policy/default", "light", 760),
        ("review", "policy/default/review", "light", 1300),
    ):
        browser.driver.get(f"{url}/portal/{path}")
        save(browser, name, scheme, height)
    browser.press("Controls")
    browser.find("#network summary").click()
    browser.find("[name='pick:allow:paste.example.com']").click()
    save(browser, "controls", "light", 1000)
    browser.driver.execute_script("document.querySelector('#network form').dispatchEvent(new Event('submit'))")
    browser.press("Editor")
    with browser.next_page():
        browser.find("[name=command]").send_keys("kubectl --context prod delete ns payments\n")
    save(browser, "editor", "dark", 1300)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Core(Path(folder)) as core:
        populate(core, days=14, calls_a_day=40)
        with serving(core) as url, chromium(shutil.which("chromium"), shutil.which("chromedriver")) as browser:
            draw(core, url, browser)
