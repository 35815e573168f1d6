"""Claims that a reason is minimal, widest or lightest, and claims about whole lists of them.

A *reason*, or abductive explanation, is a rule that keeps some features in the row's cells, and so
rules out some classes. A *contrast* is a set of features whose change can give such a class. Every
reason keeps a feature of every contrast (Ignatiev et al., "From Contrastive to Abductive
Explanations and Back Again", 2020), so contrasts bound the weight of all reasons from below. A list
has just the minimal ones if every reason holds one that is listed, and none of those holds another.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from xailogic.certificates.core.absences import Absence, Argument, NoInstance, NoSelection
from xailogic.certificates.core.claims import Claim, Instances
from xailogic.certificates.core.constraints import Joined
from xailogic.certificates.core.distance import Ball, Distance, whole_numbers
from xailogic.certificates.core.features import Box, Condition, members
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import Rejected, fields, require, typed


class Reason:
    """A claim about one reason, as it is read before any of its evidence."""

    def __init__(self, claim: Claim) -> None:
        self.claim, self.instances, model = claim, Instances(claim), claim.model
        keys = "classes", "exclude", "rank", "weights"
        classes, excluded, rank, weights = fields(claim.question, "the question", *keys)
        self.goal, self.weights = Goal(model.read_classes(classes)), claim.read_weights(weights)
        self.excluded = model.read_features(excluded)
        self.allowed = sorted(set(range(len(model.features))).difference(self.excluded))
        self.groups = list(map(model.read_features, typed(rank, list, "the rank")))
        self.tiers = [len(self.groups)] * len(model.features)
        """For each feature, the place of the first group that has it. The rest come last."""
        for place, group in reversed(list(enumerate(self.groups))):
            for feature in group:
                self.tiers[feature] = place
        rule, widest, lightest = fields(claim.answer, "the answer", "rule", "widest", "lightest")
        self.is_widest = typed(widest, bool, "widest")
        self.is_lightest = typed(lightest, bool, "lightest")
        require(not (widest and lightest), "a reason is not claimed both widest and lightest")
        self.exists = rule is not None
        self.rule = self._read_rule(rule) if self.exists else self.instances.keeping(self.allowed)

    def _read_rule(self, given: Any) -> Box:
        """Read conditions that are each a set of cells, among them the row's."""
        rule: Box = {}
        for condition in self.claim.model.read_constraints(given):
            if not isinstance(condition, Condition):
                raise Rejected("a rule must be a list of conditions")
            feature, axis = condition.feature, self.instances.space.axes[condition.feature]
            require(feature not in rule, "the rule has two conditions on one feature")
            require(feature not in self.excluded, "the reason keeps an excluded feature")
            rule[feature] = cells = axis.cells(condition)
            require(axis.condition(feature, cells) == condition, "a condition is no set of cells")
            require(cells >> self.instances.row_cells[feature] & 1, "the row breaks the rule")
            require(not self.is_lightest or cells.bit_count() == 1, "a condition is too wide")
        return dict(sorted(rule.items()))

    def example_boxes(self) -> Iterator[Box]:
        """Yield the boxes in each of which one example must have a class that the rule excludes."""
        if not self.exists:
            yield self.rule
            return
        for dropped in self.rule:
            if self.groups and not self.is_lightest:
                # The feature must be needed even beside all those of the earlier groups.
                earlier = [f for f in self.allowed if self.tiers[f] < self.tiers[dropped]]
                yield self.instances.keeping({*earlier, *self.rule} - {dropped})
            else:
                yield {feature: cells for feature, cells in self.rule.items() if feature != dropped}
        for feature, cells in self.rule.items() if self.is_widest else ():
            # An interval could grow by a cell at either end, and any other condition by any cell.
            axis = self.instances.space.axes[feature]
            beside, numbers = axis.everything, cells & axis.present
            if axis.feature.kind == "numeric" and numbers:
                beside &= numbers << 1 | numbers >> 1 | ~axis.present
            yield from ({**self.rule, feature: 1 << cell} for cell in members(beside & ~cells))

    def whole_weights(self) -> list[int]:
        """Return weights in which the least saving in a group outweighs all the earlier groups."""
        weights, scale = whole_numbers(self.weights)[0], 1
        for tier in sorted(set(self.tiers)):
            group = [feature for feature, own in enumerate(self.tiers) if own == tier]
            for feature in group:
                weights[feature] *= scale
            scale += sum(weights[feature] for feature in group)
        return weights

    def statement(self) -> str:
        model, axes = self.claim.model, self.instances.space.axes
        barred = model.classes_text(self.goal.classes)
        without = f" without {model.features_text(self.excluded)}" if self.excluded else ""
        if not self.exists:
            return f"no reason{without} rules out {barred}"
        rule = model.constraints_text([axes[f].condition(f, own) for f, own in self.rule.items()])
        parts = [f"if {rule}, then no instance has {barred}", "no condition can be dropped"]
        groups = ", ".join(f"({model.features_text(group)})" for group in self.groups)
        if self.is_widest:
            parts.append("none can be widened")
        if self.is_lightest:
            order = f", counting first the features in none of {groups} and then these backwards"
            weights = self.claim.weights_text(self.weights)
            parts.append(f"no reason{without} weighs less{weights}{order if groups else ''}")
        elif groups:
            parts.append(f"none can give way to features{without} from earlier in {groups}")
        return "; ".join(parts)


def reason(claim: Claim) -> Argument:
    """Argue for a reason, or that the excluded features leave none."""
    read = Reason(claim)
    instances, boxes = read.instances, list(read.example_boxes())
    extra = len(claim.examples) - len(boxes)
    require(extra == 0 or (extra > 0 and read.is_lightest), f"it needs {len(boxes)} examples")
    for number, (example, box) in enumerate(zip(claim.examples, boxes, strict=False)):
        instances.example(example, f"example {number}", read.goal, box)
    absences: dict[str, Absence] = {}
    if read.exists:
        absences["sufficiency"] = instances.none(read.goal, read.rule)
    if read.exists and read.is_lightest:
        contrasts = [
            sorted(instances.contrast(given, f"example {n}", read.goal).difference(read.excluded))
            for n, given in enumerate(claim.examples)
        ]
        weights = read.whole_weights()
        lighter = sum(weights[feature] for feature in read.rule) - 1
        absences["optimality"] = NoSelection(contrasts, weights, lighter)
    return Argument(read.statement(), absences)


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
    minimal contrast, and otherwise none is in one that is smaller than the last.
    """
    listing, model = Listing(claim, "groups"), claim.model
    groups = list(map(model.read_features, typed(claim.question["groups"], list, "the groups")))
    leader = {feature: group[0] for group in groups for feature in group}
    require(len(leader) == sum(map(len, groups)), "a feature is in two groups")
    ranking, complete = fields(claim.answer, "the answer", "ranking", "complete")
    known, instances = listing.contrasts(), listing.instances
    require(len(known) >= len(typed(ranking, list, "the ranking")), "each entry needs an example")
    require(typed(complete, bool, "complete") or ranking, "the ranking is empty")
    sizes: dict[int, int] = {}
    absences: dict[str, Absence] = {}
    entries = []
    for number, (entry, contrast) in enumerate(zip(ranking, known, strict=False)):
        name, changed = fields(entry, "an entry of the ranking", "feature", "contrast")
        (feature,) = listing.read_set([name])
        require(listing.read_set(changed) == contrast, f"example {number} has other changes")
        ranked = leader.get(feature, feature)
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
        fits = all(sizes.get(leader.get(f, f), len(own) + 1) <= len(own) for f in own)
        require(own and fits, "an example gives some feature a better rank")
    absences["the ranking"] = listing.no_other(known, most)
    parts = [f"a smallest one with {entry}" for entry in entries]
    parts.append("no other feature is in " + ("any" if complete else "one smaller than the last"))
    if groups:
        parts.append(f"each of {listing.sets_text(map(frozenset, groups))} counts as one feature")
    return Argument(f"of the {listing.subject('contrasts', 'give')}, {'; '.join(parts)}", absences)
