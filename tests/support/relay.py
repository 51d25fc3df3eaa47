"""Stands between an agent and a hub, to lose, repeat or refuse what is posted."""
import gzip
import http.server
import struct
import threading
import urllib.error
import urllib.request

from .programs import OPENER

SAMPLE, ENDS = 0, 1


def frames(body):
    """A batch's frames, each as (kind, bytes)."""
    found = []
    while body:
        kind, length = struct.unpack_from("<3xBI", body)
        found.append((kind, body[:12 + length]))
        body = body[12 + length:]
    return found


class Post:
    def __init__(self, request):
        self.path, self.headers = request.path, request.headers
        self.port = request.client_address[1]
        self.sent = request.rfile.read(int(self.headers["Content-Length"]))
        packed = self.headers["Content-Encoding"] == "gzip"
        self.frames = frames(gzip.decompress(self.sent) if packed else self.sent)

    def forward(self, hub):
        """Returns the hub's status."""
        request = urllib.request.Request(hub.url + self.path, self.sent, dict(self.headers))
        try:
            with OPENER.open(request, timeout=20) as reply:
                return reply.status
        except urllib.error.HTTPError as error:
            return error.code


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        post = Post(self)
        status = self.server.decide(post)
        self.server.posts.append(post)
        if not status:
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Relay(http.server.ThreadingHTTPServer):
    """decide(post) returns the status to answer with, or None to hang up."""

    def __init__(self, decide):
        super().__init__(("127.0.0.1", 0), Handler)
        self.decide, self.posts = decide, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """Agents are stopped in the middle of a post."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
