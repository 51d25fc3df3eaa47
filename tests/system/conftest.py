from types import SimpleNamespace

import pytest

from guest import Guest, GuestAgent, GuestGpus
from slurm import Slurm, start_mix
from support.gpus import Card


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
