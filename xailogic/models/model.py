"""A classifier over named features."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.errors import ModelError, QueryError
from xailogic.models.arrays import Array, Floats, Ints
from xailogic.models.body import Body
from xailogic.models.conditions import Condition, ConditionTable
from xailogic.models.features import Feature
from xailogic.models.rows import Columns
from xailogic.models.space import Space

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
    def columns(self) -> Columns:
        return Columns(self.features)

    @cached_property
    def table(self) -> ConditionTable:
        return ConditionTable(self.conditions, len(self.features))

    def class_index(self, label: object) -> int:
        """The position of a class that a user names by its label, or by the label's text."""
        same = [index for index, known in enumerate(self.classes) if known == label]
        same += [index for index, known in enumerate(self.classes) if str(known) == str(label)]
        if same:
            return same[0]
        raise QueryError(f"the model has no class {label!r}; it has {list(self.classes)}")

    def decide(self, points: Floats) -> Ints:
        """The class index of each row of codes."""
        step = max(16, _BATCH // max(1, self.body.width))
        batches = (points[start : start + step] for start in range(0, len(points), step))
        decided = [self.body.decide(self.table.on(batch)) for batch in batches]
        return np.concatenate(decided) if decided else np.zeros(0, dtype=np.int64)

    def predict(self, rows: Any) -> Array:
        """The label of each row of a matrix, a data frame or a list of rows."""
        alike = len(set(map(type, self.classes))) == 1
        labels = np.array(self.classes, dtype=None if alike else object)
        return labels[self.decide(self.columns.table(rows))]
