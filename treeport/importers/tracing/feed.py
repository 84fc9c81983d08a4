"""Build frames for the user's code, and find the rows on which it raises no error."""

import datetime
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from treeport.arrays import Array, Bools, Ints
from treeport.errors import InputError, TreeportError
from treeport.importers.tracing.sample import missing_marker
from treeport.importers.tracing.symbolic.tables import series_of
from treeport.importers.tracing.symbolic.trace import Parse
from treeport.importers.tracing.symbolic.values import as_floats, is_nullable, objects
from treeport.ir import Feature, Rows
from treeport.ir.input_types import nearest_whole

T = TypeVar("T")

_MAX_SECONDS = 9e9
"""pandas' nanoseconds reach from 1677 to 2262."""


class Feed:
    """Makes frames with the sample's columns and types. Unread columns repeat the sample's."""

    def __init__(self, sample: Any, features: Sequence[Feature], positions: Sequence[int]) -> None:
        self.sample, self._features, self.positions = sample, features, positions
        self._columns = [column for _, column in sample.items()]

    def frame(self, rows: Rows) -> tuple[Any, Rows]:
        """The frame, and the rows as it holds them: no integer is missing, and no date infinite."""
        made, held = {}, []
        for position, feature, values in zip(
            self.positions, self._features, rows.columns, strict=True
        ):
            with np.errstate(all="ignore"):
                made[position], own = _column(feature, values, self._columns[position])
            held.append(own)
        repeated = np.arange(len(rows)) % len(self.sample)
        columns = {
            k: made[k] if k in made else pd.Series(own.array.take(repeated), dtype=own.dtype)
            for k, own in enumerate(self._columns)
        }
        return pd.DataFrame(columns).set_axis(self.sample.columns, axis=1), Rows(tuple(held))


def positions_of(features: Sequence[Feature], sample: Any) -> list[int]:
    labels, names = [str(label) for label in sample.columns], [f.name for f in features]
    if set(names) <= set(labels):
        return [labels.index(name) for name in names]
    if len(names) != len(labels):
        absent = next(name for name in names if name not in labels)
        raise InputError(
            f'The export reads "{absent}", which is not a column of the data. Pass the model and '
            "the data that the export was made from."
        )
    return list(range(len(names)))


def _column(feature: Feature, values: Array, like: Any) -> tuple[Any, Array]:
    """The column, and the values that it holds."""
    if feature.is_text:
        marker = missing_marker(like)
        return series_of(objects([marker if v is None else v for v in values]), like.dtype), values
    if feature.is_date:
        is_date = np.abs(values) < _MAX_SECONDS
        ticks = np.where(is_date, np.rint(values * 1e6), 0).astype(np.int64)
        column = pd.Series(np.where(is_date, ticks.astype("M8[us]"), np.datetime64("NaT", "us")))
    else:
        column = pd.Series(values)
    if feature.text_format is not None:
        column = _as_text(column, feature, like)
        return column, Parse(feature.is_date, feature.text_format).numbers(column)
    column = _as_dates(column, like) if feature.is_date else _as_numbers(column, feature, like)
    # A float32 input is rounded by the export too.
    return column, values if feature.input_dtype == "float32" else as_floats(column)


def _as_text(column: Any, feature: Feature, like: Any) -> Any:
    if feature.is_date:
        in_utc = column.dt.tz_localize("UTC")  # The format may have a place for the zone.
        texts = in_utc.dt.strftime(feature.text_format or "%Y-%m-%d %H:%M:%S").tolist()
    else:
        texts = [repr(number).removesuffix(".0") for number in column.tolist()]
    marker = missing_marker(like)
    if not like.isna().any():
        marker = next((text for text in like if not text.strip()), marker)
    return series_of(
        objects([marker if g else t for g, t in zip(column.isna(), texts, strict=True)]), like.dtype
    )


def _as_dates(column: Any, like: Any) -> Any:
    if like.dtype.kind == "M":
        return (column.dt.tz_localize("UTC") if like.dt.tz else column).astype(like.dtype)
    has_times = any(isinstance(value, datetime.datetime) for value in like.dropna())
    return column.astype(object) if has_times else column.dt.date


def _as_numbers(column: Any, feature: Feature, like: Any) -> Any:
    numbers = column.to_numpy()
    is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) <= 2**53)
    if feature.is_boolean and like.dtype.kind != "b":
        return series_of(
            objects([bool(x) if x == x else missing_marker(like) for x in column]), like.dtype
        )
    if isinstance(like.dtype, pd.CategoricalDtype):
        return series_of(
            objects([int(x) if w else x for x, w in zip(column, is_whole, strict=True)]), like.dtype
        )
    if is_nullable(like.dtype) and like.dtype.kind in "biu":
        plain = column.where(is_whole, 0).to_numpy().astype(like.dtype.numpy_dtype)
        return pd.Series(plain, dtype=like.dtype).where(is_whole)
    if np.dtype(feature.input_dtype).kind in "biu":
        whole = nearest_whole(feature, column.fillna(0).to_numpy())
        return pd.Series(whole.astype(feature.input_dtype))
    # pandas holds an integer column as floats once it has a missing value or a fraction.
    is_kept = like.dtype.kind in "iu" or like.dtype == column.dtype
    return column if is_kept else column.astype(like.dtype)


def run_where_accepted(
    run: Callable[[Ints], T], flags: Bools, max_calls: int
) -> tuple[list[tuple[Ints, T]], Exception | None]:
    """Run groups of rows, and return the results and the first error.

    One bad value makes code reject a whole batch. `flags` has a column for each kind of edge case,
    and bisection finds the kinds that are accepted.
    """
    results: list[tuple[Ints, T]] = []
    errors: list[Exception] = []
    is_done, is_harmless = np.zeros(len(flags), dtype=bool), np.zeros(flags.shape[1], dtype=bool)

    def passes(rows: Ints) -> bool:
        try:
            results.extend([(rows, run(rows))] if len(rows) else ())
        except TreeportError:
            raise
        except Exception as error:  # The user's code may raise anything.
            errors.append(error)
            return False
        is_done[rows] = True
        return True

    if passes(np.arange(len(flags))):
        return results, None
    plain = deque([np.flatnonzero(~flags.any(axis=1))])
    while plain and len(results) + len(errors) < max_calls // 2:
        if not passes(rows := plain.popleft()) and len(rows) > 1:
            plain.extend(np.array_split(rows, 2))
    pending = deque(_halves(np.flatnonzero(flags.any(axis=0))))
    while pending and len(results) + len(errors) < max_calls:
        is_allowed = is_harmless.copy()
        is_allowed[tried := pending.popleft()] = True
        is_new = flags[:, tried].any(axis=1) & ~flags[:, ~is_allowed].any(axis=1) & ~is_done
        if passes(np.flatnonzero(is_new)):
            is_harmless = is_allowed
        elif len(tried) > 1:
            pending.extend(_halves(tried))
    return results, errors[0]


def _halves(items: Array) -> list[Array]:
    return [half for half in np.array_split(items, 2) if len(half)]
