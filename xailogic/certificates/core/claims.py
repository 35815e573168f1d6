"""A claim's parts, its scope, and the instances about which it argues."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from xailogic.certificates.core.absences import NoInstance
from xailogic.certificates.core.constraints import Constraint, Joined, Relation, atoms, holds
from xailogic.certificates.core.distance import Ball, cells_where
from xailogic.certificates.core.features import Box, Condition, Floats, Space
from xailogic.certificates.core.model import Goal, Model
from xailogic.certificates.core.parsing import Rejected, fields, number, require, typed, value_text

_KEYS = "kind", "row", "scope", "question", "answer", "examples", "proofs"
MOST_DECIMALS = 22
"""A float holds each power of ten up to this one exactly."""


class Scope:
    """The instances that a claim ranges over.

    Each has values of its features' kinds. Only the features in `missing` may be missing, and only
    those in `unseen` may have a category that the model does not list. Each meets the `assumed`
    constraints, and has at most one 1, or exactly one, among the 0s of each `one_hot` group. A
    value that is not the row's own keeps to the `ranges` or the `choices` of its feature.
    """

    def __init__(self, model: Model, given: Any) -> None:
        keys = "missing", "unseen", "assume", "one-hot", "changes"
        missing, unseen, assumed, groups, changes = fields(given, "the scope", *keys)
        self.model, features = model, model.features
        self.missing = frozenset(model.read_features(missing))
        self.unseen = frozenset(model.read_features(unseen))
        require(all(features[f].accepts_missing for f in self.missing), "a value cannot be missing")
        require(all(features[f].accepts_unseen for f in self.unseen), "a value cannot be unseen")
        self.assumed = model.read_constraints(assumed)
        self.one_hot: list[tuple[list[int], bool]] = []
        for group in typed(groups, list, "the one-hot groups"):
            names, exactly_one = fields(group, "a one-hot group", "features", "exactly one")
            columns = model.read_features(names)
            require(all(features[f].categories in ([], [0, 1]) for f in columns), "a dummy misfits")
            self.one_hot.append((columns, typed(exactly_one, bool, "exactly one")))
        self.ranges: dict[int, tuple[float, float, int | None]] = {}
        self.choices: dict[int, list[float]] = {}
        for index in model.read_features(list(typed(changes, dict, "the limits on changes"))):
            feature, limit = features[index], changes[features[index].name]
            if feature.kind != "numeric":
                self.choices[index] = list(map(feature.encode, typed(limit, list, "a choice")))
                continue
            least, most, places = fields(limit, "a range", "least", "greatest", "decimals")
            is_precision = places is None or (type(places) is int and 0 <= places <= MOST_DECIMALS)
            require(is_precision, f"a precision cannot be {places!r:.40} decimal places")
            self.ranges[index] = number(least, "a range"), number(most, "a range"), places

    @property
    def constraints(self) -> list[Constraint]:
        """The assumptions, and the one-hot groups as constraints."""
        found = self.assumed.copy()
        for columns, exactly_one in self.one_hot:
            zeros, ones = ([Condition.exactly(f, code) for f in columns] for code in (0.0, 1.0))
            found += [Joined("any", pair) for pair in zip(zeros, ones, strict=True)]
            found += _at_most_one(ones)
            found += [Joined("any", tuple(ones))] if exactly_one else []
        return found

    def covers(self, feature: int, code: float) -> bool:
        """Return whether a value is neither a missing nor an unseen one that is left out."""
        if math.isnan(code):
            return feature in self.missing
        count = len(self.model.features[feature].categories)
        return not count or code < count or feature in self.unseen

    def allows_change(self, feature: int, code: float) -> bool:
        """Return whether a change may give a feature this value, by its range or its choices."""
        if math.isnan(code) or feature not in self.ranges:
            return math.isnan(code) or code in self.choices.get(feature, [code])
        least, most, places = self.ranges[feature]
        return least <= code <= most and (places is None or round(code, places) == code)

    def ends(self, space: Space) -> tuple[Floats, Box]:
        """Move each cell's ends inwards to values that a change may give, and list such cells."""
        ends, allowed = space.ends.copy(), np.ones(space.starts[-1], bool)
        for feature, (low, high, places) in self.ranges.items():
            own = slice(space.starts[feature], space.starts[feature + 1])
            least, most = np.maximum(ends[0, own], low), np.minimum(ends[1, own], high)
            if space.axes[feature].feature.integer:
                least, most = np.ceil(least), np.floor(most)
            elif places is not None:
                least, most = rounded_upwards(least, places), -rounded_upwards(-most, places)
            ends[:, own], allowed[own] = (least, most), ~(least > most)
        for feature, codes in self.choices.items():
            for cell in range(len(space.axes[feature].cuts) + 1):
                allowed[space.starts[feature] + cell] = cell in codes
        return ends, cells_where(space, allowed)

    def __str__(self) -> str:
        model, numbered = self.model, list(enumerate(self.model.features))
        numbers = [index for index, feature in numbered if feature.kind != "categorical"]
        whole = [index for index, f in numbered if f.kind == "numeric" and f.integer]
        boolean = [index for index, feature in numbered if feature.kind == "boolean"]
        phrases = [
            limit if own == numbers else f"{limit} for {model.features_text(own)}"
            for limit, own in (("among whole numbers", whole), ("among 0 and 1", boolean))
            if own
        ]
        for limit, exceptions, count in [
            ("with no value missing", self.missing, len(numbered)),
            ("with no unseen category", self.unseen, len(numbered) - len(numbers)),
        ]:
            but = f" except in {model.features_text(exceptions)}" if exceptions else ""
            phrases += [limit + but] if len(exceptions) < count else []
        for columns, exactly_one in self.one_hot:
            ones = "exactly" if exactly_one else "at most"
            phrases.append(f"with {ones} one 1 and otherwise 0 in {model.features_text(columns)}")
        if self.assumed:
            phrases.append(f"assuming {model.constraints_text(self.assumed)}")
        if limited := sorted({*self.ranges, *self.choices}):
            phrases.append(f"changing {', '.join(map(self._change_text, limited))}")
        return "; ".join(phrases) or "among all instances"

    def _change_text(self, index: int) -> str:
        feature = self.model.features[index]
        if index in self.choices:
            return f"{feature} only to {{{', '.join(map(feature.text, self.choices[index]))}}}"
        least, most, places = self.ranges[index]
        steps = "" if places is None else f" in steps of {10**-places:.{places}f}"
        return f"{feature} only within [{value_text(least)}, {value_text(most)}]{steps}"


def _at_most_one(tests: Sequence[Condition]) -> list[Constraint]:
    """Say that no two tests hold: not one in each half, and not two within a half."""
    if len(tests) < 2:
        return []
    left, right = tuple(tests[: len(tests) // 2]), tuple(tests[len(tests) // 2 :])
    not_both = Joined("any", (Joined("none", left), Joined("none", right)))
    return [not_both, *_at_most_one(left), *_at_most_one(right)]


def rounded_upwards(values: Floats, places: int) -> Floats:
    """Round up to so many decimal places, but leave a number too large for that to be exact."""
    scale = float(10**places)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.round(values * scale)
        steps += steps / scale < values
        return np.where(abs(steps) < 2.0**50, steps / scale, values)


class Claim:
    """One statement with its evidence. Each kind reads `question` and `answer` for itself."""

    def __init__(self, model: Model, given: Any) -> None:
        kind, row, scope, *rest = fields(given, "the claim", *_KEYS)
        self.model, self.kind, self.scope = model, typed(kind, str, "a kind"), Scope(model, scope)
        self.question, self.answer, examples, proofs = rest
        self.examples = typed(examples, list, "the examples")
        self.proofs = typed(proofs, dict, "the proofs")
        self.has_row = row is not None
        self.row: Floats = np.full(len(model.features), math.nan)
        self.label = -1
        self.unread: list[int] = []
        """The features in which the row holds a placeholder, and not a person's own value."""
        if self.has_row:
            values, label = fields(row, "the row", "values", "class", optional=["placeholders"])
            self.unread = model.read_features(row.get("placeholders", []))
            pairs = zip(model.features, typed(values, list, "the row"), strict=True)
            self.row = np.array([feature.encode(value) for feature, value in pairs])
            covered = all(map(self.scope.covers, range(len(values)), self.row.tolist()))
            require(covered, "the row has a missing or unseen value that the scope leaves out")
            admitted = all(holds(own, self.row) for own in self.scope.constraints)
            require(admitted, "the row breaks the assumptions")
            self.label = model.decide(self.row)
            stated = model.read_classes([label])
            require(self.label in stated, f"the row has {model.classes_text([self.label])}")

    def read_weights(self, given: Any) -> Floats:
        """Return each feature's weight, which is 1 unless the object names it."""
        weights = np.ones(len(self.model.features))
        for index in self.model.read_features(list(typed(given, dict, "the weights"))):
            weights[index] = number(given[self.model.features[index].name], "a weight", least=0)
        return weights

    def weights_text(self, weights: Floats) -> str:
        """Return a clause that gives the weights other than 1, if there are any."""
        pairs = zip(self.model.features, weights.tolist(), strict=True)
        listed = [f"{feature}: {value_text(weight)}" for feature, weight in pairs if weight != 1]
        return f", with the weights ({', '.join(listed)})" if listed else ""

    def row_text(self) -> str:
        """Return the row's values, and which of them are only placeholders."""
        values, unread = self.values_text(self.row), self.model.features_text(self.unread)
        return f"{values} with placeholders for {unread}" if unread else values

    def values_text(self, point: Floats, features: Iterable[int] | None = None) -> str:
        """Return the values of a point, for some of the features or for all."""
        shown = range(len(point)) if features is None else features
        named = ((self.model.features[index], point.item(index)) for index in shown)
        return f"({', '.join(f'{feature} = {feature.text(code)}' for feature, code in named)})"


def differing(first: Floats, second: Floats) -> list[int]:
    """Return the features in which two points differ."""
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return list(np.flatnonzero(~same).tolist())


class Instances:
    """The instances in a claim's scope that meet some `more` constraints, and their cells.

    With `pinned`, a value of the row that a relation reads gets a cell to itself. Keeping its cell
    is then keeping that very value.
    """

    def __init__(self, claim: Claim, more: Sequence[Constraint] = (), pinned: bool = False) -> None:
        self.claim, self.model, scope = claim, claim.model, claim.scope
        self.constraints = [*scope.constraints, *more]
        conditions = []
        for atom in atoms(self.constraints):
            if not isinstance(atom, Relation):
                conditions.append(atom)
            elif pinned:
                codes = {feature: claim.row.item(feature) for feature, _ in atom.terms}
                conditions += [
                    Condition.exactly(f, c) for f, c in codes.items() if math.isfinite(c)
                ]
        self.space = self.model.space(scope.missing, scope.unseen, tuple(conditions))
        self.row_cells = self.space.cells(claim.row)

    def keeping(self, features: Iterable[int]) -> Box:
        """Return the box in which these features keep the row's cells."""
        return {feature: 1 << self.row_cells[feature] for feature in features}

    def none(self, goal: Goal, box: Box, ball: Ball | None = None) -> NoInstance:
        """Return the absence of an instance that meets a goal, inside a box and a ball."""
        return NoInstance(self.model, self.space, goal, self.constraints, box, ball)

    def read(self, given: Any, what: str) -> Floats:
        """Read one of these instances, of which a claim lists the values that are not the row's."""
        model, scope, point = self.model, self.claim.scope, self.claim.row.copy()
        features = model.read_features(list(typed(given, dict, what)))
        require(self.claim.has_row or len(features) == len(point), f"{what} lacks a value")
        for index in features:
            point[index] = code = model.features[index].encode(given[model.features[index].name])
            inside = scope.covers(index, code) and scope.allows_change(index, code)
            require(inside and not math.isinf(code), f"{what} has a value outside the scope")
        require(all(holds(own, point) for own in self.constraints), f"{what} breaks a constraint")
        return point

    def example(self, given: Any, what: str, goal: Goal, box: Box) -> Floats:
        """Read an instance that must meet a goal, inside a box."""
        point = self.read(given, what)
        if not self.model.meets(goal, point):
            found = self.model.classes_text([self.model.decide(point)])
            raise Rejected(f"{what} misses the goal, and has {found}")
        for feature, allowed in box.items():
            if not allowed >> self.space.axes[feature].cell(point.item(feature)) & 1:
                raise Rejected(f"{what} has a barred value of {self.model.features[feature]}")
        return point

    def contrast(self, given: Any, what: str, goal: Goal) -> frozenset[int]:
        """Return the features in which an instance that meets a goal leaves the row's cells."""
        cells = self.space.cells(self.example(given, what, goal, {}))
        return frozenset(f for f, cell in enumerate(cells) if cell != self.row_cells[f])
