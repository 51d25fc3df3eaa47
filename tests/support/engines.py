"""Debian's PostgreSQL, VictoriaMetrics and Prometheus on loopback, and the simulated fleet."""
import contextlib
import itertools
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
from pathlib import Path

from .programs import BUILD, OPENER, environment, wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Engine:
    """A server with a folder and a port of its own, which it keeps when it is started again."""

    user = None
    stop_signal = signal.SIGINT

    def __init__(self, *arguments):
        self.arguments = arguments
        self.folder = Path(tempfile.mkdtemp(prefix="jobgauge-engine-"))
        self.data = self.folder / "data"
        self.address = f"127.0.0.1:{free_port()}"
        self.process = None

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder,
                                            user=self.user)

        def ready():
            assert self.process.poll() is None, self.log()
            return self.is_ready()
        wait_until(ready, 120, type(self).__name__)

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait(120)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Engine):
    user = "postgres" if os.geteuid() == 0 else None

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        self.names = (f"store{number}" for number in itertools.count())
        if self.user:
            os.chown(self.folder, pwd.getpwnam(self.user).pw_uid, -1)
        subprocess.run([self.programs / "initdb", "-D", self.data, "-U", "test", "-A", "trust",
                        "-N", "-E", "UTF8", "--locale", "C.UTF-8"], check=True,
                       capture_output=True, user=self.user, cwd=self.folder)

    def command(self):
        return [self.programs / "postgres", "-D", self.data, "-h", "127.0.0.1", "-p",
                self.address.split(":")[1], "-k", "", *self.arguments]

    def url(self, name):
        return f"postgresql://test@{self.address}/{name}"

    def is_ready(self):
        return subprocess.run([self.programs / "pg_isready", "-qd", self.url("postgres")]
                              ).returncode == 0

    def sql(self, url, text):
        return subprocess.run([self.programs / "psql", "-XAtq", "-d", url, "-c", text], check=True,
                              stdout=subprocess.PIPE, text=True).stdout.strip()

    def create(self):
        """The URL of a new, empty schema, which is far quicker to make than a database."""
        name = next(self.names)
        self.sql(self.url("postgres"), f"CREATE SCHEMA {name}")
        return self.url(f"postgres?options=-csearch_path%3D{name}")


class SeriesServer(Engine):
    @property
    def url(self):
        return f"http://{self.address}"

    def call(self, path, **form):
        with OPENER.open(self.url + path, urllib.parse.urlencode(form).encode(), 120) as reply:
            return reply.read()

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.call("/api/v1/query", query="1")
        return False

    def count_values(self, expected, selector='{node!=""}'):
        """Of the last days, once there are as many as expected, or after a minute."""
        end = time.monotonic() + 60
        while True:
            self.show()
            found = sum(int(row["value"][1]) for row in self.query(
                f"sum(count_over_time({selector}[3d]))"))
            if found >= expected or time.monotonic() > end:
                return found
            time.sleep(0.3)

    def query(self, query, **form):
        return json.loads(self.call("/api/v1/query", query=query, nocache=1, **form)
                          )["data"]["result"]


class Victoria(SeriesServer):
    def command(self):
        return ["victoria-metrics", f"-storageDataPath={self.data}",
                f"-httpListenAddr={self.address}", "-search.latencyOffset=0s",
                "-dedup.minScrapeInterval=1ms", "-search.maxUniqueTimeseries=5000000",
                *self.arguments]

    def show(self):
        """Makes new samples visible at once."""
        self.call("/internal/force_flush")


class Prometheus(SeriesServer):
    def __init__(self, *arguments, settings=""):
        super().__init__(*arguments)
        (self.folder / "settings.yml").write_text(settings)

    def command(self):
        return ["prometheus", "--config.file=settings.yml", f"--storage.tsdb.path={self.data}",
                f"--web.listen-address={self.address}", "--web.enable-remote-write-receiver",
                "--web.enable-admin-api", *self.arguments]

    def show(self):
        """It shows new samples at once."""


class Fleet:
    """benchmarks/fleet.c, sending to hubs or else to tsdb=. Other keywords are its options too."""

    def __init__(self, *hubs, **options):
        command = [BUILD / "benchmarks" / "bench-fleet", *(f"--hub={hub.url}" for hub in hubs)]
        if hubs:
            options["token_file"] = hubs[0].token_file
        for name, value in options.items():
            command.append("--" + name.replace("_", "-") + ("" if value is True else f"={value}"))
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE,
                                        env=environment(G_SLICE=""))

    def caught_up(self):
        """The truth at the moment when all nodes have reached the present."""
        return json.loads(self.process.stdout.readline())

    def truth(self, timeout=120):
        """Waits for its end."""
        assert self.process.wait(timeout) == 0
        return json.loads(self.process.stdout.readlines()[-1])

    def finish(self, timeout=120):
        self.process.terminate()
        return self.truth(timeout)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


def differences(hub, truth):
    """How the hub's usage differs from the truth of a fleet whose jobs have ended."""
    total = hub.json("/api/v1/usage?since=30d")["total"]
    found = {"jobs": total["jobs"], "cpu_seconds": (total["cpu_hours_used"] or 0) * 3600,
             "cpu_held_seconds": (total["cpu_hours_held"] or 0) * 3600,
             "gpu_held_seconds": (total["gpu_hours_held"] or 0) * 3600}
    # Usage is kept in thousandths of a second, and shown in millionths of an hour.
    rounding = 0.001 * truth["jobs"] + 0.01
    return {name: (value, truth[name]) for name, value in found.items()
            if abs(value - truth[name]) > (0 if name == "jobs" else rounding)}
