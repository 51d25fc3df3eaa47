"""AMD GPUs, on made-up files of amdgpu and KFD."""
import shutil

import pytest

from support.gpus import GIB
from support.meters import AmdCard, Folder
from support.programs import CORPUS, Agent, jobgauge, sample, sample_json

KFD = "sys/class/kfd/kfd"


def test_cards_in_pci_order(node):
    AmdCard(node, 0, bus=0xc1, busy=93, watts=280)
    AmdCard(node, 1, bus=0x03).set(unique_id="", product_name="")
    Folder(node, "sys/class/drm/card0-DP-1/device", {"uevent": "DRIVER=amdgpu"})
    Folder(node, "sys/class/drm/card2/device", {"uevent": "DRIVER=ast"})
    snapshot = sample_json(node)
    assert snapshot["gpu_backend"] == "amdgpu"
    assert snapshot["resources"]["gpus"]["capacity"] == 2
    assert [[gpu[key] for key in ("uuid", "minor", "model", "utilization", "power_watts")]
            for gpu in snapshot["gpus"]] == [
        ["GPU-0000:03:00.0", 129, "AMD GPU 0x740f", 0, 50],
        ["GPU-a1b2c3d4e5f60000", 128, "AMD Instinct MI210", 0.93, 280]]
    assert snapshot["gpus"][0]["temperature_celsius"] == 41
    assert "2 GPUs through amdgpu" in jobgauge("doctor", "--root", node).stdout


@pytest.mark.parametrize("gres", [None, "Name=gpu File=/dev/dri/renderD[128-129]"])
def test_holders_and_processes(node, tmp_path, gres):
    if gres:
        node.write("etc/slurm/slurm.conf", "GresTypes=gpu\n")
        node.write("etc/slurm/gres.conf", gres)
    first, second = AmdCard(node, 0, busy=80), AmdCard(node, 1)
    holder = node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"})
    idle = node.slurm_job(2, variables={"SLURM_JOB_GPUS": "1"})
    first.process(holder.pid, 3 * GIB)
    second.process(holder.pid, 0)
    second.process(idle.pid, 0, queue=True)
    jobgauge("capture", "--root", node, tmp_path / "saved")
    for root in (node, tmp_path / "saved"):
        assert [[(d["gpu"], d["held"], d["processes"], d["utilization"], d["memory_used_bytes"])
                 for d in job["devices"]] for job in sample_json(root)["jobs"]] == [
            [("0", True, 1, 0.8, 3 * GIB)], [("1", True, 1, 0, 0)]]


def test_bad_sensors_sleeping_cards_and_lost_ones(node):
    AmdCard(node, 0).set(gpu_busy_percent=4294967295)
    AmdCard(node, 1, busy=50).set({"power/runtime_status": "suspended"})
    lost = AmdCard(node, 2)
    with Agent(node) as agent:
        metrics = agent.wait_for(lambda metrics: metrics.value("gpu_energy_joules_total", gpu=0))
        assert metrics.value("gpu_energy_estimated", gpu=0) == 1
        assert [metrics.value("gpu_utilization_ratio", gpu=n) for n in (0, 1)] == [None, 0]
        assert metrics.value("gpu_power_watts", gpu=1) is None
        lost.remove()
        metrics = agent.wait_for(lambda metrics: metrics.value("gpu_up", gpu=2) == 0)
        assert metrics.total("gpu_up") == 2


def partitioned(node, number, count=8):
    """An MI300X. Returns, for each partition, a function that puts a process on it."""
    card = AmdCard(node, number, busy=60, watts=400)
    shutil.rmtree(card.path / "drm")
    shutil.rmtree(node.root / f"{KFD}/topology/nodes/{number + 1}")
    card.set({f"drm/renderD{128 + 8 * number}/dev": "226:0"}, product_name="AMD Instinct MI300X")
    for n in range(8 * number, 8 * number + count):
        Folder(node, f"{KFD}/topology/nodes/{n + 10}", {"gpu_id": 500 + n, "properties": (
            f"location_id {(0x10 + number) << 8 | n % 8}\ndomain 0\ndrm_render_minor {128 + n}")})
    return [lambda pid, n=n: Folder(node, f"{KFD}/proc/{pid}", {f"vram_{500 + n}": GIB})
            for n in range(8 * number, 8 * number + count)]


def held(job):
    return job["gpus"], [(device["gpu"], device["held"]) for device in job["devices"]]


@pytest.mark.parametrize("gres, numbers", [
    ("AutoDetect=rsmi", (1, 13)), ("Name=gpu File=/dev/dri/renderD[128-143]", (1, 13)),
    ("AutoDetect=rsmi", (129, 141))])
def test_each_partition_is_a_gpu_to_slurm(node, tmp_path, gres, numbers):
    node.write("etc/slurm/gres.conf", gres)
    partitions = partitioned(node, 0) + partitioned(node, 1)
    jobs = [node.slurm_job(n + 1, variables={"SLURM_JOB_GPUS": number, "CUDA_VISIBLE_DEVICES": 0})
            for n, number in enumerate(numbers)]
    partitions[1](jobs[0].pid)
    jobgauge("capture", "--root", node, tmp_path / "saved")
    for root in (node, tmp_path / "saved"):
        snapshot = sample_json(root)
        assert list(map(held, snapshot["jobs"])) == [(0.125, [("0.1", True)]),
                                                     (0.125, [("1.5", True)])]
        device, = snapshot["jobs"][0]["devices"]
        assert (device["memory_used_bytes"], device["utilization"]) == (GIB, None)
        assert snapshot["resources"]["gpus"] == {"capacity": 2, "allocated": 0.25}


def test_partitions_are_not_called_mig(node):
    partitioned(node, 0, 2)
    assert "1 GPU with 2 partitions through amdgpu" in jobgauge("doctor", "--root", node).stdout
    assert "partition 1of2" in jobgauge("gpus", "--root", node).stdout


def test_partitions_stand_in_their_cards_place(node):
    partitioned(node, 0, 2)
    partitioned(node, 1, 1)
    for number in range(3):
        node.slurm_job(number + 1, variables={"SLURM_JOB_GPUS": number})
    assert list(map(held, sample_json(node)["jobs"])) == [
        (0.5, [("0.0", True)]), (0.5, [("0.1", True)]), (1, [("1", True)])]


def test_partitions_from_inside_a_fence(node):
    partitioned(node, 0)
    partitioned(node, 1)
    for n in {*range(16)} - {13}:
        (node.root / f"{KFD}/topology/nodes/{n + 10}/gpu_id").unlink()
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": 13})
    assert held(sample_json(node)["jobs"][0]) == (0.125, [("1.5", True)])


@pytest.mark.parametrize("gres", ["", "AutoDetect=rsmi", "Name=gpu File=/dev/dri/renderD[128-129]"])
def test_a_render_nodes_number(node, gres):
    node.write("etc/slurm/gres.conf", gres)
    AmdCard(node, 0)
    AmdCard(node, 1)
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": 129})
    assert held(sample_json(node)["jobs"][0]) == (1, [("1", True)])


def mi250x(node, number, watts, busy=0):
    die = AmdCard(node, number, busy=busy, watts=watts or 0)
    die.set(device="0x7408", product_name="")
    if watts is None:
        (die.path / "hwmon/hwmon3/power1_average").unlink()


@pytest.mark.parametrize("watts, busy, expected", [
    ([500, None, 90, 0], [100, 100, 0, 0], [250, 250, 45, 45]),
    ([0, 500, 0, 90], [50, 50, 0, 0], [250, 250, 45, 45]),
    ([None, 500, None], [0, 70, 70], [None, 250, 250]),
    ([290, 0], [0, 100], [40, 250]),
    ([200, 100], [0, 0], [200, 100])])
def test_the_dies_of_an_mi250x_split_its_power(node, watts, busy, expected):
    for number, values in enumerate(zip(watts, busy)):
        mi250x(node, number, *values)
    assert [gpu["power_watts"] for gpu in sample_json(node)["gpus"]] == pytest.approx(expected)


def test_the_jobs_on_an_mi250x_each_pay_for_a_die(node):
    for number, watts in enumerate([500, None]):
        mi250x(node, number, watts, busy=100)
        node.slurm_job(number + 1, variables={"SLURM_JOB_GPUS": number})
    with Agent(node) as agent:
        metrics = agent.wait_for(lambda m: m.total("job_energy_joules_total", source="gpu") > 200)
    first, second = (metrics.value("job_energy_joules_total", jobid=jobid, source="gpu")
                     for jobid in (1, 2))
    assert first == pytest.approx(second, rel=0.01)
    assert metrics.value("job_energy_estimated", jobid=1) == 1


@pytest.mark.skipif(not CORPUS, reason="needs JOBGAUGE_CORPUS")
def test_a_real_card(node):
    shutil.copytree(CORPUS / "amd/sysfs-card0", node.root / "sys/class/drm/card0")
    metrics = sample(node)
    assert metrics.labels("gpu_info")["uuid"] == "GPU-0123456789abcdef"
    assert [metrics.value(f"gpu_{name}") for name in (
        "utilization_ratio", "memory_used_bytes", "memory_total_bytes", "power_watts")] == [
        0.04, 1490378752, 8573157376, None]
