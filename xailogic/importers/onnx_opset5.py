"""Restate opset 5's `TreeEnsemble` in the attributes of the older operators that it replaces.

The new operator numbers its splits and its leaves apart, across all trees. The older ones have one
list of nodes, numbered within each tree.
"""

from collections import defaultdict

import numpy as np

from xailogic.errors import ModelError
from xailogic.importers.onnx_graphs import Attributes

_MODES = [b"BRANCH_" + name for name in b"LEQ LT GTE GT EQ NEQ MEMBER".split()]
_AGGREGATES = [b"AVERAGE", b"SUM", b"MIN", b"MAX"]
_TRANSFORMS = [b"NONE", b"SOFTMAX", b"LOGISTIC", b"SOFTMAX_ZERO", b"PROBIT"]


def restated(stored: Attributes) -> Attributes:
    """Return the older attributes, and under "members" the set that each membership split tests."""
    modes = [_MODES[mode] for mode in stored["nodes_modes"].tolist()]
    listed = np.asarray(stored.get("membership_values", ()), dtype=np.float64)
    # The sets are stored in a row, each ended by NaN.
    sets = np.split(listed, np.flatnonzero(np.isnan(listed)) + 1)
    testing_sets = [node for node, mode in enumerate(modes) if mode == b"BRANCH_MEMBER"]
    members = dict(zip(testing_sets, sets, strict=False))
    tracks = stored.get("nodes_missing_value_tracks_true") or [0] * len(modes)
    old_attributes: Attributes = defaultdict(list, members={})
    seen: set[int] = set()

    def add(prefix: str, **fields: object) -> None:
        """Append one value to each of some list attributes, such as `nodes_treeids`."""
        for name, value in fields.items():
            old_attributes[f"{prefix}_{name}"].append(value)

    for tree, root in enumerate(stored["tree_roots"]):
        queue = [(root, False)]
        for number, (index, is_leaf) in enumerate(queue):
            if index < 0 or (not is_leaf and index in seen):
                raise ModelError(f"node {index} does not exist, is on a cycle, or has two parents")
            add("nodes", treeids=tree, nodeids=number, truenodeids=len(queue))
            add("nodes", falsenodeids=len(queue) + 1, modes=b"LEAF" if is_leaf else modes[index])
            if is_leaf:
                add("nodes", featureids=0, values=0, missing_value_tracks_true=0)
                add("target", treeids=tree, nodeids=number, ids=stored["leaf_targetids"][index])
                add("target", weights=stored["leaf_weights"][index])
                continue
            seen.add(index)
            if modes[index] == b"BRANCH_MEMBER":
                old_attributes["members"][len(old_attributes["nodes_values"])] = members[index][
                    ~np.isnan(members[index])
                ]
            add("nodes", featureids=stored["nodes_featureids"][index])
            add(
                "nodes",
                values=stored["nodes_splits"][index],
                missing_value_tracks_true=tracks[index],
            )
            for side in ("true", "false"):
                queue.append(
                    (stored[f"nodes_{side}nodeids"][index], stored[f"nodes_{side}leafs"][index])
                )
    return dict(
        old_attributes,
        n_targets=stored["n_targets"],
        aggregate_function=_AGGREGATES[stored.get("aggregate_function", 1)],
        post_transform=_TRANSFORMS[stored.get("post_transform", 0)],
    )
