"""Energy meters and their split among jobs, on made-up files."""
import os

import pytest

from support.gpus import Card, Gpus
from support.hub import Hub
from support.meters import Folder, Rapl, acpi_meter, cray_counters, rapl_package, stopped
from support.programs import REPOSITORY, Agent, jobgauge, sample, sample_json


def zones(root, *arguments):
    return {(meter["source"], meter["zone"]): (meter["covers"], meter["energy_joules"])
            for meter in sample_json(root, *arguments)["meters"]}


def of_job(metrics, jobid, source="rapl"):
    return metrics.value("job_energy_joules_total", jobid=jobid, source=source)


def divided(metrics, source="rapl"):
    return (metrics.value("node_energy_attributed_joules_total", source=source),
            metrics.value("node_energy_unattributed_joules_total", source=source))


def add_every_kind(node):
    rapl_package(node, 0, joules=1000), rapl_package(node, 10, joules=2000)
    Rapl(node, "intel-rapl-mmio:0", "package-0", 5 * 10**6)
    Rapl(node, "intel-rapl-mmio:0:0", "dram", 5 * 10**6)
    Rapl(node, "intel-rapl:b", "psys", 9000 * 10**6)
    acpi_meter(node, watts=400)
    Folder(node, "sys/class/hwmon/hwmon1", {
        "name": "pmbus", "power1_input": 250 * 10**6, "power1_label": "pin",
        "energy2_input": 7 * 10**6, "power2_input": 1, "temp1_input": 30000})
    Folder(node, "sys/class/hwmon/hwmon2", {"name": "amdgpu", "power1_average": 10**6})


def test_every_kind_of_meter(node, tmp_path):
    add_every_kind(node)
    assert zones(node) == {
        ("rapl", "package-0"): ("package", 1000), ("rapl", "package-10"): ("package", 2000),
        ("rapl", "core-0"): ("part", 500), ("rapl", "core-10"): ("part", 1000),
        ("rapl", "dram-0"): ("memory", 100), ("rapl", "dram-10"): ("memory", 200),
        ("rapl", "psys"): ("part", 9000), ("acpi", "power_meter"): ("node", 0),
        ("hwmon", "pmbus-pin"): ("part", 0), ("hwmon", "pmbus-energy2"): ("part", 7)}
    node.slurm_job(1)
    metrics = sample(node)
    assert metrics.log == ""
    assert metrics.value("node_power_watts", source="acpi") == 400
    assert metrics.value("node_power_limit_watts", zone="package-0") == 205
    assert metrics.value("node_energy_estimated", source="acpi") == 1
    assert metrics.value("node_energy_estimated", zone="package-0") == 0
    manual = (REPOSITORY / "docs/reference/metrics.md").read_text()
    assert [name for name in metrics.series if f"`{name}`" not in manual] == []
    jobgauge("capture", "--root", node, tmp_path / "saved")
    assert sample_json(tmp_path / "saved")["meters"] == sample_json(node)["meters"]


def test_which_meter_covers_the_node(node):
    def of_node(*arguments):
        return [zone for (_, zone), (covers, _) in zones(node, *arguments).items()
                if covers == "node"]
    acpi_meter(node), acpi_meter(node, number=1)
    assert of_node() == []
    assert "--node-meter" in jobgauge("doctor", "--root", node).stdout
    assert of_node("--node-meter", "power_meter,power_meter.2") == ["power_meter", "power_meter.2"]
    assert "named psu" in jobgauge("doctor", "--root", node, "--node-meter", "psu").stdout
    cray_counters(node, energy=5000, cpu_energy=2000, accel0_energy=1500)
    assert of_node() == ["node"]
    assert zones(node)["cray", "accel0"] == ("part", 1500)


def test_a_wrap(node):
    zone = Rapl(node, "intel-rapl:0", "package-0", 990 * 10**6, range=1000 * 10**6)
    with Agent(node, "--interval", "20ms") as agent:
        for total in (20, 720, 1420, 2120):
            zone.use(20 if total == 20 else 700)
            metrics = agent.wait_for(lambda metrics: divided(metrics) == (0, total))
            assert metrics.value("node_energy_joules_total") == 990 + total


def test_jobs_and_the_rest_add_up(any_node):
    package, memory = rapl_package(any_node)
    cray = cray_counters(any_node, energy=5000)
    large, small = (any_node.slurm_job(n, user_seconds=1000, system_seconds=0) for n in (1, 2))
    with Agent(any_node, "--interval", "50ms") as agent:
        metrics = agent.wait_for(lambda metrics: of_job(metrics, 1) == of_job(metrics, 1, "node")
                                 == 0)
        # A change that a sample sees only half of is split otherwise, so there may be several.
        for step in range(1, 20):
            before = metrics
            with stopped(agent.process.pid):
                large.set(user_seconds=1000 + 600 * step)
                small.set(user_seconds=1000 + 200 * step)
                any_node.write("proc/stat", f"cpu  {1000 + 100000 * step} 20 300 9 50 6 7 8 0 0\n")
                package.use(900), memory.use(100)
                cray.set(energy=f"{5000 + 2000 * step} J 1734094386462336 us")
            metrics = agent.wait_for(lambda metrics: sum(divided(metrics)) > 1000 * step - 1
                                     and sum(divided(metrics, "node")) > 2000 * step - 1)
            gains = [round(of_job(metrics, *job) - of_job(before, *job))
                     for job in ((1, "rapl"), (2, "rapl"), (1, "node"))]
            if gains == [600, 200, 1200]:
                break
        assert gains == [600, 200, 1200]
        assert divided(metrics) == pytest.approx(
            [of_job(metrics, 1) + of_job(metrics, 2), 1000 * step - divided(metrics)[0]], abs=0.01)
        assert metrics.value("job_energy_estimated", jobid=1) == 1
        small.remove()
        assert divided(agent.wait_for(lambda metrics: metrics.jobs() == {"1"})) == divided(metrics)


def test_a_job_between_two_samples_has_energy_in_its_record(node, tmp_path):
    package, _ = rapl_package(node)
    node.slurm_job(1)
    with Hub(tmp_path / "data") as hub, hub.agent(node, "--interval", "1h") as agent:
        job = node.slurm_job(2, user_seconds=0, system_seconds=0)
        agent.wait_for(lambda metrics: "2" in metrics.jobs())
        job.set(user_seconds=750)
        node.write("proc/stat", "cpu  101000 20 300 40000 50 6 7 8 0 0\n")
        package.use(1000)
        agent.wait_for(lambda metrics: metrics.total("job_cpu_seconds_total", jobid=2) == 750)
        job.remove()
        assert hub.wait_ended(2)["energy_joules"] == pytest.approx(750)


def test_a_whole_gpu_is_measured(node, tmp_path):
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"})
    gpus = Gpus(tmp_path, Card(energy=5000), Card(energy=5000))
    with Agent(node, env=gpus.env) as agent:
        agent.wait_for(lambda metrics: of_job(metrics, 1, "gpu") == 0)
        with gpus.change():
            gpus[0].energy, gpus[1].energy = 5300, 5050
        metrics = agent.wait_for(lambda metrics: divided(metrics, "gpu") == (300, 50))
        assert of_job(metrics, 1, "gpu") == 300 and of_job(metrics, 1) is None
        assert metrics.value("job_energy_estimated") == 0


@pytest.mark.parametrize("text", ["busy", None])
def test_an_unreadable_meter_is_unknown_and_logged_once(node, text):
    broken, memory = rapl_package(node)
    broken.set(energy_uj=text)
    if text is None:
        (broken.path / "energy_uj").unlink()
    with Agent(node, "--interval", "10ms") as agent:
        for total in (5, 10, 15):
            memory.use(5)
            metrics = agent.wait_for(lambda metrics: divided(metrics) == (0, total))
        assert metrics.value("node_energy_joules_total", zone="package-0") is None
        assert agent.log().count("intel-rapl:0/energy_uj") == 1
    assert "rapl package-0: cannot be read" in jobgauge("doctor", "--root", node).stdout
    assert jobgauge("gpus", "--root", node).stderr == ""


def test_a_hung_meter_holds_up_nothing_else(node):
    package, _ = rapl_package(node)
    reading = acpi_meter(node).path / "power1_average"
    with Agent(node, "--interval", "20ms") as agent:
        agent.wait_for(lambda metrics: metrics.value("node_energy_joules_total", source="acpi"))
        os.mkfifo(node.root / "hung")
        (node.root / "hung").rename(reading)
        for total in (5, 10, 15):
            package.use(5)
            agent.wait_for(lambda metrics: divided(metrics) == (0, total))
