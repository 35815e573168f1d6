"""Claims that a list has all the minimal reasons or contrasts, or ranks the principal reasons.

`reasons` defines the terms. A list has just the minimal ones if every reason holds one that is
listed, and none of those holds another.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from xailogic.certificates.core.absences import Absence, Argument, NoInstance, NoSelection
from xailogic.certificates.core.claims import Claim, Instances
from xailogic.certificates.core.constraints import Joined
from xailogic.certificates.core.distance import Ball, Distance
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import fields, require, typed


class Listing:
    """A claim about all the minimal reasons or contrasts, as it is read before its evidence."""

    def __init__(self, claim: Claim, *more: str) -> None:
        classes, excluded, *_ = fields(claim.question, "the question", "classes", "exclude", *more)
        self.claim, self.model, self.instances = claim, claim.model, Instances(claim)
        self.goal = Goal(self.model.read_classes(classes))
        self.excluded = self.model.read_features(excluded)

    def read_set(self, names: Any) -> frozenset[int]:
        """Read a set of features, of which none may be excluded."""
        features = frozenset(self.model.read_features(names))
        require(features.isdisjoint(self.excluded), "the answer has an excluded feature")
        return features

    def read_sets(self) -> list[frozenset[int]]:
        """Read the answer's sets, of which none may hold another."""
        (listed,) = fields(self.claim.answer, "the answer", "sets")
        sets = list(map(self.read_set, typed(listed, list, "the sets")))
        require(not any(a <= b for a, b in permutations(sets, 2)), "one set holds another")
        return sets

    def contrasts(self) -> list[frozenset[int]]:
        """Return the contrast that each example shows."""
        examples = enumerate(self.claim.examples)
        return [self.instances.contrast(given, f"example {n}", self.goal) for n, given in examples]

    def no_other(self, known: Iterable[frozenset[int]], most: int | None) -> NoInstance:
        """Say that every contrast, or every one of at most so many features, holds a known one."""
        instances, space, ball = self.instances, self.instances.space, None
        if most is not None:
            changes = Distance(space, self.claim.row, "l0", np.ones(len(space.axes)), space.ends)
            ball = Ball(changes, most)
        own = instances.keeping(range(len(space.axes)))
        stays = [space.axes[feature].condition(feature, cell) for feature, cell in own.items()]
        partly = [Joined("any", tuple(stays[f] for f in sorted(contrast))) for contrast in known]
        absence = instances.none(self.goal, instances.keeping(self.excluded), ball)
        return replace(absence, constraints=[*absence.constraints, *partly])

    def sets_text(self, sets: Iterable[frozenset[int]]) -> str:
        return f"[{', '.join(f'{{{self.model.features_text(own)}}}' for own in sets)}]"

    def subject(self, noun: str, verb: str) -> str:
        """Return words such as "minimal contrasts without age that give class 1"."""
        without = f" without {self.model.features_text(self.excluded)}" if self.excluded else ""
        return f"minimal {noun}{without} that {verb} {self.model.classes_text(self.goal.classes)}"


def all_reasons(claim: Claim) -> Argument:
    """Argue that some sets are all the minimal reasons."""
    listing = Listing(claim)
    sets, instances = listing.read_sets(), listing.instances
    absences: dict[str, Absence] = {
        f"reason {number}": instances.none(listing.goal, instances.keeping(kept))
        for number, kept in enumerate(sets)
    }
    contrasts = [sorted(own.difference(listing.excluded)) for own in listing.contrasts()]
    weightless = [0] * len(claim.row)
    absences["completeness"] = NoSelection(contrasts, weightless, 0, [sorted(own) for own in sets])
    subject = listing.subject("reasons", "rule out")
    return Argument(f"the {subject} are just {listing.sets_text(sets)}", absences)


def all_contrasts(claim: Claim) -> Argument:
    """Argue that some sets are all the minimal contrasts."""
    listing = Listing(claim)
    sets = listing.read_sets()
    require(listing.contrasts() == sets, "each set needs an example that changes just it")
    statement = f"the {listing.subject('contrasts', 'give')} are just {listing.sets_text(sets)}"
    return Argument(statement, {"completeness": listing.no_other(sets, None)})


def principal_reasons(claim: Claim) -> Argument:
    """Argue for a ranking of features by the smallest minimal contrast that each is in.

    The features of a group share one place in it. If it is `complete`, no other feature is in any
    minimal contrast, and otherwise none is in one that is smaller than the last. If that is None,
    nothing is claimed of other features, or of the order.
    """
    listing, model = Listing(claim, "groups"), claim.model
    groups = list(map(model.read_features, typed(claim.question["groups"], list, "the groups")))
    leader = {feature: group[0] for group in groups for feature in group}
    require(len(leader) == sum(map(len, groups)), "a feature is in two groups")
    ranking, complete = fields(claim.answer, "the answer", "ranking", "complete")
    known, instances = listing.contrasts(), listing.instances
    require(len(known) >= len(typed(ranking, list, "the ranking")), "each entry needs an example")
    is_ordered = complete is not None
    require((is_ordered and typed(complete, bool, "complete")) or ranking, "the ranking is empty")
    sizes: dict[int, int] = {}
    absences: dict[str, Absence] = {}
    entries = []
    for number, (entry, contrast) in enumerate(zip(ranking, known, strict=False)):
        name, changed = fields(entry, "an entry of the ranking", "feature", "contrast")
        (feature,) = listing.read_set([name])
        require(listing.read_set(changed) == contrast, f"example {number} has other changes")
        ranked = leader.get(feature, feature) if is_ordered else feature
        require(feature in contrast and ranked not in sizes, "the ranking is malformed")
        require(len(contrast) >= max(sizes.values(), default=0), "the ranking is out of order")
        sizes[ranked] = len(contrast)
        entries.append(f"{model.features[feature]} is {{{model.features_text(contrast)}}}")
        for needed in sorted(contrast):
            kept = instances.keeping(set(range(len(claim.row))) - contrast | {needed})
            absences[f"change {needed} of {number}"] = instances.none(listing.goal, kept)
    # Each minimal contrast that could bear on the ranking is known, and none of those alters it.
    most = None if complete else max(sizes.values()) - 1
    known = [own for own in known if most is None or len(own) <= most]
    for own in known:
        if is_ordered:
            fits = all(sizes.get(leader.get(f, f), len(own) + 1) <= len(own) for f in own)
        else:
            fits = all(sizes.get(f, 0) <= len(own) for f in own)
        require(own and fits, "an example gives some feature a better rank")
    absences["the ranking"] = listing.no_other(known, most)
    parts = [f"a smallest one with {entry}" for entry in entries]
    others = "no other feature is in " + ("any" if complete else "one smaller than the last")
    parts.append(others if is_ordered else "nothing is claimed of their harm or their order")
    if groups and is_ordered:
        parts.append(f"each of {listing.sets_text(map(frozenset, groups))} counts as one feature")
    return Argument(f"of the {listing.subject('contrasts', 'give')}, {'; '.join(parts)}", absences)
