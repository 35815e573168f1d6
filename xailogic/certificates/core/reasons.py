"""Claims that a reason is minimal, widest or lightest.

A *reason*, or abductive explanation, is a rule that keeps some features in the row's cells, and so
rules out some classes. A *contrast* is a set of features whose change can give such a class. Every
reason keeps a feature of every contrast (Ignatiev et al., "From Contrastive to Abductive
Explanations and Back Again", 2020), so contrasts bound the weight of all reasons from below.
"""

from collections.abc import Iterator
from typing import Any

from xailogic.certificates.core.absences import Absence, Argument, NoSelection
from xailogic.certificates.core.claims import Claim, Instances
from xailogic.certificates.core.distance import whole_numbers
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
        # With no reason, keeping every allowed feature must still admit a barred class.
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
        """Return integer weights in which one unit of a tier outweighs all the earlier tiers."""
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
    claimed = Reason(claim)
    instances, boxes = claimed.instances, list(claimed.example_boxes())
    extra = len(claim.examples) - len(boxes)
    require(extra == 0 or (extra > 0 and claimed.is_lightest), f"it needs {len(boxes)} examples")
    for number, (example, box) in enumerate(zip(claim.examples, boxes, strict=False)):
        instances.example(example, f"example {number}", claimed.goal, box)
    absences: dict[str, Absence] = {}
    if claimed.exists:
        absences["sufficiency"] = instances.none(claimed.goal, claimed.rule)
    if claimed.exists and claimed.is_lightest:
        contrasts = [
            sorted(
                instances.contrast(given, f"example {n}", claimed.goal).difference(claimed.excluded)
            )
            for n, given in enumerate(claim.examples)
        ]
        weights = claimed.whole_weights()
        weight_limit = sum(weights[feature] for feature in claimed.rule) - 1
        absences["optimality"] = NoSelection(contrasts, weights, weight_limit)
    return Argument(claimed.statement(), absences)
