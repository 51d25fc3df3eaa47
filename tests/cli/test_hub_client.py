"""What a command makes of a server that is no hub, or a hub behind a proxy."""
import contextlib
import socket
import threading

import pytest

from support.programs import jobgauge

PAGE = b'{"jobs": [], "next": null, "time_zone": "UTC"}'


@contextlib.contextmanager
def answering(reply):
    """Yields the address of a server that sends these bytes, and the requests that it got."""
    requests = []

    def answer():
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            requests.append(client.recv(65536).decode())
            client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", requests


def http(status, body=b"", length=None):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, length or len(body), body)


@pytest.mark.parametrize("reply", [
    b"HTTP/1.0 200 OK\r\n\r\n" + PAGE,
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"%x\r\n%s\r\n0\r\n\r\n" % (len(PAGE), PAGE),
], ids=["until-closed", "chunked"])
def test_a_proxy_with_a_path_and_a_token(reply, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with answering(reply) as (address, requests):
        result = jobgauge("jobs", "--json", "--hub", f"HTTP://{address}/gauge/", "--token-file",
                          tmp_path / "token")
    assert result.stdout.strip() == "[]"
    assert requests[0].startswith("GET /gauge/api/v1/jobs")
    assert "Authorization: Bearer secret\r\n" in requests[0]


@pytest.mark.parametrize("reply, status, complaint", [
    (b"SSH-2.0-OpenSSH\r\n", 1, "its reply is not HTTP"),
    (b"", 1, "hung up"),
    (http(200, PAGE, length=1000), 1, "hung up"),
    (http(200, length=1 << 30), 1, "past the limit of 64"),
    (http(200, b"<html>"), 1, "not JSON"),
    (http(404, b"<html>"), 1, "does not answer as a jobgauge hub"),
    (http(302), 1, "status 302"),
    (http(401), 1, "cannot read the token file /nonexistent"),
    (http(400, b'{"error": "bad \\u001b[31m\\ndate"}'), 2, "bad \ufffd[31m date"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_reply_gives_one_line(reply, status, complaint):
    with answering(reply) as (address, _):
        result = jobgauge("jobs", "--hub", address, "--token-file", "/nonexistent", status=status)
    line, = result.stderr.splitlines()
    assert complaint in line
