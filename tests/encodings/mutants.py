"""Mutation testing: delete each rule of `encodings/` in turn, and ask again with `solver="all"`.

Every answer must then be the same as with the rule, or an error. `make mutate` runs this module;
arguments choose files, as in `python -m tests.encodings.mutants trees.lp`.
"""

import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from clingo import ast

from tests.encodings.scenarios import SCENARIOS
from xailogic.questions.question import same
from xailogic.solvers import isolate, rules

FOLDER = Path(__file__).parents[2] / "encodings"


class Mutant(NamedTuple):
    file: str
    line: int
    rule: str
    text: str
    """The file without the rule."""

    def __str__(self):
        return f"{self.file}:{self.line} {self.rule}"


def mutants(file):
    statements = []
    ast.parse_string((FOLDER / file).read_text(encoding="utf-8"), statements.append)
    kept = [s for s in statements if s.ast_type is not ast.ASTType.Comment][1:]
    return [
        Mutant(
            file,
            rule.location.begin.line,
            str(rule),
            "\n".join(str(s) for s in kept if s is not rule),
        )
        for rule in kept
        if rule.ast_type is ast.ASTType.Rule
    ]


def _read_rules_from(folder):
    rules._FOLDER = folder
    rules.rules.cache_clear()


@contextmanager
def installed(mutant):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(FOLDER, Path(scratch, "encodings"))
        (copy / mutant.file).write_text(mutant.text, encoding="utf-8")
        try:
            yield lambda: _everywhere(copy)
        finally:
            _everywhere(FOLDER)


def _everywhere(folder):
    """In the worker too, where a translation's rules may run."""
    _read_rules_from(folder)
    isolate.run(_read_rules_from, folder)


@cache
def _truth(scenario):
    answers = [trial.answer() for trial in scenario()]
    assert None not in answers, "time ran out on the true rules"
    return answers


def outcomes(mutant):
    """Each question's name, with "right", "error", "unfinished" or "WRONG"."""
    prepared = [(scenario(), _truth(scenario)) for scenario in SCENARIOS[mutant.file]]
    found = []
    with installed(mutant) as mutate:
        for trials, truths in prepared:
            for trial, truth in zip(trials, truths, strict=True):
                mutate()
                try:
                    answer = trial.answer()
                except Exception:
                    found.append((trial.name, "error"))
                else:
                    verdict = "right" if answer is not None and same(answer, truth) else "WRONG"
                    found.append((trial.name, "unfinished" if answer is None else verdict))
    return found


def main(files):
    total, idle = Counter(), False
    for file in files or SCENARIOS:
        tally = Counter()
        for mutant in mutants(file):
            found = outcomes(mutant)
            verdicts = {verdict for _, verdict in found}
            tally[next(v for v in ("WRONG", "error", "unfinished", "right") if v in verdicts)] += 1
            if wrong := [name for name, verdict in found if verdict == "WRONG"]:
                print(f"WRONG without {mutant}\n    {wrong[0]}")
        print(f"{file}: {dict(tally)}", flush=True)
        if not tally["error"]:
            print(f"No question depends on {file}: give it a better scenario.")
            idle = True
        total += tally
    print(f"{total.total()} mutants: {dict(total)}")
    return int(idle or bool(total["WRONG"]))


if __name__ == "__main__":
    # The worker must be able to import what it is sent.
    from tests.encodings import mutants as module

    sys.exit(module.main(sys.argv[1:]))
