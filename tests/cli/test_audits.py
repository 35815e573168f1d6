from pathlib import Path

import pytest

import xailogic as xl
from tests.cli.samples import TRUTH
from xailogic.models.families import majority

FILE = """
assume = "x.x0 = 1"

[[property]]
name = "one more vote is enough"
kind = "rule"
when = "x.x1 = 1"
then = 1
"""


@pytest.fixture(autouse=True)
def votes(folder):
    """Class 1 when at least two of five features are 1."""
    majority(5).save("votes.json")
    Path("votes.csv").write_text("1,1,1,1,0\n1,1,0,0,0\n")
    Path("audit.toml").write_text(FILE)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("audit.toml", 0),
        ("--increasing x0,x1", 0),
        ("--decreasing x0", 1),
        ("--fair x0", 1),
        ("--when x.x1=1 --then 1", 1),
        ("--when x.x1=1 --when x.x2=1 --never 0", 0),
        ("--when x.x1=1 --then 1 --assume x.x4=1", 0),
        ("--robust votes.csv --radius 2 --distance l0 --rows 0", 0),
        ("--robust votes.csv --radius 2 --distance l0", 1),
        ("audit.toml --fair x3", 1),
        ("--dependence", 0),
        ("--increasing x0 --time-limit 0 --solver clingo", 3),
        ("--robust votes.csv", 2),
    ],
)
def test_the_status_is_the_verdict(xailogic, words, status):
    assert xailogic(f"audit votes.json {words}").status == status


def test_a_refutation_has_true_witnesses(xailogic):
    (record,) = xailogic("audit bits.json --fair x1,x2 --json").records
    first, second = record["witnesses"]
    assert (first[0], first[3]) == (second[0], second[3])
    assert TRUTH[tuple(first)] != TRUTH[tuple(second)]


def test_an_audit_is_counted_reported_and_certified(xailogic):
    ran = xailogic("audit votes.json audit.toml --fair x3 --html a.html --certificate a.json")
    assert (
        ran.out.startswith("PROVED one more vote is enough: ")
        and "REFUTED no direct effect of x3" in ran.out
    )
    assert ran.out.endswith("1 proved, 1 refuted, 0 undecided.\n")
    assert "one more vote is enough" in Path("a.html").read_text() and "2 claims" in ran.err
    assert xailogic("check a.json").status == 0


def test_a_rectified_model_changes_only_under_the_rule(xailogic):
    assert (
        xailogic("rectify bits.json --when x.x0=1 --when x.x1=0 --then 0 -o new.json").status == 0
    )
    wanted = [0 if row[:2] == (1, 0) else label for row, label in TRUTH.items()]
    assert list(xl.load("new.json").predict(list(TRUTH))) == wanted != list(TRUTH.values())


def test_a_rule_that_no_instance_meets_fails_the_audit(xailogic):
    ran = xailogic("audit votes.json --then 1 --when", "x.x0 = 1 and x.x0 = 0")
    assert ran.status == 1 and ran.out.startswith("VACUOUS rule")
