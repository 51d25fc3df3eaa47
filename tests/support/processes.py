"""This machine's processes."""
import contextlib
import re
from pathlib import Path

from .programs import wait_until


def state(pid):
    """The letter that ps shows; Z also for one that has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def child_named(parent, name=""):
    """The pid of a child whose name starts so, or None."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            head, _, rest = stat.read_text().rpartition(") ")
            pid, _, title = head.partition(" (")
            if title.startswith(name) and int(rest.split()[1]) == parent:
                return int(pid)


def wait_for_work(pid, times=2):
    """Waits until a periodic process has woken, read files and gone back to sleep so often."""
    def reads():
        return re.search(r"syscr: (\d+)", Path(f"/proc/{pid}/task/{pid}/io").read_text())[1]
    for _ in range(times):
        before = reads()
        wait_until(lambda: reads() != before and state(pid) == "S", 90, "a sample")
