"""A forest as byte strings, as MicroPython's compiler runs out of memory on nested ifs."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Forest, Tree, Value
from treeport.ir.input_types import round_down
from treeport.passes.binary import binary_tree

Record = tuple[int, int, int]

_BYTES_PER_LINE = 22
_STRUCT_CODES = {1: "B", 2: "H", 4: "I"}


@dataclass(frozen=True)
class PackedForest:
    """`templates/python/packed.py.j2` describes the records."""

    record_format: str
    trees: list[bytes]
    thresholds: bytes
    values: bytes
    sets: list[tuple[int, tuple[Value, ...]]]


def pack_forest(forest: Forest) -> PackedForest:
    trees = [binary_tree(tree) for tree in forest.trees]
    thresholds = np.unique(np.concatenate([t.threshold[~t.is_leaf] for t in trees]))
    values = np.unique(np.concatenate([t.value[t.is_leaf].ravel() for t in trees]))
    places = {column: k for k, column in enumerate(forest.used_columns)}
    sets: dict[tuple[int, tuple[Value, ...]], int] = {}

    def test(tree: Tree, node: int) -> tuple[int, int]:
        column, other = int(tree.feature[node]), int(tree.other_child[node])
        kind = 4 * (places[column] + 1) + 2 * (other >= 0) + int(tree.missing_child[node])
        if other < 0:
            return kind, int(np.searchsorted(thresholds, tree.threshold[node]))
        categories = forest.features[column].categories or ()
        members = tuple(categories[c] for c, child in tree.routes(node).items() if child != other)
        return kind, sets.setdefault((other, members), len(sets))

    def records(tree: Tree) -> list[Record]:
        listed: list[Record] = []
        pending = [(0, -1)]  # A node, and the record of the split whose second child it is.
        while pending:
            node, parent = pending.pop()
            if parent >= 0:
                listed[parent] = (*listed[parent][:2], len(listed))
            if tree.is_leaf[node]:
                listed += _leaf(tree, node, values)
            else:
                first = int(tree.first_child[node])
                pending += [(first + 1, len(listed)), (first, -1)]
                listed.append((*test(tree, node), 0))
        return listed

    tables = [np.array(records(tree)) for tree in trees]
    sizes = [np.min_scalar_type(largest).itemsize for largest in np.vstack(tables).max(axis=0)]
    record = np.dtype([(f"field{k}", f"<u{size}") for k, size in enumerate(sizes)])
    limits = np.rec.fromarrays([thresholds, round_down(thresholds, "float32")], dtype="<f8,<f4")
    return PackedForest(
        record_format="<" + "".join(_STRUCT_CODES[size] for size in sizes),
        trees=[np.rec.fromarrays(list(table.T), dtype=record).tobytes() for table in tables],
        thresholds=limits.tobytes(),
        values=values.astype("<f8").tobytes(),
        sets=list(sets),
    )


def _leaf(tree: Tree, node: int, values: Floats) -> list[Record]:
    """A record for each score that the leaf changes, and at least one."""
    columns = np.flatnonzero(tree.value[node]).tolist() or [0]
    places = np.searchsorted(values, tree.value[node, columns]).tolist()
    return [
        (int(column != columns[-1]), tree.first_score + column, place)
        for column, place in zip(columns, places, strict=True)
    ]


def bytes_lines(data: bytes) -> list[str]:
    """Literals that make up the bytes when written side by side."""
    starts = range(0, max(len(data), 1), _BYTES_PER_LINE)
    pieces = (data[start : start + _BYTES_PER_LINE] for start in starts)
    return ['b"' + "".join(f"\\x{byte:02x}" for byte in piece) + '"' for piece in pieces]
