"""The agent as a server: its routes, TLS, its token and its limits."""
import contextlib
import gzip
import http.client
import json
import socket
import ssl
import time
from pathlib import Path

import pytest

from support.programs import Agent, Metrics, jobgauge, wait_until
from support.tls import make_certificate

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n"


class Client:
    def __init__(self, agent, certificate=None):
        self.agent = agent
        self.address = ("127.0.0.1", int(agent.url.rpartition(":")[2]))
        self.tls = certificate and ssl.create_default_context(cafile=certificate)

    def connect_raw(self):
        return socket.create_connection(self.address, timeout=60)

    def connect(self):
        raw = self.connect_raw()
        return self.tls.wrap_socket(raw, server_hostname="127.0.0.1") if self.tls else raw

    def ask(self, path, method="GET", body=None, **headers):
        """Returns the reply, with its bytes in .body."""
        with contextlib.closing(http.client.HTTPConnection(*self.address)) as connection:
            connection.sock = self.connect()
            connection.request(method, path, body,
                               {name.replace("_", "-"): text for name, text in headers.items()})
            reply = connection.getresponse()
            reply.body = reply.read()
            return reply

    def descriptors(self):
        folder = Path(f"/proc/{self.agent.process.pid}/fd")
        count = 0
        for link in folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += str(link.readlink()).startswith("socket:")
        return count


def read_all(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


@contextlib.contextmanager
def serving(node, folder, tls, *arguments):
    certificate = None
    if tls:
        certificate, key = make_certificate(folder)
        arguments += ("--tls-cert", certificate, "--tls-key", key)
    with Agent(node, *arguments) as agent:
        assert agent.url.startswith("https:" if tls else "http:")
        yield Client(agent, certificate)


@pytest.fixture(params=[False, True], ids=["plain", "tls"])
def client(request, node, tmp_path):
    node.slurm_job(7)
    with serving(node, tmp_path, request.param) as client:
        wait_until(lambda: b'jobid="7"' in client.ask("/metrics").body)
        yield client


def test_routes(client):
    reply = client.ask("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert Metrics(reply.body.decode()).jobs() == {"7"}

    reply = client.ask("/api/v1/snapshot")
    assert reply.headers["Content-Type"].startswith("application/json")
    assert [job["id"] for job in json.loads(reply.body)["jobs"]] == ["7"]

    assert client.ask("/healthz").status == 200
    assert client.ask("/metrics", "HEAD").status == 200
    assert client.ask("/nothing").status == 404
    for method in "POST", "PUT", "DELETE", "OPTIONS":
        reply = client.ask("/metrics", method)
        assert reply.status == 405 and "GET" in reply.headers["Allow"]


def test_gzip_only_when_accepted(client):
    reply = client.ask("/metrics", Accept_Encoding="gzip")
    assert reply.headers["Content-Encoding"] == "gzip"
    assert Metrics(gzip.decompress(reply.body).decode()).jobs() == {"7"}
    reply = client.ask("/metrics", Accept_Encoding="gzip;q=0")
    assert Metrics(reply.body.decode()).jobs() == {"7"}


def test_large_requests_are_refused(client):
    assert client.ask("/healthz", Filler="x" * 16000).status == 200
    reply = client.ask("/healthz", Filler="x" * 17000)
    assert reply.status == 431 and b"16 KiB" in reply.body
    assert client.ask("/metrics", "POST", bytes(4 << 20)).status == 413
    assert client.ask("/healthz").status == 200


def test_pipelined_requests_are_all_answered(client):
    with client.connect() as connection:
        connection.sendall(HEALTH * 999 + b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert read_all(connection).count(b"HTTP/1.1 200") == 1000


def test_idle_connections_do_not_lock_out_a_scrape(client):
    usual = client.descriptors()
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(client.connect_raw())
        wait_until(lambda: "limit of 256 connections" in client.agent.log())

        def scrape():
            reply = client.ask("/metrics")
            assert reply.status == 200 or (reply.status == 503 and b"256" in reply.body)
            return reply.status == 200
        wait_until(scrape)
        wait_until(lambda: client.descriptors() <= usual + 256)
        assert client.agent.log().count("limit of 256 connections") == 1
    wait_until(lambda: client.descriptors() <= usual)


def test_it_stops_cleanly_with_clients_in_every_state(client):
    with client.connect_raw(), client.connect() as halfway, client.connect() as deaf:
        halfway.sendall(b"GET /met")
        deaf.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 2000)
        assert deaf.recv(12) == b"HTTP/1.1 200"
        client.agent.stop()


def test_an_idle_connection_is_closed_after_30_seconds(node):
    with Agent(node) as agent:
        start = time.monotonic()
        with Client(agent).connect() as connection:
            assert connection.recv(1) == b""
        assert time.monotonic() - start > 29.9


def test_tls_never_falls_back(node, tmp_path):
    with serving(node, tmp_path, True) as client:
        with client.connect_raw() as connection, contextlib.suppress(ConnectionResetError):
            connection.sendall(HEALTH)
            assert b"HTTP" not in read_all(connection)
        client.tls.maximum_version = ssl.TLSVersion.TLSv1_2
        assert client.ask("/healthz").status == 200

        client.tls.set_ciphers("DEFAULT:@SECLEVEL=0")
        with pytest.warns(DeprecationWarning):
            client.tls.minimum_version = client.tls.maximum_version = ssl.TLSVersion.TLSv1_1
        with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
            client.connect()


@pytest.mark.parametrize("saved", [b"  s3cret\n", b"\xef\xbb\xbfs3cret\r\n"],
                         ids=["unix", "windows"])
def test_the_token_guards_all_but_healthz(node, tmp_path, saved):
    token = tmp_path / "token"
    token.write_bytes(saved)
    with serving(node, tmp_path, False, "--read-token-file", token) as client:
        assert client.ask("/healthz").status == 200
        for path in "/metrics", "/api/v1/snapshot":
            reply = client.ask(path)
            assert reply.status == 401 and reply.headers["WWW-Authenticate"].startswith("Bearer")
            assert client.ask(path, Authorization="Bearer s3cre").status == 401
            assert client.ask(path, Authorization="Bearer s3cret").status == 200
        assert "s3cret" not in client.agent.log()


def refusal(node, *arguments, status=1, listen="127.0.0.1:0"):
    return jobgauge("agent", "--root", node, "--listen", listen, *arguments, status=status).stderr


@pytest.mark.parametrize("content, words", [
    (None, "No such file"), (" \n", "empty"), ("two words", "one word"), ("x" * 5000, "4096"),
    ("a\0b", "must be text")], ids=["missing", "empty", "words", "long", "binary"])
def test_an_unusable_token_is_named(node, tmp_path, content, words):
    token = tmp_path / "token"
    if content is not None:
        token.write_text(content)
    message = refusal(node, "--read-token-file", token)
    assert str(token) in message and words in message


def test_an_unusable_certificate_or_key_is_named(node, tmp_path):
    certificate, key = make_certificate(tmp_path)
    _, other_key = make_certificate(tmp_path, "other")
    locked, locked_key = make_certificate(tmp_path, "locked", passphrase="hidden")
    for pair, culprit in [((key, key), f"certificate {key}"),
                          ((certificate, tmp_path / "absent"), "absent: No such file"),
                          ((certificate, other_key), f"key {other_key}"),
                          ((locked, locked_key), f"key {locked_key}")]:
        assert culprit in refusal(node, "--tls-cert", pair[0], "--tls-key", pair[1])
    assert "--tls-key" in refusal(node, "--tls-cert", certificate, status=2)


def test_an_unusable_address_is_named(node):
    assert "HOST:PORT" in refusal(node, listen="10770", status=2)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        assert f"{address}: Address already in use" in refusal(node, listen=address)
