"""Named columns of plain numpy arrays, whatever library or file they came from."""

import difflib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.names import as_lightgbm_stores

_NAMES_LISTED = 20


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: Array
    """Numbers or booleans in their own dtype (NaN if missing), or objects (None if missing)."""
    categories: tuple[Any, ...] | None = None
    """The declared categories, in code order, if the frame's type for the column has them."""
    is_ordered: bool = False

    @property
    def holds_text(self) -> bool:
        return self.values.dtype == object and any(isinstance(v, str) for v in self.values)

    def numbers(self) -> Floats:
        """As float64, with NaN where missing."""
        try:
            return np.asarray(self.values, dtype=np.float64)
        except (TypeError, ValueError, OverflowError):
            return np.array([self._number(row) for row in range(len(self.values))])

    def _number(self, row: int) -> float:
        value = self.values[row]
        try:
            return math.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f'Column "{self.name}" must hold numbers, but row {row + 1} holds {value!r}. '
                "Correct the value, or leave it empty if it is missing. If an imported model knows "
                "the column's categories only by code, name them with convert(categories=)."
            ) from None

    def texts(self) -> Array:
        """As `str` objects, with None where missing."""
        texts = np.empty(len(self.values), dtype=object)
        texts[:] = [v if type(v) is str else _text(v) for v in self.values.tolist()]
        return texts


def _text(value: object) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    # A missing value turns integers into floats, and "7" must not become "7.0".
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Table:
    """Columns in order. A subclass may convert each only when it is asked for."""

    frame: Any = None
    """The data frame that the columns are read from, if there is one."""

    def __init__(self, columns: Sequence[Column], *, has_names: bool = True) -> None:
        self._columns = columns
        self.names = [column.name for column in columns]
        self.row_count = len(columns[0].values) if columns else 0
        self.has_names = has_names
        """False for an array or a list of rows, whose names are placeholders."""

    def __len__(self) -> int:
        return self.row_count

    def column_at(self, position: int) -> Column:
        return self._columns[position]

    def columns(self) -> list[Column]:
        return [self.column_at(position) for position in range(len(self.names))]

    def column(self, name: str) -> Column:
        return self.column_at(self.positions([name])[0])

    def typed_column(self, name: str) -> Any:
        """The column with its data frame's own type, or as text if there is no frame."""
        return self.text_column(name)

    def text_column(self, name: str) -> Array:
        """The column as text, for copying to the output.

        A text file's cells are left as written.
        """
        return self.column(name).texts()

    def select(self, names: Sequence[str], *, by_position_too: bool = False) -> list[Column]:
        """The columns for these features: by name if the table has names, else in order."""
        if not self.names and not self.row_count:
            return [Column(name, np.empty(0)) for name in names]
        unnamed = by_position_too and self._should_match_by_position(names)
        if self.has_names and not (unnamed and len(self.names) == len(names)):
            if unnamed and are_placeholders(names):
                raise InputError(
                    f"The model has no names for its {len(names)} features, so it cannot pick them "
                    f"from the data's {len(self.names)} columns: {_listed(self.names)}. Give only "
                    "its columns, in training order, or name them with feature_names= "
                    "(--feature-names)."
                )
            return [self.column_at(position) for position in self.positions(names)]
        if len(self.names) != len(names):
            raise InputError(
                f"The model takes {len(names)} values in a row, but the data has {len(self.names)}."
                f" Give them in this order: {_listed(names)}."
            )
        return [replace(column, name=n) for column, n in zip(self.columns(), names, strict=True)]

    def _should_match_by_position(self, names: Sequence[str]) -> bool:
        """Whether some name is absent, and the others do not contradict the order."""
        place = {loosely(name): position for position, name in enumerate(self.names)}
        found = [place.get(loosely(name)) for name in names]
        is_in_order = all(position in (None, k) for k, position in enumerate(found))
        return None in found and (is_in_order or are_placeholders(names))

    def positions(self, names: Sequence[str]) -> list[int]:
        """The position of each name. Without an exact match, case and spacing are ignored."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        wanted = set(names)
        for position, name in enumerate(self.names):
            exact.setdefault(name, []).append(position)
            if name not in wanted:
                loose.setdefault(loosely(name), []).append(position)
        found = [exact.get(name) or loose.pop(loosely(name), []) for name in names]
        for name, matches in zip(names, found, strict=True):
            if len(matches) > 1:
                raise InputError(f'Several columns could be "{name}". Keep one, or rename them.')
        if absent := [name for name, matches in zip(names, found, strict=True) if not matches]:
            if "," in absent[0] and {n.strip() for n in absent[0].split(",")} <= set(self.names):
                raise InputError(
                    f'The data has no column "{absent[0]}". To name several columns, give each '
                    "by itself: on the command line, repeat the flag."
                )
            close = difflib.get_close_matches(absent[0], set(self.names) - wanted, n=1)
            raise InputError(
                f"The data has no column {_listed(absent)}. "
                + (f'Did you mean "{close[0]}"? ' if close else "")
                + f"Its columns are: {_listed(self.names)}. "
                + f"Add or rename the {'columns' if absent[1:] else 'column'}."
            )
        return [matches[0] for matches in found]


def are_placeholders(names: Sequence[object]) -> bool:
    """Whether these are the names that a library or an importer makes up from positions."""
    return all(re.fullmatch(rf"(x|f|Column_|feature_)?{k}", str(n)) for k, n in enumerate(names))


def loosely(name: str) -> str:
    return as_lightgbm_stores(name.strip().casefold())


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(f'"{name}"' for name in names[:_NAMES_LISTED])
    return shown + (f" and {len(names) - _NAMES_LISTED} more" if names[_NAMES_LISTED:] else "")
