"""The logic's semantics by enumeration, from `predict` alone, and random formulas to try it on.

It shares nothing with the package: a formula is a nested tuple, a partial instance is an index
into the domain, and each variable in scope is one axis of an array.
"""

import itertools
import math

import numpy as np

MIXED_CELLS = (
    [(-2.0,), (0.0,), (3.0, 25.0, 99.0)],
    [(10, -9, -1), (30,), (50,)],
    [("red",), ("green",), ("blue",)],
    [(0,), (1,)],
)
"""Some values from each cell of `random_models.mixed_inputs`."""

MIXED_TESTS = {
    "{}.size <= -1.25": (0, lambda v: v <= -1.25),
    "{}.size > 2.5": (0, lambda v: v > 2.5),
    "{}.size is missing": (0, math.isnan),
    "20 < {}.age <= 40": (1, lambda v: 20 < v <= 40),
    "{}[1] >= 21": (1, lambda v: v >= 21),
    '{}["colour"] = "red"': (2, lambda v: v == "red"),
    '{}.colour != "blue"': (2, lambda v: v != "blue"),
    '{}.colour in {{"red", "green"}}': (2, lambda v: v != "blue"),
    "{}.member = 1": (3, lambda v: v == 1),
}


class World:
    """Every partial instance of a small model that has a completion which `admits` accepts."""

    def __init__(self, model, admits=lambda row: True, missing=False):
        self.model = model
        self.old = None
        """The world of a second model on the same cells."""
        self.boolean = all(feature.kind == "boolean" for feature in model.features)
        count = len(model.features)
        self.cells = [[(0,), (1,)]] * count if self.boolean else list(map(list, MIXED_CELLS))
        if missing or model.features[0].missing:
            self.cells[0].append((math.nan,))
        self.tests = dict(MIXED_TESTS)
        if missing or (model.features[0].accepts_missing and not model.features[0].missing):
            # Naming a missing value would bring a cell that the model itself does not have.
            del self.tests["{}.size is missing"]
        if self.boolean:
            self.tests = {f"{{}}[{f}] = {v}": (f, v.__eq__) for f in range(count) for v in (0, 1)}
        ranges = [range(len(cells)) for cells in self.cells]
        self.rows = {}
        for point in itertools.product(*ranges):
            rows = itertools.product(
                *(cells[c] for cells, c in zip(self.cells, point, strict=True))
            )
            if (row := next(filter(admits, rows), None)) is not None:
                self.rows[point] = list(row)
        points, labels = np.array(list(self.rows)), model.predict(list(self.rows.values()))
        partials = np.array(list(itertools.product(*([-1, *cells] for cells in ranges))))
        completes = ((partials[:, None] == points) | (partials[:, None] < 0)).all(axis=2)
        admissible = completes.any(axis=1)
        self.domain, completes = partials[admissible], completes[admissible]
        self.index = {tuple(cells): i for i, cells in enumerate(self.domain.tolist())}
        self.all = np.array([~(completes & (labels != c)).any(axis=1) for c in model.classes])
        a, b = self.domain[:, None], self.domain[None]
        self.size = (self.domain >= 0).sum(axis=1)
        self.full = self.size == count
        self.subsumed = ((a == b) | (a < 0)).all(axis=2)
        self.hamming = ((a != b) & (a >= 0) & (b >= 0)).sum(axis=2)
        self.suf = ((a < 0) == (b < 0)).all(axis=2)
        self.same = (self.all[:, :, None] & self.all[:, None, :]).any(axis=0)
        self.has_nodes = self.boolean and model.language == "dt" and len(model.classes) == 2
        self.nodes = self._nodes() if self.has_nodes else {}

    def _nodes(self):
        kinds = {
            k: np.zeros(len(self.domain), bool) for k in ("Node", "Leaf", "PosLeaf", "NegLeaf")
        }
        trees, waiting = self.model.inner.body.trees, [(0, (-1,) * len(self.cells))]
        while waiting:
            node, cells = waiting.pop()
            if cells not in self.index:
                continue
            kinds["Node"][self.index[cells]] = True
            if (f := trees.test[node]) < 0:
                kinds["Leaf"][self.index[cells]] = True
                kinds["PosLeaf" if self.model.inner.body.label[node] else "NegLeaf"][
                    self.index[cells]
                ] = True
                continue
            for value, child in enumerate([trees.low[node], trees.high[node]]):
                waiting.append((child, (*cells[:f], value, *cells[f + 1 :])))
        return kinds

    def values(self, index):
        """A partial instance as a user would bind it."""
        cells = self.domain[index].tolist()
        row = next(
            r
            for p, r in self.rows.items()
            if all(c in (-1, d) for c, d in zip(cells, p, strict=True))
        )
        return [None if cell < 0 else value for cell, value in zip(cells, row, strict=True)]

    def locate(self, values):
        """The partial instance that some values lie in."""

        def cell(feature, value):
            if value is None or self.boolean or feature == 3:
                return -1 if value is None else value
            if feature == 2:
                return ["red", "green", "blue"].index(value)
            cuts = [(-1.25, 2.5), (20.5, 40)][feature]
            return 3 if math.isnan(value) else sum(value > cut for cut in cuts)

        return self.index[tuple(cell(*entry) for entry in enumerate(values))]

    def axis(self, depth):
        return np.arange(len(self.domain)).reshape(-1, *[1] * depth)

    def answers(self, formula, bound, unknowns):
        """The set of tuples of indices for the unknowns that satisfy a formula."""
        axes = {name: self.axis(depth) for depth, name in enumerate(reversed(unknowns))}
        truth = self.truth(formula, bound | axes, len(unknowns))
        truth = np.broadcast_to(truth, [len(self.domain)] * len(unknowns))
        return set(map(tuple, np.argwhere(truth).tolist()))

    def _any(self, truth, depth):
        truth = np.asarray(truth)
        return truth.any(axis=0) if truth.ndim > depth else truth

    def truth(self, formula, env, depth):
        def of(part):
            return np.asarray(self.truth(part, env, depth))

        match formula:
            case "not", part:
                return ~of(part)
            case "and", left, right:
                return of(left) & of(right)
            case "or", left, right:
                return of(left) | of(right)
            case "->", left, right:
                return ~of(left) | of(right)
            case "<->", left, right:
                return of(left) == of(right)
            case "exists", name, body:
                return self._any(self.truth(body, env | {name: self.axis(depth)}, depth + 1), depth)
            case "forall", name, body:
                return ~of(("exists", name, ("not", body)))
            case (("min" | "max") as sense, name, body, order):
                rival = self.axis(depth)
                pair = (rival, env[name]) if sense == "min" else (env[name], rival)
                beats = self.truth(body, env | {name: rival}, depth + 1)
                return of(body) & ~self._any(
                    beats & self.below(order, env, *pair, depth + 1), depth
                )
            case "test", name, text:
                feature, passes = self.tests[text]
                table = np.array([*(passes(values[0]) for values in self.cells[feature]), False])
                return table[self.domain[env[name], feature]]
            case "undefined", name, feature:
                return self.domain[env[name], feature] < 0
            case "Class", name, label:
                return self.all[label][env[name]]
            case "old", part:
                return self.old.truth(part, env, depth)
            case "at most", name, count:
                return self.size[env[name]] <= count
        return self._atom(formula[0], *(env[name] for name in formula[1:]))

    def _atom(self, predicate, x, y=None, z=None):
        if predicate in self.nodes:
            return self.nodes[predicate][x]
        full, size, subsumed = self.full, self.size, self.subsumed
        return {
            "<=": lambda: subsumed[x, y],
            "<": lambda: subsumed[x, y] & (x != y),
            "=": lambda: np.equal(x, y),
            "!=": lambda: np.not_equal(x, y),
            "⪯": lambda: size[x] <= size[y],
            "≺": lambda: size[x] < size[y],
            "Full": lambda: full[x],
            "Cons": lambda: self.hamming[x, y] == 0,
            "SUF": lambda: self.suf[x, y],
            "PR": lambda: subsumed[x, y] & (size[x] + 1 == size[y]),
            "LEH": lambda: full[x] & full[y] & full[z] & (self.hamming[x, y] <= self.hamming[x, z]),
            "Same": lambda: self.same[x, y],
            "AllPos": lambda: self.all[1][x],
            "AllNeg": lambda: self.all[0][x],
            "Pos": lambda: full[x] & self.all[1][x],
            "Neg": lambda: full[x] & self.all[0][x],
            "SR": lambda: full[x] & subsumed[y, x] & self.same[x, y],
            "DFS": lambda: (~self.suf | self.all.any(axis=0)).all(axis=1)[x],
        }[predicate]()

    def below(self, stages, env, y, z, depth):
        """Whether y is below z in a lexicographic combination of orders."""
        below, tied = np.False_, np.True_
        for stage in stages:
            match stage:
                case "subset":
                    less, tie = self.subsumed[y, z] & (y != z), y == z
                case "size":
                    less, tie = self.size[y] < self.size[z], self.size[y] == self.size[z]
                case "distance", u:
                    full = self.full[env[u]] & self.full[y] & self.full[z]
                    near, far = self.hamming[env[u], y], self.hamming[env[u], z]
                    less, tie = full & (near < far), full & (near == far)
                case "rank", feature:
                    # Any other feature costs more than the one that is preferred.
                    cost = 2 * self.size - (self.domain[:, feature] >= 0)
                    less, tie = cost[y] < cost[z], cost[y] == cost[z]
                case "ignoring", feature:
                    a, b = (np.delete(self.domain, feature, axis=1)[v] for v in (y, z))
                    tie = (a == b).all(axis=-1)
                    less = ((a == b) | (a < 0)).all(axis=-1) & ~tie
                case "written", body:
                    less = self.truth(body, env | {"p": y, "q": z}, depth)
                    tie = np.False_
            below, tied = below | (tied & less), tied & tie
        return below

    def lawful(self, stages, env):
        count = len(self.domain)
        below = np.broadcast_to(
            self.below(stages, env, self.axis(1), self.axis(0), 2), (count, count)
        )
        steps = below.astype(np.float32)
        return not below.diagonal().any() and not ((steps @ steps > 0) & ~below).any()


def text(formula):
    match formula:
        case "not", part:
            return f"not {text(part)}"
        case (("and" | "or" | "->" | "<->") as connective, left, right):
            return f"({text(left)} {connective} {text(right)})"
        case (("exists" | "forall") as quantifier, name, body):
            return f"({quantifier} {name}: {text(body)})"
        case (("min" | "max") as sense, name, body, order):
            return f"({sense} {name}: {text(body)} by {' then '.join(map(_stage, order))})"
        case "test", name, test:
            return test.format(name)
        case "undefined", name, feature:
            return f"{name}[{feature}] = _"
        case "old", part:
            return f"old.{text(part)}"
        case "at most", name, count:
            return f"|{name}| <= {count}"
        case (("<=" | "<" | "=" | "!=" | "⪯" | "≺") as relation, left, right):
            return f"{left} {relation} {right}"
    return f"{formula[0]}({', '.join(map(str, formula[1:]))})"


def _stage(stage):
    if isinstance(stage, str):
        return stage
    return f"(p, q): {text(stage[1])}" if stage[0] == "written" else f"{stage[0]}({stage[1]})"


def random_atom(rng, world, names, atomic=False):
    # The variable bound last is the likeliest, so that few quantifiers are idle.
    x, y, z = rng.choice([names[-1], *names]), rng.choice(names), rng.choice(names)
    x, y = rng.sample([x, y], 2) if rng.random() < 0.3 else (x, y)
    width, classes = len(world.cells), len(world.model.classes)
    atoms = [(name, x, y) for name in ("<=", "<=", "<", "=", "!=", "⪯", "≺", "Cons", "SUF", "PR")]
    atoms += [("Full", x), ("LEH", z, x, y), ("at most", x, rng.randrange(width))]
    atoms += [("undefined", x, rng.randrange(width)), ("test", x, rng.choice(list(world.tests)))]
    if not atomic:
        atoms += [("Class", x, rng.randrange(classes)), ("Same", x, y), ("SR", y, x)] * 3
        atoms += [("DFS", x), *((name, x) for name in world.nodes)]
        atoms += [(name, x) for name in ("Pos", "Neg", "AllPos", "AllNeg") if classes == 2]
    atom = rng.choice(atoms)
    shared = world.old and atom[0][0].isupper() and (world.old.nodes or atom[0] not in world.nodes)
    return ("old", atom) if shared and rng.random() < 0.5 else atom


def random_order(rng, world, names):
    width = len(world.cells)
    stages = ["subset", "size", ("distance", rng.choice(names))]
    stages += [("rank", rng.randrange(width)), ("ignoring", rng.randrange(width))]
    return rng.sample(stages, rng.choice([1, 1, 2]))


def random_formula(rng, world, names, size, quantifiers, atomic=False):
    """With at most `quantifiers` nested, over three variable names, so that some are shadowed."""

    def part(size, names=names, used=0):
        return random_formula(rng, world, names, size, quantifiers - used, atomic)

    roll = rng.random()
    if size <= 1:
        atom = random_atom(rng, world, names, atomic)
        return ("not", atom) if roll < 0.3 else atom
    if quantifiers and roll < 0.5:
        name, quantifier = rng.choice("xyyzz"), rng.choice(["exists", "forall"])
        body = part(size - 1, [*names, name], 1)
        if world.nodes and not atomic and rng.random() < 0.35:
            guard = (rng.choice(list(world.nodes)), name)
            body = ("and" if quantifier == "exists" else "->", guard, body)
        elif rng.random() < 0.6:
            link = rng.choice(
                [("<=", name, names[-1]), ("<=", names[-1], name), ("Cons", name, names[-1])]
            )
            body = ("and" if quantifier == "exists" else "->", link, body)
        return (quantifier, name, body)
    if quantifiers and roll < 0.56:
        order = random_order(rng, world, names)
        return (rng.choice(["min", "max"]), names[-1], part(size - 1, used=1), order)
    if roll < 0.62:
        return ("not", part(size - 1))
    left = rng.randrange(1, size)
    return (rng.choice(["and", "and", "or", "->", "<->"]), part(left), part(size - left))
