"""The package works from a wheel, away from the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import xailogic as xl

ROOT = Path(__file__).parent.parent
DEMO = [str(ROOT / "examples" / "demo" / name) for name in ("model.json", "rows.csv")]


def call(*arguments, **settings):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_installed_wheel_explains_a_row(tmp_path):
    call("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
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
        return {path.relative_to(package) for path in found if path.suffix != ".pyc"}

    assert files(home / "xailogic") == files(ROOT / "xailogic")
    # Without the site module, an editable install of the checkout is not on the path.
    path = os.pathsep.join([str(home), sysconfig.get_path("purelib")])
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    arguments = ["explain", *DEMO, "--rows", "1", "--solver", "clingo", "--json"]
    result = json.loads(call("-S", home / "bin" / "xailogic", *arguments, **away))
    assert tuple(result["features"]) == xl.Explainer(DEMO[0]).reason(result["row"]).features
