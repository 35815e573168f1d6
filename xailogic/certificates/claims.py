"""A claim: one question and its answer, read against the model."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.encode.distances import pins
from xailogic.encode.knowledge import conditions_in, holds, related_in
from xailogic.encode.weights import feature_set, feature_weights
from xailogic.features.constraints import Constraint
from xailogic.features.extents import plain
from xailogic.features.intake import BY_VALUE
from xailogic.features.space import CellSet, Space, members
from xailogic.models.model import Model
from xailogic.models.storage import restored, stored
from xailogic.rows import Row

Claim = dict[str, Any]
"""JSON values: `kind`, `row`, `question`, `answer`, `counterexamples` and `proofs`."""


class Rejected(Exception):
    """Some part of a certificate does not show what it should."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Rejected(fault)


def differing(first: Row, second: Row) -> list[int]:
    same = (first.point == second.point) | np.isnan(first.point) & np.isnan(second.point)
    return [feature for feature, alike in enumerate(same.tolist()) if not alike]


@dataclass(frozen=True, eq=False)
class Reading:
    """What a claim's question means. Nothing here rests on its answer or its evidence."""

    model: Model
    claim: Claim

    @property
    def question(self) -> Mapping[str, Any]:
        question: Mapping[str, Any] = self.claim["question"]
        return question

    @property
    def answer(self) -> Mapping[str, Any]:
        answer: Mapping[str, Any] = self.claim["answer"]
        return answer

    @cached_property
    def knowledge(self) -> tuple[Constraint, ...]:
        return self.stated("assume")

    def stated(self, name: str, row: Row | None = None) -> tuple[Constraint, ...]:
        """The constraints in one of the question's texts."""
        given = self.question.get(name, [])
        texts = [given] if isinstance(given, str) else given
        return tuple(s.constraint for text in texts for s in constraints(text, self.model, row))

    def features(self, name: str) -> list[int]:
        return list(members(feature_set(self.model.features, self.question.get(name, ()))))

    @cached_property
    def weights(self) -> Floats:
        return feature_weights(self.model.features, self.question.get("weights"))

    @cached_property
    def row(self) -> Row:
        values = restored(self.claim["row"], tuple[Hashable, ...], "the row")
        row = self.model.columns.row(values, form=BY_VALUE)
        require(self.admits(row), "the row breaks the assumptions")
        return row

    @cached_property
    def label(self) -> int:
        return self.decide(self.row)

    def classes(self, name: str | None = None) -> frozenset[int]:
        """The class that the question names in this way, or else all but the row's own."""
        if name is not None and name in self.question:
            return frozenset({self.model.class_index(self.question[name])})
        return frozenset(range(len(self.model.classes))) - {self.label}

    @cached_property
    def where(self) -> tuple[Constraint, ...]:
        return self.stated("where", self.row) if "where" in self.question else self.stated("when")

    @cached_property
    def space(self) -> Space:
        stated = [*self.knowledge, *self.where]
        space = self.model.space.refined(conditions_in(stated))
        if self.claim["row"] is None:
            return space
        if not self.claim["kind"].endswith(("reason", "reasons", "contrasts")):
            # To keep a feature is then to keep its value, and not only its cell.
            space = space.refined(pins(self.row.point, related_in(stated)))
        return space.admitting(self.row.point)

    @cached_property
    def cells(self) -> Ints:
        return self.space.cells(self.row.point)

    def keeping(self, features: Iterable[int]) -> dict[int, CellSet]:
        """The row's own cell for each of these features."""
        return {feature: 1 << self.cells.item(feature) for feature in features}

    def decide(self, instance: Row) -> int:
        return int(self.model.decide(instance.point[None])[0])

    def admits(self, instance: Row) -> bool:
        return all(holds(constraint, instance.point) for constraint in self.knowledge)

    def instance(self, given: Mapping[str, Any], what: str) -> Row:
        """An instance that the question ranges over, given by how it differs from the row."""
        names = self.model.columns.names
        require(given.keys() <= set(names), f"{what} names a feature that the model lacks")
        own = () if self.claim["row"] is None else zip(names, self.row.values, strict=True)
        values = dict(own) | {name: restored(v, Hashable, what) for name, v in given.items()}
        instance = self.model.columns.row([values[name] for name in names], form=BY_VALUE)
        inside = self.space.admitting(instance.point) is self.space
        require(inside, f"{what} has a missing or unseen value that the question does not cover")
        require(self.admits(instance), f"{what} breaks the assumptions")
        require(all(holds(c, instance.point) for c in self.where), f"{what} breaks a constraint")
        return instance

    def example(
        self, given: Mapping[str, Any], what: str, wanted: frozenset[int], within: Mapping[int, int]
    ) -> Row:
        """An instance of a wanted class, inside a box of cells."""
        instance = self.instance(given, what)
        label = self.decide(instance)
        require(label in wanted, f"{what} has the class {plain(self.model.classes[label])}")
        cells = self.space.cells(instance.point).tolist()
        for feature, allowed in within.items():
            name = plain(self.model.features[feature].name)
            require(allowed >> cells[feature] & 1, f"{what} has a value of {name} that is barred")
        return instance

    def confirm(
        self, given: Mapping[str, Any], what: str, wanted: frozenset[int], within: Mapping[int, int]
    ) -> None:
        """An example that only has to exist."""
        self.example(given, what, wanted, within)

    def changed(self, instance: Row) -> list[int]:
        """The features whose values are not the row's."""
        return differing(self.row, instance)

    def written(self, values: Iterable[Any]) -> dict[str, Any]:
        """The inverse of `instance`."""
        instance = self.model.columns.row(list(values), form=BY_VALUE)
        names = self.model.columns.names
        features = range(len(names)) if self.claim["row"] is None else self.changed(instance)
        return {names[feature]: stored(instance.values[feature]) for feature in features}

    def rule(self, box: Mapping[int, CellSet]) -> dict[str, Any]:
        """A box around the row, as a claim states it."""
        names = self.model.columns.names
        return {
            names[f]: {"text": self._text(f, cells), "cells": list(members(cells))}
            for f, cells in box.items()
        }

    @cached_property
    def _text(self) -> Callable[[int, CellSet], str]:
        axes, values = self.space.axes, self.row.values
        return cache(lambda f, cells: axes[f].extent(cells).describe(values[f]))

    def agrees(self, name: str, value: Any) -> None:
        """The answer must say what the checker has worked out for itself."""
        given = self.answer.get(name)
        require(
            given == value, f"the answer's {name} is {given!r:.80}, and should be {value!r:.80}"
        )

    def lists(self, features: Iterable[int]) -> None:
        self.agrees("features", [self.model.columns.names[feature] for feature in features])
