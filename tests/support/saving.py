"""For the scripts in tests/data that keep what a build stores, for later releases to read."""
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from .engines import Postgres
from .hub import Hub


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def keep_stores(archive_path, fill):
    """Keeps SQLite's file and a dump of PostgreSQL, each after fill(hub, new_folder), and what that
    returns as usage.json."""
    options = ["--time-zone", "UTC", "--keep-series", "9999d"]
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        work, kept = Path(folder), Path(folder) / "kept"
        with Hub(kept / "data", *options) as hub:
            (kept / "usage.json").write_text(json.dumps(fill(hub, work / "a")))
        hub.token_file.unlink()
        with Hub(work / "data", *options, "--database", postgres.url("postgres")) as hub:
            fill(hub, work / "b")
        dump = subprocess.run([postgres.programs / "pg_dump", "-O", postgres.url("postgres")],
                              check=True, capture_output=True, text=True).stdout
        # Only the latest releases of psql know these guards.
        (kept / "postgres.sql").write_text("".join(
            line for line in dump.splitlines(True)
            if not line.startswith(("\\restrict", "\\unrestrict"))))
        with tarfile.open(archive_path, "x:xz") as archive:
            archive.add(kept, ".", filter=anonymous)
