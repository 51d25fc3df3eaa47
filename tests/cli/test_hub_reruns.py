"""An id that runs again while its earlier run still seems to be going on."""
import time

import pytest
from pytest import approx

from support.bjobs import Bjobs
from support.messages import Part, Sender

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


# The eighth field is a time, in the format that was asked for.
SACCT = r"""#!/bin/sh
for word; do case $word in --delimiter=*) mark=${word#*=};; esac; done
/bin/sed "s/;/${SLURM_TIME_FORMAT#%s};/8; s/;/$mark/g" "${0%/*}/row"
"""


@pytest.mark.parametrize("ran_before, walls", [(False, [300]), (True, [50, 300])])
def test_slurm_moves_the_start_of_a_job_whose_nodes_had_to_boot(start_hub, tmp_path, ran_before,
                                                                walls):
    def says(start, end, state):
        (tmp_path / "new").write_text(f"7;7;lab;alice;2001;physics;batch;{T - 9};{start};{end};"
                                      f"00:00:00;01:00:00;{state};0:0;cpu=2,node=1;n1;solver;\n")
        (tmp_path / "new").rename(tmp_path / "row")
    (tmp_path / "sacct").write_text(SACCT)
    (tmp_path / "sacct").chmod(0o755)
    says(T, "Unknown", "RUNNING")
    hub = start_hub("--ask-every", "100ms", env={"PATH": tmp_path})
    hub.wait_job(7)
    sender = Sender(hub)
    if ran_before:
        sender.whole_job(7, T, T + 50)
    sender.whole_job(7, T + 100, T + 400, cpu_seconds=2)
    says(T + 100, T + 400, "COMPLETED")
    assert hub.wait_job(7, lambda record: record["state"] == "completed")["cpu_seconds"] == 2
    assert [wall for wall, in runs(hub, "wall_seconds")] == walls
