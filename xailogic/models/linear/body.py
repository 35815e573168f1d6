"""The body of a linear model: how it predicts, and how it is saved."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import DataError, ModelError
from xailogic.features.conditions import Truth, check_cuts
from xailogic.models.body import Body, BodyRules, needs_cells
from xailogic.models.facts.parsing import FactTables, choice, index_below, numbered
from xailogic.models.facts.writing import read_settings, setting_facts, term_value, value_term
from xailogic.models.linear.curves import Curve
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums import Cutoffs, Link

NumberType = Literal["float64", "float32"]


@dataclass(frozen=True)
class Number:
    """How a term reads a number: through a curve, and within a range."""

    curve: Curve = field(default=Curve(), metadata={"optional": True})
    range: tuple[float, ...] = ()
    """The least and the greatest value that questions consider. An importer leaves it empty."""
    origin: Literal["declared", "data"] = "declared"
    """Where the range came from."""


@dataclass(frozen=True, eq=False)
class Linear(Body):
    """Scores that are weighted sums of terms. The package's docstring defines them.

    Each array of weights has a column for each score. Each weight has a *size*, which bounds what
    the source adds up for it before anything cancels, and from which rounding errors are bounded.
    """

    has_cells = False
    sums_floats = True

    tests: Ints
    """The condition under which each term counts."""
    numbers: tuple[Number, ...]
    """How the first terms read their features. Each later term is 1."""
    weights: Floats
    sizes: Floats
    base: Floats
    """The intercept of each score."""
    base_sizes: Floats
    roundings: int
    """The most roundings that lie between a term and a score in the source, in any order."""
    link: Link
    cutoffs: Cutoffs | None
    """What makes a class of a single score. Without any, the highest score wins."""
    arithmetic: NumberType = "float64"
    """It is "float32" for a source that computes in that type whatever the type of the row."""

    @property
    def language(self) -> str:
        return "linear"

    @property
    def size(self) -> int:
        return self.weights.size + self.base.size

    @property
    def width(self) -> int:
        return len(self.tests) + len(self.base)

    @property
    def reads(self) -> Ints:
        return self.tests

    @property
    def gives(self) -> Ints:
        return np.array(self.cutoffs.labels) if self.cutoffs else np.arange(len(self.base))

    @cached_property
    def _curved(self) -> list[tuple[int, Curve]]:
        return [(t, number.curve) for t, number in enumerate(self.numbers) if number.curve.steps]

    def term_values(self, truth: Truth) -> Floats:
        """Return the value of each term, with a row for each point."""
        holds = truth.at(np.arange(len(truth))[:, None], self.tests[None])
        values, count = holds.astype(np.float64), len(self.numbers)
        numbers = truth.columns[:, truth.table.feature[self.tests[:count]]]
        for term, curve in self._curved:
            numbers[:, term] = curve(numbers[:, term])
        values[:, :count] = np.where(holds[:, :count], numbers, 0.0)
        if not np.isfinite(values).all():
            raise DataError(
                "a linear model cannot predict on an infinite number, or on one outside the domain"
                " of a step such as a logarithm"
            )
        return values

    def scores(self, truth: Truth) -> Floats:
        """Return the scores, with a row for each point."""
        return np.asarray(self.term_values(truth) @ self.weights + self.base)

    def outputs(self, scores: Floats) -> Floats:
        """Return the probabilities, or a regressor's value, for each row of scores."""
        with np.errstate(over="ignore"):
            return (Link("softmax") if self.link.function == "logits" else self.link)(scores)

    def classify(self, scores: Floats) -> Ints:
        """Return the class index for each row of scores."""
        return self.cutoffs.classify(scores) if self.cutoffs else scores.argmax(axis=1)

    def decide(self, truth: Truth) -> Ints:
        return self.classify(self.scores(truth))

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        raise needs_cells("writing the model as a logic program")

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        raise needs_cells("writing the model as a formula")

    def check(self) -> None:
        shape = (len(self.tests), len(self.base))
        arrays = (self.weights, self.sizes, self.base, self.base_sizes)
        if [array.shape for array in arrays] != [shape, shape, shape[1:], shape[1:]]:
            raise ModelError("a linear model needs a weight and a size for each term and score")
        if not all(array.dtype == np.float64 and np.isfinite(array).all() for array in arrays):
            raise ModelError("the weights of a linear model must be finite numbers")
        pairs = (self.weights, self.sizes), (self.base, self.base_sizes)
        if any((abs(weights) > sizes * (1 + 1e-9)).any() for weights, sizes in pairs):
            raise ModelError("no weight of a linear model can be greater than its size")
        if len(self.numbers) > len(self.tests) or not 0 < self.roundings < 2**31 or not shape[1]:
            raise ModelError("a linear model needs a score, roundings, and a test for each number")
        for ends in (number.range for number in self.numbers if number.range):
            if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] > ends[1]:
                raise ModelError(f"a range is two finite numbers in order, not {ends}")
        if self.cutoffs is not None:
            check_cuts(self.cutoffs.cuts, "the cut-offs")
            if len(self.cutoffs.labels) != len(self.cutoffs.cuts) + 1 or shape[1] > 1:
                raise ModelError("the cut-offs need one score, and one label more than cuts")

    def facts(self) -> Iterator[str]:
        yield f"arithmetic({self.arithmetic})."
        yield f"roundings({self.roundings})."
        yield f"intercept({_floats(self.base)},{_floats(self.base_sizes)})."
        for term, test in enumerate(self.tests.tolist()):
            weights, sizes = _floats(self.weights[term]), _floats(self.sizes[term])
            yield f"weight({term},{test},{weights},{sizes})."
        for term, number in enumerate(self.numbers):
            yield f"number({term},{value_term(number)})."
        yield from setting_facts("link", self.link)
        if self.cutoffs is not None:
            yield from setting_facts("cutoffs", self.cutoffs)

    @classmethod
    def from_facts(cls, facts: FactTables, conditions: int) -> "Linear":
        """Read what `facts` writes."""
        condition = index_below(conditions, "condition")
        intercepts = facts.take("intercept", 2, _read_floats)
        if len(intercepts) != 1:
            raise ModelError(f"the model needs one intercept/2 fact, but has {len(intercepts)}")
        base, base_sizes = intercepts[0]
        by_term = facts.keyed("weight", 4, lambda k, *rest: (condition(k), *_read_floats(*rest)))
        terms = numbered(by_term, "weight")
        if any(len(weights) != len(base) for _, weights, _ in terms):
            raise ModelError("a linear model needs a weight for each term and score")
        numbers = facts.keyed("number", 2, lambda term: term_value(term, Number))
        cutoffs = read_settings(facts, "cutoffs", Cutoffs)
        arithmetic = facts.single("arithmetic", lambda term: choice(term, ("float32", "float64")))
        return cls(
            np.array([test for test, _, _ in terms], dtype=np.int64),
            tuple(numbered(numbers, "number")),
            np.reshape([weights for _, weights, _ in terms], (len(terms), len(base))),
            np.reshape([sizes for _, _, sizes in terms], (len(terms), len(base))),
            base,
            base_sizes,
            facts.single("roundings", lambda term: term_value(term, int)),
            Link(**read_settings(facts, "link", Link)),
            Cutoffs(cutoffs.pop("cuts", ()), **cutoffs) if cutoffs else None,
            "float32" if arithmetic == "float32" else "float64",
        )


def _floats(values: Floats) -> str:
    return value_term(tuple(values.tolist()))


def _read_floats(weights: str, sizes: str) -> tuple[Floats, Floats]:
    """Read the weights of one term, and their sizes."""
    first, second = (np.array(term_value(t, tuple[float, ...]), float) for t in (weights, sizes))
    if len(first) != len(second):
        raise ModelError("each weight needs a size")
    return first, second
