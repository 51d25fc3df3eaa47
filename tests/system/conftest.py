import subprocess
from types import SimpleNamespace

import pytest

from guest import Guest, GuestAgent, GuestGpus
from slurm import Slurm, start_mix
from support.gpus import Card
from support.programs import BUILD, REPOSITORY


@pytest.fixture(scope="session", params=["v1", "v2"])
def lab(request, tmp_path_factory):
    """One boot for each cgroup version: Slurm, the agent with no settings, and then a mix of jobs.

    The v2 guest has slurmdbd, and the v1 guest no accounting storage. Tests share them, so each
    leaves the jobs as it found them.
    """
    accounting = request.param == "v2"
    with Guest(tmp_path_factory.mktemp(request.param), request.param, "--rdma",
               "--accounting" if accounting else "--slurm") as guest:
        gpus = GuestGpus(guest, *(Card(minor=minor) for minor in (1, 2, 3, 0)))
        driver = [f"{name}={value}" for name, value in gpus.env.items()]
        agent = GuestAgent(guest, env=driver)
        slurm = Slurm(guest)
        yield SimpleNamespace(guest=guest, gpus=gpus, driver=driver, agent=agent, slurm=slurm,
                              accounting=accounting, jobs=start_mix(slurm))


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """Each .deb file by its package's name, and the source RPM."""
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run([REPOSITORY / "scripts/package", BUILD, folder], check=True)
    return {file.name.split("_")[0]: file for file in folder.glob("*.deb")} | {
        "source": file for file in folder.glob("*.src.rpm")}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Groups for --dist loadgroup, so that no guest and no file's servers are started twice.

    The guests come first, which gives each its own worker; the other files fill the gaps.
    """
    def group(item):
        marked = item.get_closest_marker("xdist_group")
        guest = item.callspec.params.get("lab") if hasattr(item, "callspec") else None
        return guest or (marked.args[0] if marked else item.path.stem)

    items.sort(key=lambda item: {"v1": 0, "v2": 1}.get(group(item), 2))
    for item in items:
        if item.get_closest_marker("long_on_v1") and group(item) == "v1":
            item.add_marker(pytest.mark.long)
        item.add_marker(pytest.mark.xdist_group(group(item)), append=False)
