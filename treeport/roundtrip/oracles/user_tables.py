"""Pass the user's original table to a library's `predict`, with its values and types intact."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Ints
from treeport.importers.as_given import as_given
from treeport.ir import Feature
from treeport.tables.table import Table

TAKES_CODES = "it would read the names of categories as their codes"


def in_container(source: Any) -> Any:
    """A frame, array, sparse matrix or list of rows. None for a text file, which has no types.

    No library takes a mapping or a list of records, so those become pandas frames.
    """
    if isinstance(source, Table):
        return source.frame
    if isinstance(source, list | tuple):
        has_names = len(source) > 0 and hasattr(source[0], "keys")
        return _pandas().DataFrame(map(dict, source)) if has_names else list(source)
    if isinstance(source, Mapping):
        return _pandas().DataFrame(dict(source))
    if isinstance(source, np.ndarray):
        if source.dtype.names or np.ma.isMaskedArray(source):
            frame = _pandas().DataFrame(source)
            return frame if source.dtype.names else frame.to_numpy()
        return source
    if hasattr(source, "tocsr"):
        return source
    frame = _narwhals().from_native(source, pass_through=True)
    return frame.collect().to_native() if isinstance(frame, _narwhals().LazyFrame) else source


def take_rows(table: Any, positions: Ints) -> Any:
    if isinstance(table, list):
        return [table[position] for position in positions]
    if hasattr(table, "tocsr"):
        return table.tocsr()[positions]
    frame = _frame(table)
    return table[positions] if frame is None else frame[positions.tolist()].to_native()


def model_columns(table: Any, names: Sequence[str], stored: Sequence[str] | None = None) -> Any:
    """A copy with only these columns, in this order, and under the library's `stored` names."""
    if isinstance(table, list):
        return table
    table = as_given(table, names)
    frame = _frame(table)
    if frame is None or not stored or frame.columns == list(stored):
        return table
    return frame.rename(dict(zip(frame.columns, stored, strict=True))).to_native()


def safe_for_boosters(table: Any, *, takes_arrow: bool = True) -> Any:
    """Use pandas if needed: Polars' or Arrow's categories and text can crash the boosters."""
    frame = _frame(table)
    if frame is None or frame.implementation.is_pandas_like():
        return table
    is_plain = all(dtype.is_numeric() or dtype.is_boolean() for dtype in frame.schema.values())
    is_taken = takes_arrow or not frame.implementation.is_pyarrow()
    return table if is_plain and is_taken else frame.to_pandas()


def require_categories(table: Any, features: Sequence[Feature]) -> None:
    """For LightGBM and XGBoost, which find a name's code only in a frame's category column."""
    if not any(feature.is_named for feature in features):
        return
    frame, nw = _frame(table), _narwhals()
    if frame is None or not any(t in (nw.Categorical, nw.Enum) for t in frame.schema.values()):
        raise ValueError(TAKES_CODES)


def _frame(table: Any) -> Any:
    if isinstance(table, np.ndarray | list) or hasattr(table, "tocsr"):
        return None
    return _narwhals().from_native(table, eager_only=True)


def _narwhals() -> Any:
    import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

    return nw


def _pandas() -> Any:
    return extras.require("pandas", "Giving named rows to the source library")
