"""Rollups of long series, outlines that outlast the series, and the space that expiry frees."""
import re
import statistics
import time

import pytest
from pytest import approx

from cli.test_hub_api import series
from support.histories import by_step, history, send_frames
from support.messages import SAMPLE, Part, Sender
from support.programs import jobgauge, wait_until
from support.usage import check_sums

HOUR, DAY = 3600, 86400
# A multiple of every rollup's step up to 4.5 hours, so that the expected values are exact. It
# also starts a rollup of 13.5 hours, or the hour of the day would decide how many a job has whole.
T = int(time.time() - 4 * DAY) // 48600 * 48600


def make_summaries(hub, run_sql):
    """Waits until the hub has made all its rollups and outlines."""
    wait_until(lambda: not run_sql(hub, "SELECT id FROM jobs WHERE settled = 0"))
    for table in ("rollups_due", "outlines_due"):
        run_sql(hub, f"UPDATE {table} SET due = 0")
    wait_until(lambda: not run_sql(hub, f"""
        SELECT 1 FROM rollups_due UNION SELECT 1 FROM outlines_due WHERE due < {time.time()}
        """), 60)


@pytest.fixture
def settle(run_sql):
    return lambda hub: make_summaries(hub, run_sql)


def load(now):
    """It rises by one CPU every 9 hours and wavers, and has one spike."""
    return 64 if now == T + 20 * HOUR + 600 else 1 + (now - T - 1) // (9 * HOUR) + now // 60 % 2 / 2


def ticks(since, until, interval=60):
    return range(since + interval, until + 1, interval)


def send(hub, times, node="n1", job=1, start=T, **options):
    sender, part = Sender(hub, node, times[1] - times[0]), Part(job, start)
    send_frames(sender, history(sender, part, times, lambda now: {"cpus_busy": load(now)},
                                **options))
    return sender, part


def assert_shows(reply, times, nodes=1, node=None, rounded=False):
    """An outline may be rounded to hundredths of the highest value."""
    line, steps = series(reply, "cpus_busy", node), by_step(reply, times, load)
    for key, statistic in (("mean", statistics.fmean), ("peak", max)):
        true = [nodes * statistic(step) if step else None for step in steps]
        rounding = max(filter(None, true)) / 200 if rounded else 0
        assert line[key] == approx(true, abs=0.001 * nodes + rounding)


def keep_only(hub, duration):
    hub.stop()
    hub.arguments += ("--keep-series", duration)
    hub.start_again()


def test_rollups_give_the_means_peaks_and_gaps_of_the_samples(hub, settle, run_sql):
    times = [now for now in ticks(T, T + 72 * HOUR) if not 27 * HOUR < now - T <= 36 * HOUR]
    send(hub, times, of_node=True)

    def check():
        for points in (8, 24, 72):
            reply = hub.json(f"/api/v1/jobs/1/series?points={points}")
            assert (reply["start"], reply["points"], reply["outline"]) == (T, points, False)
            assert_shows(reply, times, node="n1")
            assert_shows(hub.json(f"/api/v1/nodes/n1/series?points={points}&since={T}"
                                  f"&until={T + 72 * HOUR}"), times)
    settle(hub)
    check()
    check_sums(hub)
    uneven = series(hub.json("/api/v1/jobs/1/series?points=7"), "cpus_busy")
    assert uneven["peak"].count(64) == 1 and uneven["mean"] == sorted(uneven["mean"])
    assert int(run_sql(hub, "SELECT count(DISTINCT level) FROM rollups")) >= 2
    for gone in ("id % 3 = 0", "id > 0"):
        run_sql(hub, f"DELETE FROM rollups WHERE {gone}")
        check()


def test_an_outline_outlasts_the_series(hub, settle, run_sql):
    times = ticks(T, T + 64 * 1920)
    for node in ("n1", "n2"):
        send(hub, times, node)
    send(hub, ticks(T, T + 300, 10), "n3", job=2)
    settle(hub)
    keep_only(hub, "1h")
    wait_until(lambda: not run_sql(hub, "SELECT id FROM chunks UNION SELECT id FROM rollups"))
    reply = hub.json("/api/v1/jobs/1/series")
    assert (reply["outline"], reply["start"], reply["points"]) == (True, T, 32)
    assert_shows(reply, times, nodes=2, rounded=True)
    assert max(series(reply, "cpus_busy")["peak"]) == 128
    assert hub.json("/api/v1/jobs/1/series?points=4")["points"] == 4
    assert hub.json("/api/v1/jobs/2/series")["points"] == 5
    assert int(run_sql(hub, "SELECT max(length(data)) FROM outlines")) < 100
    assert re.search(r"CPU .* up to 8\.5", jobgauge("report", 1, "--hub", hub.url).stdout)


def test_a_job_that_runs_longer_than_the_series_are_kept(hub, settle, run_sql):
    early, late = ticks(T, T + 16 * HOUR), ticks(T + 16 * HOUR, T + 64 * 3840)
    sender, part = send(hub, early, end=False)
    settle(hub)
    keep_only(hub, f"{round(time.time() - early[-1])}s")
    wait_until(lambda: not run_sql(hub, f"SELECT id FROM chunks WHERE last_at < {early[-9]}000"))
    send_frames(sender, history(sender, part, late, lambda now: {"cpus_busy": load(now)}))
    settle(hub)
    reply = hub.json("/api/v1/jobs/1/series")
    assert reply["outline"] and reply["points"] == 32
    assert_shows(reply, [*early, *late], rounded=True)


def test_a_wide_job_is_read_from_its_outline_even_if_a_node_is_late(hub, settle, run_sql):
    times, nodes = ticks(T, T + 32 * 120, 120), 70

    def values(now):
        return {"cpus_busy": load(now), ("gpu_utilization", "0"): 0.25,
                ("gpu_utilization", "1"): 0.75}
    members = [(Sender(hub, f"n{n}.é", 120), Part(1, T, nodes=nodes)) for n in range(nodes)]
    for end, some in ((False, times[:8]), (True, times[8:])):
        send_frames(members[0][0], (frame for member in members[end:]
                                    for frame in history(*member, some, values, end)))
        settle(hub)
    short = series(hub.json("/api/v1/jobs/1/series?points=4"), "cpus_busy")["mean"]
    assert short == [70, 69, 69, 69]
    send_frames(members[0][0], history(*members[0], times[8:], values))
    settle(hub)
    assert_shows(hub.json("/api/v1/jobs/1/series"), times, nodes)
    one = hub.json("/api/v1/jobs/1/series?points=4&node=n5.%C3%A9")
    assert {line["node"] for line in one["series"]} == {None, "n5.é"}
    assert_shows(one, times, node="n5.é")
    for table in ("chunks", "recent"):
        run_sql(hub, f"DELETE FROM {table}")
    reply = hub.json("/api/v1/jobs/1/series?points=4")
    assert_shows(reply, times, nodes)
    assert series(reply, "gpu_utilization")["mean"] == [0.5] * 4 and not reply["outline"]


def test_runs_that_are_merged_have_one_outline(hub, settle, run_sql):
    """Two nodes seem to have run the job at different times, until a third spans both."""
    first, second = ticks(T, T + 32 * 60), ticks(T + 96 * 60, T + 128 * 60)
    send(hub, first, "n1")
    send(hub, second, "n2", start=second[0] - 60)
    settle(hub)
    assert int(run_sql(hub, "SELECT count(*) FROM outlines")) == 2
    send(hub, ticks(T, second[-1]), "n3")
    settle(hub)
    assert int(run_sql(hub, "SELECT count(*) FROM outlines")) == 1
    check_sums(hub)
    keep_only(hub, "1h")
    assert series(hub.json("/api/v1/jobs/1/series?points=4"), "cpus_busy")["mean"] == approx(
        [2.5, 1.25, 1.25, 2.5], abs=0.02)


def test_cgroups_that_share_a_node_add_up_while_they_overlap(hub, settle):
    sender, whole = Sender(hub, interval=60), Part(1, T, manager="lsf")
    halves = [Part(1, T + 240 * half, manager="lsf") for half in range(2)]
    for now in ticks(T, T + 480):
        beside = halves[now > T + 240]
        sender.sample(now, whole.at(now, {"cpus_busy": 1}), beside.at(now, {"cpus_busy": 2}))
    sender.end(now, whole.at(now), beside.at(now))
    settle(hub)
    for points in (1, 8):
        line = series(hub.json(f"/api/v1/jobs/1/series?points={points}"), "cpus_busy", "n1")
        assert line["mean"] == line["peak"] == [3] * points


def test_the_first_hours_of_a_node_are_not_weighed_twice(hub, settle):
    """They begin within a rollup of the second level, which lies within one of the third."""
    start = T // 48600 * 48600 + 5400
    times = ticks(start, start + 43200, 15)
    sender = Sender(hub, interval=15)
    send_frames(sender, (sender.message(SAMPLE, now, [], {"cpus_busy": 4 * (now <= start + 10800)})
                         for now in times))
    settle(hub)
    reply = hub.json(f"/api/v1/nodes/n1/series?points=1&since={start - 5400}&until={times[-1]}")
    assert series(reply, "cpus_busy")["mean"] == [1]


def test_rollups_take_in_the_samples_after_a_clock_was_set_back(hub, settle):
    sender, times = Sender(hub, interval=120), ticks(T, T + 36 * HOUR, 120)
    for some in (times[:30], [T + 90 * HOUR], times[30:]):
        send_frames(sender, (sender.message(SAMPLE, now, [], {"cpus_busy": load(now)})
                             for now in some))
        settle(hub)
    assert_shows(hub.json(f"/api/v1/nodes/n1/series?points=4&since={T}&until={times[-1]}"), times)
