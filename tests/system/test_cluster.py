"""Three real Slurm nodes, each with its agent, and the hub that puts their parts together."""
import pytest

from cluster import NODES
from support.node import MIB

pytestmark = pytest.mark.every_slurm


def cpu_seconds(cluster, below):
    """The kernel's count for these cgroups below each node's scope, added up."""
    lines = cluster.guest.run(f"head -qn1 /sys/fs/cgroup/system.slice/*.scope/{below}/cpu.stat")
    return sum(map(int, lines.split()[1::2])) / 1e6


def test_a_job_on_three_nodes_is_one_record_of_its_true_use(cluster):
    scopes_before = cpu_seconds(cluster, ".")
    # The ranks touch 20, 40 and 60 MiB, and spin for 1, 2 and 3 s.
    rank = "n=$((SLURM_NODEID + 1)); exec workload $((20 * n)) $n"
    job = cluster.submit("alice", f"srun bash -c '{rank}'", "--nodes=3", "--mem=100M",
                         "--gres=gpu:1", "--output=wide.out", "--job-name=wide")
    try:
        cluster.guest.wait("(($(grep -cs ^ready /home/alice/wide.out) == 3))")
        for n, agent in enumerate(cluster.agents.values(), 1):
            metrics = agent.wait_for(lambda metrics: metrics.value("job_gpus", jobid=job) == 1 and (
                metrics.value("job_memory_used_bytes", jobid=job) >= 20 * n * MIB))
            assert metrics.jobs() == {job}
            assert metrics.find("job_info", user="alice", name="wide", queue="batch")
            assert metrics.value("job_memory_used_bytes") < 20 * (n + 1) * MIB
        cluster.guest.run("sleep 3")  # for a periodic sample
        so_far = cpu_seconds(cluster, "*/step_0/..")
    finally:
        cluster.cancel_all()
    record = cluster.final_record(job)
    assert (record["state"], record["nodes"], record["coverage"]) == ("cancelled", NODES, 1)
    assert (record["cpus"], record["gpus"]) == (3, 3)
    # Slurm's own work of ending the steps comes on top, and the scopes have counted that too.
    assert 6 <= so_far <= record["cpu_seconds"] + 0.2
    assert record["cpu_seconds"] <= cpu_seconds(cluster, ".") - scopes_before


def test_a_job_keeps_its_record_while_each_daemon_is_stopped_and_started(cluster):
    job = cluster.submit("bob", "touch begun; until [[ -e go ]]; do sleep 2; done; exit 3",
                         "--nodelist=node2", "--mem=50M", "--output=/dev/null")
    try:
        cluster.guest.wait("[[ -e /home/bob/begun ]]")
        for name, signal in {"hub": "KILL", "agent-node2": "KILL", "slurmdbd": "TERM",
                             "slurmctld": "TERM", "slurmd-node2": "TERM"}.items():
            cluster.daemons[name].stop(signal)
            cluster.daemons[name].start()
    finally:
        cluster.start_stopped()
        cluster.guest.run("touch /home/bob/go")
        cluster.wait_idle()
    record = cluster.final_record(job)
    assert (record["user"], record["nodes"], record["run"]) == ("bob", ["node2"], 1)
    assert (record["state"], record["exit_code"]) == ("failed", 3)
    assert record["cpu_seconds"] > 0
