"""Processor seconds on the named solvers, each beside clingo's.

    python -m benchmarks.solvers [forest] [facts] [comparison]

`forest` finds five minimal reasons on 100 trees of depth 6, with grounding. `facts` runs programs
of 20,000 facts, against stock clingo on the files that `compile` writes for them.

`comparison` runs only if it is named. It prints the two tables of docs/solvers.md, in seconds on
the clock, and draws that page's plot. It needs the program `cadical`.
"""

import sys
import time
from pathlib import Path

import clingo
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine, make_classification
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from benchmarks.features import forest, trained
from benchmarks.scaling import processor

ROOT = Path(__file__).parents[1]
RULES = """
instance(x). :- not subsumed(x, u). :- not all_pos(x), not all_neg(x).
:- seen(N, F), N < 3, not defined(x, F).
#minimize { 1, F : defined(x, F) }. #show.
"""
PLAIN = "".join(f"seen({n},{n % 30}).\n" for n in range(20_000))
PROGRAMS = {
    "plain": PLAIN,
    "nested": "seen(1,1)." + "".join(f'case(id({n}),"a{n}"). % note\n' for n in range(20_000)),
    "joined": PLAIN + "covered(N) :- seen(N, F), defined(x, F).",
}
REPEATS = 10


def progressed(return_X_y):
    rows, values = load_diabetes(return_X_y=return_X_y)
    return rows, values > 140


def on_forests():
    for name, data in ("cancer", load_breast_cancer), ("wine", load_wine), ("diabetes", progressed):
        subject, seconds, reasons = trained(forest(100, 6), data), {}, set()
        for solver in ("clingo", "pysat", "z3"):
            with xl.Explainer(subject.model, solver) as explainer:
                started = processor()
                found = [explainer.reason(row) for row in subject.rows[:175:35]]
                seconds[solver] = processor() - started
            reasons.add(tuple((result.final, result.indices) for result in found))
        cells = (f"{s} {t:6.2f} ({t / seconds['clingo']:.1f})" for s, t in seconds.items())
        print(f"{name:10}", *cells, "" if len(reasons) == 1 else "answers differ", sep="  ")


def with_facts():
    subject = trained(DecisionTreeClassifier(random_state=0), load_breast_cancer)
    for name, facts in PROGRAMS.items():
        # This also starts the worker process, as importing has loaded clingo.
        text = xl.Explainer(subject.model).compile(RULES + facts, "lp", program=True, u=subject.row)
        started, theirs = processor(), 0.0
        for _ in range(REPEATS):
            xl.Explainer(subject.model).run(RULES + facts, u=subject.row)
        ours = (processor() - started) / REPEATS
        for _ in range(REPEATS):
            started, control = time.process_time(), clingo.Control(["--eq=0"])
            control.add(text)
            control.ground()
            control.solve()
            theirs += (time.process_time() - started) / REPEATS
        print(f"{name:10}  clingo {theirs:.3f}  xailogic {ours:.3f} ({ours / theirs:.1f})")


def print_comparison(comparison, limit):
    """Print each solver's total seconds for each query, and how many trials did not finish."""
    trials = comparison.trials
    queries = list(dict.fromkeys(trial.query for trial in trials))
    print("| Solver |", " | ".join(queries), "|")
    print("|---" * (len(queries) + 1) + "|")
    for solver in dict.fromkeys(trial.solver for trial in trials):
        cells = []
        for query in queries:
            own = [trial for trial in trials if (trial.solver, trial.query) == (solver, query)]
            late = sum(not trial.finished for trial in own)
            seconds = f"{sum(trial.seconds for trial in own):.2f}"
            cells.append("none" if late == len(own) else f"{seconds} ({late})" if late else seconds)
        print(f"| `{solver}` |", " | ".join(cells), "|")
    errors = {trial.error for trial in trials} - {None}
    print(f"\nLimit {limit} s. All agree: {comparison.agree}. Errors: {errors or 'none'}.\n")


def compared():
    queries = ["MinimalSR(u, x)", "MinimumSR(u, x)", "MinimumCR(u, x)", "MaximumCA(u, x)"]
    named = {query.partition("(")[0]: query for query in [*queries, "MinimalDFS(x)"]}
    solvers = ["clingo:usc", "clingo:bb", "z3:optimize", "pysat:rc2", "dimacs:cadical -q"]
    on_tree = xl.bench("dt:features=50:nodes=1000", named, 10, solvers, time_limit=20)
    print_comparison(on_tree, 20)
    xl.cactus(on_tree).savefig(ROOT / "docs" / "images" / "cactus.png")

    rows, labels = make_classification(5000, 30, n_informative=15, flip_y=0.05, random_state=0)
    model = xl.load(XGBClassifier(n_jobs=1).fit(rows, labels))
    files = ("minimum_reason.lp", "actionable_recourse.lp", "feature_relevancy.foil")
    worked = {name: ROOT / "examples" / "queries" / name for name in files}
    solvers = ["auto", "clingo:theory", "z3:theory", "pysat:theory", "clingo", "z3", "pysat"]
    print_comparison(xl.bench(model, worked, rows[:3], solvers, time_limit=5), 5)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["forest", "facts"]:
        {"forest": on_forests, "facts": with_facts, "comparison": compared}[part]()
