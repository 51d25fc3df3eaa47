import json
import os
import pwd
import re
import signal
import socket
import ssl
import tempfile
import urllib.parse
from pathlib import Path

import pytest

from support.programs import Server, jobgauge, wait_until
from support.tls import make_certificate


class Serve(Server):
    def __init__(self, node, data, *arguments):
        super().__init__("serve", "--root", node, f"--data={data}", "--interval", "100ms",
                         *arguments)
        wait_until(lambda: "sending to the hub" in self.log(), what="the agent")
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self.pids = {Path(f"/proc/{child}/cmdline").read_text().split("\0")[0]: int(child)
                     for child in children}
        assert set(self.pids) == {"jobgauge-hub", "jobgauge-agent"}

    def jobs(self, *arguments):
        return json.loads(jobgauge("jobs", "--json", "--hub", self.url, *arguments).stdout)

    def wait_for_children_to_end(self):
        def ended(pid):
            try:
                return ") Z " in Path(f"/proc/{pid}/stat").read_text()
            except OSError:
                return True
        wait_until(lambda: all(map(ended, self.pids.values())), what="the children to end")


def test_serve_joins_a_hub_and_an_agent_and_gives_each_its_options(node, tmp_path):
    job = node.slurm_job(1)
    options = "--cluster", "mine", "--no-scheduler-commands", "--time-zone", "Asia/Tokyo"
    with Serve(node, tmp_path / "data", *options, "--interval", "1h") as serve:
        record, = wait_until(serve.jobs)
        assert record["cluster"] == "mine"
        assert serve.json("/api/v1/jobs")["time_zone"] == "Asia/Tokyo"
        assert re.search(r"agent listening on http://127.0.0.1:[1-9]\d*/metrics", serve.log())
        assert (tmp_path / "data/spool/n1").is_dir()
        job.set(user_seconds=9)
    serve.wait_for_children_to_end()
    with Server("hub", "--data", tmp_path / "data") as hub:
        assert hub.json("/api/v1/jobs/1")["cpu_seconds"] == 10, "the hub took the last sample"


def test_serve_with_a_certificate_for_another_name(node, tmp_path):
    certificate, key = make_certificate(tmp_path, names="DNS:hub.example")
    node.slurm_job(1)
    with Serve(node, tmp_path / "data", "--tls-cert", certificate, "--tls-key", key) as serve:
        assert serve.jobs("--hub-ca", certificate, "--hub-name", "hub.example")
        make_certificate(tmp_path, names="DNS:hub.example")
        serve.process.send_signal(signal.SIGHUP)
        address = urllib.parse.urlsplit(serve.url)
        wait_until(lambda: ssl.get_server_certificate((address.hostname, address.port))
                   == certificate.read_text(), what="the new certificate")


def test_both_end_when_serve_is_killed(node, tmp_path):
    with Serve(node, tmp_path / "data") as serve:
        serve.kill()
        serve.wait_for_children_to_end()


@pytest.mark.parametrize("name", ["hub", "agent"])
def test_serve_ends_when_either_dies(node, tmp_path, name):
    with Serve(node, tmp_path / "data") as serve:
        os.kill(serve.pids[f"jobgauge-{name}"], signal.SIGKILL)
        assert serve.process.wait(30) == 1
        assert f"the {name} was ended by signal 9" in serve.log()
        serve.wait_for_children_to_end()


def test_wrong_options_and_a_taken_address(node, tmp_path):
    common = "serve", "--root", node, "--data", tmp_path / "data", "--listen", "127.0.0.1:0"
    for wrong, complaint in [("--hub=n1", "see jobgauge serve --help"), ("--interval=soon", "soon"),
                             ("--user=no one", "there is no user"), ("--keep-series", "Missing")]:
        assert complaint in jobgauge(*common, wrong, status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        log = jobgauge(*common, "--agent-listen", address, status=1).stderr
    assert address in log and "the agent has ended with status 1" in log
    listed = re.findall(r"^  (--[\w-]+)", jobgauge("serve", "--help").stdout, re.MULTILINE)
    assert {"--data", "--root", "--agent-listen", "--listen"} <= set(listed)
    assert len(listed) == len(set(listed)) and "--hub" not in listed


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_the_hub_runs_as_another_user(node):
    node.slurm_job(1)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        with Serve(node, f"{folder}/data", "--user", "nobody") as serve:
            owners = {name: Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[0]
                      for name, pid in serve.pids.items()}
            assert owners == {"jobgauge-hub": str(pwd.getpwnam("nobody").pw_uid),
                              "jobgauge-agent": "0"}
            assert serve.jobs()
            serve.kill()
            serve.wait_for_children_to_end()


def test_the_agent_gets_the_token_that_the_hub_is_given(node, tmp_path):
    node.slurm_job(1)
    token = tmp_path / "token"
    token.write_text("0123456789abcdef" * 4 + "\n")
    token.chmod(0o600)
    with Serve(node, tmp_path / "data", "--token-file", token) as serve:
        assert wait_until(serve.jobs)[0]["id"] == "1"
