"""Import ONNX tree ensembles, as ONNX Runtime evaluates them on one thread.

The operators are `TreeEnsembleClassifier`, `TreeEnsembleRegressor` and opset 5's `TreeEnsemble`. A
graph without any of them is handed to `networks`.
"""

import importlib.util
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.floats import single_cuts
from xailogic.importers import networks
from xailogic.importers.context import Context
from xailogic.importers.imported import (
    MOST_CLASSES,
    Imported,
    Nodes,
    Source,
    bounded,
    library,
    names_or_default,
)
from xailogic.importers.onnx_graphs import Attributes, GraphPath, attributes
from xailogic.importers.onnx_opset5 import restated
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, binary_cutoffs
from xailogic.models.sums import Ensemble, Link

_NEWEST_OPSET = 5
_MODES = ["LEAF", *(f"BRANCH_{name}" for name in ("LEQ", "LT", "GT", "GTE", "EQ", "NEQ", "MEMBER"))]


def read_bytes(content: bytes, context: Context) -> Imported:
    """Import an ONNX file."""
    onnx = library("onnx", "reading an ONNX file")
    try:
        proto = onnx.load_model_from_string(content)
    except library("google.protobuf.message", "reading an ONNX file").DecodeError as error:
        raise ValueError(error) from None
    return read_object(proto, context)


def read_object(proto: Any, context: Context) -> Imported:
    """Import an ONNX `ModelProto`."""
    graph = proto.graph
    tree_operators = [node for node in graph.node if node.op_type.startswith("TreeEnsemble")]
    if not tree_operators:
        return Imported(networks.read_onnx(proto))
    if len(tree_operators) > 1:
        raise ModelError("an ONNX graph must have its trees in one operator")
    opset = max(entry.version for entry in proto.opset_import if entry.domain == "ai.onnx.ml")
    if opset > _NEWEST_OPSET:
        raise ModelError(f"ai.onnx.ml opset {opset} is not known; the newest is {_NEWEST_OPSET}")
    (node,) = tree_operators
    path, operator = GraphPath(graph, node), node.op_type
    preparation = path.preparation()
    kind = preparation(np.zeros(1), np.zeros(1, dtype=np.int64)).dtype.type
    if operator == "TreeEnsembleRegressor" and kind is not np.float32:
        raise ModelError("ONNX's TreeEnsembleRegressor is supported on float, and not on double")
    stored = restated(attributes(node)) if operator == "TreeEnsemble" else attributes(node)
    nodes, find_node = _nodes(stored, kind)
    shape, conditions, old = nodes.assemble()
    classifier = operator == "TreeEnsembleClassifier"
    values, group, ids = _leaves(
        stored, "class" if classifier else "target", nodes, find_node, kind
    )
    offsets = tuple(np.asarray(stored.get("base_values", ()), dtype=kind).tolist())
    body = Ensemble(shape, values[old], group, np.zeros(ids, dtype=kind), Link(offsets=offsets))
    if operator == "TreeEnsemble" and ids > 1:
        classes, body = path.labels_of_scores(ids), _highest_score(stored, body)
    elif classifier:
        classes, body = _classifier(stored, body)
        classes = path.final_labels(classes)
    else:
        path.require_nothing_after()
        classes, body = _regressor(stored, body)
    dimensions = path.input.type.tensor_type.shape.dim
    declared = dimensions[1].dim_value if len(dimensions) == 2 else 0
    names = names_or_default(None, declared or int(nodes.column.max()) + 1)
    features = tuple(Feature(name, accepts_missing=True) for name in names)
    model = Model(features, classes, preparation.on_inputs(conditions), body)
    gives_labels = classifier or classes == REGRESSION or bool(path.after)
    return Imported(model, _runtime(proto, path.input.name, preparation.kind, gives_labels))


class _NodeFinder:
    """A lookup from tree and node ids, which ONNX chooses freely, to positions in the lists."""

    def __init__(self, trees: Ints, nodes: Ints) -> None:
        keys = (trees << 32) + nodes
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def __call__(self, trees: Any, nodes: Any) -> Ints:
        keys = (np.asarray(trees, dtype=np.int64) << 32) + np.asarray(nodes, dtype=np.int64)
        found = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        if (self._keys[found] != keys).any():
            raise ModelError("a tree refers to a node that does not exist")
        return np.asarray(self._order[found])


def _nodes(stored: Attributes, kind: type) -> tuple[Nodes, _NodeFinder]:
    """Read the splits of all trees, whose thresholds have the float type `kind`."""
    tree, ids, column, true, false = (
        np.array(stored[f"nodes_{name}"], dtype=np.int64)
        for name in ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")
    )
    codes = {name.encode(): code for code, name in enumerate(_MODES)}
    if unknown := set(stored["nodes_modes"]) - set(codes):
        raise ModelError(f"the ONNX split {min(unknown).decode()} is not supported")
    mode = np.array([codes[name] for name in stored["nodes_modes"]])

    def has(*names: str) -> Array:
        """Mark the nodes whose mode is one of these, given without the prefix `BRANCH_`."""
        return np.isin(mode, [_MODES.index(f"BRANCH_{name}") for name in names])

    find_node, inner = _NodeFinder(tree, ids), mode != 0
    roots = np.flatnonzero(np.diff(tree, prepend=tree[0] - 1))
    sizes = np.diff(roots, append=len(tree))
    start = np.repeat(roots, sizes)
    for child in (true, false):
        child[inner] = find_node(tree[inner], child[inner]) - start[inner]
    thresholds: Array = np.array(stored["nodes_values"], dtype=kind)
    under, over = _rounding_interval(thresholds)
    tracks = np.array(stored.get("nodes_missing_value_tracks_true") or np.zeros(len(tree)), bool)
    # A comparison with NaN is false, except for "not equal".
    nan_true, flipped = tracks | has("NEQ"), has("GT", "GTE", "NEQ")
    missing_left = nan_true != flipped
    special = {
        node: Condition(
            int(column[node]), (under.item(node), over.item(node)), False, bool(missing_left[node])
        )
        for node in np.flatnonzero(has("EQ", "NEQ")).tolist()
    }
    for node in np.flatnonzero(has("MEMBER")).tolist():
        flips = _member_cuts(stored["members"][node].astype(kind))
        special[node] = Condition(int(column[node]), flips, False, bool(missing_left[node]))
    # A set of categories is often a chain of equalities that share their true child. Such a chain
    # is merged into one condition, from its end.
    equal = has("EQ")
    for node in np.flatnonzero(equal)[::-1].tolist():
        after = start[node] + false[node]
        alike = column[after] == column[node] and true[after] == true[node]
        if after > node and equal[after] and alike:
            equality, later_equalities = special[node], special[after]
            if not later_equalities.holds(equality.cuts[1]):
                later_equalities = later_equalities._replace(
                    cuts=tuple(sorted(set(equality.cuts) ^ set(later_equalities.cuts)))
                )
            special[node] = later_equalities._replace(
                missing=equality.missing or later_equalities.missing
            )
            false[node] = false[after]
    left, right = np.where(flipped, false, true), np.where(flipped, true, false)
    cut: Floats = np.where(has("LT", "GTE"), under, over)
    return Nodes(
        sizes, np.where(inner, left, -1), right, column, cut, missing_left, special
    ), find_node


def _member_cuts(members: Array) -> tuple[float, ...]:
    """Return the cuts at which membership of a set flips.

    If the set does not fit the runtime's bit mask, the runtime first truncates the value to an
    integer.
    """
    truncated = len(members) > 30 or ((members < 0) | (members > 30)).any()
    members = np.unique(members)
    starts, ends = _rounding_interval(members)
    if truncated:
        starts = np.where(members > 0, starts, _rounding_interval(members - 1)[1])
        ends = np.where(members < 0, ends, _rounding_interval(members + 1)[0])
    cuts, counts = np.unique([starts, ends], return_counts=True)
    # Where two members are neighbours, the end of one is the start of the other.
    return tuple(cuts[counts == 1].tolist())


def _rounding_interval(values: Array) -> tuple[Floats, Floats]:
    """Return the interval `low < x <= high` of the float64 that round to each of some values."""
    if values.dtype == np.float32:
        return single_cuts(values, strict=True), single_cuts(values)
    return np.nextafter(values, -np.inf), values


def _leaves(
    stored: Attributes, prefix: str, nodes: Nodes, place: _NodeFinder, kind: type
) -> tuple[Array, Ints, int]:
    """Read the leaves' weights.

    Returns each node's values, the first score that each tree adds to, and the number of scores.
    """
    leaf = place(stored[f"{prefix}_treeids"], stored[f"{prefix}_nodeids"])
    score = np.array(stored[f"{prefix}_ids"], dtype=np.int64)
    weights: Array = np.array(stored[f"{prefix}_weights"], dtype=kind)
    count = bounded(max(int(score.max()) + 1, stored.get("n_targets", 0)), MOST_CLASSES, "classes")
    if score.min() < 0 or len(np.unique(leaf * count + score)) < len(leaf):
        raise ModelError("an ONNX leaf has two weights for one class, or a negative class")
    owner = np.repeat(np.arange(len(nodes.sizes)), nodes.sizes)[leaf]
    group = np.zeros(len(nodes.sizes), dtype=np.int64)
    group[owner] = score
    if (group[owner] != score).any():
        group[:] = 0
    column = score - group[owner]
    values: Array = np.zeros((len(nodes.left), count if column.any() else 1), dtype=kind)
    values[leaf, column] = weights
    # The runtime passes over a class that no reached leaf mentions, which is not the same as 0.
    complete = len(leaf) == (nodes.left < 0).sum() * values.shape[1]
    harmless = count > 2 and (weights.min() > 0 or len(stored.get("base_values", ())))
    if prefix == "class" and count > 1 and not (complete or harmless):
        raise ModelError("ONNX leaves that leave out some classes are not supported")
    return values, group, count


def _regressor(stored: Attributes, body: Ensemble) -> tuple[tuple[Hashable, ...], Ensemble]:
    """Return the classes and the body of an ensemble with one numeric output."""
    if len(body.base) != 1:
        raise ModelError("a model with several outputs is not supported")
    return REGRESSION, replace(body, link=_aggregated(stored, body, ("NONE",)))


def _highest_score(stored: Attributes, body: Ensemble) -> Ensemble:
    """Return the body whose class is its highest sum, which a softmax would not change."""
    link = _aggregated(stored, body, ("NONE", "SOFTMAX"))
    return replace(body, link=replace(link, function="margin"))


def _aggregated(stored: Attributes, body: Ensemble, transforms: tuple[str, ...]) -> Link:
    """Return the link that sums or averages the trees, if the transform is one of those allowed."""
    aggregate = stored.get("aggregate_function", b"SUM").decode()
    transform = stored.get("post_transform", b"NONE").decode()
    if aggregate not in ("SUM", "AVERAGE") or transform not in transforms:
        raise ModelError(f"ONNX trees with {aggregate} and {transform} are not supported")
    return replace(body.link, divisor=float(len(body.trees) if aggregate == "AVERAGE" else 1))


def _classifier(stored: Attributes, body: Ensemble) -> tuple[tuple[Hashable, ...], Ensemble]:
    """Return the classes and the body of a `TreeEnsembleClassifier`.

    The runtime takes the label from the sums, before any transform turns them into probabilities.
    """
    names = [name.decode() for name in stored.get("classlabels_strings", ())]
    classes = tuple(names or stored["classlabels_int64s"])
    link = replace(body.link, function="margin")
    if (
        len(classes) > 2
        and len(body.base) == len(classes)
        and len(link.offsets) in (0, len(classes))
    ):
        return classes, replace(body, link=link)
    if len(classes) == 2 and body.values.shape[1] == 2:
        return tuple(names) or (0, 1), _from_two_scores(body)
    if len(classes) != 2 or len(body.base) != 1:
        raise ModelError("ONNX trees must have one score for two classes, or one for each class")
    link = replace(link, offsets=link.offsets[:1])
    # If no weight is negative, the runtime takes the sum for a probability and cuts it at a half.
    positive = min(stored["class_weights"]) >= 0
    rule = binary_cutoffs(link, body.base, 0.5 if positive else 0.0)
    if positive and stored.get("post_transform", b"NONE") == b"NONE" and not link.offsets:
        link = replace(link, function="identity")
    return classes, replace(body, link=link, cutoffs=rule)


def _from_two_scores(body: Ensemble) -> Ensemble:
    """Return the body of a classifier with two classes and two scores, as CatBoost exports it.

    The runtime compares just one number with 0. That is the second score, or with two base values
    the first score plus the second base value. It then gives 0 or 1, whatever the labels are.
    """
    offsets: tuple[float, ...]
    if len(body.link.offsets) == 2:
        values, offsets = body.values[:, [0]], body.link.offsets[1:]
    else:
        values, offsets = body.values[:, [1]], ()
    link, base = Link("margin", offsets=offsets), body.base[:1]
    return replace(body, values=values, base=base, link=link, cutoffs=binary_cutoffs(link, base, 0))


def _runtime(proto: Any, reads: str, kind: type, gives_labels: bool) -> Source | None:
    """Return ONNX Runtime as the source, or None if it is not installed.

    `reads` names the graph's input. Unless it `gives_labels`, or a regressor's value, its first
    output has a score for each class, and the highest wins.
    """
    if importlib.util.find_spec("onnxruntime") is None:
        return None

    def predict(rows: Array) -> Any:
        """Run the graph on one thread, which fixes the order in which the trees are added."""
        runtime = library("onnxruntime", "checking an ONNX model")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        loaded = runtime.InferenceSession(proto.SerializeToString(), options)
        (first_output,) = loaded.run([proto.graph.output[0].name], {reads: rows.astype(kind)})
        return first_output if gives_labels else first_output.argmax(axis=1)

    return Source(predict)
