"""Copies of the user's functions that can take stand-ins. The originals are not patched.

A copy has the same code, but sees its globals, its closure and `self` through `translated`. So
`pd.cut`, `isinstance` or `self.scaler_.transform` reach a handler when they are given a stand-in.
"""

import builtins
import copy
import enum
import inspect
import logging
import re
import sys
from collections import ChainMap, OrderedDict, defaultdict
from functools import cached_property, partial
from types import CellType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import HANDLERS
from treeport.importers.tracing.cells.builtins import (
    CONVERSIONS,
    TypeProxy,
    on_cells,
    over_rows,
    range_of,
)
from treeport.importers.tracing.cells.paths import Unseen
from treeport.importers.tracing.cells.scalars import Row, Scalar
from treeport.importers.tracing.clock import reads_clock
from treeport.importers.tracing.columns import Columns, leaves, of_constants
from treeport.importers.tracing.fitted import as_fitted
from treeport.importers.tracing.proxies import Proxy, is_library, real_of
from treeport.importers.tracing.standins import RowCount, StandIn, Statistic, invoke, unwrap, wrap
from treeport.importers.tracing.symbolic.refusals import (
    CLOCK,
    TRACED_MARK,
    CannotTraceError,
)
from treeport.importers.tracing.symbolic.trace import current

ESTIMATOR_METHODS = (
    *("transform", "predict", "predict_proba", "decision_function", "score_samples"),
    *("fit", "fit_transform", "fit_predict", "partial_fit", "_validate_data"),
)


class Translator:
    """Wraps objects for traced code. Each run of a step gets a new one, with fresh copies."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}

    def __call__(self, item: Any) -> Any:
        if item is None or isinstance(item, str | int | float | Proxy | np.generic):
            return item
        if id(item) not in self._done:
            self._done[id(item)] = item, item  # In case it contains itself.
            self._done[id(item)] = item, self._translated(item)
        return self._done[id(item)][1]

    def _translated(self, item: Any) -> Any:
        if type(item) in (list, tuple):
            return type(item)(map(self, item))
        if type(item) is dict:
            return {key: self(value) for key, value in item.items()}
        if type(item) in (defaultdict, OrderedDict):
            twin = copy.copy(item)
            twin.update(self(dict(item)))
            return twin
        if isinstance(item, ModuleType):
            return Module(item, self)
        if isinstance(item, np.ndarray | pd.Series | pd.DataFrame):
            return as_fitted(item)
        if isinstance(item, logging.Logger):
            return logging.Logger(item.name, logging.CRITICAL + 1)
        if isinstance(item, re.Pattern):
            return _Pattern(item, self)
        if item is np.datetime64:  # It can read the clock.
            return Class(item, self)
        if isinstance(item, type):
            is_plain = issubclass(item, BaseException | enum.Enum | np.generic | tuple)
            return (
                item if is_plain or item.__module__ in ("builtins", "typing") else Class(item, self)
            )
        if (
            inspect.isroutine(item)
            or isinstance(item, np.ufunc | np.vectorize | partial)
            or item is np.c_
        ):
            return self._callable(item)
        is_estimator = hasattr(type(item), "transform") or hasattr(type(item), "predict")
        is_data = is_library(type(item)) or isinstance(item, enum.Enum | tuple | dict | list | set)
        return Instance(item, self) if is_estimator or not is_data else item

    def _callable(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and not is_library(item):
            return self._function(item)
        if isinstance(item, MethodType) and isinstance(owner := self(item.__self__), Instance):
            return getattr(owner, item.__name__)
        if isinstance(item, partial):
            return partial(self(item.func), *self(item.args), **self(item.keywords))
        if hasattr(item, "cache_info") and not is_library(item.__wrapped__):
            return self(item.__wrapped__)
        return (Ufunc if isinstance(item, np.ufunc) else Function)(item, self)

    def _function(self, function: FunctionType) -> Any:
        if TRACED_MARK in function.__globals__:
            return function
        if id(names := function.__globals__) not in self._done:
            self._done[id(names)] = names, _Globals(names, self)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        twin = FunctionType(
            function.__code__, self._done[id(names)][1], function.__name__, None, cells
        )
        self._done[id(function)] = function, twin
        twin.__defaults__, twin.__kwdefaults__ = (
            self(function.__defaults__),
            self(function.__kwdefaults__),
        )
        for name, new, old in zip(
            function.__code__.co_freevars, cells, function.__closure__ or (), strict=True
        ):
            try:
                new.cell_contents = (
                    old.cell_contents if name == "__class__" else self(old.cell_contents)
                )
            except ValueError:  # The variable has no value yet.
                continue
        return twin


class _Globals(dict[str, Any]):
    def __init__(self, names: dict[str, Any], translate: Translator) -> None:
        def import_module(
            name: str, _: Any = None, __: Any = None, parts: Any = (), level: int = 0
        ) -> Any:
            module = builtins.__import__(name, names, None, parts, level)
            # C code imports through this too, and needs the module itself.
            return module if parts == [] else translate(module)

        super().__init__({TRACED_MARK: True, "__name__": names.get("__name__", "")})
        self["__builtins__"] = {**vars(builtins), "__import__": import_module}
        self._names, self._translate = names, translate

    def __missing__(self, name: str) -> Any:
        if name in self._names:
            return self._translate(self._names[name])
        if name in CONVERSIONS and current().explorer is not None:
            return CONVERSIONS[name]
        return _BUILTINS[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._names else super().get(name, default)


class Module(Proxy):
    def __init__(self, module: ModuleType, translate: Translator) -> None:
        self._real, self._translate = module, translate

    def __getattr__(self, name: str) -> Any:
        return self._translate(getattr(self._real, name))


class Function(Proxy):
    """A library's function."""

    def __init__(self, function: Any, translate: Translator) -> None:
        self._real, self._translate = function, translate

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __eq__(self, other: object) -> bool:
        return bool(self._real == real_of(other))

    def __hash__(self) -> int:
        return hash(self._real)

    def __getitem__(self, key: Any) -> Any:
        if not any(isinstance(part, StandIn) for part in leaves(key)):
            return self._real[real_of(key)]
        return invoke(self._real, self._real.__getitem__, (key,))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        function, given = self._real, list(leaves((args, kwargs)))
        if _is_about_types(function):
            return function(*real_of(args), **real_of(kwargs))
        if reads_clock(function, args, kwargs):
            return Statistic(function(*args, **kwargs), current().refusal("the time", CLOCK))
        if function is pd.Series and any(isinstance(part, Scalar | Unseen) for part in given):
            return (
                pd.Series(*args, **{**kwargs, "dtype": object})
                if not _is_collected(args)
                else invoke(function, function, args, kwargs)
            )
        if any(isinstance(part, Scalar | Unseen | Row) for part in given) and not _is_collected(
            args
        ):
            return on_cells(function, args, kwargs)
        if isinstance(function, np.vectorize) and any(isinstance(part, StandIn) for part in given):
            return invoke(
                "vectorized", function, (self._translate(function.pyfunc), function.otypes, *args)
            )
        if any(isinstance(part, StandIn) for part in given) or _is_collected(args):
            is_python = getattr(function, "__module__", None) in (
                "functools",
                "_functools",
                "copy",
                "_operator",
                "itertools",
            )
            return (
                function(*args, **kwargs) if is_python else invoke(function, function, args, kwargs)
            )
        if statistics := [part for part in given if isinstance(part, Statistic)]:
            return statistics[0]._derive(function, *args, **kwargs)
        return self._made(function(*real_of(args), **real_of(kwargs)))

    def _made(self, result: Any) -> Any:
        """Wrap a new frame or array of the batch's size, as code may put columns in it."""
        if isinstance(result, pd.DataFrame) and not len(result):
            result = result.reindex(range(current().row_count))
        if isinstance(result, np.ndarray) and self._real in (np.empty, np.empty_like):
            result = np.zeros_like(result)
        if isinstance(result, np.ndarray | pd.Series | pd.DataFrame):
            return wrap(of_constants(result) or as_fitted(result))
        return result if isinstance(result, list | dict) else self._translate(result)


class Ufunc(Function):
    """numpy finds a stand-in among a ufunc's operands, but not one inside a list."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = wrap(unwrap(args)) if _is_collected(args) else args
        return self._real(*given, **kwargs)

    def reduce(self, *args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(part, StandIn) for part in leaves(args)):
            return self._real.reduce(*args, **kwargs)
        return invoke("ufunc.reduce", np.ufunc.reduce, (self._real, *args), kwargs)


def _is_collected(args: Any) -> bool:
    """Whether some argument is a list that a loop over the rows has filled."""
    trace = current()
    if not trace.loops or trace.explorer is not None:
        return False
    return any(isinstance(part, Columns) for part in leaves(unwrap(args)))


def _is_about_types(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return name in ("issparse", "ndim", "result_type", "is_list_like") or name.endswith("_dtype")


class Class(Function, TypeProxy):
    def __getattr__(self, name: str) -> Any:
        found = getattr(self._real, name)
        if isinstance(found, MethodType) and not is_library(self._real):
            return partial(self._translate(found.__func__), self)
        return self._translate(found)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_library(self._real):
            return super().__call__(*args, **kwargs)
        return self._translate(self._real(*args, **kwargs))


class Instance(Proxy):
    """Wraps an estimator or a user's object. Assignments do not reach the original."""

    def __init__(self, real: Any, translate: Translator, after: type | None = None) -> None:
        vars(self).update(_real=real, _translate=translate, _after=after, _self=self)

    _translate: Translator
    _after: type | None
    """For `super()`: the class after which methods are looked for."""
    _self: "Instance"

    def __getattr__(self, name: str) -> Any:
        real, translate = self._real, self._translate
        classes = type(real).__mro__
        classes = classes[classes.index(self._after) + 1 :] if self._after else classes
        owner = next((kind for kind in classes if name in vars(kind)), None)
        if owner is None or (name in getattr(real, "__dict__", ()) and not self._after):
            return translate(getattr(real, name))
        if is_library(owner):
            if "fit" in name and name in ESTIMATOR_METHODS:
                real = vars(self)["_real"] = copy.deepcopy(real)
            found = getattr(super(self._after, real) if self._after else real, name)
            if name in ESTIMATOR_METHODS:
                return lambda *args, **kwargs: _on_estimator(real, found, name, args, kwargs)
            return Function(found, translate) if inspect.isroutine(found) else translate(found)
        found = vars(owner)[name]
        while inspect.isfunction(found) and is_library(found) and hasattr(found, "__wrapped__"):
            found = found.__wrapped__  # scikit-learn wraps `transform`, for `set_output`.
        if isinstance(found, property | cached_property):
            return translate(getattr(found, "fget", None) or found.func)(self._self)  # type: ignore[union-attr]
        if isinstance(found, FunctionType):
            return MethodType(translate(found), self._self)
        if isinstance(found, classmethod):
            return partial(translate(found.__func__), translate(type(real)))
        return translate(getattr(real, name))


for _name in ("call", "getitem", "iter", "contains"):
    setattr(
        Instance,
        f"__{_name}__",
        lambda self, *args, _name=_name, **kwargs: self.__getattr__(f"__{_name}__")(
            *args, **kwargs
        ),
    )


class _Pattern(Instance):
    """A compiled regular expression. It rejects stand-ins, and code often catches that error."""

    def _unwrap(self) -> Any:
        return self._real


def _on_estimator(estimator: Any, method: Any, name: str, args: Any, kwargs: Any) -> Any:
    given = list(leaves((args, kwargs)))
    if any(isinstance(part, Scalar | Unseen | GeneratorType) for part in given):
        raise CannotTraceError("it calls an estimator on one row at a time")
    if not any(isinstance(part, StandIn | Statistic) for part in given):
        return method(*real_of(args), **real_of(kwargs))
    result: Any = HANDLERS["estimator"].function(estimator, method, name, args, kwargs)
    return result


def for_cells(function: Any) -> Any:
    """Swap a builtin for the version that takes one row's stand-ins."""
    name = getattr(function, "__name__", "")
    return (
        (CONVERSIONS | _BUILTINS).get(name, function)
        if getattr(builtins, name, None) is function
        else function
    )


def _isinstance(item: Any, kinds: Any) -> bool:
    return isinstance(item._real if isinstance(item, Proxy) else item, real_of(kinds))


def _type(*args: Any) -> Any:
    found = type(*args) if len(args) > 1 or not isinstance(args[0], Proxy) else type(args[0]._real)
    frame = sys._getframe(1)
    if found in (int, float, str, bool):
        return frame.f_globals[found.__name__] if current().explorer is not None else found
    return frame.f_globals._translate(found)  # type: ignore[attr-defined]


def _super(*args: Any) -> Any:
    frame = sys._getframe(1)
    kind, own = args or (frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
    if not isinstance(own, Instance):
        return super(real_of(kind), real_of(own))
    parent = Instance(own._real, own._translate, real_of(kind))
    vars(parent)["_self"] = own
    return parent


def _len(item: Any) -> Any:
    if isinstance(item, StandIn):
        return item.shape[0]
    if isinstance(item, pd.RangeIndex) and len(item) == current().row_count:
        return RowCount(len(item))
    if isinstance(item, Statistic):
        return item._derive(len, item)
    return len(item._real) if isinstance(item, Instance) else len(item)


def _eval(source: Any, *namespaces: Any) -> Any:
    """Python's `eval` would miss the globals, as they are translated only when asked for."""
    frame = sys._getframe(1)
    own = frame.f_globals, ChainMap(frame.f_locals, frame.f_globals)
    return eval(source, *(namespaces or own))


_BUILTINS: dict[str, Any] = {
    "isinstance": _isinstance,
    "type": _type,
    "super": _super,
    "len": _len,
    "eval": _eval,
    "range": range_of,
    "print": lambda *_, **__: None,
    **{function.__name__: over_rows(function) for function in (min, max, sum, any, all, sorted)},
}
