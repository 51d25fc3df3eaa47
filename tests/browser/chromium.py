"""Headless Chromium, with the few things that the tests do to a page."""
import json
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.programs import wait_until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server
    --hide-scrollbars""".split()
DESKTOP, PHONE = (1360, 900), (390, 800)
PATIENCE = 60
HURRY = "{const wait = setTimeout; window.setTimeout = (act, ms) => wait(act, ms / %d)}"


def find_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, f"{names[0]} is not on PATH; see scripts/packages.txt"
    return path


class Browser:
    def __init__(self, folder):
        self.downloads = Path(folder) / "downloads"
        self.hurried = None
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium", "chromium-browser")
        for flag in [*FLAGS, f"--user-data-dir={folder}/profile",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                     *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(find_program("chromedriver")),
                                       options=options)
        self.command("Browser.setDownloadBehavior", behavior="allow",
                     downloadPath=str(self.downloads))
        # Far from any site's zone in the tests, so that a time in the browser's own zone shows.
        self.command("Emulation.setTimezoneOverride", timezoneId="Pacific/Honolulu")
        self.command("Emulation.setFocusEmulationEnabled", enabled=True)
        self.reset()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def command(self, name, **parameters):
        return self.driver.execute_cdp_cmd(name, parameters)

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def hurry(self):
        """Pages that are opened from now on update ten times as often."""
        self.hurried = self.command("Page.addScriptToEvaluateOnNewDocument", source=HURRY % 10)

    def reset(self):
        if self.hurried:
            self.command("Page.removeScriptToEvaluateOnNewDocument", **self.hurried)
        self.hurried = None
        self.driver.get("about:blank")
        self.command("Network.clearBrowserCookies")
        self.look(DESKTOP, "light")
        self.errors(), self.requests()

    def look(self, size, theme):
        self.command("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                     deviceScaleFactor=1, mobile=False)
        self.command("Emulation.setEmulatedMedia",
                     features=[{"name": "prefers-color-scheme", "value": theme}])

    def open(self, url, address="#/"):
        self.driver.get(f"{url}/{address}")
        self.wait_shown(address)

    def wait_shown(self, part=""):
        """Until the page and its charts are drawn for an address that has this in it."""
        wait_until(lambda: self.script(
            "const main = document.querySelector('main:not([aria-busy], :has([aria-busy]))');"
            "const address = location.hash || '#/';"
            "return main?.dataset.address === address && address.includes(arguments[0])", part),
            PATIENCE, f"page {part}")

    def address(self):
        return self.script("return location.hash")

    def texts(self, selector):
        """Read in one step, since a live page replaces its elements."""
        return self.script("return [...document.querySelectorAll(arguments[0])].map("
                           "(element) => element.innerText.replace(/\\s+/g, ' ').trim())", selector)

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def count(self, selector):
        return self.script("return document.querySelectorAll(arguments[0]).length", selector)

    def wait_text(self, wanted, selector="main"):
        try:
            wait_until(lambda: wanted in self.text(selector), PATIENCE, repr(wanted))
        except AssertionError as error:
            raise AssertionError(f"{error} in: {self.text(selector)}") from None

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), PATIENCE,
                          selector)[0]

    def follow(self, text):
        """Clicks the first link with this text, and waits for its page."""
        self.wait_shown(self.script(
            "const link = [...document.links].find((a) => a.innerText.trim() === arguments[0]);"
            "link.click(); return link.hash", text))

    def download(self, selector, name):
        file = self.downloads / name
        file.unlink(missing_ok=True)
        self.find(selector).click()
        wait_until(lambda: file.exists() and file.stat().st_size, PATIENCE, name)
        return file.read_text(encoding="utf-8-sig")

    def errors(self):
        """The console's errors and warnings since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] in ("SEVERE", "WARNING")]

    def requests(self):
        """The addresses that pages asked for since the last call."""
        events = (json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]
