"""What the agent records of jobs that no periodic sample sees."""
import shutil
import time

import pytest

from support.gpus import Card, Gpus
from support.node import BOOT_TIME, MIB, Node


def unsampled(hub, node, **options):
    """Neither a period nor a scrape makes this agent read a job."""
    return hub.agent(node, "--interval", "1h", "--max-age", "1h", **options)


def wait_described(agent, jobid):
    agent.wait_for(lambda metrics: metrics.find("job_info", jobid=jobid, account="physics"))


@pytest.mark.parametrize("make", ["slurm_job", "lsf_job"])
def test_a_job_between_two_samples_has_its_whole_use(any_node, hub, make):
    with unsampled(hub, any_node) as agent:
        job = getattr(any_node, make)(7, user_seconds=0, system_seconds=0, anon=MIB, cache=0)
        wait_described(agent, 7)
        job.set(user_seconds=0.75, system_seconds=0.25, peak=220 * MIB, cache=20 * MIB)
        job.remove()
        record = hub.wait_job(7, lambda record: record["end"] and record["cpu_seconds"] == 1)
    assert (record["user"], record["cpus"], record["runs"]) == ("alice", 2, 1)
    assert (record["memory_peak_bytes"], record["memory_limit_bytes"]) == (200 * MIB, 512 * MIB)
    assert record["coverage"] == pytest.approx(1, abs=0.01)


def test_a_short_job_has_its_gpus_and_its_oom_kill(node, hub, tmp_path):
    gpus = Gpus(tmp_path, Card(), Card())
    with unsampled(hub, node, env=gpus.env) as agent:
        job = node.slurm_job(7, variables={"SLURM_JOB_GPUS": "0,1"})
        wait_described(agent, 7)
        job.set(oom_kills=1)
        job.remove()
        record = hub.wait_ended(7)
    assert (record["gpus"], record["oom_kills"]) == (2, 1)


def test_a_job_whose_processes_were_never_seen_still_gets_its_record(any_node, hub):
    with unsampled(hub, any_node):
        any_node.lsf_job(7, running=False, user_seconds=2, system_seconds=0)
        record = hub.wait_ended(7)
    assert (record["cpu_seconds"], record["user"]) == (2, None)


def test_folders_that_were_left_behind_or_never_used_make_no_record(any_node, hub):
    any_node.lsf_job(1, running=False)
    any_node.slurm_job(2).end_processes()
    with hub.agent(any_node):
        unused = any_node.lsf_job(3, running=False, user_seconds=0, system_seconds=0)
        any_node.slurm_job(4)
        hub.wait_job(4)
        unused.remove()
    assert [record["id"] for record in hub.jobs()] == ["4"]


def test_a_requeued_job_is_a_new_run_though_its_folder_has_the_same_name(any_node, hub):
    with unsampled(hub, any_node) as agent:
        for run in 1, 2:
            job = any_node.slurm_job(7, user_seconds=run, system_seconds=0,
                                     variables={"SLURM_RESTART_COUNT": run - 1})
            wait_described(agent, 7)
            job.remove()
            assert hub.wait_ended(7, run=run)["cpu_seconds"] == run


def test_steps_from_elsewhere_are_one_run_though_their_folder_comes_and_goes(node, hub, tmp_path):
    with unsampled(hub, node) as agent:
        for step in 0, 1:
            draft = Node(tmp_path / f"draft{step}")
            job = draft.slurm_job(7, batch=False, user_seconds=1, system_seconds=0)
            job.step(step)
            shutil.rmtree(job.file("step_extern"))
            shutil.copytree(draft.root / "proc", node.root / "proc", dirs_exist_ok=True)
            folder = node.root / node.mount / job.path
            folder.parent.mkdir(parents=True, exist_ok=True)
            job.file("").rename(folder)
            job.node = node
            wait_described(agent, 7)
            job.remove()
            record = hub.wait_job(7, lambda record: record["cpu_seconds"] == step + 1)
    assert record["runs"] == 1


def test_a_job_that_ran_before_the_agent_has_its_true_start(node, hub):
    started = time.time() - 1000
    stat = node.root / "proc/stat"
    stat.write_text(stat.read_text().replace(str(BOOT_TIME), str(round(started - 501))))
    node.slurm_job(7)
    with hub.agent(node):
        record = hub.wait_job(7)
    assert record["start"] == pytest.approx(started, abs=3)
    assert record["coverage"] < 0.1


def test_the_key_does_not_depend_on_which_tree_came_first(tmp_path, hub):
    node = Node(tmp_path / "node", version=1)
    with hub.agent(node) as agent:
        for tree in "pids", "freezer":
            (node.root / node.mount / tree / "slurm/uid_2001/job_7").mkdir(parents=True)
            agent.wait_for(lambda metrics: "7" in metrics.jobs())
        job = node.slurm_job(7, user_seconds=10, system_seconds=0)
        hub.wait_job(7, lambda record: record["cpu_seconds"] == 10)
    with hub.agent(node):
        job.set(user_seconds=11)
        record = hub.wait_job(7, lambda record: record["cpu_seconds"] > 10)
    assert (record["cpu_seconds"], record["runs"]) == (11, 1)


@pytest.mark.parametrize("interval", ["100ms", "1h"])
def test_a_folder_that_lingers_empty_adds_no_time(node, hub, interval):
    with hub.agent(node, "--interval", interval) as agent:
        began = time.time()
        job = node.slurm_job(7)
        wait_described(agent, 7)
        job.end_processes()
        shutil.rmtree(job.file("step_batch"))
        for _ in range(3):
            agent.metrics()
        emptied = time.time()
        time.sleep(1.5)
        job.remove()
        record = hub.wait_ended(7)
    assert began - 0.5 < record["start"] < record["end"] < emptied + 1


def test_a_gpu_that_was_shared_for_a_while_is_held_for_the_mean(node, hub, tmp_path):
    gpus = Gpus(tmp_path, Card())
    with hub.agent(node, env=gpus.env):
        first = node.lsf_job(7, variables={"CUDA_VISIBLE_DEVICES_ORIG": "0"})
        alone = hub.wait_job(7, lambda record: record["gpus"] == 1)["wall_seconds"]
        hub.wait_job(7, lambda record: record["wall_seconds"] > alone + 1)
        node.lsf_job(8, variables={"CUDA_VISIBLE_DEVICES_ORIG": "0"})
        hub.wait_job(7, lambda record: record["gpus"] < 0.9)
        first.remove()
        record = hub.wait_ended(7)
    assert 0.5 < record["gpus"] < 0.9
    assert record["by_node"][0]["gpu_devices"][0]["share"] == pytest.approx(record["gpus"])
