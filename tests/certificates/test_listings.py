"""Complete lists, principal reasons, ranked reasons and widest rules, against brute force."""

import itertools
import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import xailogic as xl
from tests.certificates.helpers import certifies, in_this_process
from tests.exhaustive import Exhaustive
from tests.fuzz import FUZZ
from tests.random_circuits import random_circuit
from tests.random_models import all_rows, random_model
from xailogic import checking
from xailogic.certificates import document
from xailogic.prover import claimed

SUBSETS = [s for size in range(5) for s in itertools.combinations(range(4), size)]


@pytest.fixture(autouse=True)
def without_a_worker(monkeypatch):
    monkeypatch.setattr(checking, "run", in_this_process)


@pytest.fixture(scope="module", params=range(FUZZ))
def truth(request):
    model = random_model(request.param, ("forest", "boosted", "dt")[request.param % 3], classes=3)
    truths = (Exhaustive(model, row) for row in all_rows(model.inner.space)[::5])
    return max(truths, key=lambda truth: len(truth.reasons()) + len(contrasts_of(truth)))


def contrasts_of(truth):
    changes = {
        tuple(np.flatnonzero(d).tolist()) for d in truth.differs[truth.labels != truth.label]
    }
    return [own for own in changes if not any(set(other) < set(own) for other in changes)]


@pytest.mark.parametrize("kind", ["reasons", "contrasts"])
def test_only_the_whole_list_is_certified_complete(truth, kind):
    explainer, names = xl.Explainer(truth.model), truth.model.inner.columns.names
    real = set(truth.reasons() if kind == "reasons" else contrasts_of(truth))
    verdict = xl.check(xl.certify(explainer, listing := getattr(explainer, kind)(truth.row)))
    printed = verdict.claims[-1].statement.partition(" are just ")[2]
    assert set(re.findall("{(.*?)}", printed)) == {", ".join(names[f] for f in s) for s in real}
    whole = claimed(list(listing), True)[-1]
    for odd in SUBSETS:
        for sets in (real ^ {odd}, {*sorted(real)[1:], odd}):
            listed = replace(whole, sets=[[names[f] for f in own] for own in sets])
            assert certifies(explainer, listed) == (sets == real)
    for feature in range(4):
        if found := list(getattr(explainer, kind)(truth.row, exclude=[feature])):
            assert certifies(explainer, claimed(found, True)[-1])


def test_a_list_that_stops_at_a_limit_claims_only_its_reasons(truth):
    explainer = xl.Explainer(truth.model)
    claims = xl.certify(explainer, explainer.reasons(truth.row, 1)).claims
    assert [claim["kind"] for claim in claims] == ["reason"]
    with pytest.raises(xl.QueryError, match="only as an enumeration that is complete"):
        xl.certify(explainer, explainer.contrasts(truth.row, 1))


def test_just_the_true_rankings_are_certified(truth):
    explainer = xl.Explainer(truth.model)
    whole = explainer.principal_reasons(truth.row, limit=None)
    entries, contrasts = whole.ranking, contrasts_of(truth)
    sizes = sorted(min(len(c) for c in contrasts if f in c) for f in set().union(*contrasts))
    for count in range(1, len(entries) + 1):
        for ranking, limit in itertools.product(itertools.permutations(entries, count), (count, 9)):
            result = replace(whole, ranking=list(ranking), question={"limit": limit})
            true = [entry.changes for entry in ranking] == sizes[:limit]
            assert certifies(explainer, result) == true
    groups = {"who": ["age", "member"]}
    assert certifies(
        explainer, explainer.principal_reasons(truth.row, 2, exclude=["size"], groups=groups)
    )


def test_a_ranked_reason_is_one_that_earlier_groups_cannot_improve(truth):
    explainer, reasons = xl.Explainer(truth.model), truth.reasons()
    results = {result.indices: result for result in explainer.reasons(truth.row)}
    for first in itertools.combinations(range(4), 2):
        rank = [[truth.model.inner.columns.names[feature] for feature in first]]
        assert certifies(explainer, explainer.reason(truth.row, rank=rank))
        assert certifies(explainer, explainer.reason(truth.row, minimum=True, rank=rank))
        later = {own: set(own) - set(first) for own in reasons}
        counts = {own: (len(later[own]), len(own)) for own in reasons}
        for own in reasons:
            ranked = replace(results[own], question={"rank": rank})
            assert certifies(explainer, ranked) != any(o < later[own] for o in later.values())
            least = counts[own] == min(counts.values())
            assert certifies(explainer, replace(ranked, kind="minimum-reason")) == least


def test_a_rule_is_certified_only_at_its_widest(truth):
    explainer, narrower = xl.Explainer(truth.model), 0
    for row in truth.rows[::7]:
        widest, plain = explainer.inflated_reason(row), explainer.reason(row)
        assert "can be widened" in xl.check(xl.certify(explainer, widest)).details["claim 0"]
        if widest.rule != plain.rule:
            narrower += 1
            assert not certifies(explainer, replace(widest, rule=plain.rule))
    assert narrower or len(set(truth.labels)) == 1


def test_a_circuit_has_these_certificates_too():
    explainer = xl.Explainer(model := random_circuit(0, "th"))
    row = all_rows(model.inner.space)[5]
    answers = explainer.reasons(row), explainer.principal_reasons(row), explainer.contrasts(row)
    assert xl.check(xl.certify(explainer, answers)).holds


def answers_about(explainer, row):
    return [
        explainer.reason(row, minimum=True),
        explainer.inflated_reason(row),
        explainer.counterfactual(row, distance="l1"),
        explainer.principal_reasons(row),
        explainer.reasons(row),
        explainer.contrasts(row),
    ]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    explainer = xl.Explainer(model := random_model(0, "boosted", classes=3))
    path = tmp_path_factory.mktemp("certificate") / "proof.json"
    xl.certify(explainer, answers_about(explainer, all_rows(model.inner.space)[3])).save(path)
    return path


def test_a_file_is_plain_json_however_it_is_laid_out(saved, tmp_path):
    parts, other = json.loads(saved.read_text()), tmp_path / "other.json"
    assert xl.check(parts).holds and len(saved.read_text().splitlines()) == len(parts["claims"]) + 2
    for text in (json.dumps(parts, indent=1), "\ufeff" + saved.read_text().replace("\n", "\r\n")):
        other.write_bytes(text.encode())
        assert xl.check(other).details == xl.check(saved).details


def test_no_damage_to_the_bytes_passes_or_raises_anything_else(saved, tmp_path):
    rng, content, other = random.Random(0), saved.read_bytes(), tmp_path / "other.json"
    lines = content.splitlines(keepends=True)
    edits = [b"".join(lines[:n] + lines[n + 1 :]) for n in range(len(lines))]
    edits += [content + b"x", content.rstrip()[:-1] + b', "claims": []}']
    for _ in range(10 * FUZZ):
        place = rng.randrange(len(content) - 2)
        edits.append(
            content[:place] + rng.choice([b"", b"7" + content[place:], b"\xff" + content[place:]])
        )
    for edited in edits:
        other.write_bytes(edited)
        try:
            assert not xl.check(other).holds or json.loads(edited) == json.loads(content)
        except xl.DataError as error:
            assert "\n" not in str(error)


def test_a_file_past_the_limits_is_refused_without_being_held(saved, tmp_path, monkeypatch):
    head, huge = saved.read_bytes().splitlines(keepends=True)[0], tmp_path / "huge.json"
    monkeypatch.setattr(document, "LARGEST_CLAIM", 1 << 20)
    for start, message in [(head, "claim larger than the limit"), (b"{", "limit of 1 GiB")]:
        with huge.open("wb") as file:
            file.write(start)
            file.truncate(3 << 30)
        with pytest.raises(xl.LimitError, match=message):
            xl.check(huge)
