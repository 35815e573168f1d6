"""Models that combine several sums of trees: calibrated folds, votes, stacks and softmax.

Such a model is not one linear sum, but it is monotone in each of a few sums. The files build on
that in this order:

- `member.py` and `combination.py` predict as the library does.
- `relaxation.py` turns the condition for a class into the inequalities of `separable.py`.
- `encoding.py` states those in ASP, and `semantics.py` for SMT solvers.
- `one_sum.py` spots the combinations that are a single sum after all.
"""

from xailogic.models.body import Family
from xailogic.models.combinations.combination import Combination
from xailogic.models.combinations.member import Member, Response

__all__ = ["FAMILY", "Combination", "Member", "Response"]

FAMILY = Family((Combination,), {"combination": Combination.from_facts})
