"""What jobgauge run adds to the CPU time of a 10 s job

The cost is all CPU time that the kernel charges to jobgauge run and its descendants, less what the
job says that it has used itself. So a busy machine does not blur it.
"""
import os
import subprocess
import sys

from harness.report import print_table, print_target
from support.programs import JOBGAUGE, environment

SECONDS = 10
# Arguments: processes, MiB for each, seconds. Together they keep one CPU busy.
JOB = """
import os, resource, sys, time
processes, mib, seconds = map(int, sys.argv[1:])
end = time.monotonic() + seconds
for _ in range(processes - 1):
    if os.fork() == 0:
        block = b"x" * (mib << 20)
        time.sleep(max(end - time.monotonic(), 0))
        os._exit(0)
block = b"x" * (mib << 20)
while time.monotonic() < end:
    pass
del block
for _ in range(processes - 1):
    os.wait()
print(sum(sum(resource.getrusage(who)[:2])
          for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)), flush=True)
os._exit(0)
"""


def measure(processes: int, mib: int) -> tuple[float, float]:
    """The job's CPU seconds, and those added."""
    with subprocess.Popen([JOBGAUGE, "run", "--", sys.executable, "-Sc", JOB, str(processes),
                           str(mib), str(SECONDS)], env=environment(), stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        own = float(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    return own, usage.ru_utime + usage.ru_stime - own


def run(_) -> None:
    results = {f"{processes} of {mib} MiB": measure(processes, mib)
               for processes, mib in ((1, 500), (8, 100), (128, 2))}
    print_table([("Processes", "Job's CPU", "Added", "Ratio"),
                 *((name, f"{own:.1f} s", f"{added * 1000:.0f} ms", f"{added / own:.2%}")
                   for name, (own, added) in results.items())])
    print_target("CPU added, at worst", max(100 * added / own for own, added in results.values()),
                 1, "%")
