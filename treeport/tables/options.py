"""Options for reading a table file."""

import codecs
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from treeport.errors import InputError


class TableKeywords(TypedDict, total=False):
    """The keywords of `read_table`. `TableOptions` explains each."""

    expected_columns: Sequence[str]
    number_columns: Collection[str]
    text_columns: Collection[str] | Mapping[str, Collection[object]]
    reads_amounts: bool
    encoding: str
    separator: str | None
    decimal: str | None
    header: bool | None
    skip_rows: int | None
    column_names: Sequence[str] | None
    missing: Collection[str] | None
    sheet: str | None


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """An option left as None is inferred from the file."""

    expected_columns: Sequence[str] = ()
    """Column names that the caller needs. They help to find the header row."""
    number_columns: Collection[str] = ()
    """Columns that must hold numbers or booleans."""
    text_columns: Collection[str] | Mapping[str, Collection[object]] = ()
    """Columns to keep as typed ("007", "TRUE"). As a mapping, it gives each one's known
    categories, and those are never taken for missing values ("NA")."""
    reads_amounts: bool = False
    """Whether "12%" and "$5" are numbers in any column, not only in `number_columns`."""
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    """The number of lines to skip above the table."""
    column_names: Sequence[str] | None = None
    missing: Collection[str] | None = None
    """The spellings of a missing value, besides an empty cell."""
    sheet: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, UnicodeError):
            raise InputError(
                f"There is no text encoding {self.encoding!r}. Try gbk, cp1252 or utf-16."
            ) from None
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(
                f"The separator cannot be {self.separator!r}. Give one character, such as ';'."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark cannot be {self.decimal!r}. Give '.' or ','.")

    @property
    def is_for_a_model(self) -> bool:
        return bool(self.number_columns or self.text_columns)

    def known_categories(self, name: str | None) -> Collection[object]:
        is_listed = isinstance(self.text_columns, Mapping) and name in self.text_columns
        return self.text_columns[name] if is_listed else ()  # type: ignore[index]
