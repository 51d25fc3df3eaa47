"""Lists, series, nodes and sums, and the OpenAPI document that describes them."""
import json
import time
import urllib.error

import jsonschema
import pytest

from support.messages import ENDS, HELD_NO, SAMPLE, Part, Sender, held_gpu, node_gpu, node_rail
from support.programs import wait_until

T = int(time.time()) - 7200


def refusal(hub, path):
    with pytest.raises(urllib.error.HTTPError) as caught:
        hub.get(path)
    return caught.value.code, json.load(caught.value)["error"]


def test_filters_orders_and_pages(hub):
    first, second = Sender(hub, "n1"), Sender(hub, "n2")
    first.whole_job(1, T, T + 900, account="bio", name="Fold 100%", cpu_seconds=1800)
    first.whole_job(2, T, T + 100, user="bob", cpu_seconds=0, energy_cpu=5)
    second.whole_job(3, T, T + 100, gpus=1, cpu_seconds=200,
                     gpu_devices=[held_gpu(measured=100, busy=0)])
    second.sample(T + 1100, Part(4, T + 1000, queue="long").at(T + 1100))

    def ids(**query):
        return "".join(record["id"] for record in hub.jobs(**query))
    assert ids() == ids(limit=1) == "4321"
    assert ids(sort="waste") == ids(sort="waste", limit=1) == "3241"
    assert (ids(sort="wall", limit=2)[0], ids(sort="energy")[0]) == ("1", "2")
    assert (ids(user="bob"), ids(account="bio"), ids(queue="long"), ids(node="n2")) == (
        "2", "1", "4", "43")
    assert (ids(state="RUNNING"), ids(state="ended,failed")) == ("4", "321")
    assert (ids(since=T + 500), ids(until=T + 1000), ids(since="1h")) == ("41", "321", "4")
    assert (ids(search="fold"), ids(search="%"), ids(search="3"), ids(user="' OR 1=1 --")) == (
        "1", "1", "3", "")


def test_what_is_idle_now_is_not_what_was_wasted(hub):
    sender = Sender(hub)
    sender.whole_job(9, T, T + 10, cpu_seconds=0)
    recovered = Part(1, T)

    def states(now, stalled):
        return [recovered.at(now, {"cpus_busy": 2.5, ("gpu_utilization", "0"): 0.75},
                             [held_gpu(measured=3000, busy=10)], cpu_seconds=20),
                stalled.at(now, {"cpus_busy": 0.5, ("gpu_utilization", "1"): 0,
                                 ("gpu_utilization", "2.1"): 0.5, ("gpu_utilization", "3"): 0},
                           [held_gpu("1", measured=100, busy=90), held_gpu("2.1", fraction=0.5),
                            held_gpu("3", held=HELD_NO, share=None)], cpu_seconds=190)]
    sender.sample(T + 3000, *states(T + 3000, Part(2, T + 2900, key=77)))
    # A restarted agent watches job 2 anew, and has no rate yet for job 3.
    sender.sample(T + 3010, *states(T + 3010, Part(2, T + 3005, key=77)), Part(3, T).at(T + 3010))
    assert [record["id"] for record in hub.jobs(sort="waste")][0] == "1"
    assert [(record["id"], record["cpus_idle_now"], record["gpus_idle_now"])
            for record in hub.jobs(sort="idle", limit=2)] == [
        ("2", 1.5, 1.25), ("1", 0, 0.25), ("3", None, None)]
    assert hub.job(9)["cpus_idle_now"] is None


@pytest.mark.parametrize("path, status, cause", [
    ("/api/v1/jobs/9", 404, "no record of job 9"), ("/api/v1/jobs/9/series", 404, "job 9"),
    ("/api/v1/jobs/%00", 400, "UTF-8"), ("/api/v1/jobs?user=%ff", 400, "UTF-8"),
    ("/api/v1/jobs?since=someday", 400, "someday"), ("/api/v1/jobs?limit=0", 400, "1 to 1000"),
    ("/api/v1/jobs?sort=size", 400, "waste"), ("/api/v1/jobs?page=x", 400, "next"),
    ("/api/v1/jobs?state=gone", 400, "cancelled"), ("/api/v1/usage?by=colour", 400, "gpu-model"),
    ("/api/v1/usage?since=1h&until=2h", 400, "empty"), ("/api/v1/nodes/n9", 404, "n9"),
    ("/api/v1/ingest", 405, "method"), ("/api/v2", 404, "route"),
])
def test_a_wrong_request_names_its_cause(hub, path, status, cause):
    code, text = refusal(hub, path)
    assert code == status and cause in text


def series(answer, name, node=None, device=None):
    found, = [line for line in answer["series"]
              if (line["name"], line["node"], line["device"]) == (name, node, device)]
    return found


def test_series_keep_their_values_peaks_and_gaps(hub):
    busy = [None if 200 <= step < 230 else 7.5 if step == 77 else step % 3 for step in range(400)]
    for node, utilization in (("n1", 0.25), ("n2", 0.75)):
        sender, job = Sender(hub, node), Part(1, T)
        sender.send(*(sender.message(SAMPLE, T + 10 * step, [job.at(
            T + 10 * step, {"cpus_busy": value, ("gpu_utilization", "0"): utilization})])
            for step, value in enumerate(busy, 1) if value is not None))
    full = hub.json("/api/v1/jobs/1/series")
    assert (full["start"], full["step"], full["points"]) == (T, 10, 400)
    assert series(full, "cpus_busy", "n1")["mean"] == busy
    assert series(full, "cpus_busy")["mean"] == [value and 2 * value for value in busy]
    assert set(series(full, "gpu_utilization")["mean"]) == {0.5, None}
    thin = series(hub.json("/api/v1/jobs/1/series?points=40"), "cpus_busy", "n2")
    assert (thin["peak"][7], thin["mean"][0], thin["mean"][19:24]) == (
        7.5, 0.9, [1, None, None, None, 1.1])
    zoomed = hub.json(f"/api/v1/jobs/1/series?since={T + 700}&until={T + 800}&node=n1")
    assert series(zoomed, "cpus_busy", "n1")["mean"] == busy[70:80]
    assert {line["node"] for line in zoomed["series"]} == {None, "n1"}


def test_series_age_out_and_records_stay(start_hub):
    hub = start_hub()
    sender, job = Sender(hub), Part(1, T)
    sender.send(*(sender.message(SAMPLE, T + step, [job.at(T + step, {"cpus_busy": 1})])
                  for step in range(10, 3000, 10)),
                sender.message(ENDS, T + 3000, [job.at(T + 3000, cpu_seconds=3000)]))
    assert hub.json("/api/v1/jobs/1/series")["series"]

    def gone_for_good():
        for keep in ("1h", "90d"):
            hub.stop()
            hub.arguments += ("--keep-series", keep)
            hub.start_again()
            time.sleep(1.2 if keep == "1h" else 0)
        return hub.json("/api/v1/jobs/1/series")["outline"]
    wait_until(gone_for_good)
    line, = hub.json("/api/v1/jobs/1/series")["series"]
    assert (line["node"], line["mean"]) == (None, [1] * 25)
    assert hub.job(1)["cpu_seconds"] == 3000


@pytest.fixture
def cluster(start_hub):
    hub, now = start_hub("--energy-price", "1"), time.time()
    for name in ("n1", "n2"):
        sender = Sender(hub, name, 1, gpus=[node_gpu("0"), node_gpu("1")], rails=[node_rail()])
        job = Part(1, now - 100, gpus=1, array_id="5", array_index=1, energy_gpu=9)
        values = {"cpus_busy": 1.5, ("gpu_utilization", "0"): 0.5}
        sender.sample(now, job.at(now, values, [held_gpu(measured=100, busy=0)], cpu_seconds=1),
                      series=values, held_cpus=2, held_gpus=1)
    return hub


def test_nodes_and_the_clusters_sums(cluster):
    page = cluster.json("/api/v1/nodes?limit=1")
    assert [node["name"] for node in page["nodes"]] == ["n1"]
    assert cluster.json(f"/api/v1/nodes?page={page['next']}")["nodes"][0]["gpus"] == [
        {"gpu": "0", "up": True, "held": True, "utilization": 0.5},
        {"gpu": "1", "up": True, "held": False, "utilization": None}]
    assert [job["id"] for job in cluster.json("/api/v1/nodes/n2")["jobs"]] == ["1"]
    sums = cluster.json("/api/v1/cluster")
    assert (sums["resources"]["gpus"], sums["gpus_busy"], sums["running_jobs"]) == (
        {"capacity": 4, "allocated": 2}, 1, 1)
    metrics = cluster.metrics()
    assert metrics.value("cluster_resource_allocated", resource="cpus") == 4
    assert metrics.value("cluster_jobs", state="running") == 1
    assert metrics.value("hub_batches_total", result="taken") == 2
    mesos = cluster.json("/metrics/snapshot?timeout=5secs")
    assert [mesos[f"master/{key}"] for key in ("gpus_total", "gpus_percent", "mem_total")] == [
        4, 0.5, 128 << 10]
    assert refusal(cluster, "/metrics/snapshot?timeout=soon")[0] == 400
    wait_until(lambda: any(line["name"] == "cpus_busy" and 3 in line["mean"] for line in
                           cluster.json("/api/v1/cluster/series?since=1m")["series"]))


def closed(schema):
    """The same schema, but allowing no field that it does not name."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: closed(value) for key, value in schema.items()}
    return {**schema, "additionalProperties": False} if "required" in schema else schema


def test_the_openapi_document_holds_for_the_real_replies(cluster):
    document = closed(cluster.json("/api/v1/openapi.json"))
    resolver = jsonschema.RefResolver.from_schema(document)
    checked = 0
    for path, methods in document["paths"].items():
        reply = methods.get("get", {}).get("responses", {}).get("200", {})
        # test_reconcile.py has a comparison to check.
        if "application/json" not in reply.get("content", {}) or "{number}" in path:
            continue
        for subject, query in (("1", ""), ("5", "?detail=true&since=1h")):
            address = path.replace("{id}", subject).replace("{name}", "n1") + query
            jsonschema.validate(cluster.json(address),
                                reply["content"]["application/json"]["schema"],
                                jsonschema.Draft202012Validator, resolver=resolver)
        checked += 1
    assert checked >= 9
