"""What the hub takes, what it refuses, and what survives."""
import gzip
import resource
import sqlite3
import stat
import time

import pytest

from support.hub import Hub
from support.messages import ENDS, PEAK_MISSED, SAMPLE, Part, Sender, field, fields, frame, post
from support.programs import jobgauge, wait_until

T = int(time.time()) - 3600


def ended(sender, job_id, cpu_seconds=5):
    return sender.message(ENDS, T + 10, [Part(job_id, T).at(T + 10, cpu_seconds=cpu_seconds)])


def test_ingest_needs_the_token_which_only_its_owner_can_read(start_hub):
    hub = start_hub("--public")
    assert stat.S_IMODE(hub.token_file.stat().st_mode) == 0o600
    batch = ended(Sender(hub), 1)
    for token in ("", "wrong", hub.token_file.read_text().strip()[:-1]):
        for path in ("/api/v1/ingest", "/api/v1/runs"):
            status, text = post(hub, batch, path, token)
            assert status == 401 and "agent.token" in text
    assert hub.jobs() == []


def test_a_repeated_or_late_batch_changes_nothing_across_restarts(hub):
    sender, job = Sender(hub), Part(1, T)
    early = sender.message(SAMPLE, T + 10, [job.at(T + 10, {"cpus_busy": 1}, cpu_seconds=10)])
    last = sender.message(ENDS, T + 20, [job.at(T + 20, cpu_seconds=20)])
    sender.send(early, last)
    sender.epoch, sender.sequence = sender.epoch + 1000, 0
    sender.sample(T + 30)
    token = hub.token_file.read_text()
    state = [hub.jobs(), hub.json(f"/api/v1/usage?since={T}&until={T + 99}")]
    hub.kill()
    hub.start_again()
    sender.send(early)
    sender.send(early, last, zipped=True)
    assert [hub.jobs(), hub.json(f"/api/v1/usage?since={T}&until={T + 99}")] == state
    assert [record["cpu_seconds"] for record in state[0]] == [20]
    assert hub.token_file.read_text() == token


@pytest.mark.parametrize("spoil, cause", [
    (lambda good: good[:-3], "middle of a frame"),
    (lambda good: good[:5], "middle of a frame"),
    (lambda good: good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
    (lambda good: b'{"jobs": [], "node": "n1"}', "not a jobgauge batch"),
    (lambda good: frame(SAMPLE, b"\x0e\x7f"), "cut off"),
    (lambda good: frame(SAMPLE, fields(1, 1, 1)), "lacks its node"),
    (lambda good: frame(ENDS, fields(1, 9, 1, "n1", None, [fields(1)])), "lacks its manager"),
    (lambda good: frame(ENDS, fields(1, 9, 1, "n1", None, [b""] * 40000)), "limit"),
])
def test_no_part_of_a_malformed_batch_is_stored(hub, spoil, cause):
    sender = Sender(hub)
    first = ended(sender, 1)
    status, text = post(hub, first + spoil(ended(sender, 2)))
    assert status == 400 and cause in text
    assert hub.jobs() == [] and hub.json("/api/v1/nodes")["nodes"] == []
    sender.send(first)
    assert len(hub.jobs()) == 1


def test_limits_of_a_batch(hub):
    sender, zipped = Sender(hub), {"Content-Encoding": "gzip"}
    padding = frame(9, fields(1, 1, 1, "n1") + field(99, bytes(15 << 20)))
    status, text = post(hub, gzip.compress(ended(sender, 1) + padding * 5, 1), headers=zipped)
    assert status == 413 and "64 MiB" in text
    assert post(hub, bytes((8 << 20) + 1))[0] == 413
    assert post(hub, gzip.compress(ended(sender, 1))[:-9], headers=zipped)[0] == 400
    assert post(hub, b"x", headers={"Content-Encoding": "br"})[0] == 415
    assert hub.jobs() == []


def test_a_later_agent(hub):
    sender = Sender(hub)
    with_more = frame(ENDS, ended(sender, 1)[12:] + field(40, "a later field"))
    sender.send(frame(7, fields(1, 1, 1, "n1")), with_more)
    assert hub.job(1)["cpu_seconds"] == 5
    status, text = post(hub, frame(ENDS, b"", version=2))
    assert status == 503 and "upgrade" in text


@pytest.mark.parametrize("error, jump", [(-T + 5, 0), (86400 * 365, 0), (0, -7200), (0, 7200)],
                         ids=["1970", "next-year", "back", "forward"])
def test_a_wrong_or_jumping_clock_changes_no_time(hub, error, jump):
    sender, job = Sender(hub), Part(1, T)
    sender.clock_error = error
    sender.sample(T + 10, job.at(T + 10))
    sender.clock_error += jump
    sender.end(T + 100, job.at(T + 100))
    record = hub.job(1)
    assert record["wall_seconds"] == pytest.approx(100)
    assert record["start"] == pytest.approx(T, abs=5)


def test_absurd_numbers_are_unknown(hub):
    job = Part(1, T, before=1e17, cpus=float("inf"), cpu_seconds=-1.0, memory_need=float("nan"))
    Sender(hub).end(T + 10, job.at(T + 10))
    record = hub.job(1)
    assert record["wall_seconds"] == 10
    assert [record[key] for key in ("cpus", "cpu_seconds", "memory_peak_bytes")] == [None] * 3


def test_a_peak_that_the_agent_missed_gives_no_upper_bound(hub):
    for job_id, flags in (1, 0), (2, PEAK_MISSED):
        Sender(hub).whole_job(job_id, T, T + 1, flags=flags, memory_need=100, memory_most=200)
    assert [hub.job(job_id)["memory_peak_most_bytes"] for job_id in (1, 2)] == [200, None]


def test_texts_are_cleaned(hub):
    Sender(hub).whole_job(1, T, T + 1, name=b"a\x1b[2J\xff\n\"" + b"x" * 1000)
    name = hub.job(1)["name"]
    assert name.startswith('a\ufffd[2J\ufffd "xx') and len(name.encode()) <= 256


def test_a_full_disk_makes_the_hub_refuse_until_there_is_room(tmp_path):
    with Hub(tmp_path / "data") as hub:
        sender, unlimited = Sender(hub), resource.RLIM_INFINITY
        sender.send(ended(sender, 1))
        size = (hub.data / "jobgauge.db-wal").stat().st_size
        resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, (size, unlimited))
        batch = ended(sender, 2)
        assert [post(hub, batch)[0] for _ in range(3)] == [503] * 3
        assert [record["id"] for record in hub.jobs()] == ["1"]
        assert hub.log().count("refusing batches") == 1
        resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        sender.send(batch)
        assert len(hub.jobs()) == 2


def test_a_newer_or_foreign_database_is_refused_untouched(tmp_path):
    with Hub(tmp_path / "data") as hub:
        database = hub.data / "jobgauge.db"
    connection = sqlite3.connect(database, isolation_level=None)
    connection.execute("UPDATE meta SET number = 99 WHERE name = 'version'")
    connection.close()
    for content, cause in ((database.read_bytes(), "version 99, from a newer jobgauge"),
                           (b"my notes\n" * 500, "not a database")):
        database.write_bytes(content)
        error = jobgauge("hub", "--data", hub.data, "--listen", "127.0.0.1:0", status=1).stderr
        assert cause in error and error.count("\n") == 1
        assert database.read_bytes() == content


def test_a_silent_node_is_marked_and_its_jobs_end_until_it_is_back(start_hub):
    hub = start_hub("--silent-after", "1s")
    sender, job = Sender(hub, interval=0.1), Part(1, T)
    sender.sample(T + 10, job.at(T + 10))
    record = hub.wait_ended(1)
    assert (record["state"], record["end"]) == ("lost", T + 10)
    assert hub.json("/api/v1/nodes/n1")["silent"]
    wait_until(lambda: "1 node has gone silent: n1" in hub.log())
    sender.interval = 1000
    sender.sample(T + 50, job.at(T + 50))
    record, = hub.jobs()
    assert (record["state"], record["wall_seconds"], record["coverage"]) == ("running", 50, 1)
    assert not hub.json("/api/v1/nodes/n1")["silent"]
    assert hub.json(f"/api/v1/usage?since={T}")["total"]["cpu_hours_held"] == pytest.approx(
        100 / 3600, abs=1e-6)
