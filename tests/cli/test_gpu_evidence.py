"""A scheduler's GPU number is a guess, and a job's variables are its owner's word. Both are checked
against what the node shows. Slurm's answers are saved ones, and bjobs is a stand-in."""
import json
import random
import time

import pytest

from support.gpus import GIB, Card, Gpus, Instance, Process
from support.hub import Hub
from support.programs import Agent, jobgauge, sample, sample_json
from test_job_gpus import UTILIZATION, answering, bjobs_reply, runs, scontrol_record, shares, whole

FILES = "Name=gpu File=/dev/nvidia[0-3]"
SLICE = ("mig", 1)


def configure(node, gres_conf, gres=None, fenced=False):
    node.write("etc/slurm/gres.conf", gres_conf + "\n")
    node.write("etc/slurm/slurm.conf", "TaskPlugin=task/cgroup,task/affinity\n"
               + (f"NodeName=n1 Gres={gres}\n" if gres else ""))
    node.write("etc/slurm/cgroup.conf", f"ConstrainDevices={'yes' if fenced else 'no'}\n")


def batch_job(node, jobid, numbers, visible="0", **variables):
    return node.slurm_job(jobid, variables={"SLURM_JOB_GPUS": numbers,
                                            "CUDA_VISIBLE_DEVICES": visible, **variables})


def answers(node, gpus, **gres):
    """The environment in which scontrol gives job 1 the GRES of the argument j1, and so on."""
    records = "".join(scontrol_record(key[1:], text) for key, text in gres.items())
    return {**gpus.env, **answering(node, "scontrol", records)}


def use(gpus, device, job):
    with gpus.change():
        device.utilization = 80
        device.processes.append(Process(job.pid, GIB, 80))


def accused(metrics):
    return [labels["jobid"] for labels, value in metrics.find("job_gpu_trespass") if value]


def idle(metrics):
    return [(labels["jobid"], labels["gpu"]) for labels, value in metrics.find(UTILIZATION)
            if value == 0]


@pytest.fixture
def plain(tmp_path):
    return Gpus(tmp_path, *(Card() for _ in range(4)))


@pytest.fixture
def turned(tmp_path):
    """Minors that do not follow PCI order."""
    return Gpus(tmp_path, *(Card(minor=minor) for minor in (2, 3, 0, 1)))


@pytest.fixture
def mixed(tmp_path):
    """A card in MIG mode, which lists its instances out of order, and then a whole one."""
    return Gpus(tmp_path, Card(instances=[Instance(7), Instance(2, "3g.40gb")]), Card())


@pytest.mark.parametrize("number, expected", [(0, whole(1)), (1, {"0.2": SLICE}),
                                              (2, {"0.7": SLICE})])
def test_slices_come_after_whole_cards(node, mixed, number, expected):
    configure(node, "AutoDetect=nvml")
    node.slurm_job(1, batch=False)
    assert shares(sample(node, env=answers(node, mixed, j1=f"gpu:1(IDX:{number})")), 1) == expected


@pytest.mark.parametrize("number", [0, 2], ids=["23.02.7", "22.05"])
@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("answered", [False, True])
def test_the_whole_card_of_a_mixed_node_in_either_order(node, mixed, number, busy, answered):
    configure(node, "AutoDetect=nvml")
    job = batch_job(node, 1, number)
    if busy:
        use(mixed, mixed[1], job)
    metrics = sample(node, env=answers(node, mixed, j1=f"gpu:1(IDX:{number})") if answered
                     else mixed.env)
    assert (shares(metrics, 1), metrics.value("job_gpus"), accused(metrics)) == (whole(1), 1, [])


@pytest.mark.parametrize("number", [1, 0], ids=["23.02.7", "22.05"])
def test_a_named_slice_in_either_order(node, mixed, number):
    configure(node, "AutoDetect=nvml")
    batch_job(node, 1, number, mixed[0].instances[1].uuid)
    for env in mixed.env, answers(node, mixed, j1=f"gpu:1(IDX:{number})"):
        assert shares(sample(node, env=env), 1) == {"0.2": SLICE}


@pytest.mark.parametrize("number", [0, 2], ids=["23.02.7", "22.05"])
def test_slurms_type_outranks_a_slices_name(node, mixed, number):
    configure(node, "AutoDetect=nvml", "gpu:h100:1,gpu:nvidia_h100_3g.40gb:1,gpu:1g.10gb:1")
    batch_job(node, 1, number, mixed[0].instances[number == 0].uuid)
    node.slurm_job(2, batch=False)
    metrics = sample(node, env=answers(node, mixed, j1=f"gpu:h100:1(IDX:{number})",
                                       j2=f"gpu:nvidia_h100_3g.40gb:1(IDX:{int(number == 0)})"))
    assert (shares(metrics, 1), shares(metrics, 2)) == (whole(1), {"0.2": SLICE})


def test_one_jobs_use_settles_the_order_for_later_ones(node, mixed):
    configure(node, "AutoDetect=nvml", fenced=True)
    first = node.slurm_job(1, batch=False)
    first.step(0)
    use(mixed, mixed[1], first)
    env = answers(node, mixed, j1="gpu:1(IDX:2)", j2="gpu:1(IDX:0)")
    with Agent(node, env=env) as agent:
        agent.wait_for(lambda metrics: metrics.find("job_info", jobid=1, user="alice",
                                                    account="chemistry"))
        first.remove()
        agent.wait_for(lambda metrics: not metrics.jobs())
        node.slurm_job(2, batch=False)
        assert shares(agent.wait_for(lambda metrics: shares(metrics, 2)), 2) == {"0.2": SLICE}


def test_another_schedulers_job_on_a_gpu_teaches_nothing_of_slurms_numbers(node, turned):
    configure(node, FILES, fenced=True)
    batch_job(node, 1, 0)
    use(turned, turned[2], node.yarn_container("container_1790000000000_0001_01_000001"))
    assert shares(sample(node, env=answers(node, turned, j1="gpu:1(IDX:0)")), 1) == whole(2)


@pytest.mark.parametrize("gres_conf, index", [
    ("AutoDetect=nvidia", 2), ("AutoDetect=NVIDIA\nName=gpu File=/dev/nvidia[1-3]", 3),
    ("AutoDetect=nvml\nNodeName=n1 AutoDetect=nvidia", 2), ("AutoDetect=nvml", 0)])
def test_autodetect_nvidia_counts_by_minor(node, turned, gres_conf, index):
    configure(node, gres_conf)
    batch_job(node, 1, 0)
    assert shares(sample(node, env=turned.env), 1) == whole(index)


@pytest.mark.parametrize("gres, minors", [
    ("gpu:t4:1,gpu:a100:2", [1, 0, 2]), ("gpu:A100:2(S:0),gpu:T4:1(S:1)", [0, 2, 1]),
    ("gpu:a100:1,gpu:t4:1,gpu:a100:1", [0, 2, 1]), ("gpu:3", [0, 1, 2]),
    ("nic:2,gpu:t4:no_consume:1,gpu:a100", [1, 0])])
def test_types_come_in_the_order_of_slurm_conf(node, plain, gres, minors):
    configure(node, "Name=gpu Type=a100 File=/dev/nvidia0\nName=gpu Type=t4 File=/dev/nvidia1\n"
              "Name=gpu Type=a100 File=/dev/nvidia2", gres)
    for number in range(len(minors)):
        batch_job(node, number + 1, number)
    metrics = sample(node, env=plain.env)
    assert [shares(metrics, n + 1) for n in range(len(minors))] == [whole(m) for m in minors]


def test_an_include_with_the_clusters_name(node, plain, tmp_path):
    node.write("etc/slurm/slurm.conf", "ClusterName=Lab\nInclude %c_nodes.conf\n")
    node.write("etc/slurm/lab_nodes.conf", "NodeName=n1 Gres=gpu:4,shard:16\n")
    batch_job(node, 1, 2, SLURM_SHARDS_ON_NODE=1)
    jobgauge("capture", "--root", node, tmp_path / "saved", env=plain.env)
    for root in node, tmp_path / "saved":
        assert shares(sample(root, env=plain.env), 1) == {"2": ("shard", 0.25)}


@pytest.mark.parametrize("gres_conf, slurm_conf", [
    ("Include %c_gres.conf", "ClusterName=lab"),
    ("AutoDetect = nvidia", ""),
    ("# from the vendor \\\nAutoDetect=nvidia", ""),
    ("Name=gpu Type=a File=/dev/nvidia1\nName=gpu Type=b File=/dev/nvidia0",
     "NodeName = n1 Gres = ssd:1,\\ # one line\ngpu:b:1,gpu:a:1")])
def test_settings_are_read_as_slurm_reads_them(node, turned, gres_conf, slurm_conf):
    node.write("etc/slurm/gres.conf", gres_conf)
    node.write("etc/slurm/lab_gres.conf", "AutoDetect=nvidia")
    node.write("etc/slurm/slurm.conf", slurm_conf)
    batch_job(node, 1, 0)
    assert shares(sample(node, env=turned.env), 1) == whole(2)


@pytest.mark.parametrize("busy", [1, 2])
def test_a_folder_that_outlasts_its_job_moves_no_gpu(node, turned, busy):
    configure(node, "AutoDetect=nvml", fenced=True)
    env = answers(node, turned, j1="gpu:1(IDX:0)", j2="gpu:1(IDX:0)")

    def start(jobid):
        job = batch_job(node, jobid, 0)
        if jobid == busy:
            use(turned, turned[0], job)
        agent.wait_for(lambda m: m.find("job_info", jobid=jobid, name="asked") and (
            jobid != busy or m.value(UTILIZATION, jobid=jobid) == 0.8))
        return job

    with Agent(node, env=env) as agent:
        start(1).end_processes()
        start(2)
        agent.wait_for(lambda metrics: shares(metrics, 1) == shares(metrics, 2) == whole(0))


@pytest.mark.parametrize("fenced", [False, True])
def test_use_picks_among_the_known_numberings(node, turned, fenced):
    configure(node, "AutoDetect=full", fenced=fenced)
    use(turned, turned[2], batch_job(node, 1, "0,1", "0,1"))
    metrics = sample(node, env=turned.env)
    assert (shares(metrics, 1), accused(metrics), idle(metrics)) == (whole(2, 3), [], [("1", "3")])


def test_a_fence_outranks_every_numbering(node, plain, tmp_path):
    configure(node, FILES, fenced=True)
    use(plain, plain[3], batch_job(node, 1, "0,1", "0,1"))
    jobgauge("capture", "--root", node, tmp_path / "saved", env=plain.env)
    for root in node, tmp_path / "saved":
        metrics = sample(root, env=plain.env)
        assert (shares(metrics, 1), metrics.value("job_gpus")) == (whole(3), 2)
        assert (accused(metrics), idle(metrics), "matches no" in metrics.log) == ([], [], False)


def test_a_guess_at_a_gpu_that_another_job_has_proved_is_not_idle(node, plain):
    configure(node, FILES, fenced=True)
    use(plain, plain[1], batch_job(node, 1, 0))
    batch_job(node, 2, 1)
    metrics = sample(node, env=answers(node, plain, j1="gpu:1(IDX:0)", j2="gpu:1(IDX:1)"))
    assert (shares(metrics, 1), shares(metrics, 2)) == (whole(1), {})
    assert (metrics.value("job_gpus", jobid=2), accused(metrics), idle(metrics)) == (1, [], [])


@pytest.mark.parametrize("path, text", [
    ("cgroup.conf", "#ConstrainDevices=yes"), ("slurm.conf", "TaskPlugin=task/affinity"),
    ("gres.conf", "Name=gpu File=/dev/nvidia[0-2]")])
def test_use_of_a_gpu_that_is_not_fenced_proves_nothing(node, plain, path, text):
    configure(node, FILES, fenced=True)
    node.write(f"etc/slurm/{path}", text)
    use(plain, plain[3], batch_job(node, 1, 0))
    metrics = sample(node, env=plain.env)
    assert (shares(metrics, 1), accused(metrics)) == (whole(0), ["1"])


def test_more_gpus_than_slurm_gave_show_that_the_fence_is_broken(node, plain):
    configure(node, FILES, fenced=True)
    job = batch_job(node, 1, 0)
    use(plain, plain[0], job)
    use(plain, plain[1], job)
    assert shares(sample(node, env=plain.env), 1) == whole(0, 1)
    metrics = sample(node, env=answers(node, plain, j1="gpu:1(IDX:0)"))
    assert (shares(metrics, 1), accused(metrics)) == (whole(0), ["1"])


def test_a_wrong_guess_leaves_no_trace_in_the_record(node, plain, tmp_path):
    configure(node, FILES, fenced=True)
    job = batch_job(node, 1, 0)

    def devices(record):
        return [(device["gpu"], device["held"]) for device in record["by_node"][0]["gpu_devices"]]

    with Hub(tmp_path / "data") as hub, hub.agent(node.root, env=plain.env) as agent:
        agent.wait_for(lambda metrics: idle(metrics) == [("1", "0")])
        time.sleep(0.3)  # for the guess to enter the record
        use(plain, plain[3], job)
        agent.wait_for(lambda metrics: shares(metrics, 1) == whole(3))
        with plain.change():
            plain[3].utilization, plain[3].processes = 0, []
        agent.wait_for(lambda metrics: idle(metrics) == [("1", "3")])
        job.remove()
        record = hub.wait_ended(1)
    assert (devices(record), record["gpus"]) == ([("3", True)], 1)


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("number", [0, 2])
def test_run_sees_only_its_own_card(node, tmp_path, number, busy):
    configure(node, "AutoDetect=nvml")
    job = batch_job(node, 1, number)
    node.write("proc/self/cgroup", (node.root / f"proc/{job.pid}/cgroup").read_text())
    gpus = Gpus(tmp_path, Card(minor=2))
    if busy:
        use(gpus, gpus[0], job)
    jobgauge("run", "--root", node, "--advice-after", "0", "--json", tmp_path / "out",
             "--interval", "50ms", "/bin/sleep", "1.5", env=gpus.env)
    record = json.loads((tmp_path / "out").read_text())
    device, = record["by_node"][0]["gpu_devices"]
    assert (record["gpus"], device["uuid"], device["held"]) == (1, gpus[0].uuid, True)
    assert record["gpu_utilization"] == pytest.approx(0.8 if busy else 0)
    assert ("gpu-idle" in [finding["rule"] for finding in record["advice"]]) == (not busy)


@pytest.mark.parametrize("gres, numbers, variables", [
    ("gpu:4", "0,1,2,3", {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 1}),
    ("gpu:4,mps:400", "0,1", {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 1}),
    (None, "0", {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 1}),
    ("gpu:4,mps:400", "0", {"SLURM_SHARDS_ON_NODE": 1}),
    ("gpu:4,shard:16", "0,1", {"SLURM_SHARDS_ON_NODE": 1}),
    ("gpu:4", "0", {"SLURM_SHARDS_ON_NODE": 1, "SLURMD_NODENAME": "n2"}),
    ("gpu:4", "0,1", {"visible": "GPU-a0000000,GPU-a0000000-1111"}),
])
def test_the_settings_outrank_the_variables(node, plain, gres, numbers, variables):
    configure(node, FILES + "\nNodeName=n2 Name=shard Count=400", gres)
    batch_job(node, 1, numbers, **variables)
    assert shares(sample(node, env=plain.env), 1) == whole(*numbers.split(","))


def test_another_nodes_name_does_not_bring_its_shards(node, plain):
    node.write("etc/slurm/slurm.conf", "NodeName=DEFAULT Gres=gpu:4\nNodeName=n1 CPUs=8\n"
               "NodeName=n2 Gres=gpu:4,shard:400\n")
    batch_job(node, 1, 0, SLURM_SHARDS_ON_NODE=1, SLURMD_NODENAME="n2")
    assert shares(sample(node, env=plain.env), 1) == whole(0)


def test_a_slices_name_does_not_shrink_a_card_that_gres_conf_names(node, mixed):
    configure(node, "Name=gpu File=/dev/nvidia1")
    batch_job(node, 1, 0, mixed[0].instances[0].uuid)
    assert shares(sample(node, env=mixed.env), 1) == whole(1)


def forged(generator, gpus):
    def numbers():
        return ",".join(map(str, generator.sample(range(6), generator.randint(0, 4))))
    name = generator.choice(gpus.cards).uuid
    return {"SLURM_JOB_GPUS": generator.choice([numbers(), numbers(), None, "junk"]),
            "CUDA_VISIBLE_DEVICES": generator.choice([numbers(), name]),
            "SLURM_SHARDS_ON_NODE": generator.choice([None, 1, 3, 400]),
            "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": generator.choice([None, 1, 100]),
            "SLURMD_NODENAME": generator.choice([None, "n2"])}


@pytest.mark.parametrize("seed", range(24))
def test_whatever_one_jobs_variables_say(node, turned, seed):
    """Slurm's answer gives the forger its due, and the other jobs never notice."""
    generator = random.Random(seed)
    configure(node, "AutoDetect=nvml", "gpu:4,shard:16", fenced=seed % 2)
    use(turned, turned[0], batch_job(node, 1, 0))
    batch_job(node, 2, 1)
    use(turned, turned[2], batch_job(node, 3, 2, SLURM_SHARDS_ON_NODE=1))
    given = {"j1": "gpu:1(IDX:0)", "j2": "gpu:1(IDX:1)", "j3": "shard:1(0/4,0/4,1/4,0/4)"}

    def figures(env):
        return [(job["gpus"], job["devices"]) for job in sample_json(node, env=env)["jobs"]]

    honest = figures(turned.env)
    variables, busy = forged(generator, turned), generator.random() < 0.5
    forger = node.slurm_job(4, variables=variables)
    if busy:
        use(turned, turned[3], forger)
    assert figures(turned.env)[:3] == honest
    *others, (held, devices) = figures(answers(node, turned, **given, j4="gpu:1(IDX:3)"))
    assert (others, held) == (honest, 1)
    # A name that fits another numbering leaves it in doubt which card an idle forger has.
    device, = devices
    named = variables["CUDA_VISIBLE_DEVICES"].startswith("GPU-")
    assert device["gpu"] == "3" or (device["gpu"] is None and named and not busy)


@pytest.mark.parametrize("answered, busy", [(True, False), (False, True)])
def test_a_forged_claim_takes_no_energy_from_the_holder(node, plain, answered, busy):
    configure(node, FILES)
    holder = batch_job(node, 1, 0)
    batch_job(node, 2, 0)
    with plain.change():
        plain[0].processes = [Process(holder.pid)] if busy else []
    env = answers(node, plain, j1="gpu:1(IDX:0)") if answered else plain.env
    with Agent(node, env=env) as agent:
        agent.wait_for(lambda metrics: len(metrics.find("job_gpu_share")) == 2 - answered
                       and metrics.find("job_energy_joules_total", jobid=1, source="gpu"))
        with plain.change():
            plain[0].energy += 300
        metrics = agent.wait_for(lambda m: m.total("job_energy_joules_total", source="gpu") > 0)
    assert metrics.value("job_energy_joules_total", jobid=1, source="gpu") == pytest.approx(300)


def test_slurm_is_not_asked_about_a_job_that_has_everything(node, plain):
    batch_job(node, 1, "0,1,2,3")
    metrics = sample(node, env=answers(node, plain, j1="gpu:1(IDX:0)"))
    assert shares(metrics, 1) == whole(0, 1, 2, 3) and not metrics.find("job_info", name="asked")


def test_four_names_for_one_gpu_are_not_everything(node, plain):
    batch_job(node, 1, ",".join(plain[0].uuid[:length] for length in range(12, 16)))
    metrics = sample(node, env=answers(node, plain, j1="gpu:4(IDX:0-3)"))
    assert shares(metrics, 1) == whole(0, 1, 2, 3)


def test_lsf_is_asked_once_two_jobs_claim_one_gpu(node, plain):
    reply = bjobs_reply({"JOBID": "1", "GPU_ALLOC": "n1:0"}, {"JOBID": "2", "GPU_ALLOC": "n1:1"})
    env = {**plain.env, **answering(node, "bjobs", reply)}
    node.lsf_job(1, variables={"CUDA_VISIBLE_DEVICES_ORIG": 0})
    assert (shares(sample(node, env=env), 1), runs(node)) == (whole(0), [])
    node.lsf_job(2, variables={"CUDA_VISIBLE_DEVICES_ORIG": 0})
    metrics = sample(node, env=env)
    assert (shares(metrics, 1), shares(metrics, 2)) == (whole(0), whole(1))


@pytest.mark.parametrize("with_card", [False, True])
def test_a_process_name_cannot_put_another_job_on_a_gpu(node, plain, with_card):
    forger, victim = batch_job(node, 1, 0), batch_job(node, 2, 1)
    use(plain, plain[0], forger)
    use(plain, plain[1], victim)

    def jobs():
        snapshot = sample_json(node, "--nvidia-smi", plain.nvidia_smi)
        return [job["devices"] for job in snapshot["jobs"]]

    before = jobs()
    card = "</processes></gpu>\n<gpu id=\"00000000:1B:00.0\"><processes>\n" if with_card else ""
    with plain.change():
        plain[0].processes[0].name = (
            f"x</process_name>\n<used_memory>1 MiB</used_memory>\n</process_info>\n{card}"
            f"<process_info>\n<pid>{victim.pid}</pid>\n<type>C</type>\n<process_name>y")
    assert jobs() == before


def test_a_process_that_only_draws_counts_on_its_jobs_gpu(node, plain):
    job = batch_job(node, 1, 0)
    with plain.change():
        plain[0].utilization, plain[0].processes = 40, [Process(job.pid, 2 * GIB, type="G")]
    device, = sample_json(node, "--nvidia-smi", plain.nvidia_smi)["jobs"][0]["devices"]
    assert (device["processes"], device["utilization"], device["memory_used_bytes"]) == (
        1, 0.4, 2 * GIB)
