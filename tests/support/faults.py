"""Ways to break what is around an agent or a hub. None of them needs root."""
import contextlib
import ctypes
import errno
import os
import resource
import socket
import subprocess
import threading
import urllib.parse
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)


def address_of(server):
    parts = urllib.parse.urlsplit(server.url)
    return parts.hostname, parts.port


class Namespace:
    """A namespace of our own. A process joins it with preexec_fn=namespace.enter."""

    def __init__(self, kind, options, setup=":"):
        self.kind = kind
        self.holder = subprocess.Popen(
            ["unshare", "-r", *options, "sh", "-ec", f"{setup}; echo; cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), "this test needs user namespaces"

    def enter(self):
        for kind in "user", self.kind:
            with open(f"/proc/{self.holder.pid}/ns/{kind}") as file:
                assert LIBC.setns(file.fileno(), 0) == 0, os.strerror(ctypes.get_errno())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.communicate()


def long_uptime():
    """Where the clock that counts from the boot is 30 days ahead."""
    return Namespace("time_for_children", ["--time", "--boottime", str(30 * 86400)])


class SmallDisk(Namespace):
    """A tmpfs over a folder. From outside, its files are in .view."""

    def __init__(self, folder, size):
        folder.mkdir()
        super().__init__("mnt", ["--mount"],
                         f"mount -t tmpfs -o size={size},mode=700 none '{folder}'")
        self.view = Path(f"/proc/{self.holder.pid}/root{folder}")

    def fill(self):
        with open(self.view / "filler", "ab", buffering=0) as file:
            try:
                while file.write(bytes(65536)):
                    pass
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def free(self):
        (self.view / "filler").unlink()


class Clock:
    """The wall clock of a process that is started with env=clock.env, through libfaketime."""

    def __init__(self, file):
        library, = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        self.file = file
        self.set(0)
        self.env = {"LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": file, "FAKETIME_NO_CACHE": 1,
                    "FAKETIME_DONT_FAKE_MONOTONIC": 1, "NO_FAKE_STAT": 1,
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def set(self, error):
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{error:+}\n")
        draft.rename(self.file)


@contextlib.contextmanager
def no_descriptors(server):
    """The process keeps the files that it has open, and can open no other."""
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)


class Cable:
    """Carries TCP to a server. While it is cut, bytes vanish and neither end is told."""

    def __init__(self, server):
        self.far, self.sockets = address_of(server), []
        self.cut, self.cut_at_answer = False, False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.far)
                self.sockets += near, far
                for way in (near, far, False), (far, near, True):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, target, is_answer):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.cut |= is_answer and self.cut_at_answer
                if self.cut:
                    break
                target.sendall(data)
            if not self.cut:
                target.shutdown(socket.SHUT_WR)

    def mend(self):
        """Connections that lost bytes are reset, as a firewall that forgot them would."""
        self.cut = self.cut_at_answer = False
        while self.sockets:
            with self.sockets.pop() as end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.mend()
