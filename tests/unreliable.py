"""An Explainer and a question that misbehave on chosen rows, for workers to import."""

import os
import signal
import time
from dataclasses import replace
from uuid import uuid4

from xailogic.explainer import Explainer
from xailogic.questions.reason import MinimumReason

FATAL = [1] * 6
LATE = [0] * 6


class Unreliable(Explainer):
    """Its process dies on `FATAL`. Each result says which Explainer gave it."""

    identity = None

    gate = None
    """A path. The row `LATE` waits until that file has a line."""

    def __reduce__(self):
        return *super().__reduce__(), {"gate": self.gate}

    def ask(self, question, row=None):
        if list(row) == FATAL:
            os.kill(os.getpid(), signal.SIGKILL)
        while (
            self.gate and list(row) == LATE and not (self.gate.exists() and self.gate.read_bytes())
        ):
            time.sleep(0.01)
        self.identity = self.identity or uuid4().hex
        return replace(super().ask(question, row), other_details={"explainer": self.identity})


class Flawed(MinimumReason):
    """On clingo it dies on `FATAL`, hangs on `LATE`, and otherwise claims a wrong optimum."""

    def ask(self, workspace, row, time_limit):
        result = super().ask(workspace, row, time_limit)
        if workspace.solver != "clingo":
            return result
        if list(row) == FATAL:
            os.kill(os.getpid(), signal.SIGKILL)
        if list(row) == LATE:
            signal.pause()
        return replace(result, cost=result.cost + 1, bound=result.cost + 1)
