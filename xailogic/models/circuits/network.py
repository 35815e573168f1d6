"""Layered, fully connected networks of threshold gates, with exact weights.

The languages are those of de Colnet and Marquis (IJCAI 2023): "bmp" is the Boolean multilayer
perceptron, and "bnn" the binarised neural network. Every input and neuron gives +1 or -1.
`models/body.py` documents the methods that `Network` overrides.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.errors import LimitError, ModelError
from xailogic.features.conditions import Truth
from xailogic.models.body import Body, BodyRules
from xailogic.models.circuits.circuit import Circuit
from xailogic.models.circuits.gate import Gate, gate_term
from xailogic.models.exact_numbers import Weight, bits, exact, numeral
from xailogic.models.facts.parsing import FactTables, index_below, numbered, unquote
from xailogic.models.semantics.terms import Terms

LARGEST_LAYER = 50_000_000
"""The most weights in a layer of a network, counting the zeros that its facts leave out."""


class Layer(NamedTuple):
    """One layer's exact numbers: int64 if all are below 2**31, and else integers and fractions."""

    weights: Array
    """A row for each neuron, and a column for each of its inputs."""
    thresholds: Array

    @classmethod
    def of(cls, given: Any, number: int) -> "Layer":
        """Read a user's `(weights, thresholds)`. An error calls it the layer with this number."""
        try:
            weights, thresholds = map(exact_array, given)
        except ModelError as error:
            raise ModelError(f"layer {number}: {error}") from None
        except (TypeError, ValueError):
            raise ModelError(f"layer {number} must be a pair (weights, thresholds)") from None
        return cls(weights, thresholds)

    @classmethod
    def from_saved(cls, weights: Array, thresholds: Array) -> "Layer":
        return cls.of((weights, thresholds), 0)

    def integral(self, together: bool) -> "Layer":
        """Return an equivalent layer of whole numbers.

        Each neuron is scaled on its own. With `together`, one factor scales them all, so that their
        scores can still be compared.
        """
        if self.weights.dtype == self.thresholds.dtype == np.int64:
            return self
        rows = np.column_stack([self.weights.astype(object), self.thresholds.astype(object)])
        if not together:
            # A neuron's sum is whole once its weights are, so its threshold can be rounded up.
            rows *= _common_denominators(rows[:, :-1])[:, None]
            rows[:, -1] = [math.ceil(threshold) for threshold in rows[:, -1]]
        else:
            rows *= math.lcm(*_common_denominators(rows))
        return Layer(exact_array(rows[:, :-1]), exact_array(rows[:, -1]))


def _common_denominators(rows: Array) -> Array:
    return np.array([math.lcm(*(weight.denominator for weight in row)) for row in rows], object)


def _gate(row: Array, first: int, threshold: int) -> Gate:
    """Build the gate for one row of weights, whose inputs are the signals from `first` on."""
    used = np.flatnonzero(row)
    return Gate(tuple((used + first).tolist()), tuple(row[used].tolist()), threshold)


def exact_array(values: Any) -> Array:
    """Convert numbers in any form to an array as a `Layer` holds them."""
    if not (isinstance(values, np.ndarray) and values.dtype.kind == "i"):
        given = np.array(values, dtype=object)
        if any(isinstance(value, list | tuple | np.ndarray) for value in given.flat[:1]):
            raise ModelError("its rows differ in length, but a layer is fully connected")
        values = np.array(list(map(exact, given.flat)), dtype=object).reshape(given.shape)
        if set(map(type, values.flat)) - {int}:
            return values  # type: ignore[no-any-return]
    small = not values.size or -(2**31) < values.min() <= values.max() < 2**31
    return np.array(values, dtype=np.int64 if small else object)


@dataclass(frozen=True, eq=False)
class Network(Body):
    """A multilayer perceptron, or with weights of only 1 and -1 a binarised neural network.

    A last layer of several neurons gives scores, each its sum less its threshold, and the class is
    the first maximum. In a `bnn` each of those may have a scale of its own.
    """

    kind: Literal["bmp", "bnn"]
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        if not self.layers:
            raise ModelError("a network needs at least one layer")
        for number, (weights, thresholds) in enumerate(self.layers):
            if weights.ndim != 2 or thresholds.shape != weights.shape[:1] or not len(weights):
                raise ModelError(
                    f"layer {number} needs a row of weights and a threshold for each neuron,"
                    f" but has the shapes {weights.shape} and {thresholds.shape}"
                )
            if number and weights.shape[1] != (before := len(self.layers[number - 1].weights)):
                raise ModelError(
                    f"layer {number} reads {weights.shape[1]} inputs, but must be fully connected"
                    f" to the {before} neurons of layer {number - 1}"
                )
            if self.kind == "bnn":
                scale = abs(weights[:, :1]) if self._gives_scores(number) else 1
                wrong = np.argwhere((abs(weights) != scale) | (weights == 0))
                if len(wrong):
                    neuron, source = wrong[0]
                    raise ModelError(
                        f"layer {number}, neuron {neuron}: weight {source} is"
                        f" {numeral(exact(weights[neuron, source]))}, but a bnn has only 1 and -1"
                    )

    def _gives_scores(self, number: int) -> bool:
        return number == len(self.layers) - 1 and self.outputs > 1

    @property
    def language(self) -> str:
        return self.kind

    @property
    def inputs(self) -> int:
        return int(self.layers[0].weights.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].weights)

    @cached_property
    def size(self) -> int:
        """The number of weights, plus the bits of every weight and threshold."""
        size = sum(layer.weights.size for layer in self.layers)
        for array in (array for layer in self.layers for array in layer):
            present = array[array != 0].tolist()
            size += array.size - len(present)
            size += sum(bits(weight) * count for weight, count in Counter(present).items())
        return size

    @property
    def width(self) -> int:
        # Products of matrices gain from large batches.
        return max(len(layer.weights) for layer in self.layers) // 8

    @property
    def reads(self) -> Ints:
        return np.arange(self.inputs)

    @property
    def gives(self) -> Ints:
        return np.arange(max(2, self.outputs))

    @cached_property
    def _integral(self) -> list[Layer]:
        return [layer.integral(self._gives_scores(n)) for n, layer in enumerate(self.layers)]

    @cached_property
    def _for_prediction(self) -> list[Layer]:
        """The layers in float64, which is fast, wherever that holds every sum exactly."""
        return [
            Layer(*(a.astype(float if self._fits_float(layer) else object) for a in layer))
            for layer in self._integral
        ]

    @staticmethod
    def _fits_float(layer: Layer) -> bool:
        """Tell whether a layer's sums stay below 2**53: under 2**21 weights below 2**31."""
        small = layer.weights.dtype == layer.thresholds.dtype == np.int64
        return bool(small and layer.weights.shape[1] < 2**21)

    def decide(self, truth: Truth) -> Ints:
        fires = truth.matrix()[:, : self.inputs]
        for weights, thresholds in self._for_prediction:
            margins = np.where(fires, 1, -1).astype(weights.dtype) @ weights.T - thresholds
            fires = margins >= 0
        return np.asarray(margins.argmax(axis=1) if self.outputs > 1 else fires[:, 0], np.int64)

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        """The neurons in order, as gates whose signals are numbered as in a `Circuit`."""
        gates, first = [], 0
        for weights, thresholds in self._integral:
            rows = zip(weights, thresholds.tolist(), strict=True)
            gates += [_gate(row, first, threshold) for row, threshold in rows]
            first += weights.shape[1]
        return tuple(gates)

    @cached_property
    def circuit(self) -> Circuit:
        """The same function as a circuit, with a gate for each neuron."""
        end = self.inputs + len(self.gates)
        output = tuple(range(end - self.outputs, end)) if self.outputs > 1 else end - 1
        return Circuit("th", self.inputs, self.gates, output)

    def facts(self) -> Iterator[str]:
        for number, (weights, thresholds) in enumerate(self.layers):
            for neuron, threshold in enumerate(thresholds.tolist()):
                yield f'neuron({number},{neuron},"{numeral(threshold)}").'
                used = np.flatnonzero(weights[neuron])
                for source, weight in zip(used, weights[neuron, used].tolist(), strict=True):
                    yield f'synapse({number},{neuron},{source},"{numeral(weight)}").'

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        return self.circuit.rules(wanted)

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Build an SMT term for each neuron, and return the term for each class."""
        if self.outputs == 1:
            (fires,) = _neuron_terms(terms, self.layers, inputs)
            return {0: -fires, 1: fires}
        hidden = _neuron_terms(terms, self.layers[:-1], inputs)
        weights, thresholds = self.layers[-1].integral(together=True)

        def beats(winner: int, rival: int) -> int:
            # A tie goes to the earlier class.
            lead = int(thresholds[winner] - thresholds[rival]) + (1 if rival < winner else 0)
            return gate_term(terms, (weights[winner] - weights[rival]).tolist(), hidden, lead)

        classes = range(self.outputs)
        return {
            label: terms.all_of([beats(label, rival) for rival in classes]) for label in classes
        }


def _neuron_terms(terms: Terms, layers: Sequence[Layer], inputs: Sequence[int]) -> list[int]:
    """Build the term that each neuron fires, for the last of some layers."""
    signals = np.array(inputs, dtype=np.int64)
    for layer in layers:
        weights, thresholds = layer.integral(together=False)
        # Adding up the columns of equal terms first keeps wide layers of clones cheap.
        order = np.argsort(signals, kind="stable")
        distinct, starts = np.unique(signals[order], return_index=True)
        weights = np.add.reduceat(weights[:, order], starts, axis=1) if len(order) else weights
        fired = []
        for row, threshold in zip(weights, thresholds.tolist(), strict=True):
            used = np.flatnonzero(row)
            fired.append(gate_term(terms, row[used].tolist(), distinct[used].tolist(), threshold))
        signals = np.array(fired, dtype=np.int64)
    return list(signals.tolist())


def read_network(kind: Literal["bmp", "bnn"], facts: FactTables, inputs: int) -> Network:
    """Read a network from its facts, in which a weight that is not given is 0."""
    neurons: dict[str, dict[str, Weight]] = {}

    def add_neuron(layer: str, neuron: str, threshold: str) -> None:
        if neuron in neurons.setdefault(layer, {}):
            raise ModelError(f"neuron {neuron} of layer {layer} is given twice")
        neurons[layer][neuron] = exact(unquote(threshold))

    facts.take("neuron", 3, add_neuron)
    thresholds = [numbered(layer, "neuron") for layer in numbered(neurons, "layer")]
    widths = [inputs, *map(len, thresholds)]
    shapes = list(zip(widths[1:], widths, strict=False))
    if any(rows * columns > LARGEST_LAYER for rows, columns in shapes):
        raise LimitError(f"a layer has more than {LARGEST_LAYER:,} weights")
    weights = [np.zeros(shape, dtype=object) for shape in shapes]
    layer_index = index_below(len(weights), "layer")

    def add_synapse(layer: str, neuron: str, source: str, weight: str) -> None:
        matrix = weights[layer_index(layer)]
        rows, columns = matrix.shape
        place = index_below(rows, "neuron")(neuron), index_below(columns, "source")(source)
        if matrix[place]:
            raise ModelError(f"neuron {neuron} of layer {layer} reads source {source} twice")
        matrix[place] = exact(unquote(weight))

    facts.take("synapse", 4, add_synapse)
    layers = enumerate(zip(weights, thresholds, strict=True))
    return Network(kind, tuple(Layer.of(layer, number) for number, layer in layers))
