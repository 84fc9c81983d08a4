"""Map a column's value to its cell, which is its bin between the trees' thresholds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Bools, Floats, Ints
from treeport.ir import floats


@dataclass(frozen=True, eq=False)
class Lookup:
    cuts: Floats
    """Ascending. They divide the numbers into intervals, each of which ends at its cut."""
    cells: Ints
    """The cell of each interval. Text that `points` does not list takes the first."""
    missing: int
    points: Mapping[object, int] = field(default_factory=dict)
    """Single values that have cells of their own."""

    @staticmethod
    def flat(present: int, missing: int, points: Mapping[object, int] | None = None) -> "Lookup":
        return Lookup(np.empty(0), np.array([present]), missing, points or {})

    @staticmethod
    def sampled(cuts: ArrayLike, cells_of: Callable[[Floats], Ints]) -> "Lookup":
        """Tabulate the function `cells_of`, which must be constant between `cuts`."""
        ordered = np.unique(np.asarray(cuts, dtype=np.float64))
        cells = cells_of(np.append(ordered, [np.inf, np.nan]))
        return Lookup(ordered, cells[:-1], int(cells[-1])).merged()

    @property
    def is_constant(self) -> bool:
        return not len(self.cuts) and {self.missing, *self.points.values()} == {self.cells[0]}

    def cell_of(self, value: object) -> int:
        """The cell of a value of any type."""
        if value in self.points:
            return self.points[value]
        if value is None or value != value:
            return self.missing
        return int(self.cells[0 if isinstance(value, str) else np.searchsorted(self.cuts, value)])  # type: ignore[call-overload]

    def cells_of(self, values: ArrayLike) -> Ints:
        numbers = np.asarray(values, dtype=np.float64)
        plain = self.without_points()
        return np.where(
            np.isnan(numbers), self.missing, plain.cells[np.searchsorted(plain.cuts, numbers)]
        )

    def without_points(self) -> "Lookup":
        """The same lookup on numbers, with each single value turned into an interval."""
        if not self.points:
            return self
        listed = {k: cell for k, cell in self.points.items() if not isinstance(k, str | None)}
        values = np.array(list(listed), dtype=np.float64)
        cuts = np.unique(np.concatenate([self.cuts, values, floats.previous64(values)]))
        cells = self.cells[np.searchsorted(self.cuts, np.append(cuts, np.inf))]
        cells[np.searchsorted(cuts, values)] = list(listed.values())
        return Lookup(cuts, cells, self.missing).merged()

    def merged(self) -> "Lookup":
        """The same lookup without any cut between equal cells."""
        differs = self.cells[:-1] != self.cells[1:]
        return replace(self, cuts=self.cuts[differs], cells=self.cells[np.append(differs, True)])

    def with_first_interval(self, cut: float, cell: int) -> "Lookup":
        """Give `cell` to the numbers up to `cut`, which must be below every other cut."""
        cuts, cells = np.append(cut, self.cuts), np.append(cell, self.cells)
        return replace(self, cuts=cuts, cells=cells).merged()

    def relabelled(self, cell_of_cell: Ints) -> "Lookup":
        """Renumber the cells. The lookup must have no `points`."""
        return Lookup(self.cuts, cell_of_cell[self.cells], int(cell_of_cell[self.missing])).merged()

    def intervals(self, which: Bools) -> list[tuple[float, float]]:
        """The chosen intervals, as `low < x <= high`."""
        ends = np.concatenate([[-np.inf], self.cuts, [np.inf]]).tolist()
        return [(ends[k], ends[k + 1]) for k in np.flatnonzero(which).tolist()]

    def without_interval(self, low: float, high: float) -> "Lookup":
        """The lookup with `low < x <= high` merged into a neighbouring cell."""
        neighbour = floats.next64(high) if low == -np.inf else low
        return Lookup.sampled(
            np.append(self.cuts, [high]),
            lambda x: self.cells_of(np.where((x > low) & (x <= high), neighbour, x)),
        )
