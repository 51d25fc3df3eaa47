"""What the cgroup reader makes of good and bad files, and the node's own figures."""
import os
import resource
from pathlib import Path

import pytest

from support.node import MIB, Node, keyed
from support.programs import Agent, sample, sample_json, wait_until

# Each file, with its mount on v1, and the metrics that are lost with it.
COSTS = {
    (2, "", "cpu.stat"): {"job_cpu_seconds_total", "job_cpu_throttled_seconds_total"},
    (2, "", "memory.current"): {"job_memory_used_bytes"},
    (2, "", "memory.stat"): {"job_memory_used_bytes", "job_memory_cache_bytes"},
    (2, "", "memory.peak"): {"job_memory_charged_peak_bytes"},
    (2, "", "memory.max"): {"job_memory_limit_bytes"},
    (2, "", "memory.events"): {"job_oom_kills_total"},
    (2, "", "memory.swap.current"): {"job_swap_used_bytes"},
    (2, "", "io.stat"): {"job_disk_bytes_total"},
    (2, "", "pids.current"): {"job_tasks"},
    (1, "cpu,cpuacct", "cpuacct.usage"): {"job_cpu_seconds_total"},
    (1, "cpu,cpuacct", "cpu.stat"): {"job_cpu_throttled_seconds_total"},
    (1, "memory", "memory.usage_in_bytes"): {"job_memory_used_bytes"},
    (1, "memory", "memory.limit_in_bytes"): {"job_memory_limit_bytes"},
    (1, "memory", "memory.oom_control"): {"job_oom_kills_total"},
    (1, "blkio", "blkio.throttle.io_service_bytes_recursive"): {"job_disk_bytes_total"},
}


def names_of(metrics, jobid):
    return {name for name in metrics.series if metrics.find(name, jobid=jobid)}


def test_every_counter(any_node):
    any_node.slurm_job(1, user_seconds=30.25, system_seconds=2.5, throttled=0.75, anon=300 * MIB,
                       cache=40 * MIB, shmem=8 * MIB, peak=400 * MIB, limit=512 * MIB, swap=MIB,
                       oom_kills=2, read=1000, written=2000, tasks=9, cpuset="0-2,6")
    metrics = sample(any_node)
    assert metrics.value("job_cpu_seconds_total", mode="user") == 30.25
    assert metrics.value("job_cpu_seconds_total", mode="system") == 2.5
    assert metrics.value("job_disk_bytes_total", direction="read") == 1000
    assert metrics.value("job_disk_bytes_total", direction="write") == 2000
    assert metrics.value("job_pressure_seconds_total", resource="io") == (
        0.25 if any_node.version == 2 else None)
    for name, value in {"cpus": 4, "cpu_throttled_seconds_total": 0.75, "tasks": 9,
                        "memory_used_bytes": 308 * MIB, "memory_cache_bytes": 40 * MIB,
                        "memory_charged_peak_bytes": 400 * MIB, "memory_limit_bytes": 512 * MIB,
                        "swap_used_bytes": MIB, "oom_kills_total": 2}.items():
        assert metrics.value(f"job_{name}") == value, name


def test_no_limit_is_no_value(any_node):
    any_node.slurm_job(1, limit=None, variables={"SLURM_MEM_PER_NODE": 300})
    metrics = sample(any_node)
    assert metrics.value("job_memory_limit_bytes") is None
    assert metrics.value("resource_allocated", resource="mem") == 300 * MIB
    assert sample_json(any_node)["jobs"][0]["memory_limit_bytes"] is None


def test_shared_memory_is_used_and_huge_pages_count_once(node):
    job = node.slurm_job(1)
    node.write(job.file("memory.current"), "6000\n")
    node.write(job.file("memory.stat"),
               keyed(anon_thp=800, anon=1000, file_mapped=7, file=5000, shmem_thp=9, shmem=2000))
    metrics = sample(node)
    assert metrics.value("job_memory_used_bytes") == 3000
    assert metrics.value("job_memory_cache_bytes") == 3000


@pytest.mark.parametrize("version, mount, name", COSTS)
def test_a_bad_file_costs_only_its_own_values(tmp_path, version, mount, name):
    node = Node(tmp_path, version=version)
    damages = [None, "", "\xff\x00garbage -1\n", "99999999999999999999999\n", "12x\n", "folder"]
    node.slurm_job(100)
    for jobid, damage in enumerate(damages, 1):
        file = node.slurm_job(jobid).file(name, mount)
        file.unlink()
        if damage == "folder":
            file.mkdir()
        elif damage is not None:
            node.write(file, damage)
    metrics = sample(node)
    for jobid in range(1, len(damages) + 1):
        assert names_of(metrics, 100) - names_of(metrics, jobid) == COSTS[version, mount, name]


def test_a_file_vanishes_and_returns(node):
    job = node.slurm_job(1)
    with Agent(node) as agent:
        job.file("memory.peak").unlink()
        metrics = agent.wait_for(lambda metrics: not metrics.find("job_memory_charged_peak_bytes"))
        assert metrics.value("job_memory_used_bytes") == 100 * MIB
        job.set(peak=777 * MIB, limit=900 * MIB)
        agent.wait_for(lambda metrics: metrics.value("job_memory_charged_peak_bytes") == 777 * MIB
                       and metrics.value("job_memory_limit_bytes") == 900 * MIB)


def test_an_agent_with_a_hub_notices_changed_limits(node, hub):
    """It rereads them only after a write to the job's cgroup, or if inotify cannot tell."""
    job, leaf = node.slurm_job(1), node.lsf_job(2)
    with hub.agent(node) as agent:
        hub.wait_job(1)
        for count in 3, 4, 5:
            job.write("", v2={"memory.max": count << 30, "cpuset.cpus": f"1-{count}"})
            seen = hub.metrics().value("hub_batches_total", result="taken")
            hub.wait_for(lambda own: own.value("hub_batches_total", result="taken") > seen + 4)
            metrics = agent.metrics()
            assert metrics.value("job_cpus", jobid=1) == count
            assert metrics.value("job_memory_limit_bytes", jobid=1) == count << 30
        # No inotify watch covers a child cgroup.
        node.write(leaf.file("leaf/memory.max"), f"{64 * MIB}\n")
        agent.wait_for(lambda metrics: metrics.value("job_memory_limit_bytes", jobid=2) == 64 * MIB)


def test_max_age_decides_whether_a_scrape_reads_afresh(node):
    job = node.slurm_job(1, user_seconds=1)
    with Agent(node, "--interval", "1h") as fresh, \
            Agent(node, "--interval", "1h", "--max-age", "1h") as patient:
        job.set(user_seconds=2)
        assert fresh.metrics().value("job_cpu_seconds_total", mode="user") == 2
        assert patient.metrics().value("job_cpu_seconds_total", mode="user") == 1


def test_v1_modes_add_up_to_the_exact_total_and_never_fall(tmp_path):
    node = Node(tmp_path, version=1)
    job = node.slurm_job(1, user_seconds=0, system_seconds=0)
    before = (0, 0)
    with Agent(node, "--interval", "1h") as agent:
        for total, user, system in [(1.012, 39, 45), (1.013, 90, 45), (2, 90, 46), (2, 90, 110)]:
            node.write(job.file("cpuacct.usage", "cpu,cpuacct"), f"{round(total * 1e9)}\n")
            node.write(job.file("cpuacct.stat", "cpu,cpuacct"), keyed(user=user, system=system))
            metrics = agent.metrics()
            now = [metrics.value("job_cpu_seconds_total", mode=mode) for mode in ("user", "system")]
            assert sum(now) == pytest.approx(total, abs=2e-6)
            assert now[0] >= before[0] and now[1] >= before[1]
            before = now


def test_v1_oom_kill_outlives_its_step(tmp_path):
    node = Node(tmp_path, version=1)
    job = node.slurm_job(1)
    node.write("proc/vmstat", "oom_kill 0\n")
    with Agent(node) as agent:
        kills = node.write(job.file("step_0/task_0/memory.oom_control", "memory"), "oom_kill 1\n")
        node.write("proc/vmstat", "oom_kill 1\n")
        assert agent.metrics().value("job_oom_kills_total") == 1
        kills.unlink()
        node.write(job.file("step_1/task_0/memory.oom_control", "memory"), "oom_kill 2\n")
        node.write("proc/vmstat", "oom_kill 3\n")
        assert agent.metrics().value("job_oom_kills_total") == 3


def test_a_stacked_device_is_not_counted_twice(node):
    node.write(node.slurm_job(1).file("io.stat"),
               "253:0 rbytes=10 wbytes=20\n8:0 rbytes=10 wbytes=20\n8:16 \n"
               "8:32 rbytes=1 wbytes=2\n")
    node.write("sys/dev/block/253:0/slaves/sda", "")
    assert sample(node).total("job_disk_bytes_total") == 33


def test_an_inherited_cpuset_is_not_the_allocation(node):
    node.slurm_job(1, cpuset="", variables={"SLURM_CPUS_ON_NODE": 3})
    assert sample(node).value("job_cpus") == 3


def test_past_the_descriptor_budget_files_are_still_read(node):
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (560, 560))

    for jobid in range(1, 61):
        node.slurm_job(jobid)
    metrics = sample(node, preexec_fn=limit_descriptors)
    assert metrics.total("job_memory_used_bytes") == 60 * 100 * MIB


def test_descriptors_and_watches_return_after_churn(any_node):
    def held():
        try:
            infos = [fd.read_text() for fd in Path(f"/proc/{agent.process.pid}/fdinfo").iterdir()]
        except OSError:
            return None
        return len(infos) + sum(info.count("inotify wd:") for info in infos)

    any_node.slurm_job(1)
    with Agent(any_node, "--interval", "1h") as agent:
        agent.wait_for(lambda metrics: metrics.jobs() == {"1"})
        before = wait_until(held)
        jobs = [any_node.slurm_job(jobid) for jobid in range(2, 30)]
        agent.wait_for(lambda metrics: len(metrics.jobs()) == 29)
        assert wait_until(held) > before + 100
        for job in jobs:
            job.remove()
        wait_until(lambda: wait_until(held) <= before)


def test_the_node_itself(node):
    node.slurm_job(1, cpuset="0-2", limit=100 * MIB)
    node.lsf_job(2, slots=2, limit=50 * MIB)
    metrics = sample(node)
    assert metrics.value("node_cpu_seconds_total", mode="user") == 10
    assert metrics.value("node_cpu_seconds_total", mode="steal") == 0.08
    assert metrics.value("node_memory_available_bytes") == 8192 * MIB
    assert metrics.value("node_load", period="5m") == 1.25
    status = os.statvfs(node)
    assert sample_json(node)["resources"] == {
        "cpus": {"capacity": 8, "allocated": 5},
        "gpus": {"capacity": 0, "allocated": 0},
        "mem": {"capacity": 16384 * MIB, "allocated": 150 * MIB},
        "disk": {"capacity": status.f_blocks * status.f_frsize, "allocated": 0}}


def test_an_empty_root_gives_a_warning_and_no_zeros(tmp_path):
    metrics = sample(tmp_path)
    assert "no cgroup is mounted" in metrics.log
    assert metrics.value("resource_capacity", resource="cpus") is None
    assert not metrics.find("node_load")
