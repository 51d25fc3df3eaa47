"""What is broken and since when, as a hub without any alert target records it."""
import random
import time

import pytest

from support.gpus import Card, Gpus
from support.messages import SAMPLE, Part, Sender, held_gpu, node_gpu, node_rail
from support.programs import jobgauge, wait_until
from support.usage import check_sums

DAY = 86400
T = round(time.time()) - 3 * DAY


class Machine(Sender):
    """It has two cards and a rail. Its samples are days old, as in a backlog."""

    def __init__(self, hub, node="n1", interval=30):
        super().__init__(hub, node, interval)
        self.jobs = {}

    def start(self, job_id, at, *labels, **identity):
        self.jobs[job_id] = Part(job_id, T + at, gpus=len(labels), **identity), labels

    def state(self, job_id, at):
        part, labels = self.jobs[job_id]
        return part.at(T + at, gpu_devices=[held_gpu(label) for label in labels])

    def stop(self, job_id, at):
        self.end(T + at, self.state(job_id, at))
        del self.jobs[job_id]

    def frame(self, at, rail=1, missing=False, **second_card):
        sound = {"ecc": 0, "throttled": 0, "fault_xids": 0}
        self.gpus = [node_gpu("0", **sound), node_gpu("1", **sound | second_card)][:2 - missing]
        self.rails = [node_rail(up=rail), node_rail("uncabled:1", 0)]
        return self.message(SAMPLE, T + at, [self.state(job_id, at) for job_id in self.jobs])

    def report(self, *times, **state):
        self.send(*(self.frame(at, **state) for at in times))

    def troubles(self, key="troubles"):
        return [brief(one) for one in self.hub.json(f"/api/v1/nodes/{self.node}")[key]]

    def history(self):
        return self.troubles("past_troubles")


def brief(trouble):
    return (trouble["text"], round(trouble["start"] - T),
            trouble["end"] and round(trouble["end"] - T),
            [job["display_id"] for job in trouble["jobs"]])


@pytest.fixture
def machine(hub):
    sound = Machine(hub)
    sound.start(1, -100, "0")
    sound.start(2, -100, "1", array_id="9", array_index=4, user="bob")
    sound.start(3, -100)
    sound.report(0)
    return sound


def test_a_lost_gpu_has_its_time_and_its_jobs_across_a_restart(machine, hub):
    machine.stop(2, 20)
    machine.report(30, 60, up=0)
    hub.stop()
    hub.start_again()
    machine.start(4, 70, "1")
    machine.report(90, up=0)
    assert machine.troubles() == [("GPU 1 lost", 30, None, ["9_4", "4"])]
    troubles = hub.json("/api/v1/cluster")["troubles"]
    assert {kind: count for kind, count in troubles["counts"].items() if count} == {"gpu-lost": 1}
    lost, = troubles["newest"]
    assert (lost["node"], lost["uuid"], lost["start_unseen"]) == ("n1", "GPU-1", False)
    assert lost["jobs"][0] == {"cluster": "lab", "manager": "slurm", "id": "2", "run": 1,
                               "display_id": "9_4", "user": "bob", "gpus": ["1"]}
    machine.report(120, 420)
    assert (machine.troubles(), machine.history()) == ([], [("GPU 1 lost", 30, 120, ["9_4", "4"])])


def test_a_missing_card_is_lost_since_it_was_first_missed(machine):
    machine.report(30, missing=True)
    machine.report(60)
    machine.report(90, missing=True)
    machine.stop(2, 100)
    machine.report(389, missing=True)
    assert machine.troubles() == []
    machine.report(390, missing=True)
    assert machine.troubles() == [("GPU 1 lost", 90, None, ["9_4"])]
    assert machine.history() == []


def test_a_rail_that_flaps_is_one_trouble(machine):
    for at in range(30, 300, 60):
        machine.report(at, rail=0)
        machine.report(at + 30)
        assert len(machine.troubles()) == 1
    whole = ("Rail mlx5_0:1 down, 5 times", 30, 300, ["1", "9_4", "3"])
    machine.report(599)
    assert (machine.troubles(), machine.history()) == ([whole], [])
    machine.report(600, rail=0)
    assert ([one[1] for one in machine.troubles()], machine.history()) == ([600], [whole])


def test_ecc_errors_last_until_the_card_is_reset(machine):
    machine.report(30, ecc=1)
    machine.stop(2, 40)
    machine.report(60, ecc=3)
    machine.start(4, 70, "1")
    machine.report(90, ecc=None)
    machine.report(2 * DAY, ecc=3)
    text = "GPU 1: 3 uncorrected ECC errors"
    assert machine.troubles() == [(text, 30, None, ["9_4"])]
    machine.report(2 * DAY + 30)
    assert (machine.troubles(), machine.history()) == ([], [(text, 30, 2 * DAY + 30, ["9_4"])])


def test_an_xid_outlasts_its_agent_but_not_a_day_or_a_reboot(machine):
    machine.report(30, 60, fault_xids=1, last_fault_xid=63)
    machine.report(90, fault_xids=None)
    machine.report(120, fault_xids=1, last_fault_xid=63)
    machine.report(150, DAY + 29)
    assert machine.troubles() == [("GPU 1: Xid 63 (memory retired)", 30, None, ["9_4"])]
    machine.report(DAY + 30)
    assert machine.troubles() == []
    machine.report(DAY + 1000, fault_xids=2, last_fault_xid=61)
    machine.boot, machine.jobs = 1, {}
    machine.report(DAY + 2000)
    assert machine.troubles() == []
    assert [one[:3] for one in machine.history()] == [
        ("GPU 1: Xid 61, the latest of 2", DAY + 1000, DAY + 2000),
        ("GPU 1: Xid 63 (memory retired)", 30, DAY + 30)]


def test_an_applications_xids_are_no_trouble_and_hide_none(hub, node, tmp_path):
    gpus = Gpus(tmp_path, Card(xids=[]), Card(xids=[]))

    def counted(counts):
        nodes = hub.json("/api/v1/nodes?detail=true")["nodes"]
        return nodes and [gpu["xid_errors"] for gpu in nodes[0]["gpus"]] == counts
    with hub.agent(node.root, env=gpus.env):
        wait_until(lambda: counted([0, 0]))
        with gpus.change():
            gpus[0].xids += [13, 31, 43]
            gpus[1].xids += [48, 45]
        wait_until(lambda: counted([3, 2]))
    assert [one["text"] for one in hub.json("/api/v1/nodes/n1")["troubles"]] == [
        "GPU 1: Xid 48 (double-bit ECC error)"]


def test_a_moment_of_slowdown_is_no_trouble(machine):
    machine.report(30, 60, throttled=1, temperature=95)
    machine.report(90, 400)
    assert machine.troubles() == machine.history() == []
    machine.report(1000, throttled=1, temperature=91)
    machine.report(1030, 1060, throttled=1, temperature=88)
    assert machine.troubles() == [
        ("GPU 1 slowed by heat or its hardware, at up to 91°C", 1000, None, ["9_4"])]


def test_what_a_first_sample_shows_may_be_older(hub):
    machine = Machine(hub)
    machine.start(1, -10, "1")
    machine.report(0, ecc=2)
    old, = hub.json("/api/v1/nodes/n1")["troubles"]
    assert (old["start_unseen"], old["jobs"]) == (True, [])


def test_nodes_stored_without_troubles_show_them_at_once(machine, hub, run_sql):
    machine.report(30, up=0)
    run_sql(hub, "UPDATE nodes SET troubles = NULL, silent = 1")
    assert [(one["kind"], one["start_unseen"]) for one in hub.json("/api/v1/nodes/n1")["troubles"]
            ] == [("gpu-lost", True), ("node-silent", False)]


def test_silence_begins_with_the_last_sample(start_hub):
    hub = start_hub("--silent-after", "1s")
    crashed, cut_off = machines = [Machine(hub, name, 0.1) for name in ("crashed", "cut-off")]
    for number, machine in enumerate(machines, 1):
        machine.start(number, -100, "0")
        machine.report(0)
    wait_until(lambda: hub.json("/api/v1/cluster")["troubles"]["counts"]["node-silent"] == 2)
    assert crashed.troubles() == [("Node silent", 0, None, ["1"])]
    assert [gpu["held"] for gpu in hub.json("/api/v1/nodes/crashed")["gpus"]] == [True, None]

    crashed.interval = cut_off.interval = 9000
    crashed.boot, crashed.jobs = 1, {}
    crashed.report(3600)
    assert (crashed.troubles(), crashed.history()) == ([], [("Node silent", 0, 3600, ["1"])])
    before = time.time()
    cut_off.report(0.1)
    (text, start, end, jobs), = cut_off.history()
    assert (text, start, jobs) == ("Node cut off from the hub; its samples came late", 0, [])
    assert before - 1 <= T + end <= time.time() + 1


def test_the_history_and_the_jobs_are_bounded(machine, hub):
    for job_id in range(10, 30):
        machine.start(job_id, 0)
    machine.send(*(machine.frame(1000 * n + 30 * up, rail=up) for n in range(1, 121)
                   for up in (0, 1)), machine.frame(2 * DAY))
    past = hub.json("/api/v1/nodes/n1")["past_troubles"]
    assert [one["start"] - T for one in past] == list(range(120000, 20000, -1000))
    assert (len(past[0]["jobs"]), past[0]["more_jobs"]) == (16, True)


def test_many_troubles_of_one_kind_hide_no_other(machine, hub):
    machine.report(30, up=0)
    others = [Machine(hub, f"r{n}") for n in range(60)]
    machine.send(*(other.frame(at, rail=int(not at)) for other in others for at in (0, 60)))
    troubles = wait_until(lambda: (found := hub.json("/api/v1/cluster")["troubles"])
                          ["counts"]["rail-down"] == 60 and found)
    assert [one["node"] for one in troubles["newest"]] == [*(f"r{n}" for n in range(50)), "n1"]


def test_the_terminal_calls_no_faulty_card_free(machine, hub):
    machine.stop(2, 20)
    machine.report(30, ecc=1)
    listing, troubles = jobgauge("gpus", "--hub", hub.url).stdout.split("\n\n")
    assert listing.splitlines()[2].split()[:3] == ["n1/1", "A100", "faulty"]
    since = time.strftime("%F %R", time.gmtime(T + 30))
    assert " ".join(troubles.splitlines()[2].split()) == (
        f"n1 {since} GPU 1: 1 uncorrected ECC error 9_4")


def test_a_check_finds_a_damaged_history(machine, hub, run_sql):
    machine.report(30, up=0)
    machine.report(60, 400)
    jobgauge("store", "check", "--data", hub.data)
    run_sql(hub, "UPDATE past_troubles SET data = x'ff'")
    checked = jobgauge("store", "check", "--data", hub.data, status=1)
    assert "table nodes is damaged" in checked.stdout + checked.stderr


def test_a_slowdown_ends_once_samples_have_long_said_nothing_of_it(machine):
    machine.report(30, 90, throttled=1)
    machine.report(120, 3600, throttled=None)
    assert len(machine.troubles()) == 1
    machine.report(3700, 3730, throttled=None)
    assert (machine.troubles(), [past[1:3] for past in machine.history()]) == ([], [(30, 90)])


@pytest.mark.parametrize("seed", range(3))
def test_any_troubles_are_stored_whole_and_close_once_the_node_is_sound(machine, hub, seed):
    pick, at, frames = random.Random(seed).choice, 0, []
    for _ in range(400):
        at += pick([30, 30, 200, 400])
        frames.append(machine.frame(
            at, rail=pick([0, 1, 1]), missing=pick([False] * 3 + [True]), up=pick([0, 1, 1]),
            ecc=pick([0, 0, 2, None]), throttled=pick([0, 1, None]), fault_xids=pick([0, 1, 5])))
    machine.send(*frames)
    kinds = [one["kind"] for one in hub.json("/api/v1/nodes/n1")["troubles"]]
    assert kinds and len(kinds) == len(set(kinds))
    machine.report(at + 30, at + DAY + 30, at + DAY + 400)
    history = machine.history()
    assert machine.troubles() == [] and 50 < len(history) <= 100
    assert all(0 < start <= end <= at + DAY + 30 for _, start, end, _ in history)
    check_sums(hub)
