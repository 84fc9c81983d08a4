"""Deploy a LightGBM classifier of up to 1,000 trees of 63 leaves as a view on each engine.

python -m benchmarks.sql_sizes [ENGINE ...] [--trees N ...] [--leaves N] [--classes N] [--rounds N]

The model is trained on 5,000 rows of the Adult table, with text and gaps, and the view scores those
rows from a real table. Every row is compared with LightGBM's own answer. Times are the CPU seconds
of this process and its servers (Linux), planning included. Each is the least of its rounds.
"""

import argparse
import re
from contextlib import ExitStack

import numpy as np
from lightgbm import LGBMClassifier

import treeport
from benchmarks.databases.timing import cpu_seconds
from tests.databases import start_database
from tests.ordinary_models import adult, as_columns, with_categories

ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "clickhouse", "spark", "trino")


def deployed(database, model, table, view, probabilities):
    """Create the view, and give the size of its text."""
    export = treeport.to_sql(
        model,
        dialect=database.dialect,
        table=table,
        keep="id",
        probabilities=probabilities,
        view=view,
    )
    for statement in re.findall(r"^-- Set first: (SET (?!GLOBAL).*)", str(export), re.MULTILINE):
        database.run(statement)
    database.run(str(export))
    return len(str(export).encode())


def timed(database, view):
    start = cpu_seconds()
    rows = database.by_id(f"SELECT * FROM {view}")
    return cpu_seconds() - start, rows


def measure(database, table, estimator, model, X, options):
    name = f"{table}_{estimator.n_estimators}"
    views = {f"{name}_proba": True} | ({f"{name}_label": False} if options.ratio else {})
    size = max(deployed(database, model, table, view, asked) for view, asked in views.items())
    seconds, wrong = dict.fromkeys(views, np.inf), np.zeros(len(X), dtype=bool)
    for _ in range(options.rounds):
        for view, has_probabilities in views.items():
            took, rows = timed(database, view)
            seconds[view] = min(seconds[view], took)
            wrong |= np.array([row[0] for row in rows]) != estimator.predict(X)
            if has_probabilities:
                errors = np.array([row[1:] for row in rows]) - estimator.predict_proba(X)
                wrong |= ~(np.abs(errors) <= 1e-12).all(axis=1)
    first, *without = seconds.values()
    ratio = f", {first / without[0]:.2f} times the label alone" if without else ""
    print(f"{size / 1e6:5.2f} MB, {wrong.sum()} wrong rows, {first:6.2f} s{ratio}", flush=True)
    return not wrong.any()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=ENGINES)
    parser.add_argument("--trees", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--leaves", type=int, default=63)
    parser.add_argument("--classes", type=int, choices=(2, 3), default=2)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--ratio", action="store_true", help="also time the label alone")
    options = parser.parse_args()
    rows, y = adult(options.classes)
    X = with_categories(rows)
    # A slow rate keeps the last trees from running out of splits.
    shape = {"num_leaves": options.leaves, "learning_rate": 0.02, "verbose": -1, "n_jobs": 1}
    estimators = [LGBMClassifier(n_estimators=n, **shape).fit(X, y) for n in options.trees]
    models, results = list(map(treeport.convert, estimators)), []
    for engine in options.engines:
        with ExitStack() as stack:
            database = start_database(stack, engine)
            table = database.lasting(database.create(as_columns(rows)))
            for estimator, model in zip(estimators, models, strict=True):
                text = estimator.booster_.model_to_string()
                leaves = [int(n) for n in re.findall(r"^num_leaves=(\d+)", text, re.MULTILINE)]
                print(f"{engine:10} {len(leaves):5,} trees, {sum(leaves):6,} leaves: ", end="")
                results.append(measure(database, table, estimator, model, X, options))
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
