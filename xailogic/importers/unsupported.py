"""Recognise formats and objects that are not supported, and tell the user the way around each.

Each function raises a ModelError if it recognises its argument, and otherwise does nothing.
"""

import re
from collections.abc import Collection
from pathlib import Path

from xailogic.errors import ModelError
from xailogic.importers.overrides import library_classes

_PMML = "PMML is not supported; load the model that it was exported from, or export that to ONNX"
_SPARK = (
    "Spark ML models are not supported; convert the trees to ONNX with onnxmltools, or for"
    " XGBoost or LightGBM on Spark, save the native booster"
)
_H2O = (
    "H2O models are not supported; convert a GBM's MOJO to ONNX with onnxmltools, or fit the model"
    " with XGBoost or LightGBM themselves"
)
_CV_BOOSTER = (
    "LightGBM's CVBooster is not supported, since it gives one prediction for each fold; load one"
    " of its boosters, or train on all the data for its best_iteration"
)
_DUMP = "{}'s dump_model leaves out what is needed to predict; save the model with save_model"

_BY_START = {
    rb"(?s)(\xef\xbb\xbf)?\s*<.{0,4000}?<?(\w+:)?PMML\b": _PMML,
    rb"(?s)(binf|.{100,200}(gbtree|dart|gblinear))": (
        "XGBoost's old binary format is not supported; save it again with XGBoost 1.6 to 3.0:"
        " xgboost.Booster(model_file=OLD).save_model('new.json')"
    ),
    rb'booster\[0\]|\s*\[\s*\{\s*"nodeid"': _DUMP.format("XGBoost"),
    rb"(?s).{257}ustar": "this is a tar archive; unpack it, and give the model inside",
    rb"(?s).{0,4000}?(hex\.genmodel|hex\.tree\.)": _H2O,
}
_BY_KEY = {"boosters": _CV_BOOSTER, "tree_info": _DUMP.format("LightGBM"), "sparkVersion": _SPARK}
_BY_MEMBER = {"model.ini": _H2O, "bundle.json": _SPARK, "metadata/part-00000": _SPARK}
_BY_NAME = {
    "CVBooster": _CV_BOOSTER,
    **dict.fromkeys(["pypmml", "sklearn_pmml_model", "pmml"], _PMML),
    **dict.fromkeys(["pyspark", "spark", "mleap"], _SPARK),
    "h2o": _H2O,
    "PyFuncModel": "an MLflow PyFuncModel is not supported; give its folder, or get_raw_model()",
}
_FLAML = (
    "prepares each row with code of its own, which may rename, drop and recode columns, before the"
    " model inside sees it. Load that model, {}, which takes the prepared columns"
)
_WRAPPERS = {
    "flaml.AutoML": _FLAML.format("automl.model.estimator"),
    "flaml.BaseEstimator": _FLAML.format("its attribute estimator"),
    "fairlearn.ExponentiatedGradient": (
        "draws one of its predictors_ at random for each row, so a row has no one prediction."
        " Each of those predictors can be loaded alone"
    ),
    "fairlearn.GridSearch": (
        "only wraps the model that predicts. Load that one, search.predictors_[search.best_idx_]"
    ),
    "fairlearn.ThresholdOptimizer": (
        "takes a sensitive feature beside the row, and draws between that group's thresholds at"
        " random, so a row has no one prediction. Load its estimator_, with a threshold as above="
    ),
}
"""Why each wrapper is refused, by its package and the name of its class."""


def refuse_wrapper(source: object) -> None:
    """Refuse an object whose own code, and not that of a known library, runs a model inside it."""
    name = type(source).__name__
    for kind in type(source).__mro__:
        if cause := _WRAPPERS.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}"):
            raise ModelError(f"{name} is not supported, because it {cause}")
    if not hasattr(type(source), "predict") or any(map(_predicts, library_classes(source))):
        return
    parts = getattr(source, "__dict__", {})
    inner = [key for key, part in parts.items() if _predicts(type(part))]
    if inner:
        # A fitted attribute, which ends in an underscore, comes before an unfitted template.
        key = max(inner, key=lambda key: key.endswith("_"))
        raise ModelError(
            f"{name} is not supported, because its own predict may do anything with the"
            f" {type(parts[key]).__name__} inside it. Load that model, its attribute {key}"
        )


def _predicts(kind: type) -> bool:
    return hasattr(kind, "predict")


def refuse_named(names: Collection[str]) -> None:
    """Refuse a source by the name of its class, its library or its MLflow flavor."""
    _refuse(_BY_NAME, names)


def refuse_keys(keys: Collection[str]) -> None:
    """Refuse a JSON object by its keys."""
    _refuse(_BY_KEY, keys)


def refuse_members(names: Collection[str]) -> None:
    """Refuse an archive by the names of the files in it."""
    _refuse(_BY_MEMBER, names)


def refuse_folder(folder: Path) -> None:
    """Refuse a folder by the names of the files in it."""
    refuse_members([name for name in _BY_MEMBER if (folder / name).exists()])


def refuse_content(content: bytes) -> None:
    """Refuse a file by its first bytes."""
    _refuse(_BY_START, [start for start in _BY_START if re.match(start, content)])


def _refuse(reasons: dict[str, str] | dict[bytes, str], found: Collection[object]) -> None:
    """Raise a ModelError with the reason for the first of the known signs that was found."""
    for sign, reason in reasons.items():
        if sign in found:
            raise ModelError(reason)
