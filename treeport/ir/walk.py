"""A tree as a flat stream of if, elif, else and end, for templates to lay out in one loop.

One child of each split continues its parent's chain, and the others nest:

    IF a        LEAF
    ELIF b      IF c  LEAF  ELSE  LEAF  END
    ELSE        LEAF
    END

Continuing with the largest child keeps the nesting within log2(leaves).
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from treeport.ir.tree import Tree

# A tree of at most this depth keeps its own order, because people read those.
_NATURAL_DEPTH = 6


class Condition(NamedTuple):
    """When a split takes one of its children."""

    feature: int
    operator: Literal["<=", ">", "in", "not in"]
    """For values that are present. An unseen category is "not in" any codes."""
    threshold: float
    codes: tuple[int, ...]
    missing: bool
    """Whether a missing value meets the condition too."""


class Step(NamedTuple):
    kind: Literal["if", "elif", "else", "leaf", "end"]
    depth: int
    """The nesting. An arm's content is one deeper than the arm; the root's chain is at 0."""
    node: int
    """The leaf; for an arm, the child that it leads to."""
    condition: Condition | None = None


def conditions(tree: Tree, node: int) -> list[Condition]:
    """The condition of each child of a split. Every row meets exactly one."""
    feature, missing = int(tree.feature[node]), int(tree.missing_child[node])
    if (other := int(tree.other_child[node])) < 0:
        return _numeric_conditions(feature, float(tree.threshold[node]), missing)
    routes = tree.routes(node)
    codes: list[list[int]] = [[] for _ in tree.children(node)]
    for code, child in routes.items():
        codes[child].append(code)
    codes[other] = [code for code, child in routes.items() if child != other]
    return [
        Condition(feature, "not in" if k == other else "in", 0.0, tuple(listed), k == missing)
        for k, listed in enumerate(codes)
    ]


def _numeric_conditions(feature: int, threshold: float, missing_child: int) -> list[Condition]:
    return [
        Condition(feature, "<=", threshold, (), missing_child == 0),
        Condition(feature, ">", threshold, (), missing_child == 1),
    ]


def walk(tree: Tree, *, natural_depth: int = _NATURAL_DEPTH) -> Iterator[Step]:
    """The steps of a tree. One no deeper than `natural_depth` keeps its children's order."""
    features, thresholds = tree.feature.tolist(), tree.threshold.tolist()
    first_child, missing_child = tree.first_child.tolist(), tree.missing_child.tolist()
    other_child = tree.other_child.tolist()
    sizes = tree.leaf_counts() if tree.depth > natural_depth else None
    # Each entry is a step to emit, or (node, depth, whether it continues an open chain).
    pending: list[Step | tuple[int, int, bool]] = [(0, 0, False)]
    while pending:
        entry = pending.pop()
        if isinstance(entry, Step):
            yield entry
            continue
        node, depth, continues = entry
        if features[node] < 0:
            if continues:
                yield Step("else", depth, node)
            yield Step("leaf", depth + continues, node)
            if continues:
                yield Step("end", depth, node)
            continue
        first = first_child[node]
        if other_child[node] < 0:
            arms = _numeric_conditions(features[node], thresholds[node], missing_child[node])
            last = 0 if sizes and sizes[first] > sizes[first + 1] else 1
        else:
            arms = conditions(tree, node)
            last = other_child[node]
            if sizes and max(below := sizes[first : first + len(arms)]) > below[last]:
                last = below.index(max(below))
        pending.append((first + last, depth, True))
        opening = 1 if last == 0 else 0
        for k in range(len(arms) - 1, -1, -1):
            if k != last:
                kind: Literal["if", "elif"] = "if" if k == opening and not continues else "elif"
                pending += ((first + k, depth + 1, False), Step(kind, depth, first + k, arms[k]))
