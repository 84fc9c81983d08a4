"""A forest's leaves as class counts, in a code where small counts are short."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from treeport.arrays import Array, Ints
from treeport.exporters.c.compact.precision import TOLERANCE
from treeport.exporters.c.compact.shape import Shape, pack_shape
from treeport.exporters.c.compact.tables import Table, bits_of, width_of
from treeport.exporters.c.votes import QUICK_BITS, Votes
from treeport.ir import Model, Tree

# Only one leaf in a few has its start recorded. Reaching another reads up to this many counts.
_MOST_READS = 40


@dataclass(frozen=True, eq=False)
class CountLeaves:
    template: ClassVar[str] = "c/compact/counts.c.j2"
    shape: Shape
    tables: tuple[Table, ...]
    count_type: str
    leaves_per_start: int
    share_bits: int
    """The precision of each tree's share in a score."""
    fixed_type: str
    fixed_one: float
    quick_bits: int = QUICK_BITS


def pack_counts(model: Model, trees: Sequence[Tree], votes: Votes) -> CountLeaves:
    classes = model.score_count
    counts, leaves, built_in = votes.counts, votes.leaves, 0
    if len(model.targets) == 1:  # Leaf k then gives all its votes to class k.
        is_pure = counts.sum(axis=1) == 1
        renumbered = np.where(is_pure, counts.argmax(axis=1), classes + np.cumsum(~is_pure) - 1)
        counts = np.vstack([np.eye(classes, dtype=np.int64), counts[~is_pure]])
        leaves, built_in = renumbered[leaves], classes
    lengths = _code_lengths(counts).sum(axis=1)
    per_start = next((n for n in (8, 4) if n * classes <= _MOST_READS), 2)
    shape = pack_shape(trees, leaves, lengths + width_of(lengths.sum()) // per_start, built_in)
    stored = shape.contents[shape.built_in :]
    tables: tuple[Table, ...] = ()
    if len(stored):
        starts = np.cumsum(lengths[stored]) - lengths[stored]
        tables = (
            Table(
                "counts", "The votes of each leaf, class by class", _encode(counts[stored]), True
            ),
            Table(
                "start", f"Where the votes of one leaf in {per_start} start", starts[::per_start]
            ),
        )
    # Shares are rounded down, and the largest probability is at least 1 / classes.
    share_bits = width_of(int(2 * classes / TOLERANCE)) if len(stored) else 0
    fixed_type = "int32" if len(trees) << share_bits < 2**31 else "int64"
    one = model.divisor * 2**share_bits
    return CountLeaves(shape, tables, votes.count_type, per_start, share_bits, fixed_type, one)


def _code_lengths(counts: Ints) -> Ints:
    return 2 * np.frexp(counts + 1)[1].astype(np.int64) - 1


def _encode(counts: Ints) -> Array:
    """Each digit of count + 1 after its leading one follows a 1 bit, and a 0 bit ends them."""
    distinct, index = np.unique(counts, return_inverse=True)
    codes = [
        sum((1 + 2 * int(digit)) << 2 * k for k, digit in enumerate(f"{count + 1:b}"[1:]))
        for count in distinct.tolist()
    ]
    lengths = _code_lengths(counts).ravel()
    bits = bits_of(codes, lengths.max())[index.ravel()]
    stream: Array = bits[np.arange(lengths.max()) < lengths[:, None]]
    return stream
