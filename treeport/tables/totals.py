"""Whether a row that is labelled as a total really totals the rows above it."""

import math
import re
from collections.abc import Iterator

_MAX_CELLS_KEPT = 20_000
_MAX_ROWS_KEPT = 2_000
# The cells and their total may each have been rounded for display.
_TOLERANCE = 5e-3
_NOT_IN_A_NUMBER = re.compile(r"[\s$€£¥￥₹₩₽%％'’)]")
_SPELLINGS = (
    str.maketrans("(−", "--", ","),
    str.maketrans("(−,", "--.", "."),
)


class RowsAbove:
    """The first rows of a table, kept as text until a total has to be checked."""

    def __init__(self, width: int) -> None:
        self._rows: list[str] = []
        self._max_rows = min(max(_MAX_CELLS_KEPT // width, 20), _MAX_ROWS_KEPT)
        self._is_complete = True

    def add(self, cells: list[str]) -> None:
        if len(self._rows) < self._max_rows:
            self._rows.append("\0".join(cells))
        else:
            self._is_complete = False

    def are_totalled_by(self, cells: list[str], *, or_averaged: bool) -> bool:
        """Whether some cell is its column's sum or, with `or_averaged`, its mean or its count."""
        rows = [row.split("\0") for row in self._rows]
        for position, value, spelling in _numbers_in(cells):
            column = (_number(row[position], spelling) for row in rows if position < len(row))
            numbers = [number for number in column if math.isfinite(number)]
            total = sum(numbers)
            figures = [total]
            if or_averaged:
                figures += [len(self._rows), total / max(len(numbers), 1)]
            if any(math.isclose(value, figure, rel_tol=_TOLERANCE) for figure in figures):
                return True
            # Only the start of a long table is kept, so accept any value far above the others.
            if not self._is_complete and numbers and abs(value) > 5 * max(map(abs, numbers)):
                return True
        return False


def holds_a_number(cells: list[str]) -> bool:
    return any(math.isfinite(_number(cell, spelling)) for cell in cells for spelling in _SPELLINGS)


def _numbers_in(cells: list[str]) -> Iterator[tuple[int, float, dict[int, int | None]]]:
    """The nonzero numbers in a row, under either decimal mark. Zero would match too many sums."""
    for position, cell in enumerate(cells):
        for spelling in _SPELLINGS:
            if (value := _number(cell, spelling)) and math.isfinite(value):
                yield position, value, spelling


def _number(cell: str, spelling: dict[int, int | None]) -> float:
    try:
        return float(_NOT_IN_A_NUMBER.sub("", cell).translate(spelling))
    except ValueError:
        return math.nan
