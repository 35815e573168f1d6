"""`equivalent`: a proof that two models always agree, or rules that say where they do not."""

import math
import numbers
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.arrays import Ints
from xailogic.encode.knowledge import Box
from xailogic.errors import LimitError, ModelError, QueryError
from xailogic.features.extents import Extent, plain
from xailogic.models.alignment import aligned, feature_places
from xailogic.models.model import Model
from xailogic.models.terms import Terms
from xailogic.population.lookalikes import lifelike
from xailogic.population.population import Population
from xailogic.results import EquivalenceResult, Status
from xailogic.scope import Scope
from xailogic.solvers import isolate
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.affected_rows import AffectedRows, cells_of
from xailogic.translations.disagreement_rules import (
    Covering,
    DisagreementRule,
    Disagreements,
    point_box,
)
from xailogic.translations.map import SIZE_LIMIT
from xailogic.translations.proofs.miter import Miter, in_box
from xailogic.translations.proofs.smt import Script, apply
from xailogic.translations.rounding.exact_sums import with_exact_sums
from xailogic.translations.translate import BuildRequest, build, check_model


def equivalent(
    a: Model, b: Model, time_limit: float | None = 60, *, regions: int = 1, data: Any = None
) -> EquivalenceResult:
    """Whether two models give the same label on every input that both predict on.

    If not, `details["where"]` has up to `regions` rules on all of which they differ, and
    `witnesses` has a row in each. `rule` is the first of those. With `data`, the rules are those
    that cover the most of its `details["rows affected"]`, and no witness is one of its rows.
    """
    started, deadline = time.perf_counter(), Deadline.after(time_limit)
    if not isinstance(regions, numbers.Integral) or regions < 1:
        raise QueryError(f"regions must be a positive whole number, not {regions!r}")
    findings = _Findings.before_search(a, b, data)
    with suppress(OutOfTime):
        findings.search(int(regions), deadline)
        if not findings.rules:
            findings.try_gaps(deadline.within(max(10, 2 * (time.perf_counter() - started))))
            findings.search(int(regions), deadline)
    return replace(findings.result(), seconds=time.perf_counter() - started)


def _miter(a: Model, b: Model) -> Miter:
    check_model(a)
    check_model(b)
    if not any(label in b.classes for label in a.classes):
        raise ModelError(
            f"the models have no class in common: {list(a.classes)} and {list(b.classes)}"
        )
    return Miter(*aligned(a, b))


@dataclass
class _Findings:
    """What is known so far, which stands when time runs out."""

    miter: Miter
    population: Population | None
    everyone: Ints
    """The cells of the data's rows."""
    affected: Ints
    """Those on which the models differ."""
    counted: dict[str, Any]
    rules: list[DisagreementRule]
    complete: bool = False
    """Whether the models are proved to agree outside the rules."""
    gaps_agree: bool = False
    """Whether they agree too on missing values that both accept, and that are no feature's cell."""
    most_rows: bool = True
    """Whether each rule is proved to cover the most rows that those before it left."""

    @classmethod
    def before_search(cls, a: Model, b: Model, data: Any) -> "_Findings":
        miter = _miter(a, b)
        if data is None:
            nobody = np.zeros((0, len(miter.space)), dtype=np.int64)
            return cls(miter, None, nobody, nobody, {}, [])
        rows = AffectedRows(data, a, b)
        population = rows.population(miter.left.features, feature_places(a, b))
        gaps = np.flatnonzero(np.isnan(population.points).any(axis=0)).tolist()
        miter = replace(miter, space=miter.space.refined(missing=gaps))
        cells = cells_of(miter.space, population.points)
        affected = cells[rows.differing & miter.differ_at(cells)]
        return cls(miter, population, cells, affected, population.affected(rows.differing), [])

    def search(self, wanted: int, deadline: Deadline) -> None:
        with closing(Disagreements(self.miter)) as disagreements:
            while len(self.rules) < wanted and not self.complete:
                self._extend(disagreements, deadline, wanted)

    def _extend(self, disagreements: Disagreements, deadline: Deadline, wanted: int) -> None:
        """Add one rule, or prove that there is no more to find."""
        boxes, left = [rule.box for rule in self.rules], self.affected
        for box in boxes:
            left = left[~in_box(self.miter.space, left, box)]

        def share() -> Deadline:
            return deadline.share(1 / (2 * min(4, wanted - len(boxes))))

        if len(left):
            covering = Covering(disagreements, left, share())
            starts = covering.best()
            self.most_rows &= covering.optimal
        elif (found := isolate.run(_witness, self.miter, boxes, deadline=deadline)) is None:
            self.complete = True
            return
        else:
            starts = [(point_box(found), found)]
        soon = share()
        rules = [disagreements.widened(box, anchor, soon) for box, anchor in starts]
        self.rules.append(max(rules, key=lambda rule: self._merit(rule, left)))
        deadline.check()

    def _merit(self, rule: DisagreementRule, left: Ints) -> tuple[int, bool, float]:
        """Its rows, and then its width: the product of its conditions' shares of the data."""
        space, everyone = self.miter.space, self.everyone
        kept = (in_box(space, everyone, dict([limit])).sum() for limit in rule.box.items())
        width = sum(math.log((1 + count) / (1 + len(everyone))) for count in kept)
        return int(in_box(space, left, rule.box).sum()), rule.widest, width

    def try_gaps(self, deadline: Deadline) -> None:
        """For models that agree on their own cells. A difference here reopens the search."""
        gapped = replace(self.miter, space=self.miter.space.gapped)
        same = gapped.space == self.miter.space
        self.gaps_agree = same or isolate.run(_witness, gapped, [], deadline=deadline) is None
        if not self.gaps_agree:
            self.miter, self.complete = gapped, False

    def result(self) -> EquivalenceResult:
        differ = bool(self.rules or self.counted.get("rows_affected"))
        result = EquivalenceResult(
            "equivalence",
            Status.SOLVED if differ or self.complete else Status.UNKNOWN,
            False if differ else self.complete or None,
            names=tuple(self.miter.left.columns.names),
            scope=self._scope(),
            # Two copies of one ensemble are compared as they stand.
            solver="auto" if self.miter.same_arithmetic else "z3",
            **self.counted,
        )
        if differ:
            return self._with_rules(result)
        if not self.complete:
            return replace(
                result, summary="Time ran out: no difference was found, and none is ruled out."
            )
        if self.gaps_agree:
            return replace(result, summary="The models are equivalent: proved for every input.")
        summary = "The models are equivalent: proved for every input with no undeclared gap."
        return replace(result, summary=summary)

    def _scope(self) -> Scope:
        miter = self.miter
        read = np.union1d(miter.left.features_read, miter.right.features_read)
        return Scope.of(miter.space.gapped if self.gaps_agree else miter.space, read.tolist())

    def _with_rules(self, result: EquivalenceResult) -> EquivalenceResult:
        space, models = self.miter.space, (self.miter.left, self.miter.right)
        where, extents, witnesses, changes = {}, [], [], []
        for rule in self.rules:
            point = space.point(rule.anchor)[None]
            changes.append([plain(model.classes[model.decide(point)[0]]) for model in models])
            extents.append({f: space.axes[f].extent(rule.box[f]) for f in sorted(rule.box)})
            witness = self._witness_in(rule)
            witnesses += [] if witness is None else [witness]
            texts = [self._describe(f, extent, witness) for f, extent in extents[-1].items()]
            where[" and ".join(texts) or "everywhere"] = " becomes ".join(changes[-1])
        details: dict[str, Any] = {"where": where}
        if self.population is not None:
            covered = [in_box(space, self.affected, rule.box) for rule in self.rules]
            details["rows_covered"] = [int(rows.sum()) for rows in covered]
        if self.complete and len(self.affected) == self.counted.get("rows_affected", 0):
            details["elsewhere"] = "they agree"
        first = extents[0] if extents else {}
        return replace(
            result,
            summary=" ".join(self._sentences(changes, witnesses)),
            witnesses=witnesses,
            features=tuple(result.names[index] for index in first),
            indices=tuple(first),
            rule=tuple(first.values()),
            **details,
        )

    def _describe(self, feature: int, extent: Extent, witness: list[Any] | None) -> str:
        decimals = self.population.decimals[feature] if self.population else None
        return extent.describe(witness and witness[feature], decimals)

    def _witness_in(self, rule: DisagreementRule) -> list[Any] | None:
        space = self.miter.space
        if self.population is None:
            return space.values(rule.anchor)
        if (point := lifelike(space, rule.box, self.population)) is None:
            return None
        return [axis.feature.decode(code) for axis, code in zip(space.axes, point, strict=True)]

    def _sentences(self, changes: list[list[str]], witnesses: list[list[Any]]) -> Iterator[str]:
        if self.population is None:
            first, second = changes[0]
            yield f"The models differ: on the witness the first gives {first}, the second {second}."
        elif count := self.counted["rows affected"]:
            yield f"The models differ on {count:,} of the data's {len(self.population):,} rows."
        else:
            yield f"The models differ, but on none of the data's {len(self.population):,} rows."
        if not self.most_rows:
            yield "Other rules may cover more of them."
        if not all(rule.widest for rule in self.rules):
            yield "Time ran out, so a rule may not be the widest."
        if len(witnesses) < len(self.rules):
            yield "A rule has no witness if only the data's own rows were found in it."
        portable = self.miter.space.holding(self.miter.space.portable)
        anchored = self.population is None
        boxes = [point_box(rule.anchor) if anchored else rule.box for rule in self.rules]
        if any(not cells & portable.get(f, -1) for box in boxes for f, cells in box.items()):
            yield "A witness needs all its digits, and float64: no number nearby will do."


def _witness(miter: Miter, excluded: list[Box]) -> Ints | None:
    """As `Miter.witness`, with quicker proofs where one model is a translation of the other."""
    trained, other = sorted((miter.left, miter.right), key=lambda m: not m.body.sums_floats)
    exact = Miter(with_exact_sums(trained), other, miter.space)
    if exact.left.body.sums_floats or other.body.sums_floats or miter.sampled_witness() is not None:
        return miter.witness(excluded)
    if not (exact.equal_piece_by_piece or _one_translates_the_other(exact)):
        return (miter if trained.body.sums_floats else exact).witness(excluded)
    if not trained.body.sums_floats:
        return None
    return Miter(trained, exact.left, miter.space, only_rounding=True).witness(excluded)


def _one_translates_the_other(miter: Miter) -> bool:
    """Whether translating the smaller model, with its proof in stages, gives the larger.

    Carries and padded layers leave one miter too little in common to finish on wide gates.
    """
    source, target = sorted((miter.left, miter.right), key=lambda model: model.size)
    if target.language not in ("th-small", "th-unit", "bnn"):
        return False
    try:
        again, _ = build(
            source, BuildRequest(target.language, min(SIZE_LIMIT, 4 * target.size + 1))
        )
    except (LimitError, ModelError):
        return False
    return Miter(again, target, miter.space).equal_piece_by_piece


def smtlib(a: Model, b: Model) -> tuple[str, bool]:
    """A problem in standard QF_LIA that is unsatisfiable if the models are equivalent.

    Also returns whether it is a relaxation, which can be satisfiable through rounding alone.
    """
    miter = _miter(a, b)
    lines: list[str] = []
    classes, relaxed = [], False
    for prefix, model in (("a", miter.left), ("b", miter.right)):
        # Each model has its own terms, so that the file's reader does all of the comparing.
        terms = Terms(miter.space)
        script, roots = Script(terms, prefix), model.class_terms(terms, staircase=True)
        lines += script.define(roots)
        classes.append(list(map(script.name, roots)))
        relaxed |= model.body.terms_overlap
    ways = [f"(and {classes[0][k]} {classes[1][j]})" for k, j in np.argwhere(miter.clashes)]
    header = ["; unsat: the two models give the same class on every input."]
    if relaxed:
        header.append("; A relaxation: sums of floats are rounded outwards, so sat proves nothing.")
    else:
        header.append("; sat: they differ. from_F_C says that feature F is in cell C or later.")
    for number, axis in enumerate(miter.space.axes):
        cells = ", ".join(ascii(str(axis.extent(1 << cell))) for cell in range(axis.size))
        header.append(f"; The cells of feature {number}, from 0: {cells}")
    goal = [f"(assert {apply('or', ways, 'false')})", "(check-sat)", ""]
    return "\n".join([*header, "(set-logic QF_LIA)", *script.cells(), *lines, *goal]), relaxed
