"""Every layout is found with no setting, and a job is who its cgroup and its uid say."""
import os
import shutil

import pytest

from support.node import BOOT_TIME, MIB, Job, Node
from support.programs import Agent, sample, sample_json

SLUID = "s5K1KKYAYG5D00"


def test_slurm_job_is_described_by_its_batch_step(any_node):
    any_node.slurm_job(7, user="bob")
    metrics = sample(any_node)
    assert metrics.labels("job_info") == {"manager": "slurm", "jobid": "7", "user": "bob",
                                          "account": "physics", "queue": "batch", "name": "solver"}
    assert metrics.value("job_cpus") == 2
    assert metrics.log == ""


def test_several_slurmd_and_their_prefixes(any_node):
    any_node.slurm_job(1)
    any_node.slurm_job(2, node="n1")
    any_node.slurm_job(3, node="n_2")
    assert sample(any_node).jobs() == {"1", "2", "3"}


def test_one_job_under_two_slurmd_is_one_sum_that_never_falls(any_node):
    first = any_node.slurm_job(5, node="a", user_seconds=10)
    any_node.slurm_job(5, node="b", user_seconds=20)
    with Agent(any_node) as agent:
        metrics = agent.metrics()
        assert metrics.value("job_cpu_seconds_total", mode="user") == 30
        assert metrics.value("job_cpus") == 4
        first.remove()
        metrics = agent.wait_for(lambda metrics: metrics.value("job_cpus") == 2)
        assert metrics.value("job_cpu_seconds_total", mode="user") == 30


def test_sluid_takes_its_id_from_roots_slurmstepd_alone(node):
    job = node.slurm_job(3385, folder=SLUID, batch=False)
    job.process("step_0/user/task_0", {"SLURM_JOB_ID": 1}, title="slurmstepd: [2.0]", pid=7)
    job.process("step_0/user/slurm", {"SLURM_JOB_ID": 1}, title="slurmstepd: [3.0]", pid=8)
    for pid in (7, 8):
        (node.root / f"proc/{pid}/stat").write_text(f"{pid} (x) S 1 {'0 ' * 17}1 0\n")
    assert sample(node).jobs() == {"3385"}


def test_sluid_without_a_title_keeps_its_own_name(node):
    Job(node, f"system.slice/slurmstepd.scope/{SLUID}", "alice").process("step_0/user/task_0")
    assert sample(node).jobs() == {SLUID}


def test_another_slice_and_folders_that_are_no_jobs(node):
    Job(node, "hpc.slice/slurmstepd.scope/job_9", "alice").process("step_0/user/task_0")
    for name in ("system", "slurmd", "job_", "job_1x", "s5K1KKYAYG5D0I"):
        Job(node, f"hpc.slice/slurmstepd.scope/{name}", "root").process()
    Job(node, "user.slice/slurmstepd.scope/job_10", "bob").process()
    assert sample(node).jobs() == {"9"}


def test_environment_changes_neither_id_nor_user(any_node):
    any_node.slurm_job(7, user="bob", variables={"SLURM_JOB_ID": 8, "SLURM_JOB_USER": "alice"})
    any_node.lsf_job(9, user="bob", variables={"LSB_JOBID": 7, "LSB_BATCH_JID": 7, "USER": "root"})
    found = {(labels["manager"], labels["jobid"], labels["user"])
             for labels, _ in sample(any_node).find("job_info")}
    assert found == {("slurm", "7", "bob"), ("lsf", "9", "bob")}


def test_roots_own_job_and_a_user_without_a_name(node):
    node.slurm_job(1, user="root")
    node.slurm_job(2, user="bob")
    (node.root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    metrics = sample(node)
    assert metrics.labels("job_info", jobid=1)["user"] == "root"
    assert metrics.labels("job_info", jobid=2)["user"] == "2002"


def test_roots_helpers_are_not_the_owner(node):
    node.slurm_job(1, batch=False)
    assert sample(node).labels("job_info")["user"] == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can hand a folder to a user")
def test_owner_of_the_task_folder_is_the_last_resort(node):
    os.chown(node.slurm_job(1, batch=False).file("step_extern/user/task_0"), 2002, 2002)
    assert sample(node).labels("job_info")["user"] == "bob"


def test_hard_process_name_and_array_fields(node):
    job = node.slurm_job(11, batch=False)
    job.end_processes()
    job.process("step_batch/user/task_0", name="a) R 1 (b", variables={
        "SLURM_JOB_ID": 11, "SLURM_ARRAY_JOB_ID": 10, "SLURM_ARRAY_TASK_ID": 0})
    found, = sample_json(node)["jobs"]
    assert (found["array_id"], found["array_index"], found["start"]) == ("10", 0, BOOT_TIME + 501)


@pytest.mark.parametrize("name, shown", [
    ('say "hi" \\ back', 'say "hi" \\ back'),
    ("two\nlines\r\t.", "two lines  ."),
    ("\x1b[2J\x9b\u202e", "\ufffd[2J\ufffd\ufffd"),
    (b"caf\xe9 \xff", "caf\ufffd \ufffd"),
    ("é" * 3000, "é" * 64),
], ids=["quotes", "lines", "escapes", "bytes", "long"])
def test_job_name_stays_text(node, name, shown):
    node.slurm_job(1, variables={"SLURM_JOB_NAME": name})
    assert sample(node).labels("job_info")["name"] == shown
    assert sample_json(node)["jobs"][0]["name"] == shown


def test_a_folder_that_slurm_left_in_one_tree_is_no_job(tmp_path):
    node = Node(tmp_path, version=1)
    node.slurm_job(1)
    ended = node.slurm_job(2)
    ended.end_processes()
    ended.mounts = [mount for mount in ended.mounts if mount != "freezer"]
    ended.remove()
    assert sample(node).jobs() == {"1"}


def test_lsf_jobs_arrays_and_stale_folders(any_node):
    any_node.lsf_job(42, slots=3)
    any_node.lsf_job("43[2]", user="bob")
    any_node.lsf_job(44, running=False)
    any_node.lsf_job(42, stamp="17.1780000000", running=False)
    any_node.lsf_job(45, top="system.slice/lsfd.service/lsf")
    metrics = sample(any_node)
    assert metrics.jobs() == {"42", "43[2]", "45"}
    assert metrics.labels("job_info", jobid="43[2]") == {
        "manager": "lsf", "jobid": "43[2]", "user": "bob", "account": "physics", "queue": "normal",
        "name": "solver"}
    assert metrics.value("job_cpus", jobid=42) == 3
    assert metrics.value("job_cpu_seconds_total", jobid=42, mode="user") == 3
    assert metrics.log == ""


def test_lsf_folders_of_one_job_share_its_slots(any_node):
    any_node.lsf_job(42, slots=3)
    any_node.lsf_job(42, slots=3, stamp="301.1790000600")
    metrics = sample(any_node)
    assert metrics.value("job_cpu_seconds_total", mode="user") == 6
    assert metrics.value("job_cpus") == 3


@pytest.mark.parametrize("variables, cpus", [
    ({"LSB_MCPU_HOSTS": "n1 42 b 41 "}, 42),
    ({"LSB_MCPU_HOSTS": "n10 5 n1.example.com 2 n1.example.com 1"}, 3),
    ({"LSB_MCPU_HOSTS": None, "LSB_HOSTS": "n1 n1 n11"}, 2),
    ({"LSB_MCPU_HOSTS": "n10 5"}, None),
])
def test_lsf_counts_slots_and_never_the_cpuset(node, variables, cpus):
    node.lsf_job(1, variables=variables, cpuset="0-7")
    assert sample(node).value("job_cpus") == cpus


def test_lsf_takes_the_lower_of_the_jobs_and_the_leafs_limit(node):
    node.write(node.lsf_job(1, limit=None).file("leaf/memory.max"), f"{64 * MIB}\n")
    assert sample(node).value("job_memory_limit_bytes") == 64 * MIB


def test_hybrid_host_is_located_from_the_mount_table(tmp_path):
    node = Node(tmp_path, version=1, mount="cgroup")
    node.lsf_job(1)
    table = (node.root / "proc/self/mountinfo").read_text()
    node.write("proc/self/mountinfo", table + "9 1 0:9 / /cgroup/v\\0402 rw - cgroup2 none rw\n")
    node.write("cgroup/v 2/lsf/cluster1/job.1.300.1790000500/cpu.pressure",
               "some avg10=0.00 avg60=0.00 avg300=0.00 total=1500000\n")
    metrics = sample(node)
    assert metrics.value("job_memory_used_bytes") == 100 * MIB
    assert metrics.value("job_pressure_seconds_total", resource="cpu") == 1.5


def test_v1_job_in_a_single_controller(tmp_path):
    node = Node(tmp_path, version=1)
    job = node.slurm_job(1)
    for mount in set(job.mounts) - {"memory"}:
        shutil.rmtree(job.file("", mount))
    metrics = sample(node)
    assert metrics.value("job_memory_used_bytes") == 100 * MIB
    assert not metrics.find("job_cpu_seconds_total")


@pytest.mark.parametrize("interval", ["100ms", "1h"])
def test_jobs_come_and_go_under_a_running_agent(any_node, interval):
    with Agent(any_node, "--interval", interval) as agent:
        assert agent.metrics().jobs() == set()
        jobs = [any_node.slurm_job(1), any_node.lsf_job(2)]
        agent.wait_for(lambda metrics: len(metrics.find("job_memory_used_bytes")) == 2
                       and len(metrics.find("job_info", user="alice", name="solver")) == 2)
        for job in jobs:
            job.remove()
        agent.wait_for(lambda metrics: metrics.value("node_jobs") == 0)


def test_lsf_job_ends_with_its_last_process(any_node):
    job = any_node.lsf_job(1)
    with Agent(any_node) as agent:
        agent.wait_for(lambda metrics: metrics.jobs() == {"1"})
        job.end_processes()
        agent.wait_for(lambda metrics: not metrics.jobs())


def test_a_process_that_hangs_holds_up_no_other_job(node):
    for jobid in range(1, 4):
        environ = node.root / f"proc/{node.slurm_job(jobid).pid}/environ"
        environ.unlink()
        os.mkfifo(environ)
    node.slurm_job(4)
    with Agent(node) as agent:
        metrics = agent.wait_for(lambda metrics: metrics.jobs() == {"4"})
        assert len(metrics.find("job_memory_used_bytes")) == 4


def test_jobs_past_the_limit_are_refused_clearly(node):
    scope = node.root / "sys/fs/cgroup/system.slice/slurmstepd.scope"
    for jobid in range(1, 16384 + 4):
        (scope / f"job_{jobid}").mkdir(parents=True)
    metrics = sample(node, "--no-scheduler-commands", timeout=240)
    assert (metrics.value("node_jobs"), metrics.value("node_jobs_refused")) == (16384, 3)
    assert metrics.log.count("limit of 16384 jobs") == 1
