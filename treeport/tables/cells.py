"""Parse columns of text cells as numbers, booleans or text."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import numpy as np

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.tables.amounts import Amounts, find_amounts
from treeport.tables.body import warn_about
from treeport.tables.options import TableOptions

_MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"}
)
# In a text column these are often real categories, so they mean missing only among numbers.
_MISSING_NUMBER = _MISSING | {"None", "none", "na", "n.a.", "NAN", "Null", "-", "--", "–", "—", "."}
_BOOLEANS = {"true": True, "false": False}
_SPACES = " \u00a0\u202f\u2009'’"
_PLAIN = re.compile(r"[-+.0-9eE\0]++")
# A point that cannot be a thousands separator.
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}(?!\d))")
_CODE = re.compile(r"\0(?:0\d+|\d{16,})(?![^\0])")


def _numeral(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})++|\d++)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*+)?|[{decimal}]\d++)(?:[eE][-+]?\d++)?"
    return re.compile(rf"[-+−]?(?:{digits}|(?ai:inf|infinity))")


_NUMERAL = {".": _numeral(".．", ","), ",": _numeral(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−．", "-.", "," + _SPACES),
    ",": str.maketrans("−,", "-.", "." + _SPACES),
}


def is_missing(cell: str) -> bool:
    return cell.strip() in _MISSING


def is_typed(cell: str) -> bool:
    """Whether a cell could be a number, an amount or a boolean."""
    cell = cell.strip()
    if amounts := find_amounts([cell]):
        cell = amounts.bare[cell]
    return cell.lower() in _BOOLEANS or any(n.fullmatch(cell) for n in _NUMERAL.values())


def spelling_key(text: str) -> str:
    """A key that ignores case, Unicode variants and a trailing full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


@dataclass(eq=False)
class Cells:
    """One column's raw text, joined with NULs to avoid a Python object per cell."""

    name: str
    role: str | None
    """The caller's name for the column, if the caller expects it."""
    chunks: list[str] = field(default_factory=list)

    def add(self, cells: Sequence[str]) -> None:
        packed = "\0".join(cells)
        if packed.count("\0") >= len(cells):
            raise InputError(f'Column "{self.name}" holds a NUL character. Remove it.')
        self.chunks.append(packed)

    def unpack(self) -> list[str]:
        return "\0".join(self.chunks).split("\0") if self.chunks else []


class ColumnParser:
    """Infers each column's type and parses it. Remembers the decimal marks seen in the file."""

    def __init__(self, path: Path, separator: str | None, options: TableOptions) -> None:
        self._path, self._separator, self._options = path, separator, options
        given = None if options.missing is None else {"", *options.missing}
        self._missing, self._missing_number = given or _MISSING, given or _MISSING_NUMBER
        # Numeric cells of a workbook are always formatted with a point.
        self._marks_seen = {"."} if separator is None else set()
        self._marks_hinted: set[str] = set()
        """Marks seen only in columns that may not be numeric: "3,4" can be a list."""
        self._is_first_batch = True
        self._columns_warned_of: set[str] = set()

    def read(self, columns: Sequence[Cells], lines: Sequence[int]) -> list[Array]:
        if self._separator is None and self._is_first_batch and len(lines) > 1:
            self._warn_of_empty(columns)
        self._is_first_batch = False
        values = {column: self._plain_numbers(column) for column in columns}
        # Find the decimal marks first, since one column may settle what "1,234" means in another.
        marks = {c: self._possible_marks(c) for c in columns if values[c] is None}
        for column, found in marks.items():
            if len(found) == 1:
                self._note_mark(column, found[0])
        return [
            self._values(column, marks[column], lines) if plain is None else plain
            for column, plain in values.items()
        ]

    def _note_mark(self, column: Cells, mark: str) -> None:
        if mark in self._marks_seen:
            return
        if self._options.is_for_a_model:
            is_sure = column.role in self._options.number_columns
        else:
            filled = [cell for cell in column.unpack() if not is_missing(cell)]
            is_sure = 2 * sum(mark in cell for cell in filled) > len(filled)
        (self._marks_seen if is_sure else self._marks_hinted).add(mark)

    def _warn_of_empty(self, columns: Sequence[Cells]) -> None:
        """Warn of empty columns: a workbook written by a program has no values for its formulas."""
        for column in columns:
            is_read = column.role is not None or not self._options.is_for_a_model
            if is_read and not any(chunk.strip("\0") for chunk in column.chunks):
                self._warn_once(
                    column.name,
                    "is empty. If it holds formulas, open the workbook and save it, which stores "
                    "their values.",
                )

    def _plain_numbers(self, column: Cells) -> Array | None:
        """A fast path for the common case of plain, unambiguous numbers.

        None if it does not apply.
        """
        packed, options = "\0".join(column.chunks), self._options
        if column.role in options.text_columns or options.missing or not _PLAIN.fullmatch(packed):
            return None
        has_point = "." in packed
        if has_point and (options.decimal == "," or not _DECIMAL_POINT.search(packed)):
            return None
        try:
            numbers = np.array([float(cell or "nan") for cell in packed.split("\0")])
        except ValueError:
            return None
        if has_point:
            self._note_mark(column, ".")
        return None if _holds_codes(packed) else _as_integers_if_whole(numbers)

    def _possible_marks(self, column: Cells) -> list[str]:
        """The decimal marks under which every cell is a number."""
        if column.role in self._options.text_columns:
            return []
        present = set(map(str.strip, column.unpack())) - self._missing_number
        if amounts := self._amounts(column, present):
            present = set(amounts.bare.values())
        marks = self._options.decimal or ".,"
        return [mark for mark in marks if all(map(_NUMERAL[mark].fullmatch, present))]

    def _amounts(self, column: Cells, present: set[str]) -> Amounts | None:
        is_wanted = self._options.reads_amounts or column.role in self._options.number_columns
        return find_amounts(present) if is_wanted else None

    def _values(self, column: Cells, marks: list[str], lines: Sequence[int]) -> Array:
        cells = column.unpack()
        if column.role in self._options.text_columns:
            known = self._options.known_categories(column.role)
            texts = self._texts(cells, known)
            self._warn_of_respelling(column.name, texts, known)
            return texts
        cells = list(map(str.strip, cells))
        needs_numbers = column.role in self._options.number_columns
        present = set(cells) - self._missing_number
        if marks and (amounts := self._amounts(column, present)):
            bare = [amounts.bare.get(cell, cell) for cell in cells]
            numbers = self._numbers(bare, self._choose_mark(marks, column, bare, lines))
            return self._fractions(column.name, numbers) if amounts.are_percentages else numbers
        if marks and (needs_numbers or not _holds_codes("\0".join(cells))):
            return self._numbers(cells, self._choose_mark(marks, column, cells, lines))
        if all(cell.lower() in _BOOLEANS for cell in present):
            return np.array([_BOOLEANS.get(cell.lower()) for cell in cells])
        if needs_numbers:
            raise self._not_numbers(column.name, cells, lines)
        return self._texts(cells, ())

    def _texts(self, cells: list[str], known: Collection[object]) -> Array:
        # A model that knows its categories may have been trained with "None" read as missing.
        missing = {*self._missing, "None"} if known and not self._options.missing else self._missing
        exact = set(known)
        spelling: dict[str, str | None] = {str(value).strip(): str(value) for value in known}
        spelling = dict.fromkeys(missing) | spelling | {"": None}
        meaning = {
            cell: cell if cell and cell in exact else spelling.get(cell.strip(), cell.strip())
            for cell in set(cells)
        }
        return np.fromiter(map(meaning.get, cells), dtype=object, count=len(cells))

    def _warn_of_respelling(self, name: str, texts: Array, known: Collection[object]) -> None:
        """Warn of near-misses of known categories.

        They are not corrected, since exports would not be.
        """
        spellings = {spelling_key(value): value for value in known if isinstance(value, str)}
        for text in sorted(set(texts) - {None, *known}) if spellings else ():
            if (meant := spellings.get(spelling_key(text))) is not None:
                self._warn_once(
                    name,
                    f"holds {text!r}, which is new to the model: it knows {meant!r}. "
                    "If they are one, spell them alike.",
                )

    def _fractions(self, name: str, percentages: Array) -> Array:
        self._warn_once(name, "is read as a spreadsheet holds percentages: 12% is 0.12.")
        # Dividing by 100 would not give the workbook's float: 1.1 / 100 is not 0.011.
        return np.array([float(Decimal(repr(p)).scaleb(-2)) for p in percentages.tolist()])

    def _warn_once(self, name: str, message: str) -> None:
        if name not in self._columns_warned_of:
            self._columns_warned_of.add(name)
            warn_about(self._path, f'Column "{name}" {message}')

    def _numbers(self, cells: list[str], mark: str) -> Array:
        missing = self._missing_number
        plain = "\0".join(["nan" if c in missing else c for c in cells]).translate(_TO_PYTHON[mark])
        return _as_integers_if_whole(np.array(list(map(float, plain.split("\0"))) if cells else []))

    def _choose_mark(
        self, marks: list[str], column: Cells, cells: list[str], lines: Sequence[int]
    ) -> str:
        if len(marks) == 1:
            return marks[0]
        marked = (k for k, c in enumerate(cells) if ("," in c or "." in c) and is_typed(c))
        if (row := next(marked, None)) is None:
            return "."
        cell, name = cells[row], column.name
        # Spreadsheets separate with semicolons in locales that use a decimal comma.
        usual = "," if self._separator == ";" else "."
        is_read = column.role is not None or not self._options.is_for_a_model
        hinted = self._marks_hinted
        shown = self._marks_seen or (hinted if hinted == {usual} or not is_read else set())
        if len(shown) == 1 and not (self._separator is None and "," in cell):
            return next(iter(shown))
        own = "." if "." in cell else ","
        if own == usual == "." or (not shown and hinted == {own}):
            if is_read and (shown | hinted) - {usual}:
                self._warn_once(
                    name,
                    f"has {cell}, which is read with {own!r} as its decimal mark. The file's other "
                    "columns do not settle that. To be sure, give --decimal . or --decimal ,",
                )
            return own
        readings = " or ".join(f"{float(cell.translate(_TO_PYTHON[m])):g}" for m in marks)
        raise InputError(
            f'Line {lines[row]} of {self._path} has {cell} in column "{name}", which could mean '
            f"{readings}. Name the decimal mark: --decimal . or --decimal ,"
        )

    def _not_numbers(self, name: str, cells: list[str], lines: Sequence[int]) -> InputError:
        misfits = (
            [k for k, c in enumerate(cells) if not (c in self._missing_number or numeral(c))]
            for numeral in (_NUMERAL[mark].fullmatch for mark in self._options.decimal or ".,")
        )
        rows = min(misfits, key=len)
        row = next((k for k in rows if not is_typed(cells[k])), rows[0])
        return InputError(
            f'Column "{name}" must hold numbers, but line {lines[row]} of {self._path} holds '
            f"{cells[row]!r}. Correct the value, or name it with --missing if it stands for a "
            "missing one. If the model knows this column's categories only by code, give it "
            "their names."
        )


def _as_integers_if_whole(numbers: Array) -> Array:
    is_whole = ((np.abs(numbers) < 2**53) & (numbers == np.trunc(numbers))).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _holds_codes(packed: str) -> bool:
    """Whether parsing as numbers would lose digits, as in "007" or a very long id."""
    return "." not in packed and "," not in packed and _CODE.search("\0" + packed) is not None
