"""Every answer about a linear model agrees with the source's predictions on a whole grid."""

import numpy as np
import pytest

import xailogic as xl
from tests.linear.grids import (
    CODES,
    NAMES,
    SETS,
    TABLE,
    agreeing,
    distances,
    grid,
    minimal,
    position,
)

A, B, C, D, KIND = CODES.T
CONSTRAINTS = {
    None: np.ones(len(TABLE), dtype=bool),
    "x.a + x.b <= 8": A + B <= 8,
    'x.a < x.b + x.c or x.kind = "q"': (A < B + C) | (KIND == 1),
    "x.a + x.d = x.b and x.c >= -1": (A + D == B) & (C >= -1),
}
SEEDS = [0, 2, 3, 5, 7]
"""Between them: two and three classes, a logarithm, and each kind of knowledge."""


def setting(seed):
    """Return an Explainer under some knowledge, the instances that meet it, and one of them."""
    assume = list(CONSTRAINTS)[seed // 3 % 4 if seed >= 6 else (seed - 2) * (seed > 2)]
    admitted, rng = CONSTRAINTS[assume], np.random.default_rng(seed)
    explainer = xl.Explainer(xl.load(grid(seed).source, TABLE), assume=assume)
    return explainer, admitted, rng.choice(np.flatnonzero(admitted)), rng


@pytest.mark.parametrize("seed", SEEDS)
def test_reasons_and_contrasts(seed):
    (ex, admitted, at, rng), labels = setting(seed), grid(seed).labels
    row, weights = TABLE.iloc[at], rng.integers(1, 9, 5)
    for against in [None] if labels.max() == 1 else [None, (labels[at] + 1) % 3]:
        wanted = admitted & (labels != labels[at] if against is None else labels == against)
        reasons = minimal([own for own in SETS if not (wanted & agreeing(at, own)).any()])
        free = [own for own in SETS if (wanted & agreeing(at, set(range(5)) - set(own))).any()]
        assert {found.indices for found in ex.reasons(row, against=against)} == reasons
        assert ex.reason(row, against=against).indices in reasons
        assert ex.reason(row, True, against=against).cost == min(map(len, reasons))
        lightest = ex.reason(row, True, dict(zip(NAMES, weights, strict=True)), against=against)
        assert lightest.cost == min(weights[list(own)].sum() for own in reasons)
        contrasts = list(ex.contrasts(row, target=against))
        assert {found.indices for found in contrasts} == minimal(free)
        assert all(wanted[position(found.instance)] for found in contrasts)
        ranking = ex.principal_reasons(row, None, target=against).ranking
        sizes = {NAMES[f]: len(own) for own in sorted(minimal(free), key=len)[::-1] for f in own}
        assert {entry.feature: entry.changes for entry in ranking} == sizes
        assert all(wanted[position(entry.witness)] for entry in ranking)
        if against is None:
            assert set(ex.relevant(row).indices) == set().union(*reasons)
            assert set(ex.necessary(row).indices) == set.intersection(*map(set, reasons))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_widest_rule_holds_and_cannot_be_widened(seed):
    (ex, admitted, at, _), labels = setting(seed), grid(seed).labels
    others = admitted & (labels != labels[at])
    rule = ex.inflated_reason(TABLE.iloc[at])
    meets = {
        own.feature.name: TABLE[own.feature.name].map(own.__contains__).to_numpy(bool)
        for own in rule.rule
    }
    assert rule.final and all(own[at] for own in meets.values())
    assert not np.all([others, *meets.values()], axis=0).any()
    for name, own in meets.items():
        rest = np.all([others, *(meets[other] for other in meets if other != name)], axis=0)
        held = TABLE[name][own]
        next_values = TABLE[name][~own] if name == "kind" else [held.min() - 1, held.max() + 1]
        for value in set(next_values) & set(TABLE[name][admitted]):
            assert (rest & (TABLE[name] == value)).any()


@pytest.mark.parametrize("norm", ["l0", "l1", "l2", "linf"])
@pytest.mark.parametrize("seed", SEEDS)
def test_counterfactuals_and_robustness(seed, norm):
    (ex, admitted, at, rng), (_, labels, probabilities) = setting(seed), grid(seed)
    row, weights = TABLE.iloc[at], rng.uniform(0.5, 2, 5)
    options = {"distance": norm, "weights": dict(zip(NAMES, weights, strict=True))}
    far, target = distances(at, norm, weights), (labels[at] + 1) % (labels.max() + 1)
    where = list(CONSTRAINTS)[seed % 4]
    asked = [
        ({}, labels != labels[at]),
        ({"target": target, "where": where}, (labels == target) & CONSTRAINTS[where]),
        ({"frozen": ["a", "kind"]}, (labels != labels[at]) & agreeing(at, [0, 4])),
    ]
    if labels.max() == 1:
        asked.append(({"probability": 0.8}, probabilities[:, target] >= 0.8))
    for more, wanted in asked:
        wanted, found = wanted & admitted, ex.counterfactual(row, **options, **more)
        assert found.final and found.holds == wanted.any()
        if found.holds:
            assert wanted[position(found.instance)]
            assert found.cost == pytest.approx(far[wanted].min()) == far[position(found.instance)]
    least = far[admitted & (labels != labels[at])].min(initial=np.inf)
    assert ex.safe_radius(row, **options).cost == pytest.approx(least, rel=1e-5)
    if np.isfinite(least):
        assert ex.robustness(row, least * 0.999, **options).holds
        broken = ex.robustness(row, least * 1.001, **options)
        assert labels[position(broken.instance)] != labels[at]
        assert far[position(broken.instance)] <= least * 1.001


@pytest.mark.parametrize("seed", SEEDS)
def test_the_fewest_changes_move_least(seed):
    (ex, admitted, at, _), labels = setting(seed), grid(seed).labels
    wanted = admitted & (labels != labels[at])
    counts, moves = (distances(at, norm, 1.0) for norm in ("l0", "l1"))
    found = ex.counterfactual(TABLE.iloc[at])
    assert found.holds == wanted.any()
    if found.holds:
        fewest = wanted & (counts == counts[wanted].min())
        assert fewest[position(found.instance)]
        assert moves[position(found.instance)] == moves[fewest].min()


@pytest.mark.parametrize("seed", SEEDS)
def test_audits(seed):
    (ex, admitted, at, _), (_, labels, probabilities) = setting(seed), grid(seed)
    both, matters = admitted[:, None] & admitted, []
    for feature, name in enumerate(NAMES):
        rest = np.delete(CODES, feature, axis=1) @ [1, 10, 100, 1000]
        first, second = np.nonzero(both & (rest[:, None] == rest))
        matters += [name] if (labels[first] != labels[second]).any() else []
        moves = abs(probabilities[first] - probabilities[second]).max(axis=1)
        assert ex.fairness(name).holds == (name not in matters)
        assert (
            ex.fairness(name, TABLE.iloc[at]).holds
            == (labels[second[first == at]] == labels[at]).all()
        )
        if feature in (1, 4):
            of_row = moves[first == at].max()
            assert ex.fairness(name, TABLE.iloc[at], gap=min(of_row + 1e-4, 0.99999)).holds
            assert of_row < 1e-3 or not ex.fairness(name, TABLE.iloc[at], gap=of_row - 1e-4).holds
        if labels.max() == 1 and feature == 4 and 0.01 < moves.max() < 0.99:
            assert ex.fairness(name, gap=moves.max() + 0.01).holds
            pair = [*map(position, ex.fairness(name, gap=moves.max() - 0.01).witnesses)]
            assert np.ptp(probabilities[pair, 1]) > moves.max() - 0.01
        for sign in (1, -1) if name != "kind" else ():
            rises = CODES[first, feature] < CODES[second, feature]
            breaks = rises & (sign * (labels[second] - labels[first]) < 0)
            found = ex.monotonicity(name, sign > 0)
            assert found.holds == (not breaks.any())
            if not found.holds:
                low, high = map(position, found.witnesses)
                assert (breaks & (first == low) & (second == high)).any()
    assert ex.dependence().depends_on == matters
    for limit in range(1, 8, 3):
        meets = admitted & (A >= 3) & (limit >= B) & (C + D > 0)
        found = ex.check_rule(f"x.a >= 3 and x.b <= {limit} and x.c + x.d > 0", never=1)
        assert found.holds == (not (labels[meets] == 1).any() if meets.any() else None)
