import itertools
import random

import pytest

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import CIRCUITS, LANGUAGES, random_circuit, truth_table
from tests.translations.checks import defined_table
from xailogic.encode.encoding import Encoding, Point
from xailogic.solvers import open_session

SOLVERS = ("clingo", "z3", "pysat")
ROWS = list(itertools.product([0, 1], repeat=4))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("language", CIRCUITS)
def test_the_rules_give_each_point_its_class_and_no_other(language, solver):
    for seed in range(5 * FUZZ):
        model = random_circuit(seed, language, boolean=4, classes=2 + seed % 3)
        assert truth_table(model) == defined_table(model)
        encoding = Encoding(model, model.inner.space)
        session = open_session(encoding.program + "xl_point(p). xl_classified(p).", solver)
        point, classes = Point(encoding, session, "p"), session.atoms("xl_class", 2)
        for row, label in zip(ROWS, defined_table(model), strict=True):
            fixed = [point.at[feature][bit] for feature, bit in enumerate(row)]
            possible = [
                k for (_, k), atom in classes.items() if session.solve([*fixed, atom]).satisfiable
            ]
            assert possible == [label]
        session.close()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_reasons_counterfactuals_and_queries_on_every_language(language, solver):
    models = (random_circuit(seed, language, boolean=4) for seed in itertools.count())
    # Past 32 bits, where the language has such weights.
    wide = language in ("bt", "brt", "th", "bmp")
    model = next(m for m in models if 3 < sum(truth_table(m)) < 13 and (m.size > 200 or not wide))
    table = dict(zip(ROWS, defined_table(model), strict=True))
    explainer = xl.Explainer(model, solver=solver)

    def suffices(row, kept):
        return all(table[r] == table[row] for r in ROWS if all(r[i] == row[i] for i in kept))

    for row in ROWS[::7]:
        kept = set(explainer.reason(row).indices)
        assert suffices(row, kept) and not any(suffices(row, kept - {index}) for index in kept)
        flips = [sum(map(int.__ne__, r, row)) for r in ROWS if table[r] != table[row]]
        assert explainer.counterfactual(row).cost == min(flips)
        subsets = (s for size in range(5) for s in itertools.combinations(range(4), size))
        found = explainer.query("MinimumSR(u, x)", u=row).values["x"]
        assert 4 - found.count(None) == len(next(s for s in subsets if suffices(row, s)))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_gate_whose_weights_cannot_be_made_small(solver):
    """Fourteen distinct weights past 32 bits, and a threshold that one row meets exactly."""
    rng = random.Random(0)
    weights, row = [rng.getrandbits(70) for _ in range(14)], [1, 0] * 7
    tie = sum(weight * (2 * bit - 1) for weight, bit in zip(weights, row, strict=True))
    for threshold, label in ((tie, 1), (tie + 1, 0)):
        model = xl.BMP([([weights], [threshold])])
        encoding = Encoding(model, model.inner.space)
        session = open_session(encoding.program + "xl_point(p). xl_classified(p).", solver)
        fixed = [at[bit] for at, bit in zip(Point(encoding, session, "p").at, row, strict=True)]
        classes = session.atoms("xl_class", 2)
        assert session.solve([*fixed, classes["p", label]]).satisfiable
        assert not session.solve([*fixed, classes["p", 1 - label]]).satisfiable
        session.close()
