"""The agent in the lab guest, with no more than the user and the capabilities of its unit."""
import re

import pytest
from pytest import approx

from guest import command_line
from support.gpus import GIB, Process
from support.programs import REPOSITORY, Metrics, wait_until

SYSTEMD = REPOSITORY / "packaging/systemd"
UNIT = dict(re.findall(r"^(\w+)=(.*)", (SYSTEMD / "jobgauge-agent.service.in").read_text(), re.M))
CAPABILITIES = set(UNIT["AmbientCapabilities"].split())
ADDRESS, LOG = "127.0.0.1:10790", "/var/log/jobgauge-unprivileged.log"


def agent_with(capabilities):
    """Only the jobs' own processes can tell it their names and GPUs."""
    names = "-all" + "".join(",+" + name.removeprefix("CAP_").lower() for name in capabilities)
    return ["setpriv", f"--reuid={UNIT['User']}", f"--regid={UNIT['User']}", "--init-groups",
            f"--inh-caps={names}", f"--ambient-caps={names}", f"--bounding-set={names}",
            "--no-new-privs", "jobgauge-agent", "--no-scheduler-commands"]


@pytest.fixture
def guest(lab):
    lab.guest.run(command_line("systemd-sysusers", "--inline",
                               (SYSTEMD / "agent.sysusers").read_text().strip()))
    return lab.guest


def test_it_measures_other_users_jobs_and_their_gpus(lab, guest):
    assert set(UNIT["CapabilityBoundingSet"].split()) == CAPABILITIES
    job = lab.jobs["srun"]
    card = next(card for card in lab.gpus.cards if card.minor in job.minors)
    with lab.gpus.change():
        card.utilization, card.processes = 60, [Process(job.pid, 3 * GIB, 60)]
    pid = guest.start(LOG, "env", *lab.driver, *agent_with(CAPABILITIES), "--listen", ADDRESS,
                      "--interval", "2s")

    def scrape():
        metrics = Metrics(guest.get(f"http://{ADDRESS}/metrics"))
        complete = all(metrics.find("job_io_bytes_total", jobid=each.id)
                       and metrics.labels("job_info", jobid=each.id).get("name")
                       for each in lab.jobs.values())
        busy = metrics.value("job_gpu_utilization_ratio", jobid=job.id) == approx(0.6)
        return complete and busy and metrics

    try:
        guest.wait(f"grep -q 'listening on' {LOG} || ! kill -0 {pid}")
        assert guest.run(f"cat {LOG} >&2; stat -c %U /proc/{pid}").strip() == UNIT["User"]
        metrics = wait_until(scrape, 90, "every job's name, IO and GPU use")
    finally:
        guest.run(f"kill {pid}", status=None)
        with lab.gpus.change():
            card.utilization, card.processes = 0, []

    assert metrics.value("job_gpu_memory_used_bytes", jobid=job.id, uuid=card.uuid) == 3 * GIB
    for role, job in lab.jobs.items():
        info = metrics.labels("job_info", jobid=job.id)
        assert info["user"] == job.user and (info["name"] == job.name or role == "hostile")
        assert metrics.total("job_cpu_seconds_total", jobid=job.id) >= job.cpu_seconds
        assert metrics.value("job_memory_used_bytes", jobid=job.id) >= job.touched << 20
        assert {labels["uuid"] for labels, _ in metrics.find("job_gpu_share", jobid=job.id)} == {
            card.uuid for card in lab.gpus.cards if card.minor in job.minors}, role
    assert "warning" not in guest.run(f"cat {LOG}")


def test_it_needs_each_of_its_capabilities(lab, guest):
    for capability in CAPABILITIES:
        metrics = Metrics(guest.run(command_line(*agent_with(CAPABILITIES - {capability}),
                                                 "--once")))
        assert not metrics.labels("job_info", jobid=lab.jobs["solver"].id).get("name"), capability
