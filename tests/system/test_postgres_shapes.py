"""The tests of large arrays, wide jobs and lists, with PostgreSQL in place of SQLite."""
# flake8: noqa: F401, F403, F811
from cli.test_hub_shapes import *
from cli.test_old_lists import *
from engine_fixtures import postgres
from test_postgres_agreement import run_sql
from test_postgres_old_hours import old_store
from test_postgres_store import store_options
