"""The closed form that shows that no lighter set of features is a reason.

A feature's *gain* is the most that changing it can add to an inequality that leads to a barred
class. If the features are independent, all the free ones can take their gains at once. So a reason
must keep features whose gains make up the surplus of that inequality. The most gain that a given
weight can keep is bounded by taking the features greedily, and a share of the last (Dantzig, 1957).
"""

from fractions import Fraction

from xailogic.certificates.core.linear.model import Lead
from xailogic.certificates.core.linear.multipliers import Problem
from xailogic.certificates.core.reasons import Reason


def is_lightest(reason: Reason) -> bool:
    """Return whether the gains alone show that no reason weighs less than this one."""
    problem = Problem(reason.instances.none(reason.goal, {}), reason.claim)
    leads = [way[0] for way in problem.ways if len(way) == 1]
    return not problem.constraints and any(_falls_short(reason, problem, own) for own in leads)


def _falls_short(reason: Reason, problem: Problem, lead: Lead) -> bool:
    """Return whether every lighter set leaves an instance that certainly has one lead."""
    model, row, weights = problem.model, reason.claim.row, reason.whole_weights()
    gains = []
    for feature, pieces in enumerate(problem.domain):
        codes = [row.item(feature), *(end for piece in pieces for end in (piece.low, piece.high))]
        added = [lead.of(model.share(feature, code)) for code in codes]
        gains.append(max(added) - added[0])
    surplus = lead.of(model.scores(row)) + sum(gains) - lead.level - model.allowance(lead)
    room = Fraction(sum(weights[feature] for feature in reason.rule) - 1)
    surplus -= sum(gains[feature] for feature in reason.allowed if not weights[feature])
    weighted = [feature for feature in reason.allowed if weights[feature]]
    for feature in sorted(weighted, key=lambda f: gains[f] / weights[f], reverse=True):
        taken = max(min(room, Fraction(weights[feature])), Fraction(0))
        surplus, room = surplus - gains[feature] * taken / weights[feature], room - taken
    return surplus > 0
