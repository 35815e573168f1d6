"""`Model`, the classifier as users see it, and the ways to make one.

The library itself works on `model.inner`. See `xailogic.models.inner`.
"""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, cast

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, unnamed
from xailogic.files import write_text
from xailogic.models.body import Body
from xailogic.models.circuits import Layer, Network
from xailogic.models.exact_numbers import Weight
from xailogic.models.inner import InnerModel
from xailogic.models.storage import json_text
from xailogic.models.trees import DecisionTree, Trees
from xailogic.rows.transformed import Transformed

_FORMULA_LANGUAGES = {".cnf": "cnf", ".dnf": "dnf", ".nnf": "dnnf"}


class Model:
    """A classifier over named features, in the exact form that xailogic reasons about.

    Get one from `xailogic.load`, `xailogic.translate`, `xailogic.BMP` or `xailogic.BNN`. It
    predicts exactly as its *source*, the trained object or file that it was loaded from. It never
    changes, and can be pickled.

    Parameters
    ----------
    features : tuple of Feature
        The columns that it reads.
    classes : tuple
        The labels that it can predict.
    conditions : tuple of Condition
        Its tests on single features. An importer supplies them.
    body : Body
        The trees, formula or network over those tests. An importer supplies it.

    Raises
    ------
    ModelError
        If a name or a label occurs twice, or the parts do not fit together.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = xl.load(DecisionTreeClassifier().fit([[23], [51]], ["no", "yes"]))
    >>> model.classes, model.language, model.size
    (('no', 'yes'), 'dt', 3)
    """

    def __init__(
        self,
        features: tuple[Feature, ...],
        classes: tuple[Hashable, ...],
        conditions: tuple[Condition, ...],
        body: Body,
    ) -> None:
        self.inner = InnerModel(features, classes, conditions, body)

    def __dir__(self) -> list[str]:
        # Completion in a notebook should offer only what is meant for users.
        return [name for name in super().__dir__() if name != "inner"]

    def __repr__(self) -> str:
        gives = "a regressor" if self.inner.is_regressor else f"{len(self.classes)} classes"
        counts = f"{len(self.features)} features, {gives}, size {self.size}"
        return f"<xailogic model: {self.language}, {counts}>"

    @property
    def features(self) -> tuple[Feature, ...]:
        """The columns that the model reads, in the order in which a row holds them."""
        return self.inner.features

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The labels that the model can predict, in its source's order."""
        return self.inner.classes

    @property
    def language(self) -> str:
        """The short name of the model's language, such as "dt" for a decision tree."""
        return self.inner.body.language

    @property
    def size(self) -> int:
        """The number of the model's nodes, literals or wires, plus the bits of its weights."""
        return self.inner.body.size

    def predict(self, rows: Any) -> Array:
        """Predict the label of each row, or a regressor's number, exactly as the source does.

        Parameters
        ----------
        rows : data frame, matrix or list of rows
            The instances. Named columns match the features by name, and others in order.

        Returns
        -------
        numpy.ndarray
            One label or number for each row.

        Raises
        ------
        DataError
            If a column is absent, or a row holds a value that the source cannot predict on.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> model = xl.load(DecisionTreeClassifier().fit([[23], [51]], ["no", "yes"]))
        >>> model.predict([[30], [60]]).tolist()
        ['no', 'yes']
        """
        if self.inner.is_regressor:
            return self.inner.outputs(self.inner.given.table(rows))
        # numpy would turn labels of mixed types into text.
        has_one_type = len(set(map(type, self.classes))) == 1
        labels = np.array(self.classes, dtype=None if has_one_type else object)
        return labels[self.inner.decide(self.inner.given.table(rows))]

    def source_rows(self, rows: Iterable[Any]) -> list[list[Any]]:
        """Convert rows or answers to the columns that the source's own `predict` takes.

        This matters for a model with one-hot groups, whose answers hold one category where the
        source has several 0/1 columns. With `after=`, they are the columns that the rest of the
        Pipeline takes.

        Parameters
        ----------
        rows : iterable of rows
            Full instances, such as the `instance` of a counterfactual.

        Returns
        -------
        list of list
            Each row's values, in the order of the source's columns.

        Raises
        ------
        DataError
            If a row cannot be read.

        Examples
        --------
        >>> import pandas as pd
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> coded = pd.get_dummies(pd.DataFrame({"home": ["own", "rent"]}))
        >>> tree = DecisionTreeClassifier().fit(coded, ["yes", "no"])
        >>> xl.load(tree, one_hot={"home": "home_"}).source_rows([["rent"]])
        [[0, 1]]
        """
        return [self.inner.columns.source_values(self.inner.given.row(row)) for row in rows]

    def transform(self, rows: Any) -> list[Transformed]:
        """Return rows as values of the model's features.

        This matters for a model that is loaded with `after=`, whose first steps it runs.

        Parameters
        ----------
        rows : data frame, matrix or list of rows
            Rows as `predict` takes them.

        Returns
        -------
        list of Transformed
            Each row's values, in the order of `features`.

        Raises
        ------
        DataError
            If a row cannot be read.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.feature_extraction.text import CountVectorizer
        >>> from sklearn.pipeline import make_pipeline
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> pipeline = make_pipeline(CountVectorizer(), DecisionTreeClassifier())
        >>> model = xl.load(pipeline.fit(["ham", "spam"], [0, 1]), after="countvectorizer")
        >>> model.transform(["spam and spam"])
        [[0, 2]]
        """
        points = self.inner.given.table(rows).tolist()
        return [Transformed(map(Feature.decode, self.features, point)) for point in points]

    def facts(self) -> str:
        """Write the whole model as facts of answer set programming (ASP).

        Returns
        -------
        str
            One fact on each line. clingo reads them, and so does `xailogic.load` from a .lp file.

        Examples
        --------
        >>> from xailogic.models.families import disjoint_pairs
        >>> disjoint_pairs(1).facts().splitlines()[-3:]
        ['term(0).', 'term_literal(0,0,1).', 'term_literal(0,1,1).']
        """
        return "\n".join(self.inner.fact_lines()) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `xailogic.load` reads back.

        If writing fails, an existing file is left whole.

        Parameters
        ----------
        path : str or path
            The file. Its suffix chooses the format: .lp for ASP facts, .cnf or .dnf for DIMACS,
            .nnf for c2d's format, and any other for JSON. JSON and ASP facts hold any model.

        Raises
        ------
        ModelError
            If the format cannot hold this model.
        XailogicError
            If the file cannot be written.

        Examples
        --------
        >>> import tempfile
        >>> import xailogic as xl
        >>> from xailogic.models.families import majority
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     majority(3).save(f"{folder}/model.json")
        ...     xl.load(f"{folder}/model.json").language
        'rf'
        """
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"a model is saved to a path, not to a {type(path).__name__}")
        suffix = Path(path).suffix.lower()
        if suffix in _FORMULA_LANGUAGES:
            text = "\n".join(self.inner.formula_lines(_FORMULA_LANGUAGES[suffix])) + "\n"
        elif suffix == ".lp":
            text = self.facts()
        else:
            text = json_text(self) + "\n"
        write_text(path, text)


class NetworkModel(Model):
    """What `BMP` and `BNN` share: a model that is made from a list of layers."""

    _language: ClassVar[Literal["bmp", "bnn"]]

    def __init__(
        self,
        layers: Iterable[Any] = (),
        features: Sequence[str | Feature] | None = None,
        classes: Sequence[Hashable] | None = None,
    ) -> None:
        if not isinstance(layers, Iterable):
            raise ModelError("a network is made from a list of (weights, thresholds)")
        if not all(names is None or isinstance(names, Iterable) for names in (features, classes)):
            raise ModelError("a network's features and classes are lists of names")
        checked = tuple(Layer.of(layer, number) for number, layer in enumerate(layers))
        network = Network(self._language, checked)
        inputs = tuple(
            feature if isinstance(feature, Feature) else Feature(str(feature), "boolean")
            for feature in (unnamed(network.inputs) if features is None else features)
        )
        _check_inputs(network, len(inputs))
        labels = tuple(network.gives.tolist() if classes is None else classes)
        super().__init__(inputs, labels, _plain_conditions(len(inputs)), network)

    @property
    def layers(self) -> list[tuple[list[list[Weight]], list[Weight]]]:
        """Each layer's weights and thresholds, as integers and fractions."""
        network = cast(Network, self.inner.body)
        return [(weights.tolist(), thresholds.tolist()) for weights, thresholds in network.layers]


class BMP(NetworkModel):
    """A Boolean multilayer perceptron: a network of threshold neurons with any weights.

    It takes rows of 0 and 1, which it reads as -1 and +1. A neuron gives +1 where its weighted sum
    reaches its threshold, and -1 elsewhere. A last layer of one neuron chooses between two classes.
    With several, each sum less its threshold is a class's score, and the first highest score wins.

    Parameters
    ----------
    layers : iterable of (weights, thresholds)
        For each layer, a row of weights and a threshold for each neuron. They may be integers,
        floats or fractions, and are used exactly.
    features : sequence of str or Feature, optional
        The inputs' names. The default is x0, x1, and so on.
    classes : sequence, optional
        The labels. The default is 0, 1, and so on.

    Raises
    ------
    ModelError
        If a weight is not a finite number, or the shapes of the layers do not fit.

    Examples
    --------
    >>> import xailogic as xl
    >>> model = xl.BMP([([[2, 0.5]], [1])], features=["owner", "insured"], classes=["no", "yes"])
    >>> model.predict([[1, 0], [0, 1]]).tolist()
    ['yes', 'no']
    """

    _language = "bmp"


class BNN(NetworkModel):
    """A binarised neural network: a network like `BMP` whose every weight is 1 or -1.

    It takes rows of 0 and 1, which it reads as -1 and +1. A neuron gives +1 where its weighted sum
    reaches its threshold, and -1 elsewhere.

    Parameters
    ----------
    layers : iterable of (weights, thresholds)
        For each layer, a row of weights and a threshold for each neuron. If the last layer has a
        neuron for each class, each of its rows may be multiplied by a scale of its own.
    features : sequence of str or Feature, optional
        The inputs' names. The default is x0, x1, and so on.
    classes : sequence, optional
        The labels. The default is 0, 1, and so on.

    Raises
    ------
    ModelError
        If a weight is not 1 or -1, or the shapes of the layers do not fit.

    Examples
    --------
    >>> import xailogic as xl
    >>> exclusive_or = xl.BNN([([[1, 1], [-1, -1]], [0, 0]), ([[1, 1]], [2])])
    >>> exclusive_or.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist()
    [0, 1, 1, 0]
    """

    _language = "bnn"


def _check_inputs(network: Network, count: int) -> None:
    if count != network.inputs:
        raise ModelError(f"layer 0 reads {network.inputs} inputs, but {count} are named")


def _plain_conditions(count: int) -> tuple[Condition, ...]:
    return tuple(map(Condition.is_one, range(count)))


def assemble(
    features: tuple[Feature, ...],
    classes: tuple[Hashable, ...],
    conditions: tuple[Condition, ...],
    body: Body,
) -> Model:
    """Make a `Model` from its parts, or a `BMP` or `BNN` if the body is a network."""
    if not isinstance(body, Network):
        return Model(features, classes, conditions, body)
    _check_inputs(body, len(conditions))
    # A network's own constructor takes layers, and these have already been read.
    model = Model.__new__(BNN if body.kind == "bnn" else BMP)
    Model.__init__(model, features, classes, conditions, body)
    return model


def altered(model: Model, **parts: Any) -> Model:
    """Return a copy of a model with other `features`, `classes`, `conditions` or `body`."""
    own = {part.name: getattr(model.inner, part.name) for part in fields(InnerModel)}
    own |= parts
    preparation = own.pop("preparation")
    copy = assemble(**own)
    if preparation is not None:
        copy.inner = replace(copy.inner, preparation=preparation)
    return copy


def constant_model(features: Iterable[Feature]) -> Model:
    """Make a model that always gives the first of two classes, for work on the features alone."""
    leaf = DecisionTree(Trees.constants(1), np.zeros(1, np.int64))
    return Model(tuple(features), (0, 1), (), leaf)


def boolean_model(inputs: int, body: Body) -> Model:
    """Make a model with the classes 0 and 1 from a body over Boolean features x0, x1, and so on."""
    return assemble(unnamed(inputs), (0, 1), _plain_conditions(inputs), body)
