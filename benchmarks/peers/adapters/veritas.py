"""Minimal reasons by a deletion loop over Veritas's search for the largest output in a box."""

import veritas

from benchmarks.peers.adapters import Answer

_TIE = 1e-9
_UNDECIDED = veritas.StopReason.NONE


def can_exceed(margin, box, floor):
    """The search drops every state below the floor, and stops at its first solution."""
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = floor
    config.stop_when_num_solutions_exceeds = 1
    # Any solution will do, so it may dive. This measured faster than 0.2, 0.5, 0.8 and 1.
    config.focal_eps = 0.01
    search = config.get_search(margin, box)
    while (stop := search.steps(100)) == _UNDECIDED and not search.num_solutions():
        pass
    if stop == veritas.StopReason.OUT_OF_MEMORY:
        raise MemoryError("Veritas's search is out of memory")
    return search.num_solutions() > 0


def prepare(job):
    trees = veritas.get_addtree(job.estimator, silent=True)
    read, classes = sorted(trees.get_splits()), range(len(job.estimator.classes_))
    margins = {(1, 0): trees, (0, 1): trees.negate_leaf_values()} if len(classes) == 2 else {}

    def wins(rival, label, box):
        if (rival, label) not in margins:
            margins[rival, label] = trees.contrast_classes(rival, label)
        # The lower class wins a tie.
        return can_exceed(margins[rival, label], box, -_TIE if rival < label else _TIE)

    def answer(row, label):
        kept = {feature: veritas.Interval.constant(row[feature]) for feature in read}
        rivals = [rival for rival in classes if rival != label]
        for feature in read:
            box = [pair for pair in kept.items() if pair[0] != feature]
            winner = next((rival for rival in rivals if wins(rival, label, box)), None)
            if winner is None:
                del kept[feature]
            else:
                rivals.sort(key=lambda rival: rival != winner)
        return Answer(True, [list(kept)])

    return answer
