"""What the default spool holds after the hub has been away for a week

A made-up node reports every 10 s into a real spool, with no waits in between. Its jobs run for two
hours on average, and each is followed by the next at once.
"""
import argparse
import json
import subprocess
import tempfile

from harness.report import positive, print_table, print_target
from support.programs import BUILD

DEFAULT_SPOOL = 64 << 20
JOB_SECONDS = 7200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--outage-days", type=positive, default=7, metavar="N",
                        help="how long the hub is away (%(default)s)")


def outage(jobs: int, seconds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = map(str, (folder, jobs, JOB_SECONDS, seconds, DEFAULT_SPOOL))
        return json.loads(subprocess.run([BUILD / "benchmarks/bench-outage", *arguments],
                                         capture_output=True, check=True).stdout)


def run(settings: argparse.Namespace) -> None:
    seconds = settings.outage_days * 86400
    results = {jobs: outage(jobs, seconds) for jobs in (8, 256)}
    print_table([["Jobs at a time", "Reported", "Held", "Final records", "Timeline", "Mean step",
                  "Longest step", "Time in the spool"],
                 *([str(jobs), f"{one['sent_bytes'] / 2**20:,.0f} MiB",
                    f"{one['held_bytes'] / 2**20:.0f} MiB", f"{one['ends']:,} of {one['jobs']:,}",
                    f"{one['covered'] / seconds:.1%}", f"{one['covered'] / one['samples']:,.0f} s",
                    f"{one['longest_step']:,} s", f"{one['spool_seconds']:.1f} s"]
                   for jobs, one in results.items())])
    for jobs, one in results.items():
        print_target(f"CPU time lost with {jobs} jobs",
                     one["true_cpu_seconds"] - one["cpu_seconds"], 1, " s", 0)
        print_target(f"Timeline lost with {jobs} jobs", seconds - one["covered"], 0, " s", 0)
