"""The `branches` layout: a function of `if` statements for each tree.

    if (row[MODEL_FEATURE_AGE] <= 30.5) {
        if (row[MODEL_FEATURE_FARE] <= 7.0) { return 0.25; }
        return 0.5;
    }
    return 1.0;

Every arm returns, so the last child of a split follows at its parent's level.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from treeport.exporters.c.conditions import Conditions
from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.names import Names
from treeport.exporters.c.narrowing import narrow_feature, narrow_trees
from treeport.exporters.c.stages import Stage
from treeport.exporters.c.syntax import number, smallest_unsigned
from treeport.exporters.c.votes import QUICK_BITS, Votes, find_votes
from treeport.ir import Forest, Tree
from treeport.ir.walk import walk
from treeport.progress import track


class Line(NamedTuple):
    """`if (condition) statements`. A bare condition opens a block, and an empty line closes one."""

    depth: int
    condition: str = ""
    statements: tuple[str, ...] = ()


class Function(NamedTuple):
    tree: Tree
    lines: list[Line]
    reads_row: bool
    writes_scores: bool


class Body(NamedTuple):
    """What the template needs for one stage."""

    functions: list[Function]
    conditions: Conditions


class Ballots(NamedTuple):
    """All leaves' votes in one array.

    A leaf starts with how many classes got votes. For each of those, largest first, it then lists
    the class's index, its share in the quick count, and its votes.
    """

    numbers: list[int]
    starts: list[int]
    number_type: str
    start_type: str
    count_type: str
    quick_bits: int = QUICK_BITS


def plan(frame: Frame) -> Plan:
    model, names = frame.model, frame.names
    bodies, ballots = {}, None
    for stage in frame.stages:
        features = [narrow_feature(feature, stage.input_type) for feature in stage.features]
        trees = narrow_trees(stage.trees, features, stage.input_type, len(features))
        conditions = Conditions(stage, features, names, frame.macro)
        # Narrow inputs suggest a device, where doubles are slow or have only 32 bits.
        counts_votes = frame.options.input_type != "float64" and len(model.targets) == 1
        votes = find_votes(model, trees) if counts_votes and isinstance(model, Forest) else None
        if votes is None:
            leaf = _ValueLeaves(frame.name, stage, conditions).statements
        else:
            ballots = _ballots(votes)
            leaf = _BallotLeaves(trees, votes, ballots, names).statements
        functions = [
            _function(tree, list(_lines(tree, conditions, leaf)))
            for tree in track(trees, "Writing trees")
        ]
        bodies[stage.prefix] = Body(functions, conditions)
    return Plan(template="c/branches.c.j2", context={"bodies": bodies, "ballots": ballots})


def _function(tree: Tree, lines: list[Line]) -> Function:
    def mentions(array: str) -> bool:
        return any(array in text for line in lines for text in (line.condition, *line.statements))

    return Function(tree, lines, mentions("row["), mentions("scores["))


def _lines(
    tree: Tree, conditions: Conditions, leaf: Callable[[Tree, int], tuple[str, ...]]
) -> Iterator[Line]:
    is_leaf = tree.is_leaf.tolist()
    for kind, depth, node, condition in walk(tree):
        if condition is not None:
            yield Line(depth, conditions.text(condition), leaf(tree, node) if is_leaf[node] else ())
        elif kind == "else" or (kind == "leaf" and node == 0):
            yield Line(depth, statements=leaf(tree, node))
        elif kind == "end" and depth:
            yield Line(depth - 1)


class _ValueLeaves:
    """Statements for leaves. One score is returned, and several are written to `scores`."""

    def __init__(self, name: str, stage: Stage, conditions: Conditions) -> None:
        self._name, self._stage, self._conditions = name, stage, conditions

    def statements(self, tree: Tree, node: int) -> tuple[str, ...]:
        values = tree.value[node].tolist()
        if self._stage.first_match:
            if math.isnan(values[0]):
                return ("return false;",)
            return (*(f"scores[{k}] = {number(v)};" for k, v in enumerate(values)), "return true;")
        if tree.width > 1:
            added = enumerate(values, start=tree.first_score)
            return (*(f"scores[{k}] += {number(v)};" for k, v in added if v), "return;")
        if tree.linear is None or not (terms := tree.linear.terms(node)):
            return (f"return {number(values[0])};",)
        inputs = [self._conditions.input(feature) for feature, _ in terms]
        products = (
            f"{self._name}_product({number(coefficient)}, (double){x})"
            for x, (_, coefficient) in zip(inputs, terms, strict=True)
        )
        linear = f"return {' + '.join((number(tree.linear.intercept[node]), *products))};"
        if not self._stage.has_float_inputs:
            return (linear,)
        missing = " || ".join(f"(isnan({x}) != 0)" for x in dict.fromkeys(inputs))
        return f"if ({missing}) {{ return {number(values[0])}; }}", linear


class _BallotLeaves:
    """Statements for leaves that return their offset in the ballots."""

    def __init__(self, trees: list[Tree], votes: Votes, ballots: Ballots, names: Names) -> None:
        leaves = ((tree, node) for tree in trees for node in tree.leaves.tolist())
        self._row_of = dict(zip(leaves, votes.leaves.tolist(), strict=True))
        labels = [label.name.removeprefix("CLASS_") for label in names.classes]
        self._texts = [
            f"return {start}u; /* {_tally(counts, labels)} */"
            for start, counts in zip(ballots.starts, votes.counts.tolist(), strict=True)
        ]

    def statements(self, tree: Tree, node: int) -> tuple[str, ...]:
        return (self._texts[self._row_of[tree, node]],)


def _tally(counts: list[int], labels: list[str]) -> str:
    total = sum(counts)
    return ", ".join(
        f"class {label}" if count == total else f"{count}/{total} class {label}"
        for count, label in zip(counts, labels, strict=True)
        if count
    )


def _ballots(votes: Votes) -> Ballots:
    numbers: list[int] = []
    starts = []
    for counts in votes.counts:
        classes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        shares = (counts[classes] << QUICK_BITS) // counts.sum()
        starts.append(len(numbers))
        numbers += [len(classes), *np.column_stack([classes, shares, counts[classes]]).flat]
    start_type = smallest_unsigned(max(len(numbers), 2**8))
    return Ballots(numbers, starts, smallest_unsigned(max(numbers)), start_type, votes.count_type)
