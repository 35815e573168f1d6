"""The errors that users meet. Each says what was wrong, where, and what to do."""


class XailogicError(Exception):
    """The base class of every error that a user can cause."""


class ModelError(XailogicError):
    """A model that is damaged, unfitted, or cannot be represented exactly."""


class DataError(XailogicError):
    """A row or a data file that does not fit the model."""


class QueryError(XailogicError):
    """A question, formula or logic program that is not well formed for this model."""


class LimitError(XailogicError):
    """An input or an output past a stated size limit."""


class Undecided(XailogicError):
    """Time ran out on work that has no partial answer, such as a translation or a certificate."""


class SolverError(XailogicError):
    """A solver that is unknown, or that failed or died."""


class Disagreement(SolverError):
    """Solvers that contradict each other, or a witness that breaks the program."""
