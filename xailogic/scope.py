"""The scope of a claim: the set of instances that it ranges over.

A model accepts more inputs than most claims cover. A column may be declared to hold whole numbers,
a feature that is never missing in the data is taken as present, and a counterfactual keeps to the
data's range. Each of these is a `Limit`, and a `Scope` lists them all. Every scope is built here,
from the same cells that the search ranges over, and a result's text is printed from it.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self

from xailogic.display import enumerated
from xailogic.features.conditions import Condition
from xailogic.features.extents import plain
from xailogic.features.space import Space

NumberType = Literal["float64", "float32"]

_MOST_RANGES_NAMED = 12
_MOST_GROUPS_NAMED = 3


class LimitKind(StrEnum):
    """A way in which a scope is narrower than what the source accepts."""

    WHOLE = "whole numbers"
    PRESENT = "not missing"
    KNOWN = "known categories"
    RANGE = "range"
    DECIMALS = "decimal places"
    CATEGORIES = "categories"
    ONE_HOT = "one-hot"
    FLOAT32 = "float32"
    FLOAT32_STEPS = "float32 arithmetic"
    NAMED = "named categories"
    BOOLEAN = "0 or 1"
    SPECIAL = "special codes"
    HOLES = "holes"
    BOUNDS = "bounds"
    """The range of a linear model's number. `RANGE` limits only the values that a change gives."""
    CERTAIN = "certain"
    """The claim leaves out what only a linear model's rounding errors could bring about."""


class Origin(StrEnum):
    """Where a limit came from."""

    DECLARED = "declared"
    """An option of `load`, or the type of a column of `data`."""
    DATA = "data"
    """The values that occur in the population."""
    QUESTION = "question"
    """What `assume`, `where` or `when` names."""
    ROW = "row"
    """The row itself: its number types, or a value that lies outside a range."""
    DEFAULT = "default"
    """Nothing brought these values into scope: no option, no row and no question."""


@dataclass(frozen=True)
class Limit:
    """One way in which a scope is narrowed, on the features to which it applies.

    Attributes
    ----------
    kind : LimitKind
        What is limited.
    origin : Origin
        Where the limit came from.
    features : mapping of str to object
        Each limited feature's name, with its range, its decimal places, its categories, its
        one-hot columns, its special codes, or the open intervals around those codes that are cut
        out of its range. The value is None for a limit that needs none.
    exceptions : tuple of str
        The features that could have this limit, and do not.
    """

    kind: LimitKind
    origin: Origin
    features: Mapping[str, Any]
    exceptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class FeatureScope:
    """The values of one feature that a claim ranges over.

    Attributes
    ----------
    range : tuple of (float, float) or None
        The least and the greatest value, if they are limited.
    decimals : int or None
        The number of decimal places, if it is limited. It is 0 for whole numbers.
    categories : tuple or None
        The categories that a change may give the feature, if they are limited.
    missing : bool
        Whether the claim covers a missing value.
    origins : mapping of LimitKind to Origin
        Each limit on this feature, with where it came from.
    special_codes : tuple
        The values that mean "unknown" or the like. No change gives one, or a number beside it.
    """

    range: tuple[float, float] | None
    decimals: int | None
    categories: tuple[Hashable, ...] | None
    missing: bool
    origins: Mapping[LimitKind, Origin]
    special_codes: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class Scope:
    """The instances that a claim ranges over: all that the source accepts, within some limits.

    `str(scope)` says it in one line, and `scope["age"]` gives one feature's `FeatureScope`. A
    feature that neither the model nor the question reads cannot matter, and has no limits.

    Attributes
    ----------
    limits : tuple of Limit
        The ways in which the scope is narrower than what the source accepts.
    possibly_missing : tuple of str
        The features for which the claim covers a missing value.
    assumptions : tuple of str
        The background knowledge that every instance meets.
    number_type : {"float64", "float32"}
        The type in which the instances' numbers reach the source.
    after : str or None
        The step whose output columns are the features, if the model was loaded with `after=`.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[20], [30], [40]], [0, 1, 1])
    >>> ex = xl.Explainer(xl.load(tree, integers=["x0"]))
    >>> scope = ex.monotonicity("x0").scope
    >>> print(scope)
    among whole numbers, with no value missing
    >>> scope["x0"].decimals
    0
    """

    limits: tuple[Limit, ...] = ()
    possibly_missing: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    number_type: NumberType = "float64"
    after: str | None = None

    @classmethod
    def of(cls, space: Space, relevant: Iterable[int], assumptions: Sequence[str] = ()) -> Self:
        """Describe the instances that a space of cells stands for.

        Parameters
        ----------
        space : Space
            The cells that the search ranges over.
        relevant : iterable of int
            The indices of the features that the model or the question reads.
        assumptions : sequence of str
            The background knowledge.

        Returns
        -------
        Scope
            The scope of a claim about every point of the space.
        """
        axes = [space.axes[feature] for feature in relevant]
        whole = {a.feature.name: a.feature.integer for a in axes if a.feature.kind == "numeric"}
        present = {a.feature.name: not a.missing for a in axes if a.feature.accepts_missing}
        known = {
            axis.feature.name: not axis.has_unseen
            for axis in axes
            if axis.feature.categories and axis.feature.accepts_unseen
        }
        grouped = {
            axis.feature.name: [column.name for column in axis.feature.one_hot]
            for axis in axes
            if axis.feature.one_hot
        }
        limits = (
            _limit(LimitKind.WHOLE, Origin.DECLARED, whole),
            _limit(LimitKind.PRESENT, Origin.DEFAULT, present),
            _limit(LimitKind.KNOWN, Origin.DEFAULT, known),
            Limit(LimitKind.ONE_HOT, Origin.DECLARED, grouped),
        )
        after = next((axis.feature.intake.after or None for axis in space.axes), None)
        return cls(_in_force(limits), space.possibly_missing, tuple(assumptions), after=after)

    def within_data(
        self,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        decimals: Mapping[str, int] | None = None,
        categories: Mapping[str, Sequence[Hashable]] | None = None,
        dummies: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """Narrow the scope to values like those of a population.

        Parameters
        ----------
        ranges : mapping of str to (float, float), optional
            The least and the greatest value that a change may give each number.
        decimals : mapping of str to int, optional
            The decimal places that a change may give each number.
        categories : mapping of str to sequence, optional
            The categories that a change may give each feature.
        dummies : mapping of str to sequence of str, optional
            Each group of 0/1 columns that stands for one category, by the group's name.

        Returns
        -------
        Scope
            A scope with these limits too.
        """
        given = {
            LimitKind.RANGE: ranges,
            LimitKind.DECIMALS: decimals,
            LimitKind.CATEGORIES: categories,
            LimitKind.ONE_HOT: dummies,
        }
        more = [Limit(kind, Origin.DATA, features or {}) for kind, features in given.items()]
        return replace(self, limits=self.limits + _in_force(more))

    def without_codes(
        self,
        codes: Mapping[str, Sequence[Hashable]],
        holes: Mapping[str, Sequence[Sequence[float]]],
    ) -> Self:
        """Record that no change gives a special code, such as 99 for "unknown".

        Parameters
        ----------
        codes : mapping of str to sequence
            The special codes of each feature that has some.
        holes : mapping of str to sequence of (float, float)
            The open intervals around them that lie inside a feature's range.

        Returns
        -------
        Scope
            A scope with these limits too.
        """
        given = {LimitKind.SPECIAL: codes, LimitKind.HOLES: holes}
        more = [Limit(kind, Origin.DATA, features) for kind, features in given.items()]
        return replace(self, limits=self.limits + _in_force(more))

    def with_named(self, categories: Mapping[str, Sequence[Hashable]]) -> Self:
        """Narrow the scope to those unseen categories that a question names.

        Parameters
        ----------
        categories : mapping of str to sequence
            For each feature, the named categories that the model does not list.

        Returns
        -------
        Scope
            A scope that has no other unseen category in those features.
        """
        limit = Limit(LimitKind.NAMED, Origin.QUESTION, categories)
        return replace(self, limits=self._lifted(LimitKind.KNOWN, categories) + _in_force([limit]))

    def with_missing(self, features: Collection[str]) -> Self:
        """Widen the scope to a missing value in some more features.

        Parameters
        ----------
        features : collection of str
            The features for which a part of the question covered a missing value.

        Returns
        -------
        Scope
            A scope in which those may be missing.
        """
        missing = tuple(dict.fromkeys([*self.possibly_missing, *features]))
        limits = self._lifted(LimitKind.PRESENT, features)
        return replace(self, limits=limits, possibly_missing=missing)

    def _lifted(self, kind: LimitKind, features: Collection[str]) -> tuple[Limit, ...]:
        """Return the limits, with some features made exceptions to those of one kind."""

        def lifted(limit: Limit) -> Limit:
            freed = [name for name in limit.features if name in features]
            kept = {name: own for name, own in limit.features.items() if name not in freed}
            return replace(limit, features=kept, exceptions=(*limit.exceptions, *freed))

        return _in_force(lifted(own) if own.kind == kind else own for own in self.limits)

    def in_float32(self, features: Iterable[str], rescaled: Iterable[str] = ()) -> Self:
        """Narrow the scope to instances whose numbers reach the source as float32.

        Parameters
        ----------
        features : iterable of str
            The features that the row holds in float32.
        rescaled : iterable of str
            The features on which a Pipeline then computes in float32, where that moves a threshold.

        Returns
        -------
        Scope
            A scope with that number type.
        """
        limit = Limit(LimitKind.FLOAT32, Origin.ROW, dict.fromkeys(features))
        steps = Limit(LimitKind.FLOAT32_STEPS, Origin.ROW, dict.fromkeys(rescaled))
        limits = (limit, *_in_force([steps]), *self.limits)
        return replace(self, limits=limits, number_type="float32")

    def with_booleans(self, features: Iterable[str]) -> Self:
        """Record that some features are only 0 or 1, where another number could change an answer.

        Parameters
        ----------
        features : iterable of str
            Those Boolean features.

        Returns
        -------
        Scope
            A scope with that limit too.
        """
        limit = Limit(LimitKind.BOOLEAN, Origin.DECLARED, dict.fromkeys(features))
        others = (own for own in self.limits if not limit.features or own.kind != limit.kind)
        return replace(self, limits=(*others, *_in_force([limit])))

    def within_ranges(self, ranges: Mapping[Origin, Mapping[str, tuple[float, float]]]) -> Self:
        """Narrow the scope to the ranges of a linear model's numbers.

        Parameters
        ----------
        ranges : mapping of Origin to mapping
            By where they came from, the least and the greatest value of some features.

        Returns
        -------
        Scope
            A scope with these limits too.
        """
        more = [Limit(LimitKind.BOUNDS, origin, own) for origin, own in ranges.items()]
        return replace(self, limits=self.limits + _in_force(more))

    def beyond_rounding(self, features: Iterable[str]) -> Self:
        """Leave out the effects that lie within a linear model's rounding error.

        Parameters
        ----------
        features : iterable of str
            The features that the claim varies.

        Returns
        -------
        Scope
            A scope with this limit too.
        """
        limit = Limit(LimitKind.CERTAIN, Origin.DEFAULT, dict.fromkeys(features))
        return replace(self, limits=(*self.limits, limit))

    def __getitem__(self, feature: str) -> FeatureScope:
        own = {limit.kind: limit for limit in self.limits if feature in limit.features}
        values = {kind: limit.features[feature] for kind, limit in own.items()}
        ranges = [values[kind] for kind in (LimitKind.BOUNDS, LimitKind.RANGE) if kind in own]
        lows, highs = ([ends[side] for ends in ranges] for side in (0, 1))
        return FeatureScope(
            range=(max(lows), min(highs)) if ranges else None,
            decimals=0 if LimitKind.WHOLE in own else values.get(LimitKind.DECIMALS),
            categories=tuple(values[LimitKind.CATEGORIES]) if LimitKind.CATEGORIES in own else None,
            missing=feature in self.possibly_missing,
            origins={kind: limit.origin for kind, limit in own.items()},
            special_codes=tuple(values.get(LimitKind.SPECIAL, ())),
        )

    def __str__(self) -> str:
        return self.line() or "every instance that the model accepts"

    def line(self, fixed: Collection[str] = ()) -> str:
        """Say in plain words how the scope is narrowed, leaving out the assumptions.

        Parameters
        ----------
        fixed : collection of str
            Features whose values the claim itself fixes, so that their limits cannot matter.

        Returns
        -------
        str
            A phrase such as "among whole numbers, with no value missing". It is empty if no limit
            could matter.
        """
        phrases: dict[str, None] = {}
        bounds = (limit for limit in self.limits if limit.kind is LimitKind.BOUNDS)
        ranges = {
            name: ends for own in bounds for name, ends in own.features.items() if name not in fixed
        }
        for limit in self.limits:
            if limit.kind is LimitKind.BOUNDS:
                phrases |= {_ranges_phrase(ranges): None} if ranges else {}
            elif names := [name for name in limit.features if name not in fixed]:
                exceptions = [name for name in limit.exceptions if name not in fixed]
                phrases[_phrase(limit, names, exceptions)] = None
        return "; ".join(filter(None, [", ".join(phrases), self.columns_line]))

    @property
    def columns_line(self) -> str:
        """What the features are if they are not the raw columns, and otherwise nothing."""
        if self.after is None:
            return ""
        return (
            f"the features are the output columns of the step {self.after!r}, and a counterfactual"
            " or a witness in them may match no raw row"
        )

    @cached_property
    def saved(self) -> dict[str, Any]:
        """The limits and the number type, as values for JSON. A result saves the other fields."""
        limits = [
            {
                "kind": limit.kind.value,
                "origin": limit.origin.value,
                "features": _saved_features(limit),
                "exceptions": list(limit.exceptions),
            }
            for limit in self.limits
        ]
        after = {} if self.after is None else {"after": self.after}
        return {"number type": self.number_type, "limits": limits, **after}

    @classmethod
    def from_saved(
        cls, saved: Mapping[str, Any], possibly_missing: Sequence[str], assumptions: Sequence[str]
    ) -> Self:
        """Rebuild a scope from its `saved` form.

        Parameters
        ----------
        saved : mapping
            The limits and the number type.
        possibly_missing : sequence of str
            The features for which the claim covers a missing value.
        assumptions : sequence of str
            The background knowledge.

        Returns
        -------
        Scope
            The scope that was saved.
        """
        limits = tuple(
            Limit(
                LimitKind(limit["kind"]),
                Origin(limit["origin"]),
                _restored_features(limit["features"]),
                tuple(limit["exceptions"]),
            )
            for limit in saved["limits"]
        )
        return cls(
            limits,
            tuple(possibly_missing),
            tuple(assumptions),
            saved["number type"],
            saved.get("after"),
        )


def telling_booleans(space: Space, conditions: Iterable[Condition]) -> list[str]:
    """List the Boolean features in which the conditions tell some number from both 0 and 1.

    That is so unless all the conditions on a feature share one cut, which lies between 0 and 1.
    """
    cuts: dict[int, set[float]] = {
        index: set() for index, axis in enumerate(space.axes) if axis.feature.kind == "boolean"
    }
    for condition in conditions if cuts else ():
        if condition.feature in cuts:
            cuts[condition.feature].update(condition.cuts)
    return [
        space.axes[index].feature.name
        for index, own in cuts.items()
        if len(own) > 1 or any(not 0 <= cut < 1 for cut in own)
    ]


def _limit(kind: LimitKind, origin: Origin, limited: Mapping[str, bool]) -> Limit:
    """Make a limit from whether each feature that could have it does."""
    features = {name: None for name, is_limited in limited.items() if is_limited}
    exceptions = tuple(name for name, is_limited in limited.items() if not is_limited)
    return Limit(kind, origin, features, exceptions)


def _in_force(limits: Iterable[Limit]) -> tuple[Limit, ...]:
    return tuple(limit for limit in limits if limit.features)


def _phrase(limit: Limit, names: Sequence[str], exceptions: Sequence[str]) -> str:
    """Put one limit in words."""
    match limit.kind:
        case LimitKind.FLOAT32 | LimitKind.FLOAT32_STEPS:
            return "in float32"
        case LimitKind.BOOLEAN:
            return f"with only 0 or 1 in {enumerated(names)}"
        case LimitKind.WHOLE:
            return "among whole numbers" + _where(names, exceptions)
        case LimitKind.PRESENT:
            return "with no value missing" + _where(names, exceptions)
        case LimitKind.NAMED:
            return f"with no unseen category in {enumerated(names)} but those named"
        case LimitKind.KNOWN:
            return "with no unseen category" + _where(names, exceptions)
        case LimitKind.ONE_HOT if len(names) > _MOST_GROUPS_NAMED:
            return f"with one category at a time in each of {len(names)} groups of 0/1 columns"
        case LimitKind.ONE_HOT:
            return f"with one category at a time for {enumerated(names)}"
        case LimitKind.CERTAIN:
            return "apart from the source's rounding errors"
        case LimitKind.SPECIAL:
            codes = [f"{plain(name)} = {plain(c)}" for name in names for c in limit.features[name]]
            return f"never to or beside a special code ({enumerated(codes)})"
        case LimitKind.RANGE | LimitKind.DECIMALS | LimitKind.BOUNDS | LimitKind.HOLES:
            return "with changes within the data's range and precision"
        case LimitKind.CATEGORIES:
            return "with changes to categories that the data has"


def _ranges_phrase(ranges: Mapping[str, Sequence[float]]) -> str:
    """Put a linear model's ranges in words. Many from 0 to 1, or very many, are only counted."""
    listed = {name: ends for name, ends in ranges.items() if tuple(ends) != (0, 1)}
    if len(ranges) - len(listed) <= _MOST_GROUPS_NAMED:
        listed = dict(ranges)
    shown = islice(listed.items(), _MOST_RANGES_NAMED)
    parts = [f"{plain(name)} from {plain(low)} to {plain(high)}" for name, (low, high) in shown]
    if counted := len(ranges) - len(listed):
        parts.append(f"{counted:,} {'other columns' if listed else 'columns'} from 0 to 1")
    if len(listed) > _MOST_RANGES_NAMED:
        parts.append(f"{len(listed) - _MOST_RANGES_NAMED:,} more in their ranges")
    *first, last = parts
    return f"with {', '.join(first)} and {last}" if first else f"with {last}"


def _where(names: Sequence[str], exceptions: Sequence[str]) -> str:
    """Say which features a limit applies to, by the shorter of the two lists."""
    if not exceptions:
        return ""
    if len(exceptions) < len(names):
        return f" (except in {enumerated(exceptions)})"
    return f" (in {enumerated(names)})"


def _saved_features(limit: Limit) -> list[str] | dict[str, Any]:
    """Write a limit that needs no values as a list of names."""
    if all(value is None for value in limit.features.values()):
        return list(limit.features)
    return dict(limit.features)


def _restored_features(saved: list[str] | Mapping[str, Any]) -> Mapping[str, Any]:
    return dict.fromkeys(saved) if isinstance(saved, list) else dict(saved)
