"""How an agent asks Slurm. The commands are stand-ins; tests/system has the real ones."""
import time

import pytest

from support.gpus import Card, Gpus
from support.programs import Agent, jobgauge, sample, sample_json, wait_until
from support.slurm import MARK, replaying

SQUEUE = "squeue --all --local --noheader --states=all"
DETAILED, PLAIN = "scontrol --all --local -d show job", "scontrol --all --local show job"
SINFO = "sinfo --all --local --noheader --Node --nodes gpu-[1-2] --format %N %n %o"


@pytest.fixture
def gpus(tmp_path):
    return Gpus(tmp_path, *(Card() for _ in range(4)))


def row(jobid, name="asked", nodes="n1", state="RUNNING", restarts=0):
    fields = [jobid, jobid, state, nodes, 2002, restarts, jobid, "N/A", 1, 1, 1, "5:00", "gpu",
              "(null)", name]
    return "".join(f"{field}{MARK}" for field in fields) + "\n"


def record(jobid, name="asked", held=None, state="RUNNING"):
    """held is a GPU's number by each node, and is shown only with -d."""
    lines = "".join(f"     Nodes={node} CPU_IDs=0 Mem=9 GRES=gpu:1(IDX:{number})\n"
                    for node, number in (held or {}).items())
    return (f"JobId={jobid} JobName={name}\n   UserId=bob(2002)\n   JobState={state} Reason=None\n"
            f"   SubmitTime={MARK}%\n{lines}   MinCPUsNode=1 MinMemoryNode=9M\n   Command=x\n\n")


def controller(node, names):
    """Gives the node a job with only an extern step for each id. Job N holds GPU N modulo 4."""
    outputs = {SQUEUE: "", DETAILED: ""}
    for jobid, name in names.items():
        node.slurm_job(jobid, batch=False)
        outputs[f"{PLAIN} {jobid}"] = record(jobid, name)
        for every, one, text in [(SQUEUE, f"{SQUEUE} --jobs", row(jobid, name)),
                                 (DETAILED, DETAILED, record(jobid, name, {"n1": jobid % 4}))]:
            outputs[every] += text
            outputs[f"{one} {jobid}"] = text
    return outputs


def runs(node):
    log = node.root / "runs"
    return log.read_text().splitlines() if log.exists() else []


def held(metrics):
    return {int(labels["jobid"]): int(labels["gpu"]) for labels, _ in metrics.find("job_gpu_share")}


def test_an_answer_for_an_earlier_run_in_the_same_cgroup_is_not_taken(node, gpus):
    def outputs(number):
        return {f"{SQUEUE} --jobs 7": row(7), f"{DETAILED} 7": record(7, held={"n1": number})}
    job = node.slurm_job(7)
    env = {**gpus.env, **replaying(node, outputs(3))}
    hold = node.write("hold", "")
    scontrol = env["PATH"] / "scontrol"
    scontrol.write_text(f"{scontrol.read_text()}touch {node.root}/answered\n"
                        f"while [ -e {hold} ]; do sleep 0.1; done\n")
    with Agent(node, "--scheduler-deadline", "1m", env=env) as agent:
        wait_until((node.root / "answered").exists)
        job.end_processes()
        time.sleep(1.5)  # as a scheduler takes to start a job again
        job.step("batch", {"SLURM_RESTART_COUNT": 1, "SLURM_JOB_NAME": "second"})
        agent.wait_for(lambda metrics: metrics.find("job_info", name="second"))
        node.write("outputs/1", outputs(2)[f"{DETAILED} 7"])
        hold.unlink()
        assert held(agent.wait_for(held)) == {7: 2}


def test_one_job_is_asked_after_by_its_id(node, gpus):
    metrics = sample(node, env={**gpus.env, **replaying(node, controller(node, {7: "a\nb"}))})
    assert metrics.find("job_info", user="bob", name="a b", queue="gpu", account="")
    assert (held(metrics), runs(node)) == ({7: 3}, [f"{SQUEUE} --jobs 7", f"{DETAILED} 7"])


def test_one_pair_of_commands_serves_a_burst_and_is_not_repeated(node, gpus):
    outputs = controller(node, dict.fromkeys(range(1, 20), "asked"))
    node.slurm_job(20, batch=False)  # which the controller does not know
    with Agent(node, "--interval", "1s", env={**gpus.env, **replaying(node, outputs)}) as agent:
        agent.wait_for(lambda metrics: len(metrics.find("job_info", user="bob")) == 19)
        time.sleep(2.5)
        assert runs(node) == [SQUEUE, DETAILED]


def test_only_jobs_that_are_imitated_are_asked_after_alone(node, gpus):
    forgery = "x\n\n" + record(1, held={"n1": 0}).replace(MARK, "|guessed")
    metrics = sample(node, env={**gpus.env, **replaying(
        node, controller(node, {1: "victim", 2: "bystander", 4: "other"}) | {
            DETAILED: record(4, held={"n1": 0}) + record(1, held={"n1": 1})
            + record(2, held={"n1": 2}) + record(9, held={"n2": 0}) + record(3, forgery)})})
    assert (held(metrics), metrics.log) == ({1: 1, 2: 2, 4: 0}, "")
    assert runs(node) == [SQUEUE, DETAILED, f"{DETAILED} 1", f"{PLAIN} 1"]


def test_a_job_that_cannot_be_asked_after_holds_up_no_other(node, gpus):
    outputs = controller(node, dict.fromkeys(range(1, 13), "asked"))
    del outputs[DETAILED], outputs[f"{PLAIN} 2"], outputs[f"{DETAILED} 2"]
    with Agent(node, env={**gpus.env, **replaying(node, outputs)}) as agent:
        agent.wait_for(lambda metrics: len(metrics.find("job_info", user="bob")) == 11)
    turns = "\n".join(runs(node)).split(SQUEUE)
    assert max(turn.count(PLAIN) for turn in turns) == 4


def test_a_large_cluster_is_listed_once_and_then_jobs_take_turns(node, gpus, tmp_path):
    outputs = controller(node, dict.fromkeys((1, 2, 3), "asked"))
    outputs[SQUEUE] += "".join(row(jobid, nodes="n2") for jobid in range(100, 700))
    jobgauge("capture", "--root", node, "--scheduler-deadline", "1m", tmp_path / "saved",
             env={**gpus.env, **replaying(node, outputs)})
    assert held(sample(tmp_path / "saved")) == {1: 1, 2: 2, 3: 3}
    assert runs(node).count(SQUEUE) == 1 and DETAILED not in runs(node)


@pytest.mark.parametrize("state", ["COMPLETING", "PENDING"])
def test_a_job_that_has_just_ended_keeps_its_gpu(node, gpus, state):
    node.slurm_job(7, batch=False).step(0, {"SLURM_STEP_GPUS": 1})
    ended = record(7, held={"n1": 0}, state=state).replace("gpu:1(IDX:0)", "")
    env = replaying(node, {f"{SQUEUE} --jobs 7": row(7, state=state), f"{DETAILED} 7": ended})
    assert held(sample(node, env={**gpus.env, **env})) == {7: 1}
    assert len(runs(node)) == 2


@pytest.mark.parametrize("names", ["ip-10-0-0-2 10.0.0.2", "gpu-2 ip-10-0-0-2.cloud.example"])
def test_a_node_is_found_under_slurms_name_for_it(node, gpus, names):
    node.write("etc/slurm/gres.conf", "NodeName=gpu-2 Name=gpu File=/dev/nvidia[2-3]\n")
    node.slurm_job(7, batch=False)
    env = replaying(node, {f"{SQUEUE} --jobs 7": row(7, nodes="gpu-[1-2]"),
                           f"{DETAILED} 7": record(7, held={"gpu-1": 0, "gpu-2": 1}),
                           SINFO: f"gpu-1 ip-10-0-0-20 10.0.0.20\ngpu-2 {names}\n"})
    assert held(sample(node, "--hostname", "ip-10-0-0-2", env={**gpus.env, **env})) == {7: 3}


@pytest.mark.parametrize("below", ["SLUID=s5KDMB0PGYXB00", "HetJobIdSet=7-8"])
def test_a_capture_of_the_first_release_gives_the_name_alone(node, below):
    node.slurm_job(7, batch=False)
    node.write("jobgauge/slurm.answer", f"JobId=7 JobName=a%20 b    {below}\n   UserId=bob(2002)\n")
    assert sample_json(node)["jobs"][0]["name"] == "a%20 b"


def test_this_machines_schedulers_are_not_asked_about_a_saved_node(node, gpus):
    node.slurm_job(7, batch=False)
    node.lsf_job(8, variables={"CUDA_VISIBLE_DEVICES": 0})
    for name in "squeue", "scontrol", "bjobs":
        commands = node.command(name, f"echo {name} >>{node.root}/runs")
    elsewhere = commands.rename(f"{node.root}-commands")
    metrics = sample(node, env={**gpus.env, "PATH": elsewhere})
    assert (metrics.jobs(), runs(node), metrics.log) == ({"7", "8"}, [], "")
