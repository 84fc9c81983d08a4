"""Find the keys of the tables in which running code could be looking a value up.

A dict or a set tells a stand-in only that it was hashed, and not by which table.
"""

import datetime
import dis
import inspect
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.proxies import Operators, Proxy, is_library

_TABLE_BUILDERS = ("BUILD_MAP", "BUILD_CONST_KEY_MAP", "BUILD_SET", "MAP_ADD")
_PLAIN = (str, int, float, np.number, datetime.date)


def keys_nearby() -> list[Any]:
    """The keys of every table that the caller's variables and names lead to."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("treeport.", "pandas.")):
        frame = frame.f_back
    if frame is None:
        return []
    keys, names = list(_constant_keys(frame.f_code)), set(frame.f_code.co_names)
    pending = [*frame.f_locals.values(), *map(frame.f_globals.get, _global_names(frame.f_code))]
    seen: dict[int, Any] = {}
    while pending:
        if isinstance(item := pending.pop(), _PLAIN) or id(item) in seen:
            continue
        seen[id(item)] = item  # Holding the item keeps its id from being used again.
        if isinstance(item, pd.Series | pd.DataFrame):
            keys += [*item.index, *getattr(item, "columns", ())]
        elif isinstance(item, Mapping | set | frozenset | pd.Index):
            keys += item
        elif isinstance(item, FunctionType):
            keys += _constant_keys(item.__code__)
        pending += _parts(item, names)
    flat = [part for key in keys for part in (key if isinstance(key, tuple | frozenset) else [key])]
    return [key for key in flat if isinstance(key, _PLAIN)]


@lru_cache(maxsize=256)
def _constant_keys(code: CodeType) -> tuple[Any, ...]:
    builds_table = any(step.opname in _TABLE_BUILDERS for step in dis.get_instructions(code))
    return tuple(c for c in code.co_consts if builds_table or isinstance(c, frozenset))


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> frozenset[str]:
    return frozenset(
        own.argval for own in dis.get_instructions(code) if own.opname == "LOAD_GLOBAL"
    )


def _parts(item: Any, names: set[str]) -> Iterator[Any]:
    """What code that uses these names can get from an item."""
    if isinstance(item, Operators | pd.Series | pd.DataFrame | pd.Index):
        return
    if isinstance(item, Proxy):
        yield vars(item).get("_real")
    elif isinstance(item, Mapping | list | tuple):
        yield from item.values() if isinstance(item, Mapping) else item
    elif isinstance(item, FunctionType):
        if not is_library(item):
            names.update(item.__code__.co_names)
            yield from map(item.__globals__.get, _global_names(item.__code__))
            yield from inspect.getclosurevars(item).nonlocals.values()
    elif isinstance(item, property | partial | MethodType) or inspect.isbuiltin(item):
        yield from (getattr(item, name, None) for name in ("fget", "func", "args", "__self__"))
    elif hasattr(item, "__dict__"):
        yield from (inspect.getattr_static(item, name, None) for name in tuple(names))
        if "getattr" in names and not inspect.ismodule(item):
            yield from vars(item).values()
