"""The speed targets, each with its measured figure. A row is (work, target, measured, verdict)."""

from statistics import fmean

from benchmarks.peers.checks import RIGHT
from benchmarks.peers.comparison import geometric_mean, times
from benchmarks.peers.runner import HARD_SECONDS
from benchmarks.peers.tasks import ANYTIME, TASKS
from benchmarks.peers.workloads import HARD, HELD_OUT, Workload

NOT_RUN = ("not run", "")


def _verdict(*demands):
    """Of ratios, each with its least value. A lower bound below that value settles nothing."""
    short = [ratio for ratio, least in demands if ratio.value < least]
    if not short:
        return "met"
    return "not shown" if all(ratio.at_least for ratio in short) else "missed"


def _overall(results, workloads, tools=None, floor=0):
    ratios = {w: ratio for w in workloads if (ratio := results.closest(w, tools))}
    if not ratios:
        return NOT_RUN
    mean, least = geometric_mean(ratios.values()), min(ratios, key=ratios.get)
    text = f"{mean} over {len(ratios)} of {len(workloads)} models"
    if held_out := [ratio for w, ratio in ratios.items() if w.data in HELD_OUT]:
        text += f" ({geometric_mean(held_out)} held out)"
    text += f"; least {ratios[least]}, on {least.data} {least.learner}"
    return text, _verdict((mean, 10), *((ratio, floor) for ratio in ratios.values()))


def _finishes(run):
    if not run:
        return NOT_RUN
    seconds = [run["setup"] + spent for spent in times(run).values()]
    tried = len(run["rows"]) + bool(run["stopped at"] or run["error"])
    text = f"{len(seconds)} of {tried} rows proved"
    if seconds:
        text += f", the slowest in {max(seconds):.3g} s with the whole set-up"
    return text, "met" if len(seconds) == tried and max(seconds) <= HARD_SECONDS else "missed"


def _shrinks(short, long):
    if not short or not long:
        return NOT_RUN
    if not short["rows"] or not long["rows"]:
        return "no answer", "missed"
    seconds = short["setup"] + max(row["seconds"] for row in short["rows"])
    before, after = (fmean(row["cost"] for row in run["rows"]) for run in (short, long))
    memory = max(short["megabytes"], long["megabytes"])
    text = (
        f"{before:g} features in {seconds:.2g} s with the whole set-up,"
        f" {after:g} with time_limit={max(ANYTIME.values()):g}; {memory:.0f} MB"
    )
    shrinks = after < before or all(row["proved"] for row in short["rows"])
    if seconds > 2 or memory >= 2000 or not shrinks:
        return text, "missed"
    checked = all(row["verdict"] == RIGHT for row in short["rows"] + long["rows"])
    return text, "met" if checked else "not shown"


def _ahead(results, workload, least):
    if workload not in results.runs or not (ratio := results.ratio(workload, "Veritas")):
        return NOT_RUN
    memory = results.ours[workload]["megabytes"]
    return f"{ratio}; {memory:.0f} MB", _verdict((ratio, least)) if memory <= 500 else "missed"


def targets(results):
    def of(task, tree):
        return [w for w in results.runs if w.task == task and (w.learner == "DT") == tree]

    for task in ("minimal", "minimum", "l0"):
        for tool in ("PyXAI", "RFxpl"):
            work = f"One tree: {TASKS[task]}"
            yield work, f"10× {tool}", *_overall(results, of(task, True), [tool])
    for task in ("minimal", "l0", "l1"):
        # A hard workload has a target of its own, and counts here only if some peer finishes it.
        usual = [w for w in of(task, False) if not w.hard or results.peer_finishes(w)]
        target = "10× the fastest right peer; none below 2×"
        yield f"Ensembles: {TASKS[task]}", target, *_overall(results, usual, floor=2)
    for task in ("minimum", "reasons"):
        work = f"Ensembles: {TASKS[task]}"
        yield work, "10× XReason", *_overall(results, of(task, False), ["XReason"])
    for workload in HARD:
        work = f"{TASKS[workload.task]}, {workload.data} {workload.learner}"
        yield work, f"Proved within {HARD_SECONDS:g} s", *_finishes(results.ours.get(workload))
    for learner in ("RF1000", "X1000"):
        runs = (results.ours.get(Workload(task, "spambase", learner)) for task in ANYTIME)
        target = "Sufficient within 2 s, then shrinking; under 2 GB"
        yield f"Reason, spambase {learner}", target, *_shrinks(*runs)
    for data, learner, least in (
        ("cancer", "X50", 1),
        ("cancer", "RF", 20),
        ("spambase", "X50", 1),
    ):
        measured = _ahead(results, Workload("minimal", data, learner), least)
        yield f"Minimal reason, {data} {learner}", f"{least}× Veritas; within 500 MB", *measured
