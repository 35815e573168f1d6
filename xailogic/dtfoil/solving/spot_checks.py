"""Test the rules that define the vocabulary on chosen instances, for `solver="all"`.

Every solver reads the same rules, so comparing solvers cannot show a fault in them. Here each atom
of the vocabulary must have the value that its definition gives, and no other. This is a test, and
not a proof.

The *vocabulary* is the predicates that users' programs read, such as `class/2`. A *part* of an
instance keeps some of its cells and leaves the other features undefined.
"""

import random
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise, permutations
from weakref import WeakSet

import numpy as np

from xailogic.algorithms.deletion import minimal_reason
from xailogic.backends.oracle import Found, Region
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.bindings import Models
from xailogic.dtfoil.solving.instances import Instances
from xailogic.dtfoil.solving.other_classes import class_numbers, sides, vocabulary_of
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import Disagreement
from xailogic.solvers import Arguments, Deadline
from xailogic.solvers.rules import rules

_POINTS = 6
"""How many full instances of each model are tried, each with three of its parts."""

_passed: WeakSet[Models] = WeakSet()


def spot_check(models: Models, deadline: Deadline) -> None:
    """Raise `Disagreement` if an atom is wrong. Models that have passed are not tried again."""
    if models in _passed:
        return
    structure = models.structure()
    lines = [rules("vocabulary.lp"), "instance(x; y). xl_uses(comparisons; classes)."]
    for other in structure.others.values():
        lines += vocabulary_of(other)
    samples = [p for name in structure.workspaces for p in _samples(structure.of(name), deadline)]
    with closing(Instances(structure, "\n".join(lines), deadline)) as instances:
        for x, y in pairwise(samples):
            _compare(instances, {"x": x, "y": y}, deadline)
    _passed.add(models)


def _samples(structure: Structure, deadline: Deadline) -> Iterator[Partial]:
    """Yield instances of each class in turn, each followed by three of its parts.

    The parts are a minimal reason, that reason without one feature, and a random part.
    """
    rng, oracle, model = random.Random(0), structure.oracle, structure.workspace.model
    width = len(structure.space)
    for turn in range(_POINTS):
        random_cells = np.array([rng.randrange(size) for size in structure.space.sizes.tolist()])
        wanted = frozenset({turn % len(model.classes)})
        sets_to_keep = structure.everything, rng.getrandbits(width), 0
        answers = (
            oracle.find(Region(random_cells, kept), wanted, deadline) for kept in sets_to_keep
        )
        if (found := next((a for a in answers if isinstance(a, Found)), None)) is None:
            continue
        order = rng.sample(range(width), width)
        reason = minimal_reason(
            oracle, found.cells, model.inner.classes_but(*wanted), order, deadline
        )
        too_little = reason & (reason - 1)  # The reason without its first feature.
        for kept in (structure.everything, reason, too_little, rng.getrandbits(width)):
            cells = enumerate(found.cells.tolist())
            yield Partial(cell if kept >> f & 1 else UNDEFINED for f, cell in cells)


def _definitions(
    structure: Structure, given: dict[str, Partial], deadline: Deadline
) -> Iterator[tuple[str, Arguments, bool]]:
    """Yield each atom of the vocabulary about these instances, with its truth by definition."""
    for (x, one), (y, other) in permutations(given.items()):
        yield "subsumed", (x, y), one.alike(other) == one.defined
        yield "consistent", (x, y), one.alike(other) == one.defined & other.defined
    for x, partial in given.items():
        yield "full", (x,), partial.full
        for feature, size in enumerate(structure.space.sizes.tolist()):
            for cell in range(size):
                yield "value", (x, feature, cell), partial.cells[feature] == cell
        for name in structure.workspaces:
            model, about = structure.of(name), (name, x) if name else (x,)
            numbers = class_numbers(model)
            shared = [model.completion(partial, c, deadline) is None for c in range(len(numbers))]
            for number, truth in zip(numbers, shared, strict=True):
                yield "class", (*about, number), truth
            for predicate, label in sides(model).items():
                yield predicate, about, shared[label]


def _compare(instances: Instances, given: dict[str, Partial], deadline: Deadline) -> None:
    """Raise `Disagreement` unless the rules admit these instances, and force each atom's truth."""
    session, expected = instances.session, []
    for name, arguments, true in _definitions(instances.structure, given, deadline):
        if (literal := session.atoms(name, len(arguments)).get(arguments)) is not None:
            expected.append(literal if true else -literal)
        elif true:
            raise Disagreement(f"the rules never derive {name}/{len(arguments)} where it holds")
    fixed = instances.fixing_all(given)
    otherwise = session.new_literal()
    session.add_clause([-otherwise, *(-literal for literal in expected)])
    admitted = instances.solve(fixed, (), deadline) is not None
    if not admitted or instances.solve([*fixed, otherwise], (), deadline) is not None:
        raise Disagreement("the rules and the definitions of the vocabulary differ on an instance")
