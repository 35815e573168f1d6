"""Constraints on one instance, written as the facts that `constraints.lp` reads.

Each node of a constraint gets an ASP term as its name, and a fact that says what its parts are.

The *knowledge* is the constraints, and a *relation* is a linear inequality between features. The
program knows only the *cell* of each feature, which is a range of values between two thresholds.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from xailogic.encode.knowledge import Knowledge, evaluate, is_order
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Relation


def relation_name(knowledge: Knowledge, relation: Relation) -> str:
    """Return the ASP term that names a linear relation."""
    return f"related({knowledge.relations.index(relation)})"


def constraint_facts(
    knowledge: Knowledge, predicate: str = "xl_required"
) -> tuple[list[str], list[tuple[str, Condition]]]:
    """Return the facts for some knowledge, and the conditions that they name, with those names.

    Each part of the knowledge becomes the argument of a fact of `predicate`.
    """
    facts: list[str] = []
    tests: dict[Condition, str] = {}

    def atom(test: Condition | Relation) -> str:
        if isinstance(test, Relation):
            return relation_name(knowledge, test)
        return tests.setdefault(test, f"stated({len(tests)})")

    def negation(part: str) -> str:
        name = f"joined({len(facts)})"
        facts.append(f"xl_negation({name},{part}).")
        return name

    def join(kind: str, parts: list[str]) -> str:
        name = f"joined({len(facts)})"
        facts.append(f"xl_{kind}({name}).")
        facts.extend(f"xl_operand({name},{part})." for part in parts)
        return name

    for part in knowledge.parts:
        name = evaluate(part, atom, negation, partial(join, "all"), partial(join, "any"))
        facts.append(f"{predicate}({name}).")
    facts += [f"xl_test({name})." for name in tests.values()]
    facts += [
        fact for relation in knowledge.relations for fact in _relation_facts(knowledge, relation)
    ]
    return facts, [(name, condition) for condition, name in tests.items()]


def _relation_facts(knowledge: Knowledge, relation: Relation) -> Iterator[str]:
    """Yield the facts for one relation.

    If it bounds a `low` feature by a `high` one, the facts also say, for each cell of `low`, the
    first cell of `high` that can keep it, and likewise for its negation.
    """
    name, axes = relation_name(knowledge, relation), knowledge.space.axes
    yield f"xl_relation({name})."
    yield from (f"xl_compares({name},{f},{len(axes[f].cuts) + 1})." for f in relation.features)
    if not is_order(relation):
        return
    for truth in (False, True):
        chosen = relation if truth else relation.negated()
        high, low = (feature for feature, _ in sorted(chosen.terms, key=lambda term: term[1]))
        cell_tops = [axes[high].ends(cell)[1] for cell in range(len(axes[high].cuts) + 1)]
        for cell in range(len(axes[low].cuts) + 1):
            least = axes[low].ends(cell)[0]
            first_allowed_cell = bisect_left(
                cell_tops, True, key=lambda top: chosen.holds({low: least, high: top})
            )
            yield f"xl_pushes({name},{int(truth)},{low},{cell},{high},{first_allowed_cell})."
