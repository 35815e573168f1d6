"""Lets code that still writes `model.space` reach `model.inner.space`."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xailogic.arrays import Floats, Ints
from xailogic.features.conditions import Condition, ConditionTable
from xailogic.features.feature import Feature
from xailogic.features.space import Space
from xailogic.models.body import Body
from xailogic.models.trees import TreeBody
from xailogic.rows import Columns


class _Derived:
    space: Space
    whole_space: Space
    columns: Columns
    table: ConditionTable
    tree_body: TreeBody | None
    features_read: Ints
    class_index: Callable[[object], int]
    classes_but: Callable[..., frozenset[int]]
    decide: Callable[[Floats], Ints]
    trace: Callable[[Floats], tuple[int, list[int]]]
    classes_at: Callable[[Space, Ints], Ints]
    leaves_at: Callable[[Space, Ints], Ints]
    fact_lines: Callable[[], Iterator[str]]
    condition_terms: Callable[..., list[int]]
    class_terms: Callable[..., list[int]]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in (*_Derived.__annotations__, "conditions", "body"):
                raise AttributeError(name)
            return vars(self).setdefault(name, getattr(self.inner, name))


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Forwarding(_Derived):
    features: tuple[Feature, ...]
    classes: tuple[Hashable, ...]
    conditions: tuple[Condition, ...]
    body: Body
