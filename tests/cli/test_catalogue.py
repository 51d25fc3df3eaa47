"""The catalogue's rows, from a real agent through a real hub to what users read."""
import csv
import io
import time

import pytest
from pytest import approx

from support.gpus import GIB, Card, Gpus, Process
from support.node import BOOT_TIME, MIB
from support.programs import jobgauge

# Each of the record's fields that /metrics has too, with its name and labels there.
IN_BOTH = {
    "cpus": ("job_cpus", {}), "gpus": ("job_gpus", {}),
    "cpu_seconds": ("job_cpu_seconds_total", {}),
    "cpu_user_seconds": ("job_cpu_seconds_total", {"mode": "user"}),
    "cpu_system_seconds": ("job_cpu_seconds_total", {"mode": "system"}),
    "cpu_throttled_seconds": ("job_cpu_throttled_seconds_total", {}),
    "memory_peak_least_bytes": ("job_memory_used_bytes", {}),
    "memory_limit_bytes": ("job_memory_limit_bytes", {}),
    "swap_peak_bytes": ("job_swap_used_bytes", {}), "oom_kills": ("job_oom_kills_total", {}),
    "disk_read_bytes": ("job_disk_bytes_total", {"direction": "read"}),
    "disk_written_bytes": ("job_disk_bytes_total", {"direction": "write"}),
    **{f"{name}_pressure_seconds": ("job_pressure_seconds_total", {"resource": name})
       for name in ("cpu", "memory", "io")}}
RELEASED_COLUMNS = {
    "jobs": """cluster manager id run array_id array_index name user account queue state exit_code
        start end wall_seconds time_limit_seconds nodes cpus cpu_seconds cpu_efficiency
        cpu_wasted_seconds memory_peak_bytes memory_limit_bytes gpus gpu_model gpu_utilization
        gpu_wasted_seconds energy_joules cost currency co2_grams coverage advice partial end_unseen
        runaway""",
    "usage": """name jobs cpu_hours_held cpu_hours_measured cpu_hours_used cpu_efficiency
        gpu_hours_held gpu_hours_measured gpu_hours_used gpu_efficiency energy_kwh cost currency
        co2_grams since until energy_estimated energy_covers cpu_hours_used_unheld"""}


def counters(seed):
    return dict(user_seconds=3 + seed, system_seconds=1 + seed, throttled=0.5 + seed,
                anon=(100 + seed) * MIB, swap=seed * MIB, oom_kills=seed, read=4096 * seed,
                written=8192 * seed, pressure=0.25 * seed)


def test_the_record_agrees_with_the_metrics(hub, node):
    node.slurm_job(1, **counters(1))
    for seed in 2, 3:
        node.lsf_job(2, stamp=f"30{seed}.1790000500", **counters(seed))
        node.slurm_job(3, node=f"slurmd{seed}", **counters(2 + seed))
    with hub.agent(node) as agent:
        metrics = agent.wait_for(lambda metrics: len(metrics.find("job_gpus")) == 3)
        for job in "123":
            assert all(metrics.find(name, jobid=job, **labels) for name, labels in IN_BOTH.values())
            expected = {key: metrics.total(name, jobid=job, **labels)
                        for key, (name, labels) in IN_BOTH.items()}
            hub.wait_job(job, lambda record, expected=expected: expected == {
                key: record[key] for key in IN_BOTH})


@pytest.mark.parametrize("command", RELEASED_COLUMNS)
def test_no_column_of_a_csv_file_moves(hub, command):
    columns = jobgauge(command, "--hub", hub.url, "--csv").stdout.splitlines()[0].split(",")
    released = RELEASED_COLUMNS[command].split()
    assert columns[:len(released)] == released


def test_tensor_activity_reaches_every_output(hub, node, tmp_path):
    """The elements of an array have a card each, and two other jobs share the third."""
    stat = node.root / "proc/stat"  # The made-up processes start 501 s after the boot.
    stat.write_text(stat.read_text().replace(str(BOOT_TIME), str(int(time.time() - 503))))
    jobs = [node.slurm_job(11 + index, variables={
        "SLURM_JOB_GPUS": index, "SLURM_ARRAY_JOB_ID": 10, "SLURM_ARRAY_TASK_ID": index})
        for index in range(2)]
    sharers = [node.lsf_job(job, variables={"CUDA_VISIBLE_DEVICES_ORIG": 2}) for job in (21, 22)]
    cards = [Card(sm_activity=90, utilization=90,
                  processes=[Process(job.pid, GIB, 40) for job in users])
             for users in ([jobs[0]], [jobs[1]], sharers)]
    for card, percent in zip(cards, (20, 60, 50)):
        card.gpm_5 = percent
    with hub.agent(node, env=Gpus(tmp_path, *cards).env):
        for job in 11, 12, 21:
            hub.wait_job(job, lambda record: (record["gpu_measured_seconds"] or 0) > 2)

    record = hub.job(11)
    assert record["gpu_tensor_activity"] == approx(0.2)
    assert record["by_node"][0]["gpu_devices"][0]["tensor_activity"] == approx(0.2)
    assert hub.job(10)["gpu_tensor_activity"] == approx(0.4, abs=0.1)
    series, = [one for one in hub.json("/api/v1/jobs/12/series")["series"]
               if one["name"] == "gpu_tensor_activity" and not one["node"]]
    assert set(series["mean"]) - {None} == {0.6}
    rows = csv.DictReader(io.StringIO(jobgauge("jobs", "--hub", hub.url, "--csv").stdout))
    assert {row["id"]: row["gpu_tensor_activity"] for row in rows} == {
        "11": "0.2", "12": "0.6", "21": "", "22": ""}
    report = jobgauge("report", 12, "--hub", hub.url).stdout
    assert "Tensor activity 60%" in report and "up to 60%" in report
