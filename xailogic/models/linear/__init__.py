"""Linear models over real numbers, such as logistic regression.

**The model.** It has one score, or one for each class. A score is an intercept plus a weighted sum
of *terms*. A term reads one feature, and is 0 unless its condition holds. Where it does, the term
is either 1, as for a category, a bin or a missing value, or a monotone *curve* of the feature's
number, which most often is that number itself. A feature has at most one curve. Scalers and other
linear steps are folded into the weights. With one score, cut-offs on it give the class. With
several, the highest wins.

**The instances.** Each number with a curve has a *range*, and questions consider only values in it.
A row that lies outside widens the range as far as itself, for the questions about that row.

**Rounding.** The *exact* score is that sum in real arithmetic. The source rounds, and adds in no
fixed order, so its score differs from the exact one by up to a bound, the *band*. An instance whose
exact scores are further than the band from a tie has a *certain* class, which the source gives in
any order of addition. Nothing is claimed of the class of any other instance.

`body.py` has the saved form, and `form.py` arranges it by feature, with the band, for searches.
"""

from xailogic.models.body import Family
from xailogic.models.linear.body import Linear, Number, NumberType
from xailogic.models.linear.curves import Curve
from xailogic.models.linear.form import LinearForm, Way

FAMILY = Family((Linear,), {"linear": Linear.from_facts})

__all__ = ["FAMILY", "Curve", "Linear", "LinearForm", "Number", "NumberType", "Way"]
