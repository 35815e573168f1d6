"""Carry out one step of the map, by choosing and running its construction.

A construction yields one or more bodies that should all equal its source, ending with the one in
the target language. It predicts their sizes first, and refuses any that would be too large.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.errors import LimitError
from xailogic.models.body import Body
from xailogic.models.circuits import Circuit, Network
from xailogic.models.formulas import NormalForm
from xailogic.models.model import Model, altered
from xailogic.models.sums import Vote
from xailogic.models.trees import DecisionTree
from xailogic.translations.constructions.asp_rules import rewrite
from xailogic.translations.constructions.decision_diagrams import Diagram
from xailogic.translations.constructions.layers import (
    fully_connected,
    layered,
    with_full_first_layer,
)
from xailogic.translations.constructions.small_weights import Rewired, with_small_weights
from xailogic.translations.errors import check_size
from xailogic.translations.map import CLONING, Step

Stages = Iterator[Body | Rewired]
"""The bodies of one step. A `Rewired` circuit also says which of its signals match the last's."""

_FEW_CLONES = 10_000
"""A forest of clones with fewer nodes than this is used without trying to compile a smaller one."""


@dataclass(frozen=True)
class Builder:
    """Builds bodies over one model's conditions, and refuses any that would pass the size limit."""

    model: Model
    limit: int

    def stages(self, step: Step, source: Body) -> Stages:
        """Yield the bodies that take `source` through one step of the map."""
        if step == CLONING:
            return self._clone(source)  # type: ignore[arg-type]
        if not step.polynomial:
            return self._compile(source, step.target)
        constructions: dict[tuple[str, str], Callable[[Any, str], Stages]] = {
            ("dt", "cnf"): self._paths,
            ("dt", "dnf"): self._paths,
            ("cnf", "rf"): self._tree_for_each_part,
            ("dnf", "rf"): self._tree_for_each_part,
            ("cnf", "th-unit"): self._gate_for_each_clause,
            ("brt", "bt"): self._tree_for_each_value,
            ("th-unit", "th-small"): self._relabel,
            ("th-unit", "th"): self._relabel,
            ("th-small", "th"): self._relabel,
            ("bnn", "bmp"): self._relabel,
            ("th", "th-small"): self._shrink_weights,
            ("th", "th-unit"): self._shrink_weights,
            ("th-small", "th-unit"): self._shrink_weights,
            ("th", "bmp"): self._connect,
            ("th-unit", "bmp"): self._connect,
            ("th-unit", "bnn"): self._binarise,
            ("bmp", "th"): self._disconnect,
            ("bnn", "th-unit"): self._disconnect,
        }
        return constructions.get(step[:2], self._node_for_node)(source, step.target)

    def _rewrite(self, source: Body, language: str, *files: str, extra: Any = ()) -> Body:
        """Return the body that some files of `encodings/translations/` derive from `source`."""
        return rewrite(source, len(self.model.inner.conditions), language, *files, extra=extra)

    def _node_for_node(self, source: Any, language: str) -> Stages:
        """Translate by rules that turn each node into one or two nodes or gates."""
        files, growth = {
            "dt": (["dt_rf"], 1),
            "dnf": (["dnf_dnnf"], 1),
            "dnnf": (["dnnf_th"], 1),
            "rf": (["rf_bt"], 1) if language == "bt" else (["trees_th"], 2),
            "bt": (["nodes", "bt_brt"], 1) if language == "brt" else (["trees_th"], 2),
        }[source.language]
        nodes = len(source.trees.test) if isinstance(source, Vote) else source.size
        check_size(
            f"the {language} would have up to {{}} nodes or wires", growth * nodes, self.limit
        )
        yield self._rewrite(source, language, *files)

    def _relabel(self, source: Circuit | Network, language: Any) -> Stages:
        """Translate into a language that already contains the body as it is."""
        yield replace(source, kind=language)

    def _paths(self, source: DecisionTree, language: str) -> Stages:
        """Turn a tree into a DNF of its positive paths, or a CNF that forbids its negative ones."""
        ending_class = 1 if language == "dnf" else 0
        ends = source.trees.leaves[source.gives == ending_class]
        literals = int(source.trees.depths[ends].sum())
        check_size(f"the {language} would have {{}} literals", literals, self.limit)
        yield self._rewrite(source, language, "paths", f"dt_{language}")

    def _tree_for_each_part(self, source: NormalForm, language: str) -> Stages:
        """Turn a CNF or a DNF into a forest, with one tree for each clause or term."""
        nodes = 2 * (source.size + len(source.parts))
        check_size("the rf would have {} nodes", nodes, self.limit)
        places = [
            f"place({number},{position},{abs(literal) - 1},{int(literal > 0)})."
            for number, literals in enumerate(source.parts)
            for position, literal in enumerate(dict.fromkeys(literals))
        ]
        extra = [*_part_sizes(source), *places, f"settles({1 if source.kind == 'cnf' else -1})."]
        yield self._rewrite(source, language, "normal_form_rf", extra=extra)

    def _gate_for_each_clause(self, source: NormalForm, language: str) -> Stages:
        """Turn a CNF into a circuit of OR gates under one AND gate."""
        check_size("the circuit would have {} wires", source.size + len(source.parts), self.limit)
        yield self._rewrite(source, language, "cnf_th", extra=_part_sizes(source))

    def _tree_for_each_value(self, source: Vote, language: str) -> Stages:
        """Turn regression trees into weighted trees, one for each leaf value (Proposition 6)."""
        trees = source.trees
        paths = 2 * trees.depths[trees.leaves] + 1
        owners = trees.tree[trees.leaves]
        values = set(zip(owners.tolist(), source.values[trees.leaves].tolist(), strict=True))
        copies = np.bincount([tree for tree, _ in values], minlength=len(trees))
        # The copies of a tree need at most a path for each leaf, and at most the whole tree each.
        sizes = np.bincount(owners, paths, len(trees)), copies * np.bincount(trees.tree)
        check_size("the bt would have up to {} nodes", int(np.minimum(*sizes).sum()), self.limit)
        yield self._rewrite(source, language, "nodes", "brt_bt")

    def _shrink_weights(self, source: Circuit, language: str) -> Stages:
        """Give a circuit small weights, and then weights of 1 and -1 if asked (Proposition 8)."""
        smaller = with_small_weights(source, self.limit, unit=language == "th-unit")
        yield smaller
        if language == "th-unit":
            circuit = smaller.circuit
            wires = sum(sum(map(abs, gate.weights)) for gate in circuit.gates)
            check_size("weights of 1 and -1 would take at least {} wires", wires, self.limit)
            if wires == circuit.edges:
                yield replace(circuit, kind="th-unit")
            else:
                yield self._rewrite(circuit, language, "small_unit")

    def _connect(self, source: Circuit, language: str) -> Stages:
        """Turn a circuit into a fully connected network, by way of layers (Proposition 7)."""
        circuit = layered(source, self.limit)
        yield circuit
        yield fully_connected(circuit, "bmp", self.limit)

    def _binarise(self, source: Circuit, language: str) -> Stages:
        """Turn a `th-unit` circuit into a binarised network (Propositions 10 to 12).

        This adds one layer, as in the paper, or two if only that stays within the size limit.
        """
        circuit = layered(source, self.limit)
        try:
            padded = with_full_first_layer(circuit, self.limit)
            network = fully_connected(padded.circuit, "bnn", self.limit)
        except LimitError:
            circuit = layered(source, self.limit, narrow_start=True)
            padded = with_full_first_layer(circuit, self.limit)
            network = fully_connected(padded.circuit, "bnn", self.limit)
        yield from (circuit, padded, network)

    def _disconnect(self, source: Network, language: Any) -> Stages:
        """Turn a network into a circuit, which leaves out the wires of weight 0."""
        wires = sum(np.count_nonzero(layer.weights) for layer in source.layers)
        check_size("the circuit would have {} wires", int(wires), self.limit)
        yield replace(source.circuit, kind=language)

    def _clone(self, source: Vote) -> Stages:
        """Turn weighted trees into a forest by cloning or by compiling, whichever is smaller."""
        divisor = math.gcd(*source.weights) or 1
        sizes = zip(source.weights, np.bincount(source.trees.tree).tolist(), strict=True)
        nodes = sum(abs(weight) // divisor * size for weight, size in sizes)
        if nodes > self.limit:
            yield from self._compile(source, "rf")
            return
        if nodes > _FEW_CLONES:
            with suppress(LimitError):
                yield from list(replace(self, limit=nodes)._compile(source, "rf"))
                return
        yield self._rewrite(source, "rf", "nodes", "bt_rf")

    def _compile(self, source: Body, language: str) -> Stages:
        """Translate through a decision diagram. A forest takes one more stage after that."""
        model = altered(self.model, body=source)
        body = Diagram(model, model.inner.whole_space, self.limit).body(language)
        yield body
        if isinstance(body, NormalForm) and language == "rf":
            yield from self._tree_for_each_part(body, language)
        elif language == "rf":
            yield from self._node_for_node(body, language)


def _part_sizes(formula: NormalForm) -> Iterator[str]:
    """Yield a fact with the number of distinct literals of each clause or term."""
    return (f"part({number},{len(set(part))})." for number, part in enumerate(formula.parts))
