"""Minimum reasons (smallest AXps), by the implicit hitting set method.

A *reason* is a set of features whose values in a row rule out the `wanted` classes, and a
*contrast* is a set whose change can reach one. A `Hit` is a set of features with a lower bound on
the weight of every reason.

A reason shares a feature with every contrast. So a hitting set of the contrasts found so far is a
candidate, and the oracle either proves it a reason or returns a contrast that it misses. Once no
hitting set is lighter than the best reason, that reason is a minimum one. See Ignatiev, Previti,
Liffiton and Marques-Silva, "Smallest MUS extraction with minimal hitting set dualization", CP 2015.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import (
    AllContrasts,
    Classes,
    Empty,
    FeatureSet,
    Found,
    Hit,
    LightestReason,
    NearSearch,
    Region,
)
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

Refute = Callable[[FeatureSet], Found | Empty]
"""Returns a small contrast that avoids some features, or a proof that they are a reason."""


def minimum_reasons(
    problem: ExplanationProblem,
    wanted: Classes,
    reason: FeatureSet,
    allowed: FeatureSet,
    weights: Sequence[int],
    deadline: Deadline,
) -> Iterator[Hit]:
    """Yield reasons within `allowed`, none heavier than `reason`, each with a lower bound.

    The last one meets its bound, unless time ran out.
    """
    oracle, anywhere = problem.oracle, Region(problem.anchor)
    with closing(HittingSets(weights, problem.solver)) as hitting:
        contrasts = oracle.shortcut(AllContrasts(), anywhere, wanted, deadline)
        if contrasts is not None:
            for contrast in contrasts:
                hitting.add(contrast & allowed)
            hit = hitting.cheapest(deadline)
        else:
            hit = oracle.shortcut(LightestReason(allowed, weights), anywhere, wanted, deadline)
        if hit is None:
            refute = refuter(problem, wanted, allowed, deadline)
            yield from descend(hitting, refute, reason, deadline)
        else:
            yield Hit(min(reason, hit.chosen, key=hitting.weight), hit.bound)


def refuter(
    problem: ExplanationProblem, wanted: Classes, allowed: FeatureSet, deadline: Deadline
) -> Refute:
    """Build the test of a candidate reason. Its contrasts list only the `allowed` features."""
    oracle = problem.oracle

    def refute(kept: FeatureSet) -> Found | Empty:
        region = Region(problem.anchor, kept)
        answer = oracle.shortcut(NearSearch(), region, wanted, deadline)
        if answer is None:
            answer = oracle.find(region, wanted, deadline)
            if isinstance(answer, Found):
                answer = minimal_contrast(oracle, problem.anchor, wanted, answer, deadline)
        if isinstance(answer, Empty):
            return answer
        return Found(answer.point, answer.changed & allowed)

    return refute


def descend(
    hitting: HittingSets, refute: Refute, best: FeatureSet, deadline: Deadline
) -> Iterator[Hit]:
    """Yield the best reason and a lower bound after each candidate, until none is lighter."""
    bound = 0
    while bound < hitting.weight(best):
        hit = hitting.lighter_than(hitting.weight(best), deadline)
        if hit is None:
            break
        contrasts, reason = add_disjoint_contrasts(hitting, refute, hit.chosen, thorough=bound == 0)
        if reason is not None:
            best = min(best, reason, key=hitting.weight)
        # Every reason has a feature of each contrast, and these contrasts share none.
        packing_bound = sum(
            min((hitting.weights[feature] for feature in members(contrast)), default=0)
            for contrast in contrasts
        )
        bound = max(bound, hit.bound, packing_bound)
        yield Hit(best, bound)
    yield Hit(best, hitting.weight(best))


def add_disjoint_contrasts(
    hitting: HittingSets, refute: Refute, kept: FeatureSet, thorough: bool = False
) -> tuple[list[FeatureSet], FeatureSet | None]:
    """Find disjoint contrasts that a candidate misses, and add them to the sets to hit.

    Each contrast's features join the candidate, until it is a reason. Return the contrasts and that
    reason. Where the next hitting set is cheap to find, stop at the first contrast, with no reason,
    unless `thorough` is set.
    """
    contrasts: list[FeatureSet] = []
    while isinstance(answer := refute(kept), Found):
        hitting.add(answer.changed)
        contrasts.append(answer.changed)
        kept |= answer.changed
        if not answer.changed or (hitting.incremental and not thorough):
            return contrasts, None
    return contrasts, kept & answer.core
