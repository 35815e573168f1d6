"""What `check` prints is true: its words are judged by brute force, after random forgery."""

import copy
import itertools
import json
import math
import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xailogic as xl
from tests.certificates.helpers import certifies, resealed
from tests.fuzz import FUZZ
from tests.mutations import mutated, places
from tests.random_models import all_rows, random_model
from xailogic.certificates.core.parsing import Rejected
from xailogic.certificates.verify import blaming, check_claim
from xailogic.prover.proofs import as_checked

NAMES = ["size", "age", "colour", "member"]
NUMBER = r"-?\d+\.?\d*(?:e[-+]\d+)?"


def point_in(text):
    pairs = re.findall(r"(\w+) = ([^,]+)", text)
    return {name: math.nan if own == "missing" else json.loads(own) for name, own in pairs}


def meets(condition):
    """A printed condition, as a Python function of an instance."""
    code = re.sub(r"(\w+) is missing", r"(\1 != \1)", condition)
    code = re.sub(r"(\w+) is any number", r"(\1 == \1)", code).replace(" = ", " == ")
    compiled = compile(code.replace("true", "True").replace("false", "False"), "", "eval")
    return lambda instance: eval(compiled, {}, instance)


def classes_in(text):
    return set(map(int, re.findall(r"\d+", text)))


class Judge:
    """Knows a claim only by its printed words, and the model only by `predict`."""

    def __init__(self, model, shown):
        self.model, self.statement, self.row = model, shown.statement, None
        if found := re.fullmatch(r"for the row \((.*?)\), which has class (\d): (.*)", shown[0]):
            self.row, self.statement = point_in(found[1]), found[3]
            assert self.label(self.row) == int(found[2])
        assert shown.scope.startswith("among whole numbers for age; among 0 and 1 for member")
        # Every number that is printed or tested, with its neighbours, stands for all the others.
        numbers = {-1.25, 2.5, 20.5, 40.0, *map(float, re.findall(NUMBER, " ".join(shown)))}
        sizes = {n for own in numbers for n in (own, *(math.nextafter(own, e) for e in (-99, 1e9)))}
        sizes = [*sizes, math.nan] if "missing except in size" in shown.scope else [*sizes]
        ages = {math.floor(own) + step for own in numbers if 10 < own < 99 for step in (-1, 0, 1)}
        ages |= {self.row["age"]} if self.row else set()
        grid = itertools.product(sizes, ages, ["red", "green", "blue"], [0, 1])
        admits = meets(shown.scope.partition("assuming ")[2] or "true")
        self.instances = list(filter(admits, (dict(zip(NAMES, own, strict=True)) for own in grid)))
        labels = model.predict(pd.DataFrame(self.instances, columns=NAMES)).tolist()
        self.labelled = list(zip(self.instances, labels, strict=True))

    def label(self, instance):
        return self.model.predict([[instance[name] for name in NAMES]])[0]

    def none_has(self, condition, classes):
        holds = meets(condition)
        return not any(label in classes and holds(own) for own, label in self.labelled)

    def distance(self, instance, words):
        weights = point_in(self.clause(r"weights \((.*?)\)").replace(":", " ="))
        moves = []
        for name, new in instance.items():
            if repr(old := self.row[name]) != repr(new) and old != new:
                counts = "L0" in words or "change" in words or name == "colour" or old != old
                moves.append(weights.get(name, 1) * (1 if counts or new != new else abs(new - old)))
        if "L2" in words:
            return math.hypot(*moves)
        return max(moves, default=0) if "infinity" in words else math.fsum(moves)

    def clause(self, pattern):
        return found[1] if (found := re.search(pattern, self.statement)) else ""

    def changes(self, classes):
        frozen = self.clause("leaving (.*) unchanged").split(", ")
        where = meets(self.clause(", where (.*)") or "true")
        for own, label in self.labelled:
            kept = all(
                repr(own[n] + 0.0) == repr(self.row[n] + 0.0)
                if n != "colour"
                else own[n] == self.row[n]
                for n in frozen
                if n
            )
            if label in classes and kept and where(own):
                yield own

    def is_true(self):
        text, far = self.statement, r"((?:a|\S+) distance (?:of )?)(" + NUMBER + r")( changes?)?"
        if found := re.match(r"if (.*), then no instance has ([^;]*)(; no condition)?", text):
            classes, parts = classes_in(found[2]), found[1].split(" and ")
            if not self.none_has(found[1], classes):
                return False
            dropped = (
                " and ".join(["true", *parts[:n], *parts[n + 1 :]]) for n in range(len(parts))
            )
            is_minimal = found[1] == "true" or not any(
                self.none_has(own, classes) for own in dropped
            )
            return is_minimal or not found[3]
        if found := re.match(r"\((.*?)\) refutes this: if (.*), then no instance has (.*)", text):
            witness = point_in(found[1])
            return meets(found[2])(witness) and self.label(witness) in classes_in(found[3])
        if found := re.match(rf"the change to \((.*?)\) gives (.*?) at {far}", text):
            changed, classes = self.row | point_in(found[1]), classes_in(found[2])
            words, stated = found[3] + (found[5] or ""), float(found[4])
            bound = float(self.clause(f"nearer than ({NUMBER})") or stated)
            nearer = (
                self.distance(own, words) < bound * (1 - 1e-12) for own in self.changes(classes)
            )
            is_valid = self.label(changed) in classes
            is_valid &= math.isclose(self.distance(changed, words), stated)
            return is_valid and not ("none that does so" in text and any(nearer))
        if found := re.match(rf"no change (?:within {far} )?gives ([^,]*)", text):
            changes = self.changes(classes_in(found[4]))
            if not found[1]:
                return not any(changes)
            words, radius = found[1] + (found[3] or ""), float(found[2]) * (1 - 1e-12)
            return not any(self.distance(own, words) <= radius for own in changes)
        found = re.search(r"(?:raising|changing) only (.*) never (\w+) the class", text)
        assert found, text
        return self.is_pair_true(found[1].split(", "), found[2]) != ("refutes this" in text)

    def is_pair_true(self, free, verb):
        gap = float(self.clause(f"by more than ({NUMBER})") or 0)
        groups = {}
        for own, label in self.labelled:
            rest = tuple(
                repr(own[n] if n == "colour" else own[n] + 0.0) for n in NAMES if n not in free
            )
            groups.setdefault(rest, []).append((own[free[0]], label))
        if self.row is not None:
            row = self.row
            rest = tuple(
                repr(row[n] if n == "colour" else row[n] + 0.0) for n in NAMES if n not in free
            )
            return all(abs(label - self.label(row)) <= gap for _, label in groups[rest])
        for group in groups.values():
            if verb == "changes":
                moves = np.ptp([label for _, label in group])
            else:
                labels = np.array([label for _, label in sorted(g for g in group if g[0] == g[0])])
                labels = labels if verb == "lowers" else -labels
                moves = (np.maximum.accumulate(labels) - labels).max(initial=0)
            if moves > gap:
                return False
        return True


def answers(explainer, rows, rng):
    for row in rng.sample(rows, 2):
        yield explainer.reason(row)
        yield explainer.inflated_reason(row)
        yield explainer.counterfactual(
            row, distance=rng.choice(["l0", "l1", "l2"]), weights={1: 0.3}
        )
        yield explainer.counterfactual(row, frozen=["colour", "member"], where="x.age >= u.age")
        yield explainer.robustness(row, rng.choice([0.5, 1]), rng.choice(["l0", "linf"]))
        yield explainer.fairness([rng.choice(NAMES)], row)
    for name in ("age", "member"):
        yield explainer.monotonicity(name, rng.random() < 0.5)
        yield explainer.fairness([name], gap=None)
    for label in (0, 1):
        yield explainer.check_rule('x.age > 40 and x.size >= 3 and x.colour != "red"', never=label)


def forged(claim, others, rng):
    """Damage the statement, or put in a value that is at home in another claim."""
    statement = {key: claim[key] for key in ("kind", "row", "scope", "question", "answer")}
    if rng.random() < 0.3:
        return claim | mutated(statement, rng)
    statement = copy.deepcopy(statement)
    holder, key = rng.choice(list(places(statement)))
    alike = [own[key] for other in others for own, k in places(other) if k == key]
    if type(holder[key]) is float:
        alike += [holder[key] * 1.5, math.nextafter(holder[key], rng.choice([-99, 99]))]
    holder[key] = rng.choice([own for own in alike if type(own) is type(holder[key])] or [None])
    return claim | statement


@pytest.mark.parametrize("seed", range(FUZZ))
@pytest.mark.parametrize("family", ["dt", "forest", "boosted"])
def test_whatever_is_accepted_is_printed_as_something_true(family, seed):
    rng, model = random.Random(f"{family} {seed}"), random_model(seed, family, classes=2 + seed % 2)
    assume = 'x.colour != "blue" or x.member = 1' if family == "boosted" else None
    rows = [row for row in all_rows(model.inner.space) if not assume or row[2] != "blue"]
    explainer = xl.Explainer(model, assume=assume)
    claims = xl.certify(explainer, answers(explainer, rows, rng)).claims
    claims = [c for c in claims if all("drat" not in proof for proof in c["proofs"].values())]
    statements = [
        {key: own[key] for key in ("row", "scope", "question", "answer")} for own in claims
    ]
    judged, rejected = set(), 0
    for claim in [*claims, *(forged(rng.choice(claims), statements, rng) for _ in range(250))]:
        try:
            with blaming("the claim"):
                shown, _ = check_claim(as_checked(model), claim)
        except Rejected:
            rejected += 1
            continue
        if shown not in judged:
            judged.add(shown)
            assert Judge(model, shown).is_true(), shown
    assert rejected > 50 and len(judged) > len(claims) + 5


def test_the_judge_can_tell_a_false_statement():
    model = random_model(0, "forest")
    explainer, rng = xl.Explainer(model), random.Random(0)
    wrong = 0
    for claim in xl.certify(explainer, answers(explainer, all_rows(model.inner.space), rng)).claims:
        shown, _ = check_claim(as_checked(model), claim)
        if found := re.search(r"(no instance has|gives) class (\d)", shown.statement):
            other = shown.statement.replace(found[0], f"{found[1]} class {1 - int(found[2])}")
            assert not Judge(model, shown._replace(statement=other)).is_true()
            wrong += 1
    assert wrong > 8


@pytest.fixture(scope="module")
def shop():
    """A tree whose names and labels read like the checker's own words."""
    from sklearn.tree import DecisionTreeClassifier

    rows = pd.DataFrame({"a or b": [0.0, 0.0, 10.0, 10.0, 10.0, 10.0, 10.0], "x\x1b[2J": 0.0})
    labels = ["none", "none", "1 or 2", "1 or 2", "1 or 2", "1 or 2", "none"]
    return xl.Explainer(DecisionTreeClassifier().fit(rows, labels))


def test_names_labels_and_numbers_are_printed_in_full_and_in_quotes(shop):
    change = shop.counterfactual([0.1234567890123, 0], "1 or 2", probability=0.8000001)
    (shown,) = xl.check(xl.certify(shop, change)).claims
    assert shown.statement == (
        'for the row ("a or b" = 0.1234567890123, "x\\u001b[2J" = 0) with placeholders for'
        ' "x\\u001b[2J", which has class "none": no'
        ' change gives class "1 or 2" and a probability of at least 0.8000001 for class "1 or 2"'
    )
    assert shown.scope == "with no value missing"


def test_a_distance_is_never_capped(shop):
    parts = xl.certify(shop, shop.robustness([0, 0], 6, "l1")).to_dict()
    parts["claims"][0]["question"] |= {"weights": {"a or b": 1e200}, "radius": 1e149}
    assert "past a distance" in xl.check(resealed(parts)).summary


def test_a_value_of_a_dropped_column_is_not_stored():
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeClassifier

    rows = pd.DataFrame({"pay": [1.0, 2.0, 3.0, 4.0], "illness": [f"SECRET-{n}" for n in range(4)]})
    steps = make_column_transformer(("passthrough", ["pay"])), DecisionTreeClassifier()
    explainer = xl.Explainer(make_pipeline(*steps).fit(rows, [0, 0, 1, 1]), data=rows)
    certificate = xl.certify(explainer, explainer.counterfactual(rows.iloc[0]))
    assert xl.check(certificate).holds and "SECRET" not in json.dumps(certificate.to_dict())


@pytest.mark.parametrize("cut", [{"below": 5}, {"above": 2, "below": 7}])
def test_monotonicity_is_certified_in_the_order_of_the_output(cut):
    from sklearn.tree import DecisionTreeRegressor

    rising = DecisionTreeRegressor().fit(np.arange(10.0)[:, None], np.arange(10.0))
    explainer = xl.Explainer(xl.load(rising, **cut))
    up, down = explainer.monotonicity(0), explainer.monotonicity(0, False)
    first, second = xl.check(xl.certify(explainer, [up, down])).claims
    assert first.statement == "raising only x0 never lowers the score past a cut-off"
    assert second.statement.endswith(
        "refutes this: raising only x0 never raises the score past a cut-off"
    )
    assert not certifies(explainer, replace(down, holds=True, witnesses=[]))
