"""The checker for trees against brute force: it accepts proofs of what is true, and of no more."""

import itertools
import math
import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from tests.backends.ensembles import tangled
from tests.fuzz import FUZZ
from tests.random_models import FAMILIES, random_model
from xailogic.certificates.core import needs, splits, tree_by_tree
from xailogic.certificates.core.absences import NoFall, NoInstance, NoPair, NoSelection
from xailogic.certificates.core.constraints import Joined, Relation, holds
from xailogic.certificates.core.gaps import Doubled
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import Rejected
from xailogic.models.model import altered
from xailogic.models.sums import Link
from xailogic.prover.proofs import as_checked
from xailogic.prover.splitting import Refuted, steps_for
from xailogic.solvers import NEVER


def space_of(model, missing=None):
    """The checker's own cells, which are numbered as the library's are."""
    if missing is None:
        missing = [index for index, feature in enumerate(model.features) if feature.missing]
    return as_checked(model).space(frozenset(missing), frozenset(), ())


def points_of(model):
    cells = np.array(list(itertools.product(*map(range, model.inner.space.sizes))))
    return cells, model.inner.classes_at(model.inner.space, cells)


def some_classes(model, rng):
    return frozenset(rng.sample(range(len(model.classes)), rng.randint(1, len(model.classes) - 1)))


@pytest.mark.parametrize("function", ["identity", "sigmoid", "softmax", None])
def test_every_instance_meets_the_needs_of_its_class_however_it_rounds(function):
    for seed in range(15 * FUZZ):
        rng = random.Random(seed)
        model = random_model(seed, rng.choice(["forest", "boosted"]), classes=3)
        if function is None:
            model = random_model(seed, rng.choice(FAMILIES))
        else:
            # A large base absorbs small leaves, and a divisor makes near sums equal.
            body = model.inner.body
            size = rng.choice([0, 0, 12, 0.25 / float(np.finfo(body.base.dtype).eps)])
            offsets = rng.choice([(), (0.1, 0.0, 0.2)])
            link = Link(function, rng.choice([1, 3, 1e7]), rng.choice([1, 0.7]), offsets)
            model = altered(model, body=replace(body, link=link, base=body.base + size))
        cells, labels = points_of(model)
        reached = model.inner.body.trees.reach(model.inner.table.on(model.inner.space.point(cells)))
        checked = as_checked(model)
        assert list(map(checked.decide, model.inner.space.point(cells))) == labels.tolist()
        for label in set(labels.tolist()):
            ways = needs.ways(checked, Goal(frozenset({label})))
            for leaves in np.unique(reached[labels == label], axis=0):
                assert any(
                    all(
                        sum(n.weights[leaves].tolist()) >= n.bound and not n.fails(leaves)
                        for n in way
                    )
                    for way in ways
                )


class Problems:
    """Random problems about one model and one set of classes, each with its truth."""

    def __init__(self, model, rng):
        self.model, self.rng, self.wanted = model, rng, some_classes(model, rng)
        self.cells, labels = points_of(model)
        self.cells = self.cells[np.isin(labels, [*self.wanted])]
        unit = rng.choice([0, 1, 1, 3**50])
        self.costs = [
            [rng.randrange(6) * unit + rng.randrange(2) * bool(unit) for _ in range(n)]
            for n in model.inner.space.sizes
        ]
        tests = [rng.choice(as_checked(model).conditions) for _ in range(3)]
        not_both = Joined("none", (Joined("all", tests[1:]),))
        self.constraints = rng.choice([(), (), (Joined("any", (tests[0], not_both)),)])

    def draw(self):
        rng, space = self.rng, space_of(self.model)
        box = [rng.choice([a.everything, rng.randint(1, a.everything)]) for a in space.axes]
        costs = [
            sum(own[cell] for own, cell in zip(self.costs, cells, strict=True))
            for cells in self.cells.tolist()
            if all(own >> cell & 1 for own, cell in zip(box, cells, strict=True))
            and all(holds(c, space.point(cells)) for c in self.constraints)
        ]
        least = min(costs, default=math.inf)
        budget = sum(map(max, self.costs)) if least == math.inf else least - rng.randrange(2)
        plain = NoInstance(as_checked(self.model), space, Goal(self.wanted)).problem
        prices = list(map(splits.Prices, self.costs))
        parts = {"cells": box, "constraints": self.constraints, "prices": prices}
        return replace(plain, **parts, budget=budget), budget < least


def accepted(problem, proof):
    try:
        splits.check(problem, proof)
    except Rejected:
        return False
    return True


def forged(proof, rng):
    """With the same shape, so that it is the arithmetic that has to object."""

    def number(old):
        return rng.choice([old, old, old, 0, old * 2, old // 2, old + 1, 2**36, 2**70, -old])

    def step(rule, *given):
        if rng.random() < 0.1 and rule not in ("below", "from"):
            return [rng.choice(["empty", "replay"])]
        if rule != "bound":
            return [rule, *given]
        shares, rate, payments = given
        payments = [
            [*p[:2], *(number(n) if k % 2 else n for k, n in enumerate(p[2:]))] for p in payments
        ]
        payments += rng.sample(payments, len(payments) // 4)
        return [rule, [*map(number, shares)], [*map(number, rate)], payments]

    return [[step(*each) for each in steps] for steps in proof]


@pytest.mark.parametrize("family", [*FAMILIES, "tangled"])
def test_just_the_true_problems_have_proofs_and_no_proof_shows_a_false_one(family):
    rules, refuted = Counter(), 0
    for seed in range(4 * FUZZ):
        rng = random.Random(seed)
        if family == "tangled":
            model = tangled(rng, "real", count=12)
        else:
            model = random_model(seed, family, classes=2 + seed % 2)
        problems, proofs, false = Problems(model, rng), [], []
        for _ in range(6):
            problem, true = problems.draw()
            if true:
                proofs.append(steps_for(problem, NEVER))
                splits.check(problem, proofs[-1])
                false += [replace(problem, budget=problem.budget + 1)] * (
                    0 < problem.budget + 1 < sum(map(max, problems.costs))
                )
            else:
                with pytest.raises(Refuted):
                    steps_for(problem, NEVER)
                false.append(problem)
        rules.update(step[0] for proof in proofs for steps in proof for step in steps)
        for problem, proof in itertools.product(false, proofs):
            assert not accepted(problem, proof)
            assert not any(accepted(problem, forged(proof, rng)) for _ in range(3))
            refuted += 1
    assert refuted and rules["bound"]


def test_a_relation_is_decided_only_where_all_numbers_agree():
    rng, model = random.Random(0), random_model(0, "dt")
    space, decided = space_of(model, [0]), Counter()
    problem = NoInstance(as_checked(model), space, Goal(frozenset({1}))).problem
    values = {0: [-99, -1.25, -1.2, 0, 2.5, 2.6, 99, math.nan], 1: [-99, 20, 21, 40, 41, 199]}
    for _ in range(300 * FUZZ):
        terms = tuple((f, Fraction(rng.choice([-2, -1, 1, 8]))) for f in values)
        relation = Relation(terms, Fraction(rng.choice([-40, 0, 40, 60])), rng.random() < 0.5)
        box = [rng.randint(1, axis.everything) for axis in space.axes]
        decided[truth := splits.Part(problem, box).truth(relation)] += 1
        inside = [[v for v in values[f] if box[f] >> space.axes[f].cell(v) & 1] for f in values]
        seen = {relation.holds(dict(enumerate(point))) for point in itertools.product(*inside)}
        assert truth is None or seen == {truth}
    assert len(decided) == 3


def test_just_the_impossible_selections_have_proofs():
    seen = Counter()
    for seed in range(24 * FUZZ):
        rng = random.Random(seed)
        sets, barred = (
            [rng.sample(range(6), rng.randint(1, 3)) for _ in range(n)] for n in (6, seed % 4)
        )
        weights = [rng.randrange(4) * 3 ** (50 * (seed % 2)) + rng.randrange(2) for _ in range(6)]
        subsets = (set(s) for size in range(7) for s in itertools.combinations(range(6), size))
        fits = (
            s for s in subsets if all(s & {*t} for t in sets) and not any(s >= {*b} for b in barred)
        )
        least = min((sum(weights[f] for f in s) for s in fits), default=None)
        problem = NoSelection(
            sets, weights, sum(weights) if least is None else least - 1, barred
        ).problem
        splits.check(problem, proof := steps_for(problem, NEVER))
        seen[least is None] += 1
        assert least is None or not accepted(replace(problem, budget=least), proof)
    assert len(seen) == 2


def test_what_holds_tree_by_tree_holds_and_on_one_tree_nothing_else_does():
    shown = 0
    for seed, family in itertools.product(range(3 * FUZZ), FAMILIES):
        model = random_model(seed, family, classes=2 + seed % 2)
        labels = points_of(model)[1].reshape(model.inner.space.sizes)
        for feature, direction in [*itertools.product((0, 1, 3), (1, -1)), (0, 0), (2, 0)]:
            along = np.moveaxis(labels, feature, 0)
            along = along[: len(model.inner.space.axes[feature].cuts) + 1] if direction else along
            rises = np.diff(along, axis=0)
            true = (rises * direction >= 0).all() if direction else not rises.any()
            pair = NoPair(as_checked(model), space_of(model), (), [feature], direction)
            verdict = tree_by_tree.holds(pair)
            assert verdict == true if family == "dt" else verdict <= true
            shown += verdict
    assert shown


@pytest.mark.parametrize("function", ["identity", "sigmoid", "samme"])
def test_every_pair_that_passes_a_gap_meets_its_need(function):
    met = 0
    for seed in range(3 * FUZZ):
        rng, model = random.Random(seed), random_model(seed, "boosted")
        link = Link(function, rng.choice([1, 3]), rng.choice([1, 0.7]))
        model = altered(model, body=replace(model.inner.body, link=link))
        checked, space = as_checked(model), space_of(model)
        feature, direction = rng.choice([0, 1, 3]), rng.choice([0, 1, -1])
        cells, inner = points_of(model)[0], model.inner
        outputs = link(
            inner.body.scores(inner.body.trees.reach(inner.table.on(inner.space.point(cells))))
        )
        outputs = dict(zip(map(tuple, cells.tolist()), outputs[:, 0].tolist(), strict=True))
        for first, copy in rng.sample(
            [*itertools.product(outputs, range(space.axes[feature].size))], 40
        ):
            fall = outputs[first] - outputs[(*first[:feature], copy, *first[feature + 1 :])]
            gap = math.nextafter(fall, 0)
            pair = Doubled(NoFall(checked, space, (), [feature], direction, gap))
            point = pair.space.point([*first, copy])
            if fall > 1e-4 and all(holds(own, point) for own in pair.constraints):
                ((need,),) = pair.problem.ways
                assert pair.is_wanted([*first, copy])
                assert need.weights[pair.problem.forest.leaves(point)].sum() >= need.bound
                met += 1
    assert met
