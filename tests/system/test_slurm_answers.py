"""What the agent and the hub learn from Slurm's commands, whatever users have typed."""
import json
from dataclasses import asdict

import pytest

from forgers import capture, start_forgers
from guest import GuestGpus, command_line
from support.gpus import Card
from support.programs import Metrics
from support.slurm import assert_true_holdings

pytestmark = pytest.mark.every_slurm


class TestAmongForgers:
    @pytest.fixture(scope="class")
    def gpus(self, cluster):
        return GuestGpus(cluster.guest, *(Card(minor=minor) for minor in (1, 2, 3, 0)))

    @pytest.fixture(scope="class")
    def jobs(self, cluster):
        try:
            yield {jobid: asdict(job) for jobid, job in start_forgers(cluster.guest).items()}
        finally:
            cluster.cancel_all()

    @staticmethod
    def sample(gpus, *options, before=()):
        return Metrics(gpus.guest.run(command_line(
            *before, "env", *map("=".join, gpus.env.items()), "jobgauge", "agent", "--once",
            "--scheduler-deadline", "2m", *options)))

    @pytest.mark.parametrize("node", ["node1", "node2"])
    def test_every_job_has_its_true_owner_name_and_gpus(self, gpus, jobs, node):
        assert_true_holdings(self.sample(gpus, before=["on-node", node]), jobs, node, gpus.cards)

    def test_an_agent_in_a_container_asks_too(self, gpus, jobs):
        mounted = ["sh", "-c", 'mkdir -p /host; mount --rbind / /host; exec "$@"', "sh"]
        metrics = self.sample(gpus, "--root", "/host", before=["on-node", "node2", *mounted])
        assert_true_holdings(metrics, jobs, "node2", gpus.cards)

    def test_a_node_whose_host_has_another_name(self, cluster, gpus, jobs):
        """Debian's Slurm puts the node's name into cgroups' paths, so a copy has it taken out."""
        guest, saved = cluster.guest, "/tmp/cloud"
        capture(guest, "node2", saved, *map("=".join, gpus.env.items()))
        guest.run(f"""cd {saved}
            rm jobgauge/slurm.answer
            mv sys/fs/cgroup/system.slice/{{node2_,}}slurmstepd.scope
            echo ip-10-0-0-2 >proc/sys/kernel/hostname
            scontrol update NodeName=node2 NodeHostname=ip-10-0-0-2""")
        try:
            assert not self.sample(gpus, "--root", saved).find("job_gpu_share")
            guest.run(f"cp /usr/bin/scontrol {saved}")
            metrics = self.sample(gpus, "--root", saved,
                                  before=["env", f"PATH={saved}:/usr/local/bin:/usr/bin"])
        finally:
            guest.run("scontrol update NodeName=node2 NodeHostname=node2")
        assert_true_holdings(metrics, jobs, "node2", gpus.cards)


def test_an_exit_code_is_whole_while_the_epilog_runs(cluster):
    guest = cluster.guest
    guest.run("printf '#!/bin/sh\\n/usr/bin/flock /run/epilog.lock /bin/true\\n' >/run/epilog\n"
              "chmod +x /run/epilog\n"
              "echo Epilog=/run/epilog >>/etc/slurm/slurm.conf; scontrol reconfigure")
    holder = guest.start("/dev/null", "flock", "--no-fork", "/run/epilog.lock", "sleep", "infinity")
    try:
        job = cluster.submit("bob", "exit 137", "--mem=30M", "--output=/dev/null")
        assert cluster.final_record(job)["exit_code"] == 137
        assert guest.run(f"squeue -h -j {job} -o %T") == "COMPLETING\n"
    finally:
        guest.stop(holder)
        cluster.wait_idle()
        guest.run("sed -i /^Epilog=/d /etc/slurm/slurm.conf; scontrol reconfigure")


def test_high_exit_codes_are_whole_or_unknown(cluster):
    guest = cluster.guest
    codes = {cluster.submit("bob", f"exit {code}", "--mem=30M", "--output=/dev/null",
                            "--job-name=exit\udcff"): code for code in (9, 128, 137)}
    cluster.wait_idle()
    assert {jobid: cluster.final_record(jobid)["exit_code"] for jobid in codes} == codes

    # As if the controller had forgotten them. Only 22.05 then has no way to tell.
    forgetful = "mkdir -p /tmp/forgot; ln -sf /bin/true /tmp/forgot/squeue; PATH=/tmp/forgot:$PATH"
    guest.run(f"{forgetful} jobgauge import --data /tmp/exits --since 1h")
    pid = guest.start("/tmp/exits.log", "jobgauge", "hub", "--data", "/tmp/exits", "--listen",
                      "127.0.0.1:10781", "--no-scheduler-commands")
    try:
        guest.wait("grep -q 'listening on' /tmp/exits.log")
        imported = json.loads(guest.get("http://127.0.0.1:10781/api/v1/jobs?state=failed"))["jobs"]
    finally:
        guest.stop(pid)
    assert {job["id"]: job["exit_code"] for job in imported if job["id"] in codes} == (
        dict.fromkeys(codes) if guest.release == "22.05" else codes)
