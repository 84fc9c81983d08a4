"""Time exact contributions and four reasons in SQL, against LightGBM's `pred_contrib`.

Each engine runs on one thread, and its answers are checked against LightGBM's.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from databases.engines import ENGINES
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification

import treeport

TRAINING_ROWS = 20_000
# LightGBM takes the same time for each row, so a part of them is enough.
LIBRARY_ROWS = 10_000
# These run in this process, so their CPU time can be read. The others are timed by the clock.
EMBEDDED = ("sqlite", "duckdb", "clickhouse")


def trained(options):
    X, y = make_classification(TRAINING_ROWS + options.rows, 20, n_informative=12, random_state=0)
    frame = pd.DataFrame(X, columns=[f"x{k}" for k in range(20)])
    booster = LGBMClassifier(max_depth=options.depth, n_jobs=1, verbose=-1)
    return booster.fit(frame[:TRAINING_ROWS], y[:TRAINING_ROWS]), frame[TRAINING_ROWS:]


def measure(engine, scored, frame, parquet, expected):
    start = time.process_time()
    try:
        export = treeport.to_sql(scored, dialect=engine, table="scored_rows")
    except treeport.UnsupportedError as error:
        return print(f"| {engine} | Refused: {error} |") or True
    export_seconds, query = time.process_time() - start, str(export).rstrip().rstrip(";")
    totals = [f"SUM(ABS(contrib_{name}))" for name in frame]
    totals += [f"COUNT(CASE WHEN reason_{k} = 'x0' THEN 1 END)" for k in range(1, 5)]
    clock = time.process_time if engine in EMBEDDED else time.perf_counter
    with ENGINES[engine](frame, parquet) as run:
        for note in export.notes:
            if note.startswith("Set first: "):
                run(note.removeprefix("Set first: ").partition(" (")[0])
        start = clock()
        found = run(f"SELECT {', '.join(totals)} FROM (\n{query}\n) AS scores")
        seconds = clock() - start
    is_right = np.allclose(np.array(found, float), expected, rtol=1e-10, atol=0)
    print(
        f"| {engine} | {len(query) / 1e6:.1f} | {export_seconds:.1f} | {seconds:.1f} "
        f"| {'yes' if is_right else 'NO'} |",
        flush=True,
    )
    return is_right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=["duckdb"], help=", ".join(ENGINES))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--depth", type=int, default=4, help="-1 for LightGBM's default")
    parser.add_argument("--method", choices=["shap", "path"], default="shap")
    options = parser.parse_args()
    booster, frame = trained(options)
    scored = treeport.with_outputs(booster, contributions=True, reasons=4, method=options.method)

    start, part = time.process_time(), frame[:LIBRARY_ROWS]
    own = booster.predict(part, pred_contrib=True)
    seconds = (time.process_time() - start) * len(frame) / len(part)
    print(f"LightGBM's pred_contrib: {seconds:.1f} CPU seconds for {len(frame):,} rows.\n")
    if options.method == "shap":
        values = treeport.compile(booster).contributions(frame)[:, :-1]
        np.testing.assert_allclose(values[: len(part)], own[:, :-1], rtol=0, atol=1e-10)
    else:
        outputs = scored.outputs(frame)
        values = np.column_stack([outputs[f"contrib_{name}"] for name in frame])
    rank = (values > values[:, :1]).sum(axis=1)[values[:, 0] > 0]
    expected = [*np.abs(values).sum(axis=0), *np.bincount(rank, minlength=4)[:4]]

    print("| Engine | MB of SQL | Export, s | Query, s | Right |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(parquet := Path(folder) / "rows.parquet", index=False)
        right = [measure(engine, scored, frame, parquet, expected) for engine in options.engines]
    sys.exit(0 if all(right) else "Some answers were wrong.")


if __name__ == "__main__":
    main()
