"""Read the rows under a table's header, skipping blank rows, totals and notes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treeport.errors import InputError, warn
from treeport.tables.sources import Row
from treeport.tables.totals import RowsAbove, holds_a_number

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计"}
# These can be ordinary values, so they mark a footer only in a row of numbers and empty cells.
_STATISTICS = {"average", "avg", "mean", "count", "平均"}
_TOTAL_PHRASE = re.compile(r"((.+ |sub-?)?totals?|小计)( \(.*\))?")
_MAX_FOOTER_ROWS = 20


@dataclass(frozen=True)
class Body:
    path: Path
    margin: int
    """Empty columns to the left of the table."""
    width: int
    """The number of columns, including the margin."""
    header: list[str] | None
    is_delimited: bool
    reports_blank_rows: bool
    """Warn of skipped rows, for a caller that writes one output row per input row."""

    def read(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Each row of data, with a cell per column."""
        has_warned = False
        for line, given in self._without_footer(self._without_blanks(rows)):
            cells = given
            if len(given) != self.width or self.margin:
                self._check_fit(line, given)
                cells = padded(given, self.width)[self.margin :]
                if len(given) < self.width and self.is_delimited and not has_warned:
                    has_warned = True
                    warn_about(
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
            warn_about(self.path, f"Left out {full_width} empty rows. To keep one, write NA in it.")

    def _without_footer(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Totals and notes are held back, and count as data if more data follows."""
        held: list[Row] = []
        # A label such as "sum" that occurred as data is also data on the last line.
        labels_of_data: set[str] = set()
        has_warned = False
        above = RowsAbove(self.width)
        for row in rows:
            label = _label(row[1])
            is_held = len(held) < _MAX_FOOTER_ROWS and self._could_be_footer(row[1], label)
            if is_held and label not in labels_of_data:
                held.append(row)
                continue
            if held:
                labels_of_data |= {_label(cells) for _, cells in held} & (_TOTALS | _STATISTICS)
                has_warned = has_warned or self._warn_of_subtotal(held)
                yield from held
                held.clear()
            if label in _STATISTICS:
                labels_of_data.add(label)
            above.add(row[1])
            yield row
        while held and self._is_false_total(held, above):
            if self._has_empty_cells(held[0][1]) or not self.reports_blank_rows:
                warn_about(
                    self.path,
                    f"Line {_cited(held[0])} is read as data, since its numbers total nothing. "
                    "If it is a total, delete it.",
                )
            above.add(held[0][1])
            yield held.pop(0)
        if held:
            warn_about(self.path, f"Left out line {_cited(held[0])} and on, as a total or a note.")

    def _could_be_footer(self, cells: list[str], label: str) -> bool:
        if self.width - self.margin < 2:
            return False
        first = cells[min(self.margin, len(cells) - 1)].strip()
        if first and label in _TOTALS:
            return True
        is_named = (first and label in _STATISTICS) or label in _TOTALS or _is_total_phrase(label)
        if is_named and self._has_only_numbers(cells):
            return True
        is_note = len(cells) == 1 or (" " in first and self.width - self.margin > 2)
        return is_note and not first[:1].isdigit() and filled_count(cells) == 1

    def _is_false_total(self, held: list[Row], above: RowsAbove) -> bool:
        """Whether the first of these rows is labelled as a total, but is really data."""
        cells, label = held[0][1], _label(held[0][1])
        # A rounded mean may go undetected. That harms training, but only adds one prediction.
        is_statistic = label in _STATISTICS and self.reports_blank_rows
        if not (is_statistic or label in _TOTALS or _is_total_phrase(label)):
            return False
        if not self._has_empty_cells(cells):
            return not above.are_totalled_by(cells, or_averaged=False)
        # It may be the last group's subtotal, with the grand total under it.
        is_total = any(above.are_totalled_by(row, or_averaged=True) for _, row in held)
        return holds_a_number(cells) and not is_total

    def _has_empty_cells(self, cells: list[str]) -> bool:
        return filled_count(cells) < self.width - self.margin

    def _has_only_numbers(self, cells: list[str]) -> bool:
        """Whether the row has empty cells, and no letters after its label."""
        after_label = "".join(cells[indent(cells) + 1 :])
        return self._has_empty_cells(cells) and not any(map(str.isalpha, after_label))

    def _warn_of_subtotal(self, rows: list[Row]) -> bool:
        for row in rows:
            if _is_total_phrase(_label(row[1])) and self._has_only_numbers(row[1]):
                warn_about(
                    self.path,
                    f"Line {_cited(row)} is read as data, since more follows. "
                    "If it is a subtotal, delete such lines.",
                )
                return True
        return False

    def _check_fit(self, line: int, cells: list[str]) -> None:
        if extent(cells) <= self.width and indent(cells) >= self.margin:
            return
        if not self.is_delimited:
            stray = cells[extent(cells) - 1 if extent(cells) > self.width else indent(cells)]
            raise InputError(
                f"Row {line} of {self.path} has {stray!r:.40} beside the table, under no column's "
                "name. Move it to another sheet, or name its column."
            )
        raise InputError(
            f"Line {line} of {self.path} has {extent(cells)} values, but the table has "
            f"{self.width - self.margin} columns. Put quotes around a value that holds the "
            "separator, or set --separator or --skip-rows."
        )


def _label(cells: list[str]) -> str:
    """The first non-empty cell, normalised for lookup in the sets of labels."""
    first = cells[0].strip() or next(filter(None, map(str.strip, cells)), "")
    return first.rstrip(":").lower()


def _is_total_phrase(label: str) -> bool:
    """As in "Subtotal", "North Total" or "Total (80 rows)"."""
    return ("total" in label or "计" in label) and _TOTAL_PHRASE.fullmatch(label) is not None


def _cited(row: Row) -> str:
    line, cells = row
    return f"{line} ({cells[indent(cells)]!r:.40})"


def warn_about(path: Path, message: str) -> None:
    warn(f"{path}: {message}")


def padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def filled_count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def indent(cells: list[str]) -> int:
    """The number of leading empty cells."""
    return next((k for k, cell in enumerate(cells) if cell.strip()), len(cells))


def extent(cells: list[str]) -> int:
    """The number of cells up to the last non-empty one."""
    return len(cells) - indent(cells[::-1])
