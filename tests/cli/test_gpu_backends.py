"""The GPU back ends, end to end, on the stand-in NVML and nvidia-smi."""
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.gpus import (GIB, MIB, Card, ComputeInstance, Gpus, Instance, Process,
                          nvidia_smi_from_saved)
from support.programs import (CORPUS, JOBGAUGE, Agent, environment, jobgauge, sample, sample_json,
                              wait_until)

LONG = ("--gpu-deadline", "5m")  # longer than any wait of a test


@pytest.fixture(params=["nvml", "nvidia-smi"])
def backend(request):
    return request.param


def by_label(snapshot):
    return {gpu["gpu"]: gpu for gpu in snapshot["gpus"]}


def through(gpus, backend):
    return () if backend == "nvml" else ("--nvidia-smi", gpus.nvidia_smi)


def read(node, gpus, backend="nvml", *arguments):
    snapshot = sample_json(node.root, *through(gpus, backend), *arguments, env=gpus.env)
    assert snapshot["gpu_backend"] == backend
    return by_label(snapshot)


def processes(gpu, field):
    return {process["pid"]: process[field] for process in gpu["processes"]}


def until(agent, label, **wanted):
    """Waits for a device to have these values, and returns all devices."""
    def look():
        devices = by_label(agent.json("/api/v1/snapshot"))
        return label in devices and wanted.items() <= devices[label].items() and devices
    return wait_until(look, what=f"GPU {label} to have {wanted}")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_card(node, tmp_path, backend):
    gpus = Gpus(tmp_path, Card(minor=3, utilization=80, memory_utilization=30, power=250.5,
                               temperature=61, throttle=0x44, ecc=(5, 1),
                               processes=[Process(7, 2 * GIB, type="C+G"), Process(8, mps=True)]))
    card = read(node, gpus, backend)["0"]
    assert card.items() >= dict(
        uuid=gpus[0].uuid, model=gpus[0].model, minor=3, pci=gpus[0].pci, up=1, utilization=0.8,
        memory_utilization=0.3, memory_used_bytes=3 * GIB, memory_total_bytes=80 * GIB,
        power_watts=250.5, power_limit_watts=700, temperature_celsius=61, throttled_power_cap=1,
        throttled_hardware_thermal=1, throttled_hardware=0, ecc_corrected=5, ecc_uncorrected=1,
        energy_estimated=int(backend != "nvml")).items()
    assert processes(card, "memory_used_bytes") == {7: 2 * GIB, 8: GIB}


def test_mig_instances(node, tmp_path, backend):
    split = Instance(2, "3g.40gb", processes=[Process(7), Process(8, ci=1)],
                     compute_instances=[ComputeInstance(0, 1), ComputeInstance(1, 2)])
    gpus = Gpus(tmp_path, Card(power=430, instances=[split, Instance(9)]))
    devices = read(node, gpus, backend)
    assert list(devices) == ["0", "0.2", "0.9"]
    assert [device["utilization"] for device in devices.values()] == [None] * 3
    assert devices["0"].items() >= dict(power_watts=430, mig_enabled=True, processes=[]).items()
    assert devices["0.2"].items() >= dict(uuid=split.uuid, card_uuid=gpus[0].uuid,
                                          profile="3g.40gb", memory_used_bytes=2 * GIB).items()
    assert devices["0.2"]["fraction"] == pytest.approx(3 / 7, abs=1e-6)
    assert set(processes(devices["0.2"], "pid")) == {7, 8}


def test_instance_energies_add_up(node, tmp_path):
    gpus = Gpus(tmp_path, Card(energy=4000, instances=[Instance(1, "3g.40gb"), Instance(2)]))
    metrics = sample(node.root, env=gpus.env)
    assert metrics.total("gpu_energy_joules_total") == 4000
    parts = metrics.find("gpu_instance_energy_joules_total")
    assert {labels["gpu"]: joules for labels, joules in parts} == {"0.1": 3000, "0.2": 1000}


@pytest.mark.parametrize("card, expected", [
    (Card(utilization=0, history=[100, 100, 100, 0]), 0.75),
    (Card(utilization=50, history=[0, 4294967295, 0]), 0),
    (Card(utilization=0, history=[20], old_history=[100] * 50), 0.2),
    (Card(utilization=50, history=[]), 0.5),
    (Card(utilization=4294967295), None),
    (Card(utilization=None), None),
], ids=["mean", "misreading", "recent", "spot", "only-misreadings", "unsupported"])
@pytest.mark.parametrize("from_boot", [False, True])
def test_utilization(node, tmp_path, card, expected, from_boot):
    gpus = Gpus(tmp_path, card, stamps_from_boot=from_boot)
    assert read(node, gpus)["0"]["utilization"] == expected


@pytest.mark.parametrize("from_boot", [False, True])
def test_later_readings_take_only_new_samples(node, tmp_path, from_boot):
    gpus = Gpus(tmp_path, Card(history=[20]), stamps_from_boot=from_boot)
    with Agent(node.root, env=gpus.env) as agent:
        until(agent, "0", utilization=0.2)
        with gpus.change():
            gpus[0].history, gpus[0].old_history = [40, 60], [100] * 50
        until(agent, "0", utilization=0.5)


@pytest.mark.parametrize("from_boot", [False, True])
def test_process_utilization(node, tmp_path, from_boot):
    gpus = Gpus(tmp_path, Card(utilization=60, processes=[
        Process(1, utilization=60), Process(2), Process(3, mps=True), Process(4, utilization=900)]),
        Card(processes=[Process(5, utilization=90, stopped=True)]), stamps_from_boot=from_boot)
    devices = read(node, gpus)
    assert processes(devices["0"], "utilization") == {1: 0.6, 2: 0, 3: None, 4: None}
    assert processes(devices["1"], "utilization") == {5: 0}


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("lacking", [[], ["_v2"], ["_v2", ""]], ids=["v2", "v1", "v3"])
def test_process_entries_of_any_size(node, tmp_path, lacking, wide):
    errors = {f"nvmlDeviceGetComputeRunningProcesses{version}": 13 for version in lacking}
    card = Card(processes=[Process(11), Process(22, None), Process(33, MIB)], errors=errors)
    found = read(node, Gpus(tmp_path, card, wide_v3_entries=wide))["0"]
    assert processes(found, "memory_used_bytes") == {11: GIB, 22: None, 33: MIB}


@pytest.mark.parametrize("errors", [{}, {"nvmlDeviceGetMemoryInfo_v2": 13}])
def test_the_reserve_is_not_in_use(node, tmp_path, errors):
    gpus = Gpus(tmp_path, Card(memory_reserved=308 * MIB, errors=errors))
    assert read(node, gpus)["0"]["memory_used_bytes"] == 0


def test_sm_activity(node, tmp_path):
    gpus = Gpus(tmp_path, Card(sm_activity=20), Card(instances=[Instance(1, sm_activity=90)]),
                Card())
    assert {label: gpu["sm_activity"] for label, gpu in read(node, gpus).items()} == {
        "0": 0.2, "1": None, "1.1": 0.9, "2": None}


def test_a_card_without_a_uuid_is_listed(node, tmp_path, backend):
    devices = read(node, Gpus(tmp_path, Card(uuid=""), Card(uuid="", power=7)), backend)
    assert [gpu["power_watts"] for gpu in devices.values()] == [100, 7]


def test_energy_is_estimated_without_a_counter(node, tmp_path):
    gpus = Gpus(tmp_path, Card(energy=None, power=100), Card(energy=None, power=300))
    with Agent(node.root, env=gpus.env) as agent:
        metrics = agent.wait_for(lambda m: (m.value("gpu_energy_joules_total", gpu=0) or 0) > 30)
    assert metrics.value("gpu_energy_estimated", gpu=0) == 1
    assert metrics.value("gpu_energy_joules_total", gpu=1) == pytest.approx(
        3 * metrics.value("gpu_energy_joules_total", gpu=0), abs=0.01)


def test_totals_outlive_a_driver_reload(node, tmp_path):
    gpus = Gpus(tmp_path, Card(energy=5000, xids=[13]))
    with Agent(node.root, env=gpus.env) as agent:
        until(agent, "0", energy_joules=5000, xid_errors=0)
        with gpus.change():
            gpus[0].xids += [31, 48]
        until(agent, "0", xid_errors=2, last_xid=48)
        with gpus.change():
            gpus.loaded = False
        until(agent, "0", up=0, uuid=gpus[0].uuid, energy_joules=None)
        with gpus.change():
            gpus.loaded, gpus[0].energy = True, 200
        until(agent, "0", up=1, energy_joules=5200)
        with gpus.change():
            gpus[0].xids.append(79)
        until(agent, "0", xid_errors=3, last_xid=79)


def test_an_xid_counts_only_for_its_own_card(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card())
    with Agent(node.root, env=gpus.env) as agent:
        until(agent, "0", xid_errors=0)
        with gpus.change():
            gpus[0].xids += [{"card": 1, "xid": 79}, 31, {"card": 1, "xid": 48}]
        until(agent, "0", xid_errors=1, last_xid=31)


@pytest.mark.parametrize("backend, fault", [
    ("nvml", "lost"), ("nvidia-smi", "lost"), ("nvml", "nvmlDeviceGetPowerUsage"),
    ("nvml", "nvmlDeviceGetHandleByIndex_v2")])
def test_one_bad_card_costs_only_itself(node, tmp_path, backend, fault):
    gpus = Gpus(tmp_path, Card(instances=[Instance(1)]), Card())
    with Agent(node.root, *through(gpus, backend), "--gpu-deadline", "3s", env=gpus.env) as agent:
        until(agent, "0.1", up=1)
        with gpus.change():
            gpus[0].lost, gpus[0].hang = fault == "lost", fault
        until(agent, "0", up=0, uuid=gpus[0].uuid, minor=0, power_watts=None, processes=None)
        until(agent, "0.1", up=0, uuid=gpus[0].instances[0].uuid)
        for watts in (1, 2):
            with gpus.change():
                gpus[1].power = watts
            until(agent, "1", up=1, power_watts=watts)
        with gpus.change():
            gpus[0].lost, gpus[0].hang = False, None
        until(agent, "0", up=1, power_watts=100)
        assert agent.log().count("lost or hung") == 1
    assert len(gpus.starts()) == (backend == "nvml")


def test_the_others_do_not_wait_for_a_hung_cards_deadline(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card())
    with Agent(node.root, *LONG, env=gpus.env) as agent:
        until(agent, "0", up=1)
        for watts in (1, 2, 3):
            with gpus.change():
                gpus[0].hang, gpus[1].power = "nvmlDeviceGetPowerUsage", watts
            until(agent, "1", power_watts=watts)


def test_a_card_that_was_never_seen_is_named_by_the_module(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card(lost=True, minor=5))
    gpus.write_proc(node.root)
    assert read(node, gpus)["1"].items() >= dict(up=0, uuid=gpus[1].uuid, minor=5).items()


def test_a_card_that_leaves_the_list_stays_down(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card())
    with Agent(node.root, env=gpus.env) as agent:
        until(agent, "1", up=1)
        with gpus.change():
            gone = gpus.cards.pop(0)
        until(agent, "0", up=1, uuid=gpus[0].uuid)
        wait_until(lambda: len(until(agent, "0", up=1)) == 2)
        cards = {gpu["uuid"]: gpu["up"] for gpu in until(agent, "0", up=1).values()}
    assert cards == {gpus[0].uuid: 1, gone.uuid: 0}


def test_a_hung_driver_holds_up_no_scrape(node, tmp_path, backend):
    gpus = Gpus(tmp_path, Card())
    with gpus.change():
        gpus.hang = "nvmlInit_v2"
    (gpus.folder / "nvidia-smi.hang").touch()
    with Agent(node.root, *through(gpus, backend), *LONG, env=gpus.env) as agent:
        wait_until(lambda: gpus.starts() or (gpus.folder / "nvidia-smi.runs").exists())
        for _ in range(3):
            assert not agent.metrics().find("gpu_power_watts")
    assert not any(map(is_running, gpus.starts()))


def test_a_hang_ends_at_the_deadline(node, tmp_path, backend):
    gpus = Gpus(tmp_path, Card(minor=4))
    gpus.write_proc(node.root)
    with gpus.change():
        gpus.hang = "nvmlInit_v2"
    (gpus.folder / "nvidia-smi.hang").touch()
    metrics = sample(node.root, *through(gpus, backend), "--gpu-deadline", "300ms", env=gpus.env)
    assert metrics.value("gpu_up", uuid=gpus[0].uuid) == 0
    assert "no answer in 0.3 s" in metrics.log


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_the_child_is_restarted(node, tmp_path, fault):
    gpus = Gpus(tmp_path, Card())
    with Agent(node.root, "--gpu-deadline", "2s", env=gpus.env) as agent:
        until(agent, "0", up=1)
        with gpus.change():
            setattr(gpus, fault, "nvmlDeviceGetCount_v2")
        until(agent, "0", up=0)
        with gpus.change():
            setattr(gpus, fault, None)
        until(agent, "0", up=1)
        assert list(filter(is_running, gpus.starts())) == gpus.starts()[-1:]


def test_a_hung_child_dies_with_the_agent(node, tmp_path):
    gpus = Gpus(tmp_path, Card())
    with gpus.change():
        gpus.hang = "nvmlInit_v2"
    with Agent(node.root, *LONG, env=gpus.env) as agent:
        child, = wait_until(gpus.starts)
        agent.kill()
    wait_until(lambda: not is_running(child))


def test_a_late_driver_and_new_slices_are_picked_up(node, tmp_path, backend):
    gpus = Gpus(tmp_path, Card(instances=[Instance(1, "7g.80gb")]), loaded=False)
    with Agent(node.root, *through(gpus, backend), env=gpus.env) as agent:
        wait_until(lambda: gpus.starts() or "warning" in agent.log())
        with gpus.change():
            gpus.loaded = True
        until(agent, "0.1", profile="7g.80gb")
        with gpus.change():
            gpus[0].instances = [Instance(1, "3g.40gb"), Instance(5)]
        wait_until(lambda: list(until(agent, "0.1", profile="3g.40gb")) == ["0", "0.1", "0.5"])


@pytest.fixture
def no_library(tmp_path):
    """Hides a real NVML, should this machine have one, behind a file that cannot be loaded."""
    folder = tmp_path / "lib"
    folder.mkdir()
    (folder / "libnvidia-ml.so.1").touch()
    return folder


def test_a_node_without_gpus_is_silent_until_a_driver_comes(node, tmp_path, no_library):
    gpus = Gpus(tmp_path, Card())
    env = {**gpus.env, "LD_LIBRARY_PATH": no_library}
    metrics = sample(node.root, env=env)
    assert (metrics.log, metrics.find("gpu_info")) == ("", [])
    with Agent(node.root, env=env) as agent:
        agent.wait_for(lambda m: m.value("resource_capacity", resource="gpus") == 0)
        (no_library / "libnvidia-ml.so.1").unlink()
        (no_library / "libnvidia-ml.so.1").symlink_to(
            Path(gpus.env["LD_LIBRARY_PATH"], "libnvidia-ml.so.1"))
        gpus.write_proc(node.root)
        until(agent, "0", up=1)


def test_nvidia_smi_stands_in_for_a_missing_library(node, tmp_path, no_library):
    gpus = Gpus(tmp_path, Card())
    snapshot = sample_json(node.root, env={"LD_LIBRARY_PATH": no_library, "PATH": gpus.folder})
    assert (snapshot["gpu_backend"], snapshot["gpus"][0]["up"]) == ("nvidia-smi", 1)
    assert (gpus.folder / "nvidia-smi.runs").read_text() == "-q -x\n"


def test_broken_xml_gives_one_warning_and_no_values(node, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card())
    xml = gpus.folder / "smi.xml"
    xml.write_text(xml.read_text()[:-200])
    with Agent(node.root, "--nvidia-smi", gpus.nvidia_smi) as agent:
        runs = gpus.folder / "nvidia-smi.runs"
        wait_until(lambda: runs.exists() and runs.read_text().count("\n") >= 3)
        assert not agent.metrics().find("gpu_power_watts")
        assert agent.log().count("warning") == agent.log().count("cannot read the XML") == 1


def test_a_hostile_process_name(node, tmp_path):
    gpus = Gpus(tmp_path, Card(processes=[Process(7, name="</process_name>&<!--\udcff\n"),
                                          Process(8, name="-->")]))
    assert set(processes(read(node, gpus, "nvidia-smi")["0"], "pid")) == {7, 8}


def test_a_broken_capture_names_its_file(node):
    node.write("jobgauge/gpus.json", '{"version": 99}')
    assert "gpus.json: it is not a GPU reading of version 1" in sample(node.root).log


def test_release_and_resume(node, tmp_path, backend):
    gpus = Gpus(tmp_path, Card())
    option = ("--gpu-release-file", tmp_path / "run" / "released")
    with Agent(node.root, *through(gpus, backend), *option, "--interval", "1h",
               env=gpus.env) as agent:
        until(agent, "0", up=1)
        jobgauge("gpus", "--release", *option)
        assert not any(map(is_running, gpus.starts()))
        until(agent, "0", up=None, uuid=gpus[0].uuid, power_watts=None)
        starts = gpus.starts()
        assert sample_json(node.root, *option, env=gpus.env)["gpus"] == []
        assert gpus.starts() == starts
        jobgauge("gpus", "--resume", *option)
        until(agent, "0", up=1)


def test_release_reports_a_child_that_stays(node, tmp_path):
    gpus = Gpus(tmp_path, Card())
    option = ("--gpu-release-file", tmp_path / "released")
    (gpus.folder / "nvidia-smi.hang").touch()
    with Agent(node.root, "--nvidia-smi", gpus.nvidia_smi, *option, *LONG):
        wait_until((gpus.folder / "nvidia-smi.runs").exists)
        result = jobgauge("gpus", "--release", *option, "--gpu-deadline", "50ms", status=1)
    assert "still holds the GPU driver" in result.stderr


def test_release_without_permission(tmp_path):
    tmp_path.chmod(0o500)
    # Through a descriptor, the program need not lie where that user can reach it.
    with open(JOBGAUGE, "rb") as program:
        result = subprocess.run(
            [f"/proc/self/fd/{program.fileno()}", "gpus", "--release", "--gpu-release-file",
             tmp_path / "released"], pass_fds=[program.fileno()], env=environment(),
            user=65534 if os.geteuid() == 0 else None, capture_output=True, text=True)
    tmp_path.chmod(0o700)
    assert result.returncode == 1
    assert "Permission denied; run this as root" in result.stderr


def first_number(element, *paths, scale=1):
    for path in paths:
        try:
            return float(element.findtext(path, "").split()[0]) * scale
        except (IndexError, ValueError):
            continue
    return None


def expected_card(gpu):
    def ecc(*names):
        counts = [first_number(gpu, f"ecc_errors/volatile/{name}") for name in names]
        return sum(filter(None, counts)) if set(counts) != {None} else None

    capped = [reason.text for reason in gpu.iterfind("*/*")
              if reason.tag.endswith("_reason_sw_power_cap")]
    return {
        "up": 1,
        "utilization": first_number(gpu, "utilization/gpu_util", scale=0.01),
        "memory_utilization": first_number(gpu, "utilization/memory_util", scale=0.01),
        "memory_used_bytes": first_number(gpu, "fb_memory_usage/used", scale=MIB),
        "memory_total_bytes": first_number(gpu, "fb_memory_usage/total", scale=MIB),
        "temperature_celsius": first_number(gpu, "temperature/gpu_temp"),
        "power_watts": first_number(gpu, "power_readings/power_draw", *(
            f"gpu_power_readings/{kind}power_draw" for kind in ("", "average_", "instant_"))),
        "power_limit_watts": first_number(gpu, "power_readings/enforced_power_limit",
                                          "gpu_power_readings/current_power_limit"),
        "throttled_power_cap": {"Active": 1, "Not Active": 0}.get("".join(capped)),
        "ecc_corrected": ecc("single_bit/total", "dram_correctable", "sram_correctable"),
        "ecc_uncorrected": ecc("double_bit/total", "dram_uncorrectable", "sram_uncorrectable",
                               "sram_uncorrectable_parity", "sram_uncorrectable_secded"),
    }


@pytest.mark.skipif(not CORPUS, reason="JOBGAUGE_CORPUS is not set")
@pytest.mark.parametrize("path", sorted(CORPUS.glob("nvidia-smi/*.xml")) if CORPUS else [None],
                         ids=lambda path: path and path.stem)
def test_real_nvidia_smi_output(node, tmp_path, path):
    snapshot = sample_json(node.root, "--nvidia-smi", nvidia_smi_from_saved(tmp_path, path))
    devices = by_label(snapshot)
    document = ElementTree.parse(path)
    assert snapshot["gpu_driver"] == document.findtext("driver_version")
    assert document.find("gpu") is not None
    for index, gpu in enumerate(document.iterfind("gpu")):
        card, expected = devices.pop(str(index)), expected_card(gpu)
        if gpu.findtext("utilization/gpu_util") == "GPU is lost":
            expected = {**dict.fromkeys(expected), "up": 0}
        assert {name: card[name] for name in expected} == pytest.approx(expected)
        assert (card["uuid"], card["model"], card["minor"], card["pci"]) == (
            gpu.findtext("uuid"), gpu.findtext("product_name"), first_number(gpu, "minor_number"),
            gpu.get("id").lower()[-12:] or None)
        assert {process["pid"]: process["memory_used_bytes"]
                for process in card["processes"] or []} == {
            first_number(process, "pid"): first_number(process, "used_memory", scale=MIB)
            if process.findtext("type") != "G" else None
            for process in gpu.iterfind("processes/process_info")}
        for device in gpu.iterfind("mig_devices/mig_device"):
            instance = devices.pop(f"{index}.{device.findtext('gpu_instance_id')}")
            assert instance["memory_used_bytes"] == first_number(device, "fb_memory_usage/used",
                                                                 scale=MIB)
            assert 0 < instance["fraction"] <= 1
    assert not devices
