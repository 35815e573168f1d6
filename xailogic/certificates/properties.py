"""What it takes to show that a model is fair or monotone or obeys a rule, or that it is not."""

from xailogic.certificates.absences import Argument, NoInstance, NoPair
from xailogic.certificates.changes import moved
from xailogic.certificates.claims import Reading, differing, require
from xailogic.certificates.gaps import Gap
from xailogic.display import brief
from xailogic.features.feature import locate


def _pair(reading: Reading, features: list[int], direction: int, subject: str) -> Argument:
    """Whether some change to the features, or a rise or a fall in one, gives an earlier class."""
    model, gap = reading.model, Gap(reading)
    claim = f"{subject} never {gap.forbidden(direction)}"
    if not reading.answer["holds"]:
        first, second = (
            reading.instance(each, "a witness") for each in reading.answer["instances"]
        )
        changed = differing(first, second)
        require(set(changed) <= set(features), "the witnesses differ in another feature")
        reading.lists(changed)
        rise = second.point[features[0]] - first.point[features[0]]
        lower, upper = (second, first) if rise < 0 else (first, second)
        ordered = not direction or abs(rise) > 0
        require(ordered and gap.is_passed(lower, upper, direction), "the witnesses refute nothing")
        return Argument(f"it is false that {claim}")
    if not any(model.conditions[k].feature in features for k in model.body.reads.tolist()):
        return Argument(f"{claim}, as the model never tests that")
    if gap.measure is not None:
        return Argument(claim, gap.absences(features, direction))
    pair = NoPair(model, reading.space, reading.knowledge, features, direction, gap.size)
    return Argument(claim, {reading.claim["kind"]: pair})


def monotonicity(reading: Reading) -> Argument:
    index = locate(reading.model.features, reading.question["feature"])
    feature, increasing = reading.model.features[index], reading.question.get("increasing", True)
    require(feature.kind != "categorical", "categories have no order")
    return _pair(reading, [index], 1 if increasing else -1, f"raising {brief(feature.name)}")


def fairness(reading: Reading) -> Argument:
    protected = reading.features("features")
    require(protected, "no feature is protected")
    names = brief([reading.model.features[feature].name for feature in protected])
    if reading.claim["row"] is None:
        return _pair(reading, protected, 0, f"changing only {names}")
    kept = sorted(set(range(len(reading.space))) - set(protected))
    gap, box = Gap(reading), reading.keeping(kept)
    claim = f"changing only {names} never " + gap.forbidden(0, "the row's")
    classes = frozenset(range(len(reading.model.classes)))
    if reading.answer["holds"] and gap.measure is not None:
        return Argument(claim, gap.absences(protected, 0))
    if reading.answer["holds"]:
        far = frozenset(label for label in classes if abs(label - reading.label) > gap.size)
        return Argument(claim, {"fairness": NoInstance.of_class(reading, far, box)})
    instance = moved(reading, classes, box, kept)
    require(gap.is_passed(reading.row, instance, 0), "the instance refutes nothing")
    return Argument(f"it is false that {claim}")


def rule(reading: Reading) -> Argument:
    model = reading.model
    (word,) = reading.question.keys() & {"then", "never"}
    labels = reading.question[word]
    named = frozenset(map(model.class_index, labels if isinstance(labels, list) else [labels]))
    forbidden = named if word == "never" else frozenset(range(len(model.classes))) - named
    claim = f"the class is {'never ' * (word == 'never')}{brief(labels)} where the condition holds"
    if reading.answer["holds"]:
        return Argument(claim, {"the rule": NoInstance.of_class(reading, forbidden, {})})
    (witness,) = reading.answer["instances"]
    reading.example(witness, "the witness", forbidden, {})
    return Argument(f"it is false that {claim}")
