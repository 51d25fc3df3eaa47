"""No caller holds up another. A view that never ends stands in for a slow query."""
import contextlib
import json
import select
import socket
import time
import urllib.parse

import pytest

from support.access import USER, bearer, new_token, request
from support.messages import Sender
from support.programs import Metrics, jobgauge, wait_until

SLOW = "/api/v1/usage?by=gpu-model"


@pytest.fixture
def endless():
    return ("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
            " SELECT 'a' AS model, 'b' AS type FROM n WHERE i < 0")


@pytest.fixture
def start_slow_hub(start_hub, run_sql, endless):
    def start(*arguments):
        hub = start_hub("--query-deadline", "1h", *arguments)
        run_sql(hub, "DROP TABLE gpu_models")
        run_sql(hub, f"CREATE VIEW gpu_models AS {endless}")
        return hub
    return start


@contextlib.contextmanager
def flood(hub, each_headers):
    """A slow request for each set of headers. They are abandoned when the block is left."""
    address = urllib.parse.urlsplit(hub.url)
    with contextlib.ExitStack() as stack:
        clients = []
        for headers in each_headers:
            clients.append(stack.enter_context(
                socket.create_connection((address.hostname, address.port), 20)))
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            clients[-1].sendall(f"GET {SLOW} HTTP/1.1\r\nHost: localhost\r\n{lines}\r\n".encode())
        yield clients


def answered(clients):
    poll = select.poll()
    for client in clients:
        poll.register(client, select.POLLIN)
    ready = {number for number, _ in poll.poll(0)}
    return [client for client in clients if client.fileno() in ready]


def reads(hub, headers, **options):
    reply = request(hub, "/metrics", headers=headers, **options)
    assert reply.status == 200, reply.text
    return Metrics(reply.text).value("hub_queue_length", queue="read")


def by_tokens(hub):
    tokens = [bearer(new_token(hub, USER)) for _ in range(2)]
    return tokens * 150, bearer(new_token(hub, "chief"))


def by_proxy(hub):
    return [{"X-Remote-User": USER}] * 300, {"X-Remote-User": "chief"}


def by_forwarded_address(hub):
    return ([{"X-Forwarded-For": f"made-up-{number}, 192.0.2.1"} for number in range(300)],
            {"X-Forwarded-For": "192.0.2.2"})


@pytest.mark.parametrize("options, callers", [
    ("--access token --admin chief", by_tokens),
    ("--access proxy --proxy 127.0.0.1 --admin chief", by_proxy),
    ("--public", by_forwarded_address)], ids=["tokens", "proxy", "public-behind-a-proxy"])
def test_a_flood_holds_up_nobody_else_and_ends_with_its_client(start_slow_hub, options, callers):
    hub = start_slow_hub(*options.split())
    busy, other = callers(hub)
    with flood(hub, busy) as clients:
        wait_until(lambda: len(answered(clients)) == 300 - 256)
        refusal = answered(clients)[0].recv(4096).decode()
        assert " 429 " in refusal and "the limit is 256" in refusal and "Retry-After: 1" in refusal
        Sender(hub).whole_job(1, time.time() - 10, time.time())
        assert request(hub, "/api/v1/jobs/1", headers=other).status == 200
        assert reads(hub, other) >= 256
    wait_until(lambda: reads(hub, other) == 0)
    assert request(hub, "/api/v1/jobs", headers=busy[0]).status == 200


def test_made_up_addresses_leave_a_reader_on_a_public_hub(start_slow_hub):
    hub = start_slow_hub("--public")
    with flood(hub, [{"X-Forwarded-For": f"192.0.2.{number}"} for number in range(20)]):
        wait_until(lambda: reads(hub, {}, source="127.0.0.2") >= 20)
        assert request(hub, "/api/v1/jobs", source="127.0.0.2").status == 200


@pytest.mark.parametrize("forgery", ["{}x", "x{}", "{:.10}"])
def test_unfinished_uploads_of_users_leave_room_for_agents(start_hub, forgery):
    hub = start_hub()
    address, size = urllib.parse.urlsplit(hub.url), 7 << 20

    def upload(token):
        client = stack.enter_context(socket.create_connection((address.hostname, address.port), 20))
        with contextlib.suppress(ConnectionError):
            client.sendall(f"POST /api/v1/runs HTTP/1.1\r\nAUTHORIZATION: Bearer {token}\r\n"
                           f"Content-Length: {size + 1}\r\n\r\n".encode() + bytes(size))
        return client
    token = hub.token_file.read_text().strip()
    with contextlib.ExitStack() as stack:
        users = [upload(forgery.format(token)) for _ in range(5)]
        assert b"the limit is 33554432 bytes" in wait_until(lambda: answered(users))[0].recv(4096)
        agents = [upload(token) for _ in range(5)]
        for agent in agents:
            agent.sendall(b"x")
            assert b" 413 " in agent.recv(4096), "it was read to its end"


def test_a_query_has_a_deadline(start_slow_hub):
    hub = start_slow_hub("--query-deadline", "300ms")
    error = jobgauge("usage", "--by", "gpu-model", "--hub", hub.url, status=1).stderr
    assert "did not finish within the hub's --query-deadline of 0.3s" in error and "503" in error
    assert json.loads(wait_until(
        lambda: (reply := request(hub, "/api/v1/jobs")).status == 200 and reply).text)["jobs"] == []


def test_a_hub_stops_in_the_middle_of_slow_queries(start_slow_hub):
    hub = start_slow_hub("--public")
    with flood(hub, [{}] * 10) as clients:
        wait_until(lambda: reads(hub, {}, source="127.0.0.2") >= 10)
        hub.stop()
        assert all(b"the hub is stopping" in client.recv(4096) for client in clients)
