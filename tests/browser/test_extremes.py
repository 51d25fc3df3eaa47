"""The worst element and the worst node. The answers follow from what is sent, not from the API."""
import random
import statistics
import time

import pytest
from selenium.webdriver import Keys

from chromium import PATIENCE, PHONE
from proxy import Proxy
from support.hub import Hub
from support.messages import ENDS, Part, Sender, held_gpu
from support.programs import jobgauge, wait_until

GIB, START = 1 << 30, round(time.time()) - 3000
NODE_ROWS = "[aria-label='By node'] tbody td:first-child"
JOB_ROWS = "tbody td:first-child b"
USES = ["cpu", "memory", "gpu"]


def uses_of(names, seed):
    """Different percentages from 20 to 80, for each use and name."""
    chance = random.Random(seed)
    return {use: dict(zip(names, (n / 100 for n in chance.sample(range(2000, 8000), len(names)))))
            for use in USES}


# Job 300 has 300 nodes. The peak of the one that ran out of memory fell between two samples.
WIDE = uses_of([f"w{n:03}" for n in range(300)], 1)
WIDE["cpu"].update(w170=5, w171=99)
WIDE["memory"].update(w280=2, w260=94, w250=50)
WIDE["gpu"].update(w299=10, w120=97)
KILLED = "w250"
# Job 64 has 64 nodes, whose names are in another order by bytes than by number.
NARROW = uses_of([f"g{n}" for n in range(64)], 2)
NARROW["gpu"]["g41"] = 10
# Array 2000 has 1,100 elements. Its extremes are among the oldest.
ELEMENTS = uses_of([f"2000_{n}" for n in range(1100)], 3)
ELEMENTS["cpu"].update({"2000_0": 1, "2000_7": 99})


def ended(hub, node, uses, name, job_id, start=START, **values):
    """100 seconds on one CPU, one GPU and 100 GiB."""
    cpu, memory, gpu = (uses[use][name] for use in USES)
    return Sender(hub, node).message(ENDS, start + 100, [Part(
        job_id, start, cpus=1, gpus=1, memory_limit=100 * GIB, **values).at(
            start + 100, cpu_seconds=float(cpu), memory_need=float(memory * GIB),
            gpu_devices=[held_gpu(measured=100, busy=float(gpu))])])


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("extremes") / "data", "--no-scheduler-commands") as hub:
        Sender(hub).send(
            *(ended(hub, node, WIDE, node, 300, nodes=300, oom_kills=int(node == KILLED))
              for node in WIDE["cpu"]),
            *(ended(hub, node, NARROW, node, 64, nodes=64) for node in NARROW["cpu"]),
            *(ended(hub, "a1", ELEMENTS, f"2000_{n}", 2000 + n, START + n, array_id="2000",
                    array_index=n, oom_kills=int(n in (137, 900))) for n in range(1100)))
        Sender(hub, "a2").whole_job(9, START, START + 100, name="Großer Überlauf")
        yield hub


@pytest.fixture
def proxy(hub):
    with Proxy(hub.url) as server:
        yield server


def ranked(values, reverse=False):
    return sorted(values, key=values.get, reverse=not reverse)


def ends(values, unit="%"):
    least, most = min(values, key=values.get), max(values, key=values.get)
    return f"{values[least]:.0f}{unit} ({least}) to {values[most]:.0f}{unit} ({most})"


def click(browser, selector):
    """A job that has just ended is still updated, so the element may be replaced at any time."""
    browser.script("const it = document.querySelector(arguments[0]); it.focus(); it.click()",
                   selector)


def assert_rows(browser, selector, wanted):
    try:
        wait_until(lambda: browser.texts(selector) == wanted, PATIENCE / 6)
    except AssertionError:
        assert browser.texts(selector) == wanted


def open_report(browser, hub, job_id, folder):
    file = folder / "report.html"
    jobgauge("report", job_id, "--hub", hub.url, "--html", file)
    browser.driver.get(file.as_uri())
    browser.find(".tile")


@pytest.fixture(params=["page", "report"])
def show(request, hub, browser, tmp_path):
    """Opens a job on the hub, or as the file that is mailed."""
    if request.param == "page":
        return lambda job_id: browser.open(hub.url, f"#/job/{job_id}")
    return lambda job_id: open_report(browser, hub, job_id, tmp_path)


def test_a_wide_job_names_its_extremes_and_shows_the_fullest_node(hub, browser, show):
    show(300)
    assert "Nodes w000 and 299 more" in browser.text(".meta")
    assert browser.texts(".tile")[1].startswith(
        "Memory peak 94% 94 GiB of 100 GiB on w260, the fullest")
    assert browser.texts(".spreads p") == [ends(WIDE[use]) for use in USES]
    assert browser.texts(".card .warning") == ["w250 ran out of memory."]
    row, = (row for row in browser.texts("[aria-label='By node'] tr") if row.startswith(KILLED))
    assert "50% of 100 GiB · ran out" in row


def test_the_report_of_a_wide_job_says_which_nodes_it_has(hub, browser, tmp_path):
    open_report(browser, hub, 300, tmp_path)
    assert browser.texts(NODE_ROWS) == [
        "w120", "w170", "w171", "w250", "w260", "w280", "w299", *list(WIDE["cpu"])[:100]]
    assert "the first 100 of 300 nodes" in browser.text() and not browser.count("th button")


def test_a_wide_jobs_nodes_are_paged(hub, browser):
    names = list(WIDE["cpu"])
    browser.open(hub.url, "#/job/300")
    assert browser.texts(NODE_ROWS) == [KILLED, *names[:100]]
    for step, rows, said in [("next", [KILLED, *names[100:200]], "101 to 200"),
                             ("next", names[200:], "201 to 300"),
                             ("previous", [KILLED, *names[100:200]], "101 to 200")]:
        click(browser, f"#nodes-{step}")
        assert_rows(browser, NODE_ROWS, rows)
        assert f"{said} of 300 nodes" in browser.text()
        assert browser.script("return document.activeElement.id") == f"nodes-{step}"
    browser.driver.refresh()
    browser.wait_shown("node_offset=100")
    assert browser.texts(NODE_ROWS) == rows
    browser.follow("w299")
    assert browser.text("h1") == "Node w299"

    browser.open(hub.url, "#/job/300?node_offset=5000&node_sort=constructor&node_reverse=x")
    assert "None of 300 nodes" in browser.text()
    click(browser, "#nodes-first")
    assert_rows(browser, NODE_ROWS, [KILLED, *names[:100]])


def test_a_wide_jobs_nodes_are_sorted_over_all_pages(hub, browser):
    browser.open(hub.url, "#/job/300?node_offset=200")
    for use in USES:
        values = {**WIDE[use], KILLED: 1000} if use == "memory" else WIDE[use]
        for reverse, direction in enumerate(["descending", "ascending"]):
            click(browser, f"#sort-{use}")
            page = ranked(values, reverse)[:100]
            assert_rows(browser, NODE_ROWS, page if KILLED in page else [KILLED, *page])
            assert browser.count(f"[aria-sort={direction}] #sort-{use}") == 1


def test_nodes_that_fail_to_load_leave_the_table_as_it_was(proxy, browser):
    browser.statuses = {503}
    browser.open(proxy.url, "#/job/300")
    rows = browser.texts(NODE_ROWS)
    proxy.answers["/api/v1/jobs/300?"] = (503, {"error": "too busy"})
    click(browser, "#sort-cpu")
    browser.wait_text("could not be loaded: too busy")
    assert browser.texts(NODE_ROWS) == rows and browser.texts("[aria-sort]") == ["Node"]
    assert browser.address() == "#/job/300" and not browser.count("[aria-busy]")


def test_all_of_64_nodes_are_sorted_without_the_hub_and_printed(hub, browser, show):
    show(64)
    assert browser.texts(NODE_ROWS) == list(NARROW["cpu"])
    assert "10% (g41) to" in browser.text(".spreads")
    browser.requests()
    for use in USES:
        for reverse in False, True:
            click(browser, f"#sort-{use}")
            assert_rows(browser, NODE_ROWS, ranked(NARROW[use], reverse))
    assert not [url for url in browser.requests() if "node_" in url]
    browser.command("Emulation.setEmulatedMedia", media="print")
    assert browser.script("""return [...document.querySelectorAll("[aria-label='By node'] tr")]
        .filter((row) => row.cells[0].firstChild.offsetHeight).length""") == 1 + 64


def test_an_arrays_spread_is_of_all_its_elements(hub, browser, show):
    show(2000)
    assert browser.texts(".spreads > div") == ["Time 1m 40s", *(
        f"{title} {ends(ELEMENTS[use], unit)} "
        f"median {statistics.median(ELEMENTS[use].values()):.0f}{unit}"
        for title, use, unit in [("CPU use", "cpu", "%"), ("Memory peak", "memory", " GiB"),
                                 ("GPU use", "gpu", "%")])]
    bars = [min(int((use - 1) / 98 * 20 + 1e-9), 19) for use in ELEMENTS["cpu"].values()]
    drawn = browser.script("""return [...document.querySelector('.histogram').children]
        .map((bar) => [parseInt(bar.title), bar.offsetHeight > 1])""")
    # An element on the edge between two bars may fall into either.
    assert [count for count, _ in drawn] == pytest.approx([*map(bars.count, range(20))], abs=1)
    assert sum(count for count, _ in drawn) == 1100
    assert all(visible == (count > 0) for count, visible in drawn)
    assert browser.texts(".card .warning") == ["2000_137 and 1 more ran out of memory."]


@pytest.mark.parametrize("element", ["2000_0", "2000_137"])
def test_an_extreme_leads_to_its_element(hub, browser, element):
    """The first of them has the array's own id."""
    browser.open(hub.url, "#/job/2000")
    browser.follow(element)
    assert browser.text("h1") == f"Job {element}"


@pytest.mark.parametrize("address, rows", [("#/job/2000", 20), ("#/jobs?array=2000", 50)])
def test_elements_are_sorted_by_use_both_ways(hub, browser, address, rows):
    browser.open(hub.url, address)
    for use in USES:
        for reverse in False, True:
            click(browser, f"#sort-{use}")
            browser.wait_shown(f"sort={use}{'&reverse=true' * reverse}")
            order, shown = ranked(ELEMENTS[use], reverse), browser.texts(JOB_ROWS)
            killed = ["2000_137", "2000_900"] if use == "memory" else []
            first = [] if reverse else killed
            assert sorted(shown[:len(first)]) == first
            assert shown[len(first):] == [
                name for name in order if name not in killed][:rows - len(first)]


@pytest.mark.parametrize("address, menu", [("#/job/2000", "#order"),
                                           ("#/jobs?array=2000", "#field-sort")])
def test_on_a_phone_a_menu_sorts_them(hub, browser, address, menu):
    browser.look(PHONE, "light")
    browser.open(hub.url, address)
    browser.find(menu).find_element("xpath", "option[.='lowest CPU use']").click()
    browser.wait_shown("sort=cpu&reverse=true")
    assert browser.texts(f"{menu} :checked") == ["lowest CPU use"]
    if menu == "#order":
        browser.follow("List all 1,100")
    browser.follow("Next")
    assert browser.texts(JOB_ROWS) == ranked(ELEMENTS["cpu"], reverse=True)[50:100]


def test_the_memory_column_has_the_fullest_node(hub, browser):
    browser.open(hub.url, "#/jobs?node=w000")
    assert browser.texts("[data-title=Memory]") == ["94% fullest of 300 · ran out"]


def test_a_search_takes_the_id_as_it_is_shown_and_any_case(hub, browser):
    browser.open(hub.url, "#/jobs")
    for typed, address, found in [("2000_137", "2000_137", "2000_137"),
                                  ("überlauf", "%C3%BCberlauf", "9")]:
        field = browser.find("#field-search")
        field.clear()
        field.send_keys(typed, Keys.ENTER)
        browser.wait_shown(f"search={address}")
        assert browser.texts(JOB_ROWS) == [found]
