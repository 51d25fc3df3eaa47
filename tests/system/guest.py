"""A running lab guest, driven from the host: tests stay here, and their commands run there."""
import shlex
import subprocess
from pathlib import Path

from support.gpus import Gpus
from support.programs import BUILD, Metrics, wait_until

LAB = Path(__file__).resolve().parent / "lab"
PATIENCE = 400  # emulation is slow, and slower on a busy host


def command_line(*words):
    return shlex.join(map(str, words))


class Guest:
    """Has the programs and workload in its PATH. The host's folder out is its /out."""

    def __init__(self, out, cgroup, *options):
        self.out, self.cgroup, self.count = Path(out), cgroup, 0
        self.calls = self.out / "calls"
        self.calls.mkdir(parents=True)
        self.out.chmod(0o755)
        self.log = self.out / "guest.log"
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [LAB / "guest", "--cgroup", cgroup, "--out", self.out, "--share", BUILD,
                 "--share", LAB, "--timeout", "3600", *options, "--", LAB / "serve"],
                cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self):
        try:
            self.run(command_line("install", *(BUILD / "bin").iterdir(), BUILD / "tests/workload",
                                  "/usr/local/bin"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        (self.calls / "stop").touch()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.terminate()
            self.process.wait()

    def run(self, script, status=0):
        """Runs bash text as root and returns its output. A status of None accepts any."""
        self.count += 1
        call = self.calls / str(self.count)
        call.write_text(script + "\n", errors="surrogateescape")
        call.rename(call.with_suffix(".sh"))

        def part(suffix):
            file = call.with_suffix(suffix)
            return file.read_text(errors="surrogateescape") if file.exists() else ""

        def finished():
            assert self.process.poll() is None, f"the guest has ended: {self.log.read_text()}"
            return part(".status")

        result = int(wait_until(finished, PATIENCE, script))
        assert status in (None, result), f"{script}: status {result}: {part('.out')}{part('.err')}"
        return part(".out")

    def run_as(self, user, *words, **options):
        return self.run(command_line("as-user", user, *words), **options)

    def start(self, log, *words):
        """Leaves a command running, with its output in the guest's file log. Returns its pid."""
        return int(self.run(f"{command_line(*words)} >>{log} 2>&1 & echo $!"))

    def wait(self, condition):
        """Waits until the bash text succeeds."""
        self.run(f"end=$((SECONDS + {PATIENCE - 20}))\n"
                 f"until {condition}; do ((SECONDS < end)); sleep 1; done")

    def get(self, url):
        return self.run(command_line("busybox", "wget", "-qO-", url))


class GuestGpus(Gpus):
    """Made-up GPUs for programs in the guest that have env."""

    STATE = "/run/gpus.json"

    def __init__(self, guest, *cards):
        self.guest = guest
        super().__init__(guest.out, *cards)
        self.env["FAKE_NVML_STATE"] = self.STATE

    def write(self):
        """Copies the state in: a rename on the host is not atomic as seen from the guest."""
        super().write()
        self.guest.run(f"cp /out/{self.state.relative_to(self.guest.out)} {self.STATE}.new\n"
                       f"mv {self.STATE}.new {self.STATE}")


class GuestAgent:
    """jobgauge agent in the guest, at its default address."""

    URL = "http://127.0.0.1:10770"
    LOG = "/var/log/jobgauge-agent.log"

    def __init__(self, guest, *arguments, env=()):
        self.guest = guest
        self.pid = guest.start(self.LOG, "env", *env, "jobgauge", "agent", *arguments)
        guest.wait(f"grep -q 'listening on' {self.LOG} || ! kill -0 {self.pid}")
        assert f"listening on {self.URL}" in self.log()

    def log(self):
        return self.guest.run(f"cat {self.LOG}")

    def metrics(self):
        return Metrics(self.guest.get(self.URL + "/metrics"))

    def wait_for(self, condition, timeout=90):
        """Scrapes until the condition holds for the metrics, and returns them."""
        def scrape():
            metrics = self.metrics()
            return metrics if condition(metrics) else None
        return wait_until(scrape, timeout, "the agent's metrics")
