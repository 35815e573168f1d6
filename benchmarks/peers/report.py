"""Results as Markdown."""

from statistics import median

from benchmarks.peers.checks import RIGHT, UNCHECKED
from benchmarks.peers.comparison import mistakes
from benchmarks.peers.targets import targets
from benchmarks.peers.tasks import TASKS
from benchmarks.peers.tools import OURS
from benchmarks.peers.workloads import HELD_OUT, LEGEND, ROWS

METHOD = f"""\
Times are CPU milliseconds on one core, with child processes. Set-up is importing the fitted model;
for xailogic it is also one whole call on a spare row, except where a target is in seconds. Library
imports are left out for every tool (xailogic's include `xailogic.explainer`, and scikit-learn's a
first fit). Memory is the process's peak, with the training libraries. A wrong answer gives no
time.

A tool runs up to {ROWS} rows within a budget. A ratio is the peer's mean time over xailogic's, on
the rows that both got right (in brackets), each with 1/{ROWS} of its set-up. A row where the peer
was stopped counts as the time that it had used, and ≥ marks the lower bound. Figures over several
models are geometric means. This command does not run XReason or RFxpl, which are not on PyPI."""

_COLUMNS = ("Model", "Tool", "Set-up", "Median", "Worst", "Proved", "MB", "Ratio", "Notes")


def _table(header, rows):
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _ms(seconds):
    if seconds is None:
        return ""
    return f"{seconds * 1000:,.0f}" if seconds >= 0.1 else f"{seconds * 1000:.3g}"


def _notes(run):
    notes = [f"wrong on {count}: {verdict}" for verdict, count in mistakes(run).items()]
    if unchecked := sum(row["verdict"] == UNCHECKED for row in run["rows"]):
        notes.append(f"{unchecked} not checked in time")
    if run["stopped at"]:
        notes.append("stopped in set-up" if run["setup"] is None else "stopped")
    if run["error"]:
        notes.append(" ".join(run["error"].replace("|", "/").split()))
    if agreed := run.get("clingo agrees"):
        notes.append(f"clingo agrees on {agreed}")
    return "; ".join(notes)


def _figures(run):
    valid = [row for row in run["rows"] if row["verdict"] in (RIGHT, UNCHECKED)]
    seconds = [row["seconds"] for row in valid]
    stopped = run["setup"] is not None and run["stopped at"]
    return [
        _ms(run["setup"]),
        _ms(median(seconds) if seconds else None),
        f"> {_ms(stopped)}" if stopped else _ms(max(seconds, default=None)),
        f"{sum(row['proved'] for row in valid)}/{len(run['rows']) + bool(stopped)}",
        f"{run['megabytes']:.0f}",
    ]


def progress(run):
    setup, middle, worst, proved, _ = _figures(run)
    return (
        f"{run['workload']:28} {run['tool']:9} set-up {setup:>6}  median {middle:>6}"
        f"  worst {worst:>8} ms  proved {proved}  {_notes(run)}"
    )


def _rows(results, task):
    for workload, runs in results.runs.items():
        model = f"{workload.data} {workload.learner}{' †' * (workload.data in HELD_OUT)}"
        for tool in sorted(runs, key=lambda tool: tool != OURS) if workload.task == task else ():
            ratio = results.ratio(workload, tool)
            shown = f"{ratio} ({ratio.rows})" if ratio else ""
            yield [model, tool, *_figures(runs[tool]), shown, _notes(runs[tool])]


def markdown(results, seed, machine):
    runs = [run for runs in results.runs.values() for run in runs.values()]
    versions = ", ".join(sorted({f"{run['tool']} {run['version']}".strip() for run in runs}))
    answers = sum(len(run["rows"]) for run in results.ours.values())
    parts = ["# xailogic beside its peers", f"{machine}. Seed {seed}. {versions}.", METHOD, LEGEND]
    for task, title in TASKS.items():
        if rows := list(_rows(results, task)):
            parts += [f"## {title}", _table(_COLUMNS, rows)]
    parts += [
        "## Targets",
        _table(("Work", "Target", "Measured", "Verdict"), targets(results)),
        f"Wrong answers from xailogic: {results.our_mistakes} of {answers:,}.",
    ]
    return "\n\n".join(parts)
