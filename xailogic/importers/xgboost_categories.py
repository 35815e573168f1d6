"""Find the names of an XGBoost model's categories, of which its trees know only the codes.

A category's code is its position in the training frame's list of categories.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.formats.tables import categories_in
from xailogic.importers.context import Context
from xailogic.importers.imported import NeedsData
from xailogic.models.model import Model, altered

Json = dict[str, Any]

_IN_ORDER = (
    "pass the training frame, with its category columns, as data; or list each one's categories"
    " in their training order in categories or --categories"
)


def with_category_names(model: Model, document: Json, stored: Json, context: Context) -> Model:
    """Name the categories as XGBoost has stored them since 3.1, or else as the user lists them."""
    features = list(model.features)
    coded = [index for index, feature in enumerate(features) if feature.categories]
    names: dict[int, Sequence[Hashable]] = {}
    if encodings := stored.get("cats", {}).get("enc"):
        are_complete = list(document["version"]) >= [3, 4]
        names = {
            index: _stored_names(encodings[index], are_complete, model, index, context)
            for index in coded
        }
    elif coded:
        names = _given_names(model, coded, _takes_codes(document), context)
    for index, listed in names.items():
        if listed:
            intake = replace(features[index].intake, coding="positions")
            features[index] = replace(
                features[index], categories=tuple(listed), accepts_unseen=False, intake=intake
            )
    return altered(model, features=tuple(features))


def _takes_codes(document: Json) -> bool:
    """Tell whether a model that stores no names was surely fitted on the codes themselves.

    A frame leaves its columns' names and types behind. The type "q" is one that only a user writes,
    and since 3.1 a frame's categories would be there too, unless an older file was loaded.
    """
    names, types = (document["learner"].get(key) for key in ("feature_names", "feature_types"))
    return not (names and types) or ("q" in types and list(document["version"]) >= [3, 1])


def _given_names(
    model: Model, coded: list[int], takes_codes: bool, context: Context
) -> dict[int, Sequence[Hashable]]:
    """Take the names of the `coded` features from the user, and check that they are enough."""
    given = context.ordered_categories(model)
    names = {index: given[index] for index in coded if index in given}
    if takes_codes:
        # Whole numbers are then the codes, and not names for them.
        names = {
            index: listed
            for index, listed in names.items()
            if not all(type(name) is int for name in listed)
        }
    elif unnamed := [model.features[index].name for index in coded if index not in names]:
        raise NeedsData(
            f"XGBoost stored no names for the categories of {', '.join(map(repr, unnamed))}",
            _IN_ORDER,
        )
    for index, cuts, _, _ in model.inner.conditions:
        if index in names and cuts and cuts[-1] >= len(names[index]):
            raise ModelError(
                f"{model.features[index].name!r} had at least {int(cuts[-1]) + 1} categories in"
                f" training, and {len(names[index])} are given"
            )
    return names


def _stored_names(
    encoding: Json, are_complete: bool, model: Model, index: int, context: Context
) -> list[Any]:
    """Decode one feature's stored names, and recover from the user's any that XGBoost cut short."""
    key = "utf8_bytes" if "utf8_bytes" in encoding else "values"
    values: list[Any] = np.asarray(encoding[key]).tolist()
    if "offsets" not in encoding:
        return values
    text, spans = bytes(value % 256 for value in values), list(pairwise(encoding["offsets"]))
    if are_complete or text.isascii():
        return [text[start:end].decode() for start, end in spans]
    # Before 3.4, XGBoost counts characters but cuts bytes, so the last names are lost.
    ordered = context.ordered_categories(model).get(index)
    seen = [] if context.data is None else categories_in(context.data, model, [index])[0]
    names = list(map(str, ordered or seen))
    ends = accumulate(len(name.encode()) for name in names)
    lost = [len(name) for name, end in zip(names, ends, strict=True) if end > len(text)]
    fits = list(map(len, names)) == [end - start for start, end in spans]
    # Of two lost names of one length, only the user knows which came first.
    settled = ordered or len(set(lost)) == len(lost)
    if not (fits and settled and "".join(names).encode().startswith(text)):
        name = model.features[index].name
        raise NeedsData(f"XGBoost cut short the non-ASCII category names of {name!r}", _IN_ORDER)
    return names
