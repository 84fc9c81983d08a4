"""Split a frame's column into its distinct values, and each row's position among them."""

import ctypes
from contextlib import suppress
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.tables.frames import as_column
from treeport.tables.table import Column

_MIN_VALUES, _MAX_VALUES = 64, 2**16 - 1
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def factorize(series: Any, name: str, library: ctypes.CDLL) -> tuple[Column, Array]:
    """Factorize a narwhals series. Values may repeat, and a missing one may be at -1."""
    # Arrow cannot pick values from some of its own layouts, such as string views.
    with suppress(NotImplementedError):
        if found := _distinct_values(series, name, library):
            return found
    return as_column(series, name), np.arange(len(series))


def _distinct_values(series: Any, name: str, library: ctypes.CDLL) -> tuple[Column, Array] | None:
    """None if reading every row is quicker or simpler than finding the distinct values."""
    import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

    native = series.to_native()
    if series.implementation.is_pandas_like():
        if found := _number_values(_pandas_keys(native.array), len(native), library):
            return as_column(list(native.array.take(found[0])), name), found[1]
        try:
            positions, distinct = native.factorize()
        except TypeError as error:
            raise InputError(f'Column "{name}" must hold single values: {error}.') from error
        return as_column(list(distinct), name), positions
    if series.dtype.is_nested() or series.dtype == nw.Object:
        return None
    if found := _number_values(native, len(series), library):
        return as_column(series[found[0].tolist()].to_list(), name), found[1]
    if series.dtype.is_numeric() or not (values := series.drop_nulls().unique().to_list()):
        return None
    positions = series.replace_strict(values, list(range(len(values))), default=-1)
    return as_column(values, name), positions.to_numpy()


def _pandas_keys(array: Any) -> Any:
    """A zero-copy view whose bytes are equal only where the values are, or None."""
    import pandas as pd  # Imported late because it is optional.

    if isinstance(array, pd.Categorical):
        return array.codes
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return array.__arrow_array__()
    # An object array holds addresses, and most readers reuse one object for equal texts.
    return np.asarray(array) if isinstance(array, pd.arrays.NumpyExtensionArray) else None


def _number_values(keys: Any, row_count: int, library: ctypes.CDLL) -> tuple[Array, Array] | None:
    """The first row of each value, and each row's position. None if the C code cannot tell."""
    function = getattr(library, "treeport_factorize", None)  # Older pickles lack it.
    if function is None:
        return None
    if isinstance(keys, np.ndarray):
        owner = np.ascontiguousarray(keys)
        address, width = owner.ctypes.data, owner.itemsize
    elif hasattr(keys, "__arrow_c_stream__"):
        owner = keys.__arrow_c_stream__()
        address, width = _pointer_in(owner, b"arrow_array_stream"), 0
    else:
        return None
    pointer, size = ctypes.c_void_p, ctypes.c_int64
    function.argtypes, function.restype = [pointer, size, size, pointer, pointer, size], size
    # Each listed value costs a lookup in Python, so listing most of the rows would gain nothing.
    max_values = min(_MIN_VALUES + row_count // 16, _MAX_VALUES)
    positions, first_rows = np.empty(row_count, np.uint16), np.empty(max_values, np.int64)
    count = function(
        address, width, row_count, positions.ctypes.data, first_rows.ctypes.data, max_values
    )
    return None if count < 0 else (first_rows[:count], positions)
