"""What every model language provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from xailogic.models.arrays import Ints
from xailogic.models.conditions import Truth


class Body(ABC):
    """A function from the truth of conditions to a class index."""

    @property
    @abstractmethod
    def language(self) -> str:
        """Its name in the map of translations."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Its size as de Colnet and Marquis define it."""

    @property
    @abstractmethod
    def width(self) -> int:
        """About how many numbers `decide` holds for each point, which sets the batch size."""

    @property
    @abstractmethod
    def reads(self) -> Ints:
        """The condition at each place where it reads one."""

    @property
    def gives(self) -> Ints:
        """The class indices that it names."""
        return np.arange(2)

    @abstractmethod
    def decide(self, truth: Truth) -> Ints:
        """The class index of each point."""

    @abstractmethod
    def facts(self) -> Iterator[str]:
        """Its documented ASP facts."""
