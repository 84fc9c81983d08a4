"""CART's fit time beside scikit-learn's, how it grows with the rows, and its peak memory.

Usage: python benchmarks/training.py [--quick]
"""

import sys
import time
import tracemalloc

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from treeport import CARTClassifier, CARTRegressor

FEATURES = 20
DEPTH = 10
REPEATS = 3


def make_table(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, FEATURES))
    amount = X[:, :8] @ random.normal(size=8) + X[:, 8] * X[:, 9] + random.normal(size=rows)
    return X, amount


def fit_seconds(estimator, X, y):
    start = time.process_time()
    estimator.fit(X, y)
    return time.process_time() - start


def peak_bytes(estimator, X, y):
    tracemalloc.start()
    estimator.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    rows = 10_000 if "--quick" in sys.argv else 100_000
    X, amount = make_table(rows)
    large_X, large_amount = make_table(10 * rows)
    print(f"{rows:,} rows of {FEATURES} features, depth {DEPTH}; CPU seconds, best of {REPEATS}\n")
    print("| Task | treeport | scikit-learn | Ratio | Ten times the rows | Peak memory / table |")
    print("|---|---|---|---|---|---|")
    for task, ours, theirs, as_target in (
        ("Two classes", CARTClassifier, DecisionTreeClassifier, lambda y: y > 0),
        ("Regression", CARTRegressor, DecisionTreeRegressor, lambda y: y),
    ):
        tree, peer, y = ours(max_depth=DEPTH), theirs(max_depth=DEPTH), as_target(amount)
        pairs = [(fit_seconds(tree, X, y), fit_seconds(peer, X, y)) for _ in range(REPEATS)]
        own, other = np.min(pairs, axis=0)
        growth = fit_seconds(tree, large_X, as_target(large_amount)) / own
        memory = (X.nbytes + peak_bytes(tree, X, y)) / X.nbytes
        print(
            f"| {task} | {own:.2f} | {other:.2f} | {own / other:.2f} | {growth:.1f} times as long "
            f"| {memory:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
