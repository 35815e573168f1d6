"""The operators around an ONNX graph's trees: scaling before them, and labels after."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.floats import last_true
from xailogic.importers.imported import library

Attributes = dict[str, Any]
ColumnStep = Callable[[Array, Ints], Array]
"""From some values, and the column of each, to what an operator makes of them."""

_FLOATS: dict[int, type] = {1: np.float32, 11: np.float64}
"""By ONNX's number for the type."""
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def attributes(node: Any) -> Attributes:
    """A node's settings, with tensors as arrays."""
    onnx, stored = library("onnx", "reading an ONNX file"), {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        is_tensor = attribute.type == attribute.TENSOR
        stored[attribute.name.removesuffix("_as_tensor")] = _array(value) if is_tensor else value
    return stored


def _array(tensor: Any) -> Array:
    if tensor.data_location:
        raise ModelError("ONNX trees with external data are not supported")
    return np.asarray(library("onnx", "reading an ONNX file").numpy_helper.to_array(tensor))


def _refusal(node: Any) -> ModelError:
    return ModelError(f"the ONNX operator {node.op_type} around the trees is not supported")


class GraphPath:
    """The one path from a graph's input through its trees to its first output."""

    def __init__(self, graph: Any, trees: Any) -> None:
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        inputs = [entry for entry in graph.input if entry.name not in self._constants]
        makers = {name: node for node in graph.node for name in node.output}
        path: list[Any] = []
        name = graph.output[0].name
        while name in makers and len(path) < len(graph.node):
            path.append(node := makers[name])
            varying = [own for own in node.input if own and own not in self._constants]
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
        if (kind := _FLOATS.get(self.input.type.tensor_type.elem_type)) is None:
            raise ModelError("an ONNX graph with trees must read float or double")
        return Preparation(kind, tuple(map(self._step, self._before)))

    def _step(self, node: Any) -> ColumnStep:
        name, stored = node.op_type, attributes(node)
        if node.input[0] in self._constants:
            raise _refusal(node)
        given = [_array(self._constants[own]) if own else None for own in node.input[1:]]
        if name == "Cast" and stored["to"] in _FLOATS:
            return lambda values, _: values.astype(_FLOATS[stored["to"]])
        if name == "Scaler":
            offset, scale = (np.array(stored[key], np.float32) for key in ("offset", "scale"))
            _require_positive(node, scale)
            return lambda values, at: ((values - _of(offset, at)) * _of(scale, at)).astype("f")
        if name == "Imputer" and np.isnan(stored.get("replaced_value_float", 0)):
            fills = np.array(stored["imputed_value_floats"], np.float32)
            return lambda values, at: np.where(np.isnan(values), _of(fills, at), values)
        if name == "Clip" and not stored:
            low, high, *_ = *given, None, None
            return lambda values, _: np.clip(values, low, high)
        if name in _ARITHMETIC and (operand := given[0]) is not None:
            if name in ("Mul", "Div"):
                _require_positive(node, operand)
            return lambda values, at: _ARITHMETIC[name](values, _of(operand, at))
        raise _refusal(node)

    def require_nothing_after(self, casts: bool) -> None:
        if others := [node for node in self.after if not (casts and node.op_type == "Cast")]:
            raise _refusal(others[0])

    def labels(self, count: int) -> tuple[Hashable, ...]:
        """The label of each of several scores: its position, unless the graph names it."""
        labels: Sequence[Any] = range(count)
        for place, node in enumerate(self.after):
            name, stored = node.op_type, attributes(node)
            if place == 0:
                by_row = stored.get("axis") in (1, -1) and not stored.get("select_last_index")
                if name != "ArgMax" or not by_row:
                    raise _refusal(node)
            elif name == "LabelEncoder":
                names = stored.get("values_strings") or stored["values_int64s"]
                labels = [names[stored["keys_int64s"].index(label)] for label in labels]
            elif name in ("Gather", "ArrayFeatureExtractor") and node.input[0] in self._constants:
                labels = _array(self._constants[node.input[0]]).ravel()[list(labels)].tolist()
            elif name != "Cast":
                raise _refusal(node)
        return tuple(label.decode() if isinstance(label, bytes) else label for label in labels)


def _of(constants: Array, columns: Ints) -> Array:
    """An operator has one constant for all columns, or one for each."""
    return np.asarray(constants.ravel()[columns if constants.size > 1 else 0])


def _require_positive(node: Any, factors: Array) -> None:
    if not ((factors > 0) & np.isfinite(factors)).all():
        raise ModelError(f"the ONNX operator {node.op_type} must scale by positive numbers")


@dataclass(frozen=True)
class Preparation:
    """What a graph does to each column before its trees. No step reverses the order of values."""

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
        """Conditions on the prepared values, as conditions on the graph's input."""
        if not self.steps:
            return conditions
        features = np.array([condition.feature for condition in conditions], dtype=np.int64)
        columns = np.repeat(features, [len(condition.cuts) for condition in conditions])
        cuts = np.array([cut for condition in conditions for cut in condition.cuts])
        moved = iter(last_true(lambda x: self(x, columns) <= cuts, len(cuts)).tolist())
        gaps = self(np.full(len(features), np.nan), features).tolist()
        found = []
        for condition, gap in zip(conditions, gaps, strict=True):
            own = [next(moved) for _ in condition.cuts]
            below = condition.below != own.count(-np.inf) % 2
            # Two flips at one place undo each other.
            flips = sorted({cut for cut in own if np.isfinite(cut) and own.count(cut) % 2})
            found.append(Condition(condition.feature, tuple(flips), below, condition.holds(gap)))
        return tuple(found)
