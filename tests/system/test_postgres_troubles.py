"""The tests of troubles, with PostgreSQL in place of SQLite."""
# flake8: noqa: F401, F811
import pytest

from cli.test_troubles import (machine, test_a_lost_gpu_has_its_time_and_its_jobs_across_a_restart,
                               test_silence_begins_with_the_last_sample,
                               test_the_history_and_the_jobs_are_bounded)
from engine_fixtures import postgres


@pytest.fixture
def store_options(postgres):
    return lambda: ["--database", postgres.create()]
