"""The package works from a wheel, away from the checkout, and without links or a C compiler."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import xailogic as xl

ROOT = Path(__file__).parent.parent
DEMO = [str(ROOT / "examples" / "demo" / name) for name in ("model.json", "rows.csv")]
BUILT = (".pyc", ".so", ".pyd")
LINKS = ("solvers", "encodings")


def call(*arguments, **settings):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def checkout(tmp_path):
    """As git leaves it on Windows: each symbolic link is a file that names its target."""
    folder = tmp_path / "checkout"
    for name in ("xailogic", "solvers", "encodings"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(*LINKS, "*.pyc"))
    for name in LINKS:
        (folder / "xailogic" / name).write_text(f"../{name}")
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, folder)
    return folder


def explained(command, home, folder):
    # Without the site module, an editable install of the checkout is not on the path.
    path = os.pathsep.join([str(home), sysconfig.get_path("purelib")])
    arguments = ["explain", *DEMO, "--rows", "1", "--json"]
    done = call("-S", *command, *arguments, cwd=folder, env=os.environ | {"PYTHONPATH": path})
    result = json.loads(done.stdout)
    assert tuple(result["features"]) == xl.Explainer(DEMO[0]).reason(result["row"]).features
    return result["solver"], done.stderr


def test_a_checkout_without_links_runs(checkout, tmp_path):
    command = ["-m", "xailogic"]
    assert explained(command, checkout, tmp_path) == ("branch-and-bound", "")
    with (checkout / "xailogic/kernel/search.py").open("a") as source:
        source.write("# Changed.\n")
    solver, said = explained(command, checkout, tmp_path)
    assert solver == "clingo" and "compiled from other source" in said


@pytest.mark.parametrize("compiler", [True, False])
@pytest.mark.slow
def test_an_installed_wheel_explains_a_row(compiler, checkout, tmp_path):
    tools = os.environ | ({} if compiler else {"CC": "no-such-compiler"})
    arguments = ["build", "--target", "wheel", "--directory", tmp_path]
    call("-m", "hatchling", *arguments, cwd=checkout, env=tools)
    (wheel,) = tmp_path.glob("*.whl")
    home = tmp_path / "installed"
    offline = ["--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check"]
    call("-m", "pip", "install", *offline, "--target", home, wheel)
    assert sorted(path.name.partition("-")[0] for path in home.iterdir()) == [
        "bin",
        *["xailogic"] * 2,
    ]

    def files(package):
        folders = [package, package / "solvers", package / "encodings"]
        found = (path for folder in folders for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(package) for path in found if path.suffix not in BUILT}

    assert files(home / "xailogic") == files(ROOT / "xailogic")
    solver, said = explained([home / "bin" / "xailogic"], home, tmp_path)
    if compiler:
        assert (solver, said) == ("branch-and-bound", "") and "-cp311-abi3-" in wheel.name
    else:
        assert solver == "clingo" and wheel.name.endswith("-any.whl")
        assert said.count("\n") == 1 and "install a C compiler" in said
