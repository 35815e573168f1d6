"""The types and helpers that all importers share.

An importer returns an `Imported`. The *source* is the trained object or file that the user gave.
"""

import importlib
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.dates import python_value
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, Trees

MOST_FEATURES = 1_000_000
MOST_CLASSES = 10_000
MOST_CATEGORIES = 1_000_000


class NeedsData(ModelError):
    """The error for a source that does not store the names of its categories."""

    def __init__(
        self,
        lack: str,
        remedy: str = "pass the training data as data, or list them in categories or --categories",
    ) -> None:
        super().__init__(lack, remedy)
        self.lack, self.remedy = lack, remedy

    def __str__(self) -> str:
        return f"{self.lack}; {self.remedy}"


@dataclass(frozen=True)
class Source:
    """The source's own ways to predict, against which an imported model is checked."""

    predict: Callable[[Any], Any]
    probabilities: Callable[[Any], Any] | None = None
    named: bool = False
    """Whether it takes a data frame with named columns, rather than a matrix."""
    category_columns: Collection[int] = ()
    """The columns that it takes with pandas' category type."""
    types: Mapping[int, str] = field(default_factory=dict)
    """The columns that its users give it in float32 or a short integer type, with that type."""
    takes_nan: bool = True
    """Whether it takes NaN. If not, only a sparse matrix can hold a missing value for it."""
    rounding: float = 0.0
    """How far its scores may lie from the model's, where it leaves the order of a sum open."""
    labelling: Callable[[Array], Array] = np.asarray
    """The function that turns the result of `predict` into labels, in case that is scores."""

    @classmethod
    def of(cls, estimator: Any, named: bool, category_columns: Collection[int] = ()) -> "Source":
        """Take an estimator's `predict`, and its `predict_proba` if it has one."""
        probabilities = getattr(estimator, "predict_proba", None)
        return cls(estimator.predict, probabilities, named, category_columns)


@dataclass(frozen=True)
class Imported:
    """The result of an importer: the model, and its source if that can be run."""

    model: Model
    source: Source | None = None
    dropped: frozenset[int] = frozenset()
    """The features that a Pipeline's steps drop, so that they never reach its last step."""

    def inside(self, wrapper: Any) -> "Imported":
        """Return this model, to be checked against a wrapper that hands its rows to the source."""
        assert self.source is not None
        source = replace(self.source, predict=wrapper.predict)
        if source.probabilities is not None and hasattr(wrapper, "predict_proba"):
            source = replace(source, probabilities=wrapper.predict_proba)
        return replace(self, source=source)


@dataclass(frozen=True, eq=False)
class Nodes:
    """Trees as a library stores them, one after another, each numbering its nodes from its root.

    A value goes left when it is at most the cut, which may be infinite.
    """

    sizes: Ints
    """The number of nodes in each tree."""
    left: Ints
    """Each node's left child, which is negative at a leaf."""
    right: Ints
    column: Ints
    cut: Floats
    missing_left: Bools
    special: Mapping[int, Condition] = field(default_factory=dict)
    """The condition for going left, at each node that tests something other than one cut."""

    def assemble(self) -> tuple[Trees, tuple[Condition, ...], Ints]:
        """Check the nodes, and build trees of them.

        Returns the trees, their distinct conditions, and each node's position in these arrays.
        """
        arrays = (self.left, self.right, self.column, self.cut, self.missing_left)
        if {len(array) for array in arrays} != {self.sizes.sum()} or (self.sizes < 1).any():
            raise ModelError("a tree's lists of nodes are empty or differ in length")
        if not len(self.sizes):
            raise ModelError("the model has no trees")
        roots = np.cumsum(self.sizes) - self.sizes
        start, size = np.repeat(roots, self.sizes), np.repeat(self.sizes, self.sizes)
        inner = self.left >= 0
        if (inner & ((self.left >= size) | (self.right >= size) | (self.right < 0))).any():
            raise ModelError("a tree refers to a node that does not exist")
        shape, old = Trees.build(
            roots, np.where(inner, 0, LEAF), self.right + start, self.left + start
        )
        is_special = np.zeros(len(inner), dtype=bool)
        is_special[list(self.special)] = True
        inner_is_special = is_special[old[shape.inner]]
        plain, others = shape.inner[~inner_is_special], shape.inner[inner_is_special]
        test = shape.test.copy()
        test[plain], conditions = self._distinct(old[plain])
        numbers = {condition: number for number, condition in enumerate(conditions)}
        test[others] = [numbers.setdefault(self.special[n], len(numbers)) for n in old[others]]
        return Trees(shape.roots, test, shape.low, shape.high), tuple(numbers), old

    def _distinct(self, nodes: Ints) -> tuple[Ints, list[Condition]]:
        """Return the number of each plain split's condition, and those distinct conditions."""
        # Adding 0.0 turns -0.0 into 0.0.
        cuts, ranks = np.unique(self.cut[nodes] + 0.0, return_inverse=True)
        if np.isnan(cuts).any():
            raise ModelError("a split's threshold is not a number")
        columns = self.column[nodes].astype(np.int64)
        if (absent := columns[(columns < 0) | (columns >= MOST_FEATURES)]).size:
            raise ModelError(f"the model refers to feature {absent[0]}, which does not exist")
        # One integer holds a split's column, the rank of its cut, and its side for NaN.
        keys = (columns * len(cuts) + ranks) * 2 + self.missing_left[nodes]
        keys, numbers = np.unique(keys, return_inverse=True)
        columns, ranks = np.divmod(keys // 2, max(1, len(cuts)))
        parts = columns.tolist(), cuts[ranks].tolist(), (keys % 2 == 1).tolist()
        return numbers, list(map(at_most, *parts))


def at_most(feature: int, cut: float, missing: bool) -> Condition:
    """Return the condition `x <= cut`, whose truth on NaN is `missing`. The cut may be infinite."""
    if math.isinf(cut):
        return Condition(feature, (), cut > 0, missing)
    return Condition(feature, (cut,), True, missing)


def names_or_default(names: Iterable[object] | None, count: int) -> list[str]:
    """Return the feature names that a source stores, or else x0, x1, and so on."""
    given = [] if names is None else [str(name) for name in names]
    if given and len(given) != count:
        raise ModelError(f"the model has {count} features but {len(given)} feature names")
    return given or [f"x{index}" for index in range(bounded(count, MOST_FEATURES, "features"))]


def bounded(count: int, limit: int, what: str) -> int:
    """Return a count that a file declares, or raise a ModelError if it is past the limit."""
    if not 0 <= count <= limit:
        raise ModelError(f"the model declares {count:,} {what}, and the limit is {limit:,}")
    return count


def python_values(values: Iterable[Any]) -> tuple[Hashable, ...]:
    """Convert labels or categories from numpy's and pandas' types to Python's own."""
    return tuple(map(python_value, values))


def library(name: str, purpose: str) -> ModuleType:
    """Import an optional library, or raise a ModelError that says what needs it."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ModelError(f"{purpose} needs {name.split('.')[0]}, which is not installed") from None


def require_fitted(estimator: Any, fitted: bool) -> None:
    """Raise a ModelError that names the estimator, unless it is fitted."""
    if not fitted:
        raise ModelError(
            f"this {type(estimator).__name__} is not fitted; call its fit method first"
        )


def set_bits(words: Array) -> list[int]:
    """List the members of a set that is stored as the bits of 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits).tolist()
