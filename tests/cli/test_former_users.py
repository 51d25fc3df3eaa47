"""Tokens, links and sessions of a user who is deleted, or whose name passes to another uid."""
import contextlib
import json
import sqlite3
import time

import pytest

from support.access import bearer, follow, login_link, new_token, request, token_command
from support.accounts import Accounts, needs_root
from support.messages import Sender
from support.node import USERS

pytestmark = needs_root


@pytest.fixture
def accounts(tmp_path):
    return Accounts(tmp_path)


@pytest.fixture
def hub(start_hub, accounts):
    return start_hub("--access", "token,proxy", "--proxy", "127.0.0.1", preexec_fn=accounts.enter)


def token_for(hub, user, *options):
    return new_token(hub, user, *options, preexec_fn=hub.options["preexec_fn"])


def status(hub, headers):
    return request(hub, "/api/v1/jobs", headers=headers).status


@pytest.mark.parametrize("options", [(), ("--all",)], ids=["own", "all"])
@pytest.mark.parametrize("uid", [None, 2009], ids=["deleted", "passed-on"])
def test_they_die_with_their_user(hub, accounts, uid, options):
    token, bobs = token_for(hub, "alice", *options), token_for(hub, "bob")
    session, link = follow(hub, login_link(hub, token)), login_link(hub, token)
    assert (status(hub, bearer(token)), status(hub, session)) == (200, 200)
    accounts.set(alice=uid)
    assert (status(hub, bearer(token)), status(hub, session)) == (401, 401)
    assert request(hub, link.removeprefix(hub.url)).status == 403
    assert status(hub, bearer(bobs)) == 200
    listed = token_command(hub, "list", preexec_fn=accounts.enter).stdout.splitlines()
    assert [line.split()[5] for line in listed] == ["UID", "gone", str(USERS["bob"])]


def test_a_name_that_is_no_account_works_until_it_is_somebodys(hub, accounts):
    tokens = [token_for(hub, "carol"), token_for(hub, "prometheus", "--all")]
    ways = [way for token in tokens for way in (bearer(token), follow(hub, login_link(hub, token)))]
    assert [status(hub, way) for way in ways] == [200] * 4
    accounts.set(carol=2003, prometheus=110)
    assert [status(hub, way) for way in ways] == [401, 401, 200, 200]


def test_an_upgrade_ties_old_tokens_to_todays_uids(hub, accounts):
    tokens = [bearer(token_for(hub, user)) for user in ("alice", "bob", "service")]
    hub.stop()
    # As the migration leaves them.
    with contextlib.closing(sqlite3.connect(hub.data / "jobgauge.db")) as db, db:
        db.execute("UPDATE secrets SET uid = -1")
    hub.start_again()
    assert [status(hub, token) for token in tokens] == [200] * 3
    hub.stop()
    accounts.set(alice=2009)
    hub.start_again()
    assert [status(hub, token) for token in tokens] == [401, 200, 200]


def test_the_next_holder_of_a_name_sees_no_earlier_jobs(hub, start_hub, accounts):
    local, start = start_hub(preexec_fn=accounts.enter), time.time() - 100
    for server in hub, local:
        for number, uid in ("1", USERS["alice"]), ("2", 2009):
            Sender(server).whole_job(number, start, start + 50, user="alice", uid=uid)
    accounts.set(alice=2009)
    token = token_for(hub, "alice")
    ways = bearer(token), follow(hub, login_link(hub, token)), {"X-Remote-User": "alice"}
    replies = [request(hub, "/api/v1/jobs", headers=way) for way in ways]
    for reply in *replies, request(local, "/api/v1/jobs", uid=2009):
        assert [job["id"] for job in json.loads(reply.text)["jobs"]] == ["2"]
