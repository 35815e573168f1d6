"""A sentence means the same whatever it is joined with, against a brute force of the definition."""

import itertools
import math
import random
from bisect import bisect_left

import pytest
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.fuzz import FUZZ

ROWS = [[10, 0], [30, 0], [10, 10], [30, 10]]
TREES = {
    "": DecisionTreeClassifier(random_state=0).fit(ROWS, [0, 1, 0, 1]),
    "old.": DecisionTreeClassifier(random_state=0).fit(ROWS, [1, 1, 0, 0]),
}
CUTS = {"": {(0, 20)}, "old.": {(1, 5)}}
JOINS = {"and": lambda a, b: a and b, "or": lambda a, b: a or b, "<->": lambda a, b: a == b}
LABELS = {
    (name, point): tree.predict([[math.nan if v == "nan" else v for v in point]])[0]
    for name, tree in TREES.items()
    for point in itertools.product([5, 20, 25, 1000, "nan"], repeat=2)
}


def text(formula):
    match formula:
        case "not", part:
            return f"not {text(part)}"
        case "exists" | "forall", name, body:
            return f"({formula[0]} {name}: {text(body)})"
        case "AllPos", model, x:
            return f"{model}AllPos({x})"
        case "Full", x:
            return f"Full({x})"
        case "above", x, feature, cut:
            return f"{x}[{feature}] > {cut}"
        case "missing", x, feature:
            return f"{x}[{feature}] is missing"
        case "<=" | "!=", x, y:
            return f"{x} {formula[0]} {y}"
    return f"({text(formula[1])} {formula[0]} {text(formula[2])})"


def free(formula):
    if formula[0] in ("exists", "forall"):
        return free(formula[2]) - {formula[1]}
    names = {part for part in formula[1:] if part in ("u", "v", "x", "y")}
    return names.union(*(free(part) for part in formula[1:] if isinstance(part, tuple)))


def is_sentence(formula):
    return free(formula) <= {"u", "v"}


def own_atoms(formula):
    """The atoms of a formula that lie in no smaller sentence."""
    parts = [part for part in formula if isinstance(part, tuple)]
    own = [atom for part in parts if not is_sentence(part) for atom in own_atoms(part)]
    return own if parts else [formula]


def truth(sentence, rows):
    """Decide a sentence over the cells of the first model and of its own atoms."""
    atoms = own_atoms(sentence)
    cuts = CUTS[""].union(*(CUTS[a[1]] for a in atoms if a[0] == "AllPos"))
    cuts |= {atom[2:] for atom in atoms if atom[0] == "above"}
    named = {name: rows[name] for atom in atoms for name in free(atom) & rows.keys()}
    missing = {atom[2] for atom in atoms if atom[0] == "missing"}
    missing |= {f for row in named.values() for f in (0, 1) if row[f] != row[f]}
    tops = [[*sorted(cut for g, cut in cuts if g == f), 1000] for f in (0, 1)]
    cells = [[*tops[f], *(["nan"] if f in missing else [])] for f in (0, 1)]
    domain = list(itertools.product(*([None, *own] for own in cells)))

    def cell(f, value):
        if value is None or math.isnan(value):
            return value and "nan"
        return tops[f][bisect_left(tops[f], value)]

    def holds(formula, env):
        if formula is not sentence and is_sentence(formula):
            return truth(formula, rows)
        match formula:
            case "not", part:
                return not holds(part, env)
            case "exists" | "forall", name, body:
                cases = (holds(body, env | {name: value}) for value in domain)
                return any(cases) if formula[0] == "exists" else all(cases)
            case "AllPos", model, x:
                options = (cells[f] if c is None else [c] for f, c in enumerate(env[x]))
                return all(LABELS[model, point] for point in itertools.product(*options))
            case "Full", x:
                return None not in env[x]
            case "above", x, feature, cut:
                return env[x][feature] not in (None, "nan") and env[x][feature] > cut
            case "missing", x, feature:
                return env[x][feature] == "nan"
            case "<=", x, y:
                return all(a in (None, b) for a, b in zip(env[x], env[y], strict=True))
            case "!=", x, y:
                return env[x] != env[y]
        return JOINS[formula[0]](holds(formula[1], env), holds(formula[2], env))

    return holds(sentence, {n: (cell(0, row[0]), cell(1, row[1])) for n, row in named.items()})


def random_formula(rng, names, size):
    if size > 1:
        unused = [name for name in "xy" if name not in names]
        if unused and rng.random() < 0.6:
            body = random_formula(rng, [*names, unused[0]], size - 1)
            return rng.choice(["exists", "forall"]), unused[0], body
        left = rng.randrange(1, size)
        parts = (random_formula(rng, names, own) for own in (left, size - left))
        return rng.choice(list(JOINS)), *parts
    x, y, feature = rng.choice([names[-1], *names]), rng.choice(names), rng.randrange(2)
    atoms = [("<=", x, y), ("!=", x, y), ("<=", y, x), ("Full", x), ("missing", x, feature)]
    atoms += [("AllPos", "", x), ("AllPos", "old.", x), ("above", x, feature, 25)]
    return rng.choice([rng.choice(atoms), ("not", rng.choice(atoms))])


@pytest.mark.parametrize("seed", range(6 * FUZZ))
def test_random_sentences_alone_and_joined(seed):
    rng, explainer, old = random.Random(seed), xl.Explainer(TREES[""]), xl.load(TREES["old."])
    for _ in range(10):
        rows = {"u": [22, 1], "v": [rng.choice([28, 28, None]), rng.choice([9, 1, math.nan])]}
        a, b = (random_formula(rng, ["u", "v"], rng.randint(1, 6)) for _ in "ab")
        word = rng.choice(list(JOINS))
        joined = JOINS[word](truth(a, rows), truth(b, rows))
        for formula, expected in [
            (a, truth(a, rows)),
            (("not", b), not truth(b, rows)),
            ((word, a, b), joined),
        ]:
            found = explainer.query(text(formula), old=old, **rows)
            assert found.holds == expected, (text(formula), rows)


TWO = "(exists x, y: Pos(x) and Pos(y) and x != y)"
CUTTING = ["(exists z: z[1] > 99)", "(exists z: old.Pos(z))", "(exists z: z[1] is missing)"]


@pytest.mark.parametrize("other", CUTTING)
@pytest.mark.parametrize(
    "joined",
    [
        "{a} and {b}",
        "exists x, y: Pos(x) and Pos(y) and x != y and {b}",
        "def A() := {a}; def B() := {b}; def C(u) := Full(u) and A() and B(); C(u)",
        "Full(w) and {a} and {b}",
        "forall feature f: {a} and {b}",
    ],
)
def test_another_sentences_cells_never_make_a_false_one_true(joined, other):
    explainer, bound = xl.Explainer(TREES[""]), {"old": TREES["old."], "u": [1, 1]}
    query = joined.format(a=TWO, b=other)
    assert explainer.query(other, **bound).holds
    assert explainer.query(query, **bound).holds is False
    assert explainer.count(query, **bound).count == 0
    assert not list(explainer.answers(query, **bound))


@pytest.mark.parametrize("other", [*CUTTING, "u[0] > 25", "Full(u)"])
def test_a_true_sentence_changes_no_count(other):
    bound = {"old": TREES["old."], "u": [30, math.nan]}
    assert xl.Explainer(TREES[""]).count(f"Pos(x) and {other}", **bound).count == 1


def test_counts_and_distances_name_their_cuts():
    explainer = xl.Explainer(TREES[""], assume="x[0] >= 0")
    count = explainer.count("Pos(x) and old.Pos(x) and x[0] > 25", old=TREES["old."])
    assert "the cuts of the model, old, `assume` and this query (on x0)." in count.summary
    change = xl.Explainer(TREES[""]).query("MinimumCR(u, x)", u=[10, 0])
    assert change.summary.endswith("between the cuts of the model.")
    assert xl.Explainer("examples/loan.lp").count("Full(x)").summary == "Exactly 32 answers."


def test_a_certificate_never_joins_what_means_otherwise_alone():
    explainer = xl.Explainer(TREES[""])
    result = explainer.query("u = v and u[0] > 25", u=[28, 0], v=[22, 0])
    assert result.holds and xl.check(xl.certify(explainer, result)).holds
    with pytest.raises(xl.QueryError, match="each of them alone"):
        xl.certify(explainer, explainer.query(f"{TWO} and {CUTTING[0]}"))
