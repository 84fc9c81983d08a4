"""The rows under a table's header, less those that are not data."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treeport.errors import InputError, TreeportWarning
from treeport.tables.sources import Row

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计"}
_MOST_FOOTER_ROWS = 20


@dataclass(frozen=True)
class Body:
    path: Path
    margin: int
    """Empty columns to the left of the table."""
    width: int
    """With the margin."""
    header: list[str] | None
    is_delimited: bool
    reports_blank_rows: bool
    """For a caller whose output has a row for each row of the file."""

    def read(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Each row of data, with a cell per column."""
        has_warned = False
        for line, given in self._without_footer(self._without_blanks(rows)):
            cells = given
            if len(given) != self.width or self.margin:
                self._check_fit(line, given)
                cells = fitted(given, self.width)[self.margin :]
                if len(given) < self.width and self.is_delimited and not has_warned:
                    has_warned = True
                    warn(
                        self.path,
                        f"Line {line} has {len(given)} of {self.width} values. "
                        "The last values of such lines are read as missing.",
                    )
            if cells != self.header:
                yield line, cells

    def _without_blanks(self, rows: Iterator[Row]) -> Iterator[Row]:
        full_width = 0
        for line, cells in rows:
            is_filled = (cells and cells[0].strip()) or filled_count(cells)
            # With one column, a missing value is written "", and an empty line has no cells.
            if is_filled or (self.width == 1 and cells == [""]):
                yield line, cells
            else:
                full_width += len(cells) >= self.width > 1
        if self.reports_blank_rows and full_width:
            warn(self.path, f"Left out {full_width} empty rows. To keep one, write NA in it.")

    def _without_footer(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Totals and notes are held back, and count as data if more data follows."""
        held: list[Row] = []
        labels_of_data: set[str] = set()
        for row in rows:
            is_held = len(held) < _MOST_FOOTER_ROWS and self._could_be_footer(row[1])
            if is_held and _label(row) not in labels_of_data:
                held.append(row)
                continue
            if held:
                # A category such as "sum" is data on the last line too.
                labels_of_data.update(t for t in map(_label, held) if t.lower() in _TOTALS)
                yield from held
                held.clear()
            yield row
        if held:
            line, label = held[0][0], _label(held[0])
            warn(self.path, f"Left out line {line} ({label!r:.40}) and on, as a total or a note.")

    def _could_be_footer(self, cells: list[str]) -> bool:
        label = cells[min(self.margin, len(cells) - 1)].strip()
        if self.width - self.margin < 2:
            return False
        if label.rstrip(":").lower() in _TOTALS:
            return True
        is_note = len(cells) == 1 or (" " in label and self.width - self.margin > 2)
        return is_note and not label[:1].isdigit() and filled_count(cells) == 1

    def _check_fit(self, line: int, cells: list[str]) -> None:
        if extent(cells) > self.width or indent(cells) < self.margin:
            raise InputError(
                f"Line {line} of {self.path} has {extent(cells)} values, but the table has "
                f"{self.width - self.margin} columns. Put quotes around a value that holds the "
                "separator, or set --separator or --skip-rows."
            )


def _label(row: Row) -> str:
    return row[1][indent(row[1])]


def warn(path: Path, message: str) -> None:
    warnings.warn(f"{path}: {message}", TreeportWarning, stacklevel=2)


def fitted(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def filled_count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def indent(cells: list[str]) -> int:
    """How many empty cells come first."""
    return next((k for k, cell in enumerate(cells) if cell.strip()), len(cells))


def extent(cells: list[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    return len(cells) - indent(cells[::-1])
