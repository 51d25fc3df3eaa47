"""Jobs outside every known cgroup layout: doctor and the log name them, and nothing else."""
import re

import pytest

from support.meters import Folder
from support.node import Job
from support.programs import Agent, jobgauge, sample, wait_until

SLURM = {"SLURM_JOB_ID": 7}
PBS = {"PBS_JOBID": "9025[1].head"}
LSF = {"LSB_BATCH_JID": 42}


def start(node, cgroup, variables=None, name="bash", user="alice", parent=1):
    pid = Job(node, cgroup, user).process("", variables, name=name)
    status = (node.root / f"proc/{pid}/status").read_text()
    Folder(node, f"proc/{pid}", {"status": status.replace("PPid:\t1", f"PPid:\t{parent}")})
    if not cgroup:
        cgroups = node.root / f"proc/{pid}/cgroup"
        cgroups.write_text(cgroups.read_text().replace(":/.\n", ":/\n"))
    return pid


def daemon(node, name, user="root", parent=1):
    return start(node, "system.slice/batch.service", name=name, user=user, parent=parent)


def schedulers(node, *arguments):
    report = jobgauge("doctor", "--root", node, *arguments).stdout
    return re.search(r"\nSchedulers\n(.*?)\n\n", report, re.S)[1]


@pytest.mark.parametrize("title, variables, cgroup, parent", [
    ("OpenPBS", PBS, "pbs_jobs.service/tasks/9025.1/1", "pbs_jobs.service/tasks"),
    ("OpenPBS", {"PBS_JOBID": "346.master"}, "torque/346.master", "torque"),
    ("Slurm", SLURM, "batch/slurm/uid_2001/job_7/step_0", "batch/slurm/uid_2001"),
    ("LSF", LSF, "lsf/cluster1/42/leaf", "lsf/cluster1"),
    ("YARN", {"CONTAINER_ID": "container_1790_0001_01_000002"},
     "big-data/container_1790_0001_01_000002", "big-data"),
])
def test_an_unknown_layout(any_node, title, variables, cgroup, parent):
    start(any_node, cgroup, variables)
    (job,) = variables.values()
    finding = (f"{title}: job {job} is not measured: it runs in the cgroup /{cgroup}, in a layout "
               f"that jobgauge does not know; --jobs-under {parent} measures")
    report = schedulers(any_node)
    assert f"fix   {finding}" in report and report.count(f" {title}: ") == 1
    assert sample(any_node).log.count(finding) == 1
    cured = sample(any_node, "--jobs-under", parent)
    assert len(cured.jobs()) == 1 and "not measured" not in cured.log


@pytest.mark.parametrize("launcher, name, variables, cure", [
    ("slurmstepd", "slurm_script", SLURM, "ProctrackType=proctrack/cgroup"),
    ("sbatchd", "res", LSF, "LSF_PROCESS_TRACKING=Y"),
    ("pbs_mom", "bash", PBS, "pbs_cgroups"),
    ("mesos-container", "mesos-executor", {"MESOS_EXECUTOR_ID": "web.1"}, "--isolation"),
])
@pytest.mark.parametrize("cgroup", ["system.slice/batch.service", "", "jobs/sEKNKTV3WPV500"])
def test_a_job_in_a_cgroup_that_does_not_name_it(any_node, launcher, name, variables, cure, cgroup):
    start(any_node, cgroup, variables, name, parent=daemon(any_node, launcher))
    (finding,) = re.findall("fix   (.*)", schedulers(any_node))
    assert f"is not measured: it runs in the cgroup /{cgroup}, which" in finding and cure in finding
    assert sample(any_node).log == f"jobgauge: warning: {finding}\n"


def test_beside_jobs_that_are_found(node):
    node.slurm_job(1)
    start(node, "user.slice/user-2001.slice/session-3.scope", SLURM,
          parent=daemon(node, "slurmstepd"))
    report = schedulers(node)
    assert "fix   Slurm: job 7 " in report and "note  Slurm: 1 running job" in report


def test_no_false_alarms(any_node):
    node = any_node
    job = node.slurm_job(1)
    start(node, f"{job.path}/step_0", {"SLURM_JOB_ID": 1}, parent=daemon(node, "slurmstepd"))
    # Shells under salloc, whose sessions happen to have the job's number.
    salloc = start(node, "user.slice/user-2001.slice/session-7.scope", name="salloc")
    start(node, "user.slice/user-2001.slice/session-7.scope", SLURM, parent=salloc)
    start(node, "system.slice/system-sshd.slice/sshd@7-10.0.0.7:22.service", SLURM)
    start(node, "system.slice/docker-7ab7.scope", SLURM)
    # A prolog, what it runs as the job's owner, and the like in other schedulers.
    prolog = start(node, "system.slice/slurmd.service", SLURM, user="root",
                   parent=daemon(node, "slurmstepd"))
    start(node, "system.slice/slurmd.service", SLURM, parent=prolog)
    start(node, "system.slice/batch.service", LSF, "sh", parent=daemon(node, "sbatchd"))
    start(node, "system.slice/batch.service", PBS, "pbs_python", parent=daemon(node, "pbs_mom"))
    start(node, "system.slice/batch.service", None, "scp", parent=daemon(node, "pbs_mom"))
    # A user's own daemon, and a cgroup in the tree that systemd hands to each user.
    start(node, "system.slice/cron.service", SLURM, parent=daemon(node, "slurmstepd", "alice"))
    start(node, "user.slice/user-2001.slice/user@2001.service/job_7", SLURM)
    assert "fix" not in schedulers(node)
    assert sample(node).log == ""


def test_the_agent_says_it_once_however_many_come(node):
    with Agent(node, "--interval", "10ms") as agent:
        for number in range(20):
            start(node, f"torque/{number}.head", {"PBS_JOBID": f"{number}.head\n\x1b[2J" * 999})
        wait_until(lambda: "/torque/" in agent.log(), 90)
        start(node, "other/99.head", {"PBS_JOBID": "99.head"})
        start(node, "later/42", LSF)
        wait_until(lambda: "/later/42" in agent.log(), 90)
        log = agent.log()
    assert log.count("is not measured") == 2 and "\x1b" not in log and len(log) < 2000
