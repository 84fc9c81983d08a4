"""Find the table among a file's rows: past any title, with or without a header."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from treeport.errors import InputError, TreeportWarning
from treeport.tables.cells import is_missing, is_typed
from treeport.tables.options import TableOptions
from treeport.tables.sources import Row, Source
from treeport.tables.table import loosely

_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_names: bool
    rows: Iterator[Row]
    """The rows of data, each with a cell per name."""


def find_layout(source: Source, path: Path, options: TableOptions) -> Layout:
    sample = _sample(source.rows)
    filled = [row for row in sample if _filled_count(row[1])]
    if not filled:
        raise InputError(f"{path} is empty. It needs a row for each example.")
    start, has_header = _find_start([cells for _, cells in filled], path, options)
    line, first = filled[start]
    table = [cells for _, cells in filled[start:]]
    margin = min(_indent(cells) for cells in table) if has_header else 0
    if has_header:
        # A column with data may lack a name, but one stray cell does not make a column.
        width = max(_extent(first), min(len(first), max(map(_extent, table))))
        width = max(width, _usual_extent(table)) if source.separator is None else width
    else:
        width = len(first) if source.separator else max(map(_extent, table))
    header = _fitted(first, width)[margin:] if has_header else None
    rest = chain((row for row in sample if row[0] >= line + has_header), source.rows)
    is_typed_by_caller = bool(options.number_columns or options.text_columns)
    rows = _Body(path, margin, width, header, source.separator, is_typed_by_caller)
    names = _names(header, width - margin, path, options)
    return Layout(names, has_header or options.column_names is not None, rows.read(rest))


def _sample(rows: Iterator[Row]) -> list[Row]:
    first = next((row for row in rows if _filled_count(row[1])), None)
    return [] if first is None else [first, *islice(rows, _SAMPLE_ROWS)]


def _find_start(rows: list[list[str]], path: Path, options: TableOptions) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row is a header."""
    expected = {loosely(name) for name in options.expected_columns}
    matches = [len(expected.intersection(map(loosely, cells))) for cells in rows]
    width = _usual_extent(rows)
    start = 0
    if options.skip_rows is None:
        start = next((k for k, cells in enumerate(rows) if not _is_title(cells, width)), 0)
        if options.header is not False and max(matches) > matches[start]:
            named = matches.index(max(matches))
            # A lone match further down is more likely a category that is spelt like a column.
            if matches[named] > 1 or (matches.count(1) == 1 and _has_no_values(rows[: named + 1])):
                start = named
    has_header = options.header
    if has_header is None:
        is_named = matches[start] > 0 and not all(map(is_typed, filter(None, rows[start])))
        has_header = is_named or _is_header(rows[start], rows[start + 1 :], path)
    while not has_header and start and _is_sparse_data(rows[start - 1], rows[start:]):
        start -= 1
    return start, has_header


def _is_title(cells: list[str], width: int) -> bool:
    lacks_only_corner = not cells[0].strip() and _filled_count(cells) == width - 1
    return (_extent(cells) < width - 1 or len(cells) < width or _filled_count(cells) <= width / 2) \
        and not lacks_only_corner  # fmt: skip


def _has_no_values(rows: list[list[str]]) -> bool:
    return not any(map(is_typed, rows[-1])) and len(rows) < 10


def _is_sparse_data(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row that is too empty to start a table is data all the same."""
    return len(cells) >= min(map(len, below)) and all(
        is_missing(cell) or is_typed(cell) or cell in _column(below, position)
        for position, cell in enumerate(cells)
    )


def _is_header(first: list[str], body: list[list[str]], path: Path) -> bool:
    """Each column votes on whether its first cell is unlike the cells below."""
    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return True  # As pandas names the columns of an array.
    unlike = alike = 0
    for position, cell in enumerate(first):
        below = [other for other in _column(body, position) if not is_missing(other)]
        if is_missing(cell):
            continue
        if is_typed(cell) or cell in below:
            alike += 1
        elif below and all(map(is_typed, below)):
            return True
        elif len(set(below)) * 2 <= len(below):
            unlike += 1
    if not alike or unlike > 2 * alike:
        return True
    if not unlike or alike > 4 * unlike:
        return False
    raise InputError(
        f"Cannot tell whether the first row of {path} names the columns: {', '.join(first[:8])}. "
        "Say so with --header or --no-header."
    )


def _names(header: list[str] | None, width: int, path: Path, options: TableOptions) -> list[str]:
    if options.column_names is None:
        given = header or [""] * width
        return [name.strip() or f"x{position}" for position, name in enumerate(given)]
    if len(options.column_names) != width:
        raise InputError(
            f"{path} has {width} columns, but --column-names gives {len(options.column_names)}. "
            "Give one name for each, with commas between."
        )
    return list(options.column_names)


@dataclass
class _Body:
    path: Path
    margin: int
    """Empty columns to the left of the table."""
    width: int
    header: list[str] | None
    separator: str | None
    reports_blank_rows: bool
    """For a caller whose output has a row for each row of the file."""

    def read(self, rows: Iterator[Row]) -> Iterator[Row]:
        blank: Counter[str] = Counter()
        short: list[int] = []
        for line, cells in rows:
            if not (cells and cells[0].strip()) and not _filled_count(cells):
                if not (self.width == len(cells) == 1):
                    blank["with separators"] += len(cells) >= self.width
                    continue
            if len(cells) != self.width or self.margin:
                self._check_fit(line, cells)
                if len(cells) < self.width and self.separator and not short:
                    short.append(line)
                    self._warn(f"Line {line} has {len(cells)} of {self.width} values. "
                               "The last values of such lines are read as missing.")  # fmt: skip
                cells = _fitted(cells, self.width)[self.margin :]  # noqa: PLW2901
            if cells != self.header:
                yield line, cells
        if self.reports_blank_rows and blank.total():
            self._warn(f"{blank.total()} empty rows were left out. To keep one, write NA in it.")

    def _check_fit(self, line: int, cells: list[str]) -> None:
        if _extent(cells) > self.width or _indent(cells) < self.margin:
            raise InputError(
                f"Line {line} of {self.path} has {_extent(cells)} values, but the table has "
                f"{self.width - self.margin} columns. Put quotes around a value that holds the "
                "separator, or set --separator or --skip-rows."
            )

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}", TreeportWarning, stacklevel=2)


def _fitted(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _column(rows: Sequence[list[str]], position: int) -> list[str]:
    return [cells[position] for cells in rows if position < len(cells)]


def _filled_count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _indent(cells: list[str]) -> int:
    return next((k for k, cell in enumerate(cells) if cell.strip()), len(cells))


def _extent(cells: list[str]) -> int:
    return len(cells) - _indent(cells[::-1])


def _usual_extent(rows: Sequence[list[str]]) -> int:
    counts = Counter(map(_extent, rows))
    return max(counts, key=lambda extent: (counts[extent] * extent, extent))
