"""Library × container × type: a row is read as the source's own predict() reads it."""

import itertools
import math
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from catboost import CatBoostClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from xailogic.batch import records_of

pytestmark = pytest.mark.filterwarnings("ignore")

SIZE = 120


def xgb(**options):
    return xgboost.XGBClassifier(n_estimators=6, max_depth=4, n_jobs=1, **options)


def lgb(**options):
    small = {"min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1, "min_data_in_bin": 1}
    return lightgbm.LGBMClassifier(
        n_estimators=6, learning_rate=0.8, n_jobs=1, verbose=-1, **small, **options
    )


def cat(**options):
    return CatBoostClassifier(
        8, learning_rate=1, verbose=0, allow_writing_files=False, thread_count=1, **options
    )


def histogram():
    return HistGradientBoostingClassifier(max_iter=5, learning_rate=0.8, min_samples_leaf=3)


def passthrough():
    return make_column_transformer(("passthrough", [0, 1, 2]))


SOURCES = {
    "forest": lambda: RandomForestClassifier(4, random_state=0),
    "histogram": histogram,
    "xgboost": xgb,
    "xgboost missing=0": lambda: xgb(missing=0),
    "xgboost missing=inf": lambda: xgb(missing=np.inf),
    "xgboost missing=-inf": lambda: xgb(missing=-np.inf),
    "lightgbm": lgb,
    "catboost": cat,
    "catboost nan_mode=Max": lambda: cat(nan_mode="Max"),
    "passthrough, lightgbm": lambda: make_pipeline(passthrough(), lgb()),
    "scaler, xgboost": lambda: make_pipeline(StandardScaler(), xgb()),
    "scaler in a branch, xgboost": lambda: make_pipeline(
        make_column_transformer((StandardScaler(), [0, 2]), remainder="passthrough"), xgb()
    ),
    "selector, lightgbm": lambda: make_pipeline(SelectKBest(k="all"), lgb()),
    "sparse scaler, xgboost": lambda: make_pipeline(MaxAbsScaler(), xgb()),
    "logarithm, xgboost": lambda: make_pipeline(FunctionTransformer(np.log1p), xgb()),
    "selector, xgboost": lambda: make_pipeline(SelectKBest(k="all"), xgb()),
}
CONTAINERS = {
    "matrix": lambda rows: rows,
    "list": lambda rows: rows.tolist(),
    "masked": lambda rows: np.ma.masked_equal(rows, 1),
    "csr": sparse.csr_matrix,
    "csc array": sparse.csc_array,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda rows: pd.DataFrame(rows).convert_dtypes(convert_integer=False),
    "polars": lambda rows: pl.from_numpy(rows, orient="row"),
    "arrow": lambda rows: pa.table(list(rows.T), names=["x0", "x1", "x2"]),
}
TYPES = ["float64", "float32", "int64", "int16", "object", *["int32", "uint8"] * (FUZZ > 1)]


def numbers(seed, size=SIZE):
    """Dates that float32 does not hold, small counts with zeros, and amounts."""
    random = np.random.default_rng(seed)
    dates, counts = 20240101 + random.integers(0, 12, size), random.integers(0, 4, size)
    return np.column_stack([dates, counts, random.integers(0, 40, size)]).astype(float)


@cache
def fitted(name):
    rows = numbers(0, 2 * SIZE)
    labels = (rows[:, 0] % 4 == 1) ^ (rows[:, 1] == 0) ^ (rows[:, 2] > 20)
    if not name.startswith("selector"):
        rows[::7, 1], labels[::7] = math.nan, rows[::7, 2] < 20
    if name.startswith(("scaler", "logarithm")):
        rows[:, 0] -= 20240100
    return SOURCES[name]().fit(rows, labels.astype(int))


@cache
def loaded(name):
    return xl.load(fitted(name))


def typed(name, kind, seed):
    rows = numbers(seed, 40)
    if name.startswith(("scaler", "logarithm")) or kind in ("int16", "uint8"):
        rows[:, 0] -= 20240100
    return rows.astype(kind)


def answer_of(source, rows):
    """The source's labels, or None where it takes no such rows."""
    try:
        return np.ravel(source.predict(rows)).tolist()
    except Exception:
        return None


def assert_alike(model, rows, theirs):
    """In `predict`, in a batch, and when a row that was read is read again."""
    assert model.predict(rows).tolist() == theirs
    records = records_of(rows, model)
    assert [record.error for record in records] == [None] * len(theirs)
    assert model.predict([list(record.values) for record in records]).tolist() == theirs


@pytest.mark.parametrize("name", SOURCES)
def test_every_container_and_type(name):
    source, model, compared = fitted(name), loaded(name), 0
    for seed in range(1, FUZZ + 1):
        for kind in TYPES:
            for container, make in CONTAINERS.items():
                if kind == "object" and container not in ("matrix", "list", "pandas"):
                    continue
                rows = make(typed(name, kind, seed))
                if (theirs := answer_of(source, rows)) is None:
                    continue
                foreign = kind == "float32" and container in ("polars", "arrow")
                if name.startswith("logarithm") and (foreign or kind in ("int16", "uint8")):
                    # Some of these rows are refused, as the tests below show.
                    continue
                try:
                    assert_alike(model, rows, theirs)
                except Exception as error:
                    error.add_note(f"in a {container} of {kind}")
                    raise
                compared += 1
    assert compared >= 18


def test_the_forms_do_differ():
    """Otherwise the test above would show nothing."""
    rows = numbers(1, 40)
    for name, other in [
        ("xgboost", sparse.csr_matrix(rows)),
        ("sparse scaler, xgboost", sparse.csr_matrix(rows)),
        ("lightgbm", rows.astype(int)),
        ("passthrough, lightgbm", pd.DataFrame(rows).astype(int)),
    ]:
        assert answer_of(fitted(name), other) not in (None, answer_of(fitted(name), rows))


@pytest.mark.parametrize("suffix", [".json", ".lp"])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "passthrough, lightgbm"])
def test_the_rules_are_saved(name, suffix, tmp_path):
    loaded(name).save(path := tmp_path / f"model{suffix}")
    saved = [feature.intake for feature in xl.load(path).features]
    assert saved == [feature.intake for feature in loaded(name).features]
    assert saved[0] != xl.Feature("").intake


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("xgboost", sparse.csr_matrix),
        ("xgboost", sparse.csr_array),
        ("lightgbm", lambda rows: rows.astype(int)),
        ("lightgbm", lambda rows: rows.astype(int).tolist()),
    ],
)
def test_questions_and_bindings_read_a_row_alike(name, make):
    source, rows = fitted(name), make(numbers(1, 40))
    explainer = xl.Explainer(xl.load(source, integers=[0, 1, 2]))
    theirs = source.predict(rows)
    for number in np.flatnonzero(theirs != source.predict(numbers(1, 40)))[:3]:
        row = rows[number]
        assert explainer.reason(row).prediction == theirs[number]
        assert explainer.query("Pos(u)", u=row).holds == theirs[number]
        change = explainer.counterfactual(row, distance="l1")
        assert source.predict([change.row])[0] == theirs[number]
        assert source.predict([change.instance])[0] != theirs[number]


def test_a_frames_row_of_integers_is_not_cast():
    source, frame = fitted("lightgbm"), pd.DataFrame(numbers(1, 12)).astype(int)
    explainer = xl.Explainer(xl.load(source, frame))
    for number, label in enumerate(source.predict(frame)):
        for row in (frame.iloc[number], frame[number : number + 1], dict(frame.iloc[number])):
            found = explainer.reason(row)
            assert found.prediction == label == source.predict([found.row])[0]


def test_boosters_and_their_own_matrices():
    rows = numbers(1, 40)
    booster = fitted("lightgbm").booster_
    assert_alike(
        xl.load(booster), rows.astype(object), list(booster.predict(rows.astype(object)) > 0.5)
    )
    booster, matrix = fitted("xgboost").get_booster(), xgboost.DMatrix(rows, missing=0)
    assert_alike(xl.load(booster), matrix, list(booster.predict(matrix) > 0.5))


def test_sparse_data_shows_gaps_to_xgboost():
    source = xgb().fit(rows := numbers(0), rows[:, 1] > 1)
    assert xl.load(source, rows).inner.space.possibly_missing == ()
    assert xl.load(source, sparse.csr_matrix(rows)).inner.space.possibly_missing == ("x1", "x2")


def test_sparse_rows_that_no_dense_row_stands_for_are_refused():
    source = make_pipeline(SimpleImputer(), xgb()).fit(rows := numbers(0), rows[:, 1] > 1)
    with pytest.raises(xl.DataError, match="must be dense"):
        xl.load(source).predict(sparse.csr_matrix(rows))


@pytest.mark.parametrize("name", [name for name in SOURCES if "," not in name and name != "forest"])
def test_infinite_values(name, tmp_path):
    source, rows = fitted(name), numbers(2, 30)
    rows[:, 1] = np.resize([math.inf, -math.inf, 1e300, -1e300, math.nan], 30)
    theirs = answer_of(source, rows)
    assert_alike(loaded(name), rows, theirs)
    np.savetxt(path := tmp_path / "rows.csv", rows, delimiter=",", header="x0,x1,x2", comments="")
    explainer = xl.Explainer(loaded(name))
    assert [found.prediction for found in explainer.explain_many(path)] == theirs
    for row, label in zip(rows[:2], theirs, strict=False):
        found = explainer.reason(row)
        assert xl.Result.from_dict(found.to_dict()).row == found.row == row.tolist()
        for distance in ("l0", "l1"):
            change = explainer.counterfactual(row, distance=distance, frozen=[0, 2])
            if change.instance is not None:
                assert answer_of(source, np.array([change.instance])) != [label]
                assert change.cost == 1


def test_infinity_is_refused_where_the_source_refuses_it():
    with pytest.raises(xl.DataError, match="must be finite"):
        xl.Explainer(loaded("forest")).reason([1, math.inf, 1])


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("scaler, xgboost", {0: "int16", 1: "float32", 2: "int8"}),
        ("logarithm, xgboost", {0: "int16", 1: "int16", 2: "int16"}),
    ],
)
def test_short_integers_are_followed_or_refused(name, types):
    source, frame = fitted(name), pd.DataFrame(typed(name, "float64", 1)).astype(types)
    theirs = answer_of(source, frame)
    assert_alike(xl.load(source, frame), frame, theirs)
    for record in records_of(frame, loaded(name)):
        if record.error is None:
            assert loaded(name).predict([record.values])[0] == theirs[record.number]
        else:
            assert "with a pandas frame of these column types" in str(record.error)


@pytest.mark.parametrize(
    ("name", "kind"), [("scaler, xgboost", "float16"), ("logarithm, xgboost", "uint8")]
)
def test_arithmetic_in_float16_is_refused(name, kind):
    with pytest.raises(xl.DataError, match="computes in float16"):
        loaded(name).predict(typed(name, "uint8", 1).astype(kind))


@cache
def graded(library, categories, ordered=False):
    random = np.random.default_rng(3)
    codes = random.integers(-1, len(categories), SIZE)
    grade = pd.Categorical.from_codes(codes, categories, ordered=ordered)
    frame = pd.DataFrame({"grade": grade, "pay": random.normal(size=SIZE)})
    source = {
        "lightgbm": lgb(),
        "xgboost": xgb(enable_categorical=True),
        "xgboost missing=-1": xgb(enable_categorical=True, missing=-1),
    }[library]
    return source.fit(frame, np.isin(codes, [-1, 1]) ^ (frame.pay > 1)), frame


@pytest.mark.parametrize(
    ("library", "categories"),
    [
        *itertools.product(["lightgbm", "xgboost"], [("c", "a", "b"), (2, 0, 1)]),
        ("xgboost missing=-1", (10, 20, 30)),
    ],
)
def test_a_matrix_holds_the_codes_of_categories(library, categories, tmp_path):
    source, frame = graded(library, categories)
    rows = np.array([[code, pay] for code in (0, 1, 2, 1.5, -1, 7, math.nan) for pay in (0, 2)])
    xl.load(source, frame).save(tmp_path / "model.json")
    for model in (xl.load(source), xl.load(source, rows), xl.load(tmp_path / "model.json")):
        assert_alike(model, frame, answer_of(source, frame))
        for table in (rows, rows.tolist(), rows[:6].astype(int), sparse.csr_matrix(rows)):
            assert_alike(model, table, answer_of(source, table))
    explainer = xl.Explainer(model)
    for row, label in zip(rows[::2], answer_of(source, rows[::2]), strict=True):
        change = explainer.counterfactual(row)
        assert explainer.reason(change.row).prediction == change.prediction == label
        assert explainer.reason(change.instance).prediction != label
    assert xl.check(xl.certify(explainer, change)).holds


def test_ordered_categories_take_only_exact_codes():
    source, frame = graded("lightgbm", ("c", "a", "b"), ordered=True)
    model, rows = xl.load(source, frame), np.array([[0, 0], [1, 0], [2, 0]])
    assert_alike(model, rows, answer_of(source, rows))
    with pytest.raises(xl.DataError, match="must be a code from 0 to 2"):
        model.predict(np.array([[7, 0]]))


def test_a_typed_integer_that_could_be_a_category_or_a_code_is_refused():
    source, _ = graded("lightgbm", (2, 0, 1))
    explainer = xl.Explainer(source)
    with pytest.raises(xl.DataError, match="the category 1 or the code 1"):
        explainer.reason([1, 0.5])
    assert explainer.reason({"grade": 1, "pay": 0.5}).to_dict()["row"] == [1, 0.5]
    assert explainer.query("Pos([0, 0.5])").holds


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_fractional_code_is_truncated(library):
    rows = numbers(0)[:, 1:]
    if library == "lightgbm":
        source = lgb().fit(rows, rows[:, 0] == 2, categorical_feature=[0])
    else:
        source = xgb(enable_categorical=True, feature_types=["c", "q"]).fit(rows, rows[:, 0] == 2)
    rows = np.array([[code, 1] for code in (1.9, 2.0, 2.9, 3.5, 9.5, -1.5)])
    assert_alike(xl.load(source), rows, answer_of(source, rows))


@pytest.mark.parametrize("make", [xgb, cat, DecisionTreeClassifier])
def test_two_level_column_names(make, tmp_path):
    levels = pd.MultiIndex.from_tuples([("day", "last"), ("pay", "min"), ("pay", "max")])
    frame = pd.DataFrame(numbers(0), columns=levels)
    source = make().fit(frame, (frame["pay", "max"] > 20).astype(int))
    theirs = answer_of(source, frame)
    assert_alike(xl.load(source), frame, theirs)
    explainer = xl.Explainer(xl.load(source, frame))
    assert explainer.counterfactual(frame.iloc[0], frozen=[("pay", "max")]).instance is None
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_parquet(tmp_path / "rows.parquet")
    for path in tmp_path.iterdir():
        assert [found.prediction for found in explainer.explain_many(path)] == theirs


@pytest.mark.parametrize(
    ("gaps", "imputed"),
    [
        *itertools.product([[None], [None, math.nan], [math.nan], []], ["nothing", math.nan]),
        *itertools.product([[None], []], [None]),
    ],
)
def test_none_for_a_gap(gaps, imputed, tmp_path):
    def table(towns):
        return pd.DataFrame({"town": pd.Series(towns, dtype=object), "pay": 1.0})

    steps = [OneHotEncoder(handle_unknown="ignore", sparse_output=False)]
    if imputed != "nothing":
        steps.insert(0, SimpleImputer(missing_values=imputed, strategy="constant", fill_value="?"))
    encoder = make_column_transformer((make_pipeline(*steps), ["town"]), remainder="passthrough")
    towns = [*gaps, "a", "b", "c"]
    source = make_pipeline(encoder, DecisionTreeClassifier(random_state=0))
    source.fit(table(towns), range(len(towns)))
    xl.load(source, table(towns)).save(tmp_path / "model.lp")
    explainer = xl.Explainer(tmp_path / "model.lp")
    for town in (None, math.nan, "b", "B", "NA"):
        if (theirs := answer_of(source, frame := table([town]))) is None:
            continue
        assert_alike(explainer.model, frame, theirs)
        for row in (frame, frame.iloc[0], [town, 1.0], {"town": town, "pay": 1.0}):
            found = explainer.reason(row)
            assert [found.prediction] == theirs == answer_of(source, table(found.row[:1]))
        assert explainer.query("Full(u)", u=frame.iloc[0]).holds
    if gaps:
        table(gaps[-1:]).to_csv(tmp_path / "rows.csv", index=False)
        (found,) = explainer.explain_many(tmp_path / "rows.csv")
        assert [found.prediction] == answer_of(source, table(gaps[-1:]))


def test_none_among_numbers_is_missing():
    row = [20240101.0, None, 3.0]
    assert xl.Explainer(loaded("xgboost")).reason(row).prediction == fitted("xgboost").predict(
        [row]
    )


@pytest.mark.parametrize("make", [xgb, DecisionTreeClassifier])
def test_an_integer_that_could_be_a_label_or_a_position_is_refused(make):
    frame = pd.DataFrame(numbers(0), columns=[2, 2020, 0])
    explainer = xl.Explainer(xl.load(make().fit(frame, frame[0] > 20), frame))
    with pytest.raises(xl.QueryError, match="labelled 0 or the one at position 0"):
        explainer.counterfactual(frame.iloc[0], frozen=[0])
    assert explainer.counterfactual(frame.iloc[0], frozen=["0", 2020, 1]).instance is None


@pytest.mark.parametrize("other", ["xgboost", "encoder"])
def test_the_members_of_a_vote_may_each_read_categories_their_own_way(other, tmp_path):
    homes = np.array(["rent", "own", "free", math.nan], object)
    rows = numbers(0)
    frame = pd.DataFrame({"a": rows[:, 2], "home": pd.Categorical(homes[rows[:, 1].astype(int)])})
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["home"]))
    members = {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1),
        "histogram": HistGradientBoostingClassifier(max_iter=3),
        other: xgboost.XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
        if other == "xgboost"
        else make_pipeline(steps, DecisionTreeClassifier()),
    }
    source = VotingClassifier(list(members.items()), voting="soft")
    source.fit(frame, (frame.a > 20) ^ (frame.home == "own") | frame.home.isna())
    xl.load(source, frame).save(path := tmp_path / "model.lp")
    model = xl.load(path)
    if other == "encoder":
        frame = frame.assign(home=frame.home.cat.rename_categories({"free": "boat"}))
    np.testing.assert_array_equal(model.predict(frame), source.predict(frame))
    for unclear in [1, None] if other == "encoder" else [1]:
        with pytest.raises(xl.DataError, match="'home' has no category"):
            model.predict([[3.0, unclear]])
