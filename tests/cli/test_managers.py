"""YARN, Mesos, OpenPBS and --jobs-under, on made-up trees."""
import pytest

from support.gpus import GIB, Card, Gpus, Instance, Process
from support.meters import AmdCard
from support.node import MIB, Job, Node
from support.programs import Agent, jobgauge, sample, sample_json

CONTAINER = "container_e17_1410901177871_0001_01_000005"
OTHER = "container_1410901177871_12345_02_1000001"


@pytest.fixture
def gpus(tmp_path):
    """Three cards whose minors are 1, 2 and 0."""
    return Gpus(tmp_path, *(Card(minor=minor) for minor in (1, 2, 0)))


@pytest.fixture
def v1_node(tmp_path):
    return Node(tmp_path / "node", version=1)


def jobs_of(node, *arguments, **options):
    return {job["id"]: job for job in sample_json(node, *arguments, **options)["jobs"]}


def fields(job, *names):
    return tuple(job[name] for name in names)


def shares(metrics, jobid):
    return {labels["gpu"]: share for labels, share in metrics.find("job_gpu_share", jobid=jobid)}


def test_yarn_containers_belong_to_their_application(any_node):
    any_node.yarn_container(CONTAINER, vcores=3, limit=2 * GIB)
    any_node.yarn_container(OTHER, "bob", vcores=0, top="yarn")
    any_node.plain_cgroup("hadoop-yarn/container_1_2_3")
    any_node.yarn_container("container_1_0001_01_000009").end_processes()
    jobs = jobs_of(any_node)
    assert set(jobs) == {CONTAINER, OTHER}
    names = "manager", "user", "array_id", "array_index", "cpus", "cpu_seconds"
    assert fields(jobs[CONTAINER], *names, "memory_limit_bytes") == (
        "yarn", "alice", "application_1410901177871_0001", 5, 3, 4, 2 * GIB)
    # An opportunistic container's weight does not tell its size.
    assert fields(jobs[OTHER], *names) == (
        "yarn", "bob", "application_1410901177871_12345", 2000001, None, 4)


def test_under_yarn_a_used_gpu_is_held_until_the_container_ends(node, gpus):
    user, idle = node.yarn_container(CONTAINER), node.yarn_container(OTHER)
    with gpus.change():
        gpus[1].utilization, gpus[1].processes = 80, [Process(user.pid, utilization=80)]
    with Agent(node, env=gpus.env) as agent:
        metrics = agent.wait_for(lambda metrics: metrics.value("job_gpus", jobid=OTHER) == 0)
        assert (shares(metrics, CONTAINER), shares(metrics, OTHER)) == ({"1": 1}, {})
        assert metrics.value("job_gpu_utilization_ratio", jobid=CONTAINER) == 0.8
        assert not metrics.find("job_gpu_trespass")
        with gpus.change():
            gpus[1].utilization, gpus[1].processes = 0, []
        metrics = agent.wait_for(lambda m: m.value("job_gpu_utilization_ratio") == 0)
        assert metrics.value("job_gpus", jobid=CONTAINER) == 1
        with gpus.change():
            gpus[1].processes = [Process(idle.pid)]
        metrics = agent.wait_for(lambda metrics: shares(metrics, OTHER) == {"1": 0.5})
        assert metrics.value("resource_allocated", resource="gpus") == 1
        user.remove()
        agent.wait_for(lambda metrics: shares(metrics, OTHER) == {"1": 1})


def test_a_used_mig_instance_is_held_as_its_fraction(node, tmp_path):
    job = node.yarn_container(CONTAINER)
    gpus = Gpus(tmp_path, Card(instances=[Instance(1, "3g.40gb"),
                                          Instance(2, "3g.40gb", processes=[Process(job.pid)])]))
    metrics = sample(node, env=gpus.env)
    assert metrics.labels("job_gpu_share")["kind"] == "mig"
    assert shares(metrics, CONTAINER) == {"0.2": 1}
    assert metrics.value("job_gpus") == pytest.approx(3 / 7, abs=1e-5)


def test_yarn_gpus_are_unknown_while_use_cannot_be_seen(node, gpus):
    node.yarn_container(CONTAINER)
    with gpus.change():
        gpus[0].lost = True
    assert sample(node, env=gpus.env).value("job_gpus") is None


def test_mesos_containers_with_nested_ones_inside(any_node, gpus):
    outer = any_node.mesos_container("0b7e-11", cpus=1.1)
    nested = outer.process(f"mesos/5c1d/{outer.leaf}", {"MESOS_EXECUTOR_ID": "inner"})
    for name in ("slave", "agent"):
        any_node.plain_cgroup(f"mesos/{name}", "root")
    with gpus.change():
        gpus[2].processes = [Process(nested, 3 * GIB)]
    outer.allow_gpus(0)
    (job,) = jobs_of(any_node, env=gpus.env).values()
    assert fields(job, "manager", "id", "user", "name", "account", "cpus", "gpus") == (
        "mesos", "0b7e-11", "alice", "web.1", "marathon-0001", 1.1, 1)
    assert [fields(device, "gpu", "held", "memory_used_bytes") for device in job["devices"]] == [
        ("2", True, 3 * GIB)]


def test_mesos_changes_a_running_containers_resources(v1_node, gpus):
    job = v1_node.mesos_container("c1", minors=[1, 2], limit=None)
    job.write("memory", {"memory.soft_limit_in_bytes": 160 * MIB})
    thief = v1_node.mesos_container("c2", limit=32 * MIB)
    with gpus.change():
        gpus[0].processes = [Process(thief.pid)]
    with Agent(v1_node, env=gpus.env) as agent:
        metrics = agent.wait_for(lambda metrics: metrics.find("job_gpu_trespass", jobid="c2"))
        assert shares(metrics, "c1") == {"0": 1, "1": 1}
        assert metrics.value("resource_allocated", resource="mem") == 192 * MIB
        job.weigh(4.1)
        job.allow_gpus(2, 0)
        agent.wait_for(lambda metrics: shares(metrics, "c1") == {"1": 1, "2": 1}
                       and metrics.value("job_cpus", jobid="c1") == 4.1)


def test_a_capture_replays_mesos_without_its_secret(v1_node, gpus, tmp_path):
    v1_node.mesos_container("c1", minors=[2])
    jobgauge("capture", "--root", v1_node, tmp_path / "saved", env=gpus.env)
    metrics = sample(tmp_path / "saved")
    assert (shares(metrics, "c1"), metrics.value("job_cpus")) == ({"1": 1}, 1.1)
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "saved").rglob("environ"))


def test_openpbs_jobs_and_array_elements(any_node):
    any_node.pbs_job("2025.pbs.example.org", variables={"PBS_ACCOUNT": "physics"}, cpuset="0-3")
    any_node.pbs_job("2026[0].pbs.example.org", "bob")
    any_node.pbs_job("2019.pbs.example.org.orphan")
    jobs = jobs_of(any_node)
    names = "manager cluster user name queue account array_id array_index cpus".split()
    assert {jobid: fields(job, *names) for jobid, job in jobs.items()} == {
        "2025.pbs.example.org": (
            "openpbs", "pbs.example.org", "alice", "solver", "workq", "physics", None, None, 4),
        "2026[0].pbs.example.org": (
            "openpbs", "pbs.example.org", "bob", "solver", "workq", None, "2026", 0, 2)}


@pytest.mark.parametrize("path, child, jobid", [
    ("pbs_jobs.service/jobs/9025.1", "1", "9025.head"),
    ("pbspro.service/jobs/9025.3", "1", "9025[2].head"),
    ("pbspro/31.head", "", "31.head"),
    ("pbspro.slice/pbspro-31.head.slice", "", "31.head"),
    (r"pbspro.slice/pbspro-31\x5b2\x5d.my\x2dhead.slice", "", "31[2].my-head")])
def test_every_layout_of_pbs(any_node, path, child, jobid):
    Job(any_node, path, "alice").process(child, {"PBS_JOBID": jobid, "PBS_JOBNAME": "solver"})
    assert {key: fields(job, "manager", "user", "name", "cluster", "cpus")
            for key, job in jobs_of(any_node).items()} == {
        jobid: ("openpbs", "alice", "solver", jobid.split(".")[1], 2)}


def test_a_pbs_job_cannot_take_another_number(node):
    Job(node, "pbs_jobs.service/jobs/9025.1", "alice").process("1", {"PBS_JOBID": "90251.head"})
    assert list(jobs_of(node)) == ["9025.1"]


def test_one_ranks_threads_are_not_a_pbs_jobs_cpus(any_node):
    any_node.pbs_job("1.s", variables={"NCPUS": 1}, cpuset="")
    assert jobs_of(any_node)["1.s"]["cpus"] is None


@pytest.mark.parametrize("slots, section, cpuset, cpus", [
    (1, "affinity[core(8)*1]", "0-7", 8), (2, "affinity[thread(2)*2:cpubind=core]", "", 8),
    (8, "affinity[core(8,exclusive=(core,alljobs))]", "0-7", 8),
    (1, "affinity[socket(1)]", "0-3", 4),
    (2, "affinity[core(1)*1]", "0-3", 2), (1, "span[hosts=1]", "0-7", 1)])
def test_an_lsf_task_holds_the_cores_of_its_affinity(any_node, slots, section, cpuset, cpus):
    any_node.lsf_job(1, slots=slots, cpuset=cpuset,
                     variables={"LSB_EFFECTIVE_RSRCREQ": f"select[type == local] {section} "})
    assert jobs_of(any_node)["1"]["cpus"] == cpus


def test_openpbs_gpus_come_from_the_best_evidence(v1_node, gpus):
    lie = {"CUDA_VISIBLE_DEVICES": gpus[2].uuid}
    v1_node.write("etc/pbs.conf", 'PBS_HOME=/var/spool/pbs\nPBS_MOM_HOME="/local/mom"\n')
    v1_node.write("local/mom/aux/1.s.env", f"CUDA_VISIBLE_DEVICES={gpus[0].uuid}\nOTHER=1\n")
    v1_node.write("local/mom/aux/4.s.env", "CUDA_VISIBLE_DEVICES=\n")
    v1_node.pbs_job("1.s", variables=lie).allow_gpus(0)
    v1_node.pbs_job("2.s", variables=lie).allow_gpus(2)
    v1_node.pbs_job("3.s", variables=lie).write(
        "devices", {"devices.list": "c *:* rwm\nc 195:1 rwm"})
    v1_node.pbs_job("4.s", variables=lie)
    v1_node.pbs_job("5.s", variables={"CUDA_VISIBLE_DEVICES": "0"})
    metrics = sample(v1_node, env=gpus.env)
    assert [shares(metrics, f"{n}.s") for n in range(1, 6)] == [
        {"0": 1}, {"1": 1}, {"2": 1}, {}, {}]
    assert [metrics.value("job_gpus", jobid=jobid) for jobid in ("4.s", "5.s")] == [0, None]


def test_jobs_under_takes_each_child_and_leaves_schedulers_their_own(any_node):
    service = any_node.plain_cgroup("system.slice/db.service", "bob")
    service.write("cpu,cpuacct", {"cpu.cfs_quota_us": 150000, "cpu.cfs_period_us": 100000},
                  {"cpu.max": "150000 100000"})
    session = Job(any_node, "user.slice/user-2001.slice", "root")
    session.process("session-3.scope")
    any_node.plain_cgroup("system.slice/box/a1", "root")
    any_node.plain_cgroup("system.slice/done.service").end_processes()
    any_node.yarn_container(CONTAINER, top="system.slice/box")
    any_node.slurm_job(7)
    assert set(jobs_of(any_node)) == {"7"}
    jobs = jobs_of(any_node, "--jobs-under", "system.slice", "--jobs-under",
                   "user.slice,system.slice/box")
    names = "manager", "user", "queue", "cpus"
    assert {jobid: fields(job, *names) for jobid, job in jobs.items()} == {
        "db.service": ("cgroup", "bob", "system.slice", 1.5),
        "user-2001.slice": ("cgroup", "alice", "user.slice", None),
        "a1": ("cgroup", "root", "system.slice/box", None),
        CONTAINER: ("yarn", "alice", None, 2),
        "7": ("slurm", "alice", "batch", 2)}


@pytest.mark.parametrize("path", ["/docker/", "/sys/fs/cgroup/docker", "./docker",
                                  "/sys/fs/cgroup/cpu,cpuacct//docker",
                                  "/sys/fs/cgroup/memory/docker"])
def test_jobs_under_takes_a_path_as_people_copy_it(node, path):
    node.plain_cgroup("docker/a1")
    metrics = sample(node, "--jobs-under", path)
    assert (metrics.jobs(), metrics.log) == ({"a1"}, "")


@pytest.mark.parametrize("path", ["/", "/sys/fs/cgroup", "a/../b", "system.slice/docker-*"])
def test_jobs_under_refuses_what_is_not_one_cgroup(node, path):
    error = jobgauge("agent", "--once", "--root", node, "--jobs-under", path, status=2).stderr
    assert f'--jobs-under: "{path}"' in error


def test_a_path_through_user_slice_does_not_let_users_make_up_jobs(node):
    node.plain_cgroup("user.slice/user-2002.slice/user@2002.service/mesos/made-up", "bob")
    node.plain_cgroup("user.slice/user-2001.slice/session-1.scope")
    assert sample(node, "--jobs-under", "user.slice/user-2001.slice").jobs() == {"session-1.scope"}


def test_jobs_under_waits_for_a_missing_cgroup(node):
    with Agent(node, "--jobs-under", "machine.slice/pool") as agent:
        assert "machine.slice/pool: there is no such cgroup" in agent.log()
        node.plain_cgroup("machine.slice/pool/vm1")
        agent.wait_for(lambda metrics: metrics.jobs() == {"vm1"})


def test_a_service_on_a_jobs_gpu_neither_holds_nor_trespasses(node, gpus):
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": 0})
    service = node.plain_cgroup("system.slice/monitor.service", "root")
    with gpus.change():
        gpus[0].processes = [Process(service.pid)]
    metrics = sample(node, "--jobs-under", "system.slice", env=gpus.env)
    assert (shares(metrics, 1), shares(metrics, "monitor.service")) == ({"0": 1}, {})
    assert metrics.value("job_gpu_memory_used_bytes", jobid="monitor.service") == GIB
    assert not metrics.find("job_gpu_trespass")


def test_slurm_conf_names_the_cluster_whatever_the_job_says(node):
    node.write("etc/slurm/slurm.conf", "ClusterName=Ours\n")
    node.slurm_job(1, variables={"SLURM_CLUSTER_NAME": "theirs"})
    assert jobs_of(node)["1"]["cluster"] == "ours"


def test_slurm_and_lsf_hold_amd_cards(node):
    for number in range(3):
        AmdCard(node, number, bus=0x30 - number)
    node.write("etc/slurm/gres.conf", "Name=gpu File=/dev/dri/renderD[128-130]\n")
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": 0})
    node.lsf_job(2, variables={"GPU_DEVICE_ORDINAL": "0,1"})
    metrics = sample(node, "--compat", "dcgm")
    assert (shares(metrics, 1), shares(metrics, 2)) == ({"2": 1}, {"0": 1, "1": 1})
    assert "DCGM" not in metrics.text
