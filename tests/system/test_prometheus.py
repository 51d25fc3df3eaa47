"""Debian's Prometheus scrapes the agent on loopback."""
import contextlib
import json
import socket
import subprocess
import urllib.parse

import pytest

from support.gpus import GIB, Card, Gpus, Process
from support.node import MIB
from support.programs import OPENER, Agent, wait_until
from support.tls import make_certificate

NAME = 'say "hi" \\ é'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextlib.contextmanager
def prometheus(folder, url, **scrape_settings):
    """Yields a function from a query to its (labels, value) pairs."""
    target = urllib.parse.urlsplit(url)
    config = folder / "prometheus.yml"
    config.write_text(json.dumps({
        "global": {"scrape_interval": "1s"},
        "scrape_configs": [{"job_name": "jobgauge", "scheme": target.scheme,
                            "static_configs": [{"targets": [target.netloc]}], **scrape_settings}]}))
    address = f"127.0.0.1:{free_port()}"
    process = subprocess.Popen(
        ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder / 'tsdb'}",
         f"--web.listen-address={address}", "--log.level=warn"], env={"PATH": "/usr/bin"})

    def query(text):
        assert process.poll() is None, "Prometheus has ended"
        try:
            with OPENER.open(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}",
                             timeout=20) as reply:
                return [(row["metric"], float(row["value"][1]))
                        for row in json.load(reply)["data"]["result"]]
        except OSError:  # it is still starting
            return []

    try:
        yield query
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def busy(node, tmp_path):
    """A Slurm job that uses a GPU, and an LSF job. Returns the first, and the driver."""
    job = node.slurm_job(7, variables={"SLURM_JOB_NAME": NAME, "SLURM_JOB_GPUS": "0"},
                         user_seconds=30, system_seconds=1.5, anon=300 * MIB)
    node.lsf_job("42[2]", user="bob", user_seconds=8, system_seconds=0.25)
    return job, Gpus(tmp_path, Card(utilization=80, processes=[Process(job.pid, GIB, 80)]), Card())


def test_prometheus_gets_right_numbers(node, busy, tmp_path):
    job, gpus = busy
    with Agent(node, env=gpus.env) as agent, prometheus(tmp_path, agent.url) as query:
        def by_user(series):
            rows = query(f"sum by (user) ({series} * on (jobid) group_left (user) "
                         "jobgauge_job_info)")
            return {labels.get("user"): value for labels, value in rows}

        wait_until(lambda: by_user("jobgauge_job_gpu_utilization_ratio") == {"alice": 0.8}, 90)
        wait_until(lambda: by_user("jobgauge_job_cpu_seconds_total") == {"alice": 31.5,
                                                                         "bob": 8.25})
        assert by_user("jobgauge_job_memory_used_bytes") == {"alice": 300 * MIB, "bob": 100 * MIB}
        (labels, _), = query('jobgauge_job_info{manager="slurm"}')
        assert labels["name"] == NAME

        job.set(user_seconds=40)
        wait_until(lambda: by_user("jobgauge_job_cpu_seconds_total")["alice"] == 41.5)
        job.remove()
        wait_until(lambda: by_user("jobgauge_job_cpu_seconds_total") == {"bob": 8.25})


def test_prometheus_scrapes_with_tls_and_a_token(node, busy, tmp_path):
    certificate, key = make_certificate(tmp_path)
    token = tmp_path / "token"
    token.write_text("secret\n")
    with Agent(node, "--tls-cert", certificate, "--tls-key", key,
               "--read-token-file", token) as agent:
        with prometheus(tmp_path, agent.url, tls_config={"ca_file": str(certificate)},
                        authorization={"credentials_file": str(token)}) as query:
            wait_until(lambda: query("count(jobgauge_job_cpus)") == [({}, 2)], 90)


def test_promtool_accepts_the_metrics(node, busy):
    with Agent(node, env=busy[1].env) as agent:
        metrics = agent.wait_for(lambda metrics: metrics.find("job_gpu_utilization_ratio"))
    subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True, check=True)
