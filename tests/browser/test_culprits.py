"""Who leaves GPUs idle, and what is broken since when, on a cluster of 64 nodes.

gpu01 to gpu10 each run a training job at 100% of 4 GPUs and 8 of 64 CPUs. mallory has an array of
twelve idle one-GPU tasks on gpu11 to gpu13, and frank two idle GPUs on gpu14. gpu21 to gpu25 each
have one kind of trouble, and gpu26 and the last CPU node are silent.
"""
import time
from datetime import datetime, timedelta, timezone

import pytest
from selenium.webdriver import ActionChains

from campus import HOUR, Machine, Work
from chromium import DESKTOP, PATIENCE, PHONE
from support.hub import Hub
from support.programs import wait_until

ZONE = timezone(timedelta(hours=5, minutes=30))
NOW = round(time.time())
START = NOW - 6 * HOUR
LONG = "compute-partition-with-a-long-name-rack-17-node-"


def hours_ago(hours):
    return f"{datetime.fromtimestamp(NOW - hours * HOUR, ZONE):%F %R}"


def machines(hub):
    def gpu_node(number, *works, interval=1800):
        return Machine(hub, f"gpu{number:02}", *works, cards=4, interval=interval)

    def busy(job_id, labels="0123", **identity):
        return Work(job_id, START, 1, 16, 0.9, gpus=dict.fromkeys(labels, 1), **identity)

    for n in range(1, 11):
        yield gpu_node(n, Work(100 + n, START, 0, 64, 8 / 64, gpus=dict.fromkeys("0123", 1)))
    for n in range(3):
        yield gpu_node(11 + n, *(
            Work(2001 + 4 * n + gpu, START, 2, 1, 0.9, gpus={str(gpu): 0}, user="mallory",
                 array_id="2000", array_index=4 * n + gpu) for gpu in range(4)))
    yield gpu_node(14, Work(300, START, 5, 2, 0.9, gpus={"0": 0, "1": 0}), busy(301, "23"))
    yield gpu_node(21, busy(421, "01"), busy(422, "23")).change(NOW - 5 * HOUR, "1", up=0)
    yield gpu_node(22).change(NOW - 4 * HOUR, "2", ecc=3)
    yield gpu_node(23, busy(423, end=NOW - 3 * HOUR - 5)).change(
        NOW - 3 * HOUR, "0", xid=1, fault_xids=1, last_fault_xid=74)
    yield gpu_node(24, busy(424)).change(NOW - 2 * HOUR, "3", throttled=1, temperature=92)
    yield gpu_node(25, busy(425)).change(NOW - 5 * HOUR, rail_up=0).change(
        NOW - 4 * HOUR, rail_up=1).change(NOW - HOUR, rail_up=0)
    yield gpu_node(26, busy(2601, "01", array_id="2600", array_index=7), interval=0.1)
    yield from map(gpu_node, [*range(15, 21), *range(27, 39)])
    yield from (Machine(hub, f"{LONG}{n}", cards=4, interval=1800) for n in (1, 2))
    yield from (Machine(hub, f"cpu{n:02}", interval=1800) for n in range(1, 24))
    yield Machine(hub, "cpu24", Work(500, START, 4), interval=0.1)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("culprits") / "data", "--time-zone", "Asia/Kolkata",
             "--no-scheduler-commands", "--silent-after", "1s") as server:
        everyone = list(machines(server))
        everyone[0].send(*(
            machine.frames(at) for machine in everyone
            for at in range(START + 1800, NOW + 1 - 1800 * (machine.interval < 1), 1800)))
        wait_until(lambda: server.json("/api/v1/cluster")["silent_nodes"] == 2, PATIENCE, "silence")
        yield server


def rows(browser, label):
    """Those that are drawn."""
    selector = f"[aria-label='{label}'] tbody tr"
    heights = browser.script("return [...document.querySelectorAll(arguments[0])]"
                             ".map((row) => row.offsetHeight)", selector)
    return [text for text, height in zip(browser.texts(selector), heights) if height]


def cells(browser, node):
    return browser.script("return [...document.querySelectorAll(arguments[0])]"
                          ".map((cell) => cell.className)", f".map [aria-label={node}] i")


def test_who_leaves_gpus_idle(site, browser):
    browser.open(site.url)
    assert rows(browser, "Idle GPUs by user") == [
        "mallory 12 jobs 12 of 12 up to 6h 00m", "frank 1 job 2 of 2 up to 6h 00m"]
    assert [row.split()[0] for row in rows(browser, "Idle GPUs by account")] == [
        "biology", "vision"]
    assert rows(browser, "Idle GPUs by job") == [
        "2000 mallory · fold-batch · 12 elements 12 of 12 up to 6h 00m",
        "300 frank · notebook 2 of 2 up to 6h 00m"]
    # Each training job keeps at most 8 of its 64 CPUs busy.
    user, jobs, _, idle, _, held = rows(browser, "Idle CPUs by user")[0].split()
    assert (user, jobs, held) == ("alice", "10", "640") and 560 <= int(idle) < 640
    assert len(rows(browser, "Idle CPUs by job")) == 5
    browser.find("#more-cpus").click()
    assert {str(n) for n in range(101, 111)} <= {
        row.split()[0] for row in rows(browser, "Idle CPUs by job")}
    browser.follow("2000")
    browser.wait_text("Array 2000", "h1")


def test_the_map_names_job_and_user(site, browser):
    browser.open(site.url)
    tile = browser.find(".map [aria-label=gpu14]")
    assert browser.script("return getComputedStyle(arguments[0], '::after').content",
                          tile) == '"300 frank +1"'
    browser.script("arguments[0].scrollIntoView({block: 'center'})", tile)
    ActionChains(browser.driver, duration=0).move_to_element(tile).perform()
    browser.wait_text("300 frank on GPU 0, 1 · 301 bob on GPU 2, 3", ".detail")


def test_what_is_broken_and_since_when(site, browser):
    browser.open(site.url)
    assert rows(browser, "Open troubles") == [
        f"cpu24 Node silent {hours_ago(0.5)} 500 erin",
        f"gpu26 Node silent {hours_ago(0.5)} 2600_7 bob",
        f"gpu25 Rail mlx5_0:1 down {hours_ago(1)} 425 bob",
        f"gpu24 GPU 3 slowed by heat or its hardware, at up to 92°C {hours_ago(2)} 424 bob",
        f"gpu23 GPU 0: Xid 74 (NVLink error) {hours_ago(3)} 423 bob",
        f"gpu22 GPU 2: 3 uncorrected ECC errors {hours_ago(4)} –",
        f"gpu21 GPU 1 lost {hours_ago(5)} 421 bob"]
    browser.find(".map a")
    assert cells(browser, "gpu22") == ["free", "free", "fault", "free"]
    assert (cells(browser, "cpu24"), cells(browser, "cpu23")) == (["down"], [])
    browser.find("#find-node").send_keys("cpu23")
    assert cells(browser, "cpu23") == ["free"]
    browser.find("#trouble-gpu-lost").click()
    assert len(rows(browser, "Open troubles")) == 1 and "trouble=gpu-lost" in browser.address()
    browser.follow("421")
    browser.wait_text("Job 421", "h1")


def test_a_nodes_own_page(site, browser):
    def holders():
        return browser.texts("[aria-label=GPUs] td:last-child")

    browser.open(site.url, "#/node/gpu25")
    assert rows(browser, "Open troubles") == [f"Rail mlx5_0:1 down {hours_ago(1)} 425 bob"]
    assert rows(browser, "Past troubles") == [
        f"Rail mlx5_0:1 down {hours_ago(5)} {hours_ago(4)} 1h 00m 425 bob"]
    browser.open(site.url, "#/node/gpu22")
    assert holders() == ["free", "free", "faulty", "free"]
    browser.open(site.url, "#/node/gpu26")
    assert holders() == ["held by 2600_7 bob"] * 2 + ["not known"] * 2
    assert "No job is running" not in browser.text()
    browser.open(site.url, "#/node/gpu12")
    assert browser.texts("[aria-label='Jobs here now'] b") == [f"2000_{n}" for n in range(4, 8)]
    assert holders()[0].startswith("2000_4 mallory")


def test_a_long_list_of_troubles_says_what_it_leaves_out(hub, browser):
    racks = [Machine(hub, f"n{n}").change(NOW, rail_up=0) for n in range(70)]
    racks[0].send(*(machine.frames(at) for machine in racks for at in (NOW - 60, NOW)))
    wait_until(lambda: hub.json("/api/v1/cluster")["troubles"]["newest"], PATIENCE, "troubles")
    browser.open(hub.url)
    assert (len(rows(browser, "Open troubles")), browser.text("#older-troubles")) == (8, "62 older")
    browser.find("#older-troubles").click()
    assert len(rows(browser, "Open troubles")) == 50
    assert "20 older ones are marked on the map" in browser.text()
    browser.find(".map a")
    assert browser.count(".map .troubled") == 70


@pytest.mark.parametrize("size, media", [(PHONE, "screen"), (DESKTOP, "print")])
def test_nothing_is_hidden_or_cut(site, browser, size, media):
    browser.look(size, "light")
    browser.command("Emulation.setEmulatedMedia", media=media)
    browser.open(site.url, "#/?map=cpus")
    browser.find(".map a")
    assert browser.count(".map a") == 64
    assert (len(rows(browser, "Idle CPUs by job")) >= 10) == (media == "print")
    assert browser.script("""return [...document.querySelectorAll(
        '.map, .map a, .map bdi, .troubles, .rankings .scroll')]
        .filter((it) => it.scrollWidth > it.clientWidth + 1
                        || it.scrollHeight > it.clientHeight + 1)
        .map((it) => it.outerHTML.slice(0, 99))""") == []
    assert browser.script("return document.documentElement.scrollWidth") <= size[0]
