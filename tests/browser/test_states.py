"""No data, errors, and what the hub sends with the pages."""
import re
import time
import urllib.error

import pytest

import campus
from proxy import PREFIX
from support.programs import OPENER, REPOSITORY


def test_a_new_hub_says_how_to_start_and_fills_by_itself(hub, browser):
    browser.hurry()
    browser.open(hub.url, "#/jobs")
    assert "No jobs yet" in browser.text()
    browser.follow("Overview")
    browser.wait_text(f"jobgauge agent --hub {hub.url} --token-file")
    campus.Machine(hub, "first").live([time.time()])
    browser.wait_text("first", ".map")


def test_addresses_that_lead_nowhere(site, browser):
    browser.statuses = {400, 404}
    for address, said in [("#/job/99", "No record of job 99."), ("#/node/100%", "No node 100% "),
                          ("#/constructor", "There is no page"), ("#/job/4100?run=x", "Run must")]:
        browser.open(site.url, address)
        assert said in browser.text("[role=alert]")
    browser.open(site.url, "#/?range=x&map=y&only=z&from=1e99&to=-1")
    browser.wait_text("No node matches")


def test_below_a_prefix(proxy, browser):
    browser.open(proxy.url)
    browser.find(".map a")
    browser.follow("gpu01")
    browser.follow("4101")
    assert browser.count(".chart") > 4
    assert all(f"{PREFIX}/" in url for url in browser.requests())


def test_a_failing_hub(proxy, browser):
    browser.statuses = {503}
    browser.hurry()
    proxy.answers["/api/v1/jobs"] = (503, {"error": "the disk is full"})
    browser.open(proxy.url, "#/job/4300")
    assert browser.text("[role=alert]") == "The disk is full."
    failure = proxy.answers.pop("/api/v1/jobs")
    browser.find(".notice button").click()
    browser.wait_text("Job 4300", "h1")

    proxy.answers["/api/v1/jobs"] = failure
    browser.wait_text("Not up to date", "#stale")
    assert "Job 4300" in browser.text("h1")


def test_headers_and_revalidation(site):
    with OPENER.open(site.url + "/") as reply:
        headers = reply.headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert set(re.findall(r"'[^']*'|\S*[:*]\S*", policy)) == {"'none'", "'self'", "'script'"}
    assert headers["X-Content-Type-Options"] == "nosniff"
    with pytest.raises(urllib.error.HTTPError, match="304"):
        site.get("/", {"If-None-Match": headers["ETag"]})
    for name in ["nothing.js", "types.d.ts", "..%2Fsrc%2Fhub%2Fopenapi.json"]:
        with pytest.raises(urllib.error.HTTPError, match="404"):
            site.get(f"/web/{name}")


def test_scripts_and_styles_stay_under_200_kb():
    files = [file for file in (REPOSITORY / "web").rglob("*") if file.suffix in (".js", ".css")]
    assert 50_000 < sum(file.stat().st_size for file in files) < 200_000
