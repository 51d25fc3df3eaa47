"""report, jobs and usage against a real hub, whose agents watch made-up nodes."""
import csv
import getpass
import io
import json
import os
import pty
import re
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest

from support.gpus import GIB, Card, Gpus
from support.hub import Hub
from support.messages import ENDS, Part, Sender
from support.node import Node
from support.programs import JOBGAUGE, REPOSITORY, environment, jobgauge, wait_until

NAME = '=cmd|"x",\x1b[31m'
WASTEFUL = {"cpuset": "0-3", "limit": 8 * GIB, "anon": GIB, "user_seconds": 0, "system_seconds": 0,
            "pressure": 0, "throttled": 0}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Jobs that have ended, and 1006, which is running."""
    folder = tmp_path_factory.mktemp("reports")
    node, gpus = Node(folder / "n1"), Gpus(folder, Card(), Card())
    with Hub(folder / "data", "--advice-after", "1s", "--advice-coverage", "0", "--time-zone",
             "Asia/Tokyo") as hub, hub.agent(node.root, name="n1", env=gpus.env):
        element = {"SLURM_ARRAY_JOB_ID": 1003}
        ending = {
            "1001": node.slurm_job(1001, variables={
                "SLURM_JOB_NAME": NAME, "SLURM_CPUS_PER_TASK": 4, "SLURM_MEM_PER_CPU": 2048},
                **WASTEFUL),
            "1002": node.slurm_job(1002, "bob", {"SLURM_JOB_GPUS": "0,1"}, **WASTEFUL),
            "1004": node.slurm_job(1004, "bob", {**element, "SLURM_ARRAY_TASK_ID": 1}, **WASTEFUL),
            "1005": node.slurm_job(1005, "bob", {**element, "SLURM_ARRAY_TASK_ID": 2},
                                   **{**WASTEFUL, "anon": 2 * GIB}),
            "42[2]": node.lsf_job("42[2]", slots=4, **{**WASTEFUL, "cpuset": ""}),
        }
        node.slurm_job(1006, **WASTEFUL)
        for jobid in [*ending, "1006"]:
            hub.wait_job(jobid, lambda record: record["user"] and record["wall_seconds"] > 2)
        hub.wait_job("1002", lambda record: (record["gpu_measured_seconds"] or 0) > 2)
        for job in ending.values():
            job.remove()
        for jobid in ending:
            hub.wait_ended(jobid)

        def ask(*arguments, env=None, **options):
            return jobgauge(*arguments, env={"JOBGAUGE_HUB": hub.url, **(env or {})}, **options)
        yield SimpleNamespace(hub=hub, ask=ask, node=node)


def pasted(report):
    return [line for line in report.splitlines() if line.startswith("#")]


def ids(site, *arguments):
    return [job["id"] for job in json.loads(site.ask("jobs", "--json", *arguments).stdout)]


def test_a_report_fits_one_screen_and_ends_with_lines_to_paste(site):
    report = site.ask("report", 1001).stdout
    assert pasted(report) == ["#SBATCH --cpus-per-task=1", "#SBATCH --mem-per-cpu=1280M"]
    assert report.endswith("--mem-per-cpu=1280M\n")
    assert "1.0G of 8.0G" in report and "(Asia/Tokyo)" in report and "up to 1.0G" in report
    assert "\x1b" not in report
    assert len(report.splitlines()) <= 24 and max(map(len, report.splitlines())) <= 80


def test_a_report_in_another_locale_and_width(site):
    report = site.ask("report", 1002, env={"LANG": "C", "COLUMNS": 50}).stdout
    assert report.isascii() and max(map(len, report.splitlines())) <= 50
    assert "gpu-idle" in report and "#SBATCH --gres=gpu:0" in pasted(report)


def test_a_terminal_gets_colour_unless_it_wants_none(site):
    for no_colour, expected in (("", True), ("1", False)):
        ours, theirs = pty.openpty()
        subprocess.run([JOBGAUGE, "report", "--hub", site.hub.url, "1006"], stdout=theirs,
                       check=True, env=environment(TERM="xterm", NO_COLOR=no_colour))
        assert (b"\x1b[" in os.read(ours, 4096)) == expected
        os.close(ours)
        os.close(theirs)


def test_an_array_and_its_elements_get_the_same_size(site):
    for jobid in ("1003", "1003_1", "1004"):
        report = site.ask("report", jobid).stdout
        assert "#SBATCH --mem=2560M" in pasted(report)
        assert re.search(r"memory 1.0G \(1003_\d\) to 2.0G \(1003_\d\)", report)


def test_lsf_speaks_its_own_dialect(site):
    assert pasted(site.ask("report", "42[2]").stdout) == [
        "#BSUB -n 1", "#BSUB -M 1280MB", '#BSUB -R "rusage[mem=1280MB/host]"']


def test_a_running_job_gets_no_lines(site):
    record = json.loads(site.ask("report", "--json", "--wait", "100ms", 1006).stdout)
    assert record["state"] == "running"
    assert {(finding["rule"], finding["suggestion"]) for finding in record["advice"]} == {
        ("cpu-low", None), ("memory-oversized", None)}


def test_a_job_that_only_scontrol_describes_keeps_its_wording(tmp_path):
    """As when its script starts late, behind a prolog."""
    node = Node(tmp_path / "n1")
    node.write("jobgauge/slurm.answer", """\
JobId=7 JobName=late
   UserId=alice(2001) GroupId=alice(2001)
   NumNodes=1 NumCPUs=4 NumTasks=2 CPUs/Task=2 ReqB:S:C:T=0:0:*:*
     Nodes=n1 CPU_IDs=0-3 Mem=8192 GRES=
   MinCPUsNode=2 MinMemoryCPU=2G MinTmpDiskNode=0
""")
    with Hub(tmp_path / "data", "--advice-after", "0", "--advice-coverage", "0") as hub, \
            hub.agent(node.root, name="n1"):
        job = node.slurm_job(7, batch=False, **WASTEFUL)
        hub.wait_job(7, lambda record: record["name"] == "late")
        job.remove()
        hub.wait_ended(7)
        assert pasted(jobgauge("report", "--hub", hub.url, 7).stdout) == [
            "#SBATCH --nodes=1", "#SBATCH --cpus-per-task=1", "#SBATCH --mem-per-cpu=640M"]


def test_filters(site):
    assert sorted(ids(site, "--user", "bob")) == ["1002", "1004", "1005"]
    assert ids(site, "--state", "RUNNING,OOM") == ["1006"]
    assert sorted(ids(site, "--array", 1003, "--node", "n1")) == ["1004", "1005"]
    assert ids(site, "--manager", "lsf", "--since", "3 hours ago") == ["42[2]"]
    assert ids(site, "--search", '|"x"') == ["1001"]
    assert ids(site, "--user", "a&user=bob") == ids(site, "--until", "2001-01-01") == []
    assert len(ids(site, "--limit", 2)) == 2 and len(ids(site, "--limit", 0)) == 6


def test_the_table_fits_a_terminal_and_is_whole_in_a_pipe(site):
    for sort in ("start", "waste"):
        narrow = site.ask("jobs", "--sort", sort, env={"COLUMNS": 80}).stdout.splitlines()
        assert len(narrow) == 7 and max(map(len, narrow)) <= 80
        assert ("IDLE-CPU-H" in narrow[0]) == (sort == "waste")
    heading, *rows = map(str.split, site.ask("jobs", "--array", 1003).stdout.splitlines())
    row = next(dict(zip(heading, row)) for row in rows if row[0] == "1003_2")
    assert (row["USER"], row["MEM"], row["MEM%"], row["NAME"]) == ("bob", "2.0G", "25%", "solver")


def test_csv_keeps_a_name_as_text(site):
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(site.ask("jobs", "--csv").stdout))}
    assert rows["1001"]["name"].startswith("'=cmd|\"x\",")
    assert rows["1001"]["start"].endswith("+09:00") and rows["1006"]["end"] == ""
    assert rows["1001"]["advice"] == "cpu-low memory-oversized"
    assert site.ask("jobs", "--csv", "--user", "nobody").stdout.count("\n") == 1


def test_a_long_list_comes_page_by_page(hub):
    start, sender = int(time.time()) - 100, Sender(hub)
    sender.send(sender.message(ENDS, start + 9, [Part(number, start).at(start + 9)
                                                 for number in range(1, 1201)]))

    def listed(*arguments):
        return jobgauge("jobs", "--hub", hub.url, *arguments)
    assert len({job["id"] for job in json.loads(listed("--json", "--limit", 0).stdout)}) == 1200
    assert len(set(listed("--csv", "--limit", 1100).stdout.splitlines())) == 1101
    cut = listed()
    assert cut.stdout.count("\n") == 101 and "--limit 0" in cut.stderr


def test_usage_agrees_with_the_jobs(site):
    held = sum(job["cpu_held_seconds"] for job in site.hub.jobs(user="bob")) / 3600
    period = ("--since", "2020", "--user", "bob")
    row, = csv.DictReader(io.StringIO(site.ask("usage", "--csv", *period).stdout))
    assert (row["name"], row["jobs"], row["since"]) == ("bob", "3", "2020-01-01T00:00:00+09:00")
    assert float(row["cpu_hours_held"]) == pytest.approx(held, abs=1e-5)
    reply = json.loads(site.ask("usage", "--json", "--by", "gpu-model", *period).stdout)
    assert {row["name"] for row in reply["rows"]} == {"NVIDIA H100 80GB HBM3", None}
    table = site.ask("usage", "--by", "account", "--since", "2020").stdout.splitlines()
    assert table[2].split()[:3] == ["ACCOUNT", "JOBS", "CPU-HOURS"]
    assert table[3].split()[:2] == ["physics", "6"] and max(map(len, table)) <= 80
    assert site.ask("usage", "--period", "Feb 2024").stdout.startswith(
        "From 2024-02-01 00:00 to 2024-03-01 00:00 (Asia/Tokyo)")


@pytest.mark.parametrize("jobid", ["999", "1001/series", "a b?c"])
def test_an_unknown_job_gets_one_line(site, jobid):
    result = site.ask("report", jobid, status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments, status, cause", [
    (["report", "1"], 1, "cannot reach"),
    (["jobs", "--json"], 1, "cannot reach"),
    (["report"], 2, "one job id"),
    (["jobs", "--since", "03/04/2026"], 2, "ambiguous"),
    (["jobs", "--state", "asleep"], 2, "asleep"),
    (["jobs", "--json", "--csv"], 2, "not both"),
    (["usage", "--until", "soon"], 2, "--until"),
    (["usage", "--account", ""], 2, "it is empty"),
    (["usage", "--period", "2026", "--since", "2d"], 2, "not both"),
])
def test_mistakes_with_no_hub(arguments, status, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = jobgauge(*arguments, "--hub", address, status=status)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and result.stdout == ""


def test_the_lsf_hook_appends_the_report(site, tmp_path):
    """The wrapper's --wait stands in for a scheduler's verdict, which this hub never gets."""
    wrapper = tmp_path / "jobgauge"
    wrapper.write_text(f'#!/bin/sh\nexec {JOBGAUGE} "$@" --wait 0\n')
    wrapper.chmod(0o755)
    output = tmp_path / "out 42.2"
    output.write_text("result\n")
    subprocess.run([REPOSITORY / "packaging/hooks/lsf-post-exec"], check=True, env=environment(
        PATH=tmp_path, JOBGAUGE_HUB=site.hub.url, LSB_JOB_EXECUSER=getpass.getuser(), LSB_JOBID=42,
        LSB_JOBINDEX=2, LSB_BATCH_JID="42[2]", LSB_OUTPUTFILE="out %J.%I", LS_SUBCWD=tmp_path))
    wait_until(lambda: "#BSUB -n 1" in output.read_text())
    assert output.read_text().startswith("result\n\nJob 42[2]")
