"""A reverse proxy on loopback that serves a hub below a prefix, and can answer in its place."""
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PREFIX = "/tools/jobgauge"
HANG = (None, None)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.removeprefix(PREFIX)
        status, headers, body = self.own_answer(path) or self.hubs_answer(path)
        if status is None:
            self.server.closing.wait()
            return
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def own_answer(self, path):
        answers = self.server.answers if path != self.path else {"": (404, {"error": "outside"})}
        for start, (status, reply) in list(answers.items()):
            if path.startswith(start):
                return status, [("Content-Type", "application/json")], json.dumps(reply).encode()
        return None

    def hubs_answer(self, path):
        connection = http.client.HTTPConnection(self.server.hub, timeout=60)
        connection.request(self.command, path, headers={**self.headers, "Connection": "close"})
        with connection.getresponse() as reply:
            return reply.status, reply.getheaders(), reply.read()


class Proxy(ThreadingHTTPServer):
    """.answers maps the start of a path to the status and the JSON that it gets, or to HANG."""

    def __init__(self, hub_url):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub, self.answers = urlsplit(hub_url).netloc, {}
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
