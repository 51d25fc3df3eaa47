"""The steps of docs/admin/cluster.md, with the .deb files, under real systemd and Slurm."""
import json
import shutil

import pytest
from pytest import approx

from guest import Guest, GuestGpus
from slurm import Job, Slurm
from support.gpus import GIB, Card, Process
from support.programs import wait_until
from support.tls import make_certificate

pytestmark = pytest.mark.long

UNITS = "jobgauge-hub jobgauge-agent"
SETTINGS = """
hub = https://127.0.0.1:10771
hub-ca = /etc/jobgauge/hub.pem

[hub]
listen = :10771
tls-cert = /etc/jobgauge/hub.pem
tls-key = /etc/jobgauge/hub.key
access = munge, token

[agent]
read-token-file = /etc/jobgauge/read.token
interval = 2s
"""


@pytest.fixture(scope="module")
def site(packages, tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("systemd"), "v2", "--systemd", "--slurm") as guest:
        gpus = GuestGpus(guest, *(Card(minor=minor) for minor in range(4)))
        for name in "jobgauge", "jobgauge-hub":
            shutil.copy(packages[name], guest.out)
        make_certificate(guest.out, "hub")
        (guest.out / "jobgauge.conf").write_text(SETTINGS)
        (guest.out / "agent.env").write_text(
            "".join(f"{name}={value}\n" for name, value in gpus.env.items()))
        # The guest has the host's libraries, but not dpkg's list of them.
        guest.run("""
            rm /usr/local/bin/jobgauge*
            mkdir -p /var/lib/dpkg
            dpkg --force-depends --install /out/*.deb
            install -m 644 /out/{jobgauge.conf,agent.env,hub.pem} /etc/jobgauge
            install -m 600 -o jobgauge /out/hub.key /etc/jobgauge
            systemctl enable --now jobgauge-hub
            install -m 600 /var/lib/jobgauge/agent.token /etc/jobgauge
            (umask 077; openssl rand -hex 32 >/etc/jobgauge/read.token)
            systemctl enable --now jobgauge-agent""")
        yield guest, gpus


def shown(guest, name):
    return guest.run(f"systemctl show --value -p {name} {UNITS}").split()


def test_the_sandboxed_services_measure_a_job_and_ask_slurm(site):
    guest, gpus = site
    slurm = Slurm(guest)
    job = slurm.submit(Job("solver", "alice", 200, 50, 2, gres="gpu:1"))
    slurm.wait_ready(job)
    with gpus.change():
        card = gpus[job.minors[0]]
        card.utilization, card.processes = 60, [Process(job.pid, 3 * GIB, 60)]

    def record_with(name, value):
        text = guest.run_as("alice", "jobgauge", "report", "--json", job.id, status=None)
        return text and json.loads(text)[name] == value and json.loads(text)

    wait_until(lambda: record_with("gpu_memory_peak_bytes", 3 * GIB), 120, "the job's GPU")
    cpu_seconds, = slurm.cpu_seconds(job)
    slurm.cancel(job)
    record = wait_until(lambda: record_with("state", "cancelled"), 180, "Slurm's word")
    assert (record["user"], record["name"], record["gpus"]) == ("alice", "solver", 1)
    assert record["cpu_seconds"] == approx(cpu_seconds, abs=2)
    guest.run_as("bob", "jobgauge", "report", job.id, status=1)
    assert shown(guest, "User") == ["jobgauge", "jobgauge-agent"]
    assert "warning" not in guest.run("journalctl -u 'jobgauge-*'")


def test_the_agent_can_open_gpus_and_no_other_device(site):
    """No driver is behind the made-up devices, so one that is allowed says ENXIO. systemd finds
    their majors in a stand-in for /proc/devices."""
    guest, _ = site
    gpus = {"nvidia0": "195 0", "nvidiactl": "195 255", "nvidia-uvm": "500 0",
            "nvidia-caps/nvidia-cap21": "501 21", "dri/renderD128": "226 128"}
    others = {"ipmi0": "502 0", "vda": None, "mem": None, "tty1": None, "ptmx": None}

    def denied():
        """To root in the agent's cgroup, whom no file's mode stops."""
        return set(guest.run(f"""
            echo $BASHPID >/sys/fs/cgroup/system.slice/jobgauge-agent.service/cgroup.procs
            for name in {' '.join([*gpus, *others])}; do
                [[ $( (: </dev/$name && : <>/dev/$name) 2>&1) != *'not permitted'* ]] || echo $name
            done""").split())

    guest.run("mkdir -p /dev/nvidia-caps /dev/dri\n" + "".join(
        f"test -e /dev/{name} || mknod /dev/{name} c {numbers}\n"
        for name, numbers in (gpus | others).items() if numbers))
    # The drivers came after the agent: the fixed majors work at once.
    assert denied() == {*others, "nvidia-uvm", "nvidia-caps/nvidia-cap21"}
    guest.run("""
        sed '1a 195 nvidia\\n226 drm\\n500 nvidia-uvm\\n501 nvidia-caps\\n502 ipmidev' \\
            /proc/devices >/run/devices
        mount --bind /run/devices /proc/devices
        systemctl restart jobgauge-agent""")
    assert denied() == set(others)


def test_with_no_settings_each_user_sees_their_own(site):
    guest, _ = site
    slurm = Slurm(guest)
    guest.run(f"""
        useradd --system prometheus
        echo 'hub = localhost' >/etc/jobgauge/jobgauge.conf
        systemctl restart {UNITS}""")
    jobs = {user: slurm.submit(Job(f"of-{user}", user, 64, 10)) for user in ("alice", "bob")}

    def seen(user, url):
        text = guest.run(f"setpriv --reuid={user} busybox wget -qO- http://127.0.0.1:{url}")
        return {owner for owner in jobs if f"of-{owner}" in text}

    try:
        for url in "10770/metrics", "10770/api/v1/snapshot", "10771/api/v1/jobs":
            wait_until(lambda: seen("root", url) == set(jobs), 120, "both jobs")
            assert [seen(user, url) for user in jobs] == [{user} for user in jobs]
        assert seen("prometheus", "10770/metrics") == set(jobs)
        assert seen("jobgauge", "10771/api/v1/jobs") == set(jobs)
        assert "of-bob" in guest.run_as("bob", "jobgauge", "report", jobs["bob"].id)
        guest.run_as("alice", "jobgauge", "report", jobs["bob"].id, status=1)
    finally:
        for job in jobs.values():
            slurm.cancel(job)
        guest.run(f"cp /out/jobgauge.conf /etc/jobgauge; systemctl restart {UNITS}")


def test_reload_a_crash_and_wrong_settings(site):
    guest, _ = site
    pids = shown(guest, "MainPID")
    guest.run(f"systemctl reload {UNITS}")
    guest.wait("journalctl -u jobgauge-hub | grep 'reloaded the certificate'")
    assert shown(guest, "MainPID") == pids

    guest.run(f"kill -KILL {' '.join(pids)}")
    wait_until(lambda: shown(guest, "NRestarts") == ["1"] * 2
               and shown(guest, "ActiveState") == ["active"] * 2, 120, "both to be back")
    guest.run(f"systemctl stop {UNITS}")
    assert shown(guest, "Result") == ["success"] * 2

    guest.run("sed -i '1i interval = soon' /etc/jobgauge/jobgauge.conf")
    guest.run(f"systemctl start {UNITS}", status=1)
    assert shown(guest, "SubState") == ["failed"] * 2
    assert "soon" in guest.run("journalctl -u jobgauge-agent")
