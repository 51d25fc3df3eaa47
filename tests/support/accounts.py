"""Accounts that a test can add and delete, for programs in a mount namespace of their own."""
import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from .node import USERS

CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
LIBC = ctypes.CDLL(None, use_errno=True)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")


class Accounts:
    """Give .enter to a program as preexec_fn: it then finds root, alice, bob and more in /etc."""

    def __init__(self, folder, **more):
        self.folder, self.uids = Path(folder) / "etc", {}
        self.folder.mkdir()
        (self.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (self.folder / "login.defs").write_text("SYS_UID_MIN 100\nUID_MIN\t\t  900\n")
        self.set(**USERS, **more)
        try:
            subprocess.run(["/bin/true"], preexec_fn=self.enter, check=True)
        except subprocess.SubprocessError:
            pytest.skip("this machine gives no mount namespace")

    def set(self, **uids):
        """A uid of None deletes the account."""
        self.uids.update(uids)
        (self.folder / "passwd").write_text("".join(
            f"{name}:x:{uid}:{uid}::/:/bin/sh\n" for name, uid in self.uids.items()
            if uid is not None))

    def enter(self):
        def check(result):
            if result != 0:
                raise OSError(ctypes.get_errno(), "cannot mount")
        check(LIBC.unshare(CLONE_NEWNS))
        check(LIBC.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
        for file in self.folder.iterdir():
            check(LIBC.mount(bytes(file), f"/etc/{file.name}".encode(), None, MS_BIND, None))
