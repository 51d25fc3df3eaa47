"""A job's bytes read and written, from its processes' io files."""
import contextlib
import os
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.meters import process_io, stopped
from support.programs import Agent, jobgauge, sample, wait_until


def moved(metrics, jobid=1):
    return tuple(metrics.value("job_io_bytes_total", jobid=jobid, direction=direction)
                 for direction in ("read", "write"))


def reap(job, pid):
    """As in the kernel, an io file that is still open gives nothing more."""
    job.node.write(f"proc/{pid}/io", "")
    shutil.rmtree(job.node.root / f"proc/{pid}")


class Writer(subprocess.Popen):
    """A real process, so that its io file behaves as the kernel's does."""

    def __init__(self):
        super().__init__(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def write(self, count):
        self.stdin.write(count * b"x")
        assert len(self.stdout.read(count)) == count

    def end(self):
        self.kill()
        self.wait()


@pytest.fixture
def start_writer():
    with contextlib.ExitStack() as writers:
        yield lambda: writers.enter_context(Writer())


def wait_for_written(agent, count):
    agent.wait_for(lambda metrics: (moved(metrics)[1] or 0) >= count)
    assert moved(agent.metrics())[1] == count


def open_io_files(agent):
    with stopped(agent.process.pid):
        return sum(os.path.realpath(fd).endswith("/io")
                   for fd in Path(f"/proc/{agent.process.pid}/fd").iterdir())


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (530, 530))


KEPT_OR_NOT = pytest.mark.parametrize("limit", [None, few_descriptors], ids=["kept", "reopened"])


def test_one_sample_adds_up_the_processes(any_node, tmp_path):
    job = any_node.lsf_job(1)
    any_node.lsf_job(2)
    process_io(any_node, job.pid, 100, 10)
    process_io(any_node, job.process(job.leaf), 50, 5)
    any_node.write(f"proc/{job.process(job.leaf)}/io", "rchar: many\n")
    metrics = sample(any_node)
    assert (moved(metrics), moved(metrics, 2)) == ((150, 15), (None, None))
    assert "written unknown for job 2" in jobgauge("doctor", "--root", any_node).stdout
    jobgauge("capture", "--root", any_node, tmp_path / "saved")
    assert moved(sample(tmp_path / "saved")) == (150, 15)


def test_processes_that_end_are_counted_once(node):
    job = node.lsf_job(1)
    process_io(node, job.pid, 9000, 9000)
    with Agent(node, "--interval", "20ms") as agent:
        def wait_for(read, written):
            agent.wait_for(lambda metrics: moved(metrics) == (read, written))
        wait_for(0, 0)
        child, stranger = job.process(job.leaf), job.process(job.leaf)
        process_io(node, child, 0, 0, parent=job.pid)
        process_io(node, child, 100, 10)
        process_io(node, stranger, 1000, 0)
        job.set(tasks=6)
        wait_for(1100, 10)
        # The kernel adds a child's last counts to its parent's.
        reap(job, child)
        process_io(node, job.pid, 9120, 9015)
        wait_for(1120, 15)
        reap(job, stranger)
        process_io(node, job.pid, 9121, 9015)
        wait_for(1121, 15)

        late = node.lsf_job(2)
        process_io(node, late.pid, 70, 7)
        agent.wait_for(lambda metrics: moved(metrics, 2) == (70, 7))


@KEPT_OR_NOT
@pytest.mark.parametrize("pid_is_reused", [False, True])
def test_a_process_replaces_another_between_two_samples(node, start_writer, limit, pid_is_reused):
    """The count of tasks stays the same. The old pid may go to a process outside the job."""
    with Agent(node, "--interval", "20ms", preexec_fn=limit) as agent:
        job, first = node.lsf_job(1, tasks=1), start_writer()
        job.real_process(job.leaf, first.pid, as_pid=500)
        first.write(100)
        wait_for_written(agent, 100)
        time.sleep(0.02)  # A process's start is counted in hundredths of a second.
        second, outsider = start_writer(), start_writer()
        second.write(20)
        outsider.write(3000)
        with stopped(agent.process.pid):
            first.end()
            (node.root / "proc/500").unlink()
            if pid_is_reused:
                (node.root / "proc/500").symlink_to(f"/proc/{outsider.pid}")
            node.write(job.file("leaf/cgroup.procs"), f"{job.pid}\n")
            job.real_process(job.leaf, second.pid, as_pid=501)
        wait_for_written(agent, 120)
        second.write(1)
        wait_for_written(agent, 121)
        assert limit or open_io_files(agent) == 1
        shutil.rmtree(job.file(""))
        wait_until(lambda: open_io_files(agent) == 0)


def test_a_process_that_replaces_a_thread_is_found(node):
    with Agent(node, "--interval", "10ms") as agent:
        job = node.lsf_job(1, tasks=1)
        process_io(node, job.pid, 0, 100)
        wait_for_written(agent, 100)
        process_io(node, job.process(job.leaf), 0, 20)
        wait_for_written(agent, 120)


def test_a_process_that_restores_the_count_of_tasks_is_found_at_once(node):
    """The count included a command that had ended before the walk."""
    with Agent(node, "--interval", "20ms") as agent:
        job = node.lsf_job(1, tasks=2)
        process_io(node, job.pid, 0, 100)
        wait_for_written(agent, 100)
        with stopped(agent.process.pid):
            process_io(node, job.process(job.leaf), 0, 20)
            process_io(node, job.pid, 0, 101)
        metrics = agent.wait_for(lambda metrics: moved(metrics)[1] > 100)
        assert moved(metrics)[1] in (101, 121)  # A walk may have been under way.
        process_io(node, job.pid, 0, 1000)
        assert moved(agent.wait_for(lambda metrics: moved(metrics)[1] >= 1000))[1] == 1020


def test_children_count_after_their_parent_has_left_the_job(node):
    with Agent(node, "--interval", "20ms") as agent:
        job = node.lsf_job(1)
        parent, child = job.process(job.leaf), job.process(job.leaf)
        process_io(node, job.pid, 0, 0)
        process_io(node, parent, 0, 10)
        process_io(node, child, 0, 100, parent=parent)
        wait_for_written(agent, 110)
        with stopped(agent.process.pid):
            node.write(job.file("leaf/cgroup.procs"), f"{job.pid}\n")
            reap(job, child)
            process_io(node, job.pid, 0, 1)
        wait_for_written(agent, 111)


def test_a_process_that_a_walk_misses_is_counted_once(node):
    with Agent(node, "--interval", "20ms") as agent:
        job = node.lsf_job(1)
        moving = job.process(job.leaf)
        process_io(node, moving, 0, 100)
        wait_for_written(agent, 100)
        for count, pids in (1, [job.pid]), (2, [job.pid, moving]):
            with stopped(agent.process.pid):
                node.write(job.file("leaf/cgroup.procs"), "".join(f"{pid}\n" for pid in pids))
                process_io(node, job.pid, 0, count)
                job.set(tasks=count)
            wait_for_written(agent, 100 + count)


@KEPT_OR_NOT
def test_nothing_is_lost_or_doubled_while_descriptors_have_run_out(node, limit):
    with Agent(node, "--interval", "20ms", preexec_fn=limit) as agent:
        job = node.lsf_job(1)
        process_io(node, job.pid, 0, 100)
        wait_for_written(agent, 100)
        usual = resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (0, usual[1]))
        process_io(node, job.process(job.leaf), 0, 20)
        job.set(tasks=5, user_seconds=7, limit=1 << 30)
        time.sleep(0.3)
        resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, usual)
        wait_for_written(agent, 120)
        agent.wait_for(lambda metrics: metrics.value("job_memory_limit_bytes") == 1 << 30
                       and metrics.value("job_cpu_seconds_total", mode="user") == 7)
