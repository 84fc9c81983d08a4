"""CatBoost's symmetric and nested trees as `Tree`s."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from treeport import limits
from treeport.arrays import Floats, Ints
from treeport.importers.catboost.document import Above, Document, Equals, StatisticAbove
from treeport.importers.catboost.splits import Split
from treeport.importers.documents import Fields, not_understood
from treeport.ir import Statistics, Tree, build_tree, floats
from treeport.ir.frozen import NO_TREES, check
from treeport.progress import track

_TEST_OF_TYPE = {"FloatFeature": Above, "OneHotFeature": Equals, "OnlineCtr": StatisticAbove}
_LEAF = Split(-1)


@dataclass(frozen=True, eq=False)
class Shape:
    """A tree whose splits are still `split_index` numbers. Its nodes are breadth-first."""

    tests: list[int]
    """Each node's `split_index`, or -1 at a leaf."""
    leaf_values: Floats
    """A row for each leaf, in the order of the nodes."""
    leaf_weights: Floats | None

    @property
    def split_numbers(self) -> set[int]:
        return set(self.tests) - {-1}

    def tree(self, splits: Mapping[int, Split], place: Callable[[Floats], Floats]) -> Tree:
        """`place` turns rows of stored leaf values into rows of raw scores."""
        nodes = [splits.get(number, _LEAF) for number in self.tests]
        is_split = np.array(self.tests) >= 0
        children = 2 * np.cumsum(is_split, dtype=np.int64)[:, None] + np.array([-1, 0], np.int64)
        leaves = place(self.leaf_values)
        value = np.zeros((len(nodes), leaves.shape[1]))
        value[~is_split] = leaves
        return build_tree(
            feature=[node.column for node in nodes],
            threshold=[node.threshold for node in nodes],
            children=children,
            missing_child=[node.missing_child for node in nodes],
            value=value,
            categorical={k: node.categories for k, node in enumerate(nodes) if node.categories},
            statistics=Statistics(weight=self._node_weights(children)),
        )

    def _node_weights(self, children: Ints) -> Floats | None:
        if self.leaf_weights is None:
            return None
        leaf_weights, pairs = self.leaf_weights.tolist(), children.tolist()
        weights = [0.0] * len(self.tests)
        for node in reversed(range(len(weights))):
            left, right = pairs[node]
            is_leaf = self.tests[node] < 0
            weights[node] = leaf_weights.pop() if is_leaf else weights[left] + weights[right]
        return np.array(weights)


def read_trees(document: Document) -> list[Shape]:
    is_symmetric = "oblivious_trees" in document.root
    stored = document.root.children("oblivious_trees" if is_symmetric else "trees")
    read = _symmetric if is_symmetric else _nested
    shapes, node_count = [], 0
    for tree in track(stored, "Reading trees"):
        shapes.append(shape := read(tree, document))
        limits.NODES.check(node_count := node_count + len(shape.tests))
        check(np.isfinite(shape.leaf_values).all(), "a leaf's value is not finite")
        weights = shape.leaf_weights
        check(weights is None or np.isfinite(weights).all(), "a leaf's weight is not finite")
    check(shapes, "it has no trees", NO_TREES)
    check(len({shape.leaf_values.shape[1] for shape in shapes}) == 1, "its leaves differ in size")
    return shapes


def _symmetric(tree: Fields, document: Document) -> Shape:
    numbers = [_split_number(split, document) for split in tree.children("splits")]
    values, leaf_count = tree.floats("leaf_values"), 2 ** len(numbers)
    check(len(values) and len(values) % leaf_count == 0, "a tree's leaves do not fit its depth")
    limits.NODES.check(2 * leaf_count)
    # The last split is the highest bit of a leaf's number, and the root in CatBoost's SHAP values.
    tests = [number for depth, number in enumerate(reversed(numbers)) for _ in range(2**depth)]
    weights = tree.floats("leaf_weights")
    check(len(weights) in (0, leaf_count), "a tree's weights do not fit its leaves")
    return Shape(
        tests + [-1] * leaf_count, values.reshape(leaf_count, -1), weights if len(weights) else None
    )


def _nested(root: Fields, document: Document) -> Shape:
    nodes, tests, values, weights = [root], [], [], []
    for node in nodes:  # The list grows during the loop.
        if "value" in node:
            is_vector = isinstance(node["value"], list | np.ndarray)
            tests.append(-1)
            values.append(node.floats("value").tolist() if is_vector else [node.number("value")])
            weights += [node.number("weight")] if "weight" in node else []
        else:
            tests.append(_split_number(node.child("split"), document))
            nodes += [node.child("left"), node.child("right")]
    check(values[0] and len(set(map(len, values))) == 1, "its leaves differ in size")
    return Shape(
        tests, np.array(values), np.array(weights) if len(weights) == len(values) else None
    )


def _split_number(split: Fields, document: Document) -> int:
    """CatBoost reads only the number. The rest of a JSON split must agree with it."""
    number = split.integer("split_index")
    check(0 <= number < len(document.tests), "a split reads a feature that does not exist")
    if "split_type" in split:
        test, kind = document.tests[number], split.text("split_type")
        if kind not in _TEST_OF_TYPE:
            raise not_understood("The CatBoost split_type", kind)
        check(
            isinstance(test, _TEST_OF_TYPE[kind])
            and (isinstance(test, Equals) or test.border == floats.round32(split.number("border"))),
            "a split differs from the border that its split_index names",
        )
    return number
