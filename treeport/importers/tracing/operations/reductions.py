"""Sums, means and the like. Along a row they are traced, and down a column they are statistics."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.cells.scalars import REDUCTIONS
from treeport.importers.tracing.columns import Columns, dtypes_of, real_columns, row_axis_of
from treeport.importers.tracing.standins import StandIn, Statistic, unwrap
from treeport.importers.tracing.symbolic import arithmetic, casts, tables
from treeport.importers.tracing.symbolic.comparison import exact_or_rounded
from treeport.importers.tracing.symbolic.refusals import OTHER_ROWS, CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, node, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT32,
    FLOAT64,
    INT64,
    Category,
    Number,
    Refused,
    Value,
    holds_numbers,
    numpy_type,
    objects,
)
from treeport.ir import Expr, expansions
from treeport.ir.expressions import as_expr, call, equal, is_missing, total, where

_NUMPY = {
    getattr(np, spelling): name
    for name in REDUCTIONS
    for spelling in (name, f"nan{name}", f"a{name}")
    if hasattr(np, spelling)
}
_OF_UFUNC = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_ALSO_OF_TEXT = ("sum", "min", "max", "nunique")
_MAX_TERMS_IN_ORDER = 7
"""Above this, numpy's order of addition depends on the array's memory layout."""
_MAX_RANKED = 40


class _Row:
    """One row's numbers, in the type in which they are reduced."""

    def __init__(self, values: Sequence[Value], dtype: Any, *, skips_missing: bool) -> None:
        self.dtype, self.skips_missing = dtype, skips_missing
        self.xs = [casts.in_type(tables.as_number(value), dtype) for value in values]
        pairs = zip(values, self.xs, strict=True)
        self.missing = [
            node(is_missing(x) if skips_missing and not _is_boolean(value) else False)
            for value, x in pairs
        ]
        self.count = total(call("number", ~is_absent) for is_absent in self.missing)

    def filled(self, fill: float, xs: Sequence[Expr] | None = None) -> list[Expr]:
        return [
            where(is_absent, fill, x)
            for is_absent, x in zip(self.missing, xs or self.xs, strict=True)
        ]

    def rounded(self, value: Expr) -> Expr:
        return call("round32", value) if self.dtype == FLOAT32 else value

    def add(self, terms: Sequence[Expr]) -> Expr:
        are_whole = all(current().graph.span(node(term)).is_whole for term in terms)
        if len(terms) > _MAX_TERMS_IN_ORDER and not are_whole:
            return arithmetic.dot(terms, np.ones(len(terms)), self.dtype)
        return reduce(lambda a, b: self.rounded(a + b), terms)

    def _with_at_least(self, min_count: int, value: Expr) -> Expr:
        return where(self.count < min_count, math.nan, value) if min_count else value

    def sum(self, min_count: int = 0) -> Expr:
        return self._with_at_least(min_count, self.add(self.filled(0)))

    def prod(self, min_count: int = 0) -> Expr:
        product = reduce(lambda a, b: self.rounded(a * b), self.filled(1))
        return self._with_at_least(min_count, product)

    def mean(self) -> Expr:
        return self.rounded(self.sum() / self.count)

    def var(self, ddof: int) -> Expr:
        mean = self.mean()
        deviations = [self.rounded(mean - x) for x in self.xs]
        squares = self.add(self.filled(0, [self.rounded(d * d) for d in deviations]))
        return where(self.count <= ddof, math.nan, self.rounded(squares / (self.count - ddof)))

    def std(self, ddof: int) -> Expr:
        return self.rounded(call("sqrt", self.var(ddof)))

    def max(self) -> Expr:
        return where(equal(self.count, 0), math.nan, call("max", *self.filled(-math.inf)))

    def min(self) -> Expr:
        return where(equal(self.count, 0), math.nan, call("min", *self.filled(math.inf)))

    def argmax(self, sign: float = 1) -> Expr:
        xs = self.filled(-math.inf, [x if sign > 0 else -x for x in self.xs])
        position: Expr = call("argmax", *xs)
        for k in reversed(range(len(xs) * (not self.skips_missing))):  # numpy gives the first NaN.
            position = where(is_missing(xs[k]), k, position)
        return where(equal(self.count, 0), math.nan, position)

    def median(self) -> Expr:
        if len(self.xs) > _MAX_RANKED:
            raise CannotTraceError(f"it ranks more than {_MAX_RANKED} columns")
        xs = self.filled(math.inf)
        ranks, halves = expansions.ranks(xs), ((self.count - 1) / 2, self.count / 2)
        low, high = (expansions.at_rank(call("floor", half), ranks, xs) for half in halves)
        return where(is_missing(self.max()), math.nan, self.rounded(low + high) / 2)

    def nunique(self) -> Expr:
        def is_new(k: int) -> Expr:
            return reduce(
                operator.and_, (~equal(x, self.xs[k]) for x in self.xs[:k]), ~self.missing[k]
            )

        return total(call("number", is_new(k)) for k in range(len(self.xs)))


def _is_boolean(value: Value) -> bool:
    return bool(value.dtype == np.dtype(bool))


def _is_text(value: Value) -> bool:
    return isinstance(value, Category) and any(isinstance(entry, str) for entry in value.table[:-2])


def _across(own: Any, axis: Any) -> list[list[Value]] | None:
    """The values that make each column of the result, or None if the axis runs down the rows."""
    if isinstance(own, list | tuple):
        return [[part.value for part in own]] if axis == 0 else None
    if axis in (None, "index", "rows"):
        return None
    if (axis := 1 if axis == "columns" else axis % own.real.ndim) == own.row_axis:
        return None
    if own.real.ndim == 2:
        return [own.values]
    groups: list[list[Value]] = (
        np.moveaxis(own.cells, axis, -1).reshape(-1, own.real.shape[axis]).tolist()
    )
    return groups


def _of_groups(
    result: Result, groups: list[list[Value]], make: Callable[[list[Value]], Value]
) -> list[Value]:
    columns = real_columns(result.real, row_axis_of(result.real) or 0)
    return [
        exact_or_rounded(tables.derived(values, partial(make, values)), column)
        for values, column in zip(groups, columns, strict=True)
    ]


@handles(*REDUCTIONS, *_NUMPY, "product", np.count_nonzero)
def _reduce(result: Result, own: Any, axis: Any = None, **options: Any) -> Any:
    name = _NUMPY.get(result.function, result.name).replace("product", "prod")
    if (groups := _across(own, axis)) is None:
        return _of_some_row(result, name, own)
    # numpy's functions leave a frame to its own method.
    is_pandas = isinstance(own, Columns) and own.is_pandas and isinstance(result.real, pd.Series)
    if options.pop("numeric_only", False):
        groups = [[value for value in groups[0] if value.dtype.kind in "biuf"]]
    if is_pandas and name in _ALSO_OF_TEXT and any(map(_is_text, groups[0])):

        def run(*columns: Any) -> Any:
            return getattr(pd.concat(columns, axis=1), name)(axis=1, **options)

        return tables.tabulate(run, groups[0], {0: result.real.dtype})
    skips_missing = options.pop("skipna", is_pandas or result.name.startswith("nan"))
    options.pop("keepdims", None)
    if name in ("std", "var"):
        options.setdefault("ddof", int(is_pandas and result.function not in _NUMPY))
    if name in ("idxmin", "idxmax"):
        options["labels"] = own.labels
    dtype = result.real.dtype
    return _of_groups(
        result, groups, lambda own: _reduced(name, own, dtype, skips_missing, options)
    )


def _reduced(
    name: str, values: list[Value], dtype: Any, skips_missing: bool, options: Any
) -> Value:
    if not values:
        return tables.constant(
            {"sum": 0, "count": 0, "prod": 1, "any": 0, "all": 1}.get(name), dtype
        )
    if name == "count":
        return number(total(call("number", ~tables.missing_test(value)) for value in values), dtype)
    if not all(holds_numbers(value.dtype) or isinstance(value, Number) for value in values):
        values = [casts.as_numeric(value) for value in values]
    if name in ("any", "all", "count_nonzero"):
        return number(_truths(name, values, skips_missing), dtype)
    row = _Row(values, FLOAT32 if dtype == FLOAT32 else FLOAT64, skips_missing=skips_missing)
    if name.endswith(("argmin", "argmax", "idxmin", "idxmax")):
        position = row.argmax(1 if name.endswith("max") else -1)
        if "labels" not in options:
            return number(position, INT64)
        labels = objects([*options["labels"], math.nan, math.nan])
        return tables.from_table(tables.new_key(position, len(values)), labels, dtype)
    reduction: Callable[..., Expr] = getattr(row, name)
    return number(reduction(**options), dtype if holds_numbers(dtype) else FLOAT64)


def _truths(name: str, values: list[Value], skips_missing: bool) -> Expr:
    truths = [tables.as_number(value).truth for value in values]
    if name == "count_nonzero":
        return total(call("number", truth) for truth in truths)
    if name == "any" and skips_missing:
        truths = [truth & ~tables.missing_test(v) for truth, v in zip(truths, values, strict=True)]
    return reduce(operator.or_ if name == "any" else operator.and_, truths)


def _of_some_row(result: Result, name: str, own: Any) -> Statistic:
    """Trace a test such as `mask.any()`, and assume that some row passes it."""
    is_question = name in ("any", "all", "sum", "count_nonzero") and isinstance(own, Columns)
    if not (is_question and all(dtype.kind == "b" for dtype in dtypes_of(own.real, own.row_axis))):
        raise CannotTraceError(OTHER_ROWS)
    truths = [tables.as_number(v).truth for v in own.values if not isinstance(v, Refused)]
    tests = [~truth if name == "all" else truth for truth in truths]
    about = reduce(operator.or_, tests, as_expr(False))
    about = about & own.mask.test.truth if own.mask else about
    real = result.real & False if name == "all" else result.real | True
    return Statistic(real, current().refusal(name, OTHER_ROWS), node(about))


@handles("ufunc.reduce")
def _ufunc_reduce(result: Result, ufunc: np.ufunc, own: Any, axis: Any = 0) -> Any:
    names = _OF_UFUNC | {"logical_or": "any", "logical_and": "all"}
    if ufunc.__name__ not in names:
        raise CannotTraceError()
    return _reduce(result._replace(name=names[ufunc.__name__]), own, axis, skipna=False)


@handles(np.linalg.norm)
def _norm(
    result: Result, x: Columns, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Any:
    if (groups := _across(x, axis)) is None:
        raise CannotTraceError(OTHER_ROWS)
    dtype, order = result.real.dtype, 2 if ord is None else ord
    return _of_groups(result, groups, lambda values: number(norm(values, order, dtype), dtype))


def norm(values: Sequence[Value], order: float, dtype: Any) -> Expr:
    row = _Row(values, numpy_type(dtype), skips_missing=False)
    if order == 2:
        return row.rounded(call("sqrt", row.add([row.rounded(x * x) for x in row.xs])))
    if order not in (1, math.inf):
        raise CannotTraceError("its norm is not of order 1, 2 or infinity")
    sizes: list[Expr] = [abs(x) for x in row.xs]
    return row.add(sizes) if order == 1 else call("max", *sizes)


@handles(np.average)
def _average(result: Result, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return _reduce(result._replace(name="mean"), a, axis)
    if (groups := _across(a, axis)) is None:
        raise CannotTraceError(OTHER_ROWS)
    if isinstance(weights, Columns):
        raise CannotTraceError("its weights are columns")
    shares, dtype = np.c_[weights] / np.sum(weights), result.real.dtype
    return [arithmetic.linear(values, shares, [0], dtype)[0] for values in groups]


@handles(np.matmul, np.dot, "dot")
def _product(result: Result, own: Any, weights: Any) -> list[Value]:
    if not isinstance(own, Columns) or isinstance(weights, Columns) or _across(own, -1) is None:
        raise CannotTraceError(OTHER_ROWS)
    if own.is_frame and isinstance(weights, pd.Series | pd.DataFrame):
        weights = weights.loc[own.labels]
    matrix = np.reshape(np.asarray(weights, dtype=np.float64), (len(own.values), -1))
    return arithmetic.linear(
        own.values, matrix, np.zeros(matrix.shape[1]), dtypes_of(result.real)[0]
    )


@handles("diff", "cumsum", "cummax", "cummin", "ffill", "bfill")
def _running(result: Result, own: Columns, axis: Any = 0) -> list[Value]:
    """Trace a call along the row, in which each column depends on its neighbour."""
    if not own.is_frame or _across(own, axis) is None:
        raise CannotTraceError(OTHER_ROWS)
    order = -1 if result.name == "bfill" else 1
    columns = [column for _, column in StandIn(own).items()][::order]
    if result.name == "diff":
        found = [columns[0] * math.nan, *(b - a for a, b in pairwise(columns))]
    elif result.name.endswith("fill"):
        found = list(accumulate(columns, lambda last, column: column.fillna(last)))
    elif result.name == "cumsum":
        totals = accumulate(column.fillna(0) for column in columns)
        found = [
            so_far.where(column.notna()) for so_far, column in zip(totals, columns, strict=True)
        ]
    else:
        extremes = accumulate(columns, np.fmax if result.name == "cummax" else np.fmin)
        found = [
            so_far.where(column.notna()) for so_far, column in zip(extremes, columns, strict=True)
        ]
    return [unwrap(column).value for column in found[::order]]


@handles(np.diff, np.cumsum, np.ptp)
def _running_in_numpy(result: Result, own: Columns, *, axis: Any = None) -> list[Value]:
    axis = -1 if axis is None and result.name == "diff" else axis
    if _across(own, axis) is None:
        raise CannotTraceError(OTHER_ROWS)
    if own.real.ndim != 2 or own.row_axis:
        raise CannotTraceError("it needs a matrix with one row for each of the batch")
    matrix = StandIn(own).to_numpy() if own.is_frame else StandIn(own)
    columns = list(matrix.T)
    if result.name == "diff":
        found = [b - a for a, b in pairwise(columns)]
    elif result.name == "cumsum":
        found = list(accumulate(column.astype(dtypes_of(result.real)[0]) for column in columns))
    else:
        found = [matrix.max(axis=1) - matrix.min(axis=1)]
    return [unwrap(column).value for column in found]


def squared_distance(values: Sequence[Value], point: Any, dtype: Any) -> Expr:
    """scikit-learn expands the square, so its error is relative to these terms."""
    xs, point = [tables.as_number(v).number for v in values], np.asarray(point, dtype=np.float64)
    terms = [*(x * x for x in xs), *xs, as_expr(1)]
    square = arithmetic.dot(terms, [*[1] * len(xs), *(-2 * point), point @ point], dtype)
    return call("max", square, 0)


@handles("sklearn.rbf_kernel", "sklearn.euclidean_distances")
def _to_fixed_points(result: Result, X: Any, Y: Any = None, gamma: Any = None) -> list[Value]:
    if Y is None or isinstance(Y, Columns):
        raise CannotTraceError(OTHER_ROWS)
    values, dtype = X.values, result.real.dtype

    def make(point: Any) -> Value:
        square = number(squared_distance(values, point, dtype), FLOAT64)
        if result.name == "euclidean_distances":
            return number(casts.narrowed(call("sqrt", square.expr), dtype), dtype)
        rate = 1 / len(values) if gamma is None else gamma
        exponent = number(casts.narrowed(square.expr * -float(rate), dtype), dtype)
        return arithmetic.ufunc("exp", np.exp, [exponent], dtype)

    return [tables.derived(values, partial(make, point)) for point in np.asarray(Y)]
