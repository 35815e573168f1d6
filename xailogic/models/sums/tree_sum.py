"""Sums of trees as linear constraints over their leaves, for ASP and for SMT solvers.

A *way* to a class is a conjunction of inequalities between scores, which are called its *needs*. A
`Comparison` is one need in integer weights. If the weights are rounded, it has a *rounding band* of
sums so near a tie that only the model's own arithmetic can tell. A *staircase* is the order
encoding of one tree's leaf weights (see `staircase.py`).
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

from xailogic.arrays import Array, Ints
from xailogic.features.conditions import Truth
from xailogic.models.body import BodyRules
from xailogic.models.facts.weighted_sums import sum_facts
from xailogic.models.semantics.boolean_circuit import FALSE
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums.forest import Forest
from xailogic.models.sums.inequalities import Comparison, Inequality, Way
from xailogic.models.sums.staircase import Staircases
from xailogic.models.trees import Trees
from xailogic.models.trees.tree_body import value_terms
from xailogic.solvers.interface import Session

RULE_BITS = 22
"""The precision of rounded sums in ASP. More bits narrow the rounding band and enlarge a CNF."""
TERM_BITS = 29
"""Their precision in SMT terms: the most that Z3's pseudo-Boolean constraints take."""


class TreeSum(Forest):
    """A forest whose scores are sums of leaves, so that its inequalities are linear."""

    @abstractmethod
    def comparison(self, inequality: Inequality, bits: int) -> Comparison:
        """Convert an inequality to integers.

        If the weights must be rounded, they are scaled so that their sums take about `bits` bits.
        """

    @abstractmethod
    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        """Tell whether an inequality's own trees make it fail, whatever the other trees give."""

    def comparisons(self, ways: Iterable[Way], bits: int) -> dict[Inequality, Comparison]:
        """Convert each inequality of some ways. `rules` numbers its sums in this order."""
        needed = dict.fromkeys(need for way in ways for need in way.needs)
        return {need: self.comparison(need, bits) for need in needed}

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """State the ways to the wanted classes in ASP, with one integer sum for each need."""
        ways = self.ways(wanted)
        comparisons = self.comparisons(ways, RULE_BITS)
        return BodyRules(
            ("trees.lp", "staircase.lp", "sums.lp"),
            partial(self._rule_facts, ways, comparisons),
            any(comparison.bound < comparison.sure for comparison in comparisons.values()),
            partial(self._exclude_leaves, ways, comparisons),
        )

    def _rule_facts(
        self, ways: list[Way], comparisons: Mapping[Inequality, Comparison]
    ) -> Iterator[str]:
        """Yield the facts of the trees, of each comparison's sum, and of the ways."""
        yield from self.trees.facts()
        staircases = Staircases(self.trees)
        for number, comparison in enumerate(comparisons.values()):
            steps, floor = staircases.steps(comparison.trees, comparison.weights)
            yield from staircases.new_facts()
            yield from sum_facts(number, steps, comparison.bound - floor)
        yield from way_facts(ways, {need: [number] for number, need in enumerate(comparisons)})

    def _exclude_leaves(
        self,
        ways: list[Way],
        comparisons: Mapping[Inequality, Comparison],
        session: Session,
        point: str,
        truth: Truth,
        claimed: Collection[int],
    ) -> None:
        """Rule out a point that the rounded sums gave a wrong class. See `BodyRules.refine`.

        For each way to a claimed class, add a clause that bars it at these leaves. The clause names
        only the trees of an inequality that is broken, so it rules out other points as well.
        """
        leaves = self.trees.reach(truth)[0]
        takes, reach = session.atoms("xl_takes", 2), session.atoms("xl_reach", 2)
        for number, (label, needs) in enumerate(ways):
            if label in claimed and (point, number) in takes:
                # Take the first broken inequality's leaves, or all if none is surely broken.
                broken = (leaves[comparisons[n].trees] for n in needs if self.breaks(n, leaves))
                reached = [reach[point, leaf] for leaf in next(broken, leaves).tolist()]
                session.add_clause([-takes[point, number], *(-atom for atom in reached)])


def way_facts(ways: Sequence[Way], sums: Mapping[Inequality, Sequence[object]]) -> Iterator[str]:
    """Yield the ways as facts, given the names of the sums that stand for each inequality."""
    for number, (label, needs) in enumerate(ways):
        yield f"xl_way({number},{label})."
        yield from (f"xl_needs({number},{name})." for need in needs for name in sums[need])


def sum_term(
    terms: Terms, trees: Trees, values: Array, bound: int, inputs: Sequence[int], staircase: bool
) -> int:
    """Build a term that holds where the reached leaves' values add up to at least `bound`."""
    if staircase:
        steps, floor = value_steps(terms, trees, values, inputs)
        return terms.at_least(steps, bound - floor)
    by_tree = value_terms(terms, trees, values, inputs)
    return terms.at_least(
        [pair for term_by_value in by_tree for pair in term_by_value.items()], bound
    )


def value_steps(
    terms: Terms, trees: Trees, values: Array, inputs: Sequence[int]
) -> tuple[list[tuple[int, int]], int]:
    """Write the trees' values as staircases of terms. See `staircase.py`.

    Return the steps as (rise, term), and the sum of the trees' lowest values.
    """
    steps, floor = [], 0
    for term_by_value in value_terms(terms, trees, values, inputs):
        heights, reached = sorted(term_by_value, reverse=True), FALSE
        for height, lower in pairwise(heights):
            reached = terms.any_of((reached, term_by_value[height]))
            steps.append((height - lower, reached))
        floor += heights[-1]
    return steps, floor
