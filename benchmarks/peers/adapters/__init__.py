"""One module for each tool, imported only in that tool's environment.

A module imports its libraries at the top, off the clock, and defines `prepare(job)`. That call is
the set-up. It returns a function from a row and its predicted class to an `Answer`.
"""

from typing import Any, NamedTuple


class Job(NamedTuple):
    task: str
    estimator: Any
    table: Any
    """Every row of the data set, for tools that ask for the features' ranges."""
    spare: Any
    """A row that is not timed, for tools that do part of their set-up in the first call."""
    limit: float
    """Seconds for one row."""

    @property
    def boolean(self) -> list[bool]:
        """For each feature, whether it holds only 0 and 1."""
        return ((self.table == 0) | (self.table == 1)).all(axis=0).tolist()

    @property
    def boosted(self) -> bool:
        return hasattr(self.estimator, "get_booster")


class Answer(NamedTuple):
    proved: bool
    """Whether the tool claims that it is minimal or optimal."""
    reasons: Any = None
    """Lists of feature indices."""
    instance: Any = None
    """A counterfactual."""
    changes: Any = None
    """The features to change, from a tool that gives no values for them."""
