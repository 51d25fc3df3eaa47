"""A node with cards of both NVIDIA and AMD, all made up."""
import json

import pytest

from support.gpus import GIB, Card, Gpus, Process
from support.meters import AmdCard
from support.programs import Agent, jobgauge, sample_json

FILES = "Name=gpu File=/dev/dri/renderD[128-129]\nName=gpu File=/dev/nvidia[0-1]"


@pytest.fixture
def nvidia(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card())
    gpus.write_proc(node.root)
    return gpus


def integrated(node, number):
    AmdCard(node, number).set({"hwmon/hwmon3/in1_input": 900, "hwmon/hwmon3/in1_label": "vddnb"})


def labels(snapshot):
    return [gpu["gpu"] for gpu in snapshot["gpus"]]


def devices(snapshot):
    return [[(device["gpu"], device["held"], device["processes"]) for device in job["devices"]]
            for job in snapshot["jobs"]]


@pytest.mark.parametrize("gres, numbers", [
    (FILES, (3, 1)), ("AutoDetect=nvml", (1, 3)), ("AutoDetect=rsmi", (3, 1)), ("", (1, 129))])
def test_a_job_on_each_vendor(node, nvidia, tmp_path, gres, numbers):
    node.write("etc/slurm/gres.conf", gres)
    AmdCard(node, 0)
    amd = AmdCard(node, 1, busy=40)
    first, second = (node.slurm_job(n + 1, variables={"SLURM_JOB_GPUS": number})
                     for n, number in enumerate(numbers))
    assert devices(sample_json(node, env=nvidia.env)) == [[("1", True, 0)], [("amd-1", True, 0)]]
    with nvidia.change():
        nvidia[1].utilization, nvidia[1].processes = 70, [Process(first.pid, utilization=70)]
    amd.process(second.pid, GIB)
    jobgauge("capture", "--root", node, tmp_path / "saved", env=nvidia.env)
    for snapshot in sample_json(node, env=nvidia.env), sample_json(tmp_path / "saved"):
        assert labels(snapshot) == ["0", "1", "amd-0", "amd-1"]
        assert devices(snapshot) == [[("1", True, 1)], [("amd-1", True, 1)]]
        assert [job["devices"][0]["utilization"] for job in snapshot["jobs"]] == [0.7, 0.4]
        assert snapshot["resources"]["gpus"] == {"capacity": 4, "allocated": 2}


@pytest.mark.parametrize("gres", ["Name=gpu File=/dev/nvidia[0-1]", "AutoDetect=nvml"])
def test_a_card_that_slurm_does_not_know_is_not_held(node, nvidia, gres):
    node.write("etc/slurm/gres.conf", gres)
    node.write("etc/slurm/cgroup.conf", "ConstrainDevices=yes")
    job = node.slurm_job(1, variables={"SLURM_JOB_GPUS": 0})
    AmdCard(node, 0).process(job.pid, GIB)
    assert devices(sample_json(node, env=nvidia.env)) == [[("0", True, 0), ("amd-0", False, 1)]]


def test_a_missing_nvidia_card_is_not_taken_for_an_amd_one(node):
    node.write("etc/slurm/gres.conf", "Name=gpu File=/dev/nvidia0")
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": 0})
    integrated(node, 0)
    job, = sample_json(node)["jobs"]
    assert job["gpus"] == 1 and job["devices"][0]["uuid"] is None


def test_a_cpus_graphics_counts_only_without_nvidia(node, tmp_path):
    integrated(node, 0)
    gpus = Gpus(tmp_path, Card(), Card())
    with Agent(node, env=gpus.env) as agent:
        agent.wait_for(lambda metrics: metrics.total("gpu_up") == 1)
        gpus.write_proc(node.root)
        metrics = agent.wait_for(lambda metrics: metrics.total("gpu_up") == 2)
    assert metrics.value("gpu_up", gpu="amd-0") is None
    snapshot = sample_json(node, env=gpus.env)
    assert (snapshot["gpu_backend"], snapshot["resources"]["gpus"]["capacity"]) == ("nvml", 2)


def test_graphics_that_a_job_cannot_open_is_no_partition(node, nvidia):
    AmdCard(node, 0)
    integrated(node, 1)
    (node.root / "sys/class/kfd/kfd/topology/nodes/2/gpu_id").unlink()
    assert labels(sample_json(node, env=nvidia.env)) == ["0", "1", "amd-0"]


def test_each_vendor_loses_its_own_cards(node, nvidia):
    AmdCard(node, 0)
    lost = AmdCard(node, 1)
    assert "4 GPUs through nvml+amdgpu" in jobgauge("doctor", "--root", node, env=nvidia.env).stdout
    with Agent(node, env=nvidia.env) as agent:
        agent.wait_for(lambda metrics: metrics.total("gpu_up") == 4)
        lost.remove()
        with nvidia.change():
            nvidia[0].lost = nvidia[1].lost = True
        metrics = agent.wait_for(lambda metrics: metrics.total("gpu_up") == 1)
    assert [metrics.value("gpu_up", gpu=gpu) for gpu in ("0", "1", "amd-0", "amd-1")] == [
        0, 0, 1, 0]


def test_a_release_stops_both(node, nvidia, tmp_path):
    AmdCard(node, 0)
    with Agent(node, "--gpu-release-file", tmp_path / "released", env=nvidia.env) as agent:
        agent.wait_for(lambda metrics: metrics.total("gpu_up") == 3)
        (tmp_path / "released").touch()
        metrics = agent.wait_for(lambda metrics: metrics.value("gpu_up", gpu=0) is None)
    assert metrics.labels("gpu_info", gpu="amd-0")["uuid"] == "GPU-a1b2c3d4e5f60000"
    assert metrics.value("gpu_power_watts", gpu="amd-0") is None


@pytest.mark.parametrize("number, held", [(3, "1"), (1, "amd-1")])
def test_run_in_a_job(node, nvidia, number, held):
    node.write("etc/slurm/gres.conf", FILES)
    AmdCard(node, 0)
    AmdCard(node, 1)
    job = node.slurm_job(1, variables={"SLURM_JOB_GPUS": number})
    node.write("proc/self/cgroup", (node.root / f"proc/{job.pid}/cgroup").read_text())
    record = json.loads(jobgauge("run", "--root", node, "--json", "/dev/stdout", "--", "/bin/sleep",
                                 0.5, env=nvidia.env).stdout)
    assert [device["gpu"] for device in record["by_node"][0]["gpu_devices"]] == [held]
