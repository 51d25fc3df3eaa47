"""Stand-ins for the commands that an agent asks Slurm with, and the check of what it learnt."""
import shlex

from support.node import MIB

MARK = "@MARK@"  # in a saved output, where the caller's secret belongs
# Sets mark to the secret that the caller has put into a format.
FIND_MARK = ("mark=$(echo $SQUEUE_FORMAT2$SLURM_TIME_FORMAT | "
             "sed -n 's/^[^|]*\\(|[[:alnum:]]*\\).*/\\1/p')")


def replaying(node, outputs):
    """The environment for commands that print the outputs, given by their command lines. Each run
    is logged in the node's file runs."""
    for command in "squeue", "scontrol", "sinfo":
        cases = "".join(
            f"{shlex.quote(line)}) file={node.write(f'outputs/{number}', text)};;\n"
            for number, (line, text) in enumerate(outputs.items()))
        path = node.command(command, f"""
            echo "{command} $*" >>{node.root}/runs
            case "{command} $*" in {cases} *) echo 'Invalid job id specified' >&2; exit 1;; esac
            {FIND_MARK}
            LC_ALL=C sed "s/{MARK}/$mark/g" $file""")
    return {"PATH": path}


def assert_true_holdings(metrics, jobs, node, cards):
    """jobs has the fields of a Holder (tests/system/forgers.py) by each id."""
    minors = {card.uuid: card.minor for card in cards}
    here = {jobid: job for jobid, job in jobs.items() if node in job["minors"]}
    assert metrics.jobs() == set(here)
    for jobid, job in here.items():
        info = metrics.labels("job_info", jobid=jobid)
        assert (info["user"], info["queue"]) == (job["user"], "shared")
        for label in "name", "account":
            assert info[label] == job[label].replace("\n", " ")[:128]
        assert metrics.value("job_cpus", jobid=jobid) == 1
        assert metrics.value("job_memory_limit_bytes", jobid=jobid) == job["limit"] * MIB
        assert {minors[labels["uuid"]]: share
                for labels, share in metrics.find("job_gpu_share", jobid=jobid)} == {
            minor: job["share"] for minor in job["minors"][node]}, jobid
