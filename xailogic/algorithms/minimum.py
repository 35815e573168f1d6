"""Minimum reasons (smallest AXps), by implicit hitting sets.

A reason meets every contrast. So a lightest hitting set of the contrasts found so far is either a
minimum reason, or leaves room for another contrast. That is counterexample-guided abstraction
refinement (CEGAR).
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import Classes, Empty, FeatureSet, Found, Hit, Region
from xailogic.backends.workspace import Case
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

Refute = Callable[[FeatureSet], Found | Empty]
"""Gives a small contrast that keeps some features, or a proof that they are a reason."""


def minimum_reasons(
    case: Case,
    wanted: Classes,
    reason: FeatureSet,
    allowed: FeatureSet,
    weights: Sequence[int],
    deadline: Deadline,
) -> Iterator[Hit]:
    """Sufficient reasons within `allowed`, none dearer than `reason`, each with a lower bound.

    The last meets its bound, unless time ran out.
    """
    oracle = case.oracle
    with closing(HittingSets(weights, case.workspace.solver)) as hitting:
        if (contrasts := oracle.contrasts(Region(case.cells), wanted)) is not None:
            for contrast in contrasts:
                hitting.add(contrast & allowed)
            hit = hitting.cheapest(deadline)
        else:
            hit = oracle.lightest_reason(case.cells, wanted, allowed, weights, deadline)
        if hit is None:
            yield from descend(hitting, refuter(case, wanted, allowed, deadline), reason, deadline)
        else:
            yield Hit(min(reason, hit.chosen, key=hitting.weight), hit.bound)


def refuter(case: Case, wanted: Classes, allowed: FeatureSet, deadline: Deadline) -> Refute:
    """Its contrasts list only the allowed features among their changes."""
    oracle = case.oracle

    def refute(kept: FeatureSet) -> Found | Empty:
        region = Region(case.cells, kept)
        if (answer := oracle.find_near(region, wanted, deadline)) is None:
            answer = oracle.find(region, wanted, deadline)
            if isinstance(answer, Found):
                answer = minimal_contrast(oracle, case.cells, wanted, answer, deadline)
        return (
            answer if isinstance(answer, Empty) else Found(answer.cells, answer.changed & allowed)
        )

    return refute


def descend(
    hitting: HittingSets, refute: Refute, best: FeatureSet, deadline: Deadline
) -> Iterator[Hit]:
    """Ever lighter reasons from `best` on, until no hitting set is lighter."""
    bound = 0
    while bound < (ceiling := hitting.weight(best)):
        if (hit := hitting.lighter_than(ceiling, deadline)) is None:
            break
        # Disjoint contrasts give the first bound.
        contrasts, reason = refine(hitting, refute, hit.chosen, thorough=not bound)
        if reason is not None:
            best = min(best, reason, key=hitting.weight)
        weights = (min((hitting.weights[f] for f in members(c)), default=0) for c in contrasts)
        bound = max(bound, hit.bound, sum(weights))
        yield Hit(best, bound)
    yield Hit(best, hitting.weight(best))


def refine(
    hitting: HittingSets, refute: Refute, kept: FeatureSet, thorough: bool = False
) -> tuple[list[FeatureSet], FeatureSet | None]:
    """Add disjoint contrasts that some features miss. Also gives a reason, if it comes to one.

    One contrast is enough where the next hitting set is cheap, unless it is to be `thorough`.
    """
    contrasts: list[FeatureSet] = []
    while isinstance(answer := refute(kept), Found):
        hitting.add(answer.changed)
        contrasts.append(answer.changed)
        kept |= answer.changed
        if not answer.changed or (hitting.incremental and not thorough):
            return contrasts, None
    return contrasts, kept & answer.core
