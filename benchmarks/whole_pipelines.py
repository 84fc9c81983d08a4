"""Count the whole pipelines that treeport, skl2onnx and orbital export exactly.

uv pip install --target out/orbital orbital==0.6.0 "protobuf<7"
PYTHONPATH=out/orbital python benchmarks/whole_pipelines.py [CASE ...]

It runs in the development environment, over which orbital lays the older onnx that it needs. Each
peer runs in every set-up that its docs advise, and its best result counts. With --verify, it runs
`treeport.verify` on six engines for each case instead.
"""

import copy
import sys
import warnings
from collections import Counter
from functools import partial
from unittest.mock import patch

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
from cases.feature_code import PER_ROW
from cases.pipelines import PIPELINES
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx.common import data_types, shape_calculator
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import treeport

CASES = PIPELINES | PER_ROW
# Of the largest output. Wide enough for sums in float32, so that only a wrong branch counts.
TOLERANCE = 1e-5
OPSETS = {"": 18, "ai.onnx.ml": 3}
TARGETS = {
    "Python": treeport.to_python,
    **{
        dialect: partial(treeport.to_sql, dialect=dialect, table="loans")
        for dialect in ("sqlite", "duckdb", "postgres")
    },
    "C": treeport.to_c,
    "ONNX": treeport.to_onnx,
}


def register_boosters():
    """As skl2onnx's tutorial does. orbital reads pipelines through skl2onnx too."""
    register = skl2onnx.update_registered_converter
    of_classes = shape_calculator.calculate_linear_classifier_output_shapes
    of_values = shape_calculator.calculate_linear_regressor_output_shapes
    options = {"nocl": [True, False], "zipmap": [True, False, "columns"]}
    register(LGBMClassifier, "LgbmClassifier", of_classes, convert_lightgbm, options=options)
    register(XGBClassifier, "XGBClassifier", of_classes, convert_xgboost, options=options)
    register(LGBMRegressor, "LgbmRegressor", of_values, convert_lightgbm, options={"split": None})


def for_peers(estimator):
    """A copy with the settings that skl2onnx's converters ask for."""
    own = copy.deepcopy(estimator)
    last = own[-1] if isinstance(own, Pipeline) else own
    if isinstance(last, XGBClassifier):
        last.get_booster().feature_names = last.get_booster().feature_types = None
    if isinstance(last, VotingClassifier):
        last.set_params(flatten_transform=False, weights=np.array(last.weights))
    return own


def typed(X, cast):
    """Numbers in one type, and everything else as text."""
    return X.astype({name: cast if own.dtype.kind in "biuf" else object for name, own in X.items()})


def on_duckdb(query, X):
    """The probability of the second class, or the predicted value."""
    with duckdb.connect() as connection:
        connection.register("loans", X)
        found = connection.execute(query).df()
    name = next(
        (name for name in found if "proba" in name and name.endswith("1")), found.columns[-1]
    )
    return found[name].to_numpy(dtype=float, na_value=np.nan)


def with_treeport(estimator, X):
    model = treeport.convert(estimator, data=X)
    query = treeport.to_sql(
        model, dialect="duckdb", table="loans", probabilities=bool(model.classes)
    )
    X = X.copy()
    # The export takes a column that the code parses already typed.
    for name, parse in (("TotalCharges", pd.to_numeric), ("sent_text", pd.to_datetime)):
        if name in X:
            X[name] = parse(X[name], errors="coerce")
    return on_duckdb(str(query), X)


def with_skl2onnx(cast, as_matrix, estimator, X):
    number = data_types.FloatTensorType if cast is np.float32 else data_types.DoubleTensorType
    X = typed(X, cast)
    feeds = {"X": X.to_numpy(cast)} if as_matrix else {name: X[[name]].to_numpy() for name in X}
    types = [
        (name, (number if own.dtype == cast else data_types.StringTensorType)([None, own.shape[1]]))
        for name, own in feeds.items()
    ]
    options = {StandardScaler: {"div": "div_cast"}}
    graph = skl2onnx.convert_sklearn(
        for_peers(estimator), initial_types=types, options=options, target_opset=OPSETS
    )
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    found = session.run(None, {own.name: feeds[own.name] for own in session.get_inputs()})[-1]
    return np.array([row[1] for row in found]) if isinstance(found, list) else found[:, -1]


def with_orbital(cast, estimator, X):
    import orbital
    import orbital.types

    number = orbital.types.FloatColumnType if cast is np.float32 else orbital.types.DoubleColumnType
    X = typed(X, cast)
    kinds = {
        n: number() if c.dtype == cast else orbital.types.StringColumnType() for n, c in X.items()
    }
    estimator = getattr(estimator, "best_estimator_", estimator)
    pipeline = estimator if isinstance(estimator, Pipeline) else make_pipeline(estimator)
    # The boosters' converters need an older opset, for which orbital has no argument.
    with patch.object(skl2onnx, "to_onnx", partial(skl2onnx.to_onnx, target_opset=OPSETS)):
        parsed = orbital.parse_pipeline(for_peers(pipeline), features=kinds)
    return on_duckdb(orbital.export_sql("loans", parsed, dialect="duckdb", optimize=False), X)


CASTS = (np.float32, np.float64)
EXPORTERS = {
    "treeport": [with_treeport],
    "skl2onnx": [
        partial(with_skl2onnx, cast, matrix) for cast in CASTS for matrix in (False, True)
    ],
    "orbital": [partial(with_orbital, cast) for cast in CASTS],
}


def wrong_rows(exports, estimator, X):
    """The fewest in any set-up, or None if none of them runs."""
    is_classifier = hasattr(estimator, "predict_proba")
    expected = estimator.predict_proba(X)[:, 1] if is_classifier else estimator.predict(X)
    counts = []
    for export in exports:
        try:
            errors = np.abs(export(estimator, X) - expected)
        except Exception:  # Each exporter has its own classes of error.
            continue
        counts.append(int((~(errors <= TOLERANCE * np.abs(expected).max())).sum()))
    return min(counts, default=None)


def compare(names):
    register_boosters()
    onnxruntime.set_default_logger_severity(4)
    totals = {name: Counter() for name in EXPORTERS}
    print(f"{'Wrong rows':30}", *(f"{name:>10}" for name in EXPORTERS))
    for name in names:
        case = CASES[name]()
        found = [wrong_rows(exports, *case) for exports in EXPORTERS.values()]
        print(f"{name:30}", *(f"{'-' if n is None else n:>10}" for n in found), flush=True)
        for total, count in zip(totals.values(), found, strict=True):
            total["fails" if count is None else "has wrong rows" if count else "exact"] += 1
    for kind in ("exact", "has wrong rows", "fails"):
        print(f"{kind:30}", *(f"{total[kind]:>10}" for total in totals.values()))


def verify(names):
    print(f"{'Mismatches':30}", *(f"{name:>9}" for name in TARGETS))
    for name in names:
        estimator, X = CASES[name]()
        try:
            model = treeport.convert(estimator, data=X)
        except treeport.TreeportError as error:
            print(f"{name:30} {error}")
            continue
        reports = [treeport.verify(to(model), estimator, data=X) for to in TARGETS.values()]
        print(f"{name:30}", *(f"{report.mismatches:>9}" for report in reports), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = [word for word in sys.argv[1:] if not word.startswith("--")] or list(CASES)
    (verify if "--verify" in sys.argv else compare)(chosen)
