"""Large arrays, wide jobs, ids with many runs, and lists that lead to the worst of them."""
import json
import random
import statistics
import time

import jsonschema
import pytest
from pytest import approx

from support.access import bearer, new_token
from support.accounting import held, pick
from support.messages import ENDS, SAMPLE, Part, Sender, held_gpu, post
from support.programs import jobgauge, wait_until
from support.slurm_history import SlurmHistory

GIB, DAY = 1 << 30, 86400


@pytest.fixture
def then(now):
    return now - 3000


def send_ended(hub, start, end, *jobs):
    """Each job is a dict of a Part's values, with its id."""
    sender = Sender(hub)
    sender.end(end, *(Part(job.pop("id"), start, **job).at(end) for job in map(dict, jobs)))


def elements(uses, first=2001, **values):
    """Of 100 seconds on one CPU, by their index."""
    return [{"id": first + index, "array_id": "2000", "array_index": index, "cpus": 1,
             "cpu_seconds": 100.0 * use, **values} for index, use in uses.items()]


def assert_spread(hub, uses, subject=2000):
    array = hub.job(subject)["array"]
    spread, values = array["spread"]["cpu_efficiency"], list(uses.values())
    least, most = min(values), max(values)
    assert (array["elements"], spread["count"]) == (len(uses), len(uses))
    assert spread["median"] == approx(statistics.median(values), abs=1e-6)
    assert [pick(spread[end], "display_id", "value") for end in ("least", "most")] == [
        (f"2000_{choose(uses, key=uses.get)}", approx(choose(values), abs=1e-6))
        for choose in (min, max)]
    bars = [min(int((value - least) / (most - least) * 20), 19) for value in values]
    assert spread["histogram"] == [bars.count(bar) for bar in range(20)]


@pytest.fixture
def summed_up(run_sql):
    """Waits until reads come from stored summaries alone."""
    return lambda hub: wait_until(lambda: int(run_sql(hub, "SELECT min(stamp) FROM arrays")) > 0)


def random_uses(indexes):
    chance = random.Random(len(indexes))
    return {index: chance.uniform(0.1, 0.9) for index in indexes}


def ids(hub, **query):
    return [record["display_id"] for record in hub.jobs(**query)]


def test_the_median_of_an_even_count_is_between_the_two_in_the_middle(hub, then):
    send_ended(hub, then, then + 100, *elements({0: 0.1, 1: 0.1, 2: 0.9, 3: 1}))
    assert hub.job(2000)["array"]["spread"]["cpu_efficiency"]["median"] == 0.5
    assert "CPU 10% (2000_0) to 100% (2000_3), median 50%" in jobgauge(
        "report", 2000, "--hub", hub.url).stdout


def test_a_large_arrays_summary_follows_its_elements(hub, then, summed_up):
    uses = {**random_uses([*range(1100), 40_000, 3_000_000]), 137: 0.01, 900: 0.99}
    send_ended(hub, then, then + 100, *elements(uses))
    assert_spread(hub, uses)
    summed_up(hub)
    assert_spread(hub, uses, "2000_5")
    assert hub.job(2000)["cpu_seconds"] == approx(100 * sum(uses.values()))

    # Both extremes are requeued, and one of them is still running.
    send_ended(hub, then + 200, then + 300, *elements({137: 0.5}, restarts=1, oom_kills=1))
    sender, again = Sender(hub, "n2"), Part(2901, then + 200, array_id="2000", array_index=900,
                                            cpus=1)
    sender.sample(then + 300, again.at(then + 300, cpu_seconds=40))
    uses.update({137: 0.5, 900: 0.4})
    assert_spread(hub, uses)
    summed_up(hub)
    whole = hub.job(2000)
    assert (whole["state"], whole["array"]["running"]) == ("running", 1)
    assert pick(whole["array"]["first_out_of_memory"], "display_id", "run") == ("2000_137", 2)
    sender.end(then + 400, again.at(then + 400, cpu_seconds=1))
    assert_spread(hub, {**uses, 900: 0.005})
    assert hub.job(2000)["state"] == "ended"
    assert ids(hub, array=2000, sort="cpu", reverse="true")[:2] == ["2000_900", "2000_137"]
    assert len(hub.jobs(array=2000, limit=400)) == len(uses) + 2


def test_the_scheduler_corrects_and_takes_away_elements(hub, then, tmp_path, summed_up):
    uses = {**random_uses(range(100)), 7: 0.99, 8: 0.01}
    send_ended(hub, then, then + 100, *elements(uses))
    summed_up(hub)
    slurm = SlurmHistory(tmp_path)
    slurm.add(2008, then, then + 100, "cpu=2", JobID="2000_7")
    slurm.add(2009, then, then + 100, "cpu=1")
    slurm.import_into(hub)
    uses[7] /= 2
    del uses[8]
    assert_spread(hub, uses)
    summed_up(hub)
    assert_spread(hub, uses)


@pytest.mark.parametrize("days, later_first", [(365, False), (2, False), (2, True)])
def test_a_large_arrays_id_comes_round(hub, then, summed_up, days, later_first):
    old, new = random_uses(range(150)), random_uses(range(90))
    steps = [(then - days * DAY, elements(old)), (then, elements(new, first=5001))]
    for start, jobs in reversed(steps) if later_first else steps:
        send_ended(hub, start, start + 100, *jobs)
    for _ in range(2):
        assert_spread(hub, new)
        assert_spread(hub, old, "2000_140")
        assert len(hub.jobs(array=2000)) == 90
        assert len(hub.jobs(array=2000, until=then - 1000)) == 150
        summed_up(hub)


def test_a_summary_shows_only_what_the_caller_may_see(start_hub, then, run_sql, summed_up):
    hub = start_hub("--access", "token")
    send_ended(hub, then, then + 100, *elements(random_uses(range(80)), user="bin", uid=12345),
               *elements(random_uses(range(80, 83)), user="bin"),
               *elements(random_uses(range(83, 150)), user="daemon"))
    summed_up(hub)
    for user, count in ("bin", 3), ("daemon", 67):
        whole = json.loads(hub.get("/api/v1/jobs/2000", bearer(new_token(hub, user))))
        assert whole["array"]["elements"] == count


def wide_job(hub, start, count, kind=ENDS, claimed=None, odd=None):
    """odd has the values of the nodes that differ, by their number."""
    frames = []
    for number in range(count):
        values = {"nodes": claimed or count, "gpus": 2, "cpu_seconds": 180, "memory_need": GIB,
                  "memory_limit": 16 * GIB, "busy": 90, **(odd or {}).get(number, {})}
        busy = values.pop("busy")
        frames.append(Sender(hub, f"n{number:04}").message(kind, start + 100, [
            Part(1, start, **values).at(start + 100, gpu_devices=[
                held_gpu(label, measured=100, busy=busy) for label in "01"])]))
    Sender(hub).send(*frames)


def test_a_wide_job_is_paged_and_names_its_worst_nodes(start_hub, then, run_sql):
    hub = start_hub("--energy-price", "1")
    wide_job(hub, then, 1100, odd={250: {"memory_need": 8 * GIB, "oom_kills": 1},
                                   260: {"memory_need": 15 * GIB}, 1050: {"busy": 10},
                                   700: {"cpu_seconds": 120}})
    fresh = hub.job(1)
    wait_until(lambda: int(run_sql(hub, "SELECT count(*) FROM wide_runs")))
    record = hub.job(1)
    assert record == fresh
    document = hub.json("/api/v1/openapi.json")
    jsonschema.validate(record, {**document, "$ref": "#/components/schemas/Record"})
    assert (len(record["by_node"]), record["next_node_offset"], len(record["nodes"])) == (
        100, 100, 1000)
    assert record["node_memory_efficiency"] == 15 / 16
    extremes = record["extremes"]
    assert [extremes["cpu"]["least"], extremes["memory"]["most"], extremes["gpu"]["least"],
            extremes["out_of_memory"]] == [
        {"node": "n0700", "value": 0.6}, {"node": "n0260", "value": 15 / 16},
        {"node": "n1050", "value": 0.1}, {"node": "n0250", "nodes": 1}]
    assert [node["node"] for node in record["extreme_nodes"]] == [
        "n0250", "n0260", "n0700", "n1050"]

    def nodes(**query):
        return [node["node"] for node in hub.job(1, node_limit=2, **query)["by_node"]]
    assert nodes(node_sort="memory") == ["n0250", "n0260"]
    assert nodes(node_sort="gpu", node_reverse="true") == ["n1050", "n0000"]
    assert nodes(node_offset=1099) == ["n1099"]
    listed, = hub.jobs()
    assert listed == {key: record[key] for key in listed}

    whole = json.loads(jobgauge("report", 1, "--json", "--hub", hub.url).stdout)
    names = [f"n{number:04}" for number in range(1100)]
    assert [node["node"] for node in whole["by_node"]] == whole["nodes"] == names
    assert json.loads(jobgauge("jobs", "--json", "--hub", hub.url).stdout)[0]["nodes"] == names
    report = " ".join(jobgauge("report", 1, "--hub", hub.url).stdout.split())
    for text in ("and 1099 more nodes", "94% 15G of 16G on n0260, the fullest",
                 "n0250 ran out of memory", "GPU 10% (n1050) to 90% (n0000)",
                 "Its GPUs were 10% busy on n1050"):
        assert text in report

    hub.stop()
    hub.arguments += ("--advice-off", "gpu-imbalance")
    hub.start_again()
    assert [finding["rule"] for finding in record["advice"]] == ["memory-oom", "gpu-imbalance"]
    assert hub.job(1)["advice"] == record["advice"][:1]


def test_a_page_of_nodes_has_the_shares_that_the_scheduler_gave(hub, then, tmp_path):
    wide_job(hub, then, 120)
    slurm = SlurmHistory(tmp_path)
    slurm.add(1, then, then + 100, "cpu=240,gres/gpu=120", "n[0000-0119]", 120)
    slurm.import_into(hub)
    assert {gpu["share"] for node in hub.job(1)["by_node"] for gpu in node["gpu_devices"]} == {0.5}
    assert held(hub, "gpu") == 120 * 100


def test_a_wide_job_that_claims_one_node_is_one_run(hub, then):
    Sender(hub).send(*(Sender(hub, f"n{number}").message(
        SAMPLE, then + number / 10, [Part(1, then + number / 10, nodes=1).at(then + number / 10)])
        for number in range(40)))
    assert [record["node_count"] for record in hub.jobs()] == [40]


def test_many_runs_of_one_id_in_any_order(hub, now, tmp_path):
    starts = [now - DAY + 300 * number for number in range(60)]
    for number in range(0, 60, 2):
        Sender(hub).whole_job(7, starts[number], starts[number] + 20, cpu_seconds=number, nodes=1)
    slurm = SlurmHistory(tmp_path)
    for start in random.Random(1).sample(starts, 60):
        slurm.add(7, start, start + 20)
    for _ in range(2):
        slurm.import_into(hub)
    wait_until(lambda: [record["run"] for record in hub.jobs()] == list(range(60, 0, -1)))
    assert [pick(record, "start", "state", "cpu_seconds") for record in reversed(hub.jobs())] == [
        (start, "completed", None if number % 2 else number) for number, start in enumerate(starts)]
    assert held(hub) == 60 * 2 * 20


def test_a_search_takes_any_spelling_of_an_id_and_any_case_of_a_name(hub, then, tmp_path):
    send_ended(hub, then, then + 100, *elements({137: 1, 13: 1}),
               {"id": 5, "name": "Großer Überlauf", "user": "bob"}, {"id": 6, "name": "50%_a!"},
               {"id": "42[2]", "manager": "lsf", "array_id": "42", "array_index": 2},
               {"id": "25.head", "manager": "openpbs"},
               *({"id": 100 + number, "name": f"step{number}"} for number in range(30)))
    Sender(hub, "n2").sample(then + 10, Part(9, then - 1, name="ÜBERLAUF").at(then + 10))
    slurm = SlurmHistory(tmp_path)
    slurm.add(31, then, then + 9, JobID="30+1")
    slurm.import_into(hub)
    expected = {"2000_137": ["2000_137"], "2138": ["2000_137"], "2000_137.batch": ["2000_137"],
                "2000": ["2000_13", "2000_137"], "42[2]": ["42[2]"], "25": ["125", "25.head"],
                "30+1": ["30+1"], "30": ["30+1"], "überlauf": ["5", "9"], "GROSSER": ["5"],
                "bob": ["5"], "%_a!": ["6"], "_": ["6"], "x" * 5000: []}
    assert {text: ids(hub, search=text) for text in expected} == expected
    assert ids(hub, search="STEP", limit=7) == [str(129 - number) for number in range(30)]
    assert ids(hub, search="überlauf", state="running") == ["9"]


@pytest.mark.parametrize("narrow", [{}, {"user": "alice"}, {"state": "ended,running"}])
def test_lists_are_sorted_by_use_with_the_unknown_last(hub, then, narrow):
    for job, (use, limit) in enumerate([(50, 1), (None, None), (10, 8), (90, 2), (None, None)], 1):
        sender, part = Sender(hub, f"n{job}"), Part(job, then + job, cpus=1, gpus=1)
        (sender.sample if job in (1, 5) else sender.end)(then + job + 100, part.at(
            then + job + 100, cpu_seconds=use, memory_need=use, memory_limit=limit and limit * 100,
            energy_cpu=use, gpu_devices=use and [held_gpu(measured=100, busy=100 - use)]))
    for sort, order in {"cpu": "413", "energy": "413", "peak": "413", "memory": "143",
                        "gpu": "314"}.items():
        assert "".join(ids(hub, sort=sort, limit=2, **narrow)) == order + "52"
        assert "".join(ids(hub, sort=sort, limit=1, reverse="true", **narrow)) == order[::-1] + "52"
    listed = jobgauge("jobs", "--sort", "cpu", "--reverse", "--hub", hub.url).stdout
    assert [line.split()[0] for line in listed.splitlines()[1:]] == list("31452")


def test_a_long_run_is_found_and_billed_in_each_of_its_periods(hub, now):
    Sender(hub).whole_job(1, now - 400 * DAY, now - DAY, cpus=1)
    Sender(hub, "n2").sample(now - 5 * DAY, Part(2, now - 30 * DAY, cpus=0).at(now - 5 * DAY))
    assert ids(hub, since=now - 2 * DAY) == ["2", "1"]
    assert ids(hub, since=now - 100 * DAY, until=now - 99 * DAY, sort="wall") == ["1"]
    assert ids(hub, since=now - 100) == ["2"]
    hour = hub.json(f"/api/v1/usage?since={now - 50 * DAY}&until={now - 50 * DAY + 3600}")
    assert hour["total"]["cpu_hours_held"] == approx(1)


def test_self_reported_runs_stay_out_of_the_ranking_of_everybodys_waste(hub, then):
    send_ended(hub, then, then + 100, {"id": 1, "cpu_seconds": 199, "user": "mallory"})
    for name, cpus in ("run-1", 9000), ("run-2", 5000):
        run = Part(name, time.time() - DAY, manager="run", user="mallory", cpus=cpus)
        batch = Sender(hub).message(ENDS, time.time(), [run.at(run.start + DAY, cpu_seconds=1)])
        assert post(hub, batch, "/api/v1/runs")[0] == 204
    assert ids(hub, sort="waste") == ["1"]
    assert ids(hub, sort="waste", user="mallory") == ["1", "run-1", "run-2"]


def test_a_quick_rerun_on_another_node_is_a_run_of_its_own(hub, then):
    first, second = (Part(1, start, manager="lsf", nodes=1) for start in (then, then + 6))
    one, other = Sender(hub, "n1"), Sender(hub, "n2")
    one.sample(then + 2, first.at(then + 2))
    other.sample(then + 7, second.at(then + 7))
    one.end(then + 3, first.at(then + 3))
    other.end(then + 106, second.at(then + 106))
    assert [record["nodes"] for record in hub.jobs()] == [["n2"], ["n1"]]
    assert held(hub) == 2 * 3 + 2 * 100


def test_a_run_of_long_before_takes_nothing_from_the_latest(hub, then, tmp_path):
    """The scheduler's clock is a minute ahead."""
    slurm, then = SlurmHistory(tmp_path), int(then)
    for start in range(then - 20 * 600, then + 1, 600):
        slurm.add(7, start, start + 20)
    slurm.import_into(hub)
    Sender(hub).whole_job(7, then - 60, then - 40, cpu_seconds=5)
    slurm.add(7, then - DAY, then - DAY + 20)
    slurm.import_into(hub)
    assert [record["cpu_seconds"] for record in hub.jobs()] == [5] + [None] * 21


def test_the_fullest_node_hides_no_doubt_about_the_peak(hub, then):
    wide_job(hub, then, 2, odd={0: {"memory_need": 2 * GIB, "memory_most": 2 * GIB},
                                1: {"memory_most": 9 * GIB}})
    report = " ".join(jobgauge("report", 1, "--hub", hub.url).stdout.split())
    assert "the fullest; 3.0G to 11G in all" in report
