"""A `Contribute` step as the flat tables that each target's TreeSHAP loop reads.

Contributions are linear in the leaves, so a large tree is cut into pieces. Each piece has a run of
the leaves and the splits above them, and counts every other branch as a leaf of value zero. That
bounds a loop's working memory, and lets the shallow parts of a tree use fewer points.
"""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.ir import Contribute
from treeport.ir.shapley import quadrature
from treeport.ir.split_table import SplitTable

_LEAVES_PER_PIECE = 128
# The C loop loads a whole vector of points at a time.
_MAX_LANES = 8
_NODES_PER_BATCH = 2**17

SPLIT = np.dtype(
    [
        ("threshold", np.float64),
        ("share", np.float64),
        ("passed", np.float64),
        ("value", np.float64, 2),
        ("child", np.int32, 2),
        ("earlier", np.int32),
        ("column", np.int32),
        ("player", np.int32),
        ("set", np.int32),
        ("missing", np.int32),
    ],
    align=True,
)
"""`templates/c/shap/row.j2` declares the same record, and says what each field holds."""


@dataclass(frozen=True)
class Pieces:
    splits: Array
    """`SPLIT` records. Each piece is in preorder, and numbers its splits from 0."""
    spans: Ints
    """By piece: its first split, how many it has, its first point, and how many."""
    points: Floats
    weights: Floats
    sets: list[tuple[int, ...]]
    """The codes that take side 0, for each categorical test."""
    depth: int

    @property
    def most_splits(self) -> int:
        return int(self.spans[:, 1].max())

    @property
    def max_points(self) -> int:
        return int(self.spans[:, 3].max())

    def with_bit_sets(self) -> tuple[Array, Array]:
        """The splits, with `set` as a position among the words; and the words.

        Bit 0 of a set is clear and stands for every code that is not listed. Code k has bit k + 1.
        """
        sizes = np.array([max(codes, default=-1) + 2 for codes in self.sets], np.int64)
        starts = np.append(0, np.cumsum((sizes + 63) // 64))
        bits = np.zeros(64 * max(starts[-1], 1), bool)
        for start, codes in zip(starts.tolist(), self.sets, strict=False):
            bits[64 * start + 1 + np.array(codes, np.int64)] = True
        splits = self.splits.copy()
        chosen = np.flatnonzero(splits["set"] >= 0)
        splits["threshold"][chosen] = sizes[splits["set"][chosen]] - 2
        splits["set"][chosen] = starts[splits["set"][chosen]]
        return splits, np.packbits(bits, bitorder="little").view("<u8").astype(np.uint64)


def pieces_of(step: Contribute) -> Pieces:
    sets: dict[tuple[int, ...], int] = {}
    parts = [_cut(table, sets) for table in step.tables(_NODES_PER_BATCH)]
    splits, sizes, player_counts = map(np.concatenate, zip(*parts, strict=True))
    counts, rule = np.unique((player_counts + 1) // 2, return_inverse=True)
    # The points that fill the last vector have no weight.
    rules = [np.pad(quadrature(2 * n), [(0, 0), (0, -n % _MAX_LANES)]) for n in counts.tolist()]
    first_points = np.cumsum([0, *(own.shape[1] for own in rules)])
    spans = np.column_stack([sizes.cumsum() - sizes, sizes, first_points[rule], counts[rule]])
    points, weights = np.hstack(rules)
    points[weights == 0] = 0.5
    depth = max(tree.depth for tree in step.forest.trees)
    return Pieces(splits, spans.astype(np.int32), points, weights, list(sets), depth)


def _cut(table: SplitTable, sets: dict[tuple[int, ...], int]) -> tuple[Array, Ints, Ints]:
    """All the pieces' records; and by piece, its size and the most players on any one path."""
    place, leaf_piece = _preorder(table)
    piece, split = _members(table, leaf_piece)
    order = np.argsort(keys := piece * len(table) + place[split])
    piece, split, keys = piece[order], split[order], keys[order]
    sizes = np.bincount(piece)
    starts = sizes.cumsum() - sizes

    def position(others: Ints) -> Ints:
        """The position of these splits in each record's piece. 0, the root's, means absent."""
        wanted = piece * len(table) + place[others]
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where((others >= 0) & (keys[found] == wanted), found - starts[piece], 0)

    # Side 0 is where the test holds, so it is the listed codes' side at a categorical split.
    swapped = (table.other_side == 0).astype(np.intp)
    records = np.zeros(len(split), SPLIT)
    for name in ("threshold", "passed", "column", "player"):
        records[name] = getattr(table, name)[split]
    records["share"] = np.abs(swapped - table.share)[split]
    records["missing"] = (table.missing_side == swapped)[split]
    for side in (0, 1):
        branch = split, side ^ swapped[split]
        records["child"][:, side] = position(table.child[branch])
        records["value"][:, side] = np.where(leaf_piece[branch] == piece, table.value[branch], 0)
    above, side_above = np.divmod(table.earlier[split], 2)
    records["earlier"] = np.where(
        above < 0, -1, 2 * position(above) + (side_above ^ swapped[above])
    )
    numbers = np.full(len(table), -1)
    for own, codes in table.listed_codes().items():
        numbers[own] = sets.setdefault(codes, len(sets))
    records["set"] = numbers[split]
    return records, sizes, np.maximum.reduceat(table.player_count[split], starts)


def _preorder(table: SplitTable) -> tuple[Ints, Ints]:
    """Each split's preorder number; and by split and side, the leaf's piece or -1."""
    leaves = np.ones((len(table), 2), np.int64)
    for level in reversed(table.levels[1:]):
        leaves.ravel()[table.entry[level]] = leaves[level].sum(axis=1)
    totals, roots = leaves[table.levels[0]].sum(axis=1), table.levels[0]
    place, first_leaf = np.zeros(len(table), np.int64), np.zeros(len(table), np.int64)
    place[roots] = np.cumsum(totals - 1) - (totals - 1)
    for level in table.levels[1:]:
        above, side = np.divmod(table.entry[level], 2)
        place[level] = place[above] + np.where(side, leaves[above, 0], 1)
        first_leaf[level] = first_leaf[above] + side * leaves[above, 0]
    # Each piece repeats a path from the root, so a very deep tree gets larger pieces.
    depths = np.zeros(len(totals), np.int64)
    np.maximum.at(depths, table.tree, table.depth)
    counts = -(-totals // np.maximum(depths, _LEAVES_PER_PIECE))
    number, tree = first_leaf[:, None] + leaves[:, :1] * [0, 1], table.tree[:, None]
    piece = (counts.cumsum() - counts)[tree] + number * counts[tree] // totals[tree]
    return place, np.where(table.child < 0, piece, -1)


def _members(table: SplitTable, leaf_piece: Ints) -> tuple[Ints, Ints]:
    """Each pair of a piece and a split above one of its leaves."""
    # The leaves beneath a split are a run, so their pieces are too.
    first, last = leaf_piece.copy(), leaf_piece.copy()
    for level in reversed(table.levels[1:]):
        first.ravel()[table.entry[level]] = first[level, 0]
        last.ravel()[table.entry[level]] = last[level, 1]
    counts = last[:, 1] - first[:, 0] + 1
    split = np.arange(len(table)).repeat(counts)
    return np.arange(len(split)) + (first[:, 0] - counts.cumsum() + counts)[split], split
