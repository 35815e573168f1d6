"""Choose the importer for an object or a file. An importer's module is loaded only when needed."""

import gzip
import io
import json
import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from xailogic.errors import LimitError, ModelError
from xailogic.files import LARGEST_FILE, content_of
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported
from xailogic.importers.mlflow_folders import DESCRIPTOR, model_file
from xailogic.importers.overrides import require_no_overrides
from xailogic.importers.releases import require_scikit_learn
from xailogic.importers.unsupported import refuse_content, refuse_keys, refuse_named, refuse_wrapper

_BY_LIBRARY = {
    "sklearn": "sklearn_models",
    "xgboost": "xgboost_models",
    "lightgbm": "lightgbm_models",
    "catboost": "catboost_models",
    "onnx": "onnx_trees",
    "statsmodels": "linear_models",
}
"""The module whose `read_object` imports an object, by the package that defines its class."""
_BY_KEY = {
    "learner": "xgboost_models",
    "features_info": "catboost_models",
    "nodes": "foil_trees",
}
"""The module whose `read_document` imports a JSON object, by a key that the object has."""
_BY_START = {
    rb"\{[LlIiU#]": "xgboost_models",
    rb"(\xef\xbb\xbf)?tree\r?\n": "lightgbm_models",
    rb"CBM1": "catboost_models",
    rb"\x08[\x01-\x1f][\x12-\x42]": "onnx_trees",
    rb"PK\x03\x04": "skops_files",
}
"""The module whose `read_bytes` imports a file, by a pattern for the file's first bytes."""
_BY_SUFFIX = {
    ".lp": "facts",
    **dict.fromkeys([".cnf", ".dnf", ".dimacs"], "dimacs"),
    **dict.fromkeys([".nnf", ".ddnnf"], "nnf"),
}
"""The module of `xailogic.formats` whose `read` parses a logical model, by the file's suffix."""
_PICKLES = {".pkl", ".pickle", ".joblib", ".sav"}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""The errors that an importer raises when its input is not what the format promises."""


def _importer(module: str, name: str) -> Callable[..., Imported]:
    """Load an importer's module, and return its function of this name."""
    function: Callable[..., Imported] = getattr(import_module(f"xailogic.importers.{module}"), name)
    if module != "xgboost_models":
        return function
    return lambda source, context: _with_gblinear_finished(function(source, context), context)


def _with_gblinear_finished(found: Imported, context: Context) -> Imported:
    """Treat a booster that turned out to be linear as every other linear model is treated."""
    if found.model.inner.body.has_cells:
        return found
    return _importer("linear_models", "imported")(found.model, found.source, context)


def import_object(source: Any, context: Context) -> Imported:
    """Import a fitted object, by the library that defines its class or its nearest base class."""
    refuse_wrapper(source)
    for kind in type(source).__mro__:
        refuse_named([kind.__name__, kind.__module__.partition(".")[0]])
        if module := _BY_LIBRARY.get(kind.__module__.partition(".")[0]):
            require_no_overrides(source)
            try:
                return _importer(module, "read_object")(source, context)
            except _DAMAGE as error:
                raise ModelError(
                    f"this {type(source).__name__} is damaged, or from a release that is not"
                    f" supported: {_cause(error)}"
                ) from error
    raise ModelError(
        f"{type(source).__name__} is not a supported model; give a fitted estimator or a path"
    )


def import_text(text: str, context: Context) -> Imported:
    """Import the text that LightGBM's `model_to_string` returns."""
    with _blaming("the LightGBM model string"):
        return _importer("lightgbm_models", "read_bytes")(text.encode(), context)


def import_file(path: Path, context: Context) -> Imported:
    """Import a model file, which may be gzipped, or an MLflow folder."""
    if path.name == DESCRIPTOR or os.path.isdir(path):
        with _blaming(path):
            path, model_class = model_file(path if os.path.isdir(path) else path.parent)
        context = replace(context, model_class=model_class)
    content = content_of(path, ModelError)
    with _blaming(path):
        if content.startswith(b"\x1f\x8b"):
            inner = Path(re.sub(r"(?i)\.gz(ip)?$", "", path.name))
            return _import_content(inner, _gunzipped(content), context)
        return _import_content(path, content, context)


def pickled_object(path: Path, trusted: bool) -> Any:
    """Return the object in a pickle or joblib file, or in an MLflow folder that holds one."""
    if path.name == DESCRIPTOR or os.path.isdir(path):
        with _blaming(path):
            path, _ = model_file(path if os.path.isdir(path) else path.parent)
    content = content_of(path, ModelError)
    with _blaming(path):
        content = _gunzipped(content) if content.startswith(b"\x1f\x8b") else content
        if not (content.startswith(b"\x80") or _PICKLES & {s.lower() for s in path.suffixes}):
            raise ModelError("after= needs a Pipeline, as an object or in a pickle or joblib file")
        return _unpickled(content, trusted)


@contextmanager
def _blaming(what: object) -> Iterator[None]:
    """Put the name of a file into any error from reading it, and make that a ModelError."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{what}: {error}") from None
    except _DAMAGE as error:
        raise ModelError(f"{what} is damaged: {_cause(error)}") from error


def _gunzipped(content: bytes) -> bytes:
    """Unpack a gzipped file, unless its content is past the limit on the size of files."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            # Seeking unpacks without keeping, so a file past the limit takes no memory.
            if file.seek(LARGEST_FILE + 1) > LARGEST_FILE:
                raise LimitError("the gzipped file unpacks to more than the limit of 1 GiB")
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(error) from None


def _cause(error: Exception) -> str:
    """Return the first line of an error's message, in words that can follow a colon."""
    line = str(error).strip().partition("\n")[0][:200]
    return f"it has no {line}" if isinstance(error, KeyError) else line


def _import_content(path: Path, content: bytes, context: Context) -> Imported:
    """Import a file's bytes, whose format is told by the suffix, the first bytes or the keys."""
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        reader = import_module(f"xailogic.formats.{_BY_SUFFIX[suffix]}")
        return Imported(reader.read(content.decode("utf-8-sig")))
    for start, module in _BY_START.items():
        if re.match(start, content):
            return _importer(module, "read_bytes")(content, context)
    if suffix in _PICKLES or content.startswith(b"\x80") or _PICKLES & set(path.suffixes):
        return import_object(_unpickled(content, context.trusted), context)
    if not content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        refuse_content(content)
        if suffix != ".json":
            raise ModelError("this is not a model in any supported format")
    document = json.loads(content)
    keys = document if isinstance(document, dict) else {}
    if keys.get("format") == "xailogic-model":
        return Imported(import_module("xailogic.formats.saved").read(document))
    for key, module in _BY_KEY.items():
        if key in keys:
            return _importer(module, "read_document")(document, context)
    refuse_keys(keys)
    raise ModelError("this JSON is not a supported model; save it with the library's save_model")


def _unpickled(content: bytes, trusted: bool) -> Any:
    """Read a pickle or joblib file, if the user trusts it."""
    if not trusted:
        raise ModelError(
            "a pickle or joblib file runs code when it is read; if you trust it, pass"
            " trust_pickle=True or --trust-pickle"
        )
    import joblib

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return joblib.load(io.BytesIO(content))
        except Exception as error:
            raise ModelError(f"it cannot be unpickled: {_cause(error)}") from None
        finally:
            # scikit-learn tells of the release that pickled an estimator only in a warning.
            for warning in caught:
                if version := getattr(warning.message, "original_sklearn_version", None):
                    require_scikit_learn(version)
