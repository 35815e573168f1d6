"""CatBoost's counters (CTRs): the statistics of the target by which it splits on categories.

A counter looks up a hash of some categories, and of the outcomes of some splits, in a table from
training. So a split on it is a test of those parts, which is read off the table.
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
"""A table's key starts at 0, and takes in each part's value as `F * (key + F * value)`."""
_EMPTY = _WORD - 1
"""The key of a table's unused slots."""
_GRID, _LOOKUPS = 1 << 20, 1 << 27
"""How many keys are listed at once, and looked up in all, to find what a table's keys stand for."""


def hashes_counted(document: Json) -> dict[int, set[int]]:
    """Every category's hash, by categorical feature, for those that have a counter of their own."""
    found: dict[int, set[int]] = {}
    inverse = pow(_FACTOR, -2, _WORD)
    for counter in document["features_info"].get("ctrs", ()):
        if len(counter["elements"]) == 1:
            keys, _ = _table(document["ctr_data"][counter["identifier"]])
            own = found.setdefault(counter["elements"][0]["cat_feature_index"], set())
            own.update(key * inverse % 2**32 for key in keys.tolist())
    return found


class Counters:
    """The tests that a model's splits on counters make."""

    def __init__(
        self, document: Json, part: Callable[[Json], Part], hashes: Mapping[int, Sequence[int]]
    ) -> None:
        """`part` reads an element of a counter, and `hashes` has each feature's, in code order."""
        info, self._tables = document["features_info"], document.get("ctr_data", {})
        self._part, self._hashes = part, hashes
        # Splits are numbered through the borders of numbers, one-hot values, and then counters.
        plain = [*info.get("float_features", ()), *info.get("categorical_features", ())]
        first = sum(len(stored.get("borders") or stored.get("values") or ()) for stored in plain)
        borders = ((ctr, border) for ctr in info.get("ctrs", ()) for border in ctr["borders"])
        self._splits = dict(enumerate(borders, first))
        self._read: dict[str, tuple[tuple[Part, ...], Ints, Array]] = {}

    def test(self, split: Json) -> JointSplit:
        counter, border = self._splits[split["split_index"]]
        if border != split["border"]:
            raise ModelError(f"split {split['split_index']} does not match its counter")
        table = self._tables[name := counter["identifier"]]
        if name not in self._read:
            parts, (keys, counts) = tuple(map(self._part, counter["elements"])), _table(table)
            self._read[name] = parts, self._meanings(parts, keys), counts
        parts, meanings, counts = self._read[name]
        # A combination that training did not have counts as a row of zeros.
        counts = np.vstack([counts, np.zeros(counts.shape[1])])
        above = _values(counter, table, counts) > np.float32(border)
        return JointSplit(parts, bool(above[-1]), meanings[above[:-1] != above[-1]])

    def _meanings(self, parts: tuple[Part, ...], keys: Array) -> Ints:
        """For each key, the code of each part. A key is a sum, with one term for each part."""
        terms = []
        for place, part in enumerate(parts):
            hashes = self._hashes[part.feature] if isinstance(part, Codes) else (0, 1)
            weight = pow(_FACTOR, len(parts) - place + 1, _WORD)
            # CatBoost widens a hash as a signed number.
            terms.append([weight * (value - (value >> 31 << 32)) % _WORD for value in hashes])
        meanings = np.full((len(keys), len(parts)), -1)
        for found, codes in _summands(terms, keys):
            meanings[found] = codes
        if (meanings < 0).any():
            raise NeedsData("CatBoost stores only hashes of the categories that it combines")
        return meanings


def _summands(terms: list[list[int]], keys: Array) -> Iterator[tuple[Array, Ints]]:
    """Keys that are a sum of one term from each list, and the positions of those terms.

    All sums over the longest lists are sorted once, and each choice from the others is tried.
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
    for choice in product(*(range(len(terms[place])) for place in tried)) if len(sums) else ():
        rest = keys - np.uint64(
            sum(terms[p][c] for p, c in zip(tried, choice, strict=True)) % _WORD
        )
        nearest = np.minimum(np.searchsorted(sums, rest), len(sums) - 1)
        found = np.flatnonzero(sums[nearest] == rest)
        codes = np.empty((len(found), len(terms)), dtype=np.int64)
        codes[:, tried] = choice
        codes[:, listed] = np.column_stack(np.unravel_index(ranks[nearest[found]], sizes))
        yield found, codes


def _table(stored: Json) -> tuple[Array, Array]:
    """A table's keys, and a row of counts for each."""
    rows = np.array(stored["hash_map"], dtype=object).reshape(-1, stored["hash_stride"])
    keys = np.array(list(map(int, rows[:, 0])), dtype=np.uint64)
    return keys[keys != _EMPTY], rows[keys != _EMPTY, 1:].astype(np.float64)


def _values(counter: Json, table: Json, counts: Array) -> Array:
    """A counter's value for each row of counts, in CatBoost's own float32 steps."""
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
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")
    above, below, shift, scale = (np.float32(counter[name]) for name in names)
    with np.errstate(all="ignore"):
        ratio = (good.astype(np.float32) + above) / (total.astype(np.float32) + below)
    return np.asarray((ratio + shift) * scale)
