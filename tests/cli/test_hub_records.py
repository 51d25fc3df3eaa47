"""Jobs as users know them: across nodes, restarts, requeues and arrays."""
import csv
import itertools
import time

import pytest
from pytest import approx

from support.accounting import pick
from support.messages import ENDS, HELD_NO, STEPS_ONLY, Part, Sender, held_gpu, post
from support.programs import jobgauge, wait_until

T = None
GIB = 1 << 30


@pytest.fixture(autouse=True)
def recent_past():
    """A new hub asks the scheduler only about the last ten minutes."""
    global T
    T = int(time.time()) - 320


def test_a_running_job_shows_its_latest_sample(hub):
    sender, job = Sender(hub), Part(1, T, memory_limit=4 * GIB, time_limit=600)
    sender.sample(T + 10, job.at(T + 10, cpu_seconds=10, memory_need=GIB))
    sender.sample(T + 20, job.at(T + 20, cpu_seconds=30))
    assert pick(hub.job(1), "state", "end", "wall_seconds", "cpu_efficiency", "memory_efficiency",
                "time_limit_seconds", "gpu_utilization", "energy_joules") == (
        "running", None, 20, 0.75, 0.25, 600, None, None)


@pytest.mark.parametrize("need, charged, cache, peak", [
    (100, 900, 700, 200), (300, 900, 700, 300), (100, None, None, 100), (None, 900, None, None)])
def test_the_two_memory_peaks(hub, need, charged, cache, peak):
    Sender(hub).whole_job(1, T, T + 9, memory_need=need, memory_charged=charged, memory_cache=cache)
    assert hub.job(1)["memory_peak_bytes"] == peak


def test_one_record_across_nodes_in_any_order(hub):
    spans = {"n1": (0, 100), "n2": (30, 90), "n3": (60, 100)}
    for number, order in enumerate(itertools.permutations(spans)):
        for node in order:
            start, end = spans[node]
            Sender(hub, node).whole_job(
                number + 1, T + start, T + end, nodes=3, cpu_seconds=end - start, gpus=1,
                memory_need=(start + 1) * GIB, memory_limit=100 * GIB,
                gpu_devices=[held_gpu(measured=end - start, busy=(end - start) / 2)])
    records = hub.jobs()
    assert len(records) == 6
    for record in records:
        assert pick(record, "nodes", "wall_seconds", "cpus", "cpu_seconds", "gpus", "coverage",
                    "gpu_utilization", "node_memory_peak_bytes", "memory_peak_bytes") == (
            ["n1", "n2", "n3"], 100, 6, 200, 3, 1, 0.5, 61 * GIB, 93 * GIB)
    assert [(node["node"], len(node["gpu_devices"])) for node in hub.job(1)["by_node"]] == [
        ("n1", 1), ("n2", 1), ("n3", 1)]


def test_a_late_spool_joins_what_seemed_two_runs(hub):
    Sender(hub, "n2").whole_job(1, T + 200, T + 210, nodes=2, cpu_seconds=1)
    late, job = Sender(hub, "n1"), Part(1, T, nodes=2)
    late.sample(T + 10, job.at(T + 10))
    late.end(T + 300, job.at(T + 300, cpu_seconds=2))
    assert [pick(record, "run", "nodes", "cpu_seconds") for record in hub.jobs()] == [
        (1, ["n1", "n2"], 3)]
    assert pick(hub.json(f"/api/v1/usage?since={T}")["total"], "jobs", "cpu_hours_held") == (
        1, approx(4 * 300 / 3600, abs=1e-6))


def test_a_job_on_many_nodes(hub):
    senders = [Sender(hub, f"n{number:03}") for number in range(300)]
    senders[0].send(*(sender.message(ENDS, T + 60,
                                     [Part(1, T, nodes=300).at(T + 60, cpu_seconds=6)])
                      for sender in senders))
    assert pick(hub.job(1), "cpus", "cpu_seconds", "partial") == (600, 1800, False)
    wait_until(lambda: hub.jobs(node="n299"))
    assert hub.json(f"/api/v1/usage?since={T}")["total"]["cpu_hours_held"] == approx(10)


def test_an_unseen_node_makes_a_record_partial(hub):
    Sender(hub).whole_job(1, T, T + 100, nodes=4, cpu_seconds=100)
    assert pick(hub.job(1), "partial", "coverage", "cpu_efficiency", "advice") == (
        True, 0.25, 0.5, [])


def test_an_agents_restart_neither_loses_nor_doubles(hub):
    sender, first = Sender(hub), Part(1, T, gpus=1)
    sender.sample(T + 40, first.at(T + 40, cpu_seconds=40, energy_gpu=400, memory_need=9,
                                   gpu_devices=[held_gpu(measured=40, busy=40)]))
    second = Part(1, T + 60, key=first.key, before=61, gpus=1)
    sender.sample(T + 60, second.at(T + 60, cpu_seconds=60))
    sender.end(T + 100, second.at(T + 100, cpu_seconds=100, energy_gpu=100, memory_need=5,
                                  gpu_devices=[held_gpu(measured=40, busy=0)]))
    record, = hub.jobs()
    assert pick(record, "start", "end", "cpu_seconds", "energy_joules", "memory_peak_bytes",
                "gpu_utilization", "coverage", "energy_covers") == (
        T, T + 100, 100, 500, 9, 0.5, 0.8, "gpu")


def test_a_job_that_began_or_ended_while_its_agent_was_down(hub):
    sender = Sender(hub)
    sender.sample(T + 100, Part(1, T + 75, before=75).at(T + 100, cpu_seconds=100))
    sender.sample(T + 200)
    assert pick(hub.job(1), "state", "start", "end", "coverage", "cpu_efficiency") == (
        "ended", T, T + 100, 0.25, 0.5)
    sender.whole_job(2, T + 200, T + 210)
    assert [record["end_unseen"] for record in hub.jobs()] == [False, True]
    assert "25% of the run was watched, its end was not seen" in jobgauge(
        "report", 1, "--hub", hub.url).stdout


@pytest.mark.parametrize("memory", [1, 100])
def test_an_array_has_the_unseen_end_of_any_element(hub, memory):
    sender = Sender(hub)
    sender.whole_job(11, T, T + 10, array_id="10", array_index=1, memory_need=10)
    sender.sample(T + 10, Part(12, T, array_id="10", array_index=2).at(T + 10, memory_need=memory))
    sender.sample(T + 200)
    assert hub.job(10)["end_unseen"]


def test_a_requeued_or_reused_id_is_a_new_run(hub):
    first, second = Sender(hub, "n1"), Sender(hub, "n2")
    first.whole_job(1, T, T + 10, cpu_seconds=1)
    first.whole_job(1, T + 10, T + 20, cpu_seconds=2)
    second.whole_job(1, T + 200, T + 210, cpu_seconds=3)
    assert [hub.job(1, run=run)["cpu_seconds"] for run in (1, 2, 3)] == [1, 2, 3]
    assert pick(hub.job(1), "run", "runs") == (3, 3) and hub.job(1, run=4) is None


def test_a_requeue_from_a_dead_node_shows_only_once_it_is_described(hub):
    Sender(hub, "n1").sample(T + 10, Part(1, T, restarts=0).at(T + 10, cpu_seconds=1))
    sender, job = Sender(hub, "n2"), Part(1, T + 130)
    sender.sample(T + 131, job.at(T + 131))
    sender.sample(T + 140, job.at(T + 140, restarts=1, cpu_seconds=2))
    assert [pick(record, "run", "nodes", "cpu_seconds") for record in hub.jobs()] == [
        (2, ["n2"], 2), (1, ["n1"], 1)]


def test_the_steps_of_an_allocation_are_one_run(hub):
    for start in (0, 200):
        Sender(hub).whole_job(1, T + start, T + start + 50, flags=STEPS_ONLY, cpu_seconds=50)
    assert [pick(record, "wall_seconds", "cpus", "cpu_seconds", "coverage")
            for record in hub.jobs()] == [(250, 2, 100, 1)]


def test_the_same_id_elsewhere_is_another_job(hub):
    Sender(hub, "n1").whole_job(1, T, T + 10, cluster="east")
    Sender(hub, "n2").whole_job(1, T, T + 10, cluster="west")
    Sender(hub, "n3").whole_job(1, T, T + 10, cluster="west", manager="lsf")
    for node in ("n4", "n5"):
        Sender(hub, node).whole_job("sshd.service", T, T + 10, manager="cgroup")
    assert [len(record["nodes"]) for record in hub.jobs()] == [1] * 5
    assert hub.job(1, cluster="west", manager="slurm")["nodes"] == ["n2"]
    assert hub.job(1)["runs"] == 1
    assert hub.job(1, manager="slurm")["namesakes"] == [{"cluster": "east", "manager": "slurm"}]
    report = ["report", 1, "--hub", hub.url]
    assert jobgauge(*report).stderr.count("there is another") == 2
    assert "another job 1, with --cluster east --manager slurm" in jobgauge(*report).stderr
    assert jobgauge(*report, "--cluster", "east").stderr == ""


def test_namesakes_are_of_the_id_as_it_was_typed(hub):
    east, west = Sender(hub, "n1"), Sender(hub, "n2")
    east.whole_job(21, T, T + 10, cluster="east", array_id="20", array_index=1)
    west.whole_job(25, T + 1, T + 10, cluster="west", array_id="20", array_index=1)
    east.whole_job(11, T, T + 10, cluster="east")
    west.whole_job(11, T, T + 10, cluster="west", array_id="10", array_index=1)
    assert [len(hub.job(name)["namesakes"]) for name in ("20_1", "20", "10_1", "11")] == [
        1, 1, 0, 1]


def test_a_step_as_sacct_shows_it_stands_for_its_job(hub):
    Sender(hub).whole_job(11, T, T + 10, array_id="10", array_index=1)
    spellings = ["11.batch", "11.extern", "11.0", "10_1.batch", "10_[2-9%2]"]
    assert [hub.job(text)["id"] for text in spellings] == ["11"] * 4 + ["10"]
    assert hub.job("11.other") is None


def test_a_share_of_a_gpu_is_the_mean_over_an_agents_restart(hub):
    sender, first = Sender(hub), Part(1, T, gpus=1)
    sender.sample(T + 90, first.at(T + 90, gpu_devices=[held_gpu()]))
    second = Part(1, T + 90, key=first.key, before=90, gpus=0.5)
    sender.end(T + 100, second.at(T + 100, gpu_devices=[held_gpu(share=0.5)]))
    assert hub.job(1)["gpus"] == 0.95


def test_an_id_that_comes_late(hub):
    sender, job = Sender(hub), Part(None, T)
    sender.sample(T + 1, job.at(T + 1))
    sender.sample(T + 2, job.at(T + 2, id="s5K1KKYAYG5D00"))
    sender.end(T + 3, job.at(T + 3, id="77"))
    assert [pick(record, "id", "wall_seconds") for record in hub.jobs()] == [("77", 3)]


def test_a_job_is_found_by_its_sluid_once_a_node_has_told_it(hub):
    sender, job = Sender(hub), Part(77, T)
    sender.sample(T + 1, job.at(T + 1))
    sender.end(T + 3, job.at(T + 3, alias="s5K1KKYAYG5D00"))
    assert hub.job("s5K1KKYAYG5D00")["id"] == "77" and hub.job("s5K1KKYAYG5D01") is None


def test_arrays_whole_and_by_element(hub):
    sender = Sender(hub)
    for index, raw in enumerate((11, 12, 10)):
        sender.whole_job(raw, T, T + 100, array_id="10", array_index=index, memory_limit=64 * GIB,
                         cpu_seconds=100 * index, memory_need=(index + 1) * GIB)
    whole = hub.job(10)
    assert pick(whole, "id", "run", "cpu_seconds", "cpu_efficiency", "memory_peak_bytes") == (
        "10", 0, 300, 0.5, 3 * GIB)
    assert (whole["array"]["elements"], whole["array"]["least"]["memory_peak_bytes"]) == (3, GIB)
    assert [hub.job(spelling)["id"] for spelling in ("10_0", "10[1]", "10_2", 11)] == [
        "11", "12", "10", "11"]
    assert hub.job("10_3") is None and len(hub.jobs(array=10)) == 3

    def memory_line(record):
        return next(finding["suggestion"] for finding in record["advice"]
                    if finding["rule"] == "memory-oversized")
    assert len({memory_line(record) for record in [whole, hub.job(11), *hub.jobs()]}) == 1


@pytest.mark.parametrize("days_later, first_id", [(365, 11), (365, 31), (2, 31)])
def test_an_array_id_that_comes_round_is_another_array(hub, days_later, first_id):
    sender, then = Sender(hub), T - days_later * 86400
    for index in range(5):
        sender.whole_job(11 + index, then, then + 100, array_id="10", array_index=index,
                         cpu_seconds=1, memory_limit=64 * GIB, memory_need=10 * GIB)
    for raw, index in enumerate((7, 0), first_id - 1):
        sender.whole_job(raw + (raw == 10) * 20, T + 9 - index, T + 100, array_id="10",
                         array_index=index, cpu_seconds=100, memory_limit=64 * GIB, memory_need=GIB)
    whole = hub.job(10)
    assert (whole["array"]["elements"], whole["cpu_seconds"], whole["start"]) == (2, 200, T + 2)
    assert [hub.job(name)["array"]["elements"] for name in ("10_0", "10_4")] == [2, 5]
    assert (len(hub.jobs(array=10)), len(hub.jobs(array=10, until=T - 1000))) == (2, 5)
    assert len({finding["message"] for record in hub.jobs() for finding in record["advice"]
                if finding["rule"] == "memory-oversized"}) == 2


def test_an_array_that_waits_for_weeks_or_is_requeued_stays_one(hub):
    for days, raw, index in (40, 11, 0), (20, 12, 1), (3, 13, 2), (0, 13, 2):
        start = T - days * 86400
        Sender(hub).whole_job(raw, start, start + 9, array_id="10", array_index=index)
    assert (hub.job(10)["array"]["elements"], len(hub.jobs(array=10))) == (3, 4)


def test_spellings_of_yarn_and_pbs(hub):
    sender = Sender(hub)
    for number in (1, 2):
        sender.whole_job(f"container_14_0001_01_00000{number}", T, T + 10, manager="yarn",
                         array_id="application_14_0001", array_index=number, cpu_seconds=5)
        sender.whole_job(f"26[{number}].head", T, T + 10, manager="openpbs", array_id="26",
                         array_index=number, cpu_seconds=4)
    sender.whole_job("25.head", T, T + 10, manager="openpbs", cpu_seconds=3)
    spellings = {"application_14_0001": 10, "job_14_0001": 10, "container_14_0001_01_000002": 5,
                 "26[]": 8, "26[].head": 8, "26[2]": 4, "25": 3, "25.head": 3}
    assert {text: hub.job(text)["cpu_seconds"] for text in spellings} == spellings
    assert hub.job(2) is None


def test_a_trespassed_gpu_is_neither_held_nor_counted(hub):
    Sender(hub).whole_job(1, T, T + 100, gpus=1, gpu_devices=[
        held_gpu("0", measured=100, busy=0),
        held_gpu("1", held=HELD_NO, share=None, measured=100, busy=90, trespass=100)])
    assert pick(hub.job(1), "gpus", "gpu_utilization", "gpu_wasted_seconds") == (1, 0, 100)


def test_a_self_reported_run_is_listed_and_never_counted(hub):
    sender = Sender(hub, "laptop")
    run = Part("run-1", time.time() - 60, manager="run")
    batch = sender.message(ENDS, time.time(), [run.at(run.start + 60, cpu_seconds=30)])
    assert [post(hub, batch, "/api/v1/runs?exit_code=3")[0] for _ in range(2)] == [204, 204]
    assert post(hub, batch)[0] == 400
    measured = sender.message(ENDS, T, [Part("run-2", T).at(T)])
    assert post(hub, measured, "/api/v1/runs")[0] == 400
    assert [pick(record, "self_reported", "state", "exit_code", "nodes", "cpu_seconds")
            for record in hub.jobs()] == [(True, "failed", 3, ["laptop"], 30)]
    assert hub.json(f"/api/v1/usage?since={T}")["rows"] == []
    assert hub.json("/api/v1/nodes")["nodes"] == []


@pytest.fixture
def asking_hub(start_hub, bjobs):
    return start_hub("--ask-every", "100ms", env=bjobs.env)


def has_verdict(record):
    return record["queue"] == "normal"


@pytest.mark.parametrize("skew", [0, -40, 40])
@pytest.mark.parametrize("scheduler_first", [False, True])
def test_the_scheduler_and_the_agent_make_one_record(asking_hub, bjobs, skew, scheduler_first):
    hub = asking_hub
    steps = [lambda: Sender(hub).whole_job(7, T + 0.5, T + 9.5, manager="lsf", cpu_seconds=10),
             lambda: (bjobs.add(7, T + skew, T + skew + 10, "EXIT", EXIT_CODE="3",
                                RUNTIMELIMIT="10.0"), hub.wait_job(7, has_verdict))]
    for step in reversed(steps) if scheduler_first else steps:
        step()
    assert [pick(record, "state", "exit_code", "time_limit_seconds", "wall_seconds", "account",
                 "cpu_efficiency", "coverage") for record in hub.jobs()] == [
        ("failed", 3, 600, 10, "physics", 0.5, 1)]
    usage = hub.json(f"/api/v1/usage?by=account&since={T - 100}")
    assert [pick(row, "name", "jobs", "cpu_hours_held") for row in usage["rows"]] == [
        ("physics", 1, approx(20 / 3600, abs=1e-6))]


def test_a_job_that_no_agent_saw(asking_hub, bjobs):
    bjobs.add(7, T, hosts="a:a:b")
    assert pick(asking_hub.wait_job(7), "state", "coverage") == ("running", 0)
    bjobs.records.clear()
    bjobs.add(7, T, T + 100, hosts="a:a:b")
    assert pick(asking_hub.wait_ended(7), "state", "coverage", "nodes", "cpus", "cpu_seconds",
                "memory_peak_bytes", "advice", "runs") == (
        "completed", 0, ["a", "b"], 3, None, None, [], 1)
    total = asking_hub.json(f"/api/v1/usage?since={T}")["total"]
    assert pick(total, "cpu_hours_held", "cpu_hours_measured", "cpu_hours_used") == (
        approx(300 / 3600, abs=1e-6), 0, None)
    assert len(asking_hub.jobs(node="b")) == 1


def test_the_scheduler_joins_folders_and_tells_what_was_missed(asking_hub, bjobs):
    sender = Sender(asking_hub)
    sender.whole_job(7, T, T + 10, manager="lsf", cpu_seconds=1)
    sender.sample(T + 50, Part(7, T + 10, manager="lsf").at(T + 50, cpu_seconds=49))
    sender.sample(T + 200)
    assert len(asking_hub.jobs()) == 2
    bjobs.add(7, T, T + 100)
    assert pick(asking_hub.wait_job(7, has_verdict), "runs", "cpu_seconds", "coverage",
                "cpu_efficiency", "end_unseen") == (1, 50, 0.5, 0.5, False)
    assert asking_hub.json(f"/api/v1/usage?since={T}")["total"]["jobs"] == 1


def test_idle_cpus_are_of_those_that_the_scheduler_gave(asking_hub, bjobs):
    job = Part(7, T, manager="lsf", cpus=8)
    Sender(asking_hub).sample(T + 10, job.at(T + 10, {"cpus_busy": 0.5}, cpu_seconds=5))
    bjobs.add(7, T, hosts="n1:n1")
    record = asking_hub.wait_job(7, lambda record: record["cpus"] == 2)
    assert record["cpus_idle_now"] == 1.5


@pytest.mark.parametrize("other_parent, cpus", [(1, 2), (2, 4)], ids=["siblings", "two-slurmd"])
def test_a_cgroup_that_has_ended_leaves_no_cpu_idle(hub, other_parent, cpus):
    sender, stays, goes = Sender(hub), Part(7, T, parent=1), Part(7, T, parent=other_parent)
    sender.sample(T + 10, *(part.at(T + 10, {"cpus_busy": 0.5}) for part in (stays, goes)))
    assert pick(hub.job(7), "cpus", "cpus_idle_now") == (cpus, cpus - 1)
    sender.end(T + 15, goes.at(T + 15))
    sender.sample(T + 20, stays.at(T + 20, {"cpus_busy": 0.5}))
    assert pick(hub.job(7), "cpus", "cpus_idle_now") == (cpus, 1.5)


def test_the_csv_says_what_was_not_seen(hub):
    sender = Sender(hub)
    sender.sample(T + 10, Part(1, T).at(T + 10))
    sender.sample(T + 20)
    sender.whole_job(2, T + 20, T + 30, nodes=2)
    rows = csv.DictReader(jobgauge("jobs", "--csv", "--hub", hub.url).stdout.splitlines())
    assert [pick(row, "id", "partial", "end_unseen") for row in rows] == [
        ("2", "true", "false"), ("1", "false", "true")]


def test_the_scheduler_takes_back_an_inherited_array(asking_hub, bjobs):
    Sender(asking_hub).whole_job(7, T, T + 10, manager="lsf", array_id="5", array_index=1)
    assert len(asking_hub.jobs(array=5)) == 1
    bjobs.add(7, T, T + 10)
    assert pick(asking_hub.wait_job(7, has_verdict), "array_id", "array_index") == (None, None)
    assert asking_hub.jobs(array=5) == []


def test_an_exit_code_outlives_the_schedulers_memory_of_it(asking_hub, bjobs):
    bjobs.add(7, T, T + 10, "EXIT", EXIT_CODE="137")
    asking_hub.wait_job(7, has_verdict)
    bjobs.records.clear()
    bjobs.add(7, T, T + 10, "EXIT", JOB_NAME="later")
    assert asking_hub.wait_job(7, lambda record: record["name"] == "later")["exit_code"] == 137


def test_each_run_gets_its_own_verdict(asking_hub, bjobs):
    sender = Sender(asking_hub)
    sender.whole_job(7, T, T + 10, manager="lsf", cpu_seconds=1)
    bjobs.add(7, T, T + 10, "EXIT", EXIT_REASON="TERM_REQUEUE_OWNER")
    asking_hub.wait_job(7, has_verdict)
    sender.whole_job(7, T + 12, T + 30, manager="lsf", cpu_seconds=2)
    bjobs.records.clear()
    bjobs.add(7, T + 12, T + 30)
    asking_hub.wait_job(7, has_verdict)
    assert [pick(record, "run", "state", "cpu_seconds") for record in asking_hub.jobs()] == [
        (2, "completed", 2), (1, "requeued", 1)]


def test_a_failing_scheduler_costs_one_line(asking_hub, bjobs):
    (bjobs.folder / "answer").write_text("LSF is down")
    calls = bjobs.calls()
    wait_until(lambda: bjobs.calls() > calls + 2)
    Sender(asking_hub).whole_job(7, T, T + 10)
    assert asking_hub.job(7)["state"] == "ended"
    assert asking_hub.log().count("final states") == 1


def test_import_loads_history_beside_a_running_hub(hub, bjobs):
    for days in (1, 40, 400):
        bjobs.add(days, T - days * 86400, T - days * 86400 + 3600)
    command = ["import", "--data", hub.data, *hub.arguments, "--since", "100d"]
    assert "2 of them new" in jobgauge(*command, env=bjobs.env).stdout
    assert "0 of them new" in jobgauge(*command, env=bjobs.env).stdout
    assert [pick(record, "id", "coverage") for record in hub.jobs()] == [("1", 0), ("40", 0)]
    assert "neither sacct nor bjobs" in jobgauge(*command, status=1).stderr
    assert "--since" in jobgauge("import", status=2).stderr
    assert "whenever" in jobgauge("import", "--since", "whenever", status=2).stderr


@pytest.mark.parametrize("arguments", ["usage --user alice,bob", "jobs --node n[1-2]"])
def test_a_list_of_names_is_refused_and_not_matched_with_nothing(hub, arguments):
    assert "is a list" in jobgauge(*arguments.split(), "--hub", hub.url, status=2).stderr
