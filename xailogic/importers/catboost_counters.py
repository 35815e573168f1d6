"""Read CatBoost's counters (CTRs), the statistics of the target by which it splits on categories.

A counter is about a combination of *parts*, each a categorical feature or the outcome of a split.
It hashes the parts' values into a *key*, looks the key up in a table of counts from training, and
computes a number from those counts. So a split on a counter is a test of its parts. This module
recovers the values behind each key, and lists those for which the split has its unusual outcome.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.errors import LimitError, ModelError
from xailogic.importers.imported import NeedsData
from xailogic.importers.joint_splits import Codes, JointSplit, Part

Json = dict[str, Any]

_WORD = 1 << 64
_FACTOR = 0x4906BA494954CB65
"""The factor F of CatBoost's hash. A key starts at 0, and becomes `F * (key + F * value)`."""
_EMPTY = _WORD - 1
"""The key of a table's unused slots."""
_GRID = 1 << 20
"""How many possible keys are listed and sorted at once, to find what a table's keys stand for."""
_LOOKUPS = 1 << 27
"""How many lookups in that list one table may take."""


def hashes_counted(document: Json) -> dict[int, set[int]]:
    """Return the hashes of all training categories, for each feature with a counter of its own."""
    hashes_by_feature: dict[int, set[int]] = {}
    # The key of a single part is F * F * value, so the inverse of F * F gives the value back.
    inverse = pow(_FACTOR, -2, _WORD)
    for counter in document["features_info"].get("ctrs", ()):
        if len(counter["elements"]) == 1:
            keys, _ = _table(document["ctr_data"][counter["identifier"]])
            feature_hashes = hashes_by_feature.setdefault(
                counter["elements"][0]["cat_feature_index"], set()
            )
            feature_hashes.update(key * inverse % 2**32 for key in keys.tolist())
    return hashes_by_feature


class Counters:
    """A reader for one model's splits on counters, which decodes each table only once."""

    def __init__(
        self, document: Json, part: Callable[[Json], Part], hashes: Mapping[int, Sequence[int]]
    ) -> None:
        """Prepare to read the counters of a JSON export.

        `part` reads one element of a counter's combination. `hashes` lists the hashes of each
        feature's categories, in the order of their codes.
        """
        info, self._tables = document["features_info"], document.get("ctr_data", {})
        self._part, self._hashes = part, hashes
        # Splits are numbered through the borders of numbers, one-hot values, and then counters.
        plain = [*info.get("float_features", ()), *info.get("categorical_features", ())]
        first = sum(len(stored.get("borders") or stored.get("values") or ()) for stored in plain)
        borders = ((ctr, border) for ctr in info.get("ctrs", ()) for border in ctr["borders"])
        self._splits = dict(enumerate(borders, first))
        self._read: dict[str, tuple[tuple[Part, ...], Ints, Array]] = {}

    def test(self, split: Json) -> JointSplit:
        """Return a split on a counter as a test of that counter's parts."""
        counter, border = self._splits[split["split_index"]]
        if border != split["border"]:
            raise ModelError(f"split {split['split_index']} does not match its counter")
        table = self._tables[name := counter["identifier"]]
        if name not in self._read:
            parts, (keys, counts) = tuple(map(self._part, counter["elements"])), _table(table)
            self._read[name] = parts, self._decoded_keys(parts, keys), counts
        parts, key_codes, counts = self._read[name]
        # A combination that training did not have counts as a row of zeros.
        counts = np.vstack([counts, np.zeros(counts.shape[1])])
        above = _values(counter, table, counts) > np.float32(border)
        return JointSplit(parts, bool(above[-1]), key_codes[above[:-1] != above[-1]])

    def _decoded_keys(self, parts: tuple[Part, ...], keys: Array) -> Ints:
        """Return, for each key of a table, the code of each part that was hashed into it.

        Multiplied out, a key is a sum modulo 2**64 with one term for each part.
        """
        terms = []
        for place, part in enumerate(parts):
            hashes = self._hashes[part.feature] if isinstance(part, Codes) else (0, 1)
            weight = pow(_FACTOR, len(parts) - place + 1, _WORD)
            # CatBoost widens a hash as a signed number.
            signed = [value - 2**32 if value >= 2**31 else value for value in hashes]
            terms.append([weight * value % _WORD for value in signed])
        key_codes = np.full((len(keys), len(parts)), -1)
        for key_positions, codes in _summands(terms, keys):
            key_codes[key_positions] = codes
        if (key_codes < 0).any():
            raise NeedsData("CatBoost stores only hashes of the categories that it combines")
        return key_codes


def _summands(terms: list[list[int]], keys: Array) -> Iterator[tuple[Array, Ints]]:
    """Write keys as sums of one term from each list, by a meet-in-the-middle search.

    All sums over the longest lists are sorted once, and each choice from the other lists is looked
    up in them. Yields the positions of some keys, and for each of those the positions of its terms.
    """
    order = sorted(range(len(terms)), key=lambda place: -len(terms[place]))
    sums = np.zeros(1, dtype=np.uint64)
    listed: list[int] = []
    for place in order:
        if not listed or len(sums) * len(terms[place]) <= _GRID:
            sums = np.add.outer(sums, np.array(terms[place], dtype=np.uint64)).ravel()
            listed.append(place)
    tried = [place for place in order if place not in listed]
    if len(keys) * math.prod(len(terms[place]) for place in tried) > _LOOKUPS:
        raise LimitError("one of the model's combinations of features has too many categories")
    ranks = np.argsort(sums)
    sums, sizes = sums[ranks], [len(terms[place]) for place in listed]
    if not len(sums):
        return
    for choice in product(*(range(len(terms[place])) for place in tried)):
        chosen = sum(terms[place][code] for place, code in zip(tried, choice, strict=True))
        rest = keys - np.uint64(chosen % _WORD)
        nearest = np.minimum(np.searchsorted(sums, rest), len(sums) - 1)
        key_positions = np.flatnonzero(sums[nearest] == rest)
        codes = np.empty((len(key_positions), len(terms)), dtype=np.int64)
        codes[:, tried] = choice
        codes[:, listed] = np.column_stack(np.unravel_index(ranks[nearest[key_positions]], sizes))
        yield key_positions, codes


def _table(stored: Json) -> tuple[Array, Array]:
    """Return the keys of a counter's table, and a row of counts for each."""
    rows = np.array(stored["hash_map"], dtype=object).reshape(-1, stored["hash_stride"])
    keys = np.array(list(map(int, rows[:, 0])), dtype=np.uint64)
    return keys[keys != _EMPTY], rows[keys != _EMPTY, 1:].astype(np.float64)


def _values(counter: Json, table: Json, counts: Array) -> Array:
    """Compute a counter's value for each row of counts, in CatBoost's own float32 steps."""
    kind, target, total = counter["ctr_type"], counter["target_border_idx"], counts.sum(axis=1)
    if kind in ("Counter", "FeatureFreq"):
        good, total = counts[:, 0], np.full(len(counts), table["counter_denominator"])
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, total = counts.T
    elif kind == "Buckets":
        good = counts[:, target]
    elif kind == "Borders":
        good = counts[:, target + 1 :].sum(axis=1)
    else:
        raise ModelError(f"CatBoost's {kind} counters are not supported")
    # "denomerator" is CatBoost's own spelling.
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")
    prior_good, prior_total, shift, scale = (np.float32(counter[name]) for name in names)
    with np.errstate(all="ignore"):
        ratio = (good.astype(np.float32) + prior_good) / (total.astype(np.float32) + prior_total)
    return np.asarray((ratio + shift) * scale)
