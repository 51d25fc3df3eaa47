"""A job's bytes read and written, from its processes' io files."""
import shutil

from support.meters import process_io
from support.programs import Agent, jobgauge, sample


def moved(metrics, jobid=1):
    return tuple(metrics.value("job_io_bytes_total", jobid=jobid, direction=direction)
                 for direction in ("read", "write"))


def reap(job, pid):
    shutil.rmtree(job.node.root / f"proc/{pid}")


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
