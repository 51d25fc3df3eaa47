"""fabric --usnic, on lines written in Open MPI's formats."""
import json
import subprocess

import pytest

from support.programs import JOBGAUGE, environment, jobgauge


def line(report, rank=0, device="usnic_0", sends=1000, resends=0, crc=0, pid=4211, version=4):
    return (
        f"[n01:{pid:05}] {report:>4}:MCW:{rank:3}, {f'{device}, ' if version > 1 else ''}"
        f"ST(P+D)/F/C/R(T+F)/A:{sends:8}({0:8}+{sends:8})/{sends:8}/{0:8}/{resends:4}"
        f"({resends:4}+{0:4})/{0:8}, RcvTot/Chk/F/C/L/H/D/BF/A:{sends:8}/gg/{sends:8}/{0:8}/"
        f"{0:4}+{0:2}/{0:4}/{0:4}/{0:6} "
        + (f"Comp:T(A/F/C/R) {sends:8}({0:8}/{sends:8}/{0:8}/{0:8}), " if version > 2 else "")
        + f"OA/DA {0:4}/{0:4} CRC:{crc:4} PML S/CB/Diff:{700:4}/{688:4}={12:4}\n")


def summary(text, *arguments):
    return json.loads(jobgauge("fabric", "--usnic", "-", "--json", *arguments, input=text).stdout)


def sends(result):
    return [(row["rank"], row["device"], row["sends"]) for row in result["ranks"]]


@pytest.mark.parametrize("version", [2, 4])
def test_sums_by_rank_and_device(version, tmp_path):
    text = "Step 100, energy -3.2e5\n".join(
        line(report, rank, f"usnic_{rail}", 1000 * n * (rank + 1), resends=10 * n * rail, crc=n,
             pid=100 + rank, version=version)
        for n, report in enumerate([1, 2, "final"], 1) for rank in (1, 0) for rail in (0, 1))
    result = summary(text)
    assert sends(result) == [(0, "usnic_0", 3000), (0, "usnic_1", 3000), (1, "usnic_0", 6000),
                             (1, "usnic_1", 6000)]
    assert (result["lines"], result["skipped"], result["mode"]) == (12, 0, "cumulative")
    assert (result["ranks"][1]["resend_rate"], result["ranks"][1]["error_rate"]) == (0.01, 0.001)
    assert [(row["device"], row["resends"]) for row in result["devices"]] == [
        ("usnic_0", 0), ("usnic_1", 60)]
    (tmp_path / "job.out").write_text(text)
    table = jobgauge("fabric", "--usnic", tmp_path / "job.out").stdout.splitlines()
    assert table[2].split() == "0 n01 usnic_1 3000 30 3000 0 0 3 1.000% 0.100%".split()
    assert table[-2].split()[:4] == ["all", "usnic_1", "9000", "60"]


def test_old_versions_name_no_device_and_report_twice():
    text = "".join(line(report, sends=count, version=1) for report, count in [
        (1, 900), (2, 900), (1, 10), (2, 10), (3, 1800), (3, 20), ("final", 2000), ("final", 25)])
    assert sends(summary(text)) == [(0, "unnamed-1", 2000), (0, "unnamed-2", 25)]


def test_relative_lines_are_added_up():
    falling = "".join(line(report, sends=count) for report, count in [
        (1, 500), ("manual", 100), (2, 300), ("final", 7)])
    assert sends(summary(falling)) == [(0, "usnic_0", 807)]
    level = line(1) + line(2)
    assert sends(summary(level)) == [(0, "usnic_0", 1000)]
    assert sends(summary(level, "--relative")) == [(0, "usnic_0", 2000)]


def test_two_runs_in_one_job():
    text = line(1, sends=50) + line("final", sends=90) + line("final", sends=5, pid=5000)
    assert sends(summary(text)) == [(0, "usnic_0", 95)]


def test_prefixes_cuts_and_interleaving():
    whole, later = line(1, sends=10), line(2, sends=20)
    text = ("[1,0]<stderr>:" + whole.replace("\n", "\r\n") + later[:150] + "Step 5\n" + later[150:]
            + "progress " * 5000 + line(1, rank=1) + later[:90] + line(1, rank=2) + later[:-2])
    result = summary(text)
    assert sends(result) == [(0, "usnic_0", 10), (1, "usnic_0", 1000), (2, "usnic_0", 1000)]
    assert result["skipped"] == 3


def test_output_with_no_statistics(tmp_path):
    def error(path, text=""):
        return jobgauge("fabric", "--usnic", path, input=text, status=1).stderr
    assert "--mca btl_usnic_stats" in error("-", "Step 1\n")
    assert "1 skipped" in error("-", line(1)[:99])
    assert "No such file" in error(tmp_path / "missing")
    assert "Is a directory" in error(tmp_path)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_following(tmp_path, piped):
    path = tmp_path / "job.out"
    with open(path, "ab", buffering=0) as file, subprocess.Popen(
            [JOBGAUGE, "fabric", "--usnic", "-" if piped else path, "--follow", "--json",
             "--interval", "10ms", "--count", "3"], env=environment(), bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def after(text):
            (process.stdin if piped else file).write(text.encode())
            result = json.loads(process.stdout.readline())
            return result["ranks"][0]["sends"], result["skipped"]
        try:
            second = line(2, sends=20)
            assert after(line(1, sends=10) + second[:100]) == (10, 0)
            assert after(second[100:]) == (20, 0)
            if piped:
                process.stdin.close()
            else:
                file.truncate(0)
                assert after(line(1, sends=3)) == (3, 0)
            assert process.wait(20) == 0
        finally:
            process.kill()
