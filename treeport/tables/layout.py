"""Locate the table in a file: skip any title rows, and detect the header."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from treeport.errors import InputError
from treeport.tables.body import Body, extent, filled_count, indent, padded, warn_about
from treeport.tables.cells import is_missing, is_typed
from treeport.tables.options import TableOptions
from treeport.tables.sources import Row, RowSource
from treeport.tables.table import loosely

_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 10
_MIN_ROWS_UNDER_UNITS = 5


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_names: bool
    rows: Iterator[Row]
    """The rows of data, each with a cell per name."""


def find_layout(source: RowSource, path: Path, options: TableOptions) -> Layout:
    sample = _sample(source.rows)
    filled = [row for row in sample if filled_count(row[1])]
    if not filled:
        raise InputError(f"{path} is empty. It needs a row for each example.")
    start, has_header = _find_start([cells for _, cells in filled], path, options)
    line, first = filled[start]
    table = [cells for _, cells in filled[start:]]
    margin = min(indent(cells) for cells in table) if has_header else 0
    if has_header:
        # A column with data may lack a name, but one stray cell does not make a column.
        width = max(extent(first), min(len(first), max(map(extent, table))))
        width = max(width, _usual_extent(table)) if source.separator is None else width
    else:
        width = len(first) if source.separator else max(map(extent, table))
    header = padded(first, width)[margin:] if has_header else None
    if start and not has_header:
        warn_about(
            path, f"Left out what stands above line {line}. If that is wrong, set --skip-rows."
        )
    if has_header and len(table) > _MIN_ROWS_UNDER_UNITS and _is_units(table[1], table[2:]):
        line = filled[start + 1][0]
        warn_about(path, f"Left out line {line}, which seems to give units rather than data.")
    rest = chain((row for row in sample if row[0] >= line + has_header), source.rows)
    body = Body(
        path,
        margin,
        width,
        header,
        is_delimited=source.separator is not None,
        reports_blank_rows=options.is_for_a_model,
    )
    names = _names(header, width - margin, path, options)
    return Layout(names, has_header or options.column_names is not None, body.read(rest))


def _sample(rows: Iterator[Row]) -> list[Row]:
    first = next((row for row in rows if filled_count(row[1])), None)
    return [] if first is None else [first, *islice(rows, _SAMPLE_ROWS)]


def _find_start(rows: list[list[str]], path: Path, options: TableOptions) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row is a header."""
    expected = {loosely(name) for name in options.expected_columns}
    matches = [len(expected.intersection(map(loosely, cells))) for cells in rows]
    start = 0
    if options.skip_rows is None:
        start = _title_count(rows)
        named = matches.index(max(matches))
        # A single match that recurs, or sits among numbers, is a category named like a column.
        is_sure = matches[named] > 1 or (
            matches.count(1) == 1
            and named < _MAX_TITLE_ROWS
            and not any(map(is_typed, rows[named]))
        )
        if options.header is not False and matches[named] > matches[start] and is_sure:
            start = named
    has_header = options.header
    if has_header is None:
        is_named = matches[start] > 0 and not all(map(is_typed, filter(None, rows[start])))
        has_header = is_named or _is_header(rows[start], rows[start + 1 :], path)
    while not has_header and start and _is_sparse_data(rows[start - 1], rows[start:]):
        start -= 1
    return start, has_header


def _title_count(rows: list[list[str]]) -> int:
    """How many rows come before the first that is as wide as the table, and mostly filled."""
    width = _usual_extent(rows)
    span = width - min(indent(cells) for cells in rows if extent(cells) >= width)
    for position, cells in enumerate(rows):
        is_wide = len(cells) >= width and extent(cells) >= width - 1
        lacks_only_corner = indent(cells) == 1 and filled_count(cells) == width - 1
        if (is_wide and filled_count(cells) > span / 2) or lacks_only_corner:
            return position
    return 0


def _is_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has words over columns of numbers, and no value that recurs below."""
    over_numbers = False
    for position, cell in enumerate(cells):
        others = [other for other in _column(below, position) if not is_missing(other)]
        if not is_missing(cell):
            if is_typed(cell) or cell in others:
                return False
            over_numbers |= bool(others) and all(map(is_typed, others))
    return over_numbers


def _is_sparse_data(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a mostly empty row above the table is data rather than a title."""
    return len(cells) >= min(map(len, below)) and all(
        is_missing(cell) or is_typed(cell) or cell in _column(below, position)
        for position, cell in enumerate(cells)
    )


def _is_header(first: list[str], body: list[list[str]], path: Path) -> bool:
    """Each column votes on whether its first cell is unlike the cells below."""
    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return True  # pandas writes such a header for an array.
    unlike = alike = 0
    # Concatenated files repeat the header.
    body = [cells for cells in body if cells != first] or body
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


def _column(rows: Sequence[list[str]], position: int) -> list[str]:
    return [cells[position] for cells in rows if position < len(cells)]


def _usual_extent(rows: Sequence[list[str]]) -> int:
    counts = Counter(map(extent, rows))
    return max(counts, key=lambda width: (counts[width] * width, width))
