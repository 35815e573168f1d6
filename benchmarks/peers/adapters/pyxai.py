"""PyXAI's reasons for one tree, and its contrastive reasons for one tree or for XGBoost.

Its forests are majority votes, which are not what `predict()` computes, so they are left out.
"""

from pyxai import Explaining, Learning, Tools

from benchmarks.peers.adapters import Answer

Tools.set_verbose(0)


def prepare(job):
    _, model = Learning.ModelIO.import_models(job.estimator, instances_type="tabular")
    names = [f"f{feature}" for feature in range(job.table.shape[1])]
    model.learner_information.feature_names = [*names, "class"]
    # The theory that orders a feature's thresholds only costs time where each has one.
    types = None if all(job.boolean) else {"numerical": Learning.DEFAULT}
    explainer = Explaining.initialize(model, features_type=types)

    def features(literals):
        return sorted({feature - 1 for feature in model.get_id_features(literals or ())})

    def answer(row, label):
        explainer.set_instance(row)
        if job.task == "minimal":
            return Answer(True, [features(explainer.sufficient_reason(n=1))])
        if job.task == "minimum":
            return Answer(True, [features(explainer.minimal_sufficient_reason(n=1))])
        if job.boosted:
            return Answer(True, changes=features(explainer.minimal_contrastive_reason(n=1)))
        # It ranks contrasts by conditions, and the one with the fewest features may be any of them.
        contrasts = explainer.contrastive_reason(n=Explaining.ALL)
        return Answer(True, changes=min(map(features, contrasts), key=len))

    return answer
