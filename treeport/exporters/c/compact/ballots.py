"""A forest's leaves as ballots, which list only the classes that got votes.

A leaf's code is its class if all its votes go to one. Otherwise the code leads to a ballot: the
total, an entry of class and count for each smaller class, and then the largest class with a count
of 0, which stands for the rest. A number that is too large for an entry is split over several.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.c.compact.counts import share_precision
from treeport.exporters.c.compact.precision import FixedPoint
from treeport.exporters.c.compact.preorder import Preorder
from treeport.exporters.c.compact.shape import Shape
from treeport.exporters.c.compact.tables import PackedTable, cost, width_of
from treeport.exporters.c.votes import Votes
from treeport.ir import Forest

_LEAVES_PER_START = 16
# The precision of one vote's share. It makes ties that need a recount rare.
_UNIT_BITS = 9
_LARGEST_TABULATED_TOTAL = 1_000


@dataclass(frozen=True, eq=False)
class BallotLeaves:
    template: ClassVar[str] = "c/compact/counts.c.j2"
    shape: Shape
    tables: tuple[PackedTable, ...]
    count_type: str
    share_bits: int
    fixed_point: FixedPoint
    class_bits: int
    """The low bits of an entry, which name its class."""
    largest_total: int
    quick_bits: int
    """The fractional bits of each share in the quick count, which gives the label."""
    skips: bool
    """Whether a leaf's code counts ballots after a recorded start, rather than entries."""
    leaves_per_start: ClassVar[int] = _LEAVES_PER_START

    @property
    def recounts(self) -> bool:
        return self.largest_total > 1


def pack_ballots(model: Forest, votes: Votes, order: Preorder, *, has_label: bool) -> BallotLeaves:
    counts, leaves = votes.with_pure_leaves_first()
    classes, largest = model.score_count, int(counts.sum(axis=1).max())
    class_bits, quick_bits = width_of(classes - 1), 0
    contents = order.contents(leaves)
    tables: tuple[PackedTable, ...] = (PackedTable("vote", "The class of each leaf", contents),)
    skips = not order.prefers_arrays
    if largest > 1:
        # A word must hold the sum of the shares, and a share's bits next to its total.
        room = 31 - width_of(max(len(model.trees), largest))
        quick_bits = min(width_of(largest) + _UNIT_BITS, room)
        forms = _ballot_forms(counts[classes:], contents - classes, class_bits, skips)
        tables = min(forms, key=lambda form: cost(t.as_array(not skips) for t in form))
        if has_label and order.prefers_arrays and largest <= _LARGEST_TABULATED_TOTAL:
            halves = (2 ** (quick_bits - 1) - 1) // np.arange(largest + 1).clip(2)
            tables += (
                PackedTable("half_unit", "For each total, half the share of one vote", halves),
            )
    share_bits, fixed_point = share_precision(model, has_shares=largest > 1)
    return BallotLeaves(
        shape=Shape((order.tree_sizes,), contents),
        tables=tuple(t.as_array(order.prefers_arrays) for t in tables),
        count_type=votes.count_type,
        share_bits=share_bits,
        fixed_point=fixed_point,
        class_bits=class_bits,
        largest_total=largest,
        quick_bits=quick_bits,
        skips=skips,
    )


def _ballot_forms(
    counts: Ints, rows: Ints, class_bits: int, skips: bool
) -> Iterator[tuple[PackedTable, ...]]:
    """Yield each way to store the ballots.

    `rows` gives each leaf's row of `counts`. For a pure leaf it is negative: its class minus the
    number of classes.
    """
    classes, is_mixed = counts.shape[1], rows >= 0

    def codes(of_mixed: Ints, meaning: str) -> PackedTable:
        values = rows + classes
        values[is_mixed] = classes + of_mixed
        return PackedTable("vote", f"Each leaf's class, or above those {meaning}", values)

    def entries(ballots: list[list[int]], width: int) -> PackedTable:
        # The C detects a split total from the array's type, so a spare entry keeps the type wide.
        spare = [2**width - 1] * (width > 8)
        return PackedTable("entry", "The ballots", np.array([*chain(*ballots), *spare])).as_array()

    for width in (width for width in (8, 16, 32) if class_bits + 2 <= width):
        # A narrow entry would split large counts into too many pieces to be quick.
        if counts.sum(axis=1).max() >> (width - class_bits) > 64:
            continue
        ballots = [_ballot(row, class_bits, width) for row in counts.tolist()]
        lengths = np.array([len(ballot) for ballot in ballots])
        starts = np.cumsum(lengths) - lengths
        yield codes(starts[rows[is_mixed]], "where its ballot starts"), entries(ballots, width)
        # Ballots in the order of their leaves need only a few starts, but none can be shared.
        own = np.where(is_mixed, lengths[rows.clip(0)], 0)
        steps = is_mixed.astype(np.int64) if skips else own
        before = np.cumsum(steps) - steps
        since_start = before - before[::_LEAVES_PER_START].repeat(_LEAVES_PER_START)[: len(rows)]
        meaning = f"Where the ballots of every {_LEAVES_PER_START} leaves start"
        yield (
            codes(since_start[is_mixed], f"how many {'ballots' if skips else 'entries'} to skip"),
            entries([ballots[row] for row in rows[is_mixed].tolist()], width),
            PackedTable("start", meaning, (np.cumsum(own) - own)[::_LEAVES_PER_START]),
        )


def _ballot(counts: list[int], class_bits: int, width: int) -> list[int]:
    full, max_count = 2**width - 1, 2 ** (width - class_bits) - 1
    largest = counts.index(max(counts))
    entries = [full] * (sum(counts) // full) + [sum(counts) % full]
    for index, count in enumerate(counts):
        if index != largest:
            pieces = [max_count] * (count // max_count) + [count % max_count]
            entries += (piece << class_bits | index for piece in pieces if piece)
    return [*entries, largest]
