"""AMD GPUs, on made-up files of amdgpu and KFD."""
import shutil

import pytest

from support.gpus import GIB
from support.meters import AmdCard, Folder
from support.programs import CORPUS, Agent, jobgauge, sample, sample_json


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


@pytest.mark.skipif(not CORPUS, reason="needs JOBGAUGE_CORPUS")
def test_a_real_card(node):
    shutil.copytree(CORPUS / "amd/sysfs-card0", node.root / "sys/class/drm/card0")
    metrics = sample(node)
    assert metrics.labels("gpu_info")["uuid"] == "GPU-0123456789abcdef"
    assert [metrics.value(f"gpu_{name}") for name in (
        "utilization_ratio", "memory_used_bytes", "memory_total_bytes", "power_watts")] == [
        0.04, 1490378752, 8573157376, None]
