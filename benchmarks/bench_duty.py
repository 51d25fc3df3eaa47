"""The agent's whole duty with a hub: the periodic sample, its spool and its uplink

Each round measures the floor and then the agent, on every node in turn, so that a slow spell of the
machine meets all alike. The figures are means, since some work comes only every few samples.
"""
import argparse
import contextlib
import os
import signal
import time

from harness import process
from harness.floor import floor
from harness.report import positive, print_table, print_target
from harness.servers import agent
from harness.synthetic import synthetic_node
from support.programs import wait_until

# Jobs, the processes of each, an interval in which a sample fits many times, and whether the jobs
# have the pids controller, which Slurm does not enable by default.
NODES = (8, 16, 0.08, True), (256, 4, 0.1, True), (2560, 4, 0.6, True), (256, 4, 0.2, False)
# The agent reads a job's process IO at every third sample, and all of a rail at every sixth.
SAMPLES_PER_ROUND = 6
SECONDS_TO_SETTLE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--duty-rounds", type=positive, default=15, metavar="N",
                        help=f"rounds of {SAMPLES_PER_ROUND} samples (%(default)s)")
    parser.add_argument("--duty-interval", type=float, metavar="SECONDS",
                        help="the agent's --interval, in place of a short one")


class Rig:
    """A node with its floor, and an agent that runs only while it is measured."""

    def __init__(self, stack: contextlib.ExitStack, size: int, processes: int,
                 interval: float, has_pids: bool) -> None:
        self.title = f"{size:,} x {processes}" + ("" if has_pids else ", no pids")
        self.size, self.processes, self.interval = size, processes, interval
        self.floor_seconds = self.cpu_seconds = self.samples = self.batches = self.rounds = 0.0
        node, jobs = stack.enter_context(synthetic_node(size, processes))
        self.floor = stack.enter_context(floor(jobs))
        self.floor.cost(1)  # It has opened its files once it answers.
        for job in [] if has_pids else jobs:
            job.file("pids.current").unlink()
            for procs in list(job.file("").rglob("cgroup.procs")):
                procs.with_name("cgroup.threads").write_text(procs.read_text())
        self.agent = stack.enter_context(agent(node, f"{interval:.3f}"))
        wait_until(lambda: self.agent.hub.job(jobs[-1].jobid), 120, "the hub to have the jobs")
        time.sleep(SECONDS_TO_SETTLE + size / 1000)
        os.kill(self.agent.pid, signal.SIGSTOP)
        stack.callback(os.kill, self.agent.pid, signal.SIGCONT)

    def batches_taken(self) -> float:
        return self.agent.hub.metrics().value("hub_batches_total", result="taken")

    def measure(self) -> None:
        """Whole intervals hold as many samples wherever they begin. The first one makes up for the
        pause and is left out."""
        self.floor.cost(1)
        self.floor_seconds += self.floor.cost(max(3, min(100, 5000 // self.size)))
        pid, batches = self.agent.pid, self.batches_taken()
        os.kill(pid, signal.SIGCONT)
        time.sleep(1.5 * self.interval)
        start, cpu = time.monotonic(), process.cpu_seconds(pid)
        time.sleep(SAMPLES_PER_ROUND * self.interval)
        self.cpu_seconds += process.cpu_seconds(pid) - cpu
        self.samples += (time.monotonic() - start) / self.interval
        os.kill(pid, signal.SIGSTOP)
        self.batches += self.batches_taken() - batches
        self.rounds += 1

    def cost(self) -> float:
        return self.cpu_seconds / self.samples

    def floor_cost(self) -> float:
        return self.floor_seconds / self.rounds

    def finish(self) -> None:
        self.peak_mib = process.peak_resident_mib(self.agent.pid)
        self.descriptors = process.descriptors(self.agent.pid)
        os.kill(self.agent.pid, signal.SIGCONT)
        text = self.agent.scrape()
        if text.count(b"\njobgauge_job_io_bytes_total{") != 2 * self.size:
            raise RuntimeError(f"the agent has not read the IO of all {self.size} jobs")
        self.scraped_mib = process.peak_resident_mib(self.agent.pid)
        os.kill(self.agent.pid, signal.SIGSTOP)


def run(settings: argparse.Namespace) -> None:
    with contextlib.ExitStack() as stack:
        rigs = [Rig(stack, size, processes, settings.duty_interval or interval, has_pids)
                for size, processes, interval, has_pids in NODES]
        for _ in range(settings.duty_rounds):
            for rig in rigs:
                rig.measure()
        for rig in rigs:
            rig.finish()
    print_table([
        ["Jobs x processes", *(rig.title for rig in rigs)],
        ["Floor: pread of 11 open files a job",
         *(f"{rig.floor_cost() * 1e3:.2f} ms" for rig in rigs)],
        ["Sample, spool and uplink", *(f"{rig.cost() * 1e3:.2f} ms" for rig in rigs)],
        ["  times the floor", *(f"{rig.cost() / rig.floor_cost():.2f}x" for rig in rigs)],
        ["Peak resident memory", *(f"{rig.peak_mib:.1f} MiB" for rig in rigs)],
        ["  once scraped too", *(f"{rig.scraped_mib:.1f} MiB" for rig in rigs)],
        ["Descriptors", *(f"{rig.descriptors:,}" for rig in rigs)]])
    for rig in rigs:
        if rig.batches < rig.samples:
            print(f"At {rig.size:,} jobs samples may have been skipped, so the figure is a lower "
                  "bound. Raise --duty-interval.")
    _, usual, large, without_pids = rigs
    print_target(f"The duty at {usual.size} jobs, against the floor",
                 usual.cost() / usual.floor_cost(), 2, "x")
    print_target("The same without the pids controller",
                 without_pids.cost() / without_pids.floor_cost(), 2, "x")
    print_target(f"Peak resident memory at {usual.size} jobs", usual.peak_mib, 8, " MiB")
    print_target(f"CPU at {large.size:,} jobs, against {usual.size}",
                 large.cost() / usual.cost(), 12, "x")
