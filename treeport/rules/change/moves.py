"""How the answers for one target moved: labels, scores and bands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Value
from treeport.learn.performance import Performance
from treeport.rules.evidence import judged

# The same model, loaded from two file formats, may differ by this share of a score.
_ROUNDING = 1e-9
# Retraining moves every value a little. A move above this share of their spread is a change.
_NOTICEABLE = 0.25
_BAND_COUNT = 5


class Swap(NamedTuple):
    """The rows with one old answer and one new one. None is no answer."""

    old: int | None
    new: int | None
    rows: int
    truth: Ints | None
    """How many of them have each true class."""


class Shift(NamedTuple):
    old_mean: float
    new_mean: float
    mean_size: float
    largest_fall: float
    largest_rise: float

    @staticmethod
    def of(old: Floats, new: Floats) -> "Shift | None":
        is_known = np.isfinite(old) & np.isfinite(new)
        if not is_known.any():
            return None
        moves = new[is_known] - old[is_known]
        means = (old[is_known].mean(), new[is_known].mean(), abs(moves).mean())
        return Shift(*map(float, (*means, min(moves.min(), 0), max(moves.max(), 0))))


class Bands(NamedTuple):
    counts: Ints
    """Row counts by old band (rows) and new band (columns), lowest band first."""
    bounds: Sequence[float]
    """The upper end of each band but the last."""
    labels: Sequence[str] = ()
    """Empty unless the models name their bands."""

    @staticmethod
    def of(
        old: Floats, new: Floats, bounds: Sequence[float], labels: Sequence[str] = ()
    ) -> "Bands":
        """Count rows from their band positions. A row without a band is left out."""
        size = len(labels) or len(bounds) + 1
        is_known = (old < size) & (new < size)
        cells = (old * size + new)[is_known].astype(np.intp)
        return Bands(np.bincount(cells, minlength=size**2).reshape(size, size), bounds, labels)

    @staticmethod
    def by_quantiles(old: Floats, new: Floats) -> "Bands | None":
        """Bands at about equal quantiles of the old scores, with rounded bounds."""
        if not len(known := old[np.isfinite(old)]):
            return None
        cuts = np.unique(np.quantile(known, np.linspace(0, 1, _BAND_COUNT + 1)[1:-1])).tolist()
        gaps = [b - a for a, b in pairwise(np.unique([known.min(), *cuts, known.max()]).tolist())]
        if not gaps:
            return None
        bounds = sorted({_rounded(cut, min(gaps)) for cut in cuts if cut < known.max()})
        old, new = (np.where(np.isnan(x), np.nan, np.searchsorted(bounds, x)) for x in (old, new))
        return Bands.of(old, new, bounds) if bounds else None


def _rounded(number: float, step: float) -> float:
    """Round to two digits, or up to six if needed to differ from a value `step` away."""
    size = math.floor(math.log10(abs(number))) if number else 0
    return round(number, min(max(1 - size, -math.floor(math.log10(step))), 5 - size))


def default_tolerance(values: Floats) -> float:
    """A default tolerance: a round number for a noticeable move among these values."""
    known = values[np.isfinite(values)]
    return float(f"{_NOTICEABLE * known.std():.1g}") if len(known) else 0.0


@dataclass(frozen=True, eq=False)
class Moves:
    """Each array has an entry for each row. NaN is no answer, or no known outcome."""

    classes: tuple[Value, ...] | None
    """The old model's, and then any that only the new one has."""
    new_places: Sequence[int]
    """Where each of the new model's classes is among them."""
    old: Floats
    new: Floats
    """Positions in `classes`, or a regression's values."""
    old_scores: Floats
    new_scores: Floats
    """A column for each class's probability, or the values again."""
    truth: Floats | None
    tolerance: float = 0.0
    """A value counts as changed when it moves by more than this."""

    @cached_property
    def is_changed(self) -> Bools:
        return _differ(self.old, self.new, self.tolerance)

    @property
    def has_other_scores(self) -> bool:
        size = np.nan_to_num(abs(self.old_scores), posinf=0).max()
        return bool(_differ(self.old_scores, self.new_scores, _ROUNDING * size).any())

    def swaps(self, rows: Bools | slice = slice(None)) -> list[Swap]:
        """The (old, new) label pairs that occur: changes first, then by frequency."""
        count = len(self.classes or ())
        old, new = (
            np.nan_to_num(x[rows], nan=count).astype(np.int64) for x in (self.old, self.new)
        )
        cells, group, sizes = np.unique(
            old * (count + 1) + new, return_inverse=True, return_counts=True
        )
        truths: Array = np.full(len(cells), None)
        if self.truth is not None:
            truths, truth = np.zeros((len(cells), count), np.int64), self.truth[rows]
            is_known = ~np.isnan(truth)
            np.add.at(truths, (group[is_known], truth[is_known].astype(np.intp)), 1)
        found = [
            Swap(a if a < count else None, b if b < count else None, size, truth)
            for cell, size, truth in zip(cells.tolist(), sizes.tolist(), truths, strict=True)
            for a, b in [divmod(cell, count + 1)]
        ]
        return sorted(found, key=lambda swap: (swap.old == swap.new, -swap.rows))

    @cached_property
    def performances(self) -> tuple[Performance, Performance] | None:
        """The old and the new model's performance, on the rows that both answer."""
        if self.truth is None:
            return None
        truth = np.where(np.isfinite(self.old) & np.isfinite(self.new), self.truth, np.nan)
        old, new = (judged(given, truth, self.classes) for given in (self.old, self.new))
        return None if old is None or new is None else (old, new)

    @property
    def wins(self) -> tuple[int, int]:
        """Of the rows whose label changes, how many the old and the new model get right."""
        old, new = (int((self.is_changed & (x == self.truth)).sum()) for x in (self.old, self.new))
        return old, new


def _differ(old: Floats, new: Floats, tolerance: float) -> Bools:
    with np.errstate(invalid="ignore"):
        is_same = (old == new) | (abs(new - old) <= tolerance) | (np.isnan(old) & np.isnan(new))
    return np.asarray(~is_same)
