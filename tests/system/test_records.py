"""Real jobs on their way from the kernel to the hub."""
import json
from pathlib import Path

import pytest

from guest import command_line
from support.node import MIB
from support.programs import wait_until

HUB = "127.0.0.1:10781"
LOG = "/var/log/jobgauge-records.log"


@pytest.fixture(scope="module")
def records(lab):
    """A hub that asks no scheduler, and an agent that samples every 30 s."""
    guest = lab.guest
    pid = guest.start(LOG, "jobgauge", "serve", "--data", "/scratch/records", "--listen", HUB,
                      "--agent-listen", "127.0.0.1:0", "--interval", "30s", "--jobs-under", "plain",
                      "--no-scheduler-commands")
    guest.wait(f"grep -q 'sending to the hub' {LOG} || ! kill -0 {pid}")

    def ended(count, **wanted):
        def look():
            jobs = json.loads(guest.get(f"http://{HUB}/api/v1/jobs?limit=1000"))["jobs"]
            jobs = [job for job in jobs if job["end"] and wanted.items() <= job.items()]
            return len(jobs) >= count and jobs
        return wait_until(look, 60, f"{count} records")
    yield ended
    guest.run(f"cat {LOG}; kill {pid}")


def run_to_end(guest, *options, script):
    jobid = guest.run_as("alice", "sbatch", "--parsable", "--output=/dev/null", *options, "--wrap",
                         f"exec bash -c '{script}'").strip()
    query = f"[[ ! $(squeue -h -j {jobid}) ]]"
    wait_until(lambda: guest.run(f"sleep 2; {query} && echo over", status=None), 600, "the jobs")
    return jobid


@pytest.mark.long
def test_fifty_jobs_of_one_cpu_second_all_get_their_record(lab, records):
    run_to_end(lab.guest, "--array=1-50%3", "--mem=33M", script="read -r < <(workload 8 1)")
    jobs = records(50, memory_limit_bytes=33 * MIB)
    assert len({job["id"] for job in jobs}) == len(jobs) == 50
    assert min(job["cpu_seconds"] for job in jobs) >= 0.98
    for job in jobs:
        assert (job["user"], job["cpus"], job["run"]) == ("alice", 1, 1)
        assert 8 * MIB <= job["memory_peak_bytes"] <= 33 * MIB
        assert job["coverage"] > 0.99


def test_a_kill_for_memory_that_ends_a_short_job_is_recorded(lab, records):
    jobid = run_to_end(lab.guest, "--mem=32M", script="workload 100 0")
    job, = records(1, id=jobid)
    assert job["oom_kills"] >= 1
    assert job["memory_peak_bytes"] > 24 * MIB


def test_a_requeue_into_a_cgroup_that_slurm_could_not_remove(lab, records):
    guest = lab.guest
    script = "[ $SLURM_RESTART_COUNT ] || exec workload 80 4; exec workload 10 1"
    jobid = guest.run_as("alice", "sbatch", "--parsable", "--requeue", "--mem=120M", "--wrap",
                         script).strip()
    ready = f"grep -qs ^ready ~alice/slurm-{jobid}.out"
    folders = f"find /sys/fs/cgroup -name job_{jobid}"
    guest.wait(ready)
    inodes = guest.run(f"{folders} -exec mkdir {{}}/obstacle ';' -printf '%i\\n'")
    try:
        guest.run(f"rm ~alice/slurm-{jobid}.out; scontrol requeue {jobid}")
        guest.wait(f"[[ $(squeue -h -j {jobid} -t PD) ]]")
        guest.run(f"sleep 2; scontrol update JobId={jobid} StartTime=now")
        guest.wait(ready)
        assert guest.run(f"{folders} -printf '%i\\n'") == inodes
    finally:
        guest.run(f"{folders} -exec rmdir {{}}/obstacle ';'; scancel {jobid}")
    first, second = sorted(records(2, id=jobid), key=lambda job: job["run"])
    assert 4 <= first["cpu_seconds"] < 7 and 1 <= second["cpu_seconds"] < 4
    assert first["memory_peak_bytes"] >= 80 * MIB > 40 * MIB > second["memory_peak_bytes"]
    assert second["memory_peak_most_bytes"] >= 10 * MIB and first["end"] < second["start"]


def test_a_job_with_no_folder_below_it_has_its_whole_cpu_time(lab, records):
    v2 = lab.guest.cgroup == "v2"
    parent = "/sys/fs/cgroup/plain" if v2 else "/sys/fs/cgroup/cpuacct/plain"
    counter, per_second = ("cpu.stat", 1e6) if v2 else ("cpuacct.usage", 1e9)
    lines = lab.guest.run(f"""
        for n in 1 2 3; do
            mkdir -p {parent}/flat$n
            (echo $BASHPID >{parent}/flat$n/cgroup.procs
             ulimit -t 1
             while :; do :; done) || true
            head -n1 {parent}/flat$n/{counter}
            rmdir {parent}/flat$n
        done""")
    measured = {job["id"]: job["cpu_seconds"] for job in records(3, manager="cgroup")}
    truth = {f"flat{n}": int(line.split()[-1]) / per_second
             for n, line in enumerate(lines.splitlines(), 1)}
    assert measured == pytest.approx(truth, abs=0.02)


@pytest.mark.long
def test_totals_are_true_though_hub_and_agents_are_killed_at_random(lab):
    if lab.guest.cgroup == "v1":
        pytest.skip("one cgroup version is enough")
    script = Path(__file__).with_name("kill-at-random").read_text()
    *lines, kills, reply = lab.guest.run(command_line("bash", "-c", script)).splitlines()
    truth = {name: int(microseconds) / 1e6 for name, microseconds in map(str.split, lines)}
    jobs = json.loads(reply)["jobs"]
    assert set(kills.split()) == {"hub", "n1", "n2", "n3"}
    assert len(jobs) == len(truth) == 12
    assert {job["id"]: job["cpu_seconds"] for job in jobs} == pytest.approx(truth, abs=0.02)
    assert all(job["nodes"] == [job["id"][:2]] and job["end"] for job in jobs)
