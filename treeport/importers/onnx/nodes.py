"""Read the attributes of ONNX's three tree operators into one set of arrays."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.importers.documents import Fields, not_understood
from treeport.ir.frozen import check


class Mode(IntEnum):
    """Numbered as in TreeEnsemble, and named as in the two older operators."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = -1


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of all trees together, leaves too."""

    roots: Ints
    mode: Ints
    column: Ints
    number: Floats
    members: dict[int, Floats]
    children: Ints
    """A row per node: where it goes if its test is true, and if it is false."""
    missing_is_true: Bools
    weight_node: Ints
    """Leaf `weight_node[k]` adds `weight[k]` to the score `weight_score[k]`."""
    weight_score: Ints
    weight: Floats


def read_opset3(fields: Fields, prefix: str) -> Nodes:
    """`prefix` starts the names of the leaves' attributes: "class" or "target"."""
    tree = fields.integers("nodes_treeids")
    count = len(tree)
    check(count, "an ensemble has no nodes")
    names = fields.texts("nodes_modes")
    if unknown := set(names) - set(Mode.__members__) | set(names) & {Mode.BRANCH_MEMBER.name}:
        raise not_understood("The node mode", min(unknown))
    check(len(names) == count, "a tree's arrays differ in size")
    mode = np.array([Mode[name] for name in names])
    ids = list(zip(tree.tolist(), fields.integers("nodes_nodeids", count).tolist(), strict=True))
    position = {key: index for index, key in enumerate(ids)}
    # The first node of each tree is its root.
    roots = np.flatnonzero(np.diff(tree, prepend=tree[0] - 1))
    check(len(position) == count and len(roots) == len(set(tree.tolist())), "node ids repeat")

    def find(trees: Ints, key: str) -> Ints:
        wanted = zip(trees.tolist(), fields.integers(key, len(trees)).tolist(), strict=True)
        return np.array([position.get(pair, -1) for pair in wanted], dtype=np.int64)

    weight_node = find(fields.integers(f"{prefix}_treeids"), f"{prefix}_nodeids")
    check((weight_node >= 0).all(), "a weight belongs to no node")
    nodes = Nodes(
        roots=roots,
        mode=mode,
        column=fields.integers("nodes_featureids", count),
        number=floats_or_tensor(fields, "nodes_values", count),
        members={},
        children=np.column_stack(
            [find(tree, f"nodes_{side}nodeids") for side in ("true", "false")]
        ),
        missing_is_true=_missing_is_true(fields, count),
        weight_node=weight_node,
        weight_score=fields.integers(f"{prefix}_ids", len(weight_node)),
        weight=floats_or_tensor(fields, f"{prefix}_weights", len(weight_node)),
    )
    _join_equality_chains(nodes)
    return nodes


def _join_equality_chains(nodes: Nodes) -> None:
    """Join equality tests that share a true branch. That is how converters write a set here."""
    true, false = nodes.children.T
    is_equality = nodes.mode == Mode.BRANCH_EQ
    goes_on = is_equality & (false >= 0) & is_equality[false]
    goes_on &= (true[false] == true) & (nodes.column[false] == nodes.column)
    for head in np.setdiff1d(np.flatnonzero(goes_on), false[goes_on]).tolist():
        chain = [head]
        while goes_on[chain[-1]]:
            check(len(chain) < len(goes_on), "a node is its own ancestor")
            chain.append(int(false[chain[-1]]))
        nodes.mode[head], nodes.members[head] = Mode.BRANCH_MEMBER, nodes.number[chain]
        nodes.missing_is_true[head] = nodes.missing_is_true[chain].any()
        false[head] = false[chain[-1]]


def read_opset5(fields: Fields) -> Nodes:
    """Read TreeEnsemble's nodes. A leaf that several branches share is copied for each."""
    mode = fields.integers("nodes_modes")
    count = len(mode)
    if unknown := set(mode.tolist()) - set(range(Mode.BRANCH_MEMBER + 1)):
        raise not_understood("The node mode", min(unknown))
    children, to_leaf = (
        np.column_stack(
            [fields.integers(f"nodes_{side}{key}", count) for side in ("true", "false")]
        )
        for key in ("nodeids", "leafs")
    )
    weights, roots = fields.floats("leaf_weights"), fields.integers("tree_roots")
    check(
        ((children >= 0) & (children < np.where(to_leaf, len(weights), count))).all()
        and ((roots >= 0) & (roots < count)).all(),
        "a split points to a node that does not exist",
    )
    is_lone_leaf = to_leaf.all(axis=1) & (children[:, 0] == children[:, 1])
    leaves = children[to_leaf != 0]
    children[to_leaf != 0] = added = count + np.arange(len(leaves))

    def padded(array: Array, fill: int = 0) -> Array:
        return np.concatenate([array, np.full((len(leaves), *array.shape[1:]), fill, array.dtype)])

    return Nodes(
        roots=np.where(is_lone_leaf[roots], children[roots, 0], roots),
        mode=padded(mode, Mode.LEAF),
        column=padded(fields.integers("nodes_featureids", count)),
        number=padded(fields.floats("nodes_splits", count)),
        members=_members(fields.floats("membership_values"), mode),
        children=padded(children),
        missing_is_true=padded(_missing_is_true(fields, count)),
        weight_node=added,
        weight_score=fields.integers("leaf_targetids", len(weights))[leaves],
        weight=weights[leaves],
    )


def floats_or_tensor(fields: Fields, key: str, count: int | None = None) -> Floats:
    """A list of float32, or the tensor that holds it in double."""
    return fields.floats(f"{key}_as_tensor" if f"{key}_as_tensor" in fields else key, count)


def _missing_is_true(fields: Fields, count: int) -> Bools:
    key = "nodes_missing_value_tracks_true"
    return fields.integers(key, count) != 0 if fields.items(key) else np.zeros(count, bool)


def _members(values: Floats, mode: Ints) -> dict[int, Floats]:
    owners = np.flatnonzero(mode == Mode.BRANCH_MEMBER).tolist()
    ends = [-1, *np.flatnonzero(np.isnan(values)).tolist(), len(values)]
    sets = [values[start + 1 : stop] for start, stop in pairwise(ends)]
    check(len(sets) - len(owners) in (0, 1), "the sets do not match the nodes that test them")
    return dict(zip(owners, sets, strict=False))
