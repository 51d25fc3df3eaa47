"""jobgauge store on the embedded database, and what a hub says to a time-series server."""
import contextlib
import http.server
import resource
import signal
import sqlite3
import stat
import subprocess
import threading
import time

import pytest

from support.engines import Fleet, differences
from support.hub import Hub
from support.messages import SAMPLE, Part, Sender, post
from support.programs import JOBGAUGE, environment, jobgauge


@pytest.fixture
def filled(hub):
    now = time.time()
    with Fleet(hub, nodes=2, start=now - 4000, end=now, end_jobs=True, spool=hub.data) as fleet:
        hub.truth = fleet.truth()
    return hub


def test_a_backup_of_a_running_hub_is_a_hubs_database(filled, tmp_path):
    file = tmp_path / "restored" / "jobgauge.db"
    file.parent.mkdir()
    jobgauge("store", "backup", file, "--data", filled.data)
    assert list(file.parent.iterdir()) == [file] and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists" in jobgauge("store", "backup", file, "--data", filled.data, status=1).stderr
    assert f"{filled.truth['jobs']} jobs on 2 nodes" in jobgauge("store", "check", "--data",
                                                                 file.parent).stdout
    with Hub(file.parent) as restored:
        assert restored.jobs() == filled.jobs() and differences(restored, filled.truth) == {}


def test_a_backup_is_whole_or_absent(filled, tmp_path):
    folder = tmp_path / "backups"
    folder.mkdir()
    filled.stop()
    jobgauge("store", "backup", folder, "--data", filled.data, status=1,
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536)))
    assert list(folder.iterdir()) == []
    jobgauge("store", "backup", folder, "--data", filled.data)
    assert len(list(folder.glob("jobgauge-2*Z.db"))) == 1


def restore(hub, backup):
    for file in hub.data.glob("jobgauge.db*"):
        file.unlink()
    backup.rename(hub.data / "jobgauge.db")
    hub.start_again()


@pytest.mark.parametrize("started_before", [False, True], ids=["empty", "after-a-first-start"])
def test_agents_go_on_with_a_hub_that_was_restored(node, hub, tmp_path, started_before):
    job, copy = node.slurm_job(1), tmp_path / "copy.token"
    copy.write_text(hub.token_file.read_text())
    with hub.agent(node, "--token-file", copy):
        hub.wait_job(1)
        jobgauge("store", "backup", tmp_path / "backup", "--data", hub.data)
        hub.stop()
        for file in hub.data.iterdir():
            file.unlink()
        if started_before:
            hub.start_again()
            hub.stop()
        restore(hub, tmp_path / "backup")
        job.set(user_seconds=99)
        assert hub.wait_job(1, lambda record: record["cpu_seconds"] == 100)["runs"] == 1
    assert stat.S_IMODE(hub.token_file.stat().st_mode) == 0o600
    hub.stop()
    hub.token_file.unlink()
    hub.start_again()
    assert hub.token_file.read_text() != copy.read_text(), "it can still be changed"


def test_a_restore_does_not_bring_back_a_token_that_was_changed(hub, tmp_path):
    old = hub.token_file.read_text()
    jobgauge("store", "backup", tmp_path / "backup", "--data", hub.data)
    hub.stop()
    hub.token_file.unlink()
    hub.start_again()
    new = hub.token_file.read_text()
    Sender(hub).sample(time.time())
    hub.stop()
    restore(hub, tmp_path / "backup")
    assert hub.token_file.read_text() == new and "agent.token.restored" in hub.log()
    assert (hub.data / "agent.token.restored").read_text() == old


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_a_backup_that_is_killed_leaves_nothing_behind(hub, tmp_path, how):
    folder = tmp_path / "backups"
    (folder / "notes.partial-abcdef").mkdir(parents=True)
    hub.stop()
    with contextlib.closing(sqlite3.connect(hub.data / "jobgauge.db")) as database:
        database.executescript("CREATE TABLE ballast AS SELECT zeroblob(50000000)")
    with subprocess.Popen([JOBGAUGE, "store", "backup", folder / "first", "--data", hub.data],
                          env=environment()) as first:
        try:
            while not (found := list(folder.glob("first.partial-*/jobgauge-partial"))):
                assert first.poll() is None
            first.send_signal(signal.SIGSTOP)
            jobgauge("store", "backup", folder / "second", "--data", hub.data)
            assert found[0].exists(), "a backup that still runs is left alone"
        finally:
            first.send_signal(how)
            first.send_signal(signal.SIGCONT)
    assert first.returncode == -how and found[0].parent.exists() == (how == signal.SIGKILL)
    jobgauge("store", "backup", folder / "third", "--data", hub.data)
    assert {entry.name for entry in folder.iterdir()} == {"second", "third", "notes.partial-abcdef"}


def test_check_names_each_kind_of_damage(filled):
    filled.stop()
    with contextlib.closing(sqlite3.connect(filled.data / "jobgauge.db")) as database:
        database.executescript("""
            UPDATE chunks SET data = substr(data, 1, 9) WHERE node = 1;
            UPDATE parts SET data = x'0e7f' WHERE id = 3;
            DELETE FROM jobs WHERE id = 2""")
    report = jobgauge("store", "check", "--data", filled.data, status=1).stdout
    for finding in ("the series of node0000", "row 3 of table parts", "cpu_hours_held",
                    f"usage counts {filled.truth['jobs']} ended jobs", "belong to no job"):
        assert finding in report


def test_wrong_use(hub, tmp_path):
    for words in ([], ["backup"], ["mend"], ["check", "all"]):
        assert "backup FILE, check, compact or copy" in jobgauge("store", *words, status=2).stderr
    assert "--data" in jobgauge("store", "check", "--data", tmp_path / "typo", status=1).stderr
    assert not (tmp_path / "typo").exists()
    (tmp_path / "jobgauge.db").touch()
    assert "no hub has ever" in jobgauge("store", "check", "--data", tmp_path, status=1).stderr
    assert "--database" in jobgauge("store", "copy", "--data", hub.data, status=2).stderr
    assert "stop the hub" in jobgauge("store", "copy", "--data", hub.data, "--tsdb", hub.url,
                                      status=1).stderr


class Receiver(http.server.BaseHTTPRequestHandler):
    """Answers with the server's statuses, and then with the last. It takes an empty write."""

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status = 204
        if self.path.endswith("query_range") or b"n1" in body:
            server.seen.append((self.path, self.headers))
            status = server.statuses[min(len(server.seen), len(server.statuses)) - 1]
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.seen, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("statuses, attempts, answer", [
    ([204], 1, 204), ([503, 429, 204], 3, 204), ([500], 3, 503), ([400], 1, 204), ([401], 1, 503)])
def test_a_batch_is_acknowledged_by_the_rules_of_remote_write(start_hub, receiver, statuses,
                                                              attempts, answer):
    receiver.statuses, now = statuses, time.time()
    hub = start_hub("--tsdb", f"http://me:s3%40cret@{receiver.address}/insert/7/prometheus")
    batch = Sender(hub).message(SAMPLE, now, [Part(1, now).at(now, {"cpus_busy": 1})])
    assert post(hub, batch)[0] == answer
    assert len(receiver.seen) == attempts and len(hub.jobs()) == (answer == 204)
    path, headers = receiver.seen[0]
    assert path == "/insert/7/prometheus/api/v1/write"
    assert [headers[name] for name in ("Content-Encoding", "Content-Type", "Authorization",
                                       "X-Prometheus-Remote-Write-Version")] == [
        "snappy", "application/x-protobuf", "Basic bWU6czNAY3JldA==", "0.1.0"]
    assert hub.log().count("warning") == (statuses[-1] != 204) and "cret" not in hub.log()


def test_a_cluster_is_queried_at_its_other_address(hub, receiver):
    receiver.statuses = [502]
    for options, path in (([], "/select/7/prometheus"),
                          (["--tsdb-read", receiver.address + "/other"], "/other")):
        report = jobgauge("store", "check", "--data", hub.data, *options, "--tsdb",
                          f"http://{receiver.address}/insert/7/prometheus", status=1).stdout
        assert receiver.seen[-1][0] == path + "/api/v1/query_range" and "status 502" in report
