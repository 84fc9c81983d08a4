"""Count the rows on which each exporter's output differs from scikit-learn's.

uv venv out/peers
uv pip install -p out/peers -r benchmarks/requirements/fidelity.txt
uv pip install -p out/peers --no-deps -e .
out/peers/bin/python benchmarks/fidelity.py

The rows are made here from the fitted trees, without treeport. Each peer runs in every set-up
that its docs suggest, and the one with the fewest wrong rows is shown.
"""

import sys
import warnings
from functools import partial
from importlib.metadata import version

import duckdb
import m2cgen
import numpy as np
import onnxruntime
import orbital
import orbital.types
import pandas as pd
import skl2onnx
from skl2onnx.sklapi import CastTransformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treeport

ROWS = 2000
# Of the largest output. Wide enough for sums in float32, so that only a wrong branch counts.
TOLERANCE = 1e-5
KINDS = ("ordinary", "threshold", "NaN")


def models():
    forest = partial(RandomForestRegressor, 10, max_depth=5, random_state=0)
    return {
        "DecisionTree": DecisionTreeRegressor(max_depth=6, random_state=0),
        "RandomForest": forest(),
        "GradientBoosting": GradientBoostingRegressor(n_estimators=20, random_state=0),
        "HistGradientBoosting": HistGradientBoostingRegressor(max_iter=20),
        "Scale, forest": make_pipeline(StandardScaler(), forest()),
        "Impute, scale, forest": make_pipeline(SimpleImputer(), StandardScaler(), forest()),
    }


def splits_of(model):
    """Pairs of column and threshold, in the units of the raw column."""
    last = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(last, HistGradientBoostingRegressor):
        nodes = np.concatenate([trees[0].nodes for trees in last._predictors])
        nodes = nodes[nodes["is_leaf"] == 0]
        return nodes["feature_idx"], nodes["num_threshold"]
    trees = [tree.tree_ for tree in np.ravel(getattr(last, "estimators_", [last]))]
    columns = np.concatenate([tree.feature[tree.feature >= 0] for tree in trees])
    thresholds = np.concatenate([tree.threshold[tree.feature >= 0] for tree in trees])
    if isinstance(model, Pipeline):
        thresholds = thresholds * model[-2].scale_[columns] + model[-2].mean_[columns]
    return columns, thresholds


def rows_for(model, held_out):
    """Held-out rows: as they are, with one value at or beside a threshold, and with one NaN."""
    random = np.random.default_rng(0)
    beside, gaps = (random.choice(held_out, ROWS) for _ in range(2))
    columns, thresholds = splits_of(model)
    chosen = random.integers(len(columns), size=ROWS)
    exact, rounded = thresholds[chosen], thresholds[chosen].astype(np.float32)
    near = [np.nextafter(t, t + step) for t in (exact, rounded) for step in (-1, 0, 1)]
    beside[np.arange(ROWS), columns[chosen]] = np.choose(random.integers(6, size=ROWS), near)
    gaps[np.arange(ROWS), random.integers(gaps.shape[1], size=ROWS)] = np.nan
    rows = dict(zip(KINDS, (held_out, beside, gaps), strict=True))
    if isinstance(model, GradientBoostingRegressor):
        del rows["NaN"]  # scikit-learn refuses them.
    return rows


def run_python(code, function, cast, X):
    names = {}
    exec(code, names)
    return [names[function](row) for row in X.astype(cast).tolist()]


def run_sql(query, cast, X):
    """DuckDB reads a frame's NaN as NULL."""
    with duckdb.connect() as connection:
        connection.register("t", pd.DataFrame(X.astype(cast), columns=column_names(X.shape[1])))
        return connection.execute(query).df().iloc[:, -1].to_numpy(dtype=float)


def column_names(count):
    return [f"x{k}" for k in range(count)]


def treeport_python(model, _):
    return partial(run_python, str(treeport.to_python(model)), "predict", np.float64)


def treeport_sql(model, _):
    return partial(run_sql, str(treeport.to_sql(model, dialect="duckdb", table="t")), np.float64)


def with_m2cgen(cast, model, _):
    """Its FAQ advises casting the input to the type that the library uses."""
    return partial(run_python, m2cgen.export_to_python(model), "score", cast)


def with_skl2onnx(cast, model, X, scales_in_double=False):
    """Its tutorial advises scaling in double, then casting to float before the trees."""
    if scales_in_double and isinstance(model, Pipeline):
        *before, scaler, last = (step for _, step in model.steps)
        up, down = (CastTransformer(dtype=kind).fit(X) for kind in (np.float64, np.float32))
        model = make_pipeline(*before, up, scaler, down, last)
    options = {StandardScaler: {"div": "div_cast"}}
    graph = skl2onnx.to_onnx(model, X[:1].astype(cast), options=options)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return lambda rows: session.run(None, {"X": rows.astype(cast)})[0].ravel()


def with_orbital(cast, model, X):
    kind = orbital.types.DoubleColumnType if cast is np.float64 else orbital.types.FloatColumnType
    parsed = orbital.parse_pipeline(
        model if isinstance(model, Pipeline) else make_pipeline(model),
        features={name: kind() for name in column_names(X.shape[1])},
    )
    return partial(run_sql, orbital.export_sql("t", parsed, dialect="duckdb"), cast)


def in_both_types(export, **options):
    return [partial(export, cast, **options) for cast in (np.float32, np.float64)]


EXPORTERS = {
    "treeport Python": [treeport_python],
    "treeport SQL": [treeport_sql],
    "m2cgen": in_both_types(with_m2cgen),
    "skl2onnx": in_both_types(with_skl2onnx) + in_both_types(with_skl2onnx, scales_in_double=True),
    "orbital": in_both_types(with_orbital),
}


def wrong_rows(setups, model, training, rows):
    """By kind of row, for the best set-up. None if none exports the model."""
    results = []
    for export in setups:
        try:
            predict = export(model, training)
            results.append({kind: count_wrong(model, predict, X) for kind, X in rows.items()})
        except Exception as error:
            reason = str(error).strip().partition("\n")[0][:110]
            print(f"  {getattr(export, 'func', export).__name__}: {reason}", file=sys.stderr)
    return min(results, key=lambda counts: sum(counts.values()), default=None)


def count_wrong(model, predict, X):
    expected = model.predict(X)
    return int((~(np.abs(predict(X) - expected) <= TOLERANCE * np.abs(expected).max())).sum())


def main():
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    X, y = load_diabetes(return_X_y=True, scaled=False)
    training, held_out, y, _ = train_test_split(X, y, test_size=0.4, random_state=0)
    lines = [["Model", "Rows", *EXPORTERS], ["---"] * (2 + len(EXPORTERS))]
    is_exact = True
    for name, model in models().items():
        print(name, file=sys.stderr)
        rows = rows_for(model.fit(training, y), held_out)
        results = [wrong_rows(setups, model, training, rows) for setups in EXPORTERS.values()]
        is_exact &= all(counts is not None and not any(counts.values()) for counts in results[:2])
        for kind, table in rows.items():
            cells = ["no export" if counts is None else f"{counts[kind]:,}" for counts in results]
            lines.append([name if kind == KINDS[0] else "", f"{len(table):,} {kind}", *cells])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))
    print(", ".join(f"{p} {version(p)}" for p in ("scikit-learn", "m2cgen", "skl2onnx", "orbital")))
    return 0 if is_exact else 1


if __name__ == "__main__":
    sys.exit(main())
