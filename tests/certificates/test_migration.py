"""Forgeries in format 2, which held a question as it was typed, fail once they are migrated."""

import copy
import json
import random
from pathlib import Path

import pytest

import xailogic as xl
from tests.certificates.helpers import in_this_process
from tests.fuzz import FUZZ
from tests.mutations import mutated
from xailogic import checking
from xailogic.certificates import document

PATH = Path(__file__).parents[1] / "released" / "7b36106" / "xgboost.population.certificate.json"
GENUINE = json.loads(PATH.read_text())
WIDEST, RANKING, NEAREST, LIKELY, _, _, MONOTONE, RULE, *_ = GENUINE["claims"]


@pytest.fixture(autouse=True)
def without_a_worker(monkeypatch):
    monkeypatch.setattr(checking, "run", in_this_process)


def verdict(claim, model=GENUINE["model"]):
    parts = {**GENUINE, "model": model, "claims": [claim]}
    return xl.check({**parts, "checksum": document.checksum(parts)})


def edited(claim, part, **changes):
    return {**claim, part: claim[part] | changes}


def endless():
    claim = copy.deepcopy(NEAREST)
    claim["question"]["domain"]["numbers"]["pay"][2] = 10**9
    return claim


UNREACHED = {key: LIKELY["answer"][key] for key in ("possibly missing", "prediction", "values")}


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        (edited(RULE, "question", when={"x.age < 20": "or x.age > 60"}), "`when` cannot be"),
        (edited(RULE, "question", never=[]), "forbids no class"),
        (edited(MONOTONE, "question", increasing="no"), "increasing cannot be"),
        (edited(WIDEST, "question", approved=True), "option 'approved'"),
        (edited(WIDEST, "answer", approved=True), "unknown key"),
        (edited(WIDEST, "answer", prediction=0), "row has class 1"),
        (edited(NEAREST, "answer", cost=0.5), "cost should be 1"),
        (edited(NEAREST, "question", weights={"owner": 1e200}), "cost should be"),
        ({**LIKELY, "answer": UNREACHED | {"holds": False}}, "is false"),
        (endless(), "a precision cannot be"),
    ],
    ids=range(10),
)
def test_a_forgery_is_rejected(claim, cause):
    assert cause in verdict(claim).summary and verdict(claim).holds is False


def test_a_row_is_read_as_it_is_written_whatever_the_intake_says():
    model = copy.deepcopy(GENUINE["model"])
    model["features"][0]["intake"] |= {"coding": "codes", "placeholders": [70]}
    assert verdict(WIDEST, model).claims == verdict(WIDEST).claims != []


def test_an_edit_is_still_noticed():
    assert "edited" in xl.check({**GENUINE, "claims": GENUINE["claims"][:1]}).summary


def test_no_damage_raises_anything_or_prints_anything_unsafe():
    rng = random.Random(0)
    outcomes = [verdict(mutated(rng.choice(GENUINE["claims"]), rng)) for _ in range(150 * FUZZ)]
    assert all(own.summary.isprintable() for own in outcomes)
    assert sum(own.holds is False for own in outcomes) > len(outcomes) / 2
