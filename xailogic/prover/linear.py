"""Gathering the evidence for an answer about a linear model of continuous features.

Examples come from the model's own search. A proof by multipliers is a branch and bound whose leaves
hold the duals of linear relaxations. They are found in floats, and kept only if the checker's exact
arithmetic accepts them.

A *way* is a set of inequalities on the scores which together give a wanted class. A *piece* is
an interval of one feature's values within one cell, and a *domain* lists the pieces of each
feature. The *band* is the bound on the source's rounding error, and a class is *certain* if it
holds throughout the band. A *mixture* is a solution of a relaxation: a weighted mean of some
instances.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_FLOOR
from fractions import Fraction
from typing import Any, cast

import numpy as np

from xailogic.arrays import Floats
from xailogic.backends.oracle import Found, pack
from xailogic.backends.workspace import Case, Workspace
from xailogic.certificates import verify
from xailogic.certificates.core.absences import Absence, NoInstance, NoPair
from xailogic.certificates.core.changes import Changes
from xailogic.certificates.core.claims import Claim as ReadClaim
from xailogic.certificates.core.claims import Instances, differing
from xailogic.certificates.core.constraints import Constraint, Relation, atoms, holds
from xailogic.certificates.core.distance import FAR
from xailogic.certificates.core.features import Condition
from xailogic.certificates.core.linear.claims import read_claim
from xailogic.certificates.core.linear.gains import is_lightest
from xailogic.certificates.core.linear.model import Lead, LinearModel
from xailogic.certificates.core.linear.multipliers import Problem
from xailogic.certificates.core.linear.pairs import Pairs
from xailogic.certificates.core.linear.pieces import Domain, halves, truths
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import Rejected, require
from xailogic.certificates.core.reasons import Reason
from xailogic.features.extents import Extent
from xailogic.features.floats import rounded
from xailogic.features.space import CellSet
from xailogic.linear.box import CERTAIN
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.pieces import Pieces, are_equal
from xailogic.linear.problem import Cost, cost_of_changes
from xailogic.linear.relaxation import Column, Mixture, Relaxation
from xailogic.linear.search import TOLERANCE, free_cost
from xailogic.linear.workspace import LinearCase, LinearWorkspace
from xailogic.models.linear import NumberType
from xailogic.models.model import Model
from xailogic.prover.examples import Finder, WithExamples
from xailogic.prover.splitting import Refuted, steps_for
from xailogic.prover.statements import Asked
from xailogic.results import Result
from xailogic.results.claims import Claim
from xailogic.solvers import Deadline

_LOWERINGS = 2 * TOLERANCE, 1e-4, 2e-3
"""The shares by which a bound on the distance may fall: for the search, and then for the band."""
_DIGITS = 6
"""An example tries to lie within so many digits of the bound that it shows to be widest."""


def proved_claim(
    source: Workspace | Model, result: Result, asked: Asked, deadline: Deadline
) -> Claim:
    """Return one result's claim with its evidence, or raise `Rejected`.

    The search finds a nearest change to within a tolerance, by which its bound may be lowered.
    """
    require(result.kind != "query", "a query about a linear model has no certificate")
    writer = _Writer(source, asked, deadline, result.scope.number_type)
    claim = result._claim(writer)
    if result.scope.number_type == "float32":
        claim["float32"] = True
    if "bound" in (claim["answer"] or ()) and claim["question"]["distance"] != "l0":
        answer = claim["answer"]
        for share in _LOWERINGS:
            with suppress(Rejected):
                return with_proofs(writer.whole, claim, deadline)
            bound = rounded(answer["bound"] * (1 - share), _DIGITS, ROUND_FLOOR)
            claim = {**claim, "answer": {**answer, "bound": bound}}
    return with_proofs(writer.whole, claim, deadline)


class _Writer(WithExamples):
    """Writes a claim over the ranges and the cells that the checker will give its row and rule."""

    _workspace_type = LinearWorkspace

    def __init__(
        self, source: Workspace | Model, asked: Asked, deadline: Deadline, number_type: NumberType
    ) -> None:
        super().__init__(source, asked, deadline)
        self.number_type = number_type
        self.whole = cast(LinearModel, self.checked)
        self.checked = self._around(())

    def _around(self, cuts: Sequence[Condition]) -> LinearModel:
        """Return the checker's model around the row, with these cuts and our number type."""
        model = self.whole.around(self.row or (), cuts)
        if self.number_type == "float32":
            model.kind = "float32"
        return model

    @property
    def _finder_type(self) -> type[Finder]:
        return _Finder

    def reason(
        self, rule: Mapping[int, Extent] | None, *, widest: bool = False, lightest: bool = False
    ) -> Claim:
        """Claim a reason. A bound at the end of a range is left out, since the scope has it."""
        ranges, cuts = cast(LinearModel, self.checked).ranges, []
        for feature, extent in (rule or {}).items():
            low, high = ranges.get(feature, (math.inf, -math.inf))
            ends = (end for interval in extent.intervals for end in interval)
            cuts.append(
                Condition(feature, tuple(end for end in ends if low <= end < high), False, False)
            )
        self.checked = self._around(cuts)
        return super().reason(rule, widest=widest, lightest=lightest)

    def nearest(
        self, changes: Mapping[str, Any] | None, distance: float | None, bound: float | None
    ) -> Claim:
        """Claim a nearest change. A safe radius has its instance a little beyond it."""
        if changes is not None and distance == bound:
            options, point = dict(self.options), np.array(self.row)
            for name, value in changes.items():
                point[self.checked.places[name]] = self._code(self.checked.places[name], value)
            question = Changes(ReadClaim(self.checked, super().nearest(None, None, None)))
            self.options, actual = options, question.distance.to(point)
            distance = max(actual, distance or 0.0)
        return super().nearest(changes, distance, bound)


class _Finder(Finder):
    """Finds examples whose class is certain. Its points are codes, and not cells."""

    def __init__(self, writer: WithExamples, claim: ReadClaim, case: Case) -> None:
        """Take the closed form, whatever the solver, with the band of the answer's number type."""
        assert isinstance(case, LinearCase) and isinstance(writer, _Writer)
        box = replace(case.box, number_type=writer.number_type)
        oracle = LinearOracle(box, case.anchor, case.closed_forms.shares)
        super().__init__(writer, claim, replace(case, closed_forms=oracle))

    def against_lighter(self, reason: Reason) -> list[Found]:
        """Find the examples against lighter reasons, unless a proof by gains needs none."""
        return [] if is_lightest(reason) else super().against_lighter(reason)

    def written(self, found: Found) -> dict[str, Any]:
        """Return an instance as a claim writes it: by the values that are not the row's."""
        point, writer = found.point, self.writer
        return {
            writer.names[f]: writer.value(f, point.item(f))
            for f in differing(self.claim.row, point)
        }

    def inside(self, box: Mapping[int, CellSet]) -> Found:
        """Find an instance in a box. A number that has left the rule stays close to its bound."""
        self.deadline.check()
        case, instances = cast(LinearCase, self.case), Instances(self.claim)
        problem = Problem(instances.none(Goal(self.wanted), dict(box)), self.claim)
        form = case.box.form
        ways = form.ways(self.wanted)
        for domain in filter(all, self._nearest_first(problem, box)):
            pieces = _as_arrays(domain)
            for place, (feature, code) in enumerate(zip(pieces.owner, pieces.low, strict=True)):
                pieces.place[place] = form.space.offsets[feature] + form.space.axes[feature].cell(
                    code
                )
            node = case.box.node._replace(pieces=pieces)
            point = case.box.first(node, ways, CERTAIN, case.anchor, self.deadline)
            if point is not None:
                return Found(point, pack(~are_equal(point, case.anchor)))
        raise Rejected("an example that it needs does not exist")

    def _nearest_first(self, problem: Problem, box: Mapping[int, CellSet]) -> Iterator[Domain]:
        """Yield ever larger parts of the domain, if a number is confined to a cell off the row."""
        domain, row = problem.domain, self.claim.row
        for feature in box.keys() & problem.model.ranges.keys():
            if len(domain[feature]) != 1 or box[feature] >> problem.home[feature] & 1:
                continue
            (piece,) = domain[feature]
            if piece.low < piece.high:
                edge = piece.low if piece.low > row[feature] else piece.high
                coarsest = math.floor(math.log10(piece.high - piece.low))
                for power in range(coarsest - _DIGITS, coarsest + 1):
                    ends = (round(edge + sign * 10.0**power, -power) for sign in (-1, 1))
                    yield [*domain[:feature], piece.within(*ends), *domain[feature + 1 :]]
        yield domain


def _as_arrays(domain: Domain) -> Pieces:
    """Return the checker's pieces as the search holds them. Each has its own position as place."""
    listed = [piece for pieces in domain for piece in pieces]
    owner = np.arange(len(domain)).repeat(list(map(len, domain)))
    low, high = np.array([(piece.low, piece.high) for piece in listed]).T.clip(-FAR, FAR)
    scale = np.array([0.0 if piece.places is None else 10.0**piece.places for piece in listed])
    return Pieces(len(domain), owner, low, high, scale, np.arange(len(listed)))


def with_proofs(model: LinearModel, claim: Claim, deadline: Deadline) -> Claim:
    """Return a claim with a proof of each of its absences, or raise `Rejected`."""
    read, proofs = read_claim(model, claim), {}
    for what, absence in verify.argue(read).absences.items():
        try:
            proofs[what] = _proof(read, absence, deadline)
        except Refuted:
            raise Rejected(
                f"{what} is false, or rests on an instance whose class is not certain"
            ) from None
    return {**claim, "proofs": proofs}


def _proof(claim: ReadClaim, absence: Absence, deadline: Deadline) -> dict[str, Any]:
    """Return a proof of one absence, in the form that suits its kind, or raise `Refuted`."""
    if isinstance(absence, NoPair):
        Pairs(absence).check()
        return {"form": "extremes"}
    if isinstance(absence, NoInstance):
        problem = Problem(absence, claim)
        ways = [list(_steps(problem, way, deadline)) for way in problem.ways]
        return {"form": "multipliers", "ways": ways}
    if claim.kind == "reason" and is_lightest(Reason(claim)):
        return {"form": "gains"}
    assert absence.problem is not None
    return {"form": "splits", "ways": steps_for(absence.problem, deadline)}


def _steps(problem: Problem, way: Sequence[Lead], deadline: Deadline) -> Iterator[Any]:
    """Yield the steps of a proof by multipliers, or raise `Refuted`."""
    waiting = [problem.domain]
    while waiting:
        deadline.check()
        domain = waiting.pop()
        if problem.is_excluded(domain):
            yield "excluded"
            continue
        relaxed = _Relaxed(problem, way, domain)
        mixture = relaxed.solve(np.zeros(len(relaxed.sizes)), relaxed.cutoff, with_cost=True)
        is_beyond = relaxed.bound >= relaxed.cutoff
        if is_beyond and problem.best(way, domain, list(map(Fraction, relaxed.duals))) < 0:
            yield relaxed.duals
            continue
        mixture = mixture or Mixture([relaxed.column], np.ones(1), np.zeros(0), False)
        for feature, cut in _splits(problem, domain, relaxed.pieces, mixture):
            parts = halves(domain, feature, cut)
            if all(part[feature] for part in parts):
                break
        else:
            raise Refuted([])
        yield {"feature": problem.model.features[feature].name, "cut": cut}
        waiting += parts[::-1]


class _Relaxed(Relaxation):
    """The relaxation of a domain, which keeps the multipliers that took its bound to the cutoff."""

    def __init__(self, problem: Problem, way: Sequence[Lead], domain: Domain) -> None:
        pieces = _as_arrays(domain)
        listed = [(feature, piece) for feature, allowed in enumerate(domain) for piece in allowed]
        lines = np.array([problem.lines(way, *entry) for entry in listed], float).reshape(
            len(listed), -1, 2
        )
        cost, self.cutoff = free_cost(np.zeros(len(domain))), math.inf
        if problem.ball is not None and problem.norm != "linf":
            row, weights = problem.ball.distance.row, problem.ball.distance.weights
            is_home = np.array([piece.cell == problem.home[feature] for feature, piece in listed])
            pieces.low[is_home] = pieces.high[is_home] = row[pieces.owner[is_home]]
            is_number = np.isfinite(row) & [
                feature.kind != "categorical" for feature in problem.model.features
            ]
            if problem.norm == "l0":
                cost = cost_of_changes(row, weights)
            else:
                power = 2 if problem.norm == "l2" else 1
                cost = Cost(row, is_number, weights, np.zeros(len(row)), power)
            self.cutoff = float(problem.budget) * (1 + 1e-12) + 1e-300
        super().__init__(
            pieces, lines[..., 0], lines[..., 1], np.array(problem.offsets(way), float), cost
        )
        self.duals: list[float] = []

    def _best_column(self, multipliers: Floats, with_cost: bool) -> Column:
        """Choose the best column, and note the multipliers while the bound is under the cutoff."""
        if self.bound < self.cutoff:
            self.duals = [*(multipliers / self.sizes).tolist(), float(with_cost)]
        self.column = super()._best_column(multipliers, with_cost)
        return self.column


def _splits(
    problem: Problem, domain: Domain, pieces: Pieces, mixture: Mixture
) -> Iterator[tuple[int, float]]:
    """Yield features with cuts that may rule a mixture out, the most promising first."""
    chosen = np.array([column.chosen for column in mixture.columns])
    means = mixture.shares @ np.array([column.codes for column in mixture.columns])
    point = np.where(np.isnan(pieces.low[chosen[0]]), math.nan, means)
    for feature in np.flatnonzero(np.ptp(chosen, axis=0)).tolist():
        yield feature, float(np.nanmin(pieces.high[chosen[:, feature]]))
    for constraint in problem.constraints:
        if not holds(constraint, point):
            yield from _deciding(constraint, domain)
    steps = means * pieces.scale[chosen[0]]
    is_off_grid = abs(steps - steps.round()) > 1e-9
    for feature in sorted(
        np.flatnonzero(is_off_grid).tolist(), key=lambda f: pieces.scale[chosen[0, f]]
    ):
        yield feature, means.item(feature)
    low, high = np.nan_to_num(pieces.low[chosen[0]]), np.nan_to_num(pieces.high[chosen[0]])
    bulges = {
        feature: curve.bulge(low[feature], high[feature])
        * float(max(map(abs, problem.model.slopes[feature].weights)))
        for feature, curve in problem.model.curves.items()
        if curve.steps and low[feature] < high[feature] and problem.bends_matter(feature)
    }
    for feature in sorted(bulges, key=bulges.__getitem__, reverse=True):
        if bulges[feature] > 1e-12:
            yield feature, float(low[feature] + high[feature]) / 2


def _deciding(constraint: Constraint, domain: Domain) -> Iterator[tuple[int, float]]:
    """Yield splits that bring the undecided atoms of a constraint nearer to being decided."""
    for atom in atoms([constraint]):
        if len(truths(atom, domain)) < 2:
            continue
        if not isinstance(atom, Relation):
            last_present = max(p.high for p in domain[atom.feature] if not math.isnan(p.high))
            yield from ((atom.feature, cut) for cut in (*atom.cuts, last_present))
            continue
        for feature, _ in atom.terms:
            ends = [end for piece in domain[feature] for end in piece[1:3] if not math.isnan(end)]
            is_whole = all(piece.places == 0 for piece in domain[feature])
            yield feature, max(ends)
            if is_whole:
                yield feature, min(ends) / 2 + max(ends) / 2
