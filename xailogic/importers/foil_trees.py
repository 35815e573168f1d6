"""Import a Boolean decision tree from the JSON that the tools for the FOIL query language use."""

from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, DecisionTree, Trees


def read_document(document: dict[str, Any], context: Context) -> Imported:
    """Import the tree. Its root is node 0, and a node's `id_left` is its child for the value 0.

    The file's positive class becomes the model's last class.
    """
    features = tuple(Feature(str(name), "boolean") for name in document["feature_names"])
    listed, positive = document["class_names"], document["positive"]
    if positive not in listed:
        raise ModelError(f"the positive class {positive!r} is not among {listed}")
    classes = (*(name for name in listed if name != positive), positive)
    place = {str(key): number for number, key in enumerate(document["nodes"])}

    def find(key: object) -> int:
        if str(key) not in place:
            raise ModelError(f"the tree refers to node {key}, which does not exist")
        return place[str(key)]

    rows = []
    for key, node in document["nodes"].items():
        if node["type"] == "leaf":
            if node["class"] not in classes:
                raise ModelError(f"leaf {key} has the unlisted class {node['class']!r}")
            rows.append((LEAF, 0, 0, classes.index(node["class"])))
        elif node["feature_index"] in range(len(features)):
            rows.append((node["feature_index"], find(node["id_left"]), find(node["id_right"]), 0))
        else:
            raise ModelError(f"node {key} tests feature {node['feature_index']}, which is absent")
    test, low, high, label = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    trees, old = Trees.build(np.array([find(0)]), test, low, high)
    conditions = tuple(map(Condition.is_one, range(len(features))))
    return Imported(Model(features, classes, conditions, DecisionTree(trees, label[old])))
