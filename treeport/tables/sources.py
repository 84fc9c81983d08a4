"""Read delimited text and workbooks as numbered rows of text cells."""

import csv
import datetime
import gzip
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

from treeport.errors import InputError
from treeport.extras import require
from treeport.tables.options import TableOptions

Row: TypeAlias = tuple[int, list[str]]
"""A line number, and the cells that start on that line."""

_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 20_000


@dataclass(frozen=True)
class RowSource:
    rows: Iterator[Row]
    separator: str | None
    """None for a workbook."""


@contextmanager
def open_delimited(path: Path, options: TableOptions) -> Iterator[RowSource]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=options.encoding, newline="") as stream:
            head = list(islice(stream, (options.skip_rows or 0) + _SAMPLE_LINES))
            head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
            head[: options.skip_rows or 0] = ["\n"] * min(options.skip_rows or 0, len(head))
            if any("\0" in line for line in head):
                raise UnicodeError
            separator = options.separator or _find_separator(head)
            # Spaces can belong to a category, so they are only skipped where they must be.
            spaced = separator == " " or any(f'{separator} "' in line for line in head)
            reader = csv.reader(
                chain(head, stream), delimiter=separator, skipinitialspace=spaced, strict=True
            )
            yield RowSource(_numbered(reader, path), separator)
    except UnicodeError:
        raise InputError(
            f"{path} is not {options.encoding} text, or holds a NUL. Name its encoding, as in "
            "--encoding gbk, cp1252 or utf-16. A workbook's name must end in .xlsx, and a "
            "Parquet file's in .parquet."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot decompress {path}: {error}. Copy the file again.") from error


def _find_separator(lines: list[str]) -> str:
    detector = require("clevercsv", "Reading a CSV file").Detector()
    filled = [line.rstrip("\r\n") for line in lines if line.strip()]
    count = max(3, _SAMPLE_CHARACTERS // max(map(len, filled), default=1))
    dialect = detector.detect("\n".join(filled[:count]) or ",", delimiters=_SEPARATORS)
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _numbered(reader: Any, path: Path) -> Iterator[Row]:
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot read line {line} of {path}: {error}. Look for a stray quote."
        ) from error


@contextmanager
def open_workbook(path: Path, options: TableOptions) -> Iterator[RowSource]:
    openpyxl = require("openpyxl", "Reading a workbook")
    with path.open("rb") as stream:
        with reading(path, "a workbook"), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl warns about styles, which are not read.
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(workbook):
            yield RowSource(
                _sheet_rows(_choose_sheet(workbook, path, options), path, options), None
            )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn any exception from a third-party reader into an error about a damaged file."""
    try:
        yield
    except Exception as error:
        raise InputError(
            f"Cannot read {path} as {kind}: {error}. Save it again, or save it as CSV."
        ) from error


def _choose_sheet(workbook: Any, path: Path, options: TableOptions) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table.
    if options.sheet in sheets:
        return sheets[options.sheet]
    with reading(path, "a workbook"):
        filled = [s for s in sheets.values() if s.sheet_state == "visible" and _holds_table(s)]
    if options.sheet is None and sheets and len(filled) <= 1:
        return filled[0] if filled else workbook.worksheets[0]
    cause = "several sheets with tables" if options.sheet is None else f'no sheet "{options.sheet}"'
    raise InputError(f"{path} has {cause}. Choose one with --sheet: {', '.join(sheets)}.")


def _holds_table(sheet: Any) -> bool:
    rows = islice(sheet.values, _SAMPLE_LINES)
    return sum(sum(cell is not None for cell in row) > 1 for row in rows) > 1


def _sheet_rows(sheet: Any, path: Path, options: TableOptions) -> Iterator[Row]:
    with reading(path, "a workbook"):
        for line, cells in islice(enumerate(sheet.values, start=1), options.skip_rows, None):
            yield line, [_cell_text(cell, options.decimal or ".") for cell in cells]


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)
