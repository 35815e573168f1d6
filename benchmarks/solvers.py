"""Processor seconds on the named solvers, each beside clingo's.

    python -m benchmarks.solvers [forest] [facts]

`forest` finds five minimal reasons on 100 trees of depth 6, with grounding. `facts` runs programs
of 20,000 facts, against stock clingo on the files that `compile` writes for them.
"""

import sys
import time

import clingo
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from benchmarks.features import forest, trained
from benchmarks.scaling import processor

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


if __name__ == "__main__":
    for part in sys.argv[1:] or ["forest", "facts"]:
        {"forest": on_forests, "facts": with_facts}[part]()
