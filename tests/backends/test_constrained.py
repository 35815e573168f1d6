"""An oracle that translates each call for another one, shortcuts included, against brute force."""

import random
from collections import Counter

import pytest

from tests.backends.brute_force import check_against_brute_force
from tests.backends.ensembles import tangled
from tests.fuzz import FUZZ
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.constrained import ConstrainedOracle, PresentValuesOracle
from xailogic.encode.knowledge import Knowledge


@pytest.mark.parametrize("constrained", [False, True])
def test_a_view_with_fewer_missing_values_passes_every_search_on(constrained):
    checked = Counter()
    for seed in range(8 * FUZZ):
        model = tangled(rng := random.Random(seed), "real")
        if model.inner.space.with_missing != model.inner.space:
            view = PresentValuesOracle(
                fastest_oracle(model, model.inner.space.with_missing), model.inner.space
            )
            oracle = view
            if constrained:
                oracle = ConstrainedOracle(lambda view=view: view, Knowledge(model.inner.space, []))
            checked += check_against_brute_force(rng, model, oracle, 12)
    found = {call for call, answer, _ in checked if answer == "Found"}
    assert found == {"find", "cheapest", "QuickSearch", "NearSearch", "FewChanges"}
    assert constrained or checked["SingleChanges", "ChangeScores", "branch-and-bound"]
