"""Another user's queries while one user floods the hub.

The flood is requests for 1,000 records each, whose client either leaves at once or stays. Each
figure is the wall time of a whole "jobgauge report" by the other user: the first one after the
flood was sent, and the median of those that follow it. Both are medians over the rounds.
"""
import argparse
import contextlib
import socket
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from harness.report import positive, print_table, print_target
from support.access import bearer, new_token, request
from support.engines import Postgres
from support.hub import Hub
from support.messages import ENDS, Part, Sender
from support.programs import Metrics, jobgauge, wait_until

RECORDS = 1000
REPORTS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--flood", type=positive, default=300, help="requests of the busy user")
    parser.add_argument("--flood-rounds", type=positive, default=9)


def fill(hub: Hub) -> None:
    end, sender = time.time(), Sender(hub)
    sender.send(*(sender.message(ENDS, end, [
        Part(number, end - 600, user="busy" if number > 1 else "other").at(end)])
        for number in range(1, RECORDS + 2)))


def time_reports(hub: Hub, token_file: Path) -> list[float]:
    times = []
    for _ in range(REPORTS):
        start = time.perf_counter()
        jobgauge("report", "1", "--hub", hub.url, "--token-file", token_file)
        times.append(time.perf_counter() - start)
    return times


def send_flood(hub: Hub, token: str, count: int, clients: contextlib.ExitStack) -> None:
    address = urlsplit(hub.url)
    for _ in range(count):
        client = clients.enter_context(socket.create_connection((address.hostname, address.port)))
        client.sendall(f"GET /api/v1/jobs?limit={RECORDS} HTTP/1.1\r\nHost: localhost\r\n"
                       f"Authorization: Bearer {token}\r\n\r\n".encode())


def measure(hub: Hub, settings: argparse.Namespace) -> dict[str, tuple[float, float]]:
    fill(hub)
    busy, admin = new_token(hub, "busy"), bearer(new_token(hub, "admin", "--all"))
    other = hub.data.parent / "other.token"
    other.write_text(new_token(hub, "other"))
    rounds: dict[str, list[list[float]]] = {"idle": [], "abandoned": [], "awaited": []}
    for _ in range(settings.flood_rounds):
        for name, times in rounds.items():
            with contextlib.ExitStack() as clients:
                send_flood(hub, busy, 0 if name == "idle" else settings.flood, clients)
                if name == "abandoned":
                    clients.close()
                times.append(time_reports(hub, other))
            wait_until(lambda: not Metrics(request(hub, "/metrics", headers=admin).text).value(
                "hub_queue_length", queue="read"), 120, "the hub to be idle")
    return {name: (statistics.median(one[0] for one in times),
                   statistics.median(statistics.median(one[1:]) for one in times))
            for name, times in rounds.items()}


def run(settings: argparse.Namespace) -> None:
    with Postgres() as postgres:
        for engine, store in (("SQLite", []), ("PostgreSQL", ["--database", postgres.create()])):
            with (tempfile.TemporaryDirectory() as folder,
                  Hub(Path(folder, "data"), "--access", "token", *store) as hub):
                times = measure(hub, settings)
            print_table([[engine, "first report", "later ones"],
                         *([name, *(f"{seconds * 1000:.1f} ms" for seconds in pair)]
                           for name, pair in times.items())])
            what = f"{engine}, after {settings.flood} abandoned requests"
            print_target(f"{what}, first", times["abandoned"][0] / times["idle"][0], 5, "x")
            print_target(f"{what}, later", times["abandoned"][1] / times["idle"][1], 2, "x")
            # The flood keeps two readers busy, so this one depends on how many cores are left.
            print(f"       {engine}, beside {settings.flood} awaited requests: "
                  f"{times['awaited'][1] / times['idle'][1]:.2f}x\n")
