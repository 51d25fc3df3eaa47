"""What an hour is, and which period it falls into."""
import random
from datetime import datetime, timedelta, timezone

import pytest
from pytest import approx

from support.messages import ENDS, Part, Sender, held_gpu
from support.programs import jobgauge
from support.slurm_history import SlurmHistory
from support.usage import HOUR, at, usage

T = at("2025-03-10T12:00+00:00")


def hours(row, resource):
    return tuple(row[f"{resource}_hours_{kind}"] for kind in ("held", "measured", "used"))


def test_a_cpu_hour_is_a_hardware_thread_and_a_whole_node_counts_whole(hub):
    sender = Sender(hub)
    sender.whole_job(1, T, T + HOUR, user="core", cpus=2, threads_per_core=2, cpu_seconds=HOUR)
    sender.whole_job(2, T, T + HOUR, user="node", cpus=128, node_cpus=128, cpu_seconds=HOUR)
    assert {row["name"]: hours(row, "cpu") for row in usage(hub, period="2025-03")["rows"]} == {
        "core": (2, 2, 1), "node": (128, 128, 1)}


@pytest.mark.parametrize("gpus, devices, expected", [
    (2, [held_gpu("0", measured=HOUR, busy=HOUR), held_gpu("1", measured=HOUR, busy=0)], (2, 2, 1)),
    (3 / 7, [held_gpu("0.1", fraction=3 / 7, measured=HOUR, busy=HOUR / 3)], (3 / 7, 3 / 7, 1 / 7)),
    (3 / 7, [held_gpu("0.1", fraction=3 / 7)], (3 / 7, 0, None)),
    (0.5, [held_gpu(share=0.5, measured=HOUR, busy=HOUR / 4)], (0.5, 0.5, 0.25)),
    (1, [held_gpu(measured=HOUR / 2, busy=HOUR / 2)], (1, 0.5, 0.5)),
    (None, None, (None, None, None)),
    (0, None, (0, 0, 0)),
], ids=["whole", "mig", "mig-unmeasured", "shared", "half-seen", "unknown", "none"])
def test_a_gpu_hour_is_a_card(hub, gpus, devices, expected):
    Sender(hub).whole_job(1, T, T + HOUR, gpus=gpus, gpu_devices=devices)
    assert hours(usage(hub, period="2025-03")["total"], "gpu") == approx(expected, abs=1e-6)


def test_each_way_of_grouping(start_hub):
    hub = start_hub("--energy-price", "0.25", "--currency", "EUR", "--co2-factor", "400")
    sender = Sender(hub)
    sender.whole_job(1, T, T + HOUR, account="bio", queue="gpu", gpus=3, energy_node=7.2e6,
                     gpu_devices=[held_gpu("0"), held_gpu("1", "H100"), held_gpu("2", "H100")])
    sender.whole_job(2, T, T + HOUR, user="bob", queue="cpu")

    def held(by):
        return [(row["name"], row["cpu_hours_held"], row["gpu_hours_held"])
                for row in usage(hub, by=by, period="2025")["rows"]]
    assert held("user") == [("alice", 2, 3), ("bob", 2, 0)]
    assert held("account") == [("bio", 2, 3), (None, 2, 0)]
    assert held("queue") == [("gpu", 2, 3), ("cpu", 2, 0)]
    assert held("gpu-model") == [("H100", None, 2), ("A100", 2, 1), (None, 2, 0)]
    answer = usage(hub, period="2025")
    assert [(row["energy_kwh"], row["cost"], row["co2_grams"]) for row in answer["rows"]] == [
        (2, 0.5, 800), (None, None, None)]
    assert (answer["currency"], hub.job(1)["cost"]) == ("EUR", 0.5)
    assert [row["name"] for row in usage(hub, period="2025", queue="cpu")["rows"]] == ["bob"]


@pytest.mark.parametrize("period", [{"period": "2025-03"}, {"since": int(T), "until": "2025-04"}])
def test_a_job_with_unknown_cpus_is_no_part_of_the_efficiency(hub, period):
    sender = Sender(hub)
    sender.whole_job(1, T, T + HOUR, cpus=4, cpu_seconds=HOUR)
    sender.whole_job(2, T, T + HOUR, cpus=None, cpu_seconds=8 * HOUR)
    total = usage(hub, **period)["total"]
    assert (total["jobs"], hours(total, "cpu"), total["cpu_efficiency"]) == (2, (4, 4, 1), 0.25)
    assert total["cpu_hours_used_unheld"] == 8
    table = jobgauge("usage", "--period", "2025-03", "--hub", hub.url).stdout
    assert "25%" in table and "Jobs whose CPUs are unknown used 8.0 more CPU-hours" in table


def test_nor_is_a_node_with_unknown_cpus_or_a_job_with_unknown_gpus(hub):
    Sender(hub, "n1").whole_job(1, T, T + HOUR, nodes=2, cpus=4, cpu_seconds=HOUR)
    Sender(hub, "n2").whole_job(1, T, T + HOUR, nodes=2, cpus=None, cpu_seconds=8 * HOUR)
    Sender(hub).whole_job(2, T, T + HOUR, [held_gpu(held=None, share=None, measured=HOUR, busy=9)],
                          cpus=None, gpus=None)
    total = usage(hub, period="2025-03")["total"]
    assert (hours(total, "cpu"), hours(total, "gpu")) == ((4, 4, 1), (0, 0, 0))


def by_model(hub):
    return {row["name"]: row["gpu_hours_held"]
            for row in usage(hub, by="gpu-model", period="2025")["rows"]}


@pytest.mark.parametrize("gpu_type, cards", [
    ("gh200_3g.72gb", 3 / 7), ("a100_1g_5gb", 1 / 7), ("a30_2g_12gb", 1 / 2), ("a100_80g", 1)])
def test_an_imported_slice_is_its_part_of_a_card(hub, tmp_path, gpu_type, cards):
    slurm = SlurmHistory(tmp_path)
    slurm.add(1, T, T + HOUR, f"cpu=1,gres/gpu:{gpu_type}=1,gres/gpu=1")
    slurm.import_into(hub)
    assert list(by_model(hub).values()) == approx([cards], abs=1e-6)


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_model_is_one_row_however_it_is_spelt(hub, tmp_path, imported_first):
    slurm, a100 = SlurmHistory(tmp_path), "NVIDIA A100-SXM4-80GB"
    types = ["a100", "A100", "nvidia_a100_7g.80gb", "big", "a10", "tesla_v100", "V100", "7g.80gb"]
    for number, gpu_type in enumerate(types, 1):
        slurm.add(number, T, T + HOUR, f"cpu=1,gres/gpu:{gpu_type}=1")
    slurm.add(20, T, T + HOUR, "cpu=1,gres/gpu=2")
    slurm.add(21, T, T + HOUR, "cpu=1")
    slurm.add(22, T, T + HOUR, "cpu=1,gres/gpu:big=1")

    def measure():
        Sender(hub).whole_job(22, T, T + HOUR, [held_gpu(model=a100)], gpus=1)
        Sender(hub).whole_job(23, T, T + HOUR, [held_gpu(model=None)], gpus=1)
    for step in (lambda: slurm.import_into(hub), measure)[::1 if imported_first else -1]:
        step()
    assert by_model(hub) == {a100: 5, "a10": 1, "V100": 2, "model not known": 4, None: 0}


def test_models_that_differ_stay_apart(hub, tmp_path):
    models = ["NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB", "NVIDIA H200", "NVIDIA H200 NVL"]
    for number, model in enumerate(models, 1):
        Sender(hub).whole_job(number, T, T + HOUR, [held_gpu(model=model)], gpus=1)
    slurm = SlurmHistory(tmp_path)
    slurm.add(11, T, T + HOUR, "cpu=1,gres/gpu:a100=1")
    slurm.add(12, T, T + HOUR, "cpu=1,gres/gpu:a100_40g=1")
    slurm.import_into(hub)
    assert by_model(hub) == {**dict.fromkeys(models, 1), models[0]: 2, "a100": 1}


def test_months_and_days_are_the_sites(start_hub):
    hub = start_hub("--time-zone", "Europe/Berlin")
    Sender(hub).whole_job(1, at("2025-03-29T22:00+01:00"), at("2025-04-01T05:00+02:00"), cpus=1)

    def held(period):
        return usage(hub, period=period)["total"]["cpu_hours_held"]
    assert [held(day) for day in ("2025-03-29", "2025-03-30", "2025-03-31")] == [2, 23, 24]
    assert (held("2025-03"), held("april 2025"), held("2025-05")) == (49, 5, None)
    hub.stop()
    hub.arguments += ("--time-zone", "Asia/Kolkata")
    hub.start_again()
    assert (held("2025-03"), held("2025-04")) == approx((45.5, 8.5))


def test_any_period_agrees_with_a_plain_sum(start_hub):
    hub = start_hub("--time-zone", "America/New_York")
    chance, sender, frames, jobs = random.Random(3), Sender(hub), [], []
    for number in range(1, 200):
        start = T + chance.uniform(-10, 10) * 86400
        jobs.append((start, start + chance.choice([0, 60, HOUR, 9 * 86400]), chance.randint(1, 64)))
        part = Part(number, start, cpus=jobs[-1][2]).at(jobs[-1][1])
        frames.append(sender.message(ENDS, jobs[-1][1], [part]))
    sender.send(*frames)
    midnight = datetime(2025, 3, 12, tzinfo=timezone(timedelta(hours=-4))).timestamp()
    for _ in range(40):
        since, until = sorted(chance.sample(
            [midnight, midnight + 86400, *(int(T + chance.uniform(-12, 12) * 86400) for _ in "ab")],
            2))
        inside = [(start, end, cpus) for start, end, cpus in jobs
                  if start < until and (end > since or start >= since)]
        total = usage(hub, since=int(since), until=int(until))["total"]
        assert total["jobs"] == len(inside) == len(hub.jobs(since=int(since), until=int(until)))
        assert total["cpu_hours_held"] == approx(sum(
            (min(end, until) - max(start, since)) * cpus for start, end, cpus in inside) / HOUR)
