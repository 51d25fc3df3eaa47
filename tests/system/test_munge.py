"""The hub with a real munged on a private socket, asked by real users."""
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.access import LEAD, ROLES, SEEN, USER, follow, record_jobs, request
from support.hub import Hub
from support.programs import JOBGAUGE, environment, wait_until
from support.roles import check_role

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")
NAMES = {"user": USER, "lead": LEAD, "admin": "root"}


@pytest.fixture(scope="module")
def site():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(JOBGAUGE, folder)
        key, socket = folder / "key", folder / "socket"
        subprocess.run(["/usr/sbin/mungekey", "--create", "--keyfile", key], check=True)
        munged = subprocess.Popen(
            ["/usr/sbin/munged", "--foreground", f"--socket={socket}", f"--key-file={key}",
             f"--pid-file={folder}/pid", f"--seed-file={folder}/seed", "--origin=127.0.0.1"])
        try:
            wait_until(socket.exists, what="munged")
            with Hub(folder / "data", "--access", "munge", "--munge-socket", socket, *ROLES) as hub:
                record_jobs(hub)
                yield SimpleNamespace(folder=folder, socket=socket, hub=hub)
        finally:
            munged.terminate()
            munged.wait()


def run_as(site, user, *command, status=0):
    result = subprocess.run(command, user=user, group=pwd.getpwnam(user).pw_gid, extra_groups=[],
                            cwd=site.folder, env=environment(), capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def command_as(site, user, name, *arguments, **options):
    return run_as(site, user, site.folder / "jobgauge", name, "--hub", site.hub.url,
                  "--munge-socket", site.socket, *arguments, **options)


def credential(site, user, payload):
    made = run_as(site, user, "/usr/bin/munge", "--socket", site.socket, "--string", payload)
    return {"Authorization": "Munge " + made.stdout.strip()}


@pytest.mark.parametrize("role", NAMES)
def test_every_route_against_every_role(site, role):
    check_role(site.hub, role,
               lambda path: credential(site, NAMES[role], "jobgauge " + path.split("?")[0]))


@pytest.mark.parametrize("role", NAMES)
def test_commands_need_no_password(site, role):
    listed = json.loads(command_as(site, NAMES[role], "jobs", "--json").stdout)
    assert sorted(job["id"] for job in listed) == [*SEEN[role]]
    session = follow(site.hub, command_as(site, NAMES[role], "login").stdout.strip())
    check_role(site.hub, role, lambda path: session)


def test_another_users_job_looks_like_none(site):
    hidden, missing = (command_as(site, USER, "report", job, status=1).stderr for job in "47")
    assert hidden.replace("4", "7") == missing


def test_a_credential_is_good_once_and_for_its_route_alone(site):
    headers = credential(site, USER, "jobgauge /api/v1/me")
    assert [request(site.hub, "/api/v1/me", headers=headers).status for _ in range(2)] == [200, 401]
    for payload in ("jobgauge /api/v1/jobs", ""):
        assert request(site.hub, "/api/v1/me",
                       headers=credential(site, USER, payload)).status == 401


def test_without_munged_the_command_says_why(site):
    error = command_as(site, USER, "jobs", "--munge-socket", site.folder / "none", status=1).stderr
    assert "MUNGE" in error and error.count("\n") == 1


def test_run_records_as_its_own_user(site):
    command_as(site, "nobody", "run", "--", "/bin/true")
    record, = json.loads(command_as(site, "nobody", "jobs", "--json").stdout)
    assert (record["user"], record["uid"], record["self_reported"]) == (
        "nobody", pwd.getpwnam("nobody").pw_uid, True)
    command_as(site, USER, "report", record["id"], status=1)
