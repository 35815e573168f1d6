"""Guessing steps and proving the result gives what a proof at each step gives."""

import itertools
import random
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from tests.backends.ensembles import tangled
from tests.fuzz import FUZZ
from xailogic.algorithms import speculation
from xailogic.algorithms.deletion import reasons_by_deletion
from xailogic.algorithms.inflation import inflated_reasons, inflations
from xailogic.backends.oracle import CellOracle, Empty, Found, QuickSearch, Region, Undecided
from xailogic.features.space import members
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime


class Table(CellOracle):
    """Brute force. A quick search is often blind, and a proof may run out of time."""

    def __init__(self, model, rng, blind, slow=0.0):
        self.space, self.rng, self.blind, self.slow = model.inner.space, rng, blind, slow
        self.wrong_guesses = 0
        self.cells = np.array(list(itertools.product(*map(range, self.space.sizes))))
        self.labels = model.inner.decide(self.space.point(self.cells))

    def exact(self, region, wanted):
        hits = np.isin(self.labels, list(wanted))
        limits = {**region.within, **{f: 1 << int(region.anchor[f]) for f in members(region.kept)}}
        for feature, allowed in limits.items():
            hits &= (allowed >> self.cells[:, feature] & 1).astype(bool)
        if not hits.any():
            return Empty(-1)
        return Found.at(self.cells[self.rng.choice(np.flatnonzero(hits))], region.anchor)

    def find(self, region, wanted, deadline):
        if self.rng.random() < self.slow:
            raise OutOfTime
        return self.exact(region, wanted)

    def shortcut(self, request, region, wanted, deadline):
        assert isinstance(request, QuickSearch)
        answer = self.exact(region, wanted)
        if isinstance(answer, Found) and self.rng.random() > self.blind:
            return answer
        self.wrong_guesses += isinstance(answer, Found)
        return Undecided()

    def cheapest(self, region, wanted, costs, deadline):
        raise NotImplementedError


def questions(blind, slow=0.0):
    for seed in range(12 * FUZZ):
        rng = random.Random(seed)
        model = tangled(rng, rng.choice(["real", "softmax"]), 6, 3)
        oracle = Table(model, rng, blind, slow)
        row = rng.randrange(len(oracle.cells))
        order = rng.sample(range(len(model.inner.space)), len(model.inner.space))
        yield oracle, oracle.cells[row], model.inner.classes_but(oracle.labels[row]), order


@pytest.mark.parametrize(("blind", "batch"), [(0, 120), (0.5, 120), (1, 120), (0.5, 0)])
def test_wrong_guesses_change_no_answer(blind, batch, monkeypatch):
    monkeypatch.setattr(speculation, "_BATCH_TIMES_FEATURES", batch)
    monkeypatch.setattr(speculation, "_MANY_FEATURES", batch)
    wrong_guesses = 0
    for oracle, anchor, wanted, order in questions(blind):
        kept = oracle.space.everything
        for feature in order:
            if isinstance(oracle.exact(Region(anchor, kept ^ 1 << feature), wanted), Empty):
                kept ^= 1 << feature
        assert list(reasons_by_deletion(oracle, anchor, wanted, order, NEVER))[-1] == kept

        start = {f: 1 << anchor.item(f) for f in order if kept >> f & 1}
        plain = inflations(oracle.space, anchor, start, partial(oracle.exact, wanted=wanted))
        guessed = inflated_reasons(oracle, anchor, wanted, start, NEVER)
        assert [start, *guessed][-1] == [start, *plain][-1]
        wrong_guesses += oracle.wrong_guesses
    assert (wrong_guesses > 0) == (blind > 0)


def test_only_proved_states_are_given_before_time_runs_out():
    given = 0
    for oracle, anchor, wanted, order in questions(blind=0.7, slow=0.3):
        with suppress(OutOfTime):
            for kept in reasons_by_deletion(oracle, anchor, wanted, order, Deadline.after(600)):
                assert isinstance(oracle.exact(Region(anchor, kept), wanted), Empty)
                given += kept != oracle.space.everything
    assert given


def test_a_box_of_several_cells_is_inflated_on_every_side():
    for oracle, anchor, wanted, _ in questions(blind=0):
        find = partial(oracle.exact, wanted=wanted)
        box = {f: 1 << cell for f, cell in enumerate(anchor.tolist())}
        for feature, axis in enumerate(oracle.space.axes):
            if box[feature] > axis.present:
                more = {**box, feature: box[feature] | 1 << len(axis.cuts)}
                box = more if isinstance(find(Region(anchor, 0, more)), Empty) else box
        *_, box = box, *inflations(oracle.space, anchor, box, find)
        assert isinstance(find(Region(anchor, 0, box)), Empty)
        for feature, cells in box.items():
            axis = oracle.space.axes[feature]
            beside = (present := cells & axis.present) << 1 | present >> 1 | ~axis.present
            ordered = axis.feature.kind == "numeric" and present
            for cell in members((beside if ordered else -1) & axis.everything & ~cells):
                assert isinstance(find(Region(anchor, 0, {**box, feature: 1 << cell})), Found)
