"""A long outage of the hub, a hub that cannot listen, and machines that share a name."""
import contextlib
import signal
import sqlite3
import time

import pytest

from support.gpus import Card, Gpus, Process
from support.messages import SAMPLE, Part, Sender, node_gpu
from support.node import Node
from support.programs import jobgauge, wait_until

BOOT_ID = "proc/sys/kernel/random/boot_id"


def wait_thinned(agent, count):
    enough = agent.metrics().value("spool_dropped_total", kind="sample") + count
    agent.wait_for(lambda now: now.value("spool_dropped_total", kind="sample") > enough, 60)


def line_of(hub, jobid, name, points):
    series = hub.json(f"/api/v1/jobs/{jobid}/series?points={points}")["series"]
    return next((one["mean"] for one in series if one["name"] == name and not one["node"]), None)


def warnings(server):
    return [line for line in server.log().splitlines() if "warning: " in line]


@pytest.mark.parametrize("reboot", [True, False], ids=["reboot", "restart"])
def test_an_agents_last_totals_outlive_a_spool_that_fills_after_it(node, hub, tmp_path, reboot):
    gpus = Gpus(tmp_path, Card(utilization=50))
    small = "--spool-size", "16K", "--interval", "20ms"
    hub.stop()
    job = node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"}, user_seconds=77, system_seconds=0)
    with gpus.change():
        gpus[0].processes = [Process(job.pid)]
    with hub.agent(node, *small, env=gpus.env) as agent:
        agent.wait_for(lambda metrics: metrics.find("job_gpu_utilization_ratio"))
        began = time.time()
        wait_thinned(agent, 60)
        busy_for = time.time() - began
        agent.kill()
    with gpus.change():
        gpus[0].processes, gpus[0].utilization = [], 0
    if reboot:
        job.remove()
        node.write(BOOT_ID, "second\n")
    with hub.agent(node, *small, env=gpus.env) as agent:
        wait_thinned(agent, 150)
        assert agent.metrics().value("spool_dropped_total", kind="ends") == 0
        if not reboot:
            job.remove()
    hub.start_again()
    with hub.agent(node):
        record = hub.wait_ended(1)
    assert (record["cpu_seconds"], record["gpus"], record["runs"]) == (77, 1, 1)
    assert record["gpu_seconds"] > 0.4 * busy_for


def test_a_timeline_is_thinned_over_its_whole_length(node, hub):
    hub.stop()
    with hub.agent(node, "--spool-size", "16K", "--interval", "20ms") as agent:
        job = node.slurm_job(1, anon=100 << 20)
        wait_thinned(agent, 100)
        job.set(anon=200 << 20)
        wait_thinned(agent, 100)
    hub.start_again()
    with hub.agent(node) as agent:
        agent.wait_for(lambda metrics: metrics.value("spool_queued_bytes") == 0)
    line = line_of(hub, 1, "memory_used_bytes", 10)
    assert None not in line[:8] and (line[1], max(filter(None, line))) == (100 << 20, 200 << 20)


def fills_the_time_that_it_stands_for(hub):
    start = int(time.time()) - 2000
    sender, job = Sender(hub), Part(1, start)
    sender.merged = 64
    sender.send(*(sender.message(SAMPLE, now, [job.at(now, {"cpus_busy": n})])
                  for n, now in enumerate((start + 640, start + 1280, start + 1920), 1)))
    expected = [1] * 8 + [2] * 8 + [3] * 8
    wait_until(lambda: line_of(hub, 1, "cpus_busy", 24) == expected)


def test_a_merged_sample_leaves_no_gap(hub):
    fills_the_time_that_it_stands_for(hub)


@contextlib.contextmanager
def stopped(hub):
    hub.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        hub.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def slow_disk(hub):
    """To the hub, a write lock that another holds is a write that takes as long."""
    with contextlib.closing(sqlite3.connect(hub.data / "jobgauge.db", timeout=20)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.parametrize("trouble", [stopped, slow_disk])
def test_no_node_is_silent_for_the_time_in_which_the_hub_could_not_hear(start_hub, trouble):
    hub = start_hub("--silent-after", "3s")
    healthy, job = Sender(hub, "n1", 0.1), Part(1, time.time())

    def report_for(seconds):
        for _ in range(seconds * 4):
            healthy.sample(time.time(), job.at(time.time()))
            time.sleep(0.25)
    report_for(3)
    Sender(hub, "n2", 0.1).sample(time.time(), Part(2, time.time()).at(time.time()))
    with trouble(hub):
        time.sleep(4)
    time.sleep(1.5)  # as an agent that waits to try again
    while not warnings(hub):
        report_for(1)
        assert time.time() - job.start < 60
    line, = warnings(hub)
    assert line.endswith("1 node has gone silent: n2")
    assert [hub.job(jobid)["state"] for jobid in (1, 2)] == ["running", "lost"]


def test_after_a_start_a_node_gets_three_of_its_own_intervals(start_hub):
    hub = start_hub("--silent-after", "1s")
    Sender(hub, "slow", 600).sample(time.time())
    Sender(hub, "quick", 0.1).sample(time.time())
    hub.stop()
    with contextlib.closing(sqlite3.connect(hub.data / "jobgauge.db")) as database:
        database.executescript("UPDATE nodes SET seen = seen - 86400, silent = 0")
    hub.start_again()
    assert wait_until(lambda: warnings(hub))[0].endswith("1 node has gone silent: quick")


@pytest.mark.parametrize("boot, what", [("second", "machines"), ("first", "agents")])
def test_two_machines_under_one_name_keep_their_jobs(node, hub, tmp_path, boot, what):
    other = Node(tmp_path / "other")
    node.write(BOOT_ID, "first\n")
    other.write(BOOT_ID, boot + "\n")
    jobs = node.slurm_job(1), other.slurm_job(2)
    with hub.agent(node), hub.agent(other, "--spool", tmp_path / "other-spool"):
        wait_until(lambda: warnings(hub))
        for seconds in range(10, 15):
            for job in jobs:
                job.set(user_seconds=seconds)
                hub.wait_job(job.jobid, lambda record: record["cpu_seconds"] == seconds + 1)
            assert [record["state"] for record in hub.jobs()] == ["running"] * 2
        for job in jobs:
            job.remove()
            record = hub.wait_ended(job.jobid)
            assert (record["runs"], record["cpu_seconds"], record["end_unseen"]) == (1, 15, False)
    line, = warnings(hub)
    assert f"two {what} report under the name n1" in line and "--hostname" in line
    assert hub.log().count("rebooted") <= 1
    jobgauge("store", "check", "--data", hub.data)


def test_the_jobs_and_gpus_of_a_namesake_that_has_gone_do_not_stay(hub):
    start = int(time.time()) - 1000
    stays = Sender(hub, gpus=[node_gpu(uuid="A")])
    goes = Sender(hub, gpus=[node_gpu(), node_gpu("1")])
    jobs = {stays: Part(1, start), goes: Part(2, start)}
    for sender in stays, goes, stays, goes, stays:
        sender.sample(start + 10, jobs[sender].at(start + 10))
    assert hub.job(2)["state"] == "running" and "GPU-1" not in hub.get("/api/v1/nodes/n1")
    stays.sample(start + 400, jobs[stays].at(start + 400))
    assert [(hub.job(n)["state"], hub.job(n)["wall_seconds"]) for n in (1, 2)] == [
        ("running", 400), ("ended", 10)]
