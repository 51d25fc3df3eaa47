"""The menu that narrows a job's charts to one node."""
import time

from selenium.webdriver import Keys

from chromium import PATIENCE
from cli.test_long_series import keep_only, make_summaries
from support.histories import history, send_frames
from support.messages import ENDS, Part, Sender
from support.programs import wait_until

GIB, HOUR = 1 << 30, 3600


def watched(hub, node, start, busy, **values):
    """Ten minutes of job 1 on one node."""
    sender = Sender(hub, node, 60)
    send_frames(sender, history(sender, Part(1, start, **values),
                                range(start + 60, start + 601, 60), lambda _: {"cpus_busy": busy}))


def test_a_job_on_20000_nodes(hub, browser):
    start, odd = round(time.time()) - HOUR, 17654
    watched(hub, f"n{odd}", start, 3, nodes=20000, cpus=7, memory_limit=GIB)
    part = Part(1, start, nodes=20000, cpus=2).at(start + 600, cpu_seconds=600)(1)
    send_frames(Sender(hub), (Sender(hub, f"n{n:05}").message(ENDS, start + 600, [lambda _: part])
                              for n in range(20000) if n != odd))
    browser.command("Network.clearBrowserCache")
    browser.open(hub.url, "#/job/1")
    assert "n00000 and 19,999 more" in browser.text(".meta")
    assert "1 to 100 of 20,000 nodes" in browser.text()
    assert 200_000 < browser.script("""return performance.getEntries()
        .reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)""") < 1_000_000

    field = browser.find("#node")
    field.send_keys("n1765")
    wait_until(lambda: browser.script("return [...document.querySelectorAll('datalist option')]"
                                      ".map((option) => option.value)")
               == [f"n1765{n}" for n in range(10)], PATIENCE, "the suggestions")
    field.send_keys(Keys.ENTER)
    browser.wait_text("The job was not seen on n1765.", ".timeline")
    assert not browser.count(".chart")
    field.send_keys("4", Keys.ENTER)
    browser.wait_text("Busy avg 3 Held 7", ".legend")
    assert browser.address() == "#/job/1?node=n17654"
    field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE)
    browser.wait_text("Held 40,005", ".legend")


def test_a_node_that_is_not_on_the_page_has_its_own_limits(hub, browser):
    start = round(time.time()) - HOUR
    watched(hub, "n150", start, 3, nodes=200, cpus=7)
    Sender(hub).send(*(Sender(hub, f"n{n:03}").message(ENDS, start + 600, [
        Part(1, start, nodes=200).at(start + 600)]) for n in range(200) if n != 150))
    browser.open(hub.url, "#/job/1?node=n150")
    assert browser.count("#node option") == 201 and browser.texts("#node :checked") == ["n150"]
    assert "Busy avg 3 Held 7" in browser.text(".legend")


def test_it_gains_the_nodes_that_report_later(hub, browser):
    now = time.time()
    Sender(hub, "n1").sample(now, Part(1, now - 10, nodes=2).at(now))
    browser.hurry()
    browser.open(hub.url, "#/job/1")
    assert "n1 and 1 more" in browser.text(".meta") and not browser.count("#node")
    Sender(hub, "n2").sample(now, Part(1, now - 10, nodes=2).at(now))
    browser.wait_text("All nodes n1 n2", "#node option")


def test_there_is_none_where_only_an_outline_is_left(hub, browser, run_sql):
    start = round(time.time()) - 5 * HOUR
    for node in "n1", "n2":
        watched(hub, node, start, 1.5, nodes=2)
    browser.open(hub.url, "#/job/1?node=n2")
    assert "Busy avg 1.5 Held 2" in browser.text(".legend") and browser.count("#node") == 1
    browser.reset()

    make_summaries(hub, run_sql)
    keep_only(hub, "1h")
    browser.driver.get(f"{hub.url}/#/job/1?node=n2")
    browser.wait_text("The samples have expired", ".timeline")
    assert "Busy avg 3 Held 4" in browser.text(".legend") and not browser.count("#node")
    assert browser.address() == "#/job/1"
