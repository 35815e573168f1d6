"""How a source's `predict` takes in a column, where that depends on more than the value.

The same numbers can get different predictions in a sparse matrix, an integer matrix and a data
frame. A model holds one function of exact values, and these rules lead from a row as it is given
to the values on which that function agrees with the source.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Container = Literal["frame", "arrow", "matrix", "list", "file"]
"""What holds a row. A `frame` is pandas', or a row by name; `arrow` is any other library's."""

EXACT_IN_FLOAT32 = 2**24
"""Every whole number up to this size is a float32."""


class RowForm(NamedTuple):
    """How some rows are given."""

    container: Container = "frame"
    types: Sequence[str] = ()
    """numpy's name for the type of each feature's column, or nothing where there are none."""


BY_VALUE = RowForm()
"""For values that mean what they say, such as those in a query's text or a saved answer."""


@dataclass(frozen=True)
class Intake:
    """One feature's rules. The defaults are those of a source that reads every form alike."""

    absent: Literal["zero", "missing", "refused"] = "zero"
    """What an entry is that a sparse matrix does not store."""
    infinite: bool = False
    """Whether the source predicts on an infinite value."""
    coding: Literal["", "codes", "positions", "ranks", "text", "words"] = ""
    """How a number stands for a category. With `codes` the categories are the library's own codes.
    With `positions` they have names, and a matrix holds their positions. Both drop a fraction.
    `ranks` are the positions of ordered categories, and must be exact. With `text`, a number
    and its text are the same category. With `words` a number or None is refused, since the
    members of a vote or a stack read it differently."""
    gap_codes: tuple[float, ...] = ()
    """The numbers that mark a missing value in place of a position."""
    cast: Literal["", "integer matrix", "matrix", "integer columns", "integers"] = ""
    """What the source casts to float32 first: a matrix or a list of integers; also a matrix of
    objects; a matrix or frame in which all such features are integers; or also such a list."""
    narrow_type: str = "float32"
    """The column type for which the feature's `float32_differs` were worked out."""
    narrows_integers: bool = False
    """Whether the source computes in a short float on a short integer, as numpy's `log` does."""
    widens_arrow: bool = False
    """Whether the source turns a polars or Arrow frame into float64 before it computes."""
    placeholders: tuple[Hashable, ...] = field(default=(), metadata={"optional": True})
    """Values that the source treats as it treats NaN, such as the one that its imputer fills in."""

    def casts(self, form: RowForm, type_name: str) -> bool:
        """Whether a column of this type is cast to float32, if the others with a `cast` are."""
        if self.cast in ("integer columns", "integers"):
            whole = type_name.startswith(("int", "uint", "bool"))
            return whole and (self.cast == "integers" or form.container != "list")
        exact = ("", "float32", "float64", "object" * (self.cast != "matrix"))
        return form.container in ("matrix", "list") and type_name not in exact


class NamedInt(int):
    """A category that is a number, in a row that we made: it is never taken for a position."""

    __slots__ = ()


class NamedFloat(float):
    """As `NamedInt`."""

    __slots__ = ()


def unmarked(value: Any) -> Any:
    """A `NamedInt` or `NamedFloat` as the plain number, and any other value as it is."""
    return value + 0 if isinstance(value, NamedInt | NamedFloat) else value
