"""A made-up cluster with every state that the pages draw, sent to a hub as its agents would."""
import math
import random
import time

from support.messages import (ENDS, SAMPLE, Part, Sender, fields, frame, held_gpu, node_gpu,
                              node_rail, readings)

MIB, GIB, HOUR = 1 << 20, 1 << 30, 3600
CPUS, MEMORY, GPU_MEMORY = 64, 512 * GIB, 80 * GIB
MODEL = "NVIDIA H100 80GB HBM3"
RAIL = "mlx5_0:1"
OWNERS = [("alice", "physics", "train-llm"), ("bob", "chemistry", "gromacs-prod"),
          ("carol", "biology", "fold-batch"), ("dave", "physics", "lattice-qcd"),
          ("erin", "climate", "ocean-model"), ("frank", "vision", "notebook")]


class Work:
    """A job on one node. It uses these parts of its CPUs, memory and GPUs, in waves."""

    def __init__(self, job_id, start, owner=0, cpus=16, cpu=0.8, memory=0.6, gpus=None, end=None,
                 **identity):
        user, account, name = OWNERS[owner % len(OWNERS)]
        self.start, self.end, self.last = start, end or math.inf, start
        self.cpus, self.cpu, self.memory, self.gpus = cpus, cpu, memory, gpus or {}
        self.limit = cpus * 6 * GIB
        self.random = random.Random(f"{job_id} {list(self.gpus)}")
        self.phase = self.random.random() * 7
        self.sums = dict.fromkeys(["cpu_seconds", "energy_node", "io_read", *self.gpus], 0.0)
        self.part = Part(job_id, start, cpus=cpus, gpus=len(self.gpus), memory_limit=self.limit,
                         node_cpus=CPUS, node_memory=MEMORY, **{
                             "user": user, "account": account, "name": name,
                             "time_limit": 12 * HOUR,
                             "queue": "gpu" if self.gpus else "batch", **identity})

    def shape(self, now):
        """The factors of its use of processors, and of memory, at that time."""
        wave = 0.9 + 0.07 * math.sin(now / 200 + self.phase) + 0.03 * self.random.random()
        wave *= 0.3 if self.random.random() < 0.02 else 1
        return wave, 1 - 0.5 * math.exp((self.start - now) / 900)

    def advance(self, now):
        """Its state for a Sender. What it uses at that time is then in .series."""
        wave, growth = self.shape(now)
        busy = {label: use * wave for label, use in self.gpus.items()}
        self.series = {
            "cpus_busy": self.cpus * self.cpu * wave,
            "memory_used_bytes": self.limit * self.memory * growth,
            "power_watts": 6.0 * self.cpus * self.cpu * wave
            + sum(70 + 550 * use for use in busy.values()),
            "read_bytes_per_second": 40.0 * MIB * wave,
            "write_bytes_per_second": (300.0 if wave < 0.5 else 2.0) * MIB,
            ("transmit_bytes_per_second", RAIL): 900.0 * MIB * wave * self.cpu,
            ("receive_bytes_per_second", RAIL): 600.0 * MIB * wave * self.cpu,
            **{("gpu_utilization", label): float(use) for label, use in busy.items()},
            **{("gpu_memory_used_bytes", label): 0.7 * GPU_MEMORY * use
               for label, use in self.gpus.items()}}
        rates = {"cpu_seconds": self.series["cpus_busy"], "energy_node": self.series["power_watts"],
                 "io_read": self.series["read_bytes_per_second"], **busy}
        for name, rate in rates.items():
            self.sums[name] += rate * (now - self.last)
        self.last, age = now, float(now - self.start)
        devices = [held_gpu(label, MODEL, measured=age, busy=self.sums[label],
                            utilization_peak=float(use), memory_peak=0.7 * GPU_MEMORY * use,
                            memory_total=GPU_MEMORY, idle_for=0 if use else age)
                   for label, use in self.gpus.items()]
        return self.part.at(now, self.series, devices, cpu_peak=self.cpus * self.cpu,
                            memory_need=self.series["memory_used_bytes"],
                            **{name: self.sums[name] for name in rates if name not in busy})


class Machine(Sender):
    """A node whose own figures are the sums of its jobs'."""

    def __init__(self, hub, name, *works, cards=0, gpus=None, interval=60, rail_up=1):
        gpus = gpus or [card(str(index)) for index in range(cards)]
        super().__init__(hub, name, interval, CPUS, gpus, [node_rail(RAIL, rail_up)])
        self.works, self.cards = list(works), cards
        self.changes = []

    def change(self, at, label=None, rail_up=None, **values):
        """From that time on, the card with this label has these values, or the rail this state."""
        self.changes = sorted([*self.changes, (at, label, rail_up, values)], key=lambda one: one[0])
        return self

    def set_card(self, label, values):
        self.gpus[int(label)] = card(label, **values)

    def read_devices(self, series):
        """The cards for a sample with these readings, which it may change."""
        return self.gpus

    def frames(self, now):
        while self.changes and self.changes[0][0] <= now:
            _, label, rail_up, values = self.changes.pop(0)
            if label is None:
                self.rails = [node_rail(RAIL, rail_up)]
            else:
                self.set_card(label, values)
        ended = [work for work in self.works if work.end <= now]
        self.works = [work for work in self.works if work.end > now]
        running = [work for work in self.works if work.start < now]
        ends = [self.message(ENDS, work.end, [work.advance(work.end)]) for work in ended]
        parts = [work.advance(now)(0) for work in running]
        held = {"cpus": sum(work.cpus for work in running),
                "gpus": sum(len(work.gpus) for work in running),
                "mem": sum(work.limit for work in running)}
        series = {"cpus_busy": 0.05, "memory_used_bytes": 4.0 * GIB, "power_watts": 180.0,
                  "cpus_held": held["cpus"], "memory_held_bytes": held["mem"],
                  **{("gpu_utilization", str(index)): 0.0 for index in range(self.cards)}}
        for work in running:
            for name, value in work.series.items():
                if name not in ("read_bytes_per_second", "write_bytes_per_second"):
                    series[name] = series.get(name, 0) + value
        resources = [fields(name, fields(capacity, held[name])) for name, capacity in
                     [("cpus", CPUS), ("gpus", self.cards), ("mem", MEMORY)]]
        self.sequence += 1
        return b"".join(ends) + frame(SAMPLE, fields(
            self.epoch, self.sequence, self.boot, self.node,
            fields(float(now), float(now), float(self.interval)), parts, "0.1.0", resources,
            self.read_devices(series), self.rails, readings(series)))

    def live(self, times):
        self.send(*map(self.frames, times))


def card(label, profile=None, **values):
    return node_gpu(label, MODEL, profile, **{"memory_total": GPU_MEMORY, "temperature": 54,
                                              "power": 310, "ecc": 0, "throttled": 0,
                                              "fault_xids": 0, **values})


def ordinary_nodes(hub, now, gpu_nodes, cpu_nodes):
    chance = random.Random(1)
    for n in range(gpu_nodes + cpu_nodes):
        works = []
        for half in range(2):
            use = chance.choice([0, 0.15, 0.4, 0.6, 0.7, 0.9, 0.95, 0.95, 1, 1, 1, 1, None])
            labels = [str(2 * half), str(2 * half + 1)] if n < gpu_nodes else []
            if use is not None:
                works.append(Work(5000 + 2 * n + half, now - chance.uniform(1, 9) * HOUR,
                                  chance.randrange(6), 24, max(use, 0.03), chance.uniform(0.2, 0.9),
                                  dict.fromkeys(labels, use)))
        name = f"gpu{n + 4:02}" if n < gpu_nodes else f"cpu{n - gpu_nodes + 1:02}"
        yield Machine(hub, name, *works, cards=4 if n < gpu_nodes else 0)


def populate(hub, gpu_nodes=5, cpu_nodes=2):
    """Returns the nodes that still report.

    4100 ran on gpu01 and gpu02 with an idle GPU on each, and nobody watched for half an hour.
    4200 is an array of 60. 4300 runs on gpu03, which has MIG instances, a lost GPU and a rail that
    is down. Node old01 ran the array and then stopped.
    """
    now = round(time.time())
    start, end = now - 4 * HOUR, now - HOUR
    times = range(start + 60, now + 1, 60)
    pair = [Machine(hub, f"gpu0{n}",
                    Work(4100, start, 0, 32, 0.7 / n, 0.12, {"0": 0.95, "1": 0.8 / n, "2": 0}, end,
                         nodes=2),
                    Work(4100 + n, end + 300, n, 48, 0.9, 0.7, dict.fromkeys("0123", 1)), cards=4)
            for n in (1, 2)]
    for machine in pair:
        machine.live(at for at in times if not start + HOUR < at < start + 1.5 * HOUR)

    mixed = Machine(hub, "gpu03", Work(4300, start, 5, 8, 0.1, 0.3, {"0": 0}),
                    Work(4301, start, 2, 8, 0.9, 0.5, {"2.1": 0.6}), cards=4, rail_up=0,
                    gpus=[card("0"), card("1", up=0, xid=1), card("2"),
                          card("2.1", "3g.40gb", fraction=0.5, memory_total=GPU_MEMORY // 2),
                          card("2.2", "3g.40gb", fraction=0.5, memory_total=GPU_MEMORY // 2),
                          card("3")])
    mixed.live(times)

    chance = random.Random(2)
    Machine(hub, "old01", *(
        Work(4201 + index, start + index, 2, 1, chance.uniform(0.6, 1), chance.triangular(0.1, 0.4),
             end=start + chance.triangular(900, 3000), array_id="4200", array_index=index)
        for index in range(60)), cards=4).live(times[:61:10])

    others = list(ordinary_nodes(hub, now, gpu_nodes, cpu_nodes))
    for machine in others:
        machine.live(times[-3:])
    return [*pair, mixed, *others]
