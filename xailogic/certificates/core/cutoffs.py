"""Claims about a range of an output: a regressor's value, or the probability of one class.

Such a claim holds the range, and an ordinary claim about another model, which has the same trees
and a class for inside and for outside the range. The checker derives that model itself. It moves
the range's ends onto the score by bisection, and so trusts that the link never falls.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np

from xailogic.certificates.core.bodies import Sums, Tree
from xailogic.certificates.core.claims import Claim, Instances
from xailogic.certificates.core.features import Floats
from xailogic.certificates.core.model import Model
from xailogic.certificates.core.parsing import fields, number, require, typed, value_text

_NAMED = re.compile(r"\(output: (.+)\)", re.DOTALL)
"""The one class of a regressor whose output has a name."""


class Range(NamedTuple):
    """The outputs between two numbers. An end that is None is open."""

    low: float | None
    high: float | None
    inclusive: bool
    label: int | None
    """The index of the class whose probability is meant, or None for a regressor's value."""


class Output:
    """One output of a tree, a sum of trees or a linear model, as a function of one score."""

    def __init__(self, model: Model, label: int | None) -> None:
        sums = model.body.sums if isinstance(model.body, Tree) else model.body
        sums = sums or getattr(model, "intercepts", None)
        require(isinstance(sums, Sums), "its output is not a function of one sum of trees")
        assert isinstance(sums, Sums)
        is_plain = sums.link.function not in ("margin", "logits", "softmax")
        require(is_plain, "its output is not a function of one sum of trees")
        self.model, self.sums, self.label = model, sums, label
        scores, classes = len(sums.base), len(model.classes)
        self.score = label if label is not None and scores > 1 else 0
        self.falls = label == 0 and scores == 1
        if label is None:
            require(scores == 1, "the model has several outputs")
            named = _NAMED.fullmatch(str(model.classes[0])) if classes == 1 else None
            self.name = named[1] if named else "output"
        else:
            has_probability = scores == classes > 1 or (scores, classes) == (1, 2)
            require(has_probability and not model.is_cut, "its classes have no probability")
            require(not sums.link.is_extended, "its probability is calibrated")
            self.name = f"P({model.classes[label]})"

    def of_score(self, score: Any) -> float:
        """Return the output where its score has this value."""
        scores = np.full(len(self.sums.base), score, self.sums.base.dtype)
        if self.sums.link.is_extended:
            return self.model.library.linked(scores)
        return self.sums.probability(scores, 1 if self.label is None else self.label)

    def at(self, point: Floats) -> float:
        if self.model.body is None:
            return self.of_score(float(cast(Any, self.model).scores(point)[self.score]))
        return self.of_score(self.sums.scores(self.sums.forest.leaves(point))[self.score])

    def last_score(self, holds: Callable[[float], bool]) -> float:
        """Return the greatest score whose output passes a test that only lower scores pass.

        It is infinite if all scores pass, or none. Floats are in the order of their bits, so this
        bisects on integers.
        """
        kind = self.sums.base.dtype
        bits = np.dtype(f"i{kind.itemsize}")

        def score(place: int) -> float:
            return math.copysign(np.array(abs(place), bits).view(kind).item(), place)

        infinity = int(np.array(math.inf, kind).view(bits))
        passing, failing = -infinity, infinity
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if holds(self.of_score(score(middle))):
                passing = middle
            else:
                failing = middle
        return math.inf if failing == infinity else score(passing)


def read_range(model: Model, given: Any) -> Range:
    low, high, inclusive, label = fields(given, "the range", "low", "high", "inclusive", "class")
    low, high = (None if end is None else number(end, "a range's end") for end in (low, high))
    require(low is not None or high is not None, "the range has no end")
    index = None if label is None else min(model.read_classes([label]))
    return Range(low, high, typed(inclusive, bool, "inclusive"), index)


@lru_cache(maxsize=2)
def derived(model: Model, within: Range) -> Model:
    """Return the model whose second class says that the output is in a range."""
    output, (low, high, inclusive, _) = Output(model, within.label), within

    def is_too_low(value: float) -> bool:
        return low is not None and (value < low if inclusive else value <= low)

    def is_too_high(value: float) -> bool:
        return high is not None and (value > high if inclusive else value >= high)

    before, after = (is_too_high, is_too_low) if output.falls else (is_too_low, is_too_high)
    start, end = output.last_score(before), output.last_score(lambda value: not after(value))
    cuts = [cut for cut in (start, end) if start < end and math.isfinite(cut)]
    first = int(start == -math.inf < end)
    labels = [(first + place) % 2 for place in range(len(cuts) + 1)]
    sign = "<=" if inclusive else "<"
    parts = [value_text(low), sign] if low is not None else []
    parts += [output.name] + ([sign, value_text(high)] if high is not None else [])
    inside = " ".join(parts)
    body = model.saved["body"].get("scored", model.saved["body"])
    cutoffs = {"type": "Cutoffs", "cuts": cuts, "labels": labels, "output": output.score}
    return model.with_parts(
        classes=[f"not ({inside})", inside],
        language=body.get("kind", "linear"),
        body={**body, "cutoffs": {**cutoffs, "of_value": True}},
    )


def check(model: Model, given: Any, stem: Any, check_claim: Callable[..., Any]) -> Any:
    """Check a claim with a range, by having `check_claim` check its inner claim."""
    shown, afresh = check_claim(*cut_claim(model, given), stem)
    return shown._replace(statement=statement(model, given, shown.statement)), afresh


def cut_claim(model: Model, given: Any) -> tuple[Model, Any]:
    """Return the model that a claim with a range is about, and its inner claim."""
    _, within, inner, _ = fields(given, "the claim", "kind", "range", "claim", "witnesses")
    require(inner["kind"] not in ("cut-off", "output-range"), "it has two ranges")
    return derived(model, read_range(model, within)), inner


def statement(model: Model, given: Any, shown: str) -> str:
    """Write what the whole claim shows, once its inner claim has shown `shown`.

    The range of an output is a rule that no instance is outside it, with a witness at each end.
    """
    if given["kind"] == "cut-off":
        require(given["witnesses"] == [], "this kind of claim has no witnesses")
        return shown
    within, (cut, inner) = read_range(model, given["range"]), cut_claim(model, given)
    claim, output = Claim(cut, inner), Output(model, within.label)
    is_rule = claim.kind == "rule" and claim.answer is None
    require(is_rule and claim.question["never"] == cut.classes[:1], "the range is not proved")
    require(within.inclusive and None not in within[:2], "the range needs both its ends")
    conditions = cut.read_constraints(claim.question["when"])
    instances = Instances(claim, conditions)
    points = [instances.read(own, "a witness") for own in typed(given["witnesses"], list, "a list")]
    require(len(points) == 2, "it needs 2 witnesses")
    least, greatest = (f"{value_text(output.at(p))} at {claim.values_text(p)}" for p in points)
    return (
        f"if {cut.constraints_text(conditions)}, then {value_text(cut.classes[1])} on every"
        f" instance; it is {least}, and {greatest}"
    )
