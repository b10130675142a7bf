"""Headless Chromium, on the dashboard."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

from . import eventually

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --no-proxy-server --window-size=1280,900 --disable-dev-shm-usage"
)


class Browser:
    def __init__(self, fleet):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        # No name resolves, so nothing but the gateway can be reached.
        for flag in [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.fleet = fleet
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def open(self, view=""):
        self.driver.get(f"{self.fleet.url}/#/{view}")

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements("css selector", selector))[0]

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def count(self, selector):
        return self.script("return document.querySelectorAll(arguments[0]).length", selector)

    def text(self):
        return self.script("return document.body.innerText")

    def sees(self, *parts):
        eventually(self.text, lambda text: all(part in text for part in parts), 20)

    def keys(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def press(self, label):
        """Reaches a link or a button with the keyboard alone, and works it."""
        self.sees(label)
        for _ in range(200):
            self.keys(webdriver.Keys.TAB)
            if self.script("return document.activeElement.textContent") == label:
                return self.keys(webdriver.Keys.ENTER)
        raise AssertionError(f"the keyboard does not reach {label}")

    def click_at(self, label, then):
        """Clicks a button, and after `then` the same spot again."""
        self.sees(label)
        button = self.driver.find_element("xpath", f"//button[.='{label}']")
        webdriver.ActionChains(self.driver).move_to_element(button).click().perform()
        then()
        webdriver.ActionChains(self.driver).click().perform()

    def choose(self, label, words):
        Select(self.find(f"select[aria-label='{label}']")).select_by_visible_text(words)

    def log(self):
        return self.script("return document.querySelector('[role=log]')?.textContent ?? ''")

    def keep_one_window(self):
        kept = self.driver.current_window_handle
        for other in set(self.driver.window_handles) - {kept}:
            self.driver.switch_to.window(other)
            self.driver.close()
        self.driver.switch_to.window(kept)

    def fill(self, selector, text):
        field = self.find(selector)
        field.clear()
        field.send_keys(text)

    def sign_in(self, token, view=""):
        self.open(view)
        self.fill("#token", token + webdriver.Keys.ENTER)

    def use_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def picture(self, name):
        self.driver.save_screenshot(str(self.fleet.folder / f"{name}.png"))

    def faults(self):
        """Script errors and breaches of the content security policy. Refused requests are not faults."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]
