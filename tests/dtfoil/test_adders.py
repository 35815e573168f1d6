import itertools
import random

from xailogic.dtfoil.export.adders import at_least_by_adders
from xailogic.dtfoil.solving.circuit import QueryCircuit


def test_adders_agree_with_the_sum():
    rng = random.Random(0)
    for _ in range(30):
        weights = [rng.randint(1, rng.choice([3, 2**40])) for _ in range(5)]
        bound = max(1, sum(rng.sample(weights, 3)) - rng.randrange(2))
        circuit = QueryCircuit()
        inputs = [circuit.input() for _ in weights]
        goal = at_least_by_adders(circuit, inputs, weights, bound)
        for bits in itertools.product([False, True], repeat=5):
            true = dict(zip(inputs, bits, strict=True))
            for node in circuit.cone([goal]):
                parts = circuit[node].parts
                true.setdefault(node, all(true[abs(part)] == (part > 0) for part in parts))
            reached = sum(itertools.compress(weights, bits)) >= bound
            assert (true[abs(goal)] == (goal > 0)) == reached
