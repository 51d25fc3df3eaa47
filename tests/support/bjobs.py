"""A stand-in for LSF's bjobs, which is licensed, as the hub asks it."""
import json
import time


def _date(seconds):
    return time.strftime("%b %d %H:%M:%S %Y", time.gmtime(seconds)) if seconds else ""


class Bjobs:
    def __init__(self, folder):
        self.folder, self.records = folder / "lsf-commands", []
        self.folder.mkdir()
        self.env = {"PATH": self.folder}
        script = self.folder / "bjobs"
        script.write_text(f'#!/bin/sh\necho "$*" >>{self.folder}/calls\n'
                          f"/bin/cat {self.folder}/answer\n")
        script.chmod(0o755)
        self.save()

    def add(self, job_id, start, end=None, stat=None, hosts="n1:n1", index=0, **fields):
        self.records.append({
            "JOBID": str(job_id), "JOBINDEX": str(index), "USER": "alice", "QUEUE": "normal",
            "PROJ_NAME": "physics", "JOB_NAME": "solver",
            "STAT": stat or ("DONE" if end else "RUN"),
            "START_TIME": _date(start), "FINISH_TIME": _date(end), "ALLOC_SLOT": hosts,
            "NALLOC_SLOT": str(len(hosts.split(":"))), "GPU_ALLOC": "", **fields})
        self.save()

    def save(self):
        new = self.folder / "answer.new"
        new.write_text(json.dumps({"JOBS": len(self.records), "RECORDS": self.records}))
        new.rename(self.folder / "answer")

    def command_lines(self):
        calls = self.folder / "calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def calls(self):
        return len(self.command_lines())
