"""Nothing that a job's owner can set changes the hours, or whose they are."""
import random
import time

import pytest
from pytest import approx

from support.bjobs import Bjobs
from support.gpus import Card, Gpus, Instance
from support.messages import Sender, held_gpu
from support.programs import jobgauge, wait_until
from support.slurm_history import SlurmHistory
from support.usage import HOUR, at, check_sums, store_of, usage

T = int(at("2025-03-10T12:00+00:00"))
PHYSICAL, MIG, MPS, SHARD = range(4)
NAMES = ["x|y", "a\nJobId=1 Account=other", "=1+1", "gres/gpu=0", "", "é" * 300]
GRES = {"n[1-3]": "gpu:a100:4,shard:16,mps:400", "m[1-3]": "gpu:a100:1,gpu:a100_3g.20gb:2"}
# What a job can be given on each of its nodes, and how many cards that is.
GRANTS = [("n", "", 0), ("n", "gres/gpu=", 1), ("n", "gres/shard=", 0.25), ("n", "gres/mps=", 0.01),
          ("m", "gres/gpu:a100=", 1), ("m", "gres/gpu:a100_3g.20gb=", 3 / 7)]


def forged_part(chance):
    """What a node may believe of a job, from variables that say anything at all."""
    devices = [{"share": chance.choice([1, 0.5, 0.01]), "fraction": chance.choice([1, 1 / 7]),
                "kind": chance.randrange(4)} for _ in range(chance.choice([0, 1, 2, 4, 8]))]
    cards = sum(device["share"] * device["fraction"] for device in devices)
    return {"gpu_devices": [held_gpu(str(number), measured=60, busy=0, **device)
                            for number, device in enumerate(devices)],
            "gpus": chance.choice([cards, cards, None]), "cpus": chance.choice([None, 1, 999]),
            "user": chance.choice(["alice", "mallory"]), "name": chance.choice(NAMES),
            "account": chance.choice([None, "victim"]), "queue": chance.choice([None, "free"]),
            "nodes": chance.choice([None, 1, 50]), "restarts": chance.choice([None, 0, 7]),
            "array_id": chance.choice([None, "1"]), "array_index": chance.choice([None, 3]),
            "time_limit": chance.choice([None, 1])}


def held_by(hub, key, **period):
    return {row["name"]: (row["jobs"], row["cpu_hours_held"], row["gpu_hours_held"])
            for row in usage(hub, by=key, **period)["rows"]}


def assert_billed(hub, truths, **period):
    """Each of the truths has a job's user, account, queue, cpu and gpu hours."""
    for key in "user", "account", "queue":
        own = {truth[key]: [one for one in truths if one[key] == truth[key]] for truth in truths}
        assert held_by(hub, key, **period) == {
            name: approx((len(jobs), sum(job["cpu"] for job in jobs),
                          sum(job["gpu"] for job in jobs)), abs=1e-4)
            for name, jobs in own.items()}
    for record in hub.jobs():
        assert (record["gpu_measured_seconds"] or 0) <= record["gpu_held_seconds"] + 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_nodes_were_told_the_hours_are_slurms(hub, tmp_path, seed):
    chance, slurm, reports, truths = random.Random(seed), SlurmHistory(tmp_path, GRES), [], []
    for job in range(1, 80):
        (prefix, gres, cards), count = chance.choice(GRANTS), chance.randint(1, 4)
        nodes, cpus, wall = chance.randint(1, 3), chance.randint(1, 64), chance.choice([60, HOUR])
        start = T + chance.randrange(86400)
        truth = {"user": chance.choice(["alice", "bob"]), "account": chance.choice([None, "bio"]),
                 "queue": chance.choice(["long", "gpu"]), "cpu": cpus * wall / HOUR,
                 "gpu": count * cards * wall / HOUR}
        truths.append(truth)
        slurm.add(job, start, start + wall, f"cpu={cpus}" + (f",{gres}{count}" if gres else ""),
                  f"{prefix}[1-{nodes}]", nodes, User=truth["user"], Partition=truth["queue"],
                  Account=truth["account"] or "", JobName=chance.choice(NAMES))
        reports += [(f"{prefix}{node + 1}", job, start + chance.uniform(0, 0.9), start + wall)
                    for node in range(nodes) if chance.random() < 0.9]
    chance.shuffle(reports)
    for number, (node, *job) in enumerate(reports):
        if number == len(reports) // 2:
            slurm.import_into(hub)
        Sender(hub, node).whole_job(*job, **forged_part(chance))
    assert_billed(hub, truths, period="2025-03")
    check_sums(hub)


@pytest.mark.parametrize("seed", range(2))
def test_whatever_the_nodes_were_told_the_hours_are_lsfs(hub, tmp_path, seed):
    chance, bjobs, truths = random.Random(seed), Bjobs(tmp_path), []
    for job in range(1, 60):
        slots, gpus = chance.randint(1, 8), chance.choice([0, 1, 2, 4])
        truths.append({"user": "bob", "account": chance.choice(["bio", None]), "queue": "normal",
                       "cpu": slots, "gpu": gpus})
        bjobs.add(job, T, T + HOUR, hosts=":".join(["n1"] * slots), USER="bob",
                  PROJ_NAME=truths[-1]["account"] or "", JOB_NAME=chance.choice(NAMES),
                  GPU_ALLOC="n1:" + ",".join(map(str, range(gpus))) if gpus else "")
        Sender(hub).whole_job(job, T, T + HOUR, manager="lsf", **forged_part(chance))
    jobgauge("import", *store_of(hub), "--since", T - 1, "--until", T + 2 * HOUR, env=bjobs.env)
    assert_billed(hub, truths, period="2025-03")


VARIABLES = {
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": [1, 50], "SLURM_SHARDS_ON_NODE": [1, 99],
    "SLURM_JOB_GPUS": ["", "0", "0,1,2,3", "7"], "SLURM_STEP_GPUS": ["1"],
    "CUDA_VISIBLE_DEVICES": ["", "0", "MIG-slice", "NoDevFiles"], "SLURM_GPUS_ON_NODE": [0, 9],
    "SLURM_JOB_ACCOUNT": ["victim"], "SLURM_JOB_PARTITION": ["free"], "SLURM_JOB_USER": ["bob"],
    "SLURM_CPUS_ON_NODE": [1, 999], "SLURM_JOB_NUM_NODES": [0, 40], "SLURM_RESTART_COUNT": [3],
    "SLURM_ARRAY_JOB_ID": [1], "SLURM_ARRAY_TASK_ID": [2], "SLURM_JOB_NAME": NAMES}


def test_whatever_the_variables_a_real_agents_jobs_are_billed_as_slurm_says(hub, node, tmp_path):
    chance, slurm, truths = random.Random(1), SlurmHistory(tmp_path, GRES), []
    node.write("etc/slurm/slurm.conf", "ClusterName=lab\nNodeName=n1 Gres=gpu:5,mps:400\n")
    sliced = Card(instances=[Instance(1, uuid="MIG-slice")])
    gpus = Gpus(tmp_path, *(Card() for _ in range(4)), sliced)
    start = int(time.time()) - 5
    with hub.agent(node, env=gpus.env):
        jobs = [node.slurm_job(job, cpuset=chance.choice(["", "0-7"]), variables={
            name: chance.choice(values) for name, values in VARIABLES.items()
            if chance.random() < 0.5}) for job in range(1, 31)]
        wait_until(lambda: sum(record["user"] == "alice" for record in hub.jobs()) == len(jobs))
        for job in jobs:
            job.remove()
        wait_until(lambda: not hub.jobs(state="running"))
    assert len({record["gpus"] for record in hub.jobs()}) > 3
    end = int(time.time())
    for job in range(1, 31):
        count = chance.choice([0, 1, 4])
        slurm.add(job, start, end, "cpu=3" + (f",gres/gpu={count}" if count else ""), Account="")
        truths.append({"user": "alice", "account": None, "queue": "batch",
                       "cpu": 3 * (end - start) / HOUR, "gpu": count * (end - start) / HOUR})
    time.sleep(1)
    slurm.import_into(hub)
    assert_billed(hub, truths, since=start - HOUR)


def test_one_percent_of_mps_leaves_four_whole_gpus(hub, tmp_path):
    Sender(hub).whole_job(1, T, T + HOUR, gpus=0.04, gpu_devices=[
        held_gpu(label, kind=MPS, share=0.01, measured=HOUR, busy=HOUR / 2) for label in "0123"])
    slurm = SlurmHistory(tmp_path, GRES)
    slurm.add(1, T, T + HOUR, "cpu=2,gres/gpu=4")
    slurm.import_into(hub)
    total = usage(hub, period="2025-03")["total"]
    assert [total[f"gpu_hours_{kind}"] for kind in ("held", "measured", "used")] == [4, 4, 2]


@pytest.mark.parametrize("gres", ["gpu:7", "gpu:a100:1,gpu:a100_3g.20gb:2"])
@pytest.mark.parametrize("confirmed, cards", [(1, 3 / 7), (None, 1)])
def test_a_slice_that_accounting_cannot_size_needs_slurms_answer_to_the_node(
        hub, tmp_path, gres, confirmed, cards):
    Sender(hub).whole_job(1, T, T + HOUR, [held_gpu(kind=MIG, fraction=3 / 7)], gpus=3 / 7,
                          gpus_confirmed=confirmed)
    slurm = SlurmHistory(tmp_path, {"n1": gres})
    slurm.add(1, T, T + HOUR, "cpu=2,gres/gpu=1")
    slurm.import_into(hub)
    assert hub.job(1)["gpus"] == approx(cards, abs=1e-6)


def test_a_gpu_that_bjobs_says_is_shared_is_billed_once(start_hub, node, tmp_path):
    bjobs, start = Bjobs(node.root), int(time.time()) - 5
    hub = start_hub("--ask-every", "100ms", env=bjobs.env)
    for job in 1, 2:
        bjobs.add(job, start, GPU_ALLOC="n1:0")
        node.lsf_job(job, variables={"CUDA_VISIBLE_DEVICES_ORIG": 0})
    with hub.agent(node, env={**Gpus(tmp_path, Card()).env, **bjobs.env}):
        wait_until(lambda: [(record["gpus"], record["start"]) for record in hub.jobs()] == [
            (approx(0.5, abs=0.05), start)] * 2)


def test_the_record_of_sibling_cgroups_is_as_in_the_metrics(hub, node, tmp_path):
    gpus = Gpus(tmp_path, Card())
    for stamp in "300.1790000500", "301.1790000501":
        node.lsf_job(42, stamp=stamp, variables={"CUDA_VISIBLE_DEVICES_ORIG": 0})
    for slurmd in "a", "b":
        node.slurm_job(43, node=slurmd)
    with hub.agent(node, env=gpus.env) as agent:
        metrics = agent.wait_for(lambda metrics: metrics.find("job_gpus", jobid="42"))
        for job, expected in {"42": [2, 512 << 20, 1], "43": [4, 1 << 30, 0]}.items():
            assert expected == [metrics.value(name, jobid=job)
                                for name in ("job_cpus", "job_memory_limit_bytes", "job_gpus")]
            record = hub.wait_job(job, lambda record, expected=expected: expected == [
                record[name] for name in ("cpus", "memory_limit_bytes", "gpus")])
            assert record["cpu_seconds"] == metrics.total("job_cpu_seconds_total", jobid=job) == 8
