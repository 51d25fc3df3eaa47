"""The migration's tests, on what commit 6428a9d wrote into PostgreSQL."""
# flake8: noqa: F401, F403, F405, F811
import subprocess

from cli.test_old_hours import *
from engine_fixtures import postgres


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
