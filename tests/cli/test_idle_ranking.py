"""Who leaves GPUs and CPUs idle now."""
import time

from support.messages import Part, Sender, held_gpu
from support.programs import jobgauge


def running(job_id, cpus=2, busy=None, gpus=(), device=None, **identity):
    """gpus has the utilization of each GPU that it holds."""
    now = time.time()
    use = {("gpu_utilization", str(n)): float(one) for n, one in enumerate(gpus) if one is not None}
    return Part(job_id, now - 100, cpus=cpus, gpus=len(gpus), **identity).at(
        now, use | ({} if busy is None else {"cpus_busy": float(busy)}),
        [held_gpu(str(n), **device or {}) for n in range(len(gpus))])


def ranking(hub, resource, **nodes):
    for name, jobs in nodes.items():
        Sender(hub, name).sample(time.time(), *jobs)
    return hub.json("/api/v1/cluster")["idle"][resource]


def rows(found, key):
    return [(row[key], row["idle"], row["held"], row["idle_jobs"], row["jobs"]) for row in found]


def test_sums_by_user_account_and_array(hub):
    def element(index, use):
        return running(10 + index, gpus=[use], user="bob", account="bio", array_id="9",
                       array_index=index)
    gpus = ranking(
        hub, "gpus",
        n1=[running(1, gpus=[0.9] * 40, account="big"), element(0, 0)],
        n2=[running(2, gpus=[0.25, 1], account="bio"), element(1, 0)],
        n3=[running(2, gpus=[0, None], account="bio"), element(2, 1)],
        n4=[running(3, gpus=[0], user="eve", array_id="9", array_index=7,
                    device={"fraction": 0.5, "idle_for": 600})])
    assert (gpus["idle"], gpus["held"]) == (4.25, 47.5)
    assert rows(gpus["users"], "user") == [
        ("bob", 2, 3, 2, 3), ("alice", 1.75, 44, 1, 2), ("eve", 0.5, 0.5, 1, 1)]
    assert rows(gpus["accounts"], "account") == [("bio", 3.75, 7, 3, 4), (None, 0.5, 0.5, 1, 1)]
    assert rows(gpus["jobs"], "display_id") == [
        ("9", 2, 3, 2, 3), ("2", 1.75, 4, 1, 1), ("9_7", 0.5, 0.5, 1, 1)]
    assert [row["idle_for_seconds"] for row in gpus["jobs"]] == [None, None, 600]
    assert [node["main_job"]["display_id"] for node in hub.json("/api/v1/nodes")["nodes"]] == [
        "9_0", "9_1", "2", "9_7"]


def test_the_cgroups_of_one_job_share_its_cpus(hub):
    cpus = ranking(hub, "cpus", n1=[running(1, 16, 2, parent=5), running(1, 16, 3, parent=5),
                                    running(2, 8, 4)])
    assert rows(cpus["jobs"], "id") == [("1", 11, 16, 1, 1)]


def test_unknown_use_is_neither_idle_nor_busy(hub):
    gpus = ranking(hub, "gpus", n1=[running(1, gpus=[None])])
    assert (gpus["idle"], gpus["held"], gpus["users"]) == (None, 1, [])


def test_each_list_has_the_top_twenty(hub):
    cpus = ranking(hub, "cpus", n1=[running(n, n, 0, user=f"u{n}") for n in range(1, 31)])
    assert [row["user"] for row in cpus["users"]] == [f"u{n}" for n in range(30, 10, -1)]
    assert (cpus["idle"], len(cpus["jobs"])) == (465, 20)


def test_lists_rank_gpus_and_cpus_apart(hub):
    sender = Sender(hub)
    sender.whole_job(9, time.time() - 100, time.time() - 50)
    sender.sample(time.time(), running(1, cpus=1000, busy=900), running(2, busy=2, gpus=[0, 0]),
                  running(3, cpus=8, busy=1, gpus=[0.5]), running(4, gpus=[1]))
    for sort, ids in ("idle", "1234"), ("idle-gpus", "2341"), ("idle-cpus", "1324"):
        assert [record["id"] for record in hub.jobs(sort=sort, limit=1)] == list(ids)
        head, *lines = jobgauge("jobs", "--sort", sort, "--hub", hub.url).stdout.splitlines()
        assert sort.upper() in head and [line.split()[0] for line in lines[:4]] == list(ids)
