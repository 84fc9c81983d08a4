"""Text that the code parses. The export takes such a column already typed."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.columns import Columns, each
from treeport.importers.tracing.symbolic import casts, dates, tables
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import Parse, current, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT64,
    UNSEEN_TEXT,
    Category,
    Number,
    Value,
)
from treeport.ir import Expr, Input
from treeport.ir.expressions import call, is_missing, where


def parsed_number(value: Category, dtype: Any) -> Value | None:
    if dtype.kind == "M":
        return parsed_date(value, dtype, {})
    if dtype.kind not in "iuf":
        return None
    if (source := _number_spelt_by(value)) is not None:
        return replace(number(source, FLOAT64), doubts=value.doubts)
    return _parsed(value, Parse(False, ""), FLOAT64)


def _number_spelt_by(value: Category) -> Expr | None:
    """The number, if the value is just its text, as `astype(str)` or `strftime("%Y%m")` gives."""
    own = value.key.vocabulary
    if own is None or own not in value.unseen or own.is_text:
        return None
    numbers = Parse(False, "").numbers(value.table)
    is_same = np.array_equal(numbers, [*own.values, own.unseen, math.nan], equal_nan=True)
    return own.source if is_same else None


def parsed_date(value: Category, dtype: Any, options: dict[str, Any]) -> Value | None:
    dates.require_plain_zone(dtype)
    layout = options.get("format")
    if layout is None and (texts := _present_texts(value)):
        layout = guess_datetime_format(texts[0], dayfirst=options.get("dayfirst", False))
    return _parsed(value, Parse(True, layout if layout and "%" in layout else ""), dtype)


def _present_texts(value: Category) -> list[str]:
    """The sample's non-blank texts, if the value is a raw column."""
    code = value.key.code
    column = current().inputs[code.index].tolist() if isinstance(code, Input) else ()
    return [text for text in column if isinstance(text, str) and text.strip()]


def _parsed(value: Category, parse: Parse, dtype: Any) -> Value | None:
    """The typed column. None unless the code has left the text as it was, apart from blanks."""
    trace, key, texts = current(), value.key, _present_texts(value)
    if not (isinstance(key.code, Input) and key.vocabulary and texts):
        return None
    position = key.code.index
    if (
        position in trace.knowledge.kept_as_text
        or trace.parsed.get(position, parse) != parse
        or str(value.table[key.size]) != UNSEEN_TEXT
        or not all(doubt.only_trims for doubt in value.doubts)
        or np.isnan(parse.numbers(texts)).mean() > 0.5
    ):
        return None
    before, after = parse.numbers(key.vocabulary.values), parse.numbers(value.table)
    is_blank, known = np.isnan(before), after[: key.size]
    # A typed column has one missing value. Blanks use it if the text has none of its own.
    has_missing = trace.inputs[position].isna().any() or not is_blank.any()
    fills = np.unique([*known[is_blank], *([after[-1]] if has_missing else [])])
    if len(fills) > 1 or (before != known)[~is_blank].any():
        return None
    trace.parsed[position] = parse
    typed = Input(position + len(trace.input_names))
    trace.on_sample[typed] = parse.numbers(trace.inputs[position])
    return number(
        typed if math.isnan(fills[0]) else where(is_missing(typed), fills[0], typed), dtype
    )


@handles(pd.to_numeric)
def _to_numeric(
    result: Result, arg: Columns, errors: str = "raise", downcast: Any = None
) -> list[Value]:
    if downcast is not None:
        raise CannotTraceError("downcast= picks a type by the other rows")

    def make(dtype: Any, value: Value) -> Value:
        if isinstance(value, Number):
            return casts.cast(value, dtype) if value.dtype.kind in "mM" else value
        assert isinstance(value, Category)
        if (parsed := parsed_number(value, FLOAT64)) is not None:
            return parsed
        return tables.tabulate(lambda s: pd.to_numeric(s, errors), [value], {0: FLOAT64})[0]

    return each(result, make, arg, keeps_doubts=False)


@handles(pd.to_datetime, pd.DatetimeIndex)
def _to_datetime(result: Result, arg: Any, errors: str = "raise", **options: Any) -> list[Value]:
    dates.require_plain_zone(result.real.dtype)
    if isinstance(arg, dict) or arg.is_frame:
        parts = {k: v.value if isinstance(v, Columns) else v for k, v in _parts(arg).items()}
        return [tables.derived(parts.values(), lambda: _assembled(parts, result.real.dtype))]

    def make(dtype: Any, value: Value) -> Value:
        if isinstance(value, Number) and value.dtype.kind == "M":
            return value
        if isinstance(value, Number) and "unit" in options:
            origin = options.get("origin", "unix")
            start = dates.seconds(pd.Timestamp(0 if origin == "unix" else origin))
            seconds = _duration(value, options["unit"]) + start
            return Number(number(seconds, dtype).expr, dtype=dtype, doubts=value.doubts)
        if (digits := _as_eight_digits(value, options.get("format"))) is not None:
            return replace(number(dates.of_digits(digits), dtype), doubts=value.doubts)
        if isinstance(value, Category) and (parsed := parsed_date(value, dtype, options)):
            return parsed

        def run(column: Any) -> Any:
            return pd.to_datetime(column, "coerce", **{"format": "mixed", **options})

        return tables.tabulate(run, [value], {0: dtype})[0]

    return each(result, make, arg, keeps_doubts=False)


def _as_eight_digits(value: Value, layout: str | None) -> Expr | None:
    """The integer, if the value is one such as 20240229, or its text, and is read as a date."""
    if isinstance(value, Number):
        source = value.number if layout == "%Y%m%d" and value.dtype.kind in "iu" else None
    else:
        assert isinstance(value, Category)
        own, texts = value.key.vocabulary, value.table[: value.key.size].tolist()
        is_digits = own is not None and not own.is_text and layout in (None, "%Y%m%d")
        source = (
            own.source
            if own and is_digits and texts == [f"{x:08.0f}" for x in own.values]
            else None
        )
    if source is not None:
        current().integer_inputs |= current().inputs_of([source])
    return source


def _parts(table: Any) -> dict[str, Any]:
    pairs = (
        table.items() if isinstance(table, dict) else zip(table.labels, table.values, strict=True)
    )
    return {str(label).lower().removesuffix("s"): part for label, part in pairs}


def _assembled(parts: dict[str, Any], dtype: Any) -> Value:
    numbers = {name: tables.as_number(tables.constant(part)).number for name, part in parts.items()}
    time = dates.assembled(*(numbers.pop(name) for name in ("year", "month", "day")))
    for unit, count in numbers.items():
        time = time + count * pd.Timedelta(1, unit).total_seconds()
    return number(time, dtype)


def _duration(value: Number, unit: str) -> Any:
    seconds = value.number * (pd.Timedelta(1, unit).value / 1e9)
    if value.dtype.kind not in "iu":
        return dates.duration(seconds)
    current().integer_inputs |= current().inputs_of([value.expr])
    return call("whole_microseconds", seconds)


@handles(pd.to_timedelta)
def _to_timedelta(result: Result, arg: Columns, unit: str | None = None) -> list[Value]:
    def make(dtype: Any, value: Value) -> Value:
        if isinstance(value, Category):
            return tables.tabulate(pd.to_timedelta, [value], {0: dtype})[0]
        assert isinstance(value, Number)
        return value if value.dtype.kind == "m" else number(_duration(value, unit or "ns"), dtype)

    return each(result, make, arg)
