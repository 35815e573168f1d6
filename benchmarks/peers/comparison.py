"""From raw records to verdicts on optimality, and to ratios."""

import math
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from benchmarks.peers.checks import RIGHT, UNCHECKED
from benchmarks.peers.tasks import OPTIMISING
from benchmarks.peers.tools import OURS
from benchmarks.peers.workloads import ROWS, WORKLOADS


class Ratio(NamedTuple):
    """A peer's time over ours."""

    value: float
    at_least: bool
    """Whether the peer was stopped, so that the true ratio is higher."""
    tool: str = ""
    rows: int = 0

    def __str__(self):
        digits = f"{self.value:,.0f}" if self.value >= 20 else f"{self.value:.1f}"
        return f"{'≥ ' * self.at_least}{digits}×"


def geometric_mean(ratios):
    value = math.exp(fmean(math.log(ratio.value) for ratio in ratios))
    return Ratio(value, any(ratio.at_least for ratio in ratios))


def times(run):
    """The seconds of each row with a right, proved answer."""
    return {
        index: row["seconds"]
        for index, row in enumerate(run["rows"])
        if row["verdict"] == RIGHT and row["proved"]
    }


def mistakes(run):
    return Counter(
        row["verdict"] for row in run["rows"] if row["verdict"] not in (RIGHT, UNCHECKED)
    )


def _against_best(task, runs):
    """The runs, with a verdict on each proved answer that another tool's right answer beats."""
    if task not in (*OPTIMISING, "reasons"):
        return runs
    # More reasons are better, and less of anything else.
    sign, best = -1 if task == "reasons" else 1, {}
    for run in runs.values():
        for index, row in enumerate(run["rows"]):
            if row["verdict"] == RIGHT:
                cost = sign * row["cost"] + row.get("slack", 0)
                best[index] = min(cost, best.get(index, math.inf))

    def judged(index, row):
        claimed = row["verdict"] == RIGHT and row["proved"]
        if claimed and sign * row["cost"] - row.get("slack", 0) > best[index]:
            return row | {"verdict": "incomplete" if task == "reasons" else "not optimal"}
        return row

    return {
        tool: run | {"rows": [judged(*pair) for pair in enumerate(run["rows"])]}
        for tool, run in runs.items()
    }


class Results:
    def __init__(self, records):
        self.runs = {}
        """For each workload that was run, each tool's record."""
        for workload in WORKLOADS:
            if runs := {run["tool"]: run for run in records if run["workload"] == workload.name}:
                self.runs[workload] = _against_best(workload.task, runs)
        self.ours = {workload: runs[OURS] for workload, runs in self.runs.items() if OURS in runs}
        self.our_mistakes = sum(mistakes(run).total() for run in self.ours.values())

    def ratio(self, workload, tool):
        """Over the rows that both got right, or where one was stopped, plus a share of the set-up.

        Where we were stopped, our time is unknown, and the ratio is 0.
        """
        ours, theirs = self.ours.get(workload), self.runs[workload].get(tool)
        if tool == OURS or not ours or not theirs or theirs["setup"] is None:
            return None
        our_times, their_times, stopped = times(ours), times(theirs), len(theirs["rows"])
        if theirs["stopped at"]:
            their_times[stopped] = theirs["stopped at"]
        if ours["stopped at"] and len(ours["rows"]) in times(theirs):
            return Ratio(math.ulp(0), False, tool)
        if not (shared := our_times.keys() & their_times.keys()):
            return None
        our_mean = ours["setup"] / ROWS + fmean(our_times[index] for index in shared)
        their_mean = theirs["setup"] / ROWS + fmean(their_times[index] for index in shared)
        return Ratio(their_mean / our_mean, stopped in shared, tool, len(shared))

    def peer_finishes(self, workload):
        return any(times(run) for tool, run in self.runs[workload].items() if tool != OURS)

    def closest(self, workload, tools=None):
        """The ratio to the fastest of some peers, or of all."""
        ratios = (self.ratio(workload, tool) for tool in tools or self.runs[workload])
        return min(filter(None, ratios), default=None)
