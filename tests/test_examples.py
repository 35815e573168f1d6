"""The credit example runs, and its Pipeline confirms what it prints."""

import json
import runpy
import sys
from pathlib import Path


def test_credit(monkeypatch, capsys, tmp_path):
    report = tmp_path / "review.html"
    monkeypatch.setattr(sys, "argv", ["credit.py", "--trees", "15", "--report", str(report)])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "credit.py"), run_name="__main__")
    printed = capsys.readouterr().out
    risks = json.loads(printed.partition("own risks:")[2].splitlines()[0])
    assert risks and max(risks) <= 0.4
    assert "years_employed can reveal what is protected" in printed
    assert "decline where the probability is above 0.4" in report.read_text(encoding="utf-8")
