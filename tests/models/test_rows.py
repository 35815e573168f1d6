"""The forms in which a row may come."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix

import xailogic as xl
from xailogic.features.feature import Feature, unnamed
from xailogic.features.intake import Intake
from xailogic.rows import Columns

COLUMNS = Columns(tuple(Feature(name, accepts_missing=True) for name in "abc"))
SHUFFLED = pd.DataFrame({"c": [3.0], "a": [1.0], "b": [math.nan]})
MATRIX = SHUFFLED[list("abc")].to_numpy()
TABLES = {
    "named tuples": list(SHUFFLED.itertuples(index=False)),
    "named tuples with an index": list(SHUFFLED.itertuples()),
    "named tuples of other names": list(pd.DataFrame(MATRIX).itertuples(index=False)),
    "records": SHUFFLED.to_records(index=False),
    "masked": np.ma.masked_invalid(MATRIX),
    "sparse": csr_matrix(MATRIX),
    "matrix": csr_matrix(MATRIX).todense(),
    "polars": pl.from_pandas(SHUFFLED),
    "arrow": pa.Table.from_pandas(SHUFFLED),
    "arrow batch": pa.RecordBatch.from_pandas(SHUFFLED),
    "a label twice": pd.concat([SHUFFLED, pd.DataFrame([[0, 0]], columns=["z", "z"])], axis=1),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_row_reads_the_same_in_every_form(form):
    table = TABLES[form]
    np.testing.assert_array_equal(COLUMNS.table(table), MATRIX)
    row = COLUMNS.row(table if hasattr(table, "columns") else table[0])
    np.testing.assert_array_equal([row.point, row.values], [MATRIX[0]] * 2)


def test_columns_numbered_from_one_match_unnamed_features_in_order():
    assert Columns(unnamed(3)).match(["X1", "X2", "X3"]) == [0, 1, 2]


def test_what_is_no_table_is_refused():
    for read in (COLUMNS.table, COLUMNS.row):
        with pytest.raises(xl.DataError, match="not LazyFrame"):
            read(pl.from_pandas(SHUFFLED).lazy())


SINGLES = SHUFFLED.astype("float32")[list("abc")]


@pytest.mark.parametrize(
    "row",
    [
        SINGLES,
        SINGLES.iloc[0],
        SINGLES.to_numpy()[0],
        dict(zip("abc", SINGLES.to_numpy()[0], strict=True)),
    ],
)
def test_a_row_remembers_that_it_was_float32(row):
    read = COLUMNS.row(row)
    again = COLUMNS.row(pickle.loads(pickle.dumps(read.values)))
    assert list(read.form.types) == list(again.form.types) == ["float32"] * 3


def test_integers_on_which_the_source_overflows_are_refused():
    columns = Columns((Feature("income", intake=Intake(wraps=("square",))),))
    for value, wraps in [(46340, False), (46341, True)]:
        integers = np.array([[value]], np.int32)
        assert (np.square(integers).item() != value**2) == wraps
    assert columns.table(np.array([[46340]], np.int32)).tolist() == [[46340]]
    assert columns.table(integers.astype(float)).tolist() == [[46341]]
    for read in (columns.table, columns.row):
        with pytest.raises(xl.DataError, match="46341 as int32, on which the Pipeline's square"):
            read(integers)


def test_a_source_that_tells_true_from_1_is_never_given_the_other():
    strict = Intake(strict_booleans=True)
    columns = Columns((Feature("owner", "categorical", categories=(False, True), intake=strict),))
    assert columns.table(np.array([[True]])).tolist() == [[1]]
    with pytest.raises(xl.DataError, match="such as True in training, and the source reads 1 "):
        columns.table(np.array([[1]]))


def test_a_weight_can_overflow_too():
    columns = Columns((Feature("count", intake=Intake(wraps=("times 3",))),))
    assert columns.table(np.array([[42]], np.int8)).tolist() == [[42]]
    with pytest.raises(xl.DataError, match="43 as int8, on which the Pipeline's weight overflows"):
        columns.table(np.array([[43]], np.int8))
