"""How a translation fails."""

from typing import Any

from xailogic.errors import LimitError, XailogicError


class Mismatch(XailogicError):
    """A translation that differs from its source, on the row `witness`."""

    def __init__(self, message: str, witness: list[Any]) -> None:
        super().__init__(message)
        self.witness = witness

    def __reduce__(self) -> tuple[Any, ...]:
        return Mismatch, (str(self), self.witness)


def check_size(what: str, predicted: int, limit: int) -> None:
    """Refuse to build something past the size limit. `what` has a place for the number."""
    if predicted > limit:
        count = (
            f"{predicted:,}" if predicted < 10**15 else f"2^{predicted.bit_length() - 1} or more"
        )
        raise LimitError(f"{what.format(count)}, past the limit of {limit:,}")
