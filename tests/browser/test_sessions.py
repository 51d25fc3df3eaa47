"""What the pages do when a session begins or ends."""
import contextlib

import pytest

from proxy import Proxy
from support.access import LEAD, ROLES, USER, login_link, new_token, record_jobs

pytestmark = pytest.mark.parametrize("hub", [["--access", "token", *ROLES]], indirect=True)
WANTED = "return localStorage.getItem('jobgauge.wanted')"


@pytest.fixture
def sign_in(hub, browser):
    record_jobs(hub)
    browser.statuses = {401}

    def follow_link(user=USER, url=hub.url):
        browser.driver.get(login_link(hub, new_token(hub, user)).replace(hub.url, url))
        browser.wait_shown()
    return follow_link


@contextlib.contextmanager
def another_tab(browser):
    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    try:
        yield
    finally:
        browser.driver.close()
        browser.driver.switch_to.window(first)


def sign_out(browser):
    browser.find("#sign-out").click()
    assert_signed_out(browser)


def assert_signed_out(browser):
    browser.wait_text("jobgauge login")
    assert "secret" not in browser.driver.page_source
    assert browser.text("#who") == browser.text("#stale") == ""


def test_signing_out_empties_every_tab(hub, browser, sign_in):
    sign_in()
    browser.open(hub.url, "#/jobs")
    assert "secret-1" in browser.text()
    with another_tab(browser):
        browser.open(hub.url, "#/job/1")
        sign_out(browser)
    assert_signed_out(browser)
    assert browser.script(WANTED) is None


def test_back_brings_nothing_back(hub, browser, sign_in):
    browser.statuses.add(404)  # An image has no icon of its own, so the browser looks for one.
    sign_in()
    browser.open(hub.url, "#/jobs")
    browser.driver.get(f"{hub.url}/web/icon.svg")
    browser.open(hub.url, "#/usage")
    browser.follow("Jobs")
    sign_out(browser)
    for steps, address in [(-1, "#/usage"), (-2, "#/jobs")]:
        browser.script("history.go(arguments[0])", steps)
        browser.wait_shown(address)
        assert_signed_out(browser)


def test_a_sign_out_that_fails_says_so(hub, browser, sign_in):
    browser.statuses = {503}
    with Proxy(hub.url) as proxy:
        sign_in(url=proxy.url)
        proxy.answers["/api/v1/logout"] = (503, {"error": "the disk is full"})
        browser.find("#sign-out").click()
        browser.wait_text("You are still signed in. the disk is full", "#stale")
        browser.driver.get("about:blank")
        browser.requests()


def test_other_tabs_follow_whoever_signs_in(hub, browser, sign_in):
    browser.open(hub.url, "#/jobs")
    with another_tab(browser):
        sign_in()
    browser.wait_text("secret-2")
    with another_tab(browser):
        sign_in(LEAD)
    browser.wait_text("secret-3")
    assert "secret-2" not in browser.text()


def test_signing_in_returns_once_to_the_wanted_page(hub, browser, sign_in):
    browser.open(hub.url, "#/job/2?run=1")
    browser.open(hub.url)
    sign_in()
    assert browser.address() == "#/job/2?run=1" and "secret-2" in browser.text("h1")
    assert browser.text("nav [aria-current=page]") == "Jobs"
    sign_in()
    assert browser.address() == ""


def test_the_wanted_page_expires(hub, browser, sign_in):
    browser.open(hub.url)
    browser.script("const past = Date.now() - 31 * 60000; Date.now = () => past")
    browser.follow("Jobs")
    assert "#/jobs" in browser.script(WANTED)
    sign_in()
    assert browser.address() == "" and browser.script(WANTED) is None
