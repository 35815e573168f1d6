"""An oracle that translates each call for another one, shortcuts included, against brute force."""

import random
from collections import Counter

import pytest

from tests.backends.brute_force import check_against_brute_force
from tests.backends.ensembles import tangled
from tests.fuzz import FUZZ
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.constrained import ConstrainedOracle, GaplessOracle
from xailogic.encode.knowledge import Knowledge


@pytest.mark.parametrize("constrained", [False, True])
def test_a_view_with_fewer_missing_values_passes_every_search_on(constrained):
    checked = Counter()
    for seed in range(8 * FUZZ):
        model = tangled(rng := random.Random(seed), "real")
        if model.space.gapped != model.space:
            view = GaplessOracle(fastest_oracle(model, model.space.gapped), model.space)
            oracle = view
            if constrained:
                oracle = ConstrainedOracle(lambda view=view: view, Knowledge(model.space, []))
            checked += check_against_brute_force(rng, model, oracle, 12)
    found = {call for call, answer, _ in checked if answer == "Found"}
    assert found == {"find", "cheapest", "QuickSearch", "NearSearch", "FewChanges"}
    assert constrained or checked["SingleChanges", "ChangeScores", "branch-and-bound"]
