"""Time folding a Pipeline into its splits, as a ratio to exporting the folded model to SQL.

python benchmarks/folding.py
"""

import statistics
import time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import treeport
from treeport.api.sources import import_model

ROUNDS = 3


def census(rows=5000):
    """Shaped like the Adult table: six columns of numbers and eight of text."""
    random = np.random.default_rng(0)
    numbers = {f"n{k}": random.lognormal(k, 1, rows).round(3) for k in range(6)}
    texts = {f"t{k}": random.choice(list("abcdefghijkl"), rows) for k in range(8)}
    y = np.log(numbers["n0"]) + (texts["t0"] < "e") + random.normal(0, 1, rows) > 0
    return pd.DataFrame(numbers | texts), y, list(numbers), list(texts)


def cpu_seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def main():
    X, y, numbers, texts = census()
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), texts),
        sparse_threshold=0,
    )
    print("| Distinct numeric thresholds | Nodes | Folding | Export to SQL | Ratio |")
    print("|---|---|---|---|---|")
    for trees in (4, 40):
        forest = RandomForestClassifier(trees, random_state=0)
        pipeline = make_pipeline(prepare, forest).fit(X, y)
        model = import_model(pipeline)
        rounds = [
            (
                cpu_seconds(treeport.convert, pipeline) - cpu_seconds(treeport.convert, forest),
                cpu_seconds(treeport.to_sql, model, dialect="postgres", table="t"),
            )
            for _ in range(ROUNDS)
        ]
        folding, export = map(statistics.median, zip(*rounds, strict=True))
        tests = np.vstack([np.column_stack([t.feature, t.threshold]) for t in model.trees])
        count = len(np.unique(tests[np.isin(tests[:, 0], range(len(numbers)))], axis=0))
        print(
            f"| {count:,} | {model.node_count:,} | {folding:.2f} s | {export:.2f} s "
            f"| {folding / export:.2f} |"
        )


if __name__ == "__main__":
    main()
