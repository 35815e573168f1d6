"""A credit model, from reasons through constrained recourse to a fairness audit and its repair.

    python examples/credit.py [german.csv]

The file is the UCI Statlog German credit data (Hans Hofmann), with a header, text categories and
the label, "good" or "bad", in the column `class`. Without it, the example makes synthetic
applicants with some of the same columns.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xailogic as xl

PROTECTED = ["personal_status", "foreign_worker"]
CATEGORIES = {
    "checking_status": ["<0", "0<=X<200", ">=200", "no checking"],
    "savings_status": ["<100", "100<=X<500", "500<=X<1000", ">=1000", "no known savings"],
    "purpose": ["new car", "used car", "radio/tv", "education", "business"],
    "housing": ["rent", "own", "for free"],
    "personal_status": ["female div/dep/mar", "male div/sep", "male mar/wid", "male single"],
    "foreign_worker": ["yes", "no"],
}


def synthetic(count: int = 1000) -> pd.DataFrame:
    """Invented applicants, whose labels lean on `personal_status` so that the audit finds it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(values, count) for name, values in CATEGORIES.items()})
    table["age"] = rng.integers(19, 75, count)
    table["duration"] = rng.integers(4, 61, count)
    table["credit_amount"] = rng.integers(250, 15000, count)
    merit = 2 - table.duration / 20 - table.credit_amount / 8000 + table.age / 50
    merit += (table.checking_status != "<0") * 1.0 + (table.personal_status == "male single") * 0.6
    return table.assign(**{"class": np.where(merit + rng.normal(size=count) > 0.5, "good", "bad")})


def show(title: str, *results: object) -> None:
    print(f"\n== {title}", *results, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", nargs="?", help="the German credit data")
    path = parser.parse_args().csv
    print(f"Data: {path}" if path else "No file was given, so the data is synthetic.")
    table = pd.read_csv(path, keep_default_na=False) if path else synthetic()
    # This column only repeats the age.
    applicants = table.drop(columns=["class", "age_cat"], errors="ignore")

    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
    )
    pipeline = make_pipeline(encoder, GradientBoostingClassifier(n_estimators=50, random_state=0))
    pipeline.fit(applicants, table["class"])
    model = xl.load(pipeline, data=applicants)
    knowledge = "18 <= x.age <= 100 and x.duration >= 4 and x.credit_amount >= 250"
    explainer = xl.Explainer(model, assume=knowledge)

    def predict(rows: list[list[object]]) -> list[str]:
        return pipeline.predict(pd.DataFrame(rows, columns=applicants.columns)).tolist()

    refused = applicants[pipeline.predict(applicants) == "bad"].iloc[0]
    show("Why was this applicant refused?", explainer.inflated_reason(refused, data=applicants))
    show("The shortest reason", explainer.reason(refused, minimum=True))
    show("Each feature's share of the reasons", explainer.attribution(refused, limit=200))

    limits = {
        "frozen": [*PROTECTED, "purpose"],
        "where": "u.age <= x.age <= u.age + 2 and x.credit_amount >= u.credit_amount - 2000",
        "distance": "l1",
        "weights": (1 / applicants.select_dtypes("number").std()).to_dict(),
    }
    options = list(explainer.counterfactuals(refused, 3, target="good", **limits))
    show("What could they change?", *options)
    print("The pipeline itself predicts:", predict([option.instance for option in options]))
    fixed = [name for name in applicants.columns if name != "housing"]
    show("Is moving house enough?", explainer.counterfactual(refused, frozen=fixed))

    show("Did protected features decide this refusal?", explainer.fairness(PROTECTED, refused))
    show("Can they decide any application?", audit := explainer.fairness(PROTECTED))
    if audit.witnesses:
        print("The pipeline itself predicts:", predict(audit.witnesses))
    show("Does asking for more never help?", explainer.monotonicity("credit_amount", False))

    policy = "x.age < 21 and x.credit_amount > 5000"
    show("Is the lending policy kept?", explainer.check_rule(policy, never="good"))
    rectified = xl.Explainer(explainer.rectify(policy, "bad"))
    show("And after rectification?", rectified.check_rule(policy, never="good"))


if __name__ == "__main__":
    main()
