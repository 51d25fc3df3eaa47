"""A real hub on loopback, and agents that send to it."""
import json
import urllib.error
import urllib.parse
from pathlib import Path

from .programs import Agent, Server, wait_until


class Hub(Server):
    """`with Hub(tmp_path / "data") as hub, hub.agent(node.root) as agent:`"""

    def __init__(self, data, *arguments, **options):
        self.data = Path(data)
        self.token_file = self.data / "agent.token"
        self.arguments, self.options = arguments, options
        super().__init__("hub", "--data", data, *arguments, **options)

    def start_again(self):
        """After stop() or kill(): the same data at the same address."""
        listen = urllib.parse.urlsplit(self.url).netloc
        Hub.__init__(self, self.data, *self.arguments, **{**self.options, "listen": listen})

    def uplink(self, name=None, via=None):
        """The options with which an agent sends here: under that node name, and by that address."""
        return ["--hub", via or self.url, "--token-file", self.token_file,
                "--spool", self.data.parent / "spool", *(["--hostname", name] if name else [])]

    def agent(self, root, *arguments, name=None, via=None, **options):
        return Agent(root, *self.uplink(name, via), *arguments, **options)

    def jobs(self, **query):
        """The records of every page."""
        query.setdefault("limit", 1000)
        page = self.json("/api/v1/jobs?" + urllib.parse.urlencode(query))
        return page["jobs"] + (self.jobs(**{**query, "page": page["next"]}) if page["next"] else [])

    def job(self, job_id, **query):
        """A record with its detail, or None."""
        path = f"/api/v1/jobs/{urllib.parse.quote(str(job_id), safe='')}"
        try:
            return json.loads(self.get(f"{path}?{urllib.parse.urlencode(query)}"))
        except urllib.error.HTTPError as error:
            assert error.code == 404, error.read()
            return None

    def wait_job(self, job_id, condition=lambda record: True, timeout=20, **query):
        """The job's record, once the condition holds for it."""
        seen = [None]

        def look():
            seen[0] = self.job(job_id, **query)
            return seen[0] and condition(seen[0]) and seen[0]
        try:
            return wait_until(look, timeout, f"job {job_id}")
        except AssertionError as error:
            raise AssertionError(f"{error}; its record is {seen[0]}") from None

    def wait_ended(self, job_id, **options):
        return self.wait_job(job_id, lambda record: record["end"] is not None, **options)
