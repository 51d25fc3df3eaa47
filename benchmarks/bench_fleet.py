"""A hub under a simulated fleet, beside Prometheus, and on PostgreSQL with VictoriaMetrics.

Each node has 8 jobs, of 2 hours on average, and 4 GPUs, and sends a sample every 30 s.
"""
import argparse
import contextlib
import itertools
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness.process import cpu_seconds, peak_resident_mib
from harness.report import positive, print_table, print_target
from harness.summaries import wait_for_summaries
from support.engines import Fleet, Postgres, Prometheus, Victoria, differences
from support.hub import Hub
from support.programs import jobgauge

INTERVAL = 30
PARTS = ["steady", "disk", "outage"]
STORES = ["sqlite", "servers"]
QUERIES = ["/api/v1/cluster", "/api/v1/jobs?sort=idle&limit=20", "/metrics",
           "/api/v1/jobs?user=user007", "/api/v1/jobs/1000007", "/api/v1/jobs/1000007/series",
           "/api/v1/nodes/node00007/series", "/api/v1/usage?by=account", "/api/v1/nodes",
           "/api/v1/cluster/series"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fleet-parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--fleet-nodes", type=positive, default=10_000, metavar="N")
    parser.add_argument("--fleet-stores", nargs="+", choices=STORES, default=STORES,
                        help="servers are PostgreSQL with VictoriaMetrics")
    parser.add_argument("--fleet-seconds", type=positive, default=INTERVAL, metavar="S",
                        help="of each measurement in real time")
    parser.add_argument("--fleet-hours", type=positive, default=12, metavar="H",
                        help="of history, for the size on disk")
    parser.add_argument("--outage-minutes", type=positive, default=60, metavar="M",
                        help="an hour of 10,000 nodes takes 7 GB of $TMPDIR")


def family(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def family_cpu_seconds(pid: int) -> float:
    """With its children, ended ones too."""
    ticks = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            stat = Path(f"/proc/{member}/stat").read_text().rpartition(") ")[2].split()
            ticks += sum(map(int, stat[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def family_mib(pid: int) -> float:
    """Shared memory counts once."""
    kib = 0
    for member in family(pid):
        with contextlib.suppress(OSError, TypeError):
            kib += int(re.search(r"Pss:\s*(\d+)",
                                 Path(f"/proc/{member}/smaps_rollup").read_text())[1])
    return kib / 1024


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@dataclass
class Site:
    hub: Hub
    postgres: Optional[Postgres] = None
    victoria: Optional[Victoria] = None
    prometheus: Optional[Prometheus] = None

    def servers(self) -> dict[str, int]:
        named = {"hub on PostgreSQL" if self.postgres else "hub on SQLite": self.hub,
                 "PostgreSQL": self.postgres, "VictoriaMetrics": self.victoria,
                 "Prometheus": self.prometheus}
        return {name: server.process.pid for name, server in named.items() if server}

    def cpu(self, since: Optional[dict[str, float]] = None) -> dict[str, float]:
        return {name: (family_cpu_seconds if name == "PostgreSQL" else cpu_seconds)(pid)
                - (since[name] if since else 0) for name, pid in self.servers().items()}

    def memory(self) -> dict[str, float]:
        return {name: (family_mib if name == "PostgreSQL" else peak_resident_mib)(pid)
                for name, pid in self.servers().items()}


@contextlib.contextmanager
def site(engines: bool = False, prometheus: bool = False) -> Iterator[Site]:
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        folder = Path(enter(tempfile.TemporaryDirectory(prefix="jobgauge-bench-")))
        postgres = enter(Postgres("-c", "shared_buffers=512MB")) if engines else None
        victoria = enter(Victoria()) if engines else None
        options = ["--no-scheduler-commands", "--silent-after", "1h"]
        if engines:
            options += ["--database", postgres.url("postgres"), "--tsdb", victoria.url]
        hub = enter(Hub(folder / "data", *options, env={"G_SLICE": ""}))
        yield Site(hub, postgres, victoria, enter(Prometheus()) if prometheus else None)


@contextlib.contextmanager
def fleets(where: Site, **options) -> Iterator[list[Fleet]]:
    """One for the hub and, with the same values, one for Prometheus."""
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(Fleet(where.hub, **options))]
        if where.prometheus:
            options.pop("spool", None)
            started.append(stack.enter_context(Fleet(tsdb=where.prometheus.url, **options)))
        yield started


def ask(hub: Hub, seconds: float) -> list[float]:
    """A query each second, and how long each took."""
    end, waits = time.monotonic() + seconds, []
    for path in itertools.cycle(QUERIES):
        start = time.monotonic()
        if start >= end:
            break
        hub.get(path)
        waits.append(time.monotonic() - start)
        time.sleep(max(0, min(start + 1, end) - time.monotonic()))
    return sorted(waits)


def steady(nodes: int, seconds: int, queries: bool = True, **servers) -> dict[str, dict]:
    """In real time, once every node and job is known: first alone, and then with queries."""
    with site(**servers) as where, fleets(where, nodes=nodes,
                                          start=time.time() - 2 * INTERVAL) as started:
        first = [fleet.caught_up() for fleet in started][0]
        print(f"{nodes:,} nodes and their jobs were known after {first['seconds']:.0f} s")
        batches = seconds * nodes / INTERVAL
        start = where.cpu()
        time.sleep(seconds)
        quiet = where.cpu(start)
        start, begun = where.cpu(), time.monotonic()
        waits = ask(where.hub, seconds) if queries else []
        asked, elapsed = where.cpu(start), time.monotonic() - begun
        memory = where.memory()
        last = started[0].finish()
    values = (last["values"] - first["values"]) / (last["samples"] - first["samples"])
    figures = {name: {"cores": quiet[name] / seconds, "value": quiet[name] / batches / values,
                      "batch": quiet[name] / batches, "mib": memory[name],
                      "asked": asked[name] / elapsed if waits and name != "Prometheus" else None}
               for name in quiet}
    print(f"{nodes:,} nodes in real time: {values:.0f} values and "
          f"{last['bytes'] / last['batches']:,.0f} bytes a batch, "
          f"{last['retries'] - first['retries']} retries"
          + (f"; queries took {waits[len(waits) // 2] * 1e3:.0f} ms at the median and "
             f"{waits[-1] * 1e3:.0f} ms at most" if waits else ""))
    print_table([["", "cores", "with queries", "µs a batch", "µs a value", "MiB"], *(
        [name, f"{own['cores']:.3f}", f"{own['asked']:.3f}" if own["asked"] else "-",
         f"{own['batch'] * 1e6:.0f}", f"{own['value'] * 1e6:.2f}", f"{own['mib']:.0f}"]
        for name, own in figures.items())])
    return figures


def ours(figures: dict[str, dict], figure: str) -> float:
    """Of the hub and its engines together."""
    return sum(own[figure] for name, own in figures.items() if name != "Prometheus")


def run_steady(settings: argparse.Namespace, engines: bool) -> None:
    nodes, seconds = settings.fleet_nodes, settings.fleet_seconds
    small = steady(max(nodes // 10, 8), seconds, queries=False, engines=engines)
    large = steady(nodes, seconds, engines=engines, prometheus=True)
    print_target(f"cores for {nodes:,} nodes and queries", ours(large, "asked"), 1)
    print_target("peak memory", ours(large, "mib"), 512, " MiB", 0)
    print_target("CPU for ten times the nodes", ours(large, "cores") / ours(small, "cores"), 12,
                 "x")
    print_target("CPU a value, beside Prometheus",
                 ours(large, "value") / large["Prometheus"]["value"], 1, "x")


def sizes(where: Site) -> dict[str, float]:
    """Without write-ahead logs, whose size does not grow with time."""
    where.hub.stop()
    name = json.loads(where.prometheus.call("/api/v1/admin/tsdb/snapshot"))["data"]["name"]
    baseline = {"Prometheus": folder_bytes(where.prometheus.data / "snapshots" / name)}
    if not where.postgres:
        return {"hub on SQLite": folder_bytes(where.hub.data), **baseline}
    where.victoria.show()
    where.victoria.call("/internal/force_merge")
    time.sleep(3)
    return {"PostgreSQL": int(where.postgres.sql(where.postgres.url("postgres"), """
                SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables
                WHERE relname <> 'nodes'""")),
            "VictoriaMetrics": sum(folder_bytes(where.victoria.data / name)
                                   for name in ("data", "indexdb")), **baseline}


def history(hours: int, **servers) -> dict[str, float]:
    """Bytes a value, with the jobs' records."""
    nodes, end = 30, time.time()
    with site(**servers) as where, fleets(where, nodes=nodes, start=end - 3600 * hours, end=end,
                                          spool=where.hub.data.parent) as started:
        truth = [fleet.truth(3600) for fleet in started][0]
        wait_for_summaries(where.hub, where.postgres)
        cpu, found = where.cpu(), sizes(where)
    print(f"{hours} hours of {nodes} nodes, as fast as they are taken: {truth['values']:,.0f} "
          f"values, {truth['jobs']:,} jobs")
    print_table([["", "µs a value", "bytes a value", "MB a node and day"], *(
        [name, f"{cpu[name] / truth['values'] * 1e6:.2f}",
         *([f"{found[name] / truth['values']:.2f}", f"{found[name] / nodes / hours * 24e-6:.2f}"]
           if name in found else "--")] for name in cpu)])
    return found


def run_disk(settings: argparse.Namespace, engines: bool) -> None:
    found = history(settings.fleet_hours, engines=engines, prometheus=True)
    baseline = found.pop("Prometheus")
    print_target("disk a value, beside Prometheus", sum(found.values()) / baseline, 1, "x")


def outage(nodes: int, minutes: int, **servers) -> None:
    """All nodes come back in the same instant. Their jobs end at last, to be summed up."""
    end = time.time()
    with site(**servers) as where, fleets(where, nodes=nodes, start=end - 60 * minutes, end=end,
                                          end_jobs=True, spool=where.hub.data.parent) as (fleet,):
        truth = fleet.truth(3600)
        cpu, memory = where.cpu(), where.memory()
        wrong = differences(where.hub, truth)
        if where.victoria:
            lost = truth["values"] - where.victoria.count_values(truth["values"])
        else:
            checked = jobgauge("store", "check", "--data", where.hub.data, timeout=3600).stdout
            # The hub adds a few of its own: the cluster's sums.
            lost = max(truth["values"] - int(re.search(r"(\d+) values", checked)[1]), 0)
    print(f"{nodes:,} nodes back after {minutes} minutes: {truth['bytes'] / 1e9:.2f} GB and "
          f"{truth['jobs']:,} jobs drained in {truth['seconds']:.0f} s, with {truth['retries']:,} "
          f"retries")
    print_table([["", "CPU s", "µs a sample", "ms a simulated second", "MiB"], *(
        [name, f"{cpu[name]:.1f}", f"{cpu[name] / truth['samples'] * 1e6:.0f}",
         f"{cpu[name] / minutes / 60 * 1e3:.1f}", f"{memory[name]:.0f}"] for name in cpu)])
    print_target(f"totals that differ from the truth{f' {wrong}' if wrong else ''}", len(wrong), 0,
                 decimals=0)
    print_target("values lost", abs(lost), 0, decimals=0)


def run_outage(settings: argparse.Namespace, engines: bool) -> None:
    outage(settings.fleet_nodes, settings.outage_minutes, engines=engines)


def run(settings: argparse.Namespace) -> None:
    runs = dict(zip(PARTS, (run_steady, run_disk, run_outage)))
    for store, part in itertools.product(settings.fleet_stores, settings.fleet_parts):
        runs[part](settings, store == "servers")
        print()
