"""Meters that are stuck, repeat one another or overlap: from made-up files to a job's report."""
import contextlib
import time

import pytest

from support.gpus import Card, Gpus
from support.hub import Hub
from support.messages import Sender
from support.meters import (RAPL_RANGE, AmdCard, acpi_meter, cray_counters, grace_meters,
                            rapl_dies, rapl_package, stopped)
from support.processes import wait_for_work
from support.programs import Agent, jobgauge, sample, sample_json
from test_run import job_of_ours, paused

GH200 = {"Module": 600, "Grace": 100, "CPU": 50, "SysIO": 6}
GRACE = {"Grace": 100, "CPU": 50, "SysIO": 6}


def handed_out(metrics, source):
    return (metrics.total("node_energy_attributed_joules_total", source=source)
            + metrics.total("node_energy_unattributed_joules_total", source=source))


@contextlib.contextmanager
def under_the_agent(tmp_path, node, job):
    """The job has all of what changes in the block. Afterwards the dictionary is its record."""
    record = {}
    with Hub(tmp_path / "data") as hub, hub.agent(node, "--interval", "1h") as agent:
        agent.wait_for(lambda metrics: metrics.jobs())
        with stopped(agent.process.pid):
            yield record
            job.set(user_seconds=1100)
        agent.wait_for(lambda metrics: metrics.total("job_cpu_seconds_total") == 1110)
        job.remove()
        record.update(hub.wait_ended(77), log=agent.log())
        record["report"] = jobgauge("report", 77, "--hub", hub.url).stdout


@contextlib.contextmanager
def under_run(tmp_path, node, job):
    with paused(tmp_path, "--root", node) as record:
        wait_for_work(record["sampler"], 4)
        with stopped(record["sampler"]):
            yield record
            job.set(user_seconds=1100)


@pytest.fixture(params=[under_the_agent, under_run], ids=["agent", "run"])
def watched(request, tmp_path):
    """A node, and what gives the record of its one job."""
    node, job = job_of_ours(tmp_path)
    return node, lambda: request.param(tmp_path, node, job)


@pytest.mark.parametrize("meter", [lambda node: acpi_meter(node, watts=0),
                                   lambda node: acpi_meter(node, watts=0.5),
                                   lambda node: cray_counters(node, energy=5000)],
                         ids=["0 W", "next to 0 W", "a counter"])
def test_a_stuck_node_meter_leaves_rapls_figure(watched, meter):
    node, watch = watched
    package, _ = rapl_package(node)
    meter(node)
    with watch() as record:
        package.use(3600)
    assert record["energy_joules"] == pytest.approx(3600)
    assert record["energy_covers"] == "cpu"
    assert " Wh (estimated; CPUs only)" in record["report"]


def test_a_stuck_meter_with_no_parts_is_no_energy(watched):
    node, watch = watched
    acpi_meter(node, watts=0)
    with watch() as record:
        pass
    assert (record["energy_joules"], record["energy_covers"]) == (None, None)
    assert "Wh" not in record["report"]


def test_a_meter_at_0_w_is_unknown_and_named(node):
    acpi_meter(node, watts=0)
    metrics = sample(node)
    assert metrics.value("node_power_watts") is None
    assert metrics.log.count("/device reads 0 W") == 1
    assert "note  acpi power_meter: reads 0 W" in jobgauge("doctor", "--root", node).stdout


def test_a_meter_that_leaves_out_the_gpus(node, tmp_path):
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"})
    acpi_meter(node, watts=100)
    gpus = Gpus(tmp_path, Card(power=700, energy=None))
    with Hub(tmp_path / "data") as hub, hub.agent(node, env=gpus.env) as agent:
        metrics = agent.wait_for(
            lambda metrics: metrics.total("job_energy_joules_total", source="gpu") > 1000)
        assert metrics.labels("node_meter_info")["covers"] == "part"
        assert agent.log().count("power_meter reads less than its CPUs and GPUs") == 1
        record = hub.wait_job(1, lambda record: (record["energy_joules"] or 0) > 1000)
        assert record["energy_covers"] == "gpu"
    assert "note  acpi power_meter: reads less than the CPUs and GPUs" in jobgauge(
        "doctor", "--root", node, env=gpus.env).stdout
    acpi_meter(node, watts=1200)
    assert "ok    acpi power_meter: estimated from power; the whole node" in jobgauge(
        "doctor", "--root", node, env=gpus.env).stdout


def test_a_meter_that_stops_while_a_job_runs(node):
    package, _ = rapl_package(node)
    cray = cray_counters(node, energy=5000)
    job = node.slurm_job(1, user_seconds=0, system_seconds=0)

    def of_job(metrics, source):
        return metrics.value("job_energy_joules_total", source=source)
    with Agent(node, "--interval", "50ms") as agent:
        agent.wait_for(lambda metrics: of_job(metrics, "node") == 0)
        # The CPUs stay busy, since a sample may see only half of a change.
        for step in range(1, 20):
            with stopped(agent.process.pid):
                job.set(user_seconds=1000 * step)
                cray.set(energy=f"{5000 + 100 * step} J")
            before = agent.wait_for(lambda metrics: handed_out(metrics, "node") > 100 * step - 1)
            if of_job(before, "node"):
                break
        for step in range(20, 40):
            with stopped(agent.process.pid):
                job.set(user_seconds=1000 * step)
                package.use(10000)
            after = agent.wait_for(lambda metrics: handed_out(metrics, "rapl") > 1e4 * (step - 20))
            if of_job(after, "rapl"):
                break
        expected = pytest.approx(of_job(before, "node") + of_job(after, "rapl"))
        agent.wait_for(lambda metrics: of_job(metrics, "node") == expected)


@pytest.mark.parametrize("node_joules, joules, covers", [
    (0, 100, "cpu+gpu"), (60, 100, "cpu+gpu"), (99, 100, "node"), (150, 150, "node")])
def test_a_record_is_never_below_its_parts(hub, node_joules, joules, covers):
    now = time.time()
    Sender(hub).whole_job(1, now - 100, now, energy_cpu=70, energy_gpu=30, energy_node=node_joules)
    record = hub.job(1)
    assert (record["energy_joules"], record["energy_covers"]) == (joules, covers)


@pytest.mark.parametrize("starts, joules", [
    ((1000, 1000), 68),
    ((0, 0), 68),
    ((1000, 1000.2) * 6, 68),
    ((RAPL_RANGE / 1e6 - 10,) * 2, 68),
    ((1000, 3000), 136),
], ids=["one counter", "from 0", "a tick apart", "across a wrap", "their own counters"])
def test_dies(watched, starts, joules):
    node, watch = watched
    dies = rapl_dies(node, *starts)
    with watch() as record:
        for die in dies:
            die.use(68)
    assert record["energy_joules"] == pytest.approx(joules)


def test_dies_that_start_level_and_part_add_up(watched):
    node, watch = watched
    first, second = rapl_dies(node, 1000, 1000)
    with watch() as record:
        first.use(68), second.use(40)
    assert record["energy_joules"] == pytest.approx(108)


def test_only_dies_of_one_package_can_repeat(node):
    rapl_dies(node, 1000, 1000)
    rapl_package(node, 2, joules=1000), rapl_package(node, 3, joules=1000)
    assert [meter["zone"] for meter in sample_json(node)["meters"] if meter["covers"] == "package"
            ] == ["package-0-die-0", "package-2", "package-3"]


def test_an_mi300a_counts_once(node, tmp_path):
    rapl_package(node)
    AmdCard(node).set(device="0x74a0")
    assert {meter["covers"] for meter in sample_json(node)["meters"]} == {"part"}
    jobgauge("capture", "--root", node, tmp_path / "saved")
    assert sample_json(tmp_path / "saved")["meters"] == sample_json(node)["meters"]


def watts_by_cover(root, *arguments):
    meters = sample_json(root, *arguments)["meters"]
    return [sum(meter["power_watts"] or 0 for meter in meters if meter["covers"] == covers)
            for covers in ("package", "node")]


@pytest.mark.parametrize("sockets, cpus, whole", [
    ([GH200], 100, 600),
    ([GH200] * 4, 400, 2400),
    ([GRACE] * 2, 200, 0),
    ([GH200, GRACE], 200, 0),
    ([{**GRACE, "Module": 0}] * 2, 200, 0),
    ([{"Module": 600, "TH500": 100, "CPU": 50, "SoC": 6}], 100, 600),
    ([{"CPU": 50, "SysIO": 6}], 56, 0),
    ([{"Grace": 100}], 100, 0),
], ids=["GH200", "four GH200", "no modules", "one module of two", "dead modules", "early firmware",
        "rails only", "one meter"])
def test_each_part_of_grace_counts_once(node, tmp_path, sockets, cpus, whole):
    grace_meters(node, *sockets)
    assert watts_by_cover(node) == [cpus, whole]
    jobgauge("capture", "--root", node, tmp_path / "saved")
    assert watts_by_cover(tmp_path / "saved") == [cpus, whole]


def test_another_node_meter_comes_before_graces_modules(node):
    grace_meters(node, GH200)
    assert ("ok    acpi power_meter.2 (Grace Power Socket 0): estimated from power; a CPU package"
            in jobgauge("doctor", "--root", node).stdout)
    acpi_meter(node, watts=900, number=9)
    assert watts_by_cover(node, "--node-meter", "power_meter.5") == [100, 900]
    cray_counters(node, energy=5000)
    assert watts_by_cover(node) == [100, 500]


def test_the_agent_on_a_gh200(node, tmp_path):
    grace_meters(node, GH200)
    job = node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"}, user_seconds=0, system_seconds=0)
    gpus = Gpus(tmp_path, Card(model="NVIDIA GH200 480GB", power=400))
    with Hub(tmp_path / "data") as hub, hub.agent(node, env=gpus.env) as agent:
        def work(metrics):
            job.set(user_seconds=job.counters["user_seconds"] + 10)
            with gpus.change():  # as the real counter does, it gains more than the GPU draws
                gpus[0].energy += 1000
            return metrics.total("job_energy_joules_total", source="node") > 3000
        metrics = agent.wait_for(work)
        whole = handed_out(metrics, "node")
        # Joules are printed to three decimals.
        assert handed_out(metrics, "rapl") == pytest.approx(whole / 6, abs=0.01)
        assert handed_out(metrics, "gpu") == pytest.approx(whole * 4 / 6, rel=0.3)
        assert 0 < metrics.value("job_energy_joules_total", source="rapl") < whole / 6 + 0.01
        job.remove()
        record = hub.wait_ended(1)
        assert record["energy_covers"] == "node"
        assert 3000 < record["energy_joules"] < handed_out(agent.metrics(), "node") + 600
        assert "reads less" not in agent.log()


@pytest.mark.parametrize("socket, watts, covers", [(GH200, 600, "node"), (GRACE, 100, "cpu")])
def test_run_on_grace(tmp_path, socket, watts, covers):
    node, job = job_of_ours(tmp_path)
    grace_meters(node, socket)
    with paused(tmp_path, "--root", node) as record:
        for step in range(1, 30):
            wait_for_work(record["sampler"], 1)
            job.set(user_seconds=100 + step)
    assert record["energy_covers"] == covers
    assert record["energy_joules"] == pytest.approx(watts * record["wall_seconds"], rel=0.4)
