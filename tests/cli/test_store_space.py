"""What expiry does to an SQLite file, and to one that the first release made."""
# flake8: noqa: F401, F811
import contextlib
import sqlite3

import pytest

from cli.test_hub_api import series
from cli.test_old_hours import DONE, saved
from support.hub import Hub
from support.programs import jobgauge, wait_until

MB = 10 ** 6


def run_script(data, text):
    with contextlib.closing(sqlite3.connect(data / "jobgauge.db", timeout=20)) as database:
        database.executescript("PRAGMA synchronous = OFF;" + text)


def add_expired_series(data, megabytes):
    run_script(data, f"""
        WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {megabytes * 100})
        INSERT INTO chunks (node, owner, first_at, last_at, data)
            SELECT 1, i, 1, 2, zeroblob(10000) FROM n""")


def size(data):
    return (data / "jobgauge.db").stat().st_size


def test_the_file_shrinks_when_series_expire(hub, run_sql):
    hub.stop()
    assert run_sql(hub, "PRAGMA auto_vacuum") == 2
    add_expired_series(hub.data, 10)
    assert size(hub.data) > 10 * MB
    hub.start_again()
    wait_until(lambda: size(hub.data) < MB)
    jobgauge("store", "check", "--data", hub.data)


def test_jobs_of_the_first_release_are_outlined_before_its_file_shrinks(saved, run_sql):
    data = saved / "data"
    add_expired_series(data, 10)
    # As if the hub had run until now, so that all its series are overdue.
    run_script(data, """
        INSERT OR REPLACE INTO meta (name, number) VALUES ('series aged until', 2e10);
        DELETE FROM parts WHERE job > 100; DELETE FROM jobs WHERE id > 100""")
    last = sqlite3.connect(data / "jobgauge.db")
    with contextlib.closing(last):
        age, = last.execute("SELECT strftime('%s') - max(at) / 1000 FROM recent WHERE node = "
                            "(SELECT id FROM nodes WHERE name = 'n30')").fetchone()
    with Hub(data, "--time-zone", "UTC", "--keep-series", f"{age - 3600}s") as hub:
        wait_until(lambda: DONE in hub.log() and hub.json("/api/v1/jobs/30/series")["outline"], 60)
        hub.stop()
        hub.start_again()
        wait_until(lambda: size(data) < 5 * MB and run_sql(hub, "PRAGMA auto_vacuum") == 2)
        reply = hub.json("/api/v1/jobs/30/series?points=2")
        assert reply["outline"]
        assert series(reply, "cpus_busy")["mean"] == pytest.approx([1, 0], abs=0.1)
        assert "warning" not in hub.log()


def test_a_large_file_of_the_first_release_is_compacted_by_hand(hub, run_sql):
    hub.stop()
    run_script(hub.data, """PRAGMA journal_mode = OFF; PRAGMA auto_vacuum = NONE; VACUUM;
                            CREATE TABLE ballast AS SELECT zeroblob(135000000)""")
    add_expired_series(hub.data, 50)
    hub.start_again()
    wait_until(lambda: "jobgauge store compact" in hub.log(), 60)
    assert "stop the hub" in jobgauge("store", "compact", "--data", hub.data, status=1).stderr
    hub.stop()
    run_script(hub.data, "PRAGMA secure_delete = OFF; DROP TABLE ballast")
    assert "and now takes" in jobgauge("store", "compact", "--data", hub.data).stdout
    assert size(hub.data) < MB and run_sql(hub, "PRAGMA auto_vacuum") == 2
