import subprocess
from types import SimpleNamespace

import pytest

from cluster import Cluster
from guest import NEWER_RELEASES, OWN_RELEASE, Guest, GuestAgent, GuestGpus
from slurm import Slurm, start_mix
from support.gpus import Card
from support.programs import BUILD, REPOSITORY

SHARED_GUESTS = {}  # by the group of the tests that use each


@pytest.fixture(scope="session", params=["v1", "v2", *NEWER_RELEASES])
def lab(request, tmp_path_factory):
    """One boot for each cgroup version: Slurm, the agent with no settings, and then a mix of jobs.

    The v2 guest has slurmdbd, and the v1 guest no accounting storage. Each newer Slurm has a v2
    guest of its own. Tests share them, so each leaves the jobs as it found them.
    """
    newer = request.param in NEWER_RELEASES
    cgroup, release = ("v2", request.param) if newer else (request.param, OWN_RELEASE)
    accounting = cgroup == "v2"
    with Guest(tmp_path_factory.mktemp(request.param), cgroup, *([] if newer else ["--rdma"]),
               "--accounting" if accounting else "--slurm", release=release) as guest:
        SHARED_GUESTS[request.param] = guest
        gpus = GuestGpus(guest, *(Card(minor=minor) for minor in (1, 2, 3, 0)))
        driver = [f"{name}={value}" for name, value in gpus.env.items()]
        agent = GuestAgent(guest, env=driver)
        slurm = Slurm(guest)
        yield SimpleNamespace(guest=guest, gpus=gpus, driver=driver, agent=agent, slurm=slurm,
                              accounting=accounting, jobs=start_mix(slurm))


@pytest.fixture(scope="session", params=[OWN_RELEASE, *NEWER_RELEASES])
def cluster(request, tmp_path_factory):
    """Three Slurm nodes with an agent each, slurmdbd and a hub. Tests share it, so each leaves all
    daemons running and no job behind."""
    with Guest(tmp_path_factory.mktemp(f"cluster-{request.param}-"), "v2", "--cluster", "--memory",
               "3072", release=request.param) as guest:
        SHARED_GUESTS[f"cluster-{request.param}"] = guest
        yield Cluster(guest)


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """Each .deb file by its package's name, and the source RPM."""
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run([REPOSITORY / "scripts/package", BUILD, folder], check=True)
    return {file.name.split("_")[0]: file for file in folder.glob("*.deb")} | {
        "source": file for file in folder.glob("*.src.rpm")}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Halts a shared guest after its group's last test: even idle, it takes a quarter of a core."""
    yield
    # The module's fixtures are then still up, and need the guest for their own teardown.
    if nextitem and nextitem.path == item.path:
        return
    items = item.session.items
    groups = [each.get_closest_marker("xdist_group") for each in items[items.index(item):]]
    if groups[0] not in groups[1:] and groups[0].args[0] in SHARED_GUESTS:
        SHARED_GUESTS.pop(groups[0].args[0]).halt()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Groups for --dist loadgroup, so that no guest and no file's servers are started twice.

    The guests come first, and of those the slow clusters; the other files fill the gaps.
    """
    def parameter(item, fixture):
        return item.callspec.params.get(fixture) if hasattr(item, "callspec") else None

    def guest(item):
        release = parameter(item, "cluster")
        return parameter(item, "lab") or (release and f"cluster-{release}")

    def group(item):
        marked = item.get_closest_marker("xdist_group")
        return guest(item) or (marked.args[0] if marked else item.path.stem)

    def newer(item):
        return (parameter(item, "lab") or parameter(item, "cluster")) in NEWER_RELEASES

    items[:] = [item for item in items if item.get_closest_marker("every_slurm") or not newer(item)]
    items.sort(key=lambda item: (not parameter(item, "cluster"), not guest(item),
                                 guest(item) or ""))
    for item in items:
        if newer(item) or (item.get_closest_marker("long_on_v1") and group(item) == "v1"):
            item.add_marker(pytest.mark.long)
        item.add_marker(pytest.mark.xdist_group(group(item)), append=False)
