"""What a result means, for a reader who does not know the field's terms."""

from enum import Enum

from xailogic.features.extents import plain
from xailogic.results import ProbableReasonResult, Result, Status

LANGUAGES = {
    "dt": "Decision tree",
    "rf": "Random forest",
    "bt": "Boosted trees",
    "brt": "Trees whose scores are summed",
    "linear": "A linear model",
    "combination": "Several sums of trees, weighed together",
    "cnf": "Formula in conjunctive normal form",
    "dnf": "Formula in disjunctive normal form",
    "dnnf": "Decomposable circuit",
    "th": "Threshold circuit",
    "th-small": "Threshold circuit with small weights",
    "th-unit": "Threshold circuit with unit weights",
    "bmp": "Boolean multilayer perceptron",
    "bnn": "Binarised neural network",
}
"""The name of each kind of model, in words."""

LIMITS = (
    "A proof covers every possible instance within its scope and assumptions, not a sample.",
    "It is about what this model predicts. It does not say that a prediction is right, or that a"
    " feature is a cause.",
    "A row can have other reasons and other counterfactuals than those shown.",
    "A witness is a possible input that refutes a property. It need not occur in any data.",
)
"""What every report says of the limits of its proofs."""


class Standing(Enum):
    """How far an answer can be relied on. Several answers together get the last that any has.

    Each has a word for its badge, the CSS class of that badge, and an explanation.
    """

    PROVED = "proved", "good", "Final, and exact."
    NONE = "none exists", "plain", "It is proved that the question has no solution."
    REFUTED = "refuted", "bad", "What was checked is false, and that is final."
    ESTIMATED = "estimated", "open", "It rests on sampling, with the confidence that it states."
    PARTIAL = "unfinished", "open", "Valid, but not proved best or complete: a limit was reached."
    UNKNOWN = "unknown", "open", "Time ran out. Nothing is proved either way."
    FAILED = "failed", "bad", "Not answered, because of the error shown."

    def __init__(self, word: str, style: str, explanation: str) -> None:
        self.word, self.style, self.explanation = word, style, explanation


def standing(result: Result) -> Standing:
    """Return how far one result can be relied on."""
    if result.status is not Status.SOLVED:
        others = {Status.NO_SOLUTION: Standing.NONE, Status.FEASIBLE: Standing.PARTIAL}
        return others.get(result.status, Standing.UNKNOWN)
    if isinstance(result, ProbableReasonResult) and result.confidence is not None:
        return Standing.ESTIMATED
    return Standing.PROVED if result.holds else Standing.REFUTED


def meaning(result: Result) -> str:
    """Explain a result about a row in a sentence or two. Any other result's summary is enough."""
    if result.row is None:
        return ""
    if result.side is not None:
        opening = f"Here a class is a range of the output, and this row has {result.side}."
        return " ".join([opening, *result.meaning])
    if isinstance(result.prediction, float) and "gap" in result.question:
        return " ".join([f"The model predicts {plain(result.prediction)}.", *result.meaning])
    opening = f"The model gives this row the class {plain(result.prediction)}."
    return " ".join([opening, *result.meaning])
