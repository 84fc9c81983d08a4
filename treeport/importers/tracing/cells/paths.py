"""Symbolic execution of code that gets one row at a time, as in `apply`.

The code runs once for each path. An `if` on a number forks the path. Text is passed as real
strings, so reading a text value forks it too, once for each value.
"""

import dis
import inspect
import math
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treeport.errors import TreeportError
from treeport.importers.tracing.cells.nearby import keys_nearby
from treeport.importers.tracing.columns import refused
from treeport.importers.tracing.proxies import Proxy
from treeport.importers.tracing.standins import Statistic
from treeport.importers.tracing.symbolic import tables
from treeport.importers.tracing.symbolic.refusals import (
    OUTSIDE_LOOP,
    TRACED_MARK,
    CannotTraceError,
    Place,
    Refusal,
)
from treeport.importers.tracing.symbolic.trace import current, node
from treeport.importers.tracing.symbolic.values import (
    FLOAT64,
    OBJECT,
    Category,
    Doubt,
    Key,
    Number,
    Refused,
    Value,
    is_na,
    is_number,
    objects,
)
from treeport.ir import Const, Expr

MAX_PATHS = 20_000
_MAX_CHOICES = 250
_HANDLER = dis.opmap["PUSH_EXC_INFO"]
_FAILED: Any = object()
"""The result of a path on which the source raises an error, so that any answer will do."""


class NeedsRefusedError(BaseException):
    def __init__(self, value: Refused) -> None:
        self.value = value


class Cell(Proxy):
    """Base class of the stand-ins for one number in one row."""

    _value: Number


class Cells(Proxy):
    """Base class of the stand-ins for one row."""

    _cells: dict[Any, Any]


class _Choice(NamedTuple):
    subject: Expr | Key
    options: Sequence[int]
    position: int


class Explorer:
    """Takes each path in turn, depth first, and merges their results."""

    def __init__(self, *, skips_edge_cases: bool = False) -> None:
        self.paths: list[list[_Choice]] = []
        self.doubts: set[Doubt] = set()
        self._script: list[int] = []
        self._path: list[_Choice] = []
        self._chosen: dict[Expr, int] = {}
        self.skips_edge_cases = skips_edge_cases
        self.met_missing = self.may_raise = False
        self.met_unseen: list[Unseen] = []

    def start(self, repeat: int | None = None) -> None:
        """Begin the next path, or repeat an earlier one."""
        if repeat is not None:
            self._script = [choice.position for choice in self.paths[repeat]]
        self._path, self._chosen, self.met_missing, self.met_unseen = [], {}, False, []

    def finish(self) -> bool:
        """End a path, and say whether another is left."""
        self.paths.append(self._path)
        for depth in reversed(range(len(self._path))):
            if self._path[depth].position + 1 < len(self._path[depth].options):
                self._script = [choice.position for choice in self._path[: depth + 1]]
                self._script[-1] += 1
                return True
        return False

    def _choose(self, subject: Expr | Key, options: Callable[[], Sequence[int]]) -> int:
        identity = subject.code if isinstance(subject, Key) else subject
        if identity not in self._chosen:
            if (depth := len(self._path)) == _MAX_CHOICES:
                raise CannotTraceError(f"it makes more than {_MAX_CHOICES} tests in a row")
            position = self._script[depth] if depth < len(self._script) else 0
            self._path.append(choice := _Choice(subject, options(), position))
            self._chosen[identity] = choice.options[position]
        return self._chosen[identity]

    def decide(self, test: Expr) -> bool:
        test = node(test)
        return bool(test.value if isinstance(test, Const) else self._choose(test, lambda: (1, 0)))

    def entry_of(self, value: Category) -> Any:
        """The real object that a column holds on this path."""
        self.doubts |= value.doubts
        key = value.key
        if isinstance(key.code, Const):
            return value.table[0]

        def options() -> Sequence[int]:
            if self.skips_edge_cases and key.vocabulary:
                self.doubts.add(Doubt(node(~(key.code >= 0)), key.vocabulary))
                return range(key.size)
            return range(key.size + 2) if key.vocabulary else [*range(key.size), key.size + 1]

        entry = value.table[slot := self._choose(key, options)]
        self.met_missing |= is_na(entry)
        for vocabulary in value.unseen:
            if tables.holds_unseen(value.table[slot : slot + 1], vocabulary)[0]:
                self.met_unseen.append(Unseen(value, entry))
                return self.met_unseen[-1]
        return entry

    def merged(self, results: Sequence[Any]) -> Value:
        """Merge the results of all paths into one value."""
        unseen = frozenset().union(*(r._column.unseen for r in results if isinstance(r, Unseen)))
        plains = [plain(result) for result in results]
        value = tables.constant(self._merged(list(zip(self.paths, plains, strict=True)), 0))
        if isinstance(value, Category):
            value = replace(value, unseen=value.unseen | unseen)
            is_text = any(not is_number(entry) for entry in value.table)
            value = value if is_text else _as_number(value)
        return replace(value, doubts=value.doubts | self.doubts)

    def _merged(self, paths: list[tuple[list[_Choice], Any]], depth: int) -> Any:
        path, result = paths[0]
        if len(path) == depth:
            return result
        groups: dict[int, list[tuple[list[_Choice], Any]]] = {}
        for entry in paths:
            choice = entry[0][depth]
            groups.setdefault(choice.options[choice.position], []).append(entry)
        results = {option: self._merged(group, depth + 1) for option, group in groups.items()}
        results = {option: own for option, own in results.items() if own is not _FAILED}
        if len(results) <= 1:
            return next(iter(results.values()), _FAILED if depth else math.nan)
        subject = path[depth].subject
        if isinstance(subject, Key):
            return _by_slot(subject, results)
        return tables.choose(subject, results[1], results[0])


def _as_number(value: Category) -> Number:
    present = [entry for entry in value.table if not is_na(entry)]
    dtype = pd.Series(present).dtype if present else FLOAT64
    return replace(tables.as_number(value), dtype=dtype)


def _by_slot(key: Key, results: dict[int, Any]) -> Value:
    constants = {slot: own for slot, own in results.items() if not isinstance(own, Value)}
    table = objects([constants.get(slot, math.nan) for slot in range(key.size + 2)])
    slots: dict[object, tuple[Value, list[int]]] = {}
    for slot, own in results.items():
        if isinstance(own, Value):
            identity: object = own.expr if isinstance(own, Number) else own
            if isinstance(own, Category):
                identity = (own.key.code, repr(own.table.tolist()))
            slots.setdefault(identity, (own, []))[1].append(slot)
    value: Value = Category(key, table, dtype=OBJECT)
    if slots and not constants:
        value = slots.popitem()[1][0]
    elif isinstance(value, Category) and all(map(is_number, table)):
        value = _as_number(value)
    for own, chosen in slots.values():
        value = tables.choose(
            tables.in_slots(key, np.isin(range(key.size + 2), chosen)), own, value
        )
    return value


def plain(result: Any) -> Any:
    if isinstance(result, Statistic):
        return refused("", result._refusal)
    if isinstance(result, Cell):
        return result._value
    if isinstance(result, Unseen):
        return result._real
    if isinstance(result, np.ndarray) and result.ndim == 0:
        return result.item()
    if isinstance(result, list | tuple | dict | set) and any(isinstance(r, Proxy) for r in result):
        raise CannotTraceError("it puts a collection in each cell")
    return result


def explorer() -> Explorer:
    if (found := current().explorer) is None:
        raise current().stop(current().refusal("a row's value", OUTSIDE_LOOP))
    assert isinstance(found, Explorer)
    return found


def catches_errors() -> bool:
    """Whether the running traced code has a `try`, so that raising an error is one of its paths.

    If a loop turns out to let such an error pass, it is run again without them.
    """
    own, frame = explorer(), inspect.currentframe()
    while frame is not None and not own.skips_edge_cases:
        if TRACED_MARK in frame.f_globals and _HANDLER in frame.f_code.co_code[::2]:
            own.may_raise = True
            return True
        frame = frame.f_back
    return False


def explore(run: Callable[[], Any]) -> dict[Any, Value] | Value:
    """Trace every path through `run`. The result has a value per label if `run` returns a row."""
    trace = current()
    outer, trace.explorer = trace.explorer, (own := Explorer())
    try:
        results = [_one_path(own, run)]
        while own.finish():
            if len(results) == MAX_PATHS:
                raise CannotTraceError(f"it has more than {MAX_PATHS:,} paths")
            results.append(_one_path(own, run))
        return merged_parts(own, results)
    except NeedsRefusedError as error:
        return error.value
    except CannotTraceError as error:
        place = Place.of(error) or Place.here()
        return refused("", Refusal(trace.step, place, "the function", error.reason))
    finally:
        trace.explorer = outer


def merged_parts(own: Explorer, results: Sequence[Any]) -> dict[Any, Value] | Value:
    rows = [result for result in results if result is not _FAILED]
    if not rows or not all(isinstance(row, Parts) for row in rows):
        return own.merged(results)
    labels = dict.fromkeys(label for row in rows for label in row)
    return {
        label: own.merged([r if r is _FAILED else r.get(label, math.nan) for r in results])
        for label in labels
    }


class Parts(dict[Any, Any]):
    """A result with several columns."""


def as_parts(result: Any, *, from_any: bool) -> Any:
    """Spread a Series over columns. With `from_any`, spread a list, a tuple or a dict too."""
    if isinstance(result, Cells):
        return Parts(result._cells)
    if isinstance(result, pd.Series) or (from_any and isinstance(result, Mapping)):
        return Parts(result.items())
    is_sequence = (
        isinstance(result, list | tuple) or np.ndim(result) == 1
        if not isinstance(result, Proxy)
        else False
    )
    return Parts(enumerate(result)) if from_any and is_sequence else result


def _real_code_raises(error: Exception) -> bool:
    """Whether the real code raises this error too, as opposed to a library that met a stand-in."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return TRACED_MARK in frame.f_globals or isinstance(
        error, ArithmeticError | LookupError | ValueError
    )


def _one_path(own: Explorer, run: Callable[[], Any]) -> Any:
    own.start()
    try:
        result = run()
    except (TreeportError, CannotTraceError):
        raise
    except (TypeError, AttributeError) as error:
        # Missing and unseen values raise these for real. Otherwise the code rejected a stand-in.
        if not (own.met_missing or own.met_unseen):
            raise CannotTraceError(str(error)).with_traceback(error.__traceback__) from None
        for unseen in own.met_unseen * (not own.met_missing):
            unseen._read()
        return _FAILED
    except Exception as error:
        if not (own.met_missing or own.met_unseen or _real_code_raises(error)):
            reason = f"{type(error).__name__}: {error}"
            raise CannotTraceError(reason).with_traceback(error.__traceback__) from None
        return _FAILED
    return result


class Unseen(Proxy):
    """Stands for any unseen value. Code may test it for equality, and pass it on."""

    def __init__(self, column: Category, marker: Any) -> None:
        self._column, self._real = column, marker

    def _read(self) -> Any:
        """Return the placeholder, and record that the result is unknown for unseen values."""
        explorer().doubts |= tables.doubts_on_reading(self._column)
        return self._real

    _unwrap = _read

    def _among(self, keys: Iterable[Any]) -> Any:
        """Return the placeholder, for a lookup among these keys."""
        tables.mention(self._column, keys)
        return self._real

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Unseen) and other._column.unseen != self._column.unseen:
            return bool(self._read() == other._read())
        tables.mention(self._column, [other])
        return isinstance(other, Unseen)

    def __hash__(self) -> int:
        if keys := keys_nearby():
            tables.mention(self._column, keys)
        else:  # The table is out of sight, so it may hold any value.
            self._read()
        return 0

    def __float__(self) -> float:
        return float(self._read())

    def __bool__(self) -> bool:
        tables.mention(self._column, ["", 0])
        return True

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._read(), name)


_READING_METHODS = (
    *("str", "format", "len", "getitem", "contains", "lt", "le", "gt", "ge"),
    *("add", "sub", "mul", "truediv", "floordiv", "mod"),
)
for _name in _READING_METHODS:
    setattr(
        Unseen,
        f"__{_name}__",
        lambda self, *args, _name=_name: getattr(self._read(), f"__{_name}__")(*args),
    )
