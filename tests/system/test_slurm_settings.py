"""Real Slurm under settings that hide jobs from the agent, and what doctor says of them."""
import re

import pytest

from guest import NEWER_RELEASES, OWN_RELEASE, Guest, command_line
from support.programs import Metrics
from test_packaged_agent import CAPABILITIES, SYSTEMD, agent_with

AGENT = [word for word in agent_with(CAPABILITIES) if word != "--no-scheduler-commands"]
PATIENT = ["--scheduler-deadline", "1m"]


@pytest.fixture(scope="module", params=[OWN_RELEASE, *(
    pytest.param(release, marks=pytest.mark.long) for release in NEWER_RELEASES)])
def guest(request, tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("settings"), "v2", "--accounting",
               release=request.param) as guest:
        name = (SYSTEMD / "agent.sysusers").read_text().split()[1]
        guest.run(f"echo {name}:x:990:990::/:/bin/false >>/etc/passwd\n"
                  f"echo {name}:x:990: >>/etc/group")
        yield guest


def doctor(guest, mark):
    return "\n".join(re.findall(rf"^  {mark} +(Slurm.*)",
                                guest.run(command_line("jobgauge", "doctor", *PATIENT)), re.M))


def restart_slurm(guest, edit):
    for daemon in ("node1", "slurmctld"):
        guest.stop(int(guest.run(f"cat /run/{daemon}.pid")))
    guest.run(command_line("sed", "-i", edit, "/etc/slurm/slurm.conf"))
    guest.run("start-slurm slurmctld node1")
    guest.wait("[[ $(sinfo -h -o %T) == idle ]]")


def cancel_all(guest):
    guest.run("scancel --user alice")
    guest.wait("[[ ! $(squeue -h) ]]")


def test_private_data_until_doctors_grant_is_made(guest):
    restart_slurm(guest, "$a PrivateData=jobs,users,usage")
    # The job has only an extern step here, and its shell is outside it.
    guest.start("/var/log/salloc.log", "as-user", "alice", "salloc", "--job-name=private",
                "--gres=gpu:1", "sleep", "3000")
    guest.wait("grep -q Granted /var/log/salloc.log && pgrep -u alice -x sleep")

    def seen_by_agent():
        metrics = Metrics(guest.run(command_line(*AGENT, "--once", *PATIENT)))
        info = metrics.labels("job_info")
        return info.get("name"), info.get("user"), metrics.value("job_gpus")

    assert not seen_by_agent()[0]
    log = guest.run(command_line(*AGENT, "--once", *PATIENT) + " 2>&1 >/dev/null")
    assert log.count("PrivateData=jobs") == 1
    (grant,) = re.findall("run: (.*)", finding := doctor(guest, "fix"))
    assert "not measured" not in finding
    guest.run(grant.replace("sacctmgr", "sacctmgr -i"))
    guest.wait("scontrol show assoc_mgr flags=users users=jobgauge-agent | grep -q Operator")
    assert seen_by_agent() == ("private", "alice", 1)
    assert "shows every job to the agent's user, jobgauge-agent" in doctor(guest, "ok")

    # As on a node whose package chose another uid than the controller's.
    guest.run("sed -i s/:x:990:990:/:x:991:990:/ /etc/passwd")
    assert not seen_by_agent()[0]
    assert "by its uid here, 991" in doctor(guest, "fix")
    cancel_all(guest)


def test_jobs_without_cgroups(guest):
    restart_slurm(guest, "s|proctrack/cgroup|proctrack/linuxproc|; s|task/cgroup,||; "
                  "s|gather/cgroup|gather/linux|; /^PrologFlags/d; /^PrivateData/d")
    assert doctor(guest, "fix") == ""
    job = guest.run_as("alice", "sbatch", "--parsable", "--wrap", "exec tail -f /dev/null").strip()
    guest.wait("pgrep -u alice -x tail && sleep 3")
    cgroup = guest.run("cut -d: -f3 /proc/$(pgrep -u alice -x tail)/cgroup").strip()
    finding = doctor(guest, "fix")
    assert f"job {job} is not measured: it runs in the cgroup {cgroup}," in finding
    assert "ProctrackType=proctrack/cgroup" in finding and doctor(guest, "ok") == ""
    assert guest.run(command_line(*AGENT, "--once") + " 2>&1 >/dev/null").count(finding) == 1
    cancel_all(guest)
