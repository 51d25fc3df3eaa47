from types import SimpleNamespace

import pytest

from guest import Guest, GuestAgent, GuestGpus
from slurm import Slurm, start_mix
from support.gpus import Card


@pytest.fixture(scope="session", params=["v1", "v2"])
def lab(request, tmp_path_factory):
    """One boot for each cgroup version: Slurm, the agent with no settings, and then a mix of jobs.

    Tests share it, so each leaves the jobs as it found them.
    """
    with Guest(tmp_path_factory.mktemp(request.param), request.param, "--slurm") as guest:
        gpus = GuestGpus(guest, *(Card(minor=minor) for minor in (1, 2, 3, 0)))
        driver = [f"{name}={value}" for name, value in gpus.env.items()]
        agent = GuestAgent(guest, env=driver)
        slurm = Slurm(guest)
        yield SimpleNamespace(guest=guest, gpus=gpus, driver=driver, agent=agent, slurm=slurm,
                              jobs=start_mix(slurm))
