"""Small models over a grid of whole numbers, on which every change can be tried."""

import pickle
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl

NAMES = ["age", "income", "debt", "amount", "term"]
GRID = pd.DataFrame(product(range(5), repeat=len(NAMES)), columns=NAMES)
DATA = GRID.sample(400, random_state=0).reset_index(drop=True)
SCORE = DATA @ [0.6, 1, -1, -0.7, 0.3] - 0.6 * (DATA.income - 2) ** 2 + 0.2 * DATA.age * DATA.term
CUTOFF = 0.4321
KINDS = ["boosted", "tree", "logistic", "regressor", "linear regressor", "three classes"]


class Applicants:
    """A fitted source, with its own predictions for the whole grid."""

    def __init__(self, kind):
        boosting = {"n_estimators": 12, "learning_rate": 0.4, "random_state": 0}
        source, y = {
            "boosted": (GradientBoostingClassifier(**boosting), SCORE > 0),
            "tree": (DecisionTreeClassifier(max_depth=6, random_state=0), SCORE > 0),
            "logistic": (LogisticRegression(), SCORE > 0),
            "regressor": (GradientBoostingRegressor(**boosting), SCORE),
            "linear regressor": (LinearRegression(), SCORE),
            "three classes": (GradientBoostingClassifier(**boosting), np.digitize(SCORE, [-1, 1])),
        }[kind]
        self.source, self.is_regressor = source.fit(DATA, y), "regressor" in kind
        self.options = {"above": CUTOFF} if self.is_regressor else {}
        self.labels = self.classes(GRID.to_numpy())

    def classes(self, rows):
        predicted = self.source.predict(pd.DataFrame(rows, columns=NAMES))
        return (predicted > CUTOFF if self.is_regressor else predicted).astype(int)

    def explainer(self, **settings):
        return xl.Explainer(self.source, data=DATA, **settings)

    def refused(self, count):
        return DATA[self.classes(DATA) == 0].to_numpy()[:count].tolist()

    def plans(self, row, actions=None):
        """List the instances of the grid that have another class than 0, and obey some actions."""
        plans = GRID.to_numpy()[self.labels != 0]
        return plans[obeys(plans, row, actions or {})]


applicants = cache(Applicants)


def obeys(instance, row, actions):
    signs = {"fixed": (0,), "up": (0, 1), "down": (0, -1)}
    moves = dict(zip(NAMES, np.sign(np.subtract(instance, row)).T, strict=True))
    return np.all(
        [np.isin(moves[name], signs.get(actions.get(name), (-1, 0, 1))) for name in NAMES], axis=0
    )


def changed_units(instance, row, groups=None):
    owner = {name: group for group, names in (groups or {}).items() for name in names}
    changed = (name for name, new, old in zip(NAMES, instance, row, strict=True) if new != old)
    return frozenset(owner.get(name, name) for name in changed)


def minimal(sets):
    sets = set(sets)
    return {own for own in sets if not any(other < own for other in sets)}


def hitting_sets(sets, units):
    every = (frozenset(c) for size in range(len(units) + 1) for c in combinations(units, size))
    return minimal(own for own in every if all(own & other for other in sets))


def unpickled(explainer):
    return pickle.loads(pickle.dumps(explainer))
