"""Saves one of everything that a user can save: `python tests/released/write.py FOLDER`.

Run it with a release whose formats are new, and commit the folder under that release's commit.
The folders are never written again: they stand for the files that users hold.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.models.families import majority

LANGUAGES = "dt cnf dnf dnnf rf bt brt th th-small th-unit bmp bnn".split()  # noqa: SIM905
CERTIFIED = "tree pipeline xgboost lightgbm scorecard sigmoid soft-vote cnf dnnf th bnn".split()  # noqa: SIM905


def people():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": rng.integers(18, 80, 200),
            "pay": np.where(rng.random(200) < 0.1, np.nan, rng.normal(50, 15, 200).round(1)),
            "ratio": rng.random(200).round(2),
            "owner": rng.random(200) < 0.5,
            "town": pd.Categorical(rng.choice(["east", "north", "west"], 200)),
        }
    )
    score = rows.age / 30 + rows.pay.fillna(20) / 25 - rows.ratio * 2 + (rows.town == "west")
    return rows, score + rows.owner + rng.normal(size=200) / 4


def trained():
    rows, score = people()
    two, three = (score > score.median()).astype(int), pd.qcut(score, 3, labels=False)
    numbers, small = rows[["age", "ratio", "owner"]], {"n_estimators": 3, "max_depth": 2}
    steps = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["town"]), (preprocessing.StandardScaler(), ["age", "pay"])
    )
    forest = ensemble.RandomForestClassifier(**small, random_state=0)
    cat = CatBoostClassifier(**small, verbose=0, allow_writing_files=False)
    sources = {
        "tree": (DecisionTreeClassifier(max_depth=3, random_state=0), numbers, two),
        "pipeline": (make_pipeline(steps, forest), rows, np.where(two, "good", "bad")),
        "xgboost": (XGBClassifier(**small, enable_categorical=True), rows, two),
        "lightgbm": (LGBMClassifier(**small, verbose=-1), rows, three),
        "catboost": (cat, numbers, two),
        "adaboost": (ensemble.AdaBoostClassifier(n_estimators=4, random_state=0), numbers, two),
    }
    for name, (source, data, labels) in sources.items():
        yield name, xl.load(source.fit(data, labels), data=data), data.head(20)
    regressor = ensemble.GradientBoostingRegressor(**small, random_state=0).fit(numbers, score)
    yield "regressor", xl.load(regressor, above=3.3, below=3.7), numbers.head(20)
    coded = pd.get_dummies(rows[["ratio", "town"]])
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(coded, two)
    yield "one-hot", xl.load(tree, one_hot={"town": "town_"}), rows[["ratio", "town"]].head(20)


def composite():
    """Scorecards, CatBoost's counters, and the models that combine several sums of trees."""
    rows, score = people()
    two, three = (score > score.median()).astype(int), pd.qcut(score, 3, labels=False)
    numbers, complete = rows[["age", "ratio", "owner"]], rows.drop(columns="pay")
    small = {"n_estimators": 3, "max_depth": 2}
    forest = ensemble.RandomForestClassifier(**small, random_state=0)
    members = [("forest", forest), ("boosted", XGBClassifier(**small))]
    bins = make_column_transformer(
        (preprocessing.KBinsDiscretizer(3), ["age", "ratio"]),
        (preprocessing.OneHotEncoder(), ["town"]),
    )
    counters = CatBoostClassifier(
        iterations=6,
        depth=2,
        cat_features=["town"],
        one_hot_max_size=0,
        verbose=0,
        allow_writing_files=False,
    )
    additive = ExplainableBoostingClassifier(max_bins=6, interactions=0, outer_bags=1, n_jobs=1)
    sources = {
        "scorecard": (make_pipeline(bins, LogisticRegression()), complete),
        "ebm": (additive, complete),
        "counters": (counters, complete),
        "sigmoid": (CalibratedClassifierCV(XGBClassifier(**small), cv=2, ensemble=False), numbers),
        "isotonic-folds": (CalibratedClassifierCV(forest, method="isotonic", cv=2), numbers),
        "soft-vote": (ensemble.VotingClassifier(members, voting="soft"), numbers),
        "hard-vote": (ensemble.VotingClassifier(members, weights=[2, 1]), numbers),
        "stack": (ensemble.StackingClassifier(members, cv=2), numbers),
    }
    for name, (source, data) in sources.items():
        yield name, xl.load(source.fit(data, two), data=data), data.head(20)
    softmax = XGBClassifier(**small).fit(numbers, three)
    yield "softmax", xl.load(softmax, above=0.4, label=2), numbers.head(20)


def logical():
    bits = [[n >> 2 & 1, n >> 1 & 1, n & 1] for n in range(8)]
    for language in LANGUAGES:
        model = xl.translate(majority(3), language)
        yield language, model, pd.DataFrame(bits, columns=[f.name for f in model.features])


def certifiable(ex, row):
    first, last = ex.model.features[0].name, ex.model.features[-1].name
    yield ex.reason(row)
    yield ex.reason(row, minimum=True)
    yield ex.inflated_reason(row)
    yield ex.counterfactual(row)
    yield ex.counterfactual(row, distance="l1", frozen=[last])
    yield ex.safe_radius(row)
    yield ex.robustness(row, 0.001)
    yield ex.fairness([last])
    yield ex.monotonicity(first)
    yield ex.check_rule(f"x.{first} >= 1", then=ex.model.classes[-1])


def others(ex, row):
    yield from (*ex.reasons(row, 2), *ex.contrasts(row, 2), *ex.counterfactuals(row, 2))
    yield from (ex.relevant(row), ex.necessary(row), ex.attribution(row), ex.dependence())
    yield from (ex.probable_reason(row), ex.query("MinimumSR(u, x)", u=row))
    yield ex.run("instance(x). :- not full(x). seen(1).")
    yield xl.equivalent(ex.model, ex.model)


def with_population(folder):
    """Save the answers that rest on data or on a query, and return their results."""
    rows, _ = people()
    ex, row = xl.Explainer(folder / "xgboost.json", data=rows), rows.iloc[0]
    answers = [
        ex.inflated_reason(row),
        ex.principal_reasons(row),
        ex.counterfactual(row, distance="l1", where="x.age >= u.age"),
        ex.counterfactual(row, probability=0.55),
        ex.fairness(["town"]),
        ex.fairness(["town"], gap=0.05),
        ex.monotonicity("age"),
        ex.check_rule("x.ratio > 0.9 and x.age < 20", never=[1]),
    ]
    listings = [ex.reasons(row), ex.contrasts(row)]
    xl.certify(ex, answers + listings).save(folder / "xgboost.population.certificate.json")
    ex.explain_many(rows.head(20), "principal-reasons", output=folder / "batch-letters.jsonl")
    tree, own = xl.Explainer(folder / "tree.json"), rows[["age", "ratio", "owner"]].iloc[0]
    queries = [
        tree.query("min x: SR(u, x) by size", u=own),
        tree.query("exists x: Full(x) and Pos(x) and x.age < 10 and x.age > 20"),
        tree.query("Full(x) and not Same(u, x)", u=own),
    ]
    xl.certify(tree, queries).save(folder / "tree.query.certificate.json")
    other = xl.load(folder / "catboost.json")
    differing = xl.equivalent(tree.model, other, data=rows[["age", "ratio", "owner"]])
    return [*answers, *queries, tree.count("Full(x) and Pos(x)"), differing]


def main(folder):
    folder.mkdir()
    labels, results = {}, []
    for name, model, rows in (*trained(), *composite(), *logical()):
        for suffix in ("json", "lp"):
            model.save(folder / f"{name}.{suffix}")
        rows.to_csv(folder / f"{name}.csv", index=False)
        labels[name] = model.predict(rows).tolist()
        ex, row = xl.Explainer(model), rows.iloc[0]
        if name in CERTIFIED:
            answers = list(certifiable(ex, row))
            xl.certify(ex, answers).save(folder / f"{name}.certificate.json")
        if name in ("tree", "xgboost"):
            results += [*answers, *others(ex, row)]
    results += with_population(folder)
    (folder / "labels.json").write_text(json.dumps(labels))
    lines = [json.dumps({"saved": r.to_dict(), "text": str(r)}) + "\n" for r in results]
    (folder / "results.jsonl").write_text("".join(lines))
    ex = xl.Explainer(folder / "xgboost.json")
    for suffix in ("jsonl", "csv"):
        ex.explain_many(folder / "xgboost.csv", output=folder / f"batch-reasons.{suffix}")
        ex.explain_many(
            folder / "xgboost.csv",
            "counterfactual",
            distance="l1",
            frozen=["age"],
            output=folder / f"batch-changes.{suffix}",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
