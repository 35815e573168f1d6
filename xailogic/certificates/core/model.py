"""A saved model, as the checker reads and runs it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

from xailogic.certificates.core.bodies import Array, Sums, Tree, read_body, saved_float
from xailogic.certificates.core.constraints import Constraint, constraint_text, read_constraint
from xailogic.certificates.core.features import Axis, Condition, Feature, Floats, Space
from xailogic.certificates.core.forest import Forest
from xailogic.certificates.core.parsing import canonical, fields, one_of, require, typed, value_text

_KEYS = "format", "version", "language", "features", "classes", "conditions", "body"
_FEATURE_KEYS = "name", "kind", "integer", "categories", "accepts_missing", "accepts_unseen"
_ABOUT_ROWS = "type", "missing", "positive", "float32", "float32_differs", "one_hot", "intake"
"""A feature's keys that say how the library reads users' rows. A claim holds its row as read."""
_RANGE = re.compile(r"(output|P\(.*\)) [<>]=? \S+$", re.DOTALL)
"""The end of the name that a class gets when it is a range of an output."""


class Goal(NamedTuple):
    """To have one of some classes, and perhaps to give one class at least some probability."""

    classes: frozenset[int]
    probability: tuple[int, float] | None = None


class Library(Protocol):
    """What the checker asks `certificates.library`, about the models that it cannot run itself."""

    def decide(self, point: Floats) -> int: ...
    def reaches(self, point: Floats, label: int, probability: float) -> bool: ...
    def linked(self, scores: Array) -> float: ...
    def output_names(self) -> dict[int, str]: ...
    def outputs(self, point: Floats) -> list[float]: ...
    def clash_rankings(
        self, clashes: frozenset[tuple[int, int]]
    ) -> tuple[Forest, list[Array]] | None: ...


class Model:
    """Features, classes, conditions, and a `body`, which is `None` if only the library runs it."""

    def __init__(self, saved: Any, load_library: Callable[[Any], Library]) -> None:
        form, version, language, features, classes, conditions, body = fields(saved, "it", *_KEYS)
        known = form == "xailogic-model" and typed(version, int, "its version") == 1
        require(known and typed(language, str, "its language"), "its format is unknown")
        self.saved, self.load_library = saved, load_library
        self.features = [_read_feature(given) for given in typed(features, list, "its features")]
        self.places = {feature.name: index for index, feature in enumerate(self.features)}
        require(len(self.places) == len(self.features), "two features have the same name")
        self.classes = typed(classes, list, "its classes")
        self._labels = {canonical(label): index for index, label in enumerate(self.classes)}
        require(len({*map(value_text, classes)}) == len(classes), "two classes have the same label")
        self.conditions = [_read_condition(own, len(features)) for own in conditions]
        self.body = read_body(body, self.conditions, len(classes))
        counts = [len(f.categories) or (2 if f.kind == "boolean" else 1) for f in self.features]
        cuts = [tuple(map(float, range(count - 1))) for count in counts]
        self._axes = refined_axes(list(map(Axis, self.features, cuts)), self.conditions)
        self.space = lru_cache(maxsize=4)(self._space)

    @cached_property
    def library(self) -> Library:
        """The library's reading of the model. It is loaded only when a claim needs it."""
        return self.load_library(self.saved)

    def _space(
        self, missing: frozenset[int], unseen: frozenset[int], conditions: tuple[Condition, ...]
    ) -> Space:
        """Return the model's cells, with those of more conditions and of special values."""
        axes = refined_axes(self._axes, conditions)
        for index in missing | unseen:
            feature, cuts = axes[index].feature, axes[index].cuts
            cuts = (*cuts, float(len(cuts))) if index in unseen else cuts
            axes[index] = Axis(feature, cuts, index in missing)
        return Space(tuple(axes))

    def place(self, name: Any) -> int:
        """Return the index of the feature that has this name."""
        require(name in self.places, f"the model has no feature {name!r:.40}")
        return self.places[name]

    def read_features(self, names: Any) -> list[int]:
        """Return the indices of a list of distinct features' names, in the model's order."""
        require(len(set(typed(names, list, "a list"))) == len(names), "a feature is listed twice")
        return sorted(map(self.place, names))

    def read_classes(self, labels: Any) -> frozenset[int]:
        for label in typed(labels, list, "a list of classes"):
            require(canonical(label) in self._labels, f"the model has no class {label!r:.40}")
        return frozenset(self._labels[canonical(label)] for label in labels)

    def read_constraints(self, given: Any) -> list[Constraint]:
        listed = typed(given, list, "a list of constraints")
        return [read_constraint(own, self.features, self.place) for own in listed]

    def features_text(self, features: Iterable[int]) -> str:
        return ", ".join(str(self.features[index]) for index in sorted(features))

    def classes_text(self, labels: Iterable[int]) -> str:
        """Return words such as "class 0 or 2"."""
        names = " or ".join(value_text(self.classes[label]) for label in sorted(labels))
        return f"class {names}" if names else "a class that the model lacks"

    def constraints_text(self, constraints: Sequence[Constraint]) -> str:
        return " and ".join(constraint_text(own, self.features) for own in constraints) or "true"

    def decide(self, point: Floats) -> int:
        """Return the index of a point's class."""
        if self.body is None:
            return self.library.decide(point)
        return self.body.label(self.body.forest.leaves(point))

    def meets(self, goal: Goal, point: Floats) -> bool:
        """Return whether a point meets a goal."""
        if (has_class := self.decide(point) in goal.classes) and goal.probability is not None:
            label, least = goal.probability
            if self.sums is None:
                return self.library.reaches(point, label, least)
            scores = self.sums.scores(self.sums.forest.leaves(point))
            return self.sums.probability(scores, label) >= least
        return has_class

    @cached_property
    def sums(self) -> Sums | None:
        """The sums of trees, if their link alone gives the model's probabilities or values."""
        sums = self.body.sums if isinstance(self.body, Tree) else self.body
        if not isinstance(sums, Sums) or sums.link.is_extended:
            return None
        return None if sums.link.function in ("margin", "logits") else sums

    @cached_property
    def is_cut(self) -> bool:
        """Whether the classes are ranges of an output, and so have no probability of their own."""
        if self.sums is None or (rule := self.sums.cutoffs) is None:
            return False
        scores = len(self.sums.base)
        rising = rule.labels[-1] == (rule.output if scores > 1 else 1)
        is_threshold = scores <= 2 and (not rule.cuts or (len(rule.cuts) == 1 and rising))
        is_named = any(_RANGE.search(str(label)) for label in self.classes)
        return rule.of_value or is_named or not is_threshold

    @cached_property
    def output_names(self) -> dict[int, str]:
        """The words for each output that a gap limits, by its index."""
        if self.sums is None:
            return self.library.output_names()
        last, rule = len(self.sums.base) - 1, self.sums.cutoffs
        if last > 1 and rule is not None:
            return {rule.output: f"the probability of the source's class number {rule.output + 1}"}
        if last > 1:
            return {k: f"the probability of {self.classes_text([k])}" for k in range(last + 1)}
        if not last and (self.sums.link.function in ("identity", "exp") or len(self.classes) < 2):
            return {0: "the output"}
        second = "the source's second class" if self.is_cut else self.classes_text([1])
        return {last: f"the probability of {second}"}

    def outputs(self, point: Floats) -> list[float]:
        """Return the outputs that a gap limits, at a point."""
        if self.sums is None:
            return self.library.outputs(point)
        outputs = self.sums.link(self.sums.scores(self.sums.forest.leaves(point)))
        return [float(outputs[index]) for index in self.output_names]

    @cached_property
    def banded(self) -> "Model":
        """The same model, with the intervals between its cut-offs as classes, the lowest first."""
        body = self.saved["body"].get("scored", self.saved["body"])
        require(body.get("cutoffs"), "the model has no cut-offs")
        bands = list(range(len(body["cutoffs"]["labels"])))
        body = {**body, "cutoffs": {**body["cutoffs"], "labels": bands}}
        return self.with_parts(classes=bands, body=body)

    def with_parts(self, **parts: Any) -> "Model":
        """Return the model that is saved like this one, but for some parts."""
        return Model({**self.saved, **parts}, self.load_library)


def _read_feature(given: Any) -> Feature:
    values = fields(given, "a feature", *_FEATURE_KEYS, optional=_ABOUT_ROWS)
    name, kind, integer, categories, missing, unseen = values
    one_of(kind, "a feature's kind", "numeric", "boolean", "categorical")
    distinct = set(map(value_text, typed(categories, list, "a feature's categories")))
    fits = len(distinct) == len(categories) and bool(distinct) == (kind == "categorical")
    require(fits, "a feature's categories are malformed")
    require(type(integer) is type(missing) is type(unseen) is bool, "a feature is malformed")
    # A source that takes a category by its position takes every further position as unseen.
    unseen = bool(distinct) and (unseen or given.get("intake", {}).get("coding") == "positions")
    return Feature(typed(name, str, "a name"), kind, integer, categories, missing, unseen)


def _read_condition(given: Any, width: int) -> Condition:
    feature, cuts, below, missing = typed(given, list, "a condition")
    require(0 <= typed(feature, int, "a feature") < width, "a feature is absent")
    cuts = list(map(saved_float, typed(cuts, list, "a condition's cuts")))
    return Condition.checked(feature, cuts, below, missing)


def refined_axes(axes: list[Axis], conditions: Iterable[Condition]) -> list[Axis]:
    """Return the axes, with the cuts that some conditions make in numeric features."""
    added: defaultdict[int, set[float]] = defaultdict(set)
    for index, cuts, *_ in conditions:
        if (feature := axes[index].feature).kind == "numeric":
            added[index].update(math.floor(cut) + 0.0 if feature.integer else cut for cut in cuts)
    finer = {f: Axis(axes[f].feature, tuple(sorted({*axes[f].cuts, *added[f]}))) for f in added}
    return [finer.get(index, axis) for index, axis in enumerate(axes)]
