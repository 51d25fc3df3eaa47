"""The agent's way to the hub: the spool, the token, TLS, and either side going away."""
import json
import resource
import socket
import struct
import time
import zlib

import pytest

from support.gpus import Card, Gpus, Process
from support.hub import Hub
from support.meters import rail, traffic
from support.programs import jobgauge, wait_until
from support.relay import ENDS, SAMPLE, Relay
from support.tls import make_certificate


@pytest.fixture
def nowhere():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def run_job(node, agent, jobid, seconds=5, **options):
    job = node.slurm_job(jobid, user_seconds=seconds, system_seconds=0, **options)
    agent.wait_for(lambda metrics: metrics.find("job_info", jobid=jobid, account="physics"))
    job.remove()
    agent.wait_for(lambda metrics: str(jobid) not in metrics.jobs())


def wait_logged(server, text):
    wait_until(lambda: text in server.log(), what=text)


def wait_spooled(hub, text):
    spool = hub.data.parent / "spool/n1"
    wait_until(lambda: any(text in file.read_bytes() for file in spool.glob("*.ends.v1")))


def test_data_waits_for_the_hub_and_outlives_a_killed_agent(node, hub):
    with hub.agent(node) as agent:
        agent.wait_for(lambda metrics: metrics.value("uplink_up") == 1)
        hub.kill()
        run_job(node, agent, 1, variables={"SLURM_JOB_NAME": "unsent"})
        wait_spooled(hub, b"unsent")
        metrics = agent.wait_for(lambda metrics: metrics.value("uplink_failures_total") > 1)
        assert metrics.value("uplink_up") == 0 and metrics.value("spool_queued_bytes") > 0
        assert agent.log().count("cannot send to the hub at " + hub.url) == 1
        agent.kill()
    with hub.agent(node) as agent:
        wait_logged(agent, "cannot send")
        hub.start_again()
        assert hub.wait_ended(1)["cpu_seconds"] == 5
        metrics = agent.wait_for(lambda metrics: metrics.value("spool_queued_bytes") == 0)
    assert metrics.total("spool_dropped_total") == 0
    assert metrics.value("agent_cpu_seconds_total") > 0
    assert metrics.value("agent_memory_resident_bytes") > 1e6


def test_a_job_is_one_run_over_restarts_of_the_agent(any_node, hub):
    with hub.agent(any_node) as agent:
        job = any_node.slurm_job(1, user_seconds=10, system_seconds=0)
        hub.wait_job(1, lambda record: record["cpu_seconds"] == 10)
        agent.kill()
    with hub.agent(any_node, "--interval", "1h"):
        job.set(user_seconds=20)
    assert hub.job(1)["cpu_seconds"] == 20, "SIGTERM sends a last sample"
    with hub.agent(any_node):
        job.set(user_seconds=30)
        job.remove()
        record = hub.wait_job(1, lambda record: record["end"] and record["cpu_seconds"] >= 30)
    assert (record["runs"], record["cpu_seconds"]) == (1, 30)
    assert record["wall_seconds"] < 120 and 0 < record["coverage"] <= 1


def test_lost_answers_and_repeats_change_nothing(node, hub):
    def every_other_answer_is_lost(post):
        status = post.forward(hub)
        return status if len(relay.posts) % 2 else None

    with Relay(every_other_answer_is_lost) as relay, hub.agent(node, via=relay.url) as agent:
        for jobid in 1, 2, 3:
            run_job(node, agent, jobid, seconds=jobid)
        hub.wait_ended(3)
    before = hub.jobs()
    assert sorted(record["cpu_seconds"] for record in before) == [1, 2, 3]
    assert {post.forward(hub) for post in relay.posts} == {204}
    assert hub.jobs() == before


def test_one_connection_carries_gzipped_batches_and_the_steady_clock(node, hub):
    node.slurm_job(1)
    with Relay(lambda post: post.forward(hub)) as relay:
        with hub.agent(node, "--hub-gzip", via=relay.url.replace("http://127.0.0.1", "localhost")):
            wait_until(lambda: len(relay.posts) >= 3)
    assert hub.job(1)["cpu_seconds"] == 4
    assert {post.headers["Content-Encoding"] for post in relay.posts} == {"gzip"}
    assert len({post.port for post in relay.posts}) == 1
    _, steady = relay.posts[-1].headers["Jobgauge-Clock"].split()
    assert 0 < time.clock_gettime(time.CLOCK_BOOTTIME) - float(steady) < 60


def test_a_wrong_clock_on_the_node_makes_no_wrong_times(node, hub):
    """The relay moves each message's wall clock back by a year more than the one before."""
    jumps = []

    def shift(frame):
        for at in range(12, min(len(frame) - 8, 80)):
            seconds, = struct.unpack_from("<d", frame, at)
            if abs(seconds - time.time()) < 600:
                jumps.append(seconds - (len(jumps) + 1) * 365 * 86400)
                payload = frame[12:at] + struct.pack("<d", jumps[-1]) + frame[at + 8:]
                return frame[:8] + struct.pack("<I", zlib.crc32(frame[:8] + payload)) + payload
        return frame

    def with_wrong_clock(post):
        post.sent = b"".join(shift(frame) for _, frame in post.frames)
        return post.forward(hub)

    start = time.time()
    with Relay(with_wrong_clock) as relay, hub.agent(node, via=relay.url):
        job = node.slurm_job(1)
        hub.wait_job(1)
        job.remove()
        record = hub.wait_ended(1)
    assert len(jumps) >= 2
    assert start - 1 <= record["start"] <= record["end"] <= time.time() + 1


def test_a_token_that_is_missing_and_then_wrong_loses_nothing(node, hub, tmp_path):
    token = tmp_path / "token"
    with hub.agent(node, "--token-file", token) as agent:
        wait_logged(agent, f"cannot read the token file {token}")
        token.write_text("wrong\n")
        run_job(node, agent, 1)
        wait_logged(agent, "must be a copy of its agent.token")
        assert hub.jobs() == []
        token.write_text(hub.token_file.read_text().strip() + "\r\n")
        assert hub.wait_ended(1)["cpu_seconds"] == 5


def test_the_agent_fails_over_to_the_next_hub(node, hub, nowhere):
    node.slurm_job(1)
    with Relay(lambda post: 503) as busy:
        with hub.agent(node, "--hub", busy.url, "--hub", hub.url, via=nowhere):
            hub.wait_job(1)
    assert len(busy.posts) == 1


def test_a_refused_end_holds_up_no_other_and_is_kept(node, hub):
    def refuse(post):
        if sum(kind == SAMPLE for kind, _ in post.frames) > 1:
            return 413
        poisoned = any(kind == ENDS and b"poison" in frame for kind, frame in post.frames)
        return 400 if poisoned else post.forward(hub)

    with Relay(lambda post: 503) as relay:
        with hub.agent(node, via=relay.url) as agent:
            run_job(node, agent, 1, variables={"SLURM_JOB_NAME": "poison"})
            run_job(node, agent, 2)
            wait_until(lambda: len(relay.posts[-1].frames) > 4)
            relay.decide = refuse
            hub.wait_ended(2)
            metrics = agent.wait_for(lambda metrics: metrics.value("spool_refused_bytes"))
            assert metrics.total("spool_dropped_total") == 0
            assert "refuses jobs' final records" in agent.log()
    with hub.agent(node):
        hub.wait_job(1, lambda record: record["end"] and record["cpu_seconds"] == 5)


def test_a_full_spool_thins_samples_and_keeps_every_total(node, hub):
    hub.stop()
    for jobid in range(100, 110):
        node.slurm_job(jobid)
    with hub.agent(node, "--spool-size", "16K", "--interval", "10ms") as agent:
        run_job(node, agent, 1, anon=300 << 20)
        dropped = agent.metrics().value("spool_dropped_total", kind="sample")
        agent.wait_for(lambda now: now.value("spool_dropped_total", kind="sample") > dropped + 20)
    assert agent.log().count("older samples are downsampled") == 1
    assert sum(file.stat().st_size for file in hub.data.parent.glob("spool/n1/*")) <= 16 << 10
    hub.start_again()
    with hub.agent(node):
        record = hub.wait_ended(1)
    assert (record["cpu_seconds"], record["memory_peak_bytes"]) == (5, 300 << 20)
    assert record["user"] == "alice" and record["coverage"] == pytest.approx(1, abs=0.01)


def test_data_flows_while_the_spool_cannot_be_written(node, hub):
    with hub.agent(node) as agent:
        # The log is a file too, and must stay below the limit.
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
        for jobid in range(100, 115):
            node.slurm_job(jobid)
        wait_logged(agent, "cannot write to the spool")
        hub.wait_job(114)
        run_job(node, agent, 1)
        assert hub.wait_ended(1)["cpu_seconds"] == 5
        assert agent.log().count("cannot write to the spool") == 1


def test_a_spool_serves_one_agent_of_each_host(node, hub, tmp_path):
    with hub.agent(node), hub.agent(node, name="n2"):
        second = jobgauge("agent", "--root", node, "--listen", "127.0.0.1:0", *hub.uplink(),
                          status=1)
    assert "another agent is using the spool" in second.stderr
    (tmp_path / "file").touch()
    result = jobgauge("agent", "--root", node, "--hub", hub.url, "--spool", tmp_path / "file",
                      status=1)
    assert "Not a directory; set --spool" in result.stderr
    assert "is not an address" in jobgauge("agent", "--root", node, "--hub", "ftp://n1",
                                           status=2).stderr


def test_tls_is_verified_with_the_hubs_name(node, tmp_path):
    certificate, key = make_certificate(tmp_path)
    stranger, _ = make_certificate(tmp_path, "stranger")
    node.slurm_job(1)
    with Hub(tmp_path / "data", "--tls-cert", certificate, "--tls-key", key) as hub:
        by_name = hub.url.replace("127.0.0.1", "localhost")
        for url, trust, complaint in [
                (hub.url, [], "certificate is not accepted"),
                (hub.url, ["--hub-ca", stranger], "certificate is not accepted"),
                (by_name, ["--hub-ca", certificate], "not accepted for localhost"),
                (hub.url.replace("https", "http"), [], "is it an https:// address?")]:
            assert complaint in jobgauge("jobs", "--hub", url, *trust, status=1).stderr
        with hub.agent(node, "--hub-ca", stranger) as agent:
            wait_logged(agent, "certificate is not accepted")
            stranger.write_text(certificate.read_text())
            wait_logged(agent, "sending to the hub")
        trust = "--hub-ca", certificate, "--hub-name", "127.0.0.1"
        with hub.agent(node, *trust, via=by_name) as agent:
            agent.wait_for(lambda metrics: metrics.value("uplink_up") == 1)
            hub.kill()
            run_job(node, agent, 2)
            hub.start_again()
            agent.wait_for(lambda metrics: metrics.value("spool_queued_bytes") == 0)
        listed = jobgauge("jobs", "--json", "--hub", hub.url, "--hub-ca", certificate).stdout
    assert {record["id"] for record in json.loads(listed)} == {"1", "2"}


def test_commands_say_in_one_line_what_is_wrong_with_the_hub(hub, nowhere):
    for url, complaint in [(nowhere, f"cannot reach the hub at http://{nowhere}: no connection"),
                           (hub.url.replace("http", "https"), "cannot reach the hub at https")]:
        line, = jobgauge("report", "1", "--hub", url, status=1).stderr.splitlines()
        assert complaint in line
    assert jobgauge("jobs", "--json", env={"JOBGAUGE_HUB": f"{nowhere}, {hub.url}/"}).stdout


def test_samples_bring_gpu_use_traffic_and_the_node_itself(node, hub, tmp_path):
    gpus, port = Gpus(tmp_path, Card(utilization=60)), rail(node, transmit=4000, receive=8000)
    job = node.slurm_job(1, variables={"SLURM_JOB_GPUS": "0"})
    with gpus.change():
        gpus[0].processes = [Process(job.pid)]
    with hub.agent(node, env=gpus.env):
        hub.wait_job(1, lambda record: record["transmit_bytes"] == 0 and record["gpu_utilization"])
        port.set(traffic(4400, 8000))
        record = hub.wait_job(1, lambda record: record["transmit_bytes"])
    assert (record["transmit_bytes"], record["receive_bytes"]) == (400, 0)
    assert (record["gpus"], record["gpu_utilization"]) == (1, pytest.approx(0.6))
    names = {series["name"] for series in hub.json("/api/v1/jobs/1/series")["series"]}
    assert {"cpus_busy", "memory_used_bytes", "gpu_utilization"} <= names
    assert "mlx5_0:1" in hub.get("/api/v1/nodes/n1") and gpus[0].uuid in hub.get("/api/v1/nodes/n1")
