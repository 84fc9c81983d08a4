"""Find a value's rank among a column's thresholds: one table lookup, then a short search.

The value is clamped, scaled by a power of two and truncated, which gives its bucket. None of that
rounds, so C finds the same buckets as this module, whatever the compiler or the rounding mode.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Floats, Ints
from treeport.exporters.c.vector.tables import CArray, starts, unsigned

_MAX_COUNTED = 15
_BUCKETS_PER_CUT = 8
_MAX_BUCKETS = 2**14
# Scales, and the numbers of buckets, stay well within float32.
_MAX_EXPONENT = 100
_MAX_BUCKET_BITS = 23


class Ranking(NamedTuple):
    cuts: Floats
    """Ascending, and ending in +inf. A value's rank is the number of cuts below it."""
    lowest: float
    highest: float
    scale: float
    first_ranks: Ints
    """Where the search starts, for each bucket from that of `lowest`."""
    steps: int
    """The search covers the next 2**steps - 1 cuts."""

    @property
    def is_counted(self) -> bool:
        """Whether there are so few cuts that a linear scan beats a search."""
        return len(self.cuts) <= _MAX_COUNTED

    @property
    def cycles(self) -> float:
        return 2.5 + len(self.cuts) / 12 if self.is_counted else 4 + self.steps

    @property
    def first_bucket(self) -> int:
        return int(self.lowest * self.scale)


def ranking(cuts: Floats) -> Ranking:
    """The ranking with the shortest search. Outlying cuts may do better in the end buckets."""
    best = _bucketed(cuts, 0.0, 0.0, 1.0)
    if best.is_counted:
        return best
    finite = cuts[np.isfinite(cuts)]
    outliers = 0
    while best.steps > 1 and outliers < min(len(finite) // 2, 1 << (best.steps - 1)):
        lowest, highest = float(finite[outliers]), float(finite[-1 - outliers])
        max_buckets = min(_BUCKETS_PER_CUT * len(cuts), _MAX_BUCKETS)
        exponent = min(
            int(max_buckets).bit_length() - 1 - math.frexp(highest - lowest)[1],
            _MAX_BUCKET_BITS - math.frexp(max(-lowest, highest))[1],
            _MAX_EXPONENT,
        )
        if exponent >= -_MAX_EXPONENT and math.isfinite(highest - lowest):
            # One bucket higher, so that the last cut does not share with +inf.
            scale = 2.0**exponent
            above = (math.floor(highest * scale) + 1) / scale
            best = min(best, _bucketed(cuts, lowest, above, scale), key=lambda r: r.steps)
        outliers = 2 * outliers + 1
    return best


def _bucketed(cuts: Floats, lowest: float, highest: float, scale: float) -> Ranking:
    buckets = np.trunc(cuts.clip(lowest, highest) * scale).astype(np.int64) - int(lowest * scale)
    counts = np.bincount(buckets)
    steps = int(counts.max()).bit_length()
    window = (1 << steps) - 1
    padded = np.append(cuts, [math.inf] * (window - len(cuts)))
    # A missing value passes every cut that it meets, so no search may run past the last.
    first_ranks = np.minimum(np.cumsum(counts) - counts, len(padded) - window)
    return Ranking(padded, lowest, highest, scale, first_ranks, steps)


class RankingTables:
    """The rankings of every numeric column, laid end to end."""

    def __init__(self, rankings: Sequence[Ranking], float_type: str) -> None:
        self.cuts = CArray(np.concatenate([r.cuts for r in rankings]), float_type)
        self.first_ranks = unsigned(np.concatenate([r.first_ranks for r in rankings]))
        self.scales = CArray(
            np.array([(r.lowest, r.highest, r.scale) for r in rankings]), float_type
        )
        searches: list[ArrayLike] = [
            starts([len(r.cuts) for r in rankings])[:-1],
            starts([len(r.first_ranks) for r in rankings])[:-1]
            - [r.first_bucket for r in rankings],
            [-len(r.cuts) if r.is_counted else r.steps for r in rankings],
        ]
        self.searches = CArray(np.column_stack(searches), "int32")
        self.steps = sorted({r.steps for r in rankings if not r.is_counted})
        self.counts = sorted({len(r.cuts) for r in rankings if r.is_counted})
