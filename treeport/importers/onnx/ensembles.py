"""What each of the three tree operators gives, as onnxruntime computes it."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Floats
from treeport.importers.onnx.nodes import Nodes, floats_or_tensor, read_opset3, read_opset5
from treeport.importers.onnx.operators import Operator
from treeport.importers.onnx.scores import Choice, Raw, Scores
from treeport.importers.onnx.trees import TreeInput, read_trees
from treeport.ir import Cut, Link, LinkKind, Value
from treeport.ir.frozen import check

TREE_OPERATORS = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


def read_ensemble(operator: Operator, matrix: TreeInput) -> list[Scores | Choice]:
    if operator.kind == "TreeEnsembleClassifier":
        return _classifier(operator, matrix)
    fields = operator.attributes
    nodes = (
        read_opset5(fields) if operator.kind == "TreeEnsemble" else read_opset3(fields, "target")
    )
    raw = _raw(operator, nodes, matrix, fields.integer("n_targets"))
    aggregate = operator.choice("aggregate_function", _AGGREGATES, "SUM")
    if aggregate == "AVERAGE":
        count = len(raw.trees)
        raw = Raw(raw.trees, tuple(base * count for base in raw.base), count)
    elif aggregate != "SUM":
        raise operator.refuse(f"it combines its trees by {aggregate}")
    link = operator.link()
    if link != Link() and len(raw.base) == 1:
        raise operator.refuse("runtimes disagree on a post_transform of a single target")
    return [Scores(raw, link)]


def adds_in_float32(operator: Operator, input_type: np.dtype[Any]) -> bool:
    is_double = operator.kind == "TreeEnsemble" and input_type == np.float64
    return not is_double or operator.link() != Link()


def _raw(operator: Operator, nodes: Nodes, matrix: TreeInput, count: int) -> Raw:
    limits.OUTPUTS.check(count)
    limits.NODES.check(len(nodes.mode))
    base = floats_or_tensor(operator.attributes, "base_values").tolist() or [0.0] * count
    check(len(base) == count > 0, "the base values do not fit the outputs")
    return Raw(tuple(read_trees(operator, nodes, matrix, count)), tuple(base))


def _classifier(operator: Operator, matrix: TreeInput) -> list[Scores | Choice]:
    fields, link = operator.attributes, operator.link()
    classes: tuple[Value, ...] = tuple(
        fields.texts("classlabels_strings") or fields.integers("classlabels_int64s").tolist()
    )
    nodes = read_opset3(fields, "class")
    fed, has_negative = set(nodes.weight_score.tolist()), (nodes.weight < 0).any()
    base_count = len(floats_or_tensor(fields, "base_values"))
    if len(classes) > 2:
        if has_negative and not base_count and len(fed) < len(classes):
            raise operator.refuse("runtimes disagree on whether a class without a score can win")
        raw = _raw(operator, nodes, matrix, len(classes))
        return [Choice(raw, None, classes), Scores(raw, link)]
    # For two classes the standard is silent, and onnxruntime guesses from the weights' signs.
    if len(classes) == 2 and fed == {0} and base_count < 2 and link.kind is not LinkKind.SOFTMAX:
        raw = _raw(operator, nodes, matrix, 1)
        if has_negative and link == Link():
            both = tuple(replace(tree, value=tree.value * [-1, 1]) for tree in raw.trees)
            raw = Raw(both, (-raw.base[0], raw.base[0]))
            return [Choice(raw, Cut(), classes), Scores(raw)]
        cut = 0.0 if has_negative else _half(nodes.weight, raw, matrix)
        return [Choice(raw, Cut(cut), classes), Scores(raw, link, is_paired=True)]
    # With a column per class, onnxruntime gives the labels 0 and 1 whatever the declared integers.
    keeps_labels = classes == (0, 1) or (len(classes) == 2 and isinstance(classes[0], str))
    if fed == {0, 1} and not base_count and has_negative and keeps_labels:
        raw = _raw(operator, nodes, matrix, 2)
        return [Choice(raw, Cut(), classes), Scores(raw, link)]
    raise operator.refuse("runtimes disagree on this form of a classifier with two classes or one")


def _half(weights: Floats, raw: Raw, matrix: TreeInput) -> float:
    """The threshold at which a sum of votes passes one half.

    A forest with pure leaves often ties. Then the rounding of its float32 sum picks the class, and
    that depends on the number of votes alone, so a cut between two such numbers is exact.
    """
    votes = np.unique(weights[weights != 0])
    if len(votes) != 1 or any(raw.base):
        return 0.5
    sum_type = np.float64 if matrix.dtype == np.float64 else np.float32
    sums = np.cumsum(np.full(len(raw.trees), votes[0], sum_type))
    return float((np.count_nonzero(sums <= 0.5) + 0.5) * votes[0])
