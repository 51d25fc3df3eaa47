"""What only the scheduler can say of a job."""
import time

from support.programs import jobgauge
from support.slurm_history import SlurmHistory


def import_jobs(hub, slurm):
    slurm.save()
    jobgauge("import", "--data", hub.data, "--since", "1h", env=slurm.env)


def test_a_runaway_is_marked(hub, browser, tmp_path):
    slurm = SlurmHistory(tmp_path)
    slurm.add(1, time.time() - 200 * 86400, Timelimit="01:00:00")
    import_jobs(hub, slurm)
    browser.open(hub.url, "#/job/1")
    assert "runaway" in browser.text(".job-head")
    assert "still calls it running, but it is gone" in browser.text()


def test_a_heterogeneous_job_shows_all_of_its_components(hub, browser, tmp_path):
    slurm, now = SlurmHistory(tmp_path), time.time()
    for offset in range(3):
        slurm.add(1009 + offset, now - 200, now - 100, JobID=f"1009+{offset}")
    import_jobs(hub, slurm)
    browser.open(hub.url, "#/job/1009")
    assert "Heterogeneous job 1009" in browser.text()
    assert browser.texts("table a") == ["1009+0", "1009+1", "1009+2"]
    browser.follow("1009+2")
    browser.wait_text("Job 1009+2", "h1")
    browser.open(hub.url, "#/job/1009+1")
    browser.wait_text("Job 1009+1", "h1")

    jobgauge("report", 1009, "--hub", hub.url, "--html", tmp_path / "report.html")
    browser.driver.get((tmp_path / "report.html").as_uri())
    browser.wait_text("1009+2", "table")
