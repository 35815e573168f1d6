"""What users saved with a release opens whole. `write.py` made each folder with that release."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import xailogic as xl

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/labels.json"))
MODELS = [
    pytest.param(folder, name, labels, id=f"{folder.name}-{name}")
    for folder in FOLDERS
    for name, labels in json.loads((folder / "labels.json").read_text()).items()
]
CERTIFICATES = [path for folder in FOLDERS for path in sorted(folder.glob("*.certificate.json"))]

each_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@pytest.mark.parametrize("suffix", ["json", "lp"])
@pytest.mark.parametrize(("folder", "name", "labels"), MODELS)
def test_a_model_predicts_as_it_did(folder, name, labels, suffix):
    model = xl.load(folder / f"{name}.{suffix}")
    assert model.predict(pd.read_csv(folder / f"{name}.csv")).tolist() == labels


@each_release
def test_a_result_keeps_every_field(folder):
    for line in (folder / "results.jsonl").read_text().splitlines():
        saved = json.loads(line)["saved"]
        again = xl.Result.from_dict(saved).to_dict()
        assert {key: again[key] for key in saved} == saved | {"format": again["format"]}


@pytest.mark.parametrize("path", CERTIFICATES, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_a_certificate_still_checks(path):
    verdict = xl.check(path, model=path.with_name(path.name.split(".")[0] + ".json"))
    assert verdict.holds, verdict.summary


@each_release
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("reasons", "reason", {}),
        ("changes", "counterfactual", {"distance": "l1", "frozen": ["age"]}),
    ],
)
def test_a_batch_resumes_with_nothing_lost(folder, name, kind, options, suffix, tmp_path):
    saved = folder / f"batch-{name}.{suffix}"
    output = shutil.copy(saved, tmp_path)
    ex = xl.Explainer(folder / "xgboost.json")
    ex.explain_many(folder / "xgboost.csv", kind, output=output, resume=True, **options)
    assert Path(output).read_text() == saved.read_text()
