"""Servers for the tests of a file, which imports these fixtures."""
import pytest

from support.engines import Postgres, Prometheus, Victoria


@pytest.fixture(scope="module")
def postgres():
    with Postgres("-c", "fsync=off", "-c", "deadlock_timeout=200ms") as server:
        yield server


@pytest.fixture(scope="module")
def victoria():
    with Victoria() as server:
        yield server


@pytest.fixture
def prometheus():
    with Prometheus() as server:
        yield server
