"""What a job that tries to be costly adds to the agent's CPU time

Real sleeping processes are linked into a synthetic node, so the kernel's cost of reading them is
real. All agents run at once, at the default interval, and the one with an ordinary job is the
baseline. Each job starts after its agent, and the time includes that start.
"""
import argparse
import contextlib
import itertools
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import process
from harness.report import positive, print_table, print_target
from harness.servers import agent
from harness.synthetic import synthetic_node
from support.programs import Metrics

TURN_SECONDS = 0.05
STEPS_AT_ONCE = 8


class Case(NamedTuple):
    title: str
    processes: int
    variables: dict[str, str]
    turns_per_step: int  # 0 for no steps


CASES = [
    Case("An ordinary job", 4, {"HOME": "/"}, 0),
    Case("64 processes of 700 KB, a step every 2 s", 64,
         {f"V{n}": 100_000 * "x" for n in range(7)}, 40),
    Case("The same in 70,000 small variables", 64, {f"S{n:06}": "x" for n in range(70_000)}, 40),
    Case("20 steps a second", 4, {"HOME": "/"}, 1),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--costly-seconds", type=positive, default=60, metavar="N",
                        help="how long the jobs run (%(default)s)")


class Rig:
    def __init__(self, stack: contextlib.ExitStack, case: Case) -> None:
        self.case, self.user_seconds = case, 1
        self.node, _ = stack.enter_context(synthetic_node(0))
        self.sleepers = []
        for _ in range(case.processes):
            sleeper = stack.enter_context(subprocess.Popen(["/bin/sleep", "1d"],
                                                           env=case.variables))
            stack.callback(sleeper.kill)
            self.sleepers.append(sleeper.pid)
        self.agent = stack.enter_context(agent(self.node, "10s"))

    def start(self) -> None:
        """No process has Slurm's variables, so the agent never stops looking for them."""
        self.cpu_before = process.cpu_seconds(self.agent.pid)
        self.node.next_pid = 1 << 23
        self.job = self.node.slurm_job(1, batch=False, user_seconds=self.user_seconds)
        # As under a Slurm that leaves the pids controller off, the agent must count the threads.
        self.job.file("pids.current").unlink()
        self.job.file("cgroup.threads").touch()
        for number, pid in enumerate(self.sleepers):
            self.job.real_process(f"step_extern/user/task_{number // 16}", pid)

    def turn(self, number: int) -> None:
        if not self.case.turns_per_step or number % self.case.turns_per_step:
            return
        step = number // self.case.turns_per_step
        self.job.file(f"step_{step}/user/task_0").mkdir(parents=True)
        if step >= STEPS_AT_ONCE:
            for folder in "user/task_0", "user", "":
                self.job.file(f"step_{step - STEPS_AT_ONCE}/{folder}").rmdir()
        self.user_seconds += 1
        self.node.write(self.job.file("cpu.stat"), f"user_usec {self.user_seconds}000000\n")

    def finish(self, seconds: float) -> None:
        self.cores = (process.cpu_seconds(self.agent.pid) - self.cpu_before) / seconds
        metrics = Metrics(self.agent.scrape().decode())
        read = sum(int(re.search(r"rchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])
                   for pid in self.sleepers)
        self.exact = (metrics.value("job_io_bytes_total", direction="read") == read
                      and metrics.value("job_cpu_seconds_total", mode="user")
                      == self.user_seconds)


def run(settings: argparse.Namespace) -> None:
    with contextlib.ExitStack() as stack:
        rigs = [Rig(stack, case) for case in CASES]
        start = time.monotonic()
        for rig in rigs:
            rig.start()
        for number in itertools.takewhile(
                lambda _: time.monotonic() - start < settings.costly_seconds, itertools.count()):
            for rig in rigs:
                rig.turn(number)
            time.sleep(max(0, start + (number + 1) * TURN_SECONDS - time.monotonic()))
        for rig in rigs:
            rig.finish(time.monotonic() - start)
    print_table([["", "Of a core", "Against the first", "Totals"],
                 *([rig.case.title, f"{rig.cores:.3%}", f"{rig.cores / rigs[0].cores:.1f}x",
                    "exact" if rig.exact else "WRONG"] for rig in rigs)])
    print_target("The costliest job, of a core", 100 * max(rig.cores for rig in rigs), 1, "%")
    print_target("Jobs with wrong totals", sum(not rig.exact for rig in rigs), 0, decimals=0)
