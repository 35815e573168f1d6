"""Time and memory of translations and their proofs, and of explaining a binarised network.

python benchmarks/translations.py [linear] [weights] [boosted] [rules] [network]
"""

import multiprocessing
import random
import resource
import sys
import time
from pathlib import Path

import numpy as np

import xailogic as xl
from xailogic.models.circuits import Circuit, Gate, small_weight
from xailogic.models.formulas import NormalForm
from xailogic.models.model import boolean_model
from xailogic.models.trees import LEAF, DecisionTree, Trees
from xailogic.translations.constructions.asp_rules import OwnRules
from xailogic.translations.constructions.small_weights import by_carries, by_obdd
from xailogic.translations.translate import BuildRequest, build

INPUTS = 200


def random_tree(nodes):
    rng, inner = np.random.default_rng(0), nodes // 2
    numbers = np.arange(2 * inner + 1)
    # Each depth has its own inputs, so that no path reads one twice.
    test = np.log2(numbers + 1).astype(int) * 10 + rng.integers(10, size=len(numbers))
    test[inner:] = LEAF
    trees, _ = Trees.build([0], test, 2 * numbers + 1, 2 * numbers + 2)
    return boolean_model(INPUTS, DecisionTree(trees, rng.integers(2, size=len(numbers))))


def random_formula(kind, literals):
    rng = random.Random(0)
    parts = [rng.sample(range(1, INPUTS + 1), 5) for _ in range(literals // 5)]
    signed = tuple(tuple(variable * rng.choice([-1, 1]) for variable in part) for part in parts)
    return boolean_model(INPUTS, NormalForm(kind, signed))


def _timed(model, to, verify):
    started = time.process_time()
    target, _ = build(model, BuildRequest(to), verify)
    seconds = time.process_time() - started
    return target.size, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def report(name, model, to):
    """Each run has a fresh process, so that the peak memory is its own."""
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        _, built, _ = pool.apply(_timed, (model, to, False))
        size, proved, megabytes = pool.apply(_timed, (model, to, True))
    print(
        f"{name:<24}{model.size:>9,} -> {to:<9}{size:>11,}  built {built:5.1f} s"
        f"  with proof {proved:5.1f} s  {megabytes:5.0f} MB",
        flush=True,
    )


def linear():
    print("Linear translations: source size, target size, CPU time, peak memory")
    for size in (25_000, 100_000):
        report("tree", random_tree(size), "rf")
        report("tree", random_tree(size), "th")
        report("cnf", random_formula("cnf", size), "rf")
        report("dnf", random_formula("dnf", size), "dnnf")


def weights():
    print("Proposition 8 on one gate with 70-bit weights: wires by each construction")
    rng = random.Random(0)
    for inputs in (4, 8, 16, 32, 64):
        gate = Gate(tuple(range(inputs)), tuple(rng.getrandbits(70) for _ in range(inputs)), 1)
        built = {
            "OBDD": by_obdd(gate, inputs),
            "binary carries": by_carries(gate, inputs, 2),
            "wide carries": by_carries(gate, inputs, small_weight(inputs) + 1),
        }
        wires = {name: sum(len(g.sources) for g in gates) for name, gates in built.items()}
        print(f"{inputs} inputs: " + ", ".join(f"{name} {n:,}" for name, n in wires.items()))
        report("gate", boolean_model(inputs, Circuit("th", inputs, (gate,), inputs)), "th-small")


def boosted():
    from sklearn.datasets import load_digits
    from xgboost import XGBClassifier

    print("XGBoost with 100 trees, on whether a digit is odd, with exact sums")
    rows, digits = load_digits(return_X_y=True)
    for depth in (4, 6):
        model = xl.load(XGBClassifier(n_estimators=100, max_depth=depth).fit(rows, digits % 2))
        for to in ("bt", "th"):
            report(f"depth {depth}", model, to)


def rules():
    from sklearn.datasets import make_classification
    from xgboost import XGBClassifier

    print("Users' rules on default XGBoost (100 trees of depth 6): CPU time to build and to verify")
    table = make_classification(5000, 30, n_informative=15, flip_y=0.05, random_state=0)
    model = xl.load(XGBClassifier(n_jobs=1).fit(*table))
    folder = Path(__file__).parents[1] / "examples" / "translations"
    leaves, nodes, chains = (
        (folder / f"{name}.lp").read_text(encoding="utf-8")
        for name in ("gate_per_leaf", "gate_per_node", "tree_per_leaf")
    )
    one_doubled = leaves.replace("leaf(L, W).", "weighs(L, W).") + (
        "odd(L) :- L = #min { M : leaf(M, _), M >= 3000 }."
        " weighs(L, W) :- leaf(L, W), not odd(L). weighs(L, @times(W, 2)) :- leaf(L, W), odd(L)."
    )
    for name, to, text in [
        ("the map's own route", "th", None),
        ("a gate for each leaf", "th", leaves),
        ("a gate for each node", "th", nodes),
        ("a tree for each leaf", "bt", chains),
        ("one weight doubled", "th", one_doubled),
        ("threshold off by 100,000", "th", leaves.replace("gate(sum, 0)", "gate(sum, 100000)")),
    ]:
        started, verdict = time.process_time(), "proved"
        try:
            build(model, BuildRequest(to, rules=text and OwnRules(name, text)))
        except xl.Mismatch:
            verdict = "refuted"
        print(f"{name:<26}{to:<4}{time.process_time() - started:5.1f} s  {verdict}", flush=True)


def train_network(rows, labels, hidden, epochs=300):
    """Straight-through gradient descent with batch normalisation. Returns the layers' arrays."""
    rng, targets = np.random.default_rng(0), np.eye(labels.max() + 1)[labels]
    widths = [rows.shape[1], *hidden, targets.shape[1]]
    latent = [rng.uniform(-0.1, 0.1, shape) for shape in zip(widths[1:], widths, strict=False)]
    for epoch in range(epochs + 1):
        signs, layers, seen = 2.0 * rows - 1, [], []
        for real in latent:
            binary = np.where(real >= 0, 1, -1)
            sums = signs @ binary.T
            layers.append({"weights": binary, "mean": sums.mean(0), "variance": sums.var(0) + 1})
            values = (sums - sums.mean(0)) / np.sqrt(layers[-1]["variance"])
            seen.append((signs, values))
            signs = np.where(values >= 0, 1.0, -1.0)
        powers = np.exp(3 * values)
        error = powers / powers.sum(axis=1, keepdims=True) - targets
        for number in reversed(range(len(latent))):
            inputs, values = seen[number]
            error = error - error.mean(0) - values * (error * values).mean(0)
            gradient = error.T @ inputs
            rate = 0.02 * (1 - epoch / (epochs + 1))
            latent[number] = np.clip(
                latent[number] - rate * gradient / (gradient.std() + 1e-6), -1, 1
            )
            error = (
                error @ layers[number]["weights"] * (abs(seen[number - 1][1]) <= 1 if number else 1)
            )
    return layers


def network():
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    rows = (pixels >= 8).astype(int)
    for name, kept, hidden in [
        ("3 against 8", np.isin(digits, [3, 8]), (8, 4)),
        ("all ten digits", digits >= 0, (16, 12)),
    ]:
        classes, labels = np.unique(digits[kept], return_inverse=True)
        split = 3 * len(labels) // 4
        layers = train_network(rows[kept][:split], labels[:split], hidden)
        model, tests = xl.binarised_network(layers, classes=classes.tolist()), rows[kept][split:]
        accuracy = np.mean(model.predict(tests) == digits[kept][split:])
        print(f"A {model.language} on 8×8 digits, {name}, hidden layers {hidden}:", end=" ")
        print(f"{accuracy:.0%} right on held-out rows. Seconds for each of three rows:")
        for solver in ("clingo", "z3", "pysat"):
            explainer = xl.Explainer(model, solver=solver, time_limit=20)
            for question in (explainer.reason, explainer.counterfactual):
                results = [question(row) for row in tests[:3]]
                figures = [
                    f"{r.seconds:.2f} ({len(r.features)} pixels, {r.status})" for r in results
                ]
                print(f"  {solver:<7}{question.__name__:<15}{', '.join(figures)}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (linear, weights, boosted, rules, network)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
