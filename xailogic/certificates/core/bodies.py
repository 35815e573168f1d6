"""The three kinds of model that the checker runs by itself, read from their saved form.

A *body* gives a class from the leaves that a point reaches. A body with other keys or types than
those named here is refused, since they could change what it predicts.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xailogic.certificates.core.features import Condition, Ints
from xailogic.certificates.core.forest import LEAF, Forest
from xailogic.certificates.core.parsing import fields, number, one_of, require, typed

Array = NDArray[Any]
_FUNCTIONS = ("identity", "margin", "logits", "sigmoid", "samme", "softmax", "exp")


def saved_float(value: Any) -> float:
    """Read a float of a saved model, where one that is not finite is an object."""
    if type(value) is dict:
        return float(one_of(fields(value, "a number", "float")[0], "a float", "inf", "-inf", "nan"))
    return number(value, "a number")


def _saved_integer(value: Any) -> int:
    if type(value) is not dict:
        return typed(value, int, "a whole number")
    (text,) = fields(value, "a whole number", "exact")
    require(re.fullmatch("-?[0-9]+", text), f"{text!r:.40} is no whole number")
    return int(Decimal(text))


def read_array(given: Any, types: Sequence[str] = ("int32", "int64"), dimensions: int = 1) -> Array:
    dtype, shape, data = fields(given, "an array", "dtype", "shape", "data")
    is_float = one_of(dtype, "an array's type", *types).startswith("float")
    if set(map(type, typed(data, list, "an array's data"))) - {float if is_float else int}:
        data = list(map(saved_float if is_float else _saved_integer, data))
    fits = len(shape) == dimensions and all(typed(n, int, "a shape") >= 0 for n in shape)
    require(fits, "an array has the wrong shape")
    return np.array(data, dtype.replace("int32", "int64")).reshape(shape)


def read_record(given: Any, name: str, *keys: str, optional: Sequence[str] = ()) -> list[Any]:
    kind, *values = fields(given, f"the model's {name}", "type", *keys, optional=optional)
    one_of(kind, f"the type of the model's {name}", name)
    return values


def read_forest(given: Any, conditions: Sequence[Condition]) -> Forest:
    roots, test, low, high = map(
        read_array, read_record(given, "Trees", "roots", "test", "low", "high")
    )
    require(np.array_equal(high, low + (test != LEAF)), "a node's children are not side by side")
    return Forest(conditions, roots, test, low)


def _exponential(values: Array) -> Array:
    """Call the C library's `exp`, as boosters do. numpy's own can differ in the last bit."""
    if values.dtype == np.float64:
        return np.asarray(np.exp(values.astype(np.complex128)).real)
    return np.asarray(np.exp(values.astype(np.float64)).astype(values.dtype))


class Link(NamedTuple):
    """The map from scores to outputs: `function(scores / divisor * scale + offsets)`."""

    function: str
    divisor: float
    scale: float
    offsets: tuple[float, ...]
    is_extended: bool
    """Whether the model passes the result through a calibrator or a target's steps."""

    def __call__(self, scores: Array) -> Array:
        """Return the outputs of one instance, computed in the scores' own float type."""
        kind = scores.dtype.type
        with np.errstate(all="ignore"):
            raw: Array = scores / kind(self.divisor) * kind(self.scale)
            if self.offsets:
                raw = raw + np.array(self.offsets, kind)
            if self.function == "samme":
                ours, theirs = np.exp(raw - abs(raw)), np.exp(-raw - abs(raw))
                raw = ours / (ours + theirs)
            elif self.function == "exp":
                raw = _exponential(raw)
            elif self.function == "sigmoid":
                raw = kind(1) / (kind(1) + _exponential(-raw))
            elif self.function == "softmax":
                powers = _exponential(raw - raw.max())
                raw = powers / kind(np.cumsum(powers, dtype=np.float64)[-1])
        return raw


class Cutoffs(NamedTuple):
    """The class is `labels[i]` where score number `output` is in `(cuts[i - 1], cuts[i]]`."""

    cuts: tuple[float, ...]
    labels: tuple[int, ...]
    output: int
    of_value: bool
    """Whether the score is a regressor's value."""


@dataclass(frozen=True, eq=False)
class Sums:
    """A saved `Ensemble`. Each score starts at its base and adds its trees' leaves in order.

    The class comes from the cut-offs, or else is the first of the greatest outputs.
    """

    forest: Forest
    values: Array
    """For each node, one value for each score, or one for the score that is its tree's `group`."""
    group: Ints
    base: Array
    link: Link
    cutoffs: Cutoffs | None

    @classmethod
    def read(cls, given: Any, conditions: Sequence[Condition]) -> "Sums":
        keys = "trees", "values", "group", "base", "link", "cutoffs", "kind"
        trees, values, group, base, link, cutoffs, kind = read_record(given, "Ensemble", *keys)
        one_of(kind, "the kind of ensemble", "bt", "brt")
        forest, group = read_forest(trees, conditions), read_array(group)
        base = read_array(base, ["float32", "float64"])
        values = read_array(values, [base.dtype.name], dimensions=2)
        count, width = values.shape
        fits = count == len(forest.test) and len(group) == len(forest.roots)
        fits = fits and width in (1, len(base)) and len(base) > 0
        require(fits and all(group >= 0) and all(group + width <= len(base)), "the scores misfit")
        values[forest.test != LEAF] = 0
        require(np.isfinite(values).all() and np.isfinite(base).all(), "a leaf is not finite")
        rule = None if cutoffs is None else read_cutoffs(cutoffs, len(base))
        return cls(forest, values, group, base, read_link(link, len(base)), rule)

    def added(self, score: int) -> Array:
        """Return what each node adds to a score."""
        if self.values.shape[1] > 1:
            return self.values[:, score]
        return np.where(self.group[self.forest.tree] == score, self.values[:, 0], 0)

    def scores(self, leaves: Ints) -> Array:
        """Return the scores at one leaf of each tree. A running sum rounds as the library does."""
        added = self.values[leaves]
        if added.shape[1] < len(self.base):
            added = np.where(self.group[:, None] == np.arange(len(self.base)), added, 0)
        with np.errstate(all="ignore"):
            return np.asarray(np.cumsum(np.concatenate([self.base[None], added]), axis=0)[-1])

    def label(self, leaves: Ints) -> int:
        """Return the index of the class at one leaf of each tree."""
        scores = self.scores(leaves)
        if self.cutoffs is None:
            return int(self.link(scores).argmax())
        return self.cutoffs.labels[bisect_left(self.cutoffs.cuts, scores.item(self.cutoffs.output))]

    def probability(self, scores: Array, label: int) -> float:
        """Return a class's probability. A single score is that of the second of two classes."""
        if len(scores) > 1 or label == 1:
            return float(self.link(scores)[min(label, len(scores) - 1)])
        is_symmetric = self.link.function == "samme"
        return float((self.link(-scores) if is_symmetric else 1 - self.link(scores))[0])


def read_link(given: Any, scores: int) -> Link:
    keys = "function", "divisor", "scale", "offsets"
    further = "calibrator", "target_steps"
    function, divisor, scale, offsets = read_record(given, "Link", *keys, optional=further)
    divisor, scale = (number(own, "a link's factor", math.ulp(0)) for own in (divisor, scale))
    offsets = tuple(number(offset, "an offset") for offset in typed(offsets, list, "the offsets"))
    require(len(offsets) in (0, scores), "the link needs an offset for each score, or none")
    function = one_of(function, "the link's function", *_FUNCTIONS)
    return Link(function, divisor, scale, offsets, any(map(given.get, further)))


def read_cutoffs(given: Any, scores: int) -> Cutoffs:
    keys = "cuts", "labels", "output"
    cuts, labels, output = read_record(given, "Cutoffs", *keys, optional=["of_value", "descending"])
    cuts = tuple(map(saved_float, typed(cuts, list, "the cut-offs")))
    labels = tuple(typed(label, int, "a class") for label in labels)
    in_order = all(low < high for low, high in pairwise(cuts)) and not np.isnan(cuts).any()
    exists = typed(output, int, "a score") in range(scores)
    require(in_order and exists and len(labels) == len(cuts) + 1, "the cut-offs are malformed")
    return Cutoffs(cuts, labels, output, typed(given.get("of_value", False), bool, "of_value"))


@dataclass(frozen=True, eq=False)
class Tree:
    """A saved `DecisionTree`, or a `ScoredTree`, which also has its leaves' outputs as `sums`."""

    forest: Forest
    labels: Ints
    sums: Sums | None

    @classmethod
    def read(cls, given: Any, conditions: Sequence[Condition]) -> "Tree":
        sums = None
        if given["type"] == "ScoredTree":
            trees, labels, scored = read_record(given, "ScoredTree", "trees", "label", "scored")
            sums = Sums.read(scored, conditions)
            require(scored["trees"] == trees, "the tree's classes and outputs have other shapes")
        else:
            trees, labels = read_record(given, "DecisionTree", "trees", "label")
        tree = cls(read_forest(trees, conditions), read_array(labels), sums)
        fits = len(tree.forest.roots) == 1 and len(tree.labels) == len(tree.forest.test)
        require(fits, "a decision tree needs one root, and a class for each node")
        return tree

    def label(self, leaves: Ints) -> int:
        return int(self.labels[leaves[0]])


@dataclass(frozen=True, eq=False)
class Vote:
    """Trees whose leaves hold whole numbers. The class is the second if their sum is at least 0."""

    forest: Forest
    added: Array
    """For each leaf, its value times its tree's weight, as a Python integer."""

    @classmethod
    def read(cls, given: Any, conditions: Sequence[Condition]) -> "Vote":
        trees, kind, values, weights = read_record(
            given, "Vote", "trees", "kind", "values", "weights"
        )
        one_of(kind, "the kind of vote", "rf", "bt", "brt")
        forest = read_forest(trees, conditions)
        values = read_array(values, ["int32", "int64", "object"]).astype(object)
        weights = np.array(list(map(_saved_integer, typed(weights, list, "the weights"))), object)
        fits = len(values) == len(forest.test) and len(weights) == len(forest.roots)
        require(fits, "a vote needs a value for each node, and a weight for each tree")
        return cls(forest, np.where(forest.test == LEAF, values * weights[forest.tree], 0))

    def label(self, leaves: Ints) -> int:
        return int(sum(self.added[leaves].tolist()) >= 0)


def read_body(given: Any, conditions: list[Condition], classes: int) -> Tree | Vote | Sums | None:
    """Read a saved body that may give so many classes. Return `None` for any other type of body."""
    body: Tree | Vote | Sums | None = None
    gives: Iterable[int] = ()
    if given["type"] in ("DecisionTree", "ScoredTree"):
        body = Tree.read(given, conditions)
        gives = body.labels[body.forest.test == LEAF]
    elif given["type"] == "Vote":
        body, gives = Vote.read(given, conditions), (0, 1)
    elif given["type"] == "Ensemble":
        body = Sums.read(given, conditions)
        gives = body.cutoffs.labels if body.cutoffs else range(len(body.base))
    require(all(0 <= label < classes for label in gives), "it gives a class that it lacks")
    return body
