"""The hub's places for connections, and its large replies."""
import contextlib
import gzip
import http.client
import json
import urllib.parse

from support.messages import Sender


def connect(hub, source="127.0.0.1"):
    address = urllib.parse.urlsplit(hub.url)
    return contextlib.closing(
        http.client.HTTPConnection(address.hostname, address.port, 20, (source, 0)))


def get(client, path, **headers):
    client.request("GET", path, headers=headers)
    reply = client.getresponse()
    return reply, reply.read()


def test_one_address_cannot_hold_all_connections(start_hub):
    hub = start_hub("--max-connections", "8")
    with contextlib.ExitStack() as stack:
        for source in ["127.0.0.2"] * 7 + ["127.0.0.1"] * 4:
            assert get(stack.enter_context(connect(hub, source)), "/healthz")[0].status == 200


def test_a_querys_reply_is_gzipped_if_that_is_accepted(hub, now):
    sender = Sender(hub)
    for job in range(5):
        sender.whole_job(job + 1, now - 90, now - 9)
    with connect(hub) as client:
        plain, text = get(client, "/api/v1/jobs")
        packed, body = get(client, "/api/v1/jobs", **{"Accept-Encoding": "gzip"})
    assert (plain.headers["Content-Encoding"], packed.headers["Content-Encoding"]) == (None, "gzip")
    assert json.loads(gzip.decompress(body))["jobs"] == json.loads(text)["jobs"] != []
