"""The migration's tests, on what commit 6428a9d wrote into PostgreSQL, and with a series server."""
# flake8: noqa: F401, F403, F405, F811
import subprocess

from cli.test_old_hours import *
from engine_fixtures import postgres
from support.engines import Victoria


@pytest.fixture
def old_store(saved, postgres):
    name = next(postgres.names)
    postgres.sql(postgres.url("postgres"), f"CREATE DATABASE {name}")
    url = postgres.url(name)
    subprocess.run([postgres.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", url, "-f",
                    saved / "postgres.sql"], check=True, stdout=subprocess.DEVNULL)
    return SimpleNamespace(options=["--database", url], sql=lambda text: postgres.sql(url, text),
                           brake="""
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.005); RETURN NULL; END';
        CREATE TRIGGER brake AFTER UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION pause()""")


def test_series_in_a_server_tell_when_use_happened(saved):
    with Victoria("-retentionPeriod=100y") as victoria:
        options = ["--tsdb", victoria.url]
        jobgauge("store", "copy", "--data", saved / "data", "--keep-series", "9999d", *options)
        with open_hub(saved, SimpleNamespace(options=options)) as hub:
            wait_until(lambda: DONE in hub.log(), 300)
            assert used(hub, user="night", period="2024-11") == approx([10] * 3, abs=0.02)
            check_sums(hub)
