"""The mark that tells a row in a step's output columns from a raw row.

A model that is loaded with `after=` has two kinds of row. A *raw* row is what the whole Pipeline
takes. A *transformed* row holds the model's features, which are the output columns of a step. The
two can have the same length and the same names, so nothing but this mark tells them apart.
"""

from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from xailogic.features.feature import is_missing


class Transformed(list[Any]):
    """A row that is already in the columns of a model which was loaded with `after=`.

    Such a model runs its Pipeline's first steps on every row but these. The rows and instances in
    its answers are of this type, so they can be passed back as they are. For any other model, this
    is just a list.

    Parameters
    ----------
    values : iterable
        A value for each of the model's features, in their order.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> double = FunctionTransformer(lambda rows: 2 * rows)
    >>> pipeline = Pipeline([("double", double), ("tree", DecisionTreeClassifier())])
    >>> import numpy as np
    >>> model = xl.load(pipeline.fit(np.array([[1], [3]]), ["low", "high"]), after="double")
    >>> model.predict([[3], xl.Transformed([3])]).tolist()
    ['high', 'low']
    """

    _token: object = None

    def __init__(self, values: Iterable[Any] = ()) -> None:
        super().__init__(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return (Transformed if self._token is None else as_answer), (list(self),)

    def copy(self) -> "Transformed":
        """Return a copy that keeps the mark.

        Returns
        -------
        Transformed
            The same values.

        Examples
        --------
        >>> import xailogic as xl
        >>> type(xl.Transformed([1, 2]).copy()).__name__
        'Transformed'
        """
        return Transformed(self)


class _Token:
    """An object that all the made-up instances with the same values hold, and nothing else does."""


_answers: WeakValueDictionary[int, _Token] = WeakValueDictionary()
"""The tokens of the made-up instances that are still in use, by a hash of their values."""


def as_answer(values: Iterable[Any]) -> Transformed:
    """Mark an instance that a search has made up, and remember it for as long as it is in use."""
    instance = Transformed(values)
    instance._token = _answers.setdefault(_key(instance), _Token())
    return instance


def has_answers() -> bool:
    """Tell whether any made-up instance is still in use."""
    return bool(_answers)


def is_answer(values: Iterable[Any]) -> bool:
    """Tell whether some values equal a made-up instance, and so may be a copy without the mark."""
    return _key(values) in _answers


def _key(values: Iterable[Any]) -> int:
    try:
        return hash(tuple(None if is_missing(value) else value for value in values))
    except TypeError:
        # A list or a dict in a cell has no hash, and no answer holds one.
        return 0
