"""Independent checks of what the languages mean and allow."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np

from tests.random_models import all_rows
from xailogic.models.circuits import Circuit, Layer, Network
from xailogic.models.formulas import Dnnf, DnnfNode, NormalForm
from xailogic.models.sums import Vote
from xailogic.models.trees import LEAF, DecisionTree


def labels(model, like=None):
    """On every combination of cells, missing values too."""
    return model.predict(all_rows((like or model).inner.whole_space)).tolist()


def copies(row):
    """As it is, in float32, and with a spreadsheet's 15 digits."""
    return [row, np.float32(row).tolist(), [float(f"{value:.15g}") for value in row]]


def exact_scores(model):
    """An ensemble's sums as fractions, on every combination of cells."""
    body, points = model.inner.body, model.inner.columns.table(all_rows(model.inner.whole_space))
    for leaves in body.trees.reach(model.inner.table.on(points)).tolist():
        scores = list(map(Fraction, body.base.tolist()))
        for leaf, first in zip(leaves, body.group.tolist(), strict=True):
            for score, value in enumerate(body.values[leaf].tolist(), first):
                scores[score] += Fraction(value)
        yield scores


def by_definition(body, bits):
    """The class on one assignment of the conditions, straight from the paper's definitions."""

    def leaf(node):
        trees = body.trees
        while trees.test[node] != LEAF:
            node = (trees.high if bits[trees.test[node]] else trees.low)[node]
        return node

    def holds(literal):
        return bool(bits[abs(literal) - 1]) == (literal > 0)

    signs = [2 * bit - 1 for bit in bits]
    if isinstance(body, DecisionTree):
        return int(body.label[leaf(0)])
    if isinstance(body, Vote):
        votes = [int(body.values[leaf(root)]) for root in body.trees.roots]
        return int(sum(w * v for w, v in zip(body.weights, votes, strict=True)) >= 0)
    if isinstance(body, NormalForm):
        outer, inner = (all, any) if body.kind == "cnf" else (any, all)
        return int(outer(inner(map(holds, part)) for part in body.parts))
    if isinstance(body, Dnnf):
        values = []
        for kind, parts in body.nodes:
            join = all if kind == "conjunction" else any
            values.append(holds(parts[0]) if kind == "literal" else join(values[p] for p in parts))
        return int(values[body.output])
    if isinstance(body, Circuit):
        margins = list(signs)
        for sources, weights, threshold in body.gates:
            total = sum(w * signs[s] for s, w in zip(sources, weights, strict=True))
            signs.append(1 if total >= threshold else -1)
            margins.append(total - threshold)
        if isinstance(body.output, tuple):
            scores = [margins[output] for output in body.output]
            return scores.index(max(scores))
        return int(signs[body.output] > 0)
    for weights, thresholds in body.layers:
        sums = [sum(w * s for w, s in zip(row, signs, strict=True)) for row in weights.tolist()]
        scores = [total - t for total, t in zip(sums, thresholds.tolist(), strict=True)]
        signs = [1 if score >= 0 else -1 for score in scores]
    return scores.index(max(scores)) if len(scores) > 1 else int(signs[0] > 0)


def defined_table(model):
    rows = itertools.product([0, 1], repeat=len(model.inner.conditions))
    return [by_definition(model.inner.body, row) for row in rows]


def assert_well_formed(model, language):
    """The structure that each language demands, checked apart from the bodies' own checks."""
    body, inputs = model.inner.body, len(model.inner.conditions)
    assert model.language == language
    if language in ("rf", "bt"):
        assert set(body.values[body.trees.leaves].tolist()) <= {1, -1}
    if language in ("rf", "brt"):
        assert set(body.weights) <= {1}
    if language == "dnnf":
        scopes = []
        for kind, parts in body.nodes:
            below = [{abs(parts[0])}] if kind == "literal" else [scopes[p] for p in set(parts)]
            scopes.append(set().union(*below))
            assert kind != "conjunction" or len(scopes[-1]) == sum(map(len, below))
    if language in ("th-small", "th-unit"):
        allowed = range(max(2, inputs) ** 2 + 1) if language == "th-small" else [1]
        assert all(abs(weight) in allowed for gate in body.gates for weight in gate.weights)
        assert all(len(set(gate.sources)) == len(gate.sources) for gate in body.gates)
    if language in ("bmp", "bnn"):
        widths = [inputs, *(len(layer.thresholds) for layer in body.layers)]
        assert [w.shape[::-1] for w, _ in body.layers] == list(itertools.pairwise(widths))
        assert widths[-1] in (1, max(body.gives) + 1) and hasattr(type(model), "layers")
    if language == "bnn":
        assert all(np.isin(weights, [1, -1]).all() for weights, _ in body.layers)


def damaged(body, rng: random.Random):
    """With one small fault, which may or may not change its function."""
    if isinstance(body, DecisionTree | Vote):
        name = "label" if isinstance(body, DecisionTree) else "values"
        values, leaf = getattr(body, name).copy(), rng.choice(body.trees.leaves.tolist())
        values[leaf] = 1 - values[leaf] if name == "label" else -values[leaf]
        return replace(body, **{name: values})
    if isinstance(body, NormalForm):
        parts = list(body.parts) or [()]
        which = rng.randrange(len(parts))
        parts[which] = parts[which][1:]
        return replace(body, parts=tuple(parts))
    if isinstance(body, Dnnf):
        nodes = list(body.nodes)
        kind, parts = nodes[which := rng.randrange(len(nodes))]
        nodes[which] = DnnfNode(kind, (-parts[0],) if kind == "literal" else parts[1:])
        return replace(body, nodes=tuple(nodes))
    shift = rng.choice([-2, 2, -(10**30), 10**30])
    if isinstance(body, Circuit):
        gates = list(body.gates)
        which = rng.choice([rng.randrange(len(gates)), body.outputs[-1] - body.inputs])
        gates[which] = gates[which]._replace(threshold=gates[which].threshold + shift)
        return replace(body, gates=tuple(gates))
    assert isinstance(body, Network)
    layers = list(body.layers)
    weights, thresholds = layers[which := rng.randrange(len(layers))]
    thresholds = thresholds.astype(object)
    thresholds[rng.randrange(len(thresholds))] += shift
    layers[which] = Layer.of((weights, thresholds), which)
    return replace(body, layers=tuple(layers))


def exact_labels(model):
    cutoffs = model.inner.body.cutoffs
    return [int(s[-1] > (cutoffs.cuts[0] if cutoffs else s[0])) for s in exact_scores(model)]
