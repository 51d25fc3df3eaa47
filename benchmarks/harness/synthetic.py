"""A cgroup v2 Slurm node on tmpfs, whose jobs have two steps and at least four processes."""
import contextlib
import random
import tempfile
from collections.abc import Iterator

from support.meters import add_rails_and_packages, process_io
from support.node import MIB, Node, SlurmJob

TMPFS = "/dev/shm"
FIRST_JOB_ID = 1_000_000


def add_job(node: Node, jobid: int, processes: int = 4) -> SlurmJob:
    """Its counters have as many digits as those of a job that has run for hours."""
    draw = random.Random(jobid)
    job = node.slurm_job(
        jobid, draw.choice(["alice", "bob"]), cpuset=str(jobid % 256), limit=4096 * MIB,
        user_seconds=draw.uniform(1e3, 1e5), system_seconds=draw.uniform(10, 1e3),
        pressure=draw.uniform(1, 100), anon=draw.randint(100, 3000) * MIB,
        cache=draw.randint(10, 900) * MIB, read=draw.randint(1, 9000) * MIB,
        written=draw.randint(1, 9000) * MIB, tasks=processes)
    while len(job.pids) < processes:
        job.process("step_batch/user/task_0")
    for pid in job.pids:
        process_io(node, pid, 10**10, 10**9)
    return job


@contextlib.contextmanager
def synthetic_node(job_count: int, processes: int = 4) -> Iterator[tuple[Node, list[SlurmJob]]]:
    with tempfile.TemporaryDirectory(prefix="jobgauge-bench-", dir=TMPFS) as folder:
        node = Node(folder, cpus=256)
        add_rails_and_packages(node)
        yield node, [add_job(node, FIRST_JOB_ID + number, processes)
                     for number in range(job_count)]
