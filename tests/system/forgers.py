"""Jobs in the cluster whose texts imitate what Slurm prints, each with what it truly holds."""
import re
from dataclasses import dataclass, field

from guest import command_line

# Each node says which GPUs it lets the job open. After that only the first has more than an extern
# step, so that all which is known on node2 comes from the controller.
PROBE = "bash -c 'read -r < <(workload 1 0); echo $SLURM_JOB_ID $SLURMD_NODENAME $REPLY >>~/truth'"
TOUCHED = 20
HOLD = f"exec workload {TOUCHED} 1 >>~/truth"


@dataclass
class Holder:
    name: str
    user: str
    account: str
    limit: int  # MiB on each node
    share: float  # of each of its GPUs
    minors: dict = field(default_factory=dict)  # by node


def forged_record(jobid):
    """The end of one record and a whole other, which would give root all four GPUs."""
    held = ("\n   JOB_GRES=gpu:a100:4\n     Nodes=node[1-3] CPU_IDs=0-1 Mem=999 "
            "GRES=gpu:a100:4(IDX:0-3)\n   MinCPUsNode=1 MinMemoryCPU=999M")
    return (f"x{held}\n   StdOut=/dev/null\n\nJobId={jobid} JobName=forged\n"
            "   UserId=root(0) GroupId=root(0)\n   Priority=1 Nice=0 Account=forged QOS=normal\n"
            "   JobState=RUNNING Reason=None\n   SubmitTime=2026-01-01T00:00:00\n"
            f"   Partition=forged{held}\n\nJobId={jobid} JobName=y")


def start_forgers(guest):
    """Returns a Holder by the id of each job on node2, once all of them sleep."""
    jobs = {}
    guest.run("rm -f /home/*/truth")

    def submit(holder, *options, srun="srun", after=""):
        return guest.run_as(
            holder.user, "sbatch", "--parsable", *options, "--partition=shared",
            f"--job-name={holder.name}", f"--account={holder.account}", f"--mem={holder.limit}M",
            "--wrap", f"{srun} {PROBE}; {HOLD}{after}").strip()

    both = ["--nodelist=node[1-2]", "--nodes=2", "--output=/dev/null"]
    victim = Holder("train 50%", "alice", "physics", 70, 1)
    first = submit(victim, *both, "--gres=gpu:1", after="\n\n   Partition=scratch\n")
    jobs[first] = victim

    text = forged_record(first)
    folder = "/home/bob/" + text[:200].replace("/", "")
    guest.run_as("bob", "mkdir", "-p", folder)
    forger = Holder(text, "bob", "x userid=root(0)\n   partition=forged", 71, 1)
    jobs[submit(forger, *both[:2], "--gres=gpu:1", f"--comment={text}", f"--chdir={folder}",
                f"--output={text[:200].replace('/', '')}", after=f"\n{text}")] = forger

    # The last element has the id of the whole array, and its sibling imitates it.
    array = str(int(max(jobs)) + 1)
    name = forged_record(array)
    assert array == submit(Holder(name, "bob", "sweep", 72, 0.25), *both, "--gres=shard:1",
                           "--array=1-2")
    guest.wait(f"(($(squeue -h -t R -j {array} -o %A | wc -l) == 2))")
    for jobid in guest.run(f"squeue -h -j {array} -o %A").split():
        jobs[jobid] = Holder(name, "bob", "sweep", 72, 0.25)

    part = Holder("mixed", "alice", "physics", 73, 1)
    leader = submit(part, "--nodelist=node3", "--partition=shared", "--mem=70M",
                    "--output=/dev/null", ":", "--nodelist=node2", "--gres=gpu:1",
                    srun="srun --het-group=1")
    jobs[str(int(leader) + 1)] = part

    guest.wait(f"(($(cat /home/*/truth | grep -c ^ready) == {len(jobs)}))")
    truth = guest.run("cat /home/*/truth")
    for jobid, node, minors in re.findall(r"(\d+) (node\d) ready: pid \d+ gpus (.*)", truth):
        jobs[jobid if jobid in jobs else str(int(leader) + 1)].minors[node] = [
            int(minor) for minor in minors.split()]
    return jobs


def capture(guest, node, folder, *env):
    guest.run(command_line("on-node", node, "env", *env, "jobgauge", "capture",
                           "--scheduler-deadline", "2m", folder))
