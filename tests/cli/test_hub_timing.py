"""Use and energy count in the period in which they happened."""
import random
import sqlite3
import time

import pytest
from pytest import approx

from support.messages import Part, Sender
from support.programs import wait_until
from support.slurm_history import SlurmHistory
from support.usage import HOUR, at, check_sums, samples, usage, used

DECEMBER = int(at("2024-12-01T00:00+00:00"))
T = DECEMBER - 10 * HOUR
BUSY_THEN_IDLE = [1] * 600 + [0] * 600


def test_busy_in_november_and_idle_in_december(hub):
    sender = Sender(hub, interval=60)
    sender.send(*samples(sender, Part(1, T, cpus=1), BUSY_THEN_IDLE))
    assert (used(hub, period="2024-11"), used(hub, period="2024-12")) == ([10] * 3, [0] * 3)
    november = usage(hub, period="2024-11")["total"]
    assert [november[name] for name in ("cpu_hours_held", "cpu_efficiency", "gpu_efficiency")] == [
        10, 1, 1]
    check_sums(hub)


@pytest.mark.parametrize("end", [True, False], ids=["ended", "running"])
def test_a_change_at_any_time_of_day(hub, end):
    sender, change = Sender(hub, interval=60), T + 277 * 60
    sender.send(*samples(sender, Part(1, T), [0] * 277 + [1] * 923, end=end))
    wait_until(lambda: used(hub, period="2024-12") == [10] * 3)
    assert used(hub, since=T - 5, until=change) == [0] * 3
    assert used(hub, since=change, until=change + HOUR) == approx([1] * 3)
    assert used(hub, since=change - 86400 * 3, until=DECEMBER + 90) == approx(
        [(DECEMBER + 90 - change) / HOUR] * 3)


@pytest.mark.parametrize("seed", range(3))
def test_any_period_is_right_to_within_a_sample(hub, seed):
    chance, sender, loads = random.Random(seed), Sender(hub, interval=120), []
    while len(loads) < 2500:
        level, noise = chance.choice([0, 0.3, 0.7]), chance.choice([0, 0.02, 0.3])
        loads += [level + noise * chance.random() for _ in range(chance.choice([1, 5, 100]))]
    start = T + chance.randrange(120)
    sender.send(*samples(sender, Part(1, start), loads, end=seed > 0))
    wait_until(lambda: used(hub, period="2024")[0] == approx(sum(loads) / 30))

    def truth(since, until):
        return sum(load * max(min(until, start + 120 * (n + 1)) - max(since, start + 120 * n), 0)
                   for n, load in enumerate(loads)) / HOUR
    for day in range(-1, 3):
        since, until = DECEMBER + day * 86400, DECEMBER + (day + 1) * 86400
        assert used(hub, since=since, until=until) == approx([truth(since, until)] * 3, abs=1e-5)
    for _ in range(30):
        since, middle, until = sorted(chance.sample(range(start, start + 120 * len(loads)), 3))
        whole = used(hub, since=since, until=until)
        assert whole == approx([truth(since, until)] * 3, abs=0.7 * 120 / HOUR)
        halves = zip(used(hub, since=since, until=middle), used(hub, since=middle, until=until))
        assert [sum(pair) for pair in halves] == approx(whole, abs=1e-5)


def test_a_spool_that_comes_after_the_node_was_silent_and_the_scheduler_had_spoken(
        start_hub, tmp_path):
    hub = start_hub("--silent-after", "1s")
    prompt, late = Sender(hub, "n1", interval=60), Sender(hub, "n2", interval=60)
    loads = [0.5] * 60 + [0] * 60 + BUSY_THEN_IDLE[120:]
    # A node is silent only after three of the intervals that it states.
    frames = samples(late, Part(1, T, nodes=2, cpus=1), loads, stated_interval=0.1)
    late.send(*frames[:121])
    hub.wait_job(1, lambda record: record["state"] == "lost")
    slurm = SlurmHistory(tmp_path)
    slurm.add(1, T, T + 20 * HOUR, hosts="n[1-2]", nodes=2, tres="cpu=2,gres/gpu=2")
    slurm.import_into(hub)
    prompt.send(*samples(prompt, Part(1, T, nodes=2, cpus=1), [0] * 600 + [0.25] * 600))
    assert (used(hub, period="2024-11"), used(hub, period="2024-12")) == ([0.5] * 3, [2.5] * 3)
    assert [usage(hub, period=month)["total"]["cpu_hours_measured"]
            for month in ("2024-11", "2024-12")] == [12, 10]

    late.send(*frames[121:])
    assert (used(hub, period="2024-11"), used(hub, period="2024-12")) == ([8.5] * 3, [2.5] * 3)
    assert used(hub, since=T + HOUR // 2, until=T + 3 * HOUR) == [1.25] * 3
    check_sums(hub)


def test_cpu_time_from_while_the_agent_was_down_is_spread_over_just_that_time(hub):
    sender, first = Sender(hub, interval=60), Part(1, T)
    sender.send(*samples(sender, first, [1] * 540, end=False))
    second = Part(1, DECEMBER + HOUR, key=first.key, before=11 * HOUR)
    sender.send(*samples(sender, second, [0] * 300 + [1] * 60, cpu_before=10 * HOUR))
    assert used(hub, period="2024-11") == [9.5, 9, 9]
    assert used(hub, period="2024-12") == [1.5, 1, 1]
    assert used(hub, since=DECEMBER + HOUR, until=DECEMBER + 6 * HOUR) == [0] * 3


def test_it_does_not_depend_on_the_series(start_hub):
    hub = start_hub("--keep-series", "1s")
    sender = Sender(hub, interval=60)
    sender.send(*samples(sender, Part(1, T), BUSY_THEN_IDLE))
    time.sleep(2.5)
    assert used(hub, since=T + HOUR, until=DECEMBER + HOUR) == [9] * 3


def test_a_steady_job_costs_no_row_but_its_nodes(tmp_path, start_hub, store_options):
    if store_options():
        pytest.skip("it counts with SQLite's triggers")
    hub, chance = start_hub(), random.Random(1)
    sender = Sender(hub, interval=10)
    frames = samples(sender, Part(1, T), [chance.uniform(0.89, 0.91) for _ in range(4000)],
                     end=False)
    sender.send(frames[0])
    with sqlite3.connect(hub.data / "jobgauge.db", timeout=20) as database:
        database.execute("CREATE TABLE writes (name)")
        for table in "parts", "curves", "usage_sums":
            for verb in "INSERT", "UPDATE":
                database.execute(f"CREATE TRIGGER {table}_{verb} AFTER {verb} ON {table}"
                                 f" BEGIN INSERT INTO writes VALUES ('{table}'); END")
    sender.send(*frames[1:])
    assert database.execute("SELECT * FROM writes").fetchall() == []
    database.close()
