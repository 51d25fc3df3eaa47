"""Drives floor.c."""
import contextlib
import resource
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from support.node import Job
from support.programs import BUILD

PROGRAM = BUILD / "benchmarks" / "bench-floor"
FILES_PER_JOB = 11
SPARE_DESCRIPTORS = 16


@dataclass
class Floor:
    processes: list[subprocess.Popen[bytes]]

    def cost(self, passes: int) -> float:
        """CPU seconds for one pass over all jobs, as the mean of up to 255 passes."""
        total = 0.0
        for process in self.processes:
            process.stdin.write(bytes([passes]))
            process.stdin.flush()
            total += float(process.stdout.readline())
        return total


def descriptor_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


@contextlib.contextmanager
def floor(jobs: list[Job]) -> Iterator[Floor]:
    """As many processes as it takes to keep every file open. They run one after another."""
    if not PROGRAM.exists():
        raise SystemExit(f"{PROGRAM} is missing; run make bench, or build with -DJOBGAUGE_TESTS=ON")
    share = (descriptor_limit() - SPARE_DESCRIPTORS) // FILES_PER_JOB
    folders = [job.file("") for job in jobs]
    with contextlib.ExitStack() as stack:
        yield Floor([
            stack.enter_context(subprocess.Popen([PROGRAM, *folders[first:first + share]],
                                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for first in range(0, len(folders), share)])
