"""`translate`: build a model in another language, and prove that it predicts as its source does."""

import numbers
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from xailogic.errors import LimitError, ModelError, QueryError, Undecided
from xailogic.files import identity, read_text, write_text
from xailogic.models.body import needs_cells
from xailogic.models.model import Model
from xailogic.solvers import isolate
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.constructions.asp_rules import OwnRules
from xailogic.translations.map import LANGUAGES, SIZE_LIMIT, check_language
from xailogic.translations.proofs.miter import Miter
from xailogic.translations.proofs.obligations import SmtProof, obligations_script
from xailogic.translations.rounding.exact_sums import with_exact_sums
from xailogic.translations.stages import Chain, check_equal

T = TypeVar("T")

_EXACT_SUMS = "exact_sums=True (--exact-sums) translates the model as if it summed exactly"
_RULES_MEMORY = 4 << 30
"""By how many bytes a user's rules, which may ground without end, can grow the worker."""


class BuildRequest(NamedTuple):
    """What to translate a model into. The fields are the arguments of `translate`, once checked."""

    to: str
    limit: int = SIZE_LIMIT
    only_class: int | None = None
    rules: OwnRules | None = None


def translate(
    model: Model,
    to: str,
    verify: bool = True,
    exact_sums: bool = False,
    *,
    label: object = None,
    rules: str | os.PathLike[str] | None = None,
    obligations: str | os.PathLike[str] | None = None,
    time_limit: float | None = 60,
    size_limit: int = SIZE_LIMIT,
) -> Model:
    """Translate a model into another language, and prove that it predicts as its source does.

    The result has the same features and labels. The proof covers every row that the model accepts,
    with missing values and unseen categories. Only what was declared in `load` narrows that: a
    feature of whole numbers is compared on whole numbers, and a Boolean one on 0 and 1.

    Parameters
    ----------
    model : Model
        The model to translate, as `load` returns it.
    to : str
        The target language: ``"dt"``, ``"cnf"``, ``"dnf"``, ``"dnnf"``, ``"rf"``, ``"bt"``,
        ``"brt"``, ``"th"``, ``"th-small"``, ``"th-unit"``, ``"bmp"`` or ``"bnn"``.
    verify : bool, default True
        Whether Z3 proves each stage equal to the one before.
    exact_sums : bool, default False
        Whether to translate a trained ensemble as if it added its leaves without rounding.
        Otherwise the call succeeds only once it has proved that rounding never changes the class.
    label : object, optional
        A class to tell from all the rest. The result then has two classes.
    rules : str or path-like, optional
        A file of your own ASP rules, which derive ``to/1`` facts from the model's facts. They
        take the place of the built-in constructions.
    obligations : str or path-like, optional
        A file to write, in SMT-LIB, with the problems that Z3 refuted.
    time_limit : float or None, default 60
        The seconds that building and proving may take together.
    size_limit : int, default 2,000,000
        The most nodes, literals or wires that any stage may have.

    Returns
    -------
    Model
        The translated model.

    Raises
    ------
    Mismatch
        If the result would differ from the source, through wrong rules or through rounding.
    LimitError
        If a stage would pass the size limit.
    Undecided
        If time runs out.
    ModelError
        If the language cannot hold the model's classes, or the model combines several sums.
    QueryError
        If the language is unknown, or an option or the rules are invalid.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> rows = [[20, 1], [20, 5], [60, 1], [60, 5]]
    >>> tree = xl.load(DecisionTreeClassifier().fit(rows, [0, 0, 0, 1]))
    >>> network = xl.translate(tree, "bnn")
    >>> network.language, network.predict(rows).tolist()
    ('bnn', [0, 0, 0, 1])
    """
    deadline = Deadline.after(time_limit)
    check_language(to)
    check_model(model)
    if not isinstance(size_limit, numbers.Integral) or size_limit < 1:
        raise QueryError(f"the size limit must be a positive whole number, not {size_limit!r}")
    only_class = None if label is None else model.inner.class_index(label)
    request = BuildRequest(
        to, int(size_limit), only_class, None if rules is None else _read_rules(rules)
    )
    if obligations is not None:
        _check_obligations_path(obligations, rules, verify)
    floating = model.inner.body.sums_floats
    changed = model.language != to or (floating and exact_sums) or rules or label is not None
    target, script = model, obligations_script([])
    if changed:
        check_translatable(model)
        done = "built and proved" if verify else "built"
        late = f"time ran out before the translation to {to} was {done}"
        work = _translation, model, request, verify, obligations is not None
        target, script = finish(late, deadline, *work, memory=_RULES_MEMORY if rules else None)
    if changed and floating and not exact_sums:
        late = "time ran out looking for an input near a tie, where rounding changes the class"
        finish(f"{late}; {_EXACT_SUMS}", deadline, _check_rounding, model, only_class)
    if obligations is not None:
        write_text(obligations, script)
    return target


def check_model(model: object) -> None:
    """Raise `ModelError` unless this is a loaded `Model`."""
    if not isinstance(model, Model):
        raise ModelError(f"expected a model, not {type(model).__name__}: pass it to xl.load first")


def check_translatable(model: Model) -> None:
    """Raise `ModelError` unless the model has two or more classes and a language of the map."""
    if model.inner.is_regressor:
        raise ModelError("a regressor has no classes to translate: load it with above= or below=")
    if len(model.classes) < 2:
        raise ModelError("the model has only one class, so there is nothing to translate")
    if not model.inner.body.has_cells:
        raise needs_cells("a translation")
    if model.language not in LANGUAGES:
        raise ModelError(f"a {model.language} of several sums is in no language of the map")


def _read_rules(rules: object) -> OwnRules:
    """Read a user's rules from the file that they named."""
    if not isinstance(rules, str | os.PathLike):
        raise QueryError(f"rules must be the path of a file, not a {type(rules).__name__}")
    return OwnRules(str(rules), read_text(Path(rules), QueryError))


def _check_obligations_path(
    path: object, rules: str | os.PathLike[str] | None, verify: bool
) -> None:
    """Refuse to write obligations if there will be none, or if they would overwrite the rules."""
    if not isinstance(path, str | os.PathLike):
        raise QueryError(f"obligations must be the path of a file, not a {type(path).__name__}")
    if not verify:
        raise QueryError("a translation that is not verified has no obligations to write")
    if rules is not None and identity(path) == identity(rules):
        raise QueryError(f"cannot write {path}: it holds the rules")


def finish(
    late: str,
    deadline: Deadline,
    work: Callable[..., T],
    *arguments: object,
    memory: int | None = None,
) -> T:
    """Return `work(*arguments)`, run in the worker so that a deadline or Ctrl-C can end it.

    At the deadline it raises `Undecided`, with `late` as the message.
    """
    try:
        return isolate.run(work, *arguments, deadline=deadline, memory=memory)
    except OutOfTime:
        raise Undecided(f"undecided: {late}") from None


def build(model: Model, request: BuildRequest, verify: bool = True) -> tuple[Model, list[SmtProof]]:
    """Return a translated model, and the proof of each stage if `verify` is true.

    Every stage is built before any is proved, so that a refusal does not wait for a proof.
    """
    to, limit, only_class, rules = request
    chain = Chain(model, limit)
    try:
        if only_class is not None:
            label = model.classes[only_class]
            chain.single_out(only_class, (f"not {label}", label))
        if rules is None:
            chain.follow(to)
        else:
            chain.apply(rules, to)
    except LimitError as error:
        raise LimitError(f"cannot translate {model.language} to {to}: {error}") from None
    return chain.last, [stage.prove() for stage in chain.stages if verify]


def _translation(
    model: Model, request: BuildRequest, verify: bool, written: bool
) -> tuple[Model, str]:
    """Return a translated model and an SMT-LIB script, which has its obligations if `written`."""
    target, proofs = build(model, request, verify)
    return target, obligations_script(proofs if written else [])


def _check_rounding(model: Model, only_class: int | None) -> None:
    """Raise `Mismatch` if on some row a trained model's rounding changes the class."""
    exact = with_exact_sums(model)
    miter = Miter(model, exact, model.inner.whole_space, only_rounding=True, only_class=only_class)
    check_equal(miter, "the model's floating-point sum is not the exact sum", f"; {_EXACT_SUMS}")
