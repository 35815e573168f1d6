"""No counter ends the caller's process, and none is limited in the size of its count."""

import os
import signal
import subprocess
import sys

import pytest

from xailogic.counting import TooHard, ganak
from xailogic.counting.bdd_counts import count_assignments
from xailogic.counting.effort import BRIEF
from xailogic.counting.isolation import count_in_worker
from xailogic.models.semantics.boolean_circuit import TRUE, BooleanCircuit
from xailogic.solvers.deadline import NEVER
from xailogic.solvers.export import to_cnf

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
import xailogic as xl
from xailogic.counting import Wanted, count_instances
from xailogic.models.families import majority

model = majority(7)
print({count_instances(model.inner.space, [Wanted(model, {1})]) for _ in range(20)})
print(xl.translate(model, "dnf", verify=False).size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_diagrams_are_built_under_a_cap_on_address_space():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", CAPPED], text=True, env=environment)
    # It needs three of seven inputs: 99 of the 128 rows, and 35 terms of three literals.
    assert output.split() == ["{99}", "105"]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_counter_that_dies_only_gives_up():
    with pytest.raises(TooHard, match="died"):
        count_in_worker(signal.raise_signal, signal.SIGKILL, deadline=NEVER)


def test_a_diagram_counts_past_4300_digits():
    unread_inputs = range(2, 15_002)
    assert count_assignments(BooleanCircuit(), TRUE, unread_inputs, NEVER, BRIEF) == 2**15_000


@pytest.mark.skipif(not ganak.is_installed(), reason="pyganak is not installed")
def test_ganak_counts_past_4300_digits():
    formula = to_cnf("{ a(1..15000) }.")
    assert ganak.count_models(formula, formula.atoms.values(), NEVER) == 2**15_000
