"""A small cluster in a guest that was booted with --cluster."""
import json

from guest import PATIENCE, GuestAgent, GuestServer, command_line
from support.programs import wait_until

NODES = ["node1", "node2", "node3"]


class SlurmDaemon:
    """slurmdbd, slurmctld or, by its node's name, a slurmd. The guest's boot has started it."""

    def __init__(self, guest, name):
        self.guest, self.name, self.pid_file = guest, name, f"/run/{name}.pid"
        self.pid = int(guest.run(f"cat {self.pid_file}"))

    def start(self):
        self.guest.run(f"rm -f {self.pid_file}; start-slurm {self.name}")
        self.guest.wait(f"[[ -s {self.pid_file} ]]")
        self.pid = int(self.guest.run(f"cat {self.pid_file}"))

    def stop(self, signal="TERM"):
        self.guest.stop(self.pid, signal)
        self.pid = None


class Hub(GuestServer):
    """It is at the default address, so the commands in the guest find it with no option."""

    URL = "http://127.0.0.1:10771"
    LOG = "/var/log/jobgauge-hub.log"
    DATA = "/scratch/hub"

    def __init__(self, guest):
        super().__init__(guest, "jobgauge", "hub", "--data", self.DATA, "--ask-every", "10s")

    def get(self, path):
        return json.loads(self.guest.get(f"{self.URL}/api/v1/{path}"))


class NodeAgent(GuestAgent):
    def __init__(self, guest, node):
        address = f"127.0.0.1:{10791 + NODES.index(node)}"
        self.URL, self.LOG = f"http://{address}", f"/var/log/jobgauge-{node}.log"
        GuestServer.__init__(
            self, guest, "on-node", node, "jobgauge", "agent", "--listen", address,
            "--hub", Hub.URL, "--token-file", f"{Hub.DATA}/agent.token",
            "--spool", f"/scratch/spool-{node}", "--interval", "2s", "--scheduler-deadline", "1m")


class Cluster:
    """Each of its daemons has stop(signal), start(), and a pid that is None while it is stopped."""

    def __init__(self, guest):
        self.guest = guest
        self.hub = Hub(guest)
        self.agents = {node: NodeAgent(guest, node) for node in NODES}
        self.daemons = {
            "hub": self.hub,
            **{f"agent-{node}": agent for node, agent in self.agents.items()},
            **{name: SlurmDaemon(guest, name) for name in ("slurmdbd", "slurmctld")},
            **{f"slurmd-{node}": SlurmDaemon(guest, node) for node in NODES}}

    def start_stopped(self):
        for daemon in self.daemons.values():
            if not daemon.pid:
                daemon.start()

    def submit(self, user, script, *options):
        """Returns the job's id. The options may be those of several components, around a colon."""
        return self.guest.run(command_line("printf", r"#!/bin/bash\n%s\n", script) + " | "
                              + command_line("as-user", user, "sbatch", "--parsable", *options)
                              ).strip()

    def wait_idle(self):
        self.guest.wait("queue=$(squeue -h) && [[ ! $queue ]]")

    def cancel_all(self):
        self.guest.run("squeue -h -o %A | xargs -r scancel", status=None)
        self.wait_idle()

    def final_record(self, jobid):
        """The hub's record of the job's last run, once Slurm has told it how that ended."""
        def final():
            self.guest.run("sleep 1")
            runs = [job for job in self.hub.get("jobs?limit=1000")["jobs"] if job["id"] == jobid]
            last = max(runs, key=lambda job: job["run"], default={"state": "running"})
            return last["state"] not in ("running", "ended", "requeued") and last
        return wait_until(final, PATIENCE, f"the record of job {jobid}")
