"""Find the names of a CatBoost model's categories, of which it stores only 32-bit hashes.

The names come from the file if it was exported with `pool=`, or else from the user's data or
`categories=`. CatBoost hashes a category's text, and writes a whole number or a Boolean as digits.

A *counter* is one of CatBoost's statistics of the target, over one feature or a combination of
several (see `catboost_counters.py`).
"""

import os
import re
import warnings
from collections.abc import Hashable
from typing import Any

from xailogic.features.hashed_names import HIDDEN, name_hash, text_with_hash
from xailogic.formats.tables import categories_in
from xailogic.importers.catboost_counters import hashes_counted
from xailogic.importers.context import Context
from xailogic.importers.imported import NeedsData
from xailogic.importers.tested_columns import OTHER
from xailogic.models.model import Model

Json = dict[str, Any]

_INTEGER = re.compile(r"0|-?[1-9]\d*")
_COMMON_TEXTS = ("", "0", "1")
"""Texts that are tried without being given: a blank cell, and the two Booleans."""


def categories_by_hash(
    model: Model, document: Json, context: Context
) -> dict[int, dict[int, Hashable]]:
    """Return each categorical feature's categories, in order, by their hashes.

    Only the categories that the model tests are listed. Without names from the user, a placeholder
    under the key -1 stands for the rest.
    """
    tested, only_combined = _tested_hashes(document)
    if not tested:
        return {}
    declared = context.ordered_categories(model)
    user_names: dict[int, list[Any]] = {index: [] for index in tested}
    if context.data is not None:
        user_names |= zip(tested, categories_in(context.data, model, tested), strict=True)
    for index in tested:
        listed = declared.get(index, user_names[index])
        user_names[index] = [int(name) if isinstance(name, bool) else name for name in listed]
    exported = {
        entry["value"]: entry["hash"] % 2**32
        for entry in document["features_info"].get("cat_features_hash", ())
    }
    texts = {*_COMMON_TEXTS, *(str(name) for names in user_names.values() for name in names)}
    hash_of = exported | {text: name_hash(text) for text in texts}
    text_of = {key: text for text, key in hash_of.items()}
    unnamed_hashes = {key for keys in tested.values() for key in keys} - set(text_of)
    if unnamed_hashes and context.may_hide_names:
        warnings.warn(
            f"CatBoost keeps only hashes of its categories, so answers show them as ...{HIDDEN};"
            " pass the training data as data to see their names",
            stacklevel=1,
        )
        text_of |= {key: text_with_hash(key) for key in unnamed_hashes}

    by_feature = {}
    for index, keys in tested.items():
        if not set(keys) <= set(text_of):
            name = model.features[index].name
            raise NeedsData(f"CatBoost stores only hashes of the categories of {name!r}")
        if index in only_combined and not user_names[index]:
            # Any of the exported names may be one of this feature's own.
            keys = list(exported.values())
        names: dict[int, Any] = {key: text_of[key] for key in keys}
        names |= {hash_of[str(name)]: name for name in user_names[index]}
        is_file = isinstance(context.data, str | os.PathLike)
        has_types = index in declared or (user_names[index] and not is_file)
        if not has_types and all(_INTEGER.fullmatch(str(name)) for name in names.values()):
            # People write such categories as numbers.
            names = {key: int(name) for key, name in names.items()}
        if index not in only_combined:
            # The model needs no other names. `with_data` adds those that many rows have.
            names = {key: names[key] for key in keys}
        by_feature[index] = dict(sorted(names.items(), key=lambda pair: str(pair[1])))
        if not (user_names[index] and names):
            by_feature[index][-1] = OTHER
    return by_feature


def _tested_hashes(document: Json) -> tuple[dict[int, list[int]], set[int]]:
    """Return the hashes that the model stores for each categorical feature.

    Also returns the features whose hashes are not all known, because they occur in combinations
    with other features and have no counter of their own.
    """
    info, counted = document["features_info"], hashes_counted(document)
    combined = {
        element["cat_feature_index"]
        for counter in info.get("ctrs", ())
        for element in counter["elements"]
        if "value" not in element and "border" not in element
    }
    tested, only_combined = {}, set()
    for stored in info.get("categorical_features", ()):
        among_categorical, index = stored["feature_index"], stored["flat_feature_index"]
        one_hot = [value % 2**32 for value in stored.get("values", ())]
        tested[index] = [*one_hot, *counted.get(among_categorical, ())]
        if among_categorical in combined and among_categorical not in counted:
            only_combined.add(index)
    return tested, only_combined
