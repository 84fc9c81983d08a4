"""HistGradientBoosting, with its native categories."""

from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Ints
from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.boosting import boosted_target
from treeport.importers.sklearn.categories import CategoryCodes, encoded_values, input_features
from treeport.importers.sklearn.estimators import make_model
from treeport.ir import Feature, Forest, Statistics, Tree, build_tree
from treeport.ir.frozen import check

_BITSET_WORDS = 8


def histogram_boosting(estimator: Any, options: ImportOptions) -> Forest:
    features = input_features(estimator, options, is_float32=False)
    codes = {k: CategoryCodes(features[k], v) for k, v in encoded_values(estimator).items()}
    # The estimator moves its categorical columns to the front.
    columns = np.array([*codes, *(k for k in range(len(features)) if k not in codes)])
    trees = [
        _tree(predictor, features, columns, codes, score)
        for iteration in progress.track(estimator._predictors, "Reading trees")
        for score, predictor in enumerate(iteration)
    ]
    return make_model(
        estimator,
        options,
        features=features,
        trees=trees,
        targets=[boosted_target(estimator, zero_is_second_class=False)],
        base_scores=tuple(np.ravel(estimator._baseline_prediction)),
    )


def _tree(
    predictor: Any,
    features: list[Feature],
    columns: Ints,
    codes: dict[int, CategoryCodes],
    score: int,
) -> Tree:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    check(bitsets.shape[1:] == (_BITSET_WORDS,), "a set of categories has the wrong size")
    is_split = nodes["is_leaf"] == 0
    index = np.where(is_split, nodes["feature_idx"], 0)
    check(((index >= 0) & (index < len(columns))).all(), "a split reads no feature")
    feature = np.where(is_split, columns[index], -1)
    missing_child = (nodes["missing_go_to_left"] == 0).astype(int)
    categorical = {}
    for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist():
        check(nodes["bitset_idx"][node] < len(bitsets), "a split has no set of categories")
        words = bitsets[nodes["bitset_idx"][node]].astype("<u4")
        goes_left = np.unpackbits(words.view(np.uint8), bitorder="little").astype(bool)
        column = codes[feature[node]]
        check(column.count <= len(goes_left), "a feature has too many categories")
        categorical[node], missing_child[node] = column.split(goes_left, missing_child[node])
    at_the_end = is_split & (nodes["is_categorical"] == 0) & (nodes["num_threshold"] == -np.inf)
    if at_the_end.any():
        raise UnsupportedError(
            f'The model tests whether "{features[feature[at_the_end][0]].name}" is minus infinity, '
            "which no export can. Replace -inf with NaN or a finite number, and train again."
        )
    return build_tree(
        feature=feature,
        threshold=nodes["num_threshold"],
        children=np.column_stack([nodes["left"], nodes["right"]]),
        missing_child=missing_child,
        value=nodes["value"],
        categorical=categorical,
        statistics=Statistics(samples=nodes["count"], weight=nodes["count"]),
        first_score=score,
    )
