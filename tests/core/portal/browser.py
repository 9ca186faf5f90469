"""Headless Chromium, driven as a person would: by what the page says."""

import contextlib
import os
import tempfile

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-dev-shm-usage"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--hide-scrollbars"),
)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return [found.text for found in self.all(selector)]

    def fill(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text)

    @contextlib.contextmanager
    def new_tab(self):
        """Closing it asks nothing about unsaved edits."""
        first = self.driver.current_window_handle
        self.driver.switch_to.new_window("tab")
        self.emulate(1280)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
            self.driver.close()
            self.driver.switch_to.window(first)

    @contextlib.contextmanager
    def scripts(self, allowed):
        """Without the portal's script, pages load as they do where scripts are switched off."""
        self.driver.execute_cdp_cmd("Network.enable", {})
        self.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": [] if allowed else ["*portal.js*"]})
        yield
        self.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})

    @property
    def text(self):
        return self.find("body").text

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def control(self, label):
        named = f"starts-with(normalize-space(), '{label}') or @aria-label='{label}'"
        found = self.driver.find_elements(By.XPATH, f"//*[self::a or self::button][{named}]")
        return next(element for element in found if element.is_displayed())

    @contextlib.contextmanager
    def next_page(self):
        self.driver.execute_script("window.isOld = true")
        yield
        loaded = "return !window.isOld && document.readyState === 'complete'"
        WebDriverWait(self.driver, 120, 0.05).until(lambda driver: driver.execute_script(loaded))

    def press(self, label):
        with self.next_page():
            self.control(label).click()

    def sign_in(self, url, token):
        self.driver.get(url)
        with self.next_page():
            self.find("[name=token]").send_keys(token + "\n")

    def emulate(self, width, height=900, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def complaints(self):
        """Script errors, and whatever the Content-Security-Policy blocked."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]


@contextlib.contextmanager
def chromium(program, driver_program):
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in (*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        service = webdriver.ChromeService(driver_program, env={"HOME": home, "PATH": os.environ["PATH"]})
        with webdriver.Chrome(options, service) as driver:
            browser = Browser(driver)
            browser.emulate(1280)
            yield browser
