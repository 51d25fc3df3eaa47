"""top, gpus and fabric with --hub."""
import json
import time

import pytest

from support.messages import SAMPLE, Part, Sender, held_gpu, node_gpu, node_rail
from support.programs import jobgauge


@pytest.fixture
def cluster(hub):
    now, frames = time.time(), []
    for number in range(250):
        sender = Sender(hub, f"n{number:03}", gpus=[node_gpu("0"), node_gpu("1")],
                        rails=[node_rail()])
        use = {"cpus_busy": 1.5, ("gpu_utilization", "0"): 0}
        job = Part(7, now - 100, gpus=1).at(now, use, [held_gpu()])
        parts = [job] if number in (0, 249) else []
        frames.append(sender.message(SAMPLE, now, parts,
                                     {**use, ("transmit_bytes_per_second", "mlx5_0:1"): 2048}))
    sender.send(*frames)
    return hub


def test_top_shows_a_job_once_with_its_sums(cluster):
    _, line = jobgauge("top", "--hub", cluster.url).stdout.splitlines()
    assert line.split()[:2] == ["7", "alice"] and {"3.00", "4", "idle"} <= set(line.split())


def test_gpus_lists_every_node(cluster):
    listing, idle = jobgauge("gpus", "--hub", cluster.url).stdout.split("\n\n")
    rows = {line.split()[0]: line for line in listing.splitlines()}
    assert idle.splitlines()[-1].split() == ["alice", "2", "2", "1"]
    assert "idle" in rows["n249/0"] and "alice" in rows["n249/0"] and "free" in rows["n100/1"]
    assert len(json.loads(jobgauge("gpus", "--json", "--hub", cluster.url).stdout)) == 500


def test_fabric_prints_each_rail_once_a_period(cluster):
    command = ["fabric", "--hub", cluster.url, "--interval", "10ms", "--count"]
    lines = [json.loads(line) for line in jobgauge(*command, 2, "--json").stdout.splitlines()]
    assert len({(line["period"], line["node"]) for line in lines}) == len(lines) == 500
    assert jobgauge(*command, 1).stdout.split()[:5] == ["1", "n000/mlx5_0:1", "up", "tx", "2.0K/s"]


def test_a_hub_in_the_settings_leaves_them_on_this_node(cluster, node):
    node.slurm_job(1)
    env = {"JOBGAUGE_CONFIG": node.write("conf", f"hub = {cluster.url}\n"),
           "JOBGAUGE_HUB": cluster.url}
    assert jobgauge("top", "--root", node, env=env).stdout.splitlines()[1].split()[0] == "1"
