"""What the web pages cost: the size of files, a large cluster, and slow queries"""
import argparse
import contextlib
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from browser import campus
from browser.served import served_files
from harness.report import positive, print_table, print_target
from support.histories import history, send_frames
from support.hub import Hub
from support.messages import Part, Sender
from support.programs import wait_until

DAY = 86400
INTERVAL = 10
SMALL_CLUSTER = 100
LONG_DAYS, LONG_NODES = 7, 8
READERS = 4  # all that the hub has

# Each reports the seconds up to the frame after its act.
FRAME = """const done = arguments[0], start = performance.now(); %s;
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));"""
FIND = """const box = document.getElementById('find-node'); box.value = '%s';
    box.dispatchEvent(new Event('input'))"""
ACTS = {"colour by CPUs": "document.getElementById('Colour-by-cpus').click()",
        "find a node": FIND % "n42", "show all again": FIND % ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--map-nodes", type=positive, default=10000, metavar="N",
                        help="nodes on the overview's map (10000)")


@contextlib.contextmanager
def new_hub() -> Iterator[Hub]:
    with tempfile.TemporaryDirectory() as folder, Hub(
            Path(folder) / "data", "--no-scheduler-commands", "--silent-after", "1h",
            env={"G_SLICE": ""}) as hub:
        yield hub


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ingest_times(sender: Sender) -> list[float]:
    part, times = Part(1, time.time() - 60), []
    for _ in range(100):
        now = time.time()
        times.append(seconds_of(lambda: sender.sample(now, part.at(now))))
        time.sleep(0.02)
    return sorted(times)


def slow_queries(hub: Hub) -> None:
    """The slow query asks for so many points of a long job that it reads every sample."""
    end = round(time.time())
    times = range(end - LONG_DAYS * DAY, end, INTERVAL)
    for node in range(LONG_NODES):
        sender = Sender(hub, f"long{node}", INTERVAL)
        send_frames(sender, history(sender, Part(99, times[0] - INTERVAL), times, lambda now: {
            "cpus_busy": 8 + now % 997 / 997, "memory_used_bytes": (1000 + now % 991) << 20}))
    alone, queries, stop = ingest_times(sender), [], threading.Event()

    def ask() -> None:
        while not stop.is_set():
            queries.append(seconds_of(lambda: hub.get("/api/v1/jobs/99/series?points=5000")))

    askers = [threading.Thread(target=ask) for _ in range(READERS)]
    for asker in askers:
        asker.start()
    try:
        beside = ingest_times(sender)
    finally:
        stop.set()
        for asker in askers:
            asker.join()
    query = statistics.median(queries)
    print_table([["a batch is stored in", "median", "95th percentile"], *(
        [name, f"{times[50] * 1000:.1f} ms", f"{times[95] * 1000:.1f} ms"] for name, times in
        [("alone", alone), (f"beside {READERS} queries of {query * 1000:.0f} ms", beside)])])
    # A batch that waited for a query would take half of one on average.
    print_target("a batch's 95th percentile against a slow query", beside[95] / query, 0.25, "x")


def overview_times(browser, nodes: int) -> dict[str, float]:
    with new_hub() as hub:
        now = time.time()
        machines = (campus.Machine(hub, f"n{n}", campus.Work(
            n + 1, now - 600, n, gpus=dict.fromkeys("0123", n % 11 / 10)), cards=4)
            for n in range(nodes))
        send_frames(Sender(hub), [machine.frames(now) for machine in machines])
        shown = seconds_of(lambda: browser.open(hub.url))
        mapped = seconds_of(lambda: wait_until(lambda: browser.count(".map a") == nodes, 120))
        times = {"sums, charts and worst jobs": shown, "with the map": shown + mapped,
                 **{name: browser.driver.execute_async_script(FRAME % act)
                    for name, act in ACTS.items()}}
        browser.reset()
        return times


def large_cluster(nodes: int) -> None:
    from browser.chromium import Browser  # so that the other benchmarks run without selenium
    with tempfile.TemporaryDirectory() as folder, Browser(folder) as browser:
        overview_times(browser, 1)
        small, large = overview_times(browser, SMALL_CLUSTER), overview_times(browser, nodes)
    print()
    print_table([["overview, 4 GPUs a node", f"{SMALL_CLUSTER} nodes", f"{nodes} nodes", "ratio"],
                 *([name, f"{small[name]:.2f} s", f"{large[name]:.2f} s",
                    f"{large[name] / small[name]:.1f}x"] for name in small)])
    print_target(f"the whole overview of {nodes} nodes against {SMALL_CLUSTER}",
                 large["with the map"] / small["with the map"], 10, "x", 1)


def run(settings: argparse.Namespace) -> None:
    with new_hub() as hub:
        slow_queries(hub)
        served = sum(map(len, served_files(hub).values()))
    large_cluster(settings.map_nodes)
    print_target("the pages' files as served, uncompressed", served / 1000, 200, " KB", 0)
