"""Settings that every test shares."""

import os
import signal

import pytest

# Set before any numerical library loads: the suite runs in parallel processes.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(autouse=True, scope="session")
def _hears_ctrl_c():
    """A shell starts background jobs with Ctrl-C ignored, and the tests that send it would hang."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
