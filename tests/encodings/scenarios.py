"""For each file of `encodings/`, small questions whose answers rest on it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

import xailogic as xl
from tests.random_circuits import random_circuit
from tests.random_models import all_rows, boolean_inputs
from xailogic import Question
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.model import assemble
from xailogic.questions import Outcome
from xailogic.questions.asking import waits_for_row

PROGRAM = """
instance(x).
:- not subsumed(x, u).
:- not all_pos(x), not all_neg(x).
#minimize { 1, F : defined(x, F) }.
"""
CLASHING = "instance(x). :- consistent(x, u). :- full(x). :- defined(x, 0). :- class(x, _)."

REGIONS = [
    Question("minimum-reason"),
    Question("reasons"),
    Question("counterfactual", {"distance": "l1"}),
]
PAIRS = [
    Question("fairness", {"features": ["member", "colour"]}),
    Question("monotonicity", {"feature": "size"}),
    Question("monotonicity", {"feature": "age", "increasing": False}),
    Question("dependence"),
]
QUERIES = [
    Question("query", {"text": "x <= u and not AllPos(x) and not AllNeg(x)", "every": True}),
    Question("query", {"text": "Cons(x, u) and Same(x, u) and |x| <= 2", "every": True}),
    Question("sentence", {"text": "exists x, y: Pos(x) and Neg(y) and Hamming(x, y) = 1"}),
    Question("query", {"text": "Cons(x, u) and not AllPos(x)", "count": True}),
    Question("run", {"text": PROGRAM}),
    Question("run", {"text": CLASHING, "every": True}),
]
ABOUT_A_ROW = [
    Question("query", {"text": "Full(x) and not Same(u, x) and Hamming(u, x) <= 2", "every": True}),
    Question("query", {"text": "x <= u and not Same(u, x)", "every": True}),
    Question("run", {"text": PROGRAM}),
]
"""Those that `all` also answers with the model as a theory."""
QUESTIONS = [
    *REGIONS,
    *PAIRS,
    *QUERIES,
    *map(Question, ["reason", "inflated-reason", "probable-reason", "principal-reasons"]),
    *map(Question, ["contrasts", "relevant", "necessary", "attribution", "counterfactuals"]),
    Question("safe-radius"),
    Question("robustness", {"radius": 1, "distance": "l0"}),
    Question("rule", {"when": "x.age > 30", "then": 1}),
]
"""Of every kind."""

KNOWLEDGE = (
    'x.size <= x.age and not (x.colour = "red" and x.member = 1) and (x.age > 5 or x.size < 0)'
)


@cache
def mixed(language, classes=2):
    """A model that reads three or more of four mixed features, with a row of its rarest class."""
    for seed in range(999):
        model = random_circuit(seed, language, classes=classes)
        rows = all_rows(model.inner.space)
        labels = model.predict(rows).tolist()
        shares = [labels.count(label) / len(rows) for label in model.classes]
        if min(shares) > 0.3 / classes and len(model.inner.features_read) > 2:
            rarest = model.classes[int(np.argmin(shares))]
            pairs = zip(rows, labels, strict=True)
            return model, next(row for row, label in pairs if label == rarest)
    raise AssertionError(f"no {language} is varied enough")


@cache
def calibrated():
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import GradientBoostingClassifier

    rows = np.random.default_rng(0).integers(0, 3, (60, 4))
    boosted = GradientBoostingClassifier(n_estimators=2, max_depth=2, random_state=0)
    source = CalibratedClassifierCV(boosted, cv=2).fit(rows, rows.sum(axis=1) > 4)
    return xl.load(source), [2, 2, 1, 2]


def tied():
    """Its sums come within rounding of the cut-off."""
    return random_circuit(1, "boosted"), None


def weighted():
    features, conditions = boolean_inputs(6)
    body = Circuit("th-small", 6, (Gate(tuple(range(6)), (2, 1, -1, 1, 1, -2), 1),), 6)
    return assemble(features, (0, 1), conditions, body), None


class Trial(NamedTuple):
    name: str
    answer: Callable[[], object]
    """What is unique about the answer, or `None` if time ran out."""


def asking(source, questions, *shape, **settings):
    def trials():
        model, row = source() if callable(source) else mixed(source, *shape)
        if "assume" in settings:
            row = [0.5, 30, "blue", 1]
        explainer = cache(lambda: xl.Explainer(model, "all", 10, **settings))

        def answer(question):
            given = row if waits_for_row(question, model) else None
            outcome = Outcome.of(question, explainer().ask(question, given))
            return (
                None if outcome.timed_out else question.essence(outcome.results, outcome.complete)
            )

        name = f"{model.language} {settings or ''}"
        return [Trial(f"{q} on {name}", lambda q=q: answer(q)) for q in questions]

    return trials


def changing(source, change):
    """`change` makes another model, whose answer is its labels."""

    def trials():
        model, _ = source() if callable(source) else mixed(source)
        rows = all_rows(model.inner.space)
        return [
            Trial(
                f"a changed {model.language}", lambda: tuple(change(model).predict(rows).tolist())
            )
        ]

    return trials


def translating(*steps):
    pairs = (step.split() for step in steps)
    return [changing(a, lambda model, b=b: xl.translate(model, b)) for a, b in pairs]


def two_models():
    old, _ = mixed("dnf")
    program = "instance(x). :- not subsumed(x, u). :- all_pos(old, x). :- all_neg(old, x)."
    asked = [("query", "Pos(x) and old.Neg(x)"), ("run", program)]
    every = {"every": True, "bindings": {"old": old}}
    return asking("cnf", [Question(kind, {"text": text, **every}) for kind, text in asked])()


def rectified(model):
    return xl.Explainer(model, "all", 10).rectify("x.age > 30", 1)


EXPORTED = {"saturation.lp"}
"""These only go into files for other solvers, so no answer rests on them."""

SCENARIOS = {
    "points.lp": [asking("dt", REGIONS + QUERIES), asking("cnf", REGIONS + PAIRS)],
    "wanted.lp": [asking("dt", REGIONS), asking("cnf", REGIONS)],
    "trees.lp": [asking("dt", REGIONS + PAIRS + QUERIES), asking("rf", REGIONS + QUERIES)],
    "open_paths.lp": [asking("dt", REGIONS[:1]), asking("dt", REGIONS[:1], 3)],
    "staircase.lp": [asking("boosted", REGIONS + PAIRS + QUERIES)],
    "sums.lp": [asking("brt", REGIONS + PAIRS), asking("bmp", REGIONS + QUERIES)],
    "combination.lp": [asking(calibrated, [*REGIONS, Question("dependence")])],
    "cnf.lp": [asking("cnf", REGIONS + PAIRS + QUERIES)],
    "dnf.lp": [asking("dnf", REGIONS + PAIRS + QUERIES)],
    "dnnf.lp": [asking("dnnf", REGIONS + PAIRS + QUERIES)],
    "threshold.lp": [asking("th", REGIONS + QUERIES), asking("bnn", REGIONS + PAIRS, 3)],
    "switch.lp": [asking(tied, [Question("query", {"text": "Pos(x)", "every": True})], via="th")],
    "selectors.lp": [asking("dt", REGIONS, 3, via="cnf")],
    "constraints.lp": [asking("cnf", REGIONS + PAIRS + QUERIES[:1], assume=KNOWLEDGE)],
    "self_composition.lp": [asking(language, PAIRS) for language in ("dt", "brt", "cnf")],
    "instances.lp": [asking("dt", QUERIES), asking("cnf", QUERIES)],
    "vocabulary.lp": [asking("dt", QUERIES[-2:]), asking("cnf", QUERIES[-2:])],
    "class_by_paths.lp": [asking("dt", QUERIES)],
    "class_by_witness.lp": [asking("cnf", QUERIES)],
    "theory.lp": [asking("dt", ABOUT_A_ROW)],
    "class_by_theory.lp": [asking("dt", ABOUT_A_ROW)],
    "other_model.lp": [two_models],
    "other_vocabulary.lp": [two_models],
    "rectified.lp": [changing("rf", rectified)],
    "translations/brt_bt.lp": translating("brt bt"),
    "translations/bt_brt.lp": translating("bt brt"),
    "translations/bt_rf.lp": translating("bt rf"),
    "translations/cnf_th.lp": translating("cnf th"),
    "translations/dnf_dnnf.lp": translating("dnf dnnf"),
    "translations/dnnf_th.lp": translating("dnnf th"),
    "translations/dt_cnf.lp": translating("dt cnf"),
    "translations/dt_dnf.lp": translating("dt dnf"),
    "translations/dt_rf.lp": translating("dt rf"),
    "translations/layering.lp": translating("dnnf bmp"),
    "translations/nodes.lp": translating("brt bt"),
    "translations/normal_form_rf.lp": translating("cnf rf", "dnf rf"),
    "translations/paths.lp": translating("dt cnf"),
    "translations/rf_bt.lp": translating("rf bt"),
    "translations/small_unit.lp": [
        changing(weighted, lambda model: xl.translate(model, "th-unit"))
    ],
    "translations/trees_th.lp": translating("brt th"),
}
