"""Data files as people save them, and what data says about a model's features."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.importers.sources import table
from xailogic.features.feature import Feature
from xailogic.formats.tables import read_table
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, DecisionTree, Trees


def constant(*features):
    trees, _ = Trees.build([0], [LEAF], [0], [0])
    return Model(features, ("bad", "good"), (), DecisionTree(trees, np.array([0])))


LOANS = constant(
    Feature("amount", accepts_missing=True),
    Feature("home type", "categorical", categories=("owned", "loué", "None"), accepts_unseen=True),
    Feature("plan", "categorical", categories=(1, 2), accepts_unseen=True),
    Feature("insured", "boolean"),
)
UNNAMED = constant(Feature("x0"), Feature("x1"))
ROWS = [(1234.5, "owned", 1, 1), (-0.25, "loué", 2, 0)]
CLEAN = "id,amount,home type,plan,insured\nA,1234.5,owned,1,1\nB,-0.25,loué,2,0\n"
FRAME = (
    pd.DataFrame(ROWS, columns=LOANS.inner.columns.names)
    .astype({"insured": bool})
    .assign(id=[7, 8])
)


@pytest.fixture
def read(tmp_path):
    def read(content, model=LOANS, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, model)

    return read


def values(found):
    return [record.values or str(record.error) for record in found]


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced thousands": CLEAN.replace("1234", "1\u202f234").replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "excel's plain csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "excel's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "excel's csv for old macs": CLEAN.replace("\n", "\r").encode("macroman"),
    "terminal colours": CLEAN.replace("owned", "\x1b[1;31mowned\x1b[0m"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "Loans, 2026\namount\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and capitals": CLEAN.upper().replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "truth and floats": CLEAN.replace("1,1\n", "1.0,TRUE\n").replace("2,0\n", "2.0,False\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "other order": "insured,y,plan,home_type,amount,id\n1,x,1,owned,1234.5,A\n0,y,2,loué,-.25,B",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form, read):
    found = read(SAVED[form])
    assert values(found) == ROWS
    assert [(record.number, record.id) for record in found] == [(0, "A"), (1, "B")]


def test_other_formats_and_frames(tmp_path):
    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Loans", startrow=3, startcol=1)
    FRAME.to_parquet(tmp_path / "rows.parquet")
    FRAME.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    FRAME.to_json(tmp_path / "rows.json", orient="records")
    FRAME.to_json(tmp_path / "columns.json")
    for source in [*tmp_path.iterdir(), FRAME, FRAME.to_dict("list"), pl.from_pandas(FRAME)]:
        found = read_table(source, LOANS)
        assert values(found) == ROWS
        assert [record.id for record in found] == ["7", "8"]


def test_a_bad_cell_spoils_only_its_row(read):
    bad = "C,much,owned,1,1\nD,1,owned,1,2\nE,1,owned,1,\n"
    bad += "F,1,owned\nG,1,5,owned,1,1\nH,1e999,owned,1,1\n"
    assert values(read(CLEAN + bad + "I,3,owned,x,1\nJ,3,lou?,1,1\nK,3,None,2,no")) == [
        *ROWS,
        "row 2: 'amount' must be a number, not 'much'",
        "row 3: 'insured' must be 0 or 1, not 2",
        "row 4: 'insured' is missing, and the model cannot predict on that",
        "row 5: it has 3 cells, but the table has 5 columns",
        "row 6: it has 6 cells, but the table has 5 columns",
        "row 7: 'amount' must be finite, not inf",
        "row 8: 'plan' must be a number, not 'x'",
        "row 9: 'home type' has 'lou?', which may be 'loué' mistyped or saved in another"
        " encoding than UTF-8",
        (3.0, "None", 2, 0),
    ]


@pytest.mark.parametrize("text", ["扯蹭凰节扯蹭凰节", "é", "щЖщЖ", "Ωμέγα", "👩\u200d🔬 ✅"])
def test_utf_8_is_never_taken_for_another_encoding(text, read):
    found = read(CLEAN.replace("owned", f"a {text}").replace("loué", "boat"))
    assert found.records[0].values[1] == f"a {text}"


@pytest.mark.parametrize("content", [CLEAN.encode("utf-16-le"), CLEAN.encode("utf-16")[:-1]])
def test_bytes_that_are_no_text_are_refused_with_the_fix(content, read):
    with pytest.raises(xl.DataError, match="save it as UTF-8"):
        read(content)


FOREIGN = {
    "cp1250": "Łódź",
    "cp1251": "Москва",
    "shift_jis": "ソウル",
    "gbk": "北京",
    "cp850": "Köln",
}


@pytest.mark.parametrize("encoding", FOREIGN)
def test_a_wrongly_guessed_encoding_never_makes_a_category_unseen(encoding, read):
    city = FOREIGN[encoding]
    model = constant(Feature("city", "categorical", categories=("Rome", city), accepts_unseen=True))
    content = f"note,city\n{city},Rome\n{city},Oslo\n,{city}\n".encode(encoding)
    known, unseen, garbled = values(read(content, model))
    assert (known, unseen) == (("Rome",), ("Oslo",))
    assert 'is not in UTF-8; save it as "CSV UTF-8"' in garbled


def test_one_stray_byte_does_not_garble_the_categories_of_a_utf_8_file(read):
    good, garbled = values(read(CLEAN.encode().replace(b"A,", b"\xe9,")))
    assert good == ROWS[0]
    assert "is not in UTF-8" in garbled


def test_a_formula_error_is_not_a_missing_value(tmp_path):
    FRAME.assign(amount=["#DIV/0!", -0.25]).to_excel(path := tmp_path / "rows.xlsx", index=False)
    assert values(read_table(path, LOANS)) == [
        "row 0: 'amount' must be a number, not '#DIV/0!'",
        ROWS[1],
    ]


def test_a_closing_total_is_not_explained(read):
    *rows, total = values(read(CLEAN + "Total,1234.25,owned,3,1"))
    assert rows == ROWS
    assert "starts with 'Total'" in total


def test_a_bad_json_line_spoils_only_its_row(read):
    lines = '{"x0": 1, "x1": 2}\n{"x0": 1,\n{"x1": 4, "x0": [3]}\n{"x1": 4, "x0": 3}'
    found = read(lines, UNNAMED, "rows.jsonl")
    assert [record.values for record in found] == [(1, 2), None, None, (3, 4)]


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "NaN", "null", "?"])
def test_missing_values_and_unseen_categories(gap, read):
    (record,) = read(f"amount,home type,plan,insured\n{gap},boat,3,1")
    assert math.isnan(record.values[0])
    assert record.values[1:] == ("boat", 3, 1)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("x0,x1\n1.234,2", 1.234),
        ("x0;x1\n1.234;2.5", 1.234),
        ("x0;x1\n1.234;2,5", 1234),
        ("x0;x1\n1,234;2,5", 1.234),
        ('x0,x1\n"1,234",2.5', 1234),
        ("x0;x1\n0,234;2", 0.234),
        ("x0;x1\n1.234;2", None),
        ('x0,x1\n"1,234",2', None),
    ],
)
def test_a_separator_is_settled_by_the_file_or_reported(text, first, read):
    (record,) = read(text, UNNAMED)
    if first is None:
        assert "'x0' has '1" in str(record.error)
        assert "could be 1.234 or 1234" in str(record.error)
    else:
        assert record.values[0] == first


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n3,4",
        "a,b\n1.5,2\n3,4",
        "Report\n\na,b\n1.5,2\n3,4",
        "Report,,\nid,a,b\n7,1.5,2\n8,3,4",
        ",a,b\n0,1.5,2\n1,3,4",
        ",0,1\n0,1.5,2\n1,3,4",
        "label,a,b\n0,1.5,2\n1,3,4",
        "a,b,verdict\n1.5,2,good\n3,4,bad",
        "a,b,,\n1.5,2,,\n3,4,,",
        "x1,x0\n2,1.5\n4,3",
    ],
)
def test_unnamed_features_match_in_order(text, read):
    assert values(read(text, UNNAMED)) == [(1.5, 2), (3, 4)]


@pytest.mark.parametrize(
    ("content", "model", "name", "cause"),
    [
        ("a,b,c\n1,2,3", UNNAMED, "rows.csv", "3 values, but the model has 2 features"),
        ("id,a\n1,2", UNNAMED, "rows.csv", "1 values, but the model has 2 features"),
        (CLEAN.replace("plan", "plot"), LOANS, "rows.csv", "no column is called 'plan'"),
        (CLEAN.replace("id", "plan"), LOANS, "rows.csv", "more than one column"),
        (CLEAN.replace("owned", '"owned'), LOANS, "rows.csv", "quotation mark"),
        ("", LOANS, "rows.csv", "no rows"),
        (bytes(range(256)), LOANS, "rows.csv", "not text"),
        (CLEAN, LOANS, "rows.xlsx", "workbook is damaged"),
        (CLEAN, LOANS, "rows.parquet", "Parquet file is damaged"),
        (CLEAN, LOANS, "rows.jsonl", "not valid JSON"),
    ],
)
def test_a_file_that_does_not_fit_is_one_clear_line(content, model, name, cause, read):
    with pytest.raises(xl.DataError, match=f"{name}: .*{cause}"):
        read(content, model, name)


def traits(model):
    return [(f.name, f.kind, f.integer, f.missing) for f in model.features]


def test_types_come_from_columns_and_never_from_values(tmp_path):
    frame = pd.DataFrame({"n": [1, 2, 3], "flag": [True, False, True], "x": [0.0, np.nan, 1.0]})
    estimator = DecisionTreeClassifier().fit(frame.fillna(0).to_numpy(float), [0, 1, 1])
    frame.to_parquet(tmp_path / "rows.parquet")
    for data in (frame, pl.from_pandas(frame), tmp_path / "rows.parquet"):
        assert traits(xl.load(estimator, data)) == [
            ("n", "numeric", True, False),
            ("flag", "boolean", False, False),
            ("x", "numeric", False, True),
        ]
    frame.to_csv(tmp_path / "rows.csv")
    untyped = xl.load(estimator, tmp_path / "rows.csv")
    assert traits(untyped) == [(name, "numeric", False, name == "x") for name in frame]
    declared = xl.load(untyped, integers="n", booleans=["flag"], missing=[0])
    assert traits(declared)[:2] == [("n", "numeric", True, True), ("flag", "boolean", False, False)]


def test_a_category_type_makes_a_numeric_column_categorical():
    frame, labels = table("typed")
    frame = frame[["a", "code"]]
    estimator = DecisionTreeClassifier(max_depth=3).fit(frame, labels)
    model = xl.load(estimator, frame)
    assert model.features[1].categories == (3, 7, 9)
    np.testing.assert_array_equal(model.predict(frame), estimator.predict(frame))


@pytest.mark.parametrize(
    "group",
    [
        "colour_",
        ["colour_blue", "colour_green", "colour_red", "colour_teal"],
        {"blue": None, "green": "colour_green", "red": "colour_red", "teal": "colour_teal"},
    ],
)
def test_one_hot_columns_become_one_feature(group, tmp_path):
    frame, labels = table("mixed")
    coded = pd.get_dummies(frame, columns=["colour"], drop_first=isinstance(group, dict))
    estimator = DecisionTreeClassifier(max_depth=5).fit(coded, labels)
    model = xl.load(estimator, coded, one_hot={"colour": group})
    assert model.features[-1].categories == ("blue", "green", "red", "teal")
    np.testing.assert_array_equal(model.predict(frame), estimator.predict(coded))
    assert values(read_table(coded, model)) == values(read_table(frame, model))
    for name in ("model.json", "model.lp"):
        model.save(tmp_path / name)
        explainer = xl.Explainer(tmp_path / name)
        for rows in (coded, coded.to_numpy(float)):
            np.testing.assert_array_equal(explainer.model.predict(rows), estimator.predict(coded))
        found = explainer.counterfactual(coded.iloc[0])
        rows = pd.DataFrame(
            explainer.model.source_rows([found.row, found.instance]), None, list(coded)
        )
        assert rows.iloc[0].tolist() == coded.iloc[0].tolist()
        assert estimator.predict(rows)[1] != found.prediction
    with pytest.raises(xl.DataError, match="one 1 among 0s"):
        model.predict(coded.assign(colour_red=1, colour_teal=1))


def test_features_are_declared_by_any_collection_or_one_index():
    for names in (0, pd.Index(["x0"]), np.array([0])):
        assert [f.integer for f in xl.load(UNNAMED, integers=names).features] == [True, False]
    assert xl.load(UNNAMED, [{"x1": 1, "x0": None}]).features == UNNAMED.features


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"integers": ["amuont"]}, "did you mean 'amount'"),
        ({"booleans": ["plan"]}, "'plan' is categorical"),
        ({"missing": ["insured"]}, "cannot predict when 'insured' is missing"),
        ({"one_hot": {"g": "zz"}}, "has no column"),
        ({"one_hot": {"g": {"a": "amount", "b": "amount "}}}, "already in a group"),
        ({"data": FRAME.assign(amount="much")}, "'amount' must be a number"),
        ({"one_hot": ["amount"]}, "one_hot must map"),
        ({"missing": True}, "no feature True"),
        ({"data": 3}, "data must be a file"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused(options, cause):
    with pytest.raises(xl.XailogicError, match=cause):
        xl.load(LOANS, **options)


@pytest.mark.parametrize("plan", ["1", 1.5])
def test_a_near_miss_is_not_taken_for_an_unseen_category(plan):
    with pytest.raises(xl.DataError, match="'plan' has no category"):
        LOANS.predict([[1, "owned", plan, 1]])


def test_a_dict_of_columns_may_hold_any_sequences_of_one_length():
    model = xl.BNN([([[1, 1]], [2])], features=["owner", "insured"])
    for column in (list, tuple, np.array, pd.Series):
        table = read_table({"owner": column([0, 1, 1]), "insured": column([1, 0, 1])}, model)
        assert [record.values for record in table] == [(0, 1), (1, 0), (1, 1)]
    with pytest.raises(xl.DataError, match="'insured' has 1 values, but 'owner' has 2"):
        read_table({"owner": [0, 1], "insured": [1]}, model)
