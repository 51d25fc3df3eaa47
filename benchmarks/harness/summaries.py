"""Waits for the work that a hub does after it has acknowledged samples."""
import contextlib
import sqlite3
import time
from typing import Optional

from support.engines import Postgres
from support.hub import Hub
from support.programs import wait_until

# A running job's next outline is due later than this.
SOON_SECONDS = 60


def wait_for_summaries(hub: Hub, postgres: Optional[Postgres]) -> None:
    """Until the rollups and outlines of all that was sent are stored."""
    def done() -> bool:
        time.sleep(1)
        text = f"""SELECT 1 FROM rollups_due UNION ALL SELECT 1 FROM jobs WHERE settled = 0
            UNION ALL SELECT 1 FROM outlines_due WHERE due < {time.time() + SOON_SECONDS} LIMIT 1"""
        if postgres:
            return not postgres.sql(postgres.url("postgres"), text)
        with contextlib.closing(sqlite3.connect(hub.data / "jobgauge.db", timeout=60)) as file:
            return not file.execute(text).fetchone()
    wait_until(done, 3600, "the rollups and outlines")
