"""Score 100,000 rows with 100 trees of depth 6 on each engine, beside orbital and nested CASEs.

python benchmarks/sql_scoring.py [ENGINE ...] [--orbital PYTHON] [--rounds N]

Without engines, all but Spark run, which alone takes minutes. PYTHON is the interpreter of an
environment with benchmarks/requirements/sql_scoring.txt. Times are the CPU seconds of this process
and its servers (Linux), planning included, on one thread. Each is the least of its rounds.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from databases.engines import ENGINES
from databases.timing import cpu_seconds
from sklearn.ensemble import GradientBoostingRegressor

import treeport
from treeport.api.sources import import_model

ROWS = 100_000
ORBITAL_DIALECTS = {"spark": "pyspark"}


def fitted(rng, frame):
    X = frame[:3000]
    y = np.sin(X.to_numpy()) @ rng.normal(size=20) + X.f0 * X.f1 + rng.normal(size=len(X))
    return GradientBoostingRegressor(n_estimators=100, max_depth=6, random_state=0).fit(X, y)


def nested_case(model, engine):
    """One two-way CASE per node, with the engine's quickest literal, and no care for NULL."""

    def number(value):
        if engine == "postgres":
            return f"'{float(value)!r}'::float8"
        return f"{value:.16e}"

    def case(tree, node):
        if tree.is_leaf[node]:
            return number(tree.value[node, 0])
        left, right = (case(tree, child) for child in tree.children(node))
        test = f"{model.feature_names[tree.feature[node]]} <= {number(tree.threshold[node])}"
        return f"CASE WHEN {test} THEN {left} ELSE {right} END"

    terms = [number(model.base_scores[0]), *(case(tree, 0) for tree in model.trees)]
    return f"SELECT {' + '.join(terms)} AS prediction FROM scored_rows"


def orbital_query(python, pickled, engine):
    script = Path(__file__).parent / "databases" / "orbital_export.py"
    command = [python, script, pickled, ORBITAL_DIALECTS.get(engine, engine)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"  orbital cannot export: {done.stderr.strip().splitlines()[-1][:100]}")
    return done.stdout


def race(run, queries, rounds):
    """The least seconds of each query that runs, over interleaved rounds."""
    seconds, failed = {}, set()
    for _ in range(rounds):
        for name, (query, expected) in queries.items():
            if name in failed:
                continue
            column = "variable" if name == "orbital" else "prediction"
            start = cpu_seconds()
            try:
                [total] = run(f"SELECT SUM(scored.{column}) FROM ({query}\n) scored")
            except Exception as error:
                if name.startswith("treeport"):
                    raise
                print(f"  {name} fails: {str(error).splitlines()[0][:100]}")
                failed.add(name)
                continue
            seconds[name] = min(cpu_seconds() - start, seconds.get(name, np.inf))
            # A run that is stopped in a slow peer still shows the figures so far.
            print(f"  (so far: {name} {seconds[name]:.2f} s)", file=sys.stderr, flush=True)
            # orbital keeps its leaves and thresholds in float32.
            np.testing.assert_allclose(float(total), expected, 1e-2 if name == "orbital" else 1e-9)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=[e for e in ENGINES if e != "spark"])
    parser.add_argument("--orbital", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 20))).add_prefix("f")
    estimator = fitted(rng, frame)
    model, predictions = import_model(estimator), estimator.predict(frame)
    with tempfile.TemporaryDirectory() as folder:
        parquet, pickled = Path(folder, "rows.parquet"), Path(folder, "model.pickle")
        frame.to_parquet(parquet)
        pickled.write_bytes(pickle.dumps(estimator))
        for engine in options.engines:
            print(engine, flush=True)
            ours = str(treeport.to_sql(model, dialect=engine, table="scored_rows"))
            tenth = str(treeport.to_sql(model, dialect=engine, table="first_rows"))
            queries = {
                "treeport, a tenth of the rows": (tenth, predictions[: ROWS // 10].sum()),
                "treeport": (ours, predictions.sum()),
                "nested CASE": (nested_case(model, engine), predictions.sum()),
            }
            if options.orbital and (theirs := orbital_query(options.orbital, pickled, engine)):
                queries["orbital"] = (theirs, predictions.sum())
            with ENGINES[engine](frame, parquet) as run:
                kind = "TEMP VIEW" if engine == "spark" else "VIEW"
                run(f"CREATE {kind} first_rows AS SELECT * FROM scored_rows LIMIT {ROWS // 10}")
                seconds = race(run, queries, options.rounds)
            for name, took in seconds.items():
                print(
                    f"  {name:30} {took:6.2f} s {took / seconds['treeport']:6.2f} times", flush=True
                )


if __name__ == "__main__":
    main()
