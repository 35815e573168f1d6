"""Random combinations, with ties, falling calibrators and negative weights, against every cell."""

import json
import math
import random

import numpy as np
import pytest

import xailogic as xl
from tests.backends.brute_force import check_against_brute_force
from tests.fuzz import FUZZ
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.branch_and_bound import spatial
from xailogic.backends.branch_and_bound.region_splits import RegionSplitter
from xailogic.backends.oracle import Found, Region
from xailogic.backends.solver_oracle import SolverOracle
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.models.calibrators import Isotonic, Sigmoid
from xailogic.models.combinations import Combination, Member
from xailogic.models.model import Model
from xailogic.models.storage import document
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import Trees
from xailogic.solvers import NEVER

FEATURES, CUTS = 5, 3
KINDS = ("calibrated", "votes", "stack", "softmax")


def ensemble(rng, trees, scores=1):
    shape, _ = Trees.unfold(
        [2] * trees * scores,
        lambda depth: (rng.integers(FEATURES * CUTS), depth - 1, depth - 1) if depth else None,
    )
    # Quarters tie exactly, and tenths tie but for rounding.
    unit, kind = rng.choice([0.25, 0.1, 1e-4]), rng.choice([np.float32, np.float64])
    values = ((rng.normal(size=(len(shape.test), 1)) / 2 / unit).round() * unit).astype(kind)
    group, base = np.arange(len(shape)) % scores, np.zeros(scores, kind)
    return Ensemble(shape, values, group, base, Link("sigmoid"), Cutoffs((0.0,)))


def calibrator(rng):
    if rng.random() < 0.4:
        return Sigmoid(slope := rng.choice([-6.0, -6.0, 3.0]), -slope / 2)
    heights = np.sort(rng.choice([0, 1 / 3, 0.5, 2 / 3, 1], 5))
    return Isotonic(
        (0.1, 0.3, 0.5, 0.55, 0.9), tuple(heights), rng.choice(["float64", "slope", "blend"])
    )


def random_combination(seed, kind, trees):
    rng = np.random.default_rng(seed)
    bodies = [ensemble(rng, trees) for _ in range(rng.integers(2, 5))]
    mean = np.kron(np.ones(len(bodies)), np.eye(2))
    if kind == "softmax":
        body = Combination.of_softmax(ensemble(rng, trees, 4), Cutoffs((0.25, 0.5), (0, 1, 0), 2))
    elif kind == "stack":
        members = [Member.of(own, "outputs") for own in bodies]
        weights = rng.normal(size=(3, len(bodies))).round(1)
        body = Combination.of(bodies, members, weights, -weights.sum(axis=1) / 2, Link("margin"))
    elif kind == "votes":
        body = Combination.of(
            bodies, [Member.of(b, "vote") for b in bodies], mean, np.zeros(2), Link()
        )
    else:
        members = [Member.of(own, "probabilities", calibrator(rng)) for own in bodies]
        body = Combination.of(bodies, members, mean, np.zeros(2), Link(divisor=len(bodies)))
    conditions = tuple(Condition(f, (cut + 0.5,)) for f in range(FEATURES) for cut in range(CUTS))
    features = tuple(Feature(f"x{number}") for number in range(FEATURES))
    return Model(features, tuple(range(body.gives.max() + 1)), conditions, body)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("solver", "trees", "models"), [("auto", 8, 3), ("clingo", 2, 1)])
def test_the_oracle_finds_what_there_is_and_the_cheapest(kind, solver, trees, models):
    for seed in range(models * FUZZ):
        model, rng = random_combination(seed, kind, trees), np.random.default_rng(seed)
        space = model.inner.space
        cells = np.array(list(np.ndindex(*space.sizes)))
        labels = model.inner.decide(space.point(cells))
        oracle = (
            fastest_oracle(model, space) if solver == "auto" else SolverOracle(model, space, solver)
        )
        anchor = cells[place := rng.integers(len(cells))]
        wanted = frozenset({(labels[place] + 1) % len(model.classes)})
        good = cells[np.isin(labels, list(wanted))]

        def inside(kept, good=good, anchor=anchor):
            return good[((good == anchor) | (kept >> np.arange(FEATURES) & 1 == 0)).all(axis=1)]

        for kept in rng.integers(1 << FEATURES, size=8).tolist():
            found = oracle.find(Region(anchor, kept), wanted, NEVER)
            if isinstance(found, Found):
                assert found.cells.tolist() in inside(kept).tolist()
            else:
                assert not found.core & ~kept
                assert not len(inside(found.core))
        costs = rng.random(space.offsets[-1])
        best = oracle.cheapest(Region(anchor), wanted, costs, NEVER)
        least = min(map(math.fsum, costs[space.offsets[:-1] + good]), default=math.inf)
        assert best.final
        assert best.bound == pytest.approx(least)
        oracle.close()


@pytest.mark.parametrize("kind", ["calibrated", "stack", "softmax"])
def test_halving_the_region_at_every_chance_changes_no_answer(kind, monkeypatch):
    monkeypatch.setattr(spatial, "_WORK", -1)
    halved, split = [], RegionSplitter.split
    monkeypatch.setattr(RegionSplitter, "split", lambda *args: halved.append(1) or split(*args))
    for seed in range(4 * FUZZ):
        model = random_combination(seed, kind, 8)
        oracle = fastest_oracle(model, model.inner.space)
        check_against_brute_force(random.Random(seed), model, oracle, 12)
    assert halved


@pytest.mark.parametrize("arithmetic", ["float64", "slope", "blend"])
def test_an_isotonic_calibrators_extremes_cover_its_dips(arithmetic):
    rng = np.random.default_rng(0)
    knots = np.sort(rng.random(40)).astype(np.float32)
    isotonic = Isotonic(tuple(knots.tolist()), tuple(np.sort(rng.random(20)).repeat(2)), arithmetic)
    beside = [np.nextafter(knots, np.float32(end)) for end in (0, 1)]
    outputs = np.unique([*knots, *beside[0], *beside[1], *rng.random(3000).astype(np.float32)])
    values = isotonic(outputs)
    assert isotonic.is_monotone == (np.diff(values) >= 0).all()
    assert (isotonic.extreme(outputs, 1) >= np.maximum.accumulate(values)).all()
    assert (isotonic.extreme(outputs, -1) <= np.minimum.accumulate(values[::-1])[::-1]).all()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda body: body["members"].pop(), "do not share out"),
        (lambda body: body["members"][0].update(width=2), "as many values"),
        (lambda body: body["members"][0].update(response="vote"), "can have a calibrator"),
        (lambda body: body["members"][0]["link"].update(function="softmax"), "softmax"),
        (lambda body: body["members"][0]["link"].update(divisor=-1.0), "must be positive"),
        (lambda body: body["weights"].update(shape=[-1]), "needs a weight"),
    ],
)
def test_a_damaged_file_is_refused(damage, cause, tmp_path):
    saved = document(random_combination(0, "calibrated", 1))
    damage(saved["body"])
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(xl.ModelError, match=cause):
        xl.load(tmp_path / "model.json")
