"""The dashboard's queries and the alert rules, on a Prometheus that scrapes an agent and a hub."""
import json
import re
import subprocess
import urllib.parse

import pytest
import yaml

from support.gpus import GIB, Card, Gpus, Process
from support.hub import Hub
from support.meters import acpi_meter, add_rails_and_packages
from support.node import Node
from support.programs import REPOSITORY, wait_until
from test_prometheus import prometheus

ALERTS = REPOSITORY / "packaging/prometheus/alerts.yml"
RULES = {rule["alert"]: rule["expr"] for group in yaml.safe_load(ALERTS.read_text())["groups"]
         for rule in group["rules"]}
DASHBOARD = json.loads((REPOSITORY / "packaging/grafana/dashboard.json").read_text())


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    """Job 7 of alice uses its GPU, job 8 of bob leaves its own idle, and job 9 uses job 7's."""
    folder = tmp_path_factory.mktemp("dashboard")
    node = Node(folder / "node")
    add_rails_and_packages(node)
    acpi_meter(node)
    busy = node.slurm_job(7, variables={"SLURM_JOB_GPUS": "0"})
    node.slurm_job(8, user="bob", variables={"SLURM_JOB_GPUS": "1"})
    intruder = node.slurm_job(9, user="bob")
    processes = [Process(busy.pid, GIB, 70), Process(intruder.pid, GIB, 10)]
    gpus = Gpus(folder, Card(utilization=80, processes=processes), Card())
    with Hub(folder / "data") as hub, hub.agent(node, env=gpus.env) as agent:
        targets = [urllib.parse.urlsplit(server.url).netloc for server in (agent, hub)]
        with prometheus(folder, agent.url, static_configs=[{"targets": targets}]) as ask:
            yield ask


def wait_for_data(query, expressions):
    empty = list(expressions)

    def none_is_empty():
        empty[:] = [expression for expression in empty if not query(expression)]
        return not empty
    try:
        wait_until(none_is_empty, 90)
    finally:
        assert empty == []


def as_grafana_asks(expression, user=".*"):
    return (expression.replace("$__rate_interval", "1m").replace("$node", ".*")
            .replace("$user", user))


def test_every_query_of_the_dashboard_returns_data(query):
    panels = {panel["title"]: panel for panel in DASHBOARD["panels"]}
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(targets) > 20
    wait_for_data(query, [as_grafana_asks(target["expr"]) for target in targets])
    for target in targets:
        labels, _ = query(as_grafana_asks(target["expr"]))[0]
        assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels), target
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert label in query(series)[0][0]
    assert query(as_grafana_asks(panels["GPUs busy"]["targets"][0]["expr"], "alice")) == [
        ({"jobid": "7", "user": "alice"}, 0.7)]


def test_promtool_accepts_the_rules():
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)


def test_the_rules_watch_real_series_and_hold_for_just_what_is_wrong(query):
    series = {selector for expression in RULES.values()
              for selector in re.findall(r"\b(?:jobgauge_\w+|up\b)(?:{.*?})?", expression)}
    wait_for_data(query, [*series, RULES["JobgaugeGpuHeldIdle"], RULES["JobgaugeGpuTrespass"]])
    holding = {name: [(labels.get("jobid"), labels.get("user")) for labels, _ in rows]
               for name, expression in RULES.items() if (rows := query(expression))}
    assert holding == {"JobgaugeGpuHeldIdle": [("8", "bob")], "JobgaugeGpuTrespass": [("9", "bob")]}
