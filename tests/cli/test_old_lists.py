"""Lists of a store that commit 6428a9d wrote are right before the backfill has indexed it."""
from cli.test_old_hours import DONE, T, old_store, open_hub, saved  # noqa: F401
from support.programs import wait_until

QUERIES = [{"search": "überlauf"}, {"search": "night"}, {"since": T + 9 * 3600, "user": "night"},
           {"sort": "cpu", "user": "many", "since": T, "limit": 500}, {"state": "running"},
           {"sort": "gpu", "reverse": "true", "user": "night"}]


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
