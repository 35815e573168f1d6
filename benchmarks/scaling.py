"""Processor seconds for each feature, from Python and as a command, at two sizes.

    python -m benchmarks.scaling [WORD ...] [--python] [--scales 1,10] [--time-limit 20]

The usual size is 100 trees of depth 4, a population of 2,000 rows, one tree of 200 leaves, a linear
model of 30 features and a program of 2,000 facts. The large size has ten times each. From Python
the model is loaded but its explainer is new; a command is a whole process. A ! marks work that was
not finished.
"""

import argparse
import contextlib
import pickle
import shlex
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import xailogic as xl
from benchmarks.commands import measure
from benchmarks.tables import synthetic

POLICY, CEILING = "x.n1 > 60 and x.n2 > 1", "x.n4 <= 1.2 * u.n4"
PROGRAM = "instance(x). :- not subsumed(x, u). :- seen(N, F), N < 5, not defined(x, F). #show.\n"
OWN_REASON = "min x: SR(u, x) and (x.n1 = _ or x.n2 = _) by subset"
OWN_CHANGE = "min x: Full(x) and not Same(u, x) and x.n1 = u.n1 by distance(u)"
BOTH_CHANGE = "min x: Full(x) and not Same(u, x) and not old.Same(u, x) by distance(u)"
EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
ACTIONS, GROUPS = {"n0": "up", "n1": "fixed", "n2": "down"}, {"three": ["n3", "n4", "n5"]}


class Setting:
    """The models and rows of one size, which are also files in the working folder."""

    def __init__(self, scale: int, time_limit: float) -> None:
        self.time_limit, (rows, labels) = time_limit, synthetic("loans")
        self.data, labels = rows[: 2000 * scale], labels[: 2000 * scale]
        self.rows, self.many = self.data[:3], self.data[: 50 * scale]

        def unfitted(depth: int, kind: type = XGBClassifier, **options: Any) -> Any:
            trees = {"n_estimators": 100 * scale, "learning_rate": 0.1 / scale, "max_depth": depth}
            return kind(enable_categorical=True, n_jobs=1, **trees, **options)

        def booster(depth: int, **options: Any) -> xl.Model:
            return xl.load(unfitted(depth, **options).fit(self.data, labels), data=self.data)

        self.model, self.rival = booster(4), booster(3)
        self.monotone = booster(4, monotone_constraints={"n1": 1})
        self.regressor = booster(4, kind=XGBRegressor)
        self.numbers = self.data.select_dtypes("number").fillna(0)
        self.pipeline = Pipeline([("pca", PCA(8)), ("trees", unfitted(4))])
        Path("pipeline.pkl").write_bytes(pickle.dumps(self.pipeline.fit(self.numbers, labels)))
        wide, classes = make_classification(2000, 30 * scale, n_informative=15, random_state=0)
        self.wide = pd.DataFrame(wide.round(3)).add_prefix("f")
        linear = make_pipeline(StandardScaler(), LogisticRegression()).fit(self.wide, classes)
        self.linear, self.applicants = xl.load(linear, data=self.wide), self.wide[:50]
        tree = DecisionTreeClassifier(max_leaf_nodes=200 * scale, random_state=0)
        self.tree = xl.load(tree.fit(self.numbers, labels))
        self.program = PROGRAM + "".join(f"seen({n},{n % 12}).\n" for n in range(2000 * scale))
        for name in ("model", "rival", "monotone", "regressor", "linear", "tree"):
            getattr(self, name).save(f"{name}.json")
        for name in ("data", "rows", "many", "numbers", "wide", "applicants"):
            getattr(self, name).to_csv(f"{name}.csv", index=False)
        Path("program.lp").write_text(self.program)

    def on(self, model: xl.Model, solver: str = "auto", **options: Any) -> xl.Explainer:
        return xl.Explainer(model, solver, self.time_limit, **options)

    def informed(self, **options: Any) -> xl.Explainer:
        return self.on(self.model, data=self.data, **options)

    @property
    def row(self) -> Any:
        return self.numbers.iloc[0]


Item = tuple[Callable[[Setting], Any], str]
"""The call, and the command that does the same."""


def flags(options: dict[str, Any]) -> str:
    return "".join(f" --{name} {shlex.quote(str(value))}" for name, value in options.items())


def about_rows(kind: str, files: str = "model rows data", **options: Any) -> Item:
    """Ask about some rows. `files` names the model, the rows and the population in `Setting`."""
    model, rows, data = files.split()

    def work(s: Setting) -> xl.Batch:
        explainer = s.on(getattr(s, model), data=getattr(s, data))
        return explainer.explain_many(getattr(s, rows), kind, **options)

    return work, f"explain {model}.json {rows}.csv --data {data}.csv --kind {kind}{flags(options)}"


def own_query(text: str, with_rival: bool = False) -> Item:
    def work(s: Setting) -> xl.Result:
        others = {"old": s.rival} if with_rival else {}
        return s.on(s.model).query(text, u=s.rows.iloc[0], **others)

    rival = " --let old=rival.json" if with_rival else ""
    return work, f"query model.json '{text}' --let u=rows.csv:0{rival}"


def own_program(name: str) -> Item:
    path = EXAMPLES / "queries" / f"{name}.lp"
    return (
        lambda s: s.on(s.model).run(path, u=s.rows.iloc[0]),
        f"query model.json {shlex.quote(str(path))} --let u=rows.csv:0",
    )


def after_pca(s: Setting) -> xl.Batch:
    model = xl.load(s.pipeline, data=s.numbers, after="pca")
    return s.on(model, data=s.numbers).explain_many(s.numbers[:3], "reason")


def whole_report(s: Setting) -> str:
    explainer = s.informed()
    letters = explainer.explain_many(s.data[:200], "principal-reasons")
    return xl.html_report(explainer, [explainer.fairness(["c12"]), letters])


def on_solver(solver: str) -> Item:
    return (
        lambda s: s.on(s.tree, solver).query("MinimumSR(u, x)", u=s.row),
        f"query tree.json 'MinimumSR(u, x)' --let u=numbers.csv:0 --solver {shlex.quote(solver)}",
    )


def certified(kind: str) -> Item:
    def work(s: Setting) -> xl.Result:
        explainer = s.on(s.model)
        xl.certify(explainer, explainer.explain_many(s.rows, kind), s.time_limit).save("proof.json")
        return xl.check("proof.json")

    return work, f"explain model.json rows.csv --kind {kind} --certificate proof.json"


AUDIT = "audit model.json --data data.csv"
LINEAR, REGRESSOR = "linear applicants wide", "regressor rows data"
LEAF_GATES = EXAMPLES / "translations" / "gate_per_leaf.lp"
ITEMS: dict[str, Item] = {
    "reason": about_rows("reason"),
    "widest rule": about_rows("inflated-reason"),
    "principal reasons": about_rows("principal-reasons"),
    "probable reason": about_rows("probable-reason"),
    "fewest changes": about_rows("counterfactual"),
    "nearest in L1": about_rows("counterfactual", distance="l1"),
    "linear where": about_rows("counterfactual", distance="l1", where=CEILING),
    "margin": about_rows("counterfactual", margin=0.05),
    "diverse": about_rows("counterfactuals", limit=3),
    "actions": (
        lambda s: s.informed(actions=ACTIONS).explain_many(s.rows, "counterfactual", distance="l1"),
        "explain model.json rows.csv --data data.csv --kind counterfactual --distance l1"
        " --actions n0=up,n1=fixed,n2=down",
    ),
    "groups": (
        lambda s: s.informed(groups=GROUPS).explain_many(s.rows, "reason"),
        "explain model.json rows.csv --data data.csv --kind reason --feature-group three=n3,n4,n5",
    ),
    "linear model: reason": about_rows("reason", LINEAR),
    "linear model: widest rule": about_rows("inflated-reason", LINEAR),
    "linear model: principal reasons": about_rows("principal-reasons", LINEAR),
    "linear model: nearest in L1": about_rows("counterfactual", LINEAR, distance="l1"),
    "linear model: monotonicity": (
        lambda s: s.on(s.linear, data=s.wide).monotonicity("f0"),
        "audit linear.json --data wide.csv --increasing f0",
    ),
    "regressor: reason": about_rows("reason", REGRESSOR),
    "regressor: fewest changes": about_rows("counterfactual", REGRESSOR),
    "regressor: output range": (
        lambda s: s.on(s.regressor).output_range(POLICY),
        f"audit regressor.json --output-range --when '{POLICY}'",
    ),
    "after PCA": (
        after_pca,
        "explain pipeline.pkl numbers.csv --trust-pickle --after pca --data numbers.csv"
        " --rows 0-2 --kind reason",
    ),
    "proved rules": (lambda s: s.informed().rules(1), "rules model.json data.csv --class 1"),
    "rules with exceptions": (
        lambda s: s.informed().rules(1, precision=0.95),
        "rules model.json data.csv --class 1 --precision 0.95",
    ),
    "whole report": (whole_report, "report model.json data.csv --fair c12 -o report.html"),
    "summary and report": (
        lambda s: xl.html_report(s.model, s.on(s.model).explain_many(s.many, "necessary")),
        "explain model.json many.csv --kind necessary --html report.html",
    ),
    "fairness": (lambda s: s.informed().fairness(["c12"]), f"{AUDIT} --fair c12"),
    "fairness with a gap": (
        lambda s: s.informed().fairness(["c12"], gap=0.3),
        f"{AUDIT} --fair c12 --gap 0.3",
    ),
    "monotonicity refuted": (lambda s: s.informed().monotonicity("n1"), f"{AUDIT} --increasing n1"),
    "monotonicity proved": (
        lambda s: s.on(s.monotone).monotonicity("n1"),
        "audit monotone.json --increasing n1",
    ),
    "rule": (
        lambda s: s.informed().check_rule(POLICY, then=1),
        f"{AUDIT} --when '{POLICY}' --then 1",
    ),
    "dependence": (lambda s: s.on(s.model).dependence(), "audit model.json --dependence"),
    "rectify": (
        lambda s: s.on(s.model).rectify(POLICY, 1),
        f"rectify model.json --when '{POLICY}' --then 1 -o rectified.json",
    ),
    "equivalence": (
        lambda s: xl.equivalent(s.model, s.rival, s.time_limit, data=s.data),
        "equiv model.json rival.json --data data.csv",
    ),
    "two models": (
        lambda s: s.on(s.model).query("Full(x) and Pos(x) and old.Neg(x)", old=s.rival),
        "query model.json 'Full(x) and Pos(x) and old.Neg(x)' --let old=rival.json",
    ),
    "own query: reason": own_query(OWN_REASON),
    "own query: fewest changes": own_query(OWN_CHANGE),
    "own query: two models": own_query(BOTH_CHANGE, with_rival=True),
    "own program: preferred reason": own_program("preferred_reason"),
    "own program: contrast": own_program("contrastive_explanation"),
    "count": (
        lambda s: s.on(s.tree).count("Full(x) and Pos(x)"),
        "query tree.json 'Full(x) and Pos(x)' --count",
    ),
    **{f"optimum on {name}": on_solver(name) for name in ("clingo", "z3", "pysat", "all")},
    "program": (
        lambda s: s.on(s.tree).run(s.program, u=s.row),
        "query tree.json program.lp --let u=numbers.csv:0",
    ),
    "export": (
        lambda s: s.on(s.model).compile("MinimumSR(u, x)", "lp", u=s.rows.iloc[0]),
        "compile model.json 'MinimumSR(u, x)' --let u=rows.csv:0 -o query.lp",
    ),
    "translate a tree": (
        lambda s: xl.translate(s.tree, "cnf", time_limit=s.time_limit),
        "translate tree.json --to cnf -o formula.json",
    ),
    "translate a sum": (
        lambda s: xl.translate(s.model, "bt", exact_sums=True, time_limit=s.time_limit),
        "translate model.json --to bt --exact-sums -o boosted.json",
    ),
    "translate by own rules": (
        lambda s: xl.translate(
            s.model, "th", exact_sums=True, rules=LEAF_GATES, time_limit=s.time_limit
        ),
        f"translate model.json --to th --exact-sums --rules {shlex.quote(str(LEAF_GATES))}"
        " -o circuit.json",
    ),
    **{f"certified {kind}": certified(kind) for kind in ("reason", "counterfactual")},
    "certified monotonicity": (
        lambda s: xl.check(xl.certify(s.monotone, s.on(s.monotone).monotonicity("n1"))),
        "audit monotone.json --increasing n1 --certificate proof.json",
    ),
}


def processor() -> float:
    """Seconds so far, with those of workers."""
    own = psutil.Process()
    workers = sum(sum(child.cpu_times()[:2]) for child in own.children())
    return time.process_time() + sum(own.cpu_times()[2:4]) + workers


def is_final(answer: Any) -> bool:
    if isinstance(answer, xl.Batch):
        return not answer.errors and all(result.final for result in answer)
    return not isinstance(answer, xl.Result) or answer.final


def from_python(setting: Setting, work: Callable[[Setting], Any]) -> str:
    started, final = processor(), False
    with contextlib.suppress(xl.Undecided):
        final = is_final(work(setting))
    return f"{processor() - started:8.2f}{' ' if final else '!'}"


def as_command(setting: Setting, command: str) -> str:
    usage = measure(f"{command} --time-limit {setting.time_limit}")
    return f"{usage.processor:8.2f}{' ' if usage.status < 2 else '!'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="Time only the items with one of these words.")
    parser.add_argument("--python", action="store_true", help="Leave out the commands.")
    parser.add_argument("--scales", default="1,10", help="The multiples of the usual size.")
    parser.add_argument("--time-limit", type=float, default=20)
    given = parser.parse_args()
    names = [name for name in ITEMS if any(word in name for word in given.words or [""])]
    for scale in map(int, given.scales.split(",")):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            setting = Setting(scale, given.time_limit)
            print(f"\n{f'{scale} times the size':32}  Python  Command")
            for name in names:
                work, command = ITEMS[name]
                times = from_python(setting, work)
                times += "" if given.python else as_command(setting, command)
                print(f"{name:32}{times}", flush=True)


if __name__ == "__main__":
    main()
