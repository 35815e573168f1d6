"""What it takes to show that a list of reasons or contrasts is complete, or ranks its features.

A *contrast* is a set of features whose change alone can give a wanted class. A reason keeps a
feature of each.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations

from xailogic.certificates.absences import Absence, Argument, NoInstance, NoSelection
from xailogic.certificates.budgets import Budget
from xailogic.certificates.claims import Reading, require
from xailogic.certificates.reasons import allowed_features, contrast_of
from xailogic.display import brief
from xailogic.encode.distances import Distance
from xailogic.features.constraints import AnyOf
from xailogic.features.feature import locate


def _features(reading: Reading, names: Iterable[str]) -> frozenset[int]:
    features = frozenset(locate(reading.model.features, name) for name in names)
    require(features <= set(allowed_features(reading)), "the answer has an excluded feature")
    return features


def _listed(reading: Reading) -> list[frozenset[int]]:
    """If every reason holds one of these and none holds another, they are the minimal ones.

    So it is with contrasts too.
    """
    reading.agrees("holds", bool(reading.answer["sets"]))
    sets = [_features(reading, names) for names in reading.answer["sets"]]
    require(not any(a <= b for a, b in permutations(sets, 2)), "one set holds another")
    return sets


def _contrasts(reading: Reading, option: str) -> list[frozenset[int]]:
    """Where each counterexample leaves the row's cells."""
    examples, wanted = enumerate(reading.claim["counterexamples"]), reading.classes(option)
    return [contrast_of(reading, given, f"counterexample {n}", wanted) for n, given in examples]


def _no_other(reading: Reading, known: Iterable[frozenset[int]], most: int | None) -> NoInstance:
    """Every contrast of allowed features, or of at most so many, holds one of the known ones."""
    space, cells = reading.space, reading.cells
    same = [space.condition(f, own) for f, own in reading.keeping(range(len(space))).items()]
    budget = None
    if most is not None:
        budget = Budget(
            Distance(space, reading.row, "l0", reading.weights, cells, space.exact), most
        )
    fixed = reading.keeping(reading.features("exclude"))
    absence = NoInstance.of_class(reading, reading.classes("target"), fixed, budget)
    partly = [AnyOf(tuple(same[feature] for feature in sorted(own))) for own in known]
    return replace(absence, constraints=(*absence.constraints, *partly))


def reasons(reading: Reading) -> Argument:
    sets, allowed = _listed(reading), set(allowed_features(reading))
    wanted, absences = reading.classes("against"), dict[str, Absence]()
    for number, kept in enumerate(sets):
        absences[f"reason {number}"] = NoInstance.of_class(reading, wanted, reading.keeping(kept))
    contrasts = [sorted(own & allowed) for own in _contrasts(reading, "against")]
    free = [0] * len(reading.space)
    absences["completeness"] = NoSelection(contrasts, free, 0, [*map(sorted, sets)])
    return Argument(f"the {len(sets)} sets listed are all the minimal reasons", absences)


def contrasts(reading: Reading) -> Argument:
    sets = _listed(reading)
    require(
        _contrasts(reading, "target") == sets, "each set needs a counterexample that changes it"
    )
    completeness = {"completeness": _no_other(reading, sets, None)}
    return Argument(f"the {len(sets)} sets listed are all the minimal contrasts", completeness)


def _codes(reading: Reading) -> Sequence[int | str]:
    """For each feature, the wording of its group, or else itself."""
    codes: list[int | str] = [*range(len(reading.space))]
    for wording, names in reading.question.get("groups", {}).items():
        for feature in (locate(reading.model.features, name) for name in names):
            require(codes[feature] == feature, "a feature is in two groups")
            codes[feature] = wording
    return codes


def principal_reasons(reading: Reading) -> Argument:
    ranking, codes = reading.answer["ranking"], _codes(reading)
    wanted, known = reading.classes("target"), _contrasts(reading, "target")
    reading.agrees("holds", bool(ranking))
    require(len(known) >= len(ranking), "each principal reason needs a counterexample")
    sizes, absences = dict[int | str, int](), dict[str, Absence]()
    for number, (entry, contrast) in enumerate(zip(ranking, known, strict=False)):
        (feature,) = _features(reading, [entry["feature"]])
        stated = _features(reading, entry["contrast"]), entry["changes"]
        require(stated == (contrast, len(contrast)), f"counterexample {number} has other changes")
        require(feature in contrast and codes[feature] not in sizes, "the ranking is malformed")
        require(len(contrast) >= max(sizes.values(), default=0), "the ranking is out of order")
        sizes[codes[feature]] = len(contrast)
        for needed in sorted(contrast):
            kept = reading.keeping(set(range(len(codes))) - contrast | {needed})
            absences[f"change {needed} of {number}"] = NoInstance.of_class(reading, wanted, kept)
    # Each minimal contrast that could bear on the ranking is known, and none of those alters it.
    most = None if reading.answer["no others"] else max(sizes.values()) - 1
    known = [own for own in known if most is None or len(own) <= most]
    fits = (sizes.get(codes[f], len(own) + 1) <= len(own) for own in known for f in own)
    require(all(known) and all(fits), "a counterexample gives some feature a better rank")
    absences["the ranking"] = _no_other(reading, known, most)
    listed = brief([f"{entry['feature']} ({entry['changes']})" for entry in ranking])
    others = "no other feature is in any" if most is None else "no other is in one under the last"
    others += ", outside their groups" * ("groups" in reading.question)
    statement = f"the smallest minimal contrasts with these features have the sizes {listed}"
    return Argument(f"{statement}; {others}" if ranking else "there is no contrast", absences)
