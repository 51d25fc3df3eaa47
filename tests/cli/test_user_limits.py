"""What one user can make the hub keep: runs, login links and sessions."""
import time

import pytest

from support.access import USER, bearer, follow, login_link, new_token, request
from support.messages import ENDS, Part, Sender, held_gpu, post
from support.programs import jobgauge

PATH = {"PATH": "/usr/bin:/bin"}
DAY = 86400


@pytest.fixture
def guarded(start_hub):
    """Its zone is near noon, so that no test sees the day change."""
    return start_hub("--access", "token", "--time-zone",
                     f"Etc/GMT{time.gmtime().tm_hour - 12:+}")


def record(hub, token, number, seconds=1, gpus=0):
    now = time.time()
    devices = [held_gpu(f"{gpu:032}", f"NVIDIA H100 80GB HBM3 {gpu}", "1g.10gb", measured=1.5,
                        busy=0.5, utilization_peak=0.5, memory_peak=1e9, memory_total=1e10)
               for gpu in range(gpus)]
    run = Part(f"run-{number}", now - seconds, manager="run").at(now, gpu_devices=devices)
    return post(hub, Sender(hub).message(ENDS, now, [run]), "/api/v1/runs?exit_code=0", token)


def test_the_size_of_one_run(guarded):
    token = new_token(guarded, USER)
    assert record(guarded, token, 1, 7 * DAY, gpus=64)[0] == 204
    status, text = record(guarded, token, 2, gpus=500)
    assert status == 413 and "32 KiB" in text
    status, text = record(guarded, token, 3, 1500 * DAY, gpus=64)
    assert status == 413 and "1 MiB" in text
    assert [request(guarded, f"/api/v1/jobs/run-{number}", headers=bearer(token)).status
            for number in (1, 2, 3)] == [200, 404, 404]


@pytest.mark.parametrize("nearly_full, limit", [("runs = runs + 19998", "20000 runs a day"), (
    "bytes = 64 * 1048576 - bytes * 3 / 2", "64 MiB of runs a day")])
def test_a_users_runs_in_a_day(guarded, run_sql, tmp_path, nearly_full, limit):
    token = new_token(guarded, USER)
    assert record(guarded, token, 1)[0] == 204
    run_sql(guarded, f"UPDATE run_quotas SET {nearly_full}")
    assert record(guarded, token, 2)[0] == 204
    guarded.stop()
    guarded.start_again()
    status, text = record(guarded, new_token(guarded, USER), 3)
    assert status == 429 and limit in text
    assert request(guarded, "/api/v1/jobs/run-3", headers=bearer(token)).status == 404
    assert record(guarded, new_token(guarded, "carol"), 4)[0] == 204

    (tmp_path / "token").write_text(token)
    refused = jobgauge("run", "--quiet", "--hub", guarded.url, "--token-file", tmp_path / "token",
                       "sh", "-c", "exit 7", status=7, env=PATH)
    assert "not recorded" in refused.stderr and limit in refused.stderr
    run_sql(guarded, f"UPDATE run_quotas SET day = day - {DAY}")
    assert record(guarded, token, 5)[0] == 204


def new_links(hub, token, count):
    replies = [request(hub, "/api/v1/login", "POST", bearer(token), b"") for _ in range(count)]
    assert {reply.status for reply in replies} == {200}
    return ["/" + reply.text.split('"path":"')[1].split('"')[0] for reply in replies]


def test_a_users_links_and_sessions(guarded):
    token = new_token(guarded, USER)
    others = follow(guarded, login_link(guarded, new_token(guarded, "carol")))
    links = new_links(guarded, token, 25)
    guarded.stop()
    guarded.start_again()
    links += new_links(guarded, token, 25)
    refusal = request(guarded, "/api/v1/login", "POST", bearer(token), b"")
    assert refusal.status == 429 and "50 unused links" in refusal.text

    sessions = [follow(guarded, link) for link in links]
    assert request(guarded, "/api/v1/me", headers=sessions[0]).status == 200
    sessions.append(follow(guarded, *new_links(guarded, token, 1)))
    assert [request(guarded, "/api/v1/me", headers=session).status
            for session in (*sessions, others)] == [401] + [200] * 51
