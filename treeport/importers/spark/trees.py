"""Spark's decision trees, random forests and boosted trees, over their feature vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeport import limits, progress
from treeport.arrays import Bools, Floats, Ints
from treeport.importers.bisection import first_float
from treeport.importers.documents import not_understood
from treeport.importers.folders import naming_file
from treeport.importers.spark.saved import Stage
from treeport.ir import (
    Aggregation,
    CategorySplit,
    Cut,
    Feature,
    Forest,
    Link,
    LinkKind,
    Scorer,
    Statistics,
    Target,
    Tree,
    build_tree,
)
from treeport.ir.expressions import Expr, call, total, where
from treeport.ir.frozen import check
from treeport.ir.program_builder import opened
from treeport.ir.target import on_columns

TREE_MODELS = tuple(
    f"{family}{task}Model"
    for family in ("DecisionTree", "RandomForest", "GBT")
    for task in ("Classification", "Regression")
)


@dataclass(frozen=True)
class _Nodes:
    """The nodes of one tree, each at its own id."""

    prediction: Floats
    impurity: Floats
    sums: Floats
    """A row for each node: its weight by class, or its weight, sum and sum of squares."""
    samples: Floats | None
    children: Ints
    feature: Ints
    category_count: Ints
    """Negative for a split on a threshold."""
    numbers: list[list[float]]
    """The threshold, or the categories that go left."""


def read_forest(stage: Stage) -> Forest:
    """A forest over the vector's elements. `with_thresholds` applies class thresholds."""
    kind, width = stage.kind, stage.metadata.integer("numFeatures")
    limits.FEATURES.check(width)
    is_boosted, is_classifier = kind.startswith("GBT"), "Classification" in kind
    has_votes = is_classifier and not is_boosted
    class_count = stage.metadata.integer("numClasses") if has_votes else 2
    limits.OUTPUTS.check(class_count)
    weights = [1.0] if kind.startswith("DecisionTree") else _tree_weights(stage)
    table = stage.table()
    with naming_file(stage.folder / "data"):
        groups = _nodes_by_tree(table, len(weights))
        features = _features(groups, width)
        trees = [
            _classification_tree(nodes, class_count)
            if has_votes
            else _regression_tree(nodes, weight if is_boosted else 1)
            for nodes, weight in zip(progress.track(groups, "Reading trees"), weights, strict=True)
        ]
    if has_votes:
        # Spark takes the label from the summed votes, and dividing them could create a tie.
        target = Target(tuple(range(class_count)), class_count, Link(factor=1 / len(trees)))
        return Forest(features, tuple(trees), (target,))
    if is_classifier:
        if (loss := stage.params.text("lossType", "logistic")).lower() != "logistic":
            raise not_understood("The loss", loss)
        return Forest(features, tuple(trees), (Target((0, 1), 1, Link(LinkKind.SIGMOID, 2)),))
    if is_boosted or len(trees) == 1:
        return Forest(features, tuple(trees))
    return Forest(features, tuple(trees), aggregation=Aggregation.MEAN, divisor=len(trees))


def _tree_weights(stage: Stage) -> list[float]:
    table, count = stage.table("treesMetadata"), stage.metadata.integer("numTrees")
    with naming_file(stage.folder / "treesMetadata"):
        # By position, since Spark 4.0 names these columns differently.
        weight_of = dict(zip(table.column(0).to_pylist(), table.column(2).to_pylist(), strict=True))
        check(len(weight_of) == count, f"it has {len(weight_of)} of the {count} trees")
        return [float(weight_of[k]) for k in range(count)]


def _nodes_by_tree(table: Any, count: int) -> list[_Nodes]:
    is_ensemble = "nodeData" in table.column_names
    owner = table["treeID"].to_numpy() if is_ensemble else np.zeros(table.num_rows, int)
    table = table.flatten().flatten()
    table = table.rename_columns([name.removeprefix("nodeData.") for name in table.column_names])
    order = np.lexsort((table["id"].to_numpy(), owner))
    found, starts = np.unique(owner[order], return_index=True)
    check(np.array_equal(found, range(count)), f"it has {len(found)} of the {count} trees")
    return [_nodes(table.take(rows)) for rows in np.split(order, starts[1:])]


def _nodes(table: Any) -> _Nodes:
    def floats(name: str) -> Floats:
        return np.asarray(table[name].to_numpy(), np.float64)

    def integers(name: str) -> Ints:
        return np.array(table[name].to_pylist(), np.int64)

    check(np.array_equal(integers("id"), range(table.num_rows)), "a tree lacks some of its nodes")
    return _Nodes(
        prediction=floats("prediction"),
        impurity=floats("impurity"),
        sums=np.array(table["impurityStats"].to_pylist(), np.float64),
        samples=floats("rawCount") if "rawCount" in table.column_names else None,
        children=np.column_stack([integers("leftChild"), integers("rightChild")]),
        feature=np.where(integers("leftChild") < 0, -1, integers("split.featureIndex")),
        category_count=integers("split.numCategories"),
        numbers=table["split.leftCategoriesOrThreshold"].to_pylist(),
    )


def _features(groups: Sequence[_Nodes], width: int) -> tuple[Feature, ...]:
    counts = np.full(width, -1)
    for nodes in groups:
        is_split = nodes.feature >= 0
        check((nodes.feature < width).all(), "a split reads a feature that does not exist")
        counts[nodes.feature[is_split]] = nodes.category_count[is_split]
    return tuple(
        Feature(f"x{k}", range(count) if count >= 0 else None)
        for k, count in enumerate(counts.tolist())
    )


def _classification_tree(nodes: _Nodes, class_count: int) -> Tree:
    check(nodes.sums.shape[1] == class_count, "a node does not count every class")
    weight = np.cumsum(nodes.sums, axis=1)[:, -1]
    shares = nodes.sums / np.where(weight == 0, 1, weight)[:, None]
    return _tree(nodes, shares, Statistics(nodes.samples, weight, nodes.sums, nodes.impurity))


def _regression_tree(nodes: _Nodes, factor: float) -> Tree:
    statistics = Statistics(nodes.samples, nodes.sums[:, 0], None, nodes.impurity)
    return _tree(nodes, nodes.prediction * factor, statistics)


def _tree(nodes: _Nodes, value: Floats, statistics: Statistics) -> Tree:
    threshold, missing_child = np.zeros(len(value)), np.ones(len(value), int)
    categorical = {}
    for node in np.flatnonzero(nodes.feature >= 0).tolist():
        numbers, count = nodes.numbers[node], int(nodes.category_count[node])
        if count < 0:
            [threshold[node]] = numbers
            continue
        # Spark keeps the smaller side's categories, so any other number goes with the larger side.
        limits.CATEGORIES.check(count)
        left = set(map(int, numbers))
        missing_child[node] = other = int(len(left) <= count // 2)
        listed = left if other else set(range(count)) - left
        categorical[node] = CategorySplit(dict.fromkeys(listed, 1 - other), other)
    return build_tree(
        feature=nodes.feature,
        threshold=threshold,
        children=nodes.children,
        missing_child=missing_child,
        value=value,
        categorical=categorical,
        statistics=statistics,
    )


def with_thresholds(forest: Forest, stage: Stage) -> Scorer:
    """Apply `thresholds`: Spark picks the class with the highest probability / threshold."""
    if not forest.is_classifier or "thresholds" not in stage.params:
        return forest
    [target] = forest.targets
    thresholds = stage.params.floats("thresholds", target.output_count).tolist()
    check(min(thresholds) >= 0 and sorted(thresholds)[1] > 0, "its thresholds are not valid")

    def label(scores: Sequence[Expr]) -> list[Expr]:
        if target.is_single_score_binary:
            first = call("sigmoid", -2 * scores[0])
            probabilities: list[Expr] = [first, 1 - first]
        else:
            probabilities = [votes / total(scores) for votes in scores]
        # Under a threshold of 0, a class wins unless its probability is 0 too.
        ratios = [
            probability / threshold if threshold else where(probability > 0, np.inf, -1)
            for probability, threshold in zip(probabilities, thresholds, strict=True)
        ]
        return [call("argmax", *ratios)]

    def picks_second(scores: Floats) -> Bools:
        picked: Bools = on_columns(label, scores.reshape(len(scores), -1))[:, 0] == 1
        return picked

    if target.is_single_score_binary:
        cut: Cut | None = Cut(first_float(picks_second), inclusive=True)
    else:
        cut = _cut_between_leaves(forest, picks_second)
    if cut is not None:
        return replace(forest, targets=(replace(target, cut=cut),))
    builder, result = opened(forest)
    chosen = replace(result.predictions[0], value=label(result.raw)[0])
    return builder.build_like(forest, replace(result, predictions=[chosen]))


def _cut_between_leaves(forest: Forest, picks_second: Any) -> Cut | None:
    """A cut that labels a single two-class tree's leaves as Spark does, if one exists."""
    if len(forest.trees) > 1 or forest.output_count != 2:
        return None
    leaves = forest.trees[0].value[forest.trees[0].leaves]
    is_second = picks_second(leaves)
    below, above = leaves[~is_second, 1].max(initial=-1), leaves[is_second, 1].min(initial=2)
    cut = (below + above) / 2
    return Cut(cut) if below < cut < above else None
