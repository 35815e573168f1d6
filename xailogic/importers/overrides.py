"""Refuse an estimator whose predictions run code that its library did not write.

An importer reads an estimator's fitted attributes, and assumes that the library's own methods
turn them into predictions. A subclass that replaces one of those methods can do anything, such as
treat one age specially, and no finite test could show that it does not. A subclass that only
changes how the estimator is fitted, scored or printed is harmless, and loads.
"""

import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from xailogic.errors import ModelError

_LIBRARIES = {
    *("sklearn", "xgboost", "lightgbm", "catboost", "onnx"),
    *("imblearn", "interpret", "optbinning", "category_encoders"),
}
"""The packages whose ways of predicting the importers know, and test."""
_ENTRY_POINTS = (
    *("predict", "predict_proba", "decision_function", "transform", "inplace_predict"),
    *("__getattribute__", "_get_response_method", "_raw_predict_init"),
)
"""The methods through which users, wrappers and importers get an estimator's outputs."""
_HARMLESS = {
    *("fit", "fit_transform", "partial_fit", "get_params", "set_params"),
    *("get_feature_names_out", "get_support", "_get_support_mask", "_more_tags"),
}
"""Methods that predicting may mention, but that only describe what was fitted."""


def library_classes(estimator: Any) -> list[type]:
    """List the estimator's class and its bases, nearest first, that a known library defines."""
    return [kind for kind in type(estimator).__mro__ if _package(kind.__module__) in _LIBRARIES]


def require_no_overrides(*estimators: Any) -> None:
    """Raise a ModelError if one of these objects or their classes replaces how it predicts."""
    for kind in dict.fromkeys(map(type, estimators)):
        if name := _overridden_on_class(kind):
            raise _refusal(f"the class {kind.__module__}.{kind.__name__} overrides {name}")
    for estimator in estimators:
        attributes, kind = getattr(estimator, "__dict__", {}), estimator.__class__
        for name in sorted(attributes.keys() & _predicting_methods(kind)):
            if callable(attributes[name]) and not _is_library_method(estimator, name):
                raise _refusal(f"this {type(estimator).__name__} has a {name} of its own")


def _refusal(finding: str) -> ModelError:
    """Return the error for an estimator, given a clause that says what it overrides."""
    return ModelError(
        f"{finding}, so it may predict otherwise than its library does, in ways that no test could"
        " rule out. Fit the library's own class, with any preparation of the rows as steps of a"
        " Pipeline, and any threshold in above= or a FixedThresholdClassifier"
    )


def _overridden_on_class(kind: type) -> str | None:
    """Name a predicting method that a subclass defines, or that was patched into a library."""
    methods = _predicting_methods(kind)
    for base in kind.__mro__:
        if _is_trusted(base.__module__):
            patched = (name for name in _ENTRY_POINTS if _is_patched(vars(base).get(name)))
            overridden = methods.intersection(patched)
        else:
            overridden = methods.intersection(vars(base))
        if overridden:
            return min(overridden, key=lambda name: (name not in _ENTRY_POINTS, name))
    return None


def _is_patched(method: Any) -> bool:
    # A function's globals tell where it was written, even if `functools.wraps` disguises it.
    return isinstance(method, FunctionType) and not _is_trusted(method.__globals__["__name__"])


def _is_library_method(estimator: Any, name: str) -> bool:
    """Tell whether an attribute is just the class's own method, bound to this estimator."""
    method = vars(estimator)[name]
    is_bound = getattr(method, "__self__", None) is estimator
    return is_bound and method.__func__ is getattr(type(estimator), name, None)


@lru_cache(maxsize=256)
def _predicting_methods(kind: type) -> frozenset[str]:
    """Find the methods and properties that a class's library code can call when it predicts.

    This follows the names that each method's code mentions, starting from the entry points. It
    finds nothing for a class that inherits no way to predict, which is refused for that reason.
    """
    bases = [base for base in kind.__mro__ if _package(base.__module__) in _LIBRARIES]

    def definitions(name: str) -> list[CodeType]:
        return [code for base in bases for code in _code_of(vars(base).get(name))]

    if not any(name in vars(base) for base in bases for name in _ENTRY_POINTS):
        return frozenset()
    reached, waiting = set(_ENTRY_POINTS), list(_ENTRY_POINTS)
    while waiting:
        mentioned = {name for code in definitions(waiting.pop()) for name in _names_in(code)}
        # A trailing underscore marks a fitted attribute, or one of Python's special methods.
        new = {n for n in mentioned - reached - _HARMLESS if not n.endswith("_") and definitions(n)}
        reached |= new
        waiting += new
    return frozenset(reached)


def _code_of(attribute: Any) -> Iterator[CodeType]:
    """Yield the code of a method or a property, and that of any function which it decorates."""
    if isinstance(attribute, property):
        attribute = attribute.fget
    for function in (attribute, inspect.unwrap(attribute)):
        if isinstance(function, FunctionType):
            yield function.__code__


def _names_in(code: CodeType) -> Iterator[str]:
    """Yield the attribute names that some code mentions, also in its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_trusted(module: str) -> bool:
    """Tell whether a module is a known library's or Python's, or is a library's compiled part."""
    package = _package(module)
    return package.lstrip("_") in _LIBRARIES or package in sys.stdlib_module_names


def _package(module: str) -> str:
    return module.partition(".")[0]
