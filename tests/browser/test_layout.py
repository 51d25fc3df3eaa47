"""Nothing is hidden without a sign: not on a phone, not on paper, and not of a long name."""
import time

import pytest

import campus
from chromium import DESKTOP, PATIENCE, PHONE
from support.programs import wait_until

# The width of A4 within Chromium's margins.
PAPER = (718, 1000)
STEM = "cryo-em-refinement-of-the-large-subunit"
NODES = [f"hall-b-rack-12-gpu-node-{n:03}" for n in range(64)]
# The boxes that have more in them than they show.
CUT = """return [...document.querySelectorAll('main, main :not(canvas, .bar, input, select)')]
    .filter((it) => getComputedStyle(it).overflow !== 'visible' && it.clientWidth
                    && (it.scrollWidth > it.clientWidth || it.scrollHeight > it.clientHeight + 1))
    .map((it) => it.className)"""


@pytest.fixture
def wide(hub):
    """Job 1 ran on 64 nodes. Jobs 2 and 3 have names that differ only in the middle."""
    now = time.time()
    machines = [campus.Machine(hub, name, campus.Work(
        1, now - 600, gpus={"0": 0.9}, nodes=len(NODES), end=now - 1), cards=1) for name in NODES]
    machines[0].works += [campus.Work(n, now - 600, name=f"{STEM}-{n}-{STEM}", user=f"{STEM}{n}")
                          for n in (2, 3)]
    machines[0].send(*(machine.frames(at) for machine in machines for at in (now - 60, now)))
    return hub


def test_on_a_phone_only_columns_are_hidden_and_it_says_so(wide, browser):
    browser.look(PHONE, "light")
    browser.open(wide.url, "#/job/1")
    wait_until(lambda: browser.script(CUT) == ["scroll wide"] * 2, PATIENCE, "the signs")
    assert "more columns" in browser.script(
        "return getComputedStyle(document.querySelector('.wide'), '::before').content")
    browser.look(DESKTOP, "light")
    wait_until(lambda: not browser.count(".wide"), PATIENCE, "the signs to go")
    assert browser.script(CUT) == []

    browser.look(PHONE, "light")
    browser.open(wide.url)
    browser.find(".map a")
    assert set(browser.script(CUT)) <= {"scroll wide"}
    browser.open(wide.url, "#/jobs")
    assert browser.script(CUT) == []
    assert browser.script("""return [...document.querySelectorAll('td:not(:empty)')]
        .filter((cell) => !cell.offsetWidth).map((cell) => cell.dataset.title)""") == []


def test_long_names_are_whole(wide, browser):
    for address in ["#/jobs", "#/usage?since=1d", f"#/node/{NODES[0]}"]:
        browser.open(wide.url, address)
        assert f"{STEM}2" in browser.text() and f"{STEM}3" in browser.text()
        assert [box for box in browser.script(CUT) if "wide" not in box] == []


def test_print_has_every_row_and_column(wide, browser):
    for address, rows in [("#/job/1", 128), ("#/jobs", 3), ("#/usage?since=1d", 3)]:
        browser.look(DESKTOP, "light")
        browser.open(wide.url, address)
        browser.look(PAPER, "light")
        browser.command("Emulation.setEmulatedMedia", media="print")
        assert browser.count("tbody tr") == rows
        assert browser.script("""return [...document.querySelectorAll('.tile')]
            .every((tile) => tile.scrollWidth <= tile.clientWidth)""")
        assert [box for box in browser.script(CUT) if box != "plot"] == []
        assert browser.script("""return Math.max(...[...document.querySelectorAll('td, canvas')]
            .map((it) => it.getBoundingClientRect().right))""") <= PAPER[0]
