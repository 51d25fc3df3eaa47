"""What commit 6428a9d got wrong by trusting sacct is mended. See tests/data/save-open-runs."""
import json
import tarfile

import pytest
from pytest import approx

from cli import test_old_hours
from cli.test_old_hours import DONE, column
from support.accounting import DAY, in_state
from support.hub import Hub
from support.programs import REPOSITORY, wait_until
from support.usage import HOUR, at, check_sums, usage

T = int(at("2024-11-20T14:00+00:00"))
old_store = test_old_hours.old_store


def add_rows(slurm):
    """Slurm's database at that time."""
    slurm.add(1, T, None, "cpu=2,gres/gpu=8", User="seen")
    slurm.add(2, T + HOUR - 199 * DAY, None, "cpu=4", User="runaway", Timelimit="01:00:00")
    slurm.add(3, T, T + 131, "cpu=4", "n[1-2]", 2, User="resized", State="RESIZING")
    slurm.add(3, T, T + 245, User="resized", Submit=T + 131)
    for offset in 0, 1:
        slurm.add(6 + offset, T, T + HOUR, User="components", JobID=f"6+{offset}")


@pytest.fixture
def saved(tmp_path):
    with tarfile.open(REPOSITORY / "tests/data/open-runs-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def open_hub(saved, old_store, **options):
    return Hub(saved / "data", "--time-zone", "UTC", "--ask-every", "100ms", *old_store.options,
               **options)


def hours(hub, resource="cpu"):
    return column(usage(hub, period="2024")["rows"], f"{resource}_hours_held")


def test_open_runs_are_cut_with_no_scheduler_to_ask(saved, old_store):
    before = json.loads((saved / "usage.json").read_text())
    assert column(before, "gpu_hours_held")["seen"] == approx(200, abs=0.1)
    assert column(before, "cpu_hours_held")["runaway"] == approx(19200, abs=0.1)
    assert column(before, "cpu_hours_held")["resized"] * HOUR == approx(661, abs=1)
    with open_hub(saved, old_store) as hub:
        wait_until(lambda: DONE in hub.log())
        assert (hours(hub, "gpu")["seen"], hours(hub)["runaway"]) == (8, 4)
        assert hub.job(2)["runaway"]
        check_sums(hub)


def test_the_whole_past_is_compared_with_slurm(saved, old_store, slurm):
    add_rows(slurm)
    slurm.rows[0].update(End=T + HOUR + 450, State="COMPLETED")
    slurm.add(4, T, T + HOUR, User="unclosed")
    slurm.add(5, T + HOUR, T + 2 * HOUR, User="late")
    slurm.add(9, T - 30 * DAY, T - 29 * DAY, User="before the hub")
    slurm.save()
    with open_hub(saved, old_store, env=slurm.env) as hub:
        wait_until(lambda: int(old_store.sql("SELECT count(*) FROM comparisons")) == 0, 180)
        assert hours(hub) == approx({"seen": 2.25, "runaway": 4, "resized": 752 / HOUR, "lsf": 1,
                                     "unclosed": 2, "late": 2, "components": 4}, abs=1e-5)
        assert hub.job("6+1")["id"] == "7" and hub.job(2)["runaway"]
        assert "4" in {job for call in slurm.calls() for job in call["ids"] or ()}
        check_sums(hub)


def test_lsf_is_asked_about_its_open_runs(saved, old_store, bjobs):
    bjobs.add(8, T, T + HOUR)
    with open_hub(saved, old_store, env=bjobs.env) as hub:
        assert hub.wait_job(8, in_state("completed"))["wall_seconds"] == HOUR
