"""A service of --jobs-under has one name on all nodes."""
import time

from support.messages import ENDS, SAMPLE, Part, Sender


def test_a_service_on_many_nodes_is_one_run_on_each(hub):
    start, count = int(time.time()) - 100, 40
    nodes = [(Sender(hub, f"n{number}"), Part("sshd.service", start, manager="cgroup"))
             for number in range(count)]
    for kind, now in ((SAMPLE, start + 10), (ENDS, start + 20)):
        nodes[0][0].send(*(sender.message(kind, now, [part.at(now, cpu_seconds=now - start)])
                           for sender, part in nodes))
    records = sorted(hub.jobs(), key=lambda record: record["run"])
    assert [(record["run"], record["nodes"], record["cpu_seconds"]) for record in records] == [
        (number + 1, [f"n{number}"], 20) for number in range(count)]
