"""The `tree_` of one fitted decision tree, which most ensembles are made of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Array, Bools, Floats, Ints
from treeport.errors import UnsupportedError
from treeport.importers.documents import not_understood
from treeport.importers.options import ImportOptions
from treeport.importers.overrides import refuse_overrides
from treeport.importers.sklearn.categories import CategoryCodes, encoded_values, input_features
from treeport.importers.sklearn.estimators import is_a, without_samplers
from treeport.ir import Statistics, Tree, build_tree, floats
from treeport.ir.frozen import check

_NO_CHILD = -1
_NUMERIC, _BITSET, _HASH = 0, 1, 2


def members(ensemble: Any) -> Iterable[Any]:
    """The ensemble's `estimators_`, which must be decision trees."""
    trees = list(map(without_samplers, ensemble.estimators_))
    for member in trees:
        if not is_a(member, "BaseDecisionTree"):
            raise UnsupportedError(
                f"Cannot convert this {type(ensemble).__name__} of {type(member).__name__} "
                "estimators. Train it with a decision tree as its `estimator`."
            )
        refuse_overrides(member)
    return progress.track(trees, "Reading trees")


class TreeInputs:
    """The features of a tree or an ensemble, and each tree's codes for the categorical ones."""

    def __init__(self, estimator: Any, options: ImportOptions) -> None:
        self.features = input_features(estimator, options, is_float32=True)
        self._encoded = encoded_values(estimator)
        self._has_one_encoder = is_a(estimator, "BaseDecisionTree", "BaseForest")
        self._shared = {k: CategoryCodes(self.features[k], v) for k, v in self._encoded.items()}

    def codes(self, tree: Any, columns: Ints | None) -> dict[int, CategoryCodes | None]:
        """By the tree's own input. None for a category that this tree reads as a number."""
        if self._has_one_encoder or not self._encoded:
            return dict(self._shared)
        own = encoded_values(tree)
        positions = range(len(self.features)) if columns is None else columns.tolist()
        return {
            k: CategoryCodes(self.features[position], own[k]) if k in own else None
            for k, position in enumerate(positions)
            if position in self._encoded
        }


def predictions(estimator: Any) -> Floats:
    """A row per node: a value per target, or each target's class fractions laid end to end."""
    nodes = estimator.tree_
    if is_a(estimator, "ClassifierMixin") and nodes.value[0, 0].sum() > 1.5:
        raise UnsupportedError(
            "This tree holds class counts, as scikit-learn did before version 1.4. "
            "Train it again with a newer version."
        )
    return np.hstack([nodes.value[:, k, :count] for k, count in enumerate(nodes.n_classes)])


def read_tree(
    estimator: Any,
    value: Floats,
    *,
    inputs: TreeInputs | None = None,
    class_fractions: Floats | None = None,
    columns: Ints | None = None,
    first_score: int = 0,
) -> Tree:
    """The tree with `value` at its nodes. It was trained on `columns` of the model's inputs.

    `inputs` is needed wherever a tree can have `categorical_features`.
    """
    nodes = estimator.tree_
    is_split = nodes.children_left != _NO_CHILD
    feature = np.where(is_split, nodes.feature, 0)
    width = estimator.n_features_in_ if columns is None else len(columns)
    check(
        0 <= feature.min() <= feature.max() < width, "a split reads a feature that does not exist"
    )
    weight = nodes.weighted_n_node_samples
    missing_child = (nodes.missing_go_to_left == 0).astype(int)
    codes = {} if inputs is None else inputs.codes(estimator, columns)
    categorical = {}
    is_categorical = is_split & np.isin(feature, list(codes))
    _check_split_kinds(nodes, is_split, is_categorical)
    for node in np.flatnonzero(is_categorical).tolist():
        if (column := codes[feature[node]]) is None:
            raise UnsupportedError(
                "Some of this ensemble's trees read a column as categories and others as numbers, "
                "because categorical_features counts the columns that each tree was given. "
                "Train it with max_features=1.0 and bootstrap_features=False."
            )
        goes_left = _goes_left(nodes, node, np.arange(column.count, dtype=np.uint32))
        categorical[node], missing_child[node] = column.split(goes_left, missing_child[node])
    return build_tree(
        feature=np.where(is_split, feature if columns is None else columns[feature], -1),
        threshold=floats.widen(nodes.threshold),
        children=np.column_stack([nodes.children_left, nodes.children_right]),
        missing_child=missing_child,
        categorical=categorical,
        value=value,
        first_score=first_score,
        statistics=Statistics(
            samples=nodes.n_node_samples,
            weight=weight,
            class_weights=None if class_fractions is None else class_fractions * weight[:, None],
            impurity=nodes.impurity,
        ),
    )


def _check_split_kinds(nodes: Any, is_split: Bools, is_categorical: Bools) -> None:
    """Before scikit-learn 1.10 every split is numeric, and has no kind."""
    kinds = getattr(nodes, "split_kind", np.full(len(is_split), _NUMERIC))
    if len(unknown := kinds[is_split & ~np.isin(kinds, (_NUMERIC, _BITSET, _HASH))]):
        raise not_understood("The scikit-learn split_kind", unknown[0])
    if (is_split & ~is_categorical & (kinds != _NUMERIC)).any():
        raise UnsupportedError(
            "This tree splits on categories whose values it does not hold, as the trees of a "
            "forest do. Convert the whole forest, or a copy with only this tree in `estimators_`."
        )


def _goes_left(nodes: Any, node: int, codes: Array) -> Bools:
    kind, words = nodes.split_kind[node], nodes._left_cat_bitset[node]
    if kind == _NUMERIC:
        return np.asarray(codes <= nodes.threshold[node])
    if kind == _BITSET:
        check(len(codes) <= 32 * len(words), "a feature has too many categories")
        return np.asarray((words[codes // 32] >> (codes % 32)) & 1 == 1)
    # A random split keeps only a seed, which it mixes with the code by the lowbias32 hash.
    mixed = codes ^ words[0]
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return np.asarray((mixed ^ (mixed >> 16)) & 1 == 1)
