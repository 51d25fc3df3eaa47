"""What systemd's Type=notify and ExecReload count on."""
import os
import signal
import socket

import pytest

from support.hub import Hub
from support.programs import Agent


@pytest.mark.parametrize("service, abstract", [("agent", False), ("hub", True)])
def test_a_service_says_when_it_serves_and_outlives_a_reload(node, tmp_path, service, abstract):
    name = f"@jobgauge-test-{os.getpid()}" if abstract else str(tmp_path / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0", 1) if abstract else name)
        systemd.settimeout(20)
        env = {"NOTIFY_SOCKET": name}
        with Agent(node, env=env) if service == "agent" else Hub(tmp_path / "data", env=env) as it:
            assert systemd.recv(100) == b"READY=1"
            it.process.send_signal(signal.SIGHUP)
            assert it.get("/healthz") == "ok\n"
        assert systemd.recv(100) == b"STOPPING=1"
