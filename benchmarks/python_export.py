"""Export a forest of about 100,000 nodes to Python, and score with the result, beside m2cgen.

uv pip install -r benchmarks/requirements/python_export.txt
python benchmarks/python_export.py
"""

import statistics
import time

import m2cgen
import numpy as np
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import treeport

ROUNDS = 3


def cpu_seconds(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def race(contenders):
    """The median seconds of each over interleaved rounds, and what each last returned."""
    rounds = [[cpu_seconds(work) for work in contenders] for _ in range(ROUNDS)]
    seconds = [statistics.median(took for took, _ in runs) for runs in zip(*rounds, strict=True)]
    return seconds, [result for _, result in rounds[-1]]


def scorer(code, name, rows):
    module = {}
    exec(code, module)
    return lambda: [module[name](row) for row in rows]


def compare(forest, X):
    nodes = sum(tree.tree_.node_count for tree in forest.estimators_)
    print(f"{type(forest).__name__}, {nodes:,} nodes")
    (ours, theirs), (our_code, their_code) = race(
        [lambda: str(treeport.to_python(forest)), lambda: m2cgen.export_to_python(forest)]
    )
    print(f"  export: treeport {ours:.2f} s, m2cgen {theirs:.2f} s, {theirs / ours:.1f} times")
    method, rows = "predict_proba" if hasattr(forest, "classes_") else "predict", X[:2000].tolist()
    (ours, theirs), (answers, _) = race(
        [scorer(our_code, method, rows), scorer(their_code, "score", rows)]
    )
    np.testing.assert_allclose(answers, getattr(forest, method)(rows), rtol=1e-12)
    ours, theirs = (1e6 * seconds / len(rows) for seconds in (ours, theirs))
    print(f"  a row: treeport {ours:.0f} us, m2cgen {theirs:.0f} us, {theirs / ours:.1f} times")


if __name__ == "__main__":
    X, y = make_friedman1(4000, 20, random_state=0)
    compare(RandomForestRegressor(20, random_state=0).fit(X, y), X)
    X, y = make_classification(6000, 20, n_informative=10, n_classes=3, random_state=0)
    compare(RandomForestClassifier(66, random_state=0).fit(X, y), X)
