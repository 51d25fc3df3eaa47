"""The hub's clock is wrong, through libfaketime, or the hub has really been stopped for long."""
import contextlib
import signal
import sqlite3
import time

import pytest

from support.faults import Clock
from support.messages import SAMPLE, Part, Sender
from support.programs import jobgauge, wait_until

DAY = 86400
YEAR = 365 * DAY
WRONG = pytest.mark.parametrize("error", [YEAR, -YEAR], ids=["ahead", "behind"])


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "clock")


def sql(hub, text):
    with contextlib.closing(sqlite3.connect(hub.data / "jobgauge.db", timeout=20)) as database:
        return database.execute(text).fetchone()[0]


def send_history(hub, age):
    """A job of that many seconds ago, whose samples fill a chunk."""
    sender, job = Sender(hub, "old"), Part(100, int(time.time()) - age)
    sender.send(*(sender.message(SAMPLE, now, [job.at(now, {"cpus_busy": 1})])
                  for now in range(job.start, job.start + 2400, 10)))
    sender.end(job.start + 2400, job.at(job.start + 2400))


def old_rows(hub):
    return sum(sql(hub, f"SELECT count(*) FROM {table} JOIN nodes ON node = nodes.id"
                        " WHERE name = 'old'") for table in ("chunks", "recent"))


def used_seconds(hub):
    now = round(time.time())
    total = hub.json(f"/api/v1/usage?since={now - 3600}&until={now + 3600}")["total"]
    return round((total["cpu_hours_used"] or 0) * 3600)


@WRONG
@pytest.mark.parametrize("when", ["running", "starting", "with-the-node"])
def test_the_hubs_clock_is_wrong_for_some_seconds(node, start_hub, clock, error, when):
    hub, began = start_hub(env=clock.env), time.time()
    send_history(hub, 80 * DAY)
    rows = old_rows(hub)
    with hub.agent(node, env=clock.env if when == "with-the-node" else {}):
        lasting = node.slurm_job(1, user_seconds=10, system_seconds=0)
        wait_until(lambda: used_seconds(hub) == 10 and hub.json("/api/v1/cluster/series")["series"])
        if when == "starting":
            hub.stop()
        clock.set(error)
        if when == "starting":
            hub.start_again()
        time.sleep(3)
        brief = node.slurm_job(2, user_seconds=5, system_seconds=0)
        hub.wait_job(2, lambda record: record["cpu_seconds"] == 5)
        brief.remove()
        record = hub.wait_ended(2)
        clock.set(0)
        lasting.set(user_seconds=30)
        wait_until(lambda: used_seconds(hub) == 35)
    assert began < record["start"] <= record["end"] < time.time()
    assert old_rows(hub) == rows and hub.json("/api/v1/jobs/100/series")["series"]
    assert sql(hub, "SELECT max(at) FROM recent") < 1000 * time.time()
    line, = (line for line in hub.log().splitlines() if "warning" in line)
    assert "this machine's clock" in line
    jobgauge("store", "check", "--data", hub.data)


def test_a_hub_that_starts_ahead_with_no_node_to_tell_it_loses_nothing(start_hub, clock):
    hub = start_hub(env=clock.env)
    send_history(hub, 80 * DAY)
    rows, sender, job = old_rows(hub), Sender(hub), Part(1, time.time() - 10)
    sender.sample(time.time(), job.at(time.time(), cpu_seconds=10))
    wait_until(lambda: hub.json("/api/v1/cluster/series")["series"])
    hub.stop()
    clock.set(YEAR)
    hub.start_again()
    wait_until(lambda: sql(hub, "SELECT max(settled) FROM jobs") > time.time() + DAY)
    clock.set(0)
    sender.sample(time.time(), job.at(time.time(), cpu_seconds=30))
    wait_until(lambda: used_seconds(hub) == 30)
    assert old_rows(hub) == rows


def test_a_hub_that_is_behind_after_all_machines_have_rebooted(start_hub, clock):
    hub, now = start_hub(env=clock.env), int(time.time())
    Sender(hub).sample(now - 100)
    hub.stop()
    clock.set(-20 * YEAR)
    hub.start_again()
    Sender(hub).whole_job(1, now - 50, now)
    assert hub.job(1)["start"] == now - 50


def test_series_still_expire_after_a_true_long_stop(start_hub, clock):
    clock.set(-YEAR)
    hub = start_hub("--keep-series", "12s", env=clock.env)
    sender = Sender(hub, "old")
    sender.clock_error = -YEAR
    sender.sample(time.time(), series={"cpus_busy": 1})
    wait_until(lambda: hub.json("/api/v1/cluster/series")["series"])
    hub.stop()
    clock.set(0)
    hub.start_again()
    assert old_rows(hub) == 1
    Sender(hub, "new").sample(time.time(), series={"cpus_busy": 1})
    wait_until(lambda: old_rows(hub) == 0)
    assert hub.json("/api/v1/nodes/new/series")["series"]


def test_a_batch_that_waited_for_a_stopped_hub_keeps_its_dates(node, hub):
    with hub.agent(node, "--interval", "1h") as agent:
        agent.wait_for(lambda metrics: metrics.value("uplink_up") == 1)
        hub.process.send_signal(signal.SIGSTOP)
        try:
            job = node.slurm_job(1)
            agent.wait_for(lambda metrics: metrics.find("job_info", account="physics"))
            job.remove()
            ended = time.time()
            time.sleep(13)
        finally:
            hub.process.send_signal(signal.SIGCONT)
        assert hub.wait_ended(1)["end"] == pytest.approx(ended, abs=2)
