"""Seeded random programs, and their answer sets straight from the definition."""

from dataclasses import dataclass
from itertools import combinations, product


@dataclass(frozen=True)
class Rule:
    """Atoms are 1, 2, ...; `terms` and `bound` are a sum with positive weights in the body."""

    choice: bool
    head: list
    body: list
    terms: list
    bound: int

    def fires(self, smaller, candidate):
        """Whether the body holds in the reduct: negation reads the candidate."""

        def holds(literal):
            return literal in smaller if literal > 0 else -literal not in candidate

        total = sum(weight for weight, literal in self.terms if holds(literal))
        return all(map(holds, self.body)) and total >= self.bound

    def satisfied(self, smaller, candidate):
        if not self.fires(smaller, candidate):
            return True
        if self.choice:
            return candidate.intersection(self.head) <= smaller
        return not smaller.isdisjoint(self.head)

    def __str__(self):
        head = "; ".join(map(text, self.head))
        body = list(map(text, self.body))
        if self.terms:
            elements = "; ".join(f"{w},{i}: {text(b)}" for i, (w, b) in enumerate(self.terms))
            body.append(f"#sum {{ {elements} }} >= {self.bound}")
        return f"{'{' + head + '}' if self.choice else head} :- {', '.join(body) or '#true'}."


def text(literal):
    return f"a({literal})" if literal > 0 else f"not a({-literal})"


def subsets(atoms):
    return [frozenset(c) for size in range(len(atoms) + 1) for c in combinations(atoms, size)]


def random_literal(rng, atoms):
    return rng.choice([-1, 1]) * rng.randint(1, atoms)


def random_rules(rng, atoms, disjunctions=False):
    def literal():
        return rng.choice([-1, 1, 1]) * rng.randint(1, atoms)

    rules = [Rule(True, rng.sample(range(1, atoms + 1), rng.randint(1, 4)), [], [], 0)]
    for _ in range(rng.randint(2, 2 * atoms)):
        choice = rng.random() < 0.25
        width = rng.choice([1, 2] if choice else [0, 1, 1, 1, 1, 1, 1, 1 + disjunctions])
        terms = [(rng.randint(1, 5), literal()) for _ in range(rng.choice([0, 0, 3, 5]))]
        bound = rng.randint(1, sum(weight for weight, _ in terms)) if terms else 0
        body = [literal() for _ in range(rng.randint(not terms, 2) + (not width))]
        rules.append(Rule(choice, rng.sample(range(1, atoms + 1), width), body, terms, bound))
    return rules


def program_text(rules):
    # Atoms that no rule defines would be reported; a false external defines none.
    defined = {atom for rule in rules for atom in rule.head}
    used = {abs(b) for rule in rules for b in [*rule.body, *(b for _, b in rule.terms)]}
    externals = [f"#external a({atom})." for atom in sorted(used - defined)]
    return "\n".join([*map(str, rules), *externals])


def answer_sets(rules, atoms):
    return [
        candidate
        for candidate in subsets(range(1, atoms + 1))
        if all(rule.satisfied(candidate, candidate) for rule in rules)
        and not any(
            all(rule.satisfied(smaller, candidate) for rule in rules)
            for smaller in subsets(sorted(candidate))[:-1]
        )
    ]


def true_in(model, literal):
    return (abs(literal) in model) == (literal > 0)


def total(model, terms):
    return sum(weight for weight, literal in terms if true_in(model, literal))


def assignments(keys):
    return [dict(zip(keys, bits, strict=True)) for bits in product((0, 1), repeat=len(keys))]


def pigeons(holes):
    """Unsatisfiable where `hard` is true, and slow to prove so."""
    return f"""
        {{ hard }}. {{ in(P,H) }} :- P = 0..{holes}, H = 1..{holes}.
        placed(P) :- in(P,_).  :- hard, P = 0..{holes}, not placed(P).
        :- in(P,H), in(Q,H), P < Q."""
