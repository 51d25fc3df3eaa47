"""A job runs again in the cgroup that its run before has left behind."""
import os
import shutil
import time

import pytest

from support.messages import RESUMED, Part, Sender
from support.node import BOOT_TIME, MIB, Node
from support.programs import Agent

CONTAINER = "container_1410901177871_0001_01_000005"
MESOS = "0b3a1c52-7d3e-4f10-9a77-52c1e0a4b6d9"
FIRST = {"user_seconds": 100, "system_seconds": 0, "anon": 400 * MIB, "cache": 0, "oom_kills": 1,
         "read": 5000}


def slurm_run(job, restarts, **variables):
    job.step("batch", {"SLURM_RESTART_COUNT": restarts, **variables})


def wait_restarts(hub, restarts, **values):
    return hub.wait_job(7, lambda record: record["run"] == restarts + 1 and all(
        record[key] == value for key, value in values.items()))


def empty(job, agent=None):
    job.end_processes()
    job.set(anon=0, peak=FIRST["anon"])
    if agent:
        time.sleep(1.5)  # as a scheduler takes to start a job again


def runs(hub, *keys):
    return [tuple(record[key] for key in keys)
            for record in sorted(hub.jobs(), key=lambda record: record["run"])]


@pytest.mark.parametrize("restart", [None, "while-empty", "in-the-second-run", "over-the-requeue"])
def test_each_run_of_a_slurm_job_has_its_own_name_and_use(any_node, hub, restart):
    agent = hub.agent(any_node)

    def restart_at(moment, meanwhile=lambda: None):
        nonlocal agent
        if restart == moment:
            agent.stop()
        meanwhile()
        if restart == moment:
            agent = hub.agent(any_node)

    def requeue():
        empty(job, agent)
        restart_at("while-empty")
        job.set(limit=256 * MIB, cpuset="0-3")
        slurm_run(job, 1, SLURM_JOB_NAME="second")
        job.set(user_seconds=120, anon=50 * MIB, read=5300)
    try:
        job = any_node.slurm_job(7, **FIRST)
        wait_restarts(hub, 0, cpu_seconds=100, name="solver")
        restart_at("over-the-requeue", requeue)
        wait_restarts(hub, 1, cpu_seconds=20)
        restart_at("in-the-second-run")
        job.set(user_seconds=130)
        wait_restarts(hub, 1, cpu_seconds=30)
        if restart in (None, "while-empty"):
            assert agent.metrics().total("job_cpu_seconds_total") == 30
            assert agent.metrics().labels("job_info")["name"] == "second"
        job.remove()
        hub.wait_ended(7, run=2)
    finally:
        agent.stop()
    assert runs(hub, "name", "cpus", "memory_limit_bytes", "cpu_seconds", "oom_kills",
                "disk_read_bytes", "memory_peak_bytes") == [
        ("solver", 2, 512 * MIB, 100, 1, 5000, 400 * MIB),
        ("second", 4, 256 * MIB, 30, 0, 300, 50 * MIB)]


@pytest.mark.parametrize("make, name", [
    ("lsf_job", 7), ("pbs_job", "7.server"), ("yarn_container", CONTAINER),
    ("mesos_container", MESOS), ("plain_cgroup", "box/7")])
@pytest.mark.parametrize("watched", [True, False], ids=["watched", "agent-down"])
def test_under_every_other_scheduler(any_node, hub, make, name, watched):
    def begin_now():
        """So that the next process has the present as its start."""
        booted = int(time.time()) - (50001 + any_node.next_pid) // os.sysconf("SC_CLK_TCK")
        stat = any_node.root / "proc/stat"
        stat.write_text(stat.read_text().replace(str(BOOT_TIME), str(booted - 1)))

    def wait_runs(*expected):
        hub.wait_job(hub.jobs()[0]["id"], lambda _: runs(hub, "cpu_seconds") == [*zip(expected)])

    def requeue():
        empty(job, True)
        job.process(getattr(job, "leaf", ""))
        job.set(user_seconds=101)
    any_node.plain_cgroup("box/idle", user_seconds=0, system_seconds=0).end_processes()
    with hub.agent(any_node, "--jobs-under", "box") as agent:
        job = getattr(any_node, make)(name, **FIRST)
        agent.wait_for(lambda _: runs(hub, "cpu_seconds") == [(100,)])
        if watched:
            requeue()
            wait_runs(100, 1)
    if not watched:
        time.sleep(2)
        requeue()
        begin_now()
    with hub.agent(any_node, "--jobs-under", "box"):
        job.set(user_seconds=102)
        wait_runs(100, 2)


@pytest.mark.parametrize("make", ["slurm_job", "lsf_job"])
def test_an_agent_with_no_hub_counts_from_what_it_found_left_behind(any_node, make):
    job = getattr(any_node, make)(7, **FIRST)
    empty(job)
    with Agent(any_node) as agent:
        job.process()
        job.set(user_seconds=105)
        metrics = agent.wait_for(lambda metrics: metrics.total("job_cpu_seconds_total") == 5)
    assert metrics.value("job_memory_charged_peak_bytes") is None


@pytest.mark.parametrize("peak, likely", [(400, 50), (480, 480)], ids=["below", "above"])
def test_a_spike_between_samples_stays_within_the_second_runs_bounds(any_node, hub, peak, likely):
    """One below the first run's peak leaves no trace in the kernel's, and may be as high."""
    with hub.agent(any_node) as agent:
        job = any_node.slurm_job(7, **FIRST)
        wait_restarts(hub, 0, cpu_seconds=100, name="solver")
        empty(job, agent)
        slurm_run(job, 1)
        job.set(user_seconds=101, anon=50 * MIB, peak=peak * MIB)
        record = wait_restarts(hub, 1, cpu_seconds=1, memory_peak_bytes=likely * MIB)
    assert record["memory_peak_least_bytes"] == 50 * MIB
    assert record["memory_peak_most_bytes"] == peak * MIB


@pytest.mark.parametrize("left", ["freezer", "cpu,cpuacct", "memory"])
def test_on_v1_only_some_trees_are_left_behind(tmp_path, hub, left):
    node = Node(tmp_path / "node", version=1)
    with hub.agent(node):
        job = node.slurm_job(7, **FIRST)
        wait_restarts(hub, 0, cpu_seconds=100, name="solver")
        job.end_processes()
        for mount in set(job.mounts) - {left}:
            shutil.rmtree(job.file("", mount))
        hub.wait_ended(7)
        time.sleep(0.3)  # for the other trees' going to be seen
        start = 100 if left == "cpu,cpuacct" else 0
        job.make_folder("")
        slurm_run(job, 1, SLURM_JOB_NAME="second")
        job.set(user_seconds=start + 150)
        wait_restarts(hub, 1, cpu_seconds=150, name="second")
    assert runs(hub, "cpu_seconds") == [(100,), (150,)]


def test_a_pause_within_a_run_makes_no_other(hub):
    """On one node for a moment, and on a second node for long, while the first goes on."""
    start, first, second = int(time.time()) - 900, Sender(hub, "n1"), Sender(hub, "n2")

    def part(begin, flags=0):
        return Part(7, start + begin, manager="openpbs", flags=flags)
    first.end(start + 5, part(0).at(start + 5, cpu_seconds=1))
    first.sample(start + 10, part(5.5, RESUMED).at(start + 10, cpu_seconds=2))
    second.end(start + 20, part(10).at(start + 20, cpu_seconds=4))
    second.end(start + 200, part(100, RESUMED).at(start + 200, cpu_seconds=8))
    assert runs(hub, "cpu_seconds") == [(15,)]


def test_a_description_that_comes_late_still_parts_the_runs(hub):
    start, sender = int(time.time()) - 900, Sender(hub)
    first = Part(7, start, restarts=0)
    sender.sample(start + 100, first.at(start + 100, cpu_seconds=100))
    second = Part(7, start + 500, key=first.key, before=None)
    sender.sample(start + 500, second.at(start + 500, cpu_seconds=700))
    sender.sample(start + 510, second.at(start + 510, cpu_seconds=720, restarts=1, before=40))
    sender.end(start + 520, second.at(start + 520, cpu_seconds=730))
    # Its 2 CPUs can have used only 100 s of the 620 s that nobody saw.
    assert runs(hub, "wall_seconds", "cpu_seconds") == [(100, 100), (60, 110)]
