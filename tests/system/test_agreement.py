"""Hours on three real Slurm nodes, while slurmdbd, the hub and the agents come and go.

JOBGAUGE_SEED picks another mix. The seed fixes the jobs and the outages, but not how they overlap.
"""
import collections
import itertools
import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest
from pytest import approx

from cluster import NODES
from guest import PATIENCE, command_line
from support.programs import wait_until
from truth import list_finished_jobs, true_runs

SEED = int(os.environ.get("JOBGAUGE_SEED", 1))
ACCOUNTS = ["physics", "chemistry", "biology"]
SHORT = ["preempted", "resized", "requeued", "suspended", "array", "heterogeneous", "cancelled"]
LONG = 4 * (SHORT + ["resized", "resized-wide", "suspended-cancelled", "suspended-requeued",
                     "cancelled-array", "timeout", "plain"] + 3 * ["large-array"])
AT_ONCE = 4
# A large array is seven jobs in a row, each of which can take a minute on a busy host.
STORY_SECONDS = 3 * PATIENCE
OUTAGES = ["slurmdbd", "hub", *(f"agent-{node}" for node in NODES)]
CPUS, GPUS = 1, 2


class Stories:
    """Runs of job-mix in the guest's background. Each leaves its status in the shared folder."""

    def __init__(self, guest, chance, names):
        self.guest, self.folder = guest, guest.out / f"stories-{guest.count}"
        self.folder.mkdir()
        shutil.copy(Path(__file__).with_name("job-mix"), self.folder)
        self.words = [(name, chance.choice(["alice", "bob"]), chance.choice(ACCOUNTS),
                       chance.choice([0, 0, 1]), chance.randint(2, 6)) for name in names]
        self.begun = 0

    def done(self):
        statuses = [file for file in self.folder.glob("*.status") if file.read_text()]
        for file in statuses:
            assert file.read_text() == "0\n", (self.words[int(file.stem)],
                                               file.with_suffix(".log").read_text())
        return len(statuses)

    def go_on(self):
        """False once all have ended."""
        while self.begun < min(self.done() + AT_ONCE, len(self.words)):
            story = command_line("timeout", STORY_SECONDS, "bash", "job-mix",
                                 *self.words[self.begun])
            self.guest.run(f"cd /out/{self.folder.name}; (set +e; {story}; "
                           f"echo $? >{self.begun}.status) >{self.begun}.log 2>&1 &")
            self.begun += 1
        return self.done() < len(self.words)


def run_mix(cluster, names, long_outage):
    """Each daemon is stopped once before any is stopped again. slurmdbd's third absence is of
    long_outage seconds."""
    chance = random.Random(SEED)
    stories = Stories(cluster.guest, chance, names)
    victims = itertools.chain.from_iterable(
        chance.sample(OUTAGES, len(OUTAGES)) for _ in itertools.count())
    back_at, stops, next_stop = {}, collections.Counter(), time.monotonic() + 5
    while stories.go_on() or any(stops[name] == 0 for name in OUTAGES) or (
            stops["slurmdbd"] == 3 and "slurmdbd" in back_at):
        for name in [name for name, due in back_at.items() if due < time.monotonic()]:
            del back_at[name]
            cluster.daemons[name].start()
        if time.monotonic() > next_stop:
            name, signal = next(victims), chance.choice(["TERM", "KILL"])
            away, pause = chance.uniform(10, 45), chance.uniform(3, 15)
            if name not in back_at:
                stops[name] += 1
                cluster.daemons[name].stop("TERM" if name == "slurmdbd" else signal)
                is_long = name == "slurmdbd" and stops[name] == 3
                back_at[name] = time.monotonic() + max(away, long_outage * is_long)
            next_stop = time.monotonic() + pause
        time.sleep(0.5)
    return stops


def disagreements(cluster, truth, since):
    """Run by run, and then by account as `usage` bills it."""
    records = {(job["id"], job["start"]): job
               for job in cluster.hub.get(f"jobs?limit=1000&since={since}")["jobs"]}
    found = []
    for run in truth:
        record = records.pop((run.id, run.start), {"state": "no record"})
        if record["state"] in ("no record", "running", "ended", "lost") or not all(
                run.held(resource)[0] - 0.01 <= record[key] <= run.held(resource)[1] + 0.01
                for resource, key in ((CPUS, "cpu_held_seconds"), (GPUS, "gpu_held_seconds"))):
            found.append((run, [record.get(key) for key in (
                "state", "end", "cpu_held_seconds", "gpu_held_seconds")]))
    found += [("never ran", key, record["state"]) for key, record in records.items()]
    rows = {row["name"]: row for row in cluster.hub.get(f"usage?by=account&since={since}")["rows"]}
    for account in {run.account for run in truth} | set(rows):
        own, row = [run for run in truth if run.account == account], rows.get(account, {})
        for resource, key in (CPUS, "cpu_hours_held"), (GPUS, "gpu_hours_held"):
            least, most = (sum(run.held(resource)[side] for run in own) for side in (0, 1))
            if row.get("jobs") != len(own) or not (
                    least - 0.1 <= (row[key] or 0) * 3600 <= most + 0.1):
                found.append((account, key, len(own), least, most, row))
    return found


def reconcile(cluster, since):
    (comparison,) = json.loads(cluster.guest.run(f"jobgauge reconcile --since {since} --json"))
    return comparison


def check_hours(cluster, truth, since):
    """Returns the hub's totals."""
    deadline = time.monotonic() + PATIENCE
    while (found := disagreements(cluster, truth, since)) and time.monotonic() < deadline:
        time.sleep(5)
    assert not found, "\n".join(map(str, found)) + "\n" + cluster.guest.run(
        "SLURM_TIME_FORMAT=%s sacct -aDP -S now-2hours "
        "-o JobIDRaw,State,Submit,Start,End,Suspended,AllocTRES")
    comparison = reconcile(cluster, since)
    assert (comparison["differences"], comparison["agrees"]) == ([], True)
    assert comparison["scheduler"] == approx(comparison["hub"])
    assert comparison["hub"]["jobs"] == len(truth)
    return comparison["hub"]


@pytest.mark.long
def test_jobs_that_live_and_end_while_slurmdbd_is_down(cluster):
    list_finished_jobs(cluster)
    since = int(cluster.guest.run("date +%s"))
    cluster.daemons["slurmdbd"].stop()
    try:
        stories = Stories(cluster.guest, random.Random(SEED), [
            "suspended-requeued", "resized", "suspended-cancelled", "suspended", "requeued"])
        while stories.go_on():
            time.sleep(0.5)
    finally:
        cluster.start_stopped()
        cluster.cancel_all()
    assert check_hours(cluster, true_runs(cluster.guest, since), since)["jobs"] >= 7


@pytest.mark.parametrize("names, long_outage, least_runs", [
    pytest.param(SHORT, 0, 13, id="short"),
    pytest.param(LONG, 11 * 60, 200, id="long", marks=pytest.mark.long)])
def test_the_hours_are_the_truth_with_no_manual_step(cluster, names, long_outage, least_runs):
    list_finished_jobs(cluster)
    since = int(cluster.guest.run("date +%s"))
    try:
        stops = run_mix(cluster, random.Random(SEED).sample(names, len(names)), long_outage)
    finally:
        cluster.start_stopped()
        cluster.cancel_all()
    truth = true_runs(cluster.guest, since)
    assert len(truth) >= least_runs
    assert any(len(run.sizes) > 1 for run in truth) and any(run.suspensions for run in truth)
    assert len({run.id for run in truth}) < len(truth)

    print(f"{len(truth)} runs, {dict(stops)} stops, {check_hours(cluster, truth, since)}")

    leader = min((job for job in cluster.hub.get(f"jobs?since={since}&limit=1000")["jobs"]
                  if job["name"].startswith("heterogeneous")), key=lambda job: int(job["id"]))["id"]
    assert cluster.hub.get(f"jobs/{leader}+1")["cpus"] == 2
    report = cluster.guest.run(f"jobgauge report {leader}")
    assert f"Job {leader}+0: " in report and f"Job {leader}+1: " in report


@pytest.mark.long
@pytest.mark.every_slurm
def test_a_runaway_in_slurms_database_is_cut_at_its_limit(cluster):
    def sql(text):
        cluster.guest.run(command_line("mariadb", "--skip-ssl", "-S", "/run/mariadb.sock",
                                       "slurm_acct_db", "-e", text))
    job = cluster.submit("alice", "true", "--ntasks=2", "--nodes=1", "--time=60", "--mem=80M",
                         "--output=/dev/null")
    cluster.final_record(job)
    start = int(time.time()) - 200 * 86400
    # Under an id that the controller has never had, and with no end.
    sql(f"UPDATE lab_job_table SET id_job = 900, state = 1, time_end = 0, time_start = {start}, "
        f"time_submit = {start - 5}, time_eligible = {start - 5} WHERE id_job = {job}")
    try:
        record, = wait_until(lambda: cluster.hub.get("jobs?search=900")["jobs"], PATIENCE)
        assert (record["state"], record["runaway"], record["cpu_held_seconds"]) == (
            "ended", True, 7200)
        causes = {one["id"]: one["cause"] for one in reconcile(cluster, "10m")["differences"]}
        assert (causes["900"], causes[job]) == ("runaway", "purged")
    finally:
        sql(f"UPDATE lab_job_table SET state = 3, time_end = {start + 600} WHERE id_job = 900")
    record = cluster.final_record("900")
    assert (record["state"], record["runaway"], record["cpu_held_seconds"]) == (
        "completed", False, 1200)
