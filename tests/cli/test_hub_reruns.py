"""An id that runs again while its earlier run still seems to be going on."""
import time

import pytest
from pytest import approx

from support.bjobs import Bjobs
from support.messages import Part, Sender
from support.slurm_history import SlurmHistory

T = None


@pytest.fixture(autouse=True)
def runs_of_just_now():
    """The hub asks only about the last ten minutes, and a test may start long after its import."""
    global T
    T = int(time.time()) - 500


def runs(hub, *keys):
    return [tuple(record[key] for key in keys) for record in reversed(hub.jobs())]


def lsf_part(start, **values):
    return Part(7, start, manager="lsf", **values)


def test_a_one_node_job_on_another_node_is_another_run(hub):
    Sender(hub, "n1").sample(T + 10, lsf_part(T, nodes=1).at(T + 10, cpu_seconds=1))
    Sender(hub, "n2").end(T + 400, lsf_part(T + 100, nodes=1).at(T + 400, cpu_seconds=2))
    assert runs(hub, "nodes", "wall_seconds", "cpus") == [(["n1"], 10, 2), (["n2"], 300, 2)]


@pytest.mark.parametrize("scheduler_first", [False, True])
def test_a_rerun_after_a_nodes_death_is_billed_once(start_hub, tmp_path, scheduler_first):
    bjobs = Bjobs(tmp_path)
    hub = start_hub("--ask-every", "100ms", env=bjobs.env)
    Sender(hub, "n1").sample(T + 10, lsf_part(T).at(T + 10, cpu_seconds=1))
    bjobs.add(7, T)
    hub.wait_job(7, lambda record: record["queue"])

    def scheduler():
        bjobs.records.clear()
        bjobs.add(7, T + 100, T + 400, hosts="n2:n2")
        hub.wait_ended(7)

    def agent():
        Sender(hub, "n2").end(T + 400, lsf_part(T + 100).at(T + 400, cpu_seconds=2))
    for step in (scheduler, agent) if scheduler_first else (agent, scheduler):
        step()
    assert runs(hub, "nodes", "wall_seconds", "cpu_seconds") == [(["n1"], 10, 1), (["n2"], 300, 2)]
    assert hub.json(f"/api/v1/usage?since={T}")["total"]["cpu_hours_held"] == approx(
        2 * 310 / 3600, abs=1e-6)


def test_a_run_that_no_agent_saw_ends_when_the_next_begins(start_hub, tmp_path):
    bjobs = Bjobs(tmp_path)
    hub = start_hub("--ask-every", "100ms", env=bjobs.env)
    bjobs.add(7, T)
    hub.wait_job(7)
    bjobs.records.clear()
    bjobs.add(7, T + 100, T + 400)
    hub.wait_ended(7)
    assert runs(hub, "state", "wall_seconds") == [("ended", 100), ("completed", 300)]


@pytest.mark.parametrize("node, restarts", [("n1", (None, None)), ("n2", (0, 1))])
@pytest.mark.parametrize("scheduler_first", [False, True])
def test_a_run_with_no_verdict_does_not_keep_the_next_ones(start_hub, tmp_path, scheduler_first,
                                                           node, restarts):
    bjobs = Bjobs(tmp_path)
    hub = start_hub("--ask-every", "100ms", env=bjobs.env)
    Sender(hub).end(T + 10, lsf_part(T, restarts=restarts[0]).at(T + 10, cpu_seconds=1))
    sender, second = Sender(hub, node), lsf_part(T + 15.5, restarts=restarts[1])
    steps = [lambda: sender.sample(T + 17, second.at(T + 17)),
             lambda: (bjobs.add(7, T + 15), hub.wait_job(7, lambda record: record["queue"]))]
    for step in reversed(steps) if scheduler_first else steps:
        step()
    sender.end(T + 30, second.at(T + 30, cpu_seconds=2))
    bjobs.records.clear()
    bjobs.add(7, T + 15, T + 30)
    hub.wait_job(7, lambda record: record["state"] == "completed")
    assert runs(hub, "run", "state", "wall_seconds", "cpu_seconds") == [
        (1, "ended", 10, 1), (2, "completed", 15, 2)]
    assert hub.json(f"/api/v1/usage?since={T}")["total"]["cpu_hours_held"] == approx(
        2 * 25 / 3600, abs=1e-6)


@pytest.mark.parametrize("ran_before, walls", [(False, [300]), (True, [50, 300])])
def test_slurm_moves_the_start_of_a_job_whose_nodes_had_to_boot(start_hub, tmp_path, ran_before,
                                                                walls):
    slurm = SlurmHistory(tmp_path)
    row = slurm.add(7, T, to=[slurm.rows, slurm.queue])
    slurm.save()
    hub = start_hub("--ask-every", "100ms", env=slurm.env)
    hub.wait_job(7)
    sender = Sender(hub)
    if ran_before:
        sender.whole_job(7, T, T + 50)
    sender.whole_job(7, T + 100, T + 400, cpu_seconds=2)
    row.update(Start=T + 100, End=T + 400, State="COMPLETED")
    slurm.save()
    assert hub.wait_job(7, lambda record: record["state"] == "completed")["cpu_seconds"] == 2
    assert [wall for wall, in runs(hub, "wall_seconds")] == walls


def test_a_requeue_is_no_moved_start_while_slurmdbd_is_behind(start_hub, tmp_path):
    slurm = SlurmHistory(tmp_path)
    first = slurm.add(7, T)
    slurm.add(7, T + 100, to=[slurm.rows, slurm.queue])
    slurm.save()
    hub = start_hub("--ask-every", "100ms", env=slurm.env)
    hub.wait_job(7, lambda record: record["runs"] == 2)
    Sender(hub).whole_job(7, T, T + 40, restarts=0)
    Sender(hub, "n2").sample(T + 110, Part(7, T + 100, restarts=1).at(T + 110))
    assert runs(hub, "run", "state", "wall_seconds") == [(1, "ended", 40), (2, "running", 10)]
    first.update(End=T + 41, State="REQUEUED")
    slurm.save()
    hub.wait_job(7, lambda record: record["state"] == "requeued", run=1)
    assert runs(hub, "run", "nodes", "wall_seconds") == [(1, ["n1"], 41), (2, ["n2"], 10)]


def test_an_earlier_run_that_is_heard_of_last_gets_its_number_and_its_parts(hub, tmp_path):
    Sender(hub, "n1").whole_job(7, T, T + 50, nodes=2, cpu_seconds=1)
    Sender(hub, "n2").whole_job(7, T + 52, T + 400, nodes=2, cpu_seconds=2)
    assert len(hub.jobs()) == 1
    slurm = SlurmHistory(tmp_path)
    for row in (T + 52, T + 400, "cpu=2", "n2"), (T, T + 50, "cpu=2", "n1"):
        slurm.rows.clear()
        slurm.add(7, *row)
        slurm.import_into(hub)
    assert runs(hub, "run", "nodes", "cpu_seconds") == [(1, ["n1"], 1), (2, ["n2"], 2)]
