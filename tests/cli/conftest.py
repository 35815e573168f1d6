import csv
import json
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.cli.samples import BITS, MIXED, ROWS
from xailogic.cli import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with two models and rows for the first."""
    monkeypatch.chdir(tmp_path)
    MIXED.save("mixed.json")
    BITS.save("bits.json")
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([MIXED.inner.columns.names, *ROWS])
    return tmp_path


@pytest.fixture
def xailogic(capsys):
    """Runs a command in this process. The first argument is split at spaces."""

    def call(words, *more):
        status = run([*words.split(), *map(str, more)])
        return Ran(status, *capsys.readouterr())

    return call


@pytest.fixture
def start():
    """Starts a command in a process group of its own, as a shell does."""
    started = []

    def call(words, env=(), **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, "-m", "xailogic", *words.split()]
        environment = os.environ | dict(env)
        started.append(subprocess.Popen(command, env=environment, process_group=0, **streams))
        return started[-1]

    yield call
    for process in started:
        with process:
            process.kill()
