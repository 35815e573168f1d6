"""The credit example runs, and its Pipeline confirms what it prints."""

import runpy
import sys
from pathlib import Path


def test_credit(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["credit.py"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "credit.py"), run_name="__main__")
    printed = capsys.readouterr().out
    recourse, audit = (line for line in printed.splitlines() if "pipeline itself" in line)
    assert "'good'" in recourse
    assert "'bad'" not in recourse
    assert "'good'" in audit
    assert "'bad'" in audit
    assert "is proved" in printed.partition("And after rectification?")[2]
