"""CSV and xlsx: a row per rule, with the evidence as numbers that can be sorted and summed."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, TypeAlias

from rich.cells import cell_len

from treeport import extras
from treeport.errors import UnsupportedError
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.entries import Entry
from treeport.exporters.rules.notes import notes
from treeport.files import PathLike
from treeport.rules.thresholds import number_text
from treeport.tables.writing import as_text_cell

Cell: TypeAlias = str | float | None

_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_576, 32_767
_SHARES = (
    "probability",
    "agreement",
    "coverage",
    "confidence",
    "confidence_low",
    "confidence_high",
    "positive_rate",
    "predicted_rate",
    "captured",
)
_NUMBER_FORMATS = dict.fromkeys(_SHARES, "0.0%") | {"lift": "0.00", "positive_lift": "0.00"}
_WIDEST_COLUMN = 80
_LINE_POINTS = 15
# A workbook is a zip file, and must not change with the clock.
_FIXED_TIME = (2000, 1, 1, 0, 0, 0)


def csv_table(sheet: Document, _templates: PathLike | None) -> str:
    """CSV has no place for a preface, so a summary repeats its warning on every row."""
    keys, order = _keys(sheet), [sheet.say("ordered")] * sheet.is_ordered
    warning = [" ".join(filter(None, [sheet.caveat, *order]))] if sheet.caveat or order else []
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_csv_cell(sheet.heading(key)) for key in keys + ["note"] * len(warning))
    writer.writerows(map(_csv_cell, [*row, *warning]) for row in _rows(sheet, keys, " "))
    return stream.getvalue()


def _csv_cell(cell: Cell) -> str:
    if cell is None:
        return ""
    return as_text_cell(cell) if isinstance(cell, str) else number_text(cell)


def _keys(sheet: Document) -> list[str]:
    keys = ["rule", "if", "then"]
    for key in sheet.figures:
        keys += ["confidence_low", "confidence_high"] if key == "interval" else [key]
    return keys


def _rows(sheet: Document, keys: list[str], gap: str) -> Iterator[list[Cell]]:
    for definition in sheet.definitions:
        yield ["", sheet.say("always"), definition, *[None] * len(keys[3:])]
    for section in sheet.lookups:
        for entry in section.entries:
            outcome = sheet.say("named", name=section.heading, value=entry.outcome.words)
            yield [entry.rule.id, sheet.sentence(entry), outcome, *[None] * len(keys[3:])]
    for entry in sheet.listed_entries():
        conditions = f"{gap}{sheet.say('and')} ".join(entry.conditions)
        evidence = (_figure(sheet, entry, key) for key in keys[3:])
        yield [entry.rule.id, conditions, entry.outcome.words, *evidence]
    for step in sheet.arithmetic:
        yield ["", sheet.say("always"), step, *[None] * len(keys[3:])]


def _figure(sheet: Document, entry: Entry, key: str) -> Cell:
    return sheet.figure(entry, key) if key == "probabilities" else sheet.value(entry, key)


def workbook(sheet: Document) -> bytes:
    openpyxl = extras.require("openpyxl", "Writing an xlsx file")
    book, keys = openpyxl.Workbook(), _keys(sheet)
    rows: list[Sequence[Cell]] = [[sheet.heading(key) for key in keys], *_rows(sheet, keys, "\n")]
    preface = [sheet.title, sheet.caveat, *sheet.introduction, *sheet.headlines]
    preface = [line for line in preface if line]
    table, top = book.active, len(preface) + 2
    table.title = "Rules"
    _fill(table, [[line] for line in preface] + [[]] + rows)
    _style_table(openpyxl.styles, table, top, keys, rows)
    remarks = book.create_sheet("Notes")
    said = (
        sheet.say("notes"),
        sheet.caveat,
        *sheet.headlines[:1],
        *sheet.class_lines,
        *notes(sheet),
    )
    _fill(remarks, [[line] for line in said if line])
    remarks.column_dimensions["A"].width = 1.5 * _WIDEST_COLUMN
    for (cell,) in remarks.iter_rows():
        cell.alignment = openpyxl.styles.Alignment(wrap_text=True)
    for page in (table, remarks):
        page["A1"].font = openpyxl.styles.Font(bold=True, size=14)
        page.sheet_properties.pageSetUpPr.fitToPage = True
        page.page_setup.orientation, page.page_setup.fitToHeight = "landscape", 0
    return _saved(book)


def _fill(page: Any, rows: list[Sequence[Cell]]) -> None:
    texts = (cell for row in rows for cell in row if isinstance(cell, str))
    if len(rows) > _EXCEL_ROWS or max(map(len, texts)) > _EXCEL_CHARACTERS:
        raise UnsupportedError(
            f"A worksheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_CHARACTERS:,} characters in a "
            "cell, and these rules need more. Write them as csv."
        )
    for number, row in enumerate(rows, start=1):
        for column, value in enumerate(row, start=1):
            cell = page.cell(number, column, value)
            if isinstance(value, str):
                cell.data_type = "s"  # Or "=1+1" would be a formula, and "#N/A" an error.


def _style_table(
    styles: Any, page: Any, top: int, keys: list[str], rows: list[Sequence[Cell]]
) -> None:
    wrapped = styles.Alignment(wrap_text=True, vertical="top")
    for key, (heading, *cells) in zip(keys, page.iter_cols(min_row=top), strict=True):
        heading.font = styles.Font(bold=True)
        heading.fill = styles.PatternFill("solid", fgColor="E8EDF2")
        texts = (cell.value for cell in (heading, *cells) if isinstance(cell.value, str))
        longest = max(cell_len(line) for text in texts for line in text.split("\n"))
        page.column_dimensions[heading.column_letter].width = min(longest + 4, _WIDEST_COLUMN)
        for cell in cells:
            cell.alignment, cell.number_format = wrapped, _NUMBER_FORMATS.get(key, "General")
    for number, row in enumerate(rows, start=top):
        lines = sum(1 + cell_len(line) // _WIDEST_COLUMN for line in str(row[1]).split("\n"))
        page.row_dimensions[number].height = _LINE_POINTS * lines
    page.auto_filter.ref = f"A{top}:{heading.column_letter}{page.max_row}"
    page.freeze_panes, page.print_title_rows = f"A{top + 1}", f"{top}:{top}"


def _saved(book: Any) -> bytes:
    book.properties.creator = "treeport"
    book.properties.created = book.properties.modified = datetime(*_FIXED_TIME)
    draft, final = io.BytesIO(), io.BytesIO()
    writer = extras.require("openpyxl.writer.excel", "Writing an xlsx file").ExcelWriter
    writer(book, zipfile.ZipFile(draft, "w")).save()
    with zipfile.ZipFile(draft) as parts, zipfile.ZipFile(final, "w") as archive:
        for name in parts.namelist():
            entry = zipfile.ZipInfo(name, _FIXED_TIME)
            archive.writestr(entry, parts.read(name), zipfile.ZIP_DEFLATED)
    return final.getvalue()
