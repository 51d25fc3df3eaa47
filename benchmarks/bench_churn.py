"""The agent's memory and descriptors after many jobs have come and gone

Jobs come in waves, and a wave goes only after a scrape has shown all its jobs with owner and name.
A few waves come before the first reading, so that buffers have the size that a wave needs.
"""
import argparse
import os
import time
from dataclasses import dataclass

from harness import process
from harness.report import positive, print_table, print_target
from harness.servers import Target, agent
from harness.synthetic import FIRST_JOB_ID, add_job, synthetic_node
from support.node import Node
from support.programs import wait_until

STAYING_JOBS = 16
WAVE = 250
WARM_UP_WAVES = 4
# For 100,000 jobs this is 5 bytes each, less than the smallest block that malloc hands out.
GROWTH_ALLOWED_KIB = 512
SECONDS_TO_REST = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=positive, default=100_000, metavar="N",
                        help="jobs that come and go (%(default)s)")


class Slot:
    """Stamps out one job after another: new folders that link to the files of a pattern job, and
    that job's processes with the new id written into them."""

    def __init__(self, node: Node, pattern_id: int) -> None:
        job = add_job(node, pattern_id)
        self.scope = job.file("").parent
        self.draft = f"{node}/draft"
        self.live = ""
        pattern = job.file("").rename(node.root / f"pattern_{pattern_id}")
        self.pattern = str(pattern)
        entries = sorted(str(path.relative_to(pattern)) for path in pattern.rglob("*"))
        self.folders = [entry for entry in entries if (pattern / entry).is_dir()]
        self.files = [entry for entry in entries if entry not in self.folders]
        self.pattern_id = b"%d" % pattern_id
        texts = {str(file): file.read_bytes() for pid in job.pids
                 for file in (node.root / f"proc/{pid}").iterdir()}
        self.texts = {file: text for file, text in texts.items() if self.pattern_id in text}

    def start(self, jobid: int) -> None:
        for file, text in self.texts.items():
            with open(file, "wb", buffering=0) as stream:
                stream.write(text.replace(self.pattern_id, b"%d" % jobid))
        for folder in "", *self.folders:
            os.mkdir(f"{self.draft}/{folder}")
        for file in self.files:
            os.link(f"{self.pattern}/{file}", f"{self.draft}/{file}")
        # A real cgroup appears with all its files at once.
        self.live = f"{self.scope}/job_{jobid}"
        os.rename(self.draft, self.live)

    def end(self) -> None:
        for file in self.files:
            os.unlink(f"{self.live}/{file}")
        for folder in *reversed(self.folders), "":
            os.rmdir(f"{self.live}/{folder}")


@dataclass
class Reading:
    resident_mib: float
    descriptors: int
    watches: int

    def row(self, label: str) -> list[str]:
        return [label, f"{self.resident_mib:.2f} MiB", str(self.descriptors), str(self.watches)]


class Churn:
    def __init__(self, slots: list[Slot], target: Target, staying: set[int]) -> None:
        self.slots, self.target, self.staying = slots, target, staying
        self.next_id = 3 * FIRST_JOB_ID

    def pass_jobs(self, count: int) -> None:
        end = self.next_id + count
        while self.next_id < end:
            wave = dict(zip(range(self.next_id, end), self.slots))
            for jobid, slot in wave.items():
                slot.start(jobid)
            self.target.wait_for_jobs(self.staying | wave.keys())
            for slot in wave.values():
                slot.end()
            self.next_id += len(wave)

    def read_at_rest(self) -> Reading:
        """The least of a few looks, since a sample has files of its own open for a moment."""
        self.target.wait_for_jobs(self.staying)
        wait_until(lambda: b"\njobgauge_spool_queued_bytes 0\n" in self.target.scrape(), 900,
                   "the hub to catch up")
        time.sleep(SECONDS_TO_REST)
        pid, counts = self.target.pid, []
        for _ in range(5):
            counts.append(process.descriptors(pid))
            time.sleep(0.03)
        return Reading(process.resident_mib(pid), min(counts), process.inotify_watches(pid))


def run(settings: argparse.Namespace) -> None:
    with synthetic_node(STAYING_JOBS) as (node, staying):
        slots = [Slot(node, 2 * FIRST_JOB_ID + number) for number in range(WAVE)]
        with agent(node, "100ms") as target:
            churn = Churn(slots, target, {job.jobid for job in staying})
            cold = churn.read_at_rest()
            churn.pass_jobs(WARM_UP_WAVES * WAVE)
            before = churn.read_at_rest()
            start = time.monotonic()
            churn.pass_jobs(settings.jobs)
            seconds = time.monotonic() - start
            after = churn.read_at_rest()

    print_table([[f"With {STAYING_JOBS} jobs running", "Resident", "Descriptors", "Watches"],
                 cold.row("At the start"),
                 before.row(f"After {WARM_UP_WAVES * WAVE:,} jobs to warm up"),
                 after.row(f"After {settings.jobs:,} more")])
    print(f"Scrapes showed every one of them, {WAVE} at a time, in {seconds:.0f} s.\n")
    print_target(f"Growth of memory over {settings.jobs:,} jobs",
                 (after.resident_mib - before.resident_mib) * 1024, GROWTH_ALLOWED_KIB, " KiB", 0)
    print_target("Growth of descriptors", after.descriptors - before.descriptors, 0, decimals=0)
    print_target("Growth of inotify watches", after.watches - before.watches, 0, decimals=0)
