"""Recognise formats and objects that are not supported, and tell the user the way around each.

Each function raises a ModelError if it recognises its argument, and otherwise does nothing.
"""

import re
from collections.abc import Collection
from pathlib import Path

from xailogic.errors import ModelError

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
    for sign, reason in reasons.items():
        if sign in found:
            raise ModelError(reason)
