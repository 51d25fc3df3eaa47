"""Huge arrays, wide jobs, reruns and searches, on SQLite and on PostgreSQL.

A query's figure is the median wall time of a request on an open connection. A job's start, samples
and end are each the CPU time of the hub and its database, until the job's row is up to date.
"""
import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from harness.process import cpu_seconds, peak_resident_mib
from harness.report import print_table, print_target
from harness.servers import Target
from support.engines import Postgres
from support.hub import Hub
from support.messages import ENDS, SAMPLE, Part, Sender, held_gpu, post
from support.programs import BUILD, wait_until

ROUNDS = 21
ARRAY = 1_000_000
NODES_IN_BATCH = 100
RUNNING_SECONDS = 6
YEAR = 365 * 86400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--sqlite-scale", type=float, default=1,
                        help="1 is 100,000 elements, 20,000 nodes and 860,000 records; 0 skips it")
    parser.add_argument("--postgres-scale", type=float, default=0.1)


@dataclass
class Store:
    data: Path
    postgres: Optional[Postgres]
    url: Optional[str]

    def fill(self, first: int, count: int, shape: str) -> float:
        """The seconds that it took."""
        seconds = subprocess.run([BUILD / "benchmarks/bench-history", self.data, str(first),
                                  str(count), shape, *filter(None, [self.url])],
                                 check=True, stdout=subprocess.PIPE).stdout
        if self.postgres:
            self.postgres.sql(self.url, "ANALYZE")  # as autovacuum would within a minute
        return float(seconds)

    def hub(self) -> Hub:
        return Hub(self.data, "--time-zone", "Europe/Berlin",
                   *(["--database", self.url] if self.url else []))


@dataclass
class Engine:
    name: str
    scale: float
    folder: Path
    postgres: Optional[Postgres]
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def store(self) -> Store:
        return Store(self.folder / f"{self.name}{next(self.numbers)}", self.postgres,
                     self.postgres and self.postgres.create())

    def sizes(self, full: int) -> list[int]:
        small = max(round(full * self.scale / 10), 1)
        return [small, 10 * small]

    def cpu_seconds(self, hub: Hub) -> float:
        pids = [hub.process.pid]
        if self.postgres:
            main = self.postgres.process.pid
            pids += map(int, Path(f"/proc/{main}/task/{main}/children").read_text().split())
        total = 0.0
        for pid in pids:
            with contextlib.suppress(OSError):
                total += cpu_seconds(pid)
        return total

    def target(self, what: str, value: float, most: float, unit: str = "x") -> None:
        print_target(f"{self.name}: {what}", value, most, unit)


def time_queries(hubs: Sequence[Hub], queries: dict[str, str]) -> dict[str, list[float]]:
    """The hubs take turns, so that a change in the machine's load affects all alike."""
    times: dict[str, list[list[float]]] = {name: [[] for _ in hubs] for name in queries}
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(Target(0, hub.url).connect()) for hub in hubs]
        for _, (name, path) in itertools.product(range(ROUNDS), queries.items()):
            for connection, own in zip(connections, times[name]):
                start = time.perf_counter()
                connection.request("GET", f"/api/v1/{path}")
                reply = connection.getresponse()
                body = reply.read()
                own.append(time.perf_counter() - start)
                if reply.status != 200:
                    raise RuntimeError(f"{path}: {body!r}")
    return {name: list(map(statistics.median, each)) for name, each in times.items()}


def print_times(title: str, columns: Sequence[object], times: dict[str, list[float]]) -> None:
    print_table([[title, *map(str, columns)],
                 *([name, *(f"{seconds * 1000:.1f} ms" for seconds in row)]
                   for name, row in times.items())])


def array(engine: Engine) -> None:
    sizes, stores = engine.sizes(100_000), [engine.store(), engine.store()]
    for store, size in zip(stores, sizes):
        store.fill(ARRAY, size, "array")
    with stores[0].hub() as small, stores[1].hub() as large:
        times = time_queries([small, large], {
            "one element's report": f"jobs/{ARRAY}_7", "jobs?limit=1": "jobs?limit=1",
            "the whole array's report": f"jobs/{ARRAY}",
            "jobs?array=": f"jobs?array={ARRAY}&limit=20"})
        assert large.job(ARRAY)["array"]["elements"] == sizes[1]
    print_times("elements", sizes, times)
    for name, (few, many) in times.items():
        engine.target(f"{name}, at ten times the array", many / few, 2)


def claim(hub: Hub, name: str, seconds: float) -> None:
    now = time.time()
    run = Part(name, now - seconds, manager="run").at(now)
    assert post(hub, Sender(hub).message(ENDS, now, [run]), "/api/v1/runs")[0] == 204


def search(engine: Engine) -> None:
    sizes, stores = engine.sizes(860_000), [engine.store(), engine.store()]
    for store, size in zip(stores, sizes):
        store.fill(1, size, "jobs")
    with stores[0].hub() as small, stores[1].hub() as large:
        times = time_queries([small, large], {
            "search for an id": f"jobs?search={sizes[0] - 1}",
            "search for an old name": "jobs?search=Simulation-1-X",
            "search for a common name": "jobs?search=simul",
            "search with no match": "jobs?search=nothing", "sort=energy": "jobs?sort=energy",
            "sort=cpu, reversed": "jobs?sort=cpu&reverse=true",
            "a state with no match": "jobs?state=node_fail"})
        recent = {"jobs?since=": "jobs?since=1d", "usage?since=": "usage?since=1d"}
        claim(large, "run-1", 60)
        before = time_queries([large], recent)
        claim(large, "run-2", 4.9 * YEAR)
        after = time_queries([large], recent)
    print_times("records", sizes, times)
    for name, (few, many) in times.items():
        engine.target(f"{name}, at ten times the records", many / few, 3)
    for name in recent:
        engine.target(f"{name}, after a run that claims 4.9 years",
                      after[name][0] / before[name][0], 1.5)


def reruns(engine: Engine) -> None:
    distinct, same = (engine.store().fill(1, 4000, shape) for shape in ("imported", "reruns"))
    print_times("4,000 runs", ["distinct ids", "one id"], {"import": [distinct, same]})
    engine.target("runs of one id, against distinct ids", same / distinct, 2)


class WideJob:
    """Each node has four GPUs."""

    def __init__(self, engine: Engine, hub: Hub, nodes: int, claimed: int) -> None:
        self.engine, self.hub, self.start = engine, hub, time.time() - 100
        self.nodes = [(Sender(hub, f"node{number:05}"),
                       Part(1, self.start, nodes=claimed, gpus=4, memory_limit=1 << 36))
                      for number in range(nodes)]

    def send(self, kind: int, seconds: int) -> float:
        now = self.start + seconds
        gpus = [held_gpu(str(number), measured=seconds, busy=seconds / 2) for number in range(4)]
        frames = [sender.message(kind, now, [part.at(now, gpu_devices=gpus, cpu_seconds=seconds,
                                                     memory_need=1 << 35)])
                  for sender, part in self.nodes]
        before = self.engine.cpu_seconds(self.hub)
        for first in range(0, len(frames), NODES_IN_BATCH):
            self.nodes[0][0].send(*frames[first:first + NODES_IN_BATCH])
        # Both come from the row, and cost the same whatever the job's size.
        last, running = self.nodes[-1][0].node, 0 if kind == ENDS else 1
        while (self.hub.json("/api/v1/cluster")["running_jobs"] != running
               or not self.hub.jobs(node=last)):
            time.sleep(0.5)
        return self.engine.cpu_seconds(self.hub) - before


def wide(engine: Engine) -> None:
    sizes, costs = engine.sizes(20_000), {"start": [], "a sample of each node": [], "end": []}
    with engine.store().hub() as small, engine.store().hub() as large:
        jobs = [WideJob(engine, hub, size, size) for hub, size in zip((small, large), sizes)]
        for job in jobs:
            costs["start"].append(job.send(SAMPLE, 10))
            costs["a sample of each node"].append(job.send(SAMPLE, 20))
        before = cpu_seconds(large.process.pid)
        time.sleep(RUNNING_SECONDS)
        cores = (cpu_seconds(large.process.pid) - before) / RUNNING_SECONDS
        costs["end"] = [job.send(ENDS, 90) for job in jobs]
        wait_until(lambda: large.job(1)["wall_seconds"] == 90)
        writing = peak_resident_mib(large.process.pid)
        large.stop()
        large.start_again()
        times = time_queries([small, large], {"a list": "jobs", "the report": "jobs/1"})
        reply, reading = large.get("/api/v1/jobs/1"), peak_resident_mib(large.process.pid)
    assert json.loads(reply)["nodes_seen"] == sizes[1]
    print_times("nodes", sizes, {**costs, **times})
    for name, (few, many) in costs.items():
        engine.target(f"{name}, at ten times the nodes", many / few, 12)
    engine.target("a list, at ten times the nodes", times["a list"][1] / times["a list"][0], 2)
    engine.target("the reply for a report", len(reply) / 1e6, 1, " MB")
    engine.target("the hub while the job runs and no node sends", cores, 0.05, " cores")
    print(f"       the hub's peak memory: {writing:.0f} MiB to take it in, {reading:.0f} to read")


def hidden(engine: Engine) -> None:
    size, costs = max(round(1500 * min(engine.scale * 10, 1)), 1), []
    for claimed in size, 1:
        with engine.store().hub() as hub:
            costs.append(WideJob(engine, hub, size, claimed).send(SAMPLE, 10))
            assert [record["nodes_seen"] for record in hub.jobs()] == [size]
    print_times(f"{size} nodes", ["as they are", "said to be 1"], {"start": costs})
    engine.target("a job that hides its size, against one that does not", costs[1] / costs[0], 1.5)


SHAPES = {shape.__name__: shape for shape in (array, search, reruns, wide, hidden)}


def run(settings: argparse.Namespace) -> None:
    for name, scale in ("SQLite", settings.sqlite_scale), ("PostgreSQL", settings.postgres_scale):
        if not scale:
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            postgres = None if name == "SQLite" else stack.enter_context(
                Postgres("-c", "shared_buffers=512MB", "-c", "fsync=off"))
            engine = Engine(name, scale, Path(folder), postgres)
            for shape in settings.shapes:
                SHAPES[shape](engine)
                print()
