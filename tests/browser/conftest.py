"""One browser and one "jobgauge serve" for all tests. Each test fails on a console error that it
did not expect, and on any request that leaves the servers it was given."""
import re

import pytest

import campus
from chromium import Browser
from demo.cluster import Demo
from proxy import Proxy
from support.hub import Hub
from support.node import Node
from support.programs import Server

SITE = ["--time-zone", "Asia/Kolkata", "--energy-price", "0.25", "--currency", "EUR",
        "--no-scheduler-commands", "--silent-after", "1h"]


class Serve(Hub):
    """Its own agent watches .node; the campus's nodes are sent to it."""

    def __init__(self, folder):
        self.node = Node(folder / "node")
        self.token_file = folder / "data" / "agent.token"
        Server.__init__(self, "serve", "--root", self.node, "--data", folder / "data",
                        "--interval", "200ms", *SITE)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("site")) as serve:
        campus.populate(serve)
        yield serve


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The cluster of "make demo", with its last day only. What is true of it is in .scenario."""
    with Demo(tmp_path_factory.mktemp("demo"), *SITE, days=1) as cluster:
        yield cluster


@pytest.fixture
def hub(request, tmp_path):
    """An empty one. An indirect parameter adds options."""
    with Hub(tmp_path / "data", *SITE, *getattr(request, "param", [])) as empty:
        yield empty


@pytest.fixture
def proxy(site):
    with Proxy(site.url) as server:
        yield server


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(chromium, request):
    """Chromium logs every status from 400 as an error: name those to come in .statuses."""
    servers = [request.getfixturevalue(name) for name in ("site", "demo", "hub", "proxy")
               if name in request.fixturenames]
    chromium.statuses = set()
    yield chromium
    errors, requests = chromium.errors(), chromium.requests()
    chromium.reset()
    expected = re.compile(r"the server responded with a status of (\d+)")
    assert [error for error in errors if not (
        (found := expected.search(error)) and int(found[1]) in chromium.statuses)] == []
    inside = ("blob:", "file:", *(f"{server.url}/" for server in servers))
    assert [url for url in requests if not url.startswith(inside)] == []
