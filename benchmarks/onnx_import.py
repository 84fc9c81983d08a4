"""Convert each model of the tests with its usual ONNX converter, and read the graph back.

    python -m benchmarks.onnx_import

Each import is exported to Python and compared with onnxruntime on probe rows.
"""

import copy
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx.common import shape_calculator

import treeport
from tests import zoo
from treeport.importers.registry import carries_model, library_of
from treeport.roundtrip.oracles.estimators import _nested_estimators


def register_boosters():
    """As skl2onnx's manual does, so that a Pipeline may end in one."""
    classes = shape_calculator.calculate_linear_classifier_output_shapes
    amounts = shape_calculator.calculate_linear_regressor_output_shapes
    options = {"nocl": [True, False], "zipmap": [True, False], "split": None}
    for kind, shapes, converter in (
        (lightgbm.LGBMClassifier, classes, convert_lightgbm),
        (lightgbm.LGBMRegressor, amounts, convert_lightgbm),
        (xgboost.XGBClassifier, classes, convert_xgboost),
        (xgboost.XGBRegressor, amounts, convert_xgboost),
    ):
        skl2onnx.update_registered_converter(
            kind, kind.__name__, shapes, converter, options=options
        )


def convertible(source):
    """A copy with the changes that the converters' own errors ask for."""
    source = copy.deepcopy(source)
    for part in _nested_estimators(source):
        if hasattr(part, "flatten_transform"):
            part.flatten_transform = False
            part.weights = part.weights and np.array(part.weights)
        if getattr(part, "statistics_", np.zeros(0)).dtype == object:
            part.missing_values = ""
        if isinstance(part, xgboost.Booster):
            part.feature_names = None
    return source


def sample(source, data):
    """A row in float32: a matrix, unless the model picks its columns by name."""
    by_name = any(hasattr(part, "transformers_") for part in _nested_estimators(source))
    if not isinstance(data, pd.DataFrame) or not by_name:
        return np.asarray(data[:1], np.float32)
    kinds = {name: dtype.kind for name, dtype in data.dtypes.items()}
    return data[:1].astype({n: object if k == "O" else np.float32 for n, k in kinds.items()})


def graph_of(case):
    library, source = library_of(case.source), convertible(case.source)
    if library == "sklearn":
        opsets = {"": 18, "ai.onnx.ml": 3}
        return skl2onnx.to_onnx(source, sample(source, case.data), target_opset=opsets)
    if library == "catboost":
        with tempfile.TemporaryDirectory() as folder:
            source.save_model(str(path := Path(folder, "m.onnx")), format="onnx")
            return onnx.load(path)
    types = [("X", FloatTensorType([None, len(case.model.features)]))]
    return getattr(onnxmltools, f"convert_{library}")(source, initial_types=types)


def run_once(graph):
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    fills = {"tensor(string)": np.array("", object), "tensor(float)": np.float32(0)}
    rows = {p.name: np.full((1, p.shape[1]), fills[p.type]) for p in session.get_inputs()}
    try:
        session.run(None, rows)
    except Exception as error:
        if "Unknown Category" not in str(error):
            raise


def outcome(case):
    try:
        graph = graph_of(case)
    except Exception:
        return "The converter fails"
    try:
        run_once(graph)
    except Exception:
        return "onnxruntime cannot run the converter's graph"
    try:
        report = treeport.verify(treeport.to_python(graph))
    except treeport.TreeportError as error:
        return f"Refused: {error}"
    return "Read, and matches onnxruntime" if report.ok else f"WRONG: {report}"


def main():
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    register_boosters()
    names_of = defaultdict(list)
    for name in zoo.names() + zoo.names(programs=True):
        source = (case := zoo.get(name)).source
        is_convertible = library_of(source) in ("sklearn", "lightgbm", "xgboost", "catboost")
        if is_convertible and not carries_model(source):
            names_of[outcome(case)].append(name)
    for text, names in sorted(names_of.items()):
        print(f"{len(names):3} {text}\n    {' '.join(names)}")


if __name__ == "__main__":
    main()
