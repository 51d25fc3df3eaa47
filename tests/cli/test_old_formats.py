"""A database and a spool of each released format, which every later release must open.

    PYTHONPATH=tests /usr/bin/python3 tests/cli/test_old_formats.py tests/data/formats-N.tar.xz

saves those of the current build. A released one is never made again.
"""
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.hub import Hub
from support.messages import ENDS, SAMPLE, Part, Sender, held_gpu
from support.node import Node
from support.programs import REPOSITORY, jobgauge

T = 1_750_000_000
OPTIONS = ["--keep-series", "36500d", "--time-zone", "UTC"]


@pytest.mark.parametrize("archive", sorted((REPOSITORY / "tests/data").glob("formats-*.tar.xz")),
                         ids=lambda archive: archive.name)
def test_an_earlier_database_and_spool(archive, tmp_path, node):
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    with Hub(tmp_path / "data", *OPTIONS) as hub, hub.agent(node):
        record = hub.job(1)
        assert [record[key] for key in ("user", "cpu_seconds", "gpu_utilization")] == [
            "alice", 3600, 0.5]
        assert hub.json("/api/v1/usage?period=2025-06")["total"]["cpu_hours_used"] == 1
        assert hub.json("/api/v1/jobs/1/series")["series"][0]["mean"] == [1.5] * 240
        assert hub.wait_ended(2)["cpu_seconds"] == 4
    jobgauge("store", "check", "--data", hub.data)


def save(archive, folder):
    with Hub(folder / "data", *OPTIONS) as hub:
        sender, job = Sender(hub, "n0"), Part(1, T, gpus=1)
        sender.send(*(sender.message(SAMPLE, T + step, [job.at(T + step, {"cpus_busy": 1.5})])
                      for step in range(10, 2401, 10)),
                    sender.message(ENDS, T + 2400, [job.at(
                        T + 2400, None, [held_gpu(measured=2400, busy=1200)], cpu_seconds=3600)]))
    node = Node(folder / "node")
    job = node.slurm_job(2)
    with hub.agent(node) as agent:
        agent.wait_for(lambda metrics: metrics.find("job_info", jobid=2, user="alice"))
        job.remove()
        agent.wait_for(lambda metrics: not metrics.jobs())
    subprocess.run(["tar", "-cJf", archive, "-C", folder, "--owner=0", "--group=0",
                    "data/jobgauge.db", "spool"], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        save(sys.argv[1], Path(scratch))
