"""Lists of a store that commit 6428a9d wrote are right before the backfill has indexed it."""
from cli.test_old_hours import DONE, T, old_store, open_hub, saved  # noqa: F401
from support.messages import Sender
from support.programs import wait_until
from support.usage import usage

QUERIES = [{"search": "überlauf"}, {"search": "night"}, {"since": T + 9 * 3600, "user": "night"},
           {"sort": "cpu", "user": "many", "since": T, "limit": 500}, {"state": "running"},
           {"sort": "gpu", "reverse": "true", "user": "night"}, {"sort": "idle-cpus"}]


def test_lists_are_the_same_before_and_after(saved, old_store):  # noqa: F811
    old_store.sql("UPDATE jobs SET title = 'Ein Überlauf' WHERE id = 1")
    old_store.sql(old_store.brake)
    with open_hub(saved, old_store, "--silent-after", "1d") as hub:
        before = [[record["id"] for record in hub.jobs(**query)] for query in QUERIES]
        assert DONE not in hub.log()
    old_store.sql("DROP TRIGGER brake" + (" ON jobs" if old_store.options else ""))
    with open_hub(saved, old_store, "--silent-after", "1d") as hub:
        wait_until(lambda: DONE in hub.log(), 120)
        after = [[record["id"] for record in hub.jobs(**query)] for query in QUERIES]
    # The backfill puts the true title back.
    assert len(before[0]) == 1 and all(before) and before[1:] == after[1:]


def test_only_running_jobs_are_idle_meanwhile(saved, old_store, now):  # noqa: F811
    old_store.sql(old_store.brake)
    with open_hub(saved, old_store) as hub:
        Sender(hub, "new").whole_job(9999, now - 400 * 86400, now - 60)
        assert "9999" in [record["id"] for record in hub.jobs(since=now - 100)]
        for sort in "idle", "idle-cpus", "idle-gpus":
            assert "9999" not in [record["id"] for record in hub.jobs(since=now - 100, sort=sort)]
        assert DONE not in hub.log()


def test_a_long_run_that_is_damaged_stays_on_the_bill(saved, old_store):  # noqa: F811
    bad = "'\\xff'" if old_store.options else "x'ff'"
    old_store.sql("DELETE FROM parts WHERE job > 100")  # for speed
    old_store.sql("DELETE FROM jobs WHERE id > 100")
    old_store.sql("UPDATE jobs SET start_time = start_time - 1e6 WHERE user_name = 'mps'")
    old_store.sql(f"UPDATE parts SET data = {bad}"
                  " WHERE job IN (SELECT id FROM jobs WHERE user_name = 'mps')")
    with open_hub(saved, old_store) as hub:
        wait_until(lambda: DONE in hub.log(), 120)
        assert "is damaged" in hub.log()
        hours = usage(hub, user="mps", since=T - 3600, until=T + 9 * 3600)["total"]
        assert hours["cpu_hours_held"] == 2
