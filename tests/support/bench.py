"""A folder in which to run "jobgauge bench", with scripts standing in for batch systems."""
import json
from pathlib import Path

from .programs import jobgauge

GROMACS = ("-n", "md", "-m", "gromacs/2024")


def gromacs_log(ns_per_day=None, cores=40, error=None):
    text = (" :-) GROMACS - gmx mdrun, 2024 (-:\n"
            f"Running on 1 node with total {cores} cores, {2 * cores} processing units\n")
    if ns_per_day:
        text += f"   (ns/day)  (hour/ns)\nPerformance: {ns_per_day:.3f} {24 / ns_per_day:.3f}\n"
    if error:
        text += f"\nFatal error:\n{error}\n\nFor more information, see the manual\n"
    return text


class Workplace:
    def __init__(self, root):
        self.root = Path(root)
        self.folder, self.bin = self.root / "work", self.root / "bin"
        self.templates = self.root / "config/MDBenchmark"
        for folder in (self.folder, self.bin, self.templates):
            folder.mkdir(parents=True)
        self.env = {"PATH": self.bin, "HOME": self.root, "XDG_CONFIG_HOME": self.root / "config",
                    "XDG_CONFIG_DIRS": self.root / "site"}
        self.write("md.tpr", "input")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *arguments, env=None, input="", **options):
        return jobgauge("bench", *arguments, env={**self.env, **(env or {})}, cwd=self.folder,
                        input=input, **options)

    def generate(self, *arguments, host="cobra", **options):
        """Returns all benchmarks' folders."""
        self.run("generate", "-y", "--host", host, *arguments, **options)
        return self.leaves()

    def refuse(self, *arguments, status, host="cobra", **options):
        """Returns the complaint of a generate that must make nothing."""
        before = set(self.folder.rglob("*"))
        result = self.run("generate", "-y", "--host", host, *arguments, status=status, **options)
        assert set(self.folder.rglob("*")) == before
        return result.stderr

    def leaves(self):
        return sorted(path.parent for path in self.folder.rglob(".datreant"))

    def names(self):
        return [str(leaf.relative_to(self.folder)) for leaf in self.leaves()]

    def analyze(self, *arguments, **options):
        return json.loads(self.run("analyze", "--json", *arguments, **options).stdout)

    def states(self):
        return [row["state"] for row in self.analyze()]

    def program(self, name, body):
        """A program on PATH that notes its calls and may use the usual tools."""
        path = self.bin / name
        path.write_text(f'#!/bin/bash\nPATH=/usr/bin:/bin ROOT={self.root}\n'
                        f'echo "{name} $*" >>$ROOT/calls\n{body}\n')
        path.chmod(0o755)

    def calls(self, name):
        file = self.root / "calls"
        lines = file.read_text().splitlines() if file.exists() else []
        return [line for line in lines if line.split()[0] == name]

    def slurm(self):
        """Jobs count from 101, and stay pending until set_job says otherwise."""
        (self.root / "queue").mkdir()
        self.program("sbatch", """
            [[ -e reject ]] && { echo "sbatch: error: invalid account" >&2; exit 1; }
            id=$((100 + $(grep -c ^sbatch $ROOT/calls)))
            printf '%s PENDING %s\\t%s\\n' $id "$PWD" "$PWD/$1" >$ROOT/queue/$id
            echo Submitted batch job $id""")
        self.program("squeue", "cat $ROOT/queue/* 2>/dev/null; true")
        self.program("scancel", "rm $ROOT/queue/$1")

    def set_job(self, job, state):
        file = self.root / "queue" / str(job)
        if state:
            file.write_text(file.read_text().replace("PENDING", state))
        else:
            file.unlink()

    def queued(self):
        return sorted(int(file.name) for file in (self.root / "queue").iterdir())


def script(leaf):
    return (leaf / "bench.job").read_text()


def command(leaf):
    return script(leaf).splitlines()[-1].removeprefix('"${measure[@]}" ')


def categories(leaf):
    return json.loads((leaf / ".datreant/categories.json").read_text())


def old_benchmark(leaf, log=None, **values):
    """A folder as MDBenchmark 2 leaves it."""
    (leaf / ".datreant").mkdir(parents=True)
    (leaf / ".datreant/categories.json").write_text(json.dumps({
        "name": "md", "started": True, "module": "gromacs/2016.3", "host": "draco", "time": 15,
        "gpu": False, "nodes": 1, **values}))
    if log:
        (leaf / "md.log").write_text(log)
    return leaf
