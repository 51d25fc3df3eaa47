"""The tests of rollups and outlines, with PostgreSQL and VictoriaMetrics in place of SQLite."""
# flake8: noqa: F401, F403, F405, F811
import pytest

from cli.test_long_series import *
from engine_fixtures import postgres, victoria
from support.usage import store_of


@pytest.fixture
def store_options(postgres, victoria):
    return lambda: ["--database", postgres.create(), "--tsdb", victoria.url]


@pytest.fixture
def run_sql(postgres):
    return lambda hub, text: postgres.sql(store_of(hub)[-1], text)


@pytest.fixture
def settle(run_sql, victoria):
    return lambda hub: victoria.show() or make_summaries(hub, run_sql)


def test_an_outline_stands_in_for_what_the_server_has_forgotten(hub, settle, victoria):
    times = ticks(T, T + 32 * 60)
    send(hub, times, "forgotten")
    settle(hub)
    victoria.call("/api/v1/admin/tsdb/delete_series", **{"match[]": '{node="forgotten"}'})
    wait_until(lambda: hub.json("/api/v1/jobs/1/series")["outline"])
    assert_shows(hub.json("/api/v1/jobs/1/series"), times, rounded=True)


def test_compacting_gives_the_space_of_series_back(hub, run_sql):
    hub.stop()
    run_sql(hub, """INSERT INTO chunks (node, owner, first_at, last_at, data)
                        SELECT 1, n, 1, 2, '' FROM generate_series(1, 9999) AS n;
                    DELETE FROM chunks WHERE owner < 9999""")
    jobgauge("store", "compact", *store_of(hub))
    assert run_sql(hub, "SELECT pg_relation_size('chunks')") == "8192"
