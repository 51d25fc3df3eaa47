"""What jobs truly held, from two files that slurmctld writes by itself: its log, and its list of
finished jobs. The hub reads neither. The list lacks the first start of a job that was resized, so
job-mix notes that beforehand.
"""
import math
import re
from dataclasses import dataclass, field
from datetime import datetime, timezone

FINISHED, LOG = "/run/lab/logs/finished-jobs.txt", "/run/lab/logs/slurmctld.log"
STARTS = "/tmp/job-mix/starts"
SUSPENSION = re.compile(r"^\[(\S+)] _slurm_rpc_suspend\((suspend|resume)\) for (\d+) usec=(\d+)",
                        re.MULTILINE)
# Slurm starts a heterogeneous job's components in turn, and takes them back if one cannot start.
# They are then in its list of finished jobs, though nothing was launched.
TAKEN_BACK = re.compile(r"^\[(\S+)] .*Deallocate JobId=\S+\((\d+)\) due to hetjob start failure",
                        re.MULTILINE)


def list_finished_jobs(cluster):
    """Makes the controller keep that list from now on."""
    if "JobCompType" in cluster.guest.run("cat /etc/slurm/slurm.conf"):
        return
    cluster.daemons["slurmctld"].stop()
    cluster.guest.run(f"touch {FINISHED}\n"
                      f"printf 'JobCompType=jobcomp/filetxt\\nJobCompLoc={FINISHED}\\n' "
                      ">>/etc/slurm/slurm.conf")
    cluster.daemons["slurmctld"].start()
    cluster.guest.wait("[[ $(sinfo -h -p batch -o %t) == idle ]]")


def seconds(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


@dataclass
class Run:
    id: str
    account: str
    start: float
    end: float = None
    state: str = None
    sizes: list = field(default_factory=list)  # (from when, CPUs, GPUs)
    suspensions: list = field(default_factory=list)  # of two (earliest, latest) each

    def held(self, resource):
        """The least and the most seconds of CPUs (1) or GPUs (2). They differ only if the log
        leaves open in which second a suspension began or ended."""
        ends = [size[0] for size in self.sizes[1:]] + [self.end]

        def total(pauses):
            return sum(size[resource] * (end - size[0] - sum(
                max(0, min(end, resumed) - max(size[0], paused)) for paused, resumed in pauses))
                for size, end in zip(self.sizes, ends))
        return (total([(begin[0], end[1]) for begin, end in self.suspensions]),
                total([(begin[1], end[0]) for begin, end in self.suspensions]))


def runs_in(finished, log, starts, since):
    """job-mix ends each job's name with its GPUs on each node."""
    runs, resizing = [], {}
    for line in finished.splitlines():
        job = dict(re.findall(r"(\w+)=(\S*)", line))
        if job["NodeList"] in ("", "(null)") or job["StartTime"] in ("Unknown", "None"):
            continue
        start = seconds(job["StartTime"])
        if job["JobState"] == "RESIZING":
            start = int(starts[job["JobId"]])
        if start < since:
            continue
        run = resizing.pop(job["JobId"], None) or Run(job["JobId"], job["Account"], start)
        run.sizes.append((start, int(job["ProcCnt"]),
                          int(job["Name"].split("-")[-1]) * int(job["NodeCnt"])))
        run.end, run.state = seconds(job["EndTime"]), job["JobState"]
        if run.state == "RESIZING":
            resizing[run.id] = run
        else:
            runs.append(run)
    assert not resizing
    for time, job in TAKEN_BACK.findall(log):
        runs = [run for run in runs if not (
            run.id == job and run.state == "PENDING" and 0 <= seconds(time) - run.start < 3)]
    for time, what, job, microseconds in SUSPENSION.findall(log):
        logged = seconds(time)
        moment = math.floor(logged - int(microseconds) / 1e6 - 0.01), math.floor(logged)
        for run in runs:
            if run.id == job and moment[1] >= run.start and moment[0] <= run.end:
                if what == "suspend":
                    run.suspensions.append([moment, (run.end, run.end)])
                else:
                    run.suspensions[-1][1] = moment
    return runs


def true_runs(guest, since):
    starts = dict(map(str.split, guest.run(f"cat {STARTS}").splitlines()))
    log = guest.run(f"grep -e _suspend -e Deallocate {LOG}")
    return runs_in(guest.run(f"cat {FINISHED}"), log, starts, since)
