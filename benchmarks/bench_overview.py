"""What the overview's ranking of idle jobs and its list of troubles cost on a large cluster"""
import argparse
import tempfile
import time
from pathlib import Path

from browser.campus import Machine, Work
from harness.report import positive, print_table, print_target
from support.hub import Hub

JOBS = 4
NODES_IN_A_BATCH = 250
CACHED_FOR = 20  # times what the totals took


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overview-nodes", type=positive, default=10000, metavar="N",
                        help=f"nodes, each with {JOBS} jobs (10000)")


def fill(hub: Hub, nodes: int, worst: bool) -> None:
    """At worst every job is idle, and every node has a rail down and a card with ECC errors."""
    now, use = time.time(), 0 if worst else 1
    for first in range(0, nodes, NODES_IN_A_BATCH):
        machines = [Machine(hub, f"n{n}", *(
            Work(1 + JOBS * n + gpu, now - 600, cpu=use, gpus={str(gpu): use}, user=f"u{n % 500}")
            for gpu in range(JOBS)), cards=JOBS).change(now, rail_up=use).change(
                now, "0", ecc=1 - use) for n in range(first, min(first + NODES_IN_A_BATCH, nodes))]
        machines[0].send(*(machine.frames(at) for machine in machines for at in (now - 60, now)))


def ask(hub: Hub, path: str) -> tuple[float, int]:
    start = time.perf_counter()
    size = len(hub.get(path))
    return time.perf_counter() - start, size


def measure(nodes: int, worst: bool) -> tuple[float, int, float]:
    """The seconds and bytes of the cluster's totals, and the seconds of the list of all nodes."""
    with tempfile.TemporaryDirectory() as folder, Hub(
            Path(folder) / "data", "--no-scheduler-commands", "--silent-after", "1h",
            env={"G_SLICE": ""}) as hub:
        fill(hub, nodes, worst)
        listing = min(ask(hub, f"/api/v1/nodes?limit={nodes}")[0] for _ in range(2))
        # Most answers come from the cache. The slowest is one that had to read every node.
        slowest, deadline = (0.0, 0), time.monotonic() + min(CACHED_FOR * listing, 20)
        while time.monotonic() < deadline:
            slowest = max(slowest, ask(hub, "/api/v1/cluster"))
            time.sleep(listing / 4)
        return *slowest, listing


def run(settings: argparse.Namespace) -> None:
    sound, worst = (measure(settings.overview_nodes, case) for case in (False, True))
    print_table([[f"{settings.overview_nodes} nodes", "/cluster", "its reply", "/nodes"], *(
        [name, f"{took * 1000:.0f} ms", f"{size / 1000:.1f} KB", f"{listing * 1000:.0f} ms"]
        for name, (took, size, listing) in [("sound", sound), ("idle and broken", worst)])])
    print_target("the totals of an idle, broken cluster against a sound one", worst[0] / sound[0],
                 2, "x")
