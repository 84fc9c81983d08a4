"""Functions of columns that take few values, found by running the real code on each value."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import count
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from treeport.arrays import Array, Floats
from treeport.importers.bisection import NumberLine
from treeport.importers.tracing.symbolic.nodes import evaluate, is_test
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, node, number
from treeport.importers.tracing.symbolic.values import (
    BOOL,
    FLOAT32,
    FLOAT64,
    OBJECT,
    Category,
    Doubt,
    Key,
    Number,
    Refused,
    Value,
    Vocabulary,
    as_float,
    holds_numbers,
    is_na,
    is_number,
    is_time,
    numpy_type,
    objects,
)
from treeport.ir import Const, Expr
from treeport.ir.expressions import as_expr, call, equal, is_missing, item, total, where

MAX_WHOLE_NUMBERS = 400
"""A whole number with no more values than this is tabulated, which covers the days of a year."""
_MAX_SLOTS = 200_000
_MAX_FAILURES = 64
_MAX_EQUALITIES = 4


def derived(sources: Iterable[Any], make: Callable[[], Value]) -> Value:
    """Call `make`, and add the sources' doubts. If a source is refused, so is the result."""
    values = [source for source in sources if isinstance(source, Value)]
    if refused := [value for value in values if isinstance(value, Refused)]:
        return refused[0]
    result = make()
    doubts = result.doubts.union(*(value.doubts for value in values))
    return result if doubts == result.doubts else replace(result, doubts=doubts)


def constant(value: Any, dtype: Any = None) -> Value:
    """A column that is the same in every row."""
    if isinstance(value, Value):
        return value
    if dtype is None:
        dtype = FLOAT64 if is_na(value) else pd.Series([value]).dtype
    if holds_numbers(dtype) or (dtype == OBJECT and is_number(value) and not is_na(value)):
        is_boolean = dtype.kind == "b" and not is_na(value)
        own = dtype if holds_numbers(dtype) else pd.Series([value]).dtype
        return number(bool(value) if is_boolean else as_float(value), own)
    return Category(Key(node(0), 1), objects([value] * 3), dtype=dtype)


def new_key(code: Expr, size: int, vocabulary: Vocabulary | None = None) -> Key:
    code = node(code)
    key = Key(code, size, vocabulary)
    return key if isinstance(code, Const) else current().keys.setdefault(code, key)


def looked_up(key: Key, numbers: Floats) -> Expr:
    """An expression that looks up one number per slot."""
    known, (unseen, missing) = numbers[: key.size], numbers[key.size :]
    live = numbers if key.vocabulary else np.append(known, missing)
    if np.isin(live, (0, 1)).all():
        return call("number", in_slots(key, numbers == 1))
    if key.vocabulary and not math.isnan(unseen):
        found: Expr = item(key.code + 1, [unseen, *known])
    elif not key.vocabulary and np.array_equal(known, np.arange(key.size)):
        found = key.code
    else:
        found = item(key.code, known) if key.size else as_expr(math.nan)
    return found if math.isnan(missing) else where(is_missing(key.code), missing, found)


def in_slots(key: Key, chosen: Array) -> Expr:
    """A test for the chosen slots."""
    live = [*range(key.size + bool(key.vocabulary)), key.size + 1]
    for wanted in sorted((True, False), key=lambda side: (chosen[live] == side).sum()):
        if len(slots := [slot for slot in live if chosen[slot] == wanted]) <= _MAX_EQUALITIES:
            codes = key.codes[slots].tolist()
            tests = [is_missing(key.code) if math.isnan(c) else equal(key.code, c) for c in codes]
            test = reduce(or_, tests) if tests else as_expr(False)
            return test if wanted else ~test
    is_listed = equal(item(key.code + 1, [chosen[key.size], *chosen[: key.size]]), 1)
    return is_missing(key.code) | is_listed if chosen[-1] else is_listed


def from_table(key: Key, table: Array, dtype: Any, unseen: Iterable[Vocabulary] = ()) -> Value:
    if dtype == BOOL:
        return number(in_slots(key, np.array([not is_na(v) and v == 1 for v in table])), dtype)
    if holds_numbers(dtype):
        return number(looked_up(key, np.array([as_float(value) for value in table])), dtype)
    held = frozenset(own for own in unseen if holds_unseen(table, own).any())
    return Category(key, table, held, dtype=dtype)


def holds_unseen(table: Array, vocabulary: Vocabulary) -> Array:
    marker = vocabulary.unseen
    spellings = {marker} if isinstance(marker, str) else {marker, str(marker), str(float(marker))}
    return np.array([isinstance(v, str | int | float) and v in spellings for v in table])


def known_entries(value: Category) -> Array:
    """The table without its placeholders for unseen values."""
    is_unseen = np.zeros(len(value.table), dtype=bool)
    for vocabulary in value.unseen:
        is_unseen |= holds_unseen(value.table, vocabulary)
    return value.table[~is_unseen]


def as_number(value: Value) -> Number:
    """Convert to a number. Other objects become NaN, as code that computed with them would fail."""
    if isinstance(value, Number):
        return value
    assert isinstance(value, Category)
    numbers = np.array([as_float(entry) for entry in value.table])
    if (own := value.key.vocabulary) and own in value.unseen and not own.is_text:
        unchanged = [*own.values, own.unseen, math.nan]
        if np.array_equal(numbers, unchanged, equal_nan=True):
            return replace(number(own.source, FLOAT64), doubts=value.doubts)
    expr = looked_up(value.key, numbers)
    for vocabulary in value.unseen:
        if not vocabulary.is_text:  # An unseen number is simply itself.
            is_unseen = in_slots(value.key, numbers == vocabulary.unseen)
            expr = where(is_unseen, vocabulary.source, expr)
    return replace(number(expr, FLOAT64), doubts=value.doubts)


def as_finite_category(value: Value) -> Category | None:
    """The value as a table, if it is a function of something that takes few values."""
    if isinstance(value, Category):
        return value
    assert isinstance(value, Number)
    trace = current()
    if value.dtype.kind in "mM":
        return None
    for base in reversed(trace.graph.dominators(value.expr)):
        if base in trace.keys:
            key = trace.keys[base]
            numbers = key.codes
        elif isinstance(base, Const):
            key, numbers = Key(node(0), 1), np.full(3, base.value)
        elif is_test(base):
            key, numbers = new_key(call("number", base), 2), np.array([False, True, False, False])
        elif 0 < (span := trace.graph.span(base)).size <= MAX_WHOLE_NUMBERS:
            key = new_key(base - span.low if span.low else base, int(span.size))
            numbers = key.codes + span.low
        else:
            continue
        [results] = evaluate([value.expr], {base: numbers})
        return Category(key, _typed(results, value.dtype), dtype=value.dtype, doubts=value.doubts)
    return None


def _typed(numbers: Array, dtype: Any) -> Array:
    kind = {"b": bool, "i": int, "u": int}.get(dtype.kind, float)
    return objects([kind(x) if math.isfinite(x) else x for x in numbers.tolist()])


def as_category(value: Value, among: Iterable[Any] | None = None) -> Category:
    """The value as a table. `among` lists all that it will be compared with, if that is known."""
    if category := as_finite_category(value):
        mention(category, () if among is None else among)
        return category
    assert isinstance(value, Number)
    trace, source = current(), node(value.number)
    if value.dtype.kind in "mM":
        raise CannotTraceError("a date is used as a category")
    if among is not None:
        key = _open_key(source, None, _numbers_among(among))
    elif (found := trace.open_keys.get(source)) is not None:
        key = found
    else:
        identity = ("number", len(trace.open_keys))
        known = [*trace.values_of(source).tolist(), *trace.knowledge.values.get(identity, ())]
        key = trace.open_keys[source] = _open_key(source, identity, _numbers_among(known))
    vocabulary = key.vocabulary
    assert vocabulary is not None
    if value.dtype.kind in "iu" and among is None:
        trace.integer_inputs |= trace.inputs_of([source])
    numbers = np.array([*vocabulary.values, vocabulary.unseen, math.nan])
    table = _typed(numbers, value.dtype)
    # No integer equals a fraction, so such a slot is never reached.
    return Category(key, table, frozenset([vocabulary]), dtype=value.dtype, doubts=value.doubts)


def _numbers_among(values: Iterable[Any]) -> list[float]:
    numbers = []
    for value in values:
        with suppress(TypeError, ValueError):
            numbers.append(float(value))
    return sorted({number + 0.0 for number in numbers if math.isfinite(number)})


def _open_key(source: Expr, identity: object, values: list[float]) -> Key:
    values = values or [0.0]
    taken = set(values)
    unseen = next(x for x in count(101) if x not in taken)
    vocabulary = Vocabulary(identity, source, values, unseen)
    code = node(call("find", source, tables=[values]))
    return (
        Key(code, len(values), vocabulary) if identity else new_key(code, len(values), vocabulary)
    )


def by_intervals(value: Value, edges: Iterable[float]) -> Category:
    """A table with a slot for each edge and each interval, for code that is constant in between."""
    if category := as_finite_category(value):
        return category
    assert isinstance(value, Number)
    dtype = FLOAT32 if numpy_type(value.dtype) == FLOAT32 else FLOAT64
    line = NumberLine.of(dtype)
    positions = line.at_or_below([edge for edge in edges if not math.isnan(edge)])
    around = np.clip(positions[:, None] + [-1, 0, 1], line.ends[0], line.ends[1] - 1)
    ends = line.values(np.union1d(around.ravel(), [line.ends[1] - 1])).astype(np.float64)
    cuts = np.append(-np.inf, ends)
    key = Key(node(call("bucket", value.number, tables=[cuts])), len(cuts) + 1)
    table = objects([*cuts.tolist(), math.inf, math.nan, math.nan])
    return Category(key, table, dtype=dtype, doubts=value.doubts)


def coarsened(key: Key, tables: Sequence[Array]) -> tuple[Key, list[Array]]:
    """Merge neighbouring slots of a key from `by_intervals` that are equal in every table."""
    code = key.code
    if not (tables and getattr(code, "op", "") == "bucket" and code not in current().keys):
        return key, list(tables)
    operand, cuts = code.operands[0], np.array(code.tables[0])  # type: ignore[attr-defined]
    reprs = np.array([[repr(entry) for entry in table[: key.size]] for table in tables])
    differs = (reprs[:, 1:] != reprs[:, :-1]).any(axis=0)
    if not differs.any():
        differs[-1] = True
    kept = np.append(differs, [True] * 3)
    merged = new_key(call("bucket", operand, tables=[cuts[differs]]), int(differs.sum()) + 1)
    return merged, [table[kept] for table in tables]


def mention(value: Value, constants: Iterable[Any]) -> None:
    """Record that the code tests the value for equality with these, so none may count as unseen."""
    if not (isinstance(value, Category) and value.unseen):
        return
    listed = list(constants)
    for vocabulary in value.unseen:
        if vocabulary.is_text:
            texts = [str(text) for text in listed if isinstance(text, str)]
            current().learn(vocabulary, [text for text in texts if text != vocabulary.unseen])
        elif vocabulary.identity is not None:
            # A date's text, such as "2024-02", is held as the number that its digits spell.
            digits = [re.sub(r"\D", "", text) for text in listed if isinstance(text, str)]
            current().learn(vocabulary, _numbers_among([*listed, *digits]))


def doubts_on_reading(value: Category, *, only_trims: bool = False) -> frozenset[Doubt]:
    """The doubts for code that inspects the values, as its result is unknown for unseen ones."""
    return frozenset(
        Doubt(node(in_slots(value.key, holds_unseen(value.table, own))), own, only_trims)
        for own in value.unseen
    )


def joined(values: Sequence[Category]) -> tuple[Key, list[Array]]:
    """One key for all the values, and each one's table under it."""
    keys = {v.key.code: v.key for v in values if not isinstance(v.key.code, Const)}
    if len(keys) <= 1:
        key = next(iter(keys.values()), values[0].key)
        return key, [
            v.table if v.key.code in keys else v.table[[0] * (key.size + 2)] for v in values
        ]
    sizes = [key.size + 2 for key in keys.values()]
    if (size := math.prod(sizes)) > _MAX_SLOTS:
        raise CannotTraceError(f"its columns have more than {_MAX_SLOTS:,} combinations of values")
    terms = []
    for position, key in enumerate(keys.values()):
        slot = where(is_missing(key.code), key.size + 1, where(key.code < 0, key.size, key.code))
        stride = math.prod(sizes[position + 1 :])
        terms.append(slot * stride if stride > 1 else slot)
    slots = dict(
        zip(keys, np.unravel_index([*range(size), size - 1, size - 1], sizes), strict=True)
    )
    nowhere = np.zeros(size + 2, dtype=int)
    return new_key(total(terms), size), [v.table[slots.get(v.key.code, nowhere)] for v in values]


def series_of(entries: Array, dtype: Any) -> Any:
    """A real column of these objects, in the type that pandas would then hold them in."""
    if isinstance(dtype, pd.CategoricalDtype):
        known = set(dtype.categories)
        if extra := [v for v in dict.fromkeys(entries) if not is_na(v) and v not in known]:
            dtype = pd.CategoricalDtype([*dtype.categories, *extra], dtype.ordered)
    elif isinstance(dtype, np.dtype) and dtype.kind in "US":
        dtype = OBJECT
    elif isinstance(dtype, np.dtype) and dtype.kind in "biu" and any(map(is_na, entries)):
        dtype = FLOAT64
    try:
        return pd.Series(entries.tolist(), dtype=dtype)
    except (TypeError, ValueError, OverflowError):
        return pd.Series(entries.tolist())


def run_on_slots(run: Callable[[Array], Any], groups: Iterable[Array]) -> list[tuple[Array, Any]]:
    """Run each group of slots, leaving out the slots on which `run` raises an error."""
    results, pending, failures = [], [group for group in groups if len(group)], 0
    while pending:
        slots = pending.pop()
        try:
            results.append((slots, run(slots)))
        except CannotTraceError:
            raise
        except Exception as error:  # The source has no answer here, so any will do.
            if (failures := failures + 1) > _MAX_FAILURES:
                raise CannotTraceError(
                    f"it fails on many of the column's values: {error}"
                ) from None
            if len(slots) > 1:
                pending += np.array_split(slots, 2)
    return results


def tabulate(
    function: Callable[..., Any],
    operands: Sequence[Value],
    dtypes: dict[Any, Any],
    *,
    reads_values: bool = True,
    only_trims: bool = False,
) -> list[Value]:
    """Run `function` on every value of the operands. `dtypes` has each result's label and type.

    Without `reads_values`, the function may only move the values, or compare them for equality with
    those passed to `mention`.
    """
    if refused := [value for value in operands if isinstance(value, Refused)]:
        return [refused[0]] * len(dtypes)
    values = [as_category(value) for value in operands]
    key, entries = joined(values)
    # A missing value changes an integer column's type, and code may reject it or an unseen one.
    kinds = np.zeros(key.size + 2, dtype=np.int64)
    for value, column in zip(values, entries, strict=True):
        is_unseen = np.any([holds_unseen(column, own) for own in value.unseen], axis=0)
        kinds = kinds * 3 + np.where([is_na(entry) for entry in column], 2, is_unseen)

    def run(slots: Array) -> Any:
        pairs = zip(entries, values, strict=True)
        result = function(*(series_of(column[slots], value.dtype) for column, value in pairs))
        result = result if isinstance(result, pd.DataFrame) else pd.Series(result)
        if len(result) != len(slots):
            raise CannotTraceError("it does not give one value for each row")
        return result

    tables = {label: np.full(key.size + 2, math.nan, dtype=object) for label in dtypes}
    for slots, result in run_on_slots(run, (np.flatnonzero(kinds == k) for k in np.unique(kinds))):
        for label, table in tables.items():
            if result.ndim == 1 or label in result.columns:
                table[slots] = objects(result if result.ndim == 1 else result[label])
    doubts = frozenset[Doubt]().union(*(value.doubts for value in values))
    unseen = frozenset[Vocabulary]().union(*(value.unseen for value in values))
    if reads_values:
        doubts = doubts.union(*(doubts_on_reading(v, only_trims=only_trims) for v in values))
    key, merged = coarsened(key, list(tables.values()))
    results: list[Value] = []
    for table, dtype in zip(merged, dtypes.values(), strict=True):
        made, own_doubts = from_table(key, table, dtype, () if reads_values else unseen), doubts
        if holds_numbers(dtype):
            # In pandas 2, `replace` gives numbers for the sample, though unseen text stays text.
            left = frozenset(v for v in unseen if v.is_text and holds_unseen(table, v).any())
            own_doubts |= doubts_on_reading(Category(key, table, left, dtype=OBJECT))
        results.append(replace(made, doubts=own_doubts))
    return results


def distinct(entries: Iterable[Any]) -> tuple[list[Any], Floats]:
    """The distinct objects that are not missing, and each entry's position among them."""
    listed, positions = list(entries), {}  # type: ignore[var-annotated]
    for entry in listed:
        if not is_na(entry):
            positions.setdefault((type(entry), repr(entry)), (len(positions), entry))
    codes = [math.nan if is_na(e) else positions[type(e), repr(e)][0] for e in listed]
    return [entry for _, entry in positions.values()], np.array(codes, dtype=np.float64)


def choose(condition: Expr, if_true: Any, if_false: Any, dtype: Any = OBJECT) -> Value:
    """One of two values or constants, row by row."""
    return derived([if_true, if_false], lambda: _choose(node(condition), if_true, if_false, dtype))


def _choose(condition: Expr, if_true: Any, if_false: Any, dtype: Any) -> Value:
    sides = [if_true, if_false]
    are_numbers = all(isinstance(s, Number) or is_number(s) for s in sides)
    if holds_numbers(dtype) or (are_numbers and dtype == OBJECT):
        a, b = (as_number(constant(side)) for side in sides)
        if not holds_numbers(dtype):
            times = [n.dtype for n in (a, b) if n.dtype.kind in "mM"]
            dtype = times[0] if times else np.result_type(numpy_type(a.dtype), numpy_type(b.dtype))
        if is_test(a.expr) and is_test(b.expr):
            return number((condition & a.expr) | (~condition & b.expr), dtype)
        return number(where(condition, a.number, b.number), dtype)
    if any(is_time(side) and not is_na(side) for side in sides):
        raise CannotTraceError("a column holds both dates and text")
    yes, no = (as_category(s) if isinstance(s, Value) else _single(s) for s in sides)
    test = as_finite_category(Number(condition, dtype=BOOL))
    assert test is not None
    unseen = yes.unseen | no.unseen
    codes = {own.key.code for own in (test, yes, no) if not isinstance(own.key.code, Const)}
    if len(codes) <= 1:
        key, (truths, first, second) = joined([test, yes, no])
        return from_table(key, np.where(truths.astype(bool), first, second), dtype, unseen)
    labels, positions = distinct([*yes.table, *no.table])
    first, second = np.split(positions, [len(yes.table)])
    key = new_key(
        where(condition, looked_up(yes.key, first), looked_up(no.key, second)), len(labels)
    )
    marker = next((entry for entry in (*yes.table, *no.table) if is_na(entry)), math.nan)
    return from_table(
        key, objects([*labels, *[marker] * (key.size + 2 - len(labels))]), dtype, unseen
    )


def _single(value: Any) -> Category:
    plain = value.item() if isinstance(value, np.generic) else value
    return Category(Key(node(0), 1), objects([plain] * 3), dtype=OBJECT)


def missing_test(value: Value) -> Expr:
    if isinstance(value, Category):
        return in_slots(value.key, np.array([is_na(entry) for entry in value.table]))
    assert isinstance(value, Number)
    return as_expr(False) if is_test(value.expr) else is_missing(value.expr)
