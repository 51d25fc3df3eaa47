"""Series in VictoriaMetrics and Prometheus, and moving a store between engines."""
# flake8: noqa: F401, F811
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.test_hub_api import series
from cli.test_outages import fills_the_time_that_it_stands_for
from engine_fixtures import postgres, prometheus, victoria
from support.engines import Fleet, differences
from support.hub import Hub
from support.messages import ENDS, SAMPLE, Part, Sender, post
from support.programs import jobgauge, wait_until


@pytest.fixture(params=["victoria", "prometheus"])
def server(request):
    return request.getfixturevalue(request.param)


def wait_shown(server, condition):
    return wait_until(lambda: server.show() or condition(), 60)


def test_charts_are_those_of_the_database(start_hub, server):
    start, name = int(time.time()) - 3000, 'n"1\\{é}'
    hubs = [start_hub(), start_hub("--tsdb", server.url + "/api/v1/write")]
    busy = [None if 100 <= step < 130 else 7.5 if step == 77 else step % 3 for step in range(200)]
    for hub in hubs:
        sender, job = Sender(hub, name), Part(1, start)
        sender.send(*(sender.message(SAMPLE, start + 10 * step, [job.at(
            start + 10 * step, {"cpus_busy": value, ("gpu_utilization", "0"): 0.25})],
            {"power_watts": step}) for step, value in enumerate(busy, 1) if value is not None))
    period = f"since={start}&until={start + 2000}"
    for path in ("jobs/1/series", "jobs/1/series?points=20", "jobs/1/series?points=5000",
                 f"jobs/1/series?since={start + 700}&until={start + 800}",
                 f"nodes/n%221%5C%7B%C3%A9%7D/series?{period}&points=50"):
        def lines(hub):
            return sorted(hub.json("/api/v1/" + path)["series"], key=str)
        expected = lines(hubs[0])
        assert expected
        wait_shown(server, lambda: lines(hubs[1]) == expected)
    assert series(hubs[1].json("/api/v1/jobs/1/series"), "cpus_busy")["mean"] == busy
    wait_shown(server, lambda: hubs[1].json("/api/v1/cluster/series")["series"])


def test_a_job_that_is_older_than_the_series_are_kept(start_hub, server):
    hub, now = start_hub("--tsdb", server.url, "--keep-series", "1d"), int(time.time()) - 60
    Sender(hub).sample(now, Part(1, now - 500000).at(now, {"cpus_busy": 2}))
    wait_shown(server, lambda: hub.json("/api/v1/jobs/1/series?points=4")["series"])
    chart = hub.json("/api/v1/jobs/1/series?points=4")
    assert series(chart, "cpus_busy")["mean"] == [None, None, None, 2]


def test_a_merged_sample_leaves_no_gap(start_hub, server):
    fills_the_time_that_it_stands_for(start_hub("--tsdb", server.url))


def test_labels_and_the_end_of_a_series(start_hub, server):
    hub, now = start_hub("--tsdb", server.url), int(time.time()) - 100
    sender, short, long = Sender(hub, "ending"), Part(71, now), Part(72, now)
    values = {"cpus_busy": 1.5, ("gpu_utilization", "0"): 0.3}
    sender.sample(now + 10, short.at(now + 10, values), long.at(now + 10, values))
    sender.end(now + 15, short.at(now + 15))
    sender.sample(now + 20, long.at(now + 20, {"cpus_busy": 2}))

    def found(seconds):
        return {(*map(row["metric"].get, ("__name__", "manager", "jobid", "device")), row["value"][1])
                for row in server.query('{node="ending"}', time=now + seconds, step="1m")}
    cpus, gpu = "jobgauge_series_job_cpus_busy", "jobgauge_series_job_gpu_utilization"
    wait_shown(server, lambda: len(found(12)) == 4)
    assert (gpu, "slurm", "71", "0", "0.3") in found(12)
    wait_shown(server, lambda: found(22) == {(cpus, "slurm", "72", None, "2")})


def test_samples_that_are_too_old_cost_no_others(start_hub, prometheus):
    hub, now = start_hub("--tsdb", prometheus.url), time.time() - 60
    Sender(hub, "new").sample(now, series={"power_watts": 1})
    sender, old = Sender(hub, "late"), now - 86400
    sender.send(sender.message(SAMPLE, old, [], {"power_watts": 2}),
                sender.message(ENDS, old + 5, [Part(1, old).at(old + 5, cpu_seconds=3)]),
                sender.message(SAMPLE, now, [], {"power_watts": 3}))
    assert hub.job(1)["cpu_seconds"] == 3
    assert [row["value"][1] for row in prometheus.query('{node="late"}')] == ["3"]
    assert hub.log().count("refused for good") == 1 and "out of bounds" in hub.log()
    assert hub.metrics().value("hub_samples_dropped_total") == 1


def test_a_wrong_path_costs_no_data(start_hub, server):
    hub = start_hub("--tsdb", server.url + "/wrong")
    with pytest.raises(AssertionError, match="status 40"):
        Sender(hub).sample(time.time(), series={"power_watts": 1})
    assert hub.json("/api/v1/nodes")["nodes"] == []


def test_a_password_is_never_shown(postgres, tmp_path):
    address = postgres.address
    with Hub(tmp_path, "--database", postgres.create().replace("test@", "test:s3cret@")) as hub:
        assert f"postgresql://test@{address}/postgres" in hub.log() and "s3cret" not in hub.log()
    for url, status, cause in ((f"postgresql://test:s3cret@{address}/none", 1, "does not exist"),
                               (f"postgresql://test@{address}/none?password=s3cret", 1, "none"),
                               (f"postgresql://test:x@s3cret@{address}/none", 2, "%40"),
                               (f"postgresql://test:x/s3cret@{address}/none", 2, "%2F"),
                               (f"postgresql://test:s3cret%@{address}/none", 2, "%25"),
                               (f"postgresql://localhost?password=s3cret@{address}", 2, "%3F"),
                               (f"mysql://test:s3cret@{address}/none", 2, "postgresql://")):
        error = jobgauge("store", "check", "--database", url, status=status).stderr
        assert cause in error and "s3cret" not in error and error.count("\n") == 1


def test_a_database_that_cannot_hold_all_names_is_refused(postgres):
    postgres.sql(postgres.url("postgres"),
                 "CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    assert "UTF8" in jobgauge("store", "check", "--database", postgres.url("latin"), status=1).stderr


def fill(folder, **plan):
    now = time.time()
    with Hub(folder) as hub, Fleet(hub, start=now - 5400, end=now - 60, end_jobs=True, spool=folder,
                                   **plan) as fleet:
        return fleet.truth(), hub.jobs(), hub.json("/api/v1/jobs/1000001/series?points=7")


def make_tables(folder, postgres, url):
    with Hub(folder / "first", "--database", url):
        pass
    postgres.sql(url, "DELETE FROM recent")


def test_a_database_that_no_hub_has_used_is_neither_sound_nor_backed_up(tmp_path, postgres):
    url = postgres.create()
    for words in (["store", "check"], ["store", "backup", tmp_path], ["token", "list"]):
        assert "no hub has ever used it" in jobgauge(*words, "--database", url, status=1).stderr
    assert list(tmp_path.iterdir()) == []
    assert postgres.sql(url, "SELECT to_regclass('meta')") == ""


def test_a_copy_has_no_time_limit_and_a_hub_has_one(tmp_path, postgres):
    """Counting the rows of a large table takes longer than any statement of a hub may."""
    data, url = tmp_path / "data", postgres.create()
    with Hub(data) as hub:
        Sender(hub).whole_job(1, time.time() - 9, time.time() - 5)
    make_tables(tmp_path, postgres, url)
    postgres.sql(url, "ALTER TABLE jobs ADD allowed text DEFAULT current_setting('statement_timeout')")
    jobgauge("store", "copy", "--data", data, "--database", url)
    with Hub(tmp_path / "new", "--database", url) as hub:
        Sender(hub).whole_job(2, time.time() - 4, time.time() - 2)
    assert postgres.sql(url, "SELECT allowed FROM jobs ORDER BY id").split() == ["0", "1min"]


def test_copy_back_up_and_restore(tmp_path, postgres, victoria):
    data, restored = tmp_path / "data", tmp_path / "restored"
    truth, jobs, chart = fill(data, nodes=3)
    engines = ["--database", postgres.create(), "--tsdb", victoria.url]
    jobgauge("token", "--data", data, "create", "alice")
    tokens = jobgauge("token", "--data", data, "list").stdout
    copied = jobgauge("store", "copy", "--data", data, *engines)
    assert "values are in" in copied.stdout and f"jobs: {len(jobs)} of {len(jobs)}" in copied.stderr
    restored.mkdir()
    with Hub(tmp_path / "new", *engines) as hub:
        assert hub.jobs() == jobs and differences(hub, truth) == {}
        assert series(hub.json("/api/v1/jobs/1000001/series?points=7"), "cpus_busy")["mean"] == (
            pytest.approx(series(chart, "cpus_busy")["mean"], rel=0.05))
        Sender(hub).whole_job(5, time.time() - 9, time.time() - 5)
        jobs = hub.jobs()
        jobgauge("store", "backup", restored / "jobgauge.db", *engines)
    assert "holds records already" in jobgauge("store", "copy", "--data", data, *engines,
                                               status=1).stderr
    again = ["--database", postgres.create()]
    jobgauge("store", "copy", "--data", restored, *again)
    with Hub(tmp_path / "again", *again) as hub:
        assert hub.jobs() == jobs and len(jobs) == truth["jobs"] + 1
    assert "alice" in tokens and jobgauge("token", *again, "list").stdout == tokens


@pytest.mark.parametrize("changed", [False, True])
def test_a_copy_that_is_cut_off_goes_on(tmp_path, postgres, changed):
    data, url = tmp_path / "data", postgres.create()
    truth, jobs, chart = fill(data, nodes=4, job_length=50)
    command = ["store", "copy", "--data", data, "--database", url]
    make_tables(tmp_path, postgres, url)
    postgres.sql(url, "ALTER TABLE jobs ADD CONSTRAINT obstacle CHECK (id < 2005)")
    assert "obstacle" in jobgauge(*command, status=1).stderr
    first_rows = "SELECT count(*), max(xmin::text) FROM jobs WHERE id <= 2000"
    begun = postgres.sql(url, first_rows)
    assert begun.startswith("2000|")
    assert "unfinished copy" in jobgauge("hub", "--database", url, "--listen", "127.0.0.1:0",
                                         status=1).stderr
    assert "unfinished copy" in jobgauge("store", "backup", tmp_path, "--database", url,
                                         status=1).stderr
    postgres.sql(url, "ALTER TABLE jobs DROP CONSTRAINT obstacle")
    if changed:
        with Hub(data) as hub:
            Sender(hub).whole_job(5, time.time() - 9, time.time() - 5)
            jobs = hub.jobs()
    jobgauge(*command)
    assert (postgres.sql(url, first_rows) != begun) == changed
    with Hub(tmp_path / "new", "--database", url) as hub:
        assert hub.jobs() == jobs
        assert hub.json("/api/v1/jobs/1000001/series?points=7") == chart


def test_a_copy_notices_series_that_the_server_drops(tmp_path, victoria):
    """VictoriaMetrics keeps a month by default, and takes what is older without a word."""
    with Hub(tmp_path, "--keep-series", "100d") as hub:
        sender = Sender(hub)
        for days in (60, 1):
            sender.sample(time.time() - days * 86400, series={"power_watts": days})
    command = ["store", "copy", "--data", tmp_path, "--tsdb", victoria.url]
    assert "only 1 of the 2 values of n1" in jobgauge(*command, status=1).stderr
    assert "1 values are left out" in jobgauge(*command, "--keep-series", "20d").stdout


def test_a_copy_and_a_hub_keep_each_other_out(tmp_path, postgres):
    data, url = tmp_path / "data", postgres.create()
    fill(data, nodes=2)
    command = ["store", "copy", "--data", data, "--database", url]
    with Hub(tmp_path / "early", "--database", url):
        postgres.stop()
        postgres.start()
        wait_until(lambda: postgres.sql(url, "SELECT 1 FROM pg_locks WHERE mode = 'ShareLock'"))
        assert "stop its hubs" in jobgauge(*command, status=1).stderr
    postgres.sql(url, """
        DELETE FROM recent;
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE NOT EXISTS (SELECT FROM go_on) LOOP PERFORM pg_sleep(0.02); END LOOP;
            RETURN NULL; END $$;
        CREATE TABLE go_on ();
        CREATE TRIGGER stall BEFORE INSERT ON jobs EXECUTE FUNCTION stall()""")
    with ThreadPoolExecutor() as pool:
        copy = pool.submit(jobgauge, *command)
        try:
            wait_until(lambda: postgres.sql(
                url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
            assert "is filling it" in jobgauge("hub", "--database", url, "--listen", "127.0.0.1:0",
                                               status=1).stderr
        finally:
            postgres.sql(url, "INSERT INTO go_on DEFAULT VALUES")
        assert "rows are in" in copy.result().stdout


def test_a_hub_that_was_cut_off_during_a_copy_takes_nothing(tmp_path, postgres):
    data, url, now = tmp_path / "data", postgres.create(), time.time()
    fill(data, nodes=2)
    command = ["store", "copy", "--data", data, "--database", url]
    with Hub(tmp_path / "early", "--database", url) as hub:
        batch = Sender(hub, "late").message(ENDS, now, [Part(77, now - 9).at(now)])
        for change, status, words in [
                ("ADD CONSTRAINT obstacle CHECK (id < 3)", 1, "unfinished copy"),
                ("DROP CONSTRAINT obstacle", 0, "restart the hub")]:
            hub.process.send_signal(signal.SIGSTOP)
            try:
                postgres.stop()
                postgres.start()
                postgres.sql(url, f"ALTER TABLE jobs {change}")
                jobgauge(*command, status=status)
            finally:
                hub.process.send_signal(signal.SIGCONT)

            def refused():
                status, text = post(hub, batch)
                assert status == 503
                return words in text
            wait_until(refused)


def test_series_leave_postgres_by_way_of_a_backup(tmp_path, postgres, victoria):
    url, now = postgres.create(), time.time()
    with Hub(tmp_path / "hub", "--database", url) as hub:
        Sender(hub).sample(now - 9, Part(1, now - 19).at(now - 9, {"cpus_busy": 3}))
    jobgauge("store", "backup", tmp_path / "jobgauge.db", "--database", url)
    jobgauge("store", "copy", "--data", tmp_path, "--database", "", "--tsdb", victoria.url)
    with Hub(tmp_path / "hub", "--database", url, "--tsdb", victoria.url) as hub:
        assert 3 in series(hub.json("/api/v1/jobs/1/series"), "cpus_busy")["mean"]


def test_older_series_can_follow_while_the_hub_runs(tmp_path, postgres, victoria):
    data, settings = tmp_path / "data", tmp_path / "jobgauge.conf"
    _, _, chart = fill(data, nodes=2)
    settings.write_text(
        f"[hub]\ndata = {data}\ndatabase = {postgres.create()}\ntsdb = {victoria.url}\n")
    command = ["store", "copy", "--config", settings]
    assert "left out" in jobgauge(*command, "--keep-series", "2m").stdout
    with Hub(data, "--config", settings) as hub:
        assert "left out" not in jobgauge(*command, "--database", "").stdout
        assert series(hub.json("/api/v1/jobs/1000001/series?points=7"), "cpus_busy")["mean"] == (
            pytest.approx(series(chart, "cpus_busy")["mean"], rel=0.05))
