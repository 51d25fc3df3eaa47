"""Rails in the agent's metrics and in the fabric command, on made-up files."""
import contextlib
import json
import os
import signal
import subprocess
import tarfile
import time

import pytest

from support.meters import Folder, interface, rail, traffic, verbs_port
from support.programs import (CORPUS, JOBGAUGE, REPOSITORY, Agent, environment, jobgauge, sample,
                              sample_json, wait_until)


def sent(metrics, device):
    return metrics.value("fabric_bytes_total", device=device, direction="transmit")


def add_every_kind(node):
    rail(node, "mlx5_0", transmit=4000, rate="50 Gb/sec (2X EDR)")
    rail(node, "mlx5_1", transmit=8000, layer="Ethernet").set({"gid_attrs/ndevs/0": "eth1"})
    rail(node, "opa0", transmit=12000, driver="hfi1")
    verbs_port(node, "mlx4_0", {**traffic(4 * (2**32 - 1), 0),
                                "counters_ext/port_xmit_data_64": 2**33}, port=2)
    verbs_port(node, "rdmap0s6", {"hw_counters/tx_bytes": 77}, driver="efa", layer="Unknown")
    verbs_port(node, "irdma0", {"hw_counters/ip4OutOctets": 30, "hw_counters/ip6OutOctets": 3},
               layer="Ethernet")
    verbs_port(node, "usnic_0", {"../../iface": "eth2"}, layer="Ethernet")
    Folder(node, "sys/class/cxi/cxi0/device", {
        "telemetry/hni_sts_tx_ok_octets": "555@1734094386.462336000", "net/hsn0/type": 1})
    for name in ("eth1", "eth2", "hsn0"):
        interface(node, name, transmit=500)
    interface(node, "ib0", type=32)
    interface(node, "veth1", virtual=True)
    interface(node, "lo")


def test_every_kind_of_rail(node):
    add_every_kind(node)
    rails = sample_json(node)["rails"]
    assert [(r["device"], r["port"], r["kind"], r["transmit_bytes"], r["counters"])
            for r in rails] == [
        ("cxi0", 1, "slingshot", 555, "device"), ("eth1", 1, "ethernet", 500, "interface"),
        ("irdma0", 1, "roce", 33, "device"), ("mlx4_0", 2, "infiniband", 2**35, "device"),
        ("mlx5_0", 1, "infiniband", 4000, "device"), ("mlx5_1", 1, "roce", 8000, "device"),
        ("opa0", 1, "omnipath", 12000, "device"), ("rdmap0s6", 1, "efa", 77, "device"),
        ("usnic_0", 1, "usnic", 500, "interface")]
    assert {r["state"] for r in rails} == {"active"}
    metrics = sample(node)
    assert metrics.log == ""
    assert metrics.value("fabric_rate_bytes_per_second", device="mlx5_0") == 50e9 / 8
    assert metrics.value("fabric_rate_bytes_per_second", device="eth1") == 25e9 / 8
    assert metrics.value("fabric_errors_total", device="usnic_0", type="receive_discard") == 2
    assert metrics.value("fabric_congestion_total", device="opa0", type="transmit_wait") == 0
    assert metrics.labels("fabric_info", device="usnic_0")["interface"] == "eth2"
    manual = (REPOSITORY / "docs/reference/metrics.md").read_text()
    assert [name for name in metrics.series if f"`{name}`" not in manual] == []


def test_a_capture_replays_every_rail(node, tmp_path):
    add_every_kind(node)
    jobgauge("capture", "--root", node, tmp_path / "saved")
    assert sample_json(tmp_path / "saved")["rails"] == sample_json(node)["rails"]


@pytest.mark.skipif(not CORPUS, reason="needs JOBGAUGE_CORPUS")
def test_soft_roce_as_a_real_kernel_shows_it(tmp_path):
    with tarfile.open(CORPUS / "captures/slurm-22.05-v2/t1.tar.gz") as archive:
        archive.extractall(tmp_path)
    metrics = sample(tmp_path, "--no-scheduler-commands")
    assert metrics.value("fabric_packets_total", device="rxe0", direction="transmit") == 5002
    assert sent(metrics, "rxe0") is None


def test_a_node_with_no_fabric_or_meter_is_silent(node):
    metrics = sample(node)
    assert metrics.log == "" and "fabric" not in metrics.text and "energy" not in metrics.text
    result = jobgauge("fabric", "--root", node)
    assert result.stdout == "" and "no fabric device" in result.stderr


@pytest.mark.parametrize("patterns, devices", [
    ("mlx5_*", ["mlx5_0", "mlx5_1"]), ("!mlx5_[01]", ["eth0"]),
    ("*,!eth*,bond0", ["bond0", "mlx5_0", "mlx5_1"])])
def test_choosing_rails(node, patterns, devices):
    rail(node, "mlx5_0"), rail(node, "mlx5_1"), interface(node)
    interface(node, "bond0", virtual=True)
    assert [r["device"] for r in sample_json(node, "--rails", patterns)["rails"]] == devices


@pytest.mark.parametrize("text", ["N/A (no PMA)", "", "-1", 2**32 - 1, 2**64 - 1, None])
def test_a_bad_counter_costs_one_value_and_one_line(node, text):
    port = rail(node)
    port.set({"counters/port_xmit_data": text})
    if text is None:
        (port.path / "counters/port_xmit_data").unlink()
        (port.path / "counters/port_xmit_data").mkdir()
    verbs_port(node, "irdma0", {}, layer="Ethernet")
    result = jobgauge("fabric", "--root", node, "--json", "--count", 14, "--interval", "10ms")
    last = json.loads(result.stdout.splitlines()[-1])
    assert (last["device"], last["transmit_bytes"], last["receive_bytes"]) == ("mlx5_0", None, 8000)
    assert result.stderr.count("\n") == 1 and "mlx5_0 port 1: counters/port_xmit" in result.stderr


def test_resets_errors_and_a_device_that_comes_and_goes(node):
    port = rail(node, transmit=4000)
    with Agent(node, "--interval", "20ms") as agent:
        agent.wait_for(lambda metrics: sent(metrics, "mlx5_0") == 4000)
        port.set({**traffic(400, 0), "counters/symbol_error": 3})
        late = rail(node, "mlx5_1", transmit=80)
        agent.wait_for(lambda metrics: sent(metrics, "mlx5_0") == 4400 and sent(metrics, "mlx5_1")
                       and metrics.value("fabric_errors_total", device="mlx5_0", type="symbol"))
        port.set(state="1: DOWN")
        agent.wait_for(lambda metrics: metrics.value("fabric_up", device="mlx5_0") == 0)
        late.remove()
        metrics = agent.wait_for(lambda metrics: metrics.value("fabric_up", device="mlx5_1") == 0)
        assert sent(metrics, "mlx5_1") is None and sent(metrics, "mlx5_0") == 4400
        assert agent.log().count("warning") == 1 and "mlx5_1 port 1 has vanished" in agent.log()


def test_a_hung_adapter_costs_only_its_rail(node):
    hung = rail(node, "mlx5_0").path / "counters/port_xmit_data"
    hung.unlink()
    os.mkfifo(hung)
    rail(node, "mlx5_1", transmit=80)
    result = jobgauge("fabric", "--root", node, "--json", "--count", 3, "--interval", "10ms")
    assert [json.loads(line)["transmit_bytes"] for line in result.stdout.splitlines()] == [
        None, 80] * 3
    assert result.stderr.count("has not answered") == 1


@contextlib.contextmanager
def watching(node, *arguments):
    with subprocess.Popen([JOBGAUGE, "fabric", "--root", node, "--json", "--interval", "20ms",
                           *arguments], env=environment(), stdout=subprocess.PIPE) as process:
        try:
            yield process, map(json.loads, process.stdout)
        finally:
            process.kill()


def test_one_line_for_each_rail_in_each_period(node):
    rail(node, "mlx5_0"), rail(node, "mlx5_0", port=2), rail(node, "mlx5_10")
    names = ["mlx5_0:1", "mlx5_0:2", "mlx5_10:1"]
    text = jobgauge("fabric", "--root", node, "--count", 5, "--interval", "10ms").stdout
    lines = [line.split() for line in text.splitlines()]
    assert [line[2] for line in lines] == names * 5
    assert lines[0][3:] == ["active", "tx", "3.9K", "0B/s", "rx", "7.8K", "0B/s", "errors", "0"]
    periods = [int(line[1]) for line in lines]
    assert periods == [period for period in sorted(set(periods)) for _ in names]


def test_a_stall_is_skipped_and_not_counted(node):
    rail(node)
    with watching(node, "--count", "60") as (process, lines):
        periods = [next(lines)["period"]]
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
        periods += [line["period"] for line in lines]
        assert process.wait() == 0
    steps = [after - before for before, after in zip(periods, periods[1:])]
    assert len(periods) == 60 and min(steps) >= 1 and max(steps) >= 10


def test_relative_counts_and_errors_read_less_often(node):
    port = rail(node, transmit=4000)
    with watching(node, "--relative") as (process, lines):
        assert next(lines)["transmit_bytes"] == 0
        seen = []
        for step in range(1, 13):
            port.set({"counters/symbol_error": step, **traffic(4000 + 400 * step, 8000)})
            while sum(line["transmit_bytes"] for line in seen) < 400 * step:
                seen.append(next(lines))
        while sum(line["symbol_errors"] for line in seen) < 12:
            seen.append(next(lines))
        assert sum(line["transmit_bytes"] for line in seen) == 4800
        assert sum(line["symbol_errors"] > 0 for line in seen) <= len(seen) // 6 + 1
        process.stdout.close()
        wait_until(lambda: process.poll() == 0, what="the end after its reader's")


def test_wrong_usage():
    assert "--usnic" in jobgauge("fabric", "--follow", status=2).stderr
    for count in ("0", "1.5", "many"):
        assert "--count" in jobgauge("fabric", "--count", count, status=2).stderr


def test_doctor_lists_rails(node):
    assert "no rails" in jobgauge("doctor", "--root", node).stdout
    add_every_kind(node)
    rail(node, "qib0").set({"counters/port_rcv_data": "N/A (no PMA)"})
    report = jobgauge("doctor", "--root", node).stdout
    for finding in ("mlx5_0 port 1: infiniband, active, 50 Gb/s", "those of eth2 are shown",
                    "qib0 port 1: counters/port_rcv_data is unknown"):
        assert finding in report
