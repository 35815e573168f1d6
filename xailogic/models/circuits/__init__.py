"""Threshold circuits, and neural networks, which are threshold circuits in layers."""

from functools import partial
from typing import get_args

from xailogic.models.body import Family
from xailogic.models.circuits.circuit import Circuit, CircuitKind, read_circuit, small_weight
from xailogic.models.circuits.gate import Gate
from xailogic.models.circuits.network import Layer, Network, exact_array, read_network

__all__ = [
    "FAMILY",
    "Circuit",
    "CircuitKind",
    "Gate",
    "Layer",
    "Network",
    "exact_array",
    "small_weight",
]

FAMILY = Family(
    (Circuit, Network),
    {
        **{kind: partial(read_circuit, kind) for kind in get_args(CircuitKind)},
        "bmp": partial(read_network, "bmp"),
        "bnn": partial(read_network, "bnn"),
    },
)
