"""Rules for a class: a few short rules that cover many of the population's rows of that class.

`algorithms/covering` finds them. This module chooses the rows and the cells, and words the answer.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from xailogic.algorithms.covering.coarse import CoarseJudge, coarsened
from xailogic.algorithms.covering.judges import Judge, OracleJudge
from xailogic.algorithms.covering.precise import PreciseSearch, check_precision
from xailogic.algorithms.covering.proved import ProvedSearch
from xailogic.algorithms.covering.selection import BoxSearch, cover
from xailogic.algorithms.covering.table import Table
from xailogic.algorithms.covering.wording import as_read, worded
from xailogic.algorithms.extremes import Extremes
from xailogic.answering import about_model, class_text, scope_of
from xailogic.arrays import Bools, Floats
from xailogic.backends.workspace import Workspace
from xailogic.display import counted
from xailogic.encode.knowledge import holds
from xailogic.errors import DataError, Disagreement, QueryError, Undecided
from xailogic.features.conditions import Condition
from xailogic.features.extents import plain
from xailogic.features.space import Space
from xailogic.linear.covering import LinearJudge, cut_at_quantiles
from xailogic.linear.extremes import LinearExtremes
from xailogic.linear.oracle import NAME
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.regression import Output
from xailogic.population.population import SMALLEST_GROUP, Population, needs_rows
from xailogic.questions.question import AboutModel, Essence
from xailogic.results import Status
from xailogic.results.rules import ClassRule, RulesResult, percent
from xailogic.solvers.deadline import Deadline

_SEARCH_SHARE = 0.8
"""The share of the time in which rules with exceptions are sought. The rest is for their ranges."""
_EFFORTS = {"paths": 5.0, "branch-and-bound": 1.0, NAME: 1.0}
"""The effort for proved rules on each of our own oracles. One tree's is by far the fastest."""
_SOLVER_EFFORT = 0.2
"""The effort on a general solver, such as clingo."""
_MANY_LEAVES = 25_000
"""With so many leaves, a quick look for a counterexample takes twice as long as with few."""
_RANGE_SECONDS = 0.1
"""How long each rule's range of probabilities is narrowed. Its bounds are proved at any moment."""
_RANGE_STEP = Decimal("0.001")
"""The bounds on a probability are rounded outwards to a multiple of this."""


@dataclass(frozen=True, kw_only=True)
class Rules(AboutModel[RulesResult]):
    """Asks for at most `limit` rules that cover many of the data's rows of the class `label`."""

    kind = "rules"
    relies_on_population = True

    label: Hashable
    limit: int = 10
    precision: float = 1

    def __post_init__(self) -> None:
        limit = self.limit
        if isinstance(limit, bool) or not isinstance(limit, int | np.integer) or limit < 1:
            raise QueryError(f"limit must be a whole number from 1, not {limit!r:.60}")
        check_precision(self.precision)

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        workspace.model.inner.class_index(self.label)
        _population(workspace)

    def essence(self, results: Sequence[RulesResult], complete: bool) -> Essence:
        # Each solver's counterexamples lead the search to other rules.
        return (results[0].rows_of_class,)

    def answer(self, workspace: Workspace, deadline: Deadline) -> RulesResult:
        model, population = workspace.model, _population(workspace)
        label, is_proof = model.inner.class_index(self.label), self.precision == 1
        workspace = workspace.keeping(population.dummy_groups)
        answer = about_model(
            RulesResult,
            workspace,
            label=model.classes[label],
            limit=int(self.limit),
            precision=float(self.precision),
        )
        points = population.points[_in_scope(workspace, population.points)]
        target = model.inner.decide(points) == label
        written, in_float32 = as_read(model.features, points)
        space = _space_for(workspace, written)
        table = Table(coarsened(space, written), written)
        search = self._search(workspace, space, table, target)
        boxes, final = cover(search, self.limit, deadline.share(1 if is_proof else _SEARCH_SHARE))

        outcome, rules = class_text(model, label), []
        float32_safe = in_float32 if is_proof else ()
        covered = np.zeros(len(table), dtype=bool)
        for place, box in enumerate(boxes):
            rule, rows = worded(
                table, box, target, population.decimals, outcome, float32_safe, population
            )
            if rule.rows < SMALLEST_GROUP:
                continue
            if rule.precision < self.precision:
                raise Disagreement("the search found a rule that the data's rows contradict")
            covered |= rows & target
            if is_proof:
                rules.append(replace(rule, proved=True))
                continue
            soon = deadline.share(1 / (len(boxes) - place)).within(_RANGE_SECONDS)
            when = [table.space.condition(feature, cells) for feature, cells in box.items()]
            bounds = _probability(workspace, space, when, label, soon)
            rules.append(replace(rule, probability=bounds))
        total, count = int(target.sum()), int(covered.sum())
        sentences = [self._summary(rules, count, total, outcome, final)]
        if left_out := len(population) - len(points):
            sentences.append(f"Outside the scope, and not counted: {counted(left_out, 'row')}.")
        return answer(
            Status.SOLVED if final else Status.FEASIBLE if rules else Status.UNKNOWN,
            holds=True if rules else False if final else None,
            summary=" ".join(sentences),
            scope=scope_of(workspace, space),
            outcome=outcome,
            label=model.classes[label],
            rules=rules,
            coverage=count / total if total else 0.0,
            rows_covered=count,
            rows_of_class=total,
            solver=_solver(workspace),
        )

    def _search(self, workspace: Workspace, space: Space, table: Table, target: Bools) -> BoxSearch:
        """Make the search for single rules. `space` has all the cells that a proof ranges over."""
        if self.precision < 1:
            return PreciseSearch(table, target, float(self.precision))
        judge = _judge(workspace, space, workspace.model.inner.class_index(self.label))
        if table.space != space:
            judge = CoarseJudge(judge, space, table.space)
        return ProvedSearch(table, target, [judge], effort=_effort(workspace))

    def _summary(
        self, rules: Sequence[ClassRule], covered: int, total: int, outcome: str, final: bool
    ) -> str:
        """Say how many of a class's `total` rows the rules cover, or why there is no rule."""
        rows = f"the {counted(total, 'row')} with {outcome}"
        if not total:
            return f"There is no rule to find: the model gives no row of the data {outcome}."
        if not rules and not final:
            return f"Time ran out before a rule was found for {rows}."
        if not rules:
            kind = "proved rule" if self.precision == 1 else "rule of that precision"
            return (
                f"No {kind} that covers at least {SMALLEST_GROUP} rows was found for {rows}."
                " A lower precision may give some."
            )
        verb = "covers" if len(rules) == 1 else "cover"
        text = f"{counted(len(rules), 'rule')} {verb} {covered:,} of {rows}"
        text += f" ({percent(covered / total)})."
        if self.precision == 1:
            text += " Each is proved for every instance that meets it."
        else:
            text += (
                " None is claimed for every instance: each has a precision of at least"
                f" {plain(float(self.precision))} on the data."
            )
        return text if final else f"{text} Time ran out, so better rules may have been missed."


def _population(workspace: Workspace) -> Population:
    """Return the population, which must still have its rows."""
    if workspace.population is None:
        raise QueryError("rules for a class are fitted to real rows: give the Explainer data")
    if not workspace.population.has_rows:
        raise DataError(needs_rows("finding rules for a class"))
    return workspace.population


def _in_scope(workspace: Workspace, points: Floats) -> Bools:
    """Mark the rows that keep to the knowledge, the dummy groups and a linear model's ranges."""
    marked = np.ones(len(points), dtype=bool)
    for group in workspace.dummies:
        marked &= group.holds(points)
    for constraint in workspace.constraints:
        marked &= [holds(constraint, point) for point in points]
    if isinstance(workspace, LinearWorkspace):
        least, most = workspace.form.ranges
        marked &= ~((points < least) | (points > most)).any(axis=1)
    return marked


def _space_for(workspace: Workspace, points: Floats) -> Space:
    """Return the cells for rules, which include the rows' missing values and unseen categories."""
    missing = np.flatnonzero(np.isnan(points).any(axis=0)).tolist()
    unseen_codes = [len(own.categories) or math.nan for own in workspace.model.features]
    unseen = np.flatnonzero((points == unseen_codes).any(axis=0)).tolist()
    space = workspace.space.refined((), missing, unseen)
    if isinstance(workspace, LinearWorkspace):
        return cut_at_quantiles(workspace, space, points)
    return space


def _judge(workspace: Workspace, space: Space, label: int) -> Judge:
    """Make the judge that finds the instances in a box which lack a class."""
    others = workspace.model.inner.classes_but(label)
    if isinstance(workspace, LinearWorkspace):
        return LinearJudge(workspace, space, others)
    return OracleJudge(workspace.oracle(space), others, workspace.unconstrained.oracle(space))


def _effort(workspace: Workspace) -> float:
    """Return the multiple of the usual effort that the search for a proved rule may spend.

    It is less where each question takes longer, so that all models take about the same time.
    """
    body = workspace.model.inner.tree_body
    leaves = 0 if body is None else len(body.trees.leaves)
    return _EFFORTS.get(_solver(workspace), _SOLVER_EFFORT) / (1 + leaves / _MANY_LEAVES)


def _solver(workspace: Workspace) -> str:
    """Return the name of what proves the rules, as results report it."""
    is_linear = isinstance(workspace, LinearWorkspace)
    return NAME if is_linear else workspace.oracle(workspace.space).name


def _probability(
    workspace: Workspace,
    space: Space,
    conditions: Sequence[Condition],
    label: int,
    deadline: Deadline,
) -> tuple[float, float] | None:
    """Bound a class's probability under some conditions, or return None if there is none."""
    model = workspace.model
    try:
        output = Output.of(model, model.classes[label])
        if isinstance(workspace, LinearWorkspace):
            low, high = LinearExtremes(workspace, output, space, conditions, ()).ends(deadline)
        else:
            low, high = Extremes(workspace, output, space, conditions).ends(deadline)
    except (QueryError, Undecided):
        return None
    least, most = Decimal(max(0.0, low.bound)), Decimal(min(1.0, high.bound))
    return (
        float(least.quantize(_RANGE_STEP, ROUND_FLOOR)),
        float(most.quantize(_RANGE_STEP, ROUND_CEILING)),
    )
