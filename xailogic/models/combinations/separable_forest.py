"""The base of the forests whose inequalities reach solvers as separable relaxations.

A *way* to a class is a conjunction of inequalities between scores, which are called its *needs*. A
*separable relaxation* of a need asks that non-decreasing functions of a few sums of trees add up to
a level, and holds wherever the need does (see `separable.py`).
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property

from xailogic.models.body import BodyRules
from xailogic.models.combinations.encoding import Ladders
from xailogic.models.combinations.semantics import SeparableTerms
from xailogic.models.combinations.separable import Separable
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums import Inequality
from xailogic.models.sums.forest import Forest
from xailogic.models.sums.tree_sum import RULE_BITS, TERM_BITS


class SeparableForest(Forest):
    """A forest that gets its ASP rules and SMT terms from one method, `_relaxed`."""

    sums_floats = True

    @abstractmethod
    def _relaxed(self, inequality: Inequality, bits: int) -> Separable:
        """Work out the relaxation that `separable` caches."""

    @cached_property
    def _separables(self) -> dict[tuple[Inequality, int], Separable]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        """Leave the relaxations out of a pickle, since they hold local functions."""
        return {name: value for name, value in vars(self).items() if name != "_separables"}

    def separable(self, inequality: Inequality, bits: int) -> Separable:
        """Return an inequality's relaxation, in which each sum takes about `bits` bits."""
        if (inequality, bits) not in self._separables:
            self._separables[inequality, bits] = self._relaxed(inequality, bits)
        return self._separables[inequality, bits]

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """State the relaxed ways in ASP, with the means to exclude a spurious solution."""
        ways = self.ways(wanted)
        needs = {need: self.separable(need, RULE_BITS) for way in ways for need in way.needs}
        ladders = Ladders(self.trees, ways, needs)
        files = ("trees.lp", "staircase.lp", "combination.lp", "sums.lp")
        return BodyRules(
            files,
            ladders.facts,
            banded=True,
            refine=ladders.exclude_leaves,
            tighten=ladders.exclude_lower_sums,
        )

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Build, for each class, the SMT term that some way to it holds once it is relaxed."""
        writer, ways = SeparableTerms(terms, self.trees, inputs), defaultdict(list)
        possible = cache(lambda need: writer.possible(self.separable(need, TERM_BITS)))
        for label, needs in self.ways():
            ways[label].append(terms.all_of(list(map(possible, needs))))
        return {label: terms.any_of(way_terms) for label, way_terms in ways.items()}

    @property
    def terms_overlap(self) -> bool:
        return True
