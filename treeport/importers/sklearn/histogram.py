"""HistGradientBoosting, with its native categories."""

from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Ints
from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.boosting import boosted_target
from treeport.importers.sklearn.estimators import input_names, make_model
from treeport.ir import CategorySplit, Feature, Forest, Statistics, Tree, build_tree
from treeport.ir.frozen import check

_BITSET_WORDS = 8


def histogram_boosting(estimator: Any, options: ImportOptions) -> Forest:
    categories = native_categories(estimator)
    features = [
        Feature(name, categories.get(position))
        for position, name in enumerate(input_names(estimator, options))
    ]
    # The estimator moves its categorical columns to the front.
    columns = np.array([*categories, *(k for k in range(len(features)) if k not in categories)])
    gaps = gaps_in_training(estimator)
    trees = [
        _tree(predictor, features, columns, gaps, score)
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


def native_categories(estimator: Any) -> dict[int, list[Any]]:
    """By the position of each categorical input: its values in code order."""
    return {
        position: [value for value in values if value is not None and value == value]
        for position, values in _encoded_values(estimator).items()
    }


def gaps_in_training(estimator: Any) -> dict[int, set[str]]:
    """By the position of each categorical input: which of "None" and "nan" it held."""
    return {
        position: {str(value) for value in values if value is None or value != value}
        for position, values in _encoded_values(estimator).items()
    }


def _encoded_values(estimator: Any) -> dict[int, list[Any]]:
    """None and then NaN come last, where training saw them."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    encoder = estimator._preprocessor.named_transformers_["encoder"]
    positions = np.flatnonzero(estimator.is_categorical_).tolist()
    return {k: values.tolist() for k, values in zip(positions, encoder.categories_, strict=True)}


def _tree(
    predictor: Any, features: list[Feature], columns: Ints, gaps: dict[int, set[str]], score: int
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
        goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")
        column, seen = features[feature[node]], gaps[feature[node]]
        children = 1 - goes_left[: column.category_count]
        # An unseen value is read as missing.
        categorical[node] = CategorySplit(dict(enumerate(children.tolist())), missing_child[node])
        if "None" in seen:  # To the estimator it is one more category, and only NaN is missing.
            check(column.category_count < len(goes_left), "a feature has too many categories")
            of_none = 1 - goes_left[column.category_count]
            if "nan" in seen and of_none != missing_child[node]:
                raise UnsupportedError(
                    f'Column "{column.name}" held both None and NaN in training, and the model '
                    "tells them apart, which no export can. Replace one with the other, and train "
                    "again."
                )
            missing_child[node] = of_none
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
