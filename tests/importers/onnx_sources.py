"""Convert fitted estimators to ONNX, and run them on ONNX Runtime."""

import numpy as np
import onnxmltools
import onnxruntime
import pytest
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.base import clone

from tests.importers.sources import CASES, fitted, table


def converted(name, kind=np.float32, labels=None):
    frame, codes = table(CASES[name].columns, CASES[name].classes)
    matrix = frame.to_numpy(kind)
    estimator = clone(fitted(name, 4, 3)[0]).fit(matrix, codes if labels is None else labels[codes])
    if name.startswith(("xgboost", "lightgbm")):
        convert = getattr(onnxmltools, f"convert_{name.split()[0]}")
        return convert(estimator, initial_types=[("X", FloatTensorType([None, 3]))])
    # skl2onnx lags behind scikit-learn, and cannot be imported beside its newest releases.
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    return skl2onnx.to_onnx(estimator, np.nan_to_num(matrix[:1]))


def run(proto, rows, kind=np.float32):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    runtime = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return runtime.run(None, {runtime.get_inputs()[0].name: rows.astype(kind)})[0].ravel()
