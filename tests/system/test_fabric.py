"""Real traffic between two soft RoCE devices, and real processes' IO, on a real kernel."""
import json

from support.node import MIB

MESSAGES, SIZE = 200, 4096
RAILS = ["rxe0", "rxe1"]


def counts(metrics, what, device):
    return [metrics.value(f"fabric_{what}_total", device=device, direction=direction)
            for direction in ("transmit", "receive")]


def ping_pong(lab, server, client):
    """Returns the metrics once they show the kernel's own packet counts."""
    test = f"ibv_rc_pingpong -g 1 -n {MESSAGES} -s {SIZE}"
    lab.guest.run(f"{test} -d {server} &\n"
                  f"until {test} -d {client} 127.0.0.1; do kill -0 $!; sleep 0.2; done; wait $!")
    files = [f"/sys/class/infiniband/{rail}/ports/1/hw_counters/{name}_pkts"
             for rail in RAILS for name in ("sent", "rcvd")]
    return lab.agent.wait_for(lambda metrics: (
        [count for rail in RAILS for count in counts(metrics, "packets", rail)]
        == [int(count) for count in lab.guest.run("cat " + " ".join(files)).split()]))


def test_traffic_shows_on_its_rails(lab):
    start = lab.agent.wait_for(lambda metrics: metrics.find("fabric_up"))
    assert [(labels["device"], labels["kind"], labels["interface"])
            for labels, _ in start.find("fabric_info")] == [
        ("rxe0", "roce", "roce0"), ("rxe1", "roce", "roce1")]

    across = ping_pong(lab, "rxe0", "rxe1")
    for rail in RAILS:
        for old, new in zip(counts(start, "bytes", rail), counts(across, "bytes", rail)):
            assert MESSAGES * SIZE < new - old < 2 * MESSAGES * SIZE

    within = ping_pong(lab, "rxe1", "rxe1")
    assert counts(within, "packets", "rxe0") == counts(across, "packets", "rxe0")
    assert counts(within, "packets", "rxe1")[0] > counts(across, "packets", "rxe1")[0] + MESSAGES

    lines = lab.guest.run("jobgauge fabric --json --count 2 --interval 200ms").splitlines()
    assert [[line["device"], line["transmit_packets"], line["receive_packets"]]
            for line in map(json.loads, lines)] == [
        [rail, *counts(within, "packets", rail)] for rail in RAILS] * 2


def test_the_io_of_processes_that_have_ended(lab):
    """Two dd wrote 80 MiB, a fifth of it to tmpfs, where the cgroup's counter does not see it."""
    def written(metrics):
        return metrics.value("job_io_bytes_total", jobid=lab.jobs["files"].id, direction="write")
    metrics = lab.agent.wait_for(lambda metrics: (written(metrics) or 0) >= 80 * MIB)
    assert written(metrics) < 81 * MIB
