"""Signing in and out, and what each role is shown."""
import pytest

from chromium import PATIENCE
from proxy import Proxy
from support.access import LEAD, ROLES, SEEN, USER, login_link, new_token, record_jobs, request
from support.programs import wait_until

pytestmark = pytest.mark.parametrize("hub", [["--access", "token", *ROLES]], indirect=True)


def shown_jobs(browser):
    return "".join(sorted({name[-1] for name in browser.texts("td [title^=secret]")}))


def test_a_user_signs_in_and_out(hub, browser):
    record_jobs(hub)
    browser.statuses = {401, 403, 404}
    browser.open(hub.url, "#/jobs")
    assert browser.text(".notice pre") == "jobgauge login" and browser.text("#who") == ""
    browser.driver.get(f"{hub.url}/login?code=old")
    assert browser.text(".notice pre") == "jobgauge login" and "used up" in browser.text("h1")

    browser.driver.get(login_link(hub, new_token(hub, USER)))
    browser.wait_shown()
    assert browser.driver.current_url == f"{hub.url}/#/jobs"
    assert browser.script("return document.cookie") == ""
    assert browser.text("#who") == f"{USER} Sign out" and shown_jobs(browser) == SEEN["user"]
    browser.open(hub.url, "#/node/n1")
    assert "Only admins" in browser.text() and shown_jobs(browser) == SEEN["user"]
    browser.open(hub.url, "#/job/3")
    assert browser.text("[role=alert]") == "No record of job 3."

    browser.open(hub.url, "#/job/1")
    browser.find("#sign-out").click()
    browser.wait_text("jobgauge login")
    assert "secret" not in browser.text("body") and browser.text("#who") == ""


def test_a_lead_and_then_an_admin(hub, browser):
    record_jobs(hub)
    browser.driver.get(login_link(hub, new_token(hub, LEAD)))
    browser.wait_shown()
    assert "those of bio" in browser.text(".page-head") and shown_jobs(browser) == SEEN["lead"]

    browser.driver.get(login_link(hub, new_token(hub, "chief")))
    browser.wait_text("n1", ".map")
    assert browser.text("#who") == "chief admin Sign out"
    browser.follow("Jobs")
    assert shown_jobs(browser) == SEEN["admin"]


def test_a_link_below_a_prefix_and_a_session_that_ends(hub, browser):
    record_jobs(hub)
    browser.statuses = {401}
    browser.hurry()
    with Proxy(hub.url) as proxy:
        browser.driver.get(login_link(hub, new_token(hub, USER)).replace(hub.url, proxy.url))
        browser.wait_shown()
        browser.follow("1")
        cookie, = browser.driver.get_cookies()
        assert proxy.url.endswith(cookie["path"]), "the site's other services must not get it"
        browser.command("Network.clearBrowserCookies")
        browser.wait_text("jobgauge login")
        assert all(url.startswith(f"{proxy.url}/") for url in browser.requests())


def test_no_session_of_this_browser_outlives_sign_out(hub, browser):
    browser.statuses = {401}
    token, sessions = new_token(hub, USER), []
    for _ in range(2):
        browser.driver.get(login_link(hub, token))
        browser.wait_shown()
        cookie, = browser.driver.get_cookies()
        sessions.append({"Cookie": f"{cookie['name']}={cookie['value']}"})
    browser.find("#sign-out").click()
    browser.wait_text("jobgauge login")
    assert "still signed in" not in browser.text("body")
    assert [request(hub, "/api/v1/me", headers=old).status for old in sessions] == [401, 401]


@pytest.mark.parametrize("headers", [{}, {"Purpose": "prefetch"}], ids=["click", "by-script"])
def test_a_checked_link_opens_the_page_that_it_names(hub, browser, headers):
    record_jobs(hub)
    link = login_link(hub, new_token(hub, USER))
    assert request(hub, link.removeprefix(hub.url), "HEAD").status == 200
    with Proxy(hub.url) as proxy:
        link = link.replace(hub.url, proxy.url)
        browser.command("Network.setExtraHTTPHeaders", headers=headers)
        try:
            browser.driver.get(link + "#/job/1")
            wait_until(lambda: browser.driver.current_url == f"{proxy.url}/#/job/1", PATIENCE)
        finally:
            browser.command("Network.setExtraHTTPHeaders", headers={})
        browser.wait_text("secret-1")
        assert (f"{proxy.url}/web/sign_in.js" in browser.requests()) == bool(headers)
        browser.driver.get("about:blank")
        assert all(url.startswith(proxy.url) for url in browser.requests() if "//" in url)
