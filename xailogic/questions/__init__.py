"""The kinds of question, a file for each. `question.py` says what a kind provides.

Importing a kind's module registers it in `KINDS`.
"""

from xailogic.questions import (  # noqa: F401
    attribution,
    counterfactual,
    dependence,
    explanations,
    fairness,
    inflated_reason,
    monotonicity,
    output_range,
    principal_reasons,
    probable_reason,
    query,
    reason,
    relevance,
    robustness,
    rule,
    rules,
)
from xailogic.questions.outcome import Outcome
from xailogic.questions.question import KINDS, Question, kind_named

READY_MADE = {
    name: KINDS[name]
    for name in sorted(KINDS)
    if "text" not in KINDS[name].parameters() and name != "rules"
}
"""The kinds that a name and some options state in full, unlike a query or a program.

The rules for a class are left out: they may have exceptions, so they are no property to audit.
"""

__all__ = ["KINDS", "READY_MADE", "Outcome", "Question", "kind_named"]
