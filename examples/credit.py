"""A model validator's whole job on a credit model: letters, recourse, audits and a report.

The champion is a logistic regression, and its challenger is XGBoost.

    python examples/credit.py [german.csv] [--report review.html]

The file is the UCI Statlog German credit data (Hans Hofmann), with a header, text categories and
the label, "good" or "bad", in the column `class`. Without it, the example makes synthetic
applicants with some of the same columns.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import xailogic as xl

PROTECTED = ["age", "personal_status", "foreign_worker"]
HISTORY = ["credit_history", "employment", "residence", "num_dependents", "years_employed"]
"""What an applicant cannot change by deciding to."""
REASON_CODES = {
    "Amount or term requested": ["credit_amount", "duration"],
    "Account balances": ["checking_status", "savings_status"],
}
CATEGORIES = {
    "checking_status": ["<0", "0<=X<200", ">=200", "no checking"],
    "savings_status": ["<100", "100<=X<500", "500<=X<1000", ">=1000", "no known savings"],
    "purpose": ["new car", "used car", "radio/tv", "education", "business"],
    "housing": ["rent", "own", "for free"],
    "personal_status": ["female div/dep/mar", "male div/sep", "male mar/wid", "male single"],
    "foreign_worker": ["yes", "no"],
}


def synthetic(count: int = 1000) -> pd.DataFrame:
    """Invented applicants, whose labels lean on their age so that the audit has work to do."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(values, count) for name, values in CATEGORIES.items()})
    table["age"] = rng.integers(19, 75, count)
    table["years_employed"] = ((table.age - 18) * rng.random(count)).astype(int)
    table["duration"] = rng.integers(4, 61, count)
    table["credit_amount"] = rng.integers(250, 15000, count)
    merit = 2 - table.duration / 20 - table.credit_amount / 8000 + table.age / 40
    merit += (table.checking_status != "<0") * 1.0
    return table.assign(**{"class": np.where(merit + rng.normal(size=count) > 0.5, "good", "bad")})


def show(title: str, *results: object) -> None:
    print(f"\n== {title}", *results, sep="\n")


def fitted(applicants: pd.DataFrame, defaulted: pd.Series, classifier: object) -> Pipeline:
    """Fit a Pipeline that is never shown the protected columns."""
    used = applicants.drop(columns=PROTECTED)
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), list(used.select_dtypes(exclude="number"))),
        (StandardScaler(), list(used.select_dtypes("number"))),
    )
    return make_pipeline(columns, classifier).fit(applicants, defaulted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", nargs="?", help="the German credit data")
    parser.add_argument("--trees", type=int, default=300, help="the size of the challenger")
    parser.add_argument("--report", type=Path, help="write the review as one HTML page")
    given = parser.parse_args()
    print(f"Data: {given.csv}" if given.csv else "No file was given, so the data is synthetic.")
    table = pd.read_csv(given.csv, keep_default_na=False) if given.csv else synthetic()
    # This column only repeats the age.
    applicants = table.drop(columns=["class", "age_cat"], errors="ignore")
    defaulted = (table["class"] == "bad").astype(int)

    pipeline = fitted(applicants, defaulted, LogisticRegression())
    decision = {"data": applicants, "above": 0.4, "classes": ["approve", "decline"]}
    model = xl.load(pipeline, **decision)
    explainer = xl.Explainer(model, data=applicants)

    def risks(rows: list[list[object]]) -> list[float]:
        chances = pipeline.predict_proba(pd.DataFrame(rows, columns=applicants.columns))[:, 1]
        return [round(chance, 6) for chance in chances.tolist()]

    declined = applicants[model.predict(applicants) == "decline"]
    applicant = declined.iloc[0]
    show("The decline letter", explainer.principal_reasons(applicant, groups=REASON_CODES))
    show("The rule that declined them", explainer.inflated_reason(applicant))

    options = list(
        explainer.counterfactuals(
            applicant,
            frozen=[name for name in PROTECTED + HISTORY if name in applicants],
            where="x.credit_amount >= 0.5 * u.credit_amount",
        )
    )
    show("What they could change, and still borrow half", *options)
    print("The pipeline's own risks:", risks([option.instance for option in options]))

    letters = explainer.explain_many(declined, "principal-reasons")
    show("What all the letters name", letters.summary().head(5))
    show("The same by personal status", letters.summary("personal_status").groupby(level=0).head(2))

    policy = "x.duration > 36 and x.credit_amount > 10000"
    audits = [
        ("Do protected features decide?", explainer.fairness(PROTECTED)),
        ("Does asking for more never help?", explainer.monotonicity("credit_amount")),
        ("Is the lending policy kept?", explainer.check_rule(policy, never="approve")),
    ]
    for title, audit in audits:
        show(title, audit)

    booster = XGBClassifier(n_estimators=given.trees, max_depth=4, learning_rate=10 / given.trees)
    challenger = xl.load(fitted(applicants, defaulted, booster), **decision)
    show("Where does the challenger differ?", xl.equivalent(model, challenger, data=applicants))
    rival = xl.Explainer(challenger, data=applicants)
    show(
        "Does asking for more never help with the challenger?", rival.monotonicity("credit_amount")
    )

    if given.report:
        entries = [*audits, *((row.label, row.answer) for row in letters.rows)]
        given.report.write_text(xl.html_report(model, entries, "Model review"), encoding="utf-8")


if __name__ == "__main__":
    main()
