"""An Explainer and a question that misbehave on chosen rows, for workers to import."""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from xailogic.explainer import Explainer
from xailogic.questions import Question

FATAL = [1] * 6
LATE = [0] * 6


class Unreliable(Explainer):
    """Its process dies on `FATAL`. Each result says which Explainer gave it."""

    identity = None

    def reason(self, row, gate=None):
        """With `gate`, a path, the row `LATE` waits until that file has a line."""
        if list(row) == FATAL:
            os.kill(os.getpid(), signal.SIGKILL)
        while gate and list(row) == LATE and not (Path(gate).exists() and Path(gate).read_bytes()):
            time.sleep(0.01)
        self.identity = self.identity or uuid4().hex
        return replace(super().reason(row), details={"explainer": self.identity})


class Flawed(Question):
    """On clingo it dies on `FATAL`, hangs on `LATE`, and otherwise claims a wrong optimum."""

    def ask(self, explainer, row=None):
        result = super().ask(explainer, row)
        if explainer.solver != "clingo":
            return result
        if list(row) == FATAL:
            os.kill(os.getpid(), signal.SIGKILL)
        if list(row) == LATE:
            signal.pause()
        return replace(result, cost=result.cost + 1, bound=result.cost + 1)
