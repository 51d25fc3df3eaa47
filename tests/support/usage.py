"""Asking a hub for hours, and jobs whose use changes while they run."""
import itertools
import urllib.parse
from datetime import datetime

from .messages import ENDS, SAMPLE, held_gpu
from .programs import jobgauge

HOUR = 3600
USED = ("cpu_hours_used", "gpu_hours_used", "energy_kwh")
WATTS = 1000


def at(text):
    return datetime.fromisoformat(text).timestamp()


def usage(hub, **query):
    return hub.json("/api/v1/usage?" + urllib.parse.urlencode(query))


def used(hub, **query):
    total = usage(hub, **query)["total"]
    return [total[name] for name in USED]


def store_of(hub):
    """The options that lead another command to the hub's records."""
    server = "--database" in hub.arguments
    return ["--data", hub.data,
            *(hub.arguments[hub.arguments.index("--database"):][:2] if server else ())]


def check_sums(hub):
    jobgauge("store", "check", *store_of(hub))


def samples(sender, part, loads, cpu_before=0, end=True, stated_interval=None):
    """A message for each interval. At a load of 1 the job keeps a CPU and a GPU busy and draws
    1 kW, so each of USED is its busy hours."""
    interval, sender.interval = sender.interval, stated_interval or sender.interval
    frames = [sender.message(SAMPLE, part.start, [part.at(part.start, cpu_seconds=cpu_before)])]
    for count, (load, total) in enumerate(zip(loads, itertools.accumulate(loads)), 1):
        now, busy = part.start + count * interval, float(total * interval)
        series = {"cpus_busy": load, ("gpu_utilization", "0"): load, "power_watts": WATTS * load}
        state = part.at(now, series, [held_gpu(measured=float(now - part.start), busy=busy)],
                        gpus=1, cpu_seconds=cpu_before + busy, energy_node=WATTS * busy)
        frames.append(sender.message(SAMPLE, now, [state]))
    return frames + ([sender.message(ENDS, now, [state])] if end else [])
