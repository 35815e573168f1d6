"""Veritas's search for the least and the greatest output over a box, run as a program.

It reads a pickle of a regressor and some boxes, and prints a line of JSON for each box.
"""

import json
import pickle
import sys
import time

import numpy as np
import veritas


def greatest(trees, box, limit):
    """Return the greatest output, or None if it is not proved within `limit` seconds."""
    started = time.process_time()
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    # A best-first search is its fastest setting for a proof.
    config.focal_eps = 1.0
    search = config.get_search(trees, box)
    while (stop := search.steps(100)) == veritas.StopReason.NONE:
        if time.process_time() - started > limit:
            return None
    return search.get_solution(0).output if stop == veritas.StopReason.OPTIMAL else None


def main(path, limit):
    with open(path, "rb") as file:
        regressor, boxes = pickle.load(file)
    trees = veritas.get_addtree(regressor, silent=True)
    negated = trees.negate_leaf_values()
    for bounds in boxes:
        # Its intervals leave out their upper end.
        box = [(f, veritas.Interval(low, np.nextafter(high, np.inf))) for f, low, high in bounds]
        started = time.process_time()
        low = greatest(negated, box, limit)
        high = None if low is None else greatest(trees, box, limit - time.process_time() + started)
        ends = None if high is None else [-low, high]
        print(json.dumps({"ends": ends, "seconds": time.process_time() - started}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
