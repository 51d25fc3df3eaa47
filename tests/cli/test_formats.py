"""Other tools' formats: the routes of Mesos and YARN, and the series of CEEMS and dcgm-exporter."""
import json
import urllib.error
import urllib.request

import pytest
from pytest import approx

from support.gpus import GIB, MIB, Card, Gpus, Instance, Process, nvidia_smi_from_file
from support.programs import CORPUS, OPENER, Agent, jobgauge, sample, wait_until

SNAPSHOT, YARN_GPUS = "/metrics/snapshot", "/ws/v1/node/resources/yarn.io%2Fgpu"
CONTAINER = "container_1_0001_01_000001"
NO_TEMPERATURE = 1.4e-45
DETAILS = {"shutdown": 92, "slowdown": 89, "sm_clock": 1980, "memory_clock": 2619, "encoder": 7,
           "decoder": 9, "replays": 3, "correctable_rows": 4, "uncorrectable_rows": 5,
           "remap_pending": 0, "remap_failed": 1, "memory_temperature": 55}


def ask(agent, path, method="GET", headers=None):
    request = urllib.request.Request(agent.url + path, b"" if method == "POST" else None,
                                     headers or {}, method=method)
    try:
        with OPENER.open(request, timeout=20) as reply:
            return reply.status, reply.headers["Content-Type"], reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.headers["Content-Type"], refusal.read().decode()


def document(agent, path, ready):
    return wait_until(lambda: ready(found := agent.json(path)) and found, what=path)


def gauges(snapshot, resource):
    return [snapshot[f"slave/{resource}_{gauge}"] for gauge in ("total", "used", "percent")]


def test_an_empty_node_has_every_key_of_a_mesos_agent(node):
    with Agent(node) as agent:
        snapshot = document(agent, SNAPSHOT, lambda found: {"slave/disk_total", "slave/gpus_total"}
                            <= set(found))
    assert set(snapshot) == {
        *(f"slave/{resource}{kind}_{gauge}" for resource in ("cpus", "gpus", "mem", "disk")
          for kind in ("", "_revocable") for gauge in ("total", "used", "percent")),
        *(f"slave/tasks_{state}" for state in
          "staging starting running killing finished failed killed lost gone".split()),
        *(f"slave/executors_{state}" for state in
          "registering running terminating terminated preempted".split()),
        *(f"slave/{key}" for key in "uptime_secs registered frameworks_active recovery_errors "
          "container_launch_errors".split()),
        *(f"system/{key}" for key in "cpus_total load_1min load_5min load_15min mem_total_bytes "
          "mem_free_bytes".split())}
    assert list(snapshot) == sorted(snapshot)
    assert all(type(value) is float for value in snapshot.values())
    assert gauges(snapshot, "gpus") == [0, 0, 0]
    assert gauges(snapshot, "mem") == [16384, 0, 0]
    assert [snapshot[f"system/{key}"] for key in ("cpus_total", "load_5min", "mem_free_bytes")] == [
        8, 1.25, 4 * GIB]


def test_used_is_what_the_jobs_of_all_schedulers_hold(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card(instances=[Instance(1, "3g.40gb"), Instance(2, "3g.40gb")]))
    ending = node.slurm_job(1, limit=GIB, variables={
        "CUDA_VISIBLE_DEVICES": gpus[1].instances[0].uuid, "JOBGAUGE_HOLDS_FPGAS": 1})
    for jobid, fpgas in ((2, "0.5"), (3, "many")):
        node.lsf_job(jobid, slots=1, limit=GIB, variables={
            "CUDA_VISIBLE_DEVICES_ORIG": 0, "JOBGAUGE_HOLDS_FPGAS": fpgas})
    node.mesos_container("c1", cpus=0.5, limit=GIB)
    with Agent(node, "--resource", "FPGAs:2", "--resource", "seats=10", env=gpus.env) as agent:
        snapshot = document(agent, SNAPSHOT, lambda found: found.get("slave/cpus_used") == 4.5
                            and found.get("slave/gpus_used") == approx(1 + 3 / 7, abs=1e-5)
                            and found["slave/frameworks_active"] == 3)
        assert gauges(snapshot, "cpus") == [8, 4.5, 0.5625]
        assert gauges(snapshot, "mem") == [16384, 4096, 0.25]
        assert gauges(snapshot, "mig_3g.40gb") == [2, 1, 0.5]
        assert gauges(snapshot, "fpgas") == [2, 1.5, 0.75]
        assert gauges(snapshot, "seats") == [10, 0, 0]
        assert (snapshot["slave/tasks_running"], snapshot["slave/tasks_finished"]) == (4, 0)
        ending.remove()
        snapshot = document(agent, SNAPSHOT, lambda found: found["slave/tasks_finished"] == 1)
        assert (snapshot["slave/tasks_running"], snapshot["slave/fpgas_used"]) == (3, 0.5)


def test_no_more_gpus_are_used_than_there_are(node, tmp_path):
    node.lsf_job(1, variables={"CUDA_VISIBLE_DEVICES_ORIG": "0,1,2"})
    metrics = sample(node, env=Gpus(tmp_path, Card(), Card()).env)
    assert metrics.value("resource_allocated", resource="gpus") == 2


@pytest.mark.parametrize("option, value, cause", [
    ("--resource", "fpgas", "NAME=COUNT"), ("--resource", "fpgas=-1", "NAME=COUNT"),
    ("--resource", "a/b=1", "letters"), ("--resource", "gpus=9", "cannot be declared"),
    ("--resource", "a=1,A=2", "twice"), ("--compat", "cems", "ceems, dcgm"),
    ("--resource", ",".join(f"r{n}=1" for n in range(17)), "limit of 16")])
def test_a_wrong_option_names_its_cause(node, option, value, cause):
    error = jobgauge("agent", "--once", "--root", node, option, value, status=2).stderr
    assert option in error and cause in error


def test_the_mesos_routes_answer_as_their_readers_ask(node):
    token = {"Authorization": "Bearer opening"}
    with Agent(node, "--read-token-file", node.write("token", "opening")) as agent:
        for path in (SNAPSHOT, "/monitor/statistics", "/version", YARN_GPUS):
            assert ask(agent, path)[0] == 401
            assert ask(agent, path, "POST", token)[0] == (405 if path == YARN_GPUS else 200)
            assert ask(agent, path, "DELETE", token)[0] == 405
        assert json.loads(ask(agent, "/version", "POST", token)[2])["version"] == "1.0.1"
        for timeout in ("100ms", "1.5secs", "2weeks"):
            assert ask(agent, f"{SNAPSHOT}?timeout={timeout}", "GET", token)[0] == 200
        for timeout in ("5s", "5", "ms", "", "1.2.3ms", "-1ms", "1e3ms"):
            status, _, body = ask(agent, f"{SNAPSHOT}?timeout={timeout}", "GET", token)
            assert status == 400 and body.startswith(f"Invalid timeout '{timeout}'")
        _, kind, body = ask(agent, f"{SNAPSHOT}?jsonp=steal", "GET", token)
        assert kind == "application/json" and json.loads(body)["slave/registered"] == 1


def test_statistics_are_measured_use_under_unique_names(any_node):
    for container in ("c1", "c2"):
        any_node.mesos_container(container, shmem=5 * MIB)
    any_node.lsf_job(9, limit=None, variables={"LSB_JOBNAME": 'a"b'})
    with Agent(any_node) as agent:
        agent.wait_for(lambda metrics: len(metrics.jobs()) == 3)
        executors = agent.json("/monitor/statistics")
    assert [[each[key] for key in ("executor_id", "executor_name", "framework_id", "source")]
            for each in executors] == [["9", 'a"b', "lsf", "9"],
                                       ["web.1", "web.1", "marathon-0001", "web.1"],
                                       ["web.1", "web.1", "marathon-0001", "c2"]]
    assert "mem_limit_bytes" not in executors[0]["statistics"]
    assert executors[1]["statistics"].items() >= {
        "cpus_limit": 1.1, "cpus_user_time_secs": 3, "cpus_system_time_secs": 1,
        "cpus_throttled_time_secs": 0.5, "cpus_nr_periods": 0, "threads": 4,
        "mem_limit_bytes": 512 * MIB, "mem_total_bytes": 125 * MIB, "mem_rss_bytes": 100 * MIB,
        "mem_cache_bytes": 25 * MIB, "mem_swap_bytes": 0}.items()
    assert executors[1]["statistics"]["timestamp"] > 1e9


def yarn_row(gpu):
    memory, temperature = gpu["gpuMemoryUsage"], gpu["temperature"]
    return (gpu["productName"], gpu["minorNumber"],
            memory and [memory[f"{key}MemoryMiB"] for key in ("total", "used", "avail")],
            gpu["gpuUtilizations"] and gpu["gpuUtilizations"]["overallGpuUtilization"],
            temperature and [temperature[f"{key}GpuTemp"]
                             for key in ("current", "max", "slowThreshold")])


def yarn_document(node, *arguments, **options):
    with Agent(node, *arguments, **options) as agent:
        agent.wait_for(lambda metrics: metrics.find("gpu_up"))
        return agent.json(YARN_GPUS)


def yarn_document_of(node, tmp_path, name):
    program = nvidia_smi_from_file(tmp_path, CORPUS / "nvidia-smi" / f"{name}.xml")
    return yarn_document(node, "--nvidia-smi", program)["gpuDeviceInformation"]


P100 = "Tesla P100-PCIE-12GB"
SECOND = (P100 + "_2", 1, [12290, 11800, 490], 10.3, [34, 85, 82])
needs_corpus = pytest.mark.skipif(not CORPUS, reason="JOBGAUGE_CORPUS is not set")


@needs_corpus
@pytest.mark.parametrize("name, rows", [
    ("v8-hadoop-excerpt", [(P100, 0, [11567, 11400, 167], 33.4, [31, 80, 88]), SECOND]),
    ("v8-hadoop-missing-tags", [("N/A", -1, None, None, None)]),
    ("v8-hadoop-missing-tags2", [(P100, 0, [-1] * 3, 0, [NO_TEMPERATURE] * 3), SECOND])])
def test_yarn_gives_what_hadoops_tests_expect(node, tmp_path, name, rows):
    found = yarn_document_of(node, tmp_path, name)
    assert found["driverVersion"] == "375.66"
    assert [yarn_row(gpu) for gpu in found["gpus"]] == rows
    assert [gpu["uuid"] for gpu in found["gpus"]] == (["N/A"] if len(rows) == 1 else [
        "GPU-28604e81-21ec-cc48-6759-bf2648b22e16", "GPU-46915a82-3fd2-8e11-ae26-a80b607c04f3"])


@needs_corpus
def test_yarn_on_whole_captures(node, tmp_path):
    _, _, memory, *rest = yarn_row(yarn_document_of(node, tmp_path, "v8-p100-x2")["gpus"][1])
    assert (memory[0], *rest) == (12193, 10.3, [34, 85, 82])
    (card,) = yarn_document_of(node, tmp_path, "v12-a100-mig")["gpus"]
    assert (yarn_row(card)[2][0], yarn_row(card)[3]) == (81049, 0)


def test_yarn_lists_all_gpus_and_the_assigned_ones(node, tmp_path):
    container = node.yarn_container(CONTAINER)
    card = Card(minor=0, utilization=75, processes=[Process(container.pid, 2 * GIB)])
    card.details = DETAILS
    gpus = Gpus(tmp_path, Card(minor=1, utilization=None), card)
    with Agent(node, env=gpus.env) as agent:
        found = document(agent, YARN_GPUS, lambda found: found["assignedGpuDevices"])
        assert ask(agent, YARN_GPUS.lower())[:2] == (200, "application/json; charset=utf-8")
        assert agent.json(YARN_GPUS.lower())["totalGpuDevices"]
        assert agent.json("/ws/v1/node/resources/yarn.io%2Ffpga") == {}
        assert agent.json("/ws/v1/node/resources/a%00b") == {}
        assert ask(agent, "/ws/v1/node/resources/yarn.io/gpu")[0] == 404
        assert agent.metrics().value("gpu_utilization_ratio", gpu=0) is None
    assert found["totalGpuDevices"] == [{"index": 0, "minorNumber": 1},
                                        {"index": 1, "minorNumber": 0}]
    assert found["assignedGpuDevices"] == [{"index": 1, "minorNumber": 0, "containerId": CONTAINER}]
    assert [yarn_row(gpu)[2:] for gpu in found["gpuDeviceInformation"]["gpus"]] == [
        ([81440, 0, 81440], 0, [40, NO_TEMPERATURE, NO_TEMPERATURE]),
        ([81440, 2048, 79392], 75, [40, 92, 89])]


def test_ceems_series_keep_their_meanings(any_node):
    v1 = any_node.version == 1
    job = any_node.slurm_job(7, node="n1b", shmem=5 * MIB, swap=3 * MIB, limit=None)
    job.write("memory", {"memory.failcnt": 11, "memory.memsw.usage_in_bytes": 128 * MIB,
                         "memory.memsw.limit_in_bytes": GIB, "memory.memsw.failcnt": 2},
              {"memory.events": "max 50\noom 11\noom_kill 1", "memory.swap.max": "max"})
    any_node.lsf_job(8, running=False)
    any_node.write("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,4\n")
    assert "ceems_" not in sample(any_node).text
    metrics = sample(any_node, "--compat", "CEEMS")
    labels = {"manager": "slurm", "hostname": "n1", "cgrouphostname": "n1b", "uuid": "7"}
    assert {name.removeprefix("ceems_compute_unit_"): series for name, series in
            metrics.series.items() if name.startswith("ceems_compute_unit_")} == {
        name: [(labels, value)] for name, value in {
            "cpu_user_seconds_total": 3, "cpu_system_seconds_total": 1, "cpus": 2,
            "memory_used_bytes": 125 * MIB, "memory_total_bytes": 16 * GIB,
            "memory_rss_bytes": 100 * MIB, "memory_cache_bytes": 25 * MIB, "memory_fail_count": 11,
            "memsw_used_bytes": (128 if v1 else 3) * MIB, "memsw_fail_count": 2 if v1 else 0,
            "memsw_total_bytes": GIB if v1 else 16 * GIB,
            **({} if v1 else {"cpu_psi_seconds": 1e-6, "memory_psi_seconds": 1e-6})}.items()}
    assert metrics.find("ceems_compute_units") == [({"hostname": "n1", "manager": "lsf"}, 0),
                                                   ({"hostname": "n1", "manager": "slurm"}, 1)]
    assert [metrics.value(f"ceems_{name}", hostname="n1") for name in (
        "cpu_count", "cpu_per_core_count", "meminfo_MemAvailable_bytes")] == [8, 2, 8 * GIB]
    assert metrics.value("ceems_cpu_seconds_total", mode="idle") == 400


def test_ceems_adds_up_a_jobs_folders(node):
    for stamp in ("1.1790000500", "2.1790000600"):
        node.lsf_job(5, stamp=stamp)
    metrics = sample(node, "--compat", "ceems")
    assert metrics.find("ceems_compute_unit_memory_rss_bytes") == [
        ({"manager": "lsf", "hostname": "n1", "cgrouphostname": "", "uuid": "5"}, 200 * MIB)]


def test_ceems_rapl_series(node):
    for folder, name, microjoules in (("0", "package-0", 5_500_000), ("0:0", "dram", 1_000_000),
                                      ("1", "package-1", 7_000_000), ("1:0", "dram", 2_000_000)):
        for file, text in {"name": name, "energy_uj": microjoules,
                           "max_energy_range_uj": 262143328850, "constraint_0_name": "long_term",
                           "constraint_0_power_limit_uw": 180_000_000}.items():
            node.write(f"sys/class/powercap/intel-rapl:{folder}/{file}", f"{text}\n")
    metrics = sample(node, "--compat", "ceems")
    assert metrics.find("ceems_rapl_dram_joules_total") == [
        ({"hostname": "n1", "index": f"{n}", "path": f"/sys/class/powercap/intel-rapl:{n}:0"},
         n + 1) for n in (0, 1)]
    assert metrics.value("ceems_rapl_package_joules_total", index=0) == 5.5
    assert metrics.value("ceems_rapl_package_power_limit_watts_total", index=1) == 180


@pytest.fixture
def gpu_node(node, tmp_path):
    """Two jobs hold half of card 0 in shards, and one an instance of card 1. Card 2 is free."""
    busy = Card(minor=2, utilization=75, memory_utilization=20, memory_used=3 * GIB, power=312.5)
    busy.details = DETAILS
    node.gpus = Gpus(tmp_path, busy, Card(minor=1, power=430, instances=[
        Instance(2, "3g.40gb"), Instance(5, "1g.10gb", memory_used=GIB)]), Card(minor=0))
    node.write("etc/slurm/slurm.conf", "NodeName=n1 Gres=gpu:3,shard:24\n")
    for jobid, shards in ((1, 3), (2, 1)):
        node.slurm_job(jobid, variables={"SLURM_JOB_GPUS": 0, "SLURM_SHARDS_ON_NODE": shards})
    node.slurm_job(3, variables={"CUDA_VISIBLE_DEVICES": node.gpus[1].instances[1].uuid})
    return node


def test_ceems_flags_add_up_to_one_for_each_held_device(gpu_node):
    metrics = sample(gpu_node, "--compat", "ceems", env=gpu_node.gpus.env)
    first, second = (card.uuid for card in gpu_node.gpus.cards[:2])
    assert [(*(labels[key] for key in ("uuid", "index", "hindex", "gpuuuid", "gpuiid")), flag)
            for labels, flag in metrics.find("ceems_compute_unit_gpu_index_flag")] == [
        ("1", "0", "n1/gpu-0", first, "", 0.75), ("2", "0", "n1/gpu-0", first, "", 0.25),
        ("3", "2", "n1/gpu-2", second, "5", 1)]


def test_dcgm_series_are_repeated_for_each_job(gpu_node):
    with Agent(gpu_node, "--compat", "dcgm,ceems", env=gpu_node.gpus.env) as agent:
        metrics = agent.wait_for(lambda m: len(m.find("DCGM_FI_DEV_FB_USED")) == 5
                                 and m.find("DCGM_FI_DEV_FB_USED", hpc_job=3))
    assert metrics.find("ceems_compute_units")
    assert {name.removeprefix("DCGM_FI_DEV_"): metrics.value(name, hpc_job=2)
            for name in metrics.series if name.startswith("DCGM_")} == {
        "GPU_UTIL": 75, "MEM_COPY_UTIL": 20, "ENC_UTIL": 7, "DEC_UTIL": 9, "FB_USED": 3072,
        "FB_FREE": 78368, "FB_RESERVED": 480, "POWER_USAGE": 312.5, "GPU_TEMP": 40,
        "MEMORY_TEMP": 55, "SM_CLOCK": 1980, "MEM_CLOCK": 2619, "XID_ERRORS": 0,
        "ROW_REMAP_FAILURE": 1, "TOTAL_ENERGY_CONSUMPTION": 5_000_000, "PCIE_REPLAY_COUNTER": 3,
        "CORRECTABLE_REMAPPED_ROWS": 4, "UNCORRECTABLE_REMAPPED_ROWS": 5}
    assert "# TYPE DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION counter\n" in metrics.text
    assert metrics.find("DCGM_FI_DEV_FB_USED", hpc_job=3) == [({
        "gpu": "1", "UUID": gpu_node.gpus[1].uuid, "pci_bus_id": "00000000:1B:00.0",
        "device": "nvidia1", "modelName": "NVIDIA H100 80GB HBM3", "GPU_I_PROFILE": "1g.10gb",
        "GPU_I_ID": "5", "Hostname": "n1", "DCGM_FI_DRIVER_VERSION": "570.86.15",
        "hpc_job": "3"}, 1024)]
    assert [(labels["gpu"], labels.get("GPU_I_ID"), labels.get("hpc_job"), watts)
            for labels, watts in metrics.find("DCGM_FI_DEV_POWER_USAGE")] == [
        ("0", None, "1", 312.5), ("0", None, "2", 312.5), ("1", "2", None, 430),
        ("1", "5", "3", 430), ("2", None, None, 100)]
    assert not metrics.find("DCGM_FI_DEV_GPU_UTIL", gpu=1)


def test_dcgm_profiling_series(node, tmp_path):
    card, instance = Card(sm_activity=20), Instance(1, sm_activity=90)
    vars(card).update(gpm_1=80, gpm_5=15, gpm_10=40, gpm_20=3, gpm_21=0.5)
    gpus = Gpus(tmp_path, card, Card(), Card(instances=[instance]))
    metrics = sample(node, "--compat", "dcgm", env=gpus.env)
    assert {name.removeprefix("DCGM_FI_PROF_"): {labels["gpu"]: value for labels, value in series}
            for name, series in metrics.series.items() if "_PROF_" in name} == {
        "GR_ENGINE_ACTIVE": {"0": 0.8}, "SM_ACTIVE": {"0": 0.2, "2": 0.9},
        "PIPE_TENSOR_ACTIVE": {"0": 0.15}, "DRAM_ACTIVE": {"0": 0.4},
        "PCIE_TX_BYTES": {"0": 3 << 20}, "PCIE_RX_BYTES": {"0": 1 << 19}}


@needs_corpus
def test_dcgm_from_a_real_capture(node, tmp_path):
    program = nvidia_smi_from_file(tmp_path, CORPUS / "nvidia-smi/v13-gb200-x4.xml")
    metrics = sample(node, "--compat", "dcgm", "--nvidia-smi", program)
    assert [metrics.value(f"DCGM_FI_DEV_{name}", gpu=0) for name in (
        "SM_CLOCK", "MEM_CLOCK", "MEMORY_TEMP", "ENC_UTIL", "PCIE_REPLAY_COUNTER",
        "ROW_REMAP_FAILURE", "TOTAL_ENERGY_CONSUMPTION")] == [120, 3996, 27, 0, 0, 0, None]
    assert metrics.value("DCGM_FI_DEV_FB_RESERVED", gpu=0) == approx(742, abs=1)
