import pytest

import xailogic as xl

MODEL = xl.BMP([([[1, 1, -1, 0]], [1])])
"""Positive when at least two of x0, x1 and not x2 hold."""

PROPERTIES = """
assume = "x.x2 = 0  % a comment"

[[property]]
name = "blind to x3"
kind = "fairness"
features = ["x3"]

[[property]]
kind = "fairness"
features = "x0"
row = { x0 = 0, x1 = 0, x2 = 0, x3 = 1 }

[[property]]
kind = "monotonicity"
feature = "x0"
increasing = false

[[property]]
kind = "rule"
when = "x.x0 = 1"
never = 0

[[property]]
kind = "robustness"
row = [1, 1, 0, 0]
radius = 1
distance = "l0"

[[property]]
kind = "query"
text = "AllPos(u)"
let = { u = "1___" }
"""


def audit(tmp_path, text, **settings):
    (tmp_path / "audit.toml").write_text(text)
    return xl.Explainer(MODEL, **settings).audit(tmp_path / "audit.toml")


def test_a_file_of_properties_runs_under_its_own_knowledge(tmp_path):
    results = audit(tmp_path, PROPERTIES)
    assert [result.holds for result in results] == [True, False, False, True, True, True]
    assert [result.details["property"] for result in results[:2]] == ["blind to x3", "property 2"]
    plain = audit(tmp_path, PROPERTIES.split("\n", 2)[2])
    assert [result.holds for result in plain] == [True, False, False, False, True, False]
    fair = PROPERTIES.split("[[property]]\nkind")[0].replace('["x3"]', '["x0"]')
    assert not audit(tmp_path, fair)[0].holds
    assert audit(tmp_path, fair, assume="x.x1 = 1 or x.x2 = 1")[0].holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at least one"),
        ("[property]", "at least one"),
        ("[[property", "is not TOML"),
        ("[[properties]]", "not 'properties'"),
        ("assume = 1\n[[property]]", "assume must be text"),
        ('[[property]]\nkind = "fair"', "needs a kind"),
        ('[[property]]\nkind = "fairness"', "needs the key 'features'"),
        ('[[property]]\nkind = "rule"\nthan = 1', "has the key 'than'"),
        ('[[property]]\nkind = "rule"\nthen = 7', "'property 1': the model has no class 7"),
        ('[[property]]\nkind = "monotonicity"\nfeature = 0\nincreasing = "no"', "true or false"),
        ('[[property]]\nkind = "robustness"\nrow = [1]\nradius = 1', "has 1 values"),
        ('[[property]]\nkind = "query"\ntext = "AllPos(x)"', "x has no value"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    with pytest.raises(xl.XailogicError, match=message):
        audit(tmp_path, text)


def test_a_mistake_in_a_late_property_stops_the_audit_before_it_starts(tmp_path):
    from xailogic.audits import read_audit, run_audit

    (tmp_path / "late.toml").write_text(PROPERTIES + '[[property]]\nkind="fairness"\nfeatures="y"')
    with pytest.raises(xl.QueryError, match="no feature 'y'"):
        next(run_audit(xl.Explainer(MODEL).workspace, read_audit(tmp_path / "late.toml"), 60))
