"""Copies of fitted tables that a stand-in can index, as in `rates.loc[X.city]`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.cells.paths import Unseen
from treeport.importers.tracing.cells.scalars import Scalar
from treeport.importers.tracing.columns import leaves
from treeport.importers.tracing.standins import ColumnIndex, StandIn, invoke


def _looked_up(find: Callable[[Any], Any], key: Any, known: Any, columns: Any = ()) -> Any:
    """Trace a lookup in a table whose keys are `known`, and which may have `columns`."""
    column = key[0] if isinstance(key, tuple) and key else key
    if not isinstance(column, StandIn | ColumnIndex):
        return find(_on_this_path(key, known, columns))

    def run(own: Any, _: Any = None) -> Any:
        found = find((own, *key[1:]) if isinstance(key, tuple) else own)
        return np.asarray(found) if isinstance(found, np.ndarray) else found.reset_index(drop=True)

    if isinstance(column, ColumnIndex):
        return column._look_up(run, known)
    return invoke("look up", run, (column, set(known)))


def _on_this_path(key: Any, known: Any, columns: Any = ()) -> Any:
    """Replace the stand-ins for one row's values with real ones, which pandas can look up."""

    def real(part: Any, level: int) -> Any:
        if not isinstance(part, Scalar | Unseen):
            return part
        if level >= getattr(known, "nlevels", 1):
            return part._among(columns)
        return part._among(known.unique(level) if isinstance(known, pd.Index) else known)

    if type(key) is tuple:
        return tuple(real(part, level) for level, part in enumerate(key))
    return real(key, 0)


class _Locator:
    def __init__(self, locator: Any, table: Any) -> None:
        self._locator, self._axes = locator, table.axes

    def __getitem__(self, key: Any) -> Any:
        return _looked_up(self._locator.__getitem__, key, *self._axes)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._locator[key] = value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._locator, name)


class _Indexed:
    index: Any

    @property
    def loc(self) -> Any:
        return _Locator(super().loc, self)  # type: ignore[misc]

    @property
    def at(self) -> Any:
        return _Locator(super().at, self)  # type: ignore[misc]

    def reindex(self, *args: Any, **kwargs: Any) -> Any:
        reindex = super().reindex  # type: ignore[misc]
        if not (args and isinstance(args[0], StandIn | ColumnIndex)):
            return reindex(*args, **kwargs)
        return _looked_up(lambda key: reindex(key, **kwargs), args[0], self.index)


class FittedSeries(_Indexed, pd.Series):  # type: ignore[misc]
    def __getitem__(self, key: Any) -> Any:
        return _looked_up(super().__getitem__, key, self.index)

    def __contains__(self, key: Any) -> bool:
        return bool(super().__contains__(_on_this_path(key, self.index)))


class FittedFrame(_Indexed, pd.DataFrame):  # type: ignore[misc]
    _constructor_sliced = FittedSeries

    @property
    def _constructor(self) -> Any:
        return FittedFrame

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(_on_this_path(key, self.columns))

    def align(self, other: Any, join: str = "outer", **options: Any) -> Any:
        if not isinstance(other, StandIn):
            return super().align(other, join, **options)
        mirrored = {"left": "right", "right": "left"}.get(join, join)
        return other.align(self, mirrored, **options)[::-1]


class FittedArray(np.ndarray[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        if not any(isinstance(part, StandIn) for part in leaves(key)):
            return plain[key]
        return _looked_up(plain.__getitem__, key, range(-len(plain), len(plain)))

    def __contains__(self, item: Any) -> bool:
        # A list would find a NaN by its identity, and an array does not.
        return any(item == entry for entry in self.ravel().tolist())

    def searchsorted(self, *args: Any, **kwargs: Any) -> Any:
        return np.searchsorted(self.view(np.ndarray), *args, **kwargs)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(np.ndarray)[()]


class _FittedIndex(pd.Index):  # type: ignore[misc]
    def __contains__(self, key: Any) -> bool:
        return bool(super().__contains__(_on_this_path(key, self)))


class _FittedMultiIndex(pd.MultiIndex):  # type: ignore[misc]
    def __contains__(self, key: Any) -> bool:
        return bool(super().__contains__(_on_this_path(key, self)))


def _as_fitted_index(index: Any) -> Any:
    """An index of text needs no change, as it compares a stand-in with its keys."""
    own = index.copy()
    if type(own) is pd.MultiIndex:
        own.__class__ = _FittedMultiIndex
    elif type(own) is pd.Index and isinstance(own.dtype, np.dtype) and own.dtype.kind in "iuf":
        own.__class__ = _FittedIndex
    return own


def as_fitted(item: Any) -> Any:
    if type(item) is np.ndarray:
        return item.copy().view(FittedArray) if item.ndim else item
    kinds = {pd.Series: FittedSeries, pd.DataFrame: FittedFrame}
    if type(item) not in kinds:
        return item
    return kinds[type(item)](item.copy().set_axis(_as_fitted_index(item.index)))
