"""A tiny invented model and its data, for trying things out. The docstrings' examples use them."""

import random
from pathlib import Path

from xailogic.importers.load import load
from xailogic.models.model import Model


def loan_model() -> Model:
    """Load a decision tree that approves or refuses a loan.

    It reads three whole numbers, `age`, `income` and `debt`, and the Boolean `owner`. It approves
    an income of at least 40 with a debt of at most 20, and any owner with an income of at least 25.
    It never reads the age.

    Returns
    -------
    Model
        A model with the classes "refuse" and "approve".

    Examples
    --------
    >>> from xailogic.examples import loan_model
    >>> loan_model().predict([[30, 50, 10, 0], [30, 50, 35, 0]]).tolist()
    ['approve', 'refuse']
    """
    return load(Path(__file__).with_name("loan.lp"))


def loan_applicants() -> list[list[int]]:
    """Make up 200 rows for `loan_model`. They are the same at every call.

    Returns
    -------
    list of list of int
        The age, income, debt and ownership of each applicant.

    Examples
    --------
    >>> from xailogic.examples import loan_applicants
    >>> len(loan_applicants())
    200
    """
    chance = random.Random(0)
    ranges = (18, 80), (10, 90), (0, 50), (0, 1)
    return [[chance.randint(low, high) for low, high in ranges] for _ in range(200)]
