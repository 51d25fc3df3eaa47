"""Names that look like markup, formulas or addresses stay text."""
import csv
import io
import time
from urllib.parse import quote

import campus
from chromium import PHONE
from support.programs import jobgauge

MARKUP = '</script><!--<img src=x onerror="alert(1)">&amp;'
NODE = "<i>n/1?a=b#c&d+%41"
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", '=A1&"x",y', "a;=1"]


def test_markup_in_names(hub, browser, tmp_path):
    now = time.time()
    work = campus.Work("<s>1[2]", now - 600, gpus={"0": 0}, name=MARKUP, user="<u>eve",
                       account="<em>&x=1", queue="w" * 60, cluster="<q>")
    campus.Machine(hub, NODE, work, cards=1).live([now - 120, now - 60, now])
    report = tmp_path / "report.html"
    jobgauge("report", "<s>1[2]", "--hub", hub.url, "--html", report)
    browser.look(PHONE, "light")

    def check(*names):
        shown = browser.script("return document.querySelector('main').textContent")
        assert all(name in shown for name in names), shown
        assert browser.count("main :is(img, script, s, u, em, q)") == 0
        assert browser.script("return document.documentElement.scrollWidth") <= PHONE[0]

    browser.open(hub.url)
    browser.find(".map a")
    check(MARKUP, NODE, "<u>eve")
    browser.follow(NODE)
    check(MARKUP, f"Node {NODE}")
    browser.follow("<s>1[2]")
    check(MARKUP, NODE, "<em>&x=1", "<q>")
    browser.follow("<em>&x=1")
    check(MARKUP)
    browser.open(hub.url, f"#/jobs?search={quote(MARKUP)}&state=running")
    assert browser.find("#field-search").get_attribute("value") == MARKUP
    check("<s>1[2]")
    browser.open(hub.url, "#/usage?since=1d")
    check("<u>eve")
    browser.driver.get(report.as_uri())
    browser.find(".chart")
    check(MARKUP, NODE)


def test_no_cell_becomes_a_formula(hub, browser):
    now = time.time()
    works = [campus.Work(n, now - 100 - n, name=name, user=name, end=now - 1)
             for n, name in enumerate(FORMULAS, 1)]
    campus.Machine(hub, "n1", *works).live([now])
    inert = {"'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=A1&\"x\",y", "a;=1"}
    for address, name in [("#/jobs", "jobs.csv"), ("#/usage?since=1d", "usage.csv")]:
        browser.open(hub.url, address)
        text = browser.download("#csv", name)
        assert {row["name"] for row in csv.DictReader(io.StringIO(text))} == inert
        assert '"a;=1"' in text
