"""Read the operators around an ONNX graph's trees: scaling before them, and labels after them."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.floats import last_true
from xailogic.importers.imported import library
from xailogic.importers.tested_columns import sorted_cuts

Attributes = dict[str, Any]
ColumnStep = Callable[[Array, Ints], Array]
"""An operator as a function of some values and of the column that each of them is in."""

_FLOATS: dict[int, type] = {1: np.float32, 11: np.float64}
"""The float types, by the numbers that ONNX gives them."""
_DEFAULT_LABELS = {
    str: ("default_string", "_Unused"),
    int: ("default_int64", -1),
    float: ("default_float", -0.0),
}
"""By the type of a `LabelEncoder`'s values: the setting for an unlisted key, and its default."""
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def attributes(node: Any) -> Attributes:
    """Return a node's settings by name, with tensors as numpy arrays."""
    onnx, stored = library("onnx", "reading an ONNX file"), {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        is_tensor = attribute.type == attribute.TENSOR
        stored[attribute.name.removesuffix("_as_tensor")] = _array(value) if is_tensor else value
    return stored


def _array(tensor: Any) -> Array:
    """Convert a tensor, which must be stored inside the file, to a numpy array."""
    if tensor.data_location:
        raise ModelError("ONNX trees with external data are not supported")
    return np.asarray(library("onnx", "reading an ONNX file").numpy_helper.to_array(tensor))


def _refusal(node: Any) -> ModelError:
    """Return the error for an operator that is not supported where it stands."""
    return ModelError(f"the ONNX operator {node.op_type} around the trees is not supported")


class GraphPath:
    """The chain of operators from a graph's only input, through its trees, to its first output."""

    def __init__(self, graph: Any, trees: Any) -> None:
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        inputs = [entry for entry in graph.input if entry.name not in self._constants]
        makers = {name: node for node in graph.node for name in node.output}
        # Walk back from the output, through operators that have one input besides constants.
        path: list[Any] = []
        name = graph.output[0].name
        while name in makers and len(path) < len(graph.node):
            node = makers[name]
            path.append(node)
            varying = [
                input_name
                for input_name in node.input
                if input_name and input_name not in self._constants
            ]
            if len(varying) != 1:
                raise _refusal(node)
            if name != node.output[0]:
                break
            name = varying[0]
        if [entry.name for entry in inputs] != [name] or trees not in path:
            raise ModelError(
                "ONNX trees must read the graph's only input and give its first output"
            )
        self.input, place = inputs[0], path.index(trees)
        self._before = [node for node in path[:place:-1] if node.op_type != "Identity"]
        after = reversed(path[:place])
        self.after = [node for node in after if node.op_type not in ("Identity", "Reshape")]

    def preparation(self) -> "Preparation":
        """Return the operators before the trees, as a function of the input's values."""
        if (kind := _FLOATS.get(self.input.type.tensor_type.elem_type)) is None:
            raise ModelError("an ONNX graph with trees must read float or double")
        return Preparation(kind, tuple(map(self._step, self._before)))

    def _step(self, node: Any) -> ColumnStep:
        """Return one operator before the trees as a function, with the runtime's rounding."""
        name, stored = node.op_type, attributes(node)
        if node.input[0] in self._constants:
            raise _refusal(node)
        given = [
            _array(self._constants[input_name]) if input_name else None
            for input_name in node.input[1:]
        ]
        if name == "Cast" and stored["to"] in _FLOATS:
            return lambda values, _: values.astype(_FLOATS[stored["to"]])
        if name == "Scaler":
            offset, scale = (np.array(stored[key], np.float32) for key in ("offset", "scale"))
            _require_positive(node, scale)
            return lambda values, at: (
                (values - _per_column(offset, at)) * _per_column(scale, at)
            ).astype("f")
        if name == "Imputer" and np.isnan(stored.get("replaced_value_float", 0)):
            fills = np.array(stored["imputed_value_floats"], np.float32)
            return lambda values, at: np.where(np.isnan(values), _per_column(fills, at), values)
        if name == "Clip" and not stored:
            low, high, *_ = *given, None, None
            return lambda values, _: np.clip(values, low, high)
        if name in _ARITHMETIC and (operand := given[0]) is not None:
            if name in ("Mul", "Div"):
                _require_positive(node, operand)
            return lambda values, at: _ARITHMETIC[name](values, _per_column(operand, at))
        raise _refusal(node)

    def require_nothing_after(self) -> None:
        """Raise a ModelError if an operator changes the output of the trees."""
        if self.after:
            raise _refusal(self.after[0])

    def labels_of_scores(self, count: int) -> tuple[Hashable, ...]:
        """Return the label of each of several scores: its position, unless the graph names it."""
        if not self.after:
            return tuple(range(count))
        first, stored = self.after[0], attributes(self.after[0])
        by_row = stored.get("axis") in (1, -1) and not stored.get("select_last_index")
        if first.op_type != "ArgMax" or not by_row:
            raise _refusal(first)
        return self._relabelled(list(range(count)), self.after[1:])

    def final_labels(self, classes: Sequence[Hashable]) -> tuple[Hashable, ...]:
        """Return what the operators after a classifier make of each of its labels."""
        return self._relabelled(list(classes), self.after)

    def _relabelled(self, labels: list[Any], nodes: Sequence[Any]) -> tuple[Hashable, ...]:
        """Pass the labels through casts and lookups, which must keep them distinct."""
        for node in nodes:
            name = node.op_type
            if name == "LabelEncoder":
                labels = _encoded(labels, node)
            elif name in ("Gather", "ArrayFeatureExtractor") and node.input[0] in self._constants:
                labels = _listed(_array(self._constants[node.input[0]]).ravel()[labels])
            elif name == "Cast":
                labels = _cast(labels, node)
            else:
                raise _refusal(node)
            if len(set(labels)) < len(labels):
                raise ModelError(f"the ONNX operator {name} gives two classes the same label")
        return tuple(labels)


def _listed(values: Any) -> list[Any]:
    """Return a list or a tensor of ONNX as Python's own values, with bytes as text."""
    items = values.ravel().tolist() if isinstance(values, np.ndarray) else values
    return [item.decode() if isinstance(item, bytes) else item for item in items]


def _encoded(labels: list[Any], node: Any) -> list[Any]:
    """Apply a `LabelEncoder`, whose table may be in lists of any type or in tensors."""
    stored = attributes(node)
    if "classes_strings" in stored:
        # Opset 1 maps texts to their positions in a list, or positions to the texts.
        texts = _listed(stored["classes_strings"])
        positions = list(range(len(texts)))
        keys, values = (texts, positions) if isinstance(labels[0], str) else (positions, texts)
    else:
        keys, values = (
            next((_listed(v) for name, v in stored.items() if name.startswith(prefix)), [])
            for prefix in ("keys_", "values_")
        )
    if not keys or len(set(keys)) < len(keys):
        raise ModelError("an ONNX LabelEncoder must have keys, and list each of them once")
    setting, usual = _DEFAULT_LABELS[type(values[0])]
    (default,) = _listed(stored.get("default_tensor", [stored.get(setting, usual)]))
    table = dict(zip(keys, values, strict=True))
    return [table.get(label, default) for label in labels]


def _cast(labels: list[Any], node: Any) -> list[Any]:
    """Apply a `Cast`, unless the runtime is free to choose its result, as for a float's text."""
    onnx, target = library("onnx", "reading an ONNX file"), attributes(node)["to"]
    if target == onnx.TensorProto.STRING:
        if not all(type(label) in (int, str) for label in labels):
            raise _refusal(node)
        return list(map(str, labels))
    if isinstance(labels[0], str):
        if not all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in labels):
            raise _refusal(node)
        labels = list(map(int, labels))
    return _listed(np.array(labels).astype(onnx.helper.tensor_dtype_to_np_dtype(target)))


def _per_column(constants: Array, columns: Ints) -> Array:
    """Pick each value's constant. An operator has one for all columns, or one for each."""
    return np.asarray(constants.ravel()[columns if constants.size > 1 else 0])


def _require_positive(node: Any, factors: Array) -> None:
    """Refuse factors that would not keep the order of the values."""
    if not ((factors > 0) & np.isfinite(factors)).all():
        raise ModelError(f"the ONNX operator {node.op_type} must scale by positive numbers")


@dataclass(frozen=True)
class Preparation:
    """The steps that a graph applies to each column before its trees. None reverses the order."""

    kind: type
    """The type of the graph's input."""
    steps: tuple[ColumnStep, ...]

    def __call__(self, values: Floats, columns: Ints) -> Array:
        with np.errstate(all="ignore"):
            prepared: Array = values.astype(self.kind)
            for step in self.steps:
                prepared = step(prepared, columns)
        return prepared

    def on_inputs(self, conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        """Move conditions on the prepared values back to the graph's input, by bisection."""
        if not self.steps:
            return conditions
        features = np.array([condition.feature for condition in conditions], dtype=np.int64)
        columns = np.repeat(features, [len(condition.cuts) for condition in conditions])
        cuts = np.array([cut for condition in conditions for cut in condition.cuts])
        moved = iter(last_true(lambda x: self(x, columns) <= cuts, len(cuts)).tolist())
        images_of_nan = self(np.full(len(features), np.nan), features).tolist()
        input_conditions = []
        for condition, image_of_nan in zip(conditions, images_of_nan, strict=True):
            preimages = [next(moved) for _ in condition.cuts]
            # A cut that moves to minus infinity flips the truth on all numbers.
            below = condition.below != preimages.count(-np.inf) % 2
            flips = sorted_cuts(filter(np.isfinite, preimages))
            input_conditions.append(
                Condition(condition.feature, flips, below, condition.holds(image_of_nan))
            )
        return tuple(input_conditions)
