"""What usage and jobs say beside their figures."""
import json

import pytest

from support.access import LEAD, ROLES, USER, bearer, new_token, request
from support.messages import Sender, held_gpu
from support.programs import jobgauge
from support.usage import HOUR, at, usage

T = at("2025-03-10T12:00+00:00")


def test_hours_that_were_not_measured_are_named_in_their_row(hub):
    sender = Sender(hub)
    sender.whole_job(1, T, T + 100 * HOUR, [held_gpu(measured=10 * HOUR, busy=9 * HOUR)], gpus=1,
                     cpu_seconds=HOUR)

    def table():
        text = jobgauge("usage", "--period", "2025", "--hub", hub.url).stdout
        return [" ".join(line.split()) for line in text.splitlines()[2:]]
    row, = usage(hub, period="2025")["rows"]
    assert [row[f"gpu_{key}"] for key in ("hours_held", "hours_measured", "hours_used",
                                          "efficiency")] == pytest.approx([100, 10, 9, 0.9])
    heading, alice, *_, note = table()
    assert heading == "USER JOBS CPU-HOURS USED CPU% GPU-HOURS MEASURED USED GPU%"
    assert alice.endswith(" 100 10.0 9.0 90%")
    assert note == "Use was measured for 10.0 of the 100 GPU-hours; GPU% is of those."

    # Beside this job the gap is lost in the total, but not in Alice's row.
    gpus = [held_gpu(label, measured=5000 * HOUR, busy=0) for label in "0123"]
    sender.whole_job(2, T, T + 5000 * HOUR, gpus, gpus=4, user="bob", cpu_seconds=0)
    assert table()[2] == alice


@pytest.mark.parametrize("command", ["usage", "jobs"])
def test_a_mistyped_name_gets_a_notice_and_an_idle_one_none(hub, command):
    Sender(hub).whole_job(1, T, T + HOUR, account="physics", queue="gpu")

    def notice(query):
        return hub.json(f"/api/v1/{command}?period=2024&{query}").get("notice")
    assert notice("account=physics&user=alice&queue=gpu&cluster=lab") is None
    assert notice("account=phisics") == 'no job has the account "phisics" (did you mean physics?)'
    assert notice("user=Alice") == 'no job has the user "Alice" (did you mean alice?)'
    assert notice("user=alice&queue=long") == 'no job has the queue "long"'
    assert '"physics,bio" is a list' in notice("account=physics,bio")

    def ask(account, status=0):
        return jobgauge(command, "--csv", "--until", "2024", "--account", account,
                        "--hub", hub.url, status=status)
    idle, mistyped = ask("physics"), ask("phisics")
    assert (idle.stdout.count("\n"), idle.stderr) == (1, "")
    assert mistyped.stdout == idle.stdout
    assert mistyped.stderr == f"jobgauge: {notice('account=phisics')}\n"
    assert "is a list; ask for one at a time" in ask("physics,bio", status=2).stderr
    assert "\x1b" not in ask("\x1bc").stderr


def test_no_notice_reveals_what_the_caller_may_not_see(start_hub):
    hub = start_hub("--access", "token", *ROLES)
    Sender(hub).whole_job(1, T, T + HOUR, user=USER, account="geology", queue="short")
    Sender(hub).whole_job(2, T + HOUR, T + 2 * HOUR, user="carol", account="bio", queue="long")
    user, lead = (bearer(new_token(hub, name)) for name in (USER, LEAD))

    def ask(who, query):
        return json.loads(request(hub, f"/api/v1/{query}", headers=who).text)
    for route in ("usage", "jobs"):
        for key, name in (("account", "bio"), ("account", "bia"), ("user", "carol"),
                          ("user", "carl"), ("queue", "long"), ("queue", "lon")):
            assert ask(user, f"{route}?{key}={name}")["notice"] == (
                f'no job that you may see has the {key} "{name}"')
        assert "did you mean geology?" in ask(user, f"{route}?account=geo")["notice"]
        assert "did you mean carol?" in ask(lead, f"{route}?user=carl")["notice"]


def test_until_alone_starts_at_the_first_record(hub):
    Sender(hub).whole_job(1, T, T + HOUR)
    Sender(hub).whole_job(2, T + 1000 * HOUR, T + 1001 * HOUR)
    reply = usage(hub, until="2026")
    assert (reply["since"], reply["total"]["cpu_hours_held"]) == (0, 4)
    assert jobgauge("usage", "--until", "2026", "--hub", hub.url).stdout.startswith(
        "From the first record to 2026-01-01 00:00")
