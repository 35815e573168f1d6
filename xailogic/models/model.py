"""A classifier over named features."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError, QueryError
from xailogic.features.conditions import Condition, ConditionTable
from xailogic.features.feature import Feature, unnamed
from xailogic.features.space import Space
from xailogic.files import write_text
from xailogic.models.asp import input_facts, space_facts, value_term
from xailogic.models.body import Body
from xailogic.models.boolean_circuit import FALSE
from xailogic.models.circuits import Layer, Network
from xailogic.models.exact_numbers import Weight
from xailogic.models.storage import json_text
from xailogic.models.terms import Terms
from xailogic.models.trees import DecisionTree, TreeBody, Trees
from xailogic.rows import Columns

_BATCH = 1 << 16
"""How many numbers one batch of predictions holds, so that it stays in the processor's cache."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Features, conditions on them, and a body that gives a class from the conditions."""

    features: tuple[Feature, ...]
    classes: tuple[Hashable, ...]
    conditions: tuple[Condition, ...]
    body: Body

    def __post_init__(self) -> None:
        names = Counter(feature.name for feature in self.features)
        if twice := [name for name, count in names.items() if count > 1]:
            raise ModelError(f"two features are called {twice[0]!r}")
        if len(set(self.classes)) != len(self.classes):
            raise ModelError("two classes have the same label")
        tested = np.array([condition.feature for condition in self.conditions], dtype=np.int64)
        for what, used, count in [
            ("feature", tested, len(self.features)),
            ("condition", self.body.reads, len(self.conditions)),
            ("class", self.body.gives, len(self.classes)),
        ]:
            if (absent := used[(used < 0) | (used >= count)]).size:
                raise ModelError(f"the model refers to {what} {absent[0]}, but has only {count}")

    def __repr__(self) -> str:
        counts = f"{len(self.features)} features, {len(self.classes)} classes, size {self.size}"
        return f"<xailogic model: {self.language}, {counts}>"

    @property
    def language(self) -> str:
        return self.body.language

    @property
    def size(self) -> int:
        return self.body.size

    @cached_property
    def space(self) -> Space:
        """The cells that the model's own conditions tell apart."""
        return Space.of(self.features, self.conditions)

    @cached_property
    def whole_space(self) -> Space:
        """With a cell for every value that the model predicts on, missing and unseen ones too."""
        features = list(enumerate(self.features))
        missing = [index for index, f in features if f.accepts_missing]
        unseen = [index for index, f in features if f.categories and f.accepts_unseen]
        return self.space.refined((), missing, unseen)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.features)

    @cached_property
    def table(self) -> ConditionTable:
        return ConditionTable(self.conditions, len(self.features))

    @cached_property
    def tree_body(self) -> TreeBody | None:
        """The body, if it is made of trees."""
        return self.body if isinstance(self.body, TreeBody) else None

    @cached_property
    def features_read(self) -> Ints:
        return np.flatnonzero(np.bincount(self.table.feature[self.body.reads]))

    def with_body(self, body: Body) -> "Model":
        """Another function of the same conditions."""
        return assemble(self.features, self.classes, self.conditions, body)

    def class_index(self, label: object) -> int:
        """The position of a class that a user names by its label, or by the label's text."""
        one = isinstance(label, Hashable)
        same = [index for index, known in enumerate(self.classes) if one and known == label]
        same += [index for index, known in enumerate(self.classes) if str(known) == str(label)]
        if same:
            return same[0]
        raise QueryError(f"the model has no class {label!r}; it has {list(self.classes)}")

    def classes_but(self, *labels: int | None) -> frozenset[int]:
        """The indices of all the other classes."""
        return frozenset(range(len(self.classes))).difference(labels)

    def decide(self, points: Floats) -> Ints:
        """The class index of each row of codes."""
        step = max(16, _BATCH // max(1, self.body.width))
        decided = np.empty(len(points), dtype=np.int64)
        for start in range(0, len(points), step):
            batch = slice(start, start + step)
            decided[batch] = self.body.decide(self.table.on(points[batch]))
        return decided

    def trace(self, point: Floats) -> tuple[int, list[int]]:
        """A point's class, and the features that may matter to it, the least useful first.

        That is the order of deletion, which fixes the minimal reason whatever the solver. The
        features left out are deleted before these, and none of them is ever needed.
        """
        return self.body.trace(self.table, point, self.features_read)

    def classes_at(self, space: Space, cells: Ints) -> Ints:
        """The class index of each row of cells."""
        return self.decide(space.point(cells))

    def leaves_at(self, space: Space, cells: Ints) -> Ints:
        """The leaf of each tree that one point's cells reach."""
        assert self.tree_body is not None
        leaves: Ints = self.tree_body.trees.reach(self.table.on(space.point(cells)[None]))[0]
        return leaves

    def predict(self, rows: Any) -> Array:
        """The label of each row of a matrix, a data frame or a list of rows."""
        alike = len(set(map(type, self.classes))) == 1
        labels = np.array(self.classes, dtype=None if alike else object)
        return labels[self.decide(self.columns.table(rows))]

    def source_rows(self, rows: Iterable[Any]) -> list[list[Any]]:
        """Rows or answers as the source takes them, with each `one_hot` group in its columns."""
        return [self.columns.groups.expanded(self.columns.row(row).values) for row in rows]

    def facts(self) -> str:
        """The whole model as ASP facts, one to a line."""
        return "\n".join(self.fact_lines()) + "\n"

    def fact_lines(self) -> Iterator[str]:
        yield f'language("{self.language}").'
        yield from (f"class_label({k},{value_term(c)})." for k, c in enumerate(self.classes))
        yield from space_facts(self.space)
        yield from input_facts(self.features, self.conditions)
        yield from self.body.facts()

    def condition_terms(self, terms: Terms) -> list[int]:
        axes = terms.space.axes
        return [terms.within(c.feature, axes[c.feature].cells(c)) for c in self.conditions]

    def class_terms(self, terms: Terms, staircase: bool = False) -> list[int]:
        """For each class, where the model gives it. See `Body.terms`."""
        given = self.body.terms(terms, self.condition_terms(terms), staircase)
        return [given.get(label, FALSE) for label in range(len(self.classes))]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, or by the suffix facts (.lp), DIMACS (.cnf, .dnf) or c2d's format (.nnf)."""
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"a model is saved to a path, not to a {type(path).__name__}")
        suffix = Path(path).suffix.lower()
        if suffix in (".cnf", ".dnf", ".nnf"):
            write_text(path, "\n".join(self._formula_lines(suffix)) + "\n")
        else:
            write_text(path, self.facts() if suffix == ".lp" else json_text(self) + "\n")

    def _formula_lines(self, suffix: str) -> Iterable[str]:
        language = suffix[1:].replace("nnf", "dnnf")
        if self.language != language:
            raise ModelError(
                f"a {suffix} file holds a {language}, not a {self.language}: translate it first"
            )
        axes = self.space.axes
        sides = [(c.feature + 1, axes[c.feature].cells(c)) for c in self.conditions]
        plain = all(
            a.binary and not a.missing and not a.feature.categories for a in axes if a.size > 1
        )
        if not plain or len(dict(sides)) < len(sides) or {cells for _, cells in sides} - {1, 2}:
            raise ModelError(
                f"a {suffix} file holds only Boolean inputs, and would lose this model's"
                " conditions on its features: save it as .json or .lp"
            )
        spelling = {}
        for number, (variable, cells) in enumerate(sides, 1):
            spelling[number] = variable if cells == 2 else -variable
            spelling[-number] = -spelling[number]
        return self.body.lines(len(axes), spelling)


class NetworkModel(Model):
    """A network, from `(weights[out][in], thresholds[out])` for each layer.

    It reads 0 and 1 as -1 and +1. `features` and `classes` give names in place of numbers.
    """

    body: Network
    _kind: ClassVar[Literal["bmp", "bnn"]]

    def __init__(
        self,
        layers: Iterable[Any] = (),
        features: Sequence[str | Feature] | None = None,
        classes: Sequence[Hashable] | None = None,
        *,
        conditions: tuple[Condition, ...] | None = None,
        body: Network | None = None,
    ) -> None:
        if not isinstance(layers, Iterable):
            raise ModelError("a network is made from a list of (weights, thresholds)")
        if not all(names is None or isinstance(names, Iterable) for names in (features, classes)):
            raise ModelError("a network's features and classes are lists of names")
        body = body or Network(self._kind, tuple(Layer.of(g, n) for n, g in enumerate(layers)))
        given = unnamed(body.inputs) if features is None else features
        named = tuple(f if isinstance(f, Feature) else Feature(str(f), "boolean") for f in given)
        if conditions is None:
            conditions = tuple(map(Condition.is_one, range(len(named))))
        if len(conditions) != body.inputs:
            raise ModelError(f"layer 0 reads {body.inputs} inputs, but {len(conditions)} are named")
        labels = tuple(body.gives.tolist() if classes is None else classes)
        super().__init__(named, labels, conditions, body)

    @property
    def layers(self) -> list[tuple[list[list[Weight]], list[Weight]]]:
        """Each layer's weights and thresholds, as exact numbers."""
        return [(weights.tolist(), thresholds.tolist()) for weights, thresholds in self.body.layers]


class BMP(NetworkModel):
    """A Boolean multilayer perceptron: layers of `(weights[out][in], thresholds[out])`."""

    _kind = "bmp"


class BNN(NetworkModel):
    """A binarised neural network: a `BMP` whose every weight is 1 or -1."""

    _kind = "bnn"


def assemble(
    features: tuple[Feature, ...],
    classes: tuple[Hashable, ...],
    conditions: tuple[Condition, ...],
    body: Body,
) -> Model:
    """A model of the type that suits its body."""
    if isinstance(body, Network):
        network = BNN if body.kind == "bnn" else BMP
        return network((), features, classes, conditions=conditions, body=body)
    return Model(features, classes, conditions, body)


def constant_model(features: Iterable[Feature]) -> Model:
    """It gives the first of two classes everywhere, for questions that are not about a model."""
    leaf = DecisionTree(Trees.constants(1), np.zeros(1, np.int64))
    return Model(tuple(features), (0, 1), (), leaf)


def boolean_model(inputs: int, body: Body) -> Model:
    """A body over Boolean features called x0, x1, ..., with the classes 0 and 1."""
    return assemble(unnamed(inputs), (0, 1), tuple(map(Condition.is_one, range(inputs))), body)
