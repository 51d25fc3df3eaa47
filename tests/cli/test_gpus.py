"""The gpus command, with a stand-in for the driver."""
import json
import re
import subprocess

import pytest

from support.gpus import GIB, Card, Gpus, Instance, Process
from support.programs import JOBGAUGE, environment, jobgauge


@pytest.fixture
def run(node, tmp_path):
    def gpus_command(*arguments, **options):
        return jobgauge("gpus", "--root", node, "--gpu-release-file", tmp_path / "released",
                        *arguments, **options)
    return gpus_command


def rows(result):
    """The table's lines, with | between the cells."""
    return [re.sub("  +", "|", line) for line in result.stdout.splitlines()]


def test_whole_gpus(node, tmp_path, run):
    busy = node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"})
    node.slurm_job(2, "bob", variables={"SLURM_JOB_GPUS": "1"})
    gpus = Gpus(tmp_path,
                Card(model="H100", utilization=80, power=412, temperature=61,
                     processes=[Process(busy.pid, 20 * GIB, utilization=80)]),
                Card(model="H100"), Card(model="H100"))
    assert rows(run(env=gpus.env)) == [
        "GPU|MODEL|STATE|UTIL|MEMORY|TOTAL|POWER|TEMP|JOB|USER|HOLDS|USES",
        "0|H100|busy|80%|20G|80G|412W|61C|1|alice|1 physical|80% 20G",
        "1|H100|idle|0%|0B|80G|100W|40C|2|bob|1 physical|0% 0B idle",
        "2|H100|free|0%|0B|80G|100W|40C"]


def test_trespass_and_processes_outside_jobs(node, tmp_path, run):
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"})
    intruder = node.slurm_job(2, "bob", variables={"SLURM_JOB_GPUS": "1"})
    gpus = Gpus(tmp_path, Card(utilization=50, processes=[Process(intruder.pid, utilization=50),
                                                          Process(99999)]), Card())
    _, first, second, third, _ = rows(run(env=gpus.env))
    assert "|trespass|" in first and "|1|alice|1 physical|" in first
    assert second == "|2|bob|no|50% 1.0G trespass"
    assert third == "|1 other process"


def test_a_mig_instance_with_no_utilization_is_not_idle(node, tmp_path, run):
    used = Instance(1, "3g.40gb")
    gpus = Gpus(tmp_path, Card(instances=[used, Instance(2, "3g.40gb")]))
    job = node.lsf_job(42, variables={"CUDA_VISIBLE_DEVICES": used.uuid,
                                      "CUDA_VISIBLE_DEVICES_ORIG": used.uuid})
    with gpus.change():
        used.processes = [Process(job.pid, 2 * GIB)]
    _, card, first, second = rows(run(env=gpus.env))
    assert "|mig|-|" in card
    assert first == "0.1|MIG 3g.40gb|held|-|2.0G|40G|-|-|42|alice|1 mig|- 2.0G"
    assert second.startswith("0.2|MIG 3g.40gb|free|-|")


def test_a_held_gpu_that_the_driver_lacks_is_mentioned(node, tmp_path, run):
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": "5"})
    text = run(env=Gpus(tmp_path, Card()).env).stdout
    assert re.search(r"Job 1 \(alice\) holds GPU \S*5, which the driver does not list", text)


def test_a_hostile_model_stays_text(tmp_path, run):
    gpus = Gpus(tmp_path, Card(model="H100\x1b[2J\n%s"))
    _, row = rows(run(env=gpus.env))
    assert row.isprintable() and "[2J %s" in row


def test_json(node, tmp_path, run):
    node.slurm_job(4711, variables={"SLURM_JOB_GPUS": "0"})
    gpus = Gpus(tmp_path, Card(utilization=80), Card(utilization=None))
    first, second = json.loads(run("--json", env=gpus.env).stdout)
    assert (first["uuid"], first["utilization"]) == (gpus[0].uuid, 0.8)
    assert "4711" in json.dumps(first["jobs"])
    assert second["utilization"] is None and second["jobs"] == []


def test_no_gpu_is_no_failure(tmp_path, run):
    driver = Gpus(tmp_path, loaded=False)
    assert re.match("No GPUs were found on n1|The GPUs of n1 cannot be listed",
                    run(env=driver.env).stdout)
    assert json.loads(run("--json", env=driver.env).stdout) == []


def test_the_drivers_problem_is_shown(node, run):
    broken = node.command("nvidia-smi", "echo out of order >&2; exit 1") / "nvidia-smi"
    assert re.search("^Reason: .*out of order", run("--nvidia-smi", broken).stdout, re.MULTILINE)


def test_release_and_resume(tmp_path, run):
    gpus = Gpus(tmp_path, Card())
    assert "--resume" in run("--release", env=gpus.env).stdout
    assert "is released" in run(env=gpus.env).stdout
    assert gpus.starts() == []
    run("--resume", env=gpus.env)
    assert "|free|" in rows(run(env=gpus.env))[1]


def test_release_and_resume_together_are_refused(tmp_path, run):
    assert "--release and --resume" in run("--release", "--resume", status=2).stderr
    assert not (tmp_path / "released").exists()


@pytest.mark.parametrize("command", ["gpus", "gpus --json", "top"])
def test_a_full_disk_is_a_failure(node, command):
    with open("/dev/full", "w") as full:
        result = subprocess.run([JOBGAUGE, *command.split(), "--root", node], env=environment(),
                                stdout=full, stderr=subprocess.PIPE, text=True, timeout=60)
    assert result.returncode == 1
    assert "cannot write the output: No space left" in result.stderr
