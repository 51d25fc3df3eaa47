"""What another process costs."""
import os
import re
import time
from pathlib import Path

from support.programs import wait_until


def cpu_seconds(pid: int) -> float:
    """Of all its threads, ended ones too. The id is the one that clock_getcpuclockid gives."""
    return time.clock_gettime_ns(~pid << 3 | 2) / 1e9


def cpu_seconds_at_rest(pid: int) -> float:
    """The kernel brings the clock of a running thread up to date only at each timer tick."""
    stat = Path(f"/proc/{pid}/stat")
    wait_until(lambda: stat.read_text().rpartition(") ")[2][0] != "R", what="the process to rest")
    return cpu_seconds(pid)


def _status_mib(pid: int, key: str) -> float:
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def resident_mib(pid: int) -> float:
    return _status_mib(pid, "VmRSS")


def peak_resident_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def inotify_watches(pid: int) -> int:
    return sum(Path(f"/proc/{pid}/fdinfo/{fd.name}").read_text().count("inotify wd:")
               for fd in Path(f"/proc/{pid}/fd").iterdir() if "inotify" in os.path.realpath(fd))
