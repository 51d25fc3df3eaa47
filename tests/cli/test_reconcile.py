"""jobgauge reconcile: both sides' jobs and hours, and each difference with its cause."""
import json

import jsonschema
import pytest
from pytest import approx

from cli.test_hub_api import closed
from support.access import ROLES, USER, bearer, new_token, request
from support.accounting import DAY, causes, pick, reconcile
from support.messages import Part, Sender, held_gpu
from support.programs import jobgauge, wait_until
from support.usage import HOUR, at, check_sums, store_of, usage

T = int(at("2024-11-30T14:00+00:00"))
NOVEMBER = "--period", "2024-11"
MIG = 1


def tally(jobs, cpu_hours, gpu_hours=0):
    return approx({"jobs": jobs, "cpu_hours": cpu_hours, "gpu_hours": gpu_hours}, abs=1e-5)


@pytest.fixture
def differing(hub, slurm):
    """A hub with one run for each cause, which has not asked the scheduler yet."""
    for job in range(1, 7):
        slurm.add(job, T, T + HOUR)
    slurm.import_into(hub)
    slurm.rows[1]["Account"] = "biology"
    slurm.rows[2]["End"] = T + 2 * HOUR
    slurm.rows[3]["AllocTRES"] = "cpu=8,node=1"
    del slurm.rows[4]
    slurm.add(7, T, T + HOUR, User="\x1b[31mbob")
    slurm.add(8, T, Timelimit="01:00:00")
    slurm.add(9, T, T + HOUR, "cpu=2,gres/gpu=1")
    sender = Sender(hub)
    sender.whole_job(9, T, T + HOUR, [held_gpu(kind=MIG, fraction=0.5)], gpus=0.5, gpus_confirmed=1)
    sender.whole_job(10, T, T + HOUR)
    sender.whole_job(11, T, T + HOUR / 2)
    slurm.add(11, T, T + HOUR)
    slurm.save()
    hub.stop()
    hub.options["env"] = slurm.env
    hub.arguments += ("--ask-every", "3s")
    return hub


@pytest.fixture
def ready(differing, run_sql):
    """Started, and kept from closing the open runs by itself."""
    run_sql(differing, "DELETE FROM open_runs")
    differing.start_again()
    differing.wait_job(8)
    return differing


def test_each_difference_has_its_cause_and_is_corrected_if_it_can_be(ready):
    comparison = reconcile(ready, *NOVEMBER)
    remaining = {"5": "purged", "8": "runaway", "9": "gpu-parts", "10": "unknown"}
    assert causes(comparison) == {"2": "owner", "3": "times", "4": "size", "7": "missing",
                                  "11": "open", **remaining}
    left = {one["id"] for one in comparison["differences"] if not one["corrected"]}
    assert left == set(remaining)
    assert (comparison["scheduler"], comparison["hub_before"], comparison["hub"]) == (
        tally(9, 44, 1), tally(10, 19, 0.5), tally(11, 30, 0.5))
    assert pick(usage(ready, period="2024-11")["total"], "jobs", "cpu_hours_held") == (11, 30)
    size, = (one for one in comparison["differences"] if one["id"] == "4")
    assert (size["scheduler"]["cpu_hours"], size["hub"]["cpu_hours"]) == (8, 2)
    assert not comparison["agrees"] and causes(reconcile(ready, *NOVEMBER)) == remaining
    check_sums(ready)

    document = closed(ready.json("/api/v1/openapi.json"))
    jsonschema.validate(comparison, document["components"]["schemas"]["Comparison"],
                        jsonschema.Draft202012Validator,
                        resolver=jsonschema.RefResolver.from_schema(document))


def test_another_count_of_gpus_with_no_type_is_corrected(start_asking, slurm):
    row = slurm.add(1, T, T + HOUR, "cpu=2,gres/gpu=1")
    hub = start_asking(slurm)
    slurm.import_into(hub)
    row["AllocTRES"] = "cpu=2,gres/gpu=4,node=1"
    slurm.save()
    comparison = reconcile(hub, *NOVEMBER)
    assert causes(comparison) == {"1": "size"}
    assert comparison["scheduler"] == comparison["hub"] == tally(1, 2, 4)


def test_the_text(ready):
    text = jobgauge("reconcile", *NOVEMBER, "--hub", ready.url).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[:6] == ["From 2024-11-01 00:00 to 2024-12-01 00:00 (UTC)", "",
                         "SIDE JOBS CPU-HOURS GPU-HOURS", "Slurm 9 44.000 1.000",
                         "Hub 11 30.000 0.500", "Hub, before corrections 10 19.000 0.500"]
    assert "Corrected, 1 run (missing): the hub had no record of the run." in lines
    assert "8 alice physics 2024-11-30 14:00 running 20.000 0.000 ended 2.000 0.000" in lines
    assert "\x1b" not in text and "No difference" not in text


def test_jobs_across_the_ends_of_the_period_count_by_their_part(start_asking, slurm, now):
    slurm.add(1, T - 40 * DAY, T + 40 * DAY)
    slurm.add(2, T, T + 20 * HOUR, Suspended="10:00:00")
    slurm.add(3, T + 10 * HOUR, T + 11 * HOUR)
    slurm.add(4, T, T)
    slurm.add(5, T, to=[slurm.rows, slurm.queue])
    hub = start_asking(slurm)
    comparison = reconcile(hub, *NOVEMBER)
    assert comparison["scheduler"] == comparison["hub"] == tally(4, 2 * (720 + 5 + 10))
    assert usage(hub, period="2024-11")["total"]["cpu_hours_held"] == approx(2 * (720 + 5 + 10))
    assert jobgauge("reconcile", *NOVEMBER, "--hub", hub.url).stdout.endswith("\nNo difference.\n")


def test_what_runs_or_has_just_ended_is_no_difference(start_asking, slurm, now):
    hub = start_asking(slurm, "--ask-every", "12s")
    wait_until(slurm.calls)
    slurm.add(1, now - 100, to=[slurm.rows, slurm.queue])
    slurm.add(2, now - 100, now - 1)
    slurm.save()
    Sender(hub).sample(now, Part(1, now - 100).at(now), Part(3, now - 1).at(now))
    comparison = reconcile(hub)
    assert (comparison["differences"], comparison["hub"]["jobs"]) == ([], 2)


def test_gpus_that_only_the_nodes_count_and_times_that_cannot_be(start_asking, slurm, now):
    slurm.offer({"n1": "gpu:4"})
    slurm.write("scontrol", "#!/bin/sh\n")
    slurm.add(1, now - 100, now - 10)
    slurm.add(2, now - 100, now + 9 * DAY)
    hub = start_asking(slurm)
    Sender(hub).whole_job(1, now - 100, now - 10, gpus=1)
    assert causes(reconcile(hub)) == {"1": "uncounted", "2": "garbled"}


def test_gpus_that_cannot_be_counted_for_now_are_no_agreement(hub, start_asking, slurm):
    slurm.write("sinfo", "#!/bin/sh\necho Unable to contact slurm controller >&2\nexit 1\n")
    slurm.add(1, T, T + HOUR, "cpu=2,gres/gpu=1")
    asking, cause = start_asking(slurm), "sinfo ended with status 1: Unable to contact"
    comparison = reconcile(asking, *NOVEMBER)
    assert not comparison["agrees"] and cause in comparison["incomplete"] and cause in asking.log()
    text = jobgauge("reconcile", *NOVEMBER, "--hub", asking.url).stdout
    assert f"Incomplete: {cause}" in text and "No difference" not in text
    assert cause in jobgauge("import", *store_of(hub), "--since", T, "--until", T + DAY,
                             env=slurm.env).stderr
    slurm.offer({"n1": "gpu:4"})
    comparison = reconcile(asking, *NOVEMBER)
    assert pick(comparison, "agrees", "incomplete", "hub") == (True, None, tally(1, 2, 1))


def test_what_lsf_has_closed_and_forgotten_is_no_difference(start_asking, bjobs, now):
    bjobs.add(1, now - 100, now - 10)
    hub = start_asking(bjobs)
    hub.wait_job(1)
    bjobs.records.clear()
    bjobs.add(2, now - DAY, now - DAY + HOUR)
    comparison = reconcile(hub)
    assert (causes(comparison), comparison["agrees"]) == ({"2": "missing"}, True)
    assert (comparison["hub"], comparison["forgotten"]) == (tally(1, 2), tally(1, 0.05))


def test_another_cluster_on_the_same_hub_is_no_difference(start_asking, slurm):
    slurm.add(1, T, T + HOUR)
    hub = start_asking(slurm)
    Sender(hub, "w1").whole_job(1, T, T + HOUR, cluster="west")
    comparison = reconcile(hub, *NOVEMBER)
    assert comparison["agrees"] and comparison["hub"] == comparison["other_clusters"] == tally(1, 2)


def test_nor_is_one_whose_history_was_imported(start_asking, slurm):
    slurm.add(1, T, T + HOUR, hosts="w1", Cluster="west")
    hub = start_asking(slurm)
    slurm.import_into(hub)
    slurm.rows.clear()
    slurm.add(1, T, T + HOUR)
    slurm.save()
    comparison = reconcile(hub, *NOVEMBER)
    assert comparison["agrees"] and comparison["hub"] == comparison["other_clusters"] == tally(1, 2)


def test_many_differences_are_all_counted_and_corrected(start_asking, slurm):
    for job in range(5200):
        slurm.add(job + 1, T - job * 60, T - job * 60 + 36)
    hub = start_asking(slurm, "--ask-every", "5s")
    text = jobgauge("reconcile", *NOVEMBER, "--hub", hub.url, timeout=300).stdout
    assert "Corrected, 5200 runs (missing)" in text and "\nand 200 more\n" in text
    slurm.rows.clear()
    slurm.save()
    text = jobgauge("reconcile", *NOVEMBER, "--hub", hub.url, timeout=300).stdout
    assert "Left, 5200 runs (purged)" in text


def test_a_hub_that_is_killed_meanwhile_counts_nothing_twice(start_asking, slurm):
    for job in range(30):
        slurm.add(job + 1, T - job * DAY, T - job * DAY + HOUR)
    hub = start_asking(slurm, "--ask-every", "10s")
    reply = request(hub, "/api/v1/reconcile?period=2024-11", "POST")
    number, = json.loads(reply.text)["comparisons"]
    wait_until(lambda: len(hub.jobs()) > 1)
    hub.kill()
    hub.start_again()
    wait_until(lambda: hub.json(f"/api/v1/reconcile/{number}")["state"] == "finished", 60)
    comparison = hub.json(f"/api/v1/reconcile/{number}")
    assert (comparison["scheduler"], len(comparison["differences"])) == (tally(30, 60), 30)


def test_requests_wait_their_turn_and_leave_the_scheduler_a_rest(start_asking, slurm):
    hub = start_asking(slurm, "--ask-every", "30s")
    statuses = [request(hub, "/api/v1/reconcile?period=2024-11", "POST").status for _ in range(10)]
    assert statuses == [202] * 8 + [429] * 2

    def windows():
        return [call["time"] for call in slurm.calls()
                if call["until"] < T + DAY and call["states"] != "R,S"]
    wait_until(lambda: len(windows()) >= 4, 60)
    assert all(later - earlier > 1 for earlier, later in zip(windows(), windows()[1:]))


def test_findings_are_cleared_away_after_an_hour(start_asking, slurm, run_sql):
    slurm.add(1, T, T + HOUR)
    hub = start_asking(slurm)
    reconcile(hub, *NOVEMBER)
    run_sql(hub, f"UPDATE comparisons SET finished = finished - {HOUR + 1}")
    wait_until(lambda: request(hub, "/api/v1/reconcile/1").status == 404)
    assert int(run_sql(hub, "SELECT count(*) FROM compared")) == 0


def test_failures_name_their_cause(hub, start_asking, slurm):
    assert "no scheduler to compare" in jobgauge("reconcile", "--hub", hub.url, status=1).stderr
    slurm.failures["sacct"] = "Problem talking to the database"
    url = start_asking(slurm).url
    for options, status, cause in [
            ((), 1, "cannot compare with Slurm: sacct ended with status 1: Problem talking"),
            (("--period", "2999"), 2, "has not begun"), (("--period", "whenever"), 2, "whenever"),
            (("--until", "1d"), 2, "where the period begins"),
            (("--period", "2024", "--since", "1d"), 2, "not both")]:
        assert cause in jobgauge("reconcile", "--hub", url, *options, status=status).stderr


def test_it_is_for_admins(start_asking, slurm):
    hub = start_asking(slurm, "--access", "token", *ROLES)
    for headers, statuses in [(bearer(new_token(hub, "chief")), (202, 200)),
                              (bearer(new_token(hub, USER)), (403, 403)), ({}, (401, 401))]:
        assert (request(hub, "/api/v1/reconcile", "POST", headers).status,
                request(hub, "/api/v1/reconcile/1", "GET", headers).status) == statuses


def test_a_public_hub_lets_no_stranger_put_the_scheduler_to_work(start_asking, slurm):
    hub, stranger = start_asking(slurm, "--public"), {"Host": "hub.example"}
    for headers, status in [(stranger, 403), ({"Origin": "https://other.example"}, 403),
                            (bearer(new_token(hub, USER)), 403),
                            ({**stranger, **bearer(new_token(hub, "billing", "--all"))}, 202)]:
        assert request(hub, "/api/v1/reconcile?since=1h", "POST", headers).status == status
    assert request(hub, "/api/v1/reconcile/1", "GET", stranger).status == 200
    assert reconcile(hub)["agrees"]
