"""The rules by which a source reads a column, where they depend on more than its values.

The *source* is the trained object that a model was loaded from. It can give the same numbers
different predictions in a sparse matrix, an integer matrix and a data frame. A model is a single
function of exact values, so each feature carries an `Intake`: the rules that lead from a row, as it
is given, to the values on which that function agrees with the source. `xailogic.rows` applies them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Container = Literal["frame", "arrow", "matrix", "list", "file"]
"""What holds a row. "frame" is a pandas frame or any row by name; "arrow" is any other frame."""

EXACT_IN_FLOAT32 = 2**24
"""float32 holds every whole number up to this size exactly."""


class RowForm(NamedTuple):
    """The container and the column types in which some rows are given."""

    container: Container = "frame"
    types: Sequence[str] = ()
    """numpy's name for the type of each feature's column. It is empty if there are no types."""


BY_VALUE = RowForm()
"""The form of values that mean what they say, such as those in a query or a saved answer."""


class NamedInt(int):
    """An integer that is the name of a category, and must never be read as a position."""

    __slots__ = ()


class NamedFloat(float):
    """A float that is the name of a category, and must never be read as a position."""

    __slots__ = ()


def unmarked(value: Any) -> Any:
    """Return a `NamedInt` or `NamedFloat` as the plain number, and any other value unchanged."""
    if isinstance(value, NamedInt):
        return int(value)
    return float(value) if isinstance(value, NamedFloat) else value


@dataclass(frozen=True)
class Intake:
    """How the source reads one feature. With the defaults, it reads every form of row alike."""

    absent: Literal["zero", "missing", "refused", "only zero"] = "zero"
    """How it reads an entry that a sparse matrix does not store.

    With "only zero", the model's 0 stands for such an entry, which the source takes for missing. A
    zero that the matrix does store is then read as the least positive number.
    """
    infinite: bool = False
    """Whether it predicts on an infinite value."""
    coding: Literal["", "codes", "positions", "ranks", "text", "words"] = ""
    """How it reads a number that is given for a category.

    - "": the number is the category itself.
    - "codes": the categories are the library's own integer codes. A fraction is dropped.
    - "positions": the categories have names, and a matrix holds their positions. A fraction is
      dropped.
    - "ranks": a matrix holds the positions of ordered categories, which must be exact.
    - "text": a number and its text are the same category.
    - "words": a number or None is refused, since the members of a voting or stacking ensemble
      would read it differently.
    """
    gap_codes: tuple[float, ...] = ()
    """The numbers that mark a missing value in place of a position."""
    cast: Literal["", "integer matrix", "matrix", "integer columns", "integers"] = ""
    """Which forms of row it casts to float32 before anything else.

    - "integer matrix": a matrix or a list of integers.
    - "matrix": those, and a matrix of objects.
    - "integer columns": a matrix or a frame in which all features with this rule are integers.
    - "integers": those, and a list of that kind.
    """
    narrow_type: str = "float32"
    """The column type for which the feature's `float32_differs` were worked out."""
    narrows_integers: bool = False
    """Whether it computes in a short float on a short integer, as numpy's `log` does."""
    widens_arrow: bool = False
    """Whether it turns a polars or Arrow frame into float64 before it computes."""
    placeholders: tuple[Hashable, ...] = field(default=(), metadata={"optional": True})
    """The values that it treats as it treats NaN, such as the one that its imputer fills in."""
    wraps: tuple[str, ...] = field(default=(), metadata={"optional": True})
    """The steps that it takes in turn in a column's own integer type, which can overflow.

    Each is numpy's "square", "negative" or "absolute", or a weight such as "times 3".
    """
    bools_as_numbers: bool = field(default=False, metadata={"optional": True})
    """Whether, with the coding "text", True is the category "1" and not the category "True"."""
    strict_booleans: bool = field(default=False, metadata={"optional": True})
    """Whether it tells the category True from the category 1, although Python does not."""
    after: str = field(default="", metadata={"optional": True})
    """The step whose output column this is, if the model was loaded with `after=`."""
    among: tuple[int, ...] = field(default=(), metadata={"optional": True})
    """The column's position and the number of all columns, if the model leaves out the unread."""
    time: str = field(default="", metadata={"optional": True})
    """If the number counts the units of a date or a duration, a type such as "datetime64[s]"."""
    dropped: bool = field(default=False, metadata={"optional": True})
    """Whether it drops this column of numbers, in which anything else then counts as missing."""

    def casts(self, form: RowForm, type_name: str) -> bool:
        """Tell whether a column of this type meets the `cast` rule.

        The source casts a table only if the columns of all features with such a rule meet it.
        """
        if self.cast in ("integer columns", "integers"):
            is_whole = type_name.startswith(("int", "uint", "bool"))
            return is_whole and (self.cast == "integers" or form.container != "list")
        if form.container not in ("matrix", "list"):
            return False
        if type_name == "object":
            return self.cast == "matrix"
        return type_name not in ("", "float32", "float64")

    def text_of(self, value: Any) -> str:
        """Return the text by which the source knows a category, with the coding "text"."""
        is_whole_float = isinstance(value, float) and value.is_integer()
        is_numbered_bool = isinstance(value, bool) and self.bools_as_numbers
        return str(int(value) if is_whole_float or is_numbered_bool else value)

    def marked(self, category: Any) -> Any:
        """Return a category in a form that is not taken for a position when it is read again."""
        if self.coding in ("positions", "ranks") and type(category) in (int, float):
            return NamedInt(category) if type(category) is int else NamedFloat(category)
        return category
