"""What the feature-level algorithms need to know about a row and its model.

Reasons, contrasts, relevance and responsibility depend on this protocol and on `FeatureOracle`
alone. They never look inside a point, so they work for real-valued features as well as for cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from xailogic.arrays import Array
from xailogic.backends.oracle import Classes, FeatureOracle, FeatureSet


class ExplanationProblem(Protocol):
    """A row whose class is to be explained. For models with cells, `Case` is one."""

    @property
    def oracle(self) -> FeatureOracle:
        """The model's oracle. Fetch it again after a pause, in which it may have been closed."""

    @property
    def anchor(self) -> Array:
        """The row, as a point of the oracle. It is the same array object each time."""

    @property
    def others(self) -> Classes:
        """Every class but the row's own."""

    @property
    def everything(self) -> FeatureSet:
        """All the features."""

    @property
    def order(self) -> list[int]:
        """Features that together fix the row's class, in the order that deletion tries them."""

    @property
    def read(self) -> FeatureSet:
        """The features that the model reads."""

    @property
    def bearing(self) -> FeatureSet:
        """The features that the model or the background knowledge mentions."""

    @property
    def has_knowledge(self) -> bool:
        """Whether background knowledge rules some instances out."""

    @property
    def solver(self) -> str:
        """The solver that finds hitting sets, or "auto" for the kernel's own search."""


@dataclass(frozen=True, eq=False)
class Problem:
    """An `ExplanationProblem` that is put together from its parts."""

    fetch_oracle: Callable[[], FeatureOracle]
    anchor: Array
    others: Classes
    order: list[int]
    read: FeatureSet
    bearing: FeatureSet
    has_knowledge: bool
    solver: str

    @classmethod
    def like(cls, own: ExplanationProblem, fetch_oracle: Callable[[], FeatureOracle]) -> Self:
        """Give a problem another oracle over the same points."""
        parts = own.anchor, own.others, own.order, own.read, own.bearing
        return cls(fetch_oracle, *parts, own.has_knowledge, own.solver)

    @property
    def oracle(self) -> FeatureOracle:
        return self.fetch_oracle()

    @property
    def everything(self) -> FeatureSet:
        return (1 << len(self.anchor)) - 1
