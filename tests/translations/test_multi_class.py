import itertools

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, random_circuit, truth_table
from tests.random_models import all_rows, random_model
from tests.translations.checks import assert_well_formed, defined_table, exact_scores, labels
from xailogic.formats import facts
from xailogic.models.model import altered
from xailogic.translations.map import SCORING
from xailogic.translations.translate import BuildRequest, build

TYPED = """
    language("th"). feature(0,"a"). feature(1,"b").
    class_label(0,"x"). class_label(1,"y"). class_label(2,"z").
    gate(both,2). wire(both,input(0),1). wire(both,input(1),1).
    gate(x,0). gate(y,0). wire(y,input(0),3). gate(z,-2). wire(z,both,2).
    output(0,x). output(1,y). output(2,z).
"""


def exact_models(seed):
    """With three classes, and with two that have a score each."""
    rng = np.random.default_rng(seed)
    for scores in (2, 3):
        shapes = [(3, 3), (scores, 3)][seed % 2 :]
        yield xl.BMP([(rng.integers(-3, 4, s), rng.integers(-2, 3, s[0])) for s in shapes])
    yield from (random_circuit(seed, kind, classes=3, boolean=3) for kind in ("dt", "bnn"))
    yield facts.read(TYPED)


def exact_classes(model):
    return [scores.index(max(scores)) for scores in exact_scores(model)]


def test_a_typed_circuit_gives_the_first_highest_score():
    assert truth_table(facts.read(TYPED)) == ["x", "x", "y", "z"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("output(1,y).", ""), "class 1 is missing"),
        (("output(1,y)", "output(1,x)"), "its own gate"),
        (("output(1,y)", "output(1,both)"), "cannot be read"),
    ],
)
def test_bad_scores_are_refused(change, words):
    with pytest.raises(xl.ModelError, match=words):
        facts.read(TYPED.replace(*change))


@pytest.mark.parametrize("to", SCORING)
def test_all_classes_are_kept(to, tmp_path):
    for seed in range(FUZZ):
        for model in exact_models(seed + SCORING.index(to)):
            result, _ = build(model, BuildRequest(to))
            assert result.classes == model.classes
            assert defined_table(result) == defined_table(model)
            assert truth_table(result) == truth_table(model)
            if to != model.language:
                assert_well_formed(result, to)
        for name in ("saved.json", "saved.lp"):
            result.save(tmp_path / name)
            assert truth_table(xl.load(tmp_path / name)) == truth_table(model)


@pytest.mark.parametrize("to", ["th", "bmp"])
def test_an_ensemble_keeps_the_classes_of_its_exact_sums(to):
    for seed, family in itertools.product(range(FUZZ), ["forest", "boosted"]):
        model = random_model(seed, family, 3, classes=3)
        assert labels(build(model, BuildRequest(to))[0]) == exact_classes(model)


@pytest.mark.parametrize("to", LANGUAGES)
def test_one_class_against_the_rest(to):
    for seed in range(FUZZ):
        cases = list(zip(itertools.cycle([0, 2, 1]), exact_models(seed), strict=False))
        for label, model in cases[LANGUAGES.index(to) % 2 :: 2]:
            result, _ = build(model, BuildRequest(to, only_class=label))
            assert_well_formed(result, to)
            assert result.classes[1] == model.classes[label]
            assert defined_table(result) == [k == label for k in defined_table(model)]
        model = random_model(seed, "forest", 3, classes=3)
        result, _ = build(model, BuildRequest(to, only_class=1))
        assert labels(result) == [1 if k == 1 else "not 1" for k in exact_classes(model)]


@pytest.mark.parametrize("family", ["forest", "boosted"])
def test_a_float_tie_between_classes_is_never_hidden(family):
    models = [random_model(seed, family, 4, classes=3) for seed in range(60 * FUZZ)]
    tied = [model for model in models if exact_classes(model) != labels(model)][:FUZZ]
    assert tied
    for model, label in itertools.product(models[:FUZZ] + tied, [None, 0, 2]):
        both = np.array([labels(model), exact_classes(model)])
        own, exact = both if label is None else both == label
        if (own == exact).all():
            assert xl.translate(model, "th", label=label).language == "th"
            continue
        with pytest.raises(xl.Mismatch, match="exact_sums") as refusal:
            xl.translate(model, "th", label=label)
        row, whole = [refusal.value.witness], xl.translate(model, "th", exact_sums=True)
        assert whole.predict(row) != model.predict(row)
        assert label is None or label in (whole.predict(row), model.predict(row))


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(5, random_state=0), XGBClassifier(n_estimators=3, max_depth=2)],
    ids=["forest", "xgboost"],
)
def test_trained_models_keep_their_labels(estimator):
    rows, target = load_iris(return_X_y=True)
    model, expected = xl.load(estimator.fit(rows, target)), estimator.predict(rows)
    network = xl.translate(model, "bmp")
    assert (network.predict(rows) == expected).all() and xl.equivalent(network, model).holds
    assert ((xl.translate(model, "cnf", label=2).predict(rows) == 2) == (expected == 2)).all()


@pytest.mark.parametrize("language", LANGUAGES)
def test_explaining_several_classes_via_a_translation(language):
    floats = (random_model(seed, "forest", 3, classes=3) for seed in itertools.count())
    tied = next(model for model in floats if exact_classes(model) != labels(model))
    tree = random_circuit(1, "dt", classes=3, boolean=3)
    for model in [facts.read(TYPED), tree, tied][: 1 + 2 * (language in ("dt", "cnf", "bmp"))]:
        with xl.Explainer(model) as direct, xl.Explainer(model, via=language) as through:
            for row in all_rows(model.inner.space):
                assert through.reason(row).indices == direct.reason(row).indices


def test_a_label_is_one_of_the_models_own():
    model = altered(random_circuit(1, "dt", classes=3, boolean=3), classes=("a", "b", "c"))
    assert xl.translate(model, "dt", label="b").classes == ("not b", "b")
    with pytest.raises(xl.QueryError, match="no class 'd'"):
        xl.translate(model, "dt", label="d")
