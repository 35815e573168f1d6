"""OCEAN's optimal counterfactuals by CP-SAT.

Its MaxSAT back end measured slower, and its MIP back end needs a Gurobi licence.
"""

import pandas as pd
from ocean import ConstraintProgrammingExplainer
from ocean.abc import Mapper
from ocean.feature import Feature

from benchmarks.peers.adapters import Answer

_NEVER = 10**6


def prepare(job):
    # In L1 every tool may move a 0/1 feature part of the way.
    features = {
        f"f{index}": Feature(Feature.Type.BINARY)
        if boolean and job.task == "l0"
        else Feature(Feature.Type.CONTINUOUS, levels=(column.min() - 1, column.max() + 1))
        for index, (column, boolean) in enumerate(zip(job.table.T, job.boolean, strict=True))
    }
    mapper = Mapper(features, columns=pd.Index(list(features)))
    explainer = ConstraintProgrammingExplainer(job.estimator, mapper=mapper)
    norm = int(job.task == "l1")

    def answer(row, label):
        found = explainer.explain(row, y=1 - label, norm=norm, num_workers=1, max_time=_NEVER)
        instance = None if found is None else found.x.tolist()
        return Answer(explainer.get_solving_status() == "OPTIMAL", instance=instance)

    return answer
