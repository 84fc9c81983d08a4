"""Elementwise operations: arithmetic, comparisons, masks and missing values."""

import math
import operator
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.columns import ABSENT, Columns, Mask, each, leaves
from treeport.importers.tracing.proxies import UFUNC_OF_OPERATOR
from treeport.importers.tracing.standins import PickedRows, RowCount, StandIn, unwrap, wrap
from treeport.importers.tracing.symbolic import arithmetic, casts, tables
from treeport.importers.tracing.symbolic.casts import chosen
from treeport.importers.tracing.symbolic.refusals import MOVES_ROWS, OTHER_ROWS, CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import (
    BOOL,
    Category,
    Number,
    Value,
    is_na,
    is_number,
    numpy_type,
)
from treeport.ir import Expr
from treeport.ir.expressions import call, equal, is_missing

_METHODS = {
    **{name: name for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")},
    **{name: name for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "subtract": "sub",
    "multiply": "mul",
    "div": "truediv",
    "divide": "truediv",
}
_ALONG_ROWS = (0, "index", "rows")


@handles("ufunc")
def _ufunc(
    result: Result, ufunc: np.ufunc, function: Any, *operands: Any, by_rows: bool = False
) -> list[Value]:
    if any(isinstance(operand, RowCount) for operand in operands):
        raise CannotTraceError(OTHER_ROWS)
    if ufunc.nout > 1:
        raise CannotTraceError("it gives two results")
    if isinstance(result.real, pd.Series | pd.DataFrame):
        # pandas treats numpy scalars as Python floats, so they do not widen float32.
        operands = tuple(o.item() if isinstance(o, np.floating) else o for o in operands)

    def make(dtype: Any, *own: Any) -> Value:
        aligned = [math.nan if operand is ABSENT else operand for operand in own]
        return arithmetic.ufunc(ufunc.__name__, function, aligned, dtype)

    return each(result, make, *operands, by_rows=by_rows)


@handles("ufunc with options", direct=True)
def _ufunc_with_options(
    ufunc: np.ufunc, *operands: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    """As in `np.divide(a, b, out=np.zeros_like(a), where=b != 0)`."""
    given = [wrap(o).astype(dtype) if dtype and isinstance(o, Columns) else o for o in operands]
    result = ufunc(*wrap(given))
    if out is None:
        if where is not True:
            raise CannotTraceError("where= without out= leaves some results undefined")
        return result
    [target] = out
    target.become(unwrap(np.where(wrap(where), result, wrap(target))))
    return target


@handles(*_METHODS, *(f"r{name}" for name in _METHODS))
def _operator_method(
    result: Result, own: Columns, other: Any, axis: Any = None, fill_value: Any = None
) -> list[Value]:
    name = _METHODS.get(result.name) or _METHODS[result.name[1:]]
    operands = [own, other] if result.name in _METHODS else [other, own]
    ufunc, function, by_rows = UFUNC_OF_OPERATOR[name], getattr(operator, name), axis in _ALONG_ROWS
    if fill_value is None:
        return _ufunc(result, ufunc, function, *operands, by_rows=by_rows)

    def make(dtype: Any, a: Any, b: Any) -> Value:
        missing = [tables.missing_test(tables.constant(side)) for side in (a, b)]
        filled = [
            chosen(is_absent & ~other_is_absent, fill_value, side, tables.constant(side).dtype)
            for side, is_absent, other_is_absent in zip((a, b), missing, missing[::-1], strict=True)
        ]
        return arithmetic.ufunc(ufunc.__name__, function, filled, dtype)

    return each(result, make, *operands, by_rows=by_rows)


@handles("abs")
def _abs(result: Result, own: Columns) -> list[Value]:
    return _ufunc(result, np.absolute, abs, own)


@handles(np.fix)
def _fix(result: Result, own: Columns) -> list[Value]:
    return _ufunc(result, np.trunc, np.trunc, own)


@handles("round", np.round, np.around)
def _round(result: Result, own: Columns, decimals: Any = 0, out: None = None) -> list[Value]:
    def make(dtype: Any, value: Value, places: Any) -> Value:
        is_rounded = places is not ABSENT and dtype.kind in "iuf"
        return arithmetic.rounded(value, int(places), dtype) if is_rounded else value

    return each(result, make, own, decimals)


@handles("clip", np.clip)
def _clip(
    result: Result,
    own: Columns,
    lower: Any = None,
    upper: Any = None,
    axis: Any = None,
    **ends: Any,
) -> list[Value]:
    lower = ends.get("min", ends.get("a_min", lower))
    upper = ends.get("max", ends.get("a_max", upper))

    def make(dtype: Any, value: Value, low: Any, high: Any) -> Value:
        for bound, name, beyond in ((low, "max", operator.lt), (high, "min", operator.gt)):
            if bound is None or bound is ABSENT or (own.is_pandas and is_na(bound)):
                continue
            x, end = (casts.in_column(side, dtype).number for side in (value, bound))
            # pandas ignores a missing bound, and keeps the sign of a zero.
            if own.is_pandas and (isinstance(bound, Value) or bound == 0):
                value = chosen(beyond(x, end), bound, value, dtype)
            else:
                value = number(call(name, x, end), dtype)
        return value

    return each(result, make, own, lower, upper, by_rows=axis in _ALONG_ROWS)


@handles("between", direct=True)
def _between(own: Columns, left: Any, right: Any, inclusive: str = "both") -> Any:
    x, low, high = wrap((own, left, right))
    above = x >= low if inclusive in ("both", "left") else x > low
    return above & (x <= high if inclusive in ("both", "right") else x < high)


@handles(np.isclose, direct=True)
def _is_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    x, y = wrap((a, b))
    is_close = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | (x == y)
    return is_close.to_numpy() if unwrap(is_close).is_pandas else is_close


@handles(np.isposinf, direct=True)
def _is_plus_infinity(x: Columns) -> Any:
    return wrap(x) == math.inf


@handles(np.isneginf, direct=True)
def _is_minus_infinity(x: Columns) -> Any:
    return wrap(x) == -math.inf


@handles(np.putmask, direct=True)
def _put_where(a: Columns, mask: Any, values: Any) -> None:
    if not isinstance(values, Columns) and np.ndim(values):
        raise CannotTraceError(OTHER_ROWS)
    a.become(unwrap(np.where(*wrap((mask, values, a)))))


@handles("isna", "isnull", pd.isna)
def _is_na(result: Result, own: Columns) -> list[Value]:
    return each(result, lambda _, value: number(tables.missing_test(value), BOOL), own)


@handles("notna", "notnull", pd.notna)
def _is_present(result: Result, own: Columns) -> list[Value]:
    return each(result, lambda _, value: number(~tables.missing_test(value), BOOL), own)


@handles("fillna", "combine_first")
def _fill(result: Result, own: Columns, value: Any) -> list[Value]:
    def make(dtype: Any, column: Value, fill: Any) -> Value:
        return (
            column if fill is ABSENT else chosen(tables.missing_test(column), fill, column, dtype)
        )

    return each(result, make, own, value)


@handles(np.nan_to_num)
def _nan_to_num(
    result: Result, own: Columns, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> list[Value]:
    def make(dtype: Any, value: Value) -> Value:
        x, largest = tables.as_number(value).number, float(np.finfo(np.result_type(dtype, 1.0)).max)
        value = chosen(equal(x, math.inf), largest if posinf is None else posinf, value, dtype)
        value = chosen(equal(x, -math.inf), -largest if neginf is None else neginf, value, dtype)
        return chosen(is_missing(x), nan, value, dtype)

    return each(result, make, own)


def truth_of(condition: Any) -> Expr:
    return tables.as_number(tables.constant(condition)).truth


def _choice(dtype: Any, condition: Any, if_true: Any, if_false: Any) -> Value:
    first, second = (math.nan if side is ABSENT else side for side in (if_true, if_false))
    return chosen(truth_of(condition), first, second, dtype)


@handles(np.where)
def _np_where(result: Result, condition: Any, *sides: Any) -> Any:
    if sides:
        return each(result, _choice, *map(_by_position, (condition, *sides)))
    if condition.real.ndim != 1 or condition.mask or condition.value.dtype != BOOL:
        raise CannotTraceError("it gives the positions of rows")
    mask = Mask(condition.value, current().refusal("np.where", MOVES_ROWS))
    return (PickedRows(np.arange(len(condition.real)), mask),)


def _by_position(operand: Any) -> Any:
    return operand.to_numpy() if isinstance(operand, pd.Series | pd.DataFrame) else operand


@handles("where", "mask")
def _where(
    result: Result, own: Columns, cond: Any, other: Any = math.nan, axis: Any = None
) -> list[Value]:
    cond, other = (unwrap(x(StandIn(own))) if callable(x) else x for x in (cond, other))
    sides = (own, other) if result.name == "where" else (other, own)
    return each(result, _choice, cond, *sides, by_rows=axis not in (1, "columns"))


@handles(np.select)
def _select(result: Result, condlist: Any, choicelist: Any, default: Any = 0) -> list[Value]:
    def make(dtype: Any, value: Any, *rest: Any) -> Value:
        pairs = zip(rest[: len(condlist)], rest[len(condlist) :], strict=True)
        for condition, choice in reversed(list(pairs)):
            value = _choice(dtype, condition, choice, value)
        return tables.constant(value)

    return each(result, make, default, *condlist, *choicelist)


@handles("case_when")
def _case_when(result: Result, own: Columns, caselist: Any) -> list[Value]:
    conditions, choices = zip(*caselist, strict=True)
    return _select(result, conditions, choices, own)


@handles("isin", np.isin)
def _is_in(result: Result, own: Columns, values: Any, invert: bool = False) -> list[Value]:
    if any(isinstance(part, Columns) for part in leaves(values)):
        raise CannotTraceError(OTHER_ROWS)

    def make(_: Any, value: Value, listed: Any) -> Value:
        constants = [] if listed is ABSENT else list(listed)
        if isinstance(value, Category):
            tables.mention(value, constants)
            is_in = partial(pd.Series.isin, values=constants)
            [value] = tables.tabulate(is_in, [value], {0: BOOL}, reads_values=False)
            return number(~truth_of(value), BOOL) if invert else value
        kept = constants if own.is_pandas else [c for c in constants if not is_na(c)]
        test = arithmetic.equals_any(value, kept)
        return number(~test if invert else test, BOOL)

    if own.is_frame and isinstance(values, Mapping):
        return each(result, make, own, values)
    return each(result, lambda dtype, value: make(dtype, value, values), own)


@handles("replace")
def _replace(
    result: Result, own: Columns, to_replace: Any = None, value: Any = ABSENT, regex: Any = False
) -> list[Value]:
    options = {"regex": regex} | ({} if value is ABSENT else {"value": value})
    if any(isinstance(part, Columns) for part in leaves((to_replace, value))):
        raise CannotTraceError("it replaces values with those of a column; use mask()")

    def make(dtype: Any, column: Value, label: Any) -> Value:
        pairs = _replacements(to_replace, value, label if own.is_frame else ABSENT)
        if isinstance(column, Number):
            pairs = [(old, new) for old, new in pairs if is_number(old) and regex is False]
            if all(is_number(new) for _, new in pairs):
                return _replace_numbers(column, pairs, dtype)
            column = tables.as_category(column, among=[old for old, _ in pairs])
        elif not pairs and regex in (False, True):
            return column
        tables.mention(column, [old for old, _ in pairs])

        def run(series: Any) -> Any:
            if own.is_frame:
                return series.to_frame(label).replace(to_replace, **options).iloc[:, 0]
            return series.replace(to_replace, **options)

        reads = regex is not False
        trims = reads and all(old in _BLANK_PATTERNS for old, _ in pairs)
        return tables.tabulate(run, [column], {0: dtype}, reads_values=reads, only_trims=trims)[0]

    return each(
        result, make, own, dict(zip(own.labels, own.labels, strict=True)) if own.is_frame else 0
    )


_BLANK_PATTERNS = (r"^\s*$", r"^\s+$")


def _replacements(old: Any, new: Any, label: Any) -> list[tuple[Any, Any]]:
    """The pairs that `replace` applies to a frame's column, or to a Series if `label` is ABSENT."""
    if isinstance(old, Mapping | pd.Series):
        pairs = list(old.items())
        if new is ABSENT and not any(isinstance(own, Mapping) for _, own in pairs):
            return pairs
        old = dict(pairs).get(label, ABSENT)
        if isinstance(old, Mapping):
            return list(old.items())
    if isinstance(new, Mapping | pd.Series):
        new = new.get(label, ABSENT)
    if old is ABSENT or new is ABSENT:
        return []
    olds = list(old) if pd.api.types.is_list_like(old) else [old]
    news = list(new) if pd.api.types.is_list_like(new) else [new] * len(olds)
    return list(zip(olds, news, strict=True))


def _replace_numbers(column: Number, pairs: list[tuple[Any, Any]], dtype: Any) -> Value:
    groups: dict[str, tuple[Any, list[Any]]] = {}
    for old, new in pairs:
        held = (
            numpy_type(column.dtype).type(old)
            if column.dtype.kind == "f" and not is_na(old)
            else old
        )
        groups.setdefault(repr(new), (new, []))[1].append(held)
    value: Value = column
    for new, olds in groups.values():
        value = chosen(arithmetic.equals_any(column, olds), new, value, dtype)
    return value


@handles(np.zeros_like, np.ones_like, np.full_like)
def _filled(result: Result, own: Columns, *_: Any, **__: Any) -> list[Value]:
    first = np.asarray(result.real).flat[0]
    return each(result, lambda dtype: tables.constant(first, dtype))


@handles(np.interp)
def _interpolate(result: Result, x: Columns, xp: Any, fp: Any) -> list[Value]:
    if not (np.diff(xp) > 0).all():
        raise CannotTraceError("its points repeat")

    def make(dtype: Any, value: Value) -> Value:
        return number(call("interpolate", tables.as_number(value).number, tables=[xp, fp]), dtype)

    return each(result, make, x)


@handles("scipy.boxcox", "scipy.yeojohnson")
def _power_transform(result: Result, x: Columns, lmbda: Any = None) -> list[Value]:
    if lmbda is None:
        raise CannotTraceError(OTHER_ROWS)

    def make(dtype: Any, value: Value) -> Value:
        real = partial(result.function, lmbda=lmbda)
        return arithmetic.power_transformed(value, result.name == "boxcox", lmbda, real, dtype)

    return each(result, make, x)


@handles(np.polyval, direct=True)
def _polynomial(coefficients: Any, x: Columns) -> Any:
    own = StandIn(x).to_numpy() if x.is_pandas else StandIn(x)
    return reduce(
        lambda value, term: value * own + term, np.asarray(coefficients), np.zeros_like(own)
    )


@handles("update", direct=True)
def _update(own: Columns, other: Any) -> None:
    table, new = wrap((own, other))
    if not own.is_frame:
        own.become(unwrap(new.fillna(table)))
        return
    for label in table.columns.intersection(new.columns):
        table[label] = new[label].fillna(table[label])
