"""A tree as a flat stream of if, elif, else and end, for templates to lay out in one loop.

One child of each split continues its parent's chain, and the others nest:

    IF a        LEAF
    ELIF b      IF c  LEAF  ELSE  LEAF  END
    ELSE        LEAF
    END

Continuing with the largest child keeps the nesting within log2(leaves).
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

from treeport.ir.tree import Tree

# Trees up to this depth keep their children's order, which is easier to read.
_NATURAL_DEPTH = 6
_OPERATORS = ("<=", ">")


class Condition(NamedTuple):
    """When a split takes one of its children."""

    feature: int
    operator: Literal["<=", ">", "in", "not in"]
    """For values that are present. An unseen category is "not in" any codes."""
    threshold: float
    codes: tuple[int, ...]
    missing: bool
    """Whether a missing value meets the condition too."""


class WalkStep(NamedTuple):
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
        threshold = float(tree.threshold[node])
        return [_condition((feature, _OPERATORS[k], threshold, (), missing == k)) for k in (0, 1)]
    routes = tree.routes(node)
    codes: list[list[int]] = [[] for _ in tree.children(node)]
    for code, child in routes.items():
        codes[child].append(code)
    codes[other] = [code for code, child in routes.items() if child != other]
    return [
        Condition(feature, "not in" if k == other else "in", 0.0, tuple(listed), k == missing)
        for k, listed in enumerate(codes)
    ]


def walk(tree: Tree, *, natural_depth: int = _NATURAL_DEPTH) -> Iterator[WalkStep]:
    """The steps of a tree. One no deeper than `natural_depth` keeps its children's order."""
    features, thresholds = tree.feature.tolist(), tree.threshold.tolist()
    first_child, missing_child = tree.first_child.tolist(), tree.missing_child.tolist()
    other_child = tree.other_child.tolist()
    sizes = tree.leaf_counts() if tree.depth > natural_depth else [0] * tree.node_count
    # Each entry is (arm, node, depth). A node with no arm, other than the root, continues its
    # parent's chain.
    pending: list[tuple[WalkStep | None, int, int]] = [(None, 0, 0)]
    while pending:
        arm, node, depth = pending.pop()
        if arm:
            yield arm
        continues = node and not arm
        if (feature := features[node]) < 0:
            if continues:
                yield _step(("else", depth, node, None))
                yield _step(("leaf", depth + 1, node, None))
                yield _step(("end", depth, node, None))
            else:
                yield _step(("leaf", depth, node, None))
            continue
        first, kind = first_child[node], "elif" if continues else "if"
        if (last := other_child[node]) < 0:
            k = int(sizes[first] > sizes[first + 1])
            test = (feature, _OPERATORS[k], thresholds[node], (), missing_child[node] == k)
            arm = _step((kind, depth, first + k, _condition(test)))
            pending += ((None, first + 1 - k, depth), (arm, first + k, depth + 1))
            continue
        tests = conditions(tree, node)
        if max(below := sizes[first : first + len(tests)]) > below[last]:
            last = below.index(max(below))
        nested = [first + k for k in range(len(tests)) if k != last]
        pending.append((None, first + last, depth))
        for child in reversed(nested):
            arm = _step(
                (kind if child == nested[0] else "elif", depth, child, tests[child - first])
            )
            pending.append((arm, child, depth + 1))


# A NamedTuple's own constructor is Python code, and would take most of a walk's time.
_step: Callable[[tuple[Any, ...]], WalkStep] = partial(tuple.__new__, WalkStep)
_condition: Callable[[tuple[Any, ...]], Condition] = partial(tuple.__new__, Condition)
