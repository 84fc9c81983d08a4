"""A forest's leaves as class counts, in a variable-length code that favours small counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from treeport.arrays import Array, Ints
from treeport.exporters.c.compact.precision import TOLERANCE, FixedPoint
from treeport.exporters.c.compact.preorder import Preorder
from treeport.exporters.c.compact.shape import Shape, pack_shape
from treeport.exporters.c.compact.tables import WORD_BITS, PackedTable, bits_of, width_of
from treeport.exporters.c.votes import Votes
from treeport.ir import Forest, Tree

# Only one leaf in a few has its start recorded. Reaching another reads up to this many counts.
_MAX_READS = 40
_FEW_LEAVES = 32
_QUICK_BITS = 8
_MAX_CHOICES = 50_000


@dataclass(frozen=True, eq=False)
class CountLeaves:
    template: ClassVar[str] = "c/compact/counts.c.j2"
    shape: Shape
    tables: tuple[PackedTable, ...]
    count_type: str
    leaves_per_start: int
    share_bits: int
    """The precision of each tree's share in a score."""
    fixed_point: FixedPoint
    quick_bits: int
    """The precision of each share in the quick count, which gives the label."""
    recounts: bool
    """Whether a close vote must be recounted to match the library's floating-point result."""
    keeps_window: bool
    """Whether one read of 32 bits always lasts until the next count that is not 0."""


def pack_counts(
    model: Forest, trees: Sequence[Tree], votes: Votes, order: Preorder | None
) -> CountLeaves:
    classes = model.score_count
    counts, leaves, built_in = votes.counts, votes.leaves, 0
    if len(model.targets) == 1:
        (counts, leaves), built_in = votes.with_pure_leaves_first(), classes
    lengths = _code_lengths(counts).sum(axis=1)
    per_start = next((n for n in (8, 4) if n * classes <= _MAX_READS), 2)
    if len(counts) - built_in <= _FEW_LEAVES or (order is not None and order.prefers_arrays):
        per_start = 1
    content_bits = lengths + width_of(lengths.sum()) // per_start
    shape = pack_shape(trees, order, leaves, content_bits, built_in)
    stored = shape.contents[shape.built_in :]
    tables: tuple[PackedTable, ...] = ()
    if len(stored):
        starts = np.cumsum(lengths[stored]) - lengths[stored]
        # A spare bit, since the C opens a window after each count, the last one too.
        stream = np.append(_encode(counts[stored]), 0)
        tables = (
            PackedTable("counts", "The votes of each leaf, class by class", stream, is_stream=True),
            PackedTable(
                "start", f"Where the votes of one leaf in {per_start} start", starts[::per_start]
            ),
        )
    share_bits, fixed_point = share_precision(model, has_shares=len(stored) > 0)
    quick_bits, recounts = _quick_count(model, trees, votes) if len(stored) else (0, False)
    return CountLeaves(
        shape=shape,
        tables=tables,
        count_type=votes.count_type,
        leaves_per_start=per_start,
        share_bits=share_bits,
        fixed_point=fixed_point,
        quick_bits=quick_bits,
        recounts=recounts,
        keeps_window=2 < classes <= WORD_BITS - _code_lengths(counts).max(),
    )


def share_precision(model: Forest, *, has_shares: bool) -> tuple[int, FixedPoint]:
    """The fractional bits of each tree's share in a score, and the scores' fixed-point format."""
    # Shares are rounded down, and the largest probability is at least 1 / classes.
    bits = width_of(int(2 * model.score_count / TOLERANCE)) if has_shares else 0
    trees = len(model.trees)
    number_type = "int32" if trees << bits < 2**31 else "int64"
    return bits, FixedPoint(number_type, model.divisor * 2**bits, trees if bits else 0)


def _quick_count(model: Forest, trees: Sequence[Tree], votes: Votes) -> tuple[int, bool]:
    """The bits of each share in the count that gives the label, and whether it needs a recount."""
    if len(trees) == 1:
        return 0, False
    if model.score_count == 2 and len(model.targets) == 1:
        finest = 31 - width_of(len(trees))
        for bits in (_QUICK_BITS, finest):
            if _majority_always_decides(model, trees, votes, bits):
                return bits, False
    return _QUICK_BITS, True


def _majority_always_decides(model: Forest, trees: Sequence[Tree], votes: Votes, bits: int) -> bool:
    """Whether the library picks the second class only when the quick count gives it a majority.

    It tries every choice of one leaf per tree, which is feasible if few leaves are mixed.
    """
    totals = votes.counts.sum(axis=1, keepdims=True)
    # The library's two sums, then the quick count's.
    terms = np.hstack([votes.counts / totals, (votes.counts << bits) // totals])
    half = (len(trees) << bits) // 2
    sums = np.zeros((1, 4))
    ends = np.cumsum([len(tree.leaves) for tree in trees])
    for leaves in np.split(votes.leaves, ends[:-1]):
        choices = terms[np.unique(leaves)]
        if len(sums) * len(choices) > _MAX_CHOICES:
            return False
        sums = (sums[:, None] + choices).reshape(-1, 4)
        sums = np.unique(sums[sums[:, 2:].max(axis=1) <= half], axis=0)  # A majority is safe.
    shares = sums[:, :2] / model.divisor
    return not (shares[:, 1] > shares[:, 0]).any()


def _code_lengths(counts: Ints) -> Ints:
    return 2 * np.frexp(counts + 1)[1].astype(np.int64) - 1


def _encode(counts: Ints) -> Array:
    """Encode count + 1: a 1 bit before each binary digit after the first, and a closing 0 bit."""
    distinct, index = np.unique(counts, return_inverse=True)
    codes = [
        sum((1 + 2 * int(digit)) << 2 * k for k, digit in enumerate(f"{count + 1:b}"[1:]))
        for count in distinct.tolist()
    ]
    lengths = _code_lengths(counts).ravel()
    bits = bits_of(codes, lengths.max())[index.ravel()]
    stream: Array = bits[np.arange(lengths.max()) < lengths[:, None]]
    return stream
