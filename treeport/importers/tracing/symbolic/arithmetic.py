"""numpy's ufuncs and casts on symbolic values, in the source's own types."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.importers.tracing.symbolic import dates, tables
from treeport.importers.tracing.symbolic.casts import (
    as_numeric,
    in_column,
    in_type,
    narrowed,
)
from treeport.importers.tracing.symbolic.nodes import Computed, Span, evaluate, is_inexact, is_test
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, node, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT32,
    FLOAT64,
    OBJECT,
    Category,
    Doubt,
    Number,
    Value,
    as_float,
    is_na,
    is_nullable,
    is_number,
    numpy_type,
)
from treeport.importers.ufuncs import EDGES, UFUNCS, UntraceableError, box_cox
from treeport.ir import Call, Const, Expr, expansions
from treeport.ir.expressions import as_expr, call, equal, is_missing, item, post_order, where
from treeport.ir.program_builder import in_float32

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_LOGIC: dict[str, Callable[..., Expr]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": lambda a, b: (a | b) & ~(a & b),
    "not": operator.invert,
}
_ON_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and", "invert": "not"}
_EXACT_POWERS = (-1, 0, 0.5, 1, 2)
_LAST_BITS = 2.0**-48


def ufunc(
    name: str,
    function: Callable[..., Any],
    operands: Sequence[Any],
    dtype: Any,
    *,
    on_arrays: Callable[..., Any] | None = None,
) -> Value:
    """One column of a ufunc's result, of type `dtype`. Operands are values or constants.

    `function` is the real operation on columns. `on_arrays` replaces it for Python's own floats.
    """

    def make() -> Value:
        is_temporal = any(map(dates.is_temporal, operands))
        if is_temporal and not any(isinstance(operand, Category) for operand in operands):
            own = dates.result_type(name, operands) if dtype == OBJECT else dtype
            return number(dates.compute(name, operands), own)
        numbers = [as_numeric(operand) for operand in operands]
        if all(isinstance(x, Number) or is_number(x) for x in numbers):
            try:
                return _on_numbers(name, on_arrays or function, numbers, dtype)
            except CannotTraceError:
                if not all(tables.as_finite_category(x) for x in numbers if isinstance(x, Number)):
                    raise
        return _on_tables(name, function, operands, dtype)

    return tables.derived(operands, make)


def _on_tables(
    name: str, function: Callable[..., Any], operands: Sequence[Any], dtype: Any
) -> Value:
    is_equality = name in ("equal", "not_equal")
    if is_equality and all(any(isinstance(o, kind) for o in operands) for kind in (Number, str)):
        return number(name == "not_equal", dtype)
    columns = [tables.as_category(o) for o in operands if isinstance(o, Value)]
    for column in columns * is_equality:
        others = [
            entry
            for other in columns
            if other is not column
            for entry in tables.known_entries(other)
        ]
        tables.mention(column, [*others, *operands])

    def run(*series: Any) -> Any:
        given = iter(series)
        return function(*(next(given) if isinstance(o, Value) else o for o in operands))

    [result] = tables.tabulate(run, columns, {0: dtype}, reads_values=not is_equality)
    if is_equality and len(columns) > 1:  # Two unseen values may or may not be the same.
        first, second = map(tables.doubts_on_reading, columns)
        both = {
            Doubt(node(a.condition & b.condition), own.vocabulary)
            for a in first
            for b in second
            for own in (a, b)
        }
        return replace(result, doubts=result.doubts | both)
    return result


def _on_numbers(name: str, function: Callable[..., Any], operands: list[Any], dtype: Any) -> Number:
    values = [tables.constant(operand) for operand in operands]
    numbers = [value for value in values if isinstance(value, Number)]
    logic = name.removeprefix("logical_").removeprefix("bitwise_")
    if dtype.kind == "b" or dtype == OBJECT:
        logic = (
            _ON_BOOLEANS.get(name, logic)
            if all(n.dtype.kind == "b" for n in numbers) and dtype.kind == "b"
            else logic
        )
    if logic in _LOGIC:
        return _logic(logic, numbers, dtype)
    compute_type = numpy_type(dtype)
    if dtype.kind in "bO":
        compute_type = np.result_type(
            *(
                numpy_type(o.dtype) if isinstance(o, Number) else math.nan if is_na(o) else o
                for o in operands
            )
        )
    if dtype == OBJECT:
        dtype = compute_type = (
            FLOAT64 if compute_type.kind == "b" or name == "divide" else compute_type
        )
    xs = [in_type(value, compute_type) for value in numbers]
    if name == "divide" and numbers[1].dtype.kind in "iu" and _can_be_minus_zero(xs[1]):
        current().integer_inputs |= current().inputs_of(xs[1:])
        xs[1] = xs[1] + 0
    expr = _formula(name, function, operands, xs, compute_type)
    if is_test(expr):
        if is_nullable(dtype) and name in _COMPARISONS:
            missing = [
                is_missing(n.number)
                for n in numbers
                if is_nullable(n.dtype) or isinstance(n.expr, Const)
            ]
            expr = where(reduce(operator.or_, missing), math.nan, call("number", expr))
        return number(expr, dtype)
    return number(expr if isinstance(expr, Computed) else narrowed(expr, compute_type), dtype)


def _can_be_minus_zero(x: Expr) -> bool:
    """An integer has only one zero, and a float that stands for it may have two."""
    signs = ("mul", "neg", "trunc", "ceil", "rint")
    return any(isinstance(n, Call) and n.op in signs for n in post_order([x]))


def _logic(name: str, numbers: list[Number], dtype: Any) -> Number:
    spans = [current().graph.span(value.expr) for value in numbers]
    if dtype.kind != "b" and not all(s.is_whole and s.low >= 0 and s.high <= 1 for s in spans):
        raise CannotTraceError("it works on the bits of integers")
    expr = _LOGIC[name](*(value.truth for value in numbers))
    if is_nullable(dtype):
        # The result is known if it is the same with the missing values true or false.
        missing = [tables.missing_test(value) for value in numbers]
        filled = _LOGIC[name](
            *(v.truth | is_absent for v, is_absent in zip(numbers, missing, strict=True))
        )
        is_unknown = reduce(operator.or_, missing) if name == "xor" else _LOGIC["xor"](expr, filled)
        return number(where(is_unknown, math.nan, call("number", expr)), dtype)
    return number(expr if dtype.kind == "b" else call("number", expr), dtype)


def _formula(
    name: str, function: Callable[..., Any], operands: list[Any], xs: list[Expr], compute_type: Any
) -> Expr:
    varying = [k for k, x in enumerate(xs) if not isinstance(x, Const)]
    is_python = getattr(function, "on_python_floats", False)

    def with_constants(given: Sequence[Any], fixed: Sequence[Any]) -> list[Any]:
        columns = dict(zip(varying, given, strict=True))
        return [columns.get(k, constant) for k, constant in enumerate(fixed)]

    def formula(*given: Expr) -> Expr:
        if name not in UFUNCS:
            raise CannotTraceError(f"an export cannot compute {name}")
        try:
            return UFUNCS[name](*with_constants(given, xs))
        except UntraceableError as error:
            raise CannotTraceError(str(error)) from None

    def real(*columns: Floats) -> Floats:
        as_type = compute_type if compute_type.kind == "f" else FLOAT64
        fixed = [
            x.value if isinstance(o, Value) and isinstance(x, Const) else o
            for o, x in zip(operands, xs, strict=True)
        ]
        return np.asarray(
            function(*with_constants([c.astype(as_type) for c in columns], fixed)), dtype=np.float64
        )

    given = [xs[k] for k in varying]
    identity = f"{name} {compute_type} {is_python} {[getattr(x, 'value', None) for x in xs]}"
    if name in ("floor_divide", "remainder") and varying:
        return _division(name, identity, real, formula, xs, varying, compute_type)
    plain = formula(*given)
    is_plain_power = name != "power" or (
        getattr(xs[1], "value", None) in _EXACT_POWERS and not is_python
    )
    is_exact = not any(map(is_inexact, post_order([plain], skip=set(xs))))
    if name in ("radians", "deg2rad", "degrees", "rad2deg") and compute_type != FLOAT64:
        is_exact = False
    if is_exact and is_plain_power and name != "hypot":
        return plain
    if not varying:
        return as_expr(float(real()))
    edges = EDGES.get(name) if len(varying) == 1 else None
    return inexact(identity, real, formula, given, edges, compute_type)


def _division(
    name: str,
    identity: str,
    real: Callable[..., Floats],
    formula: Callable[..., Expr],
    xs: list[Expr],
    varying: list[int],
    compute_type: Any,
) -> Expr:
    graph, (a, b) = current().graph, xs

    def typed(*given: Expr) -> Expr:
        return call("round32", formula(*given)) if compute_type == FLOAT32 else formula(*given)

    def beyond(*given: Expr) -> Expr:
        x, y = (dict(zip(varying, given, strict=True)).get(k, xs[k]) for k in (0, 1))
        if isinstance(y, Const) and y.value >= 1:
            return (abs(x) < math.inf) & (abs(x) >= 2.0**50)
        is_exact: Expr = expansions.can_divide_exactly(x, y)
        return (abs(x) < math.inf) & (abs(y) > 0) & ~is_exact

    is_by_constant = isinstance(b, Const) and 0 < b.value < math.inf
    is_of_integers = name == "floor_divide" and compute_type.kind == "i"
    if is_of_integers and (quotient := dates.ticks_divided(a, b)) is not None:
        return quotient
    span = graph.span(node(a))
    is_small = is_by_constant and max(-span.low, span.high) < 2**31
    sizes = np.abs(current().values_of(a))
    if np.mean(np.isfinite(sizes) & (sizes >= 2.0**50)) > 0.5:
        raise CannotTraceError("it divides numbers above 2^50, for which an export has no answer")
    result = node(
        Computed(
            identity,
            tuple(xs[k] for k in varying),
            function=real,
            formula=typed,
            edges=() if is_by_constant and name == "floor_divide" else None,
            is_exact=True,
            beyond_formula=None if is_small else beyond,
        )
    )
    if isinstance(b, Const) and is_by_constant and not isinstance(result, Const):
        if name == "floor_divide":
            ends = np.floor(np.array(span[:2]) / b.value).tolist()
            graph.spans[result] = Span(ends[0], ends[1], is_whole=True)
        elif span.is_whole and b.value % 1 == 0:
            graph.spans[result] = Span(0, b.value - 1, is_whole=True)
    return result


def inexact(
    identity: str,
    function: Callable[..., Floats],
    formula: Callable[..., Expr],
    operands: Sequence[Expr],
    edges: tuple[float, ...] | None,
    compute_type: Any = FLOAT64,
) -> Expr:
    """A function whose last bits depend on the machine. With few inputs, it is an exact table."""

    def marked(*given: Expr) -> Expr:
        value = formula(*given)
        return (
            value
            if is_inexact(value) and compute_type != FLOAT32
            else approximate(value, compute_type)
        )

    computed = node(
        Computed(identity, tuple(operands), function=function, formula=marked, edges=edges)
    )
    if isinstance(computed, Const):
        return computed
    if few := tables.as_finite_category(Number(computed, dtype=FLOAT64)):
        return tables.looked_up(few.key, few.table.astype(np.float64))
    return computed if edges is not None else _with_whole_numbers_listed(computed)


def _with_whole_numbers_listed(periodic: Expr) -> Expr:
    """Tabulate a sine or cosine for the whole numbers in the sample's range.

    The sines of hours or months come in pairs that differ in the last bit, and trees split between
    them.
    """
    trace = current()
    base = trace.graph.dominators(periodic)[-1]
    seen = Span.of(trace.values_of(base))
    if base is periodic or not (
        seen.size > 0 and seen.low >= 0 and seen.high <= tables.MAX_WHOLE_NUMBERS
    ):
        return periodic
    last = next(end for end in (12, 31, 60, tables.MAX_WHOLE_NUMBERS) if seen.high <= end)
    listed = item(base, evaluate([periodic], {base: np.arange(last + 1.0)})[0])
    return where(is_missing(listed), periodic, listed)


def rounded(value: Value, decimals: int, dtype: Any) -> Value:
    """numpy's `round`, which scales, rounds to a whole number and scales back."""

    def make() -> Value:
        own = tables.as_number(value)
        if own.dtype.kind == "b":
            return own
        compute_type = numpy_type(dtype) if dtype.kind == "f" else FLOAT64
        if (dtype.kind in "iu" and decimals >= 0) or decimals == 0:
            return number(call("rint", own.number), dtype)
        scale = in_type(number(10.0 ** abs(decimals), FLOAT64), compute_type)
        there, back = (operator.mul, operator.truediv)[:: 1 if decimals > 0 else -1]
        whole = call("rint", narrowed(there(own.number, scale), compute_type))
        return number(narrowed(back(whole, scale), compute_type), dtype)

    return tables.derived([value], make)


def rounded_by_python(value: Number, decimals: int) -> Expr:
    """Python's `round`, which decides an apparent tie by the exact product."""
    if not 0 <= decimals <= 15:
        raise CannotTraceError("round() to that many places")
    scale = as_expr(10.0**decimals)

    def formula(x: Expr) -> Expr:
        scaled, lost = x * scale, expansions.product_error(x, scale)
        is_false_tie = equal(scaled - call("floor", scaled), 0.5) & call("ne", lost, 0)
        whole = where(is_false_tie, scaled + where(lost > 0, 0.5, -0.5), call("rint", scaled))
        return where(abs(scaled) < 2.0**52, whole / scale, x)

    real = np.vectorize(lambda x: round(float(x), decimals), otypes=[float])
    return Computed(
        f"round {decimals}",
        (value.number,),
        function=real,
        formula=formula,
        edges=(),
        is_exact=True,
    )


def equals_any(value: Value, constants: Sequence[Any]) -> Expr:
    """Test whether a number is one of the constants. A NaN among them matches a missing value."""
    own = tables.as_number(value)
    is_date = own.dtype.kind == "M"
    listed = [
        as_float(dates.parsed_if_text(c) if is_date else c)
        for c in constants
        if is_date or is_number(c)
    ]
    present = sorted({x + 0.0 for x in listed if not math.isnan(x)})
    finite = [x for x in present if math.isfinite(x)]
    tests: list[Expr] = [equal(own.number, x) for x in present if len(finite) <= 4 or math.isinf(x)]
    if len(finite) > 4:
        tests.append(call("find", own.number, tables=[finite]) >= 0)
    if any(map(math.isnan, listed)):
        tests.append(is_missing(own.number))
    return reduce(operator.or_, tests) if tests else as_expr(False)


def approximate(value: Expr, dtype: Any) -> Expr:
    """Record that the source has this value only to within the rounding of its type."""
    if dtype == FLOAT32:
        return in_float32(call("round32", value))
    return call("approximately", value, tables=[[_LAST_BITS, 0]])


def dot(terms: Sequence[Expr], weights: Any, dtype: Any) -> Expr:
    """A weighted sum, whose terms the source adds in any order."""
    if dtype != FLOAT32:
        return call("dot", *terms, tables=[weights])
    return approximate(call("dot", *map(in_float32, terms), tables=[weights]), dtype)


def linear(values: Sequence[Value], weights: Floats, offsets: Any, dtype: Any) -> list[Value]:
    """A row times a matrix, plus a row."""

    def column(own: Floats, offset: float) -> Value:
        terms = [tables.as_number(value).number for value in values]
        if offset:
            terms, own = [*terms, as_expr(1)], np.append(own, offset)
        return number(dot(terms, own, dtype), dtype)

    pairs = zip(weights.T, offsets, strict=True)
    return [tables.derived(values, partial(column, *pair)) for pair in pairs]


def power_transformed(
    value: Value, is_box_cox: bool, rate: float, transform: Callable[..., Any], dtype: Any
) -> Value:
    """Box-Cox or Yeo-Johnson. `transform` is the real one, for finite numbers in its domain."""

    def function(x: Floats) -> Floats:
        x = x.astype(dtype)
        is_usual = np.isfinite(x) & ((x > 0) | (not is_box_cox))
        # A real transform refuses a column that is constant.
        results = np.ravel(transform(np.append(np.where(is_usual, x, 1), [1, 2]).astype(dtype)))
        return np.where(is_usual, results[:-2], np.where(np.isfinite(x), -math.inf, x))

    def formula(x: Expr) -> Expr:
        if is_box_cox:
            return box_cox(call("log", x), rate)
        return where(x >= 0, box_cox(call("log1p", x), rate), -box_cox(call("log1p", -x), 2 - rate))

    x = in_column(value, dtype).number
    name = f"power {is_box_cox} {rate!r} {dtype}"
    return number(inexact(name, function, formula, [x], (-5e-324, 0.0), dtype), dtype)
