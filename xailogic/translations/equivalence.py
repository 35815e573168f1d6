"""`equivalent`: prove that two models always agree, or give rules that say where they do not.

`differences` does the searching. This module prepares the two models and the data for it, and puts
what it finds into words.
"""

import numbers
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xailogic.algorithms.covering.precise import check_precision
from xailogic.algorithms.covering.table import point_box
from xailogic.algorithms.covering.wording import places_covering
from xailogic.arrays import Bools
from xailogic.display import counted, enumerated
from xailogic.errors import ModelError, QueryError
from xailogic.features.conditions import Condition
from xailogic.features.extents import plain
from xailogic.features.feature import Feature
from xailogic.models.alignment import aligned, feature_places
from xailogic.models.model import Model
from xailogic.models.regression import refuse_regressor
from xailogic.models.semantics.terms import Terms
from xailogic.population.population import SMALLEST_GROUP, Population
from xailogic.results import EquivalenceResult, Status
from xailogic.scope import LimitKind, Scope, telling_booleans
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.affected_rows import AffectedRows, cells_of
from xailogic.translations.change_rules import ChangeRules
from xailogic.translations.differences import Differences
from xailogic.translations.disagreement_rules import DisagreementRule
from xailogic.translations.linear_differences import LinearDifferences
from xailogic.translations.output_differences import equivalent_outputs
from xailogic.translations.proofs.miter import Miter, in_box
from xailogic.translations.proofs.smt import Script, apply
from xailogic.translations.translate import check_model
from xailogic.translations.witnesses import made_up_point

_PROOF_SHARE = 0.75
"""The share of the time for proved rules, when rules with exceptions are wanted too."""
_SECONDS_FOR_MISSING_VALUES = 10
"""Undeclared missing values get this long, or twice as long as the rest took if that is more."""


def equivalent(
    a: Model,
    b: Model,
    time_limit: float | None = 60,
    *,
    regions: int = 1,
    data: Any = None,
    tolerance: float | None = None,
    precision: float = 1,
) -> EquivalenceResult:
    """Prove that two models give the same label on every input, or find where they differ.

    The inputs are those that both models accept, within the result's `scope`. Features are matched
    by name, and classes and categories by label.

    Parameters
    ----------
    a, b : Model
        The two models, as `load` returns them. They may be of different kinds.
    time_limit : float or None, default 60
        The seconds that the comparison may take.
    regions : int, default 1
        The most rules to find, each of which describes inputs on which the models all differ.
        With `data`, asking for more than one also gives each rule a longer search.
    data : table, optional
        Real rows. The result then counts those on which the models differ, and its rules are
        fitted to them. Witnesses look like the data, keep to its groups of dummy
        columns, and are none of its rows.
    tolerance : float, optional
        For two regressors, how far their outputs may differ. The default is 0. Regressors that
        differ by more get one witness, with both `outputs`, and no rules.
    precision : float, default 1
        Below 1, and with `data`, the result's `rules` may have exceptions: at least this share of
        a rule's rows change class as it says. Such rules are shorter, and cover more rows.

    Returns
    -------
    EquivalenceResult
        Its `holds` is True if the models are proved equivalent, False if they differ, and None if
        time ran out. If they differ, `where` has the rules and `witnesses` has a row in each.

    Raises
    ------
    ModelError
        If an argument is not a model, or the two have no feature or no class in common.
    DataError
        If `data` has no row that both models can read.
    QueryError
        If `regions`, `precision` or `time_limit` is not valid.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> old = xl.load(DecisionTreeClassifier().fit([[20], [40]], [0, 1]))
    >>> new = xl.load(DecisionTreeClassifier().fit([[20], [60]], [0, 1]))
    >>> xl.equivalent(old, xl.translate(old, "cnf")).holds
    True
    >>> change = xl.equivalent(old, new)
    >>> change.holds, list(change.where.values())
    (False, ['1 becomes 0'])
    """
    started, deadline = time.perf_counter(), Deadline.after(time_limit)
    if not isinstance(regions, numbers.Integral) or regions < 1:
        raise QueryError(f"regions must be a positive whole number, not {regions!r}")
    check_model(a)
    check_model(b)
    check_precision(precision)
    if precision < 1:
        refuse_regressor(a, "a precision")
        if data is None:
            raise QueryError("a precision is measured on real rows, so it needs data")
    if tolerance is not None or a.inner.is_regressor or b.inner.is_regressor:
        return equivalent_outputs(a, b, 0 if tolerance is None else tolerance, deadline, data)
    comparison = _Comparison.of(a, b, data)
    differences, whole = comparison.differences, deadline
    if precision < 1 and comparison.changes:
        deadline = deadline.share(_PROOF_SHARE)
    with suppress(OutOfTime):
        differences.search(int(regions), deadline)
        if not differences.rules:
            seconds = max(_SECONDS_FOR_MISSING_VALUES, 2 * (time.perf_counter() - started))
            differences.compare_missing_values(deadline.within(seconds))
            differences.search(int(regions), deadline)
    result = comparison.summed_up(comparison.result(), int(regions), float(precision), whole)
    return replace(result, seconds=time.perf_counter() - started)


def _miter(a: Model, b: Model) -> Miter:
    """Check that two models can be compared, and put them on the same features."""
    check_model(a)
    check_model(b)
    refuse_regressor(a, "an SMT-LIB problem")
    refuse_regressor(b, "an SMT-LIB problem")
    if not any(label in b.classes for label in a.classes):
        raise ModelError(
            f"the models have no class in common: {list(a.classes)} and {list(b.classes)}"
        )
    return Miter(*aligned(a, b))


@dataclass(frozen=True)
class _Comparison:
    """Two models as they were given, the search for their differences, and its wording."""

    models: tuple[Model, Model]
    differences: Differences
    population: Population | None
    counted: dict[str, Any]
    """The fields of the result that count the data's affected rows."""
    changes: dict[str, Bools] = field(default_factory=dict)
    """The data's rows of each change of class."""

    @classmethod
    def of(cls, a: Model, b: Model, data: Any) -> "_Comparison":
        """Read the data, if there is any, and prepare a search that has not yet begun."""
        miter = _miter(a, b)
        is_linear = a.inner.linear is not None or b.inner.linear is not None
        if data is None and is_linear:
            return cls((a, b), LinearDifferences.of(miter), None, {})
        if data is None:
            nobody = np.zeros((0, len(miter.space)), dtype=np.int64)
            return cls((a, b), Differences(miter, nobody, nobody), None, {})
        rows = AffectedRows(data, a, b)
        population = rows.population(miter.left.features, feature_places(a, b))
        groups = population.dummy_groups
        # A dummy needs separate cells for 0 and 1, even if neither model tells them apart.
        cuts = [
            Condition(feature, (0.5,))
            for group in groups
            for feature in group.features
            if miter.space.axes[feature].cell(0) == miter.space.axes[feature].cell(1)
        ]
        missing = np.flatnonzero(np.isnan(population.points).any(axis=0)).tolist()
        miter = replace(miter, space=miter.space.refined(cuts, missing))
        if is_linear:
            differences: Differences = LinearDifferences.of(miter, population, rows.differing)
        else:
            cells = cells_of(miter.space, population.points)
            affected = cells[rows.differing]
            differences = Differences(miter, cells, affected[miter.differ_at(affected)], groups)
        affected_rows = population.affected(rows.differing)
        return cls((a, b), differences, population, affected_rows, rows.changes())

    @property
    def _miter(self) -> Miter:
        return self.differences.miter

    def result(self) -> EquivalenceResult:
        """Return all that the search has established."""
        found = self.differences
        is_linear = isinstance(found, LinearDifferences)
        result = EquivalenceResult(
            "equivalence",
            Status.SOLVED,
            True,
            names=tuple(self._miter.left.inner.columns.names),
            scope=self._scope(),
            # Two copies of one ensemble are compared as they stand.
            solver="auto" if is_linear or self._miter.same_arithmetic else "z3",
            **self.counted,
        )
        if found.rules or self.counted.get("rows_affected"):
            return self._with_rules(replace(result, holds=False))
        if found.complete:
            return replace(result, summary=" ".join(self._agreement(result.scope)))
        summary = "Time ran out: no difference was found, and none is ruled out."
        return replace(result, status=Status.UNKNOWN, holds=None, summary=summary)

    def summed_up(
        self, result: EquivalenceResult, limit: int, precision: float, deadline: Deadline
    ) -> EquivalenceResult:
        """Add the rules that sum up the data's affected rows, and say how many they cover."""
        if self.population is None or not result.rows_affected:
            return result
        changes = ChangeRules(self._miter.space, self.population, self.changes)
        if precision == 1:
            boxes = [
                (" becomes ".join(self._labels(own)), own.box) for own in self.differences.rules
            ]
        else:
            boxes = changes.with_exceptions(limit, precision, deadline)
        rules, covered = changes.worded(boxes, proved=precision == 1)
        coverage, remark = covered / result.rows_affected, ""
        if precision < 1 and rules:
            remark = (
                f" {covered:,} of them meet the {counted(len(rules), 'numbered rule')}, for which"
                " no proof is claimed."
            )
        elif precision < 1:
            remark = f" No rule of {SMALLEST_GROUP} rows or more was found with that precision."
        elif coverage < 1 / 2 and result.rows_affected >= 2 * SMALLEST_GROUP:
            remark = " Rules with a precision below 1 may cover more of them."
        return replace(result, summary=result.summary + remark, rules=rules, coverage=coverage)

    def _scope(self) -> Scope:
        """Return the inputs that the search ranged over."""
        found, miter = self.differences, self._miter
        if found.missing_compared:
            miter = replace(miter, space=miter.space.with_missing)
        scope = _scope_of(self.models, miter)
        if isinstance(found, LinearDifferences):
            scope = found.bounded(scope)
        if not found.only_within_groups:
            return scope
        names = self._miter.left.inner.columns.names
        dummies = {
            group.prefix.rstrip("_-.=: "): [names[feature] for feature in group.features]
            for group in found.groups
        }
        grouped = {name for columns in dummies.values() for name in columns}
        missing = tuple(name for name in scope.possibly_missing if name not in grouped)
        return replace(scope, possibly_missing=missing).within_data(dummies=dummies)

    def _agreement(self, scope: Scope) -> Iterator[str]:
        """Yield the sentences for models that are proved equivalent."""
        one_sided = list(self._accepted_by_one())
        inputs = "every input in scope" if scope.limits else "every input"
        if one_sided:
            yield f"The models are equivalent: proved for {inputs} that both accept."
            yield f"Only one of them accepts {enumerated(one_sided)}."
        else:
            yield f"The models are equivalent: proved for {inputs}."
        if self.differences.only_within_groups:
            yield "They differ only on inputs that break the data's groups of dummy columns."
        if not self.differences.missing_compared:
            yield "Time ran out before all missing values were compared."

    def _accepted_by_one(self) -> Iterator[str]:
        """Yield a phrase for each feature's values that one model accepts and the other refuses."""
        shared, read = self._miter.left.features, self._miter.features_read
        phrases = (
            phrase
            for model, places in zip(self.models, feature_places(*self.models), strict=True)
            for feature, place in zip(model.features, places, strict=True)
            if place in read
            for phrase in _values_left_out(feature, shared[place])
        )
        yield from dict.fromkeys(phrases)

    def _with_rules(self, result: EquivalenceResult) -> EquivalenceResult:
        """Add the rules, their witnesses and the summary to the result of models that differ."""
        found, space = self.differences, self._miter.space
        where, extents, witnesses = {}, [], []
        for rule in found.rules:
            extents.append(
                {feature: space.axes[feature].extent(cells) for feature, cells in rule.box.items()}
            )
            witness = self._witness_in(rule)
            if witness is not None:
                witnesses.append(witness)
            conditions = [self._describe(rule, feature, witness) for feature in sorted(rule.box)]
            where[" and ".join(conditions) or "everywhere"] = " becomes ".join(self._labels(rule))
        if self.population is not None:
            covered = [int(in_box(space, found.affected, rule.box).sum()) for rule in found.rules]
            result = replace(result, rows_covered=covered)
        if found.complete and len(found.affected) == self.counted.get("rows_affected", 0):
            result = replace(result, elsewhere="they agree")
        first = dict(sorted(extents[0].items())) if extents else {}
        return replace(
            result,
            summary=" ".join(self._disagreement(len(witnesses))),
            witnesses=witnesses,
            features=tuple(result.names[index] for index in first),
            indices=tuple(first),
            rule=tuple(first.values()),
            where=where,
        )

    def _labels(self, rule: DisagreementRule) -> list[str]:
        """Return the label that each of the two models gives inside a rule."""
        point = self._miter.space.point(rule.anchor)[None]
        models = self._miter.left, self._miter.right
        return [plain(model.classes[model.inner.decide(point)[0]]) for model in models]

    def _describe(self, rule: DisagreementRule, feature: int, witness: list[Any] | None) -> str:
        """Return one condition of a rule as text, which its witness and all its rows meet."""
        space = self._miter.space
        extent, decimals = space.axes[feature].extent(rule.box[feature]), None
        own = None if witness is None else witness[feature]
        if self.population is not None and extent.intervals:
            covered = in_box(space, self.differences.everyone, rule.box)
            values = self.population.points[covered, feature]
            decimals = places_covering(extent, own, values, self.population.decimals[feature])
        return extent.describe(own, decimals)

    def _witness_in(self, rule: DisagreementRule) -> list[Any] | None:
        """Return a row inside a rule, or `None` if only the data's own rows were found there."""
        space = self._miter.space
        if self.population is None:
            return space.values(rule.anchor)
        read, groups = self._miter.features_read, self.differences.groups
        found = self.differences
        box = found.witness_box(rule.box) if isinstance(found, LinearDifferences) else rule.box
        point = made_up_point(space, box, self.population, read, groups)
        if point is None:
            return None
        return [axis.feature.decode(code) for axis, code in zip(space.axes, point, strict=True)]

    def _disagreement(self, witnesses: int) -> Iterator[str]:
        """Yield the sentences for models that differ."""
        rules = self.differences.rules
        if self.population is None:
            first, second = self._labels(rules[0])
            yield f"The models differ: on the witness the first gives {first}, the second {second}."
        elif count := self.counted["rows_affected"]:
            yield f"The models differ on {count:,} of the data's {len(self.population):,} rows."
        else:
            yield f"The models differ, but on none of the data's {len(self.population):,} rows."
        if not all(rule.widest for rule in rules):
            yield "Time ran out, so a rule may not be the widest."
        if witnesses < len(rules):
            yield "A rule has no witness if only the data's own rows were found in it."
        if not all(map(self._has_float32_safe_witness, rules)):
            yield "A witness needs all its digits, and float64: no number nearby will do."

    def _has_float32_safe_witness(self, rule: DisagreementRule) -> bool:
        """Return whether a rule's witness can have numbers that survive a cast to float32."""
        space = self._miter.space
        safe = space.holding(space.float32_safe)
        box = point_box(rule.anchor) if self.population is None else rule.box
        return all(cells & safe.get(feature, -1) for feature, cells in box.items())


def _scope_of(models: tuple[Model, Model], miter: Miter) -> Scope:
    """Return the inputs that the miter of two models ranges over."""
    scope = Scope.of(miter.space, sorted(miter.features_read))
    # The shared features have lost the columns that `one_hot=` joined, so ask each model.
    joined = {
        tuple(limit.features): limit
        for model in models
        for limit in Scope.of(model.inner.space, model.inner.features_read.tolist()).limits
        if limit.kind == LimitKind.ONE_HOT
    }
    others = [limit for limit in scope.limits if limit.kind != LimitKind.ONE_HOT]
    conditions = (*miter.left.inner.conditions, *miter.right.inner.conditions)
    booleans = telling_booleans(miter.space, conditions)
    return replace(scope, limits=(*others, *joined.values())).with_booleans(booleans)


def _values_left_out(own: Feature, shared: Feature) -> Iterator[str]:
    """Yield phrases for the values that a model's feature has and the shared feature lacks."""
    name = plain(shared.name)
    if own.kind == "numeric" and shared.kind == "boolean":
        yield f"{name} other than 0 or 1"
    elif own.kind != "boolean" and shared.kind == "categorical":
        lacks_some = own.kind == "numeric" or not set(own.categories) <= set(shared.categories)
        if lacks_some or (own.accepts_unseen and not shared.accepts_unseen):
            yield f"some values of {name}"
    elif shared.positive and not own.positive:
        yield f"{name} at or below 0"
    if own.accepts_missing and not shared.accepts_missing:
        yield f"a missing {name}"


def smtlib(a: Model, b: Model) -> tuple[str, bool]:
    """Write the comparison of two models as an SMT-LIB problem, for any SMT solver.

    The problem is in the standard logic QF_LIA. If it is unsatisfiable, the models give the same
    class on every input that both accept, within the scope that the file's header states.

    Parameters
    ----------
    a, b : Model
        The two models, as `load` returns them.

    Returns
    -------
    text : str
        The problem, with comments that list each feature's cells.
    relaxed : bool
        Whether float sums make the problem a relaxation. It can then be satisfiable through
        rounding alone, so only ``unsat`` proves anything.

    Raises
    ------
    ModelError
        If an argument is not a model, or the two have no feature or no class in common.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.models.families import majority
    >>> from xailogic.translations.equivalence import smtlib
    >>> text, relaxed = smtlib(majority(3), xl.translate(majority(3), "cnf"))
    >>> text.splitlines()[-1], relaxed
    ('(check-sat)', False)
    """
    miter = _miter(a, b)
    miter = replace(miter, space=miter.space.with_missing)
    lines: list[str] = []
    classes, relaxed = [], False
    for prefix, model in (("a", miter.left), ("b", miter.right)):
        # Each model has its own terms, so that the file's reader does all of the comparing.
        terms = Terms(miter.space)
        script, roots = Script(terms, prefix), model.inner.class_terms(terms, staircase=True)
        lines += script.define(roots)
        classes.append(list(map(script.name, roots)))
        relaxed |= model.inner.body.terms_overlap
    ways = [
        f"(and {classes[0][ours]} {classes[1][theirs]})"
        for ours, theirs in np.argwhere(miter.clashes)
    ]
    header = ["; unsat: the two models give the same class on every input that both accept."]
    if limits := _scope_of((a, b), miter).line():
        header.append(f"; Scope: {limits!a}.")
    if relaxed:
        header.append("; A relaxation: sums of floats are rounded outwards, so sat proves nothing.")
    else:
        header.append("; sat: they differ. from_F_C says that feature F is in cell C or later.")
    for number, axis in enumerate(miter.space.axes):
        cells = ", ".join(ascii(str(axis.extent(1 << cell))) for cell in range(axis.size))
        header.append(f"; The cells of feature {number}, from 0: {cells}")
    goal = [f"(assert {apply('or', ways, 'false')})", "(check-sat)", ""]
    return "\n".join([*header, "(set-logic QF_LIA)", *script.cells(), *lines, *goal]), relaxed
