"""A session beside the answer sets that brute force says it should have."""

from tests.solvers.programs import random_literal, total, true_in
from xailogic.solvers import open_session

ATOMS = 7


class Mirror:
    """A session, driven through the atoms' numbers, beside the models that it should have."""

    def __init__(self, program, solver, models, atoms=ATOMS):
        self.session, self.models = open_session(program, solver), models
        false = self.session.new_literal()
        self.session.add_clause([-false])
        found = self.session.atoms("a", 1)
        self.literals = {
            sign * atom: sign * found.get((atom,), false)
            for atom in range(1, atoms + 1)
            for sign in (1, -1)
        }
        self.read = [[self.literals[atom]] for atom in range(1, atoms + 1)]

    def named(self, literals):
        return [self.literals[literal] for literal in literals]

    def weighted(self, terms):
        return [(weight, self.literals[literal]) for weight, literal in terms]

    def under(self, assumed):
        return [m for m in self.models if all(true_in(m, literal) for literal in assumed)]

    def model(self, answer):
        return frozenset(atom for atom, value in enumerate(answer.values, 1) if value)

    def add_clause(self, clause):
        self.session.add_clause(self.named(clause))
        self.models = [m for m in self.models if any(true_in(m, b) for b in clause)]

    def add_at_least(self, terms, bound, when):
        self.session.add_at_least(self.weighted(terms), bound, self.literals[when])
        self.models = [m for m in self.models if not true_in(m, when) or total(m, terms) >= bound]

    def check_solve(self, assumed, reading=True):
        answer = self.session.solve(self.named(assumed), self.read * reading)
        assert answer.satisfiable == bool(self.under(assumed))
        if not answer.satisfiable:
            assert set(answer.core) <= set(self.named(assumed))
            assert not self.under([b for b in assumed if self.literals[b] in answer.core])
        elif reading:
            assert self.model(answer) in self.under(assumed)
        return answer

    def check_minimize(self, levels, assumed):
        def costs(model):
            return tuple(total(model, level) for level in levels)

        named = list(map(self.weighted, levels))
        answer = self.session.minimize(named, self.named(assumed), self.read)
        assert answer.satisfiable == bool(self.under(assumed))
        if answer.satisfiable:
            assert self.model(answer) in self.under(assumed)
            assert answer.costs == answer.bounds == min(map(costs, self.under(assumed)))
            assert answer.costs == costs(self.model(answer))


def random_terms(rng, atoms):
    size = rng.choice([1, 1, 4, 100, 2**31, 2**40, 2**70])
    weights = [1, 1] if size == 1 else [-size, size]
    return [(rng.randint(*weights), random_literal(rng, atoms)) for _ in range(rng.randint(0, 12))]
