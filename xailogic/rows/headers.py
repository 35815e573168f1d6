"""Matching the names of a table's columns with the names of a model's features."""

from collections import defaultdict
from typing import Any

from xailogic.errors import DataError
from xailogic.features.feature import fold

_NAMES_IN_ERRORS = 3


class WrongColumns(DataError):
    """A row or a table has other columns than the model's features."""


def are_default_names(names: list[str]) -> bool:
    """Tell whether features are called x0, x1, and so on, because their source had no names."""
    return all(name == f"x{index}" for index, name in enumerate(names))


def check_width(width: int, features: int) -> None:
    if width != features:
        raise WrongColumns(f"the row has {width} values, but the model has {features} features")


def match_names(names: list[str], header: list[Any]) -> list[int]:
    """Return the position in the header of each feature's name. Other columns are ignored.

    Letter case and spacing do not matter. If the features or the columns have no names of their
    own, they match in order, and must be equally many.
    """
    in_order = list(range(len(header)))
    if header == names:
        return in_order
    places_by_name = defaultdict(list)
    for place, label in enumerate(header):
        places_by_name[fold(label)].append(place)
    found, absent = [], []
    for name in names:
        if places := places_by_name.get(fold(name)):
            found.append(_closest(name, header, places))
        else:
            absent.append(name)
    if not absent:
        return found
    counts_from_one = list(map(fold, header)) == [f"x{place + 1}" for place in in_order]
    if header == in_order or (are_default_names(names) and (counts_from_one or not found)):
        check_width(len(header), len(names))
        return in_order
    shown = ", ".join(map(repr, absent[:_NAMES_IN_ERRORS]))
    more = f" or {len(absent) - _NAMES_IN_ERRORS} more" if len(absent) > _NAMES_IN_ERRORS else ""
    raise WrongColumns(f"no column is called {shown}{more}")


def _closest(name: str, header: list[Any], places: list[int]) -> int:
    """Choose among columns whose labels differ only in case or spacing, preferring an exact one."""
    exact = [place for place in places if header[place] == name]
    underscored = [place for place in places if str(header[place]).replace(" ", "_") == name]
    closest = exact or underscored or places
    if len(closest) > 1:
        raise DataError(f"more than one column is called {name!r}")
    return closest[0]
