"""Pack rows of Python values into the bytes that compiled code reads, without a table.

A service scores one row at a time, and building its columns takes a hundred times as long as the
trees do. Anything unusual or wrong is left to `Feed`, which warns and explains.
"""

import math
import struct
import sys
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from treeport.errors import InputError
from treeport.exporters.c.names import unseen_code
from treeport.ir import Feature, Scorer
from treeport.ir.rows import mistaken_kind, read_column
from treeport.runtimes.c.feed import column_positions
from treeport.tables.frames import as_column, plain

# Past this, a table is quicker to read by its columns.
_MAX_CELLS = 2**12
_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})


class RowPacker:
    def __init__(self, model: Scorer, input_type: str) -> None:
        self._model = model
        self._pack = struct.Struct(f"{len(model.features)}{np.dtype(input_type).char}").pack
        self._lookups = [
            (position, _Lookup(feature, unseen_code(input_type)))
            for position, feature in enumerate(model.features)
            if feature.is_named or feature.needs_program
        ]
        self._last_choice: tuple[tuple[Any, ...] | None, Callable[[Any], Any]] = (None, tuple)

    def pack(self, source: Any) -> list[bytes] | None:
        """The bytes of each row, or None if `Feed` must read this source."""
        try:
            rows = self._rows(source)
            return None if rows is None else [self._pack_row([*row]) for row in rows]
        except (LookupError, TypeError, OverflowError, struct.error, InputError):
            return None

    def _pack_row(self, values: list[Any]) -> bytes:
        for position, lookup in self._lookups:
            values[position] = lookup[values[position]]
        if not _NUMBERS.issuperset(map(type, values)):
            values = [value if type(value) in _NUMBERS else _number(value) for value in values]
        return self._pack(*values)

    def _rows(self, source: Any) -> Iterable[Sequence[Any]] | None:
        """Each row's values in the model's order."""
        kind = type(source)
        if kind is list:
            return self._listed_rows(source)
        if kind is dict:
            labels, columns = tuple(source), source.values()
            sizes = {len(column) if type(column) is list else math.inf for column in columns}
            if len(sizes) == 1 and sizes.pop() * len(labels) <= _MAX_CELLS:
                return map(self._chooser(labels), zip(*columns, strict=True))
        elif kind is np.ndarray:
            if self._lookups and source.ndim == 2 and source.size <= _MAX_CELLS:
                return source.tolist() if source.dtype.kind in "biufUO" else None
        elif _is_small_frame(source, "pandas"):
            rows = [source.iloc[0]] if len(source) == 1 else source.to_numpy(dtype=object)
            return map(self._chooser(tuple(source.columns.tolist())), (r.tolist() for r in rows))
        elif _is_small_frame(source, "polars"):
            return map(self._chooser(tuple(source.columns)), source.rows())
        return None

    def _listed_rows(self, rows: list[Any]) -> Iterable[Sequence[Any]] | None:
        if type(rows[0]) is not dict:
            return rows if {list, tuple}.issuperset(map(type, rows)) else None
        labels = tuple(rows[0])
        choose = self._chooser(labels)
        if len(rows) == 1:
            return [choose([*rows[0].values()])]
        if all(type(row) is dict and len(row) == len(labels) for row in rows):
            return (choose([row[label] for label in labels]) for row in rows)
        return None

    def _chooser(self, labels: tuple[Any, ...]) -> Callable[[Any], Any]:
        """A function that picks the model's values from these labels. The last is cached."""
        last_labels, choose = self._last_choice
        if labels != last_labels:
            if len(set(labels)) < len(labels):
                raise LookupError
            first, *others = column_positions(self._model, labels)
            # Given one position, `itemgetter` would return the bare value.
            choose = itemgetter(first if others else slice(first, first + 1), *others)
            self._last_choice = labels, choose
        return choose


class _Lookup(dict[Any, float]):
    """The number for each value of a feature that has categories, or is a date, or is parsed."""

    def __init__(self, feature: Feature, unseen: int) -> None:
        super().__init__((value, code) for code, value in enumerate(feature.categories or ()))
        self._feature, self._unseen = feature, unseen

    def __missing__(self, value: Any) -> float:
        feature = self._feature
        if (value := plain(value)) is None:
            return math.nan
        if not feature.is_named:
            return float(read_column(feature, as_column([value], feature.name))[0])
        if not feature.is_text:
            return self.get(float(_number(value)), self._unseen)
        if type(value) is not str or mistaken_kind([value], feature.categories or ()):
            raise LookupError
        return self._unseen


def _number(value: Any) -> float:
    number: float = math.nan if (value := plain(value)) is None else value
    if type(number) not in _NUMBERS:
        raise TypeError
    return number


def _is_small_frame(source: Any, library: str) -> bool:
    is_frame = type(source) is getattr(sys.modules.get(library), "DataFrame", None)
    return is_frame and math.prod(source.shape) <= _MAX_CELLS
