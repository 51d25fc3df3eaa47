"""What a chart costs as a job grows longer and wider, on SQLite and on the servers"""
import argparse
import json
import time
from collections.abc import Iterator

from bench_fleet import STORES, Site, site
from harness.process import peak_resident_mib
from harness.report import positive, print_table, print_target
from harness.summaries import wait_for_summaries
from support.histories import history, send_frames
from support.messages import Part, Sender

DAY = 86400
INTERVAL = 10
SPIKE = 64
REPORT_SECONDS = 30  # how long "jobgauge report" waits
WIDE_SAMPLES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--series-stores", nargs="+", choices=STORES, default=STORES)
    parser.add_argument("--series-days", type=positive, default=20, metavar="D",
                        help="of the longer jobs; VictoriaMetrics keeps 31")
    parser.add_argument("--series-long-nodes", type=positive, default=340, metavar="N")
    parser.add_argument("--series-long-interval", type=positive, default=1800, metavar="S",
                        help="between the samples of those nodes")
    parser.add_argument("--series-wide-nodes", type=positive, default=20000, metavar="N")


def record_job(where: Site, job: int, nodes: int, seconds: int, interval: int) -> None:
    """It keeps 8 CPUs of each node busy, but for one sample. Its nodes have the same series."""
    end = round(time.time()) - 60
    times = range(end - seconds + interval, end + 1, interval)

    def values(now: int) -> dict:
        return {"cpus_busy": SPIKE if now == times[len(times) // 3] else 8 + now % 997 / 997,
                "memory_used_bytes": (1000 + now % 991) << 20,
                ("gpu_utilization", "0"): now % 983 / 983, ("gpu_utilization", "1"): 0.5}

    def frames() -> Iterator[bytes]:
        for node in range(nodes):
            yield from history(Sender(where.hub, f"job{job}n{node}", interval),
                               Part(job, end - seconds, nodes=nodes), times, values,
                               of_node=nodes == 1)
    send_frames(Sender(where.hub), frames())


def measure(where: Site, name: str, path: str, nodes: int,
            rows: list[list[str]]) -> tuple[float, int, bool]:
    """The seconds and bytes of a reply, and whether it lacks the spike."""
    took = []
    while len(took) < 2 or (len(took) < 30 and sum(took) < 1):
        start = time.perf_counter()
        reply = where.hub.get(f"/api/v1/{path}")
        took.append(time.perf_counter() - start)
    lost = max(filter(None, json.loads(reply)["series"][0]["peak"])) != SPIKE * nodes
    rows.append([name, f"{min(took) * 1000:.1f} ms", f"{len(reply) / 1000:.1f} KB",
                 "LOST" if lost else "kept"])
    return min(took), len(reply), lost


def run_on(where: Site, settings: argparse.Namespace) -> None:
    long, many, wide = settings.series_days, settings.series_long_nodes, settings.series_wide_nodes
    lengths, interval = (long / 10, long), settings.series_long_interval
    for n, days in enumerate(lengths):
        record_job(where, 10 + n, 1, round(days * DAY), INTERVAL)
        record_job(where, 20 + n, many, round(days * DAY), interval)
    record_job(where, 30, wide, WIDE_SAMPLES * 60, 60)
    wait_for_summaries(where.hub, where.postgres)
    # So that its peak of memory is that of the queries.
    where.hub.stop()
    where.hub.start_again()

    rows = [["60 points of", "time", "reply", "peak"]]
    shapes = {"a job on 1 node": (1, "jobs/1{n}/series?points=60"),
              "a node": (1, "nodes/job1{n}n0/series?points=60&since={hours}h"),
              f"a job on {many} nodes": (many, "jobs/2{n}/series?points=60")}
    found = {name: [measure(where, f"{name}, {days:g} d",
                            path.format(n=n, hours=round(days * 24)), nodes, rows)
                    for n, days in enumerate(lengths)] for name, (nodes, path) in shapes.items()}
    seconds, size, lost = measure(where, f"a job on {wide:,} nodes", "jobs/30/series?points=60",
                                  wide, rows)
    print_table(rows)
    for name, (shorter, longer) in found.items():
        print_target(f"{name}: ten times the length", longer[0] / shorter[0], 2, "x")
    print_target("peaks lost", lost + sum(one[2] for pair in found.values() for one in pair), 0,
                 decimals=0)
    print_target(f"{many} nodes for {long} days, of report's time-out",
                 found[f"a job on {many} nodes"][1][0] / REPORT_SECONDS, 0.1, "x", 4)
    print_target(f"{wide:,} nodes, of report's time-out", seconds / REPORT_SECONDS, 0.1, "x", 4)
    print_target(f"{wide:,} nodes: the reply", size / 1000, 100, " KB", 1)
    print_target("the hub's peak memory", peak_resident_mib(where.hub.process.pid), 128, " MiB", 0)


def run(settings: argparse.Namespace) -> None:
    for store in settings.series_stores:
        print("On PostgreSQL and VictoriaMetrics:" if store == "servers" else "On SQLite:")
        with site(engines=store == "servers") as where:
            run_on(where, settings)
        print()
