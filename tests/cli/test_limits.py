"""Stated limits from both sides, where the test of their own subject tries only one or neither."""
import gzip
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.access import bearer, new_token, request
from support.bench import GROMACS, Workplace
from support.gpus import Card, Gpus, Instance, Process
from support.messages import field, fields, frame, post
from support.programs import Agent, jobgauge, sample, wait_until

MIB = 1 << 20
HEADER = 12


def padding(size):
    """A frame of this size, of a kind that the hub passes over."""
    def of(count):
        return frame(9, fields(1, 1, 1, "n1") + field(99, bytes(count)))
    return of(2 * size - 100 - len(of(size - 100)))


@pytest.mark.parametrize("sizes, zipped, words", [
    ([8 * MIB], False, "limit of 8388608 bytes"),
    ([16 * MIB + HEADER], True, "16 MiB"),
    ([16 * MIB] * 4, True, "64 MiB")], ids=["sent", "frame", "unpacked"])
def test_a_batch(hub, sizes, zipped, words):
    def send(more):
        body = b"".join(map(padding, [*sizes[1:], sizes[0] + more]))
        return post(hub, gzip.compress(body, 1) if zipped else body,
                    headers={"Content-Encoding": "gzip" if zipped else "identity"})
    assert send(0)[0] == 204
    status, text = send(1)
    assert status == 413 and words in text


def test_a_page(hub):
    for query, most in [("jobs?limit", 1000), ("nodes?limit", 20000),
                        ("cluster/series?points", 5000)]:
        assert request(hub, f"/api/v1/{query}={most}").status == 200
        reply = request(hub, f"/api/v1/{query}={most + 1}")
        assert reply.status == 400 and f"from 1 to {most}" in reply.text


@pytest.mark.parametrize("path, most, status", [("login", 30, 200), ("runs", 600, 400)])
def test_what_one_user_may_post_in_a_minute(start_hub, path, most, status):
    """An empty run counts too, and spares the disk."""
    hub = start_hub("--access", "token")
    alice, bob = (bearer(new_token(hub, user)) for user in ("alice", "bob"))

    def send(user):
        return request(hub, f"/api/v1/{path}", "POST", user).status
    began = time.monotonic()
    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(send, [alice] * most)) == {status}
    one_more = send(alice)
    if one_more != 429 and time.monotonic() - began > 30:
        pytest.skip("this machine is too slow: the count may have lapsed")
    assert one_more == 429
    assert send(bob) == status


@pytest.mark.parametrize("cards, devices, words", [
    (lambda count: [Card() for _ in range(count)], 64, "limit of 64 GPUs"),
    (lambda count: [Card(instances=list(map(Instance, range(count))))], 65, "limit of 64 MIG"),
], ids=["cards", "instances"])
def test_gpus(node, tmp_path, cards, devices, words):
    at, past = (sample(node, "--nvidia-smi", Gpus(tmp_path, *cards(count)).nvidia_smi)
                for count in (64, 65))
    assert (len(at.find("gpu_info")), at.log) == (devices, "")
    assert words in past.log and not past.find("gpu_info")


@pytest.mark.parametrize("count, used", [(1024, 1024 * MIB), (1025, 2048 * MIB)])
def test_processes_on_a_gpu(node, tmp_path, count, used):
    """Once the processes are unknown, a card's whole use is that of the job that holds it."""
    job = node.slurm_job(1, variables={"SLURM_JOB_GPUS": 0})
    others = [Process(5000 + n, MIB) for n in range(count - 1)]
    gpus = Gpus(tmp_path, Card(processes=[Process(job.pid, 1024 * MIB), *others]))
    metrics = sample(node, "--nvidia-smi", gpus.nvidia_smi, "--no-scheduler-commands")
    assert metrics.value("job_gpu_memory_used_bytes") == used


def test_a_settings_file(node, tmp_path):
    file = tmp_path / "jobgauge.conf"
    file.write_text("#\n" * (MIB // 2))
    sample(node, "--config", file)
    file.write_text("#\n" * (MIB // 2) + "\n")
    assert "at most 1 MiB" in jobgauge("agent", "--once", "--config", file, status=2).stderr


def test_files_to_copy(tmp_path):
    work = Workplace(tmp_path)
    arguments = *GROMACS, "--skip-validation", "--max-nodes", 1, "--copy", "many"
    for number in range(1001):
        last = work.write(f"many/{number}", "")
    assert "up to 1000 files" in work.refuse(*arguments, status=1)
    last.unlink()
    last.with_name("0").unlink()  # the input counts too
    leaf, = work.generate(*arguments)
    assert len(list((leaf / "many").iterdir())) == 999


def test_the_pixels_of_a_picture(tmp_path):
    table = tmp_path / "results.csv"
    table.write_text("host,nodes,ns/day\n" + "".join(f"h{n},1,1\n" for n in range(120)))
    result = jobgauge("bench", "plot", "--csv", table, "--dpi", 1200, "-o", tmp_path / "plot.png",
                      status=1)
    assert "pixels is too large; lower --dpi" in result.stderr


def test_a_scheduler_that_never_stops_talking(tmp_path):
    sacct = tmp_path / "sacct"
    sacct.write_text("#!/bin/sh\nexec /usr/bin/yes\n")
    sacct.chmod(0o755)
    result = jobgauge("import", "--since", "1h", "--data", tmp_path / "data", status=1,
                      env={"PATH": tmp_path})
    assert "192 MiB" in result.stderr


def test_what_waits_for_a_spool_that_hangs(node, hub, tmp_path):
    """A token file that is a pipe holds up the spool's worker, as a disk that hangs would."""
    for jobid in range(200):
        node.slurm_job(jobid + 1, variables={"SLURM_JOB_NAME": "n" * 200})
    pipe = tmp_path / "token"
    os.mkfifo(pipe)
    with hub.agent(node, "--token-file", pipe, "--interval", "10ms") as agent:
        wait_until(lambda: "oldest samples are dropped" in agent.log(), 60)
        metrics = agent.metrics()
        assert 7 * MIB < metrics.value("spool_queued_bytes") < 9 * MIB
        assert metrics.value("spool_dropped_total", kind="sample") > 0
        with open(pipe, "w") as held:
            pipe.unlink()
            pipe.write_text(hub.token_file.read_text())
            held.write(hub.token_file.read_text())
        hub.wait_job(200)


def test_a_job_with_huge_environments_is_read_within_a_budget(node):
    job = node.slurm_job(7, batch=False)
    for _ in range(16):
        job.process(job.step_folder("extern"), {f"V{n}": 100_000 * "x" for n in range(7)})
    began = time.monotonic()
    with Agent(node, "--no-scheduler-commands") as agent:
        for step in range(10):
            job.make_folder(f"step_{step}")
            time.sleep(0.3)
        with open(f"/proc/{agent.process.pid}/io") as io:
            read = int(io.readline().split()[1])
        one_look = 16 * 700_000
        assert one_look < read < (40 + 2 * (time.monotonic() - began)) * 2 ** 20 + one_look
        job.step("batch")
        agent.wait_for(lambda metrics: metrics.find("job_info", name="solver"), timeout=40)
