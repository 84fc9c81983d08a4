"""Models that cross the limits inside the vector kernels, which no tiny model reaches."""

import math
import random
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

from tests.random_models import FEATURES, NUMERIC, TARGETS, random_model, random_tree
from tests.support import converted
from treeport.ir import CategorySplit, Coding, Feature, Forest, Target, TreeDraft


def symmetric(depths, features=FEATURES, targets="regression"):
    rng = random.Random(0)
    width = sum(target.score_count for target in TARGETS[targets])
    trees = []
    for depth in depths:
        draft, level = TreeDraft(), [0]
        for _ in range(depth):
            index, missing = rng.randrange(len(features)), rng.randrange(2)
            if count := features[index].category_count:
                routes = {code: rng.randrange(2) for code in range(count)}
                split, test = draft.split_categorical, CategorySplit(routes, rng.randrange(2))
            else:
                split, test = draft.split_numeric, rng.uniform(-3, 3)
            level = [child for node in level for child in split(node, index, test, missing)]
        draft.values = {leaf: [rng.random() for _ in range(width)] for leaf in level}
        trees.append(draft.finish())
    return Forest(features, trees, TARGETS[targets])


def balanced(thresholds):
    """One tree with a leaf between each two thresholds, and missing values sent both ways."""
    thresholds = sorted(set(map(float, thresholds)))
    draft, pending = TreeDraft(), [(0, 0, len(thresholds))]
    while pending:
        node, low, high = pending.pop()
        if low == high:
            draft.values[node] = float(low)
            continue
        middle = (low + high) // 2
        left, right = draft.split_numeric(node, 0, thresholds[middle], middle % 2)
        pending += [(left, low, middle), (right, middle + 1, high)]
    return Forest(NUMERIC[:1], [draft.finish()])


@cache
def grown_forest():
    """Fully grown trees, with thousands of leaves each."""
    X, y = make_friedman1(4000, n_features=10, noise=1, random_state=0)
    return converted(RandomForestRegressor(12, max_features=3, random_state=0).fit(X, y))


def sparse_codes():
    features = [Feature(name, range(100_000), Coding.TRUNCATE) for name in ("listed", "unlisted")]
    draft = TreeDraft()
    routes = dict.fromkeys((0, 5, 77, 4_000, 99_999), 0)
    _, right = draft.split_categorical(0, 0, CategorySplit(routes, 1), 0)
    draft.split_categorical(right, 1, CategorySplit({}, 0), 1)
    return Forest(features, [draft.finish(value=np.arange(5.0))])


def multiway(count):
    """One split with a child for each category, in no order."""
    children = random.Random(0).sample(range(count), count)
    draft = TreeDraft()
    draft.split_categorical(0, 0, CategorySplit(dict(enumerate(children)), 3), 5, count)
    return Forest([Feature("shop", range(count))], [draft.finish(value=np.arange(count + 1.0))])


def mixed_widths():
    rng = random.Random(0)
    trees = [
        random_tree(
            rng,
            NUMERIC,
            splits=5,
            leaf=lambda width=width: [rng.random() for _ in range(width)],
            first_score=first,
            linear=width == 1,
        )
        for first, width in ((0, 2), (2, 1), (1, 2), (0, 1), (1, 1))
    ]
    return Forest(NUMERIC, trees, (Target(),) * 3)


def float32_thresholds():
    from treeport.ir.floats import widen

    model = random_model(5, features=FEATURES[:3], trees=5, splits=12)
    trees = [replace(tree, threshold=widen(tree.threshold)) for tree in model.trees]
    return replace(model, trees=trees)


_EXTREMES = (-1.7e308, -1e300, -3e38, -5e-324, -0.0, 5e-324, 1e-45, 3.4e38, 1e300, math.inf)

SHAPES = {
    "symmetric": lambda: symmetric([3, 0, 1, 4, 4, 2, 4, 4, 4, 3, 4, 4, 1]),
    "symmetric_classes": lambda: symmetric([2, 3, 3], targets="softmax"),
    "symmetric_deep": lambda: symmetric([9, 2], NUMERIC),
    "ranks_in_one_byte": lambda: balanced(np.linspace(-1, 1, 254)),
    "ranks_in_two_bytes": lambda: balanced(np.linspace(-1, 1, 255)),
    "leaves_in_two_bytes": lambda: balanced(np.random.default_rng(0).normal(size=600)),
    "skewed_thresholds": lambda: balanced(np.random.default_rng(0).lognormal(0, 9, 90)),
    "close_thresholds": lambda: balanced(1e9 + np.arange(40) * 2.0**-20),
    "tiny_thresholds": lambda: balanced(np.arange(-20, 20) * 1e-41),
    "extreme_thresholds": lambda: balanced(_EXTREMES),
    "several_runs": lambda: random_model(0, features=NUMERIC, trees=269, splits=2),
    "sparse_codes": sparse_codes,
    "groups_in_two_bytes": lambda: multiway(257),
    "mixed_widths": mixed_widths,
    "float32_thresholds": float32_thresholds,
}
