"""Cgroups laid out as YARN, Mesos, LSF and OpenPBS lay them out, on a real kernel.

The schedulers themselves are not there: the test makes the cgroups and puts real processes in them.
"""
import json
import re
from dataclasses import dataclass, field

import pytest
from pytest import approx

from guest import command_line
from support.gpus import MIB, Process
from support.programs import Metrics

V1_TREES = ["freezer", "cpu,cpuacct", "memory", "cpuset", "devices"]
OVERHEAD = 8 * MIB  # page tables and the kernel's own objects
YARN = "container_e17_1410901177871_0001_01_000005"


@dataclass
class Container:
    manager: str
    id: str
    path: str
    user: str
    cpus: float
    limit: int  # MiB
    work: dict  # child folder: (MiB touched, CPU seconds)
    variables: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)  # file: what is written to it, in order
    pids: list = field(default_factory=list)


def containers(v2):
    leaf = "leaf" if v2 else ""

    def weight(cpus):
        return {"cpu.weight": [round(cpus * 100)]} if v2 else {"cpu.shares": [int(cpus * 1024)]}

    fence = {} if v2 else {"devices.deny": ["a"], "devices.allow": [
        "c *:* m", "c 1:3 rwm", "c 195:255 rwm", "c 195:2 rwm"]}
    return [
        Container("yarn", YARN, f"hadoop-yarn/{YARN}", "alice", 2, 100, {"": (40, 1)},
                  {"CONTAINER_ID": YARN}, weight(2)),
        Container("mesos", "0b7e-11", "mesos/0b7e-11", "bob", 1.1, 120,
                  {leaf: (20, 0.5), f"mesos/5c1d/{leaf}": (30, 0.5)},
                  {"MESOS_EXECUTOR_ID": "web.1", "MESOS_FRAMEWORK_ID": "marathon-0001"},
                  {**weight(1.1), **fence}),
        Container("lsf", "42[2]", "lsf/cluster1/job.42[2].34071.1775289779", "alice", 3, 90,
                  {leaf: (25, 0.5)}, {"LSB_JOBID": 42, "LSB_MCPU_HOSTS": "node1 3 node2 3"}),
        Container("openpbs", "7.server", "pbs_jobs.service/jobid/7.server", "bob", 1, 80,
                  {"": (15, 0.2)}, {"PBS_JOBID": "7.server"}, {"cpuset.cpus": [1]}),
    ]


class Layout:
    def __init__(self, guest):
        self.guest, self.v2 = guest, guest.cgroup == "v2"
        self.trees = ["/sys/fs/cgroup"] if self.v2 else [f"/sys/fs/cgroup/{t}" for t in V1_TREES]
        self.made = []

    def file(self, container, name):
        tree = "" if self.v2 else name.split(".")[0]
        return f"/sys/fs/cgroup/{tree}/{container.path}/{name}"

    @staticmethod
    def write(file, text):
        return f"echo {command_line(text)} >{command_line(file)}"

    def make(self, path):
        names = [name for name in path.split("/") if name]
        for depth in range(1, len(names) + 1):
            for folder in (f"{tree}/{'/'.join(names[:depth])}" for tree in self.trees):
                if folder in self.made:
                    continue
                self.made.append(folder)
                yield command_line("mkdir", folder)
                if self.v2:
                    yield self.write(f"{folder}/../cgroup.subtree_control", "+cpu +memory +cpuset")
                elif "/cpuset/" in folder:
                    yield self.write(f"{folder}/cpuset.cpus", "0-1")
                    yield self.write(f"{folder}/cpuset.mems", "0")

    def start(self, container):
        limit = self.file(container, "memory.max" if self.v2 else "memory.limit_in_bytes")
        lines = [*self.make(container.path), self.write(limit, container.limit * MIB)]
        lines += [self.write(self.file(container, name), text)
                  for name, texts in container.settings.items() for text in texts]
        for n, (child, work) in enumerate(container.work.items()):
            lines += self.make(f"{container.path}/{child}")
            joins = [command_line(f"{tree}/{container.path}/{child}/cgroup.procs")
                     for tree in self.trees]
            variables = (f"{name}={value}" for name, value in container.variables.items())
            command = command_line("as-user", container.user, "env", *variables, "workload", *work)
            lines.append(f"({'; '.join(f'echo $BASHPID >{procs}' for procs in joins)}; "
                         f"exec {command}) >/tmp/{container.manager}.{n}.out 2>&1 & echo $!")
        container.pids = [int(pid) for pid in self.guest.run("\n".join(lines)).split()]

    def wait_ready(self, container):
        """Returns the minors of the GPUs that its first process can open."""
        files = [f"/tmp/{container.manager}.{n}.out" for n in range(len(container.work))]
        self.guest.wait(" && ".join(f"grep -qs ^ready {file}" for file in files))
        return re.search("gpus(.*)", self.guest.run(f"cat {files[0]}"))[1].split()

    def cpu_seconds(self, container):
        file, per_second = ("cpu.stat", 1e6) if self.v2 else ("cpuacct.usage", 1e9)
        line = self.guest.run(command_line("head", "-n1", self.file(container, file)))
        return int(line.split()[-1]) / per_second

    def remove(self, pids):
        self.guest.run(command_line("kill", *pids), status=None)
        folders = command_line(*reversed(self.made))
        self.guest.wait(f"{{ rmdir {folders}; [[ ! $(ls -d {folders}) ]]; }} 2>/dev/null")


def settled(metrics, container):
    return (metrics.find("job_info", jobid=container.id, user=container.user)
            and metrics.value("job_cpus", jobid=container.id) == container.cpus
            and metrics.value("job_memory_limit_bytes", jobid=container.id)
            == container.limit * MIB)


@pytest.fixture
def running(lab):
    layout = Layout(lab.guest)
    started = containers(layout.v2)
    try:
        for container in started:
            layout.start(container)
        yield layout, started
    finally:
        layout.remove([pid for container in started for pid in container.pids])
        lab.agent.wait_for(lambda metrics: not metrics.jobs() & {each.id for each in started})


def check_true_use(lab, layout, started):
    lab.guest.run("sleep 1")  # the default --max-age
    metrics = lab.agent.wait_for(lambda found: all(settled(found, each) for each in started))
    for each in started:
        touched, seconds = (sum(column) for column in zip(*each.work.values()))
        assert metrics.labels("job_info", jobid=each.id)["manager"] == each.manager
        counted = metrics.total("job_cpu_seconds_total", jobid=each.id)
        assert counted == approx(layout.cpu_seconds(each), abs=0.01) and counted >= seconds, each.id
        used = metrics.value("job_memory_used_bytes", jobid=each.id)
        assert touched * MIB <= used <= touched * MIB + OVERHEAD, each.id


def check_other_formats(lab):
    executors = json.loads(lab.guest.get(lab.agent.URL + "/monitor/statistics"))
    (web,) = (each["statistics"] for each in executors if each["executor_id"] == "web.1")
    assert web["mem_rss_bytes"] == approx(50 * MIB, abs=2 * MIB)
    assert {"mem_mapped_file_bytes", "mem_unevictable_bytes", "cpus_nr_periods"} <= set(web)
    once = Metrics(lab.guest.run("jobgauge agent --once --compat ceems --no-scheduler-commands"))
    unit = {name.removeprefix("ceems_compute_unit_"): once.value(name, uuid=YARN)
            for name in once.series if name.startswith("ceems_compute_unit_")}
    assert unit["memory_rss_bytes"] == approx(40 * MIB, abs=2 * MIB)
    assert (unit["memory_total_bytes"], unit["memory_fail_count"]) == (100 * MIB, 0)
    assert unit["memsw_total_bytes"] == once.value("node_memory_total_bytes")


def check_gpus(lab, yarn, mesos, open_to_mesos):
    card = next(card for card in lab.gpus.cards if card.minor == 2)
    try:
        with lab.gpus.change():
            card.processes += [Process(yarn.pids[0]), Process(mesos.pids[1])]
        metrics = lab.agent.wait_for(lambda found: all(
            found.value("job_gpu_memory_used_bytes", jobid=each.id) for each in (yarn, mesos)))
        for each in (yarn, mesos):
            assert metrics.labels("job_gpu_share", jobid=each.id)["uuid"] == card.uuid
        assert open_to_mesos == (["2"] if lab.guest.cgroup == "v1" else ["0", "1", "2", "3"])
    finally:
        with lab.gpus.change():
            del card.processes[-2:]


def test_containers_have_their_true_cpu_memory_and_gpus(lab, running):
    layout, started = running
    minors = [layout.wait_ready(container) for container in started]
    check_true_use(lab, layout, started)
    check_other_formats(lab)
    check_gpus(lab, *started[:2], minors[1])
