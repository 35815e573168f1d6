"""treecf's exact search, warm-started as by default, with no limit on its nodes."""

import math

import numpy as np
import treecf

from benchmarks.peers.adapters import Answer

_TIE = 1e-9


def prepare(job):
    # It minimises distance plus a price for each change. For L0 the distance is scaled away.
    sparse = job.task == "l0"
    scales = np.full(job.table.shape[1], 1e12 if sparse else 1.0)
    explainer = treecf.Explainer(job.estimator, normalizers=scales)
    border = 0.0 if job.boosted else 0.5
    targets = [
        treecf.Target.raw(op=">=", value=border + _TIE),
        treecf.Target.raw(op="<=", value=border),
    ]

    def answer(row, label):
        found = explainer.explain(
            row,
            targets[label],
            backend="exact",
            time_budget_s=math.inf,
            node_budget=2**62,
            sparsity_weight=float(sparse),
            seed=0,
        )
        if isinstance(found, treecf.Infeasible):
            return Answer(False)
        return Answer(found.proof == "optimal", instance=found.x_cf.tolist())

    return answer
