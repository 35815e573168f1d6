"""Import binarised neural networks, from arrays of weights or from an ONNX graph.

In such a network every input and hidden neuron is +1 or -1. Everything between two signs, such as
weights, biases and batch normalisation, is an affine function. So each neuron becomes a *threshold
gate*, which tells whether a sum with whole weights is at least a threshold. All arithmetic is
exact, in fractions.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.models.circuits import exact_array
from xailogic.models.model import BMP, BNN, Model

_Layer = tuple[Array, Array]
"""A layer's weights, with a row for each neuron, and its thresholds."""

_NORMALISATION = {"scale": 1, "shift": 0, "mean": 0, "variance": 1, "epsilon": 0}
"""The settings of batch normalisation, each with the value at which it has no effect."""
_FLOAT_TYPES = (1, 11)
"""The numbers that ONNX gives to float and double."""


def _exact(values: Any) -> Array:
    """Convert numbers to an array of exact integers and fractions."""
    return exact_array(values).astype(object)


@dataclass(frozen=True)
class _Affine:
    """The values `scale * (weights @ signs) + shift`, as a function of the last layer's signs."""

    weights: Array | None
    """The weights, or None for the identity matrix."""
    scale: Array
    shift: Array
    magnitude: Array
    """The total size of the constants in each shift, which bounds a runtime's rounding error."""

    @classmethod
    def of(cls, weights: Array | None, width: int) -> "_Affine":
        """Return the values `weights @ signs`, which are `width` in number."""
        return cls(weights, *(np.full(width, value, dtype=object) for value in (1, 0, 0)))

    def _row(self, values: Any) -> Array:
        """Check that constants are one for all neurons or one for each, and make them exact."""
        if (row := _exact(values).ravel()).size not in (1, len(self.scale)):
            raise ModelError(f"it has {row.size} values for {len(self.scale)} neurons")
        return row

    def plus(self, values: Any) -> "_Affine":
        """Add constants to the values."""
        row = self._row(values)
        return replace(self, shift=self.shift + row, magnitude=self.magnitude + abs(row))

    def times(self, values: Any) -> "_Affine":
        """Multiply the values by constants."""
        row = self._row(values)
        return _Affine(self.weights, self.scale * row, self.shift * row, self.magnitude * abs(row))

    def over(self, values: Any) -> "_Affine":
        """Divide the values by constants."""
        if not (row := self._row(values)).all():
            raise ModelError("it divides by 0")
        return self.times(Fraction(1) / row)

    def normalised(
        self, scale: Any, shift: Any, mean: Any, variance: Any, epsilon: Any
    ) -> "_Affine":
        """Apply batch normalisation to the values."""
        if ((spread := self._row(variance) + self._row(epsilon)) <= 0).any():
            raise ModelError("a variance is not positive")
        centred = self.plus(-self._row(mean))
        return centred.over(list(map(math.sqrt, spread))).times(scale).plus(shift)

    def linear(self, matrix: Any) -> "_Affine":
        """Multiply the values by a matrix that has a row for each output."""
        matrix = _exact(matrix)
        if matrix.ndim != 2 or matrix.shape[1] != len(self.scale) or not len(matrix):
            raise ModelError(
                f"weights of shape {matrix.shape} cannot read {len(self.scale)} inputs"
            )
        weights = matrix * self.scale if (self.scale != 1).any() else matrix
        weights = weights if self.weights is None else weights @ self.weights
        result = _Affine.of(weights, len(matrix))
        return result.plus(matrix @ self.shift) if self.shift.any() else result

    def layer(self) -> _Layer:
        """Return weights and thresholds such that each value is its sum minus its threshold."""
        weights = np.eye(len(self.scale), dtype=object) if self.weights is None else self.weights
        return weights * self.scale[:, None], -self.shift


def _gates(values: _Affine) -> tuple[Array, Array, Array]:
    """Write each value as `factor * (weights @ signs - threshold)`, with whole weights.

    Returns the weights, the thresholds and the factors. No factor is negative, so a value's sign is
    that of the term in brackets.
    """
    base = np.eye(len(values.scale), dtype=object) if values.weights is None else values.weights
    rows, thresholds, factors = [], [], []
    for row, scale, shift in zip(base, values.scale, values.shift, strict=True):
        if not (scale and row.any()):
            # The value is constant. Unless it is 0, it gets a threshold that no sum comes near.
            sign = int(np.sign(shift))
            rows.append(np.full(len(row), abs(sign), dtype=object))
            thresholds.append(-sign * (len(row) + 1))
            factors.append(0)
            continue
        common = math.lcm(*(weight.denominator for weight in row))
        whole = np.array([int(weight * common) for weight in row], dtype=object)
        divisor = math.gcd(*whole) * (1 if scale > 0 else -1)
        rows.append(whole // divisor)
        factors.append(Fraction(divisor, common) * scale)
        thresholds.append(-shift / factors[-1])
    return np.array(rows), np.array(thresholds, dtype=object), np.array(factors, dtype=object)


def _at_least(rows: Array, thresholds: Array, strictly: bool = False) -> _Layer:
    """Return the layer whose neurons tell whether a sum reaches, or `strictly` passes, a level."""
    least = np.array(
        [math.floor(level) + 1 if strictly else math.ceil(level) for level in thresholds], object
    )
    # A row of zeros has no place in a bnn, and any row will do under an extreme threshold.
    empty, beyond = np.count_nonzero(rows, axis=1) == 0, rows.shape[1] + 1
    extreme = np.where(least > 0, beyond, -beyond).astype(object)
    return np.where(empty[:, None], 1, rows), np.where(empty, extreme, least)


def _network(layers: list[_Layer], features: Any = None, classes: Any = None) -> Model:
    """Build a BNN if every weight is 1 or -1, and otherwise a Boolean multilayer perceptron."""
    try:
        return BNN(layers, features, classes)
    except ModelError:
        return BMP(layers, features, classes)


def binarised_network(
    layers: Iterable[Mapping[str, Any]],
    features: Sequence[str] | None = None,
    classes: Sequence[Hashable] | None = None,
) -> Model:
    """Build a binarised neural network from its weights and its batch normalisation.

    The network reads a row's 0 and 1 as -1 and +1. A neuron computes
    ``scale * (sum + bias - mean) / sqrt(variance + epsilon) + shift``, and gives +1 where that is
    at least 0, and otherwise -1. A last layer of one neuron gives the second class for +1. A last
    layer of several gives the class of the first neuron with the highest value.

    Parameters
    ----------
    layers : iterable of dict
        One dict for each layer. Its "weights" have a row for each neuron and a column for each
        input. It may also have "bias", "scale", "shift", "mean", "variance" and "epsilon", each
        one number or one for each neuron.
    features : list of str, optional
        The names of the inputs. By default they are x0, x1, and so on.
    classes : list, optional
        The labels of the classes. By default they are 0, 1, and so on.

    Returns
    -------
    Model
        A `BNN` if all weights come out as 1 or -1, and otherwise a `BMP`.

    Raises
    ------
    ModelError
        If a layer has an unknown key, a variance that is not positive, or the wrong shape.

    Examples
    --------
    This network of one neuron takes a majority vote.

    >>> import xailogic as xl
    >>> majority = xl.binarised_network([{"weights": [[1, 1, 1]]}], classes=["no", "yes"])
    >>> majority.predict([[1, 0, 1], [0, 0, 1]]).tolist()
    ['yes', 'no']
    """
    given, built = list(layers), []
    for number, layer in enumerate(given):
        try:
            values = _from_arrays(layer)
        except ModelError as error:
            raise ModelError(f"layer {number}: {error}") from None
        scores = number == len(given) - 1 and len(values.scale) > 1
        built.append(values.layer() if scores else _at_least(*_gates(values)[:2]))
    return _network(built, features, classes)


def _from_arrays(layer: Mapping[str, Any]) -> _Affine:
    """Return the values that one of `binarised_network`'s layers computes before its sign."""
    known = ("weights", "bias", *_NORMALISATION)
    if not isinstance(layer, Mapping) or "weights" not in layer or set(layer) - set(known):
        raise ModelError(f"expected a dict of 'weights' and any of {', '.join(known[1:])}")
    if (weights := _exact(layer["weights"])).ndim != 2:
        raise ModelError("the weights need a row for each neuron")
    values = _Affine.of(None, weights.shape[1]).linear(weights).plus(layer.get("bias", 0))
    return values.normalised(
        **{key: layer.get(key, neutral) for key, neutral in _NORMALISATION.items()}
    )


class _Chain:
    """A builder of layers, which is given an ONNX graph's nodes in order from input to output."""

    def __init__(self, width: int) -> None:
        self.layers: list[_Layer] = []
        self.values = _Affine.of(None, width)
        self.last: _Layer | None = None
        """Just after a Sign, the layer that tells whether its input was above 0."""
        self.ranked = False
        """Whether only the order of the values matters from here on."""

    def sign(self) -> None:
        """Apply a Sign node, which ends a layer.

        Sign gives 0 at 0. Where that can happen, it is the mean of two gates: one for `>= 0`, and
        one for `> 0`.
        """
        rows, thresholds, factors = _gates(self.values)
        can_be_zero = False
        for neuron, (row, threshold) in enumerate(zip(rows, thresholds, strict=True)):
            # A sum lies between -total and total, and has the parity of total.
            total = abs(row).sum()
            nearest = min(max(2 * round((threshold + total) / Fraction(2)) - total, -total), total)
            can_be_zero |= nearest == threshold
            error = (abs(nearest) * factors[neuron] + self.values.magnitude[neuron]) / 2**22
            if total < 2**16 and 0 < abs(nearest - threshold) * factors[neuron] < error:
                raise ModelError(
                    f"neuron {neuron} comes within rounding error of 0, where its sign depends on"
                    " the runtime"
                )
        at_least_zero, above_zero = (
            _at_least(rows, thresholds),
            _at_least(rows, thresholds, strictly=True),
        )
        both = (
            np.vstack([at_least_zero[0], above_zero[0]]),
            np.hstack([at_least_zero[1], above_zero[1]]),
        )
        self.layers.append(both if can_be_zero else at_least_zero)
        halves = (
            np.tile(np.eye(len(rows), dtype=object), 2) * Fraction(1, 2) if can_be_zero else None
        )
        self.values, self.last = _Affine.of(halves, len(rows)), above_zero

    def step(self, operator: str, position: int, given: list[Array], settings: Any) -> None:
        """Apply a node whose input at `position` is the values so far. `given` has its others."""
        values = self.values
        if operator in ("Identity", "Flatten", "Reshape", "Squeeze", "Dropout") and not position:
            return
        if operator == "Cast" and settings["to"] in _FLOAT_TYPES:
            return
        if operator in ("Softmax", "LogSoftmax", "ArgMax") and len(values.scale) > 1:
            axis = settings.get("axis", 0 if operator == "ArgMax" else -1)
            if axis not in (1, -1) or settings.get("select_last_index"):
                raise ModelError("it must take the first maximum across each row")
            self.ranked = True
            return
        if self.ranked:
            raise ModelError("it follows the scores' ranking")
        if operator == "Sign":
            self.sign()
            return
        self.last = None
        if operator == "Sigmoid":
            self.ranked = True
        elif operator == "MatMul" and not position:
            self.values = values.linear(given[0].T)
        elif operator == "Gemm" and not position and not settings.get("transA"):
            product = values.linear(given[0] if settings.get("transB") else given[0].T)
            added = _exact(given[1]) * Fraction(settings.get("beta", 1)) if given[1:] else 0
            self.values = product.times(settings.get("alpha", 1)).plus(added)
        elif operator == "BatchNormalization" and not (position or settings.get("training_mode")):
            self.values = values.normalised(*given, settings.get("epsilon", np.float32(1e-5)))  # type: ignore[call-arg]
        elif operator == "Add":
            self.values = values.plus(given[0])
        elif operator == "Sub":
            self.values = values.plus(-given[0]).times(-1 if position else 1)
        elif operator == "Mul":
            self.values = values.times(given[0])
        elif operator == "Div" and not position:
            self.values = values.over(given[0])
        else:
            raise ModelError(
                "a binarised network is made of MatMul or Gemm, BatchNormalization and Sign"
            )

    def finish(self) -> list[_Layer]:
        """Return all layers. The last has a score for each class, or one gate for two classes."""
        if len(self.values.scale) > 1:
            if self.last is not None:
                raise ModelError("the network ends in several signs; give it a layer of scores")
            return [*self.layers, self.values.layer()]
        if self.last is not None:
            return [*self.layers[:-1], self.last]
        return [*self.layers, _at_least(*_gates(self.values)[:2], strictly=True)]


def read_onnx(proto: Any) -> Model:
    """Import a network from an ONNX graph.

    The graph takes -1 and +1 where a row has 0 and 1. A single output gives the second class when
    it is above 0.
    """
    from onnx import helper, numpy_helper

    graph = proto.graph
    if external := [tensor.name for tensor in graph.initializer if tensor.data_location]:
        raise ModelError(f"the tensor {external[0]!r} is kept in another file; save it inside")
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [given for given in graph.input if given.name not in constants]
    shape = [dim.dim_value for dim in inputs[0].type.tensor_type.shape.dim] if inputs else []
    if len(inputs) != 1 or not shape or not 0 < math.prod(shape[1:] or shape) <= 10**6:
        raise ModelError("a network needs one input, with a fixed number of features")
    chain, current = _Chain(math.prod(shape[1:] or shape)), inputs[0].name
    for number, node in enumerate(graph.node):
        settings = {given.name: helper.get_attribute_value(given) for given in node.attribute}
        names = [name for name in node.input if name]
        given = [constants[name] for name in names if name in constants]
        try:
            if node.op_type == "Constant":
                constants[node.output[0]] = numpy_helper.to_array(settings["value"])
            elif len(given) == len(names):
                constants[node.output[0]] = _folded(node.op_type, given, settings)
            elif len(given) + 1 == len(names) and current in names:
                chain.step(node.op_type, names.index(current), given, settings)
                current = node.output[0]
            else:
                raise ModelError("a network is one path from its input to its output")
        except (ModelError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"node {node.name or number} ({node.op_type}): {error}") from None
    if current not in [output.name for output in graph.output]:
        raise ModelError("the network's last node is not its output")
    return _network(chain.finish())


def _folded(operator: str, given: list[Array], settings: Any) -> Array:
    """Evaluate a node on constants alone, such as exporters leave around binarised weights."""
    if operator == "Transpose":
        return given[0].transpose(settings.get("perm"))
    if operator in ("Sign", "Identity"):
        return np.sign(given[0]) if operator == "Sign" else given[0]
    raise ModelError("only Sign, Transpose and Identity can be applied to weights")
