"""What only a real process shows: signals, pipes, locales and hash seeds."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.cli.samples import BITS
from xailogic.comparison.generators import random_model, random_rows
from xailogic.features.feature import Feature
from xailogic.models.model import altered


def write_work(count, **shape):
    model = random_model("rf", **shape)
    model.save("forest.json")
    np.savetxt("many.csv", random_rows(model, count), fmt="%d", delimiter=",")


@pytest.mark.parametrize(("jobs", "number"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
def test_an_interrupted_batch_keeps_its_rows(start, xailogic, jobs, number):
    write_work(3000)
    words = "explain forest.json many.csv --solver clingo -o out.jsonl"
    process, output = start(f"{words} --jobs {jobs}"), Path("out.jsonl")
    while process.poll() is None and not (output.exists() and output.read_text().count("\n") > 2):
        time.sleep(0.01)
    os.killpg(process.pid, number)
    # The pipes reach their end only when every worker has ended too.
    assert process.communicate(timeout=60) == (b"", b"xailogic: interrupted\n")
    assert process.returncode == 128 + number
    before = output.read_text().splitlines()
    last = max(json.loads(line)["row_number"] for line in before) + 2
    assert 2 < len(before) < 3000
    assert xailogic(f"{words} --resume --rows 0-{last}").status == 0
    after = output.read_text().splitlines()
    assert [json.loads(line)["row_number"] for line in after] == list(range(last + 1))
    assert set(before) <= set(after)


@pytest.mark.parametrize(
    "words",
    ["explain forest.json many.csv -j 2 -o out.jsonl", "bench forest.json reason --random 3000"],
)
def test_a_killed_command_leaves_no_process(start, words):
    write_work(3000)
    process = start(f"{words} --solver pysat:glucose4")
    # Glucose runs in a worker's own worker.
    while not any(child.children() for child in psutil.Process(process.pid).children()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.kill()
    # The pipes reach their end only when every worker has ended too.
    assert process.communicate(timeout=60) == (b"", b"")


def test_ctrl_c_inside_a_finaliser_still_interrupts():
    code = """
import signal, time, xailogic.cli as cli
class Finalised:
    def __del__(self): signal.raise_signal(signal.SIGINT)
cli.run = lambda arguments: bool(Finalised()) and time.sleep(30)
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"xailogic: interrupted\n")


def test_a_closed_pipe_ends_quietly(start):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("info bits.json", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_line(start):
    with open("/dev/full", "w") as full:
        process = start("map", stdout=full)
        _, error = process.communicate()
    assert process.returncode == 2
    assert error.endswith(b"No space left on device\n") and error.count(b"\n") == 1


def test_any_name_prints_in_an_ascii_locale(start):
    names = ["größe", "名前", "a\x1b[2Jb", "two\nlines"]
    altered(BITS, features=tuple(Feature(name, "boolean") for name in names)).save("named.json")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    process = start("info named.json", env=locale)
    out, err = process.communicate()
    assert (process.returncode, err) == (0, b"")
    for escaped in (r"gr\xf6\xdfe", r"\u540d\u524d", r"a\x1b[2Jb", r"two\nlines"):
        assert escaped in out.decode("ascii")


def test_the_output_is_the_same_for_any_hash_seed_and_number_of_jobs(start):
    words = "explain mixed.json rows.csv --json --exclude member --jobs"
    runs = [start(f"{words} {n}", env={"PYTHONHASHSEED": str(n)}) for n in (1, 2)]
    first, second = (
        [json.loads(line) | {"seconds": 0} for line in run.communicate()[0].splitlines()]
        for run in runs
    )
    assert first == second and len(first) == 4


def test_help_loads_no_heavy_library():
    code = "import sys, xailogic.cli as c; c.run(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "click" in loaded
    assert not {"numpy", "clingo", "z3", "pysat", "lark", "joblib", "tqdm"} & set(loaded)
