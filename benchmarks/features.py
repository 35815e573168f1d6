"""Seconds for each explanation and audit, on small and large models of each kind.

    python benchmarks/features.py [--models tree,boosted] [--items reasons,fairness] [--solver auto]

Each item starts on a new explainer that has answered one plain reason, so the time to load the
model into its oracle is left out. The data sets are those that ship with scikit-learn.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl


class Subject(NamedTuple):
    model: xl.Model
    rows: Any
    feature: int
    """The feature that the model reads most, which the audits are about."""

    @property
    def row(self) -> Any:
        return self.rows[0]

    @property
    def rule(self) -> str:
        return f"x[{self.feature}] > {np.median(self.rows[:, self.feature])} and x[1] <= 20"

    @property
    def other(self) -> Any:
        return next(c for c in self.model.classes if c != self.model.predict([self.row])[0])


def trained(estimator: Any, data: Callable[..., Any], halves: bool = False) -> Subject:
    rows, labels = data(return_X_y=True)
    estimator.fit(rows, labels % 2 if halves else labels)
    return Subject(xl.load(estimator), rows, int(estimator.feature_importances_.argmax()))


def monotone(trees: int, depth: int) -> Subject:
    """The class falls as any of the features rises, so monotonicity has a proof to find."""
    constraints = (-1,) * 30
    booster = XGBClassifier(n_estimators=trees, max_depth=depth, monotone_constraints=constraints)
    return trained(booster, load_breast_cancer)


def network(inputs: int, hidden: int) -> Subject:
    rng = np.random.default_rng(0)
    shapes = (hidden, inputs), (1, hidden)
    layers = [(rng.choice([-1, 1], shape), np.zeros(shape[0], int)) for shape in shapes]
    return Subject(xl.BNN(layers), rng.integers(2, size=(500, inputs)), 0)


def forest(trees: int, depth: int) -> Any:
    return RandomForestClassifier(trees, max_depth=depth, random_state=0)


def boosted(trees: int, depth: int) -> Any:
    return XGBClassifier(n_estimators=trees, max_depth=depth)


MODELS: dict[str, Callable[[], Subject]] = {
    "tree": lambda: trained(DecisionTreeClassifier(random_state=0), load_breast_cancer),
    "tree-large": lambda: trained(DecisionTreeClassifier(random_state=0), load_digits),
    "forest": lambda: trained(forest(10, 4), load_breast_cancer),
    "forest-large": lambda: trained(forest(100, 6), load_breast_cancer),
    "boosted": lambda: trained(boosted(50, 4), load_breast_cancer),
    "boosted-large": lambda: trained(boosted(100, 6), load_digits, halves=True),
    "monotone": lambda: monotone(100, 6),
    "network": lambda: network(16, 5),
    "network-large": lambda: network(40, 9),
}

ITEMS: dict[str, Callable[[xl.Explainer, Subject], Any]] = {
    "reasons": lambda ex, s: ex.reasons(s.row, 100),
    "smallest-reasons": lambda ex, s: ex.reasons(s.row, 5, smallest=True),
    "contrasts": lambda ex, s: ex.contrasts(s.row, 100),
    "smallest-contrasts": lambda ex, s: ex.contrasts(s.row, 5, smallest=True),
    "relevant": lambda ex, s: ex.relevant(s.row),
    "necessary": lambda ex, s: ex.necessary(s.row),
    "attribution": lambda ex, s: ex.attribution(s.row, 100),
    "ranked": lambda ex, s: ex.reason(s.row, rank=[range(5), range(5, 10)]),
    "against": lambda ex, s: ex.reason(s.row, against=s.other),
    "inflated": lambda ex, s: ex.inflated_reason(s.row, data=s.rows),
    "probable": lambda ex, s: ex.probable_reason(s.row, 0.95),
    "assume": lambda ex, s: xl.Explainer(
        s.model, ex.solver, ex.time_limit, "x[0] >= 0 and (x[1] > 1000 -> x[2] > 0)"
    ).reason(s.row),
    **{
        norm: lambda ex, s, norm=norm: ex.counterfactual(s.row, distance=norm)
        for norm in ("l0", "l1", "l2", "linf")
    },
    "where": lambda ex, s: ex.counterfactual(
        s.row, distance="l1", frozen=[2], where=f"x[3] <= u[3] and x[{s.feature}] >= x[5]"
    ),
    "probability": lambda ex, s: ex.counterfactual(s.row, s.other, "l1", probability=0.8),
    "diverse": lambda ex, s: ex.counterfactuals(s.row, 5),
    "blocked": lambda ex, s: ex.counterfactual(s.row, frozen=range(len(s.row))),
    "robustness": lambda ex, s: ex.robustness(s.row, 1.0),
    "safe-radius": lambda ex, s: ex.safe_radius(s.row),
    "monotonicity": lambda ex, s: ex.monotonicity(s.feature, increasing=False),
    "fairness": lambda ex, s: ex.fairness([s.feature]),
    "row-fairness": lambda ex, s: ex.fairness([s.feature, 1], s.row),
    "dependence": lambda ex, s: ex.dependence(),
    "rule": lambda ex, s: ex.check_rule(s.rule, then=s.other),
    "rectify": lambda ex, s: ex.rectify(s.rule, s.other),
}


def outcome(answer: Any) -> str:
    if isinstance(answer, xl.Model):
        return f"size {answer.size}"
    if isinstance(answer, xl.Enumeration):
        return f"{len(list(answer))} found" + ", complete" * answer.complete
    return f"{answer.status}, holds {answer.holds}, {len(answer.features)} features"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--items", default=",".join(ITEMS))
    parser.add_argument("--solver", default="auto")
    parser.add_argument("--time-limit", type=float, default=20)
    options = parser.parse_args()
    print(f"{'model':<15}{'item':<20}{'wall s':>9}{'own CPU s':>11}  outcome")
    for name in options.models.split(","):
        subject = MODELS[name]()
        for item in options.items.split(","):
            with xl.Explainer(subject.model, options.solver, options.time_limit) as explainer:
                explainer.reason(subject.rows[1])
                wall, cpu = time.perf_counter(), time.process_time()
                try:
                    text = outcome(ITEMS[item](explainer, subject))
                except xl.XailogicError as error:
                    text = f"refused: {error}"
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{name:<15}{item:<20}{wall:9.4f}{cpu:11.4f}  {text}", flush=True)


if __name__ == "__main__":
    main()
