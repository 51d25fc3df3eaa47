"""Stand-ins for the commands with which `import` learns of Slurm's ended jobs, for GPUs and dates
that the lab's real Slurm does not have."""
import json
import sys

from .programs import jobgauge
from .usage import store_of

SACCT = """
import json, os, sys
arguments = sys.argv[1:]
options = dict(word.split("=", 1) for word in arguments if "=" in word)
names = [name.split("%")[0] for name in arguments[arguments.index("--format") + 1].split(",")]
for row in json.load(open(sys.argv[0] + ".json")):
    if "CD" not in options.get("--state", "CD").split(","):
        continue
    for name in "Submit", "Start", "End":
        row[name] = os.environ["SLURM_TIME_FORMAT"].replace("%s", str(row[name]))
    print("".join(str(row.get(name, "")) + options["--delimiter"] for name in names))
"""


class SlurmHistory:
    """gres has each node's GRES, as sinfo shows them."""

    def __init__(self, folder, gres=None, tracked="gres/gpu,gres/shard,gres/mps"):
        self.folder, self.rows = folder / "slurm-history", []
        self.folder.mkdir()
        nodes = "".join(f"{node} {offer}\\n" for node, offer in (gres or {}).items())
        for command, script in {
            "sacct": f"#!{sys.executable} -S{SACCT}",
            "scontrol": f"#!/bin/sh\nprintf 'x\\nAccountingStorageTRES = cpu,{tracked}\\n'\n",
            "sinfo": f"#!/bin/sh\nprintf '{nodes}'\n",
            "squeue": "#!/bin/sh\n",
        }.items():
            (self.folder / command).write_text(script)
            (self.folder / command).chmod(0o755)

    def add(self, job_id, start, end, tres="cpu=2", hosts="n1", nodes=1, **fields):
        self.rows.append({
            "JobIDRaw": job_id, "JobID": job_id, "Cluster": "lab", "User": "alice", "UID": 1001,
            "Account": "physics", "Partition": "batch", "Submit": int(start) - 5,
            "Start": int(start), "End": int(end), "Suspended": "00:00:00", "Timelimit": "UNLIMITED",
            "State": "COMPLETED", "ExitCode": "0:0", "AllocTRES": f"{tres},node={nodes}",
            "NodeList": hosts, "JobName": "solver", **fields})

    def import_into(self, hub):
        (self.folder / "sacct.json").write_text(json.dumps(self.rows))
        jobgauge("import", *store_of(hub), "--time-zone", "UTC",
                 "--since", min(row["Start"] for row in self.rows) - 1,
                 "--until", max(row["End"] for row in self.rows) + 1, env={"PATH": self.folder})
