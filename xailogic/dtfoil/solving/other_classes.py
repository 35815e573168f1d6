"""Tell a logic program about the classes of a bound model, which are matched by label."""

from collections.abc import Iterator, Sequence

from xailogic.dtfoil.solving.structure import Structure
from xailogic.features.conditions import Condition
from xailogic.features.space import members
from xailogic.models.alignment import MAIN_MODEL, matching_class, negative_and_positive


def class_numbers(other: Structure) -> list[int]:
    """Return the number by which a program knows each class of a bound model.

    That is the index of the first model's class with the same label. Labels that the first model
    lacks are numbered after its own, in the order of the bound models and their classes.
    """
    first, numbers = other.of(MAIN_MODEL).workspace.model, []
    every_label = (label for w in other.workspaces.values() for label in w.model.classes)
    extra = list(dict.fromkeys(c for c in every_label if matching_class(first, c) is None))
    for label in other.workspace.model.classes:
        index = matching_class(first, label)
        numbers.append(len(first.classes) + extra.index(label) if index is None else index)
    return numbers


def sides(other: Structure) -> dict[str, int]:
    """Return the bound model's own class for `all_neg` and for `all_pos`, if it has both."""
    first, model = other.of(MAIN_MODEL).workspace.model, other.workspace.model
    labels = negative_and_positive(first, model) if len(model.classes) == 2 else None
    return {} if labels is None else {"all_neg": labels[0], "all_pos": labels[1]}


def vocabulary_of(other: Structure, refusals: Sequence[Condition] = ()) -> Iterator[str]:
    """Yield the rules of `other_vocabulary.lp` for a bound model, and the facts that they read."""
    prefix = other.namespace.prefix
    yield other.namespace.rules("other_vocabulary.lp")
    yield f"{prefix}name({other.name})."
    for class_index, number in enumerate(class_numbers(other)):
        yield f"{prefix}xl_number({class_index},{number})."
    for predicate, class_index in sides(other).items():
        yield f"{prefix}xl_side({predicate},{class_index})."
    for values in refusals:
        for cell in members(other.space.axes[values.feature].cells(values)):
            yield f"{prefix}xl_refuses({values.feature},{cell})."
