"""The agent's CPU and memory for a sample and its scrape, beside the floor and node_exporter

Every round measures everything once, so that a slow spell of the machine meets all alike. A time
is the median of the rounds, and a ratio is the median of each round's own ratio.
"""
import argparse
import contextlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Optional

from harness import process
from harness.floor import descriptor_limit, floor
from harness.report import positive, print_table, print_target
from harness.servers import Certificate, Target, agent, node_exporter
from harness.synthetic import synthetic_node

SIZES = (16, 256, 2560)
NODE_EXPORTER = "prometheus-node-exporter"
NODE_EXPORTER_SCRAPES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=positive, default=11, metavar="N",
                        help="rounds to take the median of (%(default)s)")


def median_ratio(above: list[float], below: list[float]) -> float:
    return median(a / b for a, b in zip(above, below))


class Rig:
    """A node of one size, with the floor and two agents: plain and with TLS."""

    def __init__(self, stack: contextlib.ExitStack, size: int, certificate: Certificate) -> None:
        self.size = size
        self.repeats = max(3, min(100, 5000 // size))
        self.seconds: dict[str, list[float]] = defaultdict(list)
        node, jobs = stack.enter_context(synthetic_node(size))
        self.floor = stack.enter_context(floor(jobs))
        self.plain = stack.enter_context(agent(node, "1h"))
        self.tls = stack.enter_context(agent(node, "1h", certificate))
        for target in self.plain, self.tls:
            target.wait_for_jobs({job.jobid for job in jobs})

    def measure_pair(self) -> None:
        self.floor.cost(1)
        self.seconds["floor"].append(self.floor.cost(self.repeats))
        self.seconds["plain"].append(self.plain.scrape_cost(self.repeats))

    def measure_rest(self) -> None:
        self.seconds["gzip"].append(self.plain.scrape_cost(self.repeats, "gzip"))
        self.seconds["tls"].append(self.tls.scrape_cost(self.repeats))

    def floors(self, kind: str) -> float:
        return median_ratio(self.seconds[kind], self.seconds["floor"])

    def cost(self, kind: str) -> str:
        return f"{median(self.seconds[kind]) * 1e3:.3f} ms {self.floors(kind):5.2f}x"

    def peak_mib(self) -> float:
        return process.peak_resident_mib(self.plain.pid)


def print_costs(rigs: list[Rig]) -> None:
    rows: dict[str, Callable[[Rig], str]] = {
        "CPU, and times the floor": lambda rig: f"{rig.size:,} jobs",
        "Floor: pread of 11 open files a job": lambda rig: rig.cost("floor"),
        "Fresh sample and scrape": lambda rig: rig.cost("plain"),
        "  with gzip": lambda rig: rig.cost("gzip"),
        "  with TLS": lambda rig: rig.cost("tls"),
        "Series": lambda rig: f"{rig.plain.series():,}",
        "CPU per series": lambda rig:
            f"{median(rig.seconds['plain']) / rig.plain.series() * 1e6:.2f} us",
        "Size of a scrape, and with gzip": lambda rig:
            f"{len(rig.plain.scrape()) >> 10:,}, {len(rig.plain.scrape('gzip')) >> 10:,} KiB",
        "Peak resident memory": lambda rig: f"{rig.peak_mib():.1f} MiB",
        "  of the agent with TLS": lambda rig: f"{process.peak_resident_mib(rig.tls.pid):.1f} MiB",
        "Descriptors": lambda rig: f"{process.descriptors(rig.plain.pid):,}",
    }
    print_table([[label, *map(cell, rigs)] for label, cell in rows.items()])
    for rig in rigs:
        if len(rig.floor.processes) > 1:
            print(f"At {rig.size:,} jobs the floor is the sum of {len(rig.floor.processes)} "
                  f"processes, since one may open only {descriptor_limit():,} files.")


def print_node_exporter(exporter: Optional[Target], seconds: list[float], rig: Rig) -> None:
    if not exporter:
        print(f"{NODE_EXPORTER} is not installed, so there is no comparison with it.\n")
        return
    series = exporter.series()
    ratio = median_ratio(seconds, rig.seconds["plain"]) * rig.plain.series() / series
    print(f"node_exporter, with collectors that read files: {median(seconds) * 1e3:.2f} ms for "
          f"{series:,} series, in {process.peak_resident_mib(exporter.pid):.1f} MiB.\n"
          f"That is {median(seconds) / series * 1e6:.1f} us a series, {ratio:.0f} times the "
          f"agent's at {rig.size} jobs.\n")


def print_targets(small: Rig, usual: Rig, large: Rig) -> None:
    print_target(f"Sample and scrape at {usual.size} jobs, against the floor",
                 usual.floors("plain"), 3, "x")
    print_target(f"CPU at {large.size:,} jobs, against {usual.size}",
                 median_ratio(large.seconds["plain"], usual.seconds["plain"]), 12, "x")
    step = usual.size / small.size
    print_target(f"CPU at {usual.size} jobs, against {small.size} ({step:g} times the jobs)",
                 median_ratio(usual.seconds["plain"], small.seconds["plain"]), 1.2 * step, "x")
    print_target(f"Peak resident memory at {usual.size} jobs", usual.peak_mib(), 10, " MiB")
    growth = median_ratio(large.seconds["floor"], usual.seconds["floor"])
    print(f"\nThe floor itself grows {growth:.2f}x from {usual.size} to {large.size:,} jobs.")


def run(settings: argparse.Namespace) -> None:
    with contextlib.ExitStack() as stack:
        certificate = Certificate.make(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        rigs = [Rig(stack, size, certificate) for size in SIZES]
        program = shutil.which(NODE_EXPORTER)
        exporter = stack.enter_context(node_exporter(program)) if program else None
        exporter_seconds = []
        for _ in range(settings.rounds):
            for rig in rigs:
                rig.measure_pair()
            if exporter:
                exporter_seconds.append(exporter.scrape_cost(NODE_EXPORTER_SCRAPES))
            for rig in rigs:
                rig.measure_rest()
        print_costs(rigs)
        print_node_exporter(exporter, exporter_seconds, rigs[1])
        print_targets(*rigs)
