"""Whether answers are right, by exact search and by the training library's own `predict()`."""

import pickle
import time

import numpy as np

import xailogic as xl
from benchmarks.peers.adapters.xailogic import ask
from benchmarks.peers.tasks import OPTIMISING
from xailogic.backends.oracle import Empty, Region
from xailogic.solvers import Deadline, OutOfTime

RIGHT, UNCHECKED = "right", "unchecked"
_SECONDS = 60
"""For checking one answer."""
_CLINGO_SECONDS = 1.5
_CLINGO_NODES = 8_000
"""Past this size, grounding alone takes longer than the second opinion may."""


def _mask(features):
    return sum(1 << feature for feature in set(features))


def _moved(row, case, cells):
    """The row, with the least changes that put it in these cells."""
    least, most = (ends[case.space.offsets[:-1] + cells] for ends in case.space.exact)
    return np.where(cells == case.cells, row, np.clip(row, least, most))


class Checker:
    """Judges every tool's answers about one model."""

    def __init__(self, path):
        trained = pickle.loads(path.read_bytes())
        self.estimator, self.rows, self.labels = map(trained.get, ("estimator", "rows", "labels"))
        self.explainer = xl.Explainer(xl.load(self.estimator))

    def judge(self, task, answers):
        """Each answer's time and verdict, with its cost and the rounding that the cost may hold."""
        judged, points, owners = [], [], []
        for index, answer in enumerate(answers):
            try:
                verdict, witnesses = self._examine(index, answer)
            except OutOfTime:
                verdict, witnesses = UNCHECKED, []
            points += witnesses
            owners += [index] * len(witnesses)
            judged.append(
                {"seconds": answer["seconds"], "proved": answer["proved"], "verdict": verdict}
                | self._cost(task, index, answer)
            )
        classes = self.estimator.predict(np.array(points)) if points else []
        for index, label in zip(owners, classes, strict=True):
            if label == self.labels[index]:
                judged[index]["verdict"] = "predict() does not change"
        return judged

    def _examine(self, index, answer):
        """A verdict, which stands if `predict()` gives another class to each of some points."""
        if answer["instance"] is not None:
            return RIGHT, [answer["instance"]]
        row, deadline = self.rows[index], Deadline.after(_SECONDS)
        case = self.explainer.workspace.case(row)

        def escape(kept):
            found = case.oracle.find(Region(case.cells, kept), case.others, deadline)
            if isinstance(found, Empty):
                return None
            return _moved(row, case, found.cells)

        if answer["changes"] is not None:
            point = escape(case.everything & ~_mask(answer["changes"]))
            return ("cannot change the class", []) if point is None else (RIGHT, [point])
        if not answer["reasons"]:
            return "no answer", []
        if len(set(map(_mask, answer["reasons"]))) < len(answer["reasons"]):
            return "repeats a reason", []
        points = []
        for reason in answer["reasons"]:
            kept = _mask(reason)
            if escape(kept) is not None:
                return "not sufficient", []
            for feature in reason if answer["proved"] else ():
                if (point := escape(kept & ~(1 << feature))) is None:
                    return "not minimal", []
                others = [other for other in reason if other != feature]
                point[others] = row[others]
                points.append(point)
        return RIGHT, points

    def _cost(self, task, index, answer):
        if answer["instance"] is None:
            if answer["changes"] is not None:
                return {"cost": len(answer["changes"])}
            reasons = answer["reasons"] or [()]
            return {"cost": len(reasons if task == "reasons" else reasons[0])}
        row, instance = self.rows[index], np.array(answer["instance"], dtype=float)
        changed = instance != row
        if task == "l0":
            return {"cost": int(changed.sum())}
        # Tools step over a threshold by different amounts, up to a float32 or two.
        steps = np.spacing(np.abs(instance[changed]).astype(np.float32))
        return {"cost": np.abs(instance - row).sum(), "slack": float((2 * steps + 1e-6).sum())}

    def second_opinion(self, task, answers, judged):
        """On how many first rows clingo is quick to agree. A row where it does not is marked."""
        if len(self.explainer.model.inner.body.trees.test) > _CLINGO_NODES:
            return 0
        ends, agreed = time.process_time() + _CLINGO_SECONDS, 0
        with xl.Explainer(self.explainer.model, "clingo", 2 * _CLINGO_SECONDS) as clingo:
            for index, (answer, ours) in enumerate(zip(answers, judged, strict=True)):
                if time.process_time() > ends:
                    break
                try:
                    agrees = self._agrees(clingo, task, index, answer, ours)
                except OutOfTime:
                    break
                agreed += agrees
                if not agrees:
                    ours["verdict"] = "clingo disagrees"
        return agreed

    def _agrees(self, clingo, task, index, answer, ours):
        if task in OPTIMISING:
            theirs = ask(clingo, task, self.rows[index])
            if not theirs.proved:
                raise OutOfTime
            cost = self._cost(task, index, theirs._asdict())["cost"]
            return bool(abs(cost - ours["cost"]) <= ours.get("slack", 0))
        case, deadline = clingo.workspace.case(self.rows[index]), Deadline.after(clingo.time_limit)
        regions = (Region(case.cells, _mask(reason)) for reason in answer["reasons"])
        return all(isinstance(case.oracle.find(r, case.others, deadline), Empty) for r in regions)
