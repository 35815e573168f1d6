"""The inside of a model, on which the rest of the library works.

`Model` offers users what they need, in their own values. Its attribute `inner` is an `InnerModel`,
which works in the library's terms:

- A *condition* is a test on one feature, such as `age <= 40`.
- The *body* turns the truth of the conditions into a class. It is a tree, a formula, or the like.
- A *point* is an array with the code of each feature's value (see `xailogic.features.feature`).
- A *cell* is a largest range of one feature's values that no condition tells apart.
- A class is given by its index in `classes`.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import ModelError, QueryError
from xailogic.features.conditions import Condition, ConditionTable
from xailogic.features.feature import Feature
from xailogic.features.space import Space
from xailogic.models.body import Body, Trace, needs_cells
from xailogic.models.facts.writing import input_facts, space_facts, value_term
from xailogic.models.linear import Linear, LinearForm
from xailogic.models.output_names import regressor_name
from xailogic.models.semantics.boolean_circuit import FALSE
from xailogic.models.semantics.terms import Terms
from xailogic.models.trees import TreeBody
from xailogic.rows import Columns
from xailogic.rows.given import GivenRows
from xailogic.rows.preparation import Preparation

_NUMBERS_PER_BATCH = 1 << 16
"""The size of one batch of predictions, chosen so that it stays in the processor's cache."""


@dataclass(frozen=True, eq=False, repr=False)
class InnerModel:
    """Features, conditions on them, and a body that gives a class from the conditions.

    The first four fields are all that a saved model holds. Everything else is derived from them.
    """

    features: tuple[Feature, ...]
    classes: tuple[Hashable, ...]
    conditions: tuple[Condition, ...]
    body: Body
    preparation: Preparation | None = field(default=None, metadata={"saved": False})
    """The steps that are run on a raw row, if the model was loaded with `after=`."""

    def __post_init__(self) -> None:
        names = Counter(feature.name for feature in self.features)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ModelError(f"two features are called {repeated[0]!r}")
        if len(set(self.classes)) != len(self.classes):
            raise ModelError("two classes have the same label")
        tested = np.array([condition.feature for condition in self.conditions], dtype=np.int64)
        for what, used, count in [
            ("feature", tested, len(self.features)),
            ("condition", self.body.reads, len(self.conditions)),
            ("class", self.body.gives, len(self.classes)),
        ]:
            absent = used[(used < 0) | (used >= count)]
            if absent.size:
                raise ModelError(f"the model refers to {what} {absent[0]}, but has only {count}")

    @cached_property
    def space(self) -> Space:
        """The cells into which the model's own conditions divide each feature."""
        return Space.of(self.features, self.conditions)

    @cached_property
    def whole_space(self) -> Space:
        """`space`, with a cell for each missing value and unseen category that the source takes."""
        features = list(enumerate(self.features))
        missing = [index for index, f in features if f.accepts_missing]
        unseen = [index for index, f in features if f.categories and f.accepts_unseen]
        return self.space.refined((), missing, unseen)

    @cached_property
    def columns(self) -> Columns:
        """The reader that turns rows of the features' values into points."""
        return Columns(self.features)

    @cached_property
    def given(self) -> GivenRows:
        """The reader for every row that a user gives, since such a row may be raw."""
        return GivenRows(self.columns, self.preparation)

    @cached_property
    def table(self) -> ConditionTable:
        """The conditions as arrays, for evaluating them on many points."""
        return ConditionTable(self.conditions, len(self.features))

    @cached_property
    def tree_body(self) -> TreeBody | None:
        """The body if it is made of trees, and otherwise None."""
        return self.body if isinstance(self.body, TreeBody) else None

    @cached_property
    def linear(self) -> LinearForm | None:
        """The model's weights arranged by feature if its body is `Linear`, and otherwise None."""
        if not isinstance(self.body, Linear):
            return None
        return LinearForm(self.body, self.conditions, self.whole_space)

    @cached_property
    def is_regressor(self) -> bool:
        """Whether it predicts a number, and has no classes. See `output_names.py`."""
        return regressor_name(self.classes) is not None

    @cached_property
    def features_read(self) -> Ints:
        """The indices of the features that the body tests, in increasing order."""
        return np.flatnonzero(np.bincount(self.table.feature[self.body.reads]))

    def class_index(self, label: object) -> int:
        """Return the index of a class that a user gives by its label, or by the label's text."""
        if isinstance(label, Hashable):
            for index, known in enumerate(self.classes):
                if known == label:
                    return index
        for index, known in enumerate(self.classes):
            if str(known) == str(label):
                return index
        raise QueryError(f"the model has no class {label!r}; it has {list(self.classes)}")

    def classes_but(self, *excluded: int | None) -> frozenset[int]:
        """Return the indices of all classes except these."""
        return frozenset(range(len(self.classes))).difference(excluded)

    def decide(self, points: Floats) -> Ints:
        """Return the class index of each point."""
        batch_size = max(16, _NUMBERS_PER_BATCH // max(1, self.body.width))
        decided = np.empty(len(points), dtype=np.int64)
        for start in range(0, len(points), batch_size):
            batch = slice(start, start + batch_size)
            decided[batch] = self.body.decide(self.table.on(points[batch]))
        return decided

    def outputs(self, points: Floats) -> Floats:
        """Return a regressor's number for each point."""
        batch_size = max(16, _NUMBERS_PER_BATCH // max(1, self.body.width))
        # A single tree keeps its leaves' values in an ensemble of one tree, called `scored`.
        body: Any = getattr(self.body, "scored", self.body)
        outputs = np.empty(len(points))
        for start in range(0, len(points), batch_size):
            batch = slice(start, start + batch_size)
            truth = self.table.on(points[batch])
            scores = body.scores(body.trees.reach(truth) if body.has_cells else truth)
            outputs[batch] = body.link(scores)[:, 0]
        return outputs

    def trace(self, points: Floats) -> list[Trace]:
        """Return each point's class, and the features that may matter, the least useful first.

        A minimal reason is found by trying to delete features in this order, so it is the same on
        every solver. The features that are not listed are never needed, and are deleted first.
        """
        return self.body.trace(self.table, points, self.features_read)

    def classes_at(self, space: Space, cells: Ints) -> Ints:
        """Return the class index of each instance that is given as a cell for each feature."""
        if not self.body.has_cells:
            raise needs_cells("this question")
        return self.decide(space.point(cells))

    def leaves_at(self, space: Space, cells: Ints) -> Ints:
        """Return the leaf of each tree that is reached by one instance, given as cells."""
        assert self.tree_body is not None
        leaves: Ints = self.tree_body.trees.reach(self.table.on(space.point(cells)[None]))[0]
        return leaves

    def fact_lines(self) -> Iterator[str]:
        """Yield the whole model as ASP facts, in the format of `docs/model-files.md`."""
        # A plain tree has only classes, so a regressor's is written with its numbers.
        body = getattr(self.body, "scored", self.body) if self.is_regressor else self.body
        yield f'language("{body.language}").'
        for index, label in enumerate(self.classes):
            yield f"class_label({index},{value_term(label)})."
        yield from space_facts(self.space)
        yield from input_facts(self.features, self.conditions)
        yield from body.facts()

    def condition_terms(self, terms: Terms) -> list[int]:
        """Build, for each condition, the term that says that it holds."""
        axes = terms.space.axes
        return [terms.within(c.feature, axes[c.feature].cells(c)) for c in self.conditions]

    def class_terms(self, terms: Terms, staircase: bool = False) -> list[int]:
        """Build, for each class, the term that says that the model gives it. See `Body.terms`."""
        by_class = self.body.terms(terms, self.condition_terms(terms), staircase)
        return [by_class.get(index, FALSE) for index in range(len(self.classes))]

    def formula_lines(self, language: str) -> Iterator[str]:
        """Return the lines of a DIMACS or c2d file, in which variable n is feature n - 1.

        That needs each condition to be a different Boolean feature, or its negation.
        """
        suffix = "." + language.replace("dnnf", "nnf")
        if self.body.language != language:
            raise ModelError(
                f"a {suffix} file holds a {language}, not a {self.body.language}:"
                " translate it first"
            )
        axes = self.space.axes
        only_0, only_1 = 0b01, 0b10
        cell_sets = [axes[c.feature].cells(c) for c in self.conditions]
        tested = [axis for axis in axes if axis.size > 1]
        if (
            any(not axis.binary or axis.missing or axis.feature.categories for axis in tested)
            or len({condition.feature for condition in self.conditions}) < len(self.conditions)
            or not set(cell_sets) <= {only_0, only_1}
        ):
            raise ModelError(
                f"a {suffix} file holds only Boolean inputs, and would lose this model's"
                " conditions on its features: save it as .json or .lp"
            )
        in_file = {}
        for literal, (condition, cells) in enumerate(
            zip(self.conditions, cell_sets, strict=True), 1
        ):
            variable = condition.feature + 1
            in_file[literal] = variable if cells == only_1 else -variable
            in_file[-literal] = -in_file[literal]
        return self.body.lines(len(axes), in_file)
