"""Real Slurm jobs in the guest, each with what it truly holds and uses."""
import re
from dataclasses import dataclass, field

from guest import command_line
from support.node import USERS

HOSTILE_NAME = 'a"b\\c\nd\x1b[31m\udcff'  # ends in a byte that is not UTF-8


@dataclass
class Job:
    name: str
    user: str
    limit: int  # MiB
    touched: int  # MiB
    cpu_seconds: float = 0  # of its workload; shells and start-up come on top
    cpus: int = 1
    gres: str = None
    before: str = ""  # shell text in front of the workload's command
    srun: bool = False  # started by srun alone, with no batch step
    id: str = None
    folder: str = None  # of its cgroup, once Slurm.folder() has been asked
    pid: int = None  # of its workload
    minors: list = field(default_factory=list)  # of the GPUs that its workload can open

    def options(self):
        return [f"--job-name={self.name}", f"--mem={self.limit}M", f"--cpus-per-task={self.cpus}",
                "--output=%j.out", *([f"--gres={self.gres}"] if self.gres else [])]

    def script(self):
        return f"{self.before} workload {self.touched} {self.cpu_seconds}"


class Slurm:
    def __init__(self, guest):
        self.guest = guest

    def submit(self, job):
        if job.srun:
            self.guest.start("/var/log/srun.log", "as-user", job.user, "srun", "-n1",
                             *job.options(), *job.script().split())
            query = command_line("squeue", "-h", "-o%A", "--name", job.name)
            self.guest.wait(f"[[ $({query}) ]]")
            job.id = self.guest.run(query).strip()
        else:
            job.id = self._sbatch(job)
        return job

    def submit_array(self, *tasks):
        """The tasks are alike, but for touched: 20 MiB times their index, which starts at 1."""
        script = f"workload $((SLURM_ARRAY_TASK_ID * 20)) {tasks[0].cpu_seconds}"
        array = self._sbatch(tasks[0], f"--array=1-{len(tasks)}", script=script)
        query = f"squeue -h -r -t R -j {array} -o '%K %A'"
        self.guest.wait(f"(($({query} | wc -l) == {len(tasks)}))")
        for line in self.guest.run(query).splitlines():
            index, jobid = line.split()
            tasks[int(index) - 1].id = jobid
        return array

    def _sbatch(self, job, *options, script=None):
        return self.guest.run_as(job.user, "sbatch", "--parsable", *job.options(), *options,
                                 "--wrap", script or job.script()).strip()

    def wait_ready(self, *jobs):
        """Waits until the workloads have done their work, and notes what they say."""
        for job in jobs:
            output = f"/home/{job.user}/{job.id}.out"
            self.guest.wait(f"grep -qs ^ready {output}")
            pid, minors = re.search(r"ready: pid (\d+) gpus(.*)",
                                    self.guest.run(f"cat {output}")).groups()
            job.pid, job.minors = int(pid), [int(minor) for minor in minors.split()]

    def folder(self, job):
        """The name of a running job's cgroup, which from Slurm 26.05 is its SLUID."""
        if not job.folder and self.guest.release < "26.05":
            job.folder = f"job_{job.id}"
        elif not job.folder:
            rows = self.guest.run(f"squeue -h -j {job.id} -O JobID,SLUID")
            job.folder = dict(map(str.split, rows.splitlines()))[job.id]
        return job.folder

    def cgroup(self, job, controller):
        if self.guest.cgroup == "v2":
            return f"/sys/fs/cgroup/system.slice/node1_slurmstepd.scope/{self.folder(job)}"
        return f"/sys/fs/cgroup/{controller}/slurm_node1/uid_{USERS[job.user]}/job_{job.id}"

    def cpu_counter(self, job):
        """The file whose first line ends in the job's CPU time, and its units in a second."""
        v2 = self.guest.cgroup == "v2"
        file, per_second = ("cpu.stat", 1e6) if v2 else ("cpuacct.usage", 1e9)
        return f"{self.cgroup(job, 'cpuacct')}/{file}", per_second

    def cpu_seconds(self, *jobs):
        """The kernel's own count for each job."""
        files, units = zip(*map(self.cpu_counter, jobs))
        lines = self.guest.run(command_line("head", "-qn1", *files))
        return [int(line.split()[-1]) / units[0] for line in lines.splitlines()]

    def cancel(self, job):
        cgroup = self.cgroup(job, "memory")
        self.guest.run(f"scancel {job.id}")
        self.guest.wait(f"[[ ! -e {cgroup} && ! $(squeue -h -j {job.id}) ]]")


def start_mix(slurm):
    """Fills the node's GPUs with one job of each kind. Returns them, by role, once they sleep."""
    jobs = {
        "solver": Job("solver", "alice", 400, 200, 3, cpus=2, gres="gpu:2"),
        "srun": Job("interactive", "bob", 150, 50, 1, gres="gpu:1", srun=True),
        "half": Job("shard-a", "alice", 100, 30, gres="shard:2"),
        "quarter": Job("shard-b", "bob", 100, 10, gres="shard:1"),
        "oom": Job("survivor", "alice", 64, 8, before="workload 200 0;"),
        "files": Job("files", "alice", 200, 5, before="""
            dd if=/dev/zero of=/scratch/alice bs=1M count=64 conv=fsync status=none
            dd if=/dev/zero of=/dev/shm/alice bs=1M count=16 status=none;"""),
        "hostile": Job(HOSTILE_NAME, "bob", 64, 12),
        "liar": Job("liar", "bob", 64, 16, before="exec env SLURM_JOB_ID=1001 SLURM_JOBID=1001 "
                    "SLURM_JOB_USER=alice SLURM_JOB_UID=2001 USER=alice LOGNAME=alice"),
    }
    for job in jobs.values():
        slurm.submit(job)
    jobs.update({f"task{n}": Job("sweep", "bob", 100, 20 * n, 1) for n in (1, 2)})
    slurm.submit_array(jobs["task1"], jobs["task2"])
    slurm.wait_ready(*jobs.values())
    return jobs
