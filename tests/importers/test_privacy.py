"""What `data` and an encoder's fitted categories may add to a model, and what they may not."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier as Tree

import xailogic as xl
from tests.importers.people import QUIET, people

pytestmark = pytest.mark.filterwarnings("ignore")


def patients():
    frame = people()[0][["age", "city"]]
    frame["diagnosis"] = [f"SECRET-{number % 3}" for number in range(len(frame))]
    return frame, (frame.age > 50) & (frame.city != "west")


def saved(model, folder):
    for suffix in ("json", "lp"):
        model.save(folder / f"model.{suffix}")
    return "".join(path.read_text() for path in folder.glob("model.*"))


def encoded(columns, encoder=OrdinalEncoder):
    return make_column_transformer(("passthrough", ["age"]), (encoder(), columns))


def first_two():
    return make_column_transformer(("passthrough", [0, 1]))


def dropped_late():
    return make_pipeline(encoded(["city", "diagnosis"]), first_two(), Tree())


DROPPING = {
    "at once": lambda: make_pipeline(encoded(["city"]), Tree()),
    "after an encoder": dropped_late,
    "by a selector": lambda: make_pipeline(
        encoded(["city", "diagnosis"], OneHotEncoder), SelectKBest(k=2), Tree()
    ),
    "in an inner pipeline": lambda: make_pipeline(
        encoded(["city", "diagnosis"]), make_pipeline(SelectKBest(k=2), Tree())
    ),
    "in a search": lambda: GridSearchCV(dropped_late(), {"verbose": [False]}, cv=2),
    "in a vote": lambda: VotingClassifier(
        [("early", make_pipeline(encoded(["city"]), Tree())), ("late", dropped_late())]
    ),
    "before a scorecard": lambda: make_pipeline(
        encoded(["city", "diagnosis"]), first_two(), KBinsDiscretizer(3), LogisticRegression()
    ),
}


@pytest.mark.parametrize("name", DROPPING)
def test_nothing_of_a_dropped_column_is_stored(name, tmp_path):
    frame, labels = patients()
    source = DROPPING[name]().fit(frame, labels)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in (None, frame, frame.astype({"diagnosis": "category"}), tmp_path / "rows.csv"):
        model = xl.load(source, data)
        assert "SECRET" not in saved(model, tmp_path)
        assert "west" in model.features[1].categories
        np.testing.assert_array_equal(model.predict(frame), source.predict(frame))


def test_a_dropped_column_has_a_type_but_no_values(tmp_path):
    frame, labels = patients()
    frame["phone"] = [np.nan, *range(5550001, 5550000 + len(frame))]
    source = DROPPING["at once"]().fit(frame, labels)
    model = xl.load(source, frame)
    assert model.features[2] == xl.load(source).features[2]
    assert saved(model, tmp_path) == saved(xl.load(source, frame.assign(phone=0.5)), tmp_path)
    ex = xl.Explainer(model, assume="x.phone > 5550001.5")
    batch = ex.explain_many(frame[1:3])
    assert list(batch.errors) == [0] and batch[1].prediction == source.predict(frame)[2]
    odd = frame[:3].assign(phone=["none", [1], None], diagnosis=[{}, [2], np.arange(2)])
    np.testing.assert_array_equal(model.predict(odd), source.predict(frame[:3]))
    model = xl.load(source, frame, integers=["phone"], categories={"diagnosis": ["flu"]})
    assert (model.features[2].categories, model.features[3].integer) == (("flu",), True)


def test_catboost_takes_no_names_for_a_column_that_it_never_splits_on(tmp_path):
    frame, labels = patients()
    source = CatBoostClassifier(
        5, depth=2, cat_features=[1, 2], ignored_features=[2], one_hot_max_size=5, **QUIET
    ).fit(frame, labels)
    model = xl.load(source, frame)
    assert "SECRET" not in saved(model, tmp_path)
    assert model.features[1].categories == ("east", "north", "south", "west")
    np.testing.assert_array_equal(model.predict(frame), source.predict(frame))


def ignoring_unknown(frame, labels):
    steps = encoded(["city", "diagnosis"], lambda: OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(steps, Tree(random_state=0)).fit(frame, labels)


def test_data_adds_only_common_categories_of_a_tested_column(tmp_path):
    frame, labels = patients()
    source = ignoring_unknown(frame.assign(diagnosis="none"), labels)
    frame.loc[:9, "city"], frame.loc[10:18, "city"] = "harbour", "SECRET-island"
    model = xl.load(source, frame)
    assert model.features[1].categories[4:] == ("harbour", "(other)")
    assert "SECRET" not in saved(model, tmp_path)
    np.testing.assert_array_equal(model.predict(frame), source.predict(frame))


def test_an_imputers_constant_is_a_category_if_the_data_holds_it():
    frame = pd.DataFrame({"city": ["east", "west", np.nan] * 3})
    steps = SimpleImputer(strategy="constant", fill_value="unknown"), OneHotEncoder()
    source = make_pipeline(*steps, Tree()).fit(frame, frame.city.isna())
    assert xl.load(source, frame).features[0].categories == ("east", "west")
    assert "unknown" in xl.load(source, frame.fillna("unknown")).features[0].categories


def test_a_rare_category_stays_within_a_proof():
    frame = pd.DataFrame({"city": ["east", "west"] * 10 + ["island"]})
    steps = OneHotEncoder(categories=[["east", "west"]], handle_unknown="ignore")
    source = make_pipeline(steps, Tree()).fit(frame, frame.city == "island")
    assert not xl.Explainer(source, data=frame).fairness(["city"]).holds


@pytest.mark.parametrize("form", ["file", "frame"])
def test_a_row_that_is_left_out_describes_nothing(form, tmp_path):
    frame, labels = patients()
    source = ignoring_unknown(frame, labels)
    bad = [{"age": "old", "city": city, "diagnosis": None} for city in ["nowhere"] * 12 + [None]]
    bad.append({"age": None, "city": "east", "diagnosis": "SECRET-0"})
    data = pd.concat([frame, pd.DataFrame(bad[:-1])])
    if form == "file":
        data.to_csv(data := tmp_path / "rows.csv", index=False)
    features = xl.load(source, data).features
    assert [(f.missing, f.categories) for f in features] == [
        (f.missing, f.categories) for f in xl.load(source).features
    ]
    assert xl.load(source, pd.concat([frame, pd.DataFrame(bad)])).features[0].missing


def test_a_witness_says_that_a_dropped_column_needs_a_known_value():
    frame = patients()[0][["age", "diagnosis"]].dropna()
    encode = make_column_transformer((OrdinalEncoder(), ["diagnosis"]), remainder="passthrough")
    drop = make_column_transformer(("passthrough", [1]))
    source = make_pipeline(encode, drop, Tree()).fit(frame, frame.age > 50)
    result = xl.Explainer(source).fairness(["age"])
    witnesses = pd.DataFrame(result.witnesses, columns=result.names)
    assert set(witnesses.diagnosis) == {"(any value from training)"}
    assert len(set(source.predict(witnesses.assign(diagnosis=frame.diagnosis.iloc[0])))) == 2
