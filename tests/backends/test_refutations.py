"""Recorded proofs, checked by the rule in the module's docstring, in exact arithmetic."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from tests.backends.ensembles import tangled
from tests.fuzz import FUZZ
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.layout import lay_out
from xailogic.backends.branch_and_bound.refutations import Closed, Refused, Split, refutation
from xailogic.backends.oracle import Found, Region
from xailogic.features.space import members
from xailogic.models.sums import Comparison
from xailogic.solvers.deadline import NEVER


def bound(model, weights, box, costs, budget, step):
    space, trees, rate = model.inner.space, model.inner.body.trees, Fraction(step.rate)
    if not all(box):
        return -math.inf
    cost = [{c: int(costs[space.offsets[f] + c]) for c in cells} for f, cells in enumerate(box)]
    spare = budget - sum(min(own.values()) for own in cost)
    if spare < 0:
        return -math.inf
    extra = [{c: k - min(own.values()) for c, k in own.items()} for own in cost]
    extra = [{c: k for c, k in own.items() if k <= spare} for own in extra]
    paid, earned = Counter(), Counter()
    for tree, feature, first, end, amount in step.payments.tolist():
        for cell in range(first, end):
            paid[tree, feature, cell] = amount
            earned[feature, cell] += amount
    total = rate * spare
    total += sum(max(earned[f, c] - rate * own[c] for c in own) for f, own in enumerate(extra))
    for tree, leaves in enumerate(trees.leaves_by_tree):
        values = []
        for leaf in leaves.tolist():
            left = [set(own) for own in extra]
            for parent, child in trees.path(leaf):
                condition = model.inner.conditions[trees.test[parent]]
                holds = set(members(space.axes[condition.feature].cells(condition)))
                cells = left[condition.feature]
                cells -= cells - holds if child == trees.high[parent] else holds
            if all(left) and sum(min(extra[f][c] for c in s) for f, s in enumerate(left)) <= spare:
                pays = sum(min(paid[tree, f, c] for c in s) for f, s in enumerate(left))
                values.append(int(weights[leaf]) - pays)
        total += max(values)
    return total


def check_proofs(seed, priced, seen):
    rng = random.Random(seed)
    model = tangled(rng, "real", count=16)
    space, trees = model.inner.space, model.inner.body.trees
    weights = (model.inner.body.values[:, 0].astype(float) * 2**30).astype(np.int64)
    weights[trees.inner] = 0
    cells = np.array(list(itertools.product(*map(range, space.sizes))))
    leaves = trees.reach(model.inner.table.on(space.point(cells)))
    costs = np.array([rng.randrange(9) * priced for _ in range(space.offsets[-1])])
    totals = costs[space.offsets[:-1] + cells].sum(axis=1)
    budget = max(4 * len(space) * priced, int(totals[cells[:, 1] == 0].min()))
    inside = (totals <= budget) & (cells[:, 1] == 0)
    best = int(weights[leaves].sum(axis=1)[inside].max())

    def steps(level, accepted):
        comparison = Comparison(np.arange(len(trees)), weights, level, best + 1)
        driver, region = Driver(space, lay_out(model, space)), Region(cells[0], kept=2)
        given = costs if priced else None
        return refutation(
            driver, trees, comparison, region, lambda _: accepted, NEVER, given, budget
        )

    def check(proof, box, level):
        seen[type(step := next(proof))] += 1
        if isinstance(step, Split):
            f, lower = step.feature, set(range(step.cell))
            for half in (box[f] & lower, box[f] - lower)[:: 1 if step.lower_first else -1]:
                check(proof, [*box[:f], half, *box[f + 1 :]], level)
        elif isinstance(step, Refused):
            within = inside & np.all(
                [np.isin(c, [*s]) for c, s in zip(cells.T, box, strict=True)], axis=0
            )
            assert (leaves[within] == model.inner.leaves_at(space, step.cells)).all()
        else:
            assert bound(model, weights, box, costs, budget, step) < level

    for level in (best + 1, best):
        proof = steps(level, False)
        check(proof, [{0} if f == 1 else set(range(n)) for f, n in enumerate(space.sizes)], level)
        assert next(proof, None) is None
    assert isinstance([*steps(best, True)][-1], Found)


@pytest.mark.parametrize("priced", [False, True])
def test_recorded_proofs_hold(priced):
    seen = Counter()
    for seed in range(6 * FUZZ):
        check_proofs(seed, priced, seen)
    assert all(seen[kind] for kind in (Split, Closed, Refused))
