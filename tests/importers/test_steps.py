"""Functions, encoders and placeholders in a Pipeline, against the Pipeline's own predict()."""

import math
from functools import partial

import category_encoders as encoders
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = "exp2 sinh cosh arcsin arccos arccosh arctanh negative abs square sign floor ceil rint"
FUNCTIONS = {
    **{name: FunctionTransformer(getattr(np, name)) for name in NAMES.split()},
    "logit": FunctionTransformer(special.logit),
    "round": FunctionTransformer(np.round, kw_args={"decimals": 1}),
    "nan_to_num": FunctionTransformer(np.nan_to_num, kw_args={"nan": -7}),
    "clip": FunctionTransformer(np.clip, kw_args={"a_min": [-1, 0], "a_max": [0.5, 2]}),
    "clip of pandas": FunctionTransformer(pd.DataFrame.clip, kw_args={"upper": 1}),
    "maximum": FunctionTransformer(partial(np.maximum, 0.25)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_followed_to_the_last_bit(name):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 2)), columns=["a", "b"]).mask(np.eye(60, 2) > 0)
    source = make_pipeline(FUNCTIONS[name], DecisionTreeClassifier(max_depth=5, random_state=0))
    model = xl.load(source.fit(frame, random.integers(0, 3, 60)))
    cuts = np.array([cut for axis in model.inner.space.axes for cut in axis.cuts])
    values = [*cuts, *np.nextafter(cuts, np.inf), *-cuts, *np.arange(-3.05, 3, 0.1), math.nan]
    rows = pd.DataFrame(random.choice(values, (1500, 2)), columns=["a", "b"])
    for typed in (rows, rows.astype(np.float32)):
        # A tree refuses the infinity at the end of a domain.
        typed = typed[~np.isinf(np.asarray(source[0].transform(typed))).any(axis=1)]
        np.testing.assert_array_equal(model.predict(typed), source.predict(typed))


def towns(values):
    return pd.DataFrame({"town": pd.Series(values, dtype=object), "size": 1.0, "code": 3})


ENCODERS = {
    **{
        f"{name}Encoder": {}
        for name in (
            *("Ordinal", "OneHot", "Binary", "Gray", "Helmert", "Sum", "Polynomial", "RankHot"),
            *("Target", "WOE", "MEstimate", "JamesStein", "LeaveOneOut", "CatBoost", "Quantile"),
        )
    },
    "BaseNEncoder": {"base": 3, "drop_invariant": True},
    "BackwardDifferenceEncoder": {"handle_missing": "return_nan", "handle_unknown": "return_nan"},
    "CountEncoder": {"min_group_size": 12},
}


@pytest.mark.parametrize(
    ("name", "imputed"), [*((name, False) for name in ENCODERS), ("WOEEncoder", True)]
)
def test_category_encoders(name, imputed):
    random = np.random.default_rng(0)
    frame = towns(random.choice(np.array([*"aaabbcd", math.nan], dtype=object), 90))
    frame = frame.assign(size=random.normal(size=90), code=random.choice([3, 7], 90))
    steps = [
        getattr(encoders, name)(cols=[0, 2] if imputed else ["town", "code"], **ENCODERS[name])
    ]
    steps = [SimpleImputer(strategy="most_frequent")] * imputed + steps
    source = make_pipeline(*steps, DecisionTreeClassifier(random_state=0))
    model = xl.load(source.fit(frame, random.integers(0, 2, 90)))
    rows = towns(random.choice(np.array([*"abcdz", math.nan, None], dtype=object), 300))
    rows = rows.assign(size=random.normal(size=300), code=random.choice([3, 7, 8], 300))
    np.testing.assert_array_equal(model.predict(rows), source.predict(rows))


def test_an_encoder_of_unlisted_categories_is_refused():
    source = make_pipeline(encoders.HashingEncoder(max_process=1), DecisionTreeClassifier())
    with pytest.raises(xl.ModelError, match=r"HashingEncoder does not map.* would load"):
        xl.load(source.fit(towns(["a", "b"]), [0, 1]))


def imputing(**options):
    steps = SimpleImputer(strategy="constant", **options), OneHotEncoder(handle_unknown="ignore")
    encoder = make_column_transformer((make_pipeline(*steps), ["town"]))
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0))


TOWNS, LABELS = towns(["a", "b", math.nan]), [0, 0, 1]
TRIED = towns(["a", "b", math.nan, "missing_value", "NA", "z", None])


@pytest.mark.parametrize("fill", [None, "NA"])
def test_an_imputers_placeholder_is_the_missing_value(fill, tmp_path):
    source = imputing(fill_value=fill).fit(TOWNS, LABELS)
    xl.load(source).save(tmp_path / "model.lp")
    explainer = xl.Explainer(tmp_path / "model.lp")
    assert explainer.model.features[0].categories == ("a", "b")
    np.testing.assert_array_equal(explainer.model.predict(TRIED), source.predict(TRIED))
    assert "town is missing" in str(explainer.reason(towns([fill or "missing_value"])))
    assert explainer.counterfactual(TOWNS.iloc[0]).status == "no-solution"


def test_a_placeholder_that_the_model_tells_from_a_gap_stays_a_category():
    source = imputing(add_indicator=True).fit(towns(["a", "missing_value", math.nan]), [0, 1, 2])
    np.testing.assert_array_equal(xl.load(source).predict(TRIED), source.predict(TRIED))
    assert "missing_value" in xl.load(source).features[0].categories


def test_members_with_different_placeholders():
    members = [("one", imputing()), ("other", imputing(fill_value="NA"))]
    source = VotingClassifier(members, voting="soft", weights=[2, 1]).fit(TOWNS, LABELS)
    np.testing.assert_array_equal(xl.load(source).predict(TRIED), source.predict(TRIED))
