"""Hubs and their engines fail under a fleet. Each test ends by comparing totals with the truth."""
# flake8: noqa: F401, F811
import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.test_alerts import webhook
from engine_fixtures import postgres, victoria
from support.engines import Fleet, Postgres, differences
from support.hub import Hub
from support.messages import ENDS, Part, Sender, node_gpu, post
from support.programs import jobgauge, wait_until

FLEET = {"nodes": 20, "interval": 0.25, "job_length": 8, "end_jobs": True}


class Site:
    """Two hubs on the same engines."""

    def __init__(self, stack, folder, postgres, victoria, *arguments, **options):
        self.postgres, self.victoria, self.database = postgres, victoria, postgres.create()
        self.options = ["--database", self.database, "--tsdb", victoria.url]
        token = folder / "shared.token"
        token.write_text("a-token-that-both-hubs-take\n")
        self.hubs = [stack.enter_context(Hub(folder / name, *self.options, "--token-file", token,
                                             *arguments, **options)) for name in "ab"]
        for hub in self.hubs:
            hub.token_file = token

    def sql(self, text):
        return self.postgres.sql(self.database, text)

    def wait_for_batches(self, *hubs):
        for hub in hubs:
            def taken():
                return hub.metrics().value("hub_batches_total", result="taken")
            enough = taken() + FLEET["nodes"]
            wait_until(lambda: taken() >= enough, 60, "batches")

    def check(self, truth):
        assert truth["retries"] > 0
        for hub in self.hubs:
            assert differences(hub, truth) == {}
        assert f"{truth['jobs']} jobs" in jobgauge("store", "check", *self.options).stdout
        identity = self.sql("SELECT words FROM meta WHERE name = 'identity'")
        assert self.victoria.count_values(
            truth["values"], f'{{store="{identity}",node!=""}}') == truth["values"]


@pytest.fixture
def start_site(tmp_path, postgres, victoria):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: Site(stack, tmp_path, postgres, victoria, *arguments,
                                                 **options)


def warnings(hub):
    return [line for line in hub.log().splitlines() if "warning" in line]


def test_either_hub_is_killed_in_mid_batch(start_site):
    site = start_site()
    with Fleet(*site.hubs, **FLEET) as fleet:
        for victim, other in (site.hubs, site.hubs[::-1]):
            site.wait_for_batches(victim)
            # Its transaction is open, and stays so while its series wait to be taken.
            site.victoria.process.send_signal(signal.SIGSTOP)
            try:
                wait_until(lambda: site.sql("""
                    SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'
                    AND backend_xid IS NOT NULL AND state_change < now() - interval '0.3 s'"""))
                victim.kill()
            finally:
                site.victoria.process.send_signal(signal.SIGCONT)
            site.wait_for_batches(other)
            victim.start_again()
            victim.token_file = other.token_file
        site.check(fleet.finish())


@pytest.mark.parametrize("engine, how", [
    ("postgres", signal.SIGINT), ("postgres", signal.SIGQUIT), ("victoria", signal.SIGINT)],
    ids=["postgres-stopped", "postgres-crashed", "victoria-stopped"])
def test_an_engine_is_away(start_site, engine, how):
    site = start_site("--silent-after", "1h")
    server = getattr(site, engine)
    with Fleet(*site.hubs, **FLEET) as fleet:
        site.wait_for_batches(*site.hubs)
        server.stop(how)
        try:
            wait_until(lambda: all(map(warnings, site.hubs)), 60)
            time.sleep(2)
            lines = [warnings(hub) for hub in site.hubs]
        finally:
            server.start()
        for line, in lines:
            assert "refusing batches" in line and server.address in line
        site.check(fleet.finish())


def test_a_restart_between_batches_is_not_noticed(start_site):
    site = start_site()
    hub, now = site.hubs[0], time.time()
    sender = Sender(hub)
    sender.whole_job(1, now - 20, now - 10)
    assert len(hub.jobs()) == 1
    site.postgres.stop()
    site.postgres.start()
    sender.whole_job(2, now - 20, now - 10)
    assert len(hub.jobs()) == 2


def test_a_hub_does_not_stay_with_a_standby(start_hub):
    with Postgres("-c", "fsync=off") as primary, Postgres("-c", "fsync=off") as standby:
        standby.stop()
        (standby.data / "standby.signal").touch()
        standby.start()
        hub = start_hub("--database",
                        f"postgresql://test@{primary.address},{standby.address}/postgres")
        now = time.time()
        batch = Sender(hub).message(ENDS, now, [Part(1, now - 9).at(now, cpu_seconds=3)])
        primary.stop()
        assert post(hub, batch)[0] == 503
        primary.start()
        assert post(hub, batch)[0] == 204
        assert hub.job(1)["cpu_seconds"] == 3


def test_nodes_that_keep_changing_hubs_count_once(start_site):
    """The same batches reach both hubs at once, which is what can make them deadlock."""
    site, now = start_site(), time.time()
    plan = {**FLEET, "start": now - 6, "end": now}
    with Fleet(site.hubs[0], **plan) as one, Fleet(site.hubs[1], **plan) as other:
        truth = one.truth()
        assert other.truth()["jobs"] == truth["jobs"]
    site.check({**truth, "retries": 1})


def test_a_deadlock_costs_one_attempt(start_hub, postgres):
    url, now = postgres.create(), time.time()
    hub = start_hub("--database", url + "%20-cdeadlock_timeout%3D2s")
    sender = Sender(hub)
    sender.whole_job(1, now - 20, now - 10)
    batch = sender.message(ENDS, now, [Part(2, now - 5).at(now)])
    with ThreadPoolExecutor() as pool:
        # It stands in for a hub that has the jobs, and wants the node once ours has that.
        pool.submit(postgres.sql, url, """
            SET deadlock_timeout = '1min';
            SELECT pg_advisory_xact_lock(hashtext(current_schema()), hashtext('jobs'));
            DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted)
                  LOOP PERFORM pg_sleep(0.01); END LOOP; END $$;
            SELECT FROM nodes FOR UPDATE""")
        wait_until(lambda: postgres.sql(
            url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        status, text = post(hub, batch)
    assert status == 503 and "deadlock" in text and len(hub.jobs()) == 1
    sender.send(batch)
    assert len(hub.jobs()) == 2


def test_one_hub_marks_a_silent_node_and_the_other_takes_over(start_site):
    site = start_site("--silent-after", "1s")
    now = time.time()
    Sender(site.hubs[0], "n1", 0.1).sample(now, Part(1, now - 10).at(now))
    assert site.hubs[1].wait_ended(1)["state"] == "lost"
    first, = wait_until(lambda: [hub for hub in site.hubs if "silent: n1" in hub.log()])
    other, = (hub for hub in site.hubs if hub is not first)
    first.stop()
    Sender(other, "n2", 0.1).sample(now, Part(2, now - 10).at(now))
    assert other.wait_ended(2, timeout=60)["state"] == "lost"
    assert "silent: n1" not in other.log()


def test_a_hub_that_was_cut_off_from_its_engine_marks_no_node_silent(start_site):
    site = start_site("--silent-after", "10s")
    sender, part = Sender(site.hubs[0], "n1", 0.1), Part(1, time.time() - 10)
    sender.sample(time.time(), part.at(time.time()))
    site.postgres.stop()
    time.sleep(10.5)
    site.postgres.start()
    time.sleep(1.5)  # for upkeep to draw a wrong conclusion, if it will
    sender.sample(time.time(), part.at(time.time()))
    assert not any("silent" in hub.log() for hub in site.hubs)


def test_an_alert_is_sent_once_though_the_database_goes_away_meanwhile(start_site, webhook):
    site = start_site(*webhook.options)
    webhook.open.clear()
    Sender(site.hubs[0], "n1", 9000, gpus=[node_gpu(up=0)]).sample(time.time())
    wait_until(webhook.called.is_set)
    turn = "name LIKE 'turn %webhook'"
    holder = site.sql(f"SELECT words FROM meta WHERE {turn}")
    sender, other = sorted(site.hubs, key=lambda hub: not holder.endswith(hub.url))
    site.postgres.stop()
    webhook.open.set()
    wait_until(lambda: all(map(warnings, site.hubs)))
    time.sleep(1)  # for both couriers to find it away
    # The outage has outlasted the sender's turn, and the other hub is back first.
    sender.process.send_signal(signal.SIGSTOP)
    try:
        site.postgres.start()
        site.sql(f"UPDATE meta SET number = 0 WHERE {turn}")
        time.sleep(0.7)
    finally:
        sender.process.send_signal(signal.SIGCONT)
    assert [alert["nodes"] for alert in webhook.so_far(other)] == [["n1"]]


def test_one_hub_asks_the_scheduler(start_site, tmp_path):
    """Its first answer takes longer than a turn lasts."""
    calls, program = tmp_path / "calls", tmp_path / "bin" / "sacct"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho $PPID >>{calls}\n"
                       f"[ -e {calls}.slow ] || {{ : >{calls}.slow; /bin/sleep 5; }}\n")
    program.chmod(0o755)
    calls.touch()
    site = start_site("--ask-every", "1s", env={"PATH": program.parent})
    wait_until(lambda: len(calls.read_text().split()) >= 3)
    asker, = set(calls.read_text().split())
    first, other = sorted(site.hubs, key=lambda hub: hub.process.pid != int(asker))
    first.kill()
    wait_until(lambda: str(other.process.pid) in calls.read_text().split(), 60)
