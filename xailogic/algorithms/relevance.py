"""Relevant features, which are in some minimal reason, and necessary ones, which are in all.

Both notions are from Huang, Cooper, Morgado, Planes and Marques-Silva, "Feature necessity and
relevancy in ML classifier explanations", TACAS 2023.

A *reason* (AXp) is a set of features whose values fix a row's class, and a *contrast* (CXp) is a
set whose change can alter it. These are the two *sides*, and a `Duality` holds the minimal sets of
each that are known so far.

A feature is in some minimal reason exactly when it is in some minimal contrast, so every
explanation of either side proves its features relevant. The search first enumerates explanations
that favour features not yet seen. Irrelevance is proved by finishing that enumeration, or, where
the model allows it, by a targeted search for each feature that is left (`contrast_search.py`).
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import reduce
from operator import or_
from typing import NamedTuple

from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.enumeration import all_features
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.backends.oracle import FeatureSet, Found, Region
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline, OutOfTime

_PATIENCE = 40
"""After this many explanations in a row with no new feature, the targeted searches take over."""

ContrastSearch = Callable[[Duality, int, Deadline], Iterator[FeatureSet]]
"""Yields new minimal contrasts, of which one contains a given feature if any contrast does.

The caller records each contrast in the `Duality` before it asks for the next.
"""


class Decided(NamedTuple):
    """The features that have a property, as far as time allowed."""

    proved: FeatureSet
    undecided: FeatureSet
    """The features that were still open when time ran out."""


def necessary_features(problem: ExplanationProblem, deadline: Deadline) -> Decided:
    """Find the features in every minimal reason: those whose change alone can change the class."""
    undecided = problem.everything if problem.has_knowledge else mask_of(problem.order)
    proved = 0
    with suppress(OutOfTime):
        for feature in members(undecided):
            region = Region(problem.anchor, kept=problem.everything ^ (1 << feature))
            if isinstance(problem.oracle.find(region, problem.others, deadline), Found):
                proved |= 1 << feature
            undecided ^= 1 << feature
    return Decided(proved, undecided)


def relevant_features(
    problem: ExplanationProblem, deadline: Deadline, search: ContrastSearch | None = None
) -> Decided:
    """Find the features that are in some minimal reason.

    Without a targeted `search`, an irrelevant feature takes a whole enumeration to prove.
    """
    with closing(all_features(problem)) as duality:
        irrelevant = 0
        with suppress(OutOfTime):
            if _enumerate(duality, deadline, patient=search is None):
                irrelevant = duality.universe & ~_seen(duality)
            elif search is not None:
                for feature in _irrelevant(duality, search, deadline):
                    irrelevant |= 1 << feature
        proved = _seen(duality)
        return Decided(proved, duality.universe & ~proved & ~irrelevant)


def _seen(duality: Duality) -> FeatureSet:
    """Return the features that are in some known explanation."""
    return reduce(or_, (features for side in duality.minimal for features in side.sets), 0)


def _enumerate(duality: Duality, deadline: Deadline, patient: bool) -> bool:
    """Enumerate contrasts and reasons by turns, and say whether every relevant feature was seen.

    Unless `patient`, stop once new features have ceased to turn up.
    """
    seen, stalled, side = 0, 0, Side.CONTRAST
    while seen != duality.universe:
        if stalled >= _PATIENCE and not patient:
            return False
        # Deletion keeps what it tries last, and contrasts are shrunk in the reverse order.
        duality.order.sort(key=lambda feature: seen >> feature & 1, reverse=side is Side.REASON)
        if duality.all_contrasts or not duality.step(side, deadline):
            break
        before, seen = seen, _seen(duality)
        if duality.minimal[side].sets:
            newest = duality.minimal[side].sets[-1]
            while duality.exchange(side, newest, duality.universe & ~seen, deadline):
                seen = _seen(duality)
        side = side.other
        stalled = stalled + 1 if seen == before else 0
    return True


def _irrelevant(duality: Duality, search: ContrastSearch, deadline: Deadline) -> Iterator[int]:
    """Yield each unseen feature whose targeted search ends with no contrast that contains it.

    The searches take turns, so that one hard feature does not leave the others undecided.
    """
    contrasts, unseen = duality.minimal[Side.CONTRAST], duality.universe & ~_seen(duality)
    turns = deque((feature, search(duality, feature, deadline)) for feature in members(unseen))
    while turns:
        feature, contrast_iterator = turns.popleft()
        if contrasts.count(feature):
            continue
        if (contrast := next(contrast_iterator, None)) is None:
            yield feature
        else:
            duality.record(Side.CONTRAST, contrast)
            turns.append((feature, contrast_iterator))
