"""docs/reference/metrics.md against the tables of metrics, and against what an agent serves."""
import re
import shutil
import subprocess

import pytest

from support.gpus import Card, Gpus, Instance
from support.meters import acpi_meter, add_rails_and_packages
from support.programs import BUILD, REPOSITORY, sample

PAGE = REPOSITORY / "docs/reference/metrics.md"


@pytest.mark.parametrize("page", [PAGE, PAGE.with_name("records.md")], ids=["metrics", "records"])
def test_the_tables_are_those_of_the_program(tmp_path, page):
    copy = tmp_path / page.name
    shutil.copy(page, copy)
    subprocess.run([BUILD / "tests/metric-tables", copy], check=True)
    assert copy.read_text() == page.read_text(), f"run build/tests/metric-tables {page}"


def test_each_series_has_a_row_and_its_labels_are_named(node, tmp_path):
    node.slurm_job(1, variables={"SLURM_JOB_GPUS": 0})
    add_rails_and_packages(node)
    acpi_meter(node)
    metrics = sample(node, env=Gpus(tmp_path, Card(), Card(instances=[Instance(1)])).env)
    sections = re.split(r"^## ", PAGE.read_text(), flags=re.MULTILINE)
    for name, series in metrics.series.items():
        section, = [text for text in sections if f"\n| `{name}` |" in text]
        assert {key for labels, _ in series for key in labels if f"`{key}`" not in section} == set()
