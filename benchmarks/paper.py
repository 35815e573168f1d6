"""Figures 3 and 4 of Arenas et al. (KR 2024): time and solver calls for five queries.

    python benchmarks/paper.py [DATA] [--grid paper|large|small] [--plot FILE] [--save FOLDER]
    python benchmarks/paper.py --memory

Trees are random, and so are the rows. A time is the mean for one row, with loading, parsing and
grounding spread over all the rows; one marked > hit the limit. The baseline is the paper's method
on this library's encoding: any answer first, then a fresh SAT call for each better one. It runs on
fewer rows, and for MinimalDFS its calls include those that refine the quantifier.

With DATA, a folder that has `trees/expected.json`, each solver must reproduce the optima in it.
"""

import argparse
import json
import random
import statistics
import sys
import time
import tracemalloc
from collections import defaultdict
from contextlib import closing, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import xailogic as xl
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.dtfoil.solving.minimisation import problem_for
from xailogic.solvers import Deadline, OutOfTime, recording

QUERIES = {
    "MinimalSR": "MinimalSR(u, x)",
    "MinimumSR": "MinimumSR(u, x)",
    "MinimalDFS": "MinimalDFS(x)",
    "MinimumCR": "MinimumCR(u, x)",
    "MaximumCA": "MaximumCA(u, x)",
}
METHODS = ("auto", "clingo", "z3", "pysat", "baseline")
GRIDS = {
    "small": list(product((50, 300), (500, 4000))),
    "paper": list(product((50, 100, 200, 300), (500, 1000, 2000, 4000))),
    "large": [(300, 10_000), (1000, 10_000), (1000, 100_000)],
}
"""Pairs of a number of features and a number of nodes."""


def random_tree(features, nodes):
    """A tree in the FOIL tools' format, grown by splitting leaves at random."""
    rng = random.Random(f"{features} {nodes}")
    tree, leaves = {0: {"id": 0, "type": "leaf", "class": "positive"}}, [(0, ())]
    while len(tree) + 2 <= nodes:
        place = rng.randrange(len(leaves))
        node, path = leaves[place]
        if (feature := rng.randrange(features)) in path:
            continue
        low, high = len(tree), len(tree) + 1
        tree[node] = {"id": node, "type": "internal", "id_left": low, "id_right": high}
        tree[node] |= {"feature_index": feature, "feature_name": f"x{feature}"}
        for child, label in zip((low, high), rng.sample(["negative", "positive"], 2), strict=True):
            tree[child] = {"id": child, "type": "leaf", "class": label}
        leaves[place] = low, (*path, feature)
        leaves.append((high, (*path, feature)))
    return {
        "class_names": ["negative", "positive"],
        "positive": "positive",
        "feature_names": [f"x{feature}" for feature in range(features)],
        "nodes": {str(node): entry for node, entry in tree.items()},
    }


def random_rows(features, count):
    rng = random.Random(features)
    return [[rng.randrange(2) for _ in range(features)] for _ in range(count)]


def saved(folder, features, nodes):
    path = folder / f"tree_{features}_{nodes}.json"
    path.write_text(json.dumps(random_tree(features, nodes)))
    return path


def papers_method(explainer, text, row):
    """Whether the descent ended in time. Closing the problem makes the next call start afresh."""
    call = QueryCall(explainer.workspace, text, {"u": row})
    goal, deadline = call.query.goal, Deadline.after(explainer.time_limit)
    known = call.known(call.evaluator, deadline)
    with closing(problem_for(call.evaluator, call.query, goal)) as problem, suppress(OutOfTime):
        found = problem.solve(known)
        problem.compare_with(goal.rival)
        while found is not None:
            problem.close()
            found = problem.solve({**known, goal.rival: found.instances["x"]}, goal.order.below)
        return True
    return False


def measure(path, method, text, rows, limit):
    """Seconds and solver calls for one row, and whether every row was answered in time."""
    started, final = time.perf_counter(), True
    solver = "pysat" if method == "baseline" else method
    with recording() as recorded, xl.Explainer(xl.load(path), solver, limit) as explainer:
        for row in rows:
            if method == "baseline":
                final &= papers_method(explainer, text, row)
            else:
                final &= explainer.query(text, u=row).final
    return (time.perf_counter() - started) / len(rows), recorded.total().calls / len(rows), final


def figures(options, folder):
    measured = {}
    for solver in ("clingo", "z3", "pysat"):
        xl.Explainer(saved(folder, 4, 7), solver).query("AllPos(x)")
    print(f"{'features':>8} {'nodes':>7} {'query':<11}", *(f"{m:>19}" for m in options.methods))
    print(" " * 28, *[f"{'ms':>11} {'calls':>7}"] * len(options.methods))
    for features, nodes in GRIDS[options.grid]:
        path, rows = saved(folder, features, nodes), random_rows(features, options.rows)
        for name, text in QUERIES.items():
            cells = []
            for method in options.methods:
                some = rows[: options.baseline_rows] if method == "baseline" else rows
                seconds, calls, final = measure(path, method, text, some, options.time_limit)
                measured[method, name, features, nodes] = seconds, calls
                cells.append(
                    f"{'' if final else '>'}{1000 * seconds:.2f}".rjust(11) + f" {calls:7.1f}"
                )
            print(f"{features:8} {nodes:7} {name:<11}", *cells, flush=True)
    for method in options.methods:
        times = [seconds for (m, *_), (seconds, _) in measured.items() if m == method]
        print(f"geometric mean, {method}: {1000 * statistics.geometric_mean(times):.2f} ms")
    return measured


def plot(measured, path):
    """Figure 3 above and Figure 4 below, with a line for each method and number of features."""
    from matplotlib.figure import Figure

    lines = defaultdict(list)
    for (method, name, features, nodes), values in measured.items():
        lines[name, method, features].append((nodes, *values))
    widest = max(features for _, _, features in lines)
    figure = Figure(figsize=(16, 7), layout="constrained")
    axes = figure.subplots(2, len(QUERIES), sharex=True, sharey="row")
    for (name, method, features), points in lines.items():
        nodes, *values = zip(*points, strict=True)
        style = {"color": f"C{METHODS.index(method)}", "alpha": 0.25 + 0.75 * features / widest}
        for panel, series in zip(axes[:, list(QUERIES).index(name)], values, strict=True):
            panel.plot(nodes, series, "o-", label=method if features == widest else None, **style)
            panel.set(title=name, xlabel="nodes")
    axes[0, 0].set(ylabel="seconds for one row", yscale="log")
    axes[1, 0].set(ylabel="solver calls for one row", yscale="symlog", ylim=(0, None))
    axes[0, 0].legend(title="darker: more features")
    figure.savefig(path)


def memory(folder):
    """Python's peak while `auto` answers the five queries, and one query's ground size."""
    print(f"{'nodes':>7} {'bytes a node':>13} {'ground atoms a node':>20}")
    row = random_rows(300, 1)[0]
    xl.Explainer(saved(folder, 300, 7)).query("MinimumSR(u, x)", u=row)
    for nodes in (4000, 20_000, 100_000):
        model = xl.load(saved(folder, 300, nodes))
        tracemalloc.start()
        with xl.Explainer(model) as explainer:
            for text in QUERIES.values():
                explainer.query(text, u=row)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with recording() as recorded, xl.Explainer(model, "clingo") as explainer:
            explainer.query("min x: AllPos(x) and x <= u and x != u by size", u=row)
        print(f"{nodes:7} {peak / nodes:13.0f} {recorded.total().atoms / nodes:20.1f}", flush=True)


def reproduces(data, solvers):
    """Whether each solver finds the optima that the paper's own implementation found."""
    cases = json.loads((data / "trees" / "expected.json").read_text())
    agreed = True
    for solver in solvers:
        started, explainers, wrong = time.perf_counter(), {}, []
        for case in cases:
            if case["tree"] not in explainers:
                explainers[case["tree"]] = xl.Explainer(data / "trees" / case["tree"], solver)
            for name, optimum in case["optimum"].items():
                result = explainers[case["tree"]].query(QUERIES[name], u=case["instance"])
                if not result.final or result.cost != optimum:
                    wrong.append(f"{case['tree']}, {name}: {result.cost}, not {optimum}")
        count, seconds = sum(len(case["optimum"]) for case in cases), time.perf_counter() - started
        print(
            f"{solver}: {count - len(wrong)} of {count} optima in {seconds:.2f} s",
            *wrong,
            sep="\n  ",
        )
        agreed &= not wrong
    return agreed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--grid", choices=[*GRIDS, "none"], default="small")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--baseline-rows", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=30, help="seconds for each row")
    parser.add_argument("--plot", type=Path, help="draw both figures to this file")
    parser.add_argument("--save", type=Path, help="keep the trees in this folder")
    parser.add_argument("--memory", action="store_true", help="measure memory, and no times")
    options = parser.parse_args()
    solvers = [method for method in options.methods if method != "baseline"]
    if options.data and not reproduces(options.data, solvers):
        return 1
    with TemporaryDirectory() as scratch:
        (folder := options.save or Path(scratch)).mkdir(parents=True, exist_ok=True)
        if options.memory:
            memory(folder)
        elif options.grid != "none":
            measured = figures(options, folder)
            if options.plot:
                plot(measured, options.plot)
    return 0


if __name__ == "__main__":
    sys.exit(main())
