"""ONNX tree ensembles against ONNX Runtime."""

import numpy as np
import onnx
import onnxmltools
import pytest
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import xailogic as xl
from tests.importers.exactness import assert_exact_everywhere
from tests.importers.onnx_sources import converted, run
from tests.importers.sources import fitted, table, telling_rows

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_same(proto, model, kind=np.float32):
    rows = telling_rows("", model, table()[0]).to_numpy()
    assert len(set(model.predict(rows))) > 1
    np.testing.assert_array_equal(model.predict(rows), run(proto, rows, kind))


@pytest.mark.parametrize(
    "name",
    [
        *("tree", "extra tree", "forest", "forest of three classes", "boosting"),
        *("boosting stopped early", "xgboost", "xgboost softprob", "lightgbm", "lightgbm gaps"),
    ],
)
def test_converted_classifiers(name, tmp_path):
    onnx.save(proto := converted(name), path := tmp_path / "model.onnx")
    assert_same(proto, xl.load(path))


@pytest.mark.parametrize("count", [6, 45])
def test_lightgbm_categories_as_chains_of_equalities(count):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.integers(0, count, (900, 2)), random.normal(size=900)])
    labels = (rows[:, 0] % 3 == 0) | (rows[:, 1] % 2 == 0)
    estimator = clone(fitted("lightgbm", 4, 3)[0]).fit(rows, labels * 1, categorical_feature=[0, 1])
    types = [("X", FloatTensorType([None, 3]))]
    proto = onnxmltools.convert_lightgbm(estimator, initial_types=types)
    assert_same(proto, xl.load(proto))


def test_text_labels():
    proto = converted("forest", labels=np.array(["no", "yes"]))
    assert xl.load(proto).classes == ("no", "yes")
    assert_same(proto, xl.load(proto))


@pytest.mark.parametrize("name", ["forest regressor", "boosting regressor", "xgboost regressor"])
def test_converted_regressors(name):
    proto = converted(name)
    rows = telling_rows("", xl.load(proto, above=0), table()[0]).to_numpy()
    values = run(proto, rows).astype(float)
    for level in np.unique(values)[::20].tolist():
        model = xl.load(proto, above=level)
        np.testing.assert_array_equal(model.predict(rows) == model.classes[1], values > level)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("tracks", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GT", "GTE", "EQ", "NEQ"])
def test_every_kind_of_split(mode, tracks, kind):
    helper = onnx.helper
    node = helper.make_node(
        "TreeEnsembleClassifier",
        ["X"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_modes=[f"BRANCH_{mode}", "LEAF", "LEAF"],
        nodes_featureids=[1, 0, 0],
        nodes_values=[0.1, 0.0, 0.0],
        nodes_truenodeids=[2, 0, 0],
        nodes_falsenodeids=[1, 0, 0],
        nodes_missing_value_tracks_true=[tracks, 0, 0],
        class_treeids=[0, 0],
        class_nodeids=[1, 2],
        class_ids=[0, 0],
        class_weights=[-1.0, 1.0],
        classlabels_int64s=[0, 1],
    )
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    graph = helper.make_graph(
        [node],
        "split",
        [helper.make_tensor_value_info("X", element, [None, 3])],
        [helper.make_tensor_value_info("label", onnx.TensorProto.INT64, [None])],
    )
    versions = [helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("", 17)]
    proto = helper.make_model(graph, opset_imports=versions, ir_version=8)
    assert_same(proto, xl.load(proto), kind)


def after_steps(steps, kind=np.float32, trees=4):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    frame, codes = table()
    pipeline = clone(make_pipeline(*steps, fitted("forest", trees, 2 + trees // 4)[0]))
    matrix = frame.to_numpy(kind)
    return skl2onnx.to_onnx(pipeline.fit(matrix, codes), matrix[:1])


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([preprocessing.StandardScaler()], np.float32),
        ([preprocessing.StandardScaler()], np.float64),
        ([SimpleImputer(), preprocessing.RobustScaler()], np.float32),
        ([preprocessing.MaxAbsScaler(), preprocessing.MinMaxScaler(clip=True)], np.float32),
    ],
)
def test_scaling_and_imputing_before_the_trees(steps, kind):
    proto = after_steps(steps, kind)
    assert_same(proto, xl.load(proto), kind)


def test_an_operator_that_mixes_columns_is_refused_by_name():
    with pytest.raises(xl.ModelError, match="operator MatMul"):
        xl.load(after_steps([PCA()]))


def from_catboost(folder, labels, bias=0.0, trees=6):
    frame, codes = table(classes=len(labels))
    estimator = clone(fitted("catboost", trees, 2)[0]).fit(frame, np.array(labels)[codes])
    estimator.set_scale_and_bias(1, [bias] * (1 if len(labels) == 2 else len(labels)))
    estimator.save_model(str(path := folder / "model.onnx"), format="onnx")
    return onnx.load(path)


@pytest.mark.parametrize(
    ("labels", "bias"), [([0, 1], 0), (["no", "yes"], 0), ([5, 9], 0.3), ([1, 4, 6], 0.1)]
)
def test_what_catboost_exports(labels, bias, tmp_path):
    proto = from_catboost(tmp_path, labels, bias)
    assert_same(proto, xl.load(proto))


def opset_5(targets, kind=np.float32, after=(), **options):
    """Random trees of three splits, one for each of the operator's modes and each target."""
    helper, tensor = onnx.helper, onnx.numpy_helper.from_array
    random, count = np.random.default_rng(targets), 7
    modes = np.resize(np.arange(7, dtype=np.uint8), 3 * count)
    starts = np.arange(count)[:, None]
    members = [1, 30, 0, np.nan, 0, -1, 2, np.nan, 31, 2, 3, np.nan]
    node = helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["scores"],
        domain="ai.onnx.ml",
        n_targets=targets,
        tree_roots=range(0, 3 * count, 3),
        nodes_modes=tensor(modes),
        nodes_featureids=random.integers(0, 2, 3 * count).tolist(),
        nodes_splits=tensor(random.choice([0.1, 1.0], 3 * count).astype(kind)),
        nodes_missing_value_tracks_true=random.integers(0, 2, 3 * count).tolist(),
        nodes_trueleafs=[0, 1, 1] * count,
        nodes_falseleafs=[0, 1, 1] * count,
        nodes_truenodeids=(starts * [3, 4, 4] + [1, 0, 2]).ravel().tolist(),
        nodes_falsenodeids=(starts * [3, 4, 4] + [2, 1, 3]).ravel().tolist(),
        membership_values=tensor(np.array(members, dtype=kind)),
        leaf_targetids=random.integers(0, targets, 4 * count).tolist(),
        leaf_weights=tensor(random.normal(size=4 * count).astype(kind)),
        **options,
    )
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    output = helper.make_empty_tensor_value_info([node, *after][-1].output[0])
    rows = helper.make_tensor_value_info("X", element, [None, 3])
    versions = [helper.make_opsetid("ai.onnx.ml", 5), helper.make_opsetid("", 21)]
    graph = helper.make_graph([node, *after], "trees", [rows], [output])
    return helper.make_model(graph, opset_imports=versions, ir_version=10)


NAMING = [
    onnx.helper.make_node("ArgMax", ["scores"], ["place"], axis=1),
    onnx.helper.make_node(
        "LabelEncoder",
        ["place"],
        ["label"],
        domain="ai.onnx.ml",
        keys_int64s=[2, 0, 1],
        values_strings=["c", "a", "b"],
    ),
]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("aggregate", [0, 1])
def test_opset_5(kind, aggregate):
    proto = opset_5(3, kind, NAMING, aggregate_function=aggregate)
    assert_same(proto, model := xl.load(proto), kind)
    rows = telling_rows("", model, table()[0]).to_numpy()
    for targets, transform, cut in [(2, 0, None), (3, 1, None), (1, 0, 0.0)]:
        proto = opset_5(targets, kind, aggregate_function=aggregate, post_transform=transform)
        found = run(proto, rows, kind).reshape(len(rows), -1).astype(float)
        expected = found.argmax(axis=1) if targets > 1 else found[:, 0] > cut
        assert len(set(expected)) > 1
        np.testing.assert_array_equal(xl.load(proto, above=cut).inner.decide(rows), expected)


def encoder(**settings):
    tensors = {
        name: onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in settings.items()
    }
    return "LabelEncoder", {"domain": "ai.onnx.ml", **tensors}


def cast(name):
    return "Cast", {"to": getattr(onnx.TensorProto, name)}


def relabelled(steps):
    nodes = [onnx.helper.make_node("ArgMax", ["scores"], ["label 0"], axis=1)]
    for number, (operator, settings) in enumerate(steps):
        ends = [f"label {number}"], [f"label {number + 1}"]
        nodes.append(onnx.helper.make_node(operator, *ends, **settings))
    return opset_5(3, after=nodes)


@pytest.mark.parametrize(
    "steps",
    [
        [cast("STRING")],
        [encoder(keys_int64s=[0, 1, 2], values_floats=[0.5, 1.75, -2.5]), cast("INT64")],
        [encoder(keys_int64s=[0, 1, 2], values_int64s=[1, 200, 300]), cast("INT8")],
        [encoder(keys_int64s=[0, 1, 2], values_strings=["7", "-8", "09"]), cast("INT32")],
        [encoder(keys_int64s=[0, 2], values_strings=["a", "c"])],
        [encoder(keys_int64s=[0, 2], values_int64s=[5, 6])],
        [encoder(keys_int64s=[0, 2], values_strings=["a", "c"], default_string="b")],
        [
            encoder(
                keys_tensor=np.array([2, 1]),
                values_tensor=np.array(["c", "b"], dtype=object),
                default_tensor=np.array(["a"], dtype=object),
            )
        ],
        [cast("FLOAT"), encoder(keys_floats=[0.0, 1.0, 2.0], values_int64s=[9, 8, 7])],
        [cast("STRING"), encoder(keys_strings=["0", "1", "2"], values_strings=["x", "y", "z"])],
    ],
)
def test_casts_and_lookups_of_the_labels(steps):
    assert_same(proto := relabelled(steps), xl.load(proto))


def test_a_cast_after_a_classifier_changes_its_labels():
    proto = converted("xgboost")
    output = proto.graph.output[0]
    node = onnx.helper.make_node("Cast", [output.name], ["text"], to=onnx.TensorProto.STRING)
    proto.graph.node.append(node)
    proto.opset_import.append(onnx.helper.make_opsetid("", 13))
    output.CopyFrom(onnx.helper.make_empty_tensor_value_info("text"))
    assert_same(proto, model := xl.load(proto))
    assert model.classes == ("0", "1")


@pytest.mark.parametrize("steps", [[cast("BOOL")], [encoder(keys_int64s=[0], values_int64s=[5])]])
def test_labels_that_become_equal_are_refused(steps):
    with pytest.raises(xl.ModelError, match="two classes the same label"):
        xl.load(relabelled(steps))


def test_a_later_opset_is_refused():
    proto = opset_5(2)
    proto.opset_import[0].version = 6
    with pytest.raises(xl.ModelError, match="opset 6 is not known"):
        xl.load(proto)


@pytest.mark.parametrize("form", ["catboost", "scaler", "opset 5"])
def test_answers_on_every_solver(form, tmp_path):
    proto = {
        "catboost": lambda: from_catboost(tmp_path, ["no", "yes"], trees=3),
        "scaler": lambda: after_steps([preprocessing.StandardScaler()], trees=2),
        "opset 5": lambda: opset_5(3, after=NAMING),
    }[form]()
    rows = table()[0].to_numpy()
    assert_exact_everywhere(xl.load(proto), rows, lambda some: run(proto, np.array(some)), tmp_path)
