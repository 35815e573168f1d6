"""The ways in which a translation fails: it is wrong, or it is too large."""

from typing import Any

from xailogic.errors import LimitError, XailogicError


class Mismatch(XailogicError):
    """A translation gives another class than its source on some row.

    Parameters
    ----------
    message : str
        What differs, and on which row.
    witness : list
        That row.

    Attributes
    ----------
    witness : list
        A value for each feature, on which the source and the translation predict differently.

    Examples
    --------
    These rules turn a tree into a forest of one tree, but swap its classes.

    >>> import pathlib, tempfile
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = xl.load(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    >>> rules = '''to(root(T, N)) :- root(T, N).
    ...            to(decision(N, K, A, B)) :- decision(N, K, A, B).
    ...            to(leaf(N, 1 - 2 * C)) :- leaf(N, C).'''
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "swapped.lp")
    ...     _ = path.write_text(rules)
    ...     try:
    ...         xl.translate(tree, "rf", rules=path)
    ...     except xl.Mismatch as mismatch:
    ...         print(len(mismatch.witness))
    1
    """

    def __init__(self, message: str, witness: list[Any]) -> None:
        super().__init__(message)
        self.witness = witness

    def __reduce__(self) -> tuple[Any, ...]:
        return Mismatch, (str(self), self.witness)


def check_size(what: str, predicted: int, limit: int) -> None:
    """Raise `LimitError` if a predicted size passes the limit. `what` has `{}` for that size."""
    if predicted > limit:
        count = (
            f"{predicted:,}" if predicted < 10**15 else f"2^{predicted.bit_length() - 1} or more"
        )
        raise LimitError(f"{what.format(count)}, past the limit of {limit:,}")
