""""jobgauge report --html", opened from a file."""
import html
import re

import pytest

from chromium import PHONE
from support.messages import Sender
from support.programs import jobgauge


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


def test_it_is_the_job_page_and_asks_for_nothing(site, browser, report):
    parts = ".job-head, .tiles, .findings, .chart h3, table, .facts"
    browser.open(site.url, "#/job/4100")
    on_the_hub = browser.texts(parts)
    browser.reset()

    assert jobgauge("report", 4100, "--hub", site.url, "--html", report).stdout == ""
    browser.driver.get(report.as_uri())
    browser.find(".chart")
    assert browser.texts(parts) == on_the_hub and browser.count("a") == 0
    whole = browser.text(".legend")
    browser.find("[aria-label='Zoom in']").click()
    browser.wait_text("1h 30m from", ".zoom")
    assert browser.text(".legend") != whole
    assert browser.requests() == [report.as_uri()]


def test_it_can_be_read_without_scripts(site, report):
    jobgauge("report", 4100, "--hub", site.url, "--html", report)
    plain = html.unescape(report.read_text().split("<pre>")[1].split("</pre>")[0])
    assert plain.startswith("Job 4100: train-llm") and "#SBATCH --gres=gpu:2" in plain


def test_without_scripts_it_is_whole_on_a_phone(site, browser, report):
    jobgauge("report", 4100, "--hub", site.url, "--html", report, env={"COLUMNS": 40})
    browser.look(PHONE, "light")
    browser.command("Emulation.setScriptExecutionDisabled", value=True)
    try:
        browser.driver.get(report.as_uri())
    finally:
        browser.command("Emulation.setScriptExecutionDisabled", value=False)
    text, right, lines = browser.script("""
        const pre = document.querySelector('main > pre'), range = new Range();
        range.selectNodeContents(pre);
        return [pre.textContent, range.getBoundingClientRect().right,
                pre.offsetHeight / parseFloat(getComputedStyle(pre).lineHeight)]""")
    # The timelines are drawn from more points.
    assert re.sub(".* up to .*", "", text) == re.sub(
        ".* up to .*", "", jobgauge("report", 4100, "--hub", site.url).stdout)
    assert right <= PHONE[0] and round(lines) == text.count("\n")


def test_a_dash_is_standard_output(site, report, tmp_path):
    jobgauge("report", 4100, "--hub", site.url, "--html", report)
    printed = jobgauge("report", 4100, "--hub", site.url, "--html", "-", cwd=tmp_path).stdout
    assert printed == report.read_text() and "The MIT License" in printed
    assert list(tmp_path.iterdir()) == [report]


def test_an_array(site, browser, report):
    jobgauge("report", 4200, "--hub", site.url, "--html", report)
    browser.driver.get(report.as_uri())
    browser.wait_text("60 elements", ".card-head")


def test_what_was_not_measured_is_not_zero(hub, browser, report):
    Sender(hub).whole_job(1, 1.7e9, 1.7e9 + 100)
    jobgauge("report", 1, "--hub", hub.url, "--html", report)
    browser.driver.get(report.as_uri())
    browser.wait_text("There are no samples")
    assert browser.texts(".tile")[:2] == ["CPU use – 2 CPUs · not measured",
                                          "Memory peak – not measured"]


def test_failures(site, report):
    common = "--hub", site.url, "--html"
    assert "no record" in jobgauge("report", 99, *common, report, status=1).stderr
    assert not report.exists()
    assert f"cannot write {report}/x" in jobgauge("report", 4100, *common, report / "x",
                                                  status=1).stderr
    assert "No space" in jobgauge("report", 4100, *common, "/dev/full", status=1).stderr
