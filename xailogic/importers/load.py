"""The function `load`, which turns an estimator or a file into a model."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from xailogic.errors import ModelError, XailogicError
from xailogic.features.feature import ANY, ANY_KNOWN
from xailogic.importers.context import Context
from xailogic.importers.data_descriptions import with_times
from xailogic.importers.declarations import Categories, Description, Names
from xailogic.importers.differential import require_agreement, require_agreement_on_data
from xailogic.importers.imported import Imported, NeedsData
from xailogic.importers.linear_ranges import Ranges, with_ranges
from xailogic.importers.one_hot_groups import OneHot
from xailogic.importers.output_choice import OutputChoice
from xailogic.importers.own_steps import import_after
from xailogic.importers.registry import import_file, import_object, import_text, pickled_object
from xailogic.importers.splitting import split_after, splits
from xailogic.importers.tested_columns import columns_of, with_columns
from xailogic.models.decisions import ClassNames, with_class_names
from xailogic.models.model import Model, altered
from xailogic.models.outputs import with_cutoff


def load(
    source: Any,
    data: Any = None,
    trust_pickle: bool = False,
    *,
    integers: Names = (),
    booleans: Names = (),
    missing: Names = (),
    categories: Categories | None = None,
    one_hot: OneHot | None = None,
    ranges: Ranges | None = None,
    above: float | None = None,
    below: float | None = None,
    label: object = None,
    classes: ClassNames | None = None,
    output: int | float | str | None = None,
    output_name: str | None = None,
    after: str | None = None,
) -> Model:
    """Load a fitted estimator, a Pipeline or a model file as a model that can be explained.

    The model predicts exactly what the source predicts, or else the source is refused. Where the
    source can be run, the two are compared at the model's thresholds and on the rows of `data`.

    Parameters
    ----------
    source : estimator, str, path or Model
        A fitted estimator, Pipeline or booster; the path of a model file or of an MLflow folder;
        or a model that is already loaded.
    data : data frame, array or path, optional
        Rows like those of training. They supply the features' names, types and categories, and
        show which may be missing. No value of a column that the source drops is kept.
    trust_pickle : bool, default False
        Whether to read pickle and joblib files, which can run any code when they are read.
    integers : str, int or list of them, optional
        The features that take whole numbers, by name or position.
    booleans : str, int or list of them, optional
        The features that are 0 or 1.
    missing : str, int or list of them, optional
        The features whose value may be missing.
    categories : dict, optional
        For each of some features, the list of its categories in the order of training.
    one_hot : dict, optional
        Groups of 0/1 columns that each become one categorical feature. It maps the feature's name
        to the columns' prefix, to a list of them, or to a dict from each category to its column,
        with None for a category whose column was dropped.
    ranges : dict, optional
        For a linear model, the least and the greatest value of some numbers, as in
        ``{"age": (18, 100)}``. Its other numbers take the range of `data`, rounded outwards.
        Answers about trees hold for all numbers, and do not use it.
    above : float, optional
        Make a model of two classes, of which the second says that the output is above this. The
        output is a regressor's value, or a classifier's probability of the class `label`.
    below : float, optional
        As `above`, for an output below this. With both, the output must lie between them.
    label : object, optional
        The class whose probability `above` and `below` cut. By default it is the second of two.
    classes : list or dict, optional
        New names for the classes, in their order after any cut-off, or by their old names.
    output : int, float or "points", optional
        Which of a regressor's several outputs to load: a position from 0, or a quantile such as
        0.9. With "points", a scorecard is loaded as a regressor that gives its points.
    output_name : str, optional
        What the answers call a regressor's output, such as "price".
    after : str, optional
        The name of a step of a Pipeline. The steps up to that one are run as they are, so they may
        be any code, and its output columns become the features. Rows and `data` are still given
        raw, while the other arguments name the new columns. A saved model takes the new columns.

    Returns
    -------
    Model
        The model, over the columns, units and categories that the source itself takes.

    Raises
    ------
    ModelError
        If the source is not supported, is damaged, overrides how its library predicts, or predicts
        otherwise than the model; or if it has several outputs, and `output` picks none.
    DataError
        If `data` cannot be read, or lacks one of the model's columns.
    QueryError
        If an argument names a feature or a class that the model does not have.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
    >>> ages = [[20], [30], [50], [60]]
    >>> tree = DecisionTreeClassifier().fit(ages, ["no", "no", "yes", "yes"])
    >>> xl.load(tree, integers=[0]).predict([[25], [55]]).tolist()
    ['no', 'yes']

    A regressor predicts its numbers. A cut-off makes a classifier of it.

    >>> premium = DecisionTreeRegressor().fit(ages, [100, 120, 200, 260])
    >>> xl.load(premium).predict([[55]]).tolist()
    [200.0]
    >>> xl.load(premium, above=150, classes=["cheap", "dear"]).predict([[55]]).tolist()
    ['dear']
    """
    description = Description(data, integers, booleans, missing, categories, one_hot)
    has_cutoff = above is not None or below is not None or label is not None
    choice = OutputChoice(output, cutoffs=(above, below))
    context = Context(import_object, description, trust_pickle, has_cutoff, output=choice)
    try:
        model = _checked_model(source, context, after)
    except NeedsData:
        raise
    except ModelError as refusal:
        if advice := _advice(refusal, source, context, after):
            raise ModelError(f"{refusal}. {advice}") from None
        raise
    model = choice.named(model, output_name)
    model = with_ranges(model, ranges, data)
    if has_cutoff:
        model = with_cutoff(model, above, below, label)
    return model if classes is None else with_class_names(model, classes)


def _checked_model(source: Any, context: Context, after: str | None) -> Model:
    """Import a source, check the model against it, and describe its features."""
    description, preparation = context.description, None
    if after is None:
        imported = _import(source, context)
    else:
        split = split_after(_estimator(source, context), after)
        imported, preparation, output = import_after(split, context)
        description = replace(description, data=output)
    if imported.source is not None:
        require_agreement(imported.model, imported.source)
    layout = description.layout(imported.model)
    if layout is not None:
        imported = replace(imported, model=with_times(imported.model, layout))
        layout = replace(layout, model=imported.model)
    if imported.source is not None and layout is not None:
        require_agreement_on_data(imported.model, imported.source, description.data, layout)
    model = description.applied(_without_dropped_categories(imported), layout)
    return model if preparation is None else altered(model, preparation=preparation)


def _estimator(source: Any, context: Context) -> Any:
    """Return the object in a pickle file, or the source itself if it is no path."""
    is_path = isinstance(source, str | os.PathLike)
    return pickled_object(Path(source), context.trusted) if is_path else source


def _advice(refusal: ModelError, source: Any, context: Context, after: str | None) -> str:
    """Say which `after=` would load a refused Pipeline, or what stands in the way of all.

    Each later split is tried, so the advice is known to work. It is empty for any other source.
    """
    try:
        estimator = _estimator(source, context)
        names = [split.name for split in splits(estimator)]
        if not names or (after is None and _is_importable(estimator, context)):
            return ""
        untried = 0 if after is None else names.index(split_after(estimator, after).name) + 1
    except XailogicError:
        return ""
    # The declarations may name raw columns, which a split no longer has.
    undeclared = replace(context, description=Description(context.data))
    obstacle = ""
    for name in names[untried:]:
        try:
            _checked_model(estimator, undeclared, name)
        except XailogicError as error:
            obstacle = str(error)
        else:
            option = f"after={name!r}, or --after {name}"
            return f"Load it with {option}, to explain it in that step's output columns"
    # There is nothing to add if no split was tried, or if the refusal names the obstacle already.
    if str(refusal).endswith(obstacle):
        return ""
    return f"No after= would load it either, since {obstacle}"


def _is_importable(estimator: Any, context: Context) -> bool:
    """Tell whether a source's steps can all be read, so that a refusal has another cause."""
    try:
        imported = context.read(estimator)
        if imported.source is not None:
            require_agreement(imported.model, imported.source)
    except ModelError:
        return False
    return True


def _import(source: Any, context: Context) -> Imported:
    """Import a source of any form: a model, LightGBM's text, a path or an object."""
    if isinstance(source, Model):
        return Imported(source)
    if isinstance(source, str) and source.startswith(("tree\n", "tree\r\n")):
        return import_text(source, context)
    if isinstance(source, str | os.PathLike):
        return import_file(Path(source), context)
    has_no_names = context.data is None and context.description.categories is None
    return import_object(source, replace(context, may_hide_names=has_no_names))


def _without_dropped_categories(imported: Imported) -> Model:
    """Forget the categories that an encoder fitted on a column which a later step drops.

    They are values from the training rows, and the model has no need of them.
    """
    if not imported.dropped:
        return imported.model
    columns = columns_of(imported.model)
    for index in imported.dropped:
        if columns[index].feature.categories:
            takes_any = columns[index].feature.accepts_unseen
            columns[index] = columns[index].as_free(ANY if takes_any else ANY_KNOWN)
    return with_columns(imported.model, columns)
