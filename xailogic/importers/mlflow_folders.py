"""Find the model in a folder that MLflow saved, by reading the folder's `MLmodel` file."""

from pathlib import Path
from typing import Any

from xailogic.errors import ModelError
from xailogic.files import content_of
from xailogic.importers.imported import library
from xailogic.importers.unsupported import refuse_folder, refuse_named

DESCRIPTOR = "MLmodel"
_FLAVORS = {
    "sklearn": "pickled_model",
    **dict.fromkeys(["xgboost", "lightgbm", "catboost", "onnx"], "data"),
}
"""For each supported flavor, the setting that names its file."""
_XGBOOST_CLASSES = ("Booster", "Classifier", "Regressor")


def model_file(folder: Path) -> tuple[Path, str | None]:
    """Return the path of a folder's model file, and for XGBoost the class that MLflow loads it as.

    None of the folder's code is run, and no package is installed.
    """
    if not (folder / DESCRIPTOR).is_file():
        refuse_folder(folder)
        raise ModelError(f"this folder has no {DESCRIPTOR} file, so it is not an MLflow model")
    yaml = library("yaml", "reading an MLflow folder, with the extra xailogic[mlflow],")
    try:
        flavors = yaml.safe_load(content_of(folder / DESCRIPTOR, ModelError))["flavors"]
    except yaml.YAMLError as error:
        raise ValueError(f"its {DESCRIPTOR} is not YAML: {error}") from None
    for flavor, setting in _FLAVORS.items():
        if flavor in flavors:
            name = Path(flavors[flavor][setting])
            if name.anchor or ".." in name.parts:
                raise ModelError(f"its {DESCRIPTOR} names a file outside the folder")
            return folder / name, _model_class(flavor, flavors[flavor])
    refuse_named(flavors)
    raise ModelError(
        f"MLflow's flavor {', '.join(flavors)} is not supported, since its code may predict in any"
        f" way; log the model itself with one of {', '.join(_FLAVORS)}"
    )


def _model_class(flavor: str, settings: dict[str, Any]) -> str | None:
    """Return the name of the class of an XGBoost model, which decides how its file predicts."""
    if flavor != "xgboost":
        return None
    qualified = str(settings.get("model_class", "xgboost.core.Booster"))
    name = qualified.rpartition(".")[2]
    if not (qualified.startswith("xgboost.") and name.endswith(_XGBOOST_CLASSES)):
        raise ModelError(
            f"its model_class {qualified!r:.80} is not XGBoost's own booster, classifier or"
            " regressor, and may predict in any way; load the model with MLflow, and pass that"
            " object"
        )
    return name
