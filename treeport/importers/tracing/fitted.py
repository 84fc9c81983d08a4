"""Copies of fitted tables that a stand-in can index, as in `rates.loc[X.city]`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.columns import leaves
from treeport.importers.tracing.standins import StandIn, invoke


def _looked_up(find: Callable[[Any], Any], key: Any, known: Any) -> Any:
    """Trace a lookup in a table whose keys are `known`."""
    column = key[0] if isinstance(key, tuple) and key else key
    if not isinstance(column, StandIn):
        return find(key)

    def run(own: Any, _: Any) -> Any:
        found = find((own, *key[1:]) if isinstance(key, tuple) else own)
        return np.asarray(found) if isinstance(found, np.ndarray) else found.reset_index(drop=True)

    return invoke("look up", run, (column, set(known)))


class _Locator:
    def __init__(self, locator: Any, index: Any) -> None:
        self._locator, self._index = locator, index

    def __getitem__(self, key: Any) -> Any:
        return _looked_up(self._locator.__getitem__, key, self._index)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._locator[key] = value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._locator, name)


class _Indexed:
    index: Any

    @property
    def loc(self) -> Any:
        return _Locator(super().loc, self.index)  # type: ignore[misc]

    def reindex(self, *args: Any, **kwargs: Any) -> Any:
        reindex = super().reindex  # type: ignore[misc]
        if not (args and isinstance(args[0], StandIn)):
            return reindex(*args, **kwargs)
        return _looked_up(lambda key: reindex(key, **kwargs), args[0], self.index)


class FittedSeries(_Indexed, pd.Series):  # type: ignore[misc]
    def __getitem__(self, key: Any) -> Any:
        return _looked_up(super().__getitem__, key, self.index)


class FittedFrame(_Indexed, pd.DataFrame):  # type: ignore[misc]
    _constructor_sliced = FittedSeries

    @property
    def _constructor(self) -> Any:
        return FittedFrame


class FittedArray(np.ndarray[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        if not any(isinstance(part, StandIn) for part in leaves(key)):
            return plain[key]
        return _looked_up(plain.__getitem__, key, range(-len(plain), len(plain)))

    def __contains__(self, item: Any) -> bool:
        return item in self.ravel().tolist()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(np.ndarray)[()]


def as_fitted(item: Any) -> Any:
    if type(item) is np.ndarray:
        return item.copy().view(FittedArray) if item.ndim else item
    kinds = {pd.Series: FittedSeries, pd.DataFrame: FittedFrame}
    return kinds[type(item)](item.copy()) if type(item) in kinds else item
