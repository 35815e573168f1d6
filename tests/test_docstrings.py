"""Every public call has a valid numpydoc docstring, and every example in a docstring runs."""

import doctest
import inspect
import pkgutil
from importlib import import_module

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import xailogic as xl

OTHER_CALLS = [
    "xailogic.batch.Run",
    "xailogic.certificates.verify.verify",
    "xailogic.examples.loan_applicants",
    "xailogic.examples.loan_model",
    "xailogic.formats.tables.read_table",
    "xailogic.models.families.majority",
    "xailogic.models.families.parity",
    "xailogic.translations.equivalence.smtlib",
]
# The summary starts on the first line, and the extended summary and "See Also" are optional.
WAIVED = {"GL01", "GL02", "ES01", "SA01"}
FOR_EXTENDERS = (xl.Question, xl.Scope)
"""Their methods serve those who add a kind of question, and need no example."""


def public_calls():
    found = {f"xailogic.{name}": getattr(xl, name) for name in xl.__all__}
    found |= {name: pkgutil.resolve_name(name) for name in OTHER_CALLS}
    for path, value in list(found.items()):
        if inspect.isclass(value) and value not in FOR_EXTENDERS:
            for name, member in vars(value).items():
                is_call = inspect.isfunction(getattr(member, "__func__", member))
                if is_call and not name.startswith("_"):
                    found[f"{path}.{name}"] = getattr(value, name)
    return found


CALLS = public_calls()


def is_only_returned(value):
    """Users read these and never call them, so their docstrings list attributes."""
    returned = (
        xl.Result,
        xl.CheckedClaim,
        xl.ClassRule,
        xl.PrincipalReason,
        xl.Scope,
        xl.Status,
        xl.Batch,
        xl.Certificate,
    )
    return inspect.isclass(value) and (
        issubclass(value, (*returned, Exception)) or value is xl.Model
    )


@pytest.mark.parametrize("path", CALLS)
def test_a_public_call_is_documented(path):
    value = CALLS[path]
    waived = WAIVED | ({"PR01", "EX01"} if is_only_returned(value) else set())
    if inspect.isclass(value):
        waived |= {"SS05"}  # A class's summary describes it, and need not start with a verb.
    errors = validate(path)["errors"]
    assert [message for code, message in errors if code not in waived] == []


@pytest.mark.parametrize("name", [name for name in xl.__all__ if name.endswith("Result")])
def test_each_field_of_a_result_is_documented(name):
    result = getattr(xl, name)
    listed = NumpyDocString(inspect.getdoc(result))["Attributes"]
    documented = {part.strip() for entry in listed for part in entry.name.split(",")}
    assert set(inspect.get_annotations(result)) - {"KINDS"} <= documented


def modules_with_examples():
    for module in pkgutil.walk_packages(xl.__path__[:1], "xailogic."):
        spec = module.module_finder.find_spec(module.name)
        if spec.origin.endswith(".py") and ">>> " in spec.loader.get_source(module.name):
            yield module.name


@pytest.mark.parametrize("name", ["xailogic", *modules_with_examples()])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(import_module(name), optionflags=flags)
    assert attempted and not failed


def incomplete(row, limit):
    """Do something.

    Parameters
    ----------
    row : list
        A row.
    """


def test_a_docstring_that_leaves_out_a_parameter_is_caught(monkeypatch):
    monkeypatch.setattr(xl, "incomplete", incomplete, raising=False)
    assert "PR01" in dict(validate("xailogic.incomplete")["errors"])
