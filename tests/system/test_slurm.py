"""The agent and the commands on a real kernel under real Slurm, checked against true values."""
import json
import subprocess
import tarfile

import pytest
from pytest import approx

from guest import command_line
from slurm import Job
from support.gpus import GIB, MIB, Process
from support.programs import Metrics, sample

pytestmark = pytest.mark.every_slurm
SHARES = {"solver": 1, "srun": 1, "half": 0.5, "quarter": 0.25}
OVERHEAD = 12 * MIB  # shells, page tables and, on v2, the steps' slurmstepd


def ids(lab):
    return {job.id for job in lab.jobs.values()}


def card_with(lab, minor):
    return next(card for card in lab.gpus.cards if card.minor == minor)


def settled(lab, metrics):
    """Whether the agent has had its regular look at every job since the job's workload began."""
    return metrics.jobs() == ids(lab) and all(
        metrics.labels("job_info", jobid=job.id).get("name")
        and metrics.value("job_memory_limit_bytes", jobid=job.id) for job in lab.jobs.values())


@pytest.fixture
def metrics(lab):
    lab.guest.run("sleep 1")  # the default --max-age
    return lab.agent.wait_for(lambda metrics: settled(lab, metrics))


def test_jobs_have_their_owner_name_and_allocation(lab, metrics):
    for role, job in lab.jobs.items():
        info = metrics.labels("job_info", jobid=job.id)
        assert (info["manager"], info["user"], info["queue"]) == ("slurm", job.user, "batch"), role
        assert info["name"] == job.name or role == "hostile"
        assert metrics.value("job_cpus", jobid=job.id) == job.cpus, role
        assert metrics.value("job_memory_limit_bytes", jobid=job.id) == job.limit * MIB, role


def test_cpu_time_is_the_kernels(lab):
    jobs = list(lab.jobs.values())
    before = lab.slurm.cpu_seconds(*jobs)
    lab.guest.run("sleep 1")
    metrics = lab.agent.metrics()
    for job, low, high in zip(jobs, before, lab.slurm.cpu_seconds(*jobs)):
        seconds = metrics.total("job_cpu_seconds_total", jobid=job.id)
        assert max(low, job.cpu_seconds) - 0.01 <= seconds <= high + 0.01, job.name
    solver = lab.jobs["solver"].id
    assert metrics.value("job_cpu_seconds_total", jobid=solver, mode="user") > 0


def test_memory_is_what_was_touched(lab, metrics):
    for role, job in lab.jobs.items():
        needed = (job.touched + (16 if role == "files" else 0)) * MIB  # /dev/shm cannot be dropped
        used = metrics.value("job_memory_used_bytes", jobid=job.id)
        assert needed <= used <= needed + OVERHEAD, role
        assert metrics.value("job_memory_charged_peak_bytes", jobid=job.id) >= needed, role


def test_page_cache_is_counted_apart(lab, metrics):
    cache = metrics.value("job_memory_cache_bytes", jobid=lab.jobs["files"].id)
    assert 63 * MIB <= cache <= 64 * MIB + OVERHEAD


def test_only_the_killed_process_counts_as_an_oom_kill(lab, metrics):
    kills = {role: metrics.value("job_oom_kills_total", jobid=job.id)
             for role, job in lab.jobs.items()}
    assert kills == {role: int(role == "oom") for role in lab.jobs}
    peak = metrics.value("job_memory_charged_peak_bytes", jobid=lab.jobs["oom"].id)
    assert peak == approx(64 * MIB, rel=0.02)


def test_held_gpus_are_the_ones_that_the_kernel_lets_the_job_open(lab, metrics):
    assert [len(lab.jobs[role].minors) for role in SHARES] == [2, 1, 1, 1]
    for role, job in lab.jobs.items():
        kind = "shard" if "shard" in (job.gres or "") else "physical"
        held = {labels["uuid"]: (labels["kind"], share)
                for labels, share in metrics.find("job_gpu_share", jobid=job.id)}
        assert held == {card_with(lab, minor).uuid: (kind, SHARES[role])
                        for minor in job.minors}, role


def test_gpus_are_counted_with_no_driver(lab):
    metrics = Metrics(lab.guest.run("jobgauge agent --once"))
    assert metrics.jobs() == ids(lab)
    assert not metrics.find("gpu_up")
    for role, share in SHARES.items():
        job = lab.jobs[role]
        assert metrics.value("job_gpus", jobid=job.id) == share * len(job.minors), role


def test_gpu_use_goes_to_the_job_of_the_process(lab):
    half, quarter, intruder = (lab.jobs[role] for role in ("half", "quarter", "files"))
    card = card_with(lab, half.minors[0])
    with lab.gpus.change():
        card.utilization = 80
        card.processes = [Process(half.pid, 4 * GIB, 50), Process(quarter.pid, 2 * GIB, 20),
                          Process(intruder.pid, GIB, 10)]
    try:
        metrics = lab.agent.wait_for(lambda metrics: metrics.value(
            "job_gpu_utilization_ratio", jobid=half.id) == approx(0.5))
    finally:
        with lab.gpus.change():
            card.utilization, card.processes = 0, []
    for job, memory, utilization in (half, 4, 0.5), (quarter, 2, 0.2), (intruder, 1, 0.1):
        on_card = {"jobid": job.id, "uuid": card.uuid}
        assert metrics.value("job_gpu_memory_used_bytes", **on_card) == memory * GIB
        assert metrics.value("job_gpu_utilization_ratio", **on_card) == approx(utilization)
    assert [labels["jobid"] for labels, value in metrics.find("job_gpu_trespass")
            if value] == [intruder.id]


def test_the_node_adds_its_jobs_up(lab, metrics):
    assert metrics.value("resource_capacity", resource="cpus") == 2
    assert metrics.value("resource_capacity", resource="gpus") == 4
    assert metrics.value("resource_allocated", resource="gpus") == 3.75
    assert metrics.value("resource_allocated", resource="mem") == MIB * sum(
        job.limit for job in lab.jobs.values())


def test_array_tasks_know_their_array(lab, metrics):
    snapshot = json.loads(lab.guest.get(lab.agent.URL + "/api/v1/snapshot"))
    jobs = {job["id"]: job for job in snapshot["jobs"]}
    array = lab.guest.run("squeue -h -o %F --name sweep | sort -u").strip()
    for index in 1, 2:
        job = jobs[lab.jobs[f"task{index}"].id]
        assert (job["array_id"], job["array_index"]) == (array, index)


def test_a_hostile_name_stays_text(lab, metrics):
    name = metrics.labels("job_info", jobid=lab.jobs["hostile"].id)["name"]
    assert name == 'a"b\\c d\ufffd[31m\ufffd'
    subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True, check=True)


def test_a_job_comes_and_goes(lab, metrics):
    job = lab.slurm.submit(Job("brief", "alice", 64, 10))
    try:
        lab.slurm.wait_ready(job)
        lab.agent.wait_for(lambda metrics: metrics.find("job_info", jobid=job.id, name="brief"))
    finally:
        lab.slurm.cancel(job)
    after = lab.agent.wait_for(lambda metrics: metrics.jobs() == ids(lab))
    assert f'jobid="{job.id}"' not in after.text
    assert lab.slurm.folder(job) not in lab.guest.run(f"ls -l /proc/{lab.agent.pid}/fd")


def test_an_ordinary_user_sees_every_job_in_top(lab):
    table = lab.guest.run_as("bob", "env", *lab.driver, "jobgauge", "top")
    assert "\x1b" not in table
    for role, job in lab.jobs.items():
        spellings = {job.id, *([f"{lab.jobs['task2'].id}_{role[-1]}"] if "task" in role else [])}
        rows = [row.split() for row in table.splitlines() if spellings & set(row.split()[:2])]
        assert len(rows) == 1 and job.user in rows[0], f"{role} in\n{table}"


def test_an_ordinary_user_can_run_gpus_and_doctor(lab):
    table = lab.guest.run_as("alice", "env", *lab.driver, "jobgauge", "gpus")
    assert table.count("H100") == 4 and lab.jobs["solver"].id in table
    findings = lab.guest.run_as("alice", "env", *lab.driver, "jobgauge", "doctor")
    assert "slurm" in findings.lower() and lab.guest.cgroup in findings


def test_a_capture_replays_on_the_host(lab, metrics, tmp_path):
    lab.guest.run(command_line("env", *lab.driver, "jobgauge", "capture", "/tmp/node.tar.gz"))
    lab.guest.run("cp /tmp/node.tar.gz /out")
    with tarfile.open(lab.guest.out / "node.tar.gz") as archive:
        archive.extractall(tmp_path)
    replay = sample(tmp_path)
    assert replay.jobs() == ids(lab)
    for role, job in lab.jobs.items():
        assert replay.labels("job_info", jobid=job.id) == metrics.labels("job_info", jobid=job.id)
        for name in "job_cpus", "job_memory_limit_bytes", "job_oom_kills_total":
            assert replay.value(name, jobid=job.id) == metrics.value(name, jobid=job.id), role
        assert replay.value("job_memory_used_bytes", jobid=job.id) == approx(
            metrics.value("job_memory_used_bytes", jobid=job.id), abs=2 * MIB), role
    for role in "solver", "srun":
        job = lab.jobs[role]
        assert replay.find("job_gpu_share", jobid=job.id) == metrics.find("job_gpu_share",
                                                                          jobid=job.id)


def test_an_added_unified_tree_changes_nothing(lab, metrics):
    """On v1 this makes a hybrid host; on v2, one whose tree is mounted twice."""
    place = "/sys/fs/cgroup/unified" if lab.guest.cgroup == "v1" else "/run/cgroup2"
    lab.guest.run(f"mkdir {place}; mount -t cgroup2 cgroup2 {place}")
    try:
        hybrid = Metrics(lab.guest.run("jobgauge agent --once"))
    finally:
        lab.guest.run(f"umount {place}")
    assert hybrid.jobs() == ids(lab)
    for job in lab.jobs.values():
        assert hybrid.value("job_memory_limit_bytes", jobid=job.id) == job.limit * MIB
        assert hybrid.total("job_cpu_seconds_total", jobid=job.id) >= job.cpu_seconds


def test_the_agent_had_nothing_to_warn_about(lab):
    # On a busy host an emulated squeue or scontrol really does miss its deadline.
    assert [line for line in lab.agent.log().splitlines()
            if "warning" in line and "gave no answer" not in line] == []
