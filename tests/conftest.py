import pytest

from support.node import Node


@pytest.fixture
def node(tmp_path):
    """An empty cgroup v2 node named n1."""
    return Node(tmp_path / "node")


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def any_node(request, tmp_path):
    """The same, once for each cgroup version."""
    return Node(tmp_path / "node", version=request.param)
