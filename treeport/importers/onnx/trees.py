"""The nodes of a tree operator as trees on the graph's raw inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Bools, Floats, Ints
from treeport.importers.bisection import NumberLine
from treeport.importers.onnx.columns import Column, Inputs, Lookup, whole_if_possible
from treeport.importers.onnx.nodes import Mode, Nodes
from treeport.importers.onnx.operators import Operator
from treeport.ir import CategorySplit, Tree, build_tree, floats
from treeport.ir.frozen import check

_ORDERINGS = {
    Mode.BRANCH_LEQ: np.less_equal,
    Mode.BRANCH_LT: np.less,
    Mode.BRANCH_GTE: np.greater_equal,
    Mode.BRANCH_GT: np.greater,
}


@dataclass(frozen=True)
class TreeInput:
    """The row that a tree operator reads."""

    width: int
    dtype: np.dtype[Any]
    column: Callable[[int, bool], Column]
    """Takes a position, and whether its tests are ordered comparisons rather than equality."""
    inputs: Inputs


class _Splits:
    """Each node's test, folded. Child 0 is the true branch, unless `swapped`."""

    def __init__(self, nodes: Nodes, inputs: Inputs) -> None:
        self._nodes, self._inputs = nodes, inputs
        count = len(nodes.mode)
        self.feature = np.full(count, -1)
        self.threshold = np.zeros(count)
        self.swapped = np.zeros(count, bool)
        self.missing_is_true = np.zeros(count, bool)
        self.categorical: dict[int, CategorySplit] = {}

    def fold(self, operator: Operator, column: Column, which: Ints, *, is_ordered: bool) -> None:
        self.feature[which] = column.feature
        if column.lookup is not None:
            self._by_category(column, column.lookup, which)
        elif is_ordered:
            self._by_threshold(column, which)
        elif _keeps(column, lookup := self._values_tested(which)):
            self._by_category(column, lookup, which)
        else:
            raise operator.refuse("it tests for equality a column that it also scales")
        if column.feature in self._inputs.ordered and column.feature in self._inputs.tested:
            raise operator.refuse("it reads one column both as a number and as a category")

    def _by_threshold(self, column: Column, which: Ints) -> None:
        self._inputs.ordered.add(column.feature)
        mode, number = self._nodes.mode[which], self._nodes.number[which]
        is_strict = np.isin(mode, (Mode.BRANCH_LT, Mode.BRANCH_GTE))
        bounds = np.where(is_strict, floats.previous64(number), number)
        bounds[is_strict & (number == -math.inf)] = math.nan
        distinct, position = np.unique(bounds, return_inverse=True)
        threshold = column.thresholds(distinct)[position]
        # A comparison with NaN is false whichever way it points.
        is_greater = np.isin(mode, (Mode.BRANCH_GTE, Mode.BRANCH_GT)) & ~np.isnan(number)
        self.swapped[which] = is_greater != np.isnan(threshold)
        self.threshold[which] = np.where(np.isnan(threshold), math.inf, threshold)
        if math.isnan(filled := column.if_missing()):
            self.missing_is_true[which] = self._nodes.missing_is_true[which]
        else:
            self.missing_is_true[which] = (filled <= bounds) != is_greater

    def _values_tested(self, which: Ints) -> Lookup:
        nodes = self._nodes
        tested = [nodes.members.get(node, nodes.number[node : node + 1]) for node in which.tolist()]
        values = np.unique(np.concatenate(tested))
        values = values[np.isfinite(values)]
        categories = tuple(map(whole_if_possible, values.tolist()))
        return Lookup(categories, np.array([*values, math.inf, math.nan]))

    def _by_category(self, column: Column, lookup: Lookup, which: Ints) -> None:
        known = self._inputs.codes(column.feature)
        codes = np.array([known.setdefault(value, len(known)) for value in lookup.categories], int)
        numbers = lookup.numbers if column.lookup else column.apply(lookup.numbers)
        for node in which.tolist():
            is_true = self._test(node, numbers)
            other = int(not is_true[-2])
            apart = codes[is_true[:-2] != is_true[-2]].tolist()
            self.categorical[node] = CategorySplit(dict.fromkeys(apart, 1 - other), other)
            self.missing_is_true[node] = is_true[-1]

    def _test(self, node: int, x: Floats) -> Bools:
        nodes = self._nodes
        mode, number = Mode(nodes.mode[node]), nodes.number[node]
        if mode in _ORDERINGS:
            holds = _ORDERINGS[mode](x, number)
        else:
            holds = np.isin(x, nodes.members.get(node, number)) != (mode is Mode.BRANCH_NEQ)
        is_true: Bools = holds | (np.isnan(x) & nodes.missing_is_true[node])
        return is_true


def _keeps(column: Column, lookup: Lookup) -> bool:
    """Whether the values that are tested for reach the trees unchanged, and no others join them."""
    if not np.array_equal(column.apply(lookup.numbers[:-1]), lookup.numbers[:-1]):
        return False
    # The column never decreases, so it is enough to try each value's neighbours.
    line, tested = NumberLine.of(column.input_type), lookup.numbers[:-2, None]
    near = line.values(np.clip(line.at_or_below(tested) + np.array([-1, 0, 1]), *line.ends))
    return not ((column.apply(near) == tested) & (near != tested)).any()


def read_trees(operator: Operator, nodes: Nodes, matrix: TreeInput, score_count: int) -> list[Tree]:
    order, starts = _reached(nodes)
    splits = _Splits(nodes, matrix.inputs)
    tests = order[nodes.mode[order] != Mode.LEAF]
    tests = tests[np.argsort(nodes.column[tests], kind="stable")]
    columns, first = np.unique(nodes.column[tests], return_index=True)
    for index, which in zip(columns.tolist(), np.split(tests, first)[1:], strict=True):
        check(0 <= index < matrix.width, "a split reads a feature that does not exist")
        is_ordering = np.isin(nodes.mode[which], list(_ORDERINGS))
        for is_ordered in np.unique(is_ordering).tolist():
            own = which[is_ordering == is_ordered]
            splits.fold(operator, matrix.column(index, is_ordered), own, is_ordered=is_ordered)
    place = np.full(len(nodes.mode), -1)
    place[order] = range(len(order))
    children = np.where(splits.swapped[:, None], nodes.children[:, ::-1], nodes.children)
    weight_place, weight_score, weight = _weights(nodes, place, score_count)
    trees = []
    for start, stop in progress.track(list(pairwise(starts)), "Reading trees"):
        own, span = order[start:stop], slice(*np.searchsorted(weight_place, (start, stop)))
        scores = weight_score[span]
        first_score = int(scores.min()) if len(scores) else 0
        value = np.zeros((len(own), scores.max(initial=0) - first_score + 1))
        np.add.at(value, (weight_place[span] - start, scores - first_score), weight[span])
        listed = enumerate(own.tolist()) if splits.categorical else ()
        trees.append(
            build_tree(
                feature=splits.feature[own],
                threshold=splits.threshold[own],
                children=place.take(children[own], mode="clip") - start,
                missing_child=(splits.missing_is_true[own] == splits.swapped[own]) * 1,
                value=value,
                categorical={
                    k: splits.categorical[n] for k, n in listed if n in splits.categorical
                },
                first_score=first_score,
            )
        )
    return trees


def _reached(nodes: Nodes) -> tuple[Ints, list[int]]:
    """The nodes of each tree in turn, and where each tree starts among them."""
    children, is_leaf = nodes.children.tolist(), (nodes.mode == Mode.LEAF).tolist()
    order: list[int] = []
    starts, seen = [0], set()
    for root in nodes.roots.tolist():
        own = [root]
        for node in own:  # The list grows during the loop.
            check(node >= 0, "a split points to a node that does not exist")
            check(node not in seen, "a node has two parents, or is its own ancestor")
            seen.add(node)
            if not is_leaf[node]:
                own += children[node]
        order += own
        starts.append(len(order))
    return np.array(order, dtype=np.int64), starts


def _weights(nodes: Nodes, place: Ints, score_count: int) -> tuple[Ints, Ints, Floats]:
    """The weights of reachable leaves, in order. Old converters gave splits weights too."""
    score, owner = nodes.weight_score, nodes.weight_node
    check(((score >= 0) & (score < score_count)).all(), "a leaf feeds a score that does not exist")
    kept = np.flatnonzero((place[owner] >= 0) & (nodes.mode[owner] == Mode.LEAF))
    kept = kept[np.argsort(place[owner[kept]], kind="stable")]
    return place[owner[kept]], score[kept], nodes.weight[kept]
