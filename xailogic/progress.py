"""A progress bar on standard error."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Self


class Progress:
    """Counts finished work. It draws nothing unless `shown`, and nothing in its first second."""

    _drawn: ClassVar[Any] = None
    """The bar that is on the terminal now, if there is one."""

    def __init__(self, total: int, unit: str, shown: bool) -> None:
        self._bar = None
        if shown and total > 1:
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit=unit, delay=1, leave=False)

    def advance(self) -> None:
        """Count one more finished item."""
        if self._bar is not None and self._bar.update():
            Progress._drawn = self._bar

    @classmethod
    def aside(cls) -> AbstractContextManager[Any]:
        """Take the bar off the terminal while something else is printed."""
        return nullcontext() if cls._drawn is None else cls._drawn.external_write_mode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
            Progress._drawn = None
