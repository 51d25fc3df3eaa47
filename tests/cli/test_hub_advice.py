"""Advice on what the hub has pieced together."""
import time

import pytest

from support.messages import Part, Sender

T = int(time.time()) - 500
GIB = 1 << 30


@pytest.mark.parametrize("end_seen", [True, False])
def test_nothing_is_cut_from_a_job_that_ended_while_its_agent_was_down(hub, end_seen):
    sender = Sender(hub)
    job = Part(1, T, cpus=4, node_cpus=64, memory_limit=64 * GIB, time_limit=86400).at(
        T + 100, cpu_seconds=100, memory_need=GIB, memory_charged=GIB, memory_cache=0)
    (sender.end if end_seen else sender.sample)(T + 100, job)
    sender.sample(T + 400)
    lines = [finding["rule"] for finding in hub.job(1)["advice"] if finding["suggestion"]]
    assert lines == ["cpu-serial", "memory-oversized", "time-oversized"] * end_seen
