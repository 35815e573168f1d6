"""Sends workloads to the tools' processes, one at a time, and has the answers checked."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.tasks import ANYTIME
from benchmarks.peers.tools import OURS, version

HARD_SECONDS = 30.0
_ANYTIME_ROWS = 2
_ONE_CORE = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


class Budget(NamedTuple):
    rows: int
    seconds: float
    """A tool starts no new row once its rows have taken this long."""
    limit: float
    """For one row of a peer. The first row that passes it ends the tool's run of that workload."""

    def order(self, tool, workload):
        if workload.task in ANYTIME:
            return {
                "rows": min(self.rows, _ANYTIME_ROWS),
                "budget": 60,
                "limit": 60,
                "spare": False,
            }
        return {
            "rows": self.rows,
            "budget": self.seconds * (12 if workload.hard else 1),
            "limit": HARD_SECONDS if workload.hard or tool.name == OURS else self.limit,
            "spare": not workload.hard,
        }


class Worker:
    """A tool's process."""

    def __init__(self, tool, python, folder):
        self.tool, self.version = tool, version(tool, python)
        paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.peers.worker", tool.adapter],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | dict.fromkeys(_ONE_CORE, "1") | {"PYTHONPATH": os.pathsep.join(paths)},
        )

    def close(self):
        self.process.communicate()

    def run(self, workload, path, budget, checker):
        """The record of this tool on this workload."""
        order = budget.order(self.tool, workload) | {"task": workload.task, "path": str(path)}
        print(json.dumps(order), file=self.process.stdin, flush=True)
        answers, facts = [], {}
        while "memory" not in facts:
            if not (line := self.process.stdout.readline()):
                sys.exit(f"the process of {self.tool.name} has ended")
            message = json.loads(line)
            if "seconds" in message:
                answers.append(message)
            else:
                facts |= message
        rows = checker.judge(workload.task, answers)
        record = {
            "workload": workload.name,
            "tool": self.tool.name,
            "version": self.version,
            "setup": facts.get("setup"),
            "error": facts.get("error"),
            "stopped at": order["limit"] if facts["late"] else None,
            # A fork does not count the libraries' code until it runs it, so this errs upwards.
            "megabytes": facts["libraries"] + facts["memory"] - facts["inherited"],
            "rows": rows,
        }
        if self.tool.name == OURS:
            record["clingo agrees"] = checker.second_opinion(workload.task, answers, rows)
        return record
