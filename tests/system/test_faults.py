"""Faults around a real agent and a real hub. Each test ends by comparing totals with the truth."""
import contextlib
import socket
import time
import urllib.error

import pytest

from support.faults import Cable, Clock, SmallDisk, address_of, long_uptime, no_descriptors
from support.hub import Hub
from support.programs import jobgauge, wait_until

DAY = 86400


class Work:
    """Runs jobs on a node, and knows the CPU time of each run."""

    def __init__(self, node):
        self.node, self.truth, self.runs = node, {}, {}
        self.began = time.time()

    def agent(self, hub, **options):
        return hub.agent(self.node, "--no-scheduler-commands", **options)

    def start(self, jobid, agent=None, run=1):
        job = self.node.slurm_job(jobid, user_seconds=0, system_seconds=0,
                                  variables={"SLURM_RESTART_COUNT": run - 1})
        self.runs[job] = (str(jobid), run)
        self.use(job, 1)
        if agent:
            agent.wait_for(lambda metrics: metrics.find("job_info", jobid=jobid, account="physics"))
        return job

    def use(self, job, more=100):
        seconds = self.truth[self.runs[job]] = self.truth.get(self.runs[job], job.jobid) + more
        job.set(user_seconds=seconds)

    def whole(self, agent, *jobids):
        for jobid in jobids:
            self.start(jobid, agent).remove()
            agent.wait_for(lambda metrics: str(jobid) not in metrics.jobs())

    def wait_known(self, hub, job):
        jobid, run = self.runs[job]
        hub.wait_job(jobid, lambda record: record["cpu_seconds"] == self.truth[jobid, run])

    def compare(self, hub, clock_error=0, **options):
        """Every run is over, is there once, has its own time, and is in the sums of usage once."""
        def recorded():
            return sorted(((job["id"], job["run"]), job["cpu_seconds"], job["state"], job["user"])
                          for job in hub.jobs())
        expected = sorted((run, seconds, "ended", "alice") for run, seconds in self.truth.items())
        with contextlib.suppress(AssertionError):
            wait_until(lambda: recorded() == expected, 40)
        assert recorded() == expected
        for job in hub.jobs():
            assert 0 <= job["wall_seconds"] <= time.time() - self.began + 1
            assert self.began - 1 + min(clock_error, 0) <= job["start"]
            assert job["end"] <= time.time() + 1 + max(clock_error, 0)
        row, = hub.json(f"/api/v1/usage?since={self.began - 3 * DAY:.0f}"
                        f"&until={self.began + 3 * DAY:.0f}")["rows"]
        assert row["jobs"] == len(self.truth)
        assert row["cpu_hours_used"] * 3600 == pytest.approx(sum(self.truth.values()), abs=0.1)
        jobgauge("store", "check", "--data", hub.data, **options)


@pytest.fixture
def work(node):
    return Work(node)


def wait_logged(server, text, timeout=20):
    wait_until(lambda: text in server.log(), timeout, repr(text))


def assert_warnings(server, *texts):
    """The log has one warning with each of these texts, and no other."""
    lines = [line for line in server.log().splitlines() if "warning: " in line]
    assert len(lines) == len(texts) and all(any(text in line for line in lines) for text in texts)


def wait_samples(agent, count=3):
    """While the hub is away: until so many more messages are in the spool."""
    for _ in range(count):
        queued = agent.metrics().value("spool_queued_bytes")
        agent.wait_for(lambda metrics: metrics.value("spool_queued_bytes") > queued)


def test_a_partition_that_swallows_an_answer_and_all_after_it(work, start_hub):
    hub = start_hub("--silent-after", "5s")
    with Cable(hub) as cable, work.agent(hub, via=cable.url) as agent:
        lasting, ending = work.start(1), work.start(2)
        work.wait_known(hub, lasting)
        work.wait_known(hub, ending)
        cable.cut_at_answer = True
        hub.wait_job(2, lambda record: record["state"] == "lost")
        work.use(lasting)
        work.use(ending)
        work.whole(agent, 3, 4)
        ending.remove()
        wait_logged(agent, "cannot send", 60)
        cable.mend()
        hub.wait_job(1, lambda record: record["state"] == "running")
        lasting.remove()
        work.compare(hub)
        assert hub.job(1)["coverage"] > 0.9
    assert_warnings(agent, f"cannot send to the hub at {cable.url}: no answer")
    assert_warnings(hub, "1 node has gone silent: n1")


def test_a_full_disk_under_the_hub(work, tmp_path):
    with SmallDisk(tmp_path / "data", "32m") as disk, \
            Hub(tmp_path / "data", preexec_fn=disk.enter) as hub:
        hub.token_file = disk.view / "agent.token"
        with work.agent(hub) as agent:
            lasting = work.start(1)
            work.whole(agent, 2)
            hub.wait_job(1)
            hub.wait_ended(2)
            disk.fill()
            wait_logged(agent, "cannot send")
            work.use(lasting)
            work.whole(agent, 3, 4)
            agent.wait_for(lambda metrics: metrics.value("uplink_failures_total") > 2)
            assert {job["id"] for job in hub.jobs()} == {"1", "2"}
            assert_warnings(hub, "disk is full")
            hub.kill()
            disk.fill()
            hub.start_again()
            assert {job["id"] for job in hub.jobs()} == {"1", "2"}
            disk.free()
            lasting.remove()
            work.compare(hub, preexec_fn=disk.enter)
        assert agent.log().count("disk is full") == 1


@pytest.mark.parametrize("from_the_start", [False, True], ids=["later", "from-the-start"])
def test_a_full_disk_under_the_spool_while_the_hub_is_away(work, hub, tmp_path, from_the_start):
    hub.stop()
    with SmallDisk(tmp_path / "spool", "256k") as disk:
        if from_the_start:
            disk.fill()
        with work.agent(hub, preexec_fn=disk.enter) as agent:
            lasting = work.start(1, agent)
            wait_samples(agent, 10)
            disk.fill()
            wait_logged(agent, "cannot write")
            work.use(lasting)
            work.whole(agent, 2, 3, 4)
            lasting.remove()
            wait_samples(agent)
            assert agent.metrics().value("spool_dropped_total", kind="ends") == 0
            if from_the_start:
                disk.free()
                wait_samples(agent)
            agent.kill()
        assert_warnings(agent, "cannot send", "No space left on device",
                        *[] if from_the_start else ["older samples are downsampled"])
        hub.start_again()
        with work.agent(hub, preexec_fn=disk.enter):
            work.compare(hub)


def flip_a_bit(data):
    return data[:40] + bytes([data[40] ^ 1]) + data[41:]


@pytest.mark.parametrize("queue, spoil", [
    ("ends", lambda data: data[:-9]),
    ("ends", flip_a_bit),
    ("samples", lambda data: bytes(len(data))),
], ids=["torn", "flipped-bit", "zeros"])
def test_a_damaged_spool_file(work, hub, tmp_path, queue, spoil):
    """A job whose final record is lost keeps the totals of its last sample, and the reverse."""
    hub.stop()
    with work.agent(hub) as agent:
        jobs = [work.start(jobid, agent) for jobid in (1, 2, 3)]
        for job in jobs:
            wait_samples(agent)
            job.remove()
        wait_samples(agent)
        agent.kill()
    file, = (tmp_path / "spool/n1").glob(f"*.{queue}.v1")
    file.write_bytes(spoil(file.read_bytes()))
    hub.start_again()
    with work.agent(hub) as agent:
        work.compare(hub)
        wait_until(lambda: not file.exists())
    assert_warnings(agent, f"{file.name} is cut short or damaged")


def test_a_node_reboots_in_mid_job_with_data_in_its_spool(work, hub):
    node = work.node
    node.write("proc/sys/kernel/random/boot_id", "first\n")
    with long_uptime() as uptime, work.agent(hub, preexec_fn=uptime.enter) as agent:
        jobs = [work.start(1), work.start(2)]
        for job in jobs:
            work.wait_known(hub, job)
        hub.stop()
        for job in jobs:
            work.use(job)
        work.whole(agent, 3)
        wait_samples(agent)
        agent.kill()
    for job in jobs:
        job.remove()
    node.write("proc/sys/kernel/random/boot_id", "second\n")
    hub.start_again()
    with work.agent(hub) as agent:
        requeued = work.start(1, agent, run=2)
        work.wait_known(hub, requeued)
        requeued.remove()
        work.compare(hub)
    assert hub.log().count("n1 has rebooted") == 1


@pytest.mark.parametrize("jump", [DAY, -DAY], ids=["ahead", "back"])
@pytest.mark.parametrize("where", ["node", "hub"])
def test_a_clock_jumps(work, start_hub, tmp_path, where, jump):
    clock = Clock(tmp_path / "clock")
    hub = start_hub(env=clock.env if where == "hub" else {})
    with work.agent(hub, env=clock.env if where == "node" else {}) as agent:
        lasting = work.start(1)
        work.wait_known(hub, lasting)
        wait_until(lambda: hub.json("/api/v1/cluster/series")["series"], what="the hub's upkeep")
        clock.set(jump)
        work.use(lasting)
        work.whole(agent, 2)
        work.wait_known(hub, lasting)
        lasting.remove()
        work.compare(hub, clock_error=jump if where == "hub" else 0)
        jumped = hub if where == "hub" else agent
        wait_logged(jumped, "jumped")
    assert_warnings(jumped, f"clock has jumped {'ahead' if jump > 0 else 'back'} by 1d")


def answers(server):
    with contextlib.suppress(urllib.error.URLError, ConnectionError):
        return server.get("/healthz")


@pytest.mark.parametrize("sent", [0, 30, 999], ids=["nothing", "in-the-head", "in-the-body"])
def test_stalled_clients_take_every_connection_of_the_hub(work, start_hub, sent):
    hub = start_hub("--max-connections", "16")
    upload = (f"POST /api/v1/ingest HTTP/1.1\r\nHost: hub\r\nContent-Length: 9999\r\n"
              f"Authorization: Bearer {hub.token_file.read_text().strip()}\r\n\r\nJG").encode()
    with contextlib.ExitStack() as clients:
        for _ in range(40):
            client = clients.enter_context(socket.create_connection(address_of(hub)))
            with contextlib.suppress(ConnectionError):
                client.sendall(upload[:sent])
        with work.agent(hub) as agent:
            work.whole(agent, 1, 2)
            wait_until(lambda: answers(hub))
            work.compare(hub)
    assert_warnings(hub, "limit of 16 connections")


def test_the_hub_runs_out_of_descriptors(work, hub):
    """One agent has its connection already; that of the other has to wait."""
    with work.agent(hub) as agent:
        lasting = work.start(1)
        work.wait_known(hub, lasting)
        with no_descriptors(hub):
            work.use(lasting)
            work.whole(agent, 2)
            agent.stop()
            with work.agent(hub) as agent:
                wait_logged(hub, "cannot accept")
                work.whole(agent, 3)
                lasting.remove()
                wait_samples(agent)
                agent.kill()
    with work.agent(hub):
        work.compare(hub)
    assert_warnings(hub, "descriptors have run out")


def test_the_agent_runs_out_of_descriptors(work, hub):
    with work.agent(hub) as agent:
        lasting, ending = work.start(1), work.start(2)
        work.wait_known(hub, lasting)
        work.wait_known(hub, ending)
        with no_descriptors(agent):
            work.use(lasting)
            work.use(ending)
            newcomer = work.start(3)
            time.sleep(1.5)  # for the agent to draw a wrong conclusion, if it will
            ending.remove()
            time.sleep(0.5)
            assert hub.job(1)["state"] == "running"
        work.use(newcomer)
        work.wait_known(hub, newcomer)
        hub.wait_job(3, lambda record: record["account"] == "physics")
        lasting.remove()
        newcomer.remove()
        work.compare(hub)
    assert_warnings(agent, "descriptors have run out")
