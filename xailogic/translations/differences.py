"""Search for the places where two models differ, one rule at a time, until none is left.

Without data, each rule is grown from a witness that `Miter` finds. With data, it is fitted to the
affected rows that are left, as long as that gives away nobody's values.
"""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xailogic.algorithms.covering.table import point_box
from xailogic.arrays import Ints
from xailogic.encode.knowledge import Box
from xailogic.errors import LimitError, ModelError
from xailogic.population.dummies import DummyGroup
from xailogic.population.population import SMALLEST_GROUP
from xailogic.solvers import isolate
from xailogic.solvers.deadline import Deadline
from xailogic.translations.disagreement_rules import DisagreementRule, Disagreements
from xailogic.translations.map import SIZE_LIMIT
from xailogic.translations.proofs.miter import Miter, in_box
from xailogic.translations.rounding.exact_sums import with_exact_sums
from xailogic.translations.translate import BuildRequest, build


@dataclass
class Differences:
    """What is known so far about where two models differ. It stays valid when time runs out."""

    miter: Miter
    everyone: Ints
    """The cells of each row of the data. It is empty without data."""
    affected: Ints
    """The cells of the rows on which the models differ."""
    groups: tuple[DummyGroup, ...] = ()
    """The groups of dummy columns that the data shows, which every witness keeps to."""
    rules: list[DisagreementRule] = field(default_factory=list)
    complete: bool = False
    """Whether the models are proved to agree outside the rules."""
    only_within_groups: bool = False
    """Whether that proof needs the groups, since the models differ on inputs that break them."""
    missing_compared: bool = False
    """Whether they also agree on missing values that both accept and that neither declares."""
    _follows_rows: bool = True

    def search(self, wanted: int, deadline: Deadline) -> None:
        """Add rules until there are `wanted`, or until it is proved that no difference is left."""
        with closing(Disagreements(self.miter)) as disagreements:
            while len(self.rules) < wanted and not self.complete:
                self._extend(disagreements, deadline, wanted)
                if not self.complete:
                    deadline.check()

    def compare_missing_values(self, deadline: Deadline) -> None:
        """Compare models that agree so far on every missing value that both accept.

        A difference there reopens the search, on the larger space.
        """
        wider = replace(self.miter, space=self.miter.space.with_missing)
        if wider.space != self.miter.space:
            found = isolate.run(_next_witness, wider, [], self.groups, deadline=deadline)
            if found.cells is not None:
                self.miter, self.complete = wider, False
                return
            self.only_within_groups |= found.needs_groups
        self.missing_compared = True

    def _extend(self, disagreements: Disagreements, deadline: Deadline, wanted: int) -> None:
        """Add one rule, or prove that there is no more to find."""
        boxes, uncovered = [rule.box for rule in self.rules], self._coverable()
        for box in boxes:
            uncovered = uncovered[~in_box(self.miter.space, uncovered, box)]
        # Finding a rule and widening it each get this share of the time that is left.
        share = 1 / (2 * min(4, wanted - len(boxes)))
        if len(uncovered) and self._follows_rows:
            fitted = disagreements.fitted(
                uncovered, deadline.share(2 * share), is_brief=wanted == 1
            )
            if fitted is not None and not self._singles_out_rows(fitted):
                self.rules.append(fitted)
                return
            self._follows_rows = False
        found = self._witness(boxes, deadline)
        if found.cells is None:
            self.complete, self.only_within_groups = True, found.needs_groups
            return
        rule = self._rule_around(disagreements, found.cells, deadline.share(share))
        self.rules.append(rule)

    def _coverable(self) -> Ints:
        """Return the affected rows that a rule could hold."""
        return self.affected

    def _witness(self, excluded: list[Box], deadline: Deadline) -> "Witness":
        """Find a difference outside some boxes, or prove that there is none."""
        return isolate.run(_next_witness, self.miter, excluded, self.groups, deadline=deadline)

    def _rule_around(
        self, disagreements: Disagreements, cells: Ints, deadline: Deadline
    ) -> DisagreementRule:
        """Return the rule that grows from one witness."""
        return disagreements.widened(point_box(cells), cells, deadline)

    def _singles_out_rows(self, rule: DisagreementRule) -> bool:
        """Return whether a rule that was grown around real rows could give away their values.

        A rule that is not fully widened is still the outline of its rows. One that is has only the
        models' own thresholds, but these can pin a feature down to a few people.
        """
        if not rule.widest:
            return self._rows_in(rule, self.everyone) < SMALLEST_GROUP
        return any(kept < SMALLEST_GROUP for kept in self._rows_per_condition(rule))

    def _rows_in(self, rule: DisagreementRule, rows: Ints) -> int:
        return int(in_box(self.miter.space, rows, rule.box).sum())

    def _rows_per_condition(self, rule: DisagreementRule) -> list[int]:
        """Return how many rows of the data meet each of a rule's conditions, taken alone."""
        return [
            int(in_box(self.miter.space, self.everyone, {feature: cells}).sum())
            for feature, cells in rule.box.items()
        ]


class Witness(NamedTuple):
    """What a search for one difference found."""

    cells: Ints | None
    """A witness, or `None` if it is proved that there is none."""
    needs_groups: bool = False
    """Whether there are witnesses that break a group of dummy columns."""


def _next_witness(miter: Miter, excluded: list[Box], groups: tuple[DummyGroup, ...]) -> Witness:
    """Look for a witness outside the excluded boxes that keeps to the groups of dummy columns."""
    grouped = replace(miter, groups=groups)
    sampled = grouped.sampled_witness(excluded) if groups else None
    if sampled is not None and miter.is_float32_safe(sampled):
        return Witness(sampled)
    cells = _any_witness(miter, excluded)
    if cells is None or grouped.keeps_to_groups(cells[None])[0]:
        return Witness(cells)
    return Witness(grouped.witness(excluded), needs_groups=True)


def _any_witness(miter: Miter, excluded: list[Box]) -> Ints | None:
    """Do what `Miter.witness` does, with quicker proofs if one model translates the other.

    A trained model is compared in two steps: its exact sums with the other model, in small lemmas,
    and then with its own float sums, which can differ from them only near ties.
    """
    trained, other = sorted(
        (miter.left, miter.right), key=lambda model: not model.inner.body.sums_floats
    )
    exact = Miter(with_exact_sums(trained), other, miter.space)
    if (
        exact.left.inner.body.sums_floats
        or other.inner.body.sums_floats
        or miter.sampled_witness() is not None
    ):
        return miter.witness(excluded)
    if not (
        exact.equal_piece_by_piece or _one_translates_the_other(exact) or exact.equal_by_sweeping
    ):
        return (miter if trained.inner.body.sums_floats else exact).witness(excluded)
    if not trained.inner.body.sums_floats:
        return None
    return Miter(trained, exact.left, miter.space, only_rounding=True).witness(excluded)


def _one_translates_the_other(miter: Miter) -> bool:
    """Return whether translating the smaller model again, with its proof, gives the larger one.

    Carries and padded layers have too little in common with their source for one miter to finish
    on wide gates. The proof in stages does finish.
    """
    source, target = sorted((miter.left, miter.right), key=lambda model: model.size)
    if target.language not in ("th-small", "th-unit", "bnn"):
        return False
    try:
        request = BuildRequest(target.language, min(SIZE_LIMIT, 4 * target.size + 1))
        again, _ = build(source, request)
    except (LimitError, ModelError):
        return False
    return Miter(again, target, miter.space).equal_piece_by_piece
