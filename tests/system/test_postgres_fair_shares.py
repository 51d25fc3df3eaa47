"""The tests of shares, limits and notices, with PostgreSQL in place of SQLite."""
# flake8: noqa: F401, F403, F405, F811
import pytest

from cli.test_fair_shares import *
from cli.test_usage_messages import *
from cli.test_user_limits import *
from engine_fixtures import postgres
from support.usage import store_of


@pytest.fixture
def store_options(postgres):
    return lambda: ["--database", postgres.create()]


@pytest.fixture
def run_sql(postgres):
    return lambda hub, text: postgres.sql(store_of(hub)[-1], text)


@pytest.fixture
def endless():
    return "SELECT 'a'::text AS model, 'b'::text AS type FROM pg_sleep(600)"


def test_the_server_stops_working_for_a_client_that_has_gone(start_slow_hub, run_sql):
    hub = start_slow_hub()

    def sleepers():
        return run_sql(hub, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    with flood(hub, [{}] * 5):
        wait_until(lambda: sleepers() == "2")
    wait_until(lambda: sleepers() == "0")
