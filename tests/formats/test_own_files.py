import json
import os
import random
from fractions import Fraction

import clingo
import numpy as np
import pytest

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, random_circuit, truth_table
from tests.random_models import random_model
from tests.translations.checks import labels
from xailogic.features.conditions import Condition
from xailogic.files import write_bytes, write_text
from xailogic.formats import dimacs, facts, nnf, saved
from xailogic.models import families
from xailogic.models.model import altered
from xailogic.models.storage import document, model_hash

FAMILIES = (*LANGUAGES, "forest", "boosted", "interval")


def draw(seed, family):
    make = random_circuit if family in LANGUAGES else random_model
    return make(seed, family, boolean=4 * (seed % 2), classes=2 + (seed % 3 == 0))


@pytest.mark.parametrize("family", FAMILIES)
def test_json_and_facts_read_back(family, tmp_path):
    for seed in range(4 * FUZZ):
        model = draw(seed, family)
        for name in ("model.json", "model.lp"):
            model.save(tmp_path / name)
            again = xl.load(tmp_path / name)
            assert (type(again), again.language) == (type(model), model.language)
            assert (again.features, again.classes) == (model.features, model.classes)
            assert (again.inner.conditions, labels(again)) == (
                model.inner.conditions,
                labels(model),
            )
            assert again.facts() == model.facts()
        assert model_hash(xl.load(tmp_path / "model.json")) == model_hash(model)
        assert model_hash(model) != model_hash(draw(seed + 2, family))


def test_odd_names_and_labels_stay_as_they_are():
    odd = ('a"). leaf(0,1). %', "two\nlines\\n", "nul\0", "é\ud800", "", 1.5, True, 2**70, -3, None)
    features = [xl.Feature(name, "categorical", categories=odd) for name in odd[:4]]
    model = altered(random_model(0, "dt", 4), features=tuple(features), classes=(False, "1"))
    control = clingo.Control()
    control.add(model.facts())
    control.ground()
    assert len(list(control.symbolic_atoms.by_signature("feature", 2))) == 4
    for again in (facts.read(model.facts()), saved.read(json.loads(json.dumps(document(model))))):
        assert repr((again.features, again.classes)) == repr((model.features, model.classes))


def test_weights_are_exact_and_unbounded(tmp_path):
    layers = [([[10**5000, -(10**5000), Fraction(1, 3), 0.1]], [Fraction(1, 3) - Fraction(0.1)])]
    model = xl.BMP(layers)
    assert model.predict([[1, 1, 1, 0], [1, 1, 0, 1]]).tolist() == [1, 0]
    for name in ("model.json", "model.lp"):
        model.save(tmp_path / name)
        assert xl.load(tmp_path / name).layers == layers


def test_a_typed_model():
    model = facts.read(
        """
        language("th").  % one gate, and a weight that gringo would wrap
        feature(0, "rain"). feature(1, "umbrella").
        class_label(0, dry). class_label(1, wet).
        %* The order of facts
           does not matter. *%
        output(wet). wire(wet, input(0), 4294967296). wire(wet, input(1), "-4294967296").
        gate(wet, 1).
        """
    )
    assert truth_table(model) == ["dry", "dry", "wet", "dry"]


def typed(language, body):
    return f'language("{language}").\nfeature(0,"a"). feature(1,"b").\n{body}'


@pytest.mark.parametrize(
    ("read", "text", "words"),
    [
        (facts.read, "", "one language/1"),
        (facts.read, typed("obdd", ""), "line 1: expected one of"),
        (facts.read, typed("dt", "root(0,a).\nleaf(a,1) :- x."), "line 4: expected a fact"),
        (facts.read, typed("dt", "%* never closed\n" * 3), "line 3: expected a fact"),
        (facts.read, typed("dt", "#script (python)"), "line 3: expected a fact"),
        (facts.read, typed("dt", "root(0,a). leaf(a,1).\nlaef(b,0)."), "line 4: .* no laef/2"),
        (facts.read, typed("dt", "root(0,a). decision(a,0,a,b). leaf(b,1)."), "node a is on a cy"),
        (facts.read, typed("dt", "root(0,a). decision(a,0,b,c). leaf(b,1)."), "node c does not"),
        (facts.read, typed("dt", "root(0,a).\ndecision(a,2,b,c)."), "line 4: input 2 does not"),
        (facts.read, typed("dt", "root(0,a). leaf(a,1).\nleaf(a,0)."), "line 4: leaf a is given"),
        (facts.read, typed("dt", "root(0,a). leaf(a,1). leaf(b,0)."), "node b"),
        (facts.read, typed("rf", "root(0,a). leaf(a,0)."), "line 3: a leaf in rf is 1 or -1"),
        (facts.read, typed("bt", "root(t,a). leaf(a,1)."), "tree t needs"),
        (facts.read, typed("cnf", "clause_literal(c,0,1)."), "line 3: clause c does not"),
        (
            facts.read,
            typed("th", "gate(g,0). gate(h,0). wire(g,h,1). wire(h,g,1)."),
            "g is on a cy",
        ),
        (facts.read, typed("th", "gate(g,0). wire(g,input(2),1)."), "line 3: gate g reads"),
        (facts.read, typed("th-unit", "gate(g,0). wire(g,input(0),2)."), "gate g has the weight 2"),
        (facts.read, typed("th-small", "gate(g,0). wire(g,input(0),5)."), "gate g .* past 4"),
        (
            facts.read,
            typed("th", "gate(g,0). wire(g,input(0),1). wire(g,input(0),2)."),
            "two wires",
        ),
        (facts.read, typed("bnn", "neuron(0,0,0). synapse(0,0,0,1)."), "neuron 0: weight 1 is 0"),
        (
            facts.read,
            typed("dnnf", "literal(p,0,1). literal(q,0,0). conjunction(r). child(r,p). child(r,q).")
            + "output(r).",
            "node r is not decomposable",
        ),
        (dimacs.read, "c nothing", "line 1: expected 'p cnf"),
        (dimacs.read, "p cnf 2 1\n1 3 0", "line 2: variable 3"),
        (dimacs.read, "p cnf 2 1\n\n1 x 0", "line 3: expected integers"),
        (dimacs.read, "p dnf 2 2\n1 2", "announces 2 terms"),
        (dimacs.read, "p cnf 2 2\n1 2 0", "announces 2 clauses"),
        (dimacs.read, "p cnf 99999999999 0", "line 1: .* more than"),
        (nnf.read, "nnf 2 1 1\nL 1\nA 1 1", "line 3: node 1 is on a cycle"),
        (nnf.read, "nnf 3 2 1\nL 1\nL -1\nA 2 0 1", r"node 2 \(line 4\) is not decomposable"),
        (nnf.read, "nnf 1 0 1\nA 2 0", "line 2: expected"),
        (nnf.read, "o 1 0\no 2 0\n1 2 0\n2 1 0", "node 1 is on a cycle"),
        (nnf.read, "o 1 0\n1 2 0", "line 2: node 2 does not exist"),
        (nnf.read, "o 1 0\nt 2 0\n1 2 1 -1 0", "line 3 is not decomposable"),
    ],
)
def test_an_invalid_file_names_the_node_or_line(read, text, words):
    with pytest.raises(xl.XailogicError, match=words):
        read(text)


def test_dimacs_c2d_and_d4():
    exclusive = [0, 1, 1, 0]
    assert truth_table(dimacs.read("c xor\np cnf 2 2\n1\n2 0 -1 -2 0\n%\n0\n")) == exclusive
    assert truth_table(dimacs.read("p dnf 2 2\r\n1 -2 0\r\n-1 2 0\r\n")) == exclusive
    for unclosed in ("p cnf 2 2\n1 2 0\n-1 -2", "p dnf 2 2\n1 -2 0\n-1 2\n%\n0\n"):
        assert truth_table(dimacs.read(unclosed)) == exclusive
    c2d = "nnf 7 6 2\nL 1\nL -2\nA 2 0 1\nL -1\nL 2\nA 2 3 4\nO 1 2 2 5\n"
    assert truth_table(nnf.read(c2d)) == exclusive
    d4 = "o 1 0\no 2 0\nt 3 0\nf 4 0\n2 3 -2 0\n2 4 2 0\n1 2 1 0\n1 3 -1 2 0\n"
    assert truth_table(nnf.read(d4)) == exclusive


@pytest.mark.parametrize(
    ("language", "name"), [("cnf", "f.cnf"), ("dnf", "f.dnf"), ("dnnf", "f.nnf")]
)
def test_formulas_are_written_in_their_own_formats(language, name, tmp_path):
    model = random_circuit(2, language, boolean=6)
    model.save(tmp_path / name)
    assert truth_table(xl.load(tmp_path / name)) == truth_table(model)
    # As an importer has them: `x <= 0.5`, and in another order than the features.
    imported = altered(model, conditions=tuple(Condition(5 - k, (0.5,)) for k in range(6)))
    imported.save(tmp_path / name)
    assert truth_table(xl.load(tmp_path / name)) == truth_table(imported)
    with pytest.raises(xl.ModelError, match="would lose"):
        random_circuit(2, language).save(tmp_path / name)
    with pytest.raises(xl.ModelError, match="translate it first"):
        families.majority(3).save(tmp_path / name)


def places(value):
    """Every container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("family", FAMILIES)
def test_damaged_files_are_refused_or_still_work(family):
    rng, model = random.Random(0), draw(0, family)
    for _ in range(60 * FUZZ):
        broken = json.loads(json.dumps(document(model)))
        container, key = rng.choice(list(places(broken)))
        container[key] = rng.choice([None, -1, 0, 99, 1.5, 10**30, "x", [], {}, [[]], True])
        lines = model.facts().splitlines()
        line = lines.pop(rng.randrange(len(lines)))
        lines.append(line.replace(rng.choice(line), rng.choice(["", "9", "-", "x", ","]), 1))
        for read, given in ((saved.read, broken), (facts.read, "\n".join(lines))):
            try:
                again = read(given)
            except xl.XailogicError:
                continue
            cells = np.random.default_rng(0).integers(
                again.inner.space.sizes, size=(20, len(again.inner.space))
            )
            assert set(again.inner.decide(again.inner.space.point(cells))) <= set(
                range(len(again.classes))
            )


def test_a_cycle_or_a_new_version_in_json():
    stored = document(random_model(0, "dt", 4))
    with pytest.raises(xl.ModelError, match="version 2"):
        saved.read(stored | {"version": 2})
    stored["body"]["trees"]["low"]["data"][0] = 0
    with pytest.raises(xl.ModelError, match="node 0 is on a cycle"):
        saved.read(stored)


def test_a_failed_write_leaves_the_file_whole(tmp_path):
    def chunks():
        yield b"half"
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    write_text(path, "whole")
    with pytest.raises(xl.XailogicError, match=r"cannot write .*No space left"):
        write_bytes(path, chunks())
    with pytest.raises(xl.ModelError, match="cannot be saved"):
        altered(families.parity(2), classes=(0, object())).save(path)
    assert path.read_text() == "whole" and os.listdir(tmp_path) == ["model.json"]
    with pytest.raises(xl.XailogicError, match="cannot write"):
        write_text(tmp_path / "absent" / "file", "")


def test_a_write_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    write_text(link, "new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600
